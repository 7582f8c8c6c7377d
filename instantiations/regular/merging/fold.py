"""The red-blue fold, with an undo log.

Red states are settled and pairwise distinct. A blue state is any other that a red one leads to; it is named by a slot,
the place in `nodes` of such a transition. A decision promotes a blue state to red, or folds it into a red one.

A symbol is spelled in bits, with unlabelled nodes in between, so each node has two children whatever the alphabet. A
node is an offset into `nodes`, where it has those children (0 for none), its flags and its weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uintp

from algebra import LimitError
from instantiations.regular.automata.compiled import kernel, narrow, signed
from instantiations.regular.completion.sketch import Sketch

MAX_NODES = (1 << 27) - 2  # what the flags can point to
FLAGS, WEIGHT = 2, 3  # the cells of a node after its children
LABEL, RED, APART, GONE = 3, 4, 8, 16  # the flags; a node that is gone keeps its heir in the higher bits
ENTRY = 6  # the log's cells for a pair: the heir, the node that goes, the heir's children, and both nodes' flags
TOP, REDS, DEPTH, WORK = range(4)  # the counters: cells in the log, red states, decisions, and pairs ever visited
PROMOTE = FAILED = -1


class Fold(NamedTuple):
    nodes: np.ndarray
    log: np.ndarray
    stack: np.ndarray
    counters: np.ndarray
    reds: np.ndarray
    trail: np.ndarray  # for each decision: its slot, its choice, and TOP and REDS before it
    blues: np.ndarray  # the slots that `list_blues` found, and its scratch space
    worth: np.ndarray  # the evidence of two equal labels, by label
    rings: np.ndarray  # rows that list each node's `not equiv` groups: see `_share_group`
    bits: int
    tree: bool  # whether it began as one


def start(sketch: Sketch, worth: tuple[int, int] = (1, 1)) -> Fold:
    """A fold in which only the start state is red."""
    bits = max(len(sketch.alphabet) - 1, 1).bit_length()
    keys = sketch.source.astype(np.int64) << bits | sketch.symbol
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    size = sketch.states + 1 + sum(np.count_nonzero(np.diff(keys >> low, prepend=-1)) for low in range(1, bits))
    if size > MAX_NODES:
        raise LimitError(f"state merging would need {size:,} nodes for these examples, over {MAX_NODES:,}")
    nodes, used = np.zeros((size, 4), np.uint32), sketch.states + 1
    nodes[1:used, FLAGS], nodes[1:used, WEIGHT] = sketch.label, sketch.weight
    nodes[sketch.apart + 1, FLAGS] |= APART
    nodes[1, FLAGS] |= RED
    owner = (keys >> bits) + 1
    for low in range(bits - 1, 0, -1):
        inner = used - 1 + (np.diff(keys >> low, prepend=-1) != 0).cumsum()
        nodes[owner, keys >> low & 1] = 4 * inner
        owner, used = inner, inner.max(initial=used - 1) + 1
    nodes[owner, keys & 1] = 4 * (sketch.target[order] + 1)
    reds, decisions = np.empty(sketch.states, np.uint32), len(keys) + 1
    reds[0] = 4
    return Fold(
        nodes.ravel(),
        np.empty(ENTRY * (size + decisions), np.uint32),
        np.empty(2 * size + 4, np.uint32),
        np.array([0, 1, 0, 0]),
        reds,
        np.empty((decisions, 4), np.int64),
        np.empty((2, decisions + 1), np.uint32),
        np.array([0, *worth, 0]),
        _rings(sketch),
        bits,
        len(keys) < sketch.states,
    )


def _rings(sketch: Sketch) -> np.ndarray:
    if not len(sketch.apart):
        return np.zeros((4, 0), np.int32)
    order, group = np.argsort(sketch.apart, kind="stable"), np.unique(sketch.group, return_inverse=True)[1]
    states, first, count = np.unique(sketch.apart[order], return_index=True, return_counts=True)
    rings = np.zeros((4, max(sketch.states + 1, len(order))), np.int32)
    rings[_ENTRY_OF, states + 1], rings[_GROUP, : len(order)] = first, group[order]
    rings[_NEXT, : len(order)] = np.arange(1, len(order) + 1)
    rings[_NEXT, first + count - 1] = first
    return rings


def finish(fold: Fold, sketch: Sketch) -> Sketch:
    """What a fold has made of `sketch`. The red states come first."""
    others = np.flatnonzero(fold.nodes[4 + FLAGS :: 4][: sketch.states] & (RED | GONE) == 0)
    kept = np.append(fold.reds[: fold.counters[REDS]], 4 * (others + 1))
    number = np.zeros(sketch.states + 1, np.int32)
    number[kept // 4] = np.arange(len(kept))
    at, keys = kept, np.arange(len(kept))
    for _ in range(fold.bits):
        children = fold.nodes[at[:, None] + np.arange(2)]
        at, keys = _heirs(fold, children[children > 0]), (2 * keys[:, None] + np.arange(2))[children > 0]
    edges = keys >> fold.bits, keys & ((1 << fold.bits) - 1), number[at // 4]
    source, symbol, target = (column.astype(np.int32) for column in edges)
    label, apart = (fold.nodes[kept + FLAGS] & LABEL).astype(np.int8), number[_heirs(fold, 4 * (sketch.apart + 1)) // 4]
    return Sketch(sketch.alphabet, label, fold.nodes[kept + WEIGHT], source, symbol, target, apart, sketch.group)


def _heirs(fold: Fold, nodes: np.ndarray) -> np.ndarray:
    while (gone := (flags := fold.nodes[nodes + FLAGS]) & GONE > 0).any():
        nodes = np.where(gone, flags >> 5 << 2, nodes)
    return nodes


@kernel
def heir(nodes: np.ndarray, node: int) -> int:
    """The node itself, or the one that it was folded into."""
    found = signed(node)
    while nodes[found + FLAGS] & GONE:
        found = signed(nodes[found + FLAGS] >> 5 << 2)
    return found


@kernel
def list_blues(fold: Fold) -> int:
    """Put the blue states' slots in `blues[0]`, in order of red state and then symbol, and count them."""
    nodes, blues, count = fold.nodes, fold.blues, fold.counters[REDS]
    for place in range(count):
        blues[fold.bits & 1, place] = fold.reds[place]
    for level in range(fold.bits - 1, -1, -1):
        row, found = level & 1, 0
        for place in range(count):
            for bit in range(2):
                slot = blues[1 - row, place] + bit
                child = heir(nodes, nodes[slot])
                blues[row, found] = child if level else slot
                found += (child != 0) & (nodes[child + FLAGS] & RED == 0)
        count = found
    return count


