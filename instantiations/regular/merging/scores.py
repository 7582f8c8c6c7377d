"""Red-blue merging by a score that the user writes in Python."""

import math
import numbers
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra import Budget, InputError
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging import greedy
from instantiations.regular.merging.fold import (
    ENTRY,
    FAILED,
    LABEL,
    PROMOTE,
    REDS,
    TOP,
    WEIGHT,
    Fold,
    decide,
    list_blues,
    merge,
    undo,
)
from instantiations.regular.merging.folding import finish, start


@dataclass(frozen=True, eq=False)
class Merge:
    """A merge that keeps every example true, as a `score` function sees it. Row 0 is the red and the blue state.

    Attributes:
        evidence: How many pairs have equal labels, which is EDSM's score.
        labels: `[pairs, 2]`, the labels of the two states in each pair that the merge joins, with None for unknown.
            They are True and False for a DFA, and outputs for a machine. The outputs of a Mealy machine have rows of
            their own, of weight 0.
        weights: `[pairs, 2]`, how many labels lay at or below each of the two before the merge.
        red: The red state's number, in the order of promotion.

    >>> from instantiations.regular import learn
    >>> def accepted_only(merge):
    ...     return sum(red is blue is True for red, blue in merge.labels)
    >>> learn(["", "a", "aa", "aaa", "aaaa"], [1, 0, 1, 0, 1], score=accepted_only).states
    2
    """

    evidence: int
    labels: np.ndarray
    weights: np.ndarray
    red: int


Score = Callable[[Merge], float | None]  # The highest is merged first. None refuses the merge.


def by_score(sketch: Sketch, score: Score, names: Sequence[object], budget: Budget) -> tuple[Sketch, bool]:
    """Promote a blue state that has no merge, or else make the best one. `names` has the meaning of each label.

    If time runs out, RPNI's rule goes on for a moment, and the second result is False.
    """
    fold, meanings = start(sketch), np.array(names, object)
    failed: set[tuple[int, int]] = set()  # A merge that makes an example false does so for ever.
    while count := list_blues(fold):
        best = -math.inf, 0, PROMOTE
        for slot in fold.blues[0, :count].tolist():
            if budget.spent:
                greedy.by_order(fold, sketch, budget)
                return finish(fold, sketch), False
            options = []
            for red in range(fold.counters[REDS]):
                proposed = None if (slot, red) in failed else _tried(fold, slot, red, meanings)
                if proposed is None:
                    failed.add((slot, red))
                elif (value := _checked(score(proposed))) > -math.inf:
                    options.append((value, slot, red))
            if not options:
                best = math.inf, slot, PROMOTE
                break
            best = max(best, *options, key=lambda option: option[0])
        decide(fold, best[1], best[2])
    return finish(fold, sketch), True


def _tried(fold: Fold, slot: int, red: int, meanings: np.ndarray) -> Merge | None:
    mark = int(fold.counters[TOP])
    evidence = merge(fold, slot, red, True)
    pairs = fold.log[mark + ENTRY : fold.counters[TOP]].reshape(-1, ENTRY)
    undo(fold, mark)
    if evidence == FAILED:
        return None
    nodes, labels = pairs[:, :2], pairs[:, 4:] >> LABEL
    shown = (nodes[:, 0] // 4 <= len(fold.reds)) | labels.any(axis=1)  # but not the nodes that only spell a symbol
    return Merge(evidence, meanings[labels[shown]], fold.nodes[nodes[shown] + WEIGHT].astype(np.int64), red)


def _checked(value: object) -> float:
    if value is None:
        return -math.inf
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
        raise InputError(f"a merge's score is a number, or None to refuse it, not {reprlib.repr(value)}")
    return float(value)
