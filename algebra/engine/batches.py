"""A batch of examples, and the tuples of objects in it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algebra.arrays.codes import spread
from algebra.engine.calls import Calls
from algebra.engine.corpus import Corpus
from algebra.semantics.algebra import Algebra
from algebra.syntax.terms import Var


@dataclass
class Batch:
    """Some examples under one algebra. A row may be listed once for each start of a network."""

    algebra: Algebra
    corpus: Corpus
    grounding: str
    calls: Calls
    rows: np.ndarray
    starts: np.ndarray
    out_of_time: bool = False  # then only the first grounding of each example is tried

    def select(self, places: np.ndarray) -> Batch:
        return replace(self, rows=self.rows[places], starts=self.starts[places])


class Cells:
    """All tuples of objects for some variables, example after example, each example's in lexicographic order."""

    def __init__(self, batch: Batch, variables: tuple[Var, ...], settled: Collection[Var]) -> None:
        self.variables = variables
        self.counts = [batch.corpus.objects[variable.sort].count[batch.rows] for variable in variables]
        self.counts = [np.minimum(n, 1) if v in settled else n for v, n in zip(variables, self.counts, strict=True)]
        self.sizes = np.ones(len(batch.rows), np.int64)
        for count in self.counts:
            self.sizes *= count
        if variables:
            self.offsets = self.sizes.cumsum() - self.sizes
            self.owner, self._rank = spread(self.sizes)
        else:  # each example has one cell
            self.offsets = self.owner = np.arange(len(batch.rows))
            self._rank = np.zeros(len(batch.rows), np.int64)

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def positions(self) -> dict[Var, np.ndarray]:
        found, rest = {}, self._rank
        for variable, count in zip(self.variables[:0:-1], self.counts[:0:-1], strict=True):
            rest, found[variable] = np.divmod(rest, count[self.owner])
        return {self.variables[0]: rest, **found} if self.variables else {}

    def find(self, wider: Cells) -> np.ndarray:
        """For each cell over more variables, the cell here that agrees with it."""
        rank: np.ndarray | int = 0
        for number, (variable, count) in enumerate(zip(self.variables, self.counts, strict=True)):
            rank = (rank * count[wider.owner] if number else 0) + wider.positions[variable]
        return self.offsets[wider.owner] + rank
