"""Terms with random subterms on a batch: the log-probability of a Boolean term, the mean of any other."""

import functools
from collections.abc import Sequence

import numpy as np
import torch

from algebra.arrays.codes import distinct
from algebra.arrays.columns import is_tensor, join, take, to_numpy
from algebra.engine.batches import Cells
from algebra.engine.corpus import Shape
from algebra.engine.draws import Draws
from algebra.engine.frame import Frame
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.methods import choose
from algebra.engine.probability.plan import Plan
from algebra.engine.ties import Ties
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Term

_REMEMBERED = 256  # values of a known argument


class Expectation:
    """Inference for one shape. A method is chosen again only when a known argument shows a new value."""

    def __init__(self, algebra: Algebra, shape: Shape, draws: Sequence[Term], goal: str, method: str = "auto") -> None:
        self.algebra, self.draws, self.method = algebra, draws, method
        self.is_likelihood = shape.term.sort.fits(Bool)
        self.term = ~shape.term if self.is_likelihood and goal == "min" else shape.term
        self.inference: Inference | None = None
        self.compiled = True  # whether kernels may be used
        self._met: dict[Term, np.ndarray] = {}
        self.layout = Draws(draws)
        self.ties = Ties(self.layout)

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
        leaders = self.ties.leaders(frame, cells, kept, inference.products) if isinstance(inference, Plan) else None
        if leaders is None:
            return inference.answer(logits, known)

        def run(fixed: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
            return inference.answer(fixed, {term: take(column, rows) for term, column in known.items()})

        return self.ties.log_prob(logits, leaders, run)

    def prepare(self, frame: Frame, cells: Cells, kept: np.ndarray) -> tuple[Inference, torch.Tensor, Known]:
        """The method for the `kept` cells, and the two arguments of its questions."""

        @functools.cache
        def column_of(term: Term) -> np.ndarray:
            column = frame.at(term, cells).at(kept).gather()
            if is_tensor(column) and column.requires_grad:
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
            inference = self.inference = choose(query, self.method)
        logits = self.layout.logits(frame, cells, kept)
        return inference, logits, {term: column_of(term) for term in inference.known}
