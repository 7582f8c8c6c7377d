"""The assignment problem, ordinary and bottleneck. It is compiled so that a batch costs no Python for each scene."""

import numpy as np

from algebra.runtime.compilation import jit


@jit()
def assign(costs: np.ndarray, bottleneck: bool) -> np.ndarray:
    """A distinct column for each row, with the least sum or the least maximum. An infinite cost forbids a pair.

    Each row in turn grows the cheapest augmenting path. The sum needs potentials; the maximum is the same walk without.
    """
    rows, columns = costs.shape
    row_potential, column_potential = np.zeros(rows), np.zeros(columns + 1)
    owner, previous = np.full(columns + 1, -1), np.zeros(columns + 1, np.int64)
    slack, reached = np.empty(columns + 1), np.empty(columns + 1, np.bool_)
    for row in range(rows):
        column = columns  # a spare column that holds the new row
        owner[column] = row
        slack[:] = np.inf
        reached[:] = False
        while owner[column] >= 0:
            reached[column] = True
            holder, least, nearest = owner[column], np.inf, 0
            for c in range(columns):
                if not reached[c]:
                    reduced = costs[holder, c] - row_potential[holder] - column_potential[c]
                    if reduced < slack[c]:
                        slack[c], previous[c] = reduced, column
                    if slack[c] < least:
                        least, nearest = slack[c], c
            for c in range(0 if bottleneck else columns + 1):
                if reached[c]:
                    row_potential[owner[c]] += least
                    column_potential[c] -= least
                else:
                    slack[c] -= least
            column = nearest
        while column != columns:
            owner[column] = owner[previous[column]]
            column = previous[column]
    chosen = np.empty(rows, np.int64)
    for c in range(columns):
        if owner[c] >= 0:
            chosen[owner[c]] = c
    return chosen
