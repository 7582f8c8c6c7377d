"""The paths of a diagram that end in one value, as steps of a circuit.

Where a constraint forces most values, the paths run in long chains that repeat the same few patterns. Neighbouring
layers are then read as one block, whose patterns are multiplied out once.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from algebra.arrays.codes import distinct_rows, spread
from algebra.engine.probability.circuit import ONE

AddStep = Callable[[int, int, np.ndarray], int]  # (left register, right register, triples) -> the new register


class _Block(NamedTuple):
    register: int  # a cell for each pattern
    edges: np.ndarray  # rows: the state before, the pattern, and the state after; sorted by the first


def accepted_weight(
    transitions: Sequence[np.ndarray], accepting: np.ndarray, registers: Sequence[int], add_step: AddStep
) -> int:
    """A register whose one cell is the weight of the paths that end in the one accepting state."""
    blocks = [_Block(*pair) for pair in zip(registers, _useful_edges(transitions, accepting), strict=True)]
    while len(merged := _merged_neighbours(blocks, add_step)) < len(blocks):
        blocks = merged
    state = ONE
    for block in blocks:
        state = add_step(state, block.register, block.edges)
    return state


def _useful_edges(transitions: Sequence[np.ndarray], alive: np.ndarray) -> list[np.ndarray]:
    layers = []
    for table in reversed(transitions):
        before, value = np.nonzero(alive[table])
        after = (alive.cumsum() - 1)[table[before, value]]
        alive = alive[table].any(axis=1)
        layers.append(np.array([(alive.cumsum() - 1)[before], value, after]))
    return layers[::-1]


def _merged_neighbours(blocks: Sequence[_Block], add_step: AddStep) -> list[_Block]:
    """One pass, in which each block is merged with the next if that saves products."""
    result, place = [], 0
    while place < len(blocks):
        merged = _merged(blocks[place], blocks[place + 1], add_step) if place + 1 < len(blocks) else None
        result.append(merged or blocks[place])
        place += 2 if merged else 1
    return result


def _merged(first: _Block, second: _Block, add_step: AddStep) -> _Block | None:
    apart = first.edges.shape[1] + second.edges.shape[1]
    leaving = np.bincount(second.edges[0])
    if leaving[first.edges[2]].sum() >= apart:
        return None
    left, offset = spread(leaving[first.edges[2]])
    right = (leaving.cumsum() - leaving)[first.edges[2, left]] + offset
    halves = [first.edges[1, left], second.edges[1, right]]
    samples, pattern = distinct_rows(halves, len(left))
    if len(left) + len(samples) >= apart:
        return None
    products = np.array([halves[0][samples], halves[1][samples], np.arange(len(samples))])
    register = add_step(first.register, second.register, products)
    return _Block(register, np.array([first.edges[0, left], pattern, second.edges[2, right]]))
