"""Weighted assignments that meet a condition, from a list of the likeliest ones, from samples, or from both."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from algebra.engine.probability.estimates.condition import Condition
from algebra.engine.probability.estimates.importance import Samples
from algebra.engine.probability.estimates.likeliest import likeliest
from algebra.engine.probability.estimates.variables import log_probs_of, normalised, shares
from algebra.engine.probability.inference import Known
from algebra.typing import BoolArray, FloatArray, IntArray

_ROUNDING = 1e-9  # of an assignment's log-probability


class Listing(NamedTuple):
    """For some examples, every assignment whose log-probability is above a threshold."""

    rows: IntArray
    assignments: IntArray  # [rows, n, variables]
    log_hits: FloatArray  # [rows, n]; minus infinity for one that breaks the condition or is not above the threshold
    threshold: FloatArray  # [rows]
    rest: FloatArray  # [rows], the probability of all other assignments

    @classmethod
    def of(cls, condition: Condition, log_priors: FloatArray, known: Known, rows: IntArray, count: int) -> Listing:
        """At most `count` for each example. The last is left out, with all that are as likely as it is."""
        assignments, scores = likeliest(log_priors[rows], count)
        gaps = condition.gaps(assignments.reshape(scores.size, -1), rows.repeat(scores.shape[1]), known)
        is_all = (scores > -np.inf).sum(axis=1) < count
        threshold = np.where(is_all, -np.inf, scores[:, -1] + _ROUNDING)
        kept = np.where(scores > threshold[:, None], scores, -np.inf)
        rest = np.where(is_all, 0, np.maximum(1 - np.exp(kept).sum(axis=1), np.exp(threshold.clip(-700))))
        return cls(rows, assignments, np.where(gaps.any(axis=1).reshape(kept.shape), -np.inf, kept), threshold, rest)

    def at(self, places: IntArray | BoolArray) -> Listing:
        return Listing._make(field[places] for field in self)

    @property
    def log_prob(self) -> FloatArray:
        """A lower bound on the condition's."""
        return np.minimum(np.logaddexp.reduce(self.log_hits, axis=1), 0)


class Posterior(NamedTuple):
    """For some examples, the probability of the condition and the distribution of the assignments given it."""

    rows: IntArray
    assignments: IntArray  # [rows, n, variables]
    chances: FloatArray  # [rows, n]; they add up to 1, or to 0 if no assignment was found
    log_prob: FloatArray  # [rows]
    error: FloatArray  # [rows], on the scale of probabilities

    @classmethod
    def sampled(cls, samples: Samples) -> Posterior:
        return cls(
            samples.rows, samples.assignments, shares(samples.hits), samples.log_prob(), samples.standard_error()
        )

    @classmethod
    def listed(cls, listing: Listing) -> Posterior:
        chances = np.exp(normalised(listing.log_hits))
        return cls(listing.rows, listing.assignments, chances, listing.log_prob, listing.rest)

    @classmethod
    def of_both(cls, listing: Listing, samples: Samples, log_priors: FloatArray) -> Posterior:
        """The samples stand only for the assignments that are not listed, so they add noise to no other."""
        is_rest = log_probs_of(samples.assignments, log_priors[samples.rows]) <= listing.threshold[:, None]
        hits = samples.hits * is_rest
        with np.errstate(divide="ignore"):
            log_hits, unseen = np.hstack([listing.log_hits, np.log(hits)]), np.log(listing.rest / 2)
        log_prob = np.minimum(np.logaddexp.reduce(log_hits, axis=1), 0)
        log_prob = np.where(log_prob > -np.inf, log_prob, np.minimum(samples.log_prob(), unseen))
        error = np.where(hits.any(axis=1), np.linalg.norm(hits, axis=1), np.minimum(listing.rest, 1 / hits.shape[1]))
        assignments = np.hstack([listing.assignments, samples.assignments])
        return cls(samples.rows, assignments, np.exp(normalised(log_hits)), log_prob, error)
