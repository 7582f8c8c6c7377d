"""Columns whose rows have named parts, such as the output of a tokenizer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from algebra.errors import InputError
from algebra.typing import ColumnLike, Value

if TYPE_CHECKING:
    from algebra.arrays.columns import Column


class Records:
    """A dict of arrays or tensors with equally many rows. Row i is the dict of their rows i.

    >>> tokens = Records({"ids": [[5, 6], [7, 0]], "mask": [[1, 1], [1, 0]]})
    >>> len(tokens), tokens[1]["mask"].tolist()
    (2, [1, 0])
    """

    ndim = 2  # a row is no single number
    dtype = np.dtype("V")

    def __init__(self, fields: Mapping[str, ColumnLike]) -> None:
        self.fields = {name: _as_array(name, values) for name, values in fields.items()}
        lengths = {len(values): name for name, values in self.fields.items()}
        if len(lengths) != 1:
            found = " and ".join(f"{name} has {length}" for length, name in lengths.items())
            raise InputError(f"the parts of a dict column must have equally many rows, but {found or 'it has none'}")
        self.shape = (*lengths, sum(int(np.prod(values.shape[1:])) for values in self.fields.values()))

    def map(self, function: Callable[[Column], Column]) -> Records:
        """The column with `function` applied to each part."""
        return Records({name: function(values) for name, values in self.fields.items()})

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | np.integer | slice | np.ndarray) -> Value:
        if isinstance(rows, int | np.integer):
            return {name: values[rows] for name, values in self.fields.items()}
        return self.map(lambda values: values[rows])

    def __iter__(self) -> Iterator[dict[str, Value]]:
        return (self[row] for row in range(len(self)))


def _as_array(name: str, values: Value) -> Column:
    try:
        array = values if hasattr(values, "ndim") else np.asarray(values)
    except ValueError:
        raise InputError(
            f"the rows of {name!r} differ in length; pad them, as a tokenizer's padding=True does"
        ) from None
    if not array.ndim:
        raise InputError(f"each part of a dict column has a row for each example, but {name!r} is a single value")
    return array
