"""The kinds of worker: a thread, a local process and a Ray actor. Each holds one function, and runs a job at a time."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any

SHARE = "TALG_CORES"  # the variable that tells a worker how many cores are its own
_THREAD_LIMITS = ("OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR")

# The pipes are moved off the standard streams before anything can print, and Ctrl-C is left to the parent.
_PROGRAM = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.path[:] = sys.argv[1:]
from algebra.runtime.sweeps.kinds import serve
serve(*pipes)
"""


class Lost(Exception):
    """The worker died."""


@dataclass(frozen=True)
class Failure:
    """An exception as text, since not every exception can be sent between processes."""

    summary: str
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"in {frame.name}, line {frame.lineno}"
        return cls(f"{type(error).__name__}: {error} ({place})", "".join(traceback.format_exception(error)))


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that holds numerical libraries to so many threads."""
    names = [*(f"{library}_NUM_THREADS" for library in _THREAD_LIMITS), "VECLIB_MAXIMUM_THREADS", SHARE]
    return dict.fromkeys(names, str(threads))


def pickled(value: Any) -> bytes:
    """Functions from a script or a notebook are sent whole, because a worker cannot import them."""
    import cloudpickle

    return cloudpickle.dumps(value)


class Server:
    """The far end of a process or an actor. The first message is the function, and each later one is a job."""

    def __init__(self) -> None:
        self._function: Callable[..., Any] | None = None

    def answer(self, message: bytes) -> bytes:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                if self._function is None:
                    self._function = pickle.loads(message)
                    return pickle.dumps(None)
                return pickled(self._function(**pickle.loads(message)))
        except (Exception, SystemExit) as error:
            return pickle.dumps(Failure.of(error))


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    server, inbox = Server(), queue.SimpleQueue[bytes]()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)  # the parent is gone, so not even the running job is wanted

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(server.answer(inbox.get()), replies)
        replies.flush()


class Worker:
    """Calls the function in the caller's own thread."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def start(self) -> Failure | None:
        """Get ready, unless it is."""
        return None

    def run(self, job: Mapping[str, Any]) -> Any:
        """The result or a `Failure`. It raises `Lost` if the worker dies, which can then be started again."""
        try:
            return self._function(**job)
        except (Exception, SystemExit) as error:
            return Failure.of(error)

    def close(self) -> None:
        """End it for good. Any thread may call this."""


class Remote(Worker):
    """A worker in another process. A kind of them says how one is launched, asked and killed."""

    def __init__(self, function: bytes, environment: Mapping[str, str]) -> None:
        self._code, self._environment = function, environment
        self._handle: Any = None
        self._lock, self._closed = threading.Lock(), False

    def start(self) -> Failure | None:
        with self._lock:
            if self._closed:
                raise Lost
            if self._handle is not None:
                return None
            self._handle = self._launch()
        if failure := self._exchange(self._code):
            self._stop()
        return failure

    def run(self, job: Mapping[str, Any]) -> Any:
        return self.start() or self._exchange(pickled(job))

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _exchange(self, message: bytes) -> Any:
        try:
            if (handle := self._handle) is None:
                raise Lost
            return pickle.loads(self._ask(handle, message))
        except Lost:
            self._stop()
            raise

    def _stop(self) -> None:
        with self._lock:
            handle, self._handle = self._handle, None
            if handle is not None:
                self._kill(handle)

    def _launch(self) -> Any:
        raise NotImplementedError

    def _ask(self, handle: Any, message: bytes) -> bytes:
        raise NotImplementedError

    def _kill(self, handle: Any) -> None:
        raise NotImplementedError


class Process(Remote):
    """A fresh interpreter on two pipes. It does not run the user's script again, as `multiprocessing` would."""

    def _launch(self) -> subprocess.Popen[bytes]:
        command, pipe = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)], subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, env={**os.environ, **self._environment})

    def _ask(self, handle: Any, message: bytes) -> bytes:
        try:
            pickle.dump(message, handle.stdin)
            handle.stdin.flush()
            return pickle.load(handle.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise Lost from None

    def _kill(self, handle: Any) -> None:
        with contextlib.suppress(BrokenPipeError), handle:  # leaving it closes the pipes and reaps the process
            handle.kill()
