"""Comparing two random values in time that is linear in their number, where a table would be quadratic."""

from collections.abc import Sequence

import numpy as np

from algebra.arrays.keys import hashable
from algebra.arrays.operators import Operator
from algebra.engine.probability.circuit import ONE, Circuit
from algebra.syntax.connectives import equal


def common_ranks(operator: Operator, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each value's rank among those of both sides, if the operator only compares its arguments with each other."""
    values = [*left.tolist(), *right.tolist()]
    kinds = set(map(type, values))
    if not kinds <= {bool, int, str} and any(type(value) is float and value != value for value in values):
        return None
    if (kinds <= {bool, int, float} or kinds == {str}) and operator.choices_by_order:
        ordered = sorted(set(values))
    elif operator.symbol == equal and kinds <= {bool, int, float, str, tuple, type(None)}:
        values = list(map(hashable, values))
        ordered = list(dict.fromkeys(values))  # any order will do
    else:
        return None
    rank_of = {value: rank for rank, value in enumerate(ordered)}
    ranks = np.fromiter(map(rank_of.__getitem__, values), np.int64, len(values))
    return ranks[: len(left)], ranks[len(left) :]


def one_pair_of_each_kind(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of below (0), equal (1) and above (2) occur between two sides' ranks, and for each a pair of places."""
    _, *equals = np.intersect1d(ours, theirs, return_indices=True)
    extremes = [(ours.argmin(), theirs.argmax()), (ours.argmax(), theirs.argmin())]
    pairs = np.concatenate([np.array(extremes), np.column_stack(equals)[:1]])
    kinds, first = np.unique(np.sign(ours[pairs[:, 0]] - theirs[pairs[:, 1]]) + 1, return_index=True)
    return kinds, pairs[first]


def chosen_pairs(choices: Sequence[int | None], ranks: Sequence[np.ndarray], size: int) -> np.ndarray:
    """The outcomes of an operator such as `max`, one for each kind of order and each value that it then returns.

    Each column has a pair of places that gives the outcome, and then the two cells of the sides' `below_at_above`
    whose product is its weight. No side may have a rank twice.
    """
    _, *equals = np.intersect1d(ranks[0], ranks[1], return_indices=True)
    parts = [np.array([*equals, *[size + ranks[0][equals[0]]] * 2])]
    for kind in (0, 2):
        side = choices[kind] or 0  # a constant may be counted by either side
        ours, theirs = ranks[side], ranks[1 - side]
        is_less = (kind == 0) == (side == 0)
        places = np.flatnonzero(ours < theirs.max() if is_less else ours > theirs.min())
        pair = [places, np.full(len(places), theirs.argmax() if is_less else theirs.argmin())]
        cells = [size + ours[places], 2 * size * is_less + ours[places]]
        parts.append(np.array([pair[side], pair[1 - side], cells[side], cells[1 - side]]))
    return np.concatenate(parts, axis=1)


def below_at_above(circuit: Circuit, register: int, ranks: np.ndarray, size: int) -> int:
    """A register with the weight below each of `size` ranks, then the weight at each, then the weight above each.

    The sums run up a binary tree and down again. Nothing is subtracted, so tails stay exact and any semiring works.
    """
    if len(ranks) != size or (ranks != np.arange(size)).any():
        register = _add(circuit, [register], np.arange(len(ranks)), ranks, size)
    levels = [register]
    while (width := circuit.sizes[levels[-1]]) > 1:
        levels.append(_add(circuit, levels[-1:], np.arange(width), np.arange(width) // 2, (width + 1) // 2))
    sides = []
    for direction in (-1, 1):
        beyond = _add(circuit, [levels[-1]], np.arange(0), np.arange(0), 1)  # nothing lies beyond the root
        for level in reversed(levels[:-1]):
            # What lies beyond a block is what lies beyond its parent, and its sibling if that is on this side.
            blocks = np.arange(width := circuit.sizes[level])
            beside = blocks[(blocks + direction == blocks ^ 1) & (blocks ^ 1 < width)]
            sources, targets = np.append(width + blocks // 2, beside ^ 1), np.append(blocks, beside)
            beyond = _add(circuit, [level, beyond], sources, targets, width)
        sides.append(beyond)
    return circuit.join([sides[0], register, sides[1]])


def _add(circuit: Circuit, registers: list[int], sources: np.ndarray, targets: np.ndarray, size: int) -> int:
    return circuit.step("running sums", circuit.join(registers), ONE, np.array([sources, 0 * sources, targets]), size)
