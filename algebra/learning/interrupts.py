"""Ctrl-C as a time budget that has run out."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator

_state = threading.local()


def interrupted() -> bool:
    return getattr(_state, "pressed", False)


def out_of_time(deadline: float, *, together: bool = False) -> bool:
    """Whether a solver should return its best: the deadline has passed, or the user has pressed Ctrl-C.

    With `together`, whether that is so in any process that torchrun started. It waits until all have asked.
    """
    own = interrupted() or time.monotonic() > deadline
    if not together:
        return own
    from algebra.learning.team import Team

    return Team(wanted=True).any(own)


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[None]:
    """Within, a first Ctrl-C is only noted, and a second one raises. A program's own handler is left in charge."""
    main = threading.current_thread() is threading.main_thread()
    if not main or interrupted() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def note(*_: object) -> None:
        _state.pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield
        if interrupted():
            print("interrupted: the result is the best so far", file=sys.stderr)
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _state.pressed = False
