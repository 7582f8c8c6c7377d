"""Trying every grounding. This works for any term, and is what the other strategies fall back on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from algebra.arrays.columns import Column, has_gradient, is_tensor, take, to_numpy
from algebra.engine.batches import Batch, Cells
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.frame import Frame
from algebra.engine.grounding.search import Found
from algebra.engine.ordering import best_of, check_ordered
from algebra.engine.strategies.protocol import Answers, Strategy
from algebra.errors import LimitError
from algebra.runtime.budget import Budget
from algebra.semantics.objective import Objective
from algebra.syntax.terms import Var

MAX_CELLS = 1 << 24  # tuples of objects for one subterm of one example
MAX_EVALUATIONS = 1 << 30  # those tuples, times the subterms that need them

CellValues = Callable[[Frame, Cells, np.ndarray], Column]  # a value for each of the kept cells


class Dense(Strategy):
    """Evaluates each subterm once for each tuple of its own variables."""

    any_values = False  # whether an example with nothing to search may have a value that is no single number

    def plan(self, rows: np.ndarray) -> np.ndarray:
        costs = np.zeros(len(rows))
        for shape, places in self.corpus.by_shape(rows):
            costs[places] = memory_needed(self.corpus, [shape], rows[places])
        return costs

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        for shape, places in self.corpus.by_shape(batch.rows):
            frame = Frame(batch.select(places), shape)
            if self.any_values and not shape.searched:
                yield places, Found(frame.at(shape.term, frame.cells(())).gather(), np.zeros((len(places), 0), int))
            else:
                yield places, best_grounding(frame, _plain_values, self.objective.opt, smooth)


def _plain_values(frame: Frame, cells: Cells, kept: np.ndarray) -> Column:
    values = frame.at(frame.shape.term, cells)
    return (values if len(kept) == len(cells) else values.at(kept)).gather()


def best_grounding(frame: Frame, values: CellValues, opt: str, smooth: float | None) -> Found:
    """The least or the greatest of the values of each example's groundings."""
    batch, searched = frame.batch, frame.shape.searched
    cells = frame.cells(searched)
    kept = frame.allowed(cells)
    kept = np.arange(len(cells)) if kept is None else kept
    column, owner = values(frame, cells, kept), cells.owner[kept]
    if not searched:
        if not has_gradient(column) or column.ndim > 1:  # in training the trainer looks for NaN, on the values' device
            check_ordered(to_numpy(column), batch.rows)
        return Found(column, np.zeros((len(column), 0), np.int64))
    sizes = np.bincount(owner, minlength=len(batch.rows))
    best = best_of(column, sizes, opt, batch.rows[owner])
    positions = np.array([frame.place(v, cells)[kept[best]] for v in searched], np.int64).reshape(-1, len(best)).T
    exact = not batch.out_of_time
    if smooth is None:
        return Found(column if len(best) == len(column) else take(column, best), positions, exact)
    return Found(_soft_best(column, owner, sizes, smooth if opt == "max" else -smooth), positions, exact)


def opt_of_likelihoods(objective: Objective) -> str:
    """A likelihood is that of meeting the goal, so the grounding that serves the goal has the greatest."""
    return "max" if objective.opt == objective.goal else "min"


def tuples_of(corpus: Corpus, variables: Iterable[Var], rows: np.ndarray) -> np.ndarray:
    """How many tuples of objects the variables have in each example."""
    cells = np.ones(len(rows))
    with np.errstate(over="ignore"):
        for variable in variables:
            cells *= corpus.objects[variable.sort].count[rows]
    return cells


def memory_needed(corpus: Corpus, shapes: Sequence[Shape], rows: np.ndarray) -> np.ndarray:
    """The values that each example holds while the shapes are evaluated. Too many for one subterm are refused."""
    cost = np.zeros(1)  # it stays one number for all rows while no subterm ranges over objects
    for scope, subterms in Counter(scope for shape in shapes for scope in shape.scopes.values()).items():
        cells = tuples_of(corpus, scope, rows) if scope else np.ones(1)
        if cells.max() > (limit := min(MAX_CELLS, MAX_EVALUATIONS // subterms)):
            term = next(term for shape in shapes for term, variables in shape.scopes.items() if variables == scope)
            raise LimitError(
                f"example {rows[cells.argmax()]}: {term!r} must be tried on {cells.max():,.0f} tuples of objects, "
                f"past the limit of {limit:,}; only plain arithmetic, comparisons and connectives over parts "
                "with few variables can be searched without trying all"
            )
        cost = cost + cells * min(subterms, 4 + subterms // 16)  # a long term earns longer arrays
    return np.broadcast_to(np.maximum(cost, 1), len(rows))


def _soft_best(column: Column, owner: np.ndarray, sizes: np.ndarray, temperature: float) -> Column:
    import torch

    from algebra.engine.probability.tensor_plan import log_sum

    values = column if is_tensor(column) else torch.from_numpy(to_numpy(column).astype(float))
    sums = log_sum(values / temperature, torch.from_numpy(owner).to(values.device), len(sizes))
    result = temperature * (sums - sums.new_tensor(np.log(sizes)))
    return result if is_tensor(column) else to_numpy(result)
