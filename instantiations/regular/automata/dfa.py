"""Immutable deterministic automata."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from algebra import InputError, LimitError
from instantiations.regular.automata import graphs, products
from instantiations.regular.automata.words import Word, Words, positions, spell, symbol_name

MAX_COMPLETE = 100_000_000  # states times symbols


class DFA:
    """A partial deterministic automaton: a missing transition rejects.

    `DFA({"even": {"a": "odd"}, "odd": {"a": "even"}}, start="even", accepting=["even"])`

    States are renumbered from 0, the start. Transition i leads from `source[i]` to `target[i]` on the symbol
    `alphabet[symbol[i]]`. `==`, `<=`, `&`, `|`, `-`, `^` and `~` speak of languages.
    """

    alphabet: tuple[str, ...]
    accepting: np.ndarray  # a Boolean for each state
    source: np.ndarray
    symbol: np.ndarray
    target: np.ndarray

    def __init__(
        self,
        transitions: Mapping[Any, Mapping[str, Any]],
        start: Hashable,
        accepting: Iterable[Hashable],
        alphabet: Iterable[str] = (),
    ) -> None:
        if not isinstance(transitions, Mapping) or not all(isinstance(row, Mapping) for row in transitions.values()):
            raise InputError("the transitions are a dict from each state to a dict from symbols to states")
        edges = [(state, symbol_name(on), to) for state, row in transitions.items() for on, to in row.items()]
        known = dict.fromkeys([*transitions, *(to for _, _, to in edges)] or [start])
        final = list(accepting)
        for state in (start, *final):
            if state not in known:
                raise InputError(f"the state {state!r} is not among the transitions")
        number = {state: place for place, state in enumerate({start: None, **known})}
        symbols = sorted({*map(symbol_name, alphabet), *(on for _, on, _ in edges)})
        self._set(
            symbols,
            np.isin(np.arange(len(number)), [number[state] for state in final]),
            [number[state] for state, _, _ in edges],
            positions((on for _, on, _ in edges), symbols),
            [number[to] for _, _, to in edges],
        )

    @classmethod
    def from_arrays(cls, alphabet: Sequence[str], accepting: Any, source: Any, symbol: Any, target: Any) -> DFA:
        """From the five attributes of these names. The alphabet is sorted; the transitions may come in any order."""
        dfa = cls.__new__(cls)
        dfa._set(alphabet, accepting, source, symbol, target)
        return dfa

    @classmethod
    def from_table(cls, alphabet: Sequence[str], accepting: Any, table: Any) -> DFA:
        """From the target of each state and symbol, `[states, symbols]`, with -1 for none. The alphabet is sorted."""
        table = np.asarray(table)
        if table.shape != (len(accepting), len(alphabet)):
            raise InputError(f"the table needs a row for each state and a column for each symbol, not {table.shape}")
        source, symbol = np.nonzero(table != -1)
        return cls.from_arrays(alphabet, accepting, source, symbol, table[source, symbol])

    def _set(self, alphabet: Sequence[str], accepting: Any, *edges: Any) -> None:
        accepting, (source, symbol, target) = np.array(accepting, bool), (np.asarray(e, np.int64) for e in edges)
        if list(alphabet) != sorted(set(map(symbol_name, alphabet))):
            raise InputError("the alphabet must be a sorted list of distinct strings")
        if accepting.ndim != 1 or not len(accepting) or not source.shape == symbol.shape == target.shape:
            raise InputError("an automaton needs a state, and a source, a symbol and a target for each transition")
        for column, bound in ((source, len(accepting)), (symbol, len(alphabet)), (target, len(accepting))):
            if column.ndim != 1 or ((column < 0) | (column >= bound)).any():
                raise InputError("a transition names a state or a symbol that the automaton lacks")
        keys = source * len(alphabet) + symbol
        order = np.argsort(keys, kind="stable")
        for edge in order[:-1][np.diff(keys[order]) == 0][:1]:
            raise InputError(f"state {source[edge]} has two transitions on {alphabet[symbol[edge]]!r}")
        arrays = [accepting, *(column[order].astype(np.int32) for column in (source, symbol, target))]
        for array in arrays:
            array.flags.writeable = False
        vars(self).update(zip(("accepting", "source", "symbol", "target"), arrays, strict=True))
        vars(self)["alphabet"] = tuple(alphabet)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a DFA is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return DFA.from_arrays, (self.alphabet, self.accepting, self.source, self.symbol, self.target)

    @property
    def states(self) -> int:
        return len(self.accepting)

    @property
    def is_complete(self) -> bool:
        return len(self.source) == self.states * len(self.alphabet)

    @property
    def transitions(self) -> dict[int, dict[str, int]]:
        """A fresh dict, as the constructor takes it."""
        table: dict[int, dict[str, int]] = {state: {} for state in range(self.states)}
        for state, on, to in zip(self.source.tolist(), self.symbol.tolist(), self.target.tolist(), strict=True):
            table[state][self.alphabet[on]] = to
        return table

    def run(self, words: Iterable[Word] | Words) -> np.ndarray:
        """The state in which each word ends, or -1 where it leaves the automaton."""
        coded = words if isinstance(words, Words) else Words.of(words)
        codes, ends = positions(coded.alphabet, self.alphabet)[coded.codes], np.empty(len(coded), np.int32)
        graphs.run(self._rows, self.symbol, self.target, codes, coded.offsets, ends)
        return ends

    def accepts(self, words: Iterable[Word] | Words) -> np.ndarray:
        """A Boolean for each word."""
        return np.append(self.accepting, False)[self.run(words)]

    def __contains__(self, word: Word) -> bool:
        return bool(self.accepts([word])[0])

    def classes(self, words: Iterable[Word] | Words) -> np.ndarray:
        """Each word's class of the Nerode congruence: its state in `minimize()`, or -1 if no continuation accepts."""
        minimal = self.minimize()
        return minimal.run(words) if minimal.accepting.any() else np.full_like(self.run(words), -1)

    def minimize(self) -> DFA:
        """The canonical automaton: one state for each live class, numbered breadth first."""
        return self._minimal

    def complete(self, alphabet: Iterable[str] = ()) -> DFA:
        """The same language with every transition present, also on further symbols. It may gain a dead state."""
        symbols = sorted({*self.alphabet, *map(symbol_name, alphabet)})
        if self.is_complete and len(symbols) == len(self.alphabet):
            return self
        table = full_table(self.states + 1, len(symbols), self.states)
        table[self.source, positions(self.alphabet, symbols)[self.symbol]] = self.target
        return DFA.from_table(symbols, np.append(self.accepting, False), table)

    def differing_word(self, other: DFA) -> Word | None:
        """The first of the shortest words that just one of the two accepts. None if the languages are equal."""
        return None if self == other else products.first_word(self._minimal, _checked(other)._minimal, operator.ne)

    def sample(self, count: int, max_length: int, *, min_length: int = 0, seed: int = 0) -> list[Word]:
        """Accepted words, drawn uniformly and independently from all whose length is within the bounds."""
        from instantiations.regular.automata.sampling import sample

        return [spell(codes, self.alphabet) for codes in sample(self, count, min_length, max_length, seed)]

    @classmethod
    def from_regex(cls, pattern: str, alphabet: Iterable[str] = ()) -> DFA:
        """The canonical automaton of a regular expression. `<name>` is a symbol of several characters."""
        from instantiations.regular.automata.regex import from_regex

        return from_regex(pattern, alphabet)

    def to_regex(self) -> str:
        """A regular expression. If every symbol is one character, Python's `re` reads it too."""
        from instantiations.regular.automata.elimination import to_regex

        return to_regex(self)

    @classmethod
    def from_dot(cls, text: str) -> DFA:
        from instantiations.regular.automata.exchange import from_dot

        return from_dot(text)

    def to_dot(self) -> str:
        from instantiations.regular.automata.exchange import to_dot

        return to_dot(self)

    @classmethod
    def from_networkx(cls, graph: Any) -> DFA:
        """From a directed graph with the attributes that `to_networkx` sets."""
        from instantiations.regular.automata.exchange import from_networkx

        return from_networkx(graph)

    def to_networkx(self) -> Any:
        """A MultiDiGraph with `start` and `alphabet` on the graph, `accepting` on nodes and `label` on edges."""
        from instantiations.regular.automata.exchange import to_networkx

        return to_networkx(self)

    def draw(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A matplotlib figure, also saved to `path` (.svg, .png or .pdf) if one is given."""
        from instantiations.regular.plots import draw

        return draw(self, path)

    def _repr_svg_(self) -> str | None:
        from instantiations.regular.plots import notebook_svg

        return notebook_svg(self)

    def __eq__(self, other: object) -> bool:
        return self._language == other._language if isinstance(other, DFA) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._language)

    def __le__(self, other: DFA) -> bool:
        return products.first_word(self._minimal, _checked(other)._minimal, operator.gt) is None

    def __lt__(self, other: DFA) -> bool:
        return self != other and self <= other

    def __and__(self, other: DFA) -> DFA:
        return self._combined(other, operator.and_)

    def __or__(self, other: DFA) -> DFA:
        return self._combined(other, operator.or_)

    def __sub__(self, other: DFA) -> DFA:
        return self._combined(other, operator.gt)

    def __xor__(self, other: DFA) -> DFA:
        return self._combined(other, operator.ne)

    def __invert__(self) -> DFA:
        """The other words over this automaton's alphabet."""
        full = self.complete()
        return DFA.from_arrays(full.alphabet, ~full.accepting, full.source, full.symbol, full.target).minimize()

    def __repr__(self) -> str:
        return f"DFA(states={self.states}, transitions={len(self.source)}, symbols={len(self.alphabet)})"

    def _combined(self, other: DFA, rule: Callable[[bool, bool], bool]) -> DFA:
        return DFA.from_arrays(*products.product(self._minimal, _checked(other)._minimal, rule)).minimize()

    @cached_property
    def _rows(self) -> np.ndarray:
        return graphs.rows_of(self.source, self.states)

    @cached_property
    def _minimal(self) -> DFA:
        block = graphs.language_classes(self.accepting, self.source, self.symbol, self.target)
        if block[0] < 0:
            return DFA.from_arrays(self.alphabet, [False], [], [], [])
        live = np.flatnonzero(block >= 0)
        member = np.zeros(self.states, np.int32)  # one state of each block
        member[block[live]] = live
        kept = (member[block[self.source]] == self.source) & (block[self.target] >= 0)
        source, symbol, target = block[self.source[kept]], self.symbol[kept], block[self.target[kept]]
        order = graphs.reach(source, target, self.states, block[:1])
        number = np.full(self.states, -1)
        number[order] = np.arange(len(order))
        kept = number[source] >= 0
        edges = number[source[kept]], symbol[kept], number[target[kept]]
        minimal = DFA.from_arrays(self.alphabet, self.accepting[member[order]], *edges)
        vars(minimal)["_minimal"] = minimal
        return minimal

    @cached_property
    def _language(self) -> tuple[Any, ...]:
        """Equal just where the languages are, whatever unused symbols the alphabets have."""
        minimal = self._minimal
        used, symbol = np.unique(minimal.symbol, return_inverse=True)
        arrays = minimal.accepting, minimal.source, symbol, minimal.target
        return tuple(self.alphabet[code] for code in used), *(array.tobytes() for array in arrays)


def full_table(states: int, symbols: int, target: Any) -> np.ndarray:
    """A transition for each state and symbol."""
    if states * symbols > MAX_COMPLETE:
        raise LimitError(f"a complete automaton would have {states * symbols:,} transitions, over {MAX_COMPLETE:,}")
    return np.full((states, symbols), target, np.int32)


def _checked(other: object) -> DFA:
    if not isinstance(other, DFA):
        raise InputError(f"expected a DFA, not {type(other).__name__}; read an expression with DFA.from_regex")
    return other
