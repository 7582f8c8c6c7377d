"""Every grounding of a formula, and every object under its quantifiers, tried in one compiled pass.

Each step has a table over its own variables. In a small scene that costs less than bounds do, and a batch may hold any
number of different formulas.
"""

import numpy as np
from numba import uint64

from algebra.engine.grounding.intervals import differentiate, interval
from algebra.engine.grounding.skeleton import ATOM, CONST, MAX, MIN, MUL, NEG
from algebra.runtime.compilation import jit


@jit(inline="always")
def _cell(strides: np.ndarray, step: int, position: np.ndarray, levels: int) -> int:
    """The last column of `strides` says where the step's table begins."""
    cell = strides[step, -1]
    for level in range(levels):
        cell += position[level] * strides[step, level]
    return cell


@jit(inline="always")
def _advance(position: np.ndarray, strides: np.ndarray, step: int, counts: np.ndarray, last: int) -> bool:
    """Move to the next row of the step's table, along which the level `last` runs. After the last row, go back."""
    for level in range(last - 1, -1, -1):
        if strides[step, level]:
            position[level] += 1
            if position[level] < counts[level]:
                return True
            position[level] = 0
    return False


@jit(inline="always")
def _extreme(work: np.ndarray, first: int, pace: int, count: int, greatest: bool) -> int:
    best = 0
    for c in range(1, count):
        value, record = work[uint64(first + c * pace)], work[uint64(first + best * pace)]
        if value > record if greatest else value < record:
            best = c
    return best


@jit(error_model="numpy")
def _tabulate(steps: np.ndarray, strides: np.ndarray, counts: np.ndarray, at: np.ndarray, work: np.ndarray) -> None:
    """Fill the table of each step that is neither an atom nor a constant."""
    levels = len(counts)
    for s in range(len(steps) - 1):
        operation, a, b, bound = steps[s, 0], steps[s, 1], steps[s, 2], steps[s, 3] - 1
        if operation == ATOM or operation == CONST:  # noqa: SIM109
            continue
        last = levels - 1
        while last > 0 and not strides[s, last]:
            last -= 1
        n, a_pace, b_pace = counts[last] if strides[s, last] else 1, strides[a, last], strides[b, last]
        out, more = strides[s, -1], True
        while more:
            i, j = _cell(strides, a, at, levels), _cell(strides, b, at, levels)
            if bound >= 0:
                for c in range(n):
                    first, pace = i + c * a_pace, strides[a, bound]
                    work[out + c] = work[first + pace * _extreme(work, first, pace, counts[bound], operation == MAX)]
            elif operation == MIN:
                for c in range(n):
                    work[uint64(out + c)] = min(work[uint64(i + c * a_pace)], work[uint64(j + c * b_pace)])
            elif operation == MUL:
                for c in range(n):
                    work[uint64(out + c)] = work[uint64(i + c * a_pace)] * work[uint64(j + c * b_pace)]
            else:
                for c in range(n):
                    p, q = work[uint64(i + c * a_pace)], work[uint64(j + c * b_pace)]
                    work[uint64(out + c)] = max(p, q) if operation == MAX else interval(operation, p, p, q, q)[0]
            out, more = out + n, _advance(at, strides, s, counts, last)


@jit()
def sweep(
    programs: tuple,
    program_of: np.ndarray,
    counts: np.ndarray,
    extents: np.ndarray,
    values: np.ndarray,
    bases: np.ndarray,
    injective: bool,
    results: tuple,
) -> None:
    """As `kernel.search`, for finite `values` and at least one object of each sort."""
    bounds, _, all_steps, all_constants, axes, all_levels, _ = programs
    result, positions, _, cells, slopes = results
    longest = deepest = 0
    for program in program_of:
        longest = max(longest, bounds[program + 1, 0] - bounds[program, 0])
        deepest = max(deepest, bounds[program + 1, 2] - bounds[program, 2])
    strides, winning = np.zeros((longest, deepest + 1), np.int64), np.empty((longest, 1))
    sorts, n = np.zeros(deepest, np.int64), np.zeros(deepest, np.int64)
    at, best = np.zeros(deepest, np.int64), np.zeros(deepest, np.int64)
    work, pair = values, 0  # the atoms' tables, and after them those of one example's other steps
    for example in range(len(program_of)):
        program = program_of[example]
        steps, first_level = all_steps[bounds[program, 0] : bounds[program + 1, 0]], bounds[program, 2]
        levels, searched = bounds[program + 1, 2] - first_level, 0
        for level in range(levels):
            sorts[level] = all_levels[first_level + level, 0]
            n[level] = counts[example, sorts[level]]
            searched += all_levels[first_level + level, 1] >= 0

        filled = len(values)
        for s in range(len(steps) - 1):
            operation, a, b, size = steps[s, 0], steps[s, 1], steps[s, 2], 1
            for level in range(levels - 1, -1, -1):
                joins = operation != ATOM and operation != CONST and level != steps[s, 3] - 1
                strides[s, level] = size if joins and (strides[a, level] or strides[b, level]) else 0
                size *= n[level] if strides[s, level] else 1
            if operation == ATOM:
                strides[s, -1] = bases[pair + a]
                for axis in range(axes.shape[1] - 1, -1, -1):
                    level = axes[bounds[program, 1] + a, axis]
                    if level >= 0:
                        strides[s, level] += size
                        size *= extents[example, sorts[level]]
                continue
            strides[s, -1], filled = filled, filled + size
            if filled > len(work):
                grown = np.empty(2 * filled - len(values) + 1024)
                for cell in range(len(work)):
                    grown[cell] = work[cell]
                work = grown
            work[strides[s, -1]] = all_constants[bounds[program, 0] + s]
        _tabulate(steps, strides, n[:levels], at, work)

        root, last, record = steps[-1, 1], searched - 1, -np.inf
        sign, more = -1.0 if steps[-1, 0] == NEG else 1.0, searched > 0
        while more:
            row, pace = _cell(strides, root, at, levels), strides[root, last]
            for c in range(n[last]):
                if sign * work[uint64(row + c * pace)] > record:
                    at[last], clash = c, False
                    for level in range(searched if injective else 0):
                        for earlier in range(level):
                            clash |= at[level] == at[earlier] and sorts[level] == sorts[earlier]
                    if not clash:
                        record = sign * work[uint64(row + c * pace)]
                        for level in range(searched):
                            best[level] = at[level]
            at[last] = 0
            more = _advance(at, strides, root, n, last)

        for s in range(len(steps) - 2, -1, -1):  # outer quantifiers choose their witnesses first
            a, bound = steps[s, 1], steps[s, 3] - 1
            if bound >= 0:
                best[bound] = 0
                row = _cell(strides, a, best, levels)
                best[bound] = _extreme(work, row, strides[a, bound], n[bound], steps[s, 0] == MAX)
            cell = _cell(strides, s, best, levels)
            winning[s, 0] = work[cell]
            if steps[s, 0] == ATOM:
                cells[pair + a] = cell
        result[example] = winning[root, 0]
        differentiate(steps, winning, 0, slopes[pair:])
        for level in range(searched):
            positions[example, all_levels[first_level + level, 1]] = best[level]
        pair += bounds[program + 1, 1] - bounds[program, 1]
