"""Contradictory examples, and the chain that shows why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from algebra import Unsatisfiable
from instantiations.regular.automata.words import show
from instantiations.regular.completion.facts import ACCEPT, APART, REJECT, Facts, repeats
from instantiations.regular.completion.prefix_tree import BY_PARENTS, Completion

_SHOWN = 12  # links of a chain


class Contradiction(Unsatisfiable):
    """No automaton satisfies the examples.

    Args:
        reason: What clashes.
        chain: The number and the text of each example that takes part.
        places: What a message calls each of them.

    >>> from instantiations.regular import learn
    >>> try:
    ...     learn(["ab", "ab"], [1, 0])
    ... except Contradiction as error:
    ...     error.chain
    [(0, "accept 'ab'"), (1, "not accept 'ab'")]
    """

    def __init__(self, reason: str, chain: Sequence[tuple[int, str]], places: Sequence[str] | None = None) -> None:
        self.reason, self.chain = reason, list(chain)
        self.places = [f"example {number}" for number, _ in chain] if places is None else places
        super().__init__(reason, self.chain, self.places)

    def placed(self, place: Callable[[int], str]) -> Contradiction:
        """The same, with another name for each example, such as its line."""
        return Contradiction(self.reason, self.chain, [place(number) for number, _ in self.chain])

    def __str__(self) -> str:
        lines = [f"  {place}: {text}" for place, (_, text) in zip(self.places, self.chain, strict=True)]
        if len(lines) > _SHOWN:
            lines[_SHOWN - 2 : -1] = [f"  ... and {len(lines) - _SHOWN + 1:,} more ..."]
        return "\n".join([f"{self.reason}:", *lines])


def check(completion: Completion) -> None:
    """Raise if a class has both labels, or two words of one `not equiv`."""
    facts, ends = completion.facts, completion.state[completion.node]
    accepted, rejected, apart = (facts.words_in(kind) for kind in (ACCEPT, REJECT, APART))
    for key in (completion.node, ends):  # a word that clashes with itself needs no chain
        witness = np.full(len(completion.state), -1, np.int32)
        witness[key[accepted[::-1]]] = accepted[::-1]
        clashing = rejected[witness[key[rejected]] >= 0]
        if len(clashing):
            word = clashing[0]
            other, spelled = witness[key[word]], show(facts.words[word])
            reason = f"the word {spelled} {'is' if key is completion.node else 'would be'} both accepted and rejected"
            chain = [_link(facts, other), *_joining(completion, other, word), _link(facts, word)]
            raise Contradiction(reason, chain)
        left, right = repeats(facts.fact_of[apart], key[apart])
        if len(left):
            one, other = apart[left[0]], apart[right[0]]
            reason = f"{_both(facts, one, other)} would be both equivalent and not"
            raise Contradiction(reason, [*_joining(completion, one, other), _link(facts, one, other)])


def inseparable(facts: Facts, pair: tuple[int, int]) -> Contradiction:
    """The error for two words of a `not equiv`, given by their places among all such that no suffix tells apart."""
    one, other = facts.words_in(APART)[list(pair)]
    reason = f"the other examples leave no continuation over their alphabet that tells {_both(facts, one, other)} apart"
    return Contradiction(reason, [_link(facts, one, other)])


def _both(facts: Facts, one: int, other: int) -> str:
    return f"{show(facts.words[one])} and {show(facts.words[other])}"


def _link(facts: Facts, *words: int) -> tuple[int, str]:
    fact = facts.fact_of[words[0]]
    return int(facts.example[fact]), facts.text(fact, words)


def _joining(completion: Completion, one: int, other: int) -> list[tuple[int, str]]:
    """The `equiv` examples that put two words in one class.

    The unions form a forest. Each on the path between the two was asked for by an example, or follows from the path
    between the parents of its ends. A stretch that is explained once is skipped from then on.
    """
    if completion.node[one] == completion.node[other]:
        return []
    neighbours = defaultdict(list)
    for a, b, reason in completion.unions.tolist():
        neighbours[a].append((b, reason))
        neighbours[b].append((a, reason))
    above: dict[int, tuple[int, int]] = {}
    depth: dict[int, int] = {}
    skip: dict[int, int] = {}

    def highest(node: int) -> int:
        if node not in depth:
            depth[node], queue = 0, [node]
            for parent in queue:
                for child, reason in neighbours[parent]:
                    if child not in depth:
                        depth[child], above[child] = depth[parent] + 1, (parent, reason)
                        queue.append(child)
        while node in skip:
            skip[node] = skip.get(skip[node], skip[node])
            node = skip[node]
        return node

    used, wanted = set(), [(int(completion.node[one]), int(completion.node[other]))]
    while wanted:
        a, b = map(highest, wanted.pop())
        while a != b:
            a, b = (a, b) if depth[a] >= depth[b] else (b, a)
            skip[a], reason = above[a]
            if reason == BY_PARENTS:
                wanted.append((int(completion.parent[a]), int(completion.parent[skip[a]])))
            else:
                used.add(reason)
            a = highest(a)
    left, right = completion.facts.equated()
    return [_link(completion.facts, left[pair], right[pair]) for pair in sorted(used)]
