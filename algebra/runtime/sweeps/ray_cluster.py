"""Workers on a Ray cluster that the user has started."""

from __future__ import annotations

import contextlib
import logging
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future

from algebra.errors import InputError
from algebra.runtime.sweeps.remote import receive
from algebra.typing import Function, Value


class _Host:
    def __init__(self, pickled_function: bytes) -> None:
        receive(pickled_function)

    def call(self, function: Function, *arguments: object) -> object:
        return function(*arguments)


class ActorExecutor(Executor):
    """One Ray actor as an executor. As with a process pool, its futures raise `BrokenExecutor` once it has died."""

    def __init__(self, pickled_function: bytes, environment: Mapping[str, str], cpus: int, gpus: float) -> None:
        import ray

        host: Value = ray.remote(_Host)
        options = {"num_cpus": cpus, "num_gpus": gpus, "runtime_env": {"env_vars": dict(environment)}}
        self._actor = host.options(**options).remote(pickled_function)

    def submit(self, function: Function, /, *arguments: object) -> Future[object]:  # type: ignore[override]
        from ray import exceptions

        outcome: Future[object] = Future()

        def relay(done: Future[object]) -> None:
            error = done.exception()
            if isinstance(error, exceptions.RayActorError | exceptions.OutOfMemoryError | exceptions.ObjectLostError):
                outcome.set_exception(BrokenExecutor(str(error)))
            elif error:
                outcome.set_exception(error)
            else:
                outcome.set_result(done.result())

        self._actor.call.remote(function, *arguments).future().add_done_callback(relay)
        return outcome

    def kill(self) -> None:
        import ray

        ray.kill(self._actor)


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[dict[str, float]]:
    """Join the cluster at an address, or else the one that is running, and give its resources. None is ever started."""
    if address is not None and not (address.rpartition(":")[0] and address.rpartition(":")[2].isdigit()):
        raise InputError(f"a Ray address is HOST:PORT or ray://HOST:PORT, not {address!r}")
    try:
        import ray
    except ImportError:
        raise InputError("Ray is not installed; run pip install '.[ray]' in the project's folder") from None
    if ray.is_initialized():
        if address:
            raise InputError(f"this process is on Ray already; use ray=True, or ray.shutdown() to join {address}")
        yield ray.cluster_resources()
        return
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Ray puts in a handler of its own
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # Ray prints its notices there
        stack.callback(ray.shutdown)
        try:
            ray.init(address or "auto", logging_level=logging.ERROR)
        except (ConnectionError, ImportError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            if address:
                raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
            raise InputError(
                "no Ray cluster is running; start one with `ray start --head` or `ray.init()`, "
                "or leave Ray out to use local processes"
            ) from error
        yield ray.cluster_resources()
