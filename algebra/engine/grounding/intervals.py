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
    LESS,
    MAX,
    MIN,
    MUL,
    NEG,
    SUB,
    WHERE,
)
from algebra.runtime.compilation import jit


@jit(error_model="numpy")
def bound_atom(
    tables: np.ndarray,
    base: int,
    scope: np.ndarray,
    strides: np.ndarray,
    counts: np.ndarray,
    sorts: np.ndarray,
    injective: bool,
    start: int,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """For each t, tabulate the atom's least and greatest value given the first t of its variables.

    The tables go into `low` and `high` from `start` on, in order of t. The last holds the values themselves.
    """
    table, size, arity = start, 1, 0
    while scope[arity] >= 0:
        table, size, arity = table + size, size * counts[scope[arity]], arity + 1
    n, pace = counts[scope[arity - 1]] if arity else 1, strides[arity - 1]
    for row in range(size // n):
        source, rest = base, row
        for axis in range(arity - 2, -1, -1):
            source += rest % counts[scope[axis]] * strides[axis]
            rest //= counts[scope[axis]]
        first, rest = table + row * n, row
        for c in range(n):  # unsigned indices need no check for a negative one
            low[uint64(first + c)] = high[uint64(first + c)] = tables[uint64(source + c * pace)]
        for axis in range(arity - 2 if injective else -1, -1, -1):
            if sorts[scope[axis]] == sorts[scope[arity - 1]]:  # no grounding gets here, so the interval is empty
                low[first + rest % n], high[first + rest % n] = np.inf, -np.inf
            rest //= counts[scope[axis]]
    for axis in range(arity - 1, -1, -1):
        n = counts[scope[axis]]
        size //= n
        for row in range(size):
            least, greatest = np.inf, -np.inf
            for cell in range(uint64(table + row * n), uint64(table + row * n + n)):
                least, greatest = min(least, low[cell]), max(greatest, high[cell])
            low[table - size + row], high[table - size + row] = least, greatest
        table -= size


@jit(error_model="numpy", inline="always")
def _interval(operation: int, a_low: float, a_high: float, b_low: float, b_high: float) -> tuple[float, float]:
    """Bounds on one step of arithmetic. The last case is EQUAL."""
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
        return max(max(a_low, -a_high), 0.0), max(-a_low, a_high)
    if operation == LESS:
        return 1.0 * (a_high < b_low), 1.0 * (a_low < b_high)
    if operation == AT_MOST:
        return 1.0 * (a_high <= b_low), 1.0 * (a_low <= b_high)
    return 1.0 * (a_low == a_high == b_low == b_high), 1.0 * (a_low <= b_high and b_low <= a_high)


@jit(error_model="numpy")
def expand(program: tuple, chosen: np.ndarray, level: int, is_last: bool, low: np.ndarray, high: np.ndarray) -> None:
    """Bounds `[step, object]` for each object at `level`, when the levels before it have their `chosen` ones.

    At the last level the bounds meet, and are the exact value.
    """
    steps, constants, scopes, starts, counts, atom_low, atom_high = program
    n = uint64(counts[level])
    for s in range(len(steps)):
        operation, a, b = steps[s, 0], steps[s, 1], steps[s, 2]
        if operation == ATOM:
            table, size, row, axis = starts[a], 1, 0, 0
            while 0 <= scopes[a, axis] < level:
                count = counts[scopes[a, axis]]
                table, size, row, axis = table + size, size * count, row * count + chosen[scopes[a, axis]], axis + 1
            cell, pace = (table + size + row * counts[level], 1) if scopes[a, axis] == level else (table + row, 0)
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
            for c in range(n):
                first = steps[s, 3] if low[a, c] == 0 == high[a, c] else b
                second = steps[s, 3] if low[a, c] <= 0 <= high[a, c] else b
                low[s, c], high[s, c] = min(low[first, c], low[second, c]), max(high[first, c], high[second, c])
        else:
            for c in range(n):
                least, greatest = _interval(operation, low[a, c], high[a, c], low[b, c], high[b, c])
                if not is_last and not least <= greatest:  # NaN, from infinities that may never meet
                    least, greatest = -np.inf, np.inf
                low[s, c], high[s, c] = least, greatest
