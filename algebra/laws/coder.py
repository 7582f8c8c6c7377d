"""Terms on many cases at once. An operator is tabulated once, and from then on evaluation is indexing."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum
from fractions import Fraction

import numpy as np

from algebra.arrays.coded import Coded, tabulate
from algebra.arrays.codes import distinct
from algebra.arrays.columns import Column, as_column, items, to_numpy
from algebra.arrays.keys import hashable
from algebra.arrays.operators import Operator
from algebra.arrays.vectorized import OnColumns
from algebra.laws.comparing import agree_rows
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import equal
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.sorts import ANY, Bool, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.typing import Value

LARGEST_TABLE = 1 << 24
FALSE, TRUE, FAILED = range(3)  # the codes of a Boolean


def classes_of(coded: Coded, numbers: dict[Hashable, int], digits: int = 12) -> np.ndarray:
    """Each case's number in `numbers`, which gains the new values. Floats are rounded, and failure is -1."""
    values, codes = to_numpy(coded.values), coded.codes
    if len(values) > codes.size:  # most of a table's values may be unused
        used, codes = np.unique(codes, return_inverse=True)
        values, codes = values[used[used < len(values)]], codes.reshape(coded.codes.shape)
    whole = values.ndim == 1 and values.dtype.kind in "biu"
    keys = values.tolist() if whole else (_rounded(value, digits) for value in items(values))
    return np.array([*(numbers.setdefault(key, len(numbers)) for key in keys), -1])[codes]


class Coder(Domain[Coded]):
    """Evaluates the terms of one algebra. It keeps an operator's table if that takes no more than `cases` calls.

    A term's codes have length 1 along the axis of each variable that the term lacks.
    """

    def __init__(self, algebra: Algebra, cases: int, ranges: Mapping[Var, Column] | None = None) -> None:
        self.algebra = algebra
        self.largest_table = min(cases, LARGEST_TABLE)
        self.ranges = ranges or {}  # of quantified variables
        self._carriers: dict[Sort, Column] = {}
        self._exact: set[int] = set()  # the ids of the carriers whose values agree only if their codes do
        self._leaves: dict[Term, Coded] = {}
        self._tables: dict[Hashable, tuple[Coded, Sequence[Column]]] = {}

    def carrier(self, sort: Sort) -> Column:
        if sort not in self._carriers:
            self._carriers[sort] = as_column(sort.carrier)
            if all(map(_is_exact, sort.carrier)):
                self._exact.add(id(self._carriers[sort]))
        return self._carriers[sort]

    def constant(self, term: Const) -> Coded:
        if term not in self._leaves:
            self._leaves[term] = self._in_sort(Coded(as_column([term.value]), np.array(0)), term.sort)
        return self._leaves[term]

    def apply(self, term: Apply, args: list[Coded]) -> Coded:
        if term.symbol == equal and self._alike(*args):
            return self._equal(*args)
        if args:
            return self.call(self.algebra.operator(term), args)
        if term not in self._leaves:
            self._leaves[term] = self._tabulated(self.algebra.operator(term), [])
        return self._leaves[term]

    def objects(self, variable: Var, known: Known[Coded]) -> list[Coded]:
        """All of them at once, along a new first axis."""
        return [Coded(self.ranges[variable], np.arange(len(self.ranges[variable])).reshape(-1, *[1] * _axes(known)))]

    def extreme(self, term: Quantified, cases: list[Coded], known: Known[Coded]) -> Coded:
        (body,) = cases
        order = np.argsort(to_numpy(body.values), kind="stable")
        order = np.append(order if term.quantifier == "exists" else order[::-1], len(order))  # a failure wins
        ranks = np.argsort(order)[body.codes]
        return Coded(body.values, order[ranks.max(axis=0) if ranks.ndim > _axes(known) else ranks], body.lasting)

    def call(self, operator: Operator, args: Sequence[Coded]) -> Coded:
        if all(arg.lasting for arg in args) and math.prod(len(arg.values) for arg in args) <= self.largest_table:
            table = self._table(operator, [arg.values for arg in args])
            return Coded(table.values, look_up(table.codes, [arg.codes for arg in args]))
        result = self._tabulated(operator, args)
        return Coded(result.values, result.codes, operator.symbol.result.finite)

    def compare(self, left: Coded, right: Coded, relation: str, tolerance: float) -> np.ndarray:
        """Where both sides have a value, and these agree."""
        if relation == "=" and self._alike(left, right):
            return (left.codes == right.codes) & ~left.failed
        return self.call(_comparison(relation, tolerance), [left, right]).codes == TRUE

    def _alike(self, left: Coded, right: Coded) -> bool:
        return left.values is right.values and id(left.values) in self._exact

    def _equal(self, left: Coded, right: Coded) -> Coded:
        codes, failed = np.asarray(left.codes == right.codes).view(np.uint8), (left.failed, right.failed)
        return Coded(
            self.carrier(Bool), np.where(np.logical_or(*failed), FAILED, codes) if any(map(np.any, failed)) else codes
        )

    def _table(self, operator: Operator, columns: Sequence[Column]) -> Coded:
        """The operator on every tuple, with one more place along each axis for an argument that failed."""
        key = (operator, *map(id, columns))
        if key not in self._tables:
            result = self._tabulated(operator, [Coded.along(c, n, len(columns)) for n, c in enumerate(columns)])
            failure = len(result.values)
            table = np.full([len(column) + 1 for column in columns], failure, np.min_scalar_type(failure))
            table[(slice(-1),) * len(columns)] = result.codes
            self._tables[key] = Coded(result.values, table), columns  # holding the columns keeps their ids unique
        return self._tables[key][0]

    def _tabulated(self, operator: Operator, args: Sequence[Coded]) -> Coded:
        return self._in_sort(tabulate(operator, args, partial=True, merge=False), operator.symbol.result)

    def _in_sort(self, found: Coded, sort: Sort) -> Coded:
        """Coded by the carrier of a finite sort. Whole numbers are merged; for other values that seldom pays."""
        values = to_numpy(found.values) if found.values.ndim == 1 else found.values
        if not sort.finite and (values.ndim > 1 or values.dtype.kind not in "biu"):
            return Coded(values, np.asarray(found.codes))
        values, merged = distinct(values)
        result = Coded(values, np.asarray(np.append(merged, len(values))[found.codes]))
        return Coded(self.carrier(sort), np.asarray(result.positions(sort))) if sort.finite else result


