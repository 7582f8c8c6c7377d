"""From regular expressions to automata, by Thompson's construction and subsets."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from algebra import InputError, LimitError
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import symbol_name

MAX_NODES = 500_000  # characters of the expression; and its parts, with ranges and counted repeats written out
MAX_WORK = 2_500_000  # moves followed in making the subsets
_STEPS_FOR_SET = 10  # what making a set of states costs beyond its members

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
    if len(pattern) > MAX_NODES:
        raise LimitError(f"the regular expression has {len(pattern):,} characters, past the limit of {MAX_NODES:,}")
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
    nodes = list(tree.iter_subtrees())  # children first
    _check_parts(nodes, 0)
    leaves = {child for node in nodes for child in node.children if isinstance(child, Token) and child.type != "TIMES"}
    symbols = {*map(symbol_name, alphabet), *(symbol for leaf in leaves for symbol in _symbols(leaf))}
    _check_parts(nodes, len(symbols))
    return _subsets(_thompson(tree, symbols), symbols).minimize()


def _check_parts(nodes: list[Tree], symbols: int) -> None:
    """Counts the parts without writing them out. A dot stands for each of the `symbols`."""
    parts: dict[int, int] = {}
    for node in nodes:
        inner = [
            parts[id(child)] if isinstance(child, Tree) else len(_points(child)) if child.type == "RANGE" else 1
            for child in node.children
        ]
        # Even what is repeated no times adds its symbols to the alphabet.
        own = max(_bounds(node)[1], 1) * inner[0] if node.data == "repeat" else sum(inner)
        parts[id(node)] = own + symbols * (node.data in ("any", "complement")) + (node.data == "repeat" or not own)
        if parts[id(node)] > MAX_NODES:
            raise LimitError(
                f"the regular expression has more than {MAX_NODES:,} parts when its ranges and repeats are written out"
            )


def _unescaped(token: Token) -> str:
    characters = iter(token)
    return "".join(next(characters) if character == "\\" else character for character in characters)


def _points(token: Token) -> range:
    text = _unescaped(token)
    if text[0] > text[2]:
        raise InputError(f"the range {text} in the regular expression runs backwards")
    return range(ord(text[0]), ord(text[2]) + 1)


def _symbols(token: Token) -> list[str]:
    if token.type == "RANGE":
        return list(map(chr, _points(token)))
    return [_unescaped(token)[1:-1] if token.type == "NAME" else _unescaped(token)]


def _thompson(tree: Tree, alphabet: set[str]) -> dict[int, list[tuple[str, int]]]:
    """Moves from state 0 to state 1, with "" for a silent one. No part leads into its start or out of its end."""
    moves: dict[int, list[tuple[str, int]]] = defaultdict(list)
    jobs: list[tuple[Any, int, int]] = [(tree, 0, 1)]
    states = 2
    while jobs:
        node, begin, end = jobs.pop()
        if isinstance(node, Token):
            moves[begin] += [(symbol, end) for symbol in _symbols(node)]
        elif node.data in ("either", "set"):
            jobs += [(child, begin, end) for child in node.children]
        elif node.data in ("any", "complement"):
            moves[begin] += [(symbol, end) for symbol in alphabet.difference(*map(_symbols, node.children))]
        elif node.data != "nothing":
            parts, least, loops = node.children, len(node.children), False
            if node.data == "repeat":
                least, most, loops = _bounds(node)
                parts = parts[:1] * most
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
    return moves


def _bounds(repeat: Tree) -> tuple[int, int, bool]:
    """A repeat as a sequence: how many parts must be there, how many it has, and whether the last one loops."""
    times = repeat.children[1]
    bounds = _TIMES.get(str(times), str(times))[1:-1].split(",")
    least, loops = int(bounds[0]), not bounds[-1]
    most = max(least, 1) if loops else int(bounds[-1])
    if most < least:
        raise InputError(f"the repeat {times} in the regular expression runs backwards")
    return least, most, loops


def _subsets(moves: dict[int, list[tuple[str, int]]], alphabet: set[str]) -> DFA:
    silent: dict[int, list[int]] = defaultdict(list)
    reading: dict[int, list[tuple[str, int]]] = {1: []}
    for state, own in moves.items():
        for symbol, to in own:
            if symbol:
                reading.setdefault(state, []).append((symbol, to))
            else:
                silent[state].append(to)
    work, kept = 0, frozenset(reading)

    def spend(steps: int) -> None:
        nonlocal work
        if (work := work + steps) > MAX_WORK:
            raise LimitError(f"the automaton of this regular expression takes more than {MAX_WORK:,} steps to build")

    @functools.cache
    def closed(states: frozenset[int]) -> frozenset[int]:
        queue, seen = list(states), set(states)
        for state in queue:
            for to in silent[state]:
                if to not in seen:
                    seen.add(to)
                    queue.append(to)
        spend(len(queue))
        return kept & seen

    queue = [closed(frozenset([0]))]
    number, transitions = {queue[0]: 0}, {}
    for subset in queue:
        reached = defaultdict(set)
        for state in subset:
            for symbol, to in reading[state]:
                reached[symbol].add(to)
        spend(sum(map(len, reached.values())) + _STEPS_FOR_SET * len(reached))
        row = {symbol: closed(frozenset(targets)) for symbol, targets in reached.items()}
        for successor in row.values():
            if successor not in number:
                number[successor] = len(queue)
                queue.append(successor)
        transitions[number[subset]] = {symbol: number[successor] for symbol, successor in row.items()}
    return DFA(transitions, 0, [number[subset] for subset in queue if 1 in subset], alphabet)
