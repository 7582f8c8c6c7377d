"""The prefix tree, and right completion by union-find.

Node 0 is the empty word, and every other node doubles as the edge that enters it. The edges that leave a class form a
digital search tree on their symbols, so a node costs three links whatever the alphabet.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algebra import LimitError
from instantiations.regular.automata.compiled import kernel, signed, subroutine
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import Words
from instantiations.regular.completion.facts import ACCEPT, APART, REJECT, SAME, Data, Facts, undistinguished_states
from instantiations.regular.completion.sketch import Sketch

MAX_SYMBOLS = 500_000_000
BY_PARENTS = -1  # the reason for a union that no example asked for directly


class PrefixTree(NamedTuple):
    """The prefixes of some words. A parent has a lower number than its children."""

    parent: np.ndarray  # of each node
    symbol: np.ndarray  # of each node
    node: np.ndarray  # of each word
    visited: np.ndarray  # the node after each step of the words, if that was asked for
    links: np.ndarray

    @classmethod
    def of(cls, words: Words, steps: bool = False) -> PrefixTree:
        if len(words.codes) > MAX_SYMBOLS:
            raise LimitError(f"the examples have {len(words.codes):,} symbols in all, over {MAX_SYMBOLS:,}")
        room, node = len(words.codes) + 1, np.empty(len(words), np.int32)
        links, parent, symbol = np.zeros(3 * room, np.int32), np.zeros(room, np.int32), np.zeros(room, np.int32)
        visited = np.empty(len(words.codes) if steps else 0, np.int32)
        size = _grow_tree(words.codes, words.offsets, links, parent, symbol, node, visited)
        return cls(parent[:size], symbol[:size], node, visited, links)

    def sketch(
        self, alphabet: Sequence[str], label: np.ndarray, marks: np.ndarray, output: np.ndarray | None = None
    ) -> Sketch:
        """The tree with a label for each node. A state's weight is the sum of the `marks` in its subtree.

        `output` labels the edge into each node.
        """
        state, weight = _preorder(self.parent), marks.astype(np.int32)
        _add_upwards(self.parent, weight)
        node = np.empty_like(state)
        node[state] = np.arange(len(state))
        edges = state[self.parent[node[1:]]], self.symbol[node[1:]], np.arange(1, len(node), dtype=np.int32)
        tree = Sketch(alphabet, label[node].astype(np.int32), weight[node], *edges)
        return tree if output is None else replace(tree, output=output[node[1:]].astype(np.int32))


@dataclass(frozen=True, eq=False)
class Completion:
    """The least right congruence on the prefixes of all the words that holds the `equiv` pairs."""

    facts: Facts
    parent: np.ndarray  # of each node
    symbol: np.ndarray  # of each node
    node: np.ndarray  # of each word
    state: np.ndarray  # of each node: its class, with 0 for that of the empty word
    edges: np.ndarray  # one node for each transition between classes
    unions: np.ndarray  # rows of two nodes and a reason: a place in `facts.equated()`, or BY_PARENTS

    @classmethod
    def of(cls, facts: Facts) -> Completion:
        parent, symbol, node, _, links = PrefixTree.of(facts.words)
        size, leader = len(parent), np.arange(len(parent), dtype=np.int32)
        left, right = facts.equated()
        if not len(left):
            return cls(facts, parent, symbol, node, _preorder(parent), leader[1:], np.zeros((0, 3), np.int32))
        unions, pending = np.empty((size, 3), np.int32), np.empty((size + 1, 2), np.int32)
        bulk, kept = np.bincount(parent[1:], minlength=size).astype(np.int32) + 1, np.ones(size, bool)
        count = _unite(node[left], node[right], links, symbol, leader, bulk, kept, pending, unions)
        number = (leader == np.arange(size)).cumsum(dtype=np.int32) - 1
        state, start = number[leader], number[leader[0]]
        state = np.where(state == start, 0, np.where(state == 0, start, state)).astype(np.int32)
        return cls(facts, parent, symbol, node, state, np.flatnonzero(kept[1:]) + 1, unions[:count])

    def below(self, words: np.ndarray) -> np.ndarray:
        """For each node, how many distinct ones of these words it is a prefix of."""
        counts = np.zeros(len(self.parent), np.int32)
        counts[self.node[words]] = 1
        _add_upwards(self.parent, counts)
        return counts

    @cached_property
    def sketch(self) -> Sketch:
        """The classes with all that the examples say of them. Where labels clash, the class rejects."""
        facts, ends = self.facts, self.state[self.node]
        label, apart = np.zeros(self.state.max() + 1, np.int32), facts.words_in(APART)
        for kind in (ACCEPT, REJECT):
            label[ends[facts.words_in(kind)]] = kind
        weight = np.bincount(self.state, self.below(facts.words_in(ACCEPT, REJECT))).astype(np.int64)
        edges = self.state[self.parent[self.edges]], self.symbol[self.edges], self.state[self.edges]
        return Sketch(facts.words.alphabet, label, weight, *edges, ends[apart], facts.fact_of[apart])

    def automaton(self) -> DFA:
        """The classes that the positive examples reach. Negative examples play no part."""
        reached, accepting = np.zeros((2, self.state.max() + 1), bool)
        reached[0] = reached[self.state[self.below(self.facts.words_in(ACCEPT, SAME)) > 0]] = True
        accepting[self.state[self.node[self.facts.words_in(ACCEPT)]]] = True
        number, edges = reached.cumsum() - 1, self.edges[reached[self.state[self.edges]]]
        source, target = number[self.state[self.parent[edges]]], number[self.state[edges]]
        return DFA.from_arrays(self.facts.words.alphabet, accepting[reached], source, self.symbol[edges], target)

    def settles(self, minimal: DFA) -> bool:
        """Whether the examples leave nothing to generalise, if `minimal` is `automaton()` minimised and fits them.

        That is so if `not equiv` tells all its states apart, or if `equiv` alone spells out all of it.
        """
        if undistinguished_states(self.facts, minimal.run(self.facts.words), minimal.states) is None:
            return True
        spelled = np.unique(self.state[self.below(self.facts.words_in(SAME)) > 0])
        return len(spelled) == minimal.states == self.automaton().states


def right_completion(examples: Data) -> DFA:
    """The automaton whose states are the classes of the right completion, neither minimised nor checked.

    Args:
        examples: Examples of `accept`, `equiv` and their negations. The negative ones play no part.

    >>> from instantiations.regular import sufficient_examples
    >>> right_completion(sufficient_examples("(a|b)*abb")).states
    4
    """
    return Completion.of(Facts.of(examples)).automaton()


def _preorder(parent: np.ndarray) -> np.ndarray:
    """Numbers under which each subtree lies together in memory, where folds will read it."""
    number = np.ones(len(parent), np.int32)
    _add_upwards(parent, number)
    _number_downwards(parent, number, np.ones(len(parent), np.int32))
    return number


@kernel
def _number_downwards(parent: np.ndarray, sizes: np.ndarray, free: np.ndarray) -> None:
    sizes[0] = 0
    for node in range(1, len(parent)):
        number = free[parent[node]]
        free[parent[node]] += sizes[node]
        sizes[node], free[node] = number, number + 1


@subroutine
def _link(links: np.ndarray, symbol: np.ndarray, owner: int, code: int) -> int:
    """The place in `links` that holds the owner's edge on this symbol, or would."""
    place, bits = 3 * owner, code
    while links[place] and symbol[links[place]] != code:
        place = 3 * links[place] + 1 + (bits & 1)
        bits >>= 1
    return place


