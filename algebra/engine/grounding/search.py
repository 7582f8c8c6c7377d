"""Running the compiled search on tables of atoms, with gradients through the winning groundings."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra.arrays.codes import distinct_rows, spread
from algebra.arrays.columns import EXACT_IN_FLOAT, Column, is_numeric, is_tensor, to_numpy
from algebra.engine.calls import scenes_of
from algebra.engine.corpus import groups
from algebra.engine.frame import Batch, Frame, check_ordered
from algebra.engine.grounding.skeleton import BRANCH_AND_BOUND, Formula, Programs, Skeleton
from algebra.engine.grounding.undefined import nan_finder, stays_finite
from algebra.errors import InputError, LimitError
from algebra.semantics.objective import GROUNDINGS
from algebra.syntax.sorts import Bool, Sort

MAX_WORK = 1e10  # interval operations for one example when there is no time budget: some ten seconds
_OVERHEAD = 8  # what the kernel counts for a step, beside its objects
_ADVICE = "give `seconds` to search for that long and take the best found, as in evaluate or fit(..., seconds=60)"


class Found(NamedTuple):
    values: Column
    positions: np.ndarray  # [example, searched variable], padded with -1
    exact: bool = True


class Search:
    """The search for examples of any number of skeletons at once. If they are `Formula`s, it is a sweep."""

    def __init__(self, skeletons: Sequence[Skeleton], sorts: Sequence[Sort], grounding: str) -> None:
        self.skeletons, self.sorts, self.grounding = skeletons, sorts, GROUNDINGS.index(grounding)
        self.programs = Programs.of(skeletons, sorts)
        numbers: dict[Any, int] = {}
        kinds = [numbers.setdefault((a.kind, a.repeats), len(numbers)) for s in skeletons for a in s.atoms]
        self.kinds, self.kind_of = list(numbers), np.array(kinds, np.int64)
        self.atom_counts = np.diff(self.programs.bounds[:, 1])
        self.width = max(len(skeleton.shape.searched) for skeleton in skeletons)
        self.range = 0.0, 0.0  # of the last tables, with zero
        self._finite = math.inf, -math.inf  # a range of atoms in which no step is infinite
        self._descent = max(len(skeleton.steps) * len(skeleton.levels) for skeleton in skeletons)
        self._sweeps, self._arrays = isinstance(skeletons[0], Formula), tuple(self.programs)

    def on_batch(self, batch: Batch, program_of: np.ndarray, deadline: float) -> Found | None:
        """None if the atoms' values are not numbers that floats hold exactly."""
        unrestricted = dataclasses.replace(batch, grounding="any")
        if batch.grounding == "covering":  # an atom has only some of the variables, so it cannot tell what covers
            batch = unrestricted
        scene = distinct_rows([scenes_of(batch.corpus, batch.rows), batch.starts], len(batch.rows))[1]
        owner, atom = spread(self.atom_counts[program_of])
        bases, tables, filled = np.empty(len(owner), np.int64), [], 0
        for number, pairs in groups(self.kind_of[self.programs.bounds[program_of[owner], 1] + atom]):
            (kind, repeats), users = self.kinds[number], owner[pairs]
            sample, place = distinct_rows([users if kind.pinned else scene[users]], len(pairs))
            frame, term = Frame((unrestricted if repeats else batch).select(users[sample]), kind), kind.term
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

        None if they hold NaN, whole numbers too large for floats, or for a sweep anything but truth values.
        """
        arrays = [to_numpy(table).ravel() for table in tables]
        values, status = np.empty(len(program_of)), np.zeros(len(program_of), np.int64)
        positions = np.full((len(program_of), self.width), -1)
        cells, slopes = np.empty(len(bases), np.int64), np.empty(len(bases))
        flat = np.concatenate(arrays or [np.zeros(0)], dtype=float)
        least, greatest = self.range = np.minimum.reduce(flat, initial=0), np.maximum.reduce(flat, initial=0)
        job, results = (
            (self._arrays, program_of, counts, extents, flat, bases),
            (values, positions, status, cells, slopes),
        )
        exact: bool | None = None
        if self._sweeps and least >= -1 and greatest <= 2:  # with room for rounding
            _kernels()[1].sweep(*job, self.grounding == GROUNDINGS.index("injective"), results)
            exact = True
        elif not self._sweeps and not math.isnan(greatest):
            exact = self._branch(job, results, any(array.dtype.kind in "iu" for array in arrays), examples, deadline)
        if exact is None:
            return None
        if any(map(is_tensor, tables)):
            weights = (cells, slopes, self.atom_counts[program_of])
            return Found(_through_winners().apply(values, weights, *tables), positions, exact)
        if all(skeleton.shape.term.sort.fits(Bool) for skeleton in self.skeletons):
            return Found(values != 0, positions, exact)
        whole = not any(s.fractional for s in self.skeletons) and all(array.dtype.kind != "f" for array in arrays)
        return Found(values.astype(np.int64) if whole else values, positions, exact)

    def _branch(self, job: tuple, results: tuple, has_ints: bool, examples: np.ndarray, deadline: float) -> bool | None:
        """Whether the results are proved best; None if there are none."""
        kernel, (values, _, status, *_), (_, program_of, counts, _, flat, _) = _kernels()[0], results, job
        if deadline == math.inf and self._descent * (len(flat) + _OVERHEAD) > MAX_WORK:
            self._check_width(program_of, counts, examples)
        budget = np.array([MAX_WORK if deadline == math.inf else math.inf, deadline, EXACT_IN_FLOAT * has_ints])
        kernel.search(*job, self.grounding, budget, results)
        worst = status.max(initial=kernel.EXACT)
        if worst == kernel.TOO_LARGE:
            return None
        if math.isnan(values.max()):
            check_ordered(values, examples)
        if worst == kernel.STOPPED and deadline == math.inf:
            raise LimitError(
                f"example {examples[status.argmax()]}: its best grounding so far has the value "
                f"{values[status.argmax()]:g}, but that is not proved best within the limit of {MAX_WORK:,.0f} "
                f"operations; {_ADVICE}"
            )
        defined = self._stays_finite() or self._has_no_nan(job, results, examples, deadline)
        return bool(worst == kernel.EXACT) and defined

    def _check_width(self, program_of: np.ndarray, counts: np.ndarray, examples: np.ndarray) -> None:
        """The way down to a first grounding tries every step on every object of every variable."""
        for number, places in groups(program_of):
            skeleton = self.skeletons[number]
            sorts = np.bincount([self.sorts.index(v.sort) for v in skeleton.levels], minlength=len(self.sorts))
            work = (counts[places] + _OVERHEAD) @ sorts * float(len(skeleton.steps))
            if skeleton.method == BRANCH_AND_BOUND and len(skeleton.levels) > 1 and work.max() > MAX_WORK:
                raise LimitError(
                    f"example {examples[places[work.argmax()]]}: with {len(skeleton.levels):,} variables over "
                    f"{counts[places[work.argmax()]].max():,} objects, even a first grounding takes {work.max():,.0f} "
                    f"operations, past the limit of {MAX_WORK:,.0f}; {_ADVICE}"
                )

    def _stays_finite(self) -> bool:
        (least, greatest), (low, high) = self.range, self._finite
        if least < low or greatest > high:  # with room, so that the next tables are likely to be within it
            low, high = 2 * float(min(least, low)), 1.0 if max(greatest, high) <= 1 else 2 * float(max(greatest, high))
            if not all(stays_finite(skeleton, low, high) for skeleton in self.skeletons):
                return False
            self._finite = low, high
        return True

    def _has_no_nan(self, job: tuple, like: tuple, examples: np.ndarray, deadline: float) -> bool:
        """Raises if a grounding makes a subterm NaN. False if the search for one did not finish."""
        results = found, _, status, *_ = tuple(map(np.zeros_like, like))
        budget = np.array([MAX_WORK / 10 if deadline == math.inf else math.inf, deadline, 0])
        _kernels()[0].search(self._nan_finders, *job[1:], self.grounding, budget, results)
        for example in examples[found > 0][:1]:
            raise InputError(f"example {example}: a value of its term is NaN, as from inf - inf or 0 * inf")
        return not status.any()

    @functools.cached_property
    def _nan_finders(self) -> tuple:
        return tuple(Programs.of(list(map(nan_finder, self.skeletons)), self.sorts))


@functools.cache
def _kernels() -> tuple[Any, Any]:
    from algebra.engine.grounding import kernel, sweep

    return kernel, sweep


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
            flat = np.bincount(cells, slopes * weights.repeat(atom_counts), sum(sizes)).astype(weights.dtype)
            for shape, size, needed in zip(ctx.shapes, sizes, ctx.needs_input_grad[2:], strict=True):
                part, first = torch.from_numpy(flat[first : first + size].reshape(shape)), first + size
                parts.append(None if not needed else part if outer.is_cpu else part.to(outer.device))
            return None, None, *parts

    return ThroughWinners
