"""What is known of each source: how likely it is to give each label when the truth is each class."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Confusions:
    """A confusion matrix for each source, held in parts so that many sources and classes need little memory.

    A source's row for class k is its own counts, plus `strength` labels' worth of what is expected of it:
    `pooled[k] * habit[source]`, with the right answer `skill[source]` times as likely.
    """

    pooled: np.ndarray  # [truth, label]
    habit: np.ndarray  # [source, label]
    skill: np.ndarray  # [source]
    strength: np.ndarray  # one number
    shares: np.ndarray  # [truth], of the items
    cells: np.ndarray  # ascending places in [source, truth, label]
    counts: np.ndarray  # at those places

    def batched(self, source: np.ndarray, truth: np.ndarray, label: np.ndarray) -> np.ndarray:
        """P(label | source, truth), for numbers of sources and classes that broadcast."""
        classes = len(self.pooled)
        row = source * classes + truth
        cell = row * classes + label
        if self.habit.size * classes <= cell.size:  # a table beats searching
            own = np.bincount(self.cells, self.counts, self.habit.size * classes)[cell]
        else:
            place = np.searchsorted(self.cells, cell).clip(max=len(self.cells) - 1)
            own = np.where(self.cells[place] == cell, self.counts[place], 0)
        expected = self.pooled[truth, label] * self.habit[source, label]
        expected = expected * np.where(truth == label, self.skill[source], 1) / self._scale.ravel()[row]
        return (own + self.strength * expected) / (self.seen.ravel()[row] + self.strength)

    def __call__(self, source: Any, truth: Any, label: Any) -> float:
        return self.batched(*np.array([[source], [truth], [label]])).item()

    def matrix(self, source: int) -> np.ndarray:
        """[truth, label]"""
        classes = np.arange(len(self.pooled))
        return self.batched(np.array(source), classes[:, None], classes)

    def accuracies(self) -> np.ndarray:
        """For each source, the chance that it labels a random item rightly."""
        classes = np.arange(len(self.pooled))
        return self.batched(np.arange(len(self.skill))[:, None], classes, classes) @ self.shares

    @cached_property
    def seen(self) -> np.ndarray:
        """[source, truth]: how many items of each class each source labelled."""
        return np.bincount(self.cells // len(self.pooled), self.counts, self.habit.size).reshape(self.habit.shape)

    @cached_property
    def _scale(self) -> np.ndarray:
        return self.habit @ self.pooled.T + self.habit * self.pooled.diagonal() * (self.skill[:, None] - 1)
