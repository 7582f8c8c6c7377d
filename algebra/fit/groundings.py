"""Which object each searched variable took in each example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from algebra.syntax.terms import Var


@dataclass(frozen=True, eq=False)
class Groundings(Sequence[dict[Var, int]]):
    """For each example, the position among its objects of each searched variable. Dicts are made when asked for."""

    variables: Sequence[tuple[Var, ...]]  # of each shape of example
    shape_of: np.ndarray
    positions: np.ndarray  # [example, searched variable in order of first occurrence], padded with -1

    def __len__(self) -> int:
        return len(self.shape_of)

    @overload
    def __getitem__(self, row: int) -> dict[Var, int]: ...

    @overload
    def __getitem__(self, row: slice) -> list[dict[Var, int]]: ...

    def __getitem__(self, row: int | slice) -> dict[Var, int] | list[dict[Var, int]]:
        if isinstance(row, slice):
            return [self[number] for number in range(len(self))[row]]
        return dict(zip(self.variables[self.shape_of[row]], self.positions[row].tolist(), strict=False))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return str(self[:5])[:-1] + (f", ... {len(self):,} in all]" if len(self) > 5 else "]")
