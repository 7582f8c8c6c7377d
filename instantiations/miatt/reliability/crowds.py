"""Simulated crowds, whose truth is known."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError
from instantiations.miatt.labels import Labels

KINDS = ("plain", "spammers", "adversaries", "confused", "ordinal", "hard items")


def simulate(truth: ArrayLike, kind: str = "plain", *, sources: int = 50, each: int = 5, seed: int = 0) -> Labels:
    """The labels of a simulated crowd, whose sources are of uneven skill and do uneven shares of the work.

    Args:
        truth: The class of each item, as numbers from 0.
        kind: One of "plain", "spammers", "adversaries", "confused", "ordinal" and "hard items".
        sources, each: How many sources there are, and how many of them label an item.
        seed: The same seed gives the same labels.

    >>> len(simulate([0, 1, 1], sources=4, each=2))
    6
    """
    if kind not in KINDS or not 1 <= each <= sources:
        raise InputError(f"a crowd is one of {', '.join(KINDS)}, with at least as many sources as labels for an item")
    truth = np.asarray(truth)
    if truth.ndim != 1 or truth.dtype.kind not in "iu" or truth.min() < 0:
        raise InputError("the truth is a list of class numbers from 0")
    rng, classes = np.random.default_rng(seed), int(truth.max()) + 1
    item = np.arange(len(truth)).repeat(each)
    source = _assigned(rng, len(truth), sources, each).ravel()
    seen, special = truth[item], rng.random(sources)[source]
    if kind == "hard items":  # these mislead many sources in the same way
        decoy, lure = rng.integers(classes, size=len(truth)), rng.beta(0.5, 1.5, len(truth))
        seen = np.where(rng.random(len(item)) < lure[item], decoy[item], seen)
    if kind == "confused":  # each source takes one class for another
        taken, mistaken = rng.integers(classes, size=(2, sources))
        seen = np.where(seen == taken[source], mistaken[source], seen)
    label = np.where(
        rng.random(len(item)) < rng.beta(3, 2, sources)[source], seen, rng.integers(classes, size=len(item))
    )
    if kind == "spammers":
        label = np.where(special < 0.4, rng.integers(classes, size=sources)[source], label)
    if kind == "adversaries":
        label = np.where(special < 0.25, (label + 1) % classes, label)
    if kind == "ordinal":
        error = rng.normal(rng.normal(0, 0.4, sources)[source], rng.uniform(0.4, 1.6, sources)[source])
        label = np.rint(seen + error).clip(0, classes - 1).astype(int)
    return Labels(item, source, label)


def _assigned(rng: np.random.Generator, items: int, sources: int, each: int) -> np.ndarray:
    """[item, each]: different sources, of which a few do much of the work."""
    zeal = rng.lognormal(0, 1, sources)
    drawn = np.sort(rng.choice(sources - each + 1, (items, each), p=zeal[each - 1 :] / zeal[each - 1 :].sum()), axis=1)
    return drawn + np.arange(each)
