"""The values of many candidates at the same points."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.columns import Column, as_column, boxed, is_numeric, items, to_numpy
from algebra.engine.corpus import groups


@dataclass(frozen=True, slots=True)
class Block:
    """`values[candidate, point]`, all of one type. A value that is not `defined` is 0 or None."""

    values: np.ndarray
    defined: np.ndarray | None = None  # None if all are

    @property
    def mask(self) -> np.ndarray:
        return np.ones(self.values.shape, bool) if self.defined is None else self.defined

    def rows(self, rows: np.ndarray) -> Block:
        return Block(self.values[rows], None if self.defined is None else self.defined[rows])

    def columns(self, columns: np.ndarray) -> Block:
        return Block(self.values.take(columns, 1), None if self.defined is None else self.defined.take(columns, 1))


Piece = tuple[np.ndarray, Block]  # some candidates, and their values


@dataclass(frozen=True, slots=True)
class Matrix:
    """Candidate k is row `row[k]` of `blocks[block[k]]`. With a block for each type, one huge number slows no other."""

    blocks: Sequence[Block]
    block: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> Matrix:
        """The matrix of some pieces that together have each candidate once."""
        alike = defaultdict(list)
        for piece in pieces:
            if len(piece[0]):
                alike[piece[1].values.dtype].append(piece)
        blocks, (block, row) = [], np.zeros((2, sum(len(places) for places, _ in pieces)), np.int64)
        for number, group in enumerate(alike.values()):
            places, parts = np.concatenate([places for places, _ in group]), [part for _, part in group]
            block[places], row[places] = number, np.arange(len(places))
            if len(parts) > 1:
                whole = all(part.defined is None for part in parts)
                defined = None if whole else np.concatenate([part.mask for part in parts])
                parts = [Block(np.concatenate([part.values for part in parts]), defined)]
            blocks.append(parts[0])
        return cls(blocks, block, row)

    @classmethod
    def repeated(cls, column: np.ndarray, count: int) -> Matrix:
        """The same values for each of `count` candidates."""
        return cls([Block(column[None])], np.zeros(count, np.int64), np.zeros(count, np.int64))

    @classmethod
    def stacked(cls, matrices: Sequence[Matrix]) -> Matrix:
        firsts = np.cumsum([0, *map(len, matrices)])
        shifted = zip(firsts, matrices, strict=False)
        return cls.of([(first + places, block) for first, matrix in shifted for places, block in matrix.pieces()])

    def __len__(self) -> int:
        return len(self.row)

    def take(self, candidates: np.ndarray) -> Matrix:
        return Matrix(self.blocks, self.block[candidates], self.row[candidates])

    def columns(self, columns: np.ndarray) -> Matrix:
        return Matrix([block.columns(columns) for block in self.blocks], self.block, self.row)

    def gather(self, candidates: np.ndarray) -> Block:
        """The values of some candidates that are all in one block."""
        return self.blocks[self.block[candidates[0]]].rows(self.row[candidates])

    def pieces(self) -> Iterator[Piece]:
        return ((places, self.gather(places)) for _, places in groups(self.block))


def flat(column: Column) -> np.ndarray:
    """A column as bool, int64, float64 or objects, with one entry for each value."""
    array = to_numpy(column) if column.ndim == 1 else column
    if not is_numeric(array):
        return boxed(items(array))
    if array.dtype == np.uint64:
        return as_column(array.tolist())
    return array if array.dtype == bool else array.astype(float if array.dtype.kind == "f" else np.int64, copy=False)
