"""The strategy for terms with predicates."""

from __future__ import annotations

from typing import Any

import numpy as np

from algebra.engine.batches import Batch
from algebra.engine.corpus import Shape
from algebra.engine.frame import Frame
from algebra.engine.strategies.dense import best_grounding, memory_needed, opt_of_likelihoods
from algebra.engine.strategies.protocol import Answers, Strategy
from algebra.runtime.budget import Budget
from algebra.syntax.rules import predicates_in, symbols_behind
from algebra.syntax.symbols import BuiltIn

_GROUND_RULES = 1 << 12  # values for each example; the true number shows only when the rules are grounded


class Recursive(Strategy):
    """Rules over classifiers are compiled. Any others are left to the frame, which tries every grounding."""

    expectations: dict[Shape, Any]  # the evaluator's
    method: str  # of inference

    def plan(self, rows: np.ndarray) -> np.ndarray:
        algebra, costs = self.algebra, np.zeros(len(rows))
        if algebra.program:
            for shape, places in self.corpus.by_shape(rows):
                if predicates_in(shape.term):
                    costs[places] = _GROUND_RULES + memory_needed(self.corpus, [shape], rows[places])
                    names = [s.name for s in symbols_behind(algebra.program, shape.term) if not isinstance(s, BuiltIn)]
                    if any(algebra.operators[name].random for name in names if name in algebra.operators):
                        from algebra.engine.rule_expectation import RuleExpectation

                        self.expectations[shape] = RuleExpectation(algebra, shape, self.objective.goal, self.method)
        return costs

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        for shape, places in self.corpus.by_shape(batch.rows):
            if expectation := self.expectations.get(shape):
                opt = opt_of_likelihoods(self.objective) if expectation.is_likelihood else self.objective.opt
                yield places, best_grounding(Frame(batch.select(places), shape), expectation, opt, smooth)
