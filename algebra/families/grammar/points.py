"""Where candidates are compared: the arguments that the examples give a hole, and others that they might."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import as_column, join
from algebra.families.grammar.bank import Points
from algebra.families.grammar.matrix import flat
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol

MAX_POINTS = 1 << 14
SAMPLE = 40
_PROBES = 16


def without_repeats(columns: Sequence[np.ndarray], length: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The distinct tuples of these columns, as far as that is cheap to see, and each row's place among them."""
    if any(column.dtype == object and not set(map(type, column)) <= {str, int} for column in columns):
        return list(columns), np.arange(length)
    sample, inverse = distinct_rows([distinct(column)[1] for column in columns], length)
    return [column[sample] for column in columns], inverse


def merged(parts: Sequence[Points], arity: int) -> Points:
    """The distinct points of some parts, all required."""
    if not parts:
        return Points([np.zeros(0, np.int64)] * arity, 0, 0)
    columns = [flat(join([part.columns[n] for part in parts])) for n in range(arity)]
    columns, inverse = without_repeats(columns, sum(part.count for part in parts))
    return Points(columns, count := int(inverse.max()) + 1, count)


def domain(hole: Symbol) -> Points | None:
    """Every tuple of arguments, if they are few."""
    if not all(sort.finite for sort in hole.arguments):
        return None
    sizes = [len(sort.carrier) for sort in hole.arguments]
    if (count := math.prod(sizes)) > MAX_POINTS:
        return None
    tuples = np.indices(sizes).reshape(len(sizes), count)
    return Points([_carrier(sort)[places] for sort, places in zip(hole.arguments, tuples, strict=True)], count, 0)


def sampled(points: Points, random: np.random.Generator) -> Points:
    rows = random.permutation(points.count)[:SAMPLE]
    return Points([column[rows] for column in points.columns], len(rows), len(rows))


def probes(hole: Symbol, points: Points, random: np.random.Generator) -> Points:
    """Points off the data, which tell apart most terms that agree on it only by chance."""
    columns = []
    for sort, column in zip(hole.arguments, points.columns, strict=True):
        if sort.finite:
            pool = _carrier(sort)
        elif column.dtype.kind in "if":
            pool = np.concatenate([column[:_PROBES], np.arange(-4, 2 * _PROBES - 4)])
        else:
            pool = column
        columns.append(pool[random.integers(len(pool), size=_PROBES)])
    return Points(columns, _PROBES, 0)


def extended(points: Points, more: Points) -> Points:
    """`points`, then `more`, at which a term may be undefined."""
    if not points.count:
        return more
    columns = [flat(join(pair)) for pair in zip(points.columns, more.columns, strict=True)]
    return Points(columns, points.count + more.count, points.required)


def _carrier(sort: Sort) -> np.ndarray:
    return flat(as_column(sort.carrier))
