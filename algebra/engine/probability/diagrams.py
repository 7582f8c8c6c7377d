"""Ordered decision diagrams, as steps of a circuit or as nodes among those of a term.

A diagram here tests every variable on every path, so it is an automaton that reads one variable at a time. Its
`transitions` have a table `[state, position of the value] -> next state` for each variable, and the first state is 0.
"""

from collections.abc import Sequence

import numpy as np

from algebra.arrays.operators import Operator
from algebra.arrays.vectorized import OnColumns
from algebra.engine.probability.circuit import ONE, Circuit
from algebra.engine.probability.nodes import Computed, Node
from algebra.syntax.sorts import ANY
from algebra.syntax.symbols import Symbol


def read(circuit: Circuit, transitions: Sequence[np.ndarray], registers: Sequence[int]) -> int:
    """Add a step for each layer, which reads the register of its variable. The result has a cell for each last state.

    A transition to state -1 is left out, which saves the work on paths that are sure to fail.
    """
    state = ONE
    for table, register in zip(transitions, registers, strict=True):
        before, value = np.nonzero(table >= 0)
        triples = np.array([before, value, table[before, value]])
        state = circuit.step("decide", state, register, triples, max(int(table.max()) + 1, 1))
    return state


def as_node(transitions: Sequence[np.ndarray], variables: Sequence[Node], results: np.ndarray) -> Node:
    """The node whose value is `results[last state]`, for a diagram that is only a part of a term.

    The values of each variable must be its positions: False and True, or 0, 1, 2 and so on. No state may be -1.
    """
    tables = [*transitions[:-1], results[transitions[-1]]]
    state = Computed((variables[0],), _lookup(tables[0][0]))
    for table, variable in zip(tables[1:], variables[1:], strict=True):
        state = Computed((state, variable), _lookup(table))
    return state


def _lookup(table: np.ndarray) -> Operator:
    def entries(*positions: np.ndarray) -> np.ndarray:
        return table[tuple(column.astype(np.int64) for column in positions)]

    return Operator(Symbol("decide", (ANY,) * table.ndim, ANY), OnColumns(entries))
