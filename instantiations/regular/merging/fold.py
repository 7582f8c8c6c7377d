"""The red-blue fold, with an undo log.

Red states are settled and pairwise distinct. A blue state is any other that a red one leads to; it is named by a slot,
the place in `nodes` of such a transition. A decision promotes a blue state to red, or folds it into a red one.

A symbol is spelled in bits, with further nodes in between, so each node has two children whatever the alphabet. A node
is an offset into `nodes`, where it has those children (0 for none), its flags and its weight. What a label means, and
what two are worth together, is up to the rule of `evidence`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy import int32, uintp

from instantiations.regular.automata.compiled import flag, inlined, kernel, narrow, signed, subroutine
from instantiations.regular.merging.evidence import BIT, COUNTS, EQUAL, VOTES

FLAGS, WEIGHT = 2, 3  # the cells of a node after its children
RED, APART, GONE = 1, 2, 4  # the flags
LABEL = 3  # The bits from this one on hold a node's label or, once it is gone, its heir.
ENTRY = 6  # the log's cells for a pair: the heir, the node that goes, the heir's children, and both nodes' flags
TOP, REDS, DEPTH, WORK = range(4)  # the counters: cells in the log, red states, decisions, and pairs ever visited
PROMOTE = -1
FAILED = -(1 << 30)

_VETO = 7  # A right merge is refused about once in 2 ** _VETO trials.
_DETAIL = 6  # A trial with counts skips the nodes that under 2 ** -_DETAIL of the blue state's traces reach.
_ENTRY_OF, _NEXT, _GROUP, _SEEN = range(4)  # the rows of `Fold.rings`


class Fold(NamedTuple):
    nodes: np.ndarray
    log: np.ndarray
    stack: np.ndarray
    counters: np.ndarray
    reds: np.ndarray
    trail: np.ndarray  # for each decision: its slot, its choice, and TOP and REDS before it
    blues: np.ndarray  # the slots that `list_blues` found, and its scratch space
    table: np.ndarray  # of the evidence
    rings: np.ndarray  # rows that list each node's `not equiv` groups: see `_share_group`
    rule: int  # of the evidence
    bits: int  # Symbol s is spelled as `(s | prefix) << shift`, in so many bits.
    prefix: int
    shift: int
    tree: bool  # whether it began as one


def group_rings(states: int, apart: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The `rings` of a fold in which the states `apart[i]` that share a `group[i]` may not be merged."""
    if not len(apart):
        return np.zeros((4, 0), np.int32)
    order, group = np.argsort(apart, kind="stable"), np.unique(group, return_inverse=True)[1]
    members, first, count = np.unique(apart[order], return_index=True, return_counts=True)
    rings = np.zeros((4, max(states + 1, len(order))), np.int32)
    rings[_ENTRY_OF, members + 1], rings[_GROUP, : len(order)] = first, group[order]
    rings[_NEXT, : len(order)] = np.arange(1, len(order) + 1)
    rings[_NEXT, first + count - 1] = first
    return rings


@subroutine
def heir(nodes: np.ndarray, node: int) -> int:
    """The node itself, or the one that it was folded into."""
    found = signed(node)
    while nodes[found + FLAGS] & GONE:
        found = signed(nodes[found + FLAGS] >> LABEL << 2)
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


@subroutine
def heaviest(fold: Fold, first: int, past: int) -> int:
    """The place in `blues[0, first:past]` of the state that the most labelled words pass through."""
    best, most = first, -1
    for place in range(first, past):
        weight = signed(fold.nodes[heir(fold.nodes, fold.nodes[fold.blues[0, place]]) + WEIGHT])
        if weight > most:
            best, most = place, weight
    return best


@subroutine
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


@subroutine
def _splice(rings: np.ndarray, stays: int, goes: int, flags: int) -> None:
    """Join the rings of two nodes. Doing it again parts them."""
    ours, theirs = rings[_ENTRY_OF, stays >> 2], rings[_ENTRY_OF, goes >> 2]
    if flags & APART:
        rings[_NEXT, ours], rings[_NEXT, theirs] = rings[_NEXT, theirs], rings[_NEXT, ours]
    else:
        rings[_ENTRY_OF, stays >> 2] = theirs


@subroutine
def _remember(fold: Fold, node: int) -> None:
    """Log a node that is about to change outside a pair."""
    log, top = fold.log, fold.counters[TOP]
    log[top], log[top + 1], log[top + 5] = node, 0, 0
    for cell in range(3):
        log[top + 2 + cell] = fold.nodes[node + cell]
    fold.counters[TOP] = top + ENTRY


@inlined
def _clash(ours: int, theirs: int) -> bool:
    """Whether two nodes' flags hold different labels."""
    one, other = ours >> LABEL, theirs >> LABEL
    return (one != other) & (one != 0) & (other != 0)


@inlined
def _votes_gain(table: np.ndarray, ours: int, theirs: int) -> int:
    one, other, zero = int32(ours) >> LABEL, int32(theirs) >> LABEL, len(table) >> 1
    return table[uintp(zero + one + other)] - table[uintp(zero + one)] - table[uintp(zero + other)]


