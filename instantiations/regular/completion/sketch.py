"""Automata that are still open: some labels are unknown and some transitions are not yet chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from instantiations.regular.automata.dfa import DFA, full_table
from instantiations.regular.automata.graphs import language_classes
from instantiations.regular.completion.facts import ACCEPT, repeats


def _nothing() -> np.ndarray:
    return np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Sketch:
    """State 0 is the start. The states `apart[i]` that share a `group[i]` must end with different languages."""

    alphabet: Sequence[str]
    label: np.ndarray  # of each state: 0 if it is unknown, ACCEPT or REJECT, or whatever else the evidence weighs
    weight: np.ndarray  # of each state: how many labelled words pass through it
    source: np.ndarray
    symbol: np.ndarray
    target: np.ndarray
    apart: np.ndarray = field(default_factory=_nothing)
    group: np.ndarray = field(default_factory=_nothing)
    output: np.ndarray = field(default_factory=_nothing)  # the label of each transition, for a Mealy machine

    @property
    def states(self) -> int:
        return len(self.label)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def dfa(self) -> DFA:
        """The automaton in which whatever is open rejects."""
        return DFA.from_arrays(self.alphabet, self.label == ACCEPT, self.source, self.symbol, self.target)

    def looped(self) -> Sketch:
        """A copy with each missing transition as a loop, which completes an automaton without a further state."""
        table = full_table(self.states, len(self.alphabet), np.arange(self.states)[:, None])
        table[self.source, self.symbol] = self.target
        source, symbol = np.indices(table.shape, np.int32).reshape(2, -1)
        return replace(self, source=source, symbol=symbol, target=table.ravel())

    def collisions(self) -> list[tuple[int, int]]:
        """Pairs of places in `apart` that should differ and have the same language in `dfa()`."""
        if not len(self.apart):
            return []
        classes = language_classes(self.label == ACCEPT, self.source, self.symbol, self.target)
        left, right = repeats(self.group, classes[self.apart])
        return list(zip(left.tolist(), right.tolist(), strict=True))
