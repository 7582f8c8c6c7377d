"""The values of pinned variables, as places in columns that are never copied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.columns import Column, take
from algebra.semantics.objects import Objects
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Var


@dataclass(frozen=True, eq=False, slots=True)
class Indexed:
    """The column `data[index]`, not yet gathered. Without an index it is `data` itself."""

    data: Column
    index: np.ndarray | None = None

    def at(self, rows: np.ndarray) -> Indexed:
        return Indexed(self.data, rows if self.index is None else self.index[rows])

    def gather(self) -> Column:
        return self.data if self.index is None else take(self.data, self.index)

    def places(self) -> np.ndarray:
        """The row of `data` for each row."""
        return np.arange(len(self.data)) if self.index is None else self.index


@dataclass(frozen=True, eq=False, slots=True)
class Nested:
    """The value of `xs[i][j]...` in each example. It acts as an `Indexed`, but makes its index only when asked.

    Attributes:
        levels: For each level of nesting, where the elements of each sequence stand in the next level.
        path: The position in each level.
    """

    levels: Sequence[Objects]
    path: tuple[int, ...]

    @property
    def data(self) -> Column:
        return self.levels[-1].pool

    @property
    def index(self) -> np.ndarray:
        """The place in `data` for each example, or -1 for one that has no such element."""
        places = np.arange(len(self.levels[0]))
        for level, position in zip(self.levels, self.path, strict=True):
            present = (places >= 0) & (level.count[places] > position)
            places[present] = level.index[level.start[places[present]] + position]
            places[~present] = -1
        return places

    def at(self, rows: np.ndarray) -> Indexed:
        return Indexed(self.data, descend(self.levels, self.path, rows))


def descend(levels: Sequence[Objects], path: Sequence[int | np.ndarray] | np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The places in the last pool that `path` leads to. Positions may be arrays that broadcast with `rows`."""
    for level, position in zip(levels, path, strict=True):
        rows = level.index[level.start[rows] + position]
    return rows


class Member(Var):
    """The variable that stands for the object at one position among an example's objects of a sort."""

    __slots__ = ("position",)
    position: int

    def __new__(cls, sort: Sort, position: int) -> Member:
        return cls._shared((sort, position), sort, (), name=f"{sort} #{position}", position=position)

    def _head(self) -> tuple[object, ...]:
        return self.sort, self.position
