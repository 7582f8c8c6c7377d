"""Checks on the arrays that users hand in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra import InputError


def untensored(values: Any) -> Any:
    """A tensor as an array, wherever it is and whether or not it has a gradient. Anything else stays as it is."""
    return values.numpy(force=True) if hasattr(values, "detach") else values


def as_array(name: str, values: Any, kinds: str = "biuf") -> np.ndarray:
    """From an array, a tensor or nested lists. A mapped array is not read."""
    try:
        array = np.asarray(untensored(values))
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    if array.dtype.kind not in kinds:
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    return array


def finite_rows(array: np.ndarray, axes: int = 1) -> np.ndarray:
    """Over the first `axes` axes: whether all numbers there are finite as float32, which networks compute in."""
    if array.dtype.kind != "f":
        return np.ones(array.shape[:axes], bool)
    inner, largest = tuple(range(axes, array.ndim)), np.finfo(np.float32).max
    return (array.max(axis=inner, initial=0) <= largest) & (array.min(axis=inner, initial=0) >= -largest)


def check_rows(name: str, array: np.ndarray, shape: Sequence[int]) -> None:
    """Refuse rows of another shape than a model was fitted to."""
    if list(array.shape[1:]) != list(shape):
        wanted = ", ".join(map(str, ["N", *shape]))
        raise InputError(f"the model reads {name} [{wanted}], but these have the shape {list(array.shape)}")
