"""Adaptive importance sampling, in rounds, until enough samples meet the condition.

The first round draws from the classifiers. Each later one leans towards the samples that came nearest (the
cross-entropy method), and gives some chance to values that the classifiers all but rule out. The rounds are pooled by
the balance heuristic (Veach and Guibas, 1995), so no weight exceeds the number of rounds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from algebra.engine.probability.estimates.near_misses import pulls, shows_the_way
from algebra.engine.probability.estimates.variables import frequencies, log_probs_of, normalised, shares
from algebra.typing import FloatArray, IntArray

_ENOUGH = 8  # hits, from which a gradient needs no help from the near misses
_ELITE = 8  # one in so many of a round's samples shape the next round
_LEAST_LOG_WEIGHT = -600.0  # so that no weight underflows
_NUMBERS_AT_ONCE = 1 << 22

Gaps = Callable[[np.ndarray, np.ndarray], np.ndarray]  # as `Condition.gaps`, with the known columns given


class Effort(NamedTuple):
    size: int  # samples in a round
    rounds: int  # at most
    hits: int  # an example is done at this effective number of hits; at 0, when each component gives a gradient


@dataclass
class Samples:
    """Weighted assignments for some examples.

    Attributes:
        rows: The examples.
        assignments: `[rows, samples, variables]`.
        weights: `[rows, samples]`. Those of an example add up to 1.
        gaps: `[rows, samples, components]`.
    """

    rows: IntArray
    assignments: IntArray
    weights: FloatArray
    gaps: FloatArray

    def at(self, kept: np.ndarray) -> Samples:
        return Samples(self.rows[kept], self.assignments[kept], self.weights[kept], self.gaps[kept])

    @property
    def hits(self) -> np.ndarray:
        """The weights of the samples that meet the condition, and 0 for the others."""
        return self.weights * ~self.gaps.any(axis=2)

    def log_prob(self) -> np.ndarray:
        """The estimate. With no hit it is finite, below half a sample's share, and lower the worse the misses are."""
        mass, unseen = self.hits.sum(axis=1), 0.5 / self.weights.shape[1]
        each = (self.weights[:, :, None] * (self.gaps == 0)).sum(axis=1)
        missed = np.log(unseen) - np.log1p(np.minimum(np.abs(self.gaps).min(axis=1), 1 / unseen))
        separately = np.where(each > 0, np.log(each.clip(1e-300, 1)), missed).sum(axis=1)
        return np.where(mass > 0, np.log(mass.clip(1e-300, 1)), np.minimum(separately, np.log(unseen)))

    def standard_error(self) -> np.ndarray:
        """Where all samples agree, it is the share of one sample."""
        meets = np.abs(self.gaps).max(axis=2) == 0
        error = np.linalg.norm(self.weights * (meets - self.hits.sum(axis=1, keepdims=True)), axis=1)
        return np.where(meets.any(axis=1) & ~meets.all(axis=1), error, 1 / meets.shape[1])

    def gradient(self, shape: tuple[int, ...]) -> np.ndarray:
        """Of the log-probability by the logits: the frequencies among the hits, less those among all samples.

        With few hits that is mostly noise. The near misses then give it, component by component.
        """
        hits = self.hits
        pull, few = shares(hits) - self.weights, effective_size(hits) < _ENOUGH
        pull[few] = pulls(self.gaps[few].transpose(0, 2, 1), self.weights[few, None]).sum(axis=1)
        return frequencies(self.assignments, pull, shape)


def effective_size(weights: FloatArray) -> np.ndarray:
    """How many samples of equal weight these are worth."""
    squares = np.square(shares(weights)).sum(axis=-1)
    return (squares > 0) / np.where(squares > 0, squares, 1)


def draw(chances: FloatArray, size: int, random: np.random.Generator, common: bool) -> np.ndarray:
    """A Latin hypercube of assignments `[rows, size, variables]`. With `common`, all rows get the same noise."""
    rows, variables, values = chances.shape
    noise = (np.arange(size) + random.random((1 if common else rows, variables, size))) / size
    noise = random.permuted(noise, axis=2).clip(1e-8, 1 - 1e-8)
    # One search serves all distributions, since the nth is moved to the interval from n to n + 1.
    offsets = np.arange(rows * variables).reshape(rows, variables, 1)
    bounds = np.minimum(chances.cumsum(axis=2), 1) + offsets
    positions = np.searchsorted(bounds.ravel(), noise + offsets, side="right") - values * offsets
    return positions.clip(0, values - 1).astype(np.min_scalar_type(values)).transpose(0, 2, 1)


