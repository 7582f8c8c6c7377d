"""The value and best grounding of every example, by the strategy that suits each term."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.columns import Column, is_tensor, join, take, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.calls import Calls, DirectUses
from algebra.engine.corpus import Corpus, groups
from algebra.engine.grounding.search import Found
from algebra.engine.sequences import as_lists
from algebra.engine.strategies.dense import Dense
from algebra.engine.strategies.existential import Existential
from algebra.engine.strategies.probabilistic import Probabilistic
from algebra.engine.strategies.protocol import Answers, Job, Strategy, cut
from algebra.engine.strategies.recursive import Recursive
from algebra.engine.strategies.searched import Searched, Swept
from algebra.engine.strategies.stacked import Stacked
from algebra.errors import InputError, unknown
from algebra.runtime.budget import UNLIMITED, Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Seq

if TYPE_CHECKING:
    from algebra.engine.probability.inference import Inference

# An example goes to the first strategy that takes it, and otherwise to `Dense`. The first two decide what a value
# means, so a new one goes after them.
STRATEGIES: list[type[Strategy]] = [Recursive, Probabilistic, Stacked, Swept, Existential, Searched]
REQUESTS = ("auto", "dense", "search", "sweep")
_CHUNK_CELLS = 1 << 20  # values held at a time, which keeps arrays in the cache
_CHUNK_WITH_NETWORKS = 1 << 14
_CHUNK_INPUTS = 1 << 22  # numbers gathered for networks at a time
_GRACE = 0.5  # seconds that an evaluation gets even if its budget is already spent


class Evaluator:
    """Evaluates one instance on one corpus.

    Attributes:
        expectations: For each shape with a random operator, the inference that gives its values.
    """

    def __init__(
        self, objective: Objective, algebra: Algebra, corpus: Corpus, strategy: str = "auto", method: str = "auto"
    ) -> None:
        if strategy not in REQUESTS:
            raise InputError(unknown("strategy", strategy, REQUESTS))
        self.objective, self.algebra, self.corpus = objective, algebra, corpus
        self.direct = DirectUses(algebra, corpus)
        self.width = max(len(shape.searched) for shape in corpus.shapes)
        job = Job(objective, algebra, corpus, strategy, method)
        self.expectations, self.dense = job.expectations, Dense(job)
        self.strategies = [*(kind(job) for kind in STRATEGIES), self.dense]
        self._strategy_of, self._costs = np.zeros(len(corpus), np.int8), np.zeros(len(corpus))
        rows = np.arange(len(corpus))
        for number, candidate in enumerate(self.strategies):
            if len(rows) and (costs := candidate.plan(rows)).any():
                self._strategy_of[rows], self._costs[rows] = number, costs
                rows = rows[costs == 0]
        self._strategy_of[rows] = len(self.strategies) - 1

    def run(self, rows: np.ndarray | None = None, *, budget: Budget = UNLIMITED, smooth: float | None = None) -> Found:
        """All examples or those at `rows`, in pieces of bounded memory."""
        rows = np.arange(len(self.corpus)) if rows is None else rows
        pieces, with_grace = [], budget.at_least(_GRACE)
        for piece in self.pieces(rows):
            batch = self.batch(piece)
            batch.out_of_time = with_grace.expired
            pieces.append(self.on(batch, budget=budget, smooth=smooth))
        values, positions, exact = zip(*pieces, strict=True)
        return Found(_joined(values), np.concatenate(positions), all(exact))

    def predict(self) -> np.ndarray:
        """The value of each example, of any sort. Sequences are rows of an array, or lists if their lengths differ."""
        self.dense.any_values = True
        values, sort = to_numpy(self.run().values), self.corpus.shapes[0].term.sort
        return as_lists(values, sort) if isinstance(sort, Seq) and values.ndim == 1 else values

    def inferences(self) -> list[Inference]:
        """The plans and estimates that have been chosen so far."""
        return [inference for expectation in self.expectations.values() for inference in expectation.inferences()]

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        """The rows in batches that fit in memory."""
        costs = self._costs[rows]
        if self.direct.uses:
            shares = np.maximum(costs / _CHUNK_WITH_NETWORKS, self.direct.numbers(rows) / _CHUNK_INPUTS)
            costs = np.where(self.direct.repeated(rows), costs, shares * _CHUNK_CELLS)
        return cut(rows, costs, _CHUNK_CELLS)

    def batch(self, rows: np.ndarray, starts: Sequence[int] = (0,), calls: Calls | None = None) -> Batch:
        """The examples at `rows`, once for each start."""
        tiled, calls = np.tile(rows, len(starts)), calls or Calls(self.direct, rows)
        return Batch(self.algebra, self.corpus, self.objective.grounding, calls, tiled, np.repeat(starts, len(rows)))

    def on(self, batch: Batch, *, budget: Budget = UNLIMITED, smooth: float | None = None) -> Found:
        """Evaluate a batch. With `smooth`, a value is `smooth` times the log of the mean of exp(value / smooth)."""
        parts = list(self._answers(batch, budget, smooth))
        positions = np.full((len(batch.rows), self.width), -1)
        for places, found in parts:
            positions[places, : found.positions.shape[1]] = found.positions
        values = _joined([found.values for _, found in parts])
        order = np.concatenate([places for places, _ in parts])
        if (order[1:] < order[:-1]).any():  # even a single answer may list its examples by shape
            values = take(values, np.argsort(order))
        return Found(values, positions, all(found.exact for _, found in parts))

    def _answers(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        left = np.ones(len(batch.rows), bool)
        for number, taken in groups(self._strategy_of[batch.rows]):
            for places, found in self.strategies[number].run(batch.select(taken), budget, smooth):
                left[taken[places]] = False
                yield taken[places], found
        if left.any():
            rest = np.flatnonzero(left)
            for piece in [rest] if batch.out_of_time else cut(rest, self.dense.plan(batch.rows[rest]), _CHUNK_CELLS):
                for places, found in self.dense.run(batch.select(piece), budget, smooth):
                    yield piece[places], found


def _joined(columns: Sequence[Column]) -> Column:
    like = next((column for column in columns if is_tensor(column) and column.is_floating_point()), None)
    if like is None or len(columns) == 1 or len({tuple(column.shape[1:]) for column in columns}) > 1:
        return join(columns)
    from algebra.arrays.tensors import as_tensor

    return join([as_tensor(column, like) for column in columns])
