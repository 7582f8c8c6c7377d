"""The likeliest assignments alone. The probability of all the others bounds the error."""

import numpy as np

from algebra.engine.probability.estimates.condition import Condition
from algebra.engine.probability.estimates.estimate import Estimate, Found, Rough
from algebra.engine.probability.estimates.importance import Samples, in_pieces
from algebra.engine.probability.estimates.likeliest import likeliest
from algebra.engine.probability.estimates.near_misses import pulls_by_ranks
from algebra.engine.probability.estimates.variables import frequencies, normalised, shares
from algebra.engine.probability.inference import Known, Query
from algebra.typing import FloatArray, IntArray

QUICK, CAREFUL = 128, 4096  # assignments that are kept


class Pruned(Estimate):
    """It suits classifiers that are already confident."""

    method, error_kind = "pruning", "bound"

    @classmethod
    def of(cls, query: Query) -> Estimate | None:
        return cls(query) if cls.can_call(query) and not query.outcomes else None

    def quick(self, log_priors: FloatArray, known: Known, seed: int | None) -> Rough:
        found = pruned(self.condition, log_priors, known, np.arange(len(log_priors)), QUICK)
        gradient = found.marginals - np.exp(log_priors)
        is_met = ~np.isnan(gradient.sum(axis=(1, 2)))
        for rows in in_pieces(np.flatnonzero(~is_met), QUICK * log_priors.shape[1]):
            kept = _kept(self.condition, log_priors, known, rows, QUICK)[0]
            pull = pulls_by_ranks(kept.gaps.transpose(0, 2, 1), kept.weights[:, None]).sum(axis=1)
            gradient[rows] = frequencies(kept.assignments, pull, gradient[rows].shape)
        return Rough(found.log_prob, found.error, is_met, gradient)

    def careful(self, log_priors: FloatArray, known: Known) -> Found:
        return pruned(self.condition, log_priors, known, np.arange(len(log_priors)), CAREFUL)

    def drawn(self, log_priors: FloatArray, known: Known, row: int, count: int, seed: int) -> np.ndarray | None:
        samples = _kept(self.condition, log_priors, known, np.array([row]), CAREFUL)[0]
        if not samples.hits.any():
            return None
        return np.random.default_rng(seed).choice(samples.assignments[0], count, p=shares(samples.hits[0]))


def pruned(condition: Condition, log_priors: FloatArray, known: Known, rows: IntArray, count: int) -> Found:
    """For the examples at `rows`. The probability is a lower bound; with no hit, it is that of one more assignment."""
    result = Found(np.zeros(len(rows)), np.zeros(len(rows)), np.zeros((len(rows), *log_priors.shape[1:])))
    for places in in_pieces(np.arange(len(rows)), count * log_priors.shape[1]):
        samples, scores = _kept(condition, log_priors, known, rows[places], count)
        hits = np.where(samples.gaps.any(axis=2), -np.inf, scores)
        total, is_all = np.logaddexp.reduce(hits, axis=1), (scores > -np.inf).sum(axis=1) < count
        result.log_prob[places] = np.where((total > -np.inf) | is_all, np.minimum(total, 0), scores[:, -1])
        result.error[places] = np.where(is_all, 0, np.maximum(1 - np.exp(scores).sum(axis=1), np.exp(scores[:, -1])))
        marginals = frequencies(samples.assignments, np.exp(normalised(hits)), result.marginals[places].shape)
        result.marginals[places] = np.where((total > -np.inf)[:, None, None], marginals, np.nan)
    return result


def _kept(
    condition: Condition, log_priors: FloatArray, known: Known, rows: IntArray, count: int
) -> tuple[Samples, np.ndarray]:
    assignments, scores = likeliest(log_priors[rows], count)
    gaps = condition.gaps(assignments.reshape(scores.size, -1), rows.repeat(scores.shape[1]), known)
    weights = np.exp(normalised(scores)).clip(1e-300)
    return Samples(rows, assignments, weights, gaps.reshape(*scores.shape, -1)), scores
