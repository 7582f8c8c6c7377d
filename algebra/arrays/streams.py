"""Columns that are not in memory: a row is read when a batch asks for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from algebra.errors import InputError
from algebra.typing import Value

if TYPE_CHECKING:
    from algebra.arrays.columns import Column


class Stream:
    """A column of arrays of one shape and type, which are read only when they are needed.

    Args:
        length: The number of rows.
        read: It takes an array of row numbers, and returns those rows as one array `[rows, ...]`.

    >>> squares = Stream(10**9, lambda rows: np.stack([rows, rows**2], axis=1))
    >>> squares[np.array([2, 3])].tolist()
    [[2, 4], [3, 9]]
    """

    def __init__(self, length: int, read: Callable[[np.ndarray], np.ndarray]) -> None:
        first = read(np.zeros(1, np.int64))
        self._read, self.dtype, self.ndim = read, first.dtype, first.ndim
        self.shape = (length, *first.shape[1:])

    @classmethod
    def of_items(cls, length: int, item: Callable[[int], Value]) -> Stream:
        """A stream whose rows are made one at a time.

        Args:
            length: The number of rows.
            item: It takes a row's number, and returns an array, a tensor or a picture.

        >>> Stream.of_items(5, lambda row: np.full((2, 2), row)).shape
        (5, 2, 2)
        """
        first = _as_array(item(0))

        def read(rows: np.ndarray) -> np.ndarray:
            batch = np.empty((len(rows), *first.shape), first.dtype)
            for place, row in enumerate(rows.tolist()):
                value = _as_array(item(row))
                if value.shape != first.shape or value.dtype != first.dtype:
                    kinds = [f"{array.dtype} {list(array.shape)}" for array in (value, first)]
                    raise InputError(f"item {row} of the dataset is {kinds[0]}, but item 0 is {kinds[1]}")
                batch[place] = value
            return batch

        return cls(length, read)

    @classmethod
    def chained(cls, columns: Sequence[Column]) -> Stream:
        """Arrays or streams end to end, uncopied."""
        starts = np.cumsum([0, *map(len, columns)])
        dtype = np.result_type(*(column.dtype for column in columns))

        def read(rows: np.ndarray) -> np.ndarray:
            batch, owners = np.empty((len(rows), *columns[0].shape[1:]), dtype), starts.searchsorted(rows, "right") - 1
            for owner in np.unique(owners):
                batch[owners == owner] = columns[owner][rows[owners == owner] - starts[owner]]
            return batch

        return cls(int(starts[-1]), read)

    @classmethod
    def rows_of(cls, column: Column, rows: np.ndarray) -> Column:
        """`column[rows]`, but a stream if the column is one or is mapped, so that nothing is copied."""
        return cls(len(rows), lambda some: column[rows[some]]) if len(rows) and is_on_disk(column) else column[rows]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | ArrayLike) -> np.ndarray:
        if isinstance(rows, int | np.integer):
            return self._read(np.array([range(len(self))[rows]]))[0]
        if isinstance(rows, tuple):
            raise InputError("a stream is indexed by its rows alone; index what that gives")
        numbers = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        return self._read(np.flatnonzero(numbers) if numbers.dtype == bool else numbers)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def is_on_disk(column: object) -> bool:
    """Whether this is a stream, or a view of a mapped file."""
    while isinstance(column, np.ndarray) and not isinstance(column, np.memmap):
        column = column.base
    return isinstance(column, Stream | np.memmap)


def column_of_items(length: int, item: Callable[[int], Value]) -> Stream | list[Value]:
    """Arrays and pictures are streamed. Anything else, such as labels, is small and is read at once."""
    if length and (getattr(first := item(0), "ndim", 0) or hasattr(first, "getpixel")):
        return Stream.of_items(length, item)
    return [value.item() if getattr(value, "ndim", 1) == 0 else value for value in map(item, range(length))]


def _as_array(value: Value) -> np.ndarray:
    return value.numpy(force=True) if hasattr(value, "detach") else np.asarray(value)
