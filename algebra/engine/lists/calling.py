"""Calls of ordinary Python on real values. Many inputs share a value, so a call may not change its arguments."""

from __future__ import annotations

import copy
import operator
from collections import deque
from collections.abc import ItemsView, KeysView, Sequence, ValuesView
from dataclasses import dataclass

import numpy as np

from algebra.arrays.keys import value_key
from algebra.engine.lists.expressions import Obstacle
from algebra.runtime.watchdog import calls_operators
from algebra.typing import Function, Value

_MUTABLE = (list, set, dict, deque, np.ndarray)
_VIEWS = (KeysView, ItemsView)
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_SET_OPERATORS = (operator.and_, operator.or_, operator.xor, operator.sub)
# These keep no reference to a container that they are given, and do not change it.
READERS = (len, bool, operator.contains, operator.getitem, *_COMPARISONS, *_SET_OPERATORS)
_BLIND_TO_ORDER = (*READERS, set, frozenset, type, isinstance)  # equal sets share a code, whatever their order


@dataclass(frozen=True)
class Method:
    """Calls the method of this name on its first argument."""

    name: str

    def __call__(self, receiver: Value, *args: Value, **keywords: Value) -> Value:
        result = getattr(receiver, self.name)(*args, **keywords)
        return list(result) if isinstance(result, ValuesView) else result


@dataclass(frozen=True)
class WithKeywords:
    """Passes its last arguments by these names."""

    function: Function
    names: tuple[str, ...]

    def __call__(self, *args: Value) -> Value:
        count = len(args) - len(self.names)
        return self.function(*args[:count], **dict(zip(self.names, args[count:], strict=True)))


@dataclass(frozen=True)
class OnCopy:
    """Lets a function change a copy of its first argument. Gives that copy, or else what the function returned."""

    function: Function
    gives_copy: bool

    def __call__(self, container: Value, *args: Value) -> Value:
        changed = copy.copy(container)
        result = self.function(changed, *args)
        return changed if self.gives_copy else result


@dataclass(frozen=True)
class OnlyIf:
    """Calls a user's function only where its branch is taken, since elsewhere it might never return."""

    function: Function

    def __call__(self, taken: bool, *args: Value) -> Value:
        return self.function(*args) if taken else None


def in_order(values: Value) -> list[Value]:
    """A container's items. A set's are sorted, for a caller to whom their order does not matter."""
    if not isinstance(values, set | frozenset):
        return list(values)
    if len(set(map(type, values))) > 1 or not all(type(value) in (int, bool, str) for value in values):
        raise Obstacle("goes through a set whose items have no plain order")
    return sorted(values)


@calls_operators
def call_on_values(function: Function, args: Sequence[Value]) -> Value:
    """The result, unless it could depend on the order of a set, or the call changed an argument."""
    containers = [arg for arg in args if isinstance(arg, (*_MUTABLE, *_VIEWS, frozenset, tuple))]
    if not containers or function in _BLIND_TO_ORDER or function is in_order:
        return function(*args)
    if any(map(_holds_set, containers)) and not _is_set_operation(function, args[0]):
        raise Obstacle("may depend on the order of a set")
    if isinstance(function, OnCopy):
        return function(*args)
    before = value_key(containers)
    result = function(*args)
    if value_key(containers) != before:
        raise Obstacle("changes a list, set or dict in a way that cannot be followed")
    return result


def _holds_set(value: object) -> bool:
    if isinstance(value, (tuple, list, deque, dict, *_VIEWS)):
        return any(map(_holds_set, value.values() if isinstance(value, dict) else value))
    return isinstance(value, set | frozenset) and len(value) > 1


def _is_set_operation(function: Function, receiver: object) -> bool:
    function = function.function if isinstance(function, OnCopy) else function
    if function in (operator.iand, operator.ior, operator.ixor, operator.isub):
        return True
    return isinstance(function, Method) and isinstance(receiver, set | frozenset) and function.name != "pop"
