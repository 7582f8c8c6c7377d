"""The most probable assignments under constraints, as an integer linear program that HiGHS solves."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from algebra.arrays.columns import item, to_numpy
from algebra.arrays.keys import hashable, value_key
from algebra.arrays.operators import OverdueError
from algebra.engine.probability.estimates.condition import Condition
from algebra.engine.probability.estimates.conjunction import has_head, literals
from algebra.engine.probability.estimates.repeats import Repeats
from algebra.engine.probability.inference import Known
from algebra.errors import OperatorError
from algebra.semantics.reference import as_value
from algebra.syntax.sequences import all_different, count, elements_of, exactly_one
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder

_LARGEST_TABLE = 1 << 12  # tuples of one operator
_MOST_COLUMNS = 1 << 16  # for all tables
_MOST_CUTS = 16  # solutions that break a part which the program leaves out
_SECONDS = 30.0  # for one solution

Sum = Mapping[int, int]  # a coefficient for each of some columns; column 0 is the number 1
Cases = list[tuple[Any, Sum]]  # each value that a term may have, with a sum that is 1 if it has it and 0 if not


class Program:
    """The condition of one example. A part that is too large for a table is left out, and checked on each solution.

    Attributes:
        omitted: Those parts.
    """

    def __init__(
        self,
        condition: Condition,
        known: Known,
        row: int,
    ) -> None:
        self.condition, self.known, self.row = condition, known, row
        self._random, sizes = condition.query.translation.random, condition.variables.sizes
        self._first, self._choices = 1 + sizes.cumsum() - sizes, slice(1, 1 + int(sizes.sum()))
        self._columns, self._constraints = self._choices.stop, list[tuple[Sum, float, float]]()
        self._cases: dict[Term, Cases | None] = {}
        self._stands_for = Repeats.of(known, np.array([row])).copied(np.arange(len(sizes))[None])[0]
        for first, size in zip(self._first.tolist(), sizes.tolist(), strict=True):
            self._constraints.append((dict.fromkeys(range(first, first + size), 1), 1, 1))
        for node, first in zip(condition.query.inputs, self._first[self._stands_for].tolist(), strict=True):
            self._cases[node.term] = [(value, {first + n: 1}) for n, value in enumerate(node.values.tolist())]
        self.omitted = [signed for signed in condition.conjunction.parts if not self._require(*signed)]

    def best(self, log_priors: np.ndarray, k: int) -> tuple[list[np.ndarray], bool]:
        """Up to `k` assignments from the best down, and whether it is proved that they are the best that there are."""
        found: list[np.ndarray] = []
        costs, cuts = -self.condition.variables.flat(log_priors[None])[0], 0
        while len(found) < k and cuts <= _MOST_CUTS:
            assignment, is_proved = self._solve(costs)
            if assignment is None:
                return found, is_proved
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
            self._constraints.append((chosen, -np.inf, len(chosen) - 1))
        return found, len(found) == k

    def _solve(self, costs: np.ndarray) -> tuple[np.ndarray | None, bool]:
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import csr_matrix

        sums, least, most = zip(*self._constraints, strict=True)
        entries = [coefficient for part in sums for coefficient in part.values()]
        columns, ends = [column for part in sums for column in part], np.cumsum([0, *map(len, sums)])
        matrix = csr_matrix((entries, columns, ends), (len(sums), self._columns), dtype=float)
        objective, integral, lower, upper = *np.zeros((3, self._columns)), np.ones(self._columns)
        objective[self._choices], upper[self._choices] = np.where(costs < np.inf, costs, 0), costs < np.inf
        lower[0] = integral[self._choices] = 1
        solved = milp(
            objective,
            integrality=integral,
            bounds=Bounds(lower, upper),
            constraints=LinearConstraint(matrix, least, most),
            options={"mip_rel_gap": 0, "time_limit": _SECONDS},
        )
        if solved.x is None:
            return None, solved.status == 2  # infeasible
        return np.flatnonzero(solved.x[self._choices] > 0.5) + 1 - self._first, solved.status == 0

    def _require(self, part: Term, wanted: bool) -> bool:
        """Add the constraints under which the part has this value, and say whether that could be done."""
        elements = elements_of(part.args[0]) if wanted and part.args and part in self._random else None
        if elements is not None and has_head(part, all_different):
            if (arguments := self._all_cases(elements)) is None:
                return False
            alike = defaultdict(list)
            for value, indicator in itertools.chain(*arguments):
                alike[hashable(value)].append(indicator)
            self._constraints += [(_total(indicators), 0, 1) for indicators in alike.values()]
            return True
        is_one = elements is not None and has_head(part, exactly_one)
        # Any other part is a clause: one of the literals that would make it fail must have the opposite value.
        failing = [(term, False) for term in elements or ()] if is_one else literals(part, not wanted, self._random)
        if (arguments := self._all_cases([term for term, _ in failing])) is None:
            return False
        signed = zip(failing, arguments, strict=True)
        total = _total(indicator for (_, fails), cases in signed for value, indicator in cases if bool(value) != fails)
        self._constraints.append((total, 1, 1 if is_one else np.inf))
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

        def call(*values: Any) -> Any:
            rest = iter(values)

            def filled(arg: Term) -> Any:
                elements = elements_of(arg) if arg in self._random else None
                return next(rest) if elements is None else list(map(filled, elements))

            return operator(*map(filled, term.args))

        return self._table(call, arguments)

    def _table(self, function: Callable[..., Any], arguments: Sequence[Cases]) -> Cases | None:
        """A column for each tuple of the arguments' cases, which is 1 if they all are."""
        size, varying = math.prod(map(len, arguments)), [cases for cases in arguments if len(cases) > 1]
        if size > _LARGEST_TABLE or (len(varying) > 1 and self._columns + size > self._choices.stop + _MOST_COLUMNS):
            return None
        try:
            results = list(itertools.starmap(function, itertools.product(*([v for v, _ in c] for c in arguments))))
        except OverdueError:
            raise
        except OperatorError:  # perhaps on a tuple that cannot occur
            return None
        indicators: list[Sum] = [indicator for _, indicator in varying[0]] if varying else [{0: 1}]
        if len(varying) > 1:
            grid = self._columns + np.arange(size).reshape(list(map(len, varying)))
            self._columns += size
            indicators = [{column: 1} for column in grid.ravel().tolist()]
            for axis, cases in enumerate(varying):
                for place, (_, indicator) in enumerate(cases):
                    tuples = dict.fromkeys(grid.take(place, axis).ravel().tolist(), -1)
                    self._constraints.append(({**indicator, **tuples}, 0, 0))
        merged: dict[Hashable, tuple[Any, list[Sum]]] = {}
        for result, indicator in zip(results, indicators, strict=True):
            merged.setdefault(value_key(result), (result, []))[1].append(indicator)
        return [(result, _total(parts)) for result, parts in merged.values()]


def _total(sums: Iterable[Sum]) -> Sum:
    total = Counter[int]()
    for part in sums:
        total.update(part)
    return total
