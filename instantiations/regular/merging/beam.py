"""Beam search over red-blue decisions, ranked by their probability.

Suppose that the target has about n states, with transitions and labels drawn at random. With r red states, a blue one
is a given red one with probability 1/n and is new with probability 1 - r/n. A merge in which two labels agree explains
one of them, which multiplies the likelihood by one over that label's frequency. The sum of these logarithms compares
partial automata fairly, so weak early merges are kept side by side until later evidence tells them apart.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from instantiations.regular.automata.compiled import kernel, signed
from instantiations.regular.merging.evidence import BIT
from instantiations.regular.merging.fold import FAILED, PROMOTE, REDS, Fold, follow, heaviest, list_blues, score

MAX_CELLS = 1 << 24  # the width times the number of decisions or of red states
_HOPELESS = 30 * BIT  # this far behind the leader, a path is dropped
_NEW = 0.2  # the least probability of a new state
_FULL_UNTIL, _HALF_LIFE = 0.35, 0.05  # of the width, in decisions for each expected state


class Moves(NamedTuple):
    """The merges and promotions that can follow some paths of decisions."""

    slots: np.ndarray  # each path's next blue state, or 0 if it has none
    parent: np.ndarray  # for each decision that fits: its path,
    choice: np.ndarray  # the red state to merge with, or PROMOTE,
    gain: np.ndarray  # and its evidence


def moves(fold: Fold, paths: np.ndarray, reds: int) -> Moves:
    """The moves of paths with at most `reds` red states. They do not depend on what the fold has followed before."""
    slots, gains = np.empty(len(paths), np.int32), np.full((len(paths), reds + 1), FAILED, np.int32)
    _expand(fold, paths, slots, gains)
    parent, column = np.nonzero(gains != FAILED)
    return Moves(slots, parent, column - 1, gains[parent, column])


class Beam:
    """Searches over so many symbols, at any width. `expand` gives the `moves` of paths, or None if time runs out."""

    def __init__(self, symbols: int, expand: Callable[[np.ndarray, int], Moves | None]) -> None:
        self.symbols, self.expand = symbols, expand
        self.exhaustive = False  # whether the last run was wide enough for every path that had any hope

    def run(self, width: int, expected: float) -> np.ndarray:
        """The most probable path that the beam finds, if the target has about `expected` states."""
        paths, totals, reds = np.zeros((1, 0, 2), np.int32), np.zeros(1, np.int64), np.ones(1, np.int64)
        length = expected * self.symbols  # about one decision for each transition
        self.exhaustive = True
        while paths.shape[1] < length:
            found = self.expand(paths, int(reds.max()))
            if found is None or not found.slots[totals.argmax()]:
                break
            slots, parent, choice, gain = found
            size = np.maximum(expected, reds / (1 - _NEW))
            prior = np.round(BIT * np.log2([1 - reds / size, 1 / size])).astype(np.int64)
            total = totals[parent] + gain + prior[np.minimum(choice + 1, 1), parent]
            room = min(_width_at(paths.shape[1] / expected, width), MAX_CELLS // (paths.shape[1] + 1))
            kept = _leaders(total, max(room, 1))
            self.exhaustive &= len(kept) < room
            parent, choice, totals = parent[kept], choice[kept], total[kept]
            step = np.stack([slots[parent], choice], axis=1, dtype=np.int32)
            paths, reds = np.concatenate([paths[parent], step[:, None]], axis=1), reds[parent] + (choice == PROMOTE)
        return paths[totals.argmax()]


def _width_at(progress: float, width: int) -> int:
    """The beam's width at this point. Width pays while evidence is scarce; later the right path leads or is lost."""
    return math.ceil(max(width * 0.5 ** (max(progress - _FULL_UNTIL, 0) / _HALF_LIFE), min(width, 4 * width**0.5)))


def _leaders(totals: np.ndarray, width: int) -> np.ndarray:
    """The best places, in their own order, which keeps paths with a common beginning together."""
    kept = np.flatnonzero(totals >= totals.max(initial=np.iinfo(np.int64).min // 2) - _HOPELESS)
    return kept if len(kept) <= width else np.sort(kept[np.argpartition(-totals[kept], width)[:width]])


@kernel
def _expand(fold: Fold, paths: np.ndarray, slots: np.ndarray, gains: np.ndarray) -> None:
    for row in range(len(paths)):
        follow(fold, paths[row])
        count, slots[row] = list_blues(fold), 0
        if count:
            slot = signed(fold.blues[0, heaviest(fold, signed(0), count)])
            slots[row], gains[row, 0] = slot, 0
            for red in range(fold.counters[REDS]):
                evidence = score(fold, slot, red)
                if evidence != FAILED:
                    gains[row, red + 1] = min(evidence, -FAILED)
