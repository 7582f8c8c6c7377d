"""The objects of many examples, or the elements of many sequences, as rows of one shared column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from algebra.arrays.columns import (
    Column,
    as_column,
    items,
    join,
    reshaped,
    stacking_key,
    take,
)
from algebra.arrays.plain import single_value
from algebra.arrays.records import Records
from algebra.arrays.streams import Stream
from algebra.errors import InputError, brief
from algebra.syntax.terms import Term, Var
from algebra.typing import ColumnLike, IntArray, Value


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one sort for many examples: example i has `pool[index[start[i] : start[i] + count[i]]]`.

    With `Objects.of(pool, members)`, examples share a pool, and a network runs once on an object that several use.

    Attributes:
        pool: The objects of all examples, `[objects, ...]`.
        index: Rows of the pool, example after example.
        start: `[N]`: where each example's rows begin in `index`.
        count: `[N]`: how many objects each example has.

    >>> Objects.of(["a", "b", "c"], [[0, 1], [1, 2]]).members(1)
    ['b', 'c']
    """

    pool: Column
    index: np.ndarray
    start: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, pool: ColumnLike, members: Iterable[Sequence[int]]) -> Objects:
        """Example i has the rows `members[i]` of `pool`."""
        pool, rows = as_column(pool), list(members)
        count = np.fromiter(map(len, rows), np.int64, len(rows))
        index = np.array([member for row in rows for member in row])
        if index.size and index.dtype.kind not in "iu":
            raise InputError("the members of an example are whole row numbers of the pool")
        outside = np.flatnonzero((index < 0) | (index >= len(pool)))
        if outside.size:
            example = np.searchsorted(count.cumsum(), outside[0], side="right")
            raise InputError(f"example {example}: there is no object {index[outside[0]]} among {len(pool)}")
        return cls(pool, index.astype(np.int64), count.cumsum() - count, count)

    @classmethod
    def listed(
        cls, objects: Value, of: Var | None = None, numbers: IntArray | None = None, *, inner: bool = False
    ) -> Objects:
        """From an array `[N, n, ...]`, or from one collection for each example.

        Args:
            objects: The array or the collections.
            of: The sequence variable whose values these are, if any. A string is then a sequence of characters.
            numbers: The number of each example, for messages.
            inner: Whether the rows are elements of a sequence rather than examples.
        """
        if isinstance(objects, Objects):
            return objects
        if isinstance(objects, Mapping | Records):
            fields = (objects if isinstance(objects, Records) else Records(objects)).fields
            parts = {name: cls.listed(values, of, numbers) for name, values in fields.items()}
            return replace(next(iter(parts.values())), pool=Records({name: p.pool for name, p in parts.items()}))
        if getattr(objects, "ndim", 0) >= 2:
            count, pool = np.full(len(objects), objects.shape[1]), _elements(objects)
        else:
            rows = objects.tolist() if isinstance(objects, np.ndarray) else list(objects)
            for number, row in enumerate(rows):
                if not is_collection(row) and not (of is not None and isinstance(row, str)):
                    place = "an element" if inner else f"example {number if numbers is None else numbers[number]}"
                    what = "its objects are" if of is None else f"{of} has sort {of.sort}, which needs"
                    raise InputError(f"{place}: {what} a list, not {brief(row)}")
            count, pool = np.fromiter(map(len, rows), np.int64, len(rows)), as_column(_end_to_end(rows))
        return cls(as_column(pool), np.arange(len(pool)), count.cumsum() - count, count)

    def __len__(self) -> int:
        return len(self.count)

    def select(self, rows: np.ndarray) -> Objects:
        """The objects of the examples with these numbers. The pool is shared."""
        return Objects(self.pool, self.index, self.start[rows], self.count[rows])

    def members(self, row: int) -> list[Value]:
        """The objects of one example."""
        return items(take(self.pool, self.index[self.start[row] : self.start[row] + self.count[row]]))


def is_collection(values: Value) -> bool:
    """Whether a user's value holds several others in order. A string and a dict do not count."""
    return (
        not isinstance(values, str | Mapping | Term) and hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0
    )


def _elements(array: Column) -> Column:
    """An array `[N, n, ...]` as `[N * n, ...]`. A stream stays one."""
    count, length = array.shape[:2]
    if not isinstance(array, Stream):
        return reshaped(array, count * length, *array.shape[2:])
    if array.ndim == 2 or not length:  # single numbers are small
        return _elements(array[:])

    def read(places: np.ndarray) -> np.ndarray:
        rows, inverse = np.unique(places // length, return_inverse=True)
        return array[rows][inverse, places % length]

    return Stream(count * length, read)


def _end_to_end(rows: list[Value]) -> Column | list[Value]:
    """The elements of all rows. Arrays of one kind are joined whole, with no Python for each element."""
    filled = [row for row in rows if len(row)]
    if len(set(map(type, filled))) == 1 and hasattr(filled[0], "reshape") and len(set(map(stacking_key, filled))) == 1:
        return join(filled)
    return [single_value(value) for row in filled for value in row]
