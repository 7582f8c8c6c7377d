"""What the evaluator asks of a strategy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus
from algebra.engine.grounding.search import Found
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective

FEW_SHAPES = 8  # with more, Python's time for each shape starts to count
Answers = Iterator[tuple[np.ndarray, Found]]  # places in a batch, each time with what was found for them


class Strategy(ABC):
    """One way to evaluate examples under one instance.

    Attributes:
        requested: The `strategy` that the user asked for, which is usually "auto".
    """

    def __init__(self, objective: Objective, algebra: Algebra, corpus: Corpus, requested: str) -> None:
        self.objective, self.algebra, self.corpus, self.requested = objective, algebra, corpus, requested

    @abstractmethod
    def plan(self, rows: np.ndarray) -> np.ndarray:
        """Prepare for the examples that no earlier strategy took. These are all the examples of some shapes.

        Returns:
            For each row, how many values it needs in memory, or 0 to leave it to a later strategy.
        """

    @abstractmethod
    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        """Evaluate examples that `plan` took. For any that it leaves out, every grounding is tried."""


def cut(rows: np.ndarray, costs: np.ndarray, room: int) -> list[np.ndarray]:
    """Consecutive pieces of `rows` that each cost about `room`."""
    return np.split(rows, np.flatnonzero(np.diff(np.floor(costs.cumsum() / room))) + 1)
