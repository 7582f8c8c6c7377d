"""Operators as tables over the values that reach them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra.arrays.coded import Coded, tabulate
from algebra.arrays.keys import value_key
from algebra.arrays.operators import Operator
from algebra.engine.probability.limits import Limits


class Table(NamedTuple):
    values: np.ndarray  # the distinct results
    codes: np.ndarray  # a position in `values` for each tuple, with one axis for each independent group of arguments


class Tables:
    """Makes each table once."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._made: dict[Any, Table] = {}
        self._entries = 0

    def of(self, operator: Operator, arguments: Sequence[tuple[int, np.ndarray]]) -> Table:
        """Each argument is its axis and its values along that axis. Arguments on one axis vary together."""
        key = (operator, *((axis, value_key(values)) for axis, values in arguments))
        if key not in self._made:
            shape = tuple(length for _, length in sorted({axis: len(values) for axis, values in arguments}.items()))
            size = math.prod(shape)
            self.limits.check_table(size, f"the table of {operator.symbol.name}")
            self._entries += size
            self.limits.check_total(self._entries, "tabulating this term")
            args = [Coded.along(values, axis, len(shape)) for axis, values in arguments]
            table = tabulate(operator, args)
            self._made[key] = Table(table.values, table.codes.astype(np.int32))
        return self._made[key]


def curry(codes: np.ndarray) -> list[np.ndarray]:
    """A table of many axes as the smallest automaton that reads one axis at a time.

    The first array maps the first axis to a state; each later one maps (state, next axis) to a state, the last to
    the result. Prefixes that no continuation tells apart share a state.
    """
    layers = []
    states = codes.ravel()
    for length in reversed(codes.shape[1:]):
        transitions = states.reshape(-1, length)
        if len(transitions) == codes.shape[0]:  # merging the first states would save nothing
            states = np.arange(len(transitions))
        else:
            transitions, states = np.unique(transitions, axis=0, return_inverse=True)
        layers.append(transitions)
    return [states.ravel(), *reversed(layers)]
