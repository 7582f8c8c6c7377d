"""Making `not equiv` true. Distinct states are not enough: some word must be accepted from just one of the two."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from instantiations.regular.completion.facts import ACCEPT, REJECT
from instantiations.regular.completion.sketch import Sketch

Pending: TypeAlias = tuple[tuple[int, int], "Pending"] | None  # a linked list of pairs of places in `apart`
Spot = tuple[int, int | None]  # a state's transition on a symbol or, with None, its label


class Separation:
    """A backtracking search over the open labels and transitions of a sketch.

    With a `limit`, it looks for a complete automaton of at most so many states. `tick` is called at each dead end and
    may raise to end the search.
    """

    def __init__(self, sketch: Sketch, tick: Callable[[], None], limit: int | None = None) -> None:
        self.sketch, self.tick, self.limit = sketch, tick, limit
        self.labels: list[int] = []
        self.rows: list[dict[int, int]] = []
        self.stuck = (0, 0)  # the last pair that could not be told apart

    def run(self, wanted: list[tuple[int, int]] | None = None) -> Sketch | None:
        """The sketch with no collision, or None if there is no way. `wanted` pairs stay apart under any merging."""
        closed = self._closed(self.sketch)
        pairs = wanted or closed.collisions()
        if not pairs:
            return closed
        self.labels, self.rows = self.sketch.label.tolist(), [{} for _ in range(self.sketch.states)]
        for state, symbol, to in zip(
            *(e.tolist() for e in (self.sketch.source, self.sketch.symbol, self.sketch.target)), strict=True
        ):
            self.rows[state][symbol] = to
        if any(self._choices(pair) == [] for pair in pairs):
            return None
        pending = _linked(pairs)
        frames: list[tuple[Iterator[bool], Pending]] = []
        while True:
            if pending is None:
                closed = self._closed(self._current())
                if (pending := _linked(closed.collisions())) is None:
                    return closed
            choices = self._choices(pending[0])
            if choices is None:
                pending = pending[1]
                continue
            frames.append((self._each(choices), pending))
            while not next(frames[-1][0], False):
                frames.pop()
                self.tick()
                if not frames:
                    return None
            pending = frames[-1][1]

    def _choices(self, pair: tuple[int, int]) -> list[tuple[Spot, int]] | None:
        """The values to try at the nearest open spot that the two states reach by one word. None if they differ."""
        queue = [(int(self.sketch.apart[pair[0]]), int(self.sketch.apart[pair[1]]))]
        seen, self.stuck = set(queue), pair
        for states in queue:
            older, newer = sorted(states)
            if older == newer:
                continue
            if self.labels[older] | self.labels[newer] == ACCEPT | REJECT:
                return None
            for state, other in ((older, newer), (newer, older)):
                if not self.labels[state]:
                    values = [ACCEPT, REJECT] if self.labels[other] == REJECT else [REJECT, ACCEPT]
                    # Without a limit a new state's label never needs a second try: one can always branch off again.
                    settled = self.limit is None and state >= self.sketch.states
                    return [((state, None), value) for value in values[: 1 if settled else 2]]
            for symbol in range(len(self.sketch.alphabet)):
                for state in (older, newer):
                    if symbol not in self.rows[state]:
                        count = len(self.rows)
                        targets = [count] if self.limit is None else range(min(count + 1, self.limit))[::-1]
                        return [((state, symbol), to) for to in targets]
                if (successors := (self.rows[older][symbol], self.rows[newer][symbol])) not in seen:
                    seen.add(successors)
                    queue.append(successors)
        return []

    def _each(self, choices: list[tuple[Spot, int]]) -> Iterator[bool]:
        """Make each choice in turn, and take it back on resuming."""
        for (state, symbol), value in choices:
            if symbol is None:
                self.labels[state] = value
                yield True
                self.labels[state] = 0
                continue
            count, self.rows[state][symbol] = len(self.rows), value
            if value == count:
                self.rows.append({})
                self.labels.append(0)
            yield True
            del self.rows[state][symbol], self.rows[count:], self.labels[count:]

    def _current(self) -> Sketch:
        edges = [(state, symbol, to) for state, row in enumerate(self.rows) for symbol, to in row.items()]
        source, symbol, target = np.array(edges, np.int32).reshape(-1, 3).T.copy()
        label, weight = (
            np.array(self.labels, np.int32),
            np.pad(self.sketch.weight, (0, len(self.rows) - self.sketch.states)),
        )
        return replace(self.sketch, label=label, weight=weight, source=source, symbol=symbol, target=target)

    def _closed(self, sketch: Sketch) -> Sketch:
        return sketch if self.limit is None else sketch.looped()


def _linked(pairs: list[tuple[int, int]]) -> Pending:
    pending: Pending = None
    for pair in reversed(pairs):
        pending = pair, pending
    return pending
