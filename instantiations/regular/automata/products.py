"""Two automata run side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from algebra import LimitError
from instantiations.regular.automata.compiled import kernel
from instantiations.regular.automata.graphs import rows_of
from instantiations.regular.automata.words import Word, positions, spell

if TYPE_CHECKING:
    from instantiations.regular.automata.dfa import DFA

MAX_PAIRS = 2_000_000
_PAIRS_FULL, _EDGES_FULL = -1, -2

Rule = Callable[[bool, bool], bool]  # false of two rejections


def product(left: DFA, right: DFA, rule: Rule) -> tuple[Sequence[str], np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `DFA.from_arrays`."""
    alphabet, accepting, edges = _explored(left, right, rule, False)
    source, symbol, target = edges.T
    return alphabet, accepting, source, symbol, target


def first_word(left: DFA, right: DFA, rule: Rule) -> Word | None:
    """The first of the shortest words whose two verdicts satisfy the rule."""
    alphabet, accepting, entering = _explored(left, right, rule, True)
    if not accepting.any():
        return None
    pair, codes = accepting.argmax(), []
    while pair:
        pair, code, _ = entering[pair - 1]
        codes.append(code)
    return spell(codes[::-1], alphabet)


def _explored(left: DFA, right: DFA, rule: Rule, seeking: bool) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The joint alphabet, the verdict of each pair of states breadth first, and rows of source, symbol and target.

    `seeking` stops at a pair with a true verdict, and keeps only the transition that first enters each pair.
    """
    alphabet = sorted({*left.alphabet, *right.alphabet})
    sides = [  # each gains a last state, for the words that have left it
        (
            rows_of(dfa.source, dfa.states + 1),
            positions(dfa.alphabet, alphabet)[dfa.symbol],
            dfa.target,
            np.append(dfa.accepting, False).astype(np.int64),
        )
        for dfa in (left, right)
    ]
    verdicts = np.array([[rule(one, other) for other in (False, True)] for one in (False, True)])
    pair_room = edge_room = 1 << 10
    while True:
        pairs, edges = np.zeros((min(pair_room, MAX_PAIRS), 2), np.int32), np.empty((edge_room, 3), np.int32)
        slots = np.full(2 * pair_room, -1, np.int32)
        count, filled = _explore(sides[0], sides[1], verdicts, seeking, pairs, slots, edges)
        if count == _EDGES_FULL:
            edge_room *= 4
        elif count != _PAIRS_FULL:
            return alphabet, verdicts[sides[0][3][pairs[:count, 0]], sides[1][3][pairs[:count, 1]]], edges[:filled]
        elif pair_room < MAX_PAIRS:
            pair_room, edge_room = 4 * pair_room, max(edge_room, 16 * pair_room)
        else:
            raise LimitError(f"the product of the two automata has more than {MAX_PAIRS:,} states")


@kernel
def _explore(
    left: tuple,
    right: tuple,
    verdicts: np.ndarray,
    seeking: bool,
    pairs: np.ndarray,
    slots: np.ndarray,
    edges: np.ndarray,
) -> tuple[int, int]:
    """How many pairs and edges there are, or which lack room. `slots` is a hash table of the pairs' numbers."""
    (left_rows, left_symbol, left_target, left_final), (right_rows, right_symbol, right_target, right_final) = (
        left,
        right,
    )
    slots[0] = 0
    pair, count, filled = 0, 1, 0
    while pair < count:
        one, other = pairs[pair, 0], pairs[pair, 1]
        if seeking and verdicts[left_final[one], right_final[other]]:
            break
        i, i_end, j, j_end = left_rows[one], left_rows[one + 1], right_rows[other], right_rows[other + 1]
        while i < i_end or j < j_end:
            code = left_symbol[i] if j == j_end or (i < i_end and left_symbol[i] < right_symbol[j]) else right_symbol[j]
            one, other = len(left_final) - 1, len(right_final) - 1
            if i < i_end and left_symbol[i] == code:
                one, i = left_target[i], i + 1
            if j < j_end and right_symbol[j] == code:
                other, j = right_target[j], j + 1
            slot = ((one * len(right_final) + other) * 0x61C8864680B583EB >> 32) & (len(slots) - 1)
            while slots[slot] >= 0 and (pairs[slots[slot], 0] != one or pairs[slots[slot], 1] != other):
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < 0:
                if count == len(pairs):
                    return _PAIRS_FULL, 0
                pairs[count, 0], pairs[count, 1], slots[slot] = one, other, count
                count += 1
            elif seeking:
                continue
            if filled == len(edges):
                return _EDGES_FULL, 0
            edges[filled, 0], edges[filled, 1], edges[filled, 2] = pair, code, slots[slot]
            filled += 1
        pair += 1
    return count, filled
