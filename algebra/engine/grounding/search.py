"""Running the compiled search on tables of atoms, with gradients through the winning groundings."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra.engine.corpus import groups
from algebra.engine.frame import Batch, Frame, check_ordered
from algebra.engine.grounding.skeleton import Programs, Skeleton
from algebra.errors import InputError, LimitError
from algebra.semantics.codes import distinct_rows, spread
from algebra.semantics.columns import EXACT_IN_FLOAT, Column, is_numeric, is_tensor, to_numpy
from algebra.semantics.objective import GROUNDINGS
from algebra.syntax.sorts import Bool, Sort

MAX_WORK = 1e10  # interval operations for one example when there is no time budget: some ten seconds


class Found(NamedTuple):
    values: Column
    positions: np.ndarray  # [example, searched variable], padded with -1
    exact: bool = True


class Search:
    """The search for examples of any number of skeletons at once."""

    def __init__(self, skeletons: Sequence[Skeleton], sorts: Sequence[Sort], grounding: str) -> None:
        self.skeletons, self.sorts, self.grounding = skeletons, sorts, GROUNDINGS.index(grounding)
        self.programs = Programs.of(skeletons, sorts)
        numbers: dict[Any, int] = {}
        kinds = [numbers.setdefault(atom.kind, len(numbers)) for skeleton in skeletons for atom in skeleton.atoms]
        self.kinds, self.kind_of = list(numbers), np.array(kinds, np.int64)
        self.atom_counts = np.diff(self.programs.bounds[:, 1])
        self.width = max(len(skeleton.levels) for skeleton in skeletons)

    def on_batch(self, batch: Batch, program_of: np.ndarray, deadline: float) -> Found | None:
        """None if the atoms' values are not numbers that floats hold exactly."""
        if batch.grounding == "covering":  # an atom has only some of the variables, so it cannot tell what covers
            batch = dataclasses.replace(batch, grounding="any")
        owner, atom = spread(self.atom_counts[program_of])
        bases, tables, filled = np.empty(len(owner), np.int64), [], 0
        for kind, pairs in groups(self.kind_of[self.programs.bounds[program_of[owner], 1] + atom]):
            sample, place = distinct_rows([owner[pairs]], len(pairs))
            frame, term = Frame(batch.select(owner[pairs][sample]), self.kinds[kind]), self.kinds[kind].term
            cells = frame.cells_of(term)
            table = frame.at(term, cells).gather()
            if not is_numeric(to_numpy(table)):
                return None
            check_ordered(to_numpy(table), frame.batch.rows[cells.owner])
            bases[pairs] = filled + cells.offsets[place]
            tables.append(table)
            filled += len(table)
        counts = np.stack([batch.corpus.objects[sort].count[batch.rows] for sort in self.sorts], axis=1)
        return self.on_tables(tables, bases, program_of, counts, counts, batch.rows, deadline)

    def on_tables(
        self,
        tables: Sequence[Column],
        bases: np.ndarray,
        program_of: np.ndarray,
        counts: np.ndarray,
        extents: np.ndarray,
        examples: np.ndarray,
        deadline: float = math.inf,
    ) -> Found | None:
        """`bases` says where each example's atoms begin in the `tables`, flattened and laid end to end.

        None if they hold NaN, or whole numbers too large for floats.
        """
        from algebra.engine.grounding import kernel

        arrays = [to_numpy(table).ravel() for table in tables]
        has_ints = any(array.dtype.kind in "iu" for array in arrays)
        budget = np.array([MAX_WORK if deadline == math.inf else math.inf, deadline, EXACT_IN_FLOAT * has_ints])
        values, status = np.empty(len(program_of)), np.zeros(len(program_of), np.int64)
        positions = np.full((len(program_of), self.width), -1)
        cells, slopes = np.empty(len(bases), np.int64), np.empty(len(bases))
        flat = np.concatenate(arrays, dtype=float)
        if math.isnan(flat.max(initial=0)):
            return None
        results = (values, positions, status, cells, slopes)
        kernel.search(tuple(self.programs), program_of, counts, extents, flat, bases, self.grounding, budget, results)
        worst = status.max(initial=kernel.EXACT)
        if worst == kernel.TOO_LARGE:
            return None
        if worst == kernel.STOPPED and deadline == math.inf:
            raise LimitError(
                f"example {examples[status.argmax()]}: the search for its best grounding passed the limit of "
                f"{MAX_WORK:,.0f} operations; give `seconds` to search longer, or to accept the best found by then"
            )
        if math.isnan(values.max()):
            check_ordered(values, examples)
        exact = worst == kernel.EXACT
        if any(map(is_tensor, tables)):
            weights = (cells, slopes, self.atom_counts[program_of])
            return Found(_through_winners().apply(values, weights, *tables), positions, exact)
        if all(skeleton.shape.term.sort.fits(Bool) for skeleton in self.skeletons):
            return Found(values != 0, positions, exact)
        whole = not any(s.fractional for s in self.skeletons) and all(array.dtype.kind != "f" for array in arrays)
        return Found(values.astype(np.int64) if whole else values, positions, exact)


@functools.cache
def _through_winners() -> Any:
    import torch

    class ThroughWinners(torch.autograd.Function):
        """The values that the search found, with the derivative of the term at each winning grounding."""

        @staticmethod
        def forward(ctx: Any, values: np.ndarray, weights: Any, *tables: Column) -> torch.Tensor:
            ctx.weights, ctx.shapes = weights, [table.shape for table in tables]
            like = next((t for t in tables if is_tensor(t) and t.is_floating_point()), None)
            return (
                torch.from_numpy(values)
                if like is None
                else torch.as_tensor(values, dtype=like.dtype, device=like.device)
            )

        @staticmethod
        def backward(ctx: Any, outer: torch.Tensor) -> tuple[Any, ...]:
            if torch.is_grad_enabled():
                raise InputError("second derivatives need the dense strategy, or a smooth value")
            cells, slopes, atom_counts = ctx.weights
            weights, parts, first = to_numpy(outer), [], 0
            sizes = [math.prod(shape) for shape in ctx.shapes]
            flat = np.zeros(sum(sizes), weights.dtype)
            np.add.at(flat, cells, (slopes * weights.repeat(atom_counts)).astype(flat.dtype))
            for shape, size, needed in zip(ctx.shapes, sizes, ctx.needs_input_grad[2:], strict=True):
                part, first = torch.from_numpy(flat[first : first + size].reshape(shape)), first + size
                parts.append(None if not needed else part if outer.is_cpu else part.to(outer.device))
            return None, None, *parts

    return ThroughWinners
