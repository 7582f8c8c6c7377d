"""The strategy for many different terms with nothing to search."""

from __future__ import annotations

import numpy as np

from algebra.engine.frame import Batch
from algebra.engine.grounding.search import Found
from algebra.engine.levels import Levels, levels_of
from algebra.engine.strategies.protocol import Answers, Strategy


class Levelled(Strategy):
    """All subterms of one depth and one operator share a column, whichever term they are in."""

    levels: Levels | None = None

    def plan(self, rows: np.ndarray) -> np.ndarray:
        networks = any(operator.source is not None or operator.random for operator in self.algebra.operators.values())
        self.levels = levels_of(self.corpus) if self.requested == "auto" and not networks else None
        return self.levels.sizes[self.corpus.shape_of[rows]] if self.levels else np.zeros(len(rows))

    def run(self, batch: Batch, deadline: float, smooth: float | None) -> Answers:
        values = self.levels.values(batch) if self.levels else None
        if values is not None:
            yield np.arange(len(batch.rows)), Found(values, np.zeros((len(batch.rows), 0), np.int64))
