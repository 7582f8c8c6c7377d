"""Functions that take whole columns."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from algebra.arrays.arithmetic import SAFE_FACTOR, reaches
from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import Column, as_column, is_numeric, is_tensor, item, join, take, to_numpy, widened
from algebra.arrays.mixed import type_tags
from algebra.runtime.watchdog import calls_operators
from algebra.typing import ObjectArray, Value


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

    Args:
        function: It gets numpy arrays; or tensors, if any column is one, as a network's output is in training.
        tensors: Whether it always gets tensors.

    >>> ink = vectorized(lambda images: images.sum(axis=(1, 2)))
    >>> ink(np.ones((2, 3)))
    6.0
    >>> vectorized(np.multiply)(2**32, 2**32)
    18446744073709551616
    """

    def __init__(self, function: Callable[..., Column], *, tensors: bool = False) -> None:
        batched = functools.partial(_on_tensors if tensors else _on_arrays, function)
        super().__init__(functools.update_wrapper(batched, function, updated=()))


def _on_tensors(function: Callable[..., Column], *columns: Column) -> Column:
    from algebra.arrays.tensors import all_tensors

    return _call(function, all_tensors(columns))


def _on_arrays(function: Callable[..., Column], *columns: Column) -> Column:
    if any(map(is_tensor, columns)):
        return _call(function, columns)
    boxed_columns = [column for column in columns if _is_boxed(column)]
    if not boxed_columns or not len(boxed_columns[0]):
        return _without_overflow(function, columns)
    sample, group_of = distinct_rows(list(map(type_tags, boxed_columns)), len(boxed_columns[0]))
    groups = [np.flatnonzero(group_of == group) for group in range(len(sample))]
    results = [_without_overflow(function, [_unboxed(column[rows]) for column in columns]) for rows in groups]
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


def _without_overflow(function: Callable[..., Column], columns: Sequence[Column]) -> Column:
    """In numpy, whole numbers wrap round and True + True is True. Floats do neither, so they show where it matters."""
    columns = [widened(column) if is_numeric(column) else column for column in columns]
    result = _call(function, columns)
    whole = [is_numeric(column) and column.dtype.kind != "f" for column in columns]
    if not any(whole) or not len(columns[0]) or not isinstance(result, np.ndarray) or result.dtype.kind not in "biuf":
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
