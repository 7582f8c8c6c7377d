"""A skeleton on intervals, compiled. Bounds come from the arithmetic itself, so no operator need be declared monotone.

Rounding never reverses an order, so bounds computed in floats hold for values computed in floats.
"""

import numpy as np
from numba import uint64

from algebra.engine.grounding.skeleton import (
    ABS,
    ADD,
    AT_MOST,
    ATOM,
    CONST,
    DIV,
    EQUAL,
    LESS,
    MAX,
    MIN,
    MUL,
    NEG,
    SUB,
    WHERE,
)
from algebra.runtime.compilation import jit


@jit()
def atom_bounds(
    values: np.ndarray,
    bases: np.ndarray,
    strides: np.ndarray,
    counts: np.ndarray,
    sorts: np.ndarray,
    injective: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each atom and each t: its least and greatest value, given the first t of its variables.

    Returns both, and where each atom's tables begin. They lie in order of t, the last holding the values themselves.
    """
    atoms, levels = strides.shape
    firsts = np.zeros(atoms + 1, np.int64)
    for atom in range(atoms):
        size = total = 1
        for level in range(levels):
            if strides[atom, level]:
                size *= counts[level]
                total += size
        firsts[atom + 1] = firsts[atom] + total
    low, high = np.empty(firsts[atoms]), np.empty(firsts[atoms])
    own, position = np.empty(levels + 1, np.int64), np.zeros(levels + 1, np.int64)
    for atom in range(atoms):
        arity, size = 0, 1
        for level in range(levels):
            if strides[atom, level]:
                own[arity] = level
                arity, size = arity + 1, size * counts[level]
        table = firsts[atom + 1] - size
        if arity == 0:
            low[table] = high[table] = values[bases[atom]]
            continue
        last = own[arity - 1]
        for row in range(table, table + size, counts[last]):
            source = bases[atom]
            for axis in range(arity - 1):
                source += position[axis] * strides[atom, own[axis]]
            pace = strides[atom, last]
            for c in range(counts[last]):
                low[uint64(row + c)] = high[uint64(row + c)] = values[uint64(source + c * pace)]
            for axis in range(arity - 1):
                if injective and sorts[own[axis]] == sorts[last]:  # no grounding gets here: an empty interval
                    low[row + position[axis]], high[row + position[axis]] = np.inf, -np.inf
            for axis in range(arity - 2, -1, -1):
                position[axis] += 1
                if position[axis] < counts[own[axis]]:
                    break
                position[axis] = 0
        for axis in range(arity - 1, -1, -1):
            count = counts[own[axis]]
            size //= count
            for row in range(size):
                least, greatest = np.inf, -np.inf
                for cell in range(uint64(table + row * count), uint64(table + (row + 1) * count)):
                    least, greatest = min(least, low[cell]), max(greatest, high[cell])
                low[table - size + row], high[table - size + row] = least, greatest
            table -= size
    return low, high, firsts


@jit(error_model="numpy")
def expand(
    steps: np.ndarray,
    constants: np.ndarray,
    strides: np.ndarray,
    counts: np.ndarray,
    atom_low: np.ndarray,
    atom_high: np.ndarray,
    firsts: np.ndarray,
    chosen: np.ndarray,
    assigned: int | np.int64,
    level: int | np.int64,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Bounds `[step, object]` for each object at `level`, when the first `assigned` levels have their `chosen` ones.

    Once every level has an object the bounds meet, and are the exact value.
    """
    n = uint64(counts[level])  # unsigned indices need no check for a negative one
    for s in range(len(steps)):
        operation, a, b = steps[s, 0], steps[s, 1], steps[s, 2]
        if operation == ATOM:
            table, size, row = firsts[a], 1, 0
            for earlier in range(assigned):
                if strides[a, earlier]:
                    table, size, row = table + size, size * counts[earlier], row * counts[earlier] + chosen[earlier]
            cell, pace = (table + size + row * n, 1) if strides[a, level] else (table + row, 0)
            for c in range(counts[level]):
                low[s, c], high[s, c] = atom_low[uint64(cell + c * pace)], atom_high[uint64(cell + c * pace)]
        elif operation == CONST:
            for c in range(n):
                low[s, c] = high[s, c] = constants[s]
        elif operation == MIN:
            for c in range(n):
                low[s, c], high[s, c] = min(low[a, c], low[b, c]), min(high[a, c], high[b, c])
        elif operation == MAX:
            for c in range(n):
                low[s, c], high[s, c] = max(low[a, c], low[b, c]), max(high[a, c], high[b, c])
        elif operation == WHERE:
            other = steps[s, 3]
            for c in range(n):
                first = other if low[a, c] == 0 == high[a, c] else b
                second = other if low[a, c] <= 0 <= high[a, c] else b
                low[s, c], high[s, c] = min(low[first, c], low[second, c]), max(high[first, c], high[second, c])
        else:
            vague = assigned + 1 < len(counts)
            for c in range(n):
                least, greatest = interval(operation, low[a, c], high[a, c], low[b, c], high[b, c])
                if vague and not least <= greatest:  # NaN, from infinities that may never meet
                    least, greatest = -np.inf, np.inf
                low[s, c], high[s, c] = least, greatest


@jit(inline="always", error_model="numpy")
def interval(operation: int, a_low: float, a_high: float, b_low: float, b_high: float) -> tuple[float, float]:
    if operation == ADD:
        return a_low + b_low, a_high + b_high
    if operation == SUB:
        return a_low - b_high, a_high - b_low
    if operation == MUL:
        p, q, r, s = a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high
        if p != p or q != q or r != r or s != s:
            return np.nan, np.nan
        return min(min(p, q), min(r, s)), max(max(p, q), max(r, s))
    if operation == DIV:  # by a constant
        return min(a_low / b_low, a_high / b_low), max(a_low / b_low, a_high / b_low)
    if operation == NEG:
        return -a_high, -a_low
    if operation == ABS:
        return max(a_low, -a_high, 0.0), max(-a_low, a_high)
    if operation == LESS:
        return 1.0 * (a_high < b_low), 1.0 * (a_low < b_high)
    if operation == AT_MOST:
        return 1.0 * (a_high <= b_low), 1.0 * (a_low <= b_high)
    assert operation == EQUAL
    return 1.0 * (a_low == a_high == b_low == b_high), 1.0 * (a_low <= b_high and b_low <= a_high)


@jit(error_model="numpy")
def differentiate(steps: np.ndarray, values: np.ndarray, c: int, slopes: np.ndarray) -> None:
    """The derivative of the term by each atom, from the exact `values[step, c]`."""
    adjoint = np.zeros(len(steps))
    adjoint[steps[-1, 1]] = 1.0  # the last step only turns the value into something to maximise
    for s in range(len(steps) - 2, -1, -1):
        operation, a, b, slope = steps[s, 0], steps[s, 1], steps[s, 2], adjoint[s]
        if operation == ATOM:
            slopes[a] = slope
        elif slope == 0:
            continue
        elif operation in (MIN, MAX):
            adjoint[a if values[a, c] == values[s, c] else b] += slope
        elif operation in (ADD, SUB):
            adjoint[a] += slope
            adjoint[b] += slope if operation == ADD else -slope
        elif operation == MUL:
            adjoint[a] += slope * values[b, c]
            adjoint[b] += slope * values[a, c]
        elif operation == DIV:
            adjoint[a] += slope / values[b, c]
        elif operation in (NEG, ABS):
            adjoint[a] += -slope if operation == NEG else slope * np.sign(values[a, c])
        elif operation == WHERE:
            adjoint[b if values[a, c] != 0 else steps[s, 3]] += slope
