"""Examples with predicates as examples of plain terms, for solvers that read where the holes of a term stand."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.engine.pins import Member
from algebra.engine.rules.formulas import Graph
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.partial import Formula, Reduced
from algebra.engine.rules.store import Literal
from algebra.engine.rules.structures import Row, Structures
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example
from algebra.semantics.objective import Objective
from algebra.semantics.reference import groundings
from algebra.syntax.arithmetic import ADD, MAXIMUM, MINIMUM
from algebra.syntax.connectives import AND, NOT, OR, equal
from algebra.syntax.rules import predicates_in, symbols_behind
from algebra.syntax.sorts import NUMBER, Bool, Sort, Truth
from algebra.syntax.terms import LITERAL_TYPES, Const, Term, Var
from algebra.syntax.unrolling import Element


class _Plain(NamedTuple):
    term: Term
    sources: dict[Var, Var]  # for each variable of the term, the datum or the literal that it stands for


def has_holes_behind_rules(algebra: Algebra, corpus: Corpus) -> bool:
    """Whether a term with a predicate depends on a hole."""
    terms = (shape.term for shape in corpus.shapes if algebra.program and predicates_in(shape.term))
    return any(algebra.is_hole(symbol) for term in terms for symbol in symbols_behind(algebra.program, term))


def without_rules(objective: Objective, algebra: Algebra, corpus: Corpus) -> Corpus:
    """A corpus that has the same values under every filling of the holes, with the rules grounded and written out."""
    examples: dict[int, Example] = {}
    for shape, rows in corpus.by_shape(np.arange(len(corpus))):
        if not predicates_in(shape.term):
            examples.update({row: corpus[row] for row in rows.tolist()})
            continue
        structures = Structures(algebra, shape.term, functools.partial(_plain, objective.opt, shape.term.sort))
        for row in rows.tolist():
            chosen = list(groundings(corpus[row], objective.grounding)) if shape.searched else [{}]
            cells = np.array([[grounding[variable] for variable in shape.searched] for grounding in chosen], np.int64)
            data = Row(corpus, row)
            term, sources = structures.of_row(data, list(shape.searched), cells)
            pin = {
                v: source.value if isinstance(source, Literal) else data.value(source) for v, source in sources.items()
            }
            examples[row] = Example(term, pin=pin)
    return Corpus(objective, [examples[row] for row in range(len(corpus))])


def _plain(opt: str, sort: Sort, goals: Goals, values: list[Reduced]) -> _Plain:
    term = _extreme(opt, [_term_of(goals, value, sort) for value in values])
    renamed: dict[Term, Term] = {}
    sources: dict[Var, Var] = {}
    for variable in term.variables:
        if isinstance(variable, Literal) and type(variable.value) in LITERAL_TYPES:
            renamed[variable] = Const(variable.value, variable.sort)
        else:
            is_plain = not isinstance(variable, Literal | Element | Member)
            renamed[variable] = plain = variable if is_plain else Var(f"datum {len(sources)}", variable.sort)
            sources[plain] = variable
    return _Plain(term.substitute(renamed), sources)


def _term_of(goals: Goals, value: Reduced, sort: Sort) -> Term:
    if sort.fits(Truth) or isinstance(value, Formula):
        return _written_out(goals, goals.formula(value))
    cases = [(goals.store.quoted(case, NUMBER), _written_out(goals, node)) for case, node in goals.cases(value)]
    if len(cases) == 1:
        return cases[0][0]
    return functools.reduce(ADD, [number * holds for number, holds in cases])


def _written_out(goals: Goals, root: int) -> Term:
    """A cycle is gone round once for each of its facts, which is enough for every derivation to arrive."""
    graph, numbers = goals.formulas.graph([root])
    met = list(goals.store.leaves)
    leaves = [met[number] for number in numbers]
    terms: dict[int, Term] = {}
    for component in graph.components:
        facts = [node for node in component if graph.nodes[node].kind == "fact"] if graph.is_cyclic(component) else []
        if facts and goals.formulas.graded and any(graph.nodes[node].kind == "or" for node in component):
            raise InputError("a solver cannot follow a recursion through | on degrees of truth; write two rules")
        terms.update(dict.fromkeys(facts, Const(False, Bool)))
        inner = graph.inner_order(component) if facts else component
        for node in [*inner, *facts] * len(facts) + inner:
            terms[node] = _node(graph, node, terms, leaves)
    return terms[graph.roots[0]]


def _node(graph: Graph, number: int, terms: dict[int, Term], leaves: Sequence[Term]) -> Term:
    kind, children, data = graph.nodes[number]
    parts = [terms[child] for child in children]
    if kind == "constant":
        return Const(bool(data), Bool) if data in (0, 1) else Const(data, Truth)
    if kind == "leaf":
        leaf, position = leaves[data[0]], data[1]
        return (
            leaf
            if position is None or leaf.sort == Bool
            else equal(leaf, Literal(leaf.sort.carrier[position], leaf.sort))
        )
    if kind in ("not", "and", "or"):
        return {"not": NOT, "and": AND, "or": OR}[kind](*parts)
    return _extreme("min" if kind == "min" else "max", parts)


def _extreme(opt: str, terms: Sequence[Term]) -> Term:
    greatest, least = (OR, AND) if all(term.sort == Bool for term in terms) else (MAXIMUM, MINIMUM)
    return functools.reduce(greatest if opt == "max" else least, terms)
