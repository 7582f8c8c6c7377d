"""The family of all functions between finite sorts."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from algebra.errors import InputError, LimitError, SortError, brief
from algebra.families.table.entries import Entries
from algebra.families.table.function import TableFunction, shape_of
from algebra.families.table.outcome import doubts_on_open
from algebra.fit.problem import Problem, Solution
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Stored, Value

if TYPE_CHECKING:
    import torch

    from algebra.families.table.soft import SoftTable
    from algebra.fit.training.networks import TrainedModule

MAX_ENTRIES = 1 << 24


class Table(Family):
    """All functions between finite sorts. The tables of a task are solved together, even if they are several objects.

    A hole without arguments is an unknown constant. The learned function has `table`, a dict from tuples of arguments
    to results, and `positions`, the same as an array. Its `open_entries` are those at which another table does as well.
    If `notes["open_complete"]` is true, every other entry is proved to be the same in all optima.

    A table under which a known operator raises is no candidate, and `notes["undefined"]` then quotes the error. Totals
    that differ only by rounding count as equal. Each case of a law is a constraint. A table that is trained beside a
    network and still breaks a law is replaced by the nearest one that does not.

    A resumed search keeps its best tables and proofs. If it has spent its default effort, it goes on only with
    `seconds`.

    Args:
        given: Entries that are known, as a dict from tuples of arguments to results.

    >>> from algebra import Example, Sort, Task, equal
    >>> A, Z3 = Algebra(), Sort("Z3", range(3))
    >>> after = A.hole("after", [Z3], Z3, Table({0: 1}))
    >>> examples = [Example(equal(after(after(0)), 2)), Example(equal(after(after(1)), 0))]
    >>> Task(A).fit(examples).algebra["after"].table
    {(0,): 1, (1,): 2, (2,): 0}
    """

    partial = True

    def __init__(self, given: Mapping[Value, Value] | None = None) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"Table takes a dict from arguments to results, not {brief(given)}")
        self._given = dict(given or {})

    def check(self, hole: Symbol) -> None:
        for sort in (*hole.arguments, hole.result):
            if not sort.finite:
                raise SortError(
                    f"the table {hole.name} needs finite sorts; list the values of {sort}, "
                    f"as in Sort({sort.name!r}, range(10))"
                )
        if (entries := math.prod(shape_of(hole))) > MAX_ENTRIES:
            raise LimitError(f"the table {hole.name} has {entries:,} entries, past the limit of {MAX_ENTRIES:,}")
        self.given(hole)

    def given(self, hole: Symbol) -> np.ndarray:
        """Positions in the result sort, with an axis for each argument, and -1 where no entry is given."""
        positions = np.full(shape_of(hole), -1)
        for key, result in self._given.items():
            bare = not isinstance(key, tuple) or (hole.arity == 1 and key in hole.arguments[0])
            args = (key,) if bare else key
            try:
                if len(args) != hole.arity:
                    noun = "argument" if hole.arity == 1 else "arguments"
                    raise SortError(f"it needs {hole.arity} {noun}, not {len(args)}")
                index = tuple(sort.position(arg) for sort, arg in zip(hole.arguments, args, strict=True))
                if positions[index] not in (-1, hole.result.position(result)):
                    raise SortError("it is given twice, with different results")
            except SortError as error:
                raise SortError(f"the given entry {brief(key)} of {hole.name}: {error}") from None
            positions[index] = hole.result.position(result)
        return positions

    @staticmethod
    def function(hole: Symbol, positions: ArrayLike, open: np.ndarray | None = None) -> TableFunction:
        """The function whose table is `positions`: positions in the result sort, with an axis for each argument."""
        array, results = np.array(positions), len(hole.result.carrier)
        if array.shape != shape_of(hole) or array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= results:
            raise InputError(f"a table for {hole.name} is an array {list(shape_of(hole))} of positions below {results}")
        return TableFunction(hole, array.astype(np.int64), open)

    def solve(self, problem: Problem) -> Solution:
        from algebra.families.table.solver import solve

        return solve(problem, Entries(problem.algebra, problem.holes))

    def solves_with(self, other: object) -> bool:
        """All tables are solved together."""
        return isinstance(other, Table)

    def review(self, solution: Solution, holes: Sequence[Symbol]) -> Solution:
        """An entry that is fixed beside one combination may differ beside another, which only the ties can show."""
        filling, counts = dict(solution.filling), dict(solution.notes.get("open", {}))
        for hole in holes:
            best, *others = (cast(TableFunction, tables[hole.name]) for tables in (filling, *solution.ties))
            open = functools.reduce(operator.or_, (other.positions != best.positions for other in others), best.open)
            filling[hole.name], counts[hole.name] = TableFunction(hole, best.positions, open), int(open.sum())
        notes = {**solution.notes, "open": counts, "open_complete": bool(solution.notes.get("ties_complete"))}
        doubts = [doubt for doubt in solution.doubts if doubt.kind != "open entries"] + doubts_on_open(counts)
        return dataclasses.replace(solution, filling=filling, notes=notes, doubts=doubts)

    def candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        entries = Entries(algebra, holes)
        return map(entries.filling, entries.tables())

    def relax(self, algebra: Algebra, holes: Sequence[Symbol]) -> dict[str, torch.nn.Module]:
        from algebra.families.table.soft import SoftTable

        return {hole.name: SoftTable(self.given(hole), len(hole.result.carrier)) for hole in holes}

    def start_at(self, module: SoftTable, probabilities: np.ndarray) -> None:
        """Make a module from `relax` give these probabilities `[*arguments, results]`."""
        module.start_at(probabilities)

    def harden(self, algebra: Algebra, holes: Sequence[Symbol], trained: TrainedModule) -> Filling:
        (hole,) = holes
        return {hole.name: self.function(hole, trained.module().argmax(dim=-1).numpy(force=True))}

    def renames_freely(self) -> bool:
        """Whether a table fits any names that a classifier has for its arguments. It does if no entry is given."""
        return not self._given

    def lists_all(self, algebra: Algebra, holes: Sequence[Symbol]) -> bool:
        return True

    def describe(self, filling: Filling) -> str:
        return "\n\n".join(map(str, filling.values()))

    def store(self, filling: Filling) -> Stored:
        arrays = {}
        for number, name in enumerate(sorted(filling)):
            function = cast(TableFunction, filling[name])
            arrays[f"{number}/positions"] = function.positions.astype(np.min_scalar_type(function.positions.max()))
            arrays[f"{number}/open"] = np.packbits(function.open.ravel())
        return None, {name: array.ravel() for name, array in arrays.items()}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        filling: Filling = {}
        for number, hole in enumerate(sorted(holes, key=lambda hole: hole.name)):
            positions, given = stored[1][f"{number}/positions"].reshape(shape_of(hole)), self.given(hole)
            if ((given >= 0) & (given != positions)).any():
                raise InputError(f"its table {hole.name} differs from the entries that this task gives")
            open = np.unpackbits(stored[1][f"{number}/open"], count=given.size).astype(bool).reshape(given.shape)
            filling[hole.name] = self.function(hole, positions, open)
        return filling
