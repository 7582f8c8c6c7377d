"""Depth-first search over the entries of a circuit. It can be paused, so that its caller keeps the time."""

import numpy as np

from algebra.families.table.circuit import ENTRY, LOOKUP
from algebra.families.table.propagation import (
    BACKTRACK,
    BITS,
    BOUND,
    CODES,
    COST_TRAIL,
    COSTS,
    CULPRIT,
    DEPTH,
    FIRST,
    KIND,
    LEFT,
    RANDOM,
    RIGHT,
    TABLE,
    TRAIL,
    WIDEST,
    WORK,
    decide,
    first_code,
    inlined,
    kernel,
    next_code,
    propagate,
    set_cost,
    subroutine,
    undo,
)

FOUND, EXHAUSTED, PAUSED = range(3)
_WINDOW = 1024  # entries compared for one choice, so that a pass over a large table takes linear time
_BLAMED = 16  # nodes below a conflict


@inlined
def _random(registers: np.ndarray) -> float:
    registers[RANDOM] = registers[RANDOM] * 48271 % 2147483647
    return registers[RANDOM] / 2147483647


@subroutine
def _pick_entry(nodes: np.ndarray, state: tuple, entries: np.ndarray, weights: np.ndarray, unit: float) -> int:
    """The entry to branch on: in many conflicts, with few codes left and a clear favourite. 0 if all are fixed."""
    bits, costs, registers = state[0], state[1], state[6]
    while registers[FIRST] < len(entries) and bits[nodes[entries[registers[FIRST]], BITS]] == 1:
        registers[FIRST] += 1
    best, best_score = 0, -1.0
    for entry in entries[registers[FIRST] : registers[FIRST] + _WINDOW]:
        at, left = nodes[entry, COSTS], bits[nodes[entry, BITS]]
        registers[WORK] += 1
        if left == 1:
            continue
        rivals = float(left)
        if costs[at + 1] > costs[at]:
            rivals, code = 0.0, first_code(nodes, bits, entry)
            registers[WORK] += 2 * left
            while code >= 0:
                rivals += 1 / (1 + (costs[at + 2 + code] - costs[at]) / unit) ** 3
                code = next_code(bits, nodes[entry, BITS], code + 1, nodes[entry, CODES])
        score = weights[entry] / (rivals - 0.999) * (1 + 0.1 * _random(registers))
        if score > best_score:
            best, best_score = entry, score
    return best


@subroutine
def _pick_code(nodes: np.ndarray, state: tuple, entry: int) -> int:
    """One of the entry's cheapest codes, at random."""
    bits, costs, at = state[0], state[1], nodes[entry, COSTS]
    best, best_score, code = -1, -1.0, first_code(nodes, bits, entry)
    while code >= 0:
        if costs[at + 1] == costs[at] or costs[at + 2 + code] == costs[at]:
            score = _random(state[6])
            if score > best_score:
                best, best_score = code, score
        code = next_code(bits, nodes[entry, BITS], code + 1, nodes[entry, CODES])
    return best


@subroutine
def _blame(net: tuple, state: tuple, weights: np.ndarray) -> None:
    """Add weight to the entries below the node that failed. The queue is empty, and serves as the list of nodes."""
    nodes, lists, _ = net
    bits, below, length = state[0], state[5], 1
    below[0] = state[6][CULPRIT]
    for place in range(_BLAMED):
        if place == length:
            break
        node = below[place]
        a, b = nodes[node, LEFT], nodes[node, RIGHT]
        if nodes[node, KIND] == ENTRY:
            weights[node] += 1
            continue
        below[length], below[length + 1] = a, b
        length += 2
        if nodes[node, KIND] == LOOKUP and bits[nodes[a, BITS]] * bits[nodes[b, BITS]] == 1:
            row = first_code(nodes, bits, a) * nodes[b, CODES] + first_code(nodes, bits, b)
            weights[lists[nodes[node, TABLE] + row]] += 1


@kernel
def advance(
    net: tuple, state: tuple, memory: tuple, entries: np.ndarray, part: np.ndarray, limit: float, work: int
) -> int:
    """Go on to the next assignment of `entries` that costs at most `limit`, or until the work done reaches `work`."""
    levels, weights, unit = memory
    costs, registers = state[1], state[6]
    possible, registers[BACKTRACK] = not registers[BACKTRACK], 0
    while True:
        if possible and not propagate(net, state, part, limit):
            possible = False
            _blame(net, state, weights)
        if possible and registers[WORK] >= work:
            return PAUSED
        if possible:
            entry = _pick_entry(net[0], state, entries, weights, unit)
            if not entry:
                registers[BACKTRACK] = 1
                return FOUND
            code, level = _pick_code(net[0], state, entry), levels[registers[DEPTH]]
            level[0], level[1], level[2] = entry, code, registers[FIRST]
            level[3], level[4] = registers[TRAIL], registers[COST_TRAIL]
            registers[DEPTH] += 1
            set_cost(state, BOUND, costs[BOUND])
            set_cost(state, WIDEST, costs[WIDEST])
        elif registers[DEPTH] == 0:
            registers[BACKTRACK] = 1
            return EXHAUSTED
        else:
            registers[DEPTH] -= 1
            level = levels[registers[DEPTH]]
            entry, code, registers[FIRST] = level[0], level[1], level[2]
            undo(state, level[3], level[4])
        possible = decide(net, state, entry, code, possible)


@kernel
def impose(net: tuple, state: tuple, nodes: np.ndarray, codes: np.ndarray, keep: bool) -> bool:
    """Give each node its code, or take that away. `propagate` must follow, whatever the answer."""
    possible = True
    for place in range(len(nodes)):
        possible = possible and decide(net, state, nodes[place], codes[place], keep)
    return possible


@kernel
def read(nodes: np.ndarray, bits: np.ndarray, wanted: np.ndarray, codes: np.ndarray) -> None:
    for place in range(len(wanted)):
        codes[place] = first_code(nodes, bits, wanted[place])
