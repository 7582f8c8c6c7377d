"""Workers on Ray: on a private instance that keeps to 127.0.0.1, or on the cluster whose address the user gives."""

from __future__ import annotations

import contextlib
import ipaddress
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

from algebra.errors import InputError
from algebra.runtime.sweeps.kinds import Lost, Remote, Server

AUDITED = "2.61."  # the release whose start-up code `_start_private` was written against


class Actor(Remote):
    def __init__(self, function: bytes, environment: Mapping[str, str], resources: Mapping[str, float]) -> None:
        super().__init__(function, environment)
        self._resources = resources

    def _launch(self) -> Any:
        import ray

        options: dict[str, Any] = {"runtime_env": {"env_vars": dict(self._environment)}, **self._resources}
        return ray.remote(Server).options(**options).remote()

    def _ask(self, handle: Any, message: bytes) -> bytes:
        import ray

        try:
            return ray.get(handle.answer.remote(message))
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ObjectLostError):
            raise Lost from None

    def _kill(self, handle: Any) -> None:
        import ray

        ray.kill(handle)


@contextlib.contextmanager
def connected(address: str | None, cores: int) -> Iterator[dict[str, float]]:
    """Gives what the cluster has. Without an address: the instance that runs in this process, or a private one."""
    try:
        import ray
    except ImportError:
        raise InputError("Ray is not installed; run pip install '.[ray]' in the project's folder") from None
    with contextlib.ExitStack() as stack:
        if ray.is_initialized() and address:
            raise InputError(
                f"this process is on Ray already; use ray=True, or ray.shutdown() before joining {address}"
            )
        if not ray.is_initialized():
            if threading.current_thread() is threading.main_thread():  # Ray puts in a handler of its own
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # where Ray reports a worker's death
            stack.callback(ray.shutdown, wait_for_processes=True)
            _join(address) if address else _start_private(cores)
        yield ray.cluster_resources()


def _start_private(cores: int) -> None:
    import ray

    if not ray.__version__.startswith(AUDITED):
        raise InputError(
            f"only Ray {AUDITED}x is known to stay on 127.0.0.1 when started here, and this is {ray.__version__}; "
            "install that release, or start Ray yourself and give its address"
        )
    # Even with the dashboard and the usage reports off, the API server asks the cloud's metadata address who the
    # provider is. No option stops that, so it is not started; nor is the autoscaler, which has nothing to do.
    unstarted = mock.patch.multiple("ray._private.node.Node", start_api_server=mock.DEFAULT, start_monitor=mock.DEFAULT)
    inherited = {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
        "RAY_worker_niceness": "0",  # at Ray's 15, any busy program starves the workers
    }
    with _on_loopback(), unstarted, mock.patch.dict(os.environ, inherited), _output_diverted():
        ray.init(
            "local",  # not the cluster that RAY_ADDRESS names
            num_cpus=cores,
            num_gpus=0,  # unmanaged, so jobs see the GPUs as they do in local processes
            resources={"TPU": 0},  # on finding a TPU, Ray would ask the metadata address for its kind
            include_dashboard=False,
            logging_level=logging.ERROR,
        )


def _join(address: str) -> None:
    import ray

    host, _, port = address.rpartition(":")
    if not host or not port.isdigit():
        raise InputError(f"a Ray address is HOST:PORT or ray://HOST:PORT, not {address!r}")
    try:
        with _on_loopback() if _is_loopback(host.removeprefix("ray://")) else contextlib.nullcontext():
            ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ImportError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@contextlib.contextmanager
def _output_diverted() -> Iterator[None]:
    """At first use, Ray's compiled part writes a notice to standard output."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextlib.contextmanager
def _on_loopback() -> Iterator[None]:
    """Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8, unless it is told that clusters are unsupported."""
    inherited = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with mock.patch.dict(os.environ, inherited), mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False):
        yield
