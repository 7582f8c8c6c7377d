"""A penalty only leans on a trained table. One that still breaks a law gives way to the nearest that does not."""

from __future__ import annotations

import itertools

from algebra.engine.corpus import Corpus
from algebra.fit.knowledge import Knowledge, holes_of
from algebra.fit.mixtures import solve_discrete
from algebra.fit.problem import Problem
from algebra.fit.protocols import Differentiable, Solver
from algebra.semantics.examples import Examples
from algebra.semantics.families import Listable
from algebra.semantics.objective import Objective
from algebra.syntax.connectives import equal
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Var
from algebra.typing import Filling, Function

_LEAST_SECONDS = 1.0  # even if training has spent the budget


def held_to_laws(problem: Problem, filling: Filling) -> Filling:
    """The filling, with the functions on finite sorts that were trained, but can also be solved for, made lawful."""
    template = problem.algebra
    networks = {name for name, family in template.holes.items() if not isinstance(family, Listable | Solver)}
    tables = [
        hole
        for hole in problem.holes
        if isinstance(template.holes[hole.name], Differentiable) and hole.name not in networks
        if all(sort.finite for sort in hole.arguments)
    ]
    if not tables or problem.admits({name: function for name, function in filling.items() if name not in networks}):
        return filling
    names = {hole.name for hole in tables}
    rest = template.fill({name: function for name, function in filling.items() if name not in names})
    task, laws = Objective(rest), [law for law in problem.laws if networks.isdisjoint(holes_of(template, law))]
    corpus = Corpus(task, [_entries(hole, filling[hole.name]) for hole in tables])
    budget = problem.budget.at_least(_LEAST_SECONDS)
    nearest = Problem(task, rest, corpus, budget=budget, knowledge=Knowledge.of(rest, laws))
    return {**filling, **solve_discrete(nearest).filling}


def _entries(hole: Symbol, function: Function) -> Examples:
    rows = [(*args, function(*args)) for args in itertools.product(*(sort.carrier for sort in hole.arguments))]
    variables = [Var(f"{hole.name} {n}", sort) for n, sort in enumerate((*hole.arguments, hole.result))]
    columns = {variable: [row[n] for row in rows] for n, variable in enumerate(variables)}
    return Examples(equal(hole(*variables[:-1]), variables[-1]), columns)
