"""The connectives of each logic, as plain functions of truth values in [0, 1]. On Booleans all logics agree."""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def _negation(a: Any) -> Any:
    return 1 - a


def _logic(conjunction: Function, disjunction: Function) -> dict[str, Function]:
    return {"and": conjunction, "or": disjunction, "not": _negation, "implies": lambda a, b: disjunction(1 - a, b)}


LOGICS: dict[str, dict[str, Function]] = {
    "godel": _logic(min, max),  # on 0, 1/2 and 1 these are Kleene's
    "product": _logic(lambda a, b: a * b, lambda a, b: 1 - (1 - a) * (1 - b)),
    "lukasiewicz": _logic(lambda a, b: max(a + b - 1, 0), lambda a, b: min(a + b, 1)),
}

BOOLEAN: dict[str, Function] = {
    "and": min,
    "or": max,
    "not": lambda a: a == 0,
    "implies": lambda a, b: a <= b,
    "equal": lambda a, b: a == b,
    "at_most": lambda a, b: a <= b,
    "among": lambda a, candidates: a in candidates,
}
