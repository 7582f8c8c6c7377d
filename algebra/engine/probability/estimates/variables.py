"""The draws of a query as independent variables, with their distributions in one padded array."""

import math
from collections.abc import Sequence

import numpy as np

from algebra.arrays.codes import spread
from algebra.engine.probability.nodes import Input
from algebra.errors import InputError
from algebra.typing import FloatArray, IntArray


class Variables:
    """A draw with random arguments is one variable for each tuple of their values, and an assignment reads one.

    Arrays of distributions are `[rows, variables, values]`, and arrays of assignments `[rows, samples, variables]`.

    Attributes:
        first: The number of each draw's first variable.
        sizes: How many values each variable has.
    """

    def __init__(self, inputs: Sequence[Input]) -> None:
        counts = np.array([math.prod(map(len, node.carriers)) for node in inputs], np.int64)
        self.first = counts.cumsum() - counts
        self.sizes = np.array([len(node.values) for node in inputs], np.int64).repeat(counts)
        self.are_draws = len(self.sizes) == len(inputs)
        self._variable, self._position = spread(self.sizes)  # of each logit

    def __len__(self) -> int:
        return len(self.sizes)

    def log_priors(self, logits: FloatArray) -> np.ndarray:
        """Normalised and in float64, from logits `[rows, W]`. Padding is minus infinity."""
        if len(invalid := np.flatnonzero(~(logits < np.inf).all(axis=1))):
            raise InputError(f"row {invalid[0]}: the logits hold NaN or plus infinity")
        padded = np.full((len(logits), len(self), self.sizes.max(initial=1)), -np.inf)
        padded[:, self._variable, self._position] = logits
        return normalised(padded)

    def flat(self, padded: FloatArray) -> np.ndarray:
        """In the layout of the logits."""
        return np.ascontiguousarray(padded[:, self._variable, self._position])


def normalised(logs: FloatArray) -> np.ndarray:
    """The log-softmax along the last axis. A distribution with no possible value stays so."""
    top = logs.max(axis=-1, keepdims=True)
    shifted = logs - np.where(top > -np.inf, top, 0)
    return shifted - np.log(np.maximum(np.exp(shifted).sum(axis=-1, keepdims=True), 1))


def shares(weights: FloatArray) -> np.ndarray:
    """Scaled to a sum of 1 along the last axis, unless they are all 0."""
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


def log_probs_of(assignments: IntArray, log_priors: FloatArray) -> np.ndarray:
    """`[rows, samples]`: the log-probability of each assignment."""
    return log_priors.ravel()[_places(assignments, log_priors.shape)].sum(axis=2)


def frequencies(assignments: IntArray, weights: FloatArray, shape: tuple[int, ...]) -> np.ndarray:
    """For each value of each variable, the sum of the `weights [rows, samples]` of the assignments that have it."""
    each = np.broadcast_to(weights[:, :, None], assignments.shape)
    return np.bincount(_places(assignments, shape).ravel(), each.ravel(), math.prod(shape)).reshape(shape)


def _places(assignments: IntArray, shape: tuple[int, ...]) -> np.ndarray:
    rows, variables, values = shape
    return assignments + values * np.arange(rows * variables).reshape(rows, 1, variables)
