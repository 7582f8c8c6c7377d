"""Draws that are one random variable, because a hole gets the same instance at several places of an example.

One plan serves all examples, and takes its draws to be independent. An example with tied draws is therefore run once
for each value of the shared variables, with those draws fixed to it, and the runs are added with the values' weights.
Where that costs too much, `Expectation` tries a plan for the example's ties. Failing that, the draws count as
independent, and the result is an estimate. The methods that estimate anyway merge tied draws themselves.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import torch

from algebra.arrays.codes import spread
from algebra.arrays.columns import take
from algebra.engine.batches import Cells
from algebra.engine.corpus import Corpus
from algebra.engine.draws import Draws
from algebra.engine.frame import Frame
from algebra.engine.instances import instances_of, mixed
from algebra.engine.probability.estimates.estimate import Estimate
from algebra.engine.probability.inference import Known
from algebra.engine.probability.tensor_plan import log_sum
from algebra.syntax.terms import Var

INDEPENDENT = "independent repeats"  # the name of the estimate that ignores ties
MAX_WORK = 1 << 18  # products for all runs of one example
FEW_RUNS = 128  # so many are affordable under any plan, if the examples that need them are rare
_RARE_COUNT, _RARE_SHARE = 16, 0.25  # of a batch's rows
_LOGIT_COST = 20  # in products

# From logits and the row of each to log-probabilities, as if the draws were independent.
Run = Callable[[torch.Tensor, np.ndarray], torch.Tensor]


class Conditioning:
    """Honours the ties among draws that have `sizes` values. `has_ignored` is whether any was left out."""

    def __init__(self, sizes: np.ndarray) -> None:
        self.sizes, self.has_ignored = sizes, False
        self._logits_cost = _LOGIT_COST * int(sizes.sum())

    def leaders_among(self, hashes: np.ndarray) -> np.ndarray | None:
        """`[rows, draws]`: for a tied draw the first draw with its hash, and -1 for any other. None for no ties."""
        ordered = np.sort(hashes, axis=1)
        rows = np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))
        if not len(rows):
            return None
        count = len(self.sizes)
        keys = mixed(hashes[rows], rows[:, None]).ravel()
        _, first, inverse, repeats = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        leaders = np.full(hashes.shape, -1)
        leaders[rows] = np.where(repeats > 1, first % count, -1)[inverse].reshape(-1, count)
        return leaders

    def too_costly(self, leaders: np.ndarray, products: int) -> np.ndarray:
        """For each row, whether its runs of a plan with so many products are past the limit."""
        log_runs = np.log(self._radices(leaders)).sum(axis=1)
        costly = log_runs > max(0, np.log(MAX_WORK / (products + self._logits_cost)))
        are_rare = costly.sum() <= _RARE_COUNT + _RARE_SHARE * len(costly)
        return costly & (log_runs > np.log(FEW_RUNS)) if are_rare else costly

    def merged_by(self, estimate: Estimate, known: Known, leaders: np.ndarray | None) -> Known:
        """The known columns with which an estimate takes tied draws as one variable."""
        if leaders is not None:
            known = estimate.with_repeats(known, leaders)
            self.has_ignored |= not estimate.honours_repeats(known)
        return known

    def log_prob(self, logits: torch.Tensor, leaders: np.ndarray, products: int, run: Run) -> torch.Tensor:
        """The log-probabilities with all ties that are affordable."""
        costly = self.too_costly(leaders, products)
        self.has_ignored |= bool(costly.any())
        leaders = np.where(costly[:, None], -1, leaders)
        if (leaders < 0).all():
            return run(logits, np.arange(len(logits)))
        radices = self._radices(leaders)
        strides = radices.cumprod(axis=1) // radices
        row, rank = spread(radices.prod(axis=1))
        values = rank[:, None] // np.take_along_axis(strides, leaders.clip(0), axis=1)[row] % self.sizes
        draw, position = spread(self.sizes)  # of each logit
        is_tied, is_chosen = (leaders >= 0)[row][:, draw], values[:, draw] == position

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array, device=logits.device)

        normalised = logits - log_sum(logits, tensor(draw), len(self.sizes))[:, tensor(draw)]
        counted = tensor(is_chosen & (radices > 1)[row][:, draw])
        weights = take(normalised, row).masked_fill(~counted, 0).sum(dim=1)
        fixed = take(logits, row).masked_fill(tensor(is_tied), 0).masked_fill(tensor(is_tied & ~is_chosen), -torch.inf)
        runs = run(fixed, row).movedim(0, -1) + weights
        return log_sum(runs, tensor(row), len(logits)).movedim(-1, 0)

    def _radices(self, leaders: np.ndarray) -> np.ndarray:
        return np.where(leaders == np.arange(len(self.sizes)), self.sizes, 1)


class Ties(Conditioning):
    """Finds the ties among the draws of a term."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws
        super().__init__(np.array([draws.width(number) for number in range(len(draws.draws))]))
        calls = Counter(call.symbol for group in draws.groups for call in group.calls)
        self._symbols = {symbol: number for number, symbol in enumerate(calls)}
        self._groups = [group for group in draws.groups if calls[next(iter(group.calls)).symbol] > 1]
        self._least = min((self.sizes[group.numbers[0]] for group in self._groups), default=MAX_WORK)
        # On pinned data an example has the same ties in every epoch, and most have none.
        self._is_fixed = all(
            isinstance(arg, Var) for group in self._groups for call in group.calls for arg in call.args
        )
        self._untied: WeakKeyDictionary[Corpus, np.ndarray] = WeakKeyDictionary()

    def matter(self, products: int) -> bool:
        """Whether ties are worth looking for. They are not if none is affordable, and that is already on record."""
        is_affordable = products + self._logits_cost <= MAX_WORK / self._least
        return bool(self._groups) and (is_affordable or not self.has_ignored)

    def leaders(self, frame: Frame, cells: Cells, kept: np.ndarray) -> np.ndarray | None:
        """As `leaders_among`, for the `kept` cells."""
        if not self._is_fixed or cells.variables:
            return self.leaders_among(self._hashes(frame, cells, kept))
        corpus, rows = frame.batch.corpus, frame.batch.rows
        if corpus not in self._untied:
            self._untied[corpus] = np.zeros(len(corpus), bool)
        if self._untied[corpus][rows].all():
            return None
        leaders = self.leaders_among(self._hashes(frame, cells, kept))
        self._untied[corpus][rows] = True if leaders is None else (leaders < 0).all(axis=1)
        return leaders

    def _hashes(self, frame: Frame, cells: Cells, kept: np.ndarray) -> np.ndarray:
        instances = instances_of(frame.batch.corpus)
        hashes = np.tile(np.arange(len(self.sizes), dtype=np.uint64), (len(kept), 1))
        for group in self._groups:
            found = np.full(len(kept) * len(group.calls), self._symbols[next(iter(group.calls)).symbol], np.uint64)
            for value in group.arguments(frame, cells, kept):
                found = mixed(found, instances.of(value))
            hashes[:, group.numbers] = mixed(
                found.reshape(len(kept), -1)[:, group.call_numbers], np.array(group.outputs)
            )
        return hashes
