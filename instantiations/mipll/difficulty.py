"""How wrong a classifier can be on one class while it gets nearly all bags right (Tsamoura, Wang and Roth)."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from scipy import optimize, sparse

from algebra import LimitError
from instantiations.mipll.preimages import Preimages

_CLASSES = 20  # the solver is cubic in their square
_WORK = 3_000_000  # pairs of edges in all layers
_LAYER = 15_000  # the least that a layer counts as
_TARGETS = 2  # starts for each class, each of which confuses it with one other
_ITERATIONS = 30


class BagError:
    """The share of bags whose label a classifier gets wrong, as a polynomial in its confusion matrix."""

    def __init__(self, graph: Preimages, ratio: np.ndarray) -> None:
        work = sum(max((len(layer) * graph.classes) ** 2, _LAYER) for layer in graph.layers[:-1])
        if graph.classes > _CLASSES or work > _WORK:
            raise LimitError(
                f"{graph.classes} classes and {work:,} pairs of steps; the limits are {_CLASSES} and {_WORK:,}"
            )
        self.ratio, self._edges = ratio, []
        for position, layer in enumerate(graph.layers[1:]):
            step = graph.step(position).ravel()
            gather = sparse.csr_array((np.ones(step.size), (step, np.arange(step.size))), (len(layer), step.size))
            self._edges.append((step, gather))

    def __call__(self, confusion: np.ndarray) -> float:
        return 1 - float(self._forward(confusion)[-1].trace())

    def gradient(self, confusion: np.ndarray) -> np.ndarray:
        *before, last = self._forward(confusion)
        joint, agree, total = self.ratio[:, None] * confusion, np.eye(len(last)), np.zeros_like(confusion)
        for (step, _), states in zip(reversed(self._edges), reversed(before), strict=True):
            by_edges = agree[step][:, step].reshape(len(states), len(joint), len(states), len(joint))
            total += np.einsum("uavb,uv->ab", by_edges, states)
            agree = np.einsum("uavb,ab->uv", by_edges, joint)
        return -self.ratio[:, None] * total

    def _forward(self, confusion: np.ndarray) -> list[np.ndarray]:
        """For each layer, the joint distribution of the states that the true and the predicted labels reach."""
        joint, found = self.ratio[:, None] * confusion, [np.ones((1, 1))]
        for step, gather in self._edges:
            by_edges = (found[-1][:, None, :, None] * joint[:, None, :]).reshape(step.size, step.size)
            found.append((gather @ (gather @ by_edges).T).T)
        return found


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
        best = min((_within(error, allowed, move) for move in moves), key=lambda own: own[label, label])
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
