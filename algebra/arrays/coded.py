"""The coded column: few distinct values and many small codes. An operator is called once for each tuple of codes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType

import numpy as np

from algebra.arrays.apply import Partial, apply, apply_partial
from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import Column, as_column, items, take
from algebra.arrays.operators import Operator
from algebra.syntax.sorts import Sort
from algebra.typing import ColumnLike


@dataclass(frozen=True, eq=False)
class Coded:
    """A value in each cell of an array, as `values[codes]`.

    Attributes:
        values: A column.
        codes: Whole numbers in an array of any shape. The code `len(values)` says that an operator failed there.
        lasting: Whether this column of values will be met again, so that a table over it is worth keeping.

    >>> coded = Coded.of([1, 1.0, 1])
    >>> coded.values.tolist(), coded.codes.tolist()
    ([1, 1.0], [0, 1, 0])
    """

    values: Column
    codes: np.ndarray
    lasting: bool = True

    @classmethod
    def of(cls, values: ColumnLike) -> Coded:
        """A column or a list, with one code for all the values that no operator can tell apart."""
        return cls(*distinct(as_column(values)))

    @classmethod
    def along(cls, values: ColumnLike, axis: int, axes: int) -> Coded:
        """Each of the values once, along one axis of a grid with `axes` axes."""
        column = as_column(values)
        return cls(column, np.arange(len(column)).reshape([-1 if other == axis else 1 for other in range(axes)]))

    @property
    def failed(self) -> np.ndarray:
        """A mask of the cells that have no value."""
        return self.codes == len(self.values)

    def gather(self, shape: tuple[int, ...] | None = None, where: np.ndarray | EllipsisType = ...) -> Column:
        """The column of the cells `where`, after the codes are broadcast to `shape`. None of them may have failed."""
        codes = self.codes if shape is None else np.broadcast_to(self.codes, shape)
        return take(self.values, codes[where].ravel().astype(np.int64, copy=False))

    def positions(self, sort: Sort) -> np.ndarray:
        """Each cell's position in the carrier of a finite sort. A cell that failed gets the size of the carrier."""
        return np.array([*map(sort.position, items(self.values)), len(sort.carrier)], np.int64)[self.codes]


def tabulate(operator: Operator, args: Sequence[Coded], *, partial: bool = False, merge: bool = True) -> Coded:
    """The operator in each cell, with one call at most for each distinct tuple of codes.

    Args:
        operator: What to apply.
        args: Its arguments, whose codes are broadcast together. A cell in which one has failed fails too.
        partial: Whether a call that raises marks its cells as failed. Otherwise it is an OperatorError.
        merge: Whether results that no operator can tell apart get one code. Their `values` are then as `distinct` says.

    >>> from algebra import Symbol
    >>> N = Sort("N")
    >>> divide = Operator(Symbol("divide", (N, N), N), lambda a, b: a // b)
    >>> table = tabulate(divide, [Coded.along([4, 5], 0, 2), Coded.along([0, 2], 1, 2)], partial=True)
    >>> table.values.tolist(), table.codes.tolist()
    ([2], [[1, 0], [1, 0]])
    """
    shape = np.broadcast_shapes(*(arg.codes.shape for arg in args))
    size = math.prod(shape)
    if all(map(_has_each_value_once, args)):
        return _on_rows(operator, [arg.gather(shape) for arg in args], shape, partial, merge)
    codes = [np.broadcast_to(arg.codes, shape).ravel().astype(np.int64, copy=False) for arg in args]
    alive = np.flatnonzero(np.all([c < len(arg.values) for c, arg in zip(codes, args, strict=True)], axis=0))
    sample, inverse = distinct_rows([column[alive] for column in codes], len(alive))
    columns = [take(arg.values, column[alive[sample]]) for arg, column in zip(args, codes, strict=True)]
    results = _on_rows(operator, columns, sample.shape, partial, merge)
    placed = np.full(size, len(results.values))
    placed[alive] = results.codes[inverse]
    return Coded(results.values, placed.reshape(shape))


def _has_each_value_once(arg: Coded) -> bool:
    return arg.codes.size == len(arg.values) and bool((arg.codes.ravel() == np.arange(arg.codes.size)).all())


def _on_rows(operator: Operator, columns: list[Column], shape: tuple[int, ...], partial: bool, merge: bool) -> Coded:
    length = math.prod(shape)
    if partial:
        column, failed = apply_partial(operator, columns, length, repeats=False)
    else:
        column, failed = Partial(apply(operator, columns, length, repeats=False))
    values, codes = distinct(column) if merge else (column, np.arange(len(column)))
    if failed is not None:
        defined, codes = codes, np.full(length, len(values))
        codes[~failed] = defined
    return Coded(values, codes.reshape(shape))
