"""What the evaluator asks of a strategy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.grounding.search import Found
from algebra.engine.shape_inference import ShapeInference
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective

FEW_SHAPES = 8  # with more, Python's time for each shape starts to count
Answers = Iterator[tuple[np.ndarray, Found]]  # places in a batch, each time with what was found for them


@dataclass(frozen=True)
class Job:
    """One instance on one corpus. All strategies of an evaluator share it.

    Attributes:
        requested: The `strategy` that the user asked for.
        method: The `method` of inference that the user asked for.
        expectations: For each shape with a random operator, the inference that gives its values. `plan` adds them.
    """

    objective: Objective
    algebra: Algebra
    corpus: Corpus
    requested: str = "auto"
    method: str = "auto"
    expectations: dict[Shape, ShapeInference] = field(default_factory=dict)


class Strategy(ABC):
    """One way to evaluate examples under one instance."""

    def __init__(self, job: Job) -> None:
        self.job, self.objective, self.algebra, self.corpus = job, job.objective, job.algebra, job.corpus

    @abstractmethod
    def plan(self, rows: np.ndarray) -> np.ndarray:
        """Prepare for the examples that no earlier strategy took. These are all the examples of some shapes.

        Returns:
            For each row, how many values it needs in memory, or 0 to leave it to a later strategy.
        """

    @abstractmethod
    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        """Evaluate examples that `plan` took. For any that it leaves out, every grounding is tried.

        Args:
            batch: `batch.rows` are the examples' numbers in the corpus. A `Frame` gives their subterms' values.
            budget: Once it is spent, a search returns its best so far, marked as not exact.
            smooth: If it is not None, a value is a smooth mean over all groundings, as `Evaluator.on` defines. A
                strategy that finds only the best grounding then yields nothing.
        """


def cut(rows: np.ndarray, costs: np.ndarray, room: int) -> list[np.ndarray]:
    """Consecutive pieces of `rows` that each cost about `room`."""
    return np.split(rows, np.flatnonzero(np.diff(np.floor(costs.cumsum() / room))) + 1)
