"""Comparing starts, some of whose discrete candidates may give some examples probability 0."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.fit.training.losses import CorpusLoss
from algebra.runtime.distributed import Processes

_WRONG_LABELS = 0.1  # the share of examples that a candidate may rule out beyond the best one's, and still compete


class Scores(NamedTuple):
    """For each living start: its mean loss on the possible examples, and a number by which the lowest is the best."""

    loss: np.ndarray
    rank: np.ndarray

    @property
    def best(self) -> int:
        """The place of the best among the living starts."""
        return int(self.rank.argmin())


def in_contention(excluded: np.ndarray) -> np.ndarray:
    """Whether each start rules out so few examples that wrong labels could be to blame."""
    return excluded <= excluded.min() + _WRONG_LABELS


def score(
    loss: CorpusLoss,
    rows: np.ndarray,
    candidates: Sequence[int],
    batch_size: int,
    processes: Processes | None = None,
    refuses_impossible: bool = False,
) -> Scores:
    """Starts compare by their mean loss. If one's is infinite, they compare by the mean probability of an example."""
    processes = processes or Processes(wanted=False)
    sums, log_chances = np.zeros((2, len(candidates))), np.zeros((processes.size, len(candidates)))
    log_chances[processes.rank] = -np.inf
    for piece in np.array_split(rows, math.ceil(len(rows) / (2 * batch_size)))[processes.rank :: processes.size]:
        losses = loss(piece, candidates)
        if refuses_impossible and losses.has_hopeless:
            raise loss.never_true(piece, losses)
        if losses.mean.isnan().any() and (fault := loss.fault(piece, losses)):
            raise fault
        sums[0] += to_numpy(losses.mean) * len(piece)
        sums[1] += 0 if losses.excluded is None else to_numpy(losses.excluded) * len(piece)
        log_chances[processes.rank] = np.logaddexp(log_chances[processes.rank], to_numpy((-losses.each).logsumexp(1)))
    mean, excluded = processes.added(sums) / len(rows)
    if not excluded.any():
        return Scores(mean, mean)
    surprise = math.log(len(rows)) - np.logaddexp.reduce(processes.added(log_chances))
    return Scores(mean, np.where(in_contention(excluded), surprise, np.inf))
