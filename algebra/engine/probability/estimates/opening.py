"""A Python function that does many small things, as a term with a part for each.

A test of a Sudoku board becomes a conjunction of checks, and the hints of a minefield become a list of counts.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import random
from collections.abc import Hashable, Sequence

import numpy as np

from algebra.arrays.columns import as_column, to_numpy
from algebra.arrays.keys import hashable, value_key
from algebra.arrays.operators import Operator
from algebra.arrays.vectorized import OnColumns
from algebra.engine.lists.automata import Automaton
from algebra.engine.lists.decomposition import check_apart, interpreted
from algebra.engine.lists.expressions import UNDEFINED, Expression, Graph, Held, Obstacle, both, choose, either, fails
from algebra.engine.lists.memory import APPENDED
from algebra.engine.lists.objects import Objects
from algebra.engine.probability.estimates.conjunction import Conjunction
from algebra.engine.probability.inference import Query
from algebra.engine.probability.plan import Plan
from algebra.engine.probability.planner import exact_plan
from algebra.engine.probability.tables import positions_in
from algebra.errors import LimitError
from algebra.semantics.reference import evaluate
from algebra.syntax.connectives import AND
from algebra.syntax.rules import predicates_in
from algebra.syntax.sequences import all_different, elements_of
from algebra.syntax.sorts import ANY, Bool, Seq, Sort
from algebra.syntax.symbols import BuiltIn, Symbol, list_of
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder
from algebra.syntax.unrolling import substituted
from algebra.typing import Value

_MOST_SETS = 1 << 12  # of values, when an automaton is compared with `all_different`
_TRIALS = 8  # inputs on which a term is compared with the function itself
_EFFORT = 0.05  # the share of the limits for an exact plan; past it, joining the parts is far quicker

Signed = tuple[Value, bool]  # an expression or a constant, and the truth value that it must have


def opened_plan(query: Query) -> Plan | None:
    """The exact plan of the query with its calls written out, if it has such calls and the plan is small."""
    if predicates_in(query.term) or (opened := with_calls_opened(query)) is query:
        return None
    try:
        plan = exact_plan(opened, _EFFORT)
    except LimitError:  # its message would name operators that the user never wrote
        return None
    plan.query = query  # which has the user's term, and the operators to watch
    return plan


def with_calls_opened(query: Query) -> Query:
    """The same query, in which each such call is written out. It is `query` if there is none."""
    writer, computed = _Writer(query), query.translation.random.difference(query.draws)
    checks = [part for part, _ in Conjunction.of(query.term, query.translation.random).parts]
    lists = [term for term in query.term.subterms() if isinstance(term.sort, Seq)]
    calls = [term for term in (*checks, *lists) if term in computed and isinstance(term, Apply)]
    opened: dict[Term, Term] = {call: found for call in calls if (found := writer.opened(call)) is not None}
    if not opened:
        return query
    return dataclasses.replace(query, algebra=writer.algebra, term=substituted(query.term, opened))


class _Writer:
    """`algebra` gets an operator for each distinct layer of the parts' automata."""

    def __init__(self, query: Query) -> None:
        self.query, self.algebra = query, copy.copy(query.algebra)
        self.algebra.operators = dict(query.algebra.operators)
        self._symbols: dict[Hashable, Symbol] = {}

    def opened(self, call: Apply) -> Term | None:
        if isinstance(call.symbol, BuiltIn) or not any(elements_of(arg) for arg in call.args):
            return None
        if (function := self.query.algebra.operator(call)).batched:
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
            if isinstance(call.sort, Seq):
                term = self._list(result, call.sort, objects, list(variables))
            else:
                term = self._conjunction(result, objects, list(variables))
            check_apart(objects, result)
        except Obstacle:
            return None
        return term if self._agree(call, term, list(variables)) else None

    def _agree(self, call: Apply, term: Term, inputs: Sequence[Term]) -> bool:
        """Catches a function that keeps a state of its own, or draws at random, in code that was not followed."""
        rng, meaning = random.Random(0), hashable if isinstance(call.sort, Seq) else bool
        for _ in range(_TRIALS):
            values: dict[Term, Term] = {t: Const(rng.choice(t.sort.carrier), t.sort) for t in inputs}
            called, written = (evaluate(self.algebra, side.substitute(values), {}) for side in (call, term))
            if meaning(called) != meaning(written):
                return False
        return True

    def _conjunction(self, result: Expression, objects: Objects, terms: Sequence[Term]) -> Term:
        """`terms` has that of each variable, by its number."""
        value = len(_checks(result, True)) >= len(_checks(result, False))
        if len(checks := _checks(result, value)) < 2 or not all(isinstance(c, Expression) for c, _ in checks):
            raise Obstacle("is no conjunction or disjunction")
        parts = []
        for check, wanted in checks:
            automaton = _automaton(check, objects)
            accepts = np.array([bool(output) == wanted for output in automaton.outputs])
            parts.append(self._term(automaton, accepts, Bool, terms))
        whole = functools.reduce(AND, parts)
        return whole if value else ~whole

    def _list(self, result: Held, sort: Sort, objects: Objects, terms: Sequence[Term]) -> Term:
        """A list at any depth, or an element of one."""
        if isinstance(sort, Seq):
            elements = _elements(result)
            if sort.length not in (None, len(elements)):
                raise Obstacle("gives a list of another length")
            return list_of([self._list(element, sort.element, objects, terms) for element in elements])
        if not isinstance(result, Expression):
            if result not in sort:
                raise Obstacle("gives a value of another sort")
            return Const(result, sort)
        if result.support.bit_count() == len(terms):
            raise Obstacle("has an element that is no simpler than the whole")
        automaton = _automaton(result, objects)
        if not all(output in sort for output in automaton.outputs):
            raise Obstacle("gives a value of another sort")
        return self._term(automaton, as_column(list(automaton.outputs)), sort, terms)

    def _term(self, automaton: Automaton, results: np.ndarray, sort: Sort, terms: Sequence[Term]) -> Term:
        """`results` has a value of this sort for each of the automaton's outputs."""
        read = [terms[variable.number] for variable in automaton.variables]
        layers = [*automaton.transitions[:-1], results[automaton.transitions[-1]]]
        if sort == Bool and _is_all_different(layers, [term.sort for term in read]):
            return all_different(read)
        state: Term = Const(0, ANY)
        for layer, term, gives in zip(layers, read, [*[ANY] * (len(read) - 1), sort], strict=True):
            state = self._symbol(layer, term.sort, gives)(state, term)
        return state

    def _symbol(self, layer: np.ndarray, reads: Sort, gives: Sort) -> Symbol:
        key, carrier = (value_key(layer), reads, gives), as_column(reads.carrier)
        if key not in self._symbols:
            name = f"check {len(self._symbols)}"
            symbol = self._symbols[key] = Symbol(name, (ANY, reads), gives)
            lookup = OnColumns(lambda states, values: layer[states, positions_in(carrier, to_numpy(values))])
            self.algebra.operators[name] = Operator(symbol, lookup)
        return self._symbols[key]


def _automaton(expression: Expression, objects: Objects) -> Automaton:
    automaton = objects.sweeper.automaton([expression]).minimal()
    if any(output is UNDEFINED for output in automaton.outputs):
        raise Obstacle("has a part that may raise, and so cannot stand alone")
    return automaton


def _elements(result: Held) -> list[Held]:
    """Those of a list or tuple that has the same number of them on every input."""
    appended: list[Held] = []
    while isinstance(result, Expression) and result.function in (APPENDED, tuple):
        appended += result.args[1:]
        result = result.args[0]
    if type(result) not in (list, tuple):
        raise Obstacle("does not build its result element by element")
    return [*result, *reversed(appended)]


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
