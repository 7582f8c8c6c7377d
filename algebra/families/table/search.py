"""The best assignment of one part of a circuit, and the others that tie with it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from algebra.families.table.branching import EXHAUSTED, FOUND, PAUSED
from algebra.families.table.costs import Costs
from algebra.families.table.network import Network, Part
from algebra.runtime.budget import out_of_time

_SLICE = 1 << 21  # work between two looks at the clock
_FIRST_ROUND = 1 << 16
_BETWEEN_ROUNDS, _FLOOR, _BOUND, _IMPROVE = range(4)


class Clock:
    """Ends a search at the deadline or at an amount of work, but never before the work `grace` is done."""

    def __init__(self, network: Network, deadline: float, work: float) -> None:
        self.network, self.deadline, self.work, self.grace = network, deadline, work, 0

    @property
    def over(self) -> bool:
        done = self.network.work
        return done >= self.grace and (done >= self.work or out_of_time(self.deadline))

    def slice(self, part: Part, limit: float, until: float = math.inf) -> int:
        return self.network.advance(part, limit, int(min(until, self.network.work + _SLICE)))

    def advance(self, part: Part, limit: float, until: float = math.inf) -> int:
        """The network's `advance`, in slices."""
        while (status := self.slice(part, limit, until)) == PAUSED and self.network.work < until and not self.over:
            pass
        return status


@dataclass
class Progress:
    """With the network and the best codes, all that a search needs to go on. Each field fits in a float."""

    work: float  # of this round
    phase: float = _BETWEEN_ROUNDS
    ceiling: float = math.inf
    end: float = 0  # the network's work after which this phase begins no run
    until: float = 0  # and at which the run under way, if there is one, is given up
    limit: float = math.inf  # on the cost, in that run
    cost: float = math.inf  # of the best so far
    done: bool = False  # whether it is proved that nothing else is better and within the ceiling
    floor_possible: bool = True
    restarts: float = 0
    freed: float = 0.3  # the share of the entries that a neighbourhood leaves open


class Search:
    """Each round has twice the work of the last, and spends it in three phases, each made of depth-first runs.

    It looks for an assignment that costs no more than the bound, which lets every example propagate as a constraint.
    It runs branch and bound, which is what proves an optimum. And it solves neighbourhoods of the best so far.
    """

    def __init__(self, clock: Clock, part: Part, costs: Costs, rng: np.random.Generator) -> None:
        self.network, self.clock, self.part, self.costs, self.rng = clock.network, clock, part, costs, rng
        with self.network.scope(part):
            self.floor = self.network.cost
        self.codes: np.ndarray | None = None
        self.short = _FIRST_ROUND + 64 * len(part.nodes)  # the work of a short run
        self.at = Progress(self.short)

    @property
    def in_round(self) -> bool:
        return self.at.phase != _BETWEEN_ROUNDS

    def step(self, ceiling: float) -> None:
        """A short piece of a round, after which the search can be saved. `ceiling` is read when a round begins."""
        at = self.at
        if not self.in_round:
            self._begin_round(ceiling)
        elif at.until:
            self._go_on()
        elif not at.done and self.network.work < at.end:
            self._begin_run()
        else:
            self._next_phase()

    def stop(self) -> None:
        """Give up the round. If it has met no assignment yet, branch and bound gets one try."""
        if self.at.until:
            self._end_run(PAUSED)
        if self.at.phase == _FLOOR:
            self._next_phase()
            with self.network.scope(self.part):
                if self.codes is None and self.clock.slice(self.part, self.tying(self.at.ceiling)) == FOUND:
                    self._keep()

    def optima(self, wanted: int) -> tuple[list[np.ndarray], bool]:
        """Up to `wanted` assignments as good as the best, that one first, and whether there is no other."""
        assert self.codes is not None
        found, status = [self.codes], PAUSED
        with self.network.scope(self.part):
            while self.at.done and len(found) < wanted:
                if (status := self.clock.advance(self.part, self.tying(self.at.cost))) != FOUND:
                    break
                if not np.array_equal(codes := self.network.read(self.part.entries), self.codes):
                    found.append(codes)
        return found, status == EXHAUSTED

    def tying(self, cost: float) -> float:
        return cost + self.costs.margin(abs(cost))

    @property
    def _share(self) -> float:
        return self.at.work // 8 if self.at.floor_possible else self.at.work

    def _keep(self) -> None:
        at = self.at
        self.codes, at.cost = self.network.read(self.part.entries), self.network.cost
        at.done, at.limit = at.cost <= self.tying(self.floor), at.cost - self.costs.margin(at.cost)

    def _begin_round(self, ceiling: float) -> None:
        at, limit = self.at, self.tying(self.floor)
        at.ceiling, at.phase, at.end = ceiling, _BOUND, math.inf
        if at.floor_possible and limit <= self.tying(ceiling):
            self.network.enter(self.part)
            at.floor_possible = self.network.restrict(self.part, limit)
            at.phase, at.end = _FLOOR, self.network.work + at.work * at.floor_possible

    def _next_phase(self) -> None:
        at = self.at
        if at.phase == _FLOOR:
            self.network.leave()
            at.phase, at.end = _BOUND, math.inf
        elif at.phase == _BOUND:
            at.phase, at.end = _IMPROVE, 0 if self.codes is None else self.network.work + self._share
        else:
            at.phase, at.work = _BETWEEN_ROUNDS, 2 * at.work

    def _begin_run(self) -> None:
        at, network, part = self.at, self.network, self.part
        network.enter(part)
        if at.phase == _FLOOR:
            at.restarts += 1
            at.limit, at.until = self.tying(self.floor), network.work + self.short * _luby(int(at.restarts))
        elif at.phase == _BOUND:
            at.limit = self.tying(at.ceiling) if self.codes is None else at.cost - self.costs.margin(at.cost)
            at.until, at.end = network.work + self._share, 0
        else:  # keep some entries of the best and search the others; equal costs are accepted, so as to drift
            assert self.codes is not None
            kept, at.limit = self.rng.random(len(part.entries)) > at.freed, self.tying(at.cost)
            possible = network.restrict(part, at.limit, part.entries[kept], self.codes[kept])
            at.until = network.work + self.short
            if not possible:
                self._end_run(EXHAUSTED)

    def _go_on(self) -> None:
        at = self.at
        if (status := self.clock.slice(self.part, at.limit, at.until)) == FOUND:
            self._keep()
        if at.done or status == EXHAUSTED or (status == PAUSED and self.network.work >= at.until):
            self._end_run(status)

    def _end_run(self, status: int) -> None:
        at = self.at
        self.network.leave()
        at.until = 0
        if at.phase == _IMPROVE:
            at.freed = min(at.freed * 1.1, 1.0) if status == EXHAUSTED else at.freed / 1.1
        elif status == EXHAUSTED and at.phase == _FLOOR:
            at.floor_possible, at.end = False, 0
        elif status == EXHAUSTED:
            at.done = True


def _luby(number: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ...: lengths of runs that are near the best whatever the chance of a run to succeed."""
    while number & (number + 1):
        number -= (1 << number.bit_length() - 1) - 1
    return (number + 1) // 2