@kernel
def _grow_tree(
    codes: np.ndarray,
    offsets: np.ndarray,
    links: np.ndarray,
    parent: np.ndarray,
    symbol: np.ndarray,
    ends: np.ndarray,
    visited: np.ndarray,
) -> int:
    size = 1
    for word in range(len(ends)):
        node = 0
        for position in range(offsets[word], offsets[word + 1]):
            place = _link(links, symbol, signed(node), codes[position])
            if not links[place]:
                links[place], parent[size], symbol[size] = size, node, codes[position]
                size += 1
            node = links[place]
            if len(visited):
                visited[position] = node
        ends[word] = node
    return size


@kernel
def _add_upwards(parent: np.ndarray, counts: np.ndarray) -> None:
    for node in range(len(parent) - 1, 0, -1):
        counts[parent[node]] += counts[node]


@subroutine
def _find(leader: np.ndarray, node: int) -> int:
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


@kernel
def _unite(
    left: np.ndarray,
    right: np.ndarray,
    links: np.ndarray,
    symbol: np.ndarray,
    leader: np.ndarray,
    bulk: np.ndarray,
    kept: np.ndarray,
    pending: np.ndarray,
    unions: np.ndarray,
) -> int:
    """Join each pair and all that follows. The lighter class hands its edges to the heavier."""
    count = 0
    for pair in range(len(left)):
        pending[0, 0], pending[0, 1], waiting, reason = left[pair], right[pair], 1, pair
        while waiting:
            waiting -= 1
            one, other = pending[waiting, 0], pending[waiting, 1]
            heavy, light = _find(leader, one), _find(leader, other)
            if heavy == light:
                continue
            unions[count, 0], unions[count, 1], unions[count, 2] = one, other, reason
            count, reason = count + 1, BY_PARENTS
            if bulk[heavy] < bulk[light]:
                heavy, light = light, heavy
            leader[light] = heavy
            bulk[heavy] += bulk[light]
            while links[3 * light]:
                edge = _remove_leaf(links, light)
                place = _link(links, symbol, heavy, symbol[edge])
                if links[place]:
                    pending[waiting, 0], pending[waiting, 1], kept[edge] = links[place], edge, False
                    waiting += 1
                else:
                    links[place] = edge
    for node in range(len(leader)):
        leader[node] = _find(leader, leader[node])
    return count


@subroutine
def _remove_leaf(links: np.ndarray, owner: int) -> int:
    """Remove a leaf from the owner's tree of edges."""
    place = 3 * owner
    while True:
        edge = links[place]
        if links[3 * edge + 1]:
            place = 3 * edge + 1
        elif links[3 * edge + 2]:
            place = 3 * edge + 2
        else:
            links[place] = 0
            return edge
