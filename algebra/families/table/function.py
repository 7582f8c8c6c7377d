"""A function between finite sorts that is given by its table."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import cached_property

import numpy as np

from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, as_column, boxed, is_numeric, to_numpy
from algebra.syntax.sorts import Sort
from algebra.syntax.symbols import Symbol
from algebra.typing import Value

_SHOWN = 32  # rows and columns of a printed table


def shape_of(hole: Symbol) -> tuple[int, ...]:
    return tuple(len(sort.carrier) for sort in hole.arguments)


def positions_in(sort: Sort, column: Column) -> np.ndarray:
    """Where each value of a column stands in the carrier."""
    column = to_numpy(as_column(column))
    values, codes = distinct(column if column.dtype.kind != "u" else column.astype(object))
    return np.array([sort.position(value) for value in values.tolist()], np.int64)[codes]


class TableFunction:
    """A learned table. `positions` has an axis for each argument, and holds positions in the result sort.

    `open` marks the entries at which another table does as well on the examples. They print with a question mark.
    """

    def __init__(self, hole: Symbol, positions: np.ndarray, open: np.ndarray | None = None) -> None:
        self.hole, self.positions = hole, positions
        self.open = np.broadcast_to(False, positions.shape) if open is None else open

    def __call__(self, *args: Value) -> Value:
        return self.hole.result.carrier[self.positions[self.index(*args)]]

    def describe_call(self, *args: Value) -> str:
        return "learned table, entry left open" if self.open[self.index(*args)] else "learned table"

    def index(self, *args: Value) -> tuple[int, ...]:
        """Where these arguments are in `positions` and `open`."""
        self.hole.check_call(args)
        return tuple(sort.position(arg) for sort, arg in zip(self.hole.arguments, args, strict=True))

    @property
    def batched(self) -> Callable[..., np.ndarray] | None:
        """The function on whole columns. A constant has no column to take the length from, and so has None."""
        return self._on_columns if self.hole.arity else None

    @property
    def table(self) -> dict[tuple[Value, ...], Value]:
        """The result for each tuple of arguments."""
        return dict(zip(self._arguments(), self._results[self.positions.ravel()].tolist(), strict=True))

    @property
    def open_entries(self) -> list[tuple[Value, ...]]:
        """The tuples of arguments whose result the examples leave open."""
        return list(itertools.compress(self._arguments(), self.open.ravel().tolist()))

    def __eq__(self, other: object) -> bool:
        same_hole = isinstance(other, TableFunction) and self.hole == other.hole
        return same_hole and np.array_equal(self.positions, other.positions)  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(self.positions.tobytes())

    def __repr__(self) -> str:
        """The last of several arguments runs across, and the others run down."""
        name, sorts = self.hole.name, self.hole.arguments
        if not sorts:
            return f"{name} = {self._entry(0)}"
        down, across = (sorts[:-1], sorts[-1].carrier) if len(sorts) > 1 else (sorts, ("",))
        labels = itertools.islice(itertools.product(*(sort.carrier for sort in down)), _SHOWN)
        more = ["..."] if len(across) > _SHOWN else []
        rows = [[name, *map(str, across[:_SHOWN]), *more]]
        for row, label in enumerate(labels):
            entries = [self._entry(row * len(across) + column) for column in range(min(len(across), _SHOWN))]
            rows.append([", ".join(map(str, label)), *entries, *more])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [f"{row[0]:>{widths[0]}} | {' '.join(map(str.rjust, row[1:], widths[1:]))}".rstrip() for row in rows]
        lines.insert(1, "-" * widths[0] + "-+" + "-" * (sum(widths[1:]) + len(widths) - 1))
        if self.positions.size > _SHOWN * len(across):
            lines.append("...")
        return "\n".join(lines)

    @cached_property
    def _results(self) -> np.ndarray:
        column = as_column(self.hole.result.carrier)
        return column if is_numeric(column) else boxed(self.hole.result.carrier)

    def _on_columns(self, *columns: Column) -> np.ndarray:
        self.hole.check_call(columns)
        return self._results[self.positions[tuple(map(positions_in, self.hole.arguments, columns))]]

    def _arguments(self) -> itertools.product[tuple[Value, ...]]:
        return itertools.product(*(sort.carrier for sort in self.hole.arguments))

    def _entry(self, number: int) -> str:
        result = self.hole.result.carrier[self.positions.flat[number]]
        return f"{result}?" if self.open.flat[number] else str(result)
