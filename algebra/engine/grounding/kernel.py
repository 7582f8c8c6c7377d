"""The best grounding of each example of a batch, by assignment or by branch and bound."""

import time

import numpy as np
from numba import objmode

from algebra.engine.grounding.assignment import assign
from algebra.engine.grounding.intervals import atom_bounds, differentiate, expand
from algebra.engine.grounding.skeleton import BOTTLENECK, BRANCH_AND_BOUND, CLIPPED_SUM, NEG, PRODUCT
from algebra.runtime.compilation import jit

INJECTIVE, ANY, COVERING = range(3)
EXACT, STOPPED, TOO_LARGE = 0, 1, 2  # the last: some bound is past the whole numbers that floats hold exactly
_CLOCK_WORK = 1 << 22  # interval operations between two looks at the clock
_HUGE = 1e300
_LOG_ZERO = -746.0  # below the log of any positive float


@jit()
def _now() -> float:
    with objmode(now="float64"):
        now = time.monotonic()
    return now


@jit(inline="always")
def _count(values: np.ndarray, first: int, end: int, wanted: int) -> int:
    """A kernel that calls `np.sum` or `np.max` has numba load scipy, even when it comes from the cache."""
    count = 0
    for place in range(first, end):
        count += values[place] == wanted
    return count


@jit()
def _branch_and_bound(program: tuple, sorts: np.ndarray, grounding: int, budget: np.ndarray, work: tuple) -> tuple:
    """The best objects by level, and whether they are proved best. `budget` is the work allowed and the deadline."""
    steps, constants, strides, counts, atom_low, atom_high, firsts = program
    chosen, low, high = work
    levels, width = len(counts), high.shape[1]
    promise, order = np.empty((levels, width)), np.empty((levels, width), np.int64)
    left = np.zeros(levels, np.int64)  # children not yet tried; they stand first in `order`
    uses = np.zeros((max(sorts) + 1, width), np.int64)
    best, best_value, found = chosen.copy(), -np.inf, False
    level, spent, looked, descend = np.int64(0), 0.0, 0.0, True
    while level >= 0:
        sort, n = sorts[level], counts[level]
        if descend:
            expand(steps, constants, strides, counts, atom_low, atom_high, firsts, chosen, level, level, low, high)
            spent += len(steps) * (n + 8)
            must_be_new = grounding == INJECTIVE
            if grounding == COVERING:
                must_be_new = _count(uses[sort], 0, n, 0) >= _count(sorts, level, levels, sort)
            left[level] = 0
            for c in range(n):
                bound = high[len(steps) - 1, c]
                if not (must_be_new and uses[sort, c]) and not (found and bound <= best_value):
                    if bound != bound and level == levels - 1:
                        chosen[level] = c
                        return chosen.copy(), True  # the caller reports the NaN
                    promise[level, left[level]], order[level, left[level]] = bound, c
                    left[level] += 1
        else:
            uses[sort, chosen[level]] -= 1
        if found and (spent > budget[0] or spent > looked + _CLOCK_WORK):
            looked = spent
            if spent > budget[0] or _now() > budget[1]:
                budget[0] = 0.0  # the remaining examples take the first grounding that they reach
                return best, False
        top = 0
        for child in range(1, left[level]):
            if promise[level, child] > promise[level, top]:
                top = child
        descend = left[level] > 0 and not (found and promise[level, top] <= best_value)
        if descend:
            chosen[level] = order[level, top]
            if level == levels - 1:
                best_value, found, descend = promise[level, top], True, False
                for each in range(levels):
                    best[each] = chosen[each]
            else:
                left[level] -= 1
                promise[level, top], order[level, top] = promise[level, left[level]], order[level, left[level]]
                uses[sort, chosen[level]] += 1
        level += 1 if descend else -1
    return best, True


