"""The strategy for many different terms, each with few examples and few groundings."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus
from algebra.engine.grounding.stack import Stack
from algebra.engine.strategies.protocol import FEW_SHAPES, Answers, Strategy
from algebra.runtime.budget import Budget

_stacks: WeakKeyDictionary[Corpus, Stack] = WeakKeyDictionary()  # the evaluators of one corpus share it


class Stacked(Strategy):
    """All subterms of one depth and one operator share a column, whichever term they are in."""

    def plan(self, rows: np.ndarray) -> np.ndarray:
        networks = any(operator.source is not None or operator.random for operator in self.algebra.operators.values())
        if self.job.requested != "auto" or networks or len(self.corpus.shapes) <= FEW_SHAPES:
            return np.zeros(len(rows))
        if self.corpus not in _stacks:
            _stacks[self.corpus] = Stack(self.corpus)
        cells = _stacks[self.corpus].cells
        return cells[self.corpus.shape_of[rows]] if np.count_nonzero(cells) > FEW_SHAPES else np.zeros(len(rows))

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        if self.corpus.objects and (smooth is not None or batch.out_of_time):
            return
        if found := _stacks[self.corpus].evaluate(batch, self.objective.opt):
            yield np.arange(len(batch.rows)), found
