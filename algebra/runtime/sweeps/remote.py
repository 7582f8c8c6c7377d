"""What runs in a worker's process. It holds one function, which it gets once."""

import contextlib
import functools
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass

from algebra.typing import Function, Value

Job = Mapping[str, Value]
_pickled_function = b""


@dataclass(frozen=True)
class Failure:
    """An exception as text, since not every exception can be sent between processes."""

    summary: str
    trace: str


def attempt(function: Function, job: Job) -> Value:
    """The job's result, or a `Failure`."""
    try:
        return function(**job)
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"{type(error).__name__}: {error} (in {frame.name}, line {frame.lineno})"
        return Failure(summary, "".join(traceback.format_exception(error)))


def receive(pickled_function: bytes) -> None:
    """Keep the function. It is loaded by the first job, which can then report a failure."""
    global _pickled_function
    _pickled_function = pickled_function


def call_received(**job: Value) -> Value:
    with contextlib.redirect_stdout(sys.stderr):
        return _received()(**job)


@functools.cache
def _received() -> Function:
    return pickle.loads(_pickled_function)  # from our own parent process


def start_local(pickled_function: bytes, parent: int) -> None:
    """Set up a local worker: it prints to standard error, leaves Ctrl-C to its parent, and ends with it."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    threading.Thread(target=end_with_parent, daemon=True).start()
    receive(pickled_function)
