"""Mealy and Moore machines: deterministic automata that answer each input with an output."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError
from algebra.typing import Stored
from instantiations.regular.automata import dot, python_source
from instantiations.regular.automata.base import Deterministic, check_nested, numbered
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import State, Word, Words, compact, positions, symbol_name
from instantiations.regular.plots import Diagram

Outputs = tuple[str | None, ...]  # None stands for an output that the machine does not know
UNKNOWN = -1

_ARRAYS = ("output", "source", "symbol", "target")


class Machine(Deterministic):
    """What Mealy and Moore machines share. A machine may be partial: past a missing transition nothing is known.

    Attributes:
        outputs: The sorted names of the outputs.
        output: Places in `outputs`, or -1 for unknown: for each transition of a Mealy machine, or each state of a
            Moore machine.
    """

    outputs: tuple[str, ...]
    output: np.ndarray

    @classmethod
    def from_arrays(
        cls, alphabet: Sequence[str], outputs: Sequence[str], states: int, output: ArrayLike, *edges: ArrayLike
    ) -> Self:
        """From the attributes of these names, and then `source`, `symbol` and `target` in any order of transitions."""
        machine = cls.__new__(cls)
        machine._set(alphabet, outputs, states, output, *edges)
        return machine

    def _set(
        self, alphabet: Sequence[str], outputs: Sequence[str], states: int, output: ArrayLike, *edges: ArrayLike
    ) -> None:
        order, codes = self._set_transitions(alphabet, states, *edges), np.array(output, np.int32)
        if list(outputs) != sorted(set(map(symbol_name, outputs))):
            raise InputError("the outputs must be a sorted list of distinct strings")
        expected = len(order) if self.kind == "mealy" else states
        if codes.shape != (expected,) or ((codes < UNKNOWN) | (codes >= len(outputs))).any():
            raise InputError(f"the machine needs {expected} outputs, each a place among their names or -1")
        self._freeze(outputs=tuple(outputs), output=codes[order] if self.kind == "mealy" else codes)

    def stored(self) -> Stored:
        return [list(self.alphabet), list(self.outputs), self.states], {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        (alphabet, outputs, states), arrays = stored
        return cls.from_arrays(alphabet, outputs, states, *(arrays[name] for name in _ARRAYS))

    @property
    def initial_output(self) -> str | None:
        """The output before any input. Only a Moore machine can have one."""
        return None

    def __call__(self, inputs: Word) -> Outputs:
        """The output after each input of one trace."""
        return self.run([inputs])[0]

    def run(self, words: Iterable[Word] | Words) -> list[Outputs]:
        """For each of many traces, the output after each input."""
        coded = words if isinstance(words, Words) else Words.of(words)
        names = self._named(self.output_codes(coded))
        return [tuple(names[first:past]) for first, past in pairwise(coded.offsets.tolist())]

    def output_codes(self, words: Words) -> np.ndarray:
        """For each step of all the words in turn, its output as a place in `outputs`, or -1."""
        return np.append(self._step_outputs, UNKNOWN)[self._taken(words)]

    def minimize(self) -> Self:
        """The smallest machine that gives the same outputs and leaves the same ones unknown, numbered breadth first."""
        behaviour = self._behaviour.minimize()
        steps = [json.loads(name) for name in behaviour.alphabet]
        symbol = positions((symbol for symbol, _ in steps), self.alphabet)[behaviour.symbol]
        output = positions((output for _, output in steps), self.outputs)[behaviour.symbol]
        real = symbol >= 0
        edges = behaviour.source[real], symbol[real], behaviour.target[real]
        kept = output if self.kind == "mealy" else output[~real]
        return MACHINES[self.kind].from_arrays(self.alphabet, self.outputs, behaviour.states, kept, *edges)  # type: ignore[return-value]

    def differing_input(self, other: Machine) -> Word | None:
        """A shortest trace whose last output differs, or that only one machine can follow. None if they are equal."""
        if not isinstance(other, Machine) or other.kind != self.kind:
            raise InputError(f"expected {dot.NAMES[self.kind]}, not {type(other).__name__}")
        if self.initial_output != other.initial_output:
            return ""
        steps = self._behaviour.differing_word(other._behaviour)
        return None if steps is None else compact([json.loads(step)[0] for step in steps])

    def to_python(self, name: str = "respond") -> str:
        """The source of a function from a trace to its outputs, which needs no library."""
        return python_source.transducer(name, self._steps())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Machine):
            return NotImplemented
        return self.kind == other.kind and self._behaviour == other._behaviour

    def __hash__(self) -> int:
        return hash(self._behaviour)

    @property
    def _step_outputs(self) -> np.ndarray:
        """The output that each transition gives."""
        return self.output if self.kind == "mealy" else self.output[self.target]

    def _named(self, codes: np.ndarray) -> list[str | None]:
        return np.array([*self.outputs, None], object)[codes].tolist()

    def _steps(self) -> dict[int, dict[str, tuple[str | None, int]]]:
        table: dict[int, dict[str, tuple[str | None, int]]] = {state: {} for state in range(self.states)}
        for (source, symbol, target), output in zip(self._edges(), self._named(self._step_outputs), strict=True):
            table[source][symbol] = output, target
        return table

    @cached_property
    def _behaviour(self) -> DFA:
        """The DFA of the machine's traces, whose symbols are pairs of an input and an output.

        Minimising and comparing machines is thus left to DFAs. A Moore state shows its output on a loop with no input.
        """
        edges = [
            (source, [symbol, output], target)
            for source, row in self._steps().items()
            for symbol, (output, target) in row.items()
        ]
        if self.kind == "moore":
            edges += [(state, [None, output], state) for state, output in enumerate(self._named(self.output))]
        steps = ((source, json.dumps(step), target) for source, step, target in edges)
        return DFA(dot.nested(range(self.states), steps), 0, range(self.states))


class Mealy(Machine):
    """A machine whose transitions give outputs. It is immutable, and `==` compares what machines do.

    Args:
        transitions: For each state and input, a pair of the output (None if unknown) and the next state.
        start: The start state. States are renumbered from 0, the start.
        alphabet: Further inputs, which have no transition.

    >>> toggle = Mealy({"off": {"press": ("lit", "on")}, "on": {"press": ("dark", "off")}}, start="off")
    >>> toggle(["press", "press", "kick"])
    ('lit', 'dark', None)
    >>> toggle.differing_input(Mealy({0: {"press": ("lit", 0)}}, start=0))
    ('press', 'press')
    """

    kind = "mealy"

    def __init__(
        self,
        transitions: Mapping[State, Mapping[str, tuple[str | int | None, State]]],
        start: Hashable,
        alphabet: Iterable[str] = (),
    ) -> None:
        check_nested(transitions)
        steps = [step for row in transitions.values() for step in row.values()]
        if not all(isinstance(step, tuple | list) and len(step) == 2 for step in steps):
            raise InputError("each transition of a Mealy machine is a pair of its output and its next state")
        successors = {state: {on: step[1] for on, step in row.items()} for state, row in transitions.items()}
        number, symbols, edges = numbered(successors, start, (), alphabet)
        outputs, codes = _coded(output for output, _ in steps)
        self._set(symbols, outputs, len(number), codes, *edges)

    @property
    def transitions(self) -> dict[int, dict[str, tuple[str | None, int]]]:
        """A fresh dict, as the constructor takes it."""
        return self._steps()

    @classmethod
    def from_dot(cls, text: str) -> Mealy:
        """From DOT text whose edges are labelled `input/output`."""
        parts = dot.read(text, cls.kind)
        return Mealy(parts.transitions, parts.start, parts.alphabet)

    def to_dot(self, dialect: str = "aalpy") -> str:
        """DOT text in the dialect of "aalpy" or of "learnlib"."""
        steps = [(state, on, *step) for state, row in self._steps().items() for on, step in row.items()]
        return dot.write_mealy(self.alphabet, self.states, steps, dialect)

    def diagram(self) -> Diagram:
        edges = [(s, f"{on}/{out or '?'}", to) for s, row in self._steps().items() for on, (out, to) in row.items()]
        return Diagram([False] * self.states, edges, stacked=True)


class Moore(Machine):
    """A machine whose states give outputs. It is immutable, and `==` compares what machines do.

    Args:
        transitions: For each state and input, the next state.
        start: The start state. States are renumbered from 0, the start.
        outputs: The output of each state for which one is known.
        alphabet: Further inputs, which have no transition.

    >>> lamp = Moore({"off": {"press": "on"}, "on": {"press": "off"}}, "off", {"off": "dark", "on": "lit"})
    >>> lamp.initial_output, lamp(["press", "press"])
    ('dark', ('lit', 'dark'))
    """

    kind = "moore"

    def __init__(
        self,
        transitions: Mapping[State, Mapping[str, State]],
        start: Hashable,
        outputs: Mapping[Any, str | int | None],
        alphabet: Iterable[str] = (),
    ) -> None:
        if not isinstance(outputs, Mapping):
            raise InputError("the outputs of a Moore machine are a dict from states to outputs")
        number, symbols, edges = numbered(transitions, start, outputs, alphabet)
        names, codes = _coded(outputs.get(state) for state in number)
        self._set(symbols, names, len(number), codes, *edges)

    @property
    def transitions(self) -> dict[int, dict[str, int]]:
        """A fresh dict, as the constructor takes it."""
        return self._successors()

    @property
    def state_outputs(self) -> dict[int, str | None]:
        """A fresh dict, as the constructor takes it."""
        return dict(enumerate(self._named(self.output)))

    @property
    def initial_output(self) -> str | None:
        return self._named(self.output[:1])[0]

    @classmethod
    def from_dot(cls, text: str) -> Moore:
        """From DOT text whose states are labelled `name|output` or `name / output`."""
        parts = dot.read(text, cls.kind)
        return Moore(parts.transitions, parts.start, parts.marks, parts.alphabet)

    def to_dot(self, dialect: str = "aalpy") -> str:
        """DOT text in the dialect of "aalpy" or of "learnlib"."""
        return dot.write_moore(self.alphabet, self._named(self.output), self._edges(), dialect)

    def diagram(self) -> Diagram:
        return Diagram([False] * self.states, self._edges(), [output or "?" for output in self._named(self.output)])


MACHINES: dict[str, type[Machine]] = {"mealy": Mealy, "moore": Moore}


def from_dot(text: str) -> DFA | Mealy | Moore:
    """The automaton in a DOT text, of whichever kind it clearly is."""
    parts = dot.read(text)
    if parts.kind == "mealy":
        return Mealy(parts.transitions, parts.start, parts.alphabet)
    return (DFA if parts.kind == "dfa" else Moore)(parts.transitions, parts.start, parts.marks, parts.alphabet)


def _coded(outputs: Iterable[object]) -> tuple[list[str], np.ndarray]:
    names = [None if output is None else symbol_name(output) for output in outputs]
    distinct = sorted({name for name in names if name is not None})
    return distinct, positions(names, distinct)
