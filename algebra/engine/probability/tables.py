"""Operators as tables over the values that reach them."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from algebra.arrays.coded import Coded, tabulate
from algebra.arrays.codes import distinct
from algebra.arrays.columns import join, to_numpy
from algebra.arrays.keys import value_key
from algebra.arrays.operators import Operator
from algebra.engine.probability.limits import Limits

_WORTH_EXTENDING = 1 << 12  # entries; a smaller table is made afresh in less time than it takes to look for its rows
_FEW_PAIRS = 1 << 14  # so few are compared sooner than either side is sorted

Argument = tuple[int, np.ndarray]  # an axis, and the values along it; arguments on one axis vary together


class Table(NamedTuple):
    values: np.ndarray  # the distinct results
    codes: np.ndarray  # a position in `values` for each tuple, with one axis for each independent group of arguments


class Tables:
    """Makes each table once. Along a fold the same values come back, so a table also reuses the rows of the last."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._made: dict[Hashable, Table] = {}
        self._last: dict[Hashable, tuple[np.ndarray, Table]] = {}  # by all but the values of the first argument
        self._entries = 0

    def of(self, operator: Operator, arguments: Sequence[Argument]) -> Table:
        """The operator on every tuple of the arguments' values."""
        (first_axis, first), *others = arguments
        fold = (operator, first_axis, *((axis, value_key(values)) for axis, values in others))
        key = (fold, value_key(first))
        if key not in self._made:
            size = math.prod({axis: len(values) for axis, values in arguments}.values())
            self.limits.check_table(size, f"the table of {operator.symbol.name}")
            self._entries += size
            self.limits.check_total(self._entries, "tabulating this term")
            by_calls = operator.trace is None or first.dtype == object
            has_rows = first_axis == 0 and all(axis for axis, _ in others)
            if by_calls and has_rows and fold in self._last and size > _WORTH_EXTENDING:
                self._made[key] = _extended(operator, arguments, *self._last[fold])
            else:
                self._made[key] = _tabulated(operator, arguments)
            self._last[fold] = first, self._made[key]
        return self._made[key]


def _tabulated(operator: Operator, arguments: Sequence[Argument]) -> Table:
    axes = len({axis for axis, _ in arguments})
    table = tabulate(operator, [Coded.along(values, axis, axes) for axis, values in arguments])
    return Table(to_numpy(table.values), table.codes.astype(np.int32))


def _extended(operator: Operator, arguments: Sequence[Argument], earlier: np.ndarray, table: Table) -> Table:
    """The same as `_tabulated`, given the `table` that has a row for each `earlier` value of the first argument."""
    first = arguments[0][1]
    rows = positions_in(earlier, first)
    is_new = rows < 0
    if is_new.all():
        return _tabulated(operator, arguments)
    codes = np.empty((len(first), *table.codes.shape[1:]), np.int32)
    used, kept = distinct(table.codes[rows[~is_new]].ravel())
    codes[~is_new], results = kept.reshape(-1, *codes.shape[1:]), [table.values[used]]
    if is_new.any():
        new = _tabulated(operator, [(0, first[is_new]), *arguments[1:]])
        codes[is_new] = new.codes + len(used)
        results.append(new.values)
    values, merged = distinct(join(results))
    return Table(values, merged.astype(np.int32)[codes])


def positions_in(values: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Where each value of the column stands among `values`, or -1."""
    is_plain = values.dtype.kind == column.dtype.kind and column.dtype.kind in "biU" and column.ndim == 1
    if is_plain and 0 < len(values) * len(column) <= _FEW_PAIRS:
        matches = values[:, None] == column
        return np.where(matches.any(axis=0), matches.argmax(axis=0), -1)
    # Objects are hashed one by one, so finding the column's distinct values first would only do that twice.
    kinds, kind_of = (column, np.arange(len(column))) if column.dtype == object else distinct(column)
    codes = distinct(join([values, kinds]))[1]
    positions = np.full(len(codes), -1)
    positions[codes[: len(values)]] = np.arange(len(values))
    return positions[codes[len(values) :]][kind_of]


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
