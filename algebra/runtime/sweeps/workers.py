"""One function on several workers. Jobs are handed out, retried and collected here, whatever the kind of worker."""

from __future__ import annotations

import contextlib
import numbers
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from algebra.errors import AlgebraError, InputError, brief
from algebra.runtime.sweeps.kinds import SHARE, Failure, Lost, Process, Worker, pickled, thread_limits

ATTEMPTS = 3
_QUOTA = Path("/sys/fs/cgroup/cpu.max")

Job = Mapping[str, Any]


class JobError(AlgebraError):
    """A job raised, or its worker died each time. `settings` are the job's."""

    def __init__(self, message: str, settings: Job | None = None) -> None:
        super().__init__(message)
        self.settings = settings


def describe(job: Job) -> str:
    return "the job (" + ", ".join(f"{name}={brief(value)}" for name, value in job.items()) + ")"


@dataclass
class _Taken:
    number: int
    job: Job
    attempts: int = 0
    outcome: Any = None


class _Batch:
    """The jobs of one call. They are drawn only as workers come free, so a generator can decide late."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs, self._lock, self._count = iter(jobs), threading.Lock(), 0
        self.again: list[_Taken] = []
        # Finished jobs; their number, once it is known; or what the generator raised.
        self.news = queue.SimpleQueue[_Taken | int | Exception]()

    def take(self) -> _Taken | None:
        with self._lock:
            if self.again:
                return self.again.pop()
            try:
                taken = _Taken(self._count, next(self._jobs))
            except Exception as error:
                self.news.put(self._count if isinstance(error, StopIteration) else error)
                return None
            self._count += 1
            return taken

    def cancel(self) -> None:
        with self._lock:
            self._jobs, self.again = iter(()), []


class Workers:
    """`function` on `count` local processes; or on Ray, with `ray=True` or a cluster's address; or `in_process`.

    Use it in a `with` block. The function is sent to each worker once, and a job is a dict of its keywords. Each worker
    gets `threads` threads, and on a cluster `gpus` GPUs. By default the cores decide the count; `at_most` caps it.
    """

    def __init__(
        self,
        function: Callable[..., Any],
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

        def counted(cores: int) -> int:
            wanted = count or max(cores // threads, 1)
            return min(wanted, at_most or wanted)

        self._batches = queue.SimpleQueue[_Batch | None]()
        with contextlib.ExitStack() as stack:
            self.count = counted(self.cores())
            if in_process:
                self._workers = [Worker(function) for _ in range(self.count)]
            elif not ray:
                code = _sendable(function)
                self._workers = [Process(code, thread_limits(threads)) for _ in range(self.count)]
            else:
                from algebra.runtime.sweeps.ray_cluster import Actor, connected

                code, address = _sendable(function), ray if isinstance(ray, str) else None
                offered = stack.enter_context(connected(address, self.count * threads))
                self.count = counted(int(offered.get("CPU", 0)))
                resources = {"num_cpus": threads, "num_gpus": gpus if address or "GPU" in offered else 0}
                self._workers = [Actor(code, thread_limits(threads), resources) for _ in range(self.count)]
            self._stack = stack.pop_all()
        driven = [] if in_process and self.count == 1 else self._workers  # that one is the caller
        self._drivers = [threading.Thread(target=self._drive, args=[worker], daemon=True) for worker in driven]
        self._closed = False
        for driver in self._drivers:
            driver.start()

    @staticmethod
    def cores() -> int:
        """How many this process may use: by its affinity, its container's quota and, in a worker, its share."""
        limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
        with contextlib.suppress(OSError, ValueError):  # the quota is "max" where there is none
            quota, period = map(int, _QUOTA.read_text().split())
            limits.append(-(-quota // period))
        with contextlib.suppress(KeyError, ValueError):
            limits.append(int(os.environ[SHARE]))
        return max(min(limits), 1)

    def map(self, jobs: Iterable[Job]) -> list[Any]:
        """The results, in the order of the jobs."""
        results = dict(self.finished(jobs))
        return [results[number] for number in range(len(results))]

    def finished(self, jobs: Iterable[Job]) -> Iterator[tuple[int, Any]]:
        """The number and the result of each job, as it ends. The first failure raises `JobError`."""
        if self._closed:
            raise InputError("these workers are closed")
        if not self._drivers:
            yield from ((number, _result(job, self._workers[0].run(job))) for number, job in enumerate(jobs))
            return
        batch, seen, total = _Batch(jobs), 0, None
        for _ in self._drivers:
            self._batches.put(batch)
        try:
            while seen != total:
                news = batch.news.get()
                if isinstance(news, Exception):
                    raise news
                if isinstance(news, int):
                    total = news
                else:
                    seen += 1
                    yield news.number, _result(news.job, news.outcome)
        finally:
            batch.cancel()

    def close(self) -> None:
        """End the workers, with any job that they still have."""
        self._closed = True
        with self._stack:
            for worker in self._workers:
                worker.close()
                self._batches.put(None)
            for driver in self._drivers:
                driver.join()

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drive(self, worker: Worker) -> None:
        while not self._closed:
            # A worker takes no job until it is ready, so one for which a cluster has no room holds nothing up.
            with contextlib.suppress(Exception):  # its first job will meet the same fault, and report it
                worker.start()
            batch = self._batches.get()
            while batch and (taken := batch.take()):
                try:
                    taken.outcome = worker.run(taken.job)
                except Lost as lost:
                    taken.outcome, taken.attempts = lost, taken.attempts + 1
                    if taken.attempts < ATTEMPTS:
                        batch.again.append(taken)
                        self._batches.put(batch)
                        break
                except Exception as error:
                    taken.outcome = Failure.of(error)
                batch.news.put(taken)


def _result(job: Job, outcome: Any) -> Any:
    if isinstance(outcome, Lost):
        raise JobError(f"{describe(job)} lost its worker {ATTEMPTS} times; it may crash, or run out of memory", job)
    if isinstance(outcome, Failure):
        error = JobError(f"{describe(job)} raised {outcome.summary}", job)
        error.add_note(outcome.trace)
        raise error
    return outcome


def _sendable(function: Callable[..., Any]) -> bytes:
    try:
        return pickled(function)
    except Exception as error:
        raise InputError(f"the function, with what it refers to, cannot be sent to a worker: {error}") from None
