"""The strategies that run the compiled search over groundings."""

from __future__ import annotations

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.grounding.search import Search
from algebra.engine.grounding.skeleton import Formula, Skeleton
from algebra.engine.strategies.dense import memory_needed, tuples_of
from algebra.engine.strategies.protocol import FEW_SHAPES, Answers, Strategy
from algebra.runtime.budget import Budget

_SMALL_JOB = 1 << 15  # groundings in all; below this, trying each beats loading the compiled search
_SMALL_EXAMPLE = 32
_SWEPT = 1 << 12  # groundings; among many formulas, one with no more than this is swept


class Searched(Strategy):
    """Assignment or branch and bound, for a term that splits into parts with few variables."""

    search: Search | None = None
    program_of: np.ndarray  # for each shape

    def plan(self, rows: np.ndarray) -> np.ndarray:
        corpus, objective, costs = self.corpus, self.objective, np.zeros(len(rows))
        if self.job.requested == "dense" or not corpus.objects:
            return costs
        self.program_of = np.full(len(corpus.shapes), -1)
        skeletons: list[Skeleton] = []
        for shape, places in corpus.by_shape(rows):
            examples = rows[places]
            if not shape.searched or (self.job.requested != "search" and self._is_small(shape, examples)):
                continue
            counts = {sort: int(corpus.objects[sort].count[examples].max()) for sort in shape.sorts}
            skeleton = Skeleton(self.algebra, shape, objective.opt, counts, objective.grounding)
            if skeleton.splits:
                self.program_of[corpus.shape_of[examples[0]]] = len(skeletons)
                skeletons.append(skeleton)
                costs[places] = memory_needed(corpus, [atom.kind for atom in skeleton.atoms], examples)
        self.search = Search(skeletons, list(corpus.objects), objective.grounding) if skeletons else None
        return costs

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        if self.search and smooth is None and not batch.out_of_time:
            found = self.search.on_batch(batch, self.program_of[self.corpus.shape_of[batch.rows]], budget)
            if found:
                yield np.arange(len(batch.rows)), found

    def _is_small(self, shape: Shape, rows: np.ndarray) -> bool:
        cells, shapes = tuples_of(self.corpus, shape.searched, rows), len(self.corpus.shapes)
        if shapes > FEW_SHAPES:
            return len(self.corpus) <= 8 * FEW_SHAPES and cells.sum() <= _SMALL_JOB / shapes
        return bool(cells.sum() <= _SMALL_JOB or cells.max() <= _SMALL_EXAMPLE)


class _Sweep(NamedTuple):
    """The formulas of a corpus that are swept. No learned operator has a say in it, so evaluators share it."""

    search: Search | None
    program_of: np.ndarray  # for each shape, or -1
    costs: np.ndarray  # for each shape


_sweeps: WeakKeyDictionary[Corpus, dict[tuple[str, ...], _Sweep]] = WeakKeyDictionary()


class Swept(Searched):
    """Many small formulas in one compiled pass. Arrays for each would be too short to pay for their Python."""

    def plan(self, rows: np.ndarray) -> np.ndarray:
        corpus, objective = self.corpus, self.objective
        many = self.job.requested == "auto" and len(corpus.shapes) > FEW_SHAPES and len(corpus) > 8 * FEW_SHAPES
        if not (many or self.job.requested == "sweep") or objective.grounding == "covering" or not corpus.objects:
            return np.zeros(len(rows))
        known, key = _sweeps.setdefault(corpus, {}), (self.algebra.logic, objective.opt, objective.grounding)
        if key not in known:
            known[key] = self._sweep()
        self.search, self.program_of, costs = known[key]
        return costs[corpus.shape_of[rows]]

    def _sweep(self) -> _Sweep:
        corpus, objective = self.corpus, self.objective
        program_of, costs = np.full(len(corpus.shapes), -1), np.zeros(len(corpus.shapes))
        formulas: list[Skeleton] = []
        for number, (shape, rows) in enumerate(corpus.by_shape(np.arange(len(corpus)))):
            listed = {sort: corpus.objects[sort].count[rows].tolist() for sort in shape.sorts}
            counts = {sort: max(numbers) for sort, numbers in listed.items()}
            if counts and all(map(all, listed.values())) and Formula.suits(shape, counts, _SWEPT):
                program_of[number] = len(formulas)
                formulas.append(formula := Formula(self.algebra.logic, shape, objective.opt))
                costs[number] = 1 + sum(math.prod(counts[v.sort] for v in atom.variables) for atom in formula.atoms)
        search = Search(formulas, list(corpus.objects), objective.grounding) if formulas else None
        return _Sweep(search, program_of, costs)
