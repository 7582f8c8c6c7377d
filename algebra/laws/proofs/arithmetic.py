"""Python's operators on stand-ins. Both operands are brought to one class, whose methods do the rest."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from fractions import Fraction

from algebra.laws.proofs.integers import Bits, Integer
from algebra.laws.proofs.numbers import Number, Relation
from algebra.laws.proofs.paths import Path, refuse
from algebra.laws.proofs.reals import IeeeFloat, Rational, RealFloat
from algebra.laws.proofs.stand_ins import real_type
from algebra.typing import Value


def _float_class(path: Path) -> type[Number]:
    return IeeeFloat if path.encoding.ieee else RealFloat


def class_for(path: Path, *types: type) -> type[Number]:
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


def _arithmetic(name: str, reflected: bool) -> Callable[[Number, Value], Value]:
    def method(self: Number, other: Value) -> Value:
        if not _is_number(other):
            return NotImplemented
        types = [self.stands_for, real_type(other)]
        if name == "truediv" and Fraction not in types:
            types.append(float)
        common = class_for(self.path, *types)
        left, right = (common.of(self.path, side) for side in ((other, self) if reflected else (self, other)))
        return getattr(left, name)(right)

    return method


def _comparison(relation: Relation) -> Callable[[Number, Value], Value]:
    def method(self: Number, other: Value) -> Value:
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
