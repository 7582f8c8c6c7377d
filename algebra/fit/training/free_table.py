"""Whether a free table, from tuples of predicted labels to outcomes, explains examples better than an operator does.

The classifier stays as it is. Its systematic mistakes would also make a table look better, so both sides get a
confusion matrix, a power and a share of random labels. All are fitted by EM, and scored by cross-validation.

A table of three or more labels has more entries than the examples can fill. Against a symmetric operator a symmetric
table can be tried too, in which an example counts for every order of its labels.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from algebra.fit.training.likelihoods import POWERS, calibrate

_FOLDS, _ROUNDS = 4, 20
_PRIOR_LABEL, _PRIOR_ENTRY = 5.0, 0.5  # examples that speak for the classifier's label, and for the operator's entry
_SPREAD = 0.1  # the share with which every other label and entry begins, since EM never leaves a zero


class Observations(NamedTuple):
    """Examples whose term is an operator over a few predicted labels, compared with an outcome."""

    logits: Sequence[np.ndarray]  # for each label in the term, [examples, values]
    classifiers: Sequence[Hashable]  # for each label, what predicts it
    outcomes: np.ndarray  # [examples, outcomes]: whether the example allows each


def held_out_log_probs(seen: Observations, results: np.ndarray, *, free: bool, symmetric: bool = False) -> np.ndarray:
    """`[examples]`, each under the parameters that the other folds give.

    Args:
        seen: Held-out examples.
        results: For each tuple of labels in order, the number of the operator's outcome.
        free: Whether the entries may depart from `results`.
        symmetric: Whether to try a symmetric table too.
    """
    table = np.eye(seen.outcomes.shape[1], dtype=np.float32)[results]
    luck, allowed = seen.outcomes.mean(axis=1).clip(1e-9), seen.outcomes @ table.T
    tried = np.array([_probabilities(allowed, _chances(seen, power)) for power in POWERS])
    power = POWERS[calibrate(np.log(tried.clip(1e-30)), np.log(luck)).power]
    folds, found = np.arange(len(luck)) % _FOLDS, []
    trials: list[tuple[float, np.ndarray | None]] = [(power, None)]
    if free:  # a wrong operator calls for too much doubt, so a higher power is tried too
        each = np.arange(len(results))
        trials = [(power, each), (3 * power, each)]
        if symmetric and (multisets := _multisets(seen, results)) is not None:
            trials += [(power, multisets), (3 * power, multisets)]
    for tried_power, entries in trials:
        chances, log_probs = _chances(seen, tried_power), np.empty(len(luck))
        for fold in range(_FOLDS):
            log_probs[folds == fold] = _cross_validated(seen, chances, table, folds == fold, entries)
        found.append(log_probs)
    return max(found, key=np.sum)


def _multisets(seen: Observations, results: np.ndarray) -> np.ndarray | None:
    """For each tuple, the number of the one with the same labels in rising order; None if their order matters."""
    if len(seen.logits) < 3 or len(set(seen.classifiers)) > 1:
        return None
    grid = [logits.shape[1] for logits in seen.logits]
    tuples = np.indices(grid).reshape(len(grid), -1)
    in_order = np.asarray(np.ravel_multi_index(np.sort(tuples, axis=0), grid))
    return in_order if (results[in_order] == results).all() else None


def likeliest_shares(outcomes: np.ndarray) -> np.ndarray:
    """The shares of the outcomes that make the examples likeliest, for a model that ignores the instances."""
    shares = np.full(outcomes.shape[1], 1 / outcomes.shape[1])
    for _ in range(_ROUNDS):
        shares = shares * ((1 / (outcomes @ shares).clip(1e-30)) @ outcomes) / len(outcomes)
    return shares


def _cross_validated(
    seen: Observations, chances: list[np.ndarray], given: np.ndarray, tested: np.ndarray, entries: np.ndarray | None
) -> np.ndarray:
    """The log-probabilities of the examples that are `tested`, after EM on the others.

    `entries` numbers the free entry that each tuple reads. Without it the table stays as it is `given`.
    """
    outcomes, fitted = seen.outcomes[~tested].astype(np.float32), [found[~tested] for found in chances]
    at_random, share = np.full(outcomes.shape[1], 1 / outcomes.shape[1]), 0.1  # how random labels are drawn, how often
    identities = {
        name: np.eye(found.shape[1], dtype=np.float32) for name, found in zip(seen.classifiers, chances, strict=True)
    }
    confusions = {name: _spread(identity) for name, identity in identities.items()}  # [predicted, true]
    table = given if entries is None else _spread(given)
    allowed = outcomes @ table.T
    for _ in range(_ROUNDS):
        labels = [found @ confusions[name] for name, found in zip(seen.classifiers, fitted, strict=True)]
        slopes, luck = _slopes(allowed, labels), (outcomes @ at_random).clip(1e-9)
        total = (1 - share) * (slopes[0] * labels[0]).sum(axis=1) + share * luck
        weights = ((1 - share) / total).astype(np.float32)[:, None]
        counts = {name: _PRIOR_LABEL * identity for name, identity in identities.items()}
        for name, found, slope in zip(seen.classifiers, fitted, slopes, strict=True):
            counts[name] = counts[name] + confusions[name] * (found.T @ (weights * slope))
        confusions = {name: _rows_to_one(found) for name, found in counts.items()}
        if entries is not None:
            by_tuple = (_joint([weights, *labels[:-1]]).T @ _joint([labels[-1], outcomes])).reshape(table.shape)
            by_entry = np.zeros_like(table)
            np.add.at(by_entry, entries, table * by_tuple)
            table = _rows_to_one(_PRIOR_ENTRY * given + by_entry[entries])
            allowed = outcomes @ table.T
        at_random = _rows_to_one(1 + at_random * ((share / total) @ outcomes)[None])[0]
        share = float(((share * luck / total).sum() + 0.5) / (len(total) + 1))
    outcomes = seen.outcomes[tested].astype(np.float32)
    labels = [found[tested] @ confusions[name] for name, found in zip(seen.classifiers, chances, strict=True)]
    return np.log((1 - share) * _probabilities(outcomes @ table.T, labels) + share * (outcomes @ at_random).clip(1e-9))


def _slopes(allowed: np.ndarray, chances: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each label of the term, `[examples, values]`: the probability of the example if the label has that value.

    `allowed` is `[examples, tuples]`. The labels are summed out from the last, so no joint distribution is as large.
    """
    slopes = []
    for axis in reversed(range(1, len(chances))):
        allowed = allowed.reshape(len(allowed), -1, chances[axis].shape[1])
        slopes.append((_joint(chances[:axis])[:, None] @ allowed)[:, 0])
        allowed = (allowed @ chances[axis][:, :, None])[:, :, 0]
    return [allowed, *reversed(slopes)]


def _probabilities(allowed: np.ndarray, chances: Sequence[np.ndarray]) -> np.ndarray:
    return (_slopes(allowed, chances)[0] * chances[0]).sum(axis=1)


def _chances(seen: Observations, power: float) -> list[np.ndarray]:
    shifted = (logits - logits.max(axis=1, keepdims=True) for logits in seen.logits)
    return [_rows_to_one(np.exp((power * logits).clip(-15)).astype(np.float32)) for logits in shifted]


def _joint(chances: Sequence[np.ndarray]) -> np.ndarray:
    """`[examples, tuples]`"""
    return functools.reduce(lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(left), -1), chances)


def _spread(rows: np.ndarray) -> np.ndarray:
    return (1 - _SPREAD) * rows + _SPREAD / rows.shape[1]


def _rows_to_one(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True)
