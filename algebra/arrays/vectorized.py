"""Functions that take whole columns."""

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from algebra.arrays.arithmetic import SAFE_FACTOR, reaches
from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import Column, as_column, boxed, is_tensor, item, items, join, take, to_numpy, widened
from algebra.arrays.mixed import type_tags
from algebra.arrays.plain import as_value
from algebra.runtime.watchdog import calls_operators
from algebra.syntax.sorts import ANY, Sort
from algebra.typing import IntArray, ObjectArray, Value


class OnColumns:
    """A `Batched` function that gets its columns just as the engine holds them. It is for the library's own use."""

    def __init__(self, function: Callable[..., Column]) -> None:
        self.batched = function

    def __call__(self, *args: Value) -> Value:
        return item(self.batched(*(as_column([arg]) for arg in args)), 0)


class vectorized(OnColumns):
    """Marks a function that takes whole columns, with one row for each use, and returns such a column.

    A row gets the result that it would get alone. So rows of different types, as in `[1, 2.5]`, come in separate calls.
    Whole numbers and Booleans are tried as floats too; if they may have overflowed, the function is called once more,
    on arrays of Python's own numbers.

    An argument of a `Seq` sort comes as an array `[rows, length, ...]`. Sequences of other lengths come in other calls.

    Args:
        function: It gets numpy arrays; or tensors, if any column is one, as a network's output is in training.
        tensors: Whether it always gets tensors.

    >>> ink = vectorized(lambda images: images.sum(axis=(1, 2)))
    >>> ink(np.ones((2, 3)))
    6.0
    >>> vectorized(np.multiply)(2**32, 2**32)
    18446744073709551616
    """

    _result = ANY  # the sort of its results

    def __init__(self, function: Callable[..., Column], *, tensors: bool = False) -> None:
        self._function, self._tensors = function, tensors
        super().__init__(self._on_columns(()))

    def for_sorts(self, arguments: Sequence[Sort], result: Sort) -> "vectorized":
        """The function as an operator of these sorts needs it. Only a sort tells a sequence from any other list."""
        depths = tuple(sort.depth for sort in arguments)
        if not any(depths) and not result.depth:
            return self
        bound = copy.copy(self)
        bound.batched, bound._result = self._on_columns(depths if any(depths) else ()), result
        return bound

    def __call__(self, *args: Value) -> Value:
        result = super().__call__(*args)
        return as_value(result, self._result) if self._result.depth else result

    def _on_columns(self, depths: tuple[int, ...]) -> Callable[..., Column]:
        batched = functools.partial(_on_tensors if self._tensors else _on_arrays, self._function, depths)
        if depths:
            batched = functools.partial(_on_sequences, batched, depths)
        return functools.update_wrapper(batched, self._function, updated=())


def _on_sequences(function: Callable[..., Column], depths: Sequence[int], *columns: Column) -> Column:
    """Call `function` with each column of sequences as one array, once for each combination of shapes and dtypes."""
    rows_of = {
        place: [_as_array(row, depth) for row in items(column)]
        for place, (column, depth) in enumerate(zip(columns, depths, strict=True))
        if depth and len(column) and (column.ndim <= depth or column.dtype == object)
    }
    if not rows_of:
        return function(*columns)

    def on_rows(rows: IntArray) -> Column:
        stacked = {place: as_column([arrays[row] for row in rows]) for place, arrays in rows_of.items()}
        return function(*(stacked[n] if n in stacked else take(column, rows) for n, column in enumerate(columns)))

    kinds = [distinct(boxed([(tuple(a.shape), str(a.dtype)) for a in arrays]))[1] for arrays in rows_of.values()]
    return _by_kinds(on_rows, kinds)


def _as_array(sequence: Value, depth: int) -> Column:
    if not len(sequence):
        return np.zeros(0, np.int64)
    return as_column([_as_array(inner, depth - 1) for inner in sequence] if depth > 1 else list(sequence))


