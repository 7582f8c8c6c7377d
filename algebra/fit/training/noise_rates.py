"""The share of wrong labels, from the probabilities that a trained network gives the examples.

Examples that were trained on give a precise estimate, but one that is too low by the wrong labels that the network has
learned by heart. Examples that it has not seen give a fair estimate, but they are few. The two are combined.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from algebra.engine.corpus import Corpus
from algebra.fit.comparisons import comparisons
from algebra.fit.training.free_table import likeliest_shares
from algebra.fit.training.likelihoods import POWERS, calibrate
from algebra.semantics.objective import Objective
from algebra.syntax.terms import Term

RATES = np.linspace(0, 1, 401)[:-1]  # at which the likelihood of unseen examples is tabulated
_EXAMPLES_AN_OUTCOME = 4  # with fewer, the outcomes that were seen do not show how many there are
_ROWS_AT_ONCE = 8192
_BETWEEN = 3  # powers that are interpolated between two of those that were tried


class RandomLabels:
    """Two ways in which labels may go wrong: drawn evenly from all outcomes, or taken from other examples.

    Args:
        rows: Some examples of the corpus, which show the outcomes of each term and how common they are.
    """

    def __init__(self, task: Objective, corpus: Corpus, rows: np.ndarray) -> None:
        self.task = task
        self._seen: dict[Term, tuple[dict[Hashable, int], np.ndarray]] = {}
        for comparison in comparisons(task, corpus, rows):
            numbers: dict[Hashable, int] = {}
            outcomes = comparison.outcomes(numbers)
            if 1 < len(numbers) <= len(outcomes) / _EXAMPLES_AN_OUTCOME:
                self._seen[comparison.computed] = numbers, likeliest_shares(outcomes).clip(0.5 / len(outcomes))

    def log_luck(self, corpus: Corpus, rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """`[2, rows]`: for each way, the log-probability that an example holds if its label is random.

        The rows are in rising order. Those whose outcomes are not known get their entry of `otherwise`.
        """
        found = np.tile(otherwise, (2, 1))
        for first in range(0, len(rows) if self._seen else 0, _ROWS_AT_ONCE):
            for comparison in comparisons(self.task, corpus, rows[first : first + _ROWS_AT_ONCE]):
                if comparison.computed in self._seen:
                    numbers, shares = self._seen[comparison.computed]
                    outcomes = comparison.outcomes(dict(numbers))
                    shares = np.pad(shares, (0, outcomes.shape[1] - len(shares)), constant_values=shares.min())
                    luck = np.array([outcomes.sum(axis=1) / len(numbers), outcomes @ shares])
                    found[:, np.searchsorted(rows, comparison.rows)] = np.log(luck.clip(1e-9, 1))
        return found


class Estimate(NamedTuple):
    """The likeliest share of wrong labels in some examples."""

    rate: float
    wrong: np.ndarray  # for each example, the probability that its label is wrong
    way: int  # the row of `log_luck` under which the examples are likeliest
    luck: float  # how often a random label is right


def estimate(log_probs: np.ndarray, log_luck: np.ndarray) -> Estimate:
    """From the log-probabilities `[POWERS, examples]`, and `log_luck [ways, examples]`."""
    fits = [calibrate(log_probs, luck) for luck in log_luck]
    way = int(np.argmax([fit.log_probs.sum() for fit in fits]))
    fit = fits[way]
    if fit.share * len(fit.log_probs) > 1:  # on hard instances the share depends much on the power
        log_probs = _interpolated(log_probs, POWERS[fit.power])
        fit = calibrate(log_probs, log_luck[way])
    luck, is_random = float(np.exp(log_luck[way]).mean()), fit.share * np.exp(log_luck[way] - fit.log_probs)
    return Estimate(fit.share * (1 - luck), is_random * -np.expm1(log_probs[fit.power].clip(max=0)), way, luck)


def rate_likelihoods(log_probs: np.ndarray, log_luck: np.ndarray) -> np.ndarray:
    """For each of `RATES`, the log-likelihood of the examples under the power that suits it best."""
    shares = (RATES / max(-np.expm1(log_luck).mean(), 1e-9)).clip(1e-6, 1)[:, None]
    odds = np.exp((_interpolated(log_probs) - log_luck).clip(-60, 60)).astype(np.float32)
    return np.max([np.log((1 - shares) * row + shares).sum(axis=1) for row in odds], axis=0)


def corrected(rate: float, unseen: np.ndarray, scale: float) -> float:
    """The rate among examples that were trained on, plus the median of what the network may hide by heart.

    Args:
        unseen: The `rate_likelihoods` of examples that were not trained on.
        scale: How much is expected to be hidden. The prior has a long tail, so that clear evidence overrules it.
    """
    if (likeliest := float(RATES[unseen.argmax()])) <= rate:
        return rate
    posterior = np.where(rate <= RATES, np.exp(unseen - unseen.max()) / (1 + ((RATES - rate) / scale) ** 2), 0).cumsum()
    return min(likeliest, float(RATES[np.searchsorted(posterior, posterior[-1] / 2)]))


def _interpolated(log_probs: np.ndarray, around: float | None = None) -> np.ndarray:
    """With more powers between those that were tried: between all, or next to one of them."""
    order = np.argsort(POWERS)
    if around is not None:
        place = sorted(POWERS).index(around)
        order = order[max(place - 1, 0) : place + 2]
    rows, steps = log_probs[order].clip(-1e4), np.arange(1, _BETWEEN + 1)[:, None, None] / (_BETWEEN + 1)
    return np.concatenate([rows, *((1 - steps) * rows[:-1] + steps * rows[1:])])
