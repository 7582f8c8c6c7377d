"""From a term to its nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from algebra.arrays.columns import Column, as_column
from algebra.arrays.keys import value_key
from algebra.arrays.operators import Operator
from algebra.engine.probability.nodes import Computed, Input, Node, Observed, Required
from algebra.engine.probability.python_functions import Argument, PythonFunctions
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.semantics.reference import evaluate
from algebra.syntax.connectives import AND, among, equal
from algebra.syntax.sequences import elements_of
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Quantified, Term
from algebra.syntax.traversal import postorder
from algebra.typing import Value

_MANY = 6  # arguments, from which a function's structure is worth finding


@dataclass
class Translation:
    """Builds the nodes of one term. `reach(known subterm)` gives the values that it has in the data."""

    algebra: Algebra
    term: Term
    draws: Collection[Term]
    reach: Callable[[Term], np.ndarray]
    nodes: dict[Term, Node] = field(default_factory=dict)
    given: list[Input] = field(default_factory=list)  # the nodes of known subterms, with the values that they assume
    partials: dict[Hashable, Operator] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the printed plan: what was found, or what stood in the way

    def __post_init__(self) -> None:
        self.random: set[Term] = set(self.draws)  # the subterms whose value depends on a draw
        self.constant: set[Term] = set()
        self._functions = PythonFunctions(self.notes)
        self._carrier = functools.cache(lambda sort: as_column(sort.carrier))
        for t in postorder([*self.draws, self.term], lambda t: t.args):
            if t in self.draws or not self.random.isdisjoint(t.args):
                self.random.add(t)
            elif isinstance(t, Apply | Const) and self.constant.issuperset(t.args):
                self.constant.add(t)

    def conditions(self) -> list[Node]:
        """The conditions that all hold exactly when the term is true."""
        found: list[Node] = []
        has_candidates = False
        for part in postorder([self.term], lambda t: t.args if _is(t, AND) and t in self.random else ()):
            if _is(part, AND) and part in self.random:
                continue
            unknown = [arg for arg in part.args if arg in self.random]
            if _is(part, equal) and len(unknown) == 1:
                seen = next(arg for arg in part.args if arg not in self.random)
                found.append(self._observation(unknown[0], seen))
            elif _is(part, among) and unknown == [part.args[0]] and not has_candidates:
                has_candidates = True
                found.append(Observed((self.node(unknown[0]),), part.args[1], candidates=True))
            else:
                found.append(Required((self.node(part),)))
        return found

    def _observation(self, term: Term, seen: Term) -> Node:
        """The condition that a random term has the value of a known one."""
        if term not in self.nodes and not term.sort.finite and (args := self._arguments_of_function(term)) is not None:
            assert isinstance(term, Apply)
            condition = self._functions.observed(self.algebra.operator(term), args, seen)
            if not isinstance(condition, Observed):
                return condition
            self.nodes[term] = condition.args[0]
        return Observed((self.node(term),), seen, candidates=False)

    def node(self, term: Term) -> Node:
        if term not in self.random:
            # A new input for each use: a known value ties nothing together, so it must not look shared.
            self.given.append(Input((), term, self.reach(term), random=False))
            return self.given[-1]
        for t in postorder([term], lambda t: [] if t in self.nodes else [a for a in t.args if a in self.random]):
            if t not in self.nodes:
                self.nodes[t] = self._draw(t) if t in self.draws else self._computed(t)
        return self.nodes[term]

    def input(self, draw: Term) -> Input:
        """The node of a draw, whether or not the term has it."""
        node = self.node(draw)
        assert isinstance(node, Input)
        return node

    def _draw(self, term: Term) -> Node:
        parents = tuple(arg for arg in term.args if arg in self.random)
        return Input(tuple(self.nodes[arg] for arg in parents), term, self._carrier(term.sort), parents=parents)

    def _computed(self, term: Term) -> Node:
        if isinstance(term, Quantified):
            raise InputError(
                f"cannot take {term.quantifier} over a network with a finite result sort; "
                "give that hole the result sort Truth, or let the variable be searched"
            )
        assert isinstance(term, Apply)
        operator = self.algebra.operator(term)
        if (spread := self._arguments_of_function(term)) is not None:
            return self._functions.node(operator, spread)
        args = [evaluate(self.algebra, arg, {}) if arg in self.constant else self.node(arg) for arg in term.args]
        return self._applied(operator, args)

    def _arguments_of_function(self, term: Term) -> list[Argument] | None:
        """None unless the term calls plain Python on so many values that its structure is worth finding."""
        if not isinstance(term, Apply) or term in self.draws or elements_of(term) is not None:
            return None
        has_many = len(term.args) >= _MANY or any(elements_of(arg) for arg in term.args)
        known: dict[Term, Node] = {}
        is_worth = has_many and not self.algebra.operator(term).batched
        return [self._spread(arg, known) for arg in term.args] if is_worth else None

    def _spread(self, term: Term, known: dict[Term, Node]) -> Node | Value:
        """A constant's value, a Python list for a list of terms, and otherwise the term's node."""
        if term in self.constant:
            return evaluate(self.algebra, term, {})
        if (elements := elements_of(term)) is not None:
            return [self._spread(element, known) for element in elements]
        if term not in known:
            known[term] = self.node(term)
        return known[term]

    def _applied(self, operator: Operator, args: Sequence[Node | Value]) -> Node | Value:
        """The node of an operator over nodes and plain values."""
        fixed = {position: arg for position, arg in enumerate(args) if not isinstance(arg, Node)}
        if len(fixed) == len(args):
            return operator(*args)
        if fixed:
            key = (operator, *((position, value_key(value)) for position, value in fixed.items()))
            operator = self.partials.setdefault(key, _partial(operator, fixed))
        return Computed(tuple(arg for arg in args if isinstance(arg, Node)), operator)


def _is(term: Term, symbol: Symbol) -> bool:
    return isinstance(term, Apply) and term.symbol == symbol


def _partial(operator: Operator, fixed: Mapping[int, Value]) -> Operator:
    """The operator with some arguments given."""
    symbol = operator.symbol
    sorts = tuple(sort for position, sort in enumerate(symbol.arguments) if position not in fixed)
    return Operator(Symbol(symbol.name, sorts, symbol.result), _Partial(operator, fixed))


class _Partial:
    """It has a trace, or takes whole columns, if the operator does."""

    def __init__(self, operator: Operator, fixed: Mapping[int, Value]) -> None:
        self.operator, self.fixed = operator, fixed
        if operator.batched:
            self.batched = self._on_columns

    def traced_parts(self) -> list[object]:
        return [self.operator.function]

    def __call__(self, *free: Value) -> Value:
        return self.operator.function(*_merged(free, self.fixed))

    def _on_columns(self, *free: Column) -> Column:
        assert self.operator.batched
        first = np.zeros(len(free[0]), np.int64)
        return self.operator.batched(*_merged(free, {p: as_column([value])[first] for p, value in self.fixed.items()}))


def _merged(free: Sequence[Value], fixed: Mapping[int, Value]) -> list[Value]:
    args = list(free)
    for position, value in fixed.items():  # in rising order
        args.insert(position, value)
    return args
