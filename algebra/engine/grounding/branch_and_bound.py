"""The best grounding of each example by depth-first branch and bound, with the most promising object first."""

import numpy as np
from numba import objmode

from algebra.engine.grounding.intervals import bound_atom, expand
from algebra.engine.grounding.layout import END_ATOM, END_STEP, FIRST_ATOM, FIRST_STEP, LEVELS, Layout
from algebra.engine.grounding.skeleton import NEG
from algebra.runtime.budget import Budget
from algebra.runtime.compilation import jit
from algebra.semantics.objective import GROUNDINGS

EXACT, STOPPED, TOO_LARGE = range(3)  # how the search for one example ended
STEP_OVERHEAD = 8  # the work that is counted for a step, beside one for each object
_INJECTIVE, _COVERING = GROUNDINGS.index("injective"), GROUNDINGS.index("covering")
_CLOCK_WORK = 1 << 22  # between two looks at the clock


def branch_and_bound(
    layout: Layout,
    counts: np.ndarray,
    tables: np.ndarray,
    examples: np.ndarray,
    grounding: str,
    limits: tuple[float, float, float],
    chosen: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Write the best grounding and value of some examples, and return the status of each example of the batch.

    Args:
        layout: The batch.
        counts: `[example, sort]`: how many objects there are.
        tables: The atoms' values.
        examples: The numbers of those to search.
        grounding: Which groundings are allowed.
        limits: The work for one example, the deadline, and the size of a finite bound that counts as TOO_LARGE.
        chosen: `[example, level]`.
        values: `[example]`. It is NaN if the search met one.
    """
    levels, width = layout.levels, layout.most_objects
    status = np.zeros(len(counts), np.int64)
    bounds = layout.bounds_start, *np.empty((2, layout.bounds_size)), *np.zeros((2, layout.most_steps, width))
    children = np.empty((levels, width)), np.empty((levels, width), np.int64)
    path = *np.zeros((3, levels), np.int64), np.zeros((counts.shape[1], width), np.int64)
    kind, results = GROUNDINGS.index(grounding), (chosen, values, status)
    _search(layout.arrays, counts, tables, examples, kind, np.array(limits), bounds, children + path, results)
    return status


@jit()
def _has_expired(deadline: float) -> bool:
    with objmode(expired="boolean"):
        expired = Budget(deadline).expired
    return expired


@jit()
def _search(
    arrays: tuple,
    all_counts: np.ndarray,
    tables: np.ndarray,
    examples: np.ndarray,
    grounding: int,
    limits: np.ndarray,
    bounds: tuple,
    tree: tuple,
    results: tuple,
) -> None:
    headers, all_sorts, steps, constants, scopes, strides, bases = arrays
    starts, atom_low, atom_high, low, high = bounds
    promise, order, untried, path, counts, uses = tree  # a level's untried children stand first in `order`
    chosen, values, status = results
    for example in examples:
        first, end, levels = headers[example, FIRST_STEP], headers[example, END_STEP], headers[example, LEVELS]
        sorts, first_atom = all_sorts[example], headers[example, FIRST_ATOM]
        for variable in range(levels):
            counts[variable] = all_counts[example, sorts[variable]]
            for c in range(counts[variable]):
                uses[sorts[variable], c] = 0
        for atom in range(first_atom, headers[example, END_ATOM]):
            base, start, injective = bases[atom], starts[atom], grounding == _INJECTIVE
            bound_atom(tables, base, scopes[atom], strides[atom], counts, sorts, injective, start, atom_low, atom_high)
        atoms = scopes[first_atom:], starts[first_atom:]
        program = steps[first:end], constants[first:end], atoms[0], atoms[1], counts, atom_low, atom_high
        best, found, descend = -np.inf, False, True
        spent, looked = 0.0, 0.0
        level: int | np.int64 = np.int64(0)  # for a literal 0, numba would compile `expand` a second time
        while level >= 0:
            sort, n = sorts[level], counts[level]
            if descend:
                expand(program, path, level, level == levels - 1, low, high)
                spent += (end - first) * (n + STEP_OVERHEAD)
                for s in range(end - first if level == 0 and limits[2] < np.inf else 0):
                    for c in range(n):
                        if limits[2] <= abs(low[s, c]) < np.inf or limits[2] <= abs(high[s, c]) < np.inf:
                            status[example] = TOO_LARGE
                            return
                spare = 0 if grounding == _INJECTIVE else 1  # how many more variables may repeat an object
                if grounding == _COVERING:
                    spare = 0
                    for later in range(level, levels):
                        spare += sorts[later] == sort
                    for c in range(n):
                        spare -= uses[sort, c] == 0
                untried[level] = 0
                for c in range(n):
                    bound = high[end - first - 1, c]
                    if (spare > 0 or not uses[sort, c]) and not (found and bound <= best):
                        if bound != bound and level == levels - 1:
                            values[example] = bound
                            return
                        promise[level, untried[level]], order[level, untried[level]] = bound, c
                        untried[level] += 1
            else:
                uses[sort, path[level]] -= 1
            if found and (spent > limits[0] or spent > looked + _CLOCK_WORK):
                looked = spent
                if spent > limits[0] or _has_expired(limits[1]):
                    limits[0], status[example] = 0.0, STOPPED  # the other examples take their first grounding
                    break
            top = 0
            for child in range(1, untried[level]):
                if promise[level, child] > promise[level, top]:
                    top = child
            descend = untried[level] > 0 and not (found and promise[level, top] <= best)
            if descend:
                path[level] = order[level, top]
                if level == levels - 1:
                    best, found, descend = promise[level, top], True, False
                    for each in range(levels):
                        chosen[example, each] = path[each]
                else:
                    last = untried[level] = untried[level] - 1
                    promise[level, top], order[level, top] = promise[level, last], order[level, last]
                    uses[sort, path[level]] += 1
            level += 1 if descend else -1
        values[example] = -best if steps[end - 1, 0] == NEG else best
