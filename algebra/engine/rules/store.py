"""What one grounding knows of an example, and the networks' results that it has met."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Protocol

from algebra.arrays.apply import apply
from algebra.arrays.columns import as_column, item
from algebra.arrays.keys import hashable, value_key
from algebra.arrays.plain import as_value
from algebra.engine.pins import Member
from algebra.engine.rules.formulas import Formulas
from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.calling import UNDEFINED
from algebra.syntax.sorts import Seq, Sort
from algebra.syntax.symbols import BuiltIn, Symbol, list_of
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Value


class Data(Protocol):
    """One example. A grounding serves every example that agrees with it on all that was asked here."""

    def value(self, variable: Var) -> Value:
        """The value of a pinned variable, an `Element` or a `Member`."""

    def members(self, sort: Sort) -> Sequence[Member]:
        """For each object, the first one that is equal to it."""


class Literal(Var):
    """The variable that stands for a known value of any type, as an argument of a network."""

    __slots__ = ("value",)
    value: Value

    def __new__(cls, value: Value, sort: Sort) -> Literal:
        return cls._shared((value_key(value), sort), sort, (), name=brief(value), value=value)

    def _head(self) -> tuple[object, ...]:
        return self.value, self.sort


class Store:
    """A datum stays a term until its value is needed, so that a grounding does not depend on what only networks see.

    Attributes:
        leaves: The number of each term whose value a network gives. The formulas are over these.
        awaited: The terms that depend on a network, whose values are never known here.
        results: What the operators gave on values of finite sorts. It may be shared among examples.
    """

    def __init__(self, algebra: Algebra, data: Data, results: dict[Hashable, Value]) -> None:
        self.algebra, self.data, self.results = algebra, data, results
        self.formulas = Formulas()
        self.leaves: dict[Term, int] = {}
        self.awaited: set[Term] = set()
        self._values: dict[Term, Value] = {}
        self._ranges: dict[Sort, Sequence[Value]] = {}
        self._objects: dict[Sort, dict[Hashable, Member]] = {}
        self._networks: dict[Symbol, bool] = {}

    def is_network(self, term: Apply) -> bool:
        """Whether the operator must wait for a batch. A trained network from finite sorts to one is just called."""
        symbol = term.symbol
        if self.algebra.is_hole(symbol):  # it waits for a solver
            return True
        if symbol not in self._networks:
            operator = self.algebra.operator(term)
            finite = all(sort.finite for sort in (*symbol.arguments, symbol.result))
            self._networks[symbol] = operator.random or (operator.source is not None and not finite)
        return self._networks[symbol]

    def leaf(self, term: Term, position: int | None) -> int:
        return self.formulas.leaf(self.leaves.setdefault(term, len(self.leaves)), position)

    def range_of(self, sort: Sort) -> Sequence[Value]:
        """What a variable of a rule ranges over: the values of a finite sort, and otherwise `Member`s."""
        if sort not in self._ranges:
            self._ranges[sort] = sort.values or list(dict.fromkeys(self.data.members(sort)))
        return self._ranges[sort]

    def within(self, value: Value, sort: Sort) -> Value:
        """The entry of `range_of(sort)` that equals the value, or UNDEFINED."""
        if isinstance(value, Member) and value.sort == sort and not sort.finite:
            return self.data.members(sort)[value.position]
        value = self.forced(value)
        if sort.finite:
            return sort.carrier[sort.position(value)] if value in sort else UNDEFINED
        if sort not in self._objects:
            self._objects[sort] = {hashable(self.forced(member)): member for member in self.range_of(sort)}
        return self._objects[sort].get(hashable(value), UNDEFINED)

    def forced(self, value: Value) -> Value:
        """The Python value that a value or a term stands for."""
        if type(value) is list:
            return [self.forced(element) for element in value]
        if not isinstance(value, Term):
            return value
        if isinstance(value, Literal | Const):
            return value.value
        if value in self.awaited:
            raise InputError(f"a rule needs the value of {value!r} as an argument or a position; give it a finite sort")
        if value not in self._values:
            if isinstance(value, Apply):
                self._values[value] = self.call(value, self.forced(list(value.args)))
            else:
                assert isinstance(value, Var)
                self._values[value] = self.data.value(value)
        return self._values[value]

    def call(self, term: Apply, args: Sequence[Value]) -> Value:
        """The operator at the head of `term` on Python values."""
        symbol = term.symbol
        if isinstance(symbol, BuiltIn) or not all(sort.finite for sort in symbol.arguments):
            return self._called(term, args)
        if (key := (symbol, value_key(args))) not in self.results:
            self.results[key] = self._called(term, args)
        return self.results[key]

    def _called(self, term: Apply, args: Sequence[Value]) -> Value:
        operator = self.algebra.operator(term)
        result = (
            item(apply(operator, [as_column([arg]) for arg in args], 1), 0) if operator.batched else operator(*args)
        )
        return as_value(result, term.sort) if isinstance(term.sort, Seq) else result

    def quoted(self, value: Value, sort: Sort) -> Term:
        """A value as a term."""
        if isinstance(value, Term):
            return Literal(self.forced(value), sort) if sort.finite and value not in self.awaited else value
        if isinstance(sort, Seq):
            return list_of([self.quoted(element, sort.element) for element in value])
        return Literal(value, sort)
