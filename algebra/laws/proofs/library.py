"""The built-in and library functions that code may call in a proof, and versions of some that know about stand-ins."""

import builtins
import copy
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction

import z3

from algebra.arrays import allowed
from algebra.laws.proofs.arithmetic import class_for
from algebra.laws.proofs.containers import AnySet, FrozenSet, MutableSet, String
from algebra.laws.proofs.integers import Whole
from algebra.laws.proofs.numbers import Number, Relation
from algebra.laws.proofs.paths import refuse
from algebra.laws.proofs.reals import IeeeFloat, Rational, RealFloat
from algebra.laws.proofs.stand_ins import StandIn, real_type
from algebra.typing import Function, Value

# The sandbox copies a user's classes too, so these are as harmless here as the functions of the shared list.
TRANSPARENT = [
    *allowed.TRANSPARENT,
    *allowed.members(builtins, "object super NotImplemented Ellipsis"),
    *(value for value in vars(builtins).values() if isinstance(value, type) and issubclass(value, Exception)),
    dataclasses.replace,
    copy.copy,
    copy.deepcopy,
]


def _extreme(function: Function, replaces: Relation) -> Function:
    """`min` or `max`. Among numbers of one type it makes one formula, where comparing would split the path."""

    def extreme(*args: Value, **options: Value) -> Value:
        values = list(args[0] if len(args) == 1 else args)
        some = next((value for value in values if isinstance(value, Whole | Rational)), None)
        if options or some is None or any(real_type(value) is not some.stands_for for value in values):
            return function(values, **options)
        if any(type(value) is float and not math.isfinite(value) for value in values):
            return function(values)
        numbers: list[Number] = [some.of(some.path, value) for value in values]
        best, *others = numbers
        for other in others:
            best = other.select(other.compare(replaces, best), best)
        return best

    return extreme


def _sum(values: Iterable[Value], start: Value = 0) -> Value:
    values = list(values)
    if any(real_type(value) is float for value in values):  # Python compensates for rounding, from 3.12
        for value in (start, *values):
            if isinstance(value, StandIn):
                value.path.partial = True
    return sum(values, start)


def _len(value: Value) -> Value:
    return value.length() if isinstance(value, String) else len(value)


def _classifier(function: Callable[[Value], bool]) -> Callable[[Value], bool]:
    """`math.isnan` and its like. An integer is left to the function, which may find it too large for a float."""

    def classify(value: Value) -> bool:
        if isinstance(value, IeeeFloat) and value.path.decide(z3.fpIsInf(value.formula, value.path.context)):
            return function(math.inf)
        return function(0.0 if isinstance(value, IeeeFloat | RealFloat) else value)

    return classify


def _int(*args: Value) -> Value:
    return math.trunc(args[0]) if len(args) == 1 and isinstance(args[0], Number) else int(*args)  # type: ignore[arg-type]


def _float(value: Value = 0.0) -> Value:
    if not isinstance(value, Number):
        return float(value)
    return value if value.stands_for is float else operator.mul(class_for(value.path, float).of(value.path, value), 1.0)


def _fraction(*args: Value) -> Value:
    some = next((arg for arg in args if isinstance(arg, StandIn)), None)
    if some is None:
        return Fraction(*args)
    if len(args) > 2 or any(real_type(arg) not in (int, Fraction) for arg in args):
        refuse()
    return functools.reduce(operator.truediv, (Rational.of(some.path, arg) for arg in args))


def _str(value: Value = "") -> Value:
    return value if isinstance(value, String) else str(value) if type(value) in (int, str, bool, float) else refuse()


def _set_maker(stand_in: type[AnySet]) -> Function:
    return lambda items=(): (
        stand_in(items.path, items.formula) if isinstance(items, AnySet) else stand_in.stands_for(items)
    )


FUNCTIONS: dict[object, Function] = {
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
    sum: _sum,
    len: _len,
    **{function: _classifier(function) for function in (math.isnan, math.isinf, math.isfinite)},
}
CONSTRUCTORS: dict[type, Function] = {
    int: _int,
    float: _float,
    Fraction: _fraction,
    str: _str,
    set: _set_maker(MutableSet),
    frozenset: _set_maker(FrozenSet),
}
