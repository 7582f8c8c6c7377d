"""From regular expressions to automata, by Thompson's construction and subsets."""

import functools
import re
import string
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from algebra import InputError, LimitError
from instantiations.regular.automata.words import symbol_name

MAX_NODES = 500_000  # characters of the expression; and its parts, with ranges and counted repeats written out
MAX_WORK = 2_500_000  # moves followed in making the subsets
_STEPS_FOR_SET = 10  # what making a set of states costs beyond its members

_GRAMMAR = r"""
?either: sequence ("|" sequence)*
sequence: _item*
_item: _atom | repeat | BEGIN | END
repeat: _atom TIMES
_atom: CHARACTER | NAME | CLASS | OUTSIDE | any | nothing | empty | set | complement | ("(" | "(?:") either ")"
any: "."
empty: "ε"
nothing: "∅" | "(?!)"
set: "[" _member+ "]"
complement: "[^" _member+ "]"
_member: MEMBER | NAME | RANGE | CLASS | OUTSIDE
BEGIN: "^" | "\\A"
END: "$" | "\\Z"
CLASS: /\\[dws]/
OUTSIDE: /\\[DWS]/
TIMES: /[*+?]|\{[0-9]{1,9}(,[0-9]{0,9})?\}/
NAME: /<(\\.|[^\\>])+>/s
CHARACTER: /\\[^A-Za-z0-9]|\\[tnrfv]|[^\\|*+?.()\[\]{}<^$ε∅]/
MEMBER: /\\[^A-Za-z0-9]|\\[tnrfv]|[^\\\[\]<]/
RANGE.2: /(\\[^A-Za-z0-9]|\\[tnrfv]|[^\\\[\]<])-(\\[^A-Za-z0-9]|\\[tnrfv]|[^\\\[\]<])/
"""
_CLASSES = {"d": string.digits, "w": string.ascii_letters + string.digits + "_", "s": " \t\n\r\f\v"}  # as with re.ASCII
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v"}
_SILENT, _AT_BEGIN, _AT_END = range(3)  # the moves that read nothing: always possible, or only at an end of the word
_TIMES = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}

Moves = dict[int, list[tuple[str | int, int]]]  # for each state: a symbol or a kind of silent move, and its target
Subsets = tuple[dict[int, dict[str, int]], int, list[int], set[str]]  # the arguments of `DFA`


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr")


def subset_automaton(pattern: str, alphabet: Iterable[str]) -> Subsets:
    """A deterministic automaton of the words that match the whole expression."""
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
    return _subsets(_thompson(tree, symbols), symbols)


def _check_parts(nodes: list[Tree], symbols: int) -> None:
    """Counts the parts without writing them out. A dot stands for each of the `symbols`."""
    parts: dict[int, int] = {}
    for node in nodes:
        inner = [parts[id(child)] if isinstance(child, Tree) else _size(child, symbols) for child in node.children]
        # Even what is repeated no times adds its symbols to the alphabet.
        written = max(_bounds(node)[1], 1) * inner[0] if node.data == "repeat" else sum(inner)
        parts[id(node)] = written + (node.data == "repeat" or not written)
        if node.data in ("any", "complement"):
            parts[id(node)] += symbols
        if parts[id(node)] > MAX_NODES:
            raise LimitError(
                f"the regular expression has more than {MAX_NODES:,} parts when its ranges and repeats are written out"
            )


def _size(token: Token, symbols: int) -> int:
    """How many symbols a token may stand for."""
    if token.type == "RANGE":
        return len(_points(token))
    return {"CLASS": len(_CLASSES["w"]), "OUTSIDE": max(symbols, 1)}.get(token.type, 1)


def _unescaped(token: Token) -> str:
    controls = {} if token.type == "NAME" else _CONTROLS
    return re.sub(r"\\(.)", lambda found: controls.get(found[1], found[1]), token, flags=re.DOTALL)


def _points(token: Token) -> range:
    text = _unescaped(token)
    if text[0] > text[2]:
        raise InputError(f"the range {text} in the regular expression runs backwards")
    return range(ord(text[0]), ord(text[2]) + 1)


