"""An automaton in steps of one argument, so that counting only ever multiplies two numbers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeAlias

from algebra.errors import LimitError
from algebra.syntax.grammar.automaton import Automaton
from algebra.syntax.terms import Term

MAX_STEPS = 25_000  # making an ambiguous grammar unambiguous can take exponentially many
STEPS_FOR_ARGUMENT = 20  # more, for each argument in its rules

Weight: TypeAlias = int | Decimal  # a number of terms, or their probability
_Beginning = tuple[int, int, frozenset[int]]  # a head, how many arguments it has, and its productions still possible


@dataclass(eq=False)
class Item:
    """A set of terms, or of heads with their first few arguments. It is one of three things.

    The bare head of `shape`; each of `steps`, which gives an unfinished item one more argument; or each of `parts`,
    with a weight.
    """

    shape: Term | None = None
    steps: list[tuple[Item, Item]] = field(default_factory=list)
    parts: list[tuple[Item, Weight]] = field(default_factory=list)


def derivations(automaton: Automaton) -> list[Item]:
    """Items that weigh each term by its probability. Each comes after those it extends, and the last is the start."""
    states = {state: Item() for state in automaton.productions}
    items = []
    for state, productions in automaton.productions.items():
        for production, chance in productions.items():
            items.append(Item(production.shape))
            for arg in production.args:
                items.append(Item(steps=[(items[-1], states[arg])]))
            states[state].parts.append((items[-1], Decimal(chance)))  # a float would underflow on large terms
    return [*items, *states.values(), Item(parts=[(states[automaton.start], 1)] if states else [])]


def distinct_terms(automaton: Automaton) -> list[Item]:
    """Items, in the same order, that hold each term once: the subset construction.

    A finished item is the terms that exactly these states derive. An unfinished one is the beginnings for which exactly
    these productions of their head are still possible.
    """
    options = list(automaton.by_head.values())
    limit = MAX_STEPS + STEPS_FOR_ARGUMENT * sum(len(production.args) for alike in options for _, production in alike)
    finished: dict[frozenset[Term], Item] = {}
    unfinished: dict[_Beginning, Item] = {}
    holders: dict[Term, list[frozenset[Term]]] = defaultdict(list)  # a state -> the finished items that have it
    waiting: dict[Term, list[_Beginning]] = defaultdict(list)  # a state -> the unfinished items that can take it next
    pairs: dict[tuple[_Beginning, frozenset[Term]], None] = {}
    queue: list[tuple[_Beginning, frozenset[Term]]] = []

    def meet(key: _Beginning, states: frozenset[Term]) -> None:
        if (key, states) not in pairs:
            pairs[key, states] = None
            queue.append((key, states))
        if len(pairs) > limit:
            raise LimitError(f"the grammar is too ambiguous: telling its terms apart takes over {limit:,} steps")

    def reach(number: int, position: int, alive: frozenset[int]) -> Item:
        key, alike = (number, position, alive), options[number]
        if key in unfinished:
            return unfinished[key]
        unfinished[key] = Item(None if position else alike[0][1].shape)
        if position < len(alike[0][1].args):
            for state in dict.fromkeys(alike[option][1].args[position] for option in sorted(alive)):
                waiting[state].append(key)
                for states in holders[state]:
                    meet(key, states)
            return unfinished[key]
        listed = dict.fromkeys(alike[option][0] for option in sorted(alive))
        if (states := frozenset(listed)) not in finished:
            finished[states] = Item()
            for state in listed:
                holders[state].append(states)
                for other in waiting[state]:
                    meet(other, states)
        finished[states].parts.append((unfinished[key], 1))
        return unfinished[key]

    for number, alike in enumerate(options):
        reach(number, 0, frozenset(range(len(alike))))
    for key, states in queue:
        number, position, alive = key
        left = frozenset(option for option in alive if options[number][option][1].args[position] in states)
        reach(number, position + 1, left).steps.append((unfinished[key], finished[states]))
    start = Item(parts=[(finished[states], 1) for states in holders[automaton.start]])
    return [*(unfinished[key] for key in sorted(unfinished, key=lambda key: key[1])), *finished.values(), start]
