"""A function of finite variables as a layered automaton, also known as a decision diagram."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.codes import distinct_rows
from algebra.engine.lists.expressions import UNDEFINED, Obstacle, Variable
from algebra.typing import Value

MAX_TRANSITIONS = 1 << 21  # of one layer


@dataclass(frozen=True)
class Automaton:
    """It starts in state 0. On the k-th value of `variables[i]` it goes from state s to `transitions[i][s, k]`.

    The last state is the position of the result in `outputs`.
    """

    variables: Sequence[Variable]
    transitions: Sequence[np.ndarray]
    outputs: Sequence[Value]

    @property
    def states(self) -> int:
        """The most states that it has between two variables."""
        return max(map(len, self.transitions))

    def __call__(self, positions: Sequence[int]) -> Value:
        """The result when each variable of the graph has the value at its position."""
        state = 0
        for variable, layer in zip(self.variables, self.transitions, strict=True):
            state = layer[state, positions[variable.number]]
        return self.outputs[state]

    def minimal(self) -> Automaton:
        """The same function, with the states merged that no continuation tells apart."""
        layers, merged = [], np.arange(len(self.outputs))
        for layer in reversed(self.transitions):
            rows = merged[layer]
            kept, merged = distinct_rows(list(rows.T), len(rows))
            layers.append(rows[kept])
        return Automaton(self.variables, layers[::-1], self.outputs)

    def without_guess(self) -> Automaton:
        """The function of the other variables, if the first is a guess and every wrong guess ends in UNDEFINED.

        This is the subset construction: a new state holds the state that each guess has led to.
        """
        layers, states = [], self.transitions[0]  # [new state, guess]
        for layer in self.transitions[1:]:
            if len(states) * layer.shape[1] * states.shape[1] > 8 * MAX_TRANSITIONS:
                raise Obstacle(f"must remember one of more than {len(states):,} states")
            successors = layer[states].transpose(0, 2, 1).reshape(-1, states.shape[1])
            kept, targets = distinct_rows(list(successors.T), len(successors))
            layers.append(targets.reshape(len(states), -1))
            states = successors[kept]
        defined = np.array([output is not UNDEFINED for output in self.outputs])[states]
        used, renumbered = np.unique(states[np.arange(len(states)), defined.argmax(axis=1)], return_inverse=True)
        layers[-1] = renumbered[layers[-1]]
        return Automaton(self.variables[1:], layers, [self.outputs[output] for output in used])
