"""A call that is not followed is made out of turn, once for each tuple of values. So it may keep no state."""

from __future__ import annotations

import collections
import types
from collections.abc import ItemsView, Iterator, KeysView, Sequence

import numpy as np

from algebra.engine.lists.arithmetic import SumModulo
from algebra.engine.lists.calling import Method, OnCopy, OnlyIf, WithKeywords, call_on_values
from algebra.engine.lists.expressions import IMMUTABLE, Obstacle
from algebra.runtime.fingerprints import fingerprint, is_library, is_library_file
from algebra.typing import Function, Value

_WATCHED_CALLS = (1, 2, 3, 5, 8, 13, 21, 34)  # of each function; not all, since a helper may name a large table
_CONTAINERS = (list, set, dict, collections.deque, np.ndarray, KeysView, ItemsView)
_STATELESS = (str, bytes, type(None), tuple, frozenset, types.ModuleType, Method, SumModulo, *IMMUTABLE)
_NOT_WATCHED = (*_STATELESS, *_CONTAINERS)  # `call_on_values` sees a change in a container


class Purity:
    """Makes calls, and compares what they can reach with what that was before: early on, and at the end."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[object, str]] = {}
        self._calls: collections.Counter[int] = collections.Counter()

    def call(self, function: Function, args: Sequence[Value]) -> Value:
        holders = [*_holders((function, *args))]
        for holder in holders:
            if id(holder) not in self._before:
                self._before[id(holder)] = holder, fingerprint(holder)
        result = call_on_values(function, args)
        if holders:
            self._calls[id(holders[0])] += 1
            if self._calls[id(holders[0])] in _WATCHED_CALLS:
                self._compare(holders)
        return result

    def check(self) -> None:
        """Raise an `Obstacle` if any call so far has left a change."""
        self._compare([holder for holder, _ in self._before.values()])

    def _compare(self, holders: Sequence[object]) -> None:
        if any(fingerprint(holder) != self._before[id(holder)][1] for holder in holders):
            raise Obstacle("calls code that keeps a state from one call to the next")


def _holders(values: Sequence[object]) -> Iterator[object]:
    """The functions and objects through which a call could change something."""
    for value in values:
        if isinstance(value, _NOT_WATCHED):
            continue
        if isinstance(value, OnCopy | OnlyIf | WithKeywords):
            yield from _holders([value.function])
        elif isinstance(value, types.BuiltinFunctionType):
            if not isinstance(value.__self__, _STATELESS):
                yield value.__self__
        elif isinstance(value, types.FunctionType):
            if not is_library_file(value.__code__.co_filename):
                yield value
        elif not (isinstance(value, type) and is_library(value.__module__)):
            yield value
