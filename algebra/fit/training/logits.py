"""The logits of a term's classifiers, and losses that are written on those in place of the term's probability."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from algebra.engine.calls import Calls
from algebra.engine.corpus import Shape
from algebra.engine.draws import Draws
from algebra.engine.evaluator import Evaluator
from algebra.engine.frame import Frame
from algebra.errors import InputError
from algebra.fit.labels import predictions_in
from algebra.fit.training.losses import CorpusLoss, Losses
from algebra.syntax.terms import Term


def read_logits(
    evaluator: Evaluator,
    shape: Shape,
    predictions: Sequence[Term],
    rows: np.ndarray,
    starts: int = 1,
    calls: Calls | None = None,
) -> tuple[torch.Tensor, ...]:
    """For each prediction its logits `[starts, rows, labels]`, on examples of one shape, under the living starts."""
    frame = Frame(evaluator.batch(rows, range(starts), calls), shape)
    logits = torch.as_tensor(Draws(predictions).logits(frame, frame.cells(()), np.arange(starts * len(rows))))
    return logits.view(starts, len(rows), -1).split([len(term.sort.carrier) for term in predictions], dim=2)


class LogitLoss(nn.Module):
    """A loss on what the classifiers say, for `Task.fit(loss=...)`. Its own parameters train with the holes, in place.

    A subclass defines `forward(logits, rows)`, which gives a loss `[B]` for examples of one term. `rows` has their
    numbers, and `logits` has a tensor `[B, labels]` for each prediction in the term, from left to right. Validation
    examples are still scored by the probability that their terms hold.

    >>> from algebra import Algebra, Bool, Examples, Neural, Sort, Task, Var
    >>> class Hinge(LogitLoss):
    ...     def forward(self, logits, rows):
    ...         return (1 + logits[0][:, 0] - logits[0][:, 1]).relu()
    >>> algebra, x = Algebra(), Var("x", Sort("Point"))
    >>> good = algebra.hole("good", [x.sort], Bool, Neural(nn.Linear(1, 2)))
    >>> Task(algebra).fit(Examples(good(x), {x: [0.0, 1.0]}), loss=Hinge(), epochs=20, learning_rate=0.3).value
    1.0
    """


class OnLogits(CorpusLoss):
    """The loss of a corpus under a `LogitLoss`. It needs no inference."""

    def __call__(
        self,
        rows: np.ndarray,
        candidates: Sequence[int],
        smooth: float | None = None,
        factors: np.ndarray | None = None,
    ) -> Losses:
        assert isinstance(self.custom, LogitLoss)
        if len(self.evaluators) > 1:
            raise InputError("a LogitLoss sees no operator, so it cannot choose among the candidates for one")
        evaluator, parts, order = self.evaluators[0], [], []
        calls = Calls(evaluator.direct, rows)
        for shape, places in self.corpus.by_shape(rows):
            predictions, some = predictions_in(self.task.algebra, shape.term), rows[places]
            if shape.sorts or not predictions:
                raise InputError(f"a LogitLoss needs terms over classifiers of pinned variables, unlike {shape.term!r}")
            by_start = zip(*read_logits(evaluator, shape, predictions, some, len(candidates), calls), strict=True)
            parts.append(torch.stack([self.custom(list(logits), some) for logits in by_start]))
            order.append(places)
            if parts[-1].shape[1:] != some.shape:
                raise InputError(f"a LogitLoss must give a loss for each example, not {list(parts[-1].shape[1:])}")
        weighted = each = torch.cat(parts, dim=1)[:, np.argsort(np.concatenate(order)).tolist()]
        for column in (None if self.weights is None else self.weights[rows], factors):
            weighted = weighted if column is None else weighted * weighted.new_tensor(column)
        return Losses(weighted.mean(1), each, None, None)
