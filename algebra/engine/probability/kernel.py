"""The compiled pass over a circuit, in any semiring, and the walk back that picks one assignment.

Indices are unsigned, which spares numba a test for negative ones and lets it vectorise. Nothing here allocates or
slices an array, since both are slow to compile.
"""

import math
from collections.abc import Callable

import numpy as np
from numba import types, uint64
from numba.extending import overload

from algebra.engine.probability import semirings
from algebra.engine.probability.packing import (
    CHANNEL,
    CONVOLVES,
    END,
    END_KEY,
    FIRST,
    FIRST_KEY,
    LEFT,
    LEFT_SIZE,
    OUT,
    OUT_SIZE,
    RIGHT,
    RIGHT_SIZE,
)
from algebra.engine.probability.semirings import Probability, Semiring
from algebra.runtime.compilation import jit
from algebra.runtime.fingerprints import fingerprint

# Probabilities are at most 1, so underflow changes a result by at most 1e-308 for each product.
_TRUSTED = 1e-250
_PROBABILITY = Probability()
_SEMIRINGS = [kind for kind in vars(semirings).values() if isinstance(kind, type) and issubclass(kind, tuple)]
_SEMIRINGS_CODE = int(fingerprint([vars(kind)["add_product"] for kind in _SEMIRINGS])[:12], 16)
_REORDER = {"reassoc", "contract"}


def _add_product(self: Semiring, total: float, a: float, b: float) -> float:
    return self.add_product(total, a, b)


@overload(_add_product, jit_options={"fastmath": _REORDER, "error_model": "numpy"}, strict=False)
def _compile_add_product(self: types.NamedUniTuple, total: float, a: float, b: float) -> Callable[..., float]:
    return self.instance_class.add_product