def _symbols(token: Token, alphabet: Iterable[str] = ()) -> list[str]:
    """The symbols that a token stands for. Those outside a class are taken from `alphabet`."""
    if token.type in ("BEGIN", "END"):
        return []
    if token.type == "CLASS":
        return list(_CLASSES[token[1]])
    if token.type == "OUTSIDE":
        return list(set(alphabet).difference(_CLASSES[token[1].lower()]))
    if token.type == "RANGE":
        return list(map(chr, _points(token)))
    return [_unescaped(token)[1:-1] if token.type == "NAME" else _unescaped(token)]


def _thompson(tree: Tree, alphabet: set[str]) -> Moves:
    """Moves from state 0 to state 1. No part leads into its start or out of its end."""
    moves: Moves = defaultdict(list)
    jobs: list[tuple[Any, int, int]] = [(tree, 0, 1)]  # a tree or a token, and the states that it joins
    states = 2
    while jobs:
        node, begin, end = jobs.pop()
        if isinstance(node, Token) and node.type in ("BEGIN", "END"):
            moves[begin].append((_AT_BEGIN if node.type == "BEGIN" else _AT_END, end))
        elif isinstance(node, Token):
            moves[begin] += [(symbol, end) for symbol in _symbols(node, alphabet)]
        elif node.data in ("either", "set"):
            jobs += [(child, begin, end) for child in node.children]
        elif node.data in ("any", "complement"):
            left_out = [_symbols(child, alphabet) for child in node.children]
            moves[begin] += [(symbol, end) for symbol in alphabet.difference(*left_out)]
        elif node.data != "nothing":
            parts, least, loops = node.children, len(node.children), False
            if node.data == "repeat":
                least, most, loops = _bounds(node)
                parts = parts[:1] * most
            moves[begin].append((_SILENT, states))
            jobs += [(part, states + 2 * n, states + 2 * n + 1) for n, part in enumerate(parts)]
            for number in range(len(parts) + 1):
                if number:
                    moves[states + 2 * number - 1].append((_SILENT, states + 2 * number))
                if number >= least:
                    moves[states + 2 * number].append((_SILENT, end))
            states += 2 * len(parts) + 1
            if loops:
                moves[states - 1].append((_SILENT, states - 3))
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


def _subsets(moves: Moves, alphabet: set[str]) -> Subsets:
    silent: dict[int, list[tuple[int, int]]] = defaultdict(list)
    reading: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for state, leaving in moves.items():
        for symbol, to in leaving:
            if isinstance(symbol, str):
                reading[state].append((symbol, to))
            else:
                silent[state].append((symbol, to))
    anchored = {state for state, row in silent.items() if any(kind == _AT_END for kind, _ in row)}
    work, kept = 0, frozenset({1, *reading, *anchored})

    def spend(steps: int) -> None:
        nonlocal work
        if (work := work + steps) > MAX_WORK:
            raise LimitError(f"the automaton of this regular expression takes more than {MAX_WORK:,} steps to build")

    @functools.cache
    def closed(states: frozenset[int], *anchors: int) -> frozenset[int]:
        """What the states lead to without reading, where these anchors hold."""
        queue, seen = list(states), set(states)
        for state in queue:
            for kind, to in silent[state]:
                if to not in seen and (kind == _SILENT or kind in anchors):
                    seen.add(to)
                    queue.append(to)
        spend(len(queue))
        return kept & seen

    queue, transitions = [closed(frozenset([0]), _AT_BEGIN)], {}
    number: dict[frozenset[int], int] = {}  # It lacks the start, the only state in which `^` holds.
    for place, subset in enumerate(queue):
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
        transitions[place] = {symbol: number[successor] for symbol, successor in row.items()}
    accepting = [place for subset, place in number.items() if 1 in subset or 1 in closed(subset & anchored, _AT_END)]
    if 1 in closed(queue[0], _AT_BEGIN, _AT_END):
        accepting.append(0)
    return transitions, 0, accepting, alphabet
