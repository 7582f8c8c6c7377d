"""Ending a call after so many lines of Python. Unlike a clock, this gives the same outcome on any machine."""

import sys
import types
from collections.abc import Callable
from typing import Any


class OutOfSteps(BaseException):
    """Ends a call. It is no `Exception`, so that the call cannot swallow it."""


class Steps:
    """Counts the lines that are run within a `with` block, and ends it with `OutOfSteps` past the limit.

    Args:
        limit: The most lines.
        counts: Whether the lines of a function count, given its code.
    """

    def __init__(self, limit: int, counts: Callable[[types.CodeType], bool]) -> None:
        self.limit, self.counts, self.taken = limit, counts, 0

    def add(self, steps: int) -> None:
        self.taken += steps
        if self.taken > self.limit:
            raise OutOfSteps

    def __enter__(self) -> "Steps":
        self._earlier = sys.gettrace()
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *exception: object) -> None:
        sys.settrace(self._earlier)

    def _on_call(self, frame: types.FrameType, event: str, argument: object) -> Any:
        return self._on_line if frame.f_globals is not globals() and self.counts(frame.f_code) else None

    def _on_line(self, frame: types.FrameType, event: str, argument: object) -> Any:
        self.add(1)
        return self._on_line
