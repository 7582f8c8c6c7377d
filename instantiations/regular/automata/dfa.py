"""Immutable deterministic automata."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, LimitError
from algebra.typing import Stored
from instantiations.regular.automata import dot, elimination, graphs, products, python_source, sampling
from instantiations.regular.automata.base import Deterministic, numbered
from instantiations.regular.automata.words import State, Word, Words, positions, spell, symbol_name
from instantiations.regular.plots import Diagram

if TYPE_CHECKING:
    import networkx

MAX_COMPLETE = 100_000_000  # states times symbols
_ARRAYS = ("accepting", "source", "symbol", "target")


class DFA(Deterministic):
    """A partial deterministic automaton: a missing transition rejects. It is immutable.

    `==`, `<=`, `&`, `|`, `-`, `^` and `~` speak of languages. Transition i leads from `source[i]` to `target[i]` on the
    symbol `alphabet[symbol[i]]`, and `accepting` has a Boolean for each state.

    Args:
        transitions: For each state and symbol, the next state.
        start: The start state. States are renumbered from 0, the start.
        accepting: The accepting states.
        alphabet: Further symbols, which have no transition.

    >>> even = DFA({"even": {"a": "odd"}, "odd": {"a": "even"}}, start="even", accepting=["even"])
    >>> "aaaa" in even, even == DFA.from_regex("(aa)*")
    (True, True)
    """

    kind = "dfa"
    accepting: np.ndarray

    def __init__(
        self,
        transitions: Mapping[State, Mapping[str, State]],
        start: Hashable,
        accepting: Iterable[Hashable],
        alphabet: Iterable[str] = (),
    ) -> None:
        final = list(accepting)
        number, symbols, edges = numbered(transitions, start, final, alphabet)
        self._set(symbols, np.isin(np.arange(len(number)), [number[state] for state in final]), *edges)

    @classmethod
    def from_arrays(
        cls, alphabet: Sequence[str], accepting: ArrayLike, source: ArrayLike, symbol: ArrayLike, target: ArrayLike
    ) -> Self:
        """The DFA that has these five attributes. The alphabet is sorted; the transitions may come in any order."""
        dfa = cls.__new__(cls)
        dfa._set(alphabet, accepting, source, symbol, target)
        return dfa

    @classmethod
    def from_table(cls, alphabet: Sequence[str], accepting: Sequence[bool] | np.ndarray, table: ArrayLike) -> DFA:
        """From the target of each state and symbol, `[states, symbols]`, with -1 for none. The alphabet is sorted."""
        table = np.asarray(table)
        if table.shape != (len(accepting), len(alphabet)):
            raise InputError(f"the table needs a row for each state and a column for each symbol, not {table.shape}")
        source, symbol = np.nonzero(table != -1)
        return cls.from_arrays(alphabet, accepting, source, symbol, table[source, symbol])

    def _set(self, alphabet: Sequence[str], accepting: ArrayLike, *edges: ArrayLike) -> None:
        verdicts = np.array(accepting, bool)
        self._set_transitions(alphabet, len(verdicts) if verdicts.ndim == 1 else 0, *edges)
        self._freeze(accepting=verdicts)

    def stored(self) -> Stored:
        return list(self.alphabet), {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        return cls.from_arrays(stored[0], *(stored[1][name] for name in _ARRAYS))

    @property
    def transitions(self) -> dict[int, dict[str, int]]:
        """A fresh dict, as the constructor takes it."""
        return self._successors()

    def run(self, words: Iterable[Word] | Words) -> np.ndarray:
        """The state in which each word ends, or -1 where it leaves the automaton."""
        coded = words if isinstance(words, Words) else Words.of(words)
        codes, ends = positions(coded.alphabet, self.alphabet)[coded.codes], np.empty(len(coded), np.int32)
        graphs.run(self._rows, self.symbol, self.target, codes, coded.offsets, ends)
        return ends

    def accepts(self, words: Iterable[Word] | Words) -> np.ndarray:
        """Whether each word is accepted, as an array `[words]`."""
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
        drawn = sampling.sample(self, count, min_length, max_length, seed)
        return [spell(codes, self.alphabet) for codes in drawn]

    @classmethod
    def from_regex(cls, pattern: str, alphabet: Iterable[str] = ()) -> DFA:
        r"""The canonical automaton of a regular expression, which must match the whole word.

        It has `|`, `*`, `+`, `?`, `{m,n}`, groups, classes, `\d`, `\w`, `\s`, `\t`, `\n` and the anchors `^`, `$`, `\A`
        and `\Z`, as under Python's `re.ASCII`. The dot and negated classes range over the symbols of the expression and
        of `alphabet`. `<name>` is a symbol of several characters, `()` or `ε` is the empty word, `(?!)` or `∅` is the
        empty language, and a backslash makes any sign a symbol.
        """
        from instantiations.regular.automata.regex import subset_automaton  # It loads lark, which is slow.

        return DFA(*subset_automaton(pattern, alphabet)).minimize()

    def to_regex(self) -> str:
        """A regular expression. If every symbol is one character, Python's `re` reads it too."""
        return elimination.to_regex(self._minimal.transitions, self._minimal.accepting.tolist())

    @classmethod
    def from_dot(cls, text: str) -> DFA:
        """From DOT text. A graph of another kind, or whose accepting states are unclear, is refused."""
        parts = dot.read(text, cls.kind)
        return DFA(parts.transitions, parts.start, parts.marks, parts.alphabet)

    def to_dot(self) -> str:
        """DOT text, in the form that AALpy and LearnLib share."""
        return dot.write_dfa(self.alphabet, self.accepting.tolist(), self._edges())

    @classmethod
    def from_networkx(cls, graph: networkx.DiGraph) -> DFA:
        """From a directed graph with the attributes that `to_networkx` sets."""
        if not hasattr(graph, "is_directed") or not graph.is_directed() or "start" not in graph.graph:
            raise InputError("expected a directed networkx graph with the attribute `start`")
        accepting = [state for state, accepts in graph.nodes(data="accepting") if accepts]
        edges = graph.edges(data="label")
        steps = ((source, None if label is None else symbol_name(label), target) for source, target, label in edges)
        return DFA(dot.nested(graph.nodes, steps), graph.graph["start"], accepting, graph.graph.get("alphabet", ()))

    def to_networkx(self) -> networkx.MultiDiGraph:
        """A MultiDiGraph with `start` and `alphabet` on the graph, `accepting` on nodes and `label` on edges."""
        import networkx

        graph = networkx.MultiDiGraph(start=0, alphabet=list(self.alphabet))
        graph.add_nodes_from((state, {"accepting": accepts}) for state, accepts in enumerate(self.accepting.tolist()))
        graph.add_edges_from((source, target, {"label": symbol}) for source, symbol, target in self._edges())
        return graph

    def to_python(self, name: str = "accepts") -> str:
        """The source of a function that tests a word, which needs no library."""
        return python_source.acceptor(name, self.transitions, np.flatnonzero(self.accepting).tolist())

    def diagram(self) -> Diagram:
        return Diagram(self.accepting.tolist(), self._edges())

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

    def _combined(self, other: DFA, rule: Callable[[bool, bool], bool]) -> DFA:
        return DFA.from_arrays(*products.product(self._minimal, _checked(other)._minimal, rule)).minimize()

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
    def _language(self) -> tuple[Hashable, ...]:
        """Equal just where the languages are, whatever unused symbols the alphabets have."""
        minimal = self._minimal
        used, symbol = np.unique(minimal.symbol, return_inverse=True)
        arrays = minimal.accepting, minimal.source, symbol, minimal.target
        return tuple(self.alphabet[code] for code in used), *(array.tobytes() for array in arrays)


def full_table(states: int, symbols: int, target: ArrayLike) -> np.ndarray:
    """A transition for each state and symbol."""
    if states * symbols > MAX_COMPLETE:
        raise LimitError(f"a complete automaton would have {states * symbols:,} transitions, over {MAX_COMPLETE:,}")
    return np.full((states, symbols), target, np.int32)


def _checked(other: object) -> DFA:
    if not isinstance(other, DFA):
        raise InputError(f"expected a DFA, not {type(other).__name__}; read an expression with DFA.from_regex")
    return other
