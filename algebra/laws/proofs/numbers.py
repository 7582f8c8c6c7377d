"""Stand-ins for numbers, with Python's meaning of each operation.

Python's operators come first to `_arithmetic` or `_comparison`, which bring both operands to one class. A method such
as `add` then takes two of that class.
"""

from __future__ import annotations

import functools
import math
import numbers
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import z3

from algebra.laws.proofs.paths import NeedsBits, Path, Unsupported, refuse
from algebra.laws.proofs.stand_ins import StandIn, real_type

_MAX_INDEX = 256  # an integer that must be known, such as an index or a count, gets a path for each value up to this
_MAX_EXPONENT = 16
_MAX_WIDTH = 400
_NARROW_CONSTANT = 32  # bits; see `only_bitwise`


class Number(StandIn):
    __slots__ = ()

    @classmethod
    def of(cls, path: Path, value: Any) -> Any:
        """A plain number, or a stand-in of a narrower type, as one of this class."""
        raise NotImplementedError

    def compare(self, relation: Callable[[Any, Any], Any], other: Any) -> Any:
        return relation(self.formula, other.formula)

    def select(self, condition: Any, other: Any) -> Any:
        """This number if the condition holds and else the other, without splitting the path."""
        return type(self)(self.path, z3.If(condition, self.formula, other.formula))

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self != 0)

    def __pos__(self) -> Number:
        return self

    def __neg__(self) -> Any:
        return type(self)(self.path, -self.formula)

    def __abs__(self) -> Any:
        return (-self).select(self.compare(operator.lt, self.of(self.path, 0)), self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __pow__(self, exponent: Any) -> Any:
        if real_type(exponent) is not int or self.stands_for is float:
            raise Unsupported
        count = operator.index(exponent)
        return functools.reduce(operator.mul, [self] * count) if 0 < count <= _MAX_EXPONENT else refuse()

    def _not_zero(self) -> None:
        if self == 0:
            raise ZeroDivisionError


class Whole(Number):
    """What both encodings of an integer share."""

    __slots__ = ()
    stands_for = int

    def __index__(self) -> int:
        low, high = -_MAX_INDEX, _MAX_INDEX
        for relation, end in ((operator.lt, low), (operator.gt, high)):
            if self.path.possible(self.compare(relation, self.of(self.path, end))):
                raise Unsupported
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if operator.le(self, middle) else (middle + 1, high)  # type: ignore[arg-type]
        return low

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.__index__())

    def __round__(self) -> Whole:
        return self

    __floor__ = __ceil__ = __trunc__ = __round__

    def truediv(self, other: Whole) -> Any:
        return _float_class(self.path).of(self.path, self) / other

    def _count(self) -> int:
        count = self.constant()
        count = self.__index__() if count is None else count
        if count < 0:
            raise ValueError("negative shift count")
        return count if count <= _MAX_WIDTH else refuse()

    def constant(self) -> int | None:
        if z3.is_bv_value(self.formula):
            return int(self.formula.as_signed_long())
        return int(self.formula.as_long()) if z3.is_int_value(self.formula) else None


class Integer(Whole):
    """An integer of any size. It is congruent to `unreduced` modulo `modulus`, which z3 would not find out."""

    __slots__ = ("modulus", "unreduced")

    def __init__(self, path: Path, formula: Any, unreduced: Any = None, modulus: int = 0) -> None:
        super().__init__(path, formula)
        self.unreduced, self.modulus = formula if unreduced is None else unreduced, modulus

    @classmethod
    def of(cls, path: Path, value: Any) -> Integer:
        return value if isinstance(value, Integer) else cls(path, z3.IntVal(int(value), path.context))

    def _ring(self, operation: Callable[[Any, Any], Any], other: Integer) -> Integer:
        modulus = math.gcd(self.modulus, other.modulus)
        unreduced = operation(self.unreduced, other.unreduced) if modulus else None
        return Integer(self.path, operation(self.formula, other.formula), unreduced, modulus)

    def add(self, other: Integer) -> Integer:
        return self._ring(operator.add, other)

    def sub(self, other: Integer) -> Integer:
        return self._ring(operator.sub, other)

    def mul(self, other: Integer) -> Integer:
        return self._ring(operator.mul, other)

    def floordiv(self, other: Integer) -> Integer:
        other._not_zero()
        a, b = self.formula, other.formula
        return Integer(self.path, a / b if self.path.decide(b > 0) else -a / -b)  # z3 rounds down only for b > 0

    def mod(self, other: Integer) -> Integer:
        modulus = other.constant()
        if modulus is None or modulus <= 0:
            return self.sub(other.mul(self.floordiv(other)))
        base = self.unreduced if self.modulus % modulus == 0 else self.formula
        base = z3.simplify(base, som=True, som_blowup=1000, sort_sums=True)
        return Integer(self.path, base % modulus, base, modulus)

    def __invert__(self) -> Integer:
        return Integer(self.path, -self.formula - 1)

    def lshift(self, other: Integer) -> Any:
        self._prefer_bits()
        return self.mul(self.of(self.path, 1 << other._count()))

    def rshift(self, other: Integer) -> Any:
        self._prefer_bits()
        return self.floordiv(self.of(self.path, 1 << other._count()))

    def and_(self, other: Integer) -> Any:
        """With a constant mask, a sum of remainders: one for each place at which the mask's bits change."""
        self._prefer_bits()
        number, mask = (other, self.constant()) if other.constant() is None else (self, other.constant())
        if mask is None:
            raise NeedsBits
        total: Any = number if mask < 0 else self.of(self.path, 0)
        for place in range(1, mask.bit_length() + 1):
            if change := (mask >> place - 1 & 1) - (mask >> place & 1):
                total += change * number.mod(self.of(self.path, 1 << place))
        return total

    def or_(self, other: Integer) -> Any:
        return self.add(other) - self.and_(other)

    def xor(self, other: Integer) -> Any:
        return self.add(other) - 2 * self.and_(other)

    def _prefer_bits(self) -> None:
        if not self.path.unbounded:
            raise NeedsBits


