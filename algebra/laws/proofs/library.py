"""The built-in and library functions that code may call in a proof, and versions of some that know about stand-ins."""

import builtins
import copy
import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import z3

from algebra.laws.proofs.arithmetic import class_for
from algebra.laws.proofs.containers import AnySet, FrozenSet, MutableSet, String
from algebra.laws.proofs.integers import Whole
from algebra.laws.proofs.numbers import Number
from algebra.laws.proofs.paths import refuse
from algebra.laws.proofs.reals import IeeeFloat, Rational, RealFloat
from algebra.laws.proofs.stand_ins import StandIn, real_type


def _named(module: Any, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


# These are pure, and reach their arguments through special methods alone. So they work on a stand-in, or raise.
TRANSPARENT = [
    *_named(builtins, "abs all any bool dict divmod enumerate filter iter list map next object pow range reversed"),
    *_named(builtins, "round slice sorted super tuple zip NotImplemented Ellipsis"),
    *(value for value in vars(builtins).values() if isinstance(value, type) and issubclass(value, Exception)),
    *_named(operator, "add sub mul truediv floordiv mod pow neg pos abs and_ or_ xor invert lshift rshift not_ truth"),
    *_named(operator, "lt le eq ne ge gt contains getitem itemgetter"),
    *_named(itertools, "accumulate chain combinations pairwise product zip_longest"),
    *(
        value
        for name, value in vars(math).items()
        if callable(value) and not name.startswith("_") and name != "sumprod"
    ),
    functools.reduce,
    dataclasses.replace,
    copy.copy,
    copy.deepcopy,
]


def _extreme(function: Callable[..., Any], replaces: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """`min` or `max`. Among numbers of one type it makes one formula, where comparing would split the path."""

    def extreme(*args: Any, **options: Any) -> Any:
        values = list(args[0] if len(args) == 1 else args)
        some = next((value for value in values if isinstance(value, Whole | Rational)), None)
        if options or some is None or any(real_type(value) is not some.stands_for for value in values):
            return function(values, **options)
        if any(type(value) is float and not math.isfinite(value) for value in values):
            return function(values)
        best, *others = (some.of(some.path, value) for value in values)
        for other in others:
            best = other.select(other.compare(replaces, best), best)
        return best

    return extreme


def _sum(values: Any, start: Any = 0) -> Any:
    values = list(values)
    if any(real_type(value) is float for value in values):  # Python compensates for rounding, from 3.12
        for value in (start, *values):
            if isinstance(value, StandIn):
                value.path.partial = True
    return sum(values, start)


def _len(value: Any) -> Any:
    return value.length() if isinstance(value, String) else len(value)


def _classifier(function: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """`math.isnan` and its like. An integer is left to the function, which may find it too large for a float."""

    def classify(value: Any) -> bool:
        if isinstance(value, IeeeFloat) and value.path.decide(z3.fpIsInf(value.formula, value.path.context)):
            return function(math.inf)
        return function(0.0 if isinstance(value, IeeeFloat | RealFloat) else value)

    return classify


def _int(*args: Any) -> Any:
    return math.trunc(args[0]) if len(args) == 1 and isinstance(args[0], Number) else int(*args)  # type: ignore[arg-type]


def _float(value: Any = 0.0) -> Any:
    if not isinstance(value, Number):
        return float(value)
    return value if value.stands_for is float else class_for(value.path, float).of(value.path, value) * 1.0


def _fraction(*args: Any) -> Any:
    some = next((arg for arg in args if isinstance(arg, StandIn)), None)
    if some is None:
        return Fraction(*args)
    if len(args) > 2 or any(real_type(arg) not in (int, Fraction) for arg in args):
        refuse()
    return functools.reduce(operator.truediv, (Rational.of(some.path, arg) for arg in args))


def _str(value: Any = "") -> Any:
    return value if isinstance(value, String) else str(value) if type(value) in (int, str, bool, float) else refuse()


def _set_maker(stand_in: type[AnySet]) -> Callable[..., Any]:
    return lambda items=(): (
        stand_in(items.path, items.formula) if isinstance(items, AnySet) else stand_in.stands_for(items)
    )


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
    sum: _sum,
    len: _len,
    **{function: _classifier(function) for function in (math.isnan, math.isinf, math.isfinite)},
}
CONSTRUCTORS: dict[type, Callable[..., Any]] = {
    int: _int,
    float: _float,
    Fraction: _fraction,
    str: _str,
    set: _set_maker(MutableSet),
    frozenset: _set_maker(FrozenSet),
}