def _on_tensors(function: Callable[..., Column], depths: Sequence[int], *columns: Column) -> Column:
    from algebra.arrays.tensors import all_tensors

    return _call(function, all_tensors(columns))


def _on_arrays(function: Callable[..., Column], depths: Sequence[int], *columns: Column) -> Column:
    if any(map(is_tensor, columns)):
        return _call(function, columns)
    boxed_columns = [column for column in columns if _is_boxed(column)]
    if not boxed_columns or not len(boxed_columns[0]):
        return _without_overflow(function, depths, columns)

    def on_rows(rows: IntArray) -> Column:
        return _without_overflow(function, depths, [_unboxed(column[rows]) for column in columns])

    return _by_kinds(on_rows, list(map(type_tags, boxed_columns)))


def _by_kinds(on_rows: Callable[[IntArray], Column], kinds: Sequence[np.ndarray]) -> Column:
    """The results of one call for each group of rows that agree in all of `kinds`, in the order of the rows."""
    sample, group_of = distinct_rows(kinds, len(kinds[0]))
    groups = [np.flatnonzero(group_of == group) for group in range(len(sample))]
    results = list(map(on_rows, groups))
    for rows, result in zip(groups, results, strict=True):
        if len(groups) == 1 or not has_rows(result, len(rows)):
            return result  # the caller reports a wrong length
    return take(join(list(map(as_column, results))), np.argsort(np.concatenate(groups)))


def has_rows(result: Value, length: int) -> bool:
    """Whether a function's result is a column of this length."""
    return hasattr(result, "__len__") and getattr(result, "ndim", 1) > 0 and len(result) == length


def _is_boxed(column: Column) -> TypeGuard[ObjectArray]:
    return isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype == object


def _unboxed(column: Column) -> Column:
    return as_column(column.tolist()) if _is_boxed(column) else column


def _holds_numbers(column: Column, depth: int) -> bool:
    """Whether each row is a number, or a sequence of numbers of this depth. An array such as an image is neither."""
    return isinstance(column, np.ndarray) and column.ndim == 1 + depth and column.dtype.kind in "biuf"


def _without_overflow(function: Callable[..., Column], depths: Sequence[int], columns: Sequence[Column]) -> Column:
    """Call the function, and call it again on Python's numbers if numpy's gave another result.

    In numpy, whole numbers wrap round and True + True is True. Floats do neither, so they show where it matters.
    """
    numeric = list(map(_holds_numbers, columns, depths or itertools.repeat(0)))
    columns = [widened(to_numpy(c)) if chosen else c for c, chosen in zip(columns, numeric, strict=True)]
    result = _call(function, columns)
    whole = [chosen and c.dtype.kind != "f" and 0 not in c.shape for c, chosen in zip(columns, numeric, strict=True)]
    if not any(whole) or not isinstance(result, np.ndarray) or result.dtype.kind not in "biuf":
        return result

    def with_type(dtype: type) -> np.ndarray | None:
        converted = [
            to_numpy(column).astype(dtype) if chosen else column for column, chosen in zip(columns, whole, strict=True)
        ]
        try:
            with np.errstate(all="ignore"):
                other = _call(function, converted)
        except Exception:  # it indexes with these numbers, or works on their bits
            return None
        return other if isinstance(other, np.ndarray) and other.shape == result.shape else None

    in_floats = with_type(float)
    if in_floats is None:
        return result
    agree = ((in_floats == result) | (in_floats != in_floats)).all()
    # With large numbers the floats are rounded, and could agree with a wrong result by chance.
    if agree and not any(reaches(to_numpy(column), SAFE_FACTOR) for column in itertools.compress(columns, whole)):
        return result
    exact = with_type(object)
    if exact is None:
        return result if agree or result.dtype.kind != "f" else in_floats
    return result if (exact == result).all() else _unboxed(exact)


@calls_operators
def _call(function: Callable[..., Column], columns: Sequence[Column]) -> Column:
    return function(*columns)
