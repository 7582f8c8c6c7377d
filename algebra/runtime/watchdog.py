"""Ending a call of a user's function that is still running long after the budget is spent.

A search polls its budget between calls, which is no help if one call never returns. So a thread looks at the stack from
time to time. It only ever interrupts a call that comes from a function marked `@calls_operators`: an exception that
landed in an import, a compilation or a write would do harm.
"""

import contextlib
import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import TypeVar

from algebra.runtime.budget import Budget

PATIENCE = 1.0  # seconds that one call may run on after the deadline
_Function = TypeVar("_Function", bound=Callable[..., object])
_callers: set[CodeType] = set()


class Overdue(BaseException):
    """Raised inside a call that did not return. It is no `Exception`, so that the call cannot swallow it."""


def calls_operators(function: _Function) -> _Function:
    """Marks a function whose direct callees may be interrupted. It must catch `Overdue`, and name the call."""
    _callers.add(function.__code__)
    return function


@contextlib.contextmanager
def watchdog(budget: Budget) -> Iterator[None]:
    """Within the block, a call of an operator that outlasts the budget by `PATIENCE` gets `Overdue`."""
    if not budget.limited:
        yield
        return
    watch = _Watch(budget)
    with watch.signal_handled():
        thread = threading.Thread(target=watch.run, name="algebra watchdog", daemon=True)
        thread.start()
        try:
            yield
        finally:
            watch.ended.set()
            thread.join()


class _Watch:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.thread = threading.get_ident()
        self.ended = threading.Event()
        self.suspect: FrameType | None = None  # the call that was running at the last look
        # A signal also ends a sleep or a wait, but only the main thread can handle one.
        self.by_signal = hasattr(signal, "SIGURG") and threading.current_thread() is threading.main_thread()

    def run(self) -> None:
        self.ended.wait(min(self.budget.seconds_left, threading.TIMEOUT_MAX))
        while not self.ended.is_set():
            call = _running_call(sys._current_frames().get(self.thread))
            if call is not None and call is self.suspect:
                self._interrupt()
            else:
                self.suspect = call
            self.ended.wait(PATIENCE if call is not None else PATIENCE / 10)

    def _interrupt(self) -> None:
        if self.by_signal:
            signal.pthread_kill(self.thread, signal.SIGURG)
        else:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.thread), ctypes.py_object(Overdue))

    @contextlib.contextmanager
    def signal_handled(self) -> Iterator[None]:
        if not self.by_signal:
            yield
            return

        def handle(number: int, frame: FrameType | None) -> None:
            if self.suspect is not None and _running_call(frame) is self.suspect:
                raise Overdue
            if callable(earlier):  # the handler of an enclosing watchdog, or the program's own
                earlier(number, frame)

        earlier = signal.signal(signal.SIGURG, handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGURG, earlier or signal.SIG_DFL)


def _running_call(frame: FrameType | None) -> FrameType | None:
    """The frame of the innermost running call of an operator, unless that call is importing a module."""
    while frame is not None and frame.f_back is not None and frame.f_code.co_name != "<module>":
        if frame.f_back.f_code in _callers:
            return frame
        frame = frame.f_back
    return None
