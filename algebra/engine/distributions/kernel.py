"""A plan on the CPU: log-probability and gradient in one compiled pass.

An example runs on plain float64 probabilities. All of them are at most 1, so underflow can change the result by no
more than 1e-308 for each product. If the result is so small that this matters, the example runs again in log space.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from algebra.engine.distributions.steps import Step

_TRUSTED = 1e-250
_NEGLIGIBLE = 40.0  # exp(-40) is below the precision of a float64

# The columns of `Packed.steps`.
LEFT, RIGHT, OUT, LEFT_SIZE, RIGHT_SIZE, CHANNEL, CONVOLVES, FIRST, END, FIRST_KEY, END_KEY = range(11)


class Packed(NamedTuple):
    """Steps as arrays. Registers lie end to end in one vector; what depends on the observed keys comes last."""

    steps: np.ndarray
    triples: np.ndarray
    keys: np.ndarray  # rows: the key, its first triple, and the end of its triples
    segments: np.ndarray  # the bounds of each distribution among the logits
    shared_steps: int
    shared_cells: int
    cells: int
    output: int


def pack(steps: Sequence[Step], sizes: Sequence[int], segments: Sequence[int], output: int) -> Packed:
    observing: dict[int, Step] = {}
    for step in steps:
        if step.channel >= 0 or step.left in observing or step.right in observing:
            observing[step.out] = step
    registers = [*(register for register in range(len(sizes)) if register not in observing), *observing]
    bounds = np.cumsum([0, *(sizes[register] for register in registers)]).tolist()
    offset = dict(zip(registers, bounds, strict=False))
    triples, keys = [np.zeros((3, 0), np.int32)], [np.zeros((3, 0), np.int64)]
    spans, triple_count, key_count = {}, 0, 0
    for wiring in dict.fromkeys(step.wiring for step in steps):
        first, first_key = triple_count, key_count
        if wiring.triples is not None:
            triples.append(wiring.triples)
            triple_count += wiring.triples.shape[1]
        if wiring.keys is not None:
            starts = np.arange(len(wiring.keys) + 1) if wiring.starts is None else wiring.starts + first
            keys.append(np.array([wiring.keys, starts[:-1], starts[1:]]))
            key_count += len(wiring.keys)
        spans[wiring] = (wiring.triples is None, first, triple_count, first_key, key_count)
    rows = [
        (offset[s.left], offset[s.right], offset[s.out], sizes[s.left], sizes[s.right], s.channel, *spans[s.wiring])
        for s in [*(step for step in steps if step.out not in observing), *observing.values()]
    ]
    return Packed(
        np.array(rows, np.int64).reshape(-1, END_KEY + 1),
        np.ascontiguousarray(np.concatenate(triples, axis=1), dtype=np.uint32),
        np.ascontiguousarray(np.concatenate(keys, axis=1)),
        np.cumsum([0, *segments]),
        len(steps) - len(observing),
        bounds[len(registers) - len(observing)],
        bounds[-1],
        offset[output],
    )


@njit(cache=True, inline="always")
def _log_add(a: float, b: float) -> float:
    if a < b:
        a, b = b, a
    return a if b <= a - _NEGLIGIBLE else a + np.log1p(np.exp(b - a))


@njit(cache=True, inline="always")
def _add_product(total: float, a: float, b: float, log: bool) -> float:
    return _log_add(total, a + b) if log else total + a * b


@njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _sweep(
    steps: np.ndarray,
    triples: np.ndarray,
    keys: np.ndarray,
    observed: np.ndarray,
    value: np.ndarray,
    adjoint: np.ndarray,
    backward: bool,
    log: bool,
) -> None:
    """Run the steps; or, `backward`, pass the derivative of the result from each step's output to its inputs."""
    for number in range(len(steps)):
        s = len(steps) - 1 - number if backward else number
        left, right, out = steps[s, LEFT], steps[s, RIGHT], steps[s, OUT]
        first, end = steps[s, FIRST], steps[s, END]
        if steps[s, CHANNEL] >= 0:
            key, low, high = observed[steps[s, CHANNEL]], steps[s, FIRST_KEY], steps[s, END_KEY]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if keys[0, middle] < key else (low, middle)
            if low == steps[s, END_KEY] or keys[0, low] != key:
                continue
            first, end = keys[1, low], keys[2, low]
        if not steps[s, CONVOLVES]:
            for t in range(uint64(first), uint64(end)):
                i, j, k = uint64(left + triples[0, t]), uint64(right + triples[1, t]), uint64(out + triples[2, t])
                if backward:
                    adjoint[i] = _add_product(adjoint[i], adjoint[k], value[j], log)
                    adjoint[j] = _add_product(adjoint[j], adjoint[k], value[i], log)
                else:
                    value[k] = _add_product(value[k], value[i], value[j], log)
            continue
        picks = steps[s, CHANNEL] >= 0  # only the sum `first` is wanted
        for row in range(steps[s, RIGHT_SIZE]):
            if picks and not 0 <= first - row < steps[s, LEFT_SIZE]:
                continue
            i, j = uint64(left + first - row if picks else left), uint64(right + row)
            k, run = uint64(out if picks else out + row), uint64(1 if picks else steps[s, LEFT_SIZE])
            factor = value[j]
            if backward:
                total = adjoint[j]
                for t in range(run):
                    total = _add_product(total, adjoint[k + t], value[i + t], log)
                adjoint[j] = total
                _add_scaled(adjoint, i, k, run, factor, log)
            else:
                _add_scaled(value, k, i, run, factor, log)


