"""Probabilistic automata: distributions over traces."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, LimitError, whole_number
from algebra.typing import Stored
from instantiations.regular.automata import dot, graphs, python_source
from instantiations.regular.automata.base import Automaton, check_nested, checked_edges
from instantiations.regular.automata.compiled import kernel
from instantiations.regular.automata.words import State, Word, Words, positions, spell, symbol_name
from instantiations.regular.plots import Diagram

MAX_SAMPLED = 100_000_000  # symbols
MAX_SAMPLED_LENGTH = 1_000_000
_SHOWN = 0.01  # A picture leaves out the transitions that are less probable.
_ARRAYS = ("initial", "stop", "escape", "source", "symbol", "target", "probability")

Traces = Iterable[Word] | Words


class ProbabilisticAutomaton(Automaton):
    """An automaton that emits traces at random. It may be non-deterministic, and it is immutable.

    A run begins in a state drawn from `initial`. From state s it stops with the probability `stop[s]`, or takes
    transition i with `probability[i]`. With the probability `escape[s]` it instead does what the last state would do.
    A learned automaton keeps that state for what was never seen, so that no trace over its alphabet is impossible.

    Args:
        transitions: For each state and symbol, a dict from next states to probabilities.
        start: The start state. States are renumbered from 0, the start.
        stop: The probability of stopping, for each state that can.

    >>> coin = ProbabilisticAutomaton({"s": {"a": {"s": 0.5}, "b": {"s": 0.25}}}, start="s", stop={"s": 0.25})
    >>> coin.probabilities(["", "ab"]).round(5).tolist(), coin.unlikely_steps(["aaca"]).tolist()
    ([0.25, 0.03125], [2])
    """

    kind = "probabilistic"
    initial: np.ndarray
    stop: np.ndarray
    escape: np.ndarray
    probability: np.ndarray

    def __init__(
        self,
        transitions: Mapping[State, Mapping[str, Mapping[State, float]]],
        start: Hashable,
        stop: Mapping[Any, float],
    ) -> None:
        check_nested(transitions)
        if not all(isinstance(found, Mapping) for row in transitions.values() for found in (stop, *row.values())):
            raise InputError("`stop`, and what follows each symbol, are dicts from states to probabilities")
        edges = [
            (state, symbol_name(symbol), target, probability)
            for state, row in transitions.items()
            for symbol, targets in row.items()
            for target, probability in targets.items()
        ]
        states = list(dict.fromkeys([start, *transitions, *stop, *(edge[2] for edge in edges)]))
        number, alphabet = {state: place for place, state in enumerate(states)}, sorted({edge[1] for edge in edges})
        source, target = ([number[edge[end]] for edge in edges] for end in (0, 2))
        ending, symbol = [stop.get(state, 0) for state in states], positions((edge[1] for edge in edges), alphabet)
        initial, escape = np.arange(len(states)) == 0, np.zeros(len(states))
        self._set(alphabet, initial, ending, escape, source, symbol, target, [edge[3] for edge in edges])

    @classmethod
    def from_arrays(cls, alphabet: Sequence[str], *arrays: ArrayLike) -> Self:
        """From `initial`, `stop` and `escape`, and then `source`, `symbol`, `target` and `probability`."""
        automaton = cls.__new__(cls)
        automaton._set(alphabet, *arrays)
        return automaton

    def _set(self, alphabet: Sequence[str], *arrays: ArrayLike) -> None:
        initial, stop, escape, probability = (np.array(arrays[place], float) for place in (0, 1, 2, 6))
        source, symbol, target = checked_edges(alphabet, initial.size, *arrays[3:6])
        if not initial.shape == stop.shape == escape.shape == (initial.size,) or probability.shape != source.shape:
            raise InputError("each state and each transition needs its probabilities")
        if not all((column >= 0).all() for column in (initial, stop, escape, probability)) or escape[-1]:
            raise InputError("probabilities are not negative, and the last state cannot escape")
        totals = np.append(stop + escape + np.bincount(source, probability, len(stop)), initial.sum())
        if not np.allclose(totals, 1, atol=1e-6):
            state = np.argmax(abs(totals - 1))
            where = "the start" if state == len(stop) else f"state {state}"
            raise InputError(f"the probabilities of {where} add up to {totals[state]:.6g}, not to 1")
        order = np.lexsort((target, symbol, source))
        source, symbol, target = (column[order].astype(np.int32) for column in (source, symbol, target))
        self._freeze(alphabet=tuple(alphabet), states=len(stop), initial=initial, stop=stop, escape=escape)
        self._freeze(source=source, symbol=symbol, target=target, probability=probability[order])

    def stored(self) -> Stored:
        return list(self.alphabet), {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        return cls.from_arrays(stored[0], *(stored[1][name] for name in _ARRAYS))

    @property
    def transitions(self) -> dict[int, dict[str, dict[int, float]]]:
        """A fresh dict, as the constructor takes it. It leaves out `escape`."""
        table: dict[int, dict[str, dict[int, float]]] = {state: {} for state in range(self.states)}
        columns = (self.source, self.symbol, self.target, self.probability)
        for source, code, target, probability in zip(*(column.tolist() for column in columns), strict=True):
            table[source].setdefault(self.alphabet[code], {})[target] = probability
        return table

    def log_probabilities(self, traces: Traces) -> np.ndarray:
        """The natural logarithm of each trace's probability. It is -inf for a trace with an unknown symbol."""
        steps, offsets = self._steps(traces)
        return np.add.reduceat(steps, offsets[:-1])

    def probabilities(self, traces: Traces) -> np.ndarray:
        """Each trace's probability. That of a long trace rounds to 0, so prefer its logarithm."""
        return np.exp(self.log_probabilities(traces))

    def step_log_probabilities(self, traces: Traces) -> list[np.ndarray]:
        """For each trace, the log probability of each symbol given those before it, and last that of ending."""
        steps, offsets = self._steps(traces)
        return [steps[first:past] for first, past in pairwise(offsets.tolist())]

    def unlikely_steps(self, traces: Traces) -> np.ndarray:
        """For each trace, the place from 0 of its least probable step. Its length stands for its ending."""
        return np.array([steps.argmin() for steps in self.step_log_probabilities(traces)], np.int64)

    def rank(self, traces: Traces, by: str = "trace") -> np.ndarray:
        """The places of the traces, the least probable first.

        `by="step"` judges a trace by its least probable step, so that it is not suspect for its length alone.
        """
        if by not in ("trace", "step"):
            raise InputError(f'traces are ranked by "trace" or by "step", not by {by!r}')
        steps, offsets = self._steps(traces)
        return np.argsort((np.add if by == "trace" else np.minimum).reduceat(steps, offsets[:-1]), kind="stable")

    def sample(self, count: int, *, seed: int = 0) -> list[Word]:
        """`count` traces, drawn independently. `seed` fixes the random choices."""
        count, seed = whole_number("count", count, 0), whole_number("seed", seed, 0)
        random, rows = np.random.default_rng(seed), graphs.rows_of(self.source, self.states)
        bounds = np.append(0, self.probability.cumsum())
        traces: list[list[int]] = [[] for _ in range(count)]
        walking, state = np.arange(count), random.choice(self.states, count, p=self.initial / self.initial.sum())
        drawn = 0
        while len(walking):
            drawn += len(walking)
            if drawn > MAX_SAMPLED or len(traces[walking[0]]) > MAX_SAMPLED_LENGTH:
                raise LimitError(f"a sample has at most {MAX_SAMPLED:,} symbols, and {MAX_SAMPLED_LENGTH:,} in a trace")
            state = np.where(random.random(len(state)) < self.escape[state], self.states - 1, state)
            point = bounds[rows[state]] + random.random(len(state)) * (1 - self.escape[state])
            goes_on = point < bounds[rows[state + 1]]
            edge, walking = np.searchsorted(bounds, point[goes_on], "right") - 1, walking[goes_on]
            state = self.target[edge]
            for row, code in zip(walking.tolist(), self.symbol[edge].tolist(), strict=True):
                traces[row].append(code)
        return [spell(codes, self.alphabet) for codes in traces]

    def to_dot(self) -> str:
        """DOT text to look at. It has the transitions of probability 0.01 or more, and is not read back."""
        return dot.write_diagram(self.diagram())

    def to_python(self, name: str = "log_probability") -> str:
        """The source of a function that scores a trace, which needs only the standard library."""
        steps = {s: {on: list(to.items()) for on, to in row.items()} for s, row in self.transitions.items()}
        return python_source.scorer(name, steps, np.stack([self.initial, self.stop, self.escape], axis=1).tolist())

    def diagram(self) -> Diagram:
        likely = self.probability >= _SHOWN
        starts = np.flatnonzero(self.initial >= min(_SHOWN, self.initial.max()))
        states = graphs.reach(self.source[likely], self.target[likely], self.states, starts).tolist()
        number, table, edges = {state: place for place, state in enumerate(states)}, self.transitions, []
        for state in states:
            for symbol, targets in table[state].items():
                edges += [(number[state], f"{symbol}:{p:.2f}", number[to]) for to, p in targets.items() if p >= _SHOWN]
        stops = (self.stop[states] >= _SHOWN).tolist()
        captions = [f"stop:{self.stop[state]:.2f}" if stops[number[state]] else "" for state in states]
        return Diagram(stops, edges, captions, stacked=True, starts=range(len(starts)))

    def _steps(self, traces: Traces) -> tuple[np.ndarray, np.ndarray]:
        """The log probabilities of all steps and endings, and where those of each trace begin."""
        words = traces if isinstance(traces, Words) else Words.of(traces)
        codes, steps = positions(words.alphabet, self.alphabet)[words.codes], np.empty(len(words.codes) + len(words))
        edges = graphs.rows_of(self.source, self.states), self.symbol, self.target, self.probability
        scratch = np.zeros((2, self.states)), np.empty((2, self.states + 1), np.int32)
        starts = np.flatnonzero(self.initial)
        _forward(starts, self.initial, self.stop, self.escape, *edges, codes, words.offsets, *scratch, steps)
        with np.errstate(divide="ignore"):
            return np.log(steps), words.offsets + np.arange(len(words) + 1)