@inlined
def _marginal(table: np.ndarray, left: int, total: int) -> int:
    """The log probability that `left` of so many traces take the left branch, in a given order."""
    return table[uintp(2 * left)] + table[uintp(2 * (total - left))] - table[uintp(2 * total + 1)]


@inlined
def _counts_gain(table: np.ndarray, ours: int, our_total: int, theirs: int, their_total: int) -> int:
    one, other = signed(ours) >> LABEL, signed(theirs) >> LABEL
    apart = _marginal(table, one, our_total) + _marginal(table, other, their_total)
    return _marginal(table, one + other, our_total + their_total) - apart


@inlined
def _fold(fold: Fold, slot: int, choice: int, trial: bool, rule: int) -> int:
    """The loop of `merge`. It pushes and links without branching, as the shape of a prefix tree cannot be predicted."""
    nodes, log, stack, table = fold.nodes, fold.log, fold.stack, fold.table
    peak, veto, lightest = 0, 1 << 60, 0
    if trial and rule != EQUAL:
        weight = signed(nodes[nodes[slot] + WEIGHT])
        veto, lightest = signed(BIT * (_VETO + math.log2(weight + 1))), weight >> _DETAIL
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
            if theirs & APART and not _clash(ours, theirs):
                _splice(fold.rings, stays, goes, ours)
        if rule == EQUAL:
            if _clash(ours, theirs):
                evidence = FAILED
                break
            evidence += table[uintp((ours & theirs) >> LABEL)]
            joined = narrow(ours | theirs)
        else:
            if rule == VOTES:
                evidence += _votes_gain(table, ours, theirs)
            elif rule == COUNTS:
                if nodes[goes + WEIGHT] < lightest:
                    continue
                evidence += _counts_gain(
                    table, ours, signed(nodes[stays + WEIGHT]), theirs, signed(nodes[goes + WEIGHT])
                )
            peak = max(peak, evidence)
            if peak - evidence > veto:
                evidence = FAILED
                break
            joined = narrow(ours + theirs)
        left, right, their_left, their_right = nodes[stays], nodes[stays + 1], nodes[goes], nodes[goes + 1]
        stack[uintp(depth)], stack[uintp(depth + 1)] = right, their_right
        depth += 2 * ((right != 0) & (their_right != 0))
        stack[uintp(depth)], stack[uintp(depth + 1)] = left, their_left
        depth += 2 * ((left != 0) & (their_left != 0))
        log[uintp(top)], log[uintp(top + 1)], log[uintp(top + 2)] = stays, goes, left
        log[uintp(top + 3)], log[uintp(top + 4)], log[uintp(top + 5)] = right, ours, theirs
        top += ENTRY
        nodes[stays], nodes[stays + 1] = left | their_left * (left == 0), right | their_right * (right == 0)
        nodes[stays + FLAGS], nodes[goes + FLAGS] = joined, stays << (LABEL - 2) | GONE
        nodes[stays + WEIGHT] += nodes[goes + WEIGHT]
    fold.counters[WORK] += (top - fold.counters[TOP]) // ENTRY + 4
    fold.counters[TOP] = top
    return evidence


@kernel
def merge(fold: Fold, slot: int, choice: int, trial: bool) -> int:
    """Fold a blue state into red state number `choice`. Gives the evidence, or FAILED; either way `undo` reverts it.

    Under the rules that forbid nothing, two distinct states may agree so often that the total speaks for merging them.
    So a `trial` fails as soon as any stretch of pairs speaks strongly against it, which is Page's CUSUM test.
    """
    if fold.rule == EQUAL:  # With a constant rule, the compiler drops the others from this copy of the loop.
        return _fold(fold, slot, choice, trial, signed(EQUAL))
    return _fold(fold, slot, choice, trial, fold.rule)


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


@subroutine
def score(fold: Fold, slot: int, choice: int) -> int:
    """The evidence for a merge, or FAILED, with nothing changed."""
    mark = fold.counters[TOP]
    evidence = merge(fold, slot, choice, flag(True))
    undo(fold, mark)
    return evidence


@kernel
def decide(fold: Fold, slot: int, choice: int) -> int:
    """Promote a blue state, or make a merge that is known to succeed. The result is the evidence."""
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
        return 0
    return merge(fold, slot, choice, flag(False))


@kernel
def retract(fold: Fold, depth: int) -> None:
    """Keep only the first `depth` decisions."""
    if depth < fold.counters[DEPTH]:
        undo(fold, fold.trail[depth, 2])
        fold.counters[REDS], fold.counters[DEPTH] = fold.trail[depth, 3], depth


@kernel
def follow(fold: Fold, path: np.ndarray) -> None:
    """Bring the fold to the end of a path, keeping the decisions that it has in common with it."""
    shared, depth = 0, min(fold.counters[DEPTH], len(path))
    while shared < depth and fold.trail[shared, 0] == path[shared, 0] and fold.trail[shared, 1] == path[shared, 1]:
        shared += 1
    retract(fold, shared)
    for step in range(shared, len(path)):
        decide(fold, signed(path[step, 0]), signed(path[step, 1]))