@njit(cache=True, inline="always")
def _add_scaled(
    cells: np.ndarray, target: np.uint64, source: np.uint64, run: np.uint64, factor: float, log: bool
) -> None:
    # The branch stands outside the loops so that the plain one is vectorised.
    if log:
        for t in range(run):
            cells[target + t] = _log_add(cells[target + t], cells[source + t] + factor)
    else:
        for t in range(run):
            cells[target + t] += cells[source + t] * factor


@njit(cache=True, nogil=True, error_model="numpy")
def run(
    logits: np.ndarray,
    observed: np.ndarray,
    result: np.ndarray,
    gradient: np.ndarray,
    steps: np.ndarray,
    triples: np.ndarray,
    keys: np.ndarray,
    segments: np.ndarray,
    shared_steps: int,
    shared_cells: int,
    cells: int,
    output: int,
) -> None:
    """Fill `result [B]` and, unless it has no rows, `gradient [B, W]`, which starts as zeros."""
    value, adjoint = np.empty(cells), np.empty(cells)
    wants_gradient = len(gradient) > 0
    shared, observing = steps[:shared_steps], steps[shared_steps:]
    for b in range(len(logits)):
        for attempt in range(2):
            log = attempt == 1
            forward, backward = attempt < 0, attempt >= 0  # not literals, or each would compile its own sweep
            zero, one = (-np.inf, 0.0) if log else (0.0, 1.0)
            value[:shared_cells] = zero
            adjoint[:shared_cells] = zero
            value[0] = one
            if not _softmax(logits[b], segments, value, log):
                result[b] = np.nan
                gradient[b : b + 1] = np.nan
                break
            _sweep(shared, triples, keys, observed[b, 0], value, adjoint, forward, log)
            total = zero
            for candidate in range(observed.shape[1]):
                value[shared_cells:] = zero
                _sweep(observing, triples, keys, observed[b, candidate], value, adjoint, forward, log)
                total = _add_product(total, value[output], one, log)
                if wants_gradient:
                    adjoint[shared_cells:] = zero
                    adjoint[output] = one
                    _sweep(observing, triples, keys, observed[b, candidate], value, adjoint, backward, log)
            if not log and total < _TRUSTED:
                continue
            result[b] = min(total if log else np.log(total), 0.0)
            if wants_gradient and total > zero:
                _sweep(shared, triples, keys, observed[b, 0], value, adjoint, backward, log)
                _logit_gradient(segments, value, adjoint, total, log, gradient[b])
            break


@njit(cache=True, error_model="numpy")
def _softmax(logits: np.ndarray, segments: np.ndarray, value: np.ndarray, log: bool) -> bool:
    """Write the input distributions after the cell that holds 1. False if the logits hold NaN or +inf."""
    for s in range(len(segments) - 1):
        cells = range(uint64(segments[s]), uint64(segments[s + 1]))
        top = -np.inf
        for c in cells:
            if not logits[c] < np.inf:
                return False
            top = max(top, logits[c])
        if top == -np.inf:
            continue
        total = 0.0
        for c in cells:
            value[c + uint64(1)] = np.exp(logits[c] - top)
            total += value[c + uint64(1)]
        scale = np.log(total) if log else 1.0 / total
        for c in cells:
            value[c + uint64(1)] = logits[c] - top - scale if log else value[c + uint64(1)] * scale
    return True


@njit(cache=True, error_model="numpy")
def _logit_gradient(
    segments: np.ndarray, value: np.ndarray, adjoint: np.ndarray, total: float, log: bool, gradient: np.ndarray
) -> None:
    """The posterior of each outcome, less its prior."""
    scale = 1.0 / total
    for s in range(len(segments) - 1):
        cells = range(uint64(segments[s] + 1), uint64(segments[s + 1] + 1))
        mass = 0.0
        for c in cells:
            adjoint[c] = np.exp(adjoint[c] + value[c] - total) if log else adjoint[c] * scale * value[c]
            mass += adjoint[c]
        for c in cells:
            gradient[c - uint64(1)] = adjoint[c] - mass * (np.exp(value[c]) if log else value[c])
