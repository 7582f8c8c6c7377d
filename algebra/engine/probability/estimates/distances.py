"""How far a value is from the observed one, so that a sample that misses can still show the way."""

import itertools
import math
import numbers
from collections.abc import Mapping, Sequence

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import as_column, is_numeric, to_numpy
from algebra.arrays.keys import hashable
from algebra.engine.pins import Indexed
from algebra.engine.probability.estimates.conjunction import has_head
from algebra.syntax.connectives import among, equal
from algebra.syntax.terms import Term
from algebra.typing import Value

LARGEST = np.finfo(float).max  # the distance between values that are no numbers
_NESTED = frozenset({list, tuple})


def distances(part: Term, found: Mapping[Term, Indexed]) -> np.ndarray | None:
    """`[N, components]` for a comparison of numbers or of sequences, and None for any other part.

    Values that are equal have distance 0, but some that are not may have it too.
    """
    if has_head(part, among):
        value, candidates = (to_numpy(found[arg].gather()) for arg in part.args)
        if is_numeric(value) and candidates.ndim == 2 and candidates.dtype.kind in "iuf" and candidates.shape[1]:
            return np.abs(_apart(value[:, None], candidates)).min(axis=1, keepdims=True)
    if not has_head(part, equal):
        return None
    left, right = (_elements(found[arg]) for arg in part.args)
    width = max(left.shape[1], right.shape[1])
    return _apart(_padded(left, width), _padded(right, width))


def _elements(value: Indexed) -> np.ndarray:
    """`[N, elements]`, in which a sequence is spread out to any depth. Short ones are padded with None."""
    column = to_numpy(value.data)
    if column.dtype != object:
        return column.reshape(len(column), -1)[value.places()]
    rows = column.tolist()
    if set(map(type, rows)) <= {*_NESTED, str}:
        while not _NESTED.isdisjoint(map(type, itertools.chain.from_iterable(rows))):
            rows = [[inner for outer in row for inner in _as_sequence(outer)] for row in rows]
        if len(widths := set(map(len, rows))) > 1:
            rows = [[*row, *[None] * (max(widths) - len(row))] for row in rows]
        return as_column(list(itertools.chain.from_iterable(rows))).reshape(len(rows), -1)[value.places()]
    return column[value.places(), None]


def _as_sequence(element: Value) -> Sequence[Value]:
    return element if type(element) in _NESTED else [element]


def _padded(elements: np.ndarray, width: int) -> np.ndarray:
    missing = max(width, 1) - elements.shape[1]
    return np.hstack([elements.astype(object), np.full((len(elements), missing), None)]) if missing else elements


def _apart(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The difference between numbers. Between other values it is 0 if they are alike, and otherwise `LARGEST`."""
    if left.dtype.kind in "biuf" and right.dtype.kind in "biuf":
        with np.errstate(invalid="ignore", over="ignore"):
            return np.nan_to_num(left.astype(float) - right, nan=0.0)
    sides = [distinct(side.ravel()) for side in np.broadcast_arrays(left, right)]
    sample, pairs = distinct_rows([codes for _, codes in sides], left.size)
    found = map(_distance, *(values[codes[sample]].tolist() for values, codes in sides))
    return np.fromiter(found, float, len(sample))[pairs].reshape(left.shape)


def _distance(left: object, right: object) -> float:
    if isinstance(left, numbers.Real) and isinstance(right, numbers.Real):
        try:
            return 0.0 if math.isnan(apart := float(left) - float(right)) else min(max(apart, -LARGEST), LARGEST)
        except OverflowError:
            pass
    return 0.0 if hashable(left) == hashable(right) else LARGEST
