"""Ground terms over unknown table entries, as one circuit in which equal parts are shared."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from algebra.arrays.keys import hashable, value_key
from algebra.arrays.operators import OverdueError
from algebra.errors import OperatorError
from algebra.families.table.entries import Entries
from algebra.runtime.budget import Budget
from algebra.syntax.symbols import Symbol
from algebra.typing import Function, Value

# An ENTRY is unknown. Any other node is a function of two nodes, of which the right may be node 0, a constant:
# a KNOWN node's table holds its code, or -1 where it is undefined, and a LOOKUP's table holds the entry that it equals.
ENTRY, KNOWN, LOOKUP, EQUAL = range(4)
MAX_NODES = 1 << 21
MAX_CODES = 1 << 26  # of all nodes together
MAX_STEPS = 1 << 24  # subterms grounded, and calls of operators to tabulate them
_MAX_TABLE = 1 << 20
_STEPS_BETWEEN_LOOKS = 4096  # at the budget
_CALLS_BETWEEN_LOOKS = 64
_UNDEFINED = object()


class TooLarge(Exception):
    """The circuit would be past a limit."""


class OutOfTime(Exception):
    """The deadline passed while the circuit was being built."""


@dataclass(frozen=True, eq=False, slots=True)
class View:
    """What each code of a node stands for."""

    values: tuple[Value, ...]
    distinct: bool


@dataclass(frozen=True, eq=False, slots=True)
class Open:
    """A value that depends on the tables. A function of one such value is only another view of its node."""

    node: int
    view: View


class Circuit:
    """A circuit in the making. Its methods take and return plain values and `Open` ones alike."""

    def __init__(self, entries: Entries, budget: Budget) -> None:
        self.entries, self.budget = entries, budget
        self.nodes: list[tuple[int, ...]] = [(ENTRY, 0, 0, 0, 1)]  # kind, left, right, table, codes
        self.tables: list[Sequence[int]] = [()]
        self.entry_nodes: dict[int, int] = {}
        self.forbidden: set[tuple[int, int]] = set()  # a node and a code
        self.undefined: list[OperatorError] = []  # one for each use of an operator that fails on some tables
        self.exact = True  # false once a search for a grounding was cut short
        self._steps = self._codes = 0
        self._next_look = _STEPS_BETWEEN_LOOKS
        self._memo: dict[Hashable, Any] = {}
        self._opens: dict[tuple[int, View], Open] = {}
        self._views: dict[Hashable, View] = {}
        self._carriers = {hole.name: self._view(hole.result.carrier) for hole in entries.holes}
        self._truth = self._view((False, True))

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > self._next_look:
            self._next_look = self._steps + _STEPS_BETWEEN_LOOKS
            self.afford(0)
            if self.budget.spent:
                raise OutOfTime

    def afford(self, steps: float) -> None:
        if self._steps + steps > MAX_STEPS:
            raise TooLarge

    def lookup(self, hole: Symbol, args: Sequence[Value]) -> Value:
        """The hole's result on `args`."""
        key = (hole.name, *args)
        if key not in self._memo:
            self._memo[key] = self._lookup(hole, args)
        return self._memo[key]

    def apply(self, function: Function, args: Sequence[Value]) -> Value:
        """A known function of `args`. Tables on which it fails are ruled out."""
        if Open not in map(type, args):
            return function(*args)
        args, left, right = self._on_two_nodes(args)
        key = (function, *_pattern(args, left))
        if key not in self._memo:
            self._memo[key] = self._tabulate(function, args, left, right)
        view, table, error = self._memo[key]
        if error:
            self.undefined.append(error)
        if table:
            left = self._node(KNOWN, left, right, table, len(view.values))
        return view.values[0] if len(view.values) == 1 else self._open(left, view)

    def equal(self, function: Function, args: Sequence[Value]) -> Value:
        """As `apply`, for a function that tests whether its two arguments are equal."""
        a, b = args
        if type(a) is not Open or type(b) is not Open or a.view is not b.view or not a.view.distinct:
            return self.apply(function, args)
        return a is b or self._open(self._node(EQUAL, min(a.node, b.node), max(a.node, b.node), 0, 2), self._truth)

    def fold(self, function: Function, values: Sequence[Value]) -> Value:
        """`min` or `max` of some values, as a balanced tree."""
        level = list(dict.fromkeys(value for value in values if type(value) is Open))
        if plain := [value for value in values if type(value) is not Open]:
            level.append(function(plain))
        while len(level) > 1:
            self.spend(len(level))
            pairs = [self.apply(function, level[first : first + 2]) for first in range(0, len(level) - 1, 2)]
            level = pairs + level[2 * len(pairs) :]
        return level[0]

    def require(self, value: Value, test: Callable[[Value], Value] = bool) -> None:
        """Rule out the tables under which `value` fails `test`."""
        node, values = (value.node, value.view.values) if type(value) is Open else (0, (value,))
        self.forbidden.update((node, code) for code, meant in enumerate(values) if not test(meant))

    def _lookup(self, hole: Symbol, args: Sequence[Value]) -> Value:
        view = self._carriers[hole.name]
        if Open not in map(type, args):
            entry = self.entries.number(hole, args)
            if not self.entries.free[entry]:
                return view.values[max(self.entries.given[entry], 0)]
            return self._open(self._entry_node(entry), view)
        args, left, right = self._on_two_nodes(args)
        key = (hole, *_pattern(args, left))
        if key not in self._memo:
            cases = self._cases(args, left, right)
            self._memo[key] = self._table([self._entry_node(self.entries.number(hole, case)) for case in cases])
        return self._open(self._node(LOOKUP, left, right, self._memo[key], len(view.values)), view)

    def _entry_node(self, entry: int) -> int:
        if entry not in self.entry_nodes:
            self.entry_nodes[entry] = self._add((ENTRY, 0, 0, 0, int(self.entries.results[entry])))
        return self.entry_nodes[entry]

    def _tabulate(
        self, function: Function, args: Sequence[Value], left: int, right: int
    ) -> tuple[View, int, OperatorError | None]:
        """A view of the results, the table that leads to it if the left node will not do, and any failure."""
        results, failure = [], None
        for case in self._cases(args, left, right):
            try:
                result = function(*case)
                if isinstance(result, float) and result != result:
                    raise OperatorError(f"an operator returns NaN on {case}")
            except OperatorError as error:
                if isinstance(error, OverdueError):
                    raise OutOfTime from error
                result, failure = _UNDEFINED, failure or error
            results.append(result)
            if not len(results) % _CALLS_BETWEEN_LOOKS and self.budget.spent:
                raise OutOfTime
        if failure and all(result is _UNDEFINED for result in results):
            raise failure
        view, codes = self._coded(results)
        if not failure and (not right or len(view.values) == 1):
            return view if len(view.values) == 1 else self._view(results), 0, None
        return view, self._table(codes), failure

    def _cases(self, args: Sequence[Value], left: int, right: int) -> list[list[Value]]:
        """The values of `args`, for each code of the left node and each of the right."""
        lefts, rights = self.nodes[left][4], self.nodes[right][4]
        if lefts * rights > _MAX_TABLE:
            raise TooLarge
        self.spend(lefts * rights)
        return [
            [arg.view.values[i if arg.node == left else j] if type(arg) is Open else arg for arg in args]
            for i, j in itertools.product(range(lefts), range(rights))
        ]

    def _on_two_nodes(self, args: Sequence[Value]) -> tuple[Sequence[Value], int, int]:
        """The same values as views of at most two nodes. Further nodes are paired up."""
        nodes = _nodes(args)
        if len(nodes) > 1:
            args = [self._compact(arg) if type(arg) is Open and not arg.view.distinct else arg for arg in args]
            nodes = _nodes(args)
        while len(nodes) > 2:
            left, right = nodes[:2]
            paired = [arg for arg in args if type(arg) is Open and arg.node in (left, right)]
            key = ("pair", *_pattern(paired, left))
            if key not in self._memo:
                cases = self._cases(paired, left, right)
                self._memo[key] = self._table(range(len(cases))), list(map(self._view, zip(*cases, strict=True)))
            table, views = self._memo[key]
            pair = self._node(KNOWN, left, right, table, len(self.tables[table]))
            moved = {arg: self._open(pair, view) for arg, view in zip(paired, views, strict=True)}
            args = [moved.get(arg, arg) if type(arg) is Open else arg for arg in args]
            nodes = _nodes(args)
        return args, nodes[0], nodes[1] if len(nodes) > 1 else 0

    def _compact(self, value: Open) -> Open:
        """The same value on a node with one code for each distinct value, which keeps the tables above it small."""
        key = ("compact", value.view)
        if key not in self._memo:
            view, codes = self._coded(value.view.values)
            self._memo[key] = view, self._table(codes)
        view, table = self._memo[key]
        return self._open(self._node(KNOWN, value.node, 0, table, len(view.values)), view)

    def _coded(self, values: Sequence[Value]) -> tuple[View, list[int]]:
        """A view of the distinct values, sorted if they are numbers so that views recur, and each value's code."""
        keys = list(map(value_key, values))
        found = [item for item in dict(zip(keys, values, strict=True)).items() if item[1] is not _UNDEFINED]
        if all(isinstance(value, int | float) for _, value in found):
            found.sort(key=lambda item: item[1])
        codes = {key: code for code, (key, _) in enumerate(found)}
        return self._view([value for _, value in found]), [codes.get(key, -1) for key in keys]

    def _view(self, values: Sequence[Value]) -> View:
        keys = tuple(map(value_key, values))
        if keys not in self._views:
            self._views[keys] = View(tuple(values), _all_unequal(values))
        return self._views[keys]

    def _open(self, node: int, view: View) -> Open:
        return self._opens.get((node, view)) or self._opens.setdefault((node, view), Open(node, view))

    def _table(self, table: Sequence[int]) -> int:
        self.tables.append(table)
        return len(self.tables) - 1

    def _node(self, *node: int) -> int:
        return self._memo.get(node) or self._memo.setdefault(node, self._add(node))

    def _add(self, node: tuple[int, ...]) -> int:
        self.nodes.append(node)
        self._codes += node[4]
        if len(self.nodes) > MAX_NODES or self._codes > MAX_CODES:
            raise TooLarge
        return len(self.nodes) - 1


def _nodes(args: Sequence[Value]) -> list[int]:
    return list({arg.node: None for arg in args if type(arg) is Open})


def _pattern(args: Sequence[Value], left: int) -> list[Hashable]:
    """What a table over `args` depends on: not the nodes, but how they are seen."""
    return [(arg.node == left, arg.view) if type(arg) is Open else value_key(arg) for arg in args]


def _all_unequal(values: Sequence[Value]) -> bool:
    """Whether `equal` tells each of the values from the others, as it does not 1 from 1.0."""
    try:
        return len(set(map(hashable, values))) == len(values)
    except TypeError:
        return False
