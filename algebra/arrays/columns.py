"""Columns: many values of one sort as an array whose first axis runs over the values."""

from __future__ import annotations

import functools
import sys
from collections.abc import Hashable, Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard, cast, overload

import numpy as np

from algebra.arrays.records import Records
from algebra.arrays.streams import Stream, column_of_items
from algebra.errors import InputError
from algebra.typing import ColumnLike, Indexable, ObjectArray, Value

if TYPE_CHECKING:
    from torch import Tensor

EXACT_IN_FLOAT = 1 << 53


class Column(Protocol):
    """What a numpy array, a torch tensor, a `Stream` and `Records` have in common.

    For anything more, take `to_numpy` of it, or ask `is_tensor` or `is_numeric` first.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def ndim(self) -> int: ...

    @property
    def dtype(self) -> Any:
        """Numpy's or torch's."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Value]: ...

    def __getitem__(self, rows: Any, /) -> Any:
        """A value for a number, and a column for a slice or an array."""


Array: TypeAlias = "np.ndarray | Tensor"
"""A column that is in memory as one block, and so can be reshaped and computed with."""


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Whether `value` is a torch tensor, without loading torch."""
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is not np.ndarray and isinstance(value, torch.Tensor)


def has_gradient(value: object) -> TypeGuard[Tensor]:
    """Whether `value` is a tensor through which a gradient will flow."""
    return is_tensor(value) and value.requires_grad


def to_numpy(column: object) -> np.ndarray:
    """A tensor's values on the CPU, without its gradient. Anything else is returned as it is."""
    if not is_tensor(column):
        return column  # type: ignore[return-value]  # a stream or a dict column is read like an array
    narrow = column.dtype.is_floating_point and column.dtype.itemsize < 4  # numpy lacks bfloat16
    return (column.float() if narrow else column).numpy(force=True)


def python_value(value: Value) -> Value:
    """A numpy scalar as the Python value that means the same, if there is one. Anything else is returned as it is.

    >>> python_value(np.datetime64("2020-02-29T12", "ns"))
    datetime.datetime(2020, 2, 29, 12, 0)
    """
    if type(value) is np.ndarray and not value.ndim:  # as `np.where` gives for single numbers
        value = value[()]
    if not isinstance(value, np.generic):
        return value
    if value.dtype.kind not in "mM":
        return value.item()
    # `item` gives a bare count for times that Python's types cannot hold, and None for NaT.
    for time in (value, value.astype(f"{value.dtype.kind}8[us]")):
        if time == value and not isinstance(time.item(), int):
            return time.item()
    return value


def boxed(values: Sequence[Value]) -> ObjectArray:
    """The values, untouched, in a one-dimensional array."""
    return np.fromiter(values, dtype=object, count=len(values))


@overload
def as_column(values: list[Value] | tuple[Value, ...]) -> np.ndarray | Any: ...  # only a list of tensors gives a tensor


@overload
def as_column(values: ColumnLike) -> Column: ...


def as_column(values: Value) -> Column:
    """A column that gives back exactly these values. Arrays and tensors pass through uncopied.

    >>> as_column([1, 2]).dtype, as_column([1, 2.5]).dtype
    (dtype('int64'), dtype('O'))
    """
    if is_tensor(values) or isinstance(values, Stream | Records):
        return values
    if (data := sys.modules.get("torch.utils.data")) and isinstance(values, data.Dataset):
        return as_column(column_of_items(dataset_length(values), values.__getitem__))
    if hasattr(values, "__array__"):
        if np.any(getattr(values, "_mask", False)):
            raise InputError("a masked array has missing values; fill them, or leave those rows out")
        array = np.asarray(values)
        is_time = array.ndim == 1 and array.dtype.kind in "mM"
        return boxed(list(map(python_value, array))) if is_time else array
    values = values if isinstance(values, list) else list(values)
    kinds = set(map(type, values))
    if any(kind is np.ndarray or issubclass(kind, np.generic) for kind in kinds):
        values = list(map(python_value, values))
        kinds = set(map(type, values))
    if kinds in ({bool}, {float}) or (kinds == {int} and max(max(values), -min(values)) < 1 << 63):
        return np.array(values, dtype=kinds.pop())
    if values and (kinds == {np.ndarray} or all(map(is_tensor, values))):
        alike = len({(value.shape, value.dtype) for value in values}) == 1
        if alike:
            return np.stack(values) if kinds == {np.ndarray} else sys.modules["torch"].stack(values)
    return boxed(values)


def dataset_length(dataset: Indexable) -> int:
    """The length of a torch dataset. One that can only be iterated is refused."""
    if not isinstance(dataset, Sized) or isinstance(dataset, Iterator):
        raise InputError("examples are drawn in random order, so a dataset needs a length and items by number")
    return len(dataset)


def items(column: Column) -> list[Value]:
    """The values of a column as an operator receives them: Python scalars, or one array for each row."""
    return cast("Array", column).tolist() if column.ndim == 1 else list(column)


def item(column: Column, row: int) -> Value:
    """One row, as `items` gives it."""
    return items(as_column(column)[row : row + 1])[0]


def is_numeric(column: Column) -> TypeGuard[np.ndarray]:
    """Whether this is a numpy column of plain numbers."""
    return isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf"


def stacking_key(column: Column) -> Hashable:
    """Columns with equal keys can be joined without changing what their rows mean."""
    if isinstance(column, Records):
        return tuple((name, stacking_key(part)) for name, part in column.fields.items())
    kind = _name_of(column.dtype)
    return "float" if "float" in kind and column.ndim > 1 else kind, tuple(column.shape[1:])


@functools.lru_cache
def _name_of(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


@overload
def join(columns: Sequence[np.ndarray]) -> np.ndarray: ...


@overload
def join(columns: Sequence[Column]) -> Column: ...


def join(columns: Sequence[Column]) -> Column:
    """The columns end to end."""
    if len(columns) == 1:
        return columns[0]
    if isinstance(columns[0], Records) and len(set(map(stacking_key, columns))) == 1:
        records = cast("Sequence[Records]", columns)
        return Records({name: join([column.fields[name] for column in records]) for name in records[0].fields})
    if all(map(is_tensor, columns)) and len({column.shape[1:] for column in columns}) == 1:
        return sys.modules["torch"].cat(list(columns))
    arrays = [to_numpy(column) for column in columns]
    if len({stacking_key(array) for array in arrays}) == 1:
        return np.concatenate(arrays)
    return as_column([value for array in arrays for value in items(array)])


@overload
def take(column: np.ndarray, rows: np.ndarray) -> np.ndarray: ...


@overload
def take(column: Tensor, rows: np.ndarray) -> Tensor: ...


@overload
def take(column: Column, rows: np.ndarray) -> Column: ...


def take(column: Column, rows: np.ndarray) -> Column:
    """The column of the rows with these numbers. A tensor keeps its gradient."""
    if not is_tensor(column):
        return column[rows]
    return column.index_select(0, sys.modules["torch"].as_tensor(rows, device=column.device))


def reshaped(column: Column, *shape: int) -> Array:
    """An array or a tensor in another shape. It is for columns that are known to be one, such as a network's output."""
    return cast("Array", column).reshape(shape)


def widened(array: np.ndarray) -> np.ndarray:
    """Narrow numbers as int64 or float64, which hold them exactly and compute as Python does."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "f" and size < 8:
        return array.astype(np.float64)
    if kind in "iu" and array.dtype != np.int64 and (size < 8 or array.max(initial=0) < 1 << 63):
        return array.astype(np.int64)
    return array
