"""What is known of each source: how likely it is to give each label when the truth is each class."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_PIECE = 1 << 22  # pairs of a label and a class that are worked out at once
_CERTAIN = 1e9  # labels' worth, beside which the prior is nothing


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
            counted = np.bincount(self.cells, self.counts, self.habit.size * classes)[cell]
        else:
            order, counted = np.argsort(cell, axis=None), np.empty(cell.shape)  # sorted keys are found far sooner
            wanted = cell.take(order)
            place = np.searchsorted(self.cells, wanted).clip(max=len(self.cells) - 1)
            counted.put(order, np.where(self.cells[place] == wanted, self.counts[place], 0))
        expected = self.pooled[truth, label] * self.habit[source, label]
        expected = expected * np.where(truth == label, self.skill[source], 1) / self._scale.ravel()[row]
        return (counted + self.strength * expected) / (self.seen.ravel()[row] + self.strength)

    def matrix(self, source: int) -> np.ndarray:
        """The source's confusion matrix `[truth, label]`."""
        classes = np.arange(len(self.pooled))
        return self.batched(np.array(source), classes[:, None], classes)

    def evidence(self, item: np.ndarray, source: np.ndarray, label: np.ndarray, items: int = 0) -> np.ndarray:
        """`[item, truth]`: the log-probability of all of an item's labels. There are at least `items` rows."""
        classes = np.arange(len(self.pooled))
        total = np.zeros((max(items, item.max(initial=-1) + 1), len(classes)))
        for part in np.array_split(np.arange(len(item)), math.ceil(len(item) * len(classes) / _PIECE) or 1):
            np.add.at(total, item[part], self.log(source[part, None], classes, label[part, None]))
        return total

    def log(self, source: np.ndarray, truth: np.ndarray, label: np.ndarray) -> np.ndarray:
        """The logarithm of `batched`, from a table if that has no more entries than are asked for in all classes."""
        classes = len(self.pooled)
        if self.habit.size > source.size or self.habit.size * classes > _PIECE:
            return np.log(self.batched(source, truth, label))
        return self._logs.take(truth * classes + (source * classes**2 + label))

    @cached_property
    def _logs(self) -> np.ndarray:
        return np.log(self.batched(*np.ogrid[: len(self.skill), : len(self.pooled), : len(self.pooled)]))

    def with_newcomer(self) -> Confusions:
        """These sources and a last one of which nothing is known, so that it is taken to be like the crowd."""
        return replace(self, habit=np.vstack([self.habit, np.ones(len(self.pooled))]), skill=np.append(self.skill, 1))

    def with_matrices(self, sources: np.ndarray, matrices: np.ndarray) -> Confusions:
        """The same, but some sources have the `matrices [source, truth, label]`."""
        size = matrices[0].size
        kept = ~np.isin(self.cells // size, sources)
        cells = np.append(self.cells[kept], sources[:, None] * size + np.arange(size))
        order = np.argsort(cells, kind="stable")
        return replace(self, cells=cells[order], counts=np.append(self.counts[kept], _CERTAIN * matrices)[order])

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


def log_sum(scores: np.ndarray) -> np.ndarray:
    """The logarithm of each row's sum, from the logarithms of its entries."""
    most = scores.max(axis=1)
    return most + np.log(np.exp(scores - most[:, None]).sum(axis=1))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from the logarithms of each row."""
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)
