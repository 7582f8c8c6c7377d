"""Traces of inputs and outputs as a prefix tree for the fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algebra import Apply, Const, Example, Examples, InputError, Term
from algebra.typing import Value
from instantiations.regular.automata.machines import MACHINES, UNKNOWN, Machine
from instantiations.regular.automata.words import Words, show
from instantiations.regular.completion.clashes import Contradiction
from instantiations.regular.completion.prefix_tree import PrefixTree
from instantiations.regular.completion.sketch import Sketch


class Nondeterminism(Contradiction):
    """The error that two traces have different outputs after the same inputs. `step` counts those inputs."""

    step = 0


@dataclass(frozen=True, eq=False)
class Observations:
    """What the examples say of a machine."""

    kind: str
    sketch: Sketch
    outputs: tuple[str, ...]
    output_of: np.ndarray  # for each label of the sketch: a place in `outputs`, or UNKNOWN

    @classmethod
    def of(cls, examples: Sequence[Example | Examples], kind: str) -> Observations:
        inputs, outputs = _traces(examples)
        lengths = np.diff(inputs.offsets)
        spare = np.diff(outputs.offsets) - lengths
        if not np.isin(spare, (0, 1)).all():
            row = np.flatnonzero(~np.isin(spare, (0, 1)))[0]
            raise InputError(f"example {row} has {lengths[row]} inputs and {lengths[row] + spare[row]} outputs")
        tree = PrefixTree.of(inputs, steps=True)
        node = np.insert(tree.visited, inputs.offsets[:-1][spare == 1], 0)  # of each output
        known = np.flatnonzero(outputs.codes != UNKNOWN)
        if not len(known):
            raise InputError("the traces have no outputs")
        answer = np.full(len(tree.parent), UNKNOWN, np.int32)
        answer[node[known[::-1]]] = outputs.codes[known[::-1]]
        clashing = known[answer[node[known]] != outputs.codes[known]]
        if len(clashing):
            first = known[node[known] == node[clashing[0]]][0]
            raise _nondeterminism(inputs, outputs, spare, first, clashing[0])
        if kind == "moore":
            sketch = tree.sketch(inputs.alphabet, answer + 1, answer != UNKNOWN)
            return cls(kind, sketch, outputs.alphabet, np.arange(UNKNOWN, len(outputs.alphabet)))
        if answer[0] != UNKNOWN:
            row = np.searchsorted(outputs.offsets, known[node[known] == 0][0], "right") - 1
            raise InputError(f"example {row} has an output before its first input, which only a Moore machine gives")
        # How much an agreeing output is worth depends on its input, so each such pair is a label.
        keys = np.where(answer == UNKNOWN, UNKNOWN, tree.symbol.astype(np.int64) * len(outputs.alphabet) + answer)
        pairs, label = _renumbered(keys + 1)
        sketch = tree.sketch(inputs.alphabet, np.zeros_like(answer), answer != UNKNOWN, label)
        return cls(kind, sketch, outputs.alphabet, np.where(pairs == 0, UNKNOWN, (pairs - 1) % len(outputs.alphabet)))

    @property
    def label_names(self) -> list[str | None]:
        """The output that each label of the sketch stands for."""
        return [None if code == UNKNOWN else self.outputs[code] for code in self.output_of.tolist()]

    def machine(self, merged: Sketch) -> Machine:
        """The machine that merging has made of the sketch."""
        output = self.output_of[merged.output if self.kind == "mealy" else merged.label]
        edges = merged.source, merged.symbol, merged.target
        return MACHINES[self.kind].from_arrays(merged.alphabet, self.outputs, merged.states, output, *edges)


def column_of(part: Example | Examples, argument: Term) -> list[Value]:
    """The value of a pinned variable or a literal in each of these examples."""
    count = len(part) if isinstance(part, Examples) else 1
    if isinstance(argument, Const):
        return [argument.value] * count
    if argument not in part.pin:
        raise InputError(f"in {part.term!r}, {argument!r} must be a pinned variable or a literal")
    values = part.pin[argument]  # type: ignore[index]
    return values.tolist() if isinstance(part, Examples) else [values]


def _renumbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and the place of each key among them. Counting is faster than sorting, if they are small."""
    if keys.max() > len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[keys]


def _traces(examples: Sequence[Example | Examples]) -> tuple[Words, Words]:
    inputs, outputs = [], []
    for part in examples:
        term = part.term
        if not (isinstance(term, Apply) and term.symbol.name == "agrees" and isinstance(term.args[0], Apply)):
            raise InputError(f"the term is agrees[respond[x], y], not {term!r}")
        inputs += column_of(part, term.args[0].args[0])
        outputs += column_of(part, term.args[1])
    return Words.of(inputs), Words.of(outputs, gaps=True)


def _nondeterminism(inputs: Words, outputs: Words, spare: np.ndarray, *places: int) -> Nondeterminism:
    """The error for two places among all the outputs."""
    rows = (np.searchsorted(outputs.offsets, places, "right") - 1).tolist()
    step = int(places[0] - outputs.offsets[rows[0]] + 1 - spare[rows[0]])
    history = inputs[rows[0]][:step]
    chain = [(row, f"output {outputs.alphabet[outputs.codes[at]]!r}") for row, at in zip(rows, places, strict=True)]
    error = Nondeterminism(f"the same {step} inputs {show(history)} are followed by two outputs", chain)
    error.step = step
    return error
