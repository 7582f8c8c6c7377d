"""The searches of a network's parts take turns, a round each, and are saved together."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra.families.table.costs import Costs
from algebra.families.table.search import Clock, Progress, Search
from algebra.fit.checkpoints import Checkpoints

_GRACE = 1 << 24  # work past the deadline, to find a first table


class Turns:
    def __init__(self, clock: Clock, costs: Costs, seed: int, checkpoints: Checkpoints) -> None:
        self.clock, self.checkpoints, self._rng = clock, checkpoints, np.random.default_rng(seed)
        self.searches = [Search(clock, part, costs, self._rng) for part in clock.network.parts()]
        self._grace = clock.network.work + _GRACE
        self._waiting: list[int] = []  # for their round, the next one last
        self._slack = math.inf  # by how much one part may pass its floor, if the whole is to stay within the ceiling
        if stored := checkpoints.read():
            self._restore(*stored)

    def run(self, ceiling: float, advance: Callable[[str], None]) -> Search | None:
        """Until all are done or the clock is over. It ends at once with a search that proves to have no answer."""
        while self._waiting or self._line_up(ceiling, advance):
            search = self.searches[self._waiting[-1]]
            if self.clock.over and not search.at.done:
                self._write()
                search.stop()
                return None
            search.step(search.floor + self._slack)
            if search.at.done and search.codes is None:
                return search
            if not search.in_round:
                self._waiting.pop()
            if self.checkpoints.due:
                self._write()
        self._write()
        return None

    def _line_up(self, ceiling: float, advance: Callable[[str], None]) -> bool:
        searches = self.searches
        self._waiting = [number for number, search in enumerate(searches) if not search.at.done][::-1]
        self._slack = ceiling - sum(search.at.cost if search.at.done else search.floor for search in searches)
        self.clock.grace = self._grace if any(search.codes is None for search in searches) else 0
        advance(f"{len(searches) - len(self._waiting)} of {len(searches)} parts proved")
        return bool(self._waiting)

    def _write(self) -> None:
        if self.checkpoints.path:
            arrays = self.clock.network.snapshot()
            arrays["progress"] = np.array([[*vars(own.at).values()] for own in self.searches], float)
            arrays["codes"] = np.concatenate(
                [own.part.entries if own.codes is None else own.codes for own in self.searches]
            )
            arrays["waiting"] = np.array(self._waiting, np.int64)
            self.checkpoints.write([self._slack, self.clock.grace, self._rng.bit_generator.state], arrays)

    def _restore(self, state: list[Any], arrays: dict[str, np.ndarray]) -> None:
        self._slack, self.clock.grace, self._rng.bit_generator.state = state
        self._waiting = arrays["waiting"].tolist()
        self.clock.network.restore(arrays)
        codes = np.split(arrays["codes"], np.cumsum([len(search.part.entries) for search in self.searches]))
        for search, progress, own in zip(self.searches, arrays["progress"].tolist(), codes, strict=False):
            search.at = Progress(*progress)
            search.codes = own if search.at.cost < math.inf else None
