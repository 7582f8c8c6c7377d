"""The best assignment of each part of a circuit, and the others that tie with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator

import numpy as np

from algebra.families.table.branching import EXHAUSTED, FOUND, PAUSED
from algebra.families.table.costs import Costs
from algebra.families.table.network import Network, Part
from algebra.families.table.relaxation import roundings
from algebra.runtime.budget import Budget
from algebra.typing import Stored

_SLICE = 1 << 21  # work between two looks at the budget
_FIRST_ROUND = 1 << 16
_LONG_ROUND = 1 << 22  # a search that ends sooner need not compile the relaxation
_GRACE = 1 << 24  # work past the deadline, to find a first table


class Allowance:
    """Ends a search when its budget is spent or its work reaches `work`, but not before that reaches `grace`."""

    def __init__(self, network: Network, budget: Budget, work: float) -> None:
        self.network, self.budget, self.work, self.grace = network, budget, work, 0

    def over(self) -> bool:
        done = self.network.work
        return done >= self.grace and (done >= self.work or self.budget.spent)

    def slice(self, part: Part, limit: float, until: float = math.inf, greedy: bool = False) -> int:
        """The network's `advance`, for a short while."""
        return self.network.advance(part, limit, int(min(until, self.network.work + _SLICE)), greedy)

    def advance(self, part: Part, limit: float, until: float = math.inf) -> int:
        """The network's `advance`, in slices."""
        while (status := self.slice(part, limit, until)) == PAUSED and self.network.work < until and not self.over():
            pass
        return status


class PartSearch:
    """The search of one part, in rounds that each have twice the work of the last. A round tries five methods.

    1. Backtracking for an assignment that costs no more than the lower bound, with every example as a constraint.
    2. Branch and bound, which is what proves an optimum.
    3. Greedy dives from random first choices. One right choice spreads through the examples even if some are wrong.
    4. Expectation maximisation from random starts, once the rounds are long. It sees through deeper nesting.
    5. Large neighbourhood search round the best so far.
    """

    def __init__(self, allowance: Allowance, part: Part, costs: Costs, rng: np.random.Generator) -> None:
        self.network, self.allowance, self.part, self.costs, self.rng = allowance.network, allowance, part, costs, rng
        with self.network.scope(part):
            self.floor = self.network.cost
        self.floor_possible = True
        self.codes: np.ndarray | None = None  # of the best assignment so far
        self.cost = math.inf
        self.done = False  # whether it is proved that nothing is better and within the ceiling
        self.short_run = _FIRST_ROUND + 64 * len(part.nodes)
        self.round_work: float = self.short_run
        self._restarts = 0
        self._freed = 0.3  # the share of the entries that a neighbourhood leaves open
        self._roundings: Iterator[np.ndarray | None] | None = None  # it goes on from round to round

    def round(self, ceiling: float) -> Iterator[None]:
        """One round, which yields wherever it may be stopped. Nothing that costs more than `ceiling` is wanted."""
        if self.floor_possible and self.floor <= self.tying(ceiling):
            yield from self._reach_floor()
        work = self.round_work / 8 if self.floor_possible else self.round_work
        if not self.done:
            yield from self._branch_and_bound(ceiling, self.network.work + work)
        is_long = work >= _LONG_ROUND
        if not self.done and (self.codes is not None or not self.floor_possible):
            yield from self._dive(ceiling, self.network.work + (work if is_long else 2 * work))
        if not self.done and is_long:
            yield from self._try_relaxed(ceiling, self.network.work + work + self.round_work)
        if not self.done and self.codes is not None:
            yield from self._search_neighbourhoods(self.network.work + work)
        self.round_work *= 2

    def settle_for_any(self) -> None:
        """A last try for a part that has no assignment when the search stops."""
        with self.network.scope(self.part):
            if self.allowance.slice(self.part, math.inf, greedy=True) == FOUND:
                self._keep()

    def optima(self, wanted: int) -> tuple[list[np.ndarray], bool]:
        """Up to `wanted` assignments as good as the best, that one first, and whether there is no other."""
        assert self.codes is not None
        found, status = [self.codes], PAUSED
        with self.network.scope(self.part):
            while self.done and len(found) < wanted:
                if (status := self.allowance.advance(self.part, self.tying(self.cost))) != FOUND:
                    break
                if not np.array_equal(codes := self.network.read(self.part.entries), self.codes):
                    found.append(codes)
        return found, status == EXHAUSTED

    def tying(self, cost: float) -> float:
        """The greatest cost that equals this one but for rounding."""
        return cost + self.costs.margin(abs(cost))

    def _keep(self) -> None:
        self.codes, self.cost = self.network.read(self.part.entries), self.network.cost
        self.done = self.cost <= self.tying(self.floor)

    def _run(self, limit: float, until: float, greedy: bool = False) -> Generator[None, None, int]:
        """Search depth first for the next assignment that costs at most `limit`, until the work reaches `until`."""
        while (status := self.allowance.slice(self.part, limit, until, greedy)) == PAUSED and self.network.work < until:
            yield
        return status

    def _reach_floor(self) -> Iterator[None]:
        network, limit = self.network, self.tying(self.floor)
        with network.scope(self.part):
            self.floor_possible = network.restrict(self.part, limit)
            end = network.work + self.round_work
            while self.floor_possible and network.work < end:
                self._restarts += 1
                with network.scope(self.part):
                    status = yield from self._run(limit, network.work + self.short_run * _luby(self._restarts))
                    if status == FOUND:
                        self._keep()
                        return
                self.floor_possible = status != EXHAUSTED
                yield

    def _branch_and_bound(self, ceiling: float, end: float) -> Iterator[None]:
        with self.network.scope(self.part):
            while not self.done:
                limit = self.tying(ceiling) if self.codes is None else self.cost - self.costs.margin(self.cost)
                status = yield from self._run(limit, end)
                if status != FOUND:
                    self.done = status == EXHAUSTED
                    return
                self._keep()
                yield

    def _dive(self, ceiling: float, end: float) -> Iterator[None]:
        while not self.done and self.network.work < end:
            with self.network.scope(self.part):
                status = yield from self._run(math.inf, end + self.round_work, greedy=True)
                if status == FOUND and self.network.cost <= min(self.cost, self.tying(ceiling)):
                    self._keep()
            if status != FOUND:
                return
            yield

    def _try_relaxed(self, ceiling: float, end: float) -> Iterator[None]:
        network, part = self.network, self.part
        self._roundings = self._roundings or roundings(network, part, self.costs.nodes, self.rng)
        while not self.done and network.work < end:
            if (codes := next(self._roundings)) is not None:
                with network.scope(part):
                    if network.restrict(part, min(self.cost, self.tying(ceiling)), part.entries, codes):
                        self._keep()
            yield

    def _search_neighbourhoods(self, end: float) -> Iterator[None]:
        """Keep some entries of the best and search the others. An equal cost is accepted, so as to drift."""
        network, part = self.network, self.part
        while not self.done and network.work < end:
            assert self.codes is not None
            kept, limit = self.rng.random(len(part.entries)) > self._freed, self.tying(self.cost)
            with network.scope(part):
                status = FOUND if network.restrict(part, limit, part.entries[kept], self.codes[kept]) else EXHAUSTED
                until = network.work + self.short_run
                while status == FOUND and not self.done:
                    if (status := (yield from self._run(limit, until))) == FOUND:
                        self._keep()
                        limit = self.cost - self.costs.margin(self.cost)
            self._freed = min(self._freed * 1.1, 1.0) if status == EXHAUSTED else self._freed / 1.1
            yield


