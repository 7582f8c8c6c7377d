"""The connectives of each logic, as plain functions of truth values in [0, 1]. On Booleans all logics agree."""

from collections.abc import Hashable

from algebra.arrays.keys import hashable
from algebra.arrays.protocols import traceable
from algebra.typing import Function, Value


def _negation(a: Value) -> Value:
    return 1 - a


@traceable
def _equal(a: Value, b: Value) -> Value:
    """Python's `==`, but two sequences are compared by their entries, be they lists, tuples, arrays or tensors."""
    return _entries(a) == _entries(b) if _is_sequence(a) and _is_sequence(b) else a == b


def _is_sequence(value: Value) -> bool:
    kind = type(value)  # a stand-in of the tracer must not be asked anything
    return kind is list or kind is tuple or (hasattr(kind, "tolist") and getattr(value, "ndim", 0) > 0)


def _entries(sequence: Value) -> Hashable:
    return hashable(sequence.tolist() if hasattr(sequence, "tolist") else sequence)


def _logic(conjunction: Function, disjunction: Function) -> dict[str, Function]:
    return {"and": conjunction, "or": disjunction, "not": _negation, "implies": lambda a, b: disjunction(1 - a, b)}


LOGICS: dict[str, dict[str, Function]] = {
    "godel": _logic(min, max),  # on 0, 1/2 and 1 these are Kleene's
    "product": _logic(lambda a, b: a * b, lambda a, b: 1 - (1 - a) * (1 - b)),
    "lukasiewicz": _logic(lambda a, b: max(a + b - 1, 0.0), lambda a, b: min(a + b, 1.0)),
}

BOOLEAN: dict[str, Function] = {
    "and": min,
    "or": max,
    "not": lambda a: a == 0,
    "implies": lambda a, b: a <= b,
    "equal": _equal,
    "at_most": lambda a, b: a <= b,
    "less": lambda a, b: a < b,
    "among": lambda a, candidates: a in candidates,
}
