"""A grammar as a tree automaton: one head in each production, no unit rules, and no useless state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algebra.errors import LimitError
from algebra.syntax.connectives import Comparison
from algebra.syntax.grammar.text import Rule
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.syntax.traversal import postorder

MAX_CHAIN = 1000  # nonterminals that unit rules lead to from one; their chances are a dense linear system


class Production(NamedTuple):
    """The head of `shape` over one term from each of the states `args`."""

    shape: Term
    args: tuple[Term, ...]


def head(term: Term) -> object:
    """What stands at the root. A literal is the same in a sort and in a wider one, as it is in text."""
    if isinstance(term, Const):
        return type(term.value), term.value, list(term.sort.lineage())[-1]
    if isinstance(term, Quantified):
        return term.quantifier, term.variable
    return term.symbol if isinstance(term, Apply) else term


def assemble(shape: Term, args: Sequence[Term]) -> Term:
    """The head of `shape` over `args`. Literals take the sort of their place, as they do when text is read."""
    if isinstance(shape, Apply) and not isinstance(shape.symbol, Comparison):
        return shape.symbol(*(arg.value if isinstance(arg, Const) else arg for arg in args))
    return shape.with_args(args)


class Automaton:
    """A grammar as a tree automaton, whose states are the nonterminals and the subterms of right sides.

    `productions[state]` has the probability of each, when rules are chosen by weight until one gives a head.
    """

    def __init__(self, rules: Sequence[Rule], start: Var) -> None:
        self.start = start
        self._choices: dict[Term, dict[Term, float]] = defaultdict(lambda: defaultdict(float))
        totals: dict[Term, float] = defaultdict(float)
        for left, _, weight in rules:
            totals[left] += weight
        productive = _productive(rules)
        for left, right, weight in rules:
            if right in productive:
                self._choices[left][right] += weight / totals[left]
        self.productions: dict[Term, dict[Production, float]] = {}
        pending: list[Term] = [start] if start in productive else []
        while pending:
            if (state := pending.pop()) not in self.productions:
                sides = self._sides(state) if state in self._choices else {state: 1.0}
                self.productions[state] = {Production(side, side.args): chance for side, chance in sides.items()}
                pending.extend(arg for side in sides for arg in side.args)

    def _sides(self, state: Term) -> dict[Term, float]:
        """The right sides with a head that unit rules lead to, however often they go round."""
        chain, numbers = [state], {state: 0}
        for left in chain:
            for right in self._choices[left]:
                if right in self._choices and numbers.setdefault(right, len(chain)) == len(chain):
                    chain.append(right)
        if len(chain) > MAX_CHAIN:
            raise LimitError(f"rules such as `A -> B` lead from {state} to more than {MAX_CHAIN:,} nonterminals")
        steps = np.eye(len(chain))
        for left in chain:
            for right in numbers.keys() & self._choices[left].keys():
                steps[numbers[right], numbers[left]] -= self._choices[left][right]
        try:
            expected = np.linalg.solve(steps, np.eye(len(chain), 1)[:, 0])
        except np.linalg.LinAlgError:
            raise LimitError(f"by their weights, the rules of {state} go round in a circle nearly for ever") from None
        sides: dict[Term, float] = defaultdict(float)
        for left, visits in zip(chain, expected.tolist(), strict=True):
            for right, chance in self._choices[left].items():
                if right not in numbers:
                    sides[right] += visits * chance
        return sides

    @cached_property
    def by_head(self) -> dict[object, list[tuple[Term, Production]]]:
        """Each head with the states and productions that have it."""
        found = defaultdict(list)
        for state, productions in self.productions.items():
            for production in productions:
                found[head(production.shape)].append((state, production))
        return dict(found)

    def accepts(self, term: Term) -> bool:
        def states(subterm: Term, args: list[set[Term]]) -> set[Term]:
            options = self.by_head.get(head(subterm), ())
            return {state for state, option in options if all(map(set.__contains__, args, option.args))}

        return self.start in term.fold(states)

    @cached_property
    def largest(self) -> int | None:
        """The size of the largest term: 0 if there is no term, None if there is no largest."""
        import networkx as nx

        graph = nx.DiGraph({state: [a for p in choices for a in p.args] for state, choices in self.productions.items()})
        if not nx.is_directed_acyclic_graph(graph):
            return None
        sizes: dict[Term, int] = {}
        for state in postorder(self.productions, lambda state: list(graph[state])):
            sizes[state] = max(1 + sum(sizes[arg] for arg in p.args) for p in self.productions[state])
        return sizes.get(self.start, 0)


def _productive(rules: Sequence[Rule]) -> set[Term]:
    """The nonterminals, and the parts of right sides, that derive some term."""
    lefts = {rule.left for rule in rules}
    users: dict[Term, list[Term]] = defaultdict(list)
    missing: dict[Term, int] = {}
    for term in postorder([rule.right for rule in rules], lambda term: term.args):
        missing[term] = len(set(term.args))
        for arg in set(term.args):
            users[arg].append(term)
    missing.update(dict.fromkeys(lefts, 1))
    for rule in rules:
        users[rule.right].append(rule.left)
    found = [term for term, count in missing.items() if not count]
    for term in found:
        for user in users[term]:
            missing[user] -= 1
            if not missing[user]:
                found.append(user)
    return set(found)
