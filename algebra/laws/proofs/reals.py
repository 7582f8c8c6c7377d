"""Stand-ins for fractions and for floats."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import ClassVar, Self

import z3

from algebra.laws.proofs.integers import Integer
from algebra.laws.proofs.numbers import Number, Relation
from algebra.laws.proofs.paths import Path, Unsupported, refuse
from algebra.laws.proofs.stand_ins import StandIn
from algebra.typing import Value


class Rational(Number):
    """A Fraction, as a real number: what is true of all real numbers is true of these."""

    __slots__ = ()
    stands_for: ClassVar[type] = Fraction

    @classmethod
    def of(cls, path: Path, value: Value) -> Self:
        if isinstance(value, Integer | Rational):
            return cls(path, z3.ToReal(value.formula) if isinstance(value, Integer) else value.formula)
        if isinstance(value, StandIn) or (isinstance(value, float) and not math.isfinite(value)):
            raise Unsupported
        return cls(path, z3.RealVal(str(Fraction(value)), path.context))

    def _result(self, formula: z3.ExprRef) -> Rational:
        return Rational(self.path, formula)

    def add(self, other: Rational) -> Rational:
        return self._result(self.formula + other.formula)

    def sub(self, other: Rational) -> Rational:
        return self._result(self.formula - other.formula)

    def mul(self, other: Rational) -> Rational:
        return self._result(self.formula * other.formula)

    def truediv(self, other: Rational) -> Rational:
        other._not_zero()
        return self._result(self.formula / other.formula)

    def floordiv(self, other: Rational) -> Value:
        return math.floor(self.truediv(other))

    def mod(self, other: Rational) -> Value:
        return self - other * self.floordiv(other)

    def __floor__(self) -> Value:
        return refuse() if self.path.encoding.bits else Integer(self.path, z3.ToInt(self.formula))

    def __ceil__(self) -> Value:
        return -math.floor(-self)

    def __trunc__(self) -> Value:
        return math.floor(self) if self.path.decide(self.formula >= 0) else math.ceil(self)


class RealFloat(Rational):
    """A finite float as a real number. That is faithful for comparisons, and a good guide to bugs after arithmetic."""

    __slots__ = ()
    stands_for = float

    def _result(self, formula: z3.ExprRef) -> RealFloat:
        self.path.approximate = True
        return RealFloat(self.path, formula)

    def floordiv(self, other: Rational) -> Value:
        return self.of(self.path, super().floordiv(other))


class IeeeFloat(Number):
    """A float, bit for bit. It is never NaN: a path on which it could be is given up."""

    __slots__ = ("is_finite",)
    stands_for = float

    def __init__(self, path: Path, formula: z3.ExprRef, is_finite: bool = False) -> None:
        super().__init__(path, formula)
        self.is_finite = is_finite

    @classmethod
    def of(cls, path: Path, value: Value) -> IeeeFloat:
        if isinstance(value, IeeeFloat):
            return value
        if isinstance(value, StandIn) or float(value) != value:
            raise Unsupported
        bits = int.from_bytes(struct.pack(">d", value))
        formula = z3.fpBVToFP(z3.BitVecVal(bits, 64, path.context), z3.Float64(path.context), path.context)
        return cls(path, z3.simplify(formula), math.isfinite(value))

    def compare(self, relation: Relation, other: IeeeFloat) -> z3.BoolRef:
        if relation not in (operator.eq, operator.ne):
            return relation(self.formula, other.formula)
        same = self.formula.eq(other.formula)
        equal = z3.BoolVal(True, self.path.context) if same else z3.fpEQ(self.formula, other.formula, self.path.context)
        return equal if relation is operator.eq else z3.Not(equal)

    def __neg__(self) -> IeeeFloat:
        return IeeeFloat(self.path, z3.fpNeg(self.formula, self.path.context), self.is_finite)

    def __abs__(self) -> IeeeFloat:
        return IeeeFloat(self.path, z3.fpAbs(self.formula, self.path.context), self.is_finite)

    def _rounded(self, operation: Callable[..., z3.ExprRef], other: IeeeFloat) -> IeeeFloat:
        context, operands = self.path.context, [self.formula, other.formula]
        if operation in (z3.fpAdd, z3.fpMul):  # a + b and b + a are one term
            operands.sort(key=z3.AstRef.get_id)
        result = operation(z3.RNE(context), *operands, context)
        one_is_harmless = any(side.is_finite and z3.is_fp_value(side.formula) and side for side in (self, other))
        may_be_nan = not (self.is_finite and other.is_finite) and not one_is_harmless
        if may_be_nan and self.path.decide(z3.fpIsNaN(result, context)):
            raise Unsupported
        return IeeeFloat(self.path, result)

    def add(self, other: IeeeFloat) -> IeeeFloat:
        return self._rounded(z3.fpAdd, other)

    def sub(self, other: IeeeFloat) -> IeeeFloat:
        return self._rounded(z3.fpSub, other)

    def mul(self, other: IeeeFloat) -> IeeeFloat:
        return self._rounded(z3.fpMul, other)

    def truediv(self, other: IeeeFloat) -> IeeeFloat:
        other._not_zero()
        return self._rounded(z3.fpDiv, other)
