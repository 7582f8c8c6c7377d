"""Where the work of `search` is done. Beam steps are cut into jobs whose results do not depend on the cutting."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import numpy as np

from algebra import Budget, Workers
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.beam import Moves, moves
from instantiations.regular.merging.evidence import information
from instantiations.regular.merging.folding import start
from instantiations.regular.merging.repair import rebuilt

MAX_THREADS = 8  # they share the interpreter between compiled loops
_LONG_BEAM = 2.0  # seconds; the next is four times as wide
_ON_THREADS, _ON_PROCESSES = (16, 512), (128, 2048)  # the fewest and the most paths in a job


class Jobs:
    """What each worker holds: the examples, and a fold of its own that it keeps between jobs."""

    def __init__(self, sketch: Sketch) -> None:
        self.sketch, self._local = sketch, threading.local()

    def __reduce__(self) -> tuple[object, ...]:
        return Jobs, (self.sketch,)

    def __call__(self, kind: str, **job: object) -> Moves | Sketch:
        return getattr(self, kind)(**job)

    def expand(self, paths: np.ndarray, reds: int) -> Moves:
        if not hasattr(self._local, "fold"):
            self._local.fold = start(self.sketch, information(self.sketch))
        return moves(self._local.fold, paths, reds)

    def repair(self, guide: Sketch, random: np.random.Generator, seconds: float) -> Sketch:
        """A neighbour of `guide`. It gets the seconds that are left, because machines share no clock."""
        return rebuilt(self.sketch, guide, random, Budget.of(seconds))


class SearchWorkers:
    """Threads, unless `count` or `ray` asks for processes or `grow` finds that they pay. Use it in a `with` block."""

    def __init__(self, sketch: Sketch, budget: Budget, count: int | None, ray: bool | str) -> None:
        self.sketch, self.budget, self._count, self._ray, self._jobs = sketch, budget, count, ray, Jobs(sketch)

    def __enter__(self) -> None:
        if self._count is None and not self._ray:
            self._workers, self._sizes = Workers(self._jobs, in_process=True, at_most=MAX_THREADS), _ON_THREADS
        else:
            self._workers, self._sizes = Workers(self._jobs, self._count, ray=self._ray), _ON_PROCESSES

    def __exit__(self, *_: object) -> None:
        self._workers.close()

    def grow(self, beam_seconds: float) -> None:
        """A process is as fast as a thread but takes a second to start, so it pays for long beams on further cores."""
        if self._sizes == _ON_THREADS and beam_seconds > _LONG_BEAM and Workers.cores() > MAX_THREADS:
            self._workers.close()
            self._workers, self._sizes = Workers(self._jobs), _ON_PROCESSES

    def expand(self, paths: np.ndarray, reds: int) -> Moves | None:
        fewest, most = self._sizes
        if len(paths) <= fewest:
            return None if self.budget.spent else self._jobs.expand(paths, reds)
        size = min(max(len(paths) // (2 * self._workers.count), fewest), most)
        parts = self._workers.map(
            {"kind": "expand", "paths": paths[first : first + size], "reds": reds}
            for first in range(0, len(paths), size)
            if not self.budget.spent
        )
        if self.budget.spent:
            return None
        placed = [part._replace(parent=part.parent + number * size) for number, part in enumerate(parts)]
        return Moves(*map(np.concatenate, zip(*placed, strict=True)))

    def neighbours(self, guide: Sketch, randoms: Sequence[np.random.Generator]) -> list[Sketch]:
        return self._workers.map(
            {"kind": "repair", "guide": guide, "random": random, "seconds": self.budget.seconds_left}
            for random in randoms
        )
