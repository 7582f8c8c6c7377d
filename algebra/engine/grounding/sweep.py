"""Every grounding of a formula, and every object under its quantifiers, tried in one compiled pass.

Each step has a table over its own variables. In a small scene that costs less than bounds do, and a batch may hold any
number of different formulas.
"""

import numpy as np
from numba import uint64

from algebra.engine.grounding.layout import END_STEP, FIRST_ATOM, FIRST_STEP, LEVELS, SEARCHED, Layout
from algebra.engine.grounding.skeleton import ADD, ATOM, CONST, EQUAL, LESS, MAX, MIN, MUL, NEG, SUB
from algebra.runtime.compilation import jit

SPARE_CELLS = 1 << 12  # the room after the atoms' tables that is enough for most formulas

_inlined = jit(_nrt=False, forceinline=True, no_cpython_wrapper=True)  # Python must not call these


def sweep(
    layout: Layout, counts: np.ndarray, cells: np.ndarray, injective: bool, chosen: np.ndarray, values: np.ndarray
) -> None:
    """Write the best grounding and value of each example.

    Args:
        layout: The batch.
        counts: `[example, sort]`: how many objects there are, which is at least one.
        cells: The atoms' values, which are finite, and then `SPARE_CELLS` of room for the tables of other steps.
        injective: Whether searched variables take distinct objects.
        chosen: `[example, level]`. It gets the witnesses of quantifiers too.
        values: `[example]`.
    """
    filled = len(cells) - SPARE_CELLS
    strides = np.empty((layout.most_steps, layout.levels), np.int64)
    n, at = np.zeros(layout.levels, np.int64), np.zeros(layout.levels, np.int64)
    while needed := _sweep(layout.arrays, counts, cells, filled, injective, (strides, n, at), chosen, values):
        cells = np.concatenate([cells[:filled], np.empty(2 * (needed - filled))])


@_inlined
def _cell(strides: np.ndarray, step: int, position: np.ndarray, levels: int) -> int:
    """The last column of `strides` says where the step's table begins."""
    cell = strides[step, -1]
    for level in range(levels):
        cell += position[level] * strides[step, level]
    return cell


@_inlined
def _advance(position: np.ndarray, strides: np.ndarray, step: int, counts: np.ndarray, last: int) -> bool:
    """Move to the next row of the step's table, along which the level `last` runs. After the last row, go back."""
    for level in range(last - 1, -1, -1):
        if strides[step, level]:
            position[level] += 1
            if position[level] < counts[level]:
                return True
            position[level] = 0
    return False


@_inlined
def _extreme(cells: np.ndarray, first: int, pace: int, count: int, greatest: bool) -> int:
    best = 0
    for c in range(1, count):
        value, record = cells[uint64(first + c * pace)], cells[uint64(first + best * pace)]
        if value > record if greatest else value < record:
            best = c
    return best


@_inlined
def _connect(operation: int, p: float, q: float) -> float:
    """The operations that connectives are made of. The last case is AT_MOST."""
    if operation == MUL:
        return p * q
    if operation == MAX:
        return q if q > p else p
    if operation == ADD or operation == SUB:  # noqa: SIM109
        return p + q if operation == ADD else p - q
    return 1.0 if (operation != EQUAL and p < q) or (operation != LESS and p == q) else 0.0


@jit(_nrt=False)
def _sweep(
    arrays: tuple,
    counts: np.ndarray,
    cells: np.ndarray,
    first_free: int,
    injective: bool,
    scratch: tuple,
    chosen: np.ndarray,
    values: np.ndarray,
) -> int:
    """Sweep each example. It returns 0, or the length that `cells` must have if it is too short."""
    headers, sorts, steps, constants, scopes, atom_strides, bases = arrays
    strides, n, at = scratch
    for example in range(len(headers)):
        first, levels, searched = headers[example, FIRST_STEP], headers[example, LEVELS], headers[example, SEARCHED]
        count, filled, best = headers[example, END_STEP] - first - 1, first_free, chosen[example]
        for level in range(levels):
            n[level] = counts[example, sorts[example, level]]

        for s in range(count):  # a table for each step
            operation, a, b = steps[first + s, 0], steps[first + s, 1], steps[first + s, 2]
            bound, size, last = steps[first + s, 3] - 1, 1, levels - 1
            for level in range(levels - 1, -1, -1):
                joins = operation != ATOM and operation != CONST and level != bound
                strides[s, level] = size if joins and (strides[a, level] or strides[b, level]) else 0
                size *= n[level] if strides[s, level] else 1
            if operation == ATOM:
                atom = headers[example, FIRST_ATOM] + a
                for place in range(scopes.shape[1] - 1):
                    strides[s, scopes[atom, place]] = atom_strides[atom, place]
                strides[s, -1] = bases[atom]
                continue
            out = strides[s, -1] = filled
            filled += size
            if filled > len(cells):
                return filled
            cells[out], more = constants[first + s], operation != CONST
            while last > 0 and not strides[s, last]:
                last -= 1
            length, a_pace, b_pace = n[last] if strides[s, last] else 1, strides[a, last], strides[b, last]
            while more:
                i, j = _cell(strides, a, at, levels), _cell(strides, b, at, levels)
                if bound >= 0:
                    for c in range(length):
                        row, pace = i + c * a_pace, strides[a, bound]
                        cells[out + c] = cells[row + pace * _extreme(cells, row, pace, n[bound], operation == MAX)]
                else:
                    for c in range(length):
                        p, q = cells[uint64(i + c * a_pace)], cells[uint64(j + c * b_pace)]
                        cells[uint64(out + c)] = (q if q < p else p) if operation == MIN else _connect(operation, p, q)
                out, more = out + length, _advance(at, strides, s, n, last)

        root, last, record = steps[first + count, 1], searched - 1, -np.inf
        sign, more = -1.0 if steps[first + count, 0] == NEG else 1.0, searched > 0
        while more:  # the best cell of the whole formula's table that is a grounding
            row, pace = _cell(strides, root, at, levels), strides[root, last]
            for c in range(n[last]):
                if sign * cells[uint64(row + c * pace)] > record:
                    at[last], clash = c, False
                    for level in range(searched if injective else 0):
                        for earlier in range(level):
                            clash |= at[level] == at[earlier] and sorts[example, level] == sorts[example, earlier]
                    if not clash:
                        record = sign * cells[uint64(row + c * pace)]
                        for level in range(searched):
                            best[level] = at[level]
            at[last] = 0
            more = _advance(at, strides, root, n, last)

        for s in range(count - 1 if levels > searched else -1, -1, -1):  # outer quantifiers choose witnesses first
            a, bound = steps[first + s, 1], steps[first + s, 3] - 1
            if bound >= 0:
                best[bound] = 0
                row = _cell(strides, a, best, levels)
                best[bound] = _extreme(cells, row, strides[a, bound], n[bound], steps[first + s, 0] == MAX)
        values[example] = cells[_cell(strides, root, best, levels)]
    return 0
