"""A column that is filled piece by piece with values of any types, and keeps numbers as machine numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import as_column, boxed, widened
from algebra.typing import IntArray, Value

_BOOL, _INT, _FLOAT, _OBJECT = range(4)
_TAG_OF_DTYPE = {np.dtype(bool): _BOOL, np.dtype(np.int64): _INT, np.dtype(np.float64): _FLOAT}
_TAG_OF_TYPE = {bool: _BOOL, int: _INT, float: _FLOAT}


def type_tags(values: np.ndarray) -> np.ndarray:
    """A small number for each object. Those that share it fit one array of machine numbers, or none of them does.

    >>> type_tags(boxed([True, 1, 1.0, "a", 2**70])).tolist()
    [0, 1, 2, 3, 3]
    """
    listed = values.tolist()
    tags = np.array([_TAG_OF_TYPE.get(kind, _OBJECT) for kind in map(type, listed)], np.int8)
    whole = np.flatnonzero(tags == _INT)
    tags[whole[abs(values[whole]) >= 1 << 63]] = _OBJECT
    return tags


class MixedColumn:
    """Cells that are read back as the values that were put in them.

    Args:
        length: The number of cells.

    >>> column = MixedColumn(3)
    >>> column.put(np.arange(3), as_column([1, 2.5, 3]))
    >>> column.take(np.array([0, 2])), column.take(np.array([0, 1]))
    (array([1, 3]), array([1, 2.5], dtype=object))
    """

    def __init__(self, length: int) -> None:
        self._tags = np.empty(length, np.int8)
        self._numbers = np.empty(length, np.int64)  # the bits of a float, or an object's place in `_objects`
        self._objects: list[Value] = []

    def put(self, cells: np.ndarray, column: np.ndarray) -> None:
        """Write a row of the column into each of the cells."""
        column = widened(column) if column.ndim == 1 else column
        if column.ndim == 1 and column.dtype in _TAG_OF_DTYPE:
            self._tags[cells] = _TAG_OF_DTYPE[column.dtype]
            self._numbers[cells] = column.view(np.int64) if column.dtype == float else column
            return
        column = column.astype(object, copy=False) if column.ndim == 1 else boxed(list(column))
        tags = type_tags(column)
        for dtype, tag in _TAG_OF_DTYPE.items():
            if (chosen := tags == tag).any():
                self.put(cells[chosen], column[chosen].astype(dtype))
        others = np.flatnonzero(tags == _OBJECT)
        self._tags[cells[others]] = _OBJECT
        self._numbers[cells[others]] = len(self._objects) + np.arange(len(others))
        self._objects += column[others].tolist()

    def take(self, cells: np.ndarray) -> np.ndarray:
        """The values of some cells, at least one, as `as_column` would hold them."""
        tags, numbers = self._tags[cells], self._numbers[cells]
        if tags.min() == tags.max():
            return self._values(int(tags[0]), numbers)
        column = np.empty(len(cells), object)
        for tag in np.unique(tags).tolist():
            part = self._values(tag, numbers[tags == tag])
            column[tags == tag] = part if part.ndim == 1 else boxed(list(part))
        return column

    def alike(self, arguments: Sequence[np.ndarray]) -> Iterator[slice | IntArray]:
        """Split the rows of some equally long arrays of cells, so that within a part each array has one type."""
        mixed = [tags for cells in arguments if (tags := self._tags[cells]).min() != tags.max()]
        if not mixed:
            yield slice(None)
            return
        sample, part_of = distinct_rows(mixed, len(mixed[0]))
        for part in range(len(sample)):
            yield np.flatnonzero(part_of == part)

    def _values(self, tag: int, numbers: np.ndarray) -> np.ndarray:
        if tag == _OBJECT:
            return as_column(list(map(self._objects.__getitem__, numbers.tolist())))
        return numbers.view(float) if tag == _FLOAT else numbers.astype(bool) if tag == _BOOL else numbers
