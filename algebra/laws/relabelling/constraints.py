"""The tuples of labels on which a relabelling must change nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import Column
from algebra.errors import LimitError
from algebra.laws.coder import classes_of
from algebra.laws.relabelling.shapes import Shape
from algebra.syntax.terms import Var

_MAX_CELLS = 1 << 22
_SAMPLED = 200  # tuples for each label, where there are too many to list


class Constraint:
    """Rows of labels `[n, slots]`, each in one of the `contexts`, with the outcome that each must keep.

    `table` gives every tuple a number for its outcomes in all contexts, if there are few enough of them.
    """

    def __init__(self, shape: Shape, context: Mapping[Var, Coded], contexts: int) -> None:
        self.shape, self.context, self.contexts = shape, context, contexts
        self.table = self._table()
        self.complete = False  # whether the rows are all tuples
        self.ranges: Mapping[Var, Column] | None = None  # set if the rows are only a sample of all tuples
        self.labels = self.places = self.expected = np.zeros(0, np.int64)

    @classmethod
    def seen(cls, shape: Shape, labels: np.ndarray, context: Mapping[Var, Coded]) -> Constraint:
        """Row i in the context that row i of `context` gives."""
        sample, places = distinct_rows([classes_of(coded, {}) + 1 for coded in context.values()], len(labels))
        distinct = {variable: Coded(coded.values, coded.codes[sample], False) for variable, coded in context.items()}
        return cls(shape, distinct, len(sample))._on(labels, places)

    @classmethod
    def across(cls, shape: Shape, ranges: Mapping[Var, Column], labels: np.ndarray | None) -> Constraint:
        """The rows of `labels`, or else all tuples, in every context that the variables' `ranges` allow."""
        sizes = [len(column) for column in ranges.values()]
        contexts = math.prod(sizes)
        if contexts * (1 if labels is None else len(labels)) > _MAX_CELLS:
            raise LimitError(f"{', '.join(map(str, ranges))} take too many values together; give fewer in `values`")
        grid = np.indices(sizes).reshape(len(sizes), contexts)
        made = cls(shape, {v: Coded(ranges[v], codes) for v, codes in zip(ranges, grid, strict=True)}, contexts)
        if labels is not None:
            return made._on(np.repeat(labels, contexts, axis=0), np.tile(np.arange(contexts), len(labels)))
        rng = np.random.default_rng(0)
        if made.table is None:
            made.ranges, labels = ranges, _sample(len(shape.labels), len(shape.slots), rng)
            return made._on(labels, rng.integers(contexts, size=len(labels)))
        made.complete, order = True, rng.permutation(made.table.size)
        kind = np.min_scalar_type(len(shape.labels))
        made.labels = np.indices(made.table.shape, kind).reshape(made.table.ndim, -1).T[order]
        made.expected = made.table.ravel()[order]
        return made

    def kept(self, images: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each map, given as its images `[maps, rows, slots]` of these rows: whether it keeps them all."""
        labels = list(np.moveaxis(images, -1, 0))
        if self.complete and self.table is not None:
            return (self.table[tuple(labels)] == self.expected[rows]).all(axis=1)
        return (self._outcome(labels, self.places[rows]) == self.expected[rows]).all(axis=1)

    def confirms(self, h: np.ndarray) -> bool:
        """Whether a map that keeps the rows keeps the tuples that were not sampled, too."""
        if self.ranges is None or (h == np.arange(len(h))).all():
            return True
        before, after = classes_of(self.shape.pairs(self.shape.term, h, self.ranges), {})
        if (before != after).any() and not self.shape.is_tree:
            raise LimitError(f"{self.shape.term!r} has too many tuples to try them all; count on those seen")
        return bool((before == after).all())

    def _on(self, labels: np.ndarray, places: np.ndarray) -> Constraint:
        rows = np.random.default_rng(0).permutation(distinct_rows([*labels.T, places], len(labels))[0])
        self.labels, self.places = labels[rows], places[rows]
        self.expected = self._outcome(list(self.labels.T), self.places)
        return self

    def _outcome(self, labels: Sequence[np.ndarray], places: np.ndarray) -> np.ndarray:
        context = {v: Coded(coded.values, coded.codes[places], coded.lasting) for v, coded in self.context.items()}
        return self.shape.outcome(labels, context)

    def _table(self) -> np.ndarray | None:
        sizes = [len(self.shape.labels)] * len(self.shape.slots)
        if math.prod(sizes) * self.contexts > _MAX_CELLS or len(sizes) > 30:
            return None
        places, *labels = np.ix_(*map(np.arange, [self.contexts, *sizes]))
        outcomes = np.broadcast_to(self._outcome(labels, places), [self.contexts, *sizes]).reshape(self.contexts, -1)
        return distinct_rows([*(outcomes + 1)], outcomes.shape[1])[1].reshape(sizes)


def _sample(size: int, slots: int, rng: np.random.Generator) -> np.ndarray:
    """For each label, tuples of it and of two before it, so that a search can use them early."""
    last = np.repeat(np.arange(size), _SAMPLED)[:, None]
    first, second = rng.integers(last + 1, size=(2, len(last), 1))
    shares = rng.choice([0, 1 / slots, 0.5, 1], size=(2, len(last), 1))
    chosen = rng.random((2, len(last), slots)) < shares
    return np.where(chosen[0], last, np.where(chosen[1], first, second))
