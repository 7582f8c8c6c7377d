"""A plan on the CPU: log-probability and gradient in one compiled pass.

An example runs on plain float64 probabilities. All of them are at most 1, so underflow can change the result by no
more than 1e-308 for each product. If the result is so small that this matters, the example runs again in log space.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from algebra.engine.probability.steps import Step
from algebra.runtime.compilation import jit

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


@jit()
def _add_product(total: float, a: float, b: float, log: bool) -> float:
    if not log:
        return total + a * b
    high, low = (a + b, total) if total < a + b else (total, a + b)
    return high if low <= high - _NEGLIGIBLE else high + np.log1p(np.exp(low - high))


@jit(fastmath={"reassoc", "contract"})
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
    """Run the steps; or, `backward`, pass the derivative of the result from each step's output to its inputs.

    `log` is a literal at every call, so each semiring is compiled apart and the plain loops are vectorised.
    """
    for number in range(len(steps)):
        s = len(steps) - 1 - number if backward else number
        left, right, out = uint64(steps[s, LEFT]), uint64(steps[s, RIGHT]), uint64(steps[s, OUT])
        first, end, picks = steps[s, FIRST], steps[s, END], steps[s, CHANNEL] >= 0
        if picks:
            key, low, high = observed[steps[s, CHANNEL]], steps[s, FIRST_KEY], steps[s, END_KEY]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if keys[0, middle] < key else (low, middle)
            if low == steps[s, END_KEY] or keys[0, low] != key:
                continue
            first, end = keys[1, low], keys[2, low]
        if not steps[s, CONVOLVES]:
            for t in range(uint64(first), uint64(end)):
                i, j, k = left + triples[0, t], right + triples[1, t], out + triples[2, t]
                if backward:
                    adjoint[i] = _add_product(adjoint[i], adjoint[k], value[j], log)
                    adjoint[j] = _add_product(adjoint[j], adjoint[k], value[i], log)
                else:
                    value[k] = _add_product(value[k], value[i], value[j], log)
            continue
        for row in range(steps[s, RIGHT_SIZE]):
            if picks and not 0 <= first - row < steps[s, LEFT_SIZE]:  # only the sum `first` is wanted
                continue
            i, j = left + uint64(first - row if picks else 0), right + uint64(row)
            k, run = out + uint64(0 if picks else row), uint64(1 if picks else steps[s, LEFT_SIZE])
            factor, total = value[j], adjoint[j]
            if backward:
                for t in range(run):
                    total = _add_product(total, adjoint[k + t], value[i + t], log)
                    adjoint[i + t] = _add_product(adjoint[i + t], adjoint[k + t], factor, log)
                adjoint[j] = total
            else:
                for t in range(run):
                    value[k + t] = _add_product(value[k + t], value[i + t], factor, log)


@jit(error_model="numpy")
def _example(
    plan: tuple, logits: np.ndarray, observed: np.ndarray, memory: tuple, gradient: np.ndarray, log: bool
) -> float:
    """The probability of one example, or its log. Fills `gradient` unless that is empty."""
    shared, observing, triples, keys, segments, shared_cells, output = plan
    value, adjoint = memory
    zero, one = (-np.inf, 0.0) if log else (0.0, 1.0)
    forward, backward = output < 0, output >= 0  # not literals, or each would compile its own sweep
    for cell in range(shared_cells):
        value[cell] = adjoint[cell] = zero
    value[0] = one
    if not _softmax(logits, segments, value, log):
        return np.nan
    _sweep(shared, triples, keys, observed[0], value, adjoint, forward, log)
    total = zero
    for candidate in range(len(observed)):
        for cell in range(shared_cells, len(value)):
            value[cell] = adjoint[cell] = zero
        _sweep(observing, triples, keys, observed[candidate], value, adjoint, forward, log)
        total = _add_product(total, value[output], one, log)
        if len(gradient):
            adjoint[output] = one
            _sweep(observing, triples, keys, observed[candidate], value, adjoint, backward, log)
    if len(gradient) and total > (zero if log else _TRUSTED):
        _sweep(shared, triples, keys, observed[0], value, adjoint, backward, log)
        _logit_gradient(segments, value, adjoint, total, log, gradient)
    return total


@jit(nogil=True)
def run(
    logits: np.ndarray,
    observed: np.ndarray,
    result: np.ndarray,
    gradient: np.ndarray,
    again: bool | None,
    steps: np.ndarray,
    triples: np.ndarray,
    keys: np.ndarray,
    segments: np.ndarray,
    shared_steps: int,
    shared_cells: int,
    cells: int,
    output: int,
) -> bool:
    """Fill `result [B]`, and `gradient [B, W]` which starts as zeros, or is `[B, 0]`. True if all are finite.

    A result that is too small to trust is left as minus infinity. A second call, with `again`, finds those in log
    space. numba compiles only the branch that the type of `again` leaves, and most fits never need the second.
    """
    plan = (steps[:shared_steps], steps[shared_steps:], triples, keys, segments, shared_cells, output)
    memory, finite = (np.empty(cells), np.empty(cells)), True
    for b in range(len(logits)):
        if again is None:
            total = _example(plan, logits[b], observed[b], memory, gradient[b], False)
            total = -np.inf if total <= _TRUSTED else np.log(total)
        elif result[b] == -np.inf:
            total = _example(plan, logits[b], observed[b], memory, gradient[b], True)
        else:
            total = result[b]
        result[b] = 0.0 if total > 0 else total
        finite &= total > -np.inf
    return finite


@jit(error_model="numpy")
def _softmax(logits: np.ndarray, segments: np.ndarray, value: np.ndarray, log: bool) -> bool:
    """Write the input distributions after the cell that holds 1. False if the logits hold NaN or +inf."""
    for s in range(len(segments) - 1):
        cells = range(uint64(segments[s]), uint64(segments[s + 1]))
        top = np.float64(-np.inf)
        for c in cells:
            if not logits[c] < np.inf:
                return False
            top = max(top, np.float64(logits[c]))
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


@jit(error_model="numpy")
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
