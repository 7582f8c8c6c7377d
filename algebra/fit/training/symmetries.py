"""Which examples are anchors, and which permutations of the labels training may have to choose among."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from algebra.fit.labels import direct_shapes
from algebra.fit.open_labels import listed_maps, weak_relabellings
from algebra.fit.problem import Problem
from algebra.runtime.budget import Budget
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling

_ANCHORS_A_STEP = 8
_MOST_TUPLES = 10**5
_ALL_EXCHANGES, _MOST_LABELS = 16, 128  # labels


def labelled_directly(problem: Problem) -> np.ndarray:
    """For each example, whether it is about one use of one hole, with nothing to search."""
    return direct_shapes(problem.algebra, problem.corpus)[problem.corpus.shape_of]


def anchors_among(direct: np.ndarray, epoch_steps: int) -> np.ndarray:
    """The numbers of the `direct` examples, if they are few."""
    few = direct.sum() <= min(_ANCHORS_A_STEP * epoch_steps, len(direct) / 10) and (~direct).sum() >= epoch_steps
    return np.flatnonzero(direct & few)


def is_short(problem: Problem) -> bool:
    """Whether each example has so few tuples of labels that all relabellings can be listed quickly."""
    for shape in problem.corpus.shapes:
        uses = [term for term in shape.scopes if problem.algebra.family(term) and term.sort.finite]
        if math.prod(len(use.sort.carrier) for use in uses) > _MOST_TUPLES:
            return False
    return True


def permutations(problem: Problem, candidate: Filling, holes: Sequence[Symbol], budget: Budget) -> np.ndarray | None:
    """`[maps, labels]`: the one-to-one relabellings of the holes' labels end to end, if they can be listed."""
    maps = listed_maps(weak_relabellings(problem.task, problem.algebra.fill(candidate), problem.corpus, holes, budget))
    return None if maps is None else one_to_one(maps)


def one_to_one(maps: np.ndarray) -> np.ndarray:
    """Those of the maps `[maps, labels]` that are permutations."""
    return maps[(np.sort(maps, axis=1) == np.arange(maps.shape[1])).all(axis=1)]


def simple_permutations(labels: int) -> list[np.ndarray]:
    """The exchanges of two labels, the rotations and the reversal. With many labels, only the nearest of each."""
    identity, reach = np.arange(labels), labels if labels <= _ALL_EXCHANGES else 2
    found = [identity[::-1], *(np.roll(identity, shift) for shift in range(1, reach))]
    for first in range(min(labels, _MOST_LABELS)):
        for second in range(first + 1, min(first + reach, labels)):
            found.append(identity.copy())
            found[-1][[first, second]] = second, first
    return list(np.unique(found, axis=0))
