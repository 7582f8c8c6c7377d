"""A Python function that makes many small checks, such as a test of a Sudoku board, as a conjunction of terms."""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from algebra.arrays.columns import as_column, to_numpy
from algebra.arrays.keys import hashable, value_key
from algebra.arrays.operators import Operator
from algebra.arrays.vectorized import OnColumns
from algebra.engine.lists.automata import Automaton
from algebra.engine.lists.decomposition import check_apart, interpreted
from algebra.engine.lists.expressions import UNDEFINED, Expression, Graph, Obstacle, both, choose, either, fails
from algebra.engine.probability.estimates.conjunction import Conjunction
from algebra.engine.probability.inference import Query
from algebra.engine.probability.tables import positions_in
from algebra.semantics.reference import evaluate
from algebra.syntax.connectives import AND
from algebra.syntax.sequences import all_different, elements_of
from algebra.syntax.sorts import ANY, Bool, Seq, Sort
from algebra.syntax.symbols import BuiltIn, Symbol
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder
from algebra.typing import Value

_MOST_SETS = 1 << 12  # of values, when an automaton is compared with `all_different`

Signed = tuple[Value, bool]  # an expression or a constant, and the truth value that it must have


def with_checks_opened(query: Query) -> Query:
    """The same query, in which each such call among the parts is written out. It is `query` if there is none."""
    writer, random = _Writer(query), query.translation.random
    calls = [part for part, _ in Conjunction.of(query.term, random).parts if part in random and part not in query.draws]
    opened = {call: found for call in calls if isinstance(call, Apply) and (found := writer.opened(call)) is not None}
    if not opened:
        return query
    return dataclasses.replace(query, algebra=writer.algebra, term=query.term.substitute(opened))


class _Writer:
    """`algebra` gets an operator for each distinct layer of the checks' automata."""

    def __init__(self, query: Query) -> None:
        self.query, self.algebra = query, copy.copy(query.algebra)
        self.algebra.operators = dict(query.algebra.operators)
        self._symbols: dict[Hashable, Symbol] = {}

    def opened(self, call: Apply) -> Term | None:
        function = self.query.algebra.operator(call)
        if isinstance(call.symbol, BuiltIn) or function.batched or not any(elements_of(arg) for arg in call.args):
            return None
        graph, variables = Graph(), dict[Term, Expression]()

        def spread(term: Term) -> Value:
            if term in self.query.translation.constant and term not in self.query.translation.random:
                return evaluate(self.algebra, term, {})
            if (elements := elements_of(term)) is not None:
                return list(map(spread, elements))
            if isinstance(term.sort, Seq) or not term.sort.finite:
                raise Obstacle("has an argument whose values cannot be listed")
            if term not in variables:
                variables[term] = graph.variable(term.sort.carrier)
            return variables[term]

        try:
            result, objects = interpreted(function.function, graph, list(map(spread, call.args)))
            value = len(_checks(result, True)) >= len(_checks(result, False))
            if len(checks := _checks(result, value)) < 2 or not all(isinstance(c, Expression) for c, _ in checks):
                return None
            automata = [(objects.sweeper.automaton([check]).minimal(), wanted) for check, wanted in checks]
            check_apart(objects, result)
        except Obstacle:
            return None
        if any(output is UNDEFINED for automaton, _ in automata for output in automaton.outputs):
            return None  # a check that raises unless an earlier one holds cannot stand alone
        whole = functools.reduce(AND, (self._term(*pair, list(variables)) for pair in automata))
        return whole if value else ~whole

    def _term(self, automaton: Automaton, wanted: bool, terms: Sequence[Term]) -> Term:
        read = [terms[variable.number] for variable in automaton.variables]
        accepts = np.array([bool(output) == wanted for output in automaton.outputs])
        layers = [*automaton.transitions[:-1], accepts[automaton.transitions[-1]]]
        if _is_all_different(layers, [term.sort for term in read]):
            return all_different(read)
        state: Term = Const(0, ANY)
        for layer, term in zip(layers, read, strict=True):
            state = self._symbol(layer, term.sort)(state, term)
        return state

    def _symbol(self, layer: np.ndarray, sort: Sort) -> Symbol:
        key, carrier = (value_key(layer), sort), as_column(sort.carrier)
        if key not in self._symbols:
            name = f"check {len(self._symbols)}"
            symbol = self._symbols[key] = Symbol(name, (ANY, sort), Bool if layer.dtype == bool else ANY)
            lookup = OnColumns(lambda states, values: layer[states, positions_in(carrier, to_numpy(values))])
            self.algebra.operators[name] = Operator(symbol, lookup)
        return self._symbols[key]


def _checks(result: Expression, value: bool) -> list[Signed]:
    """The conditions that all hold exactly when the result has this truth value."""

    def below(signed: Signed) -> list[Signed]:
        step, wanted = signed
        if not isinstance(step, Expression):
            return []
        if step.function in (bool, fails, operator.not_):
            return [(step.args[0], wanted == (step.function is bool))]
        joins = (both, operator.and_) if wanted else (either, operator.or_)
        if step.function in joins and all(map(_is_truth, step.args)):
            return [(arg, wanted) for arg in step.args]
        if step.function is choose and _is_truth(step.args[0]):
            test, *branches = step.args
            then, otherwise = (branch if isinstance(branch, Expression) else bool(branch) for branch in branches)
            # `a and b` gives `a` itself where that is false, and `a or b` where it is true.
            if otherwise is (not wanted) or (wanted and _same_truth(otherwise, test)):
                return [(test, True), (then, wanted)]
            if then is (not wanted) or (not wanted and _same_truth(then, test)):
                return [(test, False), (otherwise, wanted)]
        return []

    leaves = [signed for signed in postorder([(result, value)], below) if not below(signed)]
    return [(step, wanted) for step, wanted in leaves if step is not wanted]


def _is_truth(value: object) -> bool:
    """Whether it is surely True or False. `all` and `any` make long chains of `&` and `|`."""
    while (
        isinstance(value, Expression) and value.function in (operator.and_, operator.or_) and _is_truth(value.args[1])
    ):
        value = value.args[0]
    return isinstance(value, bool) or (isinstance(value, Expression) and value.function in (bool, both, either, fails))


def _same_truth(value: object, test: Expression) -> bool:
    return value is test or (test.function is bool and test.args[0] is value)


def _is_all_different(layers: Sequence[np.ndarray], sorts: Sequence[Sort]) -> bool:
    """Whether the automaton accepts exactly the tuples with no value twice."""
    reached: set[tuple[int, frozenset[Hashable] | None]] = {(0, frozenset())}  # None once a value has been repeated
    for layer, sort in zip(layers, sorts, strict=True):
        rows, keys = layer.tolist(), list(map(hashable, sort.carrier))
        reached = {
            (following, None if seen is None or key in seen else seen | {key})
            for state, seen in reached
            for key, following in zip(keys, rows[state], strict=True)
        }
        if len(reached) > _MOST_SETS:
            return False
    return len(layers) > 1 and all(accepted == (seen is not None) for accepted, seen in reached)
