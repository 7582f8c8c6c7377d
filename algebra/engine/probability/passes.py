"""Every question about a circuit, as the kernel's one pass in some semiring. All arrays here are numpy's.

`logits` are `[B, W]`, and `keys` are the observed keys `[B, candidates, channels]`.
"""

import heapq
import itertools
import math
from collections.abc import Iterator

import numpy as np

from algebra.engine.probability import kernel
from algebra.engine.probability.circuit import Circuit
from algebra.engine.probability.packing import pack
from algebra.engine.probability.semirings import LogProbability, Residue, Semiring, Viterbi
from algebra.errors import InputError

_LOG, _VITERBI = LogProbability(), Viterbi()


class Passes:
    """A circuit in the kernel's form. An assignment is given as the place among the logits of each input's value."""

    def __init__(self, circuit: Circuit, output: int) -> None:
        self.packed = pack(circuit, output)
        self.sizes = np.array(circuit.segments(), np.int64)
        self.segments = np.append(0, self.sizes.cumsum())
        self.bounds = np.cumsum([0, *(node.width for node in circuit.inputs)])
        self.width = int(self.bounds[-1])

    def log_prob(
        self, logits: np.ndarray, keys: np.ndarray, differentiate: bool
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The log-probabilities, their gradients (`[B, 0]` if not wanted), and whether all are finite."""
        steps, triples, key_table, shared_steps, shared_cells, cells, output = self.packed
        result = np.empty(len(logits), logits.dtype)
        gradient = np.zeros((len(logits), self.width if differentiate else 0), logits.dtype)
        finite = kernel.log_probs(
            logits, self.segments, keys, result, gradient, np.empty(cells), np.empty(cells),
            steps, triples, key_table, shared_steps, shared_cells, output,
        )  # fmt: skip
        if not finite:
            # Plain probabilities may have underflowed, so these rows run again on logarithms.
            rows = np.flatnonzero(result == -np.inf)
            weights = self.normalised(logits[rows])
            totals, posterior = self._posterior(weights, keys[rows])
            result[rows] = totals
            if differentiate:
                used = np.add.reduceat(posterior, self.segments[:-1], axis=1).repeat(self.sizes, axis=1)
                gradient[rows] = np.nan_to_num(posterior - used * np.exp(weights))
        return result, gradient, finite

    def marginals(self, logits: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self._posterior(self.normalised(logits), keys)[1]

    def most_probable(self, logits: np.ndarray, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best assignments `[B, k, inputs]`, padded with -1, and their log-probabilities `[B, k]`."""
        places, scores = np.full((len(logits), k, len(self.bounds) - 1), -1), np.full((len(logits), k), -np.inf)
        for row, weights in enumerate(self.normalised(logits)):
            for rank, best in enumerate(itertools.islice(self.ranked(weights, keys[row]), k)):
                places[row, rank], scores[row, rank] = best, weights[best].sum()
        return places, scores

    def sample(self, logits: np.ndarray, keys: np.ndarray, count: int, seed: int) -> np.ndarray:
        """Assignments `[count, B, inputs]`, or -1 where the condition is impossible."""
        places, random = np.full((count, len(logits), len(self.bounds) - 1), -1), np.random.default_rng(seed)
        for row, weights in enumerate(self.normalised(logits)):
            totals = np.array([self.run(_LOG, weights, candidate[None])[0] for candidate in keys[row]])
            if totals.max() == -np.inf:
                continue
            picks = (totals - totals.max() + random.gumbel(size=(count, len(totals)))).argmax(axis=1)
            for pick in np.unique(picks):
                walks, candidate = np.flatnonzero(picks == pick), keys[row, pick]
                value = self.run(_LOG, weights, candidate[None])[1]
                places[walks, row] = self._backtrace(value, candidate, len(walks), int(random.integers(1 << 32)))
        return places

    def count(self, logits: np.ndarray, keys: np.ndarray) -> list[int]:
        """Exact counts of any size: their logarithm says how many residues the Chinese remainder theorem needs."""
        counts = []
        for allowed, candidates in zip(self.normalised(logits) > -np.inf, keys, strict=True):
            log_count = self.run(_LOG, np.where(allowed, 0.0, -np.inf), candidates)[0]
            count, product, moduli = 0, 1, itertools.count(1 << 26, -1)
            while math.log(product) < log_count + 1:
                modulus = next(number for number in moduli if math.gcd(number, product) == 1)
                residue = int(self.run(Residue(float(modulus)), allowed, candidates)[0])
                count += product * ((residue - count) * pow(product, -1, modulus) % modulus)
                product *= modulus
            counts.append(count)
        return counts

    def run(
        self, semiring: Semiring, weights: np.ndarray, candidates: np.ndarray, *, differentiate: bool = False
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """For one example: the total, the weight of every cell, and the derivative of the total by each input."""
        steps, triples, keys, shared_steps, shared_cells, cells, output = self.packed
        value, adjoint, inputs = np.empty(cells), np.empty(cells), slice(1, self.width + 1)
        value[inputs] = weights
        total = kernel.evaluate(
            semiring, value, adjoint, candidates[None], 0, differentiate,
            steps, triples, keys, shared_steps, shared_cells, inputs.stop, output,
        )  # fmt: skip
        return total, value, adjoint[inputs]

    def normalised(self, logits: np.ndarray) -> np.ndarray:
        """Log-probabilities in float64."""
        invalid = np.flatnonzero(~(logits < np.inf).all(axis=1))
        if len(invalid):
            raise InputError(f"row {invalid[0]}: the logits hold NaN or plus infinity")
        starts, wide = self.segments[:-1], logits.astype(float)
        top = np.maximum.reduceat(wide, starts, axis=1)
        shifted = wide - np.where(top > -np.inf, top, 0).repeat(self.sizes, axis=1)
        masses = np.add.reduceat(np.exp(shifted), starts, axis=1)
        return shifted - np.log(np.maximum(masses, 1)).repeat(self.sizes, axis=1)

    def _posterior(self, weights: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-probability of the condition, and the probability of each input's values given it."""
        totals, posterior = np.empty(len(weights)), np.full(weights.shape, np.nan)
        for row, candidates in enumerate(keys):
            totals[row], _, derivative = self.run(_LOG, weights[row], candidates, differentiate=True)
            if totals[row] > -np.inf:
                # Each input is divided by its own sum, which stays right where huge logarithms have lost digits.
                joint, starts, widths = weights[row] + derivative, self.bounds[:-1], np.diff(self.bounds)
                joint = np.exp(joint - np.maximum.reduceat(joint, starts).repeat(widths))
                posterior[row] = joint / np.add.reduceat(joint, starts).repeat(widths)
        return totals, posterior

    def ranked(self, weights: np.ndarray, candidates: np.ndarray) -> Iterator[np.ndarray]:
        """The possible assignments from the best down, by max-marginals (Yanover and Weiss, 2003).

        The assignments are split into parts, each with its best one already given out. The next best of a part uses
        some value that its best does not, so it is the greatest max-marginal among those values.
        """
        queue: list[tuple[float, int, int, np.ndarray, np.ndarray]] = []
        order = itertools.count()

        def offer(part: np.ndarray, best: np.ndarray) -> None:
            through = part + self.run(_VITERBI, part, candidates, differentiate=True)[2]
            through[best] = -np.inf
            place = int(through.argmax())
            if through[place] > -np.inf:
                heapq.heappush(queue, (-through[place], next(order), place, part, best))

        if (best := self._best(weights, candidates)) is None:
            return
        yield best
        offer(weights, best)
        while queue:
            _, _, place, part, best = heapq.heappop(queue)
            number = np.searchsorted(self.bounds, place, side="right") - 1
            with_value, without_value = part.copy(), part.copy()
            with_value[self.bounds[number] : self.bounds[number + 1]] = without_value[place] = -np.inf
            with_value[place] = part[place]
            following = self._best(with_value, candidates)
            assert following is not None
            yield following
            offer(with_value, following)
            offer(without_value, best)

    def _best(self, weights: np.ndarray, candidates: np.ndarray) -> np.ndarray | None:
        runs = ((*self.run(_VITERBI, weights, candidate[None])[:2], candidate) for candidate in candidates)
        total, value, candidate = max(runs, key=lambda run: run[0])
        return self._backtrace(value, candidate, 1, -1)[0] if total > -np.inf else None

    def _backtrace(self, value: np.ndarray, candidate: np.ndarray, walks: int, seed: int) -> np.ndarray:
        steps, triples, keys, _, _, cells, output = self.packed
        chosen, memory = np.empty((walks, self.width), bool), (np.empty(cells), np.empty((2, cells), np.int64))
        kernel.backtrace(value, candidate, seed, chosen, *memory, steps, triples, keys, output)
        return np.nonzero(chosen)[1].reshape(walks, len(self.bounds) - 1)
