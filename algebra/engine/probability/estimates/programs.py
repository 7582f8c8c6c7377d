"""The most probable assignments under constraints, by writing these as an integer linear program."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from algebra.arrays.columns import item, to_numpy
from algebra.arrays.keys import hashable, value_key
from algebra.arrays.operators import OverdueError
from algebra.arrays.plain import as_value
from algebra.engine.probability.estimates.condition import Condition
from algebra.engine.probability.estimates.conjunction import has_head, literals
from algebra.engine.probability.estimates.integer_programs import IntegerProgram, Sum
from algebra.engine.probability.estimates.repeats import Repeats
from algebra.engine.probability.inference import Known
from algebra.errors import OperatorError
from algebra.syntax.sequences import all_different, count, elements_of, exactly_one
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder
from algebra.typing import FloatArray, Function, IntArray, Value

_LARGEST_TABLE = 1 << 12  # tuples of one operator
_MOST_COLUMNS = 1 << 16  # for all tables
_MOST_CUTS = 16  # solutions that break a part which the program leaves out

Cases = list[tuple[Value, Sum]]  # each value that a term may have, with a sum that is 1 if it has it and 0 if not


class Program:
    """The condition of one example. A part that is too large for a table is left out, and checked on each solution.

    Attributes:
        omitted: Those parts.
    """

    def __init__(self, condition: Condition, known: Known, row: int) -> None:
        self.condition, self.known, self.row = condition, known, row
        self._random, sizes = condition.query.translation.random, condition.variables.sizes
        self._first, self._linear = 1 + sizes.cumsum() - sizes, IntegerProgram(int(sizes.sum()))
        self._most_columns = self._linear.columns + _MOST_COLUMNS
        self._cases: dict[Term, Cases | None] = {}
        self._stands_for = Repeats.of(known, np.array([row])).copied(np.arange(len(sizes))[None])[0]
        for first, size in zip(self._first.tolist(), sizes.tolist(), strict=True):
            self._linear.require(dict.fromkeys(range(first, first + size), 1), 1, 1)
        for node, first in zip(condition.query.inputs, self._first[self._stands_for].tolist(), strict=True):
            self._cases[node.term] = [(value, {first + n: 1}) for n, value in enumerate(node.values.tolist())]
        self.omitted = [signed for signed in condition.conjunction.parts if not self._require(*signed)]

    def best(self, log_priors: FloatArray, k: int) -> tuple[list[IntArray], bool]:
        """Up to `k` assignments from the best down, and whether it is proved that they are the best that there are."""
        found: list[IntArray] = []
        costs, cuts = self.condition.variables.flat((log_priors.max(axis=1, keepdims=True) - log_priors)[None])[0], 0
        while len(found) < k and cuts <= _MOST_CUTS:
            choices, is_proved = self._linear.cheapest(costs)
            if choices is None:
                return found, is_proved
            assignment = np.flatnonzero(choices) + 1 - self._first
            support = list(range(len(assignment)))
            if self.condition.holds(assignment[None], self.row, self.known)[0]:
                found.append(assignment)
            else:
                cuts += 1
                values = self.condition.values(assignment[None], np.array([self.row]), self.known)
                broken = (part for part, value in self.omitted if bool(values[part].gather()[0]) != value)
                support = min(map(self.condition.support, broken), key=len, default=support)
            if not is_proved:
                return found, False
            chosen = {int(self._first[variable] + assignment[variable]): 1 for variable in self._stands_for[support]}
            self._linear.require(chosen, -np.inf, len(chosen) - 1)
        return found, len(found) == k

    def _require(self, part: Term, wanted: bool) -> bool:
        """Add the constraints under which the part has this value, and say whether that could be done."""
        elements = elements_of(part.args[0]) if wanted and part.args and part in self._random else None
        if elements is not None and has_head(part, all_different):
            if (arguments := self._all_cases(elements)) is None:
                return False
            alike = defaultdict(list)
            for value, indicator in itertools.chain(*arguments):
                alike[hashable(value)].append(indicator)
            least = int(len(alike) == len(arguments))  # with no value to spare, each must be taken
            for indicators in alike.values():
                self._linear.require(_total(indicators), least, 1)
            return True
        is_one = elements is not None and has_head(part, exactly_one)
        # Any other part is a clause: one of the literals that would make it fail must have the opposite value.
        failing = [(term, False) for term in elements or ()] if is_one else literals(part, not wanted, self._random)
        if (arguments := self._all_cases([term for term, _ in failing])) is None:
            return False
        signed = zip(failing, arguments, strict=True)
        total = _total(indicator for (_, fails), cases in signed for value, indicator in cases if bool(value) != fails)
        self._linear.require(total, 1, 1 if is_one else np.inf)
        return True

    def _all_cases(self, terms: Sequence[Term]) -> list[Cases] | None:
        def needs(term: Term) -> Sequence[Term]:
            return () if term in self._cases or term not in self._random else self._leaves(term.args)

        for term in postorder(terms, needs):
            if term not in self._cases:
                self._cases[term] = self._cases_of(term)
        found = [cases for term in terms if (cases := self._cases[term]) is not None]
        return found if len(found) == len(terms) else None

    def _leaves(self, terms: Sequence[Term]) -> list[Term]:
        """The terms, with the elements of each random list in its place."""
        listed = ((term, elements_of(term) if term in self._random else None) for term in terms)
        return [leaf for term, elements in listed for leaf in ([term] if elements is None else self._leaves(elements))]

    def _cases_of(self, term: Term) -> Cases | None:
        if isinstance(term, Const):
            return [(term.value, {0: 1})]
        if term not in self._random:
            return [(as_value(item(to_numpy(self.known[term]), self.row), term.sort), {0: 1})]
        assert isinstance(term, Apply)
        leaves = self._leaves(term.args)
        if (arguments := self._all_cases(leaves)) is None:
            return None
        if has_head(term, count) and elements_of(term.args[0]):
            total: Cases | None = [(0, {0: 1})]
            for flag in arguments:
                total = total and self._table(lambda before, value: before + bool(value), [total, flag])
            return total
        operator = self.condition.query.algebra.operator(term)

        def call(*values: Value) -> Value:
            rest = iter(values)

            def filled(arg: Term) -> Value:
                elements = elements_of(arg) if arg in self._random else None
                return next(rest) if elements is None else list(map(filled, elements))

            return operator(*map(filled, term.args))

        return self._table(call, arguments)

    def _table(self, function: Function, arguments: Sequence[Cases]) -> Cases | None:
        """A column for each tuple of the arguments' cases, which is 1 if they all are."""
        size, varying = math.prod(map(len, arguments)), [cases for cases in arguments if len(cases) > 1]
        if size > _LARGEST_TABLE or (len(varying) > 1 and self._linear.columns + size > self._most_columns):
            return None
        try:
            results = list(itertools.starmap(function, itertools.product(*([v for v, _ in c] for c in arguments))))
        except OverdueError:
            raise
        except OperatorError:  # perhaps on a tuple that cannot occur
            return None
        indicators: list[Sum] = [indicator for _, indicator in varying[0]] if varying else [{0: 1}]
        if len(varying) > 1:
            grid = self._linear.columns + np.arange(size).reshape(list(map(len, varying)))
            self._linear.columns += size
            indicators = [{column: 1} for column in grid.ravel().tolist()]
            for axis, cases in enumerate(varying):
                for place, (_, indicator) in enumerate(cases):
                    tuples = dict.fromkeys(grid.take(place, axis).ravel().tolist(), -1)
                    self._linear.require({**indicator, **tuples}, 0, 0)
        merged: dict[Hashable, tuple[Value, list[Sum]]] = {}
        for result, indicator in zip(results, indicators, strict=True):
            merged.setdefault(value_key(result), (result, []))[1].append(indicator)
        return [(result, _total(parts)) for result, parts in merged.values()]


def _total(sums: Iterable[Sum]) -> Sum:
    total: dict[int, int] = {}
    for part in sums:
        for column, coefficient in part.items():
            total[column] = total.get(column, 0) + coefficient
    return total
