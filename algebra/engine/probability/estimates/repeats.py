"""Variables that are one, because a classifier gets the same instance at several places of an example.

The first of them stands for all. The others keep their places in every array, but are certain to have their first
value, so they add nothing to a probability. They take the first one's value just before the operators are called.
"""

from __future__ import annotations

import numpy as np

from algebra.engine.probability.inference import Known
from algebra.syntax.sorts import ANY
from algebra.syntax.terms import Var
from algebra.typing import BoolArray, FloatArray, IntArray

FIRSTS = Var("first occurrences", ANY)  # the key of `Repeats.firsts` among the known columns


class Repeats:
    """Which variables of each example are one.

    Args:
        firsts: `[rows, variables]`, the variable that stands for each. None if no example repeats an instance.

    >>> repeats = Repeats(np.array([[0, 1, 0]]))
    >>> repeats.copied(np.array([[7, 8, 0]])).tolist(), repeats.added(np.array([[1, 2, 4]])).tolist()
    ([[7, 8, 7]], [[5, 2, 0]])
    """

    def __init__(self, firsts: IntArray | None) -> None:
        self.firsts = firsts

    @classmethod
    def of(cls, known: Known, rows: IntArray | slice = slice(None)) -> Repeats:
        """Those of some examples."""
        return cls(np.asarray(known[FIRSTS])[rows] if FIRSTS in known else None)

    @property
    def is_copy(self) -> BoolArray:
        """`[rows, variables]`: whether another variable stands for this one."""
        assert self.firsts is not None
        return self.firsts != np.arange(self.firsts.shape[1])

    def merged(self, log_priors: FloatArray) -> FloatArray:
        """Distributions `[rows, variables, values]` in which each copy is certain to have its first value."""
        if self.firsts is None:
            return log_priors
        certain = np.where(np.arange(log_priors.shape[2]) == 0, 0.0, -np.inf)
        return np.where(self.is_copy[:, :, None], certain, log_priors)

    def copied(self, by_variable: np.ndarray) -> np.ndarray:
        """An array `[rows, variables, ...]` in which each copy has the entry of the variable that stands for it."""
        if self.firsts is None:
            return by_variable
        return by_variable[np.arange(len(by_variable))[:, None], self.firsts]

    def added(self, by_variable: np.ndarray) -> np.ndarray:
        """The reverse of `copied`: each variable has the sum over all that it stands for, and a copy has 0."""
        if self.firsts is None:
            return by_variable
        (rows, copies), result = np.nonzero(self.is_copy), by_variable.copy()
        result[rows, copies] = 0
        np.add.at(result, (rows, self.firsts[rows, copies]), by_variable[rows, copies])
        return result
