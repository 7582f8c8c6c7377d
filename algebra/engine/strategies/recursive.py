"""The strategy for terms with predicates."""

from __future__ import annotations

import numpy as np

from algebra.engine.batches import Batch
from algebra.engine.corpus import Shape
from algebra.engine.strategies.dense import memory_needed
from algebra.engine.strategies.probabilistic import best_by_inference
from algebra.engine.strategies.protocol import Answers, Strategy
from algebra.runtime.budget import Budget
from algebra.syntax.rules import predicates_in, symbols_behind
from algebra.syntax.symbols import BuiltIn

_GROUND_RULES = 1 << 12  # values for each example; the true number shows only when the rules are grounded


class Recursive(Strategy):
    """Rules over classifiers are compiled. Any others are left to the frame, which tries every grounding."""

    def plan(self, rows: np.ndarray) -> np.ndarray:
        job, costs = self.job, np.zeros(len(rows))
        if not self.algebra.program:
            return costs
        for shape, places in self.corpus.by_shape(rows):
            if predicates_in(shape.term):
                costs[places] = _GROUND_RULES + memory_needed(self.corpus, [shape], rows[places])
                if self._is_random(shape):
                    from algebra.engine.rule_expectation import RuleExpectation

                    job.expectations[shape] = RuleExpectation(job.algebra, shape, job.objective.goal, job.method)
        return costs

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        for shape, places in self.corpus.by_shape(batch.rows):
            if shape in self.job.expectations:
                for some, found in best_by_inference(self.job, batch.select(places), shape, smooth):
                    yield places[some], found

    def _is_random(self, shape: Shape) -> bool:
        """Whether the term, or a rule that it needs, has a random operator."""
        operators = self.algebra.operators
        names = [s.name for s in symbols_behind(self.algebra.program, shape.term) if not isinstance(s, BuiltIn)]
        return any(operators[name].random for name in names if name in operators)
