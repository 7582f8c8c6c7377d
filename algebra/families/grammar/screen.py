"""Trying many candidates on a few examples, fewer on more, so that the engine sees only those that may win."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from algebra.arrays.columns import EXACT_IN_FLOAT
from algebra.engine.batches import Batch
from algebra.engine.calls import Calls, DirectUses
from algebra.engine.frame import Frame
from algebra.engine.grounding.search import Found
from algebra.engine.totals import MONOTONE, best_value
from algebra.errors import AlgebraError
from algebra.families.grammar.bank import CHUNK_CELLS, Bank, Points, Terms
from algebra.families.grammar.layout import Layout
from algebra.families.grammar.matrix import Matrix, flat
from algebra.families.grammar.points import merged
from algebra.fit.incumbent import ROUNDING, Incumbent
from algebra.syntax.functions import quantified_variables
from algebra.syntax.symbols import Symbol

MAX_CELLS = 1 << 19  # of all examples that are screened on; the engine takes over from there
_MAX_EXAMPLE_CELLS = 1 << 15
_MAX_SHAPES = 512
_FIRST_CELLS = 24
_GROWTH = 4
_TELLING = 128  # examples on which a candidate that does worse than the best so far is hardly better on all
_LOOSE_ROUNDING = 1e-9  # where it does no harm to let too many candidates through
_REDUCERS: dict[object, np.ufunc] = {
    **dict.fromkeys(("sum", "mean"), np.add),
    **dict.fromkeys(("and", "min"), np.minimum),
    **dict.fromkeys(("or", "max"), np.maximum),
}


class Screen:
    """The examples in a random order and in stages of growing length. A `loss` is a total, signed so that less wins."""

    def __init__(self, incumbent: Incumbent, hole: Symbol, random: np.random.Generator) -> None:
        self.incumbent, self.hole, self.problem = incumbent, hole, incumbent.problem
        task, corpus = self.problem.task, self.problem.corpus
        self.cells, usable = self._costs()
        order = random.permutation(len(corpus))
        self._spare = order[:1]
        order = order[usable[order]]
        order = order[self.cells[order].cumsum() <= MAX_CELLS]
        if len(corpus.shapes) > _MAX_SHAPES:
            order = order[:_MAX_SHAPES]
        self.whole = len(order) == len(corpus)
        self._sign = 1 if task.goal == "min" else -1
        self._reducer = _REDUCERS[task.combine] if task.combine in MONOTONE else None
        if self._reducer is None:  # nothing short of all values says anything
            self.stages = [np.arange(len(corpus))] if self.whole else []
        else:
            first = max(int(np.searchsorted(self.cells[order].cumsum(), _FIRST_CELLS)) + 1, 2)
            ends = [end for n in range(20) if (end := first * _GROWTH**n) < len(order)]
            self.stages = [rows for rows in np.split(order, ends) if len(rows)]
        ideal = [best_value(self.problem.algebra, shape.term, task.goal) for shape in corpus.shapes]
        self._ideal = self._bounds(np.array(ideal, float)[corpus.shape_of])
        self._layouts: dict[int, list[tuple[np.ndarray, Layout]]] = {}
        self._leader: tuple[Found | None, list[tuple[float, float]]] = (None, [])

    def _costs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each example's tuples of objects, and whether it can be laid out in full."""
        corpus = self.problem.corpus
        cells = np.ones(len(corpus))
        for shape, rows in corpus.by_shape(np.arange(len(corpus))):
            for variable in (*shape.searched, *quantified_variables(shape.term)):
                cells[rows] = np.minimum(cells[rows] * corpus.objects[variable.sort].count[rows], 1e18)
        return cells, (cells > 0) & (cells <= _MAX_EXAMPLE_CELLS)

    def _bounds(self, values: np.ndarray) -> list[tuple[float, float]]:
        """After each stage: the total of `values` over the examples so far, and over the rest (NaN if none is left)."""
        bounds, done = [], np.zeros(len(values), bool)
        if self._reducer:
            for rows in self.stages:
                done[rows] = True
                bounds.append((self._total(values[done]), math.nan if done.all() else self._total(values[~done])))
        return bounds

    def _total(self, values: np.ndarray) -> Any:
        assert self._reducer
        with np.errstate(all="ignore"):
            return self._reducer.reduce(values, axis=-1)

    def layouts(self, stage: int) -> list[tuple[np.ndarray, Layout]]:
        if stage not in self._layouts:
            self._layouts[stage] = self._lay_out(self.stages[stage])
        return self._layouts[stage]

    def _lay_out(self, rows: np.ndarray) -> list[tuple[np.ndarray, Layout]]:
        algebra, corpus = self.problem.algebra, self.problem.corpus
        known = algebra.fill(dict.fromkeys(algebra.holes, _unfilled))
        calls = Calls(DirectUses(known, corpus), rows)
        batch = Batch(algebra, corpus, self.problem.task.grounding, calls, rows, np.zeros_like(rows))
        return [(places, Layout(Frame(batch.select(places), shape))) for shape, places in corpus.by_shape(rows)]

    def points(self) -> tuple[Points, bool]:
        """Arguments that the hole gets whatever fills it, and whether it can get no others."""
        layouts = [layout for stage in range(len(self.stages)) for _, layout in self.layouts(stage)]
        layouts = layouts or [layout for _, layout in self._lay_out(self._spare) if layout.widest_use <= MAX_CELLS]
        found = merged([points for layout in layouts for points, _ in layout.points.values()], self.hole.arity)
        return found, self.whole and not any(layout.nested for layout in layouts)

    def survivors(self, bank: Bank, terms: Terms, heuristic: bool) -> Iterator[int]:
        """The rows of `terms` that may beat or tie the best so far, most promising first.

        If `heuristic`, those that merely do badly are dropped too.
        """
        alive, so_far, hope = np.arange(len(terms)), np.zeros(0), np.full(len(terms), -math.inf)
        sizes = np.zeros(len(terms))
        for stage, rows in enumerate(self.stages):
            step = max(int(CHUNK_CELLS // self.cells[rows].sum()), 1)
            parts = []
            for first in range(0, len(alive), step):
                if self.incumbent.winners and not self.problem.seconds_left:
                    return
                parts.append(self._totals(bank, terms[alive[first : first + step]], stage))
            totals, more_sizes, defined = map(np.concatenate, zip(*parts, strict=True))
            with np.errstate(all="ignore"):
                so_far = self._reducer(so_far, totals) if stage and self._reducer else totals
                rest = self._ideal[stage][1] if self._reducer else math.nan
                hope = self._sign * (self._reducer(so_far, rest) if self._reducer and rest == rest else so_far)
                sizes = sizes + more_sizes
                if self._reducer is np.add:  # where large values cancel, the order of addition decides much
                    hope = hope - np.nan_to_num(ROUNDING * (sizes - abs(so_far)).clip(0), posinf=0)
            keep = defined & self._may_win(hope)
            if heuristic and rest == rest:
                keep &= self._promising(self._sign * so_far, keep, stage)
            alive, so_far, hope, sizes = alive[keep], so_far[keep], hope[keep], sizes[keep]
            if not len(alive):
                return
        for place in np.argsort(self._sign * so_far, kind="stable") if self.stages else alive:
            if self._may_win(hope[place]):
                yield int(alive[place])

    def _totals(self, bank: Bank, terms: Terms, stage: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each candidate on a stage: its total (NaN if that is no number), the sum of the sizes of its values
        unless they add up exactly, and whether it is defined."""
        values, defined = np.full((len(terms), len(self.stages[stage])), math.nan), np.ones(len(terms), bool)
        for places, layout in self.layouts(stage):
            try:
                values[:, places] = _numbers(layout.values(bank, terms, self.problem.task.opt), len(places), defined)
            except AlgebraError:  # in a part of the example that no candidate can mend
                raise
            except (TypeError, ValueError):  # values without an order; the engine will say so
                continue
        with np.errstate(all="ignore"):
            sizes = np.abs(values).sum(axis=1)
        sizes[(sizes < EXACT_IN_FLOAT / 64) & (values == np.rint(values)).all(axis=1)] = 0
        if self._reducer:
            return self._total(values), sizes, defined
        totals = np.full(len(terms), math.nan)
        for row in np.flatnonzero(defined & ~np.isnan(values).any(axis=1)):
            if sizes[row] >= EXACT_IN_FLOAT:  # floats may have lost what tells two whole numbers apart
                continue
            with contextlib.suppress(Exception):  # a user's `combine` may need more than floats
                totals[row] = self.problem.task.total(values[row].tolist())
        bank.calculator.work += 10 * values.size
        return totals, sizes, defined

    def _may_win(self, hope: np.ndarray) -> np.ndarray:
        """Whether a loss of `hope` could beat the best so far, or tie if ties are wanted. NaN counts as yes."""
        if not self.incumbent.winners:
            return np.ones(np.shape(hope), bool)
        best = self._best_loss()
        if self.incumbent.wants_ties or abs(best) >= EXACT_IN_FLOAT:
            return ~(hope > best + abs(best) * _LOOSE_ROUNDING)
        return ~(hope >= best - abs(best) * ROUNDING * (best % 1 != 0))

    def _best_loss(self) -> float:
        scale = len(self.problem.corpus) if self.problem.task.combine == "mean" else 1
        try:
            loss = self._sign * float(self.incumbent.best) * scale
        except (TypeError, ValueError, OverflowError):
            return math.nan
        # A mean times the count is the sum only up to rounding.
        return round(loss) if math.isfinite(loss) and math.isclose(loss, round(loss), rel_tol=1e-14) else loss

    def _promising(self, loss: np.ndarray, keep: np.ndarray, stage: int) -> np.ndarray:
        """The best few, and all that have been perfect."""
        chosen = np.zeros(len(loss), bool)
        chosen[np.argsort(np.where(keep, loss, math.nan), kind="stable")[: -(-len(loss) // (2 * _GROWTH))]] = True
        if (found := self.incumbent.found) and sum(map(len, self.stages[: stage + 1])) >= _TELLING:
            if self._leader[0] is not found:
                values = Matrix.repeated(flat(found.values), 1)
                self._leader = found, self._bounds(_numbers(values, len(found.values), np.ones(1, bool))[0])
            chosen &= ~(loss > self._sign * self._leader[1][stage][0])
        return chosen | ~(loss > self._sign * self._ideal[stage][0])


def _numbers(matrix: Matrix, width: int, defined: np.ndarray) -> np.ndarray:
    """The values as floats, with NaN for a non-number. Candidates with a gap or a NaN are struck from `defined`."""
    numbers = np.full((len(matrix), width), math.nan)
    for places, block in matrix.pieces():
        defined[places] &= (block.mask & (block.values == block.values)).all(axis=1)
        if block.values.dtype != object or str not in set(map(type, block.values.ravel())):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                numbers[places] = block.values
    return numbers


def _unfilled(*args: object) -> None:
    raise NotImplementedError("a layout evaluates the hole itself")
