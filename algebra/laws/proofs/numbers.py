"""What the stand-ins for numbers share. `arithmetic` gives them Python's operators."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Self

import z3

from algebra.laws.proofs.paths import Path, Unsupported, refuse
from algebra.laws.proofs.stand_ins import StandIn, real_type
from algebra.typing import Value

_MAX_EXPONENT = 64
Relation = Callable[[Value, Value], Value]  # such as `operator.lt`, which takes formulas as well as numbers


class Number(StandIn):
    __slots__ = ()

    @classmethod
    def of(cls, path: Path, value: Value) -> Self:
        """A plain number, or a stand-in of a narrower type, as one of this class."""
        raise NotImplementedError

    def compare(self, relation: Relation, other: Self) -> z3.BoolRef:
        return relation(self.formula, other.formula)

    def select(self, condition: z3.BoolRef, other: Self) -> Self:
        """This number if the condition holds and else the other, without splitting the path."""
        return type(self)(self.path, z3.If(condition, self.formula, other.formula))

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self != 0)

    def __pos__(self) -> Number:
        return self

    def __neg__(self) -> Self:
        return type(self)(self.path, -self.formula)

    def __abs__(self) -> Self:
        return (-self).select(self.compare(operator.lt, self.of(self.path, 0)), self)

    def __divmod__(self, other: Value) -> tuple[Value, Value]:
        return self // other, self % other

    def __pow__(self, exponent: Value) -> Value:
        if real_type(exponent) is not int or self.stands_for is float:
            raise Unsupported
        count = operator.index(exponent)
        return functools.reduce(operator.mul, [self] * count) if 0 < count <= _MAX_EXPONENT else refuse()

    def _not_zero(self) -> None:
        if self == 0:
            raise ZeroDivisionError
