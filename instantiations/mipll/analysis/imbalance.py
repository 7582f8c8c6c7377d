"""Unequal classes: estimating their shares, and holding a classifier to them (Tsamoura, Wang and Roth)."""

from __future__ import annotations

import math
import numbers
import warnings
from collections import Counter

import numpy as np
from numpy.typing import ArrayLike

from algebra import Doubt, DoubtWarning, InputError
from algebra.typing import ColumnLike, Value
from instantiations.mipll.analysis.arguments import candidate_sets, checked_probabilities, checked_ratio, whole
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.layer import bag_log_prob
from instantiations.mipll.operators import Operator

TINY = 1e-300  # stands in for a probability of 0, which rounding gives a confident network
_STARTS = 12
_ROUNDS = 500  # of three EM steps
_SETTLED = 1e-9
_SAME_FIT, _OTHER_RATIO = 1e-7, 0.02  # in mean log-likelihood, and in a share
_SINKHORN_STEPS = 10_000


def label_ratio(
    bags: Bags | ColumnLike, operator: Operator, classes: int = 10, *, bag_size: int | None = None
) -> np.ndarray:
    """`[classes]`: the shares of the hidden labels under which the bag labels are likeliest, by EM.

    `bags` is `Bags`, or just their labels or candidates with `bag_size`. The instances of a bag are taken to be
    independent. If quite different shares fit equally well, as under xor, a warning says so.

    >>> label_ratio([0, 1, 1, 1], "max", 2, bag_size=2).round(2).tolist()
    [0.5, 0.5]
    """
    groups = label_groups(bags, bag_size)
    shares = np.random.default_rng(0).dirichlet(np.full(whole("classes", classes, 2), 2.0), _STARTS)
    shares[0] = 1 / classes
    fits, moving = np.full(_STARTS, -np.inf), np.arange(_STARTS)
    for _ in range(_ROUNDS):
        # EM alone crawls near the boundary. Leap along two of its steps, and keep the leap if it fits better.
        start = shares[moving]
        first, _ = _em_step(groups, operator, start)
        second, fit = _em_step(groups, operator, first)
        change, bend = first - start, second - 2 * first + start
        reach = np.sqrt((change**2).sum(axis=1) / ((bend**2).sum(axis=1) + 1e-30)).clip(1, 1e4)[:, None]
        leap = np.maximum(start + 2 * reach * change + reach**2 * bend, second / 10)
        third, leap_fit = _em_step(groups, operator, leap / leap.sum(axis=1, keepdims=True))
        shares[moving], fits[moving] = np.where((leap_fit >= fit)[:, None], third, second), np.maximum(fit, leap_fit)
        moving = moving[np.abs(change).max(axis=1) > _SETTLED]
        if not len(moving):
            break
    best = shares[fits.argmax()]
    rivals = shares[(fits > fits.max() - _SAME_FIT) & (np.abs(shares - best).max(axis=1) > _OTHER_RATIO)]
    if len(rivals):
        both = f"{best.round(3).tolist()} and {rivals[0].round(3).tolist()}"
        finding = f"these bag labels do not determine the label ratio: {both} fit equally well"
        warnings.warn(str(Doubt("label ratio", finding, "add bags of another size")), DoubtWarning, stacklevel=2)
    return best


Group = tuple[int, list[frozenset[Value]], np.ndarray, list[str]]  # size, candidate sets, their counts and first places


def label_groups(bags: Bags | ColumnLike, bag_size: int | None) -> list[Group]:
    """The histogram of the bags' candidate sets, for each size of bag."""
    if isinstance(bags, Bags) == (bag_size is not None):
        raise InputError("give Bags, or give the bags' labels together with bag_size")
    sets = candidate_sets(bags.s if isinstance(bags, Bags) else bags)
    if not sets:
        raise InputError("there are no bags")
    place = bags.place if isinstance(bags, Bags) else "row {}".format
    every = np.arange(len(sets))
    found = []
    for size, rows in bags.by_size() if isinstance(bags, Bags) else [(whole("bag_size", bag_size, 1), every)]:
        counts, firsts = Counter(sets[row] for row in rows), {sets[row]: row for row in rows[::-1]}
        found.append((size, list(counts), np.array([*counts.values()]), [place(firsts[given]) for given in counts]))
    return found


def _em_step(groups: list[Group], operator: Operator, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `shares`: the shares that the bags then lead one to expect, and its mean log-likelihood."""
    import torch

    expected, fits = np.zeros_like(shares), np.zeros(len(shares))
    for size, sets, counts, places in groups:
        with torch.inference_mode(False), torch.enable_grad():
            logits = torch.tensor(np.log(shares.clip(TINY)), requires_grad=True)
            rows = logits.repeat_interleave(len(sets), dim=0)[:, None].expand(-1, size, -1)
            log_probs = bag_log_prob(rows, sets * len(shares), operator).view(len(shares), -1)
            if len(impossible := np.flatnonzero(log_probs[0].isinf())):
                row = impossible[0]
                raise InputError(
                    f"{places[row]}: the operator cannot produce any of {list(sets[row])} "
                    f"from {size} labels in 0..{shares.shape[1] - 1}"
                )
            totals = log_probs @ torch.from_numpy(counts).double()
            # The gradient is the expected count of each class given the bags, less that before seeing them.
            expected += torch.autograd.grad(totals.sum(), logits)[0].numpy() + shares * size * counts.sum()
        fits += totals.detach().numpy()
    expected = expected.clip(0)
    return expected / expected.sum(axis=1, keepdims=True), fits / sum(group[2].sum() for group in groups)


def carot(probabilities: ArrayLike, ratio: ArrayLike, *, eta: float = 1.0, tau: float = 5.0) -> np.ndarray:
    """A model's probabilities P `[N, classes]`, moved so that the classes' totals come nearer to N times `ratio`.

    The rows X minimise `sum(-X log P) + tau KL(column sums || N ratio) + eta sum(X log X)`. `ratio` is that of these
    instances, so give many together.

    >>> carot([[0.9, 0.1], [0.6, 0.4]], [0.5, 0.5]).argmax(axis=1).tolist()
    [0, 1]
    """
    given = checked_probabilities(probabilities, "[instances, classes]")
    shares = checked_ratio(ratio, given.shape[1])
    if not all(isinstance(value, numbers.Real) for value in (eta, tau)) or not (0 < eta < math.inf and tau >= 0):
        raise InputError(f"eta must be positive and tau not negative, not {eta!r} and {tau!r}")
    if not len(given):
        return given
    kernel, wanted = np.log(given.clip(TINY)).T.copy() / eta, np.log(len(given) * shares.clip(TINY))[:, None]
    power, columns = 1 - eta / (tau + eta), np.zeros_like(wanted)
    for _ in range(_SINKHORN_STEPS):
        before, columns = columns, power * (wanted - _log_sum(kernel - _log_sum(kernel + columns, 0), 1))
        if np.ptp(columns - before) < _SETTLED:  # a shift of all columns changes no row
            break
    else:
        warnings.warn(f"CAROT has not settled in {_SINKHORN_STEPS:,} steps; lower tau or raise eta", stacklevel=2)
    return np.exp(kernel + columns - _log_sum(kernel + columns, 0)).T


def _log_sum(logs: np.ndarray, axis: int) -> np.ndarray:
    top = logs.max(axis=axis, keepdims=True)
    return top + np.log(np.exp(logs - top).sum(axis=axis, keepdims=True))
