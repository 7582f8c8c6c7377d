"""The remedies for unequal classes on long-tailed MNIST under max: `python -m benchmarks.imbalance [FIRST END]`."""

import sys
from collections import defaultdict

import numpy as np

from benchmarks.timing import data_folder
from instantiations import mipll

BAGS = 2000
IMBALANCE = 50  # the commonest class over the rarest
LOSSES = ("top-k", "pseudolabels")
TAILS = {"9 is rarest": np.arange(10), "0 is rarest": np.arange(10)[::-1]}


def long_tailed(labels, ratio, rng):
    """The rows of the largest subset with these shares of the classes, shuffled."""
    total = (np.bincount(labels) / ratio).min()
    own = [rng.permutation(np.flatnonzero(labels == c))[: round(total * share)] for c, share in enumerate(ratio)]
    return rng.permutation(np.concatenate(own))


def measure(train, test, ratio, seed):
    rng = np.random.default_rng(seed)
    members = long_tailed(train[1], ratio, rng)[: 2 * BAGS].reshape(BAGS, 2)
    bags = mipll.Bags(train[0][members], train[1][members].max(axis=1))
    probabilities, estimate = mipll.fit(bags, "max", seed=seed).probabilities(test[0]), mipll.label_ratio(bags, "max")
    found = {"total variation from the true ratio: estimate": abs(estimate - ratio).sum() / 2}
    found["total variation from the true ratio: equal shares"] = abs(0.1 - ratio).sum() / 2
    tailed = long_tailed(test[1], ratio, rng)
    others = {loss: mipll.fit(bags, "max", loss=loss, seed=seed).probabilities(test[0]) for loss in LOSSES}
    for name, adjusted, truth in (
        *((f"long-tailed test, {loss}", own[tailed], test[1][tailed]) for loss, own in others.items()),
        *((f"whole test set, {loss}", own, test[1]) for loss, own in others.items()),
        ("long-tailed test, plain", probabilities[tailed], test[1][tailed]),
        ("long-tailed test, CAROT with the estimate", mipll.carot(probabilities[tailed], estimate), test[1][tailed]),
        ("long-tailed test, CAROT with the true ratio", mipll.carot(probabilities[tailed], ratio), test[1][tailed]),
        ("whole test set, plain", probabilities, test[1]),
        ("whole test set, CAROT with the estimate", mipll.carot(probabilities, estimate), test[1]),
        ("whole test set, CAROT with equal shares", mipll.carot(probabilities, np.ones(10)), test[1]),
    ):
        right = adjusted.argmax(axis=1) == truth
        found[f"{name}: accuracy"] = right.mean()
        found[f"{name}: mean over classes"] = (np.bincount(truth, right) / np.bincount(truth)).mean()
    return found


def main(first=0, end=3):
    train, test = mipll.read_mnist(data_folder() / "mnist")
    for tail, ranks in TAILS.items():
        weights, figures = IMBALANCE ** (-ranks / 9), defaultdict(list)
        for seed in range(first, end):
            for name, value in measure(train, test, weights / weights.sum(), seed).items():
                figures[name].append(value)
        for name, values in figures.items():
            print(f"{tail}; {name}: {np.mean(values):.4f}, each seed {np.round(values, 4).tolist()}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