class NetworkSearch:
    """The searches of all parts of a network, a round each in rotation.

    A resumed search keeps each part's best assignment, what is proved of it and the length of its rounds.
    """

    def __init__(self, allowance: Allowance, costs: Costs, ceiling: float, seed: int, show: Callable[[str], None]):
        self.allowance, self.ceiling, self.seed, self.show = allowance, ceiling, seed, show
        rng = np.random.default_rng(seed)
        self.parts = [PartSearch(allowance, part, costs, rng) for part in allowance.network.parts()]
        self.impossible = False  # whether it is proved that no assignment is within the ceiling
        self._runs = 0

    def steps(self) -> Iterator[None]:
        grace = self.allowance.network.work + _GRACE
        while waiting := [part for part in self.parts if not part.done]:
            self.show(f"{len(self.parts) - len(waiting)} of {len(self.parts)} parts proved")
            slack = self.ceiling - sum(part.cost if part.done else part.floor for part in self.parts)
            self.allowance.grace = grace if any(part.codes is None for part in waiting) else 0
            for part in waiting:
                yield
                yield from part.round(part.floor + slack)
                if part.done and part.codes is None:
                    self.impossible = True
                    return

    def state(self) -> Stored:
        facts = [[p.cost, p.done and p.codes is not None, p.floor_possible, p.round_work] for p in self.parts]
        codes = [part.part.entries if part.codes is None else part.codes for part in self.parts]
        return self._runs + 1, {"facts": np.array(facts, float), "codes": np.concatenate(codes)}

    def restore(self, stored: Stored) -> None:
        self._runs, arrays = stored
        rng = np.random.default_rng([self.seed, self._runs])  # so that it does not repeat the same random choices
        self.allowance.network.reseed(rng)
        all_codes = np.split(arrays["codes"], np.cumsum([len(part.part.entries) for part in self.parts])[:-1])
        for part, facts, codes in zip(self.parts, arrays["facts"].tolist(), all_codes, strict=True):
            part.cost, done, floor_possible, part.round_work = facts
            part.done, part.floor_possible, part.rng = bool(done), bool(floor_possible), rng
            part.codes = codes if part.cost < math.inf else None


def _luby(number: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ...: lengths of runs that are near the best whatever the chance of a run to succeed."""
    while number & (number + 1):
        number -= (1 << number.bit_length() - 1) - 1
    return (number + 1) // 2
