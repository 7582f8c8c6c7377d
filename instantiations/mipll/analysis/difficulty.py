"""How wrong a classifier can be on one class while it gets nearly all bags right (Tsamoura, Wang and Roth)."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy import optimize, sparse

from algebra import LimitError, Preimages

_CLASSES = 20  # the solver is cubic in their square
_WORK = 1_000_000  # table entries for one evaluation of the bag error
_LAYER = 5_000  # the least that a layer counts as
_TARGETS = 2  # starts for each class, each of which confuses it with one other
_ITERATIONS = 30


class BagError:
    """The share of bags whose label a classifier gets wrong, as a polynomial in its confusion matrix."""

    def __init__(self, graph: Preimages, ratio: np.ndarray) -> None:
        work = sum(max(a * b * len(ratio), _LAYER) for a, b in itertools.pairwise(graph.widths))
        if len(ratio) > _CLASSES:
            raise LimitError(f"there are {len(ratio)} classes, and the limit is {_CLASSES}")
        if work > _WORK:
            raise LimitError(f"the bag error takes tables of {work:,} entries, and the limit is {_WORK:,}")
        self.ratio, self._layers = ratio, []
        for step, width in zip(graph.steps, graph.widths[1:], strict=True):
            states, labels = np.indices(step.shape).reshape(2, -1)
            targets, ones = step.ravel(), np.ones(step.size)
            by_label = sparse.csr_array(
                (ones, (targets * len(ratio) + labels, states)), (width * len(ratio), len(step))
            )
            by_edge = sparse.csr_array((ones, (targets, np.arange(step.size))), (width, step.size))
            self._layers.append((targets, by_label, by_label.T, by_edge))

    def __call__(self, confusion: np.ndarray) -> float:
        return 1 - float(self._forward(confusion)[0].trace())

    def gradient(self, confusion: np.ndarray) -> np.ndarray:
        last, halves = self._forward(confusion)
        joint, agree, total = self.ratio[:, None] * confusion, np.eye(len(last)), np.zeros_like(confusion)
        for (targets, _, back, _), half in zip(reversed(self._layers), reversed(halves), strict=True):
            ahead = agree[:, targets].reshape(len(agree), -1, len(joint))  # [true state, predicted state, its label]
            total += (half @ ahead).sum(axis=0)
            agree = back @ (joint @ ahead.swapaxes(1, 2)).reshape(len(agree) * len(joint), -1)
        return -self.ratio[:, None] * total

    def _forward(self, confusion: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The joint distribution of the states that the true and the predicted labels reach.

        In each layer the true label is read first. What that gives, `[true state, its label, predicted state]`, is
        kept for the gradient.
        """
        joint, states, halves = self.ratio[:, None] * confusion, np.ones((1, 1)), []
        for targets, by_label, _, by_edge in self._layers:
            halves.append((by_label @ states).reshape(-1, len(joint), len(states)))
            states = (by_edge @ (halves[-1].swapaxes(1, 2) @ joint).reshape(-1, len(targets)).T).T
        return states, halves


def worst_confusions(error: BagError, allowed: float, relabellings: Sequence[Sequence[int]]) -> np.ndarray:
    """`[class, true, predicted]`: for each class, a confusion matrix that errs most on it within the allowed bag error.

    The program is not convex, so a worse matrix may exist.
    """
    identity = np.eye(len(error.ratio))
    slopes, found = error.gradient(identity), []
    for label in range(len(identity)):
        free = next((images for images in relabellings if images[label] != label), None)
        if free is not None:
            found.append(identity[list(free)])
            continue
        others = sorted(set(range(len(identity))) - {label}, key=lambda k: (slopes[label, k].round(12), abs(k - label)))
        moves = [identity[np.where(identity[label], other, range(len(identity)))] for other in others[:_TARGETS]]
        best = min((_within(error, allowed, move) for move in moves), key=lambda matrix: matrix[label, label])
        if best[label, label] > 0 and allowed > 0:
            polished = _within(error, allowed, _polish(error, allowed, label, best))
            best = polished if polished[label, label] < best[label, label] else best
        found.append(best)
    return np.array(found)


def _within(error: BagError, allowed: float, confusion: np.ndarray) -> np.ndarray:
    """The matrix, moved towards the identity until its bag error is allowed."""
    identity = np.eye(len(confusion))

    @functools.cache
    def excess(share: float) -> float:
        return error(identity + share * (confusion - identity)) - allowed

    if excess(1.0) <= 1e-12:
        return confusion
    share = optimize.brentq(excess, 0.0, 1.0, xtol=1e-12) if allowed > 0 and excess(0.0) < 0 else 0
    return identity + share * (confusion - identity)


def _polish(error: BagError, allowed: float, label: int, start: np.ndarray) -> np.ndarray:
    """A local optimum over the entries off the diagonal."""
    off = ~np.eye(len(start), dtype=bool)
    rows = np.kron(np.eye(len(start)), np.ones(len(start) - 1))

    def matrix(entries: np.ndarray) -> np.ndarray:
        confusion = np.diag(1 - rows @ entries)
        confusion[off] = entries
        return confusion

    def slopes(entries: np.ndarray) -> np.ndarray:
        gradient = error.gradient(matrix(entries))
        return (gradient.diagonal()[:, None] - gradient)[off] / allowed

    constraints = [
        {"type": "ineq", "fun": lambda entries: 1 - rows @ entries, "jac": lambda _: -rows},
        {"type": "ineq", "fun": lambda entries: 1 - error(matrix(entries)) / allowed, "jac": slopes},
    ]
    solved = optimize.minimize(
        lambda entries: (-rows[label] @ entries, -rows[label]),
        start[off],
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, np.inf),
        constraints=constraints,
        options={"maxiter": _ITERATIONS, "ftol": 1e-6},
    )
    confusion = matrix(solved.x).clip(0)
    return confusion / confusion.sum(axis=1, keepdims=True)
