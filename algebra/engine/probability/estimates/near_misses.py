"""A gradient from samples of which few or none meet the condition.

The functions take `gaps [..., samples]`, each a sample's value less the observed one, and `weights` that add up to 1
along that axis. A pull is a factor for each sample's score, and the pulls of one example add up to 0.
"""

import numpy as np

from algebra.engine.probability.estimates.distances import LARGEST
from algebra.engine.probability.estimates.variables import shares
from algebra.typing import BoolArray, FloatArray

_NEAREST = 0.5  # the share of the probability, nearest first, towards which an example is pulled by ranks
_LEAST_SPREAD = 0.2  # of the samples' mean distance from the observed number
_WIDEST = 1e30  # the ratio of two gaps, past which float32 could overflow
_PAIRS_AT_ONCE = 1 << 15  # of samples; so few stay in the processor's cache


def pulls(gaps: FloatArray, weights: FloatArray) -> FloatArray:
    """By the kernel score where that applies, and elsewhere by ranks."""
    weights = np.broadcast_to(weights, gaps.shape)
    result, is_scored = _by_kernel_score(gaps, weights)
    result[~is_scored] = pulls_by_ranks(gaps[~is_scored], weights[~is_scored])
    return result


def shows_the_way(gaps: FloatArray, weights: FloatArray) -> BoolArray:
    """Whether the samples give a useful gradient, because one is a hit or the kernel score applies."""
    result, weights = (gaps == 0).any(axis=-1), np.broadcast_to(weights, gaps.shape)
    result[~result] = _by_kernel_score(gaps[~result], weights[~result])[1]
    return result


def _by_kernel_score(gaps: FloatArray, weights: FloatArray) -> tuple[FloatArray, BoolArray]:
    """The pulls that lower E d(X, y) - E d(X, X') / 2, and where they apply.

    Here d is log(1 + distance), in units of the nearest miss, so that far samples do not drown the near ones. The
    second term keeps the classifiers from growing sure too early, and every sample counts, so few are needed. The score
    needs numbers that miss by different amounts. Its gradient fades as the classifiers grow sure of a mistake, so it
    also needs samples that are spread out.
    """
    apart = np.abs(gaps)
    unit, largest = np.where(apart > 0, apart, np.inf).min(axis=-1), apart.max(axis=-1)
    applies = (unit < largest) & (largest < LARGEST) & (largest / _WIDEST < unit)
    scaled, weights = (gaps[applies] / unit[applies, None]).astype(np.float32), weights[applies]
    from_observed, from_others = np.log1p(np.abs(scaled)), np.empty(scaled.shape)
    at_once = max(1, _PAIRS_AT_ONCE // gaps.shape[-1] ** 2)
    for first in range(0, len(scaled), at_once):
        some = slice(first, first + at_once)
        between = np.log(1 + np.abs(scaled[some, :, None] - scaled[some, None]))
        from_others[some] = (between @ weights[some, :, None].astype(np.float32))[:, :, 0]
    costs = from_observed - from_others / np.maximum(1 - weights, 0.5)  # a sample is not compared with itself
    distance, spread, cost = ((weights * each).sum(axis=1) for each in (from_observed, from_others, costs))
    result = np.zeros(gaps.shape)
    result[applies] = weights * (cost[:, None] - costs)
    applies[applies.copy()] = spread > _LEAST_SPREAD * distance
    return result, applies


def pulls_by_ranks(gaps: FloatArray, weights: FloatArray) -> FloatArray:
    """The pulls towards new weights, which fall as 1 / (the probability of coming at least as near).

    They average the conditions "at least this near" over a logarithmic scale, so they need no unit of distance. Where
    values are only right or wrong, they are those of the hits.
    """
    order = np.abs(gaps).argsort(axis=-1, kind="stable")
    distances, weights = (np.take_along_axis(array, order, axis=-1) for array in (np.abs(gaps), weights))
    is_last = np.ones(distances.shape, bool)
    is_last[..., :-1] = distances[..., :-1] != distances[..., 1:]
    mass = np.minimum.accumulate(np.where(is_last, weights.cumsum(axis=-1), np.inf)[..., ::-1], axis=-1)[..., ::-1]
    factors = np.maximum(1 / mass - 1 / _NEAREST, 1e-9 * (distances == distances[..., :1]))
    result = np.empty(distances.shape)
    np.put_along_axis(result, order, shares(weights * factors) - weights, axis=-1)
    return result
