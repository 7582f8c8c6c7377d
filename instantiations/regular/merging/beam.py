"""Beam search over red-blue decisions, ranked by their probability.

Suppose that the target has about n states, with transitions and labels drawn at random. With r red states, a blue one
is a given red one with probability 1/n and is new with probability 1 - r/n. A merge in which two labels agree explains
one of them, which multiplies the likelihood by one over that label's frequency. The sum of these logarithms compares
partial automata fairly, so weak early merges are kept side by side until later evidence tells them apart.
"""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from instantiations.regular.compiled import kernel, signed
from instantiations.regular.facts import ACCEPT, REJECT
from instantiations.regular.merging.fold import (
    DEPTH,
    FAILED,
    PROMOTE,
    REDS,
    Fold,
    decide,
    heaviest,
    list_blues,
    retract,
    score,
    start,
)
from instantiations.regular.merging.greedy import tidied
from instantiations.regular.sketch import Sketch

MAX_CELLS = 1 << 24  # the width times the number of decisions or of red states
_UNIT = 256  # scores are whole numbers of 1/256 bit
_HOPELESS = 30 * _UNIT  # this far behind the leader, a path is dropped
_NEW = 0.2  # the least probability of a new state
_FULL_UNTIL, _HALF_LIFE = 0.35, 0.05  # of the width, in decisions for each expected state
_NARROW = 16  # paths that are not worth a second thread
_NONE = np.iinfo(np.int32).min


def label_bits(sketch: Sketch) -> tuple[np.ndarray, np.ndarray]:
    """How many states accept and reject, and the information in one label of each kind."""
    counts = np.array([np.count_nonzero(sketch.label == kind) for kind in (ACCEPT, REJECT)])
    return counts, -np.log2((counts + 1) / (counts.sum() + 2))


class Beam:
    """Searches of one sketch at any width. The result of one does not depend on the number of threads."""

    def __init__(self, sketch: Sketch, threads: int) -> None:
        accepted, rejected = np.ceil(_UNIT * label_bits(sketch)[1]).astype(int).tolist()
        self.sketch = sketch
        self.exhaustive = False  # whether the last run was wide enough for every path that had any hope
        self.folds = [start(sketch, (accepted, rejected)) for _ in range(threads)]

    def run(self, pool: ThreadPoolExecutor, width: int, expected: float, deadline: float) -> Sketch:
        """The most probable automaton that the beam finds, if the target has about `expected` states."""
        paths, totals, reds = np.zeros((1, 0, 2), np.int32), np.zeros(1, np.int64), np.ones(1, np.int64)
        length = expected * len(self.sketch.alphabet)  # about one decision for each transition
        self.exhaustive = True
        while paths.shape[1] < length:
            slots, gains = self._expand(pool, paths, int(reds.max()), deadline)
            if time.monotonic() >= deadline or not slots[totals.argmax()]:
                break
            parent, column = np.nonzero(gains != _NONE)
            size = np.maximum(expected, reds / (1 - _NEW))
            prior = np.round(_UNIT * np.log2([1 - reds / size, 1 / size])).astype(np.int64)
            total = totals[parent] + gains[parent, column] + prior[np.minimum(column, 1), parent]
            room = min(_width_at(paths.shape[1] / expected, width), MAX_CELLS // (paths.shape[1] + 1))
            kept = _leaders(total, max(room, 1))
            self.exhaustive &= len(kept) < room
            parent, choice, totals = parent[kept], column[kept] - 1, total[kept]
            step = np.stack([slots[parent], choice], axis=1, dtype=np.int32)
            paths, reds = np.concatenate([paths[parent], step[:, None]], axis=1), reds[parent] + (choice == PROMOTE)
        fold = start(self.sketch)
        _follow(fold, paths[totals.argmax()])
        return tidied(fold, self.sketch, deadline)

    def _expand(
        self, pool: ThreadPoolExecutor, paths: np.ndarray, reds: int, deadline: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each path's next blue state, or 0 if it has none; and the evidence for promoting it and for each merge."""
        slots, gains = np.full(len(paths), -1, np.int32), np.full((len(paths), reds + 1), _NONE, np.int32)
        size = min(max(len(paths) // (2 * len(self.folds)), _NARROW), 512)
        firsts = iter(range(0, len(paths), size))

        def work(fold: Fold) -> None:
            for first in firsts:
                if time.monotonic() < deadline:
                    _expand(fold, *(array[first : first + size] for array in (paths, slots, gains)))

        if len(paths) <= _NARROW:
            work(self.folds[0])
        else:
            list(pool.map(work, self.folds))
        return slots, gains


def _width_at(progress: float, width: int) -> int:
    """Width pays while evidence is scarce. Later the right path leads by far, or it is lost already."""
    return math.ceil(max(width * 0.5 ** (max(progress - _FULL_UNTIL, 0) / _HALF_LIFE), min(width, 4 * width**0.5)))


def _leaders(totals: np.ndarray, width: int) -> np.ndarray:
    """The best places, in their own order, which keeps paths with a common beginning together."""
    kept = np.flatnonzero(totals >= totals.max(initial=np.iinfo(np.int64).min // 2) - _HOPELESS)
    return kept if len(kept) <= width else np.sort(kept[np.argpartition(-totals[kept], width)[:width]])


@kernel
def _follow(fold: Fold, path: np.ndarray) -> None:
    """Bring the fold to the end of a path, keeping the decisions that it has in common with it."""
    shared, depth = 0, min(fold.counters[DEPTH], len(path))
    while shared < depth and fold.trail[shared, 0] == path[shared, 0] and fold.trail[shared, 1] == path[shared, 1]:
        shared += 1
    retract(fold, shared)
    for step in range(shared, len(path)):
        decide(fold, signed(path[step, 0]), signed(path[step, 1]))


@kernel
def _expand(fold: Fold, paths: np.ndarray, slots: np.ndarray, gains: np.ndarray) -> None:
    for row in range(len(paths)):
        _follow(fold, paths[row])
        count, slots[row] = list_blues(fold), 0
        if count:
            slot = signed(fold.blues[0, heaviest(fold, signed(0), count)])
            slots[row], gains[row, 0] = slot, 0
            for red in range(fold.counters[REDS]):
                evidence = score(fold, slot, red)
                if evidence != FAILED:
                    gains[row, red + 1] = evidence
