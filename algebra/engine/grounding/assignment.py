"""Conjunctions of one-variable parts, as assignment problems. It is compiled so that a scene costs no Python."""

import math

import numpy as np

from algebra.engine.grounding.layout import (
    END_PART,
    END_STEP,
    FIRST_ATOM,
    FIRST_PART,
    FIRST_STEP,
    LEVELS,
    METHOD,
    Layout,
)
from algebra.engine.grounding.skeleton import (
    ATOM,
    BOTTLENECK,
    BRANCH_AND_BOUND,
    CLIPPED_SUM,
    CONST,
    NEG,
    NO_LEVEL,
    PRODUCT,
)
from algebra.engine.grounding.winners import operate
from algebra.runtime.compilation import jit

_INFINITE = 1e302  # stands for an infinite cost, so that differences of costs are defined
_LARGEST = 1e295  # the total of the finite costs stays below this, and so never makes up for an infinite one
_LOG_ZERO = -746.0  # below the log of any positive float
_OWNER, _PREVIOUS, _REACHED = range(3)
_ROW_POTENTIAL, _COLUMN_POTENTIAL, _SLACK = range(3)


def assign(layout: Layout, counts: np.ndarray, tables: np.ndarray, limit: float, chosen: np.ndarray) -> np.ndarray:
    """Write the best grounding into `chosen` for each example that is an assignment problem, and return their mask.

    Args:
        layout: The batch.
        counts: `[example, sort]`: how many objects there are.
        tables: The atoms' values.
        limit: An example in which a sum could reach this is left alone.
        chosen: `[example, level]`.
    """
    programs, width = layout.programs, layout.most_objects
    columns = counts.shape[1] * width  # an object's column is `sort * width + position`
    solved = np.zeros(len(counts), bool)
    scratch = np.zeros((layout.most_steps, width)), np.empty((layout.levels, columns))
    paths = np.empty((3, max(columns, layout.levels) + 1)), np.empty((3, columns + 1), np.int64)
    extras = programs.step_levels, programs.parts
    _assign(layout.arrays, extras, counts, tables, min(limit, _LARGEST), scratch, paths, chosen, solved)
    return solved


@jit()
def _match(costs: np.ndarray, rows: int, bottleneck: bool, paths: tuple) -> None:
    """The Hungarian method: a distinct column for each row, with the least sum or the least maximum.

    Each row in turn grows the cheapest augmenting path. The sum needs potentials; the maximum is the same walk without.
    """
    reals, links = paths
    columns = costs.shape[1]
    for c in range(columns + 1):
        links[_OWNER, c], reals[_COLUMN_POTENTIAL, c] = -1, 0.0
    for row in range(rows):
        column = columns  # a spare column that holds the new row
        links[_OWNER, column], reals[_ROW_POTENTIAL, row] = row, 0.0
        for c in range(columns + 1):
            reals[_SLACK, c], links[_REACHED, c] = np.inf, 0
        while links[_OWNER, column] >= 0:
            links[_REACHED, column] = 1
            holder, least, nearest = links[_OWNER, column], np.inf, column
            for c in range(columns):
                if not links[_REACHED, c]:
                    reduced = costs[holder, c] - reals[_ROW_POTENTIAL, holder] - reals[_COLUMN_POTENTIAL, c]
                    if reduced < reals[_SLACK, c]:
                        reals[_SLACK, c], links[_PREVIOUS, c] = reduced, column
                    if reals[_SLACK, c] < least:
                        least, nearest = reals[_SLACK, c], c
            for c in range(0 if bottleneck else columns + 1):
                if links[_REACHED, c]:
                    reals[_ROW_POTENTIAL, links[_OWNER, c]] += least
                    reals[_COLUMN_POTENTIAL, c] -= least
                else:
                    reals[_SLACK, c] -= least
            column = nearest
        while column != columns:
            links[_OWNER, column] = links[_OWNER, links[_PREVIOUS, column]]
            column = links[_PREVIOUS, column]


@jit(error_model="numpy")
def _assign(
    arrays: tuple,
    extras: tuple,
    counts: np.ndarray,
    tables: np.ndarray,
    limit: float,
    scratch: tuple,
    paths: tuple,
    chosen: np.ndarray,
    solved: np.ndarray,
) -> None:
    headers, sorts, steps, constants, _, strides, bases = arrays
    (step_levels, parts), (values, costs) = extras, scratch
    width = values.shape[1]
    for example in range(len(headers)):
        first, end, method = headers[example, FIRST_STEP], headers[example, END_STEP], headers[example, METHOD]
        first_part, end_part = headers[example, FIRST_PART], headers[example, END_PART]
        sign = 1.0 if steps[end - 1, 0] == NEG else -1.0
        suits = method != BRANCH_AND_BOUND
        for level in range(headers[example, LEVELS] if suits else 0):
            n, offset = counts[example, sorts[example, level]], sorts[example, level] * width
            for s in range(first, end):
                if step_levels[s] == level or step_levels[s] == NO_LEVEL:
                    operation, a, b = steps[s, 0], steps[s, 1], steps[s, 2]
                    atom = headers[example, FIRST_ATOM] + a
                    for c in range(n):
                        if operation == ATOM:
                            value = tables[bases[atom] + c * strides[atom, 0]]
                        elif operation == CONST:
                            value = constants[s]
                        else:
                            value = operate(operation, values[a, c], values[b, c], values[steps[s, 3], c])
                        suits &= abs(value) * (end_part - first_part) < limit or abs(value) == np.inf
                        values[s - first, c] = value
            for column in range(costs.shape[1]):
                is_object = offset <= column < offset + n
                costs[level, column] = (-_INFINITE if method == BOTTLENECK else 0.0) if is_object else np.inf
            for part in range(first_part, end_part):
                for c in range(n if parts[part, 1] == level else 0):
                    value, cost = values[parts[part, 0], c], costs[level, offset + c]
                    suits &= not (method == PRODUCT and value < 0) and not (method == CLIPPED_SUM and value > 1)
                    if method == PRODUCT:
                        value = math.log(value) if value > 0 else 2 * _LOG_ZERO * (end_part - first_part)
                    value = sign * (value if abs(value) < _INFINITE else _INFINITE if value > 0 else -_INFINITE)
                    costs[level, offset + c] = cost + value if method != BOTTLENECK else value if value > cost else cost
        if suits:
            solved[example] = True
            _match(costs, headers[example, LEVELS], method == BOTTLENECK, paths)
            for column in range(costs.shape[1]):
                if paths[1][_OWNER, column] >= 0:
                    chosen[example, paths[1][_OWNER, column]] = column % width