def in_pieces(rows: IntArray, numbers_each: int) -> list[np.ndarray]:
    """So few rows at a time that their samples fit in memory."""
    at_once = max(1, _NUMBERS_AT_ONCE // max(numbers_each, 1))
    return [rows[first : first + at_once] for first in range(0, len(rows), at_once)]


def explore(
    log_priors: FloatArray, rows: IntArray, gaps: Gaps, effort: Effort, random: np.random.Generator, common: bool
) -> Iterator[Samples]:
    """The samples of the examples at `rows`, in groups that took the same number of rounds."""
    log_priors = log_priors[rows]
    proposals, pool, density = [log_priors], None, np.zeros((len(rows), 0))
    for done in range(1, effort.rounds + 1):
        new = draw(np.exp(proposals[-1]), effort.size, random, common)
        found = gaps(new.reshape(len(new) * effort.size, -1), rows.repeat(effort.size))
        found = found.reshape(len(new), effort.size, -1)
        of_new = np.logaddexp.reduce([log_probs_of(new, proposal) for proposal in proposals])
        if pool is None:
            pool, density = Samples(rows, new, np.full(of_new.shape, 1 / effort.size), found), of_new
        else:
            density = np.hstack([np.logaddexp(density, log_probs_of(pool.assignments, proposals[-1])), of_new])
            assignments = np.hstack([pool.assignments, new])
            log_weights = normalised(log_probs_of(assignments, proposals[0]) - density)
            pool = Samples(rows, assignments, np.exp(log_weights.clip(_LEAST_LOG_WEIGHT)), _joined(pool.gaps, found))
        if effort.hits:
            goes_on = effective_size(pool.hits) < effort.hits
        else:
            goes_on = ~shows_the_way(pool.gaps.transpose(0, 2, 1), pool.weights[:, None]).min(axis=1)
        goes_on &= done < effort.rounds
        if not goes_on.all():
            yield pool.at(~goes_on)
        if not goes_on.any():
            return
        pool, density, proposals = pool.at(goes_on), density[goes_on], [proposal[goes_on] for proposal in proposals]
        rows = pool.rows
        proposals.append(_proposal(pool, proposals[0], effort.size, done))


def _joined(earlier: FloatArray, later: FloatArray) -> np.ndarray:
    """Results of many lengths give each round its own number of components."""
    width = max(earlier.shape[2], later.shape[2])
    return np.hstack([np.pad(gaps, [(0, 0), (0, 0), (0, width - gaps.shape[2])]) for gaps in (earlier, later)])


def _proposal(pool: Samples, log_priors: FloatArray, size: int, done: int) -> np.ndarray:
    priors, allowed = np.exp(log_priors), log_priors > -np.inf
    apart = np.abs(pool.gaps)
    distance = ((apart > 0) + apart / (1 + apart) / (2 * apart.shape[2])).sum(axis=2)
    threshold = np.partition(distance, size // _ELITE, axis=1)[:, size // _ELITE, None]
    is_nearer = distance < threshold
    elite = pool.weights * np.where(is_nearer.any(axis=1, keepdims=True), is_nearer, distance == threshold)
    seen = frequencies(pool.assignments, shares(elite), priors.shape)
    # A variable moves only as far as it stands out from noise, or many idle variables would ruin the weights.
    chi_squared = effective_size(elite)[:, None] * (np.square(seen - priors) / np.maximum(priors, 1e-100)).sum(axis=2)
    step = 0.9 * (1 - 2 * (allowed.sum(axis=2) - 1) / np.maximum(chi_squared, 1e-9)).clip(0, 1)[:, :, None]
    strays = np.where(pool.hits.any(axis=1), 0.5, done)  # how many variables of a sample take any value at all
    flat = np.minimum(strays / max(priors.shape[1], 1), 0.5)[:, None, None]
    with np.errstate(divide="ignore"):
        return np.log((1 - flat) * (priors + step * (seen - priors)) + flat * shares(allowed.astype(float)))
