"""Dict keys for any value: one that follows `==`, and one that tells apart whatever an operator could."""

import collections
import dataclasses
import datetime
import enum
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction

import numpy as np

from algebra.arrays.columns import is_tensor, to_numpy
from algebra.typing import Value

PLAIN_KEYS = frozenset({int, str, type(None)})  # a value of one of these types is its own key
_TOLD_BY_EQUALITY = frozenset({bool, bytes, Fraction, datetime.date, datetime.timedelta})
_TOLD_BY_TEXT = frozenset({complex, Decimal, range, bytearray, datetime.datetime, datetime.time})
_VIEWS: frozenset[type] = frozenset({type({}.keys()), type({}.items())})


def value_key(value: object) -> Hashable:
    """A key that is equal only for values that can stand for each other as arguments of an operator.

    Args:
        value: Anything. The order in which a set lists its members does not count.

    >>> len({value_key(value) for value in [1, 1.0, True, (1,), (1.0,), 0.0, -0.0]})
    7
    >>> value_key(np.arange(3)) == value_key(np.arange(3))
    True
    """
    try:
        return _key(value)
    except RecursionError:  # the value contains itself
        return _Identity(value)


def _key(value: Value) -> Hashable:
    kind: type = type(value)
    if kind in PLAIN_KEYS:
        return value
    if kind is float:
        return kind, (value if value and value == value else repr(value))
    if kind is tuple or kind is list:
        return kind, *(value if PLAIN_KEYS.issuperset(map(type, value)) else map(_key, value))
    if kind in _TOLD_BY_EQUALITY or isinstance(value, enum.Enum):
        return kind, value
    if kind in _TOLD_BY_TEXT:
        return kind, repr(value)
    if kind is set or kind is frozenset:
        return kind, frozenset(map(_key, value))
    if kind in _VIEWS:
        return kind, *map(_key, value)
    if kind is np.ndarray or isinstance(value, np.generic):
        content = tuple(map(_key, value.ravel())) if value.dtype == object else value.tobytes()
        return kind, value.dtype, value.shape, content
    if is_tensor(value) and not value.requires_grad:
        return kind, value.dtype, _key(to_numpy(value))
    return _object_key(value)


def _object_key(value: Value) -> Hashable:
    """Objects are alike if their class compares by value and they hold the same, since `==` may overlook a field."""
    kind: type = type(value)
    if kind.__eq__ is object.__eq__ or isinstance(value, type | np.ndarray) or is_tensor(value):
        return _Identity(value)
    state = _key(object.__getstate__(value))
    if isinstance(value, dict):
        return kind, state, _key(list(value.items()))
    if isinstance(value, collections.deque):
        return kind, state, value.maxlen, _key(list(value))
    if isinstance(value, tuple | list):
        return kind, state, _key(list(value))
    if dataclasses.is_dataclass(value):
        return kind, state
    try:
        hash(value)
    except TypeError:
        return _Identity(value)
    return kind, state, value


class _Identity:
    """Equal only for the same object, which it keeps alive so that its id stays unique."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value


def hashable(value: Value) -> Hashable:
    """A key that is equal where `equal` holds. It is for matching observations, and never goes to an operator.

    Args:
        value: A hashable value, or lists, tuples, sets, dicts, arrays and tensors of such.

    >>> hashable(np.array([1, 2])) == hashable([1.0, 2.0])
    True
    """
    if isinstance(value, np.ndarray) or is_tensor(value):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        return frozenset((key, hashable(entry)) for key, entry in value.items())
    return frozenset(value) if isinstance(value, set) else value
