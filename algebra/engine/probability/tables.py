"""Operators as tables over the values that reach them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra.arrays.apply import apply
from algebra.arrays.codes import distinct, hashable
from algebra.arrays.columns import to_numpy
from algebra.arrays.operators import Operator
from algebra.engine.probability.limits import Limits
from algebra.errors import OperatorError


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
        key = (operator, *((axis, _fingerprint(values)) for axis, values in arguments))
        if key not in self._made:
            shape = tuple(length for _, length in sorted({axis: len(values) for axis, values in arguments}.items()))
            size = math.prod(shape)
            self.limits.check_table(size, f"the table of {operator.symbol.name}")
            self._entries += size
            self.limits.check_total(self._entries, "tabulating this term")
            columns = [
                np.tile(values.repeat(math.prod(shape[axis + 1 :])), math.prod(shape[:axis]))
                for axis, values in arguments
            ]
            try:
                values, codes = distinct(to_numpy(apply(operator, columns, size, repeats=False)))
            except TypeError as error:
                if isinstance(error, OperatorError):
                    raise
                raise OperatorError(f"{operator.symbol.name} must return hashable values ({error})") from None
            self._made[key] = Table(values, codes.astype(np.int32).reshape(shape))
        return self._made[key]


def _fingerprint(values: np.ndarray) -> Any:
    if values.dtype == object:
        listed = values.tolist()
        kinds = tuple(map(type, listed))
        return kinds, tuple(listed if {int, float, str}.issuperset(kinds) else map(hashable, listed))
    return values.dtype.str, values.tobytes()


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