@jit(inline="always")
def _find(keys: np.ndarray, low: int, end: int, key: int) -> int:
    """The column of `keys` between `low` and `end` that has this key, or -1."""
    high = end
    while low < high:
        middle = (low + high) >> 1
        if keys[0, middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < end and keys[0, low] == key else -1


@jit(fastmath=_REORDER, error_model="numpy", nogil=True, _nrt=False)
def evaluate(
    semiring: Semiring,
    value: np.ndarray,
    adjoint: np.ndarray,
    observed: np.ndarray,
    row: int,
    differentiate: bool,
    steps: np.ndarray,
    triples: np.ndarray,
    keys: np.ndarray,
    shared_steps: int,
    shared_cells: int,
    first_result: int,
    output: int,
) -> float:
    """The total weight of one example, summed over its candidates `observed[row]`.

    `value` comes with the weights of the inputs in the cells from 1 to `first_result`, and is left with the weight of
    every cell. With `differentiate`, `adjoint` is left with the derivative of the total by each shared cell.
    """
    _ = _SEMIRINGS_CODE  # a constant that a kernel reads is part of the name under which it is cached
    zero, one, total = semiring.zero, semiring.one, semiring.zero
    value[0] = one
    # The sweeps: forward over the shared steps, forward and back over the others for each candidate, and back over
    # the shared ones. They are one loop so that its body is compiled once.
    last_sweep = 2 * observed.shape[1] + 1
    for sweep in range(last_sweep + 1):
        shared = sweep == 0 or sweep == last_sweep
        backward = sweep == last_sweep or (sweep > 0 and sweep & 1 == 0)
        first_step, end_step = (0, shared_steps) if shared else (shared_steps, len(steps))
        if not backward:
            low, high = (0, shared_cells) if shared else (shared_cells, len(value))
            for cell in range(uint64(low), uint64(high)):
                adjoint[cell] = zero
            for cell in range(uint64(first_result if shared else low), uint64(high)):
                value[cell] = zero
        elif not shared:
            total = _add_product(semiring, total, value[output], one)
            adjoint[output] = _add_product(semiring, adjoint[output], one, one)
        if backward and not differentiate:
            continue
        for number in range(first_step, end_step):
            s = uint64(end_step - 1 - number + first_step if backward else number)
            left, right, out = uint64(steps[s, LEFT]), uint64(steps[s, RIGHT]), uint64(steps[s, OUT])
            first, end, observes = steps[s, FIRST], steps[s, END], steps[s, CHANNEL] >= 0
            if observes:
                key = observed[row, (sweep - 1) >> 1, steps[s, CHANNEL]]
                found = _find(keys, steps[s, FIRST_KEY], steps[s, END_KEY], key)
                if found < 0:
                    continue
                first, end = keys[1, found], keys[2, found]
            if not steps[s, CONVOLVES]:
                for t in range(uint64(first), uint64(end)):
                    i, j, k = left + triples[0, t], right + triples[1, t], out + triples[2, t]
                    if backward:
                        adjoint[i] = _add_product(semiring, adjoint[i], adjoint[k], value[j])
                        adjoint[j] = _add_product(semiring, adjoint[j], adjoint[k], value[i])
                    else:
                        value[k] = _add_product(semiring, value[k], value[i], value[j])
                continue
            for shift in range(steps[s, RIGHT_SIZE]):
                i, j, k, run = left, right + uint64(shift), out + uint64(shift), uint64(steps[s, LEFT_SIZE])
                if observes:  # only the sum `first` is wanted
                    if not 0 <= first - shift < steps[s, LEFT_SIZE]:
                        continue
                    i, k, run = left + uint64(first - shift), out, uint64(1)
                factor, derivative = value[j], adjoint[j]
                if backward:
                    for t in range(run):
                        derivative = _add_product(semiring, derivative, adjoint[k + t], value[i + t])
                        adjoint[i + t] = _add_product(semiring, adjoint[i + t], adjoint[k + t], factor)
                    adjoint[j] = derivative
                else:
                    for t in range(run):
                        value[k + t] = _add_product(semiring, value[k + t], value[i + t], factor)
    return total


@jit(error_model="numpy", nogil=True, _nrt=False)
def log_probs(
    logits: np.ndarray,
    segments: np.ndarray,
    observed: np.ndarray,
    result: np.ndarray,
    gradient: np.ndarray,
    value: np.ndarray,
    adjoint: np.ndarray,
    steps: np.ndarray,
    triples: np.ndarray,
    keys: np.ndarray,
    shared_steps: int,
    shared_cells: int,
    output: int,
) -> bool:
    """Softmax, `evaluate` on plain probabilities, and the gradient by the logits, for a whole batch.

    It fills `result [B]`, and `gradient [B, W]` unless that is `[B, 0]`. A probability that is too small to trust is
    left as minus infinity, with no gradient. Returns whether all results are finite.
    """
    finite, differentiate, first_result = True, gradient.shape[1] > 0, logits.shape[1] + 1
    for row in range(len(logits)):
        valid = True
        for s in range(len(segments) - 1):
            first, end = uint64(segments[s]), uint64(segments[s + 1])
            top, mass = -1.7e308, 0.0  # finite, so that a distribution that rules out every value gives zeros
            for c in range(first, end):
                top = logits[row, c] if logits[row, c] > top else top
            for c in range(first, end):
                value[c + uint64(1)] = math.exp(logits[row, c] - top)
                mass += value[c + uint64(1)]
            valid &= mass == mass
            scale = 1.0 / mass if mass > 0 else 0.0
            for c in range(first, end):
                value[c + uint64(1)] *= scale
        total = evaluate(
            _PROBABILITY, value, adjoint, observed, row, differentiate,
            steps, triples, keys, shared_steps, shared_cells, first_result, output,
        )  # fmt: skip
        if not (valid and total > _TRUSTED):
            result[row], finite = -math.inf if valid else math.nan, False
            continue
        result[row], scale = math.log(total) if total < 1 else 0.0, 1.0 / total
        for s in range(len(segments) - 1 if differentiate else 0):
            first, end, mass = uint64(segments[s] + 1), uint64(segments[s + 1] + 1), 0.0
            for c in range(first, end):
                mass += adjoint[c] * value[c]
            for c in range(first, end):
                gradient[row, c - uint64(1)] = (adjoint[c] - mass) * value[c] * scale
    return finite


@jit(nogil=True)
def backtrace(
    value: np.ndarray,
    observed: np.ndarray,
    seed: int,
    chosen: np.ndarray,
    scores: np.ndarray,
    factors: np.ndarray,
    steps: np.ndarray,
    triples: np.ndarray,
    keys: np.ndarray,
    output: int,
) -> None:
    """Walk from the output to the inputs, and follow one product into each cell on the way.

    `value` holds logarithms from `evaluate`, for the one candidate `observed`. With a negative `seed` the greatest
    product is followed. Otherwise Gumbel noise is added, so that each is followed in proportion to its weight.
    Each row of `chosen [walks, W]` gets True for the inputs' cells that a walk reaches. `scores [cells]` and
    `factors [2, cells]` are working memory; a score of NaN marks a cell that the walk has not reached.
    """
    if seed >= 0:
        np.random.seed(seed)
    for walk in range(len(chosen)):
        for cell in range(len(scores)):
            scores[cell] = math.nan
        scores[output] = -math.inf
        for s in range(len(steps) - 1, -1, -1):
            left, right, out = steps[s, LEFT], steps[s, RIGHT], steps[s, OUT]
            first, end = steps[s, FIRST], steps[s, END]
            if steps[s, CHANNEL] >= 0:
                found = _find(keys, steps[s, FIRST_KEY], steps[s, END_KEY], observed[steps[s, CHANNEL]])
                if found < 0:
                    continue
                first, end = keys[1, found], keys[2, found]
            reached = -1  # a convolution is over two whole distributions, so one of its cells is reached at most
            for cell in range(steps[s, OUT_SIZE]):
                reached = reached if math.isnan(scores[out + cell]) else cell
            if reached < 0:
                continue
            wanted = first if steps[s, CHANNEL] >= 0 else reached
            if steps[s, CONVOLVES]:
                first, end = max(0, wanted - steps[s, LEFT_SIZE] + 1), min(steps[s, RIGHT_SIZE], wanted + 1)
            for t in range(first, end):
                if steps[s, CONVOLVES]:
                    i, j, k = left + wanted - t, right + t, out + reached
                else:
                    i, j, k = left + triples[0, t], right + triples[1, t], out + triples[2, t]
                if not math.isnan(scores[k]):
                    score = value[i] + value[j] - value[k]
                    if seed >= 0:
                        score -= math.log(-math.log(1.0 - np.random.random()))
                    if score > scores[k]:
                        scores[k], factors[0, k], factors[1, k] = score, i, j
            for k in range(out, out + steps[s, OUT_SIZE]):
                if scores[k] > -math.inf:
                    scores[factors[0, k]] = scores[factors[1, k]] = -math.inf
        for cell in range(chosen.shape[1]):
            chosen[walk, cell] = not math.isnan(scores[cell + 1])
