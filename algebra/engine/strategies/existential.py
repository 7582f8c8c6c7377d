"""Terms such as `~exists x. exists y. ...`, whose leading variables can be searched as if they were free."""

from __future__ import annotations

import copy
import dataclasses

import numpy as np

from algebra.arrays.columns import Column, is_tensor, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.grounding.search import Found
from algebra.engine.strategies.dense import tuples_of
from algebra.engine.strategies.protocol import Answers, Job, Strategy
from algebra.engine.strategies.searched import Searched
from algebra.runtime.budget import Budget
from algebra.semantics.objective import Objective
from algebra.syntax.connectives import NOT
from algebra.syntax.sorts import Truth
from algebra.syntax.terms import Apply, Quantified

_FEW = 1 << 12  # tuples of objects; up to here trying each is as fast


class Existential(Strategy):
    """The greatest truth of the body over all groundings, by branch and bound, and perhaps its negation."""

    def plan(self, rows: np.ndarray) -> np.ndarray:
        corpus, costs, taken = self.corpus, np.zeros(len(rows)), np.zeros(len(rows), bool)
        if self.job.requested == "dense" or not corpus.objects:
            return costs
        self._opened, self._negated = copy.copy(corpus), np.zeros(len(corpus.shapes), int)
        self._opened.shapes = list(corpus.shapes)
        for shape, places in corpus.by_shape(rows):
            if (found := _opened(shape)) and _is_worth_searching(corpus, found[0], rows[places]):
                number = corpus.shape_of[rows[places[0]]]
                self._opened.shapes[number], self._negated[number] = found
                taken[places] = True
        if taken.any():
            self._search = Searched(Job(Objective(self.algebra, grounding="any"), self.algebra, self._opened, "search"))
            costs[taken] = self._search.plan(rows[taken])
        return costs

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        opened = dataclasses.replace(batch, corpus=self._opened, grounding="any")
        for places, (values, _, exact) in self._search.run(opened, budget, None):  # a quantifier is never smoothed
            negated = self._negated[self.corpus.shape_of[batch.rows[places]]]
            yield places, Found(_complemented(values, negated), np.zeros((len(places), 0), int), exact)


def _complemented(values: Column, negated: np.ndarray) -> Column:
    """`1 - value` in the rows where `negated` is 1, and the value itself where it is 0."""
    if is_tensor(values):
        return values.new_tensor(negated) + values.new_tensor(1 - 2 * negated) * values
    ones = negated.astype(values.dtype)
    return ones + (1 - 2 * ones) * to_numpy(values)


def _opened(shape: Shape) -> tuple[Shape, bool] | None:
    """The body under the leading quantifiers, with their variables searched, and whether the whole is negated."""
    term, bound = shape.term, []
    if shape.searched or term.sort != Truth:
        return None
    negated = isinstance(term, Apply) and term.symbol == NOT
    body = term.args[0] if negated else term
    while isinstance(body, Quantified) and body.quantifier == "exists":
        bound.append(body.variable)
        (body,) = body.args
    searched = tuple(variable for variable in body.variables if variable in bound)
    return (Shape(body, searched), negated) if len(searched) == len(bound) > 1 else None


def _is_worth_searching(corpus: Corpus, shape: Shape, rows: np.ndarray) -> bool:
    tuples = tuples_of(corpus, shape.searched, rows)
    return bool(tuples.min() > 0 and tuples.max() > _FEW)
