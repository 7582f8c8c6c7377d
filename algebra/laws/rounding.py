"""Whether a small gap between two sides is due to rounding: the case is computed again without any."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NoReturn

from algebra.laws.comparing import TOLERANCE, agree
from algebra.laws.values.copies import leaves, map_leaves
from algebra.typing import Function, Value

_SHORT_BITS = 32  # a float with more significant bits, such as 0.1, is taken to have been rounded
_CONSTANT_ERROR = 1e-12  # relative; generous, since a constant may be the result of a few steps
_MAX_BITS = 1 << 14
_MAX_EXPONENT = 16


class _Rounded(BaseException):
    """The computation cannot be done exactly. It is no `Exception`, so that an operator cannot swallow it."""


def may_be_rounding(
    sides: Callable[[Sequence[Value]], Sequence[Value]], case: Sequence[Value], relation: str, tolerance: float
) -> bool:
    """Whether the sides agree when the case's floats are exact numbers. If that cannot be found out, it is yes.

    A constant such as 0.1 has been rounded already. If one took part, the sides may differ by a tiny share of the
    largest number in the computation.
    """
    computation = _Computation()

    def exact(leaf: Value) -> Value:
        return _Exact(Fraction(leaf), computation) if _is_finite_float(leaf) else leaf

    try:
        if not any(type(leaf) is float for leaf in leaves(case)):
            return not all(map(_is_small_whole, leaves(sides(case))))
        left, right = (map_leaves(computation.settled, side) for side in sides([map_leaves(exact, v) for v in case]))
        if agree(left, right, relation, 0):
            return True
        pairs = [pair for pair in zip(leaves(left), leaves(right), strict=True) if pair[0] != pair[1]]
        share = Fraction(tolerance if tolerance > TOLERANCE else _CONSTANT_ERROR)
        return computation.has_rounded_constant and all(abs(a - b) <= share * computation.largest for a, b in pairs)
    except (_Rounded, Exception):
        return True


def _is_small_whole(value: Value) -> bool:
    """Whether rounding could not have moved this number by 1."""
    return isinstance(value, int | float) and abs(value) < 1 / _CONSTANT_ERROR and value == int(value)


def _is_finite_float(value: Value) -> bool:
    return type(value) is float and math.isfinite(value)


class _Computation:
    """What has been seen in one exact computation."""

    def __init__(self) -> None:
        self.has_rounded_constant = False
        self.largest = Fraction(0)

    def settled(self, value: Value) -> Value:
        """The exact number that a value stands for."""
        if type(value) is _Exact:
            return value.fraction
        if _is_finite_float(value):
            self.has_rounded_constant |= bool(math.ldexp(math.frexp(value)[0], _SHORT_BITS) % 1)
            return Fraction(value)
        if isinstance(value, float | complex) or hasattr(value, "shape"):
            raise _Rounded
        return value


class _Exact:
    """A float that is never rounded. Whatever would round it, such as `math.exp`, ends the computation."""

    __slots__ = ("computation", "fraction")

    def __init__(self, fraction: Fraction, computation: _Computation) -> None:
        if max(fraction.numerator.bit_length(), fraction.denominator.bit_length()) > _MAX_BITS:
            raise _Rounded
        self.fraction, self.computation = fraction, computation
        computation.largest = max(computation.largest, abs(fraction))

    def _rounds(self, *args: object) -> NoReturn:
        raise _Rounded

    __float__ = __round__ = __repr__ = __format__ = __rpow__ = _rounds
    __class__ = property(lambda self: float)  # for `isinstance`

    def __pow__(self, exponent: object) -> _Exact:
        if type(exponent) is not int or abs(exponent) > _MAX_EXPONENT:
            raise _Rounded
        return _Exact(self.fraction**exponent, self.computation)

    def __deepcopy__(self, memo: object) -> _Exact:
        return self


def _arithmetic(function: Function, reflected: bool = False) -> Callable[..., _Exact]:
    def method(*operands: Value) -> _Exact:
        computation = operands[0].computation
        result = function(*map(computation.settled, operands[::-1] if reflected else operands))
        if not isinstance(result, int | Fraction):
            raise _Rounded
        return _Exact(Fraction(result), computation)

    return method


def _plain(function: Function) -> Function:
    return lambda *operands: function(*(x.fraction if type(x) is _Exact else x for x in operands))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
    setattr(_Exact, f"__{_name}__", _arithmetic(getattr(operator, _name)))
    setattr(_Exact, f"__r{_name}__", _arithmetic(getattr(operator, _name), reflected=True))
for _name in ("neg", "pos", "abs"):
    setattr(_Exact, f"__{_name}__", _arithmetic(getattr(operator, _name)))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(_Exact, f"__{_name}__", _plain(getattr(operator, _name)))
for _function in (bool, hash, int, math.floor, math.ceil, math.trunc):
    setattr(_Exact, f"__{_function.__name__}__", _plain(_function))
