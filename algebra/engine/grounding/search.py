"""Running the compiled searches on tables of atoms. A kernel is imported, and so compiled, only when it is needed."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algebra.arrays.codes import distinct_rows, spread
from algebra.arrays.columns import EXACT_IN_FLOAT, Column, has_gradient, is_numeric, is_tensor, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.calls import scenes_of, source_of
from algebra.engine.corpus import Shape, groups
from algebra.engine.frame import Frame
from algebra.engine.grounding.layout import END_ATOM, FIRST_ATOM, Layout, Programs
from algebra.engine.grounding.skeleton import BRANCH_AND_BOUND, Formula, Skeleton, fits_float
from algebra.engine.grounding.undefined import nan_finder, stays_finite
from algebra.engine.ordering import check_ordered
from algebra.errors import InputError, LimitError
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.symbols import list_of
from algebra.syntax.terms import Apply

MAX_WORK = 1e10  # interval operations for one example when there is no time budget: some ten seconds
_ADVICE = "give `seconds` to search for that long and take the best found, as in evaluate or fit(..., seconds=60)"


class Found(NamedTuple):
    """The best groundings of some examples.

    Attributes:
        values: `[example]`.
        positions: `[example, searched variable]`, padded with -1.
        exact: Whether they are proved best.

    >>> Found(np.array([0.5]), np.array([[2, 0]])).exact  # one example, whose variables take objects 2 and 0
    True
    """

    values: Column
    positions: np.ndarray
    exact: bool = True


class _Job(NamedTuple):
    """One batch, with the arrays that the kernels fill."""

    layout: Layout
    counts: np.ndarray  # [example, sort]
    tables: np.ndarray  # flattened and laid end to end
    examples: np.ndarray  # their numbers in messages
    budget: Budget
    chosen: np.ndarray  # [example, level]
    values: np.ndarray


class Search:
    """The search for examples of any number of skeletons at once. If they are `Formula`s, it is a sweep.

    Args:
        skeletons: The terms.
        sorts: Those that have objects.
        grounding: Which groundings are allowed.

    Attributes:
        range: The least and greatest of 0 and the values in the last tables.
    """

    def __init__(self, skeletons: Sequence[Skeleton], sorts: Sequence[Sort], grounding: str) -> None:
        self.skeletons, self.sorts, self.grounding = skeletons, sorts, grounding
        self.programs = Programs(skeletons, sorts)
        self.range = 0.0, 0.0
        numbers: dict[tuple[Shape, bool], int] = {}
        kinds = [numbers.setdefault((a.kind, a.repeats), len(numbers)) for s in skeletons for a in s.atoms]
        self._kinds, self._kind_of = list(numbers), np.array(kinds, np.int64)
        self._finite = math.inf, -math.inf  # a range of atoms in which no step is infinite
        self._descent = max(len(skeleton.steps) * len(skeleton.levels) for skeleton in skeletons)
        self._sweeps = isinstance(skeletons[0], Formula)
        self._assigns = any(skeleton.method != BRANCH_AND_BOUND for skeleton in skeletons)

    def on_batch(self, batch: Batch, program_of: np.ndarray, budget: Budget) -> Found | None:
        """Tabulate the atoms and search. None if their values are not numbers that floats hold exactly."""
        unrestricted = dataclasses.replace(batch, grounding="any")
        if batch.grounding == "covering":  # an atom has only some of the variables, so it cannot tell what covers
            batch = unrestricted
        scene = distinct_rows([scenes_of(batch.corpus, batch.rows), batch.starts], len(batch.rows))[1]
        headers = self.programs.headers[program_of]
        owner, atom = spread(headers[:, END_ATOM] - headers[:, FIRST_ATOM])
        bases, tables, filled = np.empty(len(owner), np.int64), [], 0
        kind_of = self._kind_of[headers[owner, FIRST_ATOM] + atom]
        for first, pairs in groups(self._first_of_call(batch.algebra)[kind_of]):
            (kind, repeats), users = self._kinds[first], owner[pairs]
            sample, place = distinct_rows([users if kind.pinned else scene[users]], len(pairs))
            members = [(self._kinds[number][0], among) for number, among in groups(kind_of[pairs])]
            shape = _together(*(member for member, _ in members))
            frame = Frame((unrestricted if repeats else batch).select(users[sample]), shape)
            for member, among in members:
                cells = frame.cells_of(member.term)
                table = frame.at(member.term, cells).gather()
                if not _holds_numbers(values := to_numpy(table)):
                    return None
                check_ordered(values, frame.batch.rows[cells.owner])
                bases[pairs[among]] = filled + cells.offsets[place[among]]
                tables.append(table)
                filled += len(table)
        counts = np.stack([batch.corpus.objects[sort].count[batch.rows] for sort in self.sorts], axis=1)
        return self.on_tables(tables, Layout(self.programs, program_of, counts, bases), counts, batch.rows, budget)

    def _first_of_call(self, algebra: Algebra) -> np.ndarray:
        """For each kind of atom, the first kind that the same call of a network gives. Those are tabulated together."""
        firsts: dict[object, int] = {}
        found = []
        for number, (kind, repeats) in enumerate(self._kinds):
            term = kind.term
            source = source_of(algebra, term) if isinstance(term, Apply) else None
            call = (source, term.args, term.sort, kind.searched, repeats) if source else number
            found.append(firsts.setdefault(call, number))
        return np.array(found, np.int64)

    def on_tables(
        self, tables: Sequence[Column], layout: Layout, counts: np.ndarray, examples: np.ndarray, budget: Budget
    ) -> Found | None:
        """Search, given the atoms' tables.

        It gives None if they hold NaN, whole numbers too large for floats, or for a sweep anything but truth values.


        Args:
            tables: The atoms' values.
            layout: Where they lie.
            counts: `[example, sort]`: how many objects there are.
            examples: Their numbers in messages.
            budget: When to settle for the best so far.
        """
        from algebra.engine.grounding.sweep import SPARE_CELLS, sweep

        arrays = [to_numpy(table).ravel() for table in tables]
        cells = np.concatenate([*arrays, np.empty(SPARE_CELLS)], dtype=float, casting="unsafe")
        flat = cells[:-SPARE_CELLS]
        least, greatest = self.range = np.minimum.reduce(flat, initial=0), np.maximum.reduce(flat, initial=0)
        chosen = np.full((len(counts), layout.levels), -1)
        job = _Job(layout, counts, flat, examples, budget, chosen, np.zeros(len(counts)))
        exact: bool | None = None
        if self._sweeps and least >= -1 and greatest <= 2:  # with room for rounding
            sweep(layout, counts, cells, self.grounding == "injective", chosen, job.values)
            exact = True
        elif not self._sweeps and not math.isnan(greatest):
            all_floats = all(array.dtype.kind == "f" for array in arrays)
            exact = self._optimise(job, math.inf if all_floats else EXACT_IN_FLOAT)
        if exact is None:
            return None
        return Found(self._as_column(job, tables), chosen.take(layout.position_cells), exact)

    def _as_column(self, job: _Job, tables: Sequence[Column]) -> Column:
        if any(map(is_tensor, tables)):
            from algebra.engine.grounding.gradients import ThroughWinners

            needs_slopes = any(map(has_gradient, tables))
            weights = (*_differentiate(job), job.layout.atom_counts) if needs_slopes else ()
            return ThroughWinners.apply(job.values, weights, *tables)
        if all(skeleton.shape.term.sort.fits(Bool) for skeleton in self.skeletons):
            return job.values != 0
        whole = not any(s.fractional for s in self.skeletons) and all(table.dtype.kind in "biu" for table in tables)
        return job.values.astype(np.int64) if whole else job.values

    def _optimise(self, job: _Job, limit: float) -> bool | None:
        """Whether the results are proved best; None if a number reaches the `limit`."""
        remaining, proved = np.arange(len(job.counts)), True
        if self._assigns:
            from algebra.engine.grounding.assignment import assign

            job.chosen[:, :-1] = 0
            remaining = np.flatnonzero(~assign(job.layout, job.counts, job.tables, float(limit), job.chosen))
            _differentiate(job)
        if len(remaining):
            from algebra.engine.grounding.branch_and_bound import STOPPED, TOO_LARGE

            self._check_first_descent(job)
            status = self._branch(job, remaining, MAX_WORK, limit)
            if TOO_LARGE in status:
                return None
            proved = STOPPED not in status
        if limit < math.inf and (abs(job.values[np.isfinite(job.values)]) >= limit).any():
            return None
        if math.isnan(job.values.max()):
            check_ordered(job.values, job.examples)
        if not proved and not job.budget.limited:
            raise LimitError(
                f"example {job.examples[status.argmax()]}: its best grounding so far has the value "
                f"{job.values[status.argmax()]:g}, but that is not proved best within the limit of {MAX_WORK:,.0f} "
                f"operations; {_ADVICE}"
            )
        defined = self._stays_finite() or self._has_no_nan(job)
        return proved and defined

    def _branch(self, job: _Job, examples: np.ndarray, work: float, limit: float) -> np.ndarray:
        from algebra.engine.grounding.branch_and_bound import branch_and_bound

        limits = math.inf if job.budget.limited else work, job.budget.deadline, limit
        return branch_and_bound(
            job.layout, job.counts, job.tables, examples, self.grounding, limits, job.chosen, job.values
        )

    def _check_first_descent(self, job: _Job) -> None:
        """The way down to a first grounding tries every step on every object of every variable."""
        from algebra.engine.grounding.branch_and_bound import STEP_OVERHEAD

        if job.budget.limited or self._descent * (job.layout.most_objects + STEP_OVERHEAD) <= MAX_WORK:
            return
        for number, places in groups(job.layout.program_of):
            skeleton = self.skeletons[number]
            sorts = np.bincount([self.sorts.index(v.sort) for v in skeleton.levels], minlength=len(self.sorts))
            work = (job.counts[places] + STEP_OVERHEAD) @ sorts * float(len(skeleton.steps))
            if skeleton.method == BRANCH_AND_BOUND and len(skeleton.levels) > 1 and work.max() > MAX_WORK:
                worst = places[work.argmax()]
                raise LimitError(
                    f"example {job.examples[worst]}: with {len(skeleton.levels):,} variables over "
                    f"{job.counts[worst].max():,} objects, even a first grounding takes {work.max():,.0f} "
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

    def _has_no_nan(self, job: _Job) -> bool:
        """Raises if a grounding makes a subterm NaN. False if the search for one did not finish."""
        layout = Layout(self._nan_finders, job.layout.program_of, job.layout.extents, job.layout.bases)
        job = job._replace(layout=layout, chosen=np.zeros_like(job.chosen), values=np.zeros_like(job.values))
        status = self._branch(job, np.arange(len(job.counts)), MAX_WORK / 10, math.inf)
        if job.values.any():
            example = job.examples[(job.values != 0).argmax()]
            raise InputError(f"example {example}: a value of its term is NaN, as from inf - inf or 0 * inf")
        return not status.any()

    @functools.cached_property
    def _nan_finders(self) -> Programs:
        return Programs(list(map(nan_finder, self.skeletons)), self.sorts)


@functools.lru_cache(maxsize=256)
def _together(first: Shape, *others: Shape) -> Shape:
    """One shape that has the terms of all these as subterms."""
    return Shape(list_of([shape.term for shape in (first, *others)]), first.searched) if others else first


def _holds_numbers(table: np.ndarray) -> bool:
    """Whole numbers beside floats, as in `cost if allowed else math.inf`, are held as objects."""
    return is_numeric(table) or (table.ndim == 1 and table.dtype == object and all(map(fits_float, table)))


def _differentiate(job: _Job) -> tuple[np.ndarray, np.ndarray]:
    """Write the values at the chosen objects, and return a cell and a slope for each atom of each example."""
    from algebra.engine.grounding.winners import differentiate

    cells, slopes = np.empty(len(job.layout.bases), np.int64), np.empty(len(job.layout.bases))
    scratch = np.empty((job.layout.most_steps + job.layout.levels, 2))  # a quantifier has a level for an operand
    differentiate(job.layout.arrays, job.tables, job.chosen, (job.values, cells, slopes), scratch)
    return cells, slopes
