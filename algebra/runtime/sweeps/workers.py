"""One function on several workers. Each is an executor of `concurrent.futures`, so one loop serves every kind."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from algebra.errors import AlgebraError, InputError, brief
from algebra.runtime.sweeps.ray_cluster import ActorExecutor, connected
from algebra.runtime.sweeps.remote import Failure, Job, attempt, call_received, start_local
from algebra.typing import Function, Value

ATTEMPTS = 3
_CORES = "TALG_CORES"  # the variable that tells a worker how many cores it may use
_THREAD_LIMITS = [f"{library}_NUM_THREADS" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR")]
_QUOTA = Path("/sys/fs/cgroup/cpu.max")

_Launch = Callable[[], tuple[Executor, Callable[[], None]]]  # gives an executor, and a function that ends it at once


class JobError(AlgebraError):
    """A job raised, or its worker died each time. The attribute `settings` has the job's keywords.

    >>> try:
    ...     Workers(lambda n: 1 / n, 1, in_process=True).map([{"n": 0}])
    ... except JobError as error:
    ...     error.settings
    {'n': 0}
    """

    def __init__(self, message: str, settings: Job | None = None) -> None:
        super().__init__(message)
        self.settings = settings


def describe(job: Job) -> str:
    return "the job (" + ", ".join(f"{name}={brief(value)}" for name, value in job.items()) + ")"


@dataclass
class _Assignment:
    number: int
    job: Job
    losses: int = 0  # of workers that were running it


class _Worker:
    """An executor with room for one job, so that its death loses no other."""

    def __init__(self, launch: _Launch) -> None:
        self.executor, self.kill = launch()
        # It takes no job until it has answered once, so a worker for which a cluster has no room holds nothing up.
        self.latest: Future[Value] = self.executor.submit(int)

    def start(self, function: Function, job: Job) -> None:
        try:
            self.latest = self.executor.submit(attempt, function, job)
        except BrokenExecutor as error:  # it died while it was idle
            self.latest = Future()
            self.latest.set_exception(error)


class Workers:
    """A function on several workers, which stay alive between calls. Use it in a `with` block.

    Args:
        function: It is sent to each worker once. A job is a dict of its keywords.
        count: How many workers. By default the cores decide.
        ray: True for the running Ray cluster, or a cluster's address. Otherwise the workers are local processes.
        in_process: Whether the workers are threads of this process.
        threads: How many threads each worker's numerical libraries get.
        gpus: How many GPUs each worker reserves on a cluster.
        at_most: A cap on the number of workers.

    >>> with Workers(lambda n: n * n, 2, in_process=True) as workers:
    ...     workers.map({"n": n} for n in range(4))
    [0, 1, 4, 9]
    """

    def __init__(
        self,
        function: Function,
        count: int | None = None,
        *,
        ray: bool | str = False,
        in_process: bool = False,
        threads: int = 1,
        gpus: float = 0,
        at_most: int | None = None,
    ) -> None:
        for name, value in (("the number of workers", count), ("threads", threads), ("at_most", at_most)):
            if value is not None and (not isinstance(value, numbers.Integral) or value < 1):
                raise InputError(f"{name} must be a whole number of at least 1, not {brief(value)}")
        if ray and in_process:
            raise InputError("jobs cannot run both on Ray and in this process")
        self._function = function if in_process else call_received
        self._workers: list[_Worker] = []
        self._closed = False
        cores = self.cores()
        environment = dict.fromkeys([*_THREAD_LIMITS, "VECLIB_MAXIMUM_THREADS", _CORES], str(threads))
        with contextlib.ExitStack() as stack:
            self._launch: _Launch = _thread
            if ray:
                pickled = _pickled(function)
                resources = stack.enter_context(connected(ray if isinstance(ray, str) else None))
                cores = int(resources.get("CPU", 0))
                reserved = gpus if isinstance(ray, str) or "GPU" in resources else 0
                self._launch = functools.partial(_actor, pickled, environment, threads, reserved)
            elif not in_process:
                self._launch = functools.partial(_process, _pickled(function), environment)
            wanted = count or max(cores // threads, 1)
            self.count = min(wanted, at_most or wanted)
            stack.callback(self._kill_all)
            if not (in_process and self.count == 1):  # that one is the caller
                self._workers.extend(_Worker(self._launch) for _ in range(self.count))
            self._stack = stack.pop_all()

    @staticmethod
    def cores() -> int:
        """How many cores this process may use: by its affinity, its container's quota and, in a worker, its share."""
        limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
        with contextlib.suppress(OSError, ValueError):  # the quota is "max" where there is none
            quota, period = map(int, _QUOTA.read_text().split())
            limits.append(-(-quota // period))
        with contextlib.suppress(KeyError, ValueError):
            limits.append(int(os.environ[_CORES]))
        return max(min(limits), 1)

    def map(self, jobs: Iterable[Job]) -> list[Value]:
        """The results, in the order of the jobs."""
        results = dict(self.finished(jobs))
        return [results[number] for number in range(len(results))]

    def finished(self, jobs: Iterable[Job]) -> Iterator[tuple[int, Value]]:
        """The number and the result of each job, as it ends. The first failure raises `JobError`.

        A job is drawn only when a worker is free, so a generator can decide late.
        """
        if self._closed:
            raise InputError("these workers are closed")
        if not self._workers:
            yield from ((number, _result(job, attempt(self._function, job))) for number, job in enumerate(jobs))
            return
        fresh = (_Assignment(number, job) for number, job in enumerate(jobs))
        again: list[_Assignment] = []
        running: dict[_Worker, _Assignment] = {}
        drawn_all = False
        while running or again or not drawn_all:
            for worker in [worker for worker in self._workers if worker.latest.done()]:
                if ended := running.pop(worker, None):
                    if isinstance(worker.latest.exception(), BrokenExecutor):
                        again.append(self._replace(worker, ended))
                        continue
                    yield ended.number, _result(ended.job, _outcome(worker.latest))
                if assignment := again.pop() if again else next(fresh, None):
                    running[worker] = assignment
                    worker.start(self._function, assignment.job)
                else:
                    drawn_all = True
            awaited = self._workers if again or not drawn_all else running
            wait([worker.latest for worker in awaited], return_when=FIRST_COMPLETED)

    def close(self) -> None:
        """End the workers, with any job that they still have."""
        self._closed = True
        self._stack.close()

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _replace(self, worker: _Worker, lost: _Assignment) -> _Assignment:
        worker.kill()
        self._workers[self._workers.index(worker)] = _Worker(self._launch)
        lost.losses += 1
        if lost.losses == ATTEMPTS:
            cause = "it may crash, or run out of memory"
            raise JobError(f"{describe(lost.job)} lost its worker {ATTEMPTS} times; {cause}", lost.job)
        return lost

    def _kill_all(self) -> None:
        for worker in self._workers:
            worker.kill()


def _thread() -> tuple[Executor, Callable[[], None]]:
    executor = ThreadPoolExecutor(1)
    return executor, executor.shutdown


def _process(pickled: bytes, environment: dict[str, str]) -> tuple[Executor, Callable[[], None]]:
    """loky starts a fresh interpreter. It does not run the user's script again, as `multiprocessing` would."""
    import loky

    executor = loky.ProcessPoolExecutor(1, initializer=start_local, initargs=(pickled, os.getpid()), env=environment)
    return executor, functools.partial(executor.shutdown, kill_workers=True)


def _actor(pickled: bytes, environment: dict[str, str], cpus: int, gpus: float) -> tuple[Executor, Callable[[], None]]:
    executor = ActorExecutor(pickled, environment, cpus, gpus)
    return executor, executor.kill


def _outcome(future: Future[Value]) -> Value:
    error = future.exception()  # a job or its result could not be sent
    return Failure(f"{type(error).__name__}: {error}", str(error.__cause__ or "")) if error else future.result()


def _result(job: Job, outcome: Value) -> Value:
    if isinstance(outcome, Failure):
        error = JobError(f"{describe(job)} raised {outcome.summary}", job)
        error.add_note(outcome.trace)
        raise error
    return outcome


def _pickled(function: Function) -> bytes:
    """Functions from a script or a notebook are sent whole, because a worker cannot import them."""
    import cloudpickle

    try:
        return cloudpickle.dumps(function)
    except Exception as error:
        raise InputError(f"the function, with what it refers to, cannot be sent to a worker: {error}") from None
