"""What all kinds of automaton share: sparse transitions, immutability, pictures and files."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, ModelFile
from algebra.typing import Stored
from instantiations.regular import plots
from instantiations.regular.automata import graphs
from instantiations.regular.automata.words import State, Words, positions, symbol_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Automaton:
    """An immutable graph. Transition i leads from `source[i]` to `target[i]` on the symbol `alphabet[symbol[i]]`."""

    kind: ClassVar[str]
    states: int
    alphabet: tuple[str, ...]
    source: np.ndarray
    symbol: np.ndarray
    target: np.ndarray

    def stored(self) -> Stored:
        """The automaton as a model file holds it."""
        raise NotImplementedError

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        """The automaton that `stored` gave."""
        raise NotImplementedError

    def diagram(self) -> plots.Diagram:
        """What a picture of the automaton shows."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `regular.load` and `talg regular predict` read."""
        content, arrays = self.stored()
        description = {"automaton": content, "kind": self.kind, "notes": {"dict": []}}
        ModelFile(path, description, arrays).write()

    def draw(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """A matplotlib figure, which is also saved to `path` (.svg, .png or .pdf) if one is given."""
        plots.check_size(self.states)
        return plots.draw(self.diagram(), path)

    def _repr_svg_(self) -> str | None:
        """A notebook shows the summary where a picture would be a tangle."""
        return plots.svg(self.diagram()) if self.states <= plots.NOTEBOOK_STATES else None

    def _freeze(self, **fields: object) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[object, ...]:
        value_class = next(base for base in type(self).__mro__ if "kind" in vars(base))
        return value_class.restored, (self.stored(),)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        sizes = f"states={self.states}, transitions={len(self.source)}, symbols={len(self.alphabet)}"
        return f"{type(self).__name__}({sizes})"


class Deterministic(Automaton):
    """An automaton with at most one transition for each state and symbol, sorted by both. State 0 is the start."""

    @property
    def is_complete(self) -> bool:
        """Whether every state has a transition on every symbol."""
        return len(self.source) == self.states * len(self.alphabet)

    def uses(self, words: Words) -> np.ndarray:
        """How often the words take each transition."""
        return np.bincount(self._taken(words) + 1, minlength=len(self.source) + 1)[1:]

    def _taken(self, words: Words) -> np.ndarray:
        """For each step of all the words in turn, its transition or -1."""
        codes, taken = positions(words.alphabet, self.alphabet)[words.codes], np.empty(len(words.codes), np.int32)
        graphs.walk(self._rows, self.symbol, self.target, codes, words.offsets, taken)
        return taken

    def _set_transitions(self, alphabet: Sequence[str], states: int, *edges: ArrayLike) -> np.ndarray:
        """Check and sort the sources, symbols and targets. The result is the order into which they were put."""
        source, symbol, target = checked_edges(alphabet, states, *edges)
        keys = source * len(alphabet) + symbol
        order = np.argsort(keys, kind="stable")
        repeated = order[:-1][np.diff(keys[order]) == 0]
        if len(repeated):
            raise InputError(f"state {source[repeated[0]]} has two transitions on {alphabet[symbol[repeated[0]]]!r}")
        source, symbol, target = (column[order].astype(np.int32) for column in (source, symbol, target))
        self._freeze(alphabet=tuple(alphabet), states=states, source=source, symbol=symbol, target=target)
        return order

    def _edges(self) -> list[tuple[int, str, int]]:
        symbols = [self.alphabet[code] for code in self.symbol.tolist()]
        return list(zip(self.source.tolist(), symbols, self.target.tolist(), strict=True))

    def _successors(self) -> dict[int, dict[str, int]]:
        table: dict[int, dict[str, int]] = {state: {} for state in range(self.states)}
        for source, symbol, target in self._edges():
            table[source][symbol] = target
        return table

    @cached_property
    def _rows(self) -> np.ndarray:
        return graphs.rows_of(self.source, self.states)


def checked_edges(alphabet: Sequence[str], states: int, *edges: ArrayLike) -> tuple[np.ndarray, ...]:
    """The sources, symbols and targets as arrays, if they fit an automaton of this size."""
    source, symbol, target = (np.asarray(column, np.int64) for column in edges)
    if list(alphabet) != sorted(set(map(symbol_name, alphabet))):
        raise InputError("the alphabet must be a sorted list of distinct strings")
    if states < 1 or not source.shape == symbol.shape == target.shape:
        raise InputError("an automaton needs a state, and a source, a symbol and a target for each transition")
    for column, bound in ((source, states), (symbol, len(alphabet)), (target, states)):
        if column.ndim != 1 or ((column < 0) | (column >= bound)).any():
            raise InputError("a transition names a state or a symbol that the automaton lacks")
    return source, symbol, target


def numbered(
    transitions: Mapping[State, Mapping[str, State]],
    start: Hashable,
    mentioned: Iterable[Hashable],
    alphabet: Iterable[str],
) -> tuple[dict[Hashable, int], list[str], tuple[ArrayLike, ...]]:
    """For nested dicts: each state's number, the sorted alphabet, and the sources, symbols and targets.

    The start and the `mentioned` states must be among the transitions.
    """
    check_nested(transitions)
    edges = [(state, symbol_name(on), to) for state, row in transitions.items() for on, to in row.items()]
    states: list[Hashable] = [*transitions, *(to for _, _, to in edges)]
    known = dict.fromkeys(states or [start])
    for state in (start, *mentioned):
        if state not in known:
            raise InputError(f"the state {state!r} is not among the transitions")
    number = {state: place for place, state in enumerate({start: None, **known})}
    symbols = sorted({*map(symbol_name, alphabet), *(on for _, on, _ in edges)})
    sources, targets = [number[state] for state, _, _ in edges], [number[to] for _, _, to in edges]
    return number, symbols, (sources, positions((on for _, on, _ in edges), symbols), targets)


def check_nested(transitions: object) -> None:
    """Refuse transitions that are not a dict of dicts."""
    if not isinstance(transitions, Mapping) or not all(isinstance(row, Mapping) for row in transitions.values()):
        raise InputError("the transitions are a dict from each state to a dict from symbols to states")
