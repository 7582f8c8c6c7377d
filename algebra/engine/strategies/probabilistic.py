"""The strategy for terms with random subterms, which is how classifiers are trained."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.columns import take, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.corpus import Shape
from algebra.engine.draws import is_draw
from algebra.engine.frame import Frame
from algebra.engine.grounding.search import Found
from algebra.engine.ordering import check_ordered
from algebra.engine.quantifying import Quantifying, quantifies_over
from algebra.engine.shape_inference import ShapeInference
from algebra.engine.strategies.dense import best_grounding, memory_needed, opt_of_likelihoods
from algebra.engine.strategies.protocol import Answers, Job, Strategy
from algebra.runtime.budget import Budget

if TYPE_CHECKING:
    from algebra.engine.ragged import Layout

Shapes = list[tuple[Shape, np.ndarray]]  # each with its places in a batch; two lengths may give equal shapes


class Probabilistic(Strategy):
    """The log-probability that a Boolean term meets the goal, or the mean of any other term, for each grounding."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._layouts: dict[ShapeInference, Layout | None] = {}

    def plan(self, rows: np.ndarray) -> np.ndarray:
        costs = np.zeros(len(rows))
        if not any(operator.random for operator in self.algebra.operators.values()):
            return costs
        for shape, places in self.corpus.by_shape(rows):
            if draws := [term for term in shape.scopes if is_draw(self.algebra, term)]:
                make = functools.partial(_expectation_of, self.job)
                self.job.expectations[shape] = (
                    Quantifying(shape, make) if quantifies_over(shape, draws) else make(shape)
                )
                costs[places] = memory_needed(self.corpus, [shape], rows[places])
        return costs

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        shapes = list(self.corpus.by_shape(batch.rows))
        if len(shapes) > 1:
            answered, shapes = self._run_together(batch, shapes)
            yield from answered
        for shape, places in shapes:
            for some, found in best_by_inference(self.job, batch.select(places), shape, smooth):
                yield places[some], found

    def _run_together(self, batch: Batch, shapes: Shapes) -> tuple[list[tuple[np.ndarray, Found]], Shapes]:
        """The answers for the examples that can share one operation, and the examples that remain."""
        from algebra.engine import ragged

        blocks, remaining = [], []
        for shape, places in shapes:
            expectation = self.job.expectations[shape]
            if expectation not in self._layouts:
                self._layouts[expectation] = None if shape.searched else ragged.Layout.of(expectation)
            layout = self._layouts[expectation]
            if layout and (block := ragged.Block.of(batch, places, layout)):
                blocks.append(block)
            else:
                remaining.append((shape, places))
        if len(blocks) < 2:
            return [], shapes
        places, values, is_tied = ragged.log_probs(batch, blocks)
        if is_tied.any():
            tied, untied = places[is_tied], np.flatnonzero(~is_tied)
            remaining += [(shape, tied[some]) for shape, some in self.corpus.by_shape(batch.rows[tied])]
            places, values = places[untied], take(values, untied)
        if not values.requires_grad:  # in training the values stay on their device, and the trainer looks for NaN
            check_ordered(to_numpy(values), batch.rows[places])
        return [(places, Found(values, np.zeros((len(places), 0), np.int64)))], remaining


def best_by_inference(job: Job, batch: Batch, shape: Shape, smooth: float | None) -> Answers:
    """The answers for a batch of one shape, which has an entry in `job.expectations`."""
    expectation = job.expectations[shape]
    opt = opt_of_likelihoods(job.objective) if expectation.is_likelihood else job.objective.opt
    for places, plain, values in expectation.cases(batch, shape):
        yield places, best_grounding(Frame(batch.select(places), plain), values, opt, smooth)


def _expectation_of(job: Job, shape: Shape) -> ShapeInference:
    """The inference for a term that has no draw under a quantifier."""
    from algebra.engine.expectation import Expectation
    from algebra.engine.mixed import MixedExpectation, dependencies

    algebra = job.algebra
    draws = [term for term in shape.scopes if is_draw(algebra, term)]
    is_mixed = not draws or shape.term in dependencies(algebra, shape.term, draws)[1]
    return (MixedExpectation if is_mixed else Expectation)(algebra, shape, draws, job.objective.goal, job.method)