class Bits(Whole):
    """An integer in two's complement. Each result is wide enough for any operands."""

    __slots__ = ()

    @classmethod
    def of(cls, path: Path, value: Any) -> Bits:
        if isinstance(value, Bits):
            return value
        if value.bit_length() > _NARROW_CONSTANT:
            path.only_bitwise = False
        return cls(path, z3.BitVecVal(int(value), value.bit_length() + 1, path.context))

    @property
    def width(self) -> int:
        return int(self.formula.size())

    def _widened(self, width: int) -> Any:
        if width > _MAX_WIDTH:
            raise Unsupported
        return z3.SignExt(width - self.width, self.formula) if width > self.width else self.formula

    def _aligned(self, other: Bits, extra: int = 0) -> tuple[Any, Any]:
        width = max(self.width, other.width) + extra
        return self._widened(width), other._widened(width)

    def _carrying(self, formula: Any) -> Bits:
        self.path.only_bitwise = False
        return Bits(self.path, formula)

    def compare(self, relation: Callable[[Any, Any], Any], other: Bits) -> Any:
        if relation not in (operator.eq, operator.ne):
            self.path.only_bitwise = False
        return relation(*self._aligned(other))

    def select(self, condition: Any, other: Bits) -> Bits:
        return self._carrying(z3.If(condition, *self._aligned(other)))

    def __neg__(self) -> Bits:
        return self._carrying(-self._widened(self.width + 1))

    def __invert__(self) -> Bits:
        return Bits(self.path, ~self.formula)

    def add(self, other: Bits) -> Bits:
        return self._carrying(operator.add(*self._aligned(other, 1)))

    def sub(self, other: Bits) -> Bits:
        return self._carrying(operator.sub(*self._aligned(other, 1)))

    def mul(self, other: Bits) -> Bits:
        factors = self._aligned(other, min(self.width, other.width))
        return self._carrying(operator.mul(*sorted(factors, key=z3.AstRef.get_id)))  # a * b and b * a are one term

    def mod(self, other: Bits) -> Bits:
        other._not_zero()
        return self._carrying(operator.mod(*self._aligned(other)))  # z3's takes the divisor's sign too

    def floordiv(self, other: Bits) -> Bits:
        other._not_zero()
        a, b = self._aligned(other, 2)
        return self._carrying((a - a % b) / b)

    def lshift(self, other: Bits) -> Bits:
        count = other._count()
        return self._carrying(self._widened(self.width + count) << count)

    def rshift(self, other: Bits) -> Bits:
        return self._carrying(z3.Extract(self.width - 1, min(other._count(), self.width - 1), self.formula))

    def and_(self, other: Bits) -> Bits:
        both = operator.and_(*self._aligned(other))
        masks = [side.width for side in (self, other) if (side.constant() or 0) > 0]
        return Bits(self.path, z3.Extract(min(masks) - 1, 0, both) if masks else both)

    def or_(self, other: Bits) -> Bits:
        return Bits(self.path, operator.or_(*self._aligned(other)))

    def xor(self, other: Bits) -> Bits:
        return Bits(self.path, operator.xor(*self._aligned(other)))