@kernel
def _forward(
    starts: np.ndarray,
    initial: np.ndarray,
    stop: np.ndarray,
    escape: np.ndarray,
    rows: np.ndarray,
    symbol: np.ndarray,
    target: np.ndarray,
    probability: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    mass: np.ndarray,
    active: np.ndarray,
    steps: np.ndarray,
) -> None:
    """The forward algorithm, over the states that have any mass. It puts each step's probability into `steps`.

    The two rows of `mass` and `active` take turns as the present and the next step. An impossible step is skipped.
    """
    last = len(stop) - 1
    for word in range(len(offsets) - 1):
        now, count, scale = 0, len(starts), 1.0
        for place in range(count):
            active[0, place], mass[0, starts[place]] = starts[place], initial[starts[place]]
        for position in range(offsets[word], offsets[word + 1] + 1):
            escaped, found, total = 0.0, 0, 0.0
            for place in range(count + 1):
                state = active[now, place] if place < count else last
                here = mass[now, state] * scale if place < count else escaped
                escaped += here * escape[state]
                if position == offsets[word + 1]:
                    total += here * stop[state]
                    continue
                edge = graphs.first_transition(rows, symbol, state, codes[position])
                while edge < rows[state + 1] and symbol[edge] == codes[position]:
                    flow = here * probability[edge]
                    if flow > 1e-300:
                        active[1 - now, found] = target[edge]
                        found += mass[1 - now, target[edge]] == 0
                        mass[1 - now, target[edge]] += flow
                        total += flow
                    edge += 1
            steps[position + word] = total
            if found or position == offsets[word + 1]:
                for place in range(count):
                    mass[now, active[now, place]] = 0
                now, count, scale = 1 - now, found, 1 / total if found else 1.0
