"""Columns of sequences. Those of one length are an array `[rows, length, ...]`, and any others are boxed lists."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from algebra.arrays.apply import apply
from algebra.arrays.columns import (
    Array,
    Column,
    boxed,
    has_gradient,
    is_tensor,
    items,
    reshaped,
    stacking_key,
    take,
    to_numpy,
)
from algebra.arrays.operators import Operator
from algebra.arrays.plain import as_value
from algebra.engine.pins import Indexed
from algebra.syntax.connectives import among
from algebra.syntax.sequences import all_different, count, exactly_one
from algebra.syntax.sorts import ANY, Seq, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply
from algebra.typing import Function, Value

_ON_WHOLE_NUMBERS: dict[Symbol, Callable[[np.ndarray], ArrayLike]] = {
    count: lambda rows: rows.sum(axis=1),
    exactly_one: lambda rows: rows.sum(axis=1) == 1,
    all_different: lambda rows: np.diff(np.sort(rows), axis=1).all(axis=1),
}


def is_array(column: Column) -> TypeGuard[Array]:
    """Whether a column can be reshaped, which a stream or a dict column cannot."""
    return isinstance(column, np.ndarray) or is_tensor(column)


def gathered(data: Column, index: np.ndarray) -> Column:
    """`data[index]` for an index `[rows, length]`."""
    flat = take(data, index.ravel())
    flat = flat if is_array(flat) else boxed(items(flat))
    return reshaped(flat, *index.shape, *flat.shape[1:])


def stacked(elements: Sequence[Indexed], rows: int) -> Column:
    """The column of the sequences that have these elements."""
    if not elements:
        return np.zeros((rows, 0), np.int64)
    if all(element.data is elements[0].data for element in elements):
        return gathered(elements[0].data, np.stack([element.places() for element in elements], axis=1))
    columns = [element.gather() for element in elements]
    like = next((column for column in columns if has_gradient(column)), None)
    if like is not None:
        import torch

        from algebra.arrays.tensors import as_tensor

        return torch.stack([as_tensor(column, like) for column in columns], dim=1)
    alike = all(map(is_array, columns)) and len(set(map(stacking_key, columns))) == 1
    return np.stack([to_numpy(column) if alike else boxed(items(column)) for column in columns], axis=1)


def as_lists(column: Column, sort: Sort) -> np.ndarray:
    """Each sequence as the Python list that an operator gets."""
    if column.ndim == 1 + sort.depth and is_array(column):
        return boxed(column.tolist())
    return boxed([as_value(row, sort) for row in items(column)])


def apply_at(term: Apply, operator: Operator, columns: Sequence[Column], rows: int) -> Column:
    """The operator at the head of `term` on a column for each argument, whether or not sequences take part."""
    sorts = [arg.sort for arg in term.args]
    if any(isinstance(sort, Seq) for sort in (term.sort, *sorts)):
        return apply_to_sequences(operator, columns, sorts, rows)
    return apply(operator, columns, rows)


def apply_to_sequences(operator: Operator, columns: Sequence[Column], sorts: Sequence[Sort], rows: int) -> Column:
    """An operator whose result, or some of whose arguments, are sequences. `sorts` are those of the arguments."""
    symbol, is_listed = operator.symbol, [isinstance(sort, Seq) for sort in sorts]
    if operator.batched or (symbol == among and isinstance(columns[1], np.ndarray) and not is_listed[0]):
        result = apply(operator, columns, rows)
    elif any(map(has_gradient, columns)):
        return _apply_to_elements(operator, columns, is_listed, rows)
    elif symbol in _ON_WHOLE_NUMBERS and _are_whole_numbers(columns[0]):
        return np.asarray(_ON_WHOLE_NUMBERS[symbol](to_numpy(columns[0])))
    else:
        columns = [
            as_lists(c, sort) if listed else c for c, sort, listed in zip(columns, sorts, is_listed, strict=True)
        ]
        result = apply(operator, columns, rows)
    if isinstance(symbol.result, Seq) and type(symbol) is Symbol and not has_gradient(result):
        element = symbol.result.element
        only_length_counts = not (element.finite or element.graded or isinstance(element, Seq))
        for row, value in enumerate(items(result[:1] if only_length_counts and result.ndim > 1 else result)):
            if value not in symbol.result:
                raise operator.wrong_sort([items(column)[row] for column in columns], value)
    return result


def _are_whole_numbers(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 2 and column.dtype in (bool, np.int64)


@dataclass(frozen=True)
class _OnElements:
    """A function of lists as a function of their elements. A length of None marks an argument that is no list."""

    function: Function
    lengths: tuple[int | None, ...]

    def __call__(self, *elements: Value) -> Value:
        rest = iter(elements)
        result = self.function(*(next(rest) if n is None else [next(rest) for _ in range(n)] for n in self.lengths))
        if type(result) in (list, tuple) and any(map(is_tensor, result)):
            import torch

            return torch.stack([torch.as_tensor(element) for element in result])
        return result

    def traced_parts(self) -> list[Function]:
        return [self.function]


def _apply_to_elements(operator: Operator, columns: Sequence[Column], is_listed: Sequence[bool], rows: int) -> Column:
    """Apply an operator as a function of its lists' elements. In that form it can be traced and run on tensors."""
    lengths = tuple(c.shape[1] if listed and c.ndim > 1 else None for c, listed in zip(columns, is_listed, strict=True))
    elements = []
    for column, length in zip(columns, lengths, strict=True):
        elements += [column] if length is None else [column[:, position] for position in range(length)]
    symbol = Symbol(operator.symbol.name, (ANY,) * len(elements), operator.symbol.result)
    return apply(Operator(symbol, _OnElements(operator.function, lengths)), elements, rows)


def flattened(column: Column, axes: int = 2) -> Array:
    """The column whose rows are the elements of all rows, end to end."""
    return reshaped(column, math.prod(column.shape[:axes]), *column.shape[axes:])
