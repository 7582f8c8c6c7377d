"""What the questions on `Lifted` and on a `Result` share: checks of their arguments, and of their answers."""

import numbers
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np

from algebra.arrays.keys import hashable
from algebra.doubts import Doubt, DoubtWarning
from algebra.errors import InputError, Unsatisfiable, brief


def random_seed(seed: int | None) -> int:
    """The seed, or else one from torch's generator."""
    import torch

    if seed is None:
        return int(torch.randint(1 << 62, (), device="cpu"))
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"seed must be a whole number of at least 0, not {brief(seed)}")
    return int(seed)


def check_possible(possible: np.ndarray, rows: np.ndarray | None = None) -> None:
    """Nothing follows from an impossible observation, so a question about one has no answer."""
    if not possible.all():
        row = possible.argmin() if rows is None else rows[possible.argmin()]
        raise Unsatisfiable(f"row {row}: no assignment satisfies what is given, so nothing follows from it")


def warn_unless_proved(proved: np.ndarray) -> None:
    if not proved.all():
        finding = f"in {np.sum(~proved):,} of {len(proved):,} rows the assignment is valid but is not proved the best"
        warnings.warn(Doubt("estimate", finding, "a term with an exact plan proves it"), DoubtWarning, stacklevel=3)


def merge_equal(outcomes: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """A plan keeps 1 and 1.0 apart, but they are one outcome. Gives the merged ones, and each one's place there."""
    values, places = outcomes.tolist(), dict[Hashable, int]()
    codes = np.array([places.setdefault(hashable(value), len(places)) for value in values], np.int64)
    return [values[first] for first in np.unique(codes, return_index=True)[1]], codes
