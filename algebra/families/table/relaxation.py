"""Expectation maximisation on a circuit whose entries are distributions.

Under deep nesting no single entry shows in the cost, so a search that fixes one at a time has nothing to follow. Here
all entries lean together towards whatever explains the examples. The arguments of a node count as independent.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from algebra.arrays.codes import spread
from algebra.families.table.circuit import ENTRY, EQUAL, LOOKUP
from algebra.families.table.network import Network, Part
from algebra.families.table.propagation import CODES, COSTS, KIND, LEFT, RIGHT, TABLE
from algebra.runtime.compilation import jit

_DOUBT = 0.01  # the likelihood of an example's worst value, and the share of an entry that stays uniform
_SPREAD = 0.3  # of the first logits
_STEPS = 10  # between two roundings
_ROUNDINGS = 16  # of one start
_NEGLIGIBLE = 1e-5  # probability of a pair of arguments


def roundings(
    network: Network, part: Part, costs: Mapping[int, np.ndarray], rng: np.random.Generator
) -> Iterator[np.ndarray | None]:
    """Yields after each step, without end: now and then the likeliest assignment. A start ends when that stays."""
    relaxation = _Relaxation(network, part, costs)
    while True:
        relaxation.restart(rng)
        codes = relaxation.likeliest()
        for _ in range(_ROUNDINGS):
            for _ in range(_STEPS):
                relaxation.step()
                yield None
            before, codes = codes, relaxation.likeliest()
            if np.array_equal(before, codes):
                break
            yield codes


class _Relaxation:
    """The distributions of one part's nodes. They lie in flat arrays, each where the network keeps its costs."""

    def __init__(self, network: Network, part: Part, costs: Mapping[int, np.ndarray]) -> None:
        self.network, self.part = network, part
        nodes = network.nodes
        self._probabilities, self._gradients, self._likelihoods = np.zeros((3, nodes[-1, COSTS]), np.float32)
        self._probabilities[nodes[0, COSTS]] = 1
        self._stakes = np.zeros(len(nodes), np.float32)
        for node in part.nodes.tolist():
            if node in costs and (stake := np.ptp(by_code := costs[node])):
                at, self._stakes[node] = nodes[node, COSTS], stake / network.unit
                self._likelihoods[at : at + len(by_code)] = _DOUBT + (by_code.max() - by_code) / stake
        self._widths = nodes[part.entries, CODES]
        self._owner, self._code = spread(self._widths)
        self._cells = nodes[part.entries, COSTS][self._owner] + self._code

    def restart(self, rng: np.random.Generator) -> None:
        self._set(np.exp(rng.normal(0, _SPREAD, len(self._cells))))

    def step(self) -> None:
        """One update. Squaring its factor goes about twice as far as plain expectation maximisation."""
        arrays = self._probabilities, self._gradients, self._likelihoods, self._stakes
        self.network.spend(_sweep(self.network.nodes, self.network.lists, self.part.nodes, *arrays))
        self._set(self._probabilities[self._cells] * self._gradients[self._cells].astype(float) ** 2 + 1e-200)

    def likeliest(self) -> np.ndarray:
        """A code for each entry."""
        order = np.lexsort((-self._probabilities[self._cells], self._owner))
        return self._code[order[self._widths.cumsum() - self._widths]]

    def _set(self, weights: np.ndarray) -> None:
        shares = weights / np.bincount(self._owner, weights)[self._owner]
        self._probabilities[self._cells] = (1 - _DOUBT) * shares + _DOUBT / self._widths[self._owner]


@jit(_nrt=False, error_model="numpy", fastmath=True)
def _sweep(
    nodes: np.ndarray,
    lists: np.ndarray,
    part: np.ndarray,
    probabilities: np.ndarray,
    gradients: np.ndarray,
    likelihoods: np.ndarray,
    stakes: np.ndarray,
) -> int:
    """Each node's distribution, and then the gradient of the log-likelihood by each. Returns the work done."""
    work = 0
    for turn in range(2 * len(part)):
        forward = turn < len(part)
        node = part[turn if forward else 2 * len(part) - 1 - turn]
        kind, a, b, table = nodes[node, KIND], nodes[node, LEFT], nodes[node, RIGHT], nodes[node, TABLE]
        at, at_a, at_b = np.uint64(nodes[node, COSTS]), nodes[a, COSTS], nodes[b, COSTS]
        codes, width = np.uint64(nodes[node, CODES]), nodes[b, CODES]  # unsigned, so that the loops are vectorised
        if forward and kind != ENTRY:
            probabilities[at : at + codes] = 0
        for i in range(0 if kind == ENTRY else nodes[a, CODES]):
            for j in range(width):
                left, right = probabilities[at_a + i], probabilities[at_b + j]
                weight = left * right
                if weight < _NEGLIGIBLE:
                    continue
                found = np.int32(i == j) if kind == EQUAL else lists[table + i * width + j]
                gain, work = np.float32(0), work + 1 + nodes[node, CODES] // 32
                if kind == LOOKUP and forward:
                    entry = np.uint64(nodes[found, COSTS])
                    for code in range(codes):
                        probabilities[at + code] += weight * probabilities[entry + code]
                elif kind == LOOKUP:
                    entry = np.uint64(nodes[found, COSTS])
                    for code in range(codes):
                        gain += gradients[at + code] * probabilities[entry + code]
                        gradients[entry + code] += weight * gradients[at + code]
                elif found >= 0 and forward:
                    probabilities[at + np.uint64(found)] += weight
                elif found >= 0:
                    gain = gradients[at + np.uint64(found)]
                if not forward:
                    gradients[at_a + i] += gain * right
                    gradients[at_b + j] += gain * left
        if forward:
            likelihood = np.float32(1e-9)
            for code in range(codes):
                likelihood += probabilities[at + code] * likelihoods[at + code]
            for code in range(codes):
                gradients[at + code] = stakes[node] * likelihoods[at + code] / likelihood
    return work + 4 * len(part) + 4096
