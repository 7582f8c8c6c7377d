"""A call that is not followed is made out of turn, once for each tuple of values. So it may keep no state."""

from __future__ import annotations

import collections
import time
import types
from collections.abc import Callable, ItemsView, Iterator, KeysView, Sequence
from typing import Any

import numpy as np

from algebra.engine.lists.arithmetic import SumModulo
from algebra.engine.lists.calling import Method, OnCopy, OnlyIf, WithKeywords, call_on_values
from algebra.engine.lists.expressions import IMMUTABLE, Obstacle
from algebra.runtime.fingerprints import fingerprint, is_library, is_library_file

_WATCHED_CALLS = 32  # of each function
_SECONDS = 0.25  # in all, since a helper may name a large table
_CONTAINERS = (list, set, dict, collections.deque, np.ndarray, KeysView, ItemsView)
_STATELESS = (str, bytes, type(None), tuple, frozenset, types.ModuleType, Method, SumModulo, *IMMUTABLE)
_NOT_WATCHED = (*_STATELESS, *_CONTAINERS)  # `call_on_values` sees a change in a container


class Purity:
    """Makes calls, and compares what they can reach with what that was before: after the first few, and at the end."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[Any, str]] = {}
        self._calls: collections.Counter[int] = collections.Counter()
        self._seconds = 0.0

    def call(self, function: Callable[..., Any], args: Sequence[Any]) -> Any:
        holders = [*_holders((function, *args))]
        for holder in holders:
            if id(holder) not in self._before:
                self._before[id(holder)] = holder, fingerprint(holder)
        result = call_on_values(function, args)
        if holders and self._calls[id(holders[0])] < _WATCHED_CALLS and self._seconds < _SECONDS:
            self._calls[id(holders[0])] += 1
            start = time.process_time()
            self._compare(holders)
            self._seconds += time.process_time() - start
        return result

    def check(self) -> None:
        """Raise an `Obstacle` if any call so far has left a change."""
        self._compare([holder for holder, _ in self._before.values()])

    def _compare(self, holders: Sequence[Any]) -> None:
        if any(fingerprint(holder) != self._before[id(holder)][1] for holder in holders):
            raise Obstacle("calls code that keeps a state from one call to the next")


def _holders(values: Sequence[Any]) -> Iterator[Any]:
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
