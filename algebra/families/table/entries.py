"""The entries of several tables, numbered end to end."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from algebra.families.table.function import TableFunction, shape_of
from algebra.semantics.algebra import Algebra
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Value


class Entries:
    """An array with a result position for each entry stands for all the tables at once."""

    def __init__(self, algebra: Algebra, holes: Sequence[Symbol]) -> None:
        self.holes = list(holes)
        given = [algebra.holes[hole.name].given(hole).ravel() for hole in holes]  # type: ignore[attr-defined]
        lengths = [len(positions) for positions in given]
        self.first = dict(zip((hole.name for hole in holes), np.cumsum([0, *lengths]).tolist(), strict=False))
        self.given = np.concatenate(given)
        self.results = np.repeat([len(hole.result.carrier) for hole in holes], lengths)
        self.free = (self.given < 0) & (self.results > 1)

    def number(self, hole: Symbol, args: Sequence[Value]) -> int:
        number = 0
        for sort, arg in zip(hole.arguments, args, strict=True):
            number = number * len(sort.carrier) + sort.position(arg)
        return self.first[hole.name] + number

    def of(self, hole: Symbol, array: np.ndarray) -> np.ndarray:
        """One hole's part of an array over all entries, with an axis for each argument."""
        first, shape = self.first[hole.name], shape_of(hole)
        return array[first : first + math.prod(shape)].reshape(shape)

    def filling(self, positions: np.ndarray, open: np.ndarray | None = None) -> Filling:
        return {
            hole.name: TableFunction(hole, self.of(hole, positions), None if open is None else self.of(hole, open))
            for hole in self.holes
        }

    def lowest(self) -> np.ndarray:
        """The tables that have the first result wherever none is given."""
        return np.maximum(self.given, 0)

    def tables(self) -> Iterator[np.ndarray]:
        """All of them, in lexicographic order."""
        positions, free = self.lowest(), np.flatnonzero(self.free)[::-1]
        while True:
            yield positions.copy()
            for entry in free:
                positions[entry] = (positions[entry] + 1) % self.results[entry]
                if positions[entry]:
                    break
            else:
                return
