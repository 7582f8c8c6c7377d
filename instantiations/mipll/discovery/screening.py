"""Features that say nothing about the label. They give a network all that it needs to learn wrong labels by heart."""

from __future__ import annotations

import copy

import numpy as np
from torch import nn

from instantiations.mipll.data.bags import Bags
from instantiations.mipll.runs import Fitted


def telling_features(fitted: Fitted, bags: Bags) -> np.ndarray | None:
    """A mask of those that differ between the predicted classes, or None unless most do not.

    The predictions lean a little on every feature, so the median feature shows what chance amounts to.
    """
    from scipy.special import chdtri  # the upper quantiles of chi-squared

    probabilities, first = fitted.probabilities(bags), bags.x[:1][0, 0].astype(float).ravel()
    labels, classes = probabilities.argmax(axis=2), probabilities.shape[2]
    counts = np.bincount(labels[bags.filled], minlength=classes)
    sums, squares = np.zeros((classes, len(first))), np.zeros(len(first))
    for rows, positions, instances in bags.blocks(bags.filled):
        values = instances.reshape(len(rows), -1) - first
        sums += (np.arange(classes)[:, None] == labels[rows, positions]) @ values
        squares += np.einsum("nf,nf->f", values, values)
    centre, freedom = sums.sum(axis=0) ** 2 / counts.sum(), np.count_nonzero(counts) - 1
    varies = squares > 0
    if not freedom or not varies.any():
        return None
    between = (sums**2 / counts.clip(1)[:, None]).sum(axis=0) - centre
    shares = between / np.where(varies, squares - centre, np.inf)
    telling = shares > np.median(shares[varies]) * chdtri(freedom, 0.1 / varies.sum()) / chdtri(freedom, 0.5)
    return telling if telling.any() else None


def blind_to_others(perceptron: nn.Module, telling: np.ndarray) -> nn.Module:
    """A copy of the default perceptron that sees only these features."""
    module = copy.deepcopy(perceptron)
    module.get_buffer("0.spread").view(-1)[~telling] = np.inf
    return module