@kernel
def heaviest(fold: Fold, first: int, past: int) -> int:
    """The place in `blues[0, first:past]` of the state that the most labelled words pass through."""
    best, most = first, -1
    for place in range(first, past):
        weight = signed(fold.nodes[heir(fold.nodes, fold.nodes[fold.blues[0, place]]) + WEIGHT])
        if weight > most:
            best, most = place, weight
    return best


@kernel
def _remember(fold: Fold, node: int) -> None:
    """Log a node that is about to change outside a pair."""
    log, top = fold.log, fold.counters[TOP]
    log[top], log[top + 1], log[top + 5] = node, 0, 0
    for cell in range(3):
        log[top + 2 + cell] = fold.nodes[node + cell]
    fold.counters[TOP] = top + ENTRY


@kernel
def merge(fold: Fold, slot: int, choice: int) -> int:
    """Fold a blue state into red state number `choice`. Gives the evidence, or FAILED; either way `undo` reverts it.

    The loop pushes and links without branching, since the shape of a prefix tree cannot be predicted.
    """
    nodes, log, stack, worth = fold.nodes, fold.log, fold.stack, fold.worth
    _remember(fold, slot & -4)
    stack[0], stack[1], nodes[slot] = fold.reds[choice], nodes[slot], fold.reds[choice]
    top, depth, evidence = fold.counters[TOP], 2, 0
    while depth:
        depth -= 2
        stays, goes = stack[uintp(depth)], stack[uintp(depth + 1)]
        ours, theirs = nodes[stays + FLAGS], nodes[goes + FLAGS]
        if ours & GONE or theirs & (GONE | RED | APART) or stays == goes:  # only with `equiv` or `not equiv`
            stays, goes = narrow(heir(nodes, stays)), narrow(heir(nodes, goes))
            if stays == goes:
                continue
            if nodes[goes + FLAGS] & RED:
                stays, goes = goes, stays
            ours, theirs = nodes[stays + FLAGS], nodes[goes + FLAGS]
            if theirs & RED or (ours & theirs & APART and _share_group(fold.rings, stays, goes)):
                evidence = FAILED
                break
            if theirs & APART and (ours | theirs) & LABEL != LABEL:
                _splice(fold.rings, stays, goes, ours)
        if (ours | theirs) & LABEL == LABEL:
            evidence = FAILED
            break
        left, right, their_left, their_right = nodes[stays], nodes[stays + 1], nodes[goes], nodes[goes + 1]
        stack[uintp(depth)], stack[uintp(depth + 1)] = right, their_right
        depth += 2 * ((right != 0) & (their_right != 0))
        stack[uintp(depth)], stack[uintp(depth + 1)] = left, their_left
        depth += 2 * ((left != 0) & (their_left != 0))
        log[uintp(top)], log[uintp(top + 1)], log[uintp(top + 2)] = stays, goes, left
        log[uintp(top + 3)], log[uintp(top + 4)], log[uintp(top + 5)] = right, ours, theirs
        top += ENTRY
        evidence += worth[ours & theirs & LABEL]
        nodes[stays], nodes[stays + 1] = left | their_left * (left == 0), right | their_right * (right == 0)
        nodes[stays + FLAGS], nodes[goes + FLAGS] = ours | theirs, stays << 3 | GONE
        nodes[stays + WEIGHT] += nodes[goes + WEIGHT]
    fold.counters[WORK] += (top - fold.counters[TOP]) // ENTRY + 4
    fold.counters[TOP] = top
    return evidence


