"""Checks of the arguments that the tools of this folder share."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError
from algebra.typing import ColumnLike, Value
from instantiations.common.arrays import as_array


def whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def candidate_sets(s: ColumnLike, count: int | None = None) -> list[frozenset[Value]]:
    """A set for each of `count` bags, from labels `[N]`, candidates `[N, K]` or a list of collections."""
    rows = s.tolist() if hasattr(s, "tolist") else s
    if not isinstance(rows, Sequence) or isinstance(rows, str) or getattr(s, "ndim", 1) > 2:
        raise InputError("s must hold a label, or a set of candidates, for each bag")
    if count is not None and len(rows) != count:
        raise InputError(f"there are {count} bags, but s has {len(rows)} rows")
    found = []
    for number, row in enumerate(rows):
        given = row.tolist() if hasattr(row, "tolist") else row
        listed = given if isinstance(given, list | tuple | set | frozenset | range) else [given]
        if not all(isinstance(label, Hashable) and label == label for label in listed):
            raise InputError(f"row {number}: {given!r} is neither a label nor a set of candidates")
        found.append(frozenset(listed))
    return found


def checked_ratio(ratio: ArrayLike | None, classes: int) -> np.ndarray:
    """Shares or counts of the classes as shares. None means equal ones."""
    shares = np.ones(classes) if ratio is None else as_array("the ratio", ratio).astype(float)
    if shares.shape != (classes,):
        raise InputError(f"the ratio must have a share for each of {classes} classes, not the shape {[*shares.shape]}")
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.sum() > 0):
        raise InputError(f"the ratio must be finite, not negative and not all 0, but it is {shares.tolist()}")
    return shares / shares.sum()


def checked_probabilities(probabilities: ArrayLike, shape: str) -> np.ndarray:
    array = as_array("the probabilities", probabilities).astype(float)
    if array.ndim != shape.count(",") + 1 or 0 in array.shape[1:]:
        raise InputError(f"the probabilities must have the shape {shape}, not {list(array.shape)}")
    wrong = ~((array >= 0).all(axis=-1) & (np.abs(array.sum(axis=-1) - 1) < 0.02))
    if wrong.any():
        row = np.argwhere(wrong)[0, 0]
        raise InputError(f"row {row}: probabilities are not negative and add up to 1; for logits, take the softmax")
    return array
