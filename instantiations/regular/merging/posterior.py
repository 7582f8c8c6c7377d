"""Merging towards the most probable automaton, under any rule of evidence.

An automaton is judged by its description length: the bits of its transitions, less the evidence of the merges that
make it. A greedy pass or a beam gives a first one. Large neighbourhood search then improves it: forget some transitions
or split a state, fold the examples along the rest, and decide what is left open with the evidence of all the rest.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from algebra import Budget
from instantiations.regular.automata.compiled import kernel, signed
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.beam import Beam, Moves, moves
from instantiations.regular.merging.evidence import BIT, EQUAL, Evidence, structure_bits
from instantiations.regular.merging.fold import (
    DEPTH,
    FAILED,
    PROMOTE,
    REDS,
    WORK,
    Fold,
    decide,
    heaviest,
    list_blues,
    retract,
    score,
)
from instantiations.regular.merging.folding import finish, start
from instantiations.regular.merging.repair import remembered, replay

_SLICE = 5_000_000  # pairs visited between two looks at the clock
_GRACE = 20_000_000  # and before a deadline counts, so that compiling does not use up a small budget
_OVERHEAD = 8_000  # The Python round one neighbour, or one step of a beam, takes as long as so many pairs.
_GAIN = 0.5  # bits by which a neighbour must be shorter to count as progress


class Candidate(NamedTuple):
    automaton: Sketch
    bits: float  # its description length, less a constant that depends on the examples and the evidence


class Merger:
    """The automata that one fold can make of some examples.

    Attributes:
        work_limit: The work after which it stops as it does when the budget is spent.
        cut_short: Whether it was stopped in its latest pass, and so took the first merges that fitted.
    """

    def __init__(self, sketch: Sketch, evidence: Evidence, budget: Budget, work_limit: float = math.inf) -> None:
        self.sketch, self.budget, self.work_limit, self.fold = sketch, budget, work_limit, start(sketch, evidence)
        self.cut_short = False

    @property
    def work(self) -> int:
        """How many pairs of nodes it has visited."""
        return int(self.fold.counters[WORK])

    @property
    def stopped(self) -> bool:
        return self.work > self.work_limit or self.budget.spent

    def greedy(self) -> Candidate:
        """Decide the heaviest blue state first, each time by the most evidence."""
        retract(self.fold, 0)
        return self._candidate(self._completed(0))

    def beam(self, width: int, expected: float) -> Candidate:
        """The same with so many partial automata side by side, if the target has about `expected` states."""
        path = Beam(len(self.sketch.alphabet), self._moves).run(width, expected)
        retract(self.fold, 0)
        return self._candidate(self._completed(sum(decide(self.fold, *step) for step in path.tolist())))

    def along(self, guide: Sketch | DFA) -> Candidate:
        """Follow the transitions of an automaton that was made under other evidence, and decide those that it lacks."""
        return self._candidate(self._replayed(guide.states, guide.source, guide.symbol, guide.target))

    def improved(self, current: Candidate, random: np.random.Generator, patience: float) -> Candidate:
        """Move to any neighbour that is no longer, until `patience` times as many as there are transitions fail."""
        idle = 0
        while idle < patience * len(current.automaton.source) and not self.stopped:
            bits = self._replayed(*_neighbour(current.automaton, random))
            idle = 0 if bits < current.bits - _GAIN else idle + 1
            if bits < current.bits:
                current = self._candidate(bits)
        return current

    def _moves(self, paths: np.ndarray, reds: int) -> Moves | None:
        self.fold.counters[WORK] += _OVERHEAD + len(paths) * (paths.shape[1] + reds)
        return None if self.stopped else moves(self.fold, paths, reds)

    def _replayed(self, states: int, *edges: np.ndarray) -> float:
        retract(self.fold, 0)
        self.fold.counters[WORK] += _OVERHEAD
        return self._completed(replay(self.fold, states, *edges))

    def _completed(self, evidence: int) -> float:
        """Decide every blue state, and give the description length."""
        fold, decisions = self.fold, self._decisions()
        while list_blues(fold) and self.work <= self.work_limit and not (self.work > _GRACE and self.budget.spent):
            evidence += next(decisions)
        self.cut_short = bool(list_blues(fold))
        if self.cut_short:
            evidence += _merge_first_fit(fold)
            if list_blues(fold):
                return math.inf
        return structure_bits(int(fold.counters[REDS]), int(fold.counters[DEPTH])) - evidence / BIT

    def _decisions(self) -> Iterator[int]:
        """Decide blue states up to each pause in turn, and yield their evidence."""
        while True:
            yield _complete(self.fold, self._pause())

    def _pause(self) -> int:
        return int(min(self.work + _SLICE, self.work_limit + 1))

    def _candidate(self, bits: float) -> Candidate:
        return Candidate(finish(self.fold, self.sketch), bits)


def _neighbour(guide: Sketch, random: np.random.Generator) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The number of states and the transitions that a random move leaves."""
    move, edge, target = random.random(), random.integers(len(guide.source)), guide.target
    if move < 0.4:  # The transition gets a new state to itself.
        target = target.copy()
        target[edge] = guide.states
        return guide.states + 1, guide.source, guide.symbol, target
    if move < 0.6:  # A state is forgotten.
        kept = target != random.integers(guide.states)
    elif move < 0.8:  # So are a few transitions.
        kept = random.random(len(target)) > 4 / len(target)
        kept[edge] = False
    else:
        kept = remembered(guide, random)
    return guide.states, guide.source[kept], guide.symbol[kept], target[kept]


@kernel
def _complete(fold: Fold, pause: int) -> int:
    """Merge each blue state where the evidence is greatest, or promote it if all is against. Gives the evidence."""
    total = 0
    while fold.counters[WORK] < pause:
        count = list_blues(fold)
        if not count:
            break
        fold.counters[WORK] += count + fold.counters[REDS]
        slot, choice, best = signed(fold.blues[0, heaviest(fold, signed(0), count)]), signed(PROMOTE), -1
        for red in range(fold.counters[REDS]):
            evidence = score(fold, slot, red)
            if evidence > best:
                choice, best = red, evidence
        total += decide(fold, slot, choice)
    return total


@kernel
def _merge_first_fit(fold: Fold) -> int:
    """Merge each blue state into the first red one that the rule allows. Gives the evidence.

    Where merges can fail even that may take long, so it stops after a moment. What is left still fits the examples.
    """
    total, pause, count = 0, fold.counters[WORK] + _GRACE, list_blues(fold)
    while count and (fold.rule != EQUAL or fold.counters[WORK] < pause):
        count -= 1
        slot, choice = signed(fold.blues[0, count]), signed(0)
        while fold.rule == EQUAL and choice < fold.counters[REDS] and score(fold, slot, choice) == FAILED:
            choice += 1
        total += decide(fold, slot, choice if choice < fold.counters[REDS] else signed(PROMOTE))
        count = count or list_blues(fold)
    return total
