"""Terms with random subterms on a batch: the log-probability of a Boolean term, the mean of any other."""

import functools
from collections.abc import Sequence

import numpy as np
import torch

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import has_gradient, join, take, to_numpy
from algebra.engine.batches import Cells
from algebra.engine.corpus import Shape, groups
from algebra.engine.draws import Draws
from algebra.engine.frame import Frame
from algebra.engine.probability.estimates.estimate import Estimate
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.methods import choose
from algebra.engine.probability.plan import Plan
from algebra.engine.probability.planner import exact_plan
from algebra.engine.shape_inference import ShapeInference
from algebra.engine.ties import Ties
from algebra.errors import InputError, LimitError
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Term

_REMEMBERED = 256  # values of a known argument
_MOST_PATTERNS = 8  # of ties, that get plans of their own
_EFFORT = 0.02  # the share of the limits that such a plan may use


class Expectation(ShapeInference):
    """Inference for one shape. A method is chosen again only when a known argument shows a new value."""

    def __init__(self, algebra: Algebra, shape: Shape, draws: Sequence[Term], goal: str, method: str = "auto") -> None:
        super().__init__(shape)
        self.algebra, self.draws, self.method = algebra, draws, method
        self.term = ~shape.term if self.is_likelihood and goal == "min" else shape.term
        self.inference: Inference | None = None
        self._met: dict[Term, np.ndarray] = {}
        self.layout = Draws(draws)
        self.ties = Ties(self.layout)
        self._by_ties: dict[tuple[int, ...], Expectation] = {}

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        """A value for each of the `kept` cells. For a Boolean term: the log-probability that it meets the goal."""
        result, inference = self.log_prob(frame, cells, kept), self.inference
        assert inference
        if inference.outcomes is None:
            return result
        try:
            return result.exp() @ result.new_tensor(inference.outcomes.astype(float))
        except (TypeError, ValueError):
            raise InputError(f"{self.term!r} is neither a truth value nor a number; compare it with `equal`") from None

    def log_prob(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        """`[kept cells]` for a Boolean term, and `[kept cells, outcomes]` for any other."""
        inference, logits, known = self.prepare(frame, cells, kept)
        if isinstance(inference, Estimate):
            return inference.answer(
                logits, self.ties.merged_by(inference, known, self.ties.leaders(frame, cells, kept))
            )
        leaders = None
        if isinstance(inference, Plan) and self.ties.matter(inference.products):
            leaders = self.ties.leaders(frame, cells, kept)
        if leaders is None:
            return inference.answer(logits, known)
        assert isinstance(inference, Plan)

        def run(fixed: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
            return inference.answer(fixed, {term: take(column, rows) for term, column in known.items()})

        merged = self._with_merged_draws(frame, cells, kept, logits, leaders, inference.products)
        for rows, _ in merged:
            leaders[rows] = -1
        result = self.ties.log_prob(logits, leaders, inference.products, run)
        for rows, values in merged:
            result = result.index_copy(0, torch.as_tensor(rows, device=result.device), values.to(result))
        if self.ties.has_ignored and self.method == "exact":
            raise LimitError(f"an example of {self.term!r} repeats too many instances for exact inference")
        return result

    @property
    def ignores_ties(self) -> bool:
        return self.ties.has_ignored

    def inferences(self) -> list[Inference]:
        return [self.inference] if self.inference else []

    def _with_merged_draws(
        self, frame: Frame, cells: Cells, kept: np.ndarray, logits: torch.Tensor, leaders: np.ndarray, products: int
    ) -> list[tuple[np.ndarray, torch.Tensor]]:
        """Rows whose ties are too costly, with their log-probabilities under a term that has one draw for each tie."""
        costly = np.flatnonzero(self.ties.too_costly(leaders, products))
        if not len(costly) or self.ties.has_ignored or not self.is_likelihood or self.layout.parents:
            return []
        alike = [costly[places] for _, places in groups(distinct_rows(list(leaders[costly].T + 1), len(costly))[1])]
        patterns = [tuple(leaders[rows[0]].tolist()) for rows in alike]
        if self.method != "exact" and len({*self._by_ties, *patterns}) > _MOST_PATTERNS:
            return []
        found = []
        for rows, pattern in zip(alike, patterns, strict=True):
            if pattern not in self._by_ties:
                same = {draw: self.draws[first] for draw, first in zip(self.draws, pattern, strict=True) if first >= 0}
                shape = Shape(self.term.substitute(same), ())
                self._by_ties[pattern] = _Merged(self.algebra, shape, self.draws, "max", self.method)
            try:
                inference, known = self._by_ties[pattern].chosen(frame, cells, kept[rows])
            except LimitError:
                return []
            found.append((rows, inference.answer(take(logits, rows), known)))
        return found

    def prepare(self, frame: Frame, cells: Cells, kept: np.ndarray) -> tuple[Inference, torch.Tensor, Known]:
        """The method for the `kept` cells, and the two arguments of its questions."""
        inference, known = self.chosen(frame, cells, kept)
        return inference, self.layout.logits(frame, cells, kept), known

    def chosen(self, frame: Frame, cells: Cells, kept: np.ndarray) -> tuple[Inference, Known]:
        """The method for the `kept` cells, and the columns that it reads."""

        @functools.cache
        def column_of(term: Term) -> np.ndarray:
            column = frame.at(term, cells).at(kept).gather()
            if has_gradient(column):
                raise InputError(f"{term!r} has a gradient, which inference over the classifiers beside it would lose")
            return to_numpy(column)

        def reach(term: Term) -> np.ndarray:
            values, before = distinct(column_of(term))[0], self._met.get(term)
            if before is not None and len(before) <= _REMEMBERED:  # past that, plan for each batch alone
                values = distinct(join([before, values]))[0]
            self._met[term] = values
            return values

        inference = self.inference
        if inference is not None and inference.is_stale():
            self.algebra.forget()
            inference = None
        if inference is None or not inference.covers({term: column_of(term) for term in inference.known}):
            query = Query(
                self.algebra,
                self.term,
                self.draws,
                reach,
                outcomes=not self.is_likelihood,
                compiled=self.compiled,
                training=True,
            )
            inference = self.inference = self._choose(query)
        return inference, {term: column_of(term) for term in inference.known}

    def _choose(self, query: Query) -> Inference:
        return choose(query, self.method)


class _Merged(Expectation):
    """The inference for one pattern of ties. Unless exactness is asked for, it takes only a plan that is found fast."""

    def _choose(self, query: Query) -> Inference:
        if self.method == "exact":
            return super()._choose(query)
        plan = exact_plan(query, _EFFORT)
        plan.watch()
        return plan
