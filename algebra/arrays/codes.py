"""Values as small whole numbers, so that arrays can stand for any Python data."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from algebra.arrays.columns import Column, boxed, items, to_numpy
from algebra.arrays.keys import PLAIN_KEYS, value_key


def distinct(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The values of a column that `value_key` tells apart, and each row's position among them.

    Args:
        column: Any column. Machine numbers come out sorted. Other values come out untouched and in order of first
            appearance, in a one-dimensional array of objects.

    >>> distinct(np.array([7, 3, 7]))
    (array([3, 7]), array([1, 0, 1]))
    """
    if column.ndim == 1:
        column = to_numpy(column)
        if column.dtype.kind in "bi" and len(column):
            return _distinct_whole_numbers(column)
        if column.dtype.kind == "f":
            return _distinct_floats(column)
        if column.dtype.kind not in "OcV":
            return np.unique(column, return_inverse=True)
    values = items(column)
    keys = values if PLAIN_KEYS.issuperset(map(type, values)) else map(value_key, values)
    positions: dict[Hashable, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(positions.__getitem__, keys), np.int64, len(values))
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return boxed([values[row] for row in first.tolist()]), codes


def _distinct_whole_numbers(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low = int(column.min())
    span = int(column.max()) - low + 1
    if span > 4 * len(column):
        return np.unique(column, return_inverse=True)
    shifted = column - np.int64(low)
    present = np.zeros(span, bool)  # in a short range, marking is faster than sorting
    present[shifted] = True
    values = np.flatnonzero(present) + low
    return values.astype(bool) if column.dtype == bool else values, (present.cumsum() - 1)[shifted]


def _distinct_floats(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique`, but -0.0 is a value of its own, just before 0.0."""
    values, codes = np.unique(column, return_inverse=True)
    place = int(values.searchsorted(0))
    if place < len(values) and values[place] == 0:
        is_zero = codes == place
        negative = np.signbit(column[is_zero])
        if negative.any() and not negative.all():
            values[place] = 0.0
            values = np.insert(values, place, -0.0)
            codes = codes + (codes > place)
            codes[is_zero] += ~negative
    return values, codes


def distinct_rows(codes: Sequence[np.ndarray], length: int) -> tuple[np.ndarray, np.ndarray]:
    """For columns of non-negative codes: one row of each distinct tuple, and each row's position among those.

    >>> distinct_rows([np.array([0, 1, 0]), np.array([2, 2, 2])], 3)[1]
    array([0, 1, 0])
    """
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
    """For segments of these lengths laid end to end: each entry's segment, and its position inside it.

    >>> spread(np.array([2, 0, 1]))
    (array([0, 0, 2]), array([0, 1, 0]))
    """
    segment = np.repeat(np.arange(len(counts)), counts)
    return segment, np.arange(len(segment)) - (counts.cumsum() - counts)[segment]
