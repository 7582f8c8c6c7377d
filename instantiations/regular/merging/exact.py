"""Every way to merge down to a given number of states, after Lang's Exbar."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from algebra import Budget
from algebra.typing import Stored
from instantiations.regular.automata.compiled import kernel, signed, subroutine
from instantiations.regular.completion.separation import Separation
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.fold import (
    DEPTH,
    FAILED,
    PROMOTE,
    REDS,
    WORK,
    Fold,
    decide,
    follow,
    heaviest,
    list_blues,
    retract,
    score,
)
from instantiations.regular.merging.folding import finish, start

SLICE = 5_000_000  # pairs visited between two pauses
DEAD_ENDS_IN_SLICE = 2_000  # Making `not equiv` true meets so many in about the same time.
_EXHAUSTED, _PAUSED, _FOUND = range(3)
# A row of `branches`: a blue state, how many choices are left, and those, worst first.
_SLOT, _LEFT, _OPTIONS = range(3)


class EffortSpent(Exception):
    """An `Effort` has run out."""


@dataclass
class Effort:
    """A limit on dead ends, within a budget. Unlike time, work runs out at the same point on any machine."""

    dead_ends: float
    budget: Budget = Budget()  # noqa: RUF009

    def spend(self, dead_ends: int = 1) -> None:
        self.dead_ends -= dead_ends
        if self.dead_ends < 0 or self.budget.spent:
            raise EffortSpent


class SmallestSearch:
    """A resumable search for a smallest automaton with `first` to `last` states. It ends with `found` or a proof."""

    def __init__(self, sketch: Sketch, first: int, last: int, effort: Effort) -> None:
        self.quotients, self.effort = Quotients(sketch, first, last), effort
        self.found: Sketch | None = None
        self.spent = False  # whether the effort ran out first

    def steps(self) -> Iterator[None]:
        for quotient in self.quotients:
            try:
                if quotient is None:
                    self.effort.spend(DEAD_ENDS_IN_SLICE)
                elif len(quotient.apart):
                    self.found = Separation(quotient, self.effort.spend, self.quotients.limit).run()
                else:
                    self.found = quotient
                if self.found:
                    return
                self.effort.spend()
            except EffortSpent:
                self.spent = True
            yield

    def state(self) -> Stored:
        return self.quotients.limit, self.quotients.position()

    def restore(self, stored: Stored) -> None:
        self.quotients = Quotients(self.quotients.sketch, stored[0], self.quotients.last, stored[1])


class Quotients:
    """For each limit in turn, every consistent quotient with at most so many states; and None at each pause."""

    def __init__(self, sketch: Sketch, first: int, last: int, position: dict[str, np.ndarray] | None = None) -> None:
        self.sketch, self.limit, self.last, self._fold = sketch, first, last, start(sketch)
        self._branches = self._room()
        if position and first <= last:
            self._branches[: len(position["branches"])] = position["branches"]
            follow(self._fold, position["path"].astype(np.int32))

    def __iter__(self) -> Iterator[Sketch | None]:
        fold, status = self._fold, _PAUSED
        pause = fold.counters[WORK] + SLICE
        while self.limit <= self.last:
            status = _search(fold, self._branches, np.empty((2, self.limit), np.int64), status == _FOUND, pause)
            if status == _EXHAUSTED:
                self.limit += 1
                self._branches = self._room()
                continue
            if status == _PAUSED:
                pause = fold.counters[WORK] + SLICE
            yield finish(fold, self.sketch) if status == _FOUND else None

    def position(self) -> dict[str, np.ndarray]:
        """Where the search stands. One that starts from here, at `limit`, gives the latest quotient first."""
        depth = self._fold.counters[DEPTH]
        return {"path": self._fold.trail[:depth, :2], "branches": self._branches[:depth]}

    def _room(self) -> np.ndarray:
        depth = min(self.limit * len(self.sketch.alphabet), len(self.sketch.source)) + 1
        return np.zeros((depth if self.limit <= self.last else 0, _OPTIONS + self.limit + 1), np.int32)


@kernel
def _search(fold: Fold, branches: np.ndarray, evidence: np.ndarray, backtrack: bool, pause: int) -> int:
    """Depth first. It resumes at the fold's last decision, or at the next alternative if told to backtrack."""
    while True:
        depth = fold.counters[DEPTH]
        if backtrack:
            depth, backtrack = depth - 1, False
        elif fold.counters[WORK] > pause:
            return _PAUSED
        elif not _branch(fold, branches[depth], evidence):
            return _FOUND
        while depth >= 0 and not branches[depth, _LEFT]:
            depth -= 1
        retract(fold, max(depth, 0))
        if depth < 0:
            return _EXHAUSTED
        branches[depth, _LEFT] -= 1
        decide(fold, signed(branches[depth, _SLOT]), signed(branches[depth, _OPTIONS + branches[depth, _LEFT]]))


@subroutine
def _branch(fold: Fold, branch: np.ndarray, evidence: np.ndarray) -> bool:
    """List the choices for the blue state that fits the fewest red ones. False if no state is blue."""
    count, reds, limit = list_blues(fold), fold.counters[REDS], evidence.shape[1]
    if not count:
        return False
    fewest = reds + 1
    for place in range(count):
        heavy = heaviest(fold, place, count)  # heavy states fit the fewest, and cut the others' counting short
        slot, fits = signed(fold.blues[0, heavy]), 0
        fold.blues[0, heavy] = fold.blues[0, place]
        for red in range(reds):
            evidence[0, red] = score(fold, slot, red)
            fits += evidence[0, red] != FAILED
            if fits == fewest:
                break
        if fits < fewest:
            fewest, branch[_SLOT] = fits, slot
            for red in range(reds):
                evidence[1, red] = evidence[0, red]
        if fewest <= (reds == limit):
            break
    branch[_OPTIONS] = PROMOTE
    first = past = _OPTIONS + (reds < limit)
    for red in range(reds):
        if evidence[1, red] != FAILED:
            place, past = past, past + 1
            while place > first and evidence[1, branch[place - 1]] >= evidence[1, red]:
                branch[place] = branch[place - 1]
                place -= 1
            branch[place] = red
    branch[_LEFT] = past - _OPTIONS
    return True
