"""Values as small whole numbers, so that arrays can stand for any Python data."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from algebra.arrays.columns import boxed


def distinct(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a column, and each row's position among them. Numbers come out sorted."""
    if column.dtype.kind == "i" and column.ndim == 1 and len(column):
        low = int(column.min())
        span = int(column.max()) - low + 1
        if span <= 4 * len(column):  # marking beats sorting
            shifted = column - np.int64(low)
            present = np.zeros(span, bool)
            present[shifted] = True
            return np.flatnonzero(present) + low, (present.cumsum() - 1)[shifted]
    if column.dtype != object and column.ndim == 1:
        return np.unique(column, return_inverse=True)
    values = [hashable(value) for value in column] if column.ndim > 1 else column.tolist()
    try:
        codes = _by_first_sight(values, values)
    except TypeError:
        codes = _by_first_sight(values, map(hashable, values))
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return boxed([values[row] for row in first.tolist()]), codes


def _by_first_sight(values: list[Any], keys: Iterable[Any]) -> np.ndarray:
    if len(set(map(type, values))) > 1:  # 1, 1.0 and True are equal, but an operator may tell them apart
        keys = zip(map(type, values), keys, strict=True)
    positions: dict[Any, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(positions.__getitem__, keys), np.int64, len(values))


def hashable(value: Any) -> Any:
    """A value that can be a dict key, and is equal for equal lists, sets, dicts or arrays."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        return frozenset((key, hashable(entry)) for key, entry in value.items())
    return frozenset(value) if isinstance(value, set) else value


def distinct_rows(codes: Sequence[np.ndarray], length: int) -> tuple[np.ndarray, np.ndarray]:
    """For columns of non-negative codes: one row of each distinct tuple, and each row's position among those."""
    key, span = np.zeros(length, np.int64), 1
    for column in codes:
        radix = int(column.max(initial=0)) + 1
        if span * radix >= 1 << 62:
            key, span = distinct(key)[1], length
        key, span = key * radix + column, span * radix
    keys, inverse = distinct(key)
    sample = np.empty(len(keys), np.int64)
    sample[inverse] = np.arange(length)
    return sample, inverse


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For segments of these lengths laid end to end: each entry's segment, and its position inside it."""
    segment = np.repeat(np.arange(len(counts)), counts)
    return segment, np.arange(len(segment)) - (counts.cumsum() - counts)[segment]
