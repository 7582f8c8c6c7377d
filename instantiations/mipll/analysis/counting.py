"""Exact counts of the solutions of table constraints, by eliminating one variable at a time."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from algebra import LimitError

_ROWS = 1 << 20  # of one table
_CELLS = 1 << 26  # of all tables that are made

Row = tuple[int, ...]


class Relation(NamedTuple):
    """The values that some variables may take together, each with its number of ways."""

    variables: Row
    rows: dict[Row, int]


class Decision(NamedTuple):
    """The values of `variable` that lead to a solution, for each row of values of those `given`."""

    variable: int
    given: Row
    values: dict[Row, list[int]]


def solve(relations: Sequence[Relation]) -> tuple[int, list[Decision]]:
    """The number of solutions, and decisions that list them, in order, without a dead end."""
    narrowed, domains = _narrowed(relations)
    if not all(relation.rows for relation in narrowed):
        return 0, []
    fixed = [Decision(variable, (), {(): [*values]}) for variable, values in domains.items() if len(values) == 1]
    remaining = []
    for relation in narrowed:
        free = tuple(variable for variable in relation.variables if len(domains[variable]) > 1)
        if len(relation.rows) < math.prod(len(domains[variable]) for variable in free):  # or else it forbids nothing
            key = _picker(relation.variables, free)
            remaining.append(Relation(free, dict.fromkeys(map(key, relation.rows), 1)))
    free_domains = {variable: values for variable, values in domains.items() if len(values) > 1}
    count, decisions = _Elimination(remaining, free_domains).run()
    return count, fixed + decisions


def _narrowed(relations: Sequence[Relation]) -> tuple[list[Relation], dict[int, set[int]]]:
    """Drop each value that some relation has no row for, and the rows with it, until none is left to drop."""
    found, domains, uses = list(relations), dict[int, set[int]](), defaultdict(list)
    for number, relation in enumerate(found):
        for variable in relation.variables:
            uses[variable].append(number)
    queue, waiting = deque(range(len(found))), set(range(len(found)))
    while queue:
        variables, rows = found[number := queue.popleft()]
        for place, variable in enumerate(variables):
            if allowed := domains.get(variable):
                rows = {row: 1 for row in rows if row[place] in allowed}
        found[number] = Relation(variables, rows)
        if not rows:
            break
        for variable, column in zip(variables, zip(*rows, strict=True), strict=True):
            if (values := set(column)) != domains.get(variable):
                domains[variable] = values
                queue.extend(other for other in uses[variable] if other not in waiting)
                waiting.update(uses[variable])
        waiting.remove(number)
    return found, domains


class _Elimination:
    """Takes next the variable whose neighbours have the fewest values together."""

    def __init__(self, relations: list[Relation], domains: dict[int, set[int]]) -> None:
        self.domains, self.cells = domains, 0
        self.bits = {variable: round(16 * math.log2(len(values))) for variable, values in domains.items()}
        self.uses: dict[int, dict[int, Relation]] = {variable: {} for variable in domains}
        self.near = {variable: {variable} for variable in domains}
        self.widths, self.heap = dict.fromkeys(domains, 0), [(0, variable) for variable in sorted(domains)]
        for relation in relations:
            self._add(relation)

    def run(self) -> tuple[int, list[Decision]]:
        count, decisions = 1, []
        while self.heap:
            width, variable = heapq.heappop(self.heap)
            if self.widths.get(variable) == width:
                left, decision = self._eliminate(variable)
                if not left.rows:
                    return 0, []
                count *= left.rows.get((), 1)
                decisions.append(decision)
                self._add(left)
        return count, decisions[::-1]

    def _add(self, relation: Relation) -> None:
        members = set(relation.variables)
        for variable in members:
            self.uses[variable][id(relation)] = relation
            self.widths[variable] += sum(map(self.bits.__getitem__, members - self.near[variable]))
            self.near[variable] |= members
            heapq.heappush(self.heap, (self.widths[variable], variable))

    def _eliminate(self, variable: int) -> tuple[Relation, Decision]:
        joined = Relation((variable,), {(value,): 1 for value in sorted(self.domains[variable])})
        for relation in sorted(self.uses[variable].values(), key=lambda relation: len(relation.rows)):
            joined = self._join(joined, relation)
            for other in relation.variables:
                del self.uses[other][id(relation)]
        for other in joined.variables[1:]:
            self.widths[other] -= self.bits[variable]
        del self.widths[variable], self.near[variable]
        rows: dict[Row, int] = defaultdict(int)
        values = defaultdict(list)
        for row, ways in joined.rows.items():
            rows[row[1:]] += ways
            values[row[1:]].append(row[0])
        return Relation(joined.variables[1:], rows), Decision(variable, joined.variables[1:], values)

    def _join(self, left: Relation, right: Relation) -> Relation:
        known = set(left.variables)
        shared, new = [v for v in right.variables if v in known], [v for v in right.variables if v not in known]
        left_key, right_key = _picker(left.variables, shared), _picker(right.variables, shared)
        rest, endings = _picker(right.variables, new), defaultdict(list)
        for row, ways in right.rows.items():
            endings[right_key(row)].append((rest(row), ways))
        matches = [endings.get(left_key(row), ()) for row in left.rows]
        size = sum(map(len, matches))
        self.cells += size * (len(known) + len(new))
        if size > _ROWS or self.cells > _CELLS:
            raise LimitError(
                f"these bags are too long or share instances too densely to count the solutions: that takes a table "
                f"of over {_ROWS:,} rows, or over {_CELLS:,} entries in all; give some labels as known"
            )
        pairs = zip(left.rows.items(), matches, strict=True)
        rows = {row + ending: ways * more for (row, ways), matched in pairs for ending, more in matched}
        return Relation((*left.variables, *new), rows)


def _picker(variables: Row, wanted: Sequence[int]) -> Callable[[Row], Any]:
    """From a row of values of `variables` to the row of those that are `wanted`."""
    places = dict(zip(variables, range(len(variables)), strict=True))
    if len(wanted) > 1:
        return itemgetter(*map(places.__getitem__, wanted))
    return itemgetter(slice(places[wanted[0]], places[wanted[0]] + 1) if wanted else slice(0))
