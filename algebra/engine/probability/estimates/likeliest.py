"""The most probable assignments of independent variables, whatever the condition."""

import numpy as np

from algebra.typing import FloatArray


def likeliest(log_priors: FloatArray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` assignments `[rows, n, variables]`, best first, and their log-probabilities `[rows, n]`.

    A beam is exact here, since the beginning of one of the best assignments is one of the best beginnings.

    >>> assignments, logs = likeliest(np.log([[[0.9, 0.1], [0.3, 0.7]]]), 3)
    >>> assignments.tolist(), np.exp(logs).round(2).tolist()
    ([[[0, 1], [0, 0], [1, 1]]], [[0.63, 0.27, 0.07]])
    """
    rows, variables, values = log_priors.shape
    scores, choices, each = np.zeros((rows, 1)), [], np.arange(rows)[:, None]
    for variable in range(variables):
        scores = (scores[:, :, None] + log_priors[:, variable, None]).reshape(rows, -1)
        kept = np.argpartition(-scores, min(count, scores.shape[1]) - 1, axis=1)[:, :count]
        scores = scores[each, kept]
        choices.append(kept)
    places = order = np.argsort(-scores, axis=1, kind="stable")
    assignments = np.empty((*scores.shape, variables), np.min_scalar_type(values))
    for variable in reversed(range(variables)):
        places, assignments[:, :, variable] = np.divmod(choices[variable][each, places], values)
    scores = scores[each, order]
    # An impossible assignment may hold padding, which is no value, so the best one stands in for it.
    return np.where((scores > -np.inf)[:, :, None], assignments, assignments[:, :1]), scores
