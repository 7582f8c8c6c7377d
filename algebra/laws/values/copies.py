"""Looking inside values, and keeping an operator that works in place from spoiling them."""

import copy
import dataclasses
import enum
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from algebra.typing import Value

_ATOMS = frozenset([int, float, str, bytes, bool, type(None), frozenset])
_SEQUENCES = (list, tuple, set, frozenset, deque)
_MAX_DEPTH = 12  # an object may refer to itself


def is_instance_of_class(value: Value) -> bool:
    """Whether this is an object whose state is in its attributes."""
    has_state = hasattr(value, "__dict__") or dataclasses.is_dataclass(value)
    return has_state and not isinstance(value, enum.Enum) and not callable(value)


def attributes(value: Value) -> dict[str, Value]:
    """The attributes of an object, be they in a dict or in slots."""
    state: Value = object.__getstate__(value)
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else dict(state or {})


def spare(value: Value) -> Value:
    """A copy, if the value can change."""
    if type(value) in _ATOMS:
        return value
    if type(value) is list:
        return list(map(spare, value))
    if type(value) is dict:
        return {key: spare(entry) for key, entry in value.items()}
    return copy.deepcopy(value) if may_change(value) else value


def may_change(value: Value) -> bool:
    """Whether an operator could change it. An object that is compared by identity cannot be replaced by a copy."""
    if type(value) in _ATOMS:
        return False
    if isinstance(value, tuple):
        return any(map(may_change, value))
    if isinstance(value, np.ndarray) or type(value).__hash__ is None:
        return True
    if not is_instance_of_class(value) or type(value).__eq__ is object.__eq__ or hasattr(value, "shape"):
        return False
    frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    return not frozen or any(map(may_change, attributes(value).values()))


def leaves(value: Value, depth: int = 0) -> Iterator[Value]:
    """The numbers, strings and other plain values inside a value."""
    if type(value) in (int, float, str) or depth > _MAX_DEPTH:
        yield value
    elif isinstance(value, dict):
        yield from leaves(list(value.items()), depth)
    elif isinstance(value, _SEQUENCES):
        for part in value:
            yield from leaves(part, depth + 1)
    elif is_instance_of_class(value):
        yield from leaves(list(attributes(value).values()), depth)
    else:
        yield value


def map_leaves(change: Callable[[Value], Value], value: Value, depth: int = 0) -> Value:
    """A copy with each leaf changed. Objects are copied without their constructors."""

    def changed(part: Value) -> Value:
        return map_leaves(change, part, depth + 1)

    if depth > _MAX_DEPTH:
        return value
    if type(value) in _SEQUENCES:
        return type(value)(map(changed, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(changed, value))
    if isinstance(value, dict):
        copied = copy.copy(value)
        for key, entry in value.items():
            copied[key] = changed(entry)
        return copied
    if is_instance_of_class(value) and not hasattr(value, "shape"):
        copied = copy.copy(value)
        if copied is not value:
            for name, entry in attributes(value).items():
                object.__setattr__(copied, name, changed(entry))
        return copied
    return change(value)
