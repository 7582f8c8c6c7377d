"""Terms with random subterms on a batch: the log-probability of a Boolean term, the mean of any other."""

import functools
import itertools
from typing import Any

import numpy as np
import torch

from algebra.arrays.codes import distinct
from algebra.arrays.columns import as_column, is_tensor, join, take, to_numpy
from algebra.engine.calls import Source, source_of
from algebra.engine.corpus import Shape, Value
from algebra.engine.frame import Cells, Frame
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.probability.methods import choose
from algebra.engine.probability.nodes import Input
from algebra.errors import InputError
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool
from algebra.syntax.terms import Apply, Symbol, Term

_REMEMBERED = 256  # values of a known argument


class Expectation:
    """Inference for one shape. A method is chosen again only when a known argument shows a new value."""

    def __init__(self, algebra: Algebra, shape: Shape, draws: list[Term], goal: str, method: str = "auto") -> None:
        self.algebra, self.draws, self.method = algebra, draws, method
        self.is_likelihood = shape.term.sort.fits(Bool)
        self.term = ~shape.term if self.is_likelihood and goal == "min" else shape.term
        self.inference: Inference | None = None
        self._met: dict[Term, np.ndarray] = {}
        # A network on a pinned variable has already run. A bag has many such, so they skip the walk of the term.
        pinned = set(shape.pinned)
        self._direct: dict[Term, tuple[Source, Symbol, Any]] = {
            term: (source, term.symbol, term.args[0])
            for term in draws
            if isinstance(term, Apply) and len(term.args) == 1 and term.args[0] in pinned
            if (source := source_of(algebra, term))
        }

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        """A value for each of the `kept` cells. For a Boolean term: the log-probability that it meets the goal."""
        inference, logits, known = self.prepare(frame, cells, kept)
        result = inference.answer(logits, known)
        if inference.outcomes is None:
            return result
        try:
            return result.exp() @ result.new_tensor(inference.outcomes.astype(float))
        except (TypeError, ValueError):
            raise InputError(f"{self.term!r} is neither a truth value nor a number; compare it with `equal`") from None

    def prepare(self, frame: Frame, cells: Cells, kept: np.ndarray) -> tuple[Inference, torch.Tensor, Known]:
        """The method for the `kept` cells, and the two arguments of its questions."""

        @functools.cache
        def column_of(term: Term) -> np.ndarray:
            column = frame.at(term, cells).at(kept).gather()
            if is_tensor(column) and column.requires_grad:
                raise InputError(
                    f"{term!r} is a network's continuous output, and cannot meet a network with a finite result sort "
                    "in one term; give both holes finite result sorts, or neither"
                )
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
            query = Query(self.algebra, self.term, self.draws, reach, outcomes=not self.is_likelihood)
            inference = self.inference = choose(query, self.method)
        logits = self._all_logits(inference.query.inputs, frame, cells, kept)
        return inference, logits, {term: column_of(term) for term in inference.known}

    def _all_logits(self, inputs: list[Input], frame: Frame, cells: Cells, kept: np.ndarray) -> torch.Tensor:
        batch, owner = frame.batch, cells.owner[kept]
        rows, starts = batch.rows[owner], batch.starts[owner]
        drawn = []
        for node in inputs:
            if direct := self._direct.get(node.term):
                source, symbol, variable = direct
                drawn.append(batch.calls(source, symbol, [batch.corpus.pins[variable].at(rows)], starts))
            else:
                drawn.append(self._logits(frame, node, cells, kept))
        # Draws from one network call are gathered together, so that their gradients are scattered once.
        runs = [list(run) for _, run in itertools.groupby(drawn, key=lambda value: id(value.data))]
        parts = [take(run[0].data, np.concatenate([_rows(v, len(kept)) for v in run], axis=1).ravel()) for run in runs]
        parts = [part.reshape(len(kept), -1) for part in parts]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def _logits(self, frame: Frame, node: Input, cells: Cells, kept: np.ndarray) -> Value:
        term = node.term
        if not node.args:
            return frame.at(term, cells).at(kept)
        assert isinstance(term, Apply)
        tuples = np.indices([len(carrier) for carrier in node.carriers]).reshape(len(node.carriers), -1)
        repeated = kept.repeat(tuples.shape[1])
        random = (Value(as_column(c), np.tile(t, len(kept))) for c, t in zip(node.carriers, tuples, strict=True))
        args = [next(random) if arg in node.parents else frame.at(arg, cells).at(repeated) for arg in term.args]
        return frame.call(term, args, cells.owner[repeated])


def _rows(value: Value, length: int) -> np.ndarray:
    assert value.index is not None
    return value.index.reshape(length, -1)
