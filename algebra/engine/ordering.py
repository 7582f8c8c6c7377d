"""The best of some values, and the values that have no order."""

from __future__ import annotations

import itertools

import numpy as np

from algebra.arrays.columns import Column, is_numeric, to_numpy
from algebra.errors import InputError, brief


def best_of(column: Column, sizes: np.ndarray, opt: str, examples: np.ndarray) -> np.ndarray:
    """The place of the first least or greatest value in each of some non-empty runs. `examples` names each row."""
    values, bounds = to_numpy(column), np.cumsum(sizes)
    check_ordered(values, examples)
    if len(values) == len(sizes):
        return np.arange(len(sizes))
    if is_numeric(values):
        extreme = (np.minimum if opt == "min" else np.maximum).reduceat(values, bounds - sizes)
        reaching = np.flatnonzero(values == extreme.repeat(sizes))
        return reaching[np.searchsorted(reaching, bounds - sizes)]
    listed, pick, places = values.tolist(), min if opt == "min" else max, []
    for first, end in itertools.pairwise([0, *bounds.tolist()]):
        try:
            places.append(pick(range(first, end), key=listed.__getitem__))
        except (TypeError, ValueError):
            raise InputError(
                f"example {examples[first]}: values such as {brief(listed[first])} have no order"
            ) from None
    return np.array(places)


def nans(column: Column) -> np.ndarray:
    values = to_numpy(column)
    if values.dtype == object:
        return np.array([isinstance(value, float) and value != value for value in values.tolist()], bool)
    return values != values


def check_ordered(values: np.ndarray, examples: np.ndarray) -> None:
    if values.ndim > 1:
        advice = "give single numbers as a column [N], not [N, 1]" if values.shape[1:] == (1,) else "sum it in the term"
        raise InputError(
            f"example {examples[0]}: its value is an array {list(values.shape[1:])}, not one number; {advice}"
        )
    if values.dtype.kind in "fO":
        places = np.flatnonzero(values != values)
        if len(places):
            raise InputError(f"example {examples[places[0]]}: a value of its term is NaN")
