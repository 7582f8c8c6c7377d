"""Ctrl-C as a time budget that has run out, so that a fit can stop with its best result."""

import contextlib
import functools
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar

from algebra.doubts import Doubt, DoubtWarning
from algebra.runtime.threads import fair_threads


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. The attribute `result` is what the fit would have returned: its best so far.

    >>> try:
    ...     raise Interrupted("the best so far")  # as `task.fit(examples)` does
    ... except Interrupted as stop:
    ...     stop.result
    'the best so far'
    """

    def __init__(self, result: Any = None) -> None:
        super().__init__("the best result so far is this exception's `result`")
        self.result = result


class _ThreadState(threading.local):
    pressed = False  # whether a Ctrl-C is being deferred
    fitting = False  # whether a whole fit is running
    latest: Any = None  # the last result of a fit that Ctrl-C cut short


_state = _ThreadState()


def interrupted() -> bool:
    """Whether the user has pressed Ctrl-C within the current `deferred_interrupt` block."""
    return _state.pressed


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[None]:
    """A block in which a first Ctrl-C only spends every budget. The block's end then raises `Interrupted`.

    Fits within the block return their best so far. A second Ctrl-C raises at once, and a program's own signal handler
    is left in charge.

    >>> with deferred_interrupt():
    ...     pass  # several fits, and the saving of their results
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or interrupted() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def defer(*_: object) -> None:
        _state.pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield
        if interrupted():
            raise Interrupted(_state.latest)
    except Exception as error:
        if interrupted():  # it stopped before it had a result, and a handler of errors must not swallow the Ctrl-C
            raise KeyboardInterrupt from error
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _state.pressed, _state.latest = False, None


class _HasDoubts(Protocol):
    @property
    def doubts(self) -> Sequence[Doubt]: ...


_Arguments = ParamSpec("_Arguments")
_Model = TypeVar("_Model", bound=_HasDoubts)


def whole_fit(fit: Callable[_Arguments, _Model]) -> Callable[_Arguments, _Model]:
    """Decorates a function that makes one model out of any number of fits.

    The function warns once of each of its model's `doubts`, and the fits within it stay silent. On Ctrl-C it goes on to
    its end with all budgets spent, and raises `Interrupted` with its model.

    Args:
        fit: A function that returns something with the attribute `doubts`.

    >>> @whole_fit
    ... def best_of_three(task, examples):
    ...     return max((task.fit(examples, seed=seed) for seed in range(3)), key=lambda result: result.value)
    """

    @functools.wraps(fit)
    def run(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Model:
        if _state.fitting:
            return fit(*arguments, **options)
        with deferred_interrupt(), fair_threads():
            _state.fitting = True
            try:
                model = fit(*arguments, **options)
            finally:
                _state.fitting = False
            if interrupted():
                _state.latest = model
                return model
        for doubt in model.doubts:
            warnings.warn(str(doubt), DoubtWarning, stacklevel=2)
        return model

    return run
