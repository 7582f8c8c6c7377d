"""Pseudolabels that agree with the bags and with the shares of the classes (Tsamoura, Wang and Roth)."""

from __future__ import annotations

import functools
import numbers

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse

from algebra import InputError, LimitError, Preimages
from algebra.typing import ColumnLike, Function, Value
from instantiations.mipll.analysis.arguments import candidate_sets, checked_probabilities, checked_ratio
from instantiations.mipll.analysis.imbalance import TINY
from instantiations.mipll.layer import lifted
from instantiations.mipll.operators import Operator, function_of

_UNKNOWNS = 1 << 19


def pseudolabels(
    probabilities: ArrayLike, s: ColumnLike, operator: Operator, ratio: ArrayLike, *, slack: float = 0.01
) -> np.ndarray:
    """Q `[B, M, C]`: for each bag, the marginals of a distribution over the pre-image of its label or candidates.

    Q minimises `-sum(Q log probabilities)` while each class's share of it is within `slack` of `ratio`. If the bags
    allow no such Q, the slack is widened to the least that they do allow.

    >>> pseudolabels([[[0.6, 0.4], [0.9, 0.1]]], [1], "sum", [0.5, 0.5]).argmax(axis=2).tolist()
    [[1, 0]]
    """
    given = checked_probabilities(probabilities, "[bags, instances, classes]")
    count, size, classes = given.shape
    sets, shares = candidate_sets(s, count), checked_ratio(ratio, classes)
    if not isinstance(slack, numbers.Real) or not float(slack) >= 0:
        raise InputError(f"slack is a share, which is not negative, not {slack!r}")
    if not count:
        return given
    cells, balance, supply = _flows(sets, operator, size, classes)
    # The last unknown is the slack, in instances.
    totals = sparse.coo_array((np.ones(len(cells)), (cells % classes, np.arange(len(cells)))), (classes, len(cells)))
    solve = functools.partial(
        optimize.linprog,
        A_ub=sparse.hstack([sparse.vstack([totals, -totals]), -np.ones((2 * classes, 1))]),
        b_ub=np.concatenate([shares, -shares]) * count * size,
        A_eq=balance,
        b_eq=supply,
    )
    bounds = np.tile([0.0, np.inf], (len(cells) + 1, 1))
    costs, widest = np.append(-np.log(given.clip(TINY)).ravel()[cells], 0), min(slack, 1) * count * size
    solved = solve(costs, bounds=np.vstack([bounds[1:], [0, widest]]))
    if not solved.success:
        least = solve(np.append(np.zeros(len(cells)), 1), bounds=bounds)
        solved = solve(costs, bounds=np.vstack([bounds[1:], [0, least.fun + 1e-7]])) if least.success else least
    if not solved.success:
        raise LimitError(f"the linear program was not solved: {solved.message}")
    return np.bincount(cells, solved.x[:-1].clip(0), given.size).reshape(given.shape)


@functools.lru_cache(maxsize=16)
def _preimages(operator: Function, size: int, classes: int) -> Preimages:
    return lifted(operator, size, classes).preimages()


def _flows(
    sets: list[frozenset[Value]], operator: Operator, size: int, classes: int
) -> tuple[np.ndarray, sparse.coo_array, np.ndarray]:
    """A distribution over a pre-image is a unit flow along its graph, which has far fewer edges than paths.

    Gives each edge's place in the flattened Q, and the equations that conserve the flow.
    """
    graph = _preimages(function_of(operator), size, classes)
    starts = np.cumsum([0, *graph.widths])

    @functools.cache
    def edges_of(candidates: frozenset[Value]) -> np.ndarray:
        layers = enumerate(graph.leading_to(candidates))
        return np.concatenate([edges + np.array([starts[i], i * classes, starts[i + 1]]) for i, edges in layers])

    parts, total = [], 0
    for row, candidates in enumerate(sets):
        edges = edges_of(candidates)
        if not len(edges):
            raise InputError(
                f"row {row}: the operator cannot produce any of {list(candidates)} from {size} labels "
                f"in 0..{classes - 1}"
            )
        if (total := total + len(edges)) > _UNKNOWNS:
            raise LimitError(f"the first {row + 1:,} bags need over {_UNKNOWNS:,} unknowns; give smaller batches")
        parts.append(edges + row * np.array([starts[-1], size * classes, starts[-1]]))
    sources, cells, targets = np.concatenate(parts).T
    states, inner = np.unique(sources), np.flatnonzero(targets % starts[-1] < starts[-2])
    rows = np.searchsorted(states, np.concatenate([sources, targets[inner]]))
    signs, columns = np.repeat([1.0, -1.0], [total, len(inner)]), np.concatenate([np.arange(total), inner])
    return cells, sparse.coo_array((signs, (rows, columns)), (len(states), total + 1)), 1.0 * (states % starts[-1] == 0)
