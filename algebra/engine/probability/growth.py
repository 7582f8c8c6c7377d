"""Counting the values that reach each operator ahead of its tables, with one call for each distinct tuple.

Along a fold the same values come back step after step, so this takes a small part of the calls that the tables do.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra.arrays.apply import apply_trace
from algebra.arrays.codes import distinct
from algebra.arrays.columns import as_column, is_numeric, items
from algebra.arrays.operators import Operator
from algebra.engine.probability.nodes import Input

_CALLS_AT_ONCE = 1 << 15
_MOST_VALUES = 1 << 22  # some 500 MB


class Lost(Exception):
    """The values cannot be counted here. Planning will meet them, and report whatever is wrong."""


class Growth:
    """A set of values is a sorted array of their numbers."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._next = itertools.count().__next__
        self._numbers: dict[type, dict[Any, int]] = defaultdict(lambda: defaultdict(self._next))  # 1 is not 1.0
        self._images: dict[Any, _Images] = defaultdict(_Images)

    def of_input(self, node: Input) -> np.ndarray:
        return sorted_set(self._numbered(items(node.values)))

    def of_result(self, operator: Operator, arguments: Sequence[np.ndarray], enough: float) -> np.ndarray:
        """The results on all tuples; or only some, if those are more than `enough`."""
        place = max(range(len(arguments)), key=lambda position: len(arguments[position]))
        widest, others = arguments[place], [*arguments[:place], *arguments[place + 1 :]]
        images = self._images[(operator, place, *(other.tobytes() for other in others))]
        fresh, known = images.unknown(widest, len(self._values)), len(self._values)
        step = max(1, _CALLS_AT_ONCE // math.prod(map(len, others)))
        for first in range(0, len(fresh), step):
            some = fresh[first : first + step]
            images.add(some, self._results(operator, place, some, others).reshape(len(some), -1))
            if len(self._values) - known > enough:
                return np.arange(known, len(self._values), dtype=np.int32)
        results = images.of(widest)
        if len(self._values) > results.size:
            return sorted_set(results)
        reached = np.zeros(len(self._values), bool)  # marking beats sorting
        reached[results.ravel()] = True
        return np.flatnonzero(reached).astype(np.int32)

    def _results(self, operator: Operator, place: int, some: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
        axes = [as_column([self._values[number] for number in axis.tolist()]) for axis in (some, *others)]
        if operator.batched or any(axis.ndim > 1 for axis in axes):
            raise Lost
        columns = [grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")]
        columns.insert(place, columns.pop(0))
        if all(map(is_numeric, columns)) and (traced := apply_trace(operator, columns)) is not None:
            values, codes = distinct(traced)
            return self._numbered(values.tolist())[codes]
        try:
            results = list(map(operator.function, *map(items, columns)))
        except Exception:
            raise Lost from None
        return self._numbered(results)

    def _numbered(self, values: list[Any]) -> np.ndarray:
        kinds = set(map(type, values))
        if any(issubclass(kind, np.generic) for kind in kinds):
            kinds = set(map(type, values := items(as_column(values))))
        if kinds >= {int, float} or len(self._values) > _MOST_VALUES:  # a table may hold such a mixture as floats
            raise Lost
        try:
            if len(kinds) == 1:
                numbers = np.fromiter(map(self._numbers[kinds.pop()].__getitem__, values), np.int32, len(values))
            else:
                numbers = np.array([self._numbers[type(value)][value] for value in values], np.int32)
        except TypeError:
            raise Lost from None
        record = np.maximum.accumulate(np.append(np.int32(len(self._values) - 1), numbers))
        new = [values[place] for place in np.flatnonzero(np.diff(record)).tolist()]
        if any(value != value for value in new):  # each NaN would count as another value
            raise Lost
        self._values += new
        return numbers


class _Images:
    """For each value of one argument that has been met, a row of the results over the other arguments."""

    def __init__(self) -> None:
        self._row_of, self._rows, self._filled = np.zeros(0, np.int32), np.zeros((0, 1), np.int32), 0

    def unknown(self, values: np.ndarray, numbered: int) -> np.ndarray:
        if len(self._row_of) <= values[-1]:
            self._row_of = np.append(self._row_of, np.full(numbered, -1, np.int32))
        return values[self._row_of[values] < 0]

    def add(self, values: np.ndarray, rows: np.ndarray) -> None:
        first, self._filled = self._filled, self._filled + len(rows)
        if self._filled > len(self._rows):
            kept, self._rows = self._rows[:first], np.empty((2 * self._filled, rows.shape[1]), np.int32)
            self._rows[:first] = kept
        self._row_of[values], self._rows[first : self._filled] = np.arange(first, self._filled), rows

    def of(self, values: np.ndarray) -> np.ndarray:
        return self._rows.take(self._row_of[values], axis=0)


def sorted_set(numbers: Any) -> np.ndarray:
    """The distinct ones of some numbers that fit in int32. They may be reordered in place."""
    ordered = np.asarray(numbers, np.int32).ravel()
    ordered.sort()
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]
