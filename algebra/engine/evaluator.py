"""The value and best grounding of every example, by the strategy that suits each term."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from algebra.arrays.columns import Column, is_tensor, join, take, to_numpy
from algebra.engine.calls import Calls, DirectUses
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.frame import Batch, Frame, best_of
from algebra.engine.grounding.search import Found, Search
from algebra.engine.grounding.skeleton import Formula, Skeleton
from algebra.engine.levels import levels_of
from algebra.errors import InputError, LimitError, unknown
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.terms import Apply, Term, Var

MAX_CELLS = 1 << 24  # tuples of objects for one subterm of one example
MAX_EVALUATIONS = 1 << 30  # those tuples, times the subterms that need them
STRATEGIES = ("auto", "dense", "search", "sweep")
_CHUNK_CELLS = 1 << 20  # values held at a time, which keeps arrays in the cache
_CHUNK_WITH_NETWORKS = 1 << 14
_CHUNK_INPUTS = 1 << 22  # numbers gathered for networks at a time
_SMALL_JOB = 1 << 15  # groundings in all; below this, trying each beats loading the compiled search
_SMALL_EXAMPLE = 32
_FEW_SHAPES = 8
_SWEPT = 1 << 12  # groundings; among many formulas, one with no more than this is swept
_GRACE = 0.5  # seconds that an evaluation gets even if its budget is already spent


class _Sweep(NamedTuple):
    """The formulas of a corpus that are swept. No learned operator has a say in it, so evaluators share it."""

    search: Search | None
    program_of: np.ndarray  # for each shape, or -1
    costs: np.ndarray  # for each shape


_sweeps: WeakKeyDictionary[Corpus, dict[Any, _Sweep]] = WeakKeyDictionary()


class Evaluator:
    """One instance on one corpus.

    A function with a true attribute `random` returns logits over its result sort. A term that holds one has the value
    that `Expectation` gives it.
    """

    def __init__(self, objective: Objective, algebra: Algebra, corpus: Corpus, strategy: str = "auto") -> None:
        if strategy not in STRATEGIES:
            raise InputError(unknown("strategy", strategy, STRATEGIES))
        self.objective, self.algebra, self.corpus = objective, algebra, corpus
        self.direct = DirectUses(algebra, corpus)
        self.width = max(len(shape.searched) for shape in corpus.shapes)
        self.expectations: dict[Shape, Any] = {}
        self._program_of = np.full(len(corpus.shapes), -1)
        self._sweep = self._plan_sweep(strategy)
        self._costs = self._sweep.costs[corpus.shape_of]
        skeletons: list[Skeleton] = []
        networks = any(operator.source is not None or operator.random for operator in algebra.operators.values())
        self._levels = levels_of(corpus) if strategy == "auto" and not networks else None
        apart = self._sweep.program_of < 0
        if self._levels:
            self._costs += self._levels.sizes[corpus.shape_of]
            apart &= self._levels.sizes == 0
        others = np.flatnonzero(apart[corpus.shape_of])
        for shape, places in corpus.by_shape(others):
            rows = others[places]
            number = corpus.shape_of[rows[0]]
            tabled = [shape]
            if draws := [term for term in shape.scopes if self._is_draw(term)]:
                from algebra.engine.expectation import Expectation

                self.expectations[shape] = Expectation(algebra, shape, draws, objective.goal)
            elif shape.searched and strategy != "dense" and (strategy == "search" or not self._is_small(shape, rows)):
                counts = {sort: int(corpus.objects[sort].count[rows].max()) for sort in shape.sorts}
                skeleton = Skeleton(algebra, shape, objective.opt, counts, objective.grounding)
                if skeleton.splits:
                    self._program_of[number], tabled = len(skeletons), [atom.kind for atom in skeleton.atoms]
                    skeletons.append(skeleton)
            self._costs[rows] = self._cost(tabled, rows)
        self._search = Search(skeletons, list(corpus.objects), objective.grounding) if skeletons else None

    def _plan_sweep(self, strategy: str) -> _Sweep:
        """With many different formulas, arrays for each would be too short to pay for the Python that makes them."""
        corpus, objective, logic = self.corpus, self.objective, self.algebra.logic
        plan = _Sweep(None, np.full(len(corpus.shapes), -1), np.ones(len(corpus.shapes)))
        many = strategy == "auto" and len(corpus.shapes) > _FEW_SHAPES and len(corpus) > 8 * _FEW_SHAPES
        random = any(operator.random for operator in self.algebra.operators.values())
        if not (many or strategy == "sweep") or random or objective.grounding == "covering" or not corpus.objects:
            return plan
        known, key = _sweeps.setdefault(corpus, {}), (logic, objective.opt, objective.grounding)
        if key not in known:
            formulas: list[Skeleton] = []
            for number, (shape, rows) in enumerate(corpus.by_shape(np.arange(len(corpus)))):
                listed = {sort: corpus.objects[sort].count[rows].tolist() for sort in shape.sorts}
                counts = {sort: max(own) for sort, own in listed.items()}
                if counts and all(map(all, listed.values())) and Formula.suits(shape, counts, _SWEPT):
                    plan.program_of[number] = len(formulas)
                    formulas.append(formula := Formula(logic, shape, objective.opt))
                    plan.costs[number] += sum(math.prod(counts[v.sort] for v in a.variables) for a in formula.atoms)
            search = Search(formulas, list(corpus.objects), objective.grounding) if formulas else None
            known[key] = plan._replace(search=search)
        return known[key]

    def run(self, rows: np.ndarray | None = None, *, deadline: float = math.inf, smooth: float | None = None) -> Found:
        """All examples or those at `rows`, in pieces of bounded memory."""
        rows = np.arange(len(self.corpus)) if rows is None else rows
        pieces, last_moment = [], max(deadline, time.monotonic() + _GRACE)
        for piece in self.pieces(rows):
            batch = self.batch(piece)
            batch.hurried = time.monotonic() > last_moment
            pieces.append(self.on(batch, deadline=deadline, smooth=smooth))
        values, positions, exact = zip(*pieces, strict=True)
        return Found(_joined(values), np.concatenate(positions), all(exact))

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        costs = self._costs[rows]
        if self.direct.uses:
            shares = np.maximum(costs / _CHUNK_WITH_NETWORKS, self.direct.numbers(rows) / _CHUNK_INPUTS)
            costs = np.where(self.direct.repeated(rows), costs, shares * _CHUNK_CELLS)
        return _cut(rows, costs, _CHUNK_CELLS)

    def batch(self, rows: np.ndarray, starts: Sequence[int] = (0,), calls: Calls | None = None) -> Batch:
        """The examples at `rows`, once for each start."""
        tiled, calls = np.tile(rows, len(starts)), calls or Calls(self.direct, rows)
        return Batch(self.algebra, self.corpus, self.objective.grounding, calls, tiled, np.repeat(starts, len(rows)))

    def on(self, batch: Batch, *, deadline: float = math.inf, smooth: float | None = None) -> Found:
        """With `smooth`, a value is the log of the mean of exp(value / smooth) over groundings, times `smooth`."""
        parts = list(self._parts(batch, deadline, smooth))
        positions = np.full((len(batch.rows), self.width), -1)
        for places, found in parts:
            positions[places, : found.positions.shape[1]] = found.positions
        values = _joined([found.values for _, found in parts])
        if len(parts) > 1:
            values = take(values, np.argsort(np.concatenate([places for places, _ in parts])))
        return Found(values, positions, all(found.exact for _, found in parts))

    def _parts(self, batch: Batch, deadline: float, smooth: float | None) -> Iterator[tuple[np.ndarray, Found]]:
        shapes = self.corpus.shape_of[batch.rows]
        planned, done = np.zeros(len(shapes), bool), np.zeros(len(shapes), bool)
        for search, programs in ((self._search, self._program_of), self._sweep[:2]):
            if search and len(own := np.flatnonzero(programs[shapes] >= 0)):
                planned[own], wanted = True, smooth is None and not batch.hurried
                if wanted and (found := search.on_batch(batch.select(own), programs[shapes[own]], deadline)):
                    done[own] = True
                    yield own, found
        if self._levels:
            own = np.flatnonzero(self._levels.sizes[shapes])
            if len(own) and (values := self._levels.values(batch.select(own))) is not None:
                done[own] = True
                yield own, Found(values, np.zeros((len(own), 0), np.int64))
        rest = np.flatnonzero(~done)
        for shape, places in self.corpus.by_shape(batch.rows[rest]):
            places = rest[places]
            if not planned[places[0]] or batch.hurried:
                yield places, self._dense(batch.select(places), shape, smooth)
                continue
            for piece in _cut(places, self._cost([shape], batch.rows[places]), _CHUNK_CELLS):
                yield piece, self._dense(batch.select(piece), shape, smooth)

    def _dense(self, batch: Batch, shape: Shape, smooth: float | None) -> Found:
        frame = Frame(batch, shape)
        cells = frame.cells(shape.searched)
        kept = frame.allowed(cells)
        kept = np.arange(len(cells)) if kept is None else kept
        opt, owner = self.objective.opt, cells.owner[kept]
        if expectation := self.expectations.get(shape):
            column = expectation(frame, cells, kept)
            if expectation.is_likelihood:  # of meeting the goal, so more is better
                opt = "max" if opt == self.objective.goal else "min"
        else:
            column = frame.at(shape.term, cells).at(kept).gather()
        sizes = np.bincount(owner, minlength=len(batch.rows))
        best = best_of(column, sizes, opt, batch.rows[owner])
        positions = np.array([frame.place(v, cells)[kept[best]] for v in shape.searched], np.int64).reshape(
            -1, len(best)
        )
        if smooth is None or not shape.searched:
            exact = not (batch.hurried and shape.searched)
            return Found(column if len(best) == len(column) else take(column, best), positions.T, exact)
        return Found(_soft_best(column, owner, sizes, smooth if opt == "max" else -smooth), positions.T)

    def _is_draw(self, term: Term) -> bool:
        return isinstance(term, Apply) and self.algebra.operator(term).random

    def _cells(self, variables: Sequence[Var] | frozenset[Var], rows: np.ndarray) -> np.ndarray:
        cells = np.ones(len(rows))
        with np.errstate(over="ignore"):
            for variable in variables:
                cells *= self.corpus.objects[variable.sort].count[rows]
        return cells

    def _is_small(self, shape: Shape, rows: np.ndarray) -> bool:
        cells = self._cells(shape.searched, rows)
        if len(self.corpus.shapes) > _FEW_SHAPES:
            return len(self.corpus) <= 8 * _FEW_SHAPES and cells.sum() <= _SMALL_JOB / len(self.corpus.shapes)
        return bool(cells.sum() <= _SMALL_JOB or cells.max() <= _SMALL_EXAMPLE)

    def _cost(self, tabled: Sequence[Shape], rows: np.ndarray) -> np.ndarray:
        """The values that each example needs in memory. Refuses an example that needs too many for one subterm."""
        cost = np.zeros(len(rows))
        for scope, subterms in Counter(scope for shape in tabled for scope in shape.scopes.values()).items():
            cells = self._cells(scope, rows)
            if cells.max() > (limit := min(MAX_CELLS, MAX_EVALUATIONS // subterms)):
                term = next(term for shape in tabled for term, own in shape.scopes.items() if own == scope)
                raise LimitError(
                    f"example {rows[cells.argmax()]}: {term!r} must be tried on {cells.max():,.0f} tuples of objects, "
                    f"past the limit of {limit:,}; only plain arithmetic, comparisons and connectives over parts "
                    "with few variables can be searched without trying all"
                )
            cost += cells * min(subterms, 4 + subterms // 16)  # a long term earns longer arrays
        return cost


def _cut(rows: np.ndarray, costs: np.ndarray, room: int) -> list[np.ndarray]:
    """Consecutive pieces that each cost about `room`."""
    return np.split(rows, np.flatnonzero(np.diff(np.floor(costs.cumsum() / room))) + 1)


def _joined(columns: Sequence[Column]) -> Column:
    like = next((column for column in columns if is_tensor(column) and column.is_floating_point()), None)
    if like is None or len(columns) == 1:
        return join(columns)
    from algebra.arrays.tensors import as_tensor

    return join([as_tensor(column, like) for column in columns])


def _soft_best(column: Column, owner: np.ndarray, sizes: np.ndarray, temperature: float) -> Column:
    import torch

    from algebra.engine.probability.tensor_plan import log_sum

    values = column if is_tensor(column) else torch.from_numpy(column.astype(float))
    sums = log_sum(values / temperature, torch.from_numpy(owner).to(values.device), len(sizes))
    result = temperature * (sums - sums.new_tensor(np.log(sizes)))
    return result if is_tensor(column) else to_numpy(result)