def _axes(known: Known[Coded]) -> int:
    return max((value.codes.ndim for value in known.values()), default=0)


def look_up(table: np.ndarray, codes: Sequence[np.ndarray]) -> np.ndarray:
    """`table[*codes]`, several times as fast where one argument is a variable that the other lacks."""
    if len(codes) == 2 and codes[0].ndim == codes[1].ndim > 1:
        for position in (1, 0):
            variable, other, lines = codes[position], codes[1 - position], table if position else table.T
            if variable.size == 1:
                return lines[:, variable.item()].take(other)
            if variable.size == variable.shape[-1] and other.shape[-1] == 1:
                if other.size < len(lines):
                    return lines[other[..., 0]][..., _run(variable.ravel())]
                return np.ascontiguousarray(lines[:, _run(variable.ravel())])[other[..., 0]]
            if variable.size == variable.shape[0] and other.shape[0] == 1:
                return lines.T[variable.ravel()].take(other[0], axis=1)
    return np.asarray(table[tuple(codes)])


def _run(codes: np.ndarray) -> slice | np.ndarray:
    """Consecutive codes as a slice, which copies nothing."""
    consecutive = (np.diff(codes.astype(np.int64)) == 1).all()
    return slice(int(codes[0]), int(codes[-1]) + 1) if consecutive else codes


def _is_exact(value: Value) -> bool:
    if type(value) is tuple:
        return all(map(_is_exact, value))
    return value is None or isinstance(value, int | str | bytes | frozenset | Fraction | Enum)


@functools.lru_cache(maxsize=16)
def _comparison(relation: str, tolerance: float) -> Operator:
    function = functools.partial(agree_rows, relation=relation, tolerance=tolerance)
    return Operator(Symbol(relation, (ANY, ANY), Bool), OnColumns(function))


def _rounded(value: Value, digits: int) -> Hashable:
    if isinstance(value, float):
        return float(f"{round(value, digits):.{digits}g}")
    value = hashable(value)
    if isinstance(value, tuple):
        return tuple(_rounded(part, digits) for part in value)
    return value if value.__hash__ else repr(value)
