"""A table with too many candidates to list, beside a network: each entry is a distribution until training ends."""

import dataclasses

import numpy as np
import torch
from torch import nn

from algebra.engine.corpus import Corpus
from algebra.families.neural.family import Neural
from algebra.families.table.family import Table
from algebra.families.table.function import TableFunction
from algebra.fit.knowledge import Knowledge, holes_of
from algebra.fit.problem import Problem, Solution
from algebra.semantics.examples import Examples
from algebra.semantics.objective import Objective
from algebra.syntax.terms import Var, equal

_LEAST_SECONDS = 1.0  # to mend the tables, even if training has spent the budget
_PACE = 10.0  # an entry gets a gradient from few examples, so it must move faster than a weight


class SoftTable(nn.Module):
    """`given` has a result's position for each tuple of arguments, or -1 where that is to be learned."""

    ruled_out: torch.Tensor

    def __init__(self, given: np.ndarray, results: int) -> None:
        super().__init__()
        fixed = torch.as_tensor(given)[..., None]
        self.register_buffer("ruled_out", (fixed >= 0) & (fixed != torch.arange(results)))
        self.weight = nn.Parameter(torch.empty(self.ruled_out.shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.5 / _PACE)

    def forward(self, *positions: torch.Tensor) -> torch.Tensor:
        return (_PACE * self.weight[positions]).masked_fill(self.ruled_out[positions], -torch.inf)

    def likeliest(self) -> np.ndarray:
        return self().argmax(dim=-1).numpy(force=True)


def held_to_laws(problem: Problem, solution: Solution) -> Solution:
    """A penalty only leans on a table. One that still breaks a law gives way to the nearest that does not."""
    template = problem.algebra
    networks = {name for name, family in template.holes.items() if isinstance(family, Neural)}
    discrete = {name: function for name, function in solution.filling.items() if name not in networks}
    if problem.admits(discrete):
        return solution
    tables = {name: function for name, function in discrete.items() if isinstance(function, TableFunction)}
    rest = template.fill({name: function for name, function in discrete.items() if name not in tables})
    rest.holes = {name: rest.holes[name] for name in tables}
    task, laws = Objective(rest), [law for law in problem.laws if networks.isdisjoint(holes_of(template, law))]
    corpus, budget = Corpus(task, list(map(_entries, tables.values()))), problem.budget.at_least(_LEAST_SECONDS)
    nearest = Problem(task, rest, corpus, budget=budget, knowledge=Knowledge.of(rest, laws))
    mended = {
        name: TableFunction(function.hole, function.positions)
        for name, function in Table().solve(nearest).filling.items()
        if isinstance(function, TableFunction)
    }
    return dataclasses.replace(solution, filling={**solution.filling, **mended})


def _entries(function: TableFunction) -> Examples:
    hole, rows = function.hole, [(*args, result) for args, result in function.table.items()]
    variables = [Var(f"{hole.name} {n}", sort) for n, sort in enumerate((*hole.arguments, hole.result))]
    columns = {variable: [row[n] for row in rows] for n, variable in enumerate(variables)}
    return Examples(equal(hole(*variables[:-1]), variables[-1]), columns)
