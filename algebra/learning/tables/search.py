"""The best assignment of one part of a circuit, the others that tie with it, and the entries in which they differ."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from algebra.learning.interrupts import out_of_time
from algebra.learning.tables.branching import EXHAUSTED, FOUND, PAUSED
from algebra.learning.tables.costs import Costs
from algebra.learning.tables.network import Network, Part

_SLICE = 1 << 21  # work between two looks at the clock
_FIRST_ROUND = 1 << 16


class Clock:
    """Ends a search at the deadline or at an amount of work, but never before the work `grace` is done."""

    def __init__(self, network: Network, deadline: float, work: float) -> None:
        self.network, self.deadline, self.work, self.grace = network, deadline, work, 0

    @property
    def over(self) -> bool:
        done = self.network.work
        return done >= self.grace and (done >= self.work or out_of_time(self.deadline))

    def advance(self, part: Part, limit: float, until: float = math.inf) -> int:
        """The network's `advance`, in slices."""
        while True:
            status = self.network.advance(part, limit, int(min(until, self.network.work + _SLICE)))
            if status != PAUSED or self.network.work >= until or self.over:
                return status


class Search:
    """Each round has twice the work of the last, and spends it in three ways.

    It looks for an assignment that costs no more than the bound, which lets every example propagate as a constraint.
    It runs branch and bound, which is what proves an optimum. And it solves neighbourhoods of the best so far.
    """

    def __init__(self, clock: Clock, part: Part, costs: Costs, rng: np.random.Generator) -> None:
        self.network, self.clock, self.part, self.costs, self.rng = clock.network, clock, part, costs, rng
        with self.network.scope(part):
            self.floor = self.network.cost
        self.codes: np.ndarray | None = None
        self.cost = math.inf
        self.done = False  # whether it is proved that nothing else is better and within the ceiling
        self._floor_possible = True
        self._short = self._work = _FIRST_ROUND + 64 * len(part.nodes)
        self._restarts = _luby()
        self._freed = 0.3  # the share of the entries that a neighbourhood leaves open

    def round(self, ceiling: float) -> None:
        if self._floor_possible and self._tying(self.floor) <= self._tying(ceiling):
            self._reach_floor()
        share = self._work // 8 if self._floor_possible else self._work
        if not self.done and not (self.clock.over and self.codes is not None):
            self._branch_and_bound(ceiling, share)
        if self.codes is not None:
            self._improve(share)
        self._work *= 2

    def optima(self, wanted: int) -> tuple[list[np.ndarray], bool]:
        """Up to `wanted` assignments as good as the best, that one first, and whether there is no other."""
        assert self.codes is not None
        found, status = [self.codes], PAUSED
        with self.network.scope(self.part):
            while self.done and len(found) < wanted:
                if (status := self.clock.advance(self.part, self._tying(self.cost))) != FOUND:
                    break
                if not np.array_equal(codes := self.network.read(self.part.entries), self.codes):
                    found.append(codes)
        return found, status == EXHAUSTED

    def open_entries(self) -> tuple[np.ndarray, bool]:
        """Which entries have another code in some optimum, and whether all the rest are proved not to."""
        network, part, limit, best = self.network, self.part, self._tying(self.cost), self.codes
        assert best is not None
        varies, work = np.zeros(len(part.entries), bool), self._short
        if not self.done:
            return varies, False
        with network.scope(part):
            network.restrict(part, limit)
            while (unsure := np.flatnonzero(~varies & (network.left(part.entries) > 1))).size:
                for place in unsure[np.argsort(-network.weights[part.entries[unsure]])]:
                    node = part.entries[place : place + 1]
                    if varies[place] or network.left(node)[0] == 1:
                        continue
                    if self.clock.over:
                        return varies, False
                    with network.scope(part):
                        possible = network.restrict(part, limit, node, [best[place]], keep=False)
                        status = self.clock.advance(part, limit, network.work + work) if possible else EXHAUSTED
                        if status == FOUND:
                            varies |= network.read(part.entries) != best
                    if status == EXHAUSTED:
                        network.restrict(part, limit, node, [best[place]])
                    elif status == PAUSED:
                        work += work // 4
        return varies, True

    def _tying(self, cost: float) -> float:
        return cost + self.costs.margin(abs(cost))

    def _keep(self) -> None:
        self.codes, self.cost = self.network.read(self.part.entries), self.network.cost
        self.done = self.cost <= self._tying(self.floor)

    def _reach_floor(self) -> None:
        network, part, limit = self.network, self.part, self._tying(self.floor)
        with network.scope(part):
            status = PAUSED if network.restrict(part, limit) else EXHAUSTED
            end = network.work + self._work
            while status == PAUSED and network.work < end and not self.clock.over:
                with network.scope(part):
                    status = self.clock.advance(part, limit, network.work + self._short * next(self._restarts))
                    if status == FOUND:
                        self._keep()
        self._floor_possible = status != EXHAUSTED

    def _branch_and_bound(self, ceiling: float, work: int) -> None:
        with self.network.scope(self.part):
            end, status = self.network.work + work, FOUND
            while status == FOUND and not self.done:
                limit = self._tying(ceiling) if self.codes is None else self.cost - self.costs.margin(self.cost)
                if (status := self.clock.advance(self.part, limit, end)) == FOUND:
                    self._keep()
        self.done |= status == EXHAUSTED

    def _improve(self, work: int) -> None:
        """Keep some entries of the best assignment and search the others. Equal costs are accepted, so as to drift."""
        network, part, end = self.network, self.part, self.network.work + work
        while not self.done and network.work < end and not self.clock.over:
            assert self.codes is not None
            kept, limit = self.rng.random(len(part.entries)) > self._freed, self._tying(self.cost)
            with network.scope(part):
                status = FOUND if network.restrict(part, limit, part.entries[kept], self.codes[kept]) else EXHAUSTED
                until = network.work + self._short
                while status == FOUND and not self.done and (status := self.clock.advance(part, limit, until)) == FOUND:
                    self._keep()
                    limit = self.cost - self.costs.margin(self.cost)
            self._freed = min(self._freed * 1.1, 1.0) if status == EXHAUSTED else self._freed / 1.1


def _luby() -> Iterator[int]:
    """1, 1, 2, 1, 1, 2, 4, ...: lengths of runs that are near the best whatever the chance of a run to succeed."""
    count = 1
    while True:
        yield from (1 << power for power in range((count & -count).bit_length()))
        count += 1
