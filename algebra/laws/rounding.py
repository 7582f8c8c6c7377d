"""Whether a small gap between two sides is due to rounding: the case is computed again without any."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from algebra.laws.comparing import agree
from algebra.laws.values.copies import leaves, map_leaves

_SHORT_BITS = 32  # a float with more significant bits, such as 0.1, is taken to have been rounded
_MAX_BITS = 1 << 14
_MAX_EXPONENT = 16


class _Rounded(BaseException):
    """The computation cannot be done exactly. It is no `Exception`, so that an operator cannot swallow it."""


def agree_exactly(sides: Callable[[Sequence[Any]], Sequence[Any]], case: Sequence[Any], relation: str) -> bool | None:
    """Whether the sides agree when the case's floats are exact numbers. None if that cannot be found out."""
    if not any(type(leaf) is float for leaf in leaves(case)):
        return None
    try:
        exact = [map_leaves(lambda x: _Exact(Fraction(x)) if _is_finite_float(x) else x, value) for value in case]
        left, right = (map_leaves(_settled, side) for side in sides(exact))
        return agree(left, right, relation, 0)
    except (_Rounded, Exception):
        return None


def _is_finite_float(value: Any) -> bool:
    return type(value) is float and math.isfinite(value)


def _settled(value: Any) -> Any:
    """The exact number that a value stands for."""
    if type(value) is _Exact:
        return value.fraction
    if _is_finite_float(value):
        if math.ldexp(math.frexp(value)[0], _SHORT_BITS) % 1:
            raise _Rounded
        return Fraction(value)
    if isinstance(value, float | complex) or hasattr(value, "shape"):
        raise _Rounded
    return value


class _Exact:
    """A float that is never rounded. Whatever would round it, such as `math.exp`, ends the computation."""

    __slots__ = ("fraction",)

    def __init__(self, fraction: Fraction) -> None:
        if max(fraction.numerator.bit_length(), fraction.denominator.bit_length()) > _MAX_BITS:
            raise _Rounded
        self.fraction = fraction

    def _rounds(self, *args: Any) -> Any:
        raise _Rounded

    # An operator that asks for the type, or prints the number, might take another path than it did with the float.
    __float__ = __round__ = __repr__ = __format__ = __rpow__ = _rounds
    __class__ = property(lambda self: float)

    def __pow__(self, exponent: Any) -> _Exact:
        if type(exponent) is not int or abs(exponent) > _MAX_EXPONENT:
            raise _Rounded
        return _Exact(self.fraction**exponent)

    def __deepcopy__(self, memo: Any) -> _Exact:
        return self


def _arithmetic(function: Callable[..., Any], reflected: bool = False) -> Callable[..., _Exact]:
    def method(*operands: Any) -> _Exact:
        result = function(*map(_settled, operands[::-1] if reflected else operands))
        if not isinstance(result, int | Fraction):
            raise _Rounded
        return _Exact(Fraction(result))

    return method


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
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
