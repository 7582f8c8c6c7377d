"""Two automata run side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from algebra import LimitError
from instantiations.regular.words import Word, compact

if TYPE_CHECKING:
    from instantiations.regular.automata.dfa import DFA

MAX_PAIRS = 2_000_000

Pair = tuple[int, int]  # -1 where a word has left that automaton
Rule = Callable[[bool, bool], bool]  # false of two rejections


def product(left: DFA, right: DFA, rule: Rule) -> tuple[dict[Pair, dict[str, Pair]], list[Pair]]:
    """The transitions and the accepting states."""
    visited = list(_pairs(left, right, rule))
    return {pair: row for pair, _, row in visited}, [pair for pair, accepted, _ in visited if accepted]


def first_word(left: DFA, right: DFA, rule: Rule) -> Word | None:
    """The first of the shortest words whose two verdicts satisfy the rule."""
    came_from: dict[Pair, tuple[Pair, str]] = {}
    for pair, accepted, row in _pairs(left, right, rule):
        if accepted:
            symbols = []
            while pair != (0, 0):
                pair, symbol = came_from[pair]
                symbols.append(symbol)
            return compact(symbols[::-1])
        for symbol, successor in row.items():
            came_from.setdefault(successor, (pair, symbol))
    return None


def _pairs(left: DFA, right: DFA, rule: Rule) -> Iterator[tuple[Pair, bool, dict[str, Pair]]]:
    """Breadth first, each pair of states with its verdict and its transitions."""
    tables = {**left.transitions, -1: {}}, {**right.transitions, -1: {}}
    verdicts = [*left.accepting.tolist(), False], [*right.accepting.tolist(), False]
    queue, seen = [(0, 0)], {(0, 0)}
    for pair in queue:
        ours, theirs = tables[0][pair[0]], tables[1][pair[1]]
        row = {symbol: (ours.get(symbol, -1), theirs.get(symbol, -1)) for symbol in sorted({*ours, *theirs})}
        yield pair, rule(verdicts[0][pair[0]], verdicts[1][pair[1]]), row
        for successor in row.values():
            if successor not in seen:
                seen.add(successor)
                queue.append(successor)
        if len(queue) > MAX_PAIRS:
            raise LimitError(f"the product of the two automata has more than {MAX_PAIRS:,} states")