@jit()
def _assignment(program: tuple, sorts: np.ndarray, method: int, parts: np.ndarray, work: tuple) -> np.ndarray:
    """The best objects by level for a conjunction of one-variable parts; empty if the values do not suit `method`."""
    steps, constants, strides, counts, atom_low, atom_high, firsts = program
    chosen, low, high = work
    levels, width = len(counts), high.shape[1]
    sign = 1.0 if steps[-1, 0] == NEG else -1.0
    costs = np.full((levels, (max(sorts) + 1) * width), np.inf)
    for level in range(levels):
        expand(steps, constants, strides, counts, atom_low, atom_high, firsts, chosen, np.int64(0), level, low, high)
        for c in range(counts[level]):
            cost = -_HUGE if method == BOTTLENECK else 0.0
            for part in range(len(parts)):
                if parts[part, 1] != level:
                    continue
                value = high[parts[part, 0], c]
                usable = abs(value) < _HUGE and not (method == PRODUCT and value < 0)
                if not usable and not (method == BOTTLENECK and abs(value) == np.inf):
                    return chosen[:0]
                if value != low[parts[part, 0], c] or (method == CLIPPED_SUM and value > 1):
                    return chosen[:0]
                if method == PRODUCT:
                    value = np.log(value) if value > 0 else 2 * _LOG_ZERO * len(parts)
                cost = max(cost, min(sign * value, _HUGE)) if method == BOTTLENECK else cost + sign * value
            costs[level, sorts[level] * width + c] = cost
    best = assign(costs, method == BOTTLENECK)
    for level in range(levels):
        best[level] -= sorts[level] * width
    return best


@jit()
def search(
    programs: tuple,
    program_of: np.ndarray,
    counts: np.ndarray,
    extents: np.ndarray,
    values: np.ndarray,
    bases: np.ndarray,
    grounding: int,
    budget: np.ndarray,
    results: tuple,
) -> None:
    """Fill `results`: for each example its value, positions and status; for each of its atoms a cell and a slope.

    `counts` and `extents` are `[example, sort]`: how many objects there are, and how many an axis of a table holds.
    `bases` gives, example after example, where each atom's table begins in `values`.
    """
    bounds, methods, all_steps, all_constants, axes, all_levels, all_parts = programs
    result, positions, status, cells, slopes = results
    pair = 0
    for example in range(len(program_of)):
        first, end = bounds[program_of[example]], bounds[program_of[example] + 1]
        steps, constants = all_steps[first[0] : end[0]], all_constants[first[0] : end[0]]
        atoms, levels = end[1] - first[1], end[2] - first[2]
        sorts, own_counts = np.empty(levels, np.int64), np.empty(levels, np.int64)
        for level in range(levels):
            sorts[level] = all_levels[first[2] + level, 0]
            own_counts[level] = counts[example, sorts[level]]
        strides = np.zeros((atoms, levels), np.int64)
        for atom in range(atoms):
            stride = 1
            for axis in range(axes.shape[1] - 1, -1, -1):
                level = axes[first[1] + atom, axis]
                if level >= 0:
                    strides[atom, level] += stride
                    stride *= extents[example, sorts[level]]
        own_bases = bases[pair : pair + atoms]
        atom_low, atom_high, firsts = atom_bounds(values, own_bases, strides, own_counts, sorts, grounding == INJECTIVE)
        program = (steps, constants, strides, own_counts, atom_low, atom_high, firsts)
        chosen, width = np.zeros(levels, np.int64), max(own_counts)
        low, high = np.zeros((len(steps), width)), np.zeros((len(steps), width))
        work = (chosen, low, high)

        if budget[2]:
            zero = np.int64(0)
            expand(steps, constants, strides, own_counts, atom_low, atom_high, firsts, chosen, zero, zero, low, high)
            for s in range(len(steps)):
                for c in range(own_counts[0]):
                    if budget[2] <= abs(low[s, c]) < np.inf or budget[2] <= abs(high[s, c]) < np.inf:
                        status[example] = TOO_LARGE
                        return
        best, proved, method = chosen[:0], True, methods[program_of[example]]
        if method != BRANCH_AND_BOUND:
            best = _assignment(program, sorts, method, all_parts[first[3] : end[3]], work)
        if not len(best):
            best, proved = _branch_and_bound(program, sorts, grounding, budget, work)

        last = levels - 1
        expand(steps, constants, strides, own_counts, atom_low, atom_high, firsts, best, last, last, low, high)
        result[example], status[example] = high[steps[-1, 1], best[last]], EXACT if proved else STOPPED
        differentiate(steps, high, best[last], slopes[pair : pair + atoms])
        for atom in range(atoms):
            cells[pair + atom] = own_bases[atom]
            for level in range(levels):
                cells[pair + atom] += best[level] * strides[atom, level]
        for level in range(levels):
            positions[example, all_levels[first[2] + level, 1]] = best[level]
        pair += atoms