class Rational(Number):
    """A Fraction, as a real number: what is true of all real numbers is true of these."""

    __slots__ = ()
    stands_for: Any = Fraction

    @classmethod
    def of(cls, path: Path, value: Any) -> Any:
        if isinstance(value, Integer | Rational):
            return cls(path, z3.ToReal(value.formula) if isinstance(value, Integer) else value.formula)
        if isinstance(value, StandIn) or (isinstance(value, float) and not math.isfinite(value)):
            raise Unsupported
        return cls(path, z3.RealVal(str(Fraction(value)), path.context))

    def _result(self, formula: Any) -> Any:
        return Rational(self.path, formula)

    def add(self, other: Rational) -> Any:
        return self._result(self.formula + other.formula)

    def sub(self, other: Rational) -> Any:
        return self._result(self.formula - other.formula)

    def mul(self, other: Rational) -> Any:
        return self._result(self.formula * other.formula)

    def truediv(self, other: Rational) -> Any:
        other._not_zero()
        return self._result(self.formula / other.formula)

    def floordiv(self, other: Rational) -> Any:
        return math.floor(self.truediv(other))

    def mod(self, other: Rational) -> Any:
        return self - other * self.floordiv(other)

    def __floor__(self) -> Any:
        return refuse() if self.path.encoding.bits else Integer(self.path, z3.ToInt(self.formula))

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __trunc__(self) -> Any:
        return math.floor(self) if self.path.decide(self.formula >= 0) else math.ceil(self)


class RealFloat(Rational):
    """A finite float as a real number. That is faithful for comparisons, and a good guide to bugs after arithmetic."""

    __slots__ = ()
    stands_for = float

    def _result(self, formula: Any) -> RealFloat:
        self.path.approximate = True
        return RealFloat(self.path, formula)

    def floordiv(self, other: Rational) -> Any:
        return self.of(self.path, super().floordiv(other))


class IeeeFloat(Number):
    """A float, bit for bit. It is never NaN: a path on which it could be is given up."""

    __slots__ = ("is_finite",)
    stands_for = float

    def __init__(self, path: Path, formula: Any, is_finite: bool = False) -> None:
        super().__init__(path, formula)
        self.is_finite = is_finite

    @classmethod
    def of(cls, path: Path, value: Any) -> IeeeFloat:
        if isinstance(value, IeeeFloat):
            return value
        if isinstance(value, StandIn) or float(value) != value:
            raise Unsupported
        bits = int.from_bytes(struct.pack(">d", value))
        formula = z3.fpBVToFP(z3.BitVecVal(bits, 64, path.context), z3.Float64(path.context), path.context)
        return cls(path, z3.simplify(formula), math.isfinite(value))

    def compare(self, relation: Callable[[Any, Any], Any], other: IeeeFloat) -> Any:
        if relation not in (operator.eq, operator.ne):
            return relation(self.formula, other.formula)
        same = self.formula.eq(other.formula)
        equal = z3.BoolVal(True, self.path.context) if same else z3.fpEQ(self.formula, other.formula, self.path.context)
        return equal if relation is operator.eq else z3.Not(equal)

    def __neg__(self) -> IeeeFloat:
        return IeeeFloat(self.path, z3.fpNeg(self.formula, self.path.context), self.is_finite)

    def __abs__(self) -> IeeeFloat:
        return IeeeFloat(self.path, z3.fpAbs(self.formula, self.path.context), self.is_finite)

    def _rounded(self, operation: Callable[..., Any], other: IeeeFloat) -> IeeeFloat:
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


def _float_class(path: Path) -> Any:
    return IeeeFloat if path.encoding.ieee else RealFloat


def class_for(path: Path, *types: type) -> Any:
    """The class of stand-ins in which Python would compute with numbers of these types."""
    if float in types:
        return _float_class(path)
    if Fraction in types:
        return Rational
    return Bits if path.encoding.bits else Integer


def _is_number(other: object) -> bool:
    if isinstance(other, Number | int) or type(other) in (float, Fraction):
        return True
    return refuse() if isinstance(other, numbers.Number) else False


def _arithmetic(name: str, reflected: bool) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        common = class_for(self.path, self.stands_for, real_type(other))
        left, right = (common.of(self.path, side) for side in ((other, self) if reflected else (self, other)))
        return getattr(left, name)(right)

    return method


def _comparison(relation: Callable[[Any, Any], Any]) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        if type(other) is float and not math.isfinite(other) and not isinstance(self, IeeeFloat):
            return relation(0, other)
        common = class_for(self.path, self.stands_for, real_type(other))
        return self.path.decide(common.of(self.path, self).compare(relation, common.of(self.path, other)))

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "lshift", "rshift", "and_", "or_", "xor"):
    setattr(Number, f"__{_name.rstrip('_')}__", _arithmetic(_name, reflected=False))
    setattr(Number, f"__r{_name.rstrip('_')}__", _arithmetic(_name, reflected=True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Number, f"__{_name}__", _comparison(getattr(operator, _name)))
