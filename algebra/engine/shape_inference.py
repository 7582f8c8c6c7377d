"""What the evaluator and the trainer ask of the inference for a term with random subterms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.columns import Column
from algebra.engine.batches import Batch, Cells
from algebra.engine.corpus import Shape
from algebra.engine.frame import Frame
from algebra.syntax.sorts import Bool
from algebra.typing import IntArray

if TYPE_CHECKING:
    from algebra.engine.probability.inference import Inference


class ShapeInference:
    """For one shape: the log-probability that a Boolean term meets the goal, or the mean of any other term.

    A subclass defines `__call__`, or else `cases` if it hands its examples on to others.

    Attributes:
        is_likelihood: Whether the term is Boolean, so that its values are log-probabilities.
        compiled: Whether kernels may be used.
    """

    def __init__(self, shape: Shape) -> None:
        self.is_likelihood, self.compiled = shape.term.sort.fits(Bool), True

    def __call__(self, frame: Frame, cells: Cells, kept: np.ndarray) -> Column:
        """A value for each of the `kept` cells."""
        raise NotImplementedError

    def cases(self, batch: Batch, shape: Shape) -> Iterator[tuple[IntArray, Shape, ShapeInference]]:
        """Places in the batch, each time with the shape on which to evaluate them and the inference to call."""
        yield np.arange(len(batch.rows)), shape, self

    @property
    def inner(self) -> Sequence[ShapeInference]:
        """The inferences that this one is made of."""
        return ()

    @property
    def ignores_ties(self) -> bool:
        """Whether a repeated instance has counted as two independent ones."""
        return any(inner.ignores_ties for inner in self.inner)

    def inferences(self) -> list[Inference]:
        """The plans and estimates that it has chosen so far."""
        return [inference for inner in self.inner for inference in inner.inferences()]
