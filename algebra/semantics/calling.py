"""Terms on Python values: an operator is called, and a predicate is the least fixed point of its rules."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

from algebra.arrays.keys import hashable, value_key
from algebra.arrays.operators import Operator
from algebra.errors import InputError, LimitError, brief
from algebra.syntax.connectives import AND
from algebra.syntax.functions import HigherOrder
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.rules import Predicate, Program, Rule, strata
from algebra.syntax.sequences import ITEM
from algebra.syntax.sorts import Bool, Sort, Truth
from algebra.syntax.symbols import Cast
from algebra.syntax.terms import Apply, Const, Term, Var
from algebra.typing import Value

Scene = Mapping[Sort, Sequence[Value]] | None  # the objects that quantifiers and rules range over
UNDEFINED = object()  # in a rule: an element outside its sequence, or a number outside its sort
MAX_ROUNDS = 10_000
TOLERANCE = 1e-13  # a degree of truth may reach its fixed point only in the limit


class Interpretation(Protocol):
    """What an `Algebra` gives to the interpreters."""

    logic: str

    @property
    def program(self) -> Program: ...

    def operator(self, term: Apply) -> Operator: ...


class Calling(Domain[Value]):
    """The domain of Python values."""

    def __init__(self, algebra: Interpretation, scene: Scene = None) -> None:
        self.algebra, self.scene = algebra, scene or {}
        self._fixed_points: dict[Hashable, FixedPoint] = {}

    def constant(self, term: Const) -> Value:
        return term.value

    def objects(self, variable: Var, known: Known[Value]) -> Sequence[Value]:
        return self.scene.get(variable.sort, ())

    def apply(self, term: Apply, args: list[Value]) -> Value:
        symbol = term.symbol
        if isinstance(symbol, HigherOrder):
            return symbol.run(lambda known: self.value(symbol.body, known), args)
        if isinstance(symbol, Predicate):
            return self.holds(symbol, args)
        return self.algebra.operator(term)(*args)

    def holds(self, predicate: Predicate, args: Sequence[Value]) -> Value:
        """The value of a predicate on its arguments, which end with its given data."""
        predicate.check_call(args)
        given = args[predicate.places :]
        if (key := (predicate, value_key(list(given)))) not in self._fixed_points:
            self._fixed_points[key] = FixedPoint(self, predicate, dict(zip(predicate.given, given, strict=True)))
        fixed_point = self._fixed_points[key]
        for sort, value in zip(predicate.arguments[: predicate.places], args, strict=False):
            if hashable(value) not in fixed_point.range_of(sort):
                raise outside(predicate, value, sort)
        return fixed_point.holds(predicate, args)


class FixedPoint(Calling):
    """The facts that one predicate needs. Every rule is tried on every assignment, until nothing changes."""

    def __init__(self, outer: Calling, predicate: Predicate, given: dict[Var, Value]) -> None:
        super().__init__(outer.algebra, outer.scene)
        self.given = given
        self.facts: dict[tuple[Hashable, ...], Value] = {}
        self._ranges: dict[Sort, dict[Hashable, Value]] = {}
        for group in strata(self.algebra.program, predicate):
            rules = [rule for member in group for rule in self.algebra.program.get(member, ())]
            rounds = 0
            while sum(map(self._improves, rules)):
                if (rounds := rounds + 1) > MAX_ROUNDS:
                    raise unsettled(predicate.name)

    def range_of(self, sort: Sort) -> dict[Hashable, Value]:
        """The values of a finite sort, or the objects of any other, by their keys."""
        if sort not in self._ranges:
            if not sort.finite and sort not in self.scene:
                raise unlisted(sort)
            self._ranges[sort] = {hashable(value): value for value in sort.values or self.scene[sort]}
        return self._ranges[sort]

    def objects(self, variable: Var, known: Known[Value]) -> Sequence[Value]:
        return list(self.range_of(variable.sort).values())

    def holds(self, predicate: Predicate, args: Sequence[Value]) -> Value:
        degree = self.facts.get((predicate, *map(hashable, args[: predicate.places])), 0)
        return bool(degree) if predicate.result == Bool else degree

    def apply(self, term: Apply, args: list[Value]) -> Value:
        if any(arg is UNDEFINED for arg in args) or is_undefined(term, args):
            return False if term.sort.fits(Truth) else UNDEFINED
        return super().apply(term, args)

    def _improves(self, rule: Rule) -> bool:
        improved, predicate = False, rule.predicate
        for values in itertools.product(*(self.objects(variable, {}) for variable in rule.variables)):
            known = {**self.given, **dict(zip(rule.variables, values, strict=True))}
            if degree := self._body(rule, known):
                keys = [hashable(self.value(arg, known)) for arg in rule.head.args[: predicate.places]]
                within = all(key in self.range_of(sort) for key, sort in zip(keys, predicate.arguments, strict=False))
                before = self.facts.get((predicate, *keys), 0)
                if within and degree > before * (1 + TOLERANCE):
                    self.facts[predicate, *keys], improved = degree, True
        return improved

    def _body(self, rule: Rule, known: dict[Var, Value]) -> Value:
        """The conjunction of the conditions. Those after a false one are not looked at, so a condition can guard."""
        degree: Value = True
        for number, condition in enumerate(rule.conditions):
            value = self.value(condition, known)
            degree = self.algebra.operator(_GRADED_AND)(degree, value) if number else value
            if not degree:
                break
        return degree


_GRADED_AND = AND(Var("a", Truth), Var("b", Truth))


def is_undefined(term: Apply, args: Sequence[Value]) -> bool:
    """Whether a rule asks for an element or a value that is not there. Only a literal position counts from the end."""
    if isinstance(term.symbol, Cast):
        return args[0] not in term.sort
    if term.symbol == ITEM and isinstance(args[1], int):
        _check_positions(term, len(args[0]))
        return not (-len(args[0]) if isinstance(term.args[1], Const) else 0) <= args[1] < len(args[0])
    return False


def _check_positions(term: Apply, length: int) -> None:
    """A variable whose sort stops short of the end of its sequence would leave the last elements unread."""
    sequence, position = term.args
    size = len(position.sort.values or ())
    if isinstance(position, Var) and 0 < size < length and position.sort.values == tuple(range(size)):
        raise InputError(
            f"{sequence!r} has {length} elements, but {term!r} reads only the first {size}; "
            f"give the sort {position.sort} more values, or write {sequence!r}[:{size}]"
        )


def outside(predicate: Predicate, value: Value, sort: Sort) -> InputError:
    return InputError(f"{predicate.name} is asked about {brief(value)}, which is not among the objects of sort {sort}")


def unlisted(sort: Sort) -> InputError:
    return InputError(
        f"the rules range over sort {sort}, which is not finite, and no objects of it are listed; list them under "
        "`objects`, or, for a variable that the examples pin, name it in the predicate's `given`"
    )


def unsettled(name: str | Term) -> LimitError:
    return LimitError(f"the degrees of truth of {name} still change after {MAX_ROUNDS:,} rounds of the rules")
