"""Stand-ins for integers, with Python's meaning of `//`, `%`, shifts and bit operations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import z3

from algebra.laws.proofs.numbers import Number, Relation
from algebra.laws.proofs.paths import NeedsBits, Path, Unsupported, refuse
from algebra.typing import Value

_MAX_INDEX = 256  # an integer that must be known, such as an index or a count, gets a path for each value up to this
_MAX_WIDTH = 400
_NARROW_CONSTANT = 32  # bits; see `only_bitwise`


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

    def __init__(self, path: Path, formula: z3.ExprRef, unreduced: z3.ExprRef | None = None, modulus: int = 0) -> None:
        super().__init__(path, formula)
        self.unreduced, self.modulus = formula if unreduced is None else unreduced, modulus

    @classmethod
    def of(cls, path: Path, value: Value) -> Integer:
        return value if isinstance(value, Integer) else cls(path, z3.IntVal(int(value), path.context))

    def _ring(self, operation: Callable[[z3.ExprRef, z3.ExprRef], z3.ExprRef], other: Integer) -> Integer:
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

    def lshift(self, other: Integer) -> Integer:
        self._prefer_bits()
        return self.mul(self.of(self.path, 1 << other._count()))

    def rshift(self, other: Integer) -> Integer:
        self._prefer_bits()
        return self.floordiv(self.of(self.path, 1 << other._count()))

    def and_(self, other: Integer) -> Integer:
        """With a constant mask, a sum of remainders: one for each place at which the mask's bits change."""
        self._prefer_bits()
        number, mask = (other, self.constant()) if other.constant() is None else (self, other.constant())
        if mask is None:
            raise NeedsBits
        total = number if mask < 0 else self.of(self.path, 0)
        for place in range(1, mask.bit_length() + 1):
            if change := (mask >> place - 1 & 1) - (mask >> place & 1):
                total = total.add(self.of(self.path, change).mul(number.mod(self.of(self.path, 1 << place))))
        return total

    def or_(self, other: Integer) -> Integer:
        return self.add(other).sub(self.and_(other))

    def xor(self, other: Integer) -> Integer:
        return self.add(other).sub(self.of(self.path, 2).mul(self.and_(other)))

    def _prefer_bits(self) -> None:
        if not self.path.unbounded:
            raise NeedsBits


class Bits(Whole):
    """An integer in two's complement. Each result is wide enough for any operands."""

    __slots__ = ()

    @classmethod
    def of(cls, path: Path, value: Value) -> Bits:
        if isinstance(value, Bits):
            return value
        if value.bit_length() > _NARROW_CONSTANT:
            path.only_bitwise = False
        return cls(path, z3.BitVecVal(int(value), value.bit_length() + 1, path.context))

    @property
    def width(self) -> int:
        return int(self.formula.size())

    def _widened(self, width: int) -> z3.ExprRef:
        if width > _MAX_WIDTH:
            raise Unsupported
        return z3.SignExt(width - self.width, self.formula) if width > self.width else self.formula

    def _aligned(self, other: Bits, extra: int = 0) -> tuple[z3.ExprRef, z3.ExprRef]:
        width = max(self.width, other.width) + extra
        return self._widened(width), other._widened(width)

    def _carrying(self, formula: z3.ExprRef) -> Bits:
        self.path.only_bitwise = False
        return Bits(self.path, formula)

    def compare(self, relation: Relation, other: Bits) -> z3.ExprRef:
        if relation not in (operator.eq, operator.ne):
            self.path.only_bitwise = False
        return relation(*self._aligned(other))

    def select(self, condition: z3.ExprRef, other: Bits) -> Bits:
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
