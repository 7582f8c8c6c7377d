"""From automata to regular expressions, by eliminating states."""

import heapq
import re
from collections import defaultdict
from typing import NamedTuple

from algebra import LimitError

MAX_LENGTH = 1_000_000  # characters; the expression can be exponentially longer than the automaton
_EITHER, _SEQUENCE, _ATOM = range(3)
_BEGIN, _END = -1, -2


class _Part(NamedTuple):
    text: str
    binding: int = _SEQUENCE

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


_EMPTY = _Part("")


def to_regex(transitions: dict[int, dict[str, int]], accepting: list[bool]) -> str:
    """The expression of a minimal automaton. The state whose removal adds the least text goes first."""
    out: dict[int, dict[int, _Part]] = defaultdict(dict)
    into: dict[int, dict[int, _Part]] = defaultdict(dict)
    length = 0

    def add(source: int, target: int, part: _Part) -> None:
        nonlocal length
        length += len(part.text)
        if length > MAX_LENGTH:
            raise LimitError(f"the regular expression of this automaton has more than {MAX_LENGTH:,} characters")
        old = out[source].get(target)
        out[source][target] = into[target][source] = part if old is None else _either(old, part)

    def cost(state: int) -> tuple[int, int]:
        ins, outs = ([len(p.text) + 1 for s, p in side[state].items() if s != state] for side in (into, out))
        loop = len(out[state].get(state, _EMPTY).text)
        added = sum(ins) * (len(outs) - 1) + sum(outs) * (len(ins) - 1) + loop * (len(ins) * len(outs) - 1)
        return added, sum(ins) + sum(outs)

    add(_BEGIN, 0, _EMPTY)
    for state, row in transitions.items():
        symbols = defaultdict(list)
        for symbol, target in row.items():
            symbols[target].append(_escaped(symbol))
        for target, listed in symbols.items():
            add(state, target, _Part(listed[0] if len(listed) == 1 else f"[{''.join(listed)}]", _ATOM))
        if accepting[state]:
            add(state, _END, _EMPTY)
    costs = {state: cost(state) for state in transitions}
    heap = sorted((price, -state) for state, price in costs.items())
    while heap:
        price, state = heapq.heappop(heap)
        if costs.get(state := -state) != price:
            continue
        del costs[state]
        ins, outs = into.pop(state, {}), out.pop(state, {})
        ins.pop(state, None)
        length -= sum(len(part.text) for part in (*ins.values(), *outs.values()))
        loop = _Part(outs.pop(state).within(_ATOM) + "*") if state in outs else _EMPTY
        for target in outs:
            del into[target][state]
        for source, before in ins.items():
            del out[source][state]
            for target, after in outs.items():
                add(source, target, _sequence(before, loop, after))
        for neighbour in {*ins, *outs} - {_BEGIN, _END}:
            costs[neighbour] = cost(neighbour)
            heapq.heappush(heap, (costs[neighbour], -neighbour))
    return out[_BEGIN][_END].text or "()" if _END in out[_BEGIN] else "(?!)"


def _escaped(symbol: str) -> str:
    if len(symbol) > 1:
        return "<" + re.sub(r"([\\>])", r"\\\1", symbol) + ">"
    return "\\" + symbol if symbol in "\\|*+?.()[]{}<^$-&~ε∅" else symbol


def _sequence(*parts: _Part) -> _Part:
    present = [part for part in parts if part.text]
    return present[0] if len(present) == 1 else _Part("".join(part.within(_SEQUENCE) for part in present))


def _either(one: _Part, other: _Part) -> _Part:
    if one.text and other.text:
        return _Part(f"{one.text}|{other.text}", _EITHER)
    return _Part((one if one.text else other).within(_ATOM) + "?")
