"""What each built-in symbol computes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from algebra.arrays.keys import hashable
from algebra.arrays.operators import Operator
from algebra.semantics.logic import BOOLEAN, LOGICS
from algebra.syntax.sequences import Slice
from algebra.syntax.symbols import Symbol
from algebra.typing import Function, Value


def _all_different(values: Sequence[Value]) -> bool:
    try:
        return len(set(map(hashable, values))) == len(values)
    except TypeError:
        return not any(value == earlier for number, value in enumerate(values) for earlier in values[:number])


def _sum(values: Sequence[Value]) -> Value:
    return functools.reduce(operator.add, values, 0)  # from left to right, where `sum` would round otherwise


def _item(values: Sequence[Value], position: int) -> Value:
    return values[position]


_IN_EVERY_LOGIC: dict[str, Function] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "power": operator.pow,
    "negative": operator.neg,
    "abs": abs,
    "maximum": max,
    "minimum": min,
    "cast": lambda value: value,
    "list": lambda *elements: list(elements),
    "tuple": lambda *elements: elements,
    "item": _item,
    "concatenate": lambda left, right: [*left, *right],
    "all_different": _all_different,
    "exactly_one": lambda flags: _sum(flags) == 1,
    "count": _sum,
    "sum_of": _sum,
    "length_of": len,
    "max_of": max,
    "min_of": min,
}


def built_in_function(symbol: Symbol, logic: str | None) -> Function:
    """The function of a built-in symbol in a logic, or on Booleans if `logic` is None."""
    connectives = BOOLEAN if logic is None else {**BOOLEAN, **LOGICS[logic]}
    if isinstance(symbol, Slice):
        return lambda values: list(values)[slice(*symbol.bounds)]
    if symbol.name in ("all_of", "any_of"):
        join, empty = (connectives["and"], True) if symbol.name == "all_of" else (connectives["or"], False)
        return lambda values: functools.reduce(join, values) if len(values) else empty if logic is None else int(empty)
    return connectives.get(symbol.name) or _IN_EVERY_LOGIC[symbol.name]


@functools.cache
def built_in_operator(symbol: Symbol, logic: str | None) -> Operator:
    """One operator for each symbol and logic, since plans and traces are kept by operator."""
    return Operator(symbol, built_in_function(symbol, logic))
