"""From regular expressions to automata, by Thompson's construction and subsets."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from algebra import InputError, LimitError
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.words import symbol_name

MAX_NODES = 500_000  # of the expression, with its counted repeats written out
MAX_WORK = 5_000_000  # members of all the subsets

_GRAMMAR = r"""
?either: sequence ("|" sequence)*
sequence: _item*
_item: _atom | repeat
repeat: _atom TIMES
_atom: CHARACTER | NAME | any | nothing | empty | set | complement | ("(" | "(?:") either ")"
any: "."
empty: "ε"
nothing: "∅" | "(?!)"
set: "[" _member+ "]"
complement: "[^" _member+ "]"
_member: MEMBER | NAME | RANGE
TIMES: /[*+?]|\{[0-9]{1,9}(,[0-9]{0,9})?\}/
NAME: /<(\\.|[^\\>])+>/s
CHARACTER: /\\[^A-Za-z0-9]|[^\\|*+?.()\[\]{}<^$ε∅]/
MEMBER: /\\[^A-Za-z0-9]|[^\\\[\]<]/
RANGE.2: /(\\[^A-Za-z0-9]|[^\\\[\]<])-(\\[^A-Za-z0-9]|[^\\\[\]<])/
"""
_TIMES = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr")


def from_regex(pattern: str, alphabet: Iterable[str]) -> DFA:
    if not isinstance(pattern, str):
        raise InputError(f"a regular expression is a string, not a {type(pattern).__name__}")
    try:
        tree = _parser().parse(pattern)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            raise InputError("the regular expression ends with a bracket still open") from None
        place = error.pos_in_stream or 0
        raise InputError(
            f"the regular expression has an unexpected {pattern[place]!r} at character {place + 1}; "
            "a backslash before a sign makes it a symbol"
        ) from None
    leaves = (child for node in tree.iter_subtrees() for child in node.children if isinstance(child, Token))
    symbols = {*map(symbol_name, alphabet), *(s for leaf in leaves if leaf.type != "TIMES" for s in _symbols(leaf))}
    return _subsets(_thompson(tree, symbols), symbols).minimize()


def _symbols(token: Token) -> list[str]:
    characters = iter(token)
    text = "".join(next(characters) if character == "\\" else character for character in characters)
    if token.type != "RANGE":
        return [text[1:-1] if token.type == "NAME" else text]
    if text[0] > text[2]:
        raise InputError(f"the range {text} in the regular expression runs backwards")
    return [chr(point) for point in range(ord(text[0]), ord(text[2]) + 1)]


def _thompson(tree: Tree, alphabet: set[str]) -> dict[int, list[tuple[str, int]]]:
    """Moves from state 0 to state 1, with "" for a silent one. No part leads into its start or out of its end."""
    moves: dict[int, list[tuple[str, int]]] = defaultdict(list)
    jobs: list[tuple[Any, int, int]] = [(tree, 0, 1)]
    states, size = 2, 0
    while jobs:
        node, begin, end = jobs.pop()
        before = len(moves[begin])
        if isinstance(node, Token):
            moves[begin] += [(symbol, end) for symbol in _symbols(node)]
        elif node.data in ("either", "set"):
            jobs += [(child, begin, end) for child in node.children]
        elif node.data in ("any", "complement"):
            moves[begin] += [(symbol, end) for symbol in alphabet.difference(*map(_symbols, node.children))]
        elif node.data != "nothing":
            parts, least, loops = (node.children, len(node.children), False) if node.data != "repeat" else _copies(node)
            moves[begin].append(("", states))
            jobs += [(part, states + 2 * n, states + 2 * n + 1) for n, part in enumerate(parts)]
            for number in range(len(parts) + 1):
                if number:
                    moves[states + 2 * number - 1].append(("", states + 2 * number))
                if number >= least:
                    moves[states + 2 * number].append(("", end))
            states += 2 * len(parts) + 1
            if loops:
                moves[states - 1].append(("", states - 3))
        size += 1 + len(moves[begin]) - before
        if size + len(jobs) > MAX_NODES:
            raise LimitError(
                f"the regular expression has more than {MAX_NODES:,} parts when its repeats are written out"
            )
    return moves


def _copies(repeat: Tree) -> tuple[list[Any], int, bool]:
    """A repeat as a sequence: its parts, how many of them must be there, and whether the last one loops."""
    body, times = repeat.children
    bounds = _TIMES.get(str(times), str(times))[1:-1].split(",")
    least, loops = int(bounds[0]), not bounds[-1]
    most = max(least, 1) if loops else int(bounds[-1])
    if most < least:
        raise InputError(f"the repeat {times} in the regular expression runs backwards")
    if most > MAX_NODES:
        raise LimitError(f"the repeat {times} in the regular expression is over {MAX_NODES:,}")
    return [body] * most, least, loops


def _subsets(moves: dict[int, list[tuple[str, int]]], alphabet: set[str]) -> DFA:
    work = 0

    @functools.cache
    def closed(states: frozenset[int]) -> frozenset[int]:
        nonlocal work
        queue, seen = list(states), set(states)
        for state in queue:
            silent = {to for symbol, to in moves[state] if not symbol} - seen
            seen |= silent
            queue += silent
        if (work := work + len(queue)) > MAX_WORK:
            raise LimitError(f"the automaton of this regular expression takes more than {MAX_WORK:,} steps to build")
        return frozenset(state for state in queue if state == 1 or any(symbol for symbol, _ in moves[state]))

    queue = [closed(frozenset([0]))]
    number, transitions = {queue[0]: 0}, {}
    for subset in queue:
        reached = defaultdict(set)
        for state in subset:
            for symbol, to in moves[state]:
                if symbol:
                    reached[symbol].add(to)
        row = {symbol: closed(frozenset(targets)) for symbol, targets in reached.items()}
        for successor in row.values():
            if successor not in number:
                number[successor] = len(queue)
                queue.append(successor)
        transitions[number[subset]] = {symbol: number[successor] for symbol, successor in row.items()}
    return DFA(transitions, 0, [number[subset] for subset in queue if 1 in subset], alphabet)
