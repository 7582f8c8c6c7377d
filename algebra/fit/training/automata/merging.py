"""Deterministic automata on words whose symbols have been read: their description length, and merging their states."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from algebra.fit.training.automata.words import Words
from algebra.typing import BoolArray, IntArray


class Machine(NamedTuple):
    """A deterministic automaton, and how well it describes some words."""

    steps: IntArray  # [states, symbols]
    outputs: IntArray  # [states]
    reached: BoolArray  # [states], whether some word comes to each
    errors: int  # examples that it does not meet
    cost: float  # in nats, to write down its reached states and which examples are errors


def best_machine(steps: IntArray, words: Words, symbols: IntArray) -> Machine:
    """The cheapest of the tables `[tables, states, symbols]`, where each state gets the output that suits it best.

    `symbols` has that of each instance, and the words are in the order of `longest_first`.
    """
    count, states, alphabet = steps.shape
    offsets = states * np.arange(count)[:, None]  # the states of all tables are numbered together
    successors, reached = (steps + offsets[..., None]).ravel(), np.zeros(count * states, bool)
    state = offsets + (symbols[words.first] if words.begins_with_symbol else words.first)
    for letters in words.letters.T:
        read = symbols[letters[letters >= 0]]
        reached[state[:, : len(read)]] = True
        state[:, : len(read)] = successors[state[:, : len(read)] * alphabet + read]
    reached[state] = True
    met = np.stack([np.bincount(state[:, rows].ravel(), minlength=len(reached)) for rows in words.wanted.T], axis=1)
    met = np.where(words.allowed_outputs, met.reshape(count, states, -1), -1)
    examples = len(words) + len(words.labelled)
    rightly_labelled = words.labels[np.arange(len(words.labels)), symbols[words.labelled]].sum()
    errors = examples - met.max(axis=2).sum(axis=1) - rightly_labelled
    sizes = reached.reshape(count, states).sum(axis=1)
    costs = sizes * alphabet * np.log(sizes) + _cost_of_errors(errors / examples, words.wanted.shape[1]) * examples
    best = int(costs.argmin())
    is_reached = reached.reshape(count, states)[best]
    return Machine(steps[best], met[best].argmax(axis=1), is_reached, int(errors[best]), float(costs[best]))


def _cost_of_errors(share: np.ndarray, outputs: int) -> np.ndarray:
    """For each example: to say whether it is an error, and if so, which other output it has."""
    others = max(outputs - 1, 1)
    share = np.clip(share, 1e-12, others / (others + 1))  # to be wrong more often than chance explains nothing
    return -share * np.log(share / others) - (1 - share) * np.log1p(-share)


def merged(machine: Machine, words: Words, symbols: IntArray) -> Machine:
    """While it lowers the cost, lead all transitions into one state to another instead.

    A state that the words do not need would otherwise decide how longer words are read.
    """
    while True:
        best = machine
        for state in np.flatnonzero(machine.reached):
            tables = np.where(machine.steps == state, np.flatnonzero(machine.reached)[:, None, None], machine.steps)
            is_allowed = np.take_along_axis(words.allowed_steps[None], tables[..., None], 3).all(axis=(1, 2, 3))
            found = best_machine(tables[is_allowed], words, symbols)
            machine = found if found.cost < machine.cost else machine
        if machine is best:
            return machine
