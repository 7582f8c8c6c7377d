"""The small terms that deduction builds on, indexed by their value at each point."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from algebra.families.grammar.bank import Bank
from algebra.families.grammar.calculator import SEQUENCES
from algebra.runtime.budget import Budget
from algebra.syntax.terms import Term
from algebra.typing import Value

_MAX_INDEXED = 40_000  # terms of one state
_MAX_PARTS = 2000  # of one argument
STEP_WORK = 8  # one step of a Python loop, in the unit of a calculator's work


class Spent(Exception):
    """The work that was allowed is done, or the budget is spent."""


class Unhashable(Exception):
    """Deduction cannot index these values."""


class Effort:
    """Counts work along with a bank's, and ends whatever goes past `limit` or the budget."""

    def __init__(self, bank: Bank, budget: Budget) -> None:
        self._calculator, self._budget = bank.calculator, budget
        self.limit = self._next_look = 0.0

    @property
    def work(self) -> int:
        return self._calculator.work

    def allow(self, work: float) -> None:
        self.limit = self.work + work

    def spend(self, steps: int) -> None:
        self._calculator.work += STEP_WORK * steps
        if self.work > self.limit:
            raise Spent
        if self.work > self._next_look:
            self._next_look = self.work + 100_000
            if self._budget.spent:
                raise Spent


class _HashableList(list[Value]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


def frozen(values: list[Value]) -> list[Value]:
    """The same values in a form that can be hashed. Here 1, 1.0 and True are one, since every answer is checked."""
    if list in set(map(type, values)):
        values = [_HashableList(frozen(value)) if type(value) is list else value for value in values]
    try:
        hash(tuple(values))
    except TypeError:
        raise Unhashable from None
    return values


class Components:
    """The bank's terms of one state, numbered by size.

    Attributes:
        sizes: The size of each term.
        columns: For each point, the value of each term.
    """

    def __init__(self, bank: Bank, state: Term) -> None:
        assert bank.points
        self._bank, self._points = bank, bank.points
        self._numbers: list[int] = []
        self.sizes: list[int] = []
        tables = [np.empty((0, bank.points.count), object)]
        for size, layer in bank.layers[state].items():
            assert layer.values
            count = min(layer.count, _MAX_INDEXED - len(self.sizes))
            tables.append(np.empty((count, bank.points.count), object))
            if count:
                for places, block in layer.values.take(np.arange(count)).pieces():
                    tables[-1][places] = block.values
            self._numbers += range(layer.first, layer.first + count)
            self.sizes += [size] * count
        self.columns = [frozen(column) for column in np.concatenate(tables).T.tolist()]
        bank.calculator.work += 3 * STEP_WORK * len(self.sizes) * len(self.columns)

    @cached_property
    def index(self) -> list[dict[Value, list[int]]]:
        """For each point, the terms that have each value there. Values come in the order of their first term."""
        found = []
        for column in self.columns:
            terms = defaultdict(list)
            for number, value in enumerate(column):
                terms[value].append(number)
            found.append(dict(terms))
        return found

    def term(self, number: int) -> Term:
        return self._bank.kept_term(self._numbers[number])

    def values_at(self, point: int) -> list[Value]:
        """The values that a term of this state is likely to have at a point, the likeliest first.

        Even if no small term reaches them, these include the positions in the arguments, or their parts.
        """
        values = list(self.index[point])
        args = [column[point] for column in self._points.columns]
        sequences = frozen([arg for arg in args if isinstance(arg, SEQUENCES)])
        if values and type(values[0]) is int:
            leaves = self.columns[point][: self.sizes.count(1)]
            values = [*leaves, *range(max(map(len, sequences), default=-1) + 1), *values]
        for arg in sequences:
            if values and type(arg) is type(values[0]):
                parts = (arg[at : at + n] for n in range(1, len(arg)) for at in range(len(arg) - n + 1))
                values += frozen(list(itertools.islice(parts, _MAX_PARTS)))
        return list(dict.fromkeys(values))

    def matching(self, points: Sequence[int], wanted: Sequence[Collection[Value]], effort: Effort) -> list[int]:
        """The terms that have one of the wanted values at each of these points, smallest first."""
        first = min(range(len(points)), key=lambda place: len(wanted[place]))
        index = self.index[points[first]]
        found = list(itertools.chain.from_iterable(index[value] for value in wanted[first] if value in index))
        steps = 30 + len(wanted[first])
        for point, values in zip(points, wanted, strict=True):
            if found and point != points[first]:
                column, steps = self.columns[point], steps + 5 + len(found)
                found = [number for number in found if column[number] in values]
        effort.spend(steps)
        return sorted(found)