@kernel
def undo(fold: Fold, mark: int) -> None:
    """Go back to when the log had `mark` cells."""
    nodes, log, top = fold.nodes, fold.log, fold.counters[TOP]
    while top > mark:
        top -= ENTRY
        stays, goes, ours, theirs = log[uintp(top)], log[uintp(top + 1)], log[uintp(top + 4)], log[uintp(top + 5)]
        nodes[stays], nodes[stays + 1] = log[uintp(top + 2)], log[uintp(top + 3)]
        nodes[stays + FLAGS], nodes[goes + FLAGS] = ours, theirs
        nodes[stays + WEIGHT] -= nodes[goes + WEIGHT]
        if ours & theirs & APART:
            _splice(fold.rings, stays, goes, ours)
    fold.counters[TOP] = top


@kernel
def score(fold: Fold, slot: int, choice: int) -> int:
    """The evidence for a merge, or FAILED, with nothing changed."""
    mark = fold.counters[TOP]
    evidence = merge(fold, slot, choice)
    undo(fold, mark)
    return evidence


@kernel
def decide(fold: Fold, slot: int, choice: int) -> None:
    """Promote a blue state, or make a merge that is known to succeed."""
    counters, depth = fold.counters, fold.counters[DEPTH]
    fold.trail[depth, 0], fold.trail[depth, 1] = slot, choice
    fold.trail[depth, 2], fold.trail[depth, 3] = counters[TOP], counters[REDS]
    counters[DEPTH] += 1
    if choice == PROMOTE:
        blue = heir(fold.nodes, fold.nodes[slot])
        _remember(fold, blue)
        fold.nodes[blue + FLAGS] |= RED
        fold.reds[counters[REDS]] = blue
        counters[REDS] += 1
    else:
        merge(fold, slot, choice)


@kernel
def retract(fold: Fold, depth: int) -> None:
    """Keep only the first `depth` decisions."""
    if depth < fold.counters[DEPTH]:
        undo(fold, fold.trail[depth, 2])
        fold.counters[REDS], fold.counters[DEPTH] = fold.trail[depth, 3], depth


_ENTRY_OF, _NEXT, _GROUP, _SEEN = range(4)


@kernel
def _share_group(rings: np.ndarray, one: int, other: int) -> bool:
    """Each node with the flag APART has an entry in a ring, and the ring has an entry for each of its groups."""
    shared = False
    for node, seen in ((one, 1), (other, -1), (one, 0)):  # mark, look, and clear
        first = entry = rings[_ENTRY_OF, node >> 2]
        while True:
            if seen >= 0:
                rings[_SEEN, rings[_GROUP, entry]] = seen
            elif rings[_SEEN, rings[_GROUP, entry]]:
                shared = True
            entry = rings[_NEXT, entry]
            if entry == first:
                break
    return shared


@kernel
def _splice(rings: np.ndarray, stays: int, goes: int, flags: int) -> None:
    """Join the rings of two nodes. Doing it again parts them."""
    ours, theirs = rings[_ENTRY_OF, stays >> 2], rings[_ENTRY_OF, goes >> 2]
    if flags & APART:
        rings[_NEXT, ours], rings[_NEXT, theirs] = rings[_NEXT, theirs], rings[_NEXT, ours]
    else:
        rings[_ENTRY_OF, stays >> 2] = theirs


@kernel
def follow(fold: Fold, path: np.ndarray) -> None:
    """Bring the fold to the end of a path, keeping the decisions that it has in common with it."""
    shared, depth = 0, min(fold.counters[DEPTH], len(path))
    while shared < depth and fold.trail[shared, 0] == path[shared, 0] and fold.trail[shared, 1] == path[shared, 1]:
        shared += 1
    retract(fold, shared)
    for step in range(shared, len(path)):
        decide(fold, signed(path[step, 0]), signed(path[step, 1]))
