"""Terms on many cases at once. An operator is tabulated once, and from then on evaluation is indexing."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np

from algebra.arrays.apply import apply
from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import Column, as_column, boxed, is_numeric, items, take, to_numpy
from algebra.arrays.keys import hashable
from algebra.arrays.operators import Operator
from algebra.arrays.vectorized import OnColumns
from algebra.errors import InputError
from algebra.laws.comparing import agree_rows
from algebra.semantics.algebra import Algebra
from algebra.syntax.sorts import ANY, Bool, Sort
from algebra.syntax.terms import Apply, Const, Quantified, Symbol, Term, Var, equal, postorder

LARGEST_TABLE = 1 << 24
FALSE, TRUE, FAILED = range(3)  # the codes of a Boolean


@dataclass(frozen=True, eq=False)
class Coded:
    """A term's value in each case, as `values[codes]`. The code `len(values)` says that an operator failed.

    `codes` has length 1 along the axis of a variable that the term lacks. A `lasting` column of values is met again,
    so that a table over it is worth keeping.
    """

    values: Column
    codes: np.ndarray
    lasting: bool = True

    @property
    def failed(self) -> np.ndarray:
        return self.codes == len(self.values)

    def gather(self, shape: tuple[int, ...], where: Any = ...) -> Column:
        """The values of some cases that did not fail."""
        return take(self.values, np.broadcast_to(self.codes, shape)[where].ravel().astype(np.int64))

    def classes(self, numbers: dict[Any, int], digits: int = 12) -> np.ndarray:
        """Each case's number in `numbers`, which gains the new values. Floats are rounded, and failure is -1."""
        values, codes = to_numpy(self.values), self.codes
        if len(values) > codes.size:  # most of a table's values may be unused
            used, codes = np.unique(codes, return_inverse=True)
            values, codes = values[used[used < len(values)]], codes.reshape(self.codes.shape)
        whole = values.ndim == 1 and values.dtype.kind in "biu"
        keys = values.tolist() if whole else (_rounded(value, digits) for value in items(values))
        return np.array([*(numbers.setdefault(key, len(numbers)) for key in keys), -1])[codes]


class Coder:
    """Evaluates the terms of one algebra. It tabulates an operator if that takes no more than `cases` calls."""

    def __init__(
        self, algebra: Algebra, cases: int, ranges: Mapping[Var, Column] | None = None, *, called: int = 0
    ) -> None:
        self.algebra = algebra
        self.budget = min(cases, LARGEST_TABLE)
        self.called = called  # up to this many rows, the function itself is called and its trace is not trusted
        self.ranges = ranges or {}  # of quantified variables
        self._carriers: dict[Sort, Column] = {}
        self._exact: set[int] = set()  # the ids of the carriers whose values agree only if their codes do
        self._leaves: dict[Term, Coded] = {}
        self._tables: dict[Any, tuple[Coded, Sequence[Column]]] = {}

    def carrier(self, sort: Sort) -> Column:
        if sort not in self._carriers:
            self._carriers[sort] = as_column(sort.carrier)
            if all(map(_is_exact, sort.carrier)):
                self._exact.add(id(self._carriers[sort]))
        return self._carriers[sort]

    def run(self, terms: Iterable[Term], known: Mapping[Any, Coded]) -> dict[Term, Coded]:
        """The terms and their subterms, given the variables or any other subterms."""
        found = dict(known)
        for term in postorder(terms, lambda t: () if t in known or isinstance(t, Quantified) else t.args):
            if term in known:
                continue
            if isinstance(term, Quantified):
                found[term] = self._quantify(term, known)
            elif isinstance(term, Apply) and term.symbol == equal and self._alike(*(found[arg] for arg in term.args)):
                found[term] = self._equal(*(found[arg] for arg in term.args))
            elif term.args:
                assert isinstance(term, Apply)
                found[term] = self.call(self.algebra.operator(term), [found[arg] for arg in term.args])
            else:
                found[term] = self._leaf(term)
        return found

    def call(self, operator: Operator, args: Sequence[Coded]) -> Coded:
        sizes = [len(arg.values) for arg in args]
        if all(arg.lasting for arg in args) and math.prod(sizes) <= self.budget:
            table = self._table(operator, [arg.values for arg in args])
            return Coded(table.values, look_up(table.codes, [arg.codes for arg in args]))
        spread = np.broadcast_arrays(*(arg.codes for arg in args))
        codes = [array.ravel().astype(np.int64) for array in spread]
        alive = np.flatnonzero(np.all([column < size for column, size in zip(codes, sizes, strict=True)], axis=0))
        sample, inverse = distinct_rows([column[alive] for column in codes], len(alive))
        columns = [take(arg.values, column[alive[sample]]) for arg, column in zip(args, codes, strict=True)]
        result = self._apply(operator, columns, len(sample))
        placed = np.full(len(codes[0]), len(result.values))
        placed[alive] = result.codes[inverse]
        return Coded(result.values, placed.reshape(spread[0].shape), operator.symbol.result.finite)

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

    def _leaf(self, term: Term) -> Coded:
        if term not in self._leaves:
            if isinstance(term, Var):
                raise InputError(f"the variable {term} has no value")
            if isinstance(term, Const):
                leaf = self._encode(as_column([term.value]), term.sort)
            else:
                assert isinstance(term, Apply)
                leaf = self._apply(self.algebra.operator(term), [], 1)
            self._leaves[term] = Coded(leaf.values, leaf.codes.reshape(()))
        return self._leaves[term]

    def _quantify(self, term: Quantified, known: Mapping[Any, Coded]) -> Coded:
        values, axes = self.ranges[term.variable], max((coded.codes.ndim for coded in known.values()), default=0)
        bound = Coded(values, np.arange(len(values)).reshape(-1, *[1] * axes))
        body = self.run(term.args, {**known, term.variable: bound})[term.args[0]]
        order = np.argsort(to_numpy(body.values), kind="stable")
        order = np.append(order if term.quantifier == "exists" else order[::-1], len(order))  # a failure wins
        ranks = np.argsort(order)[body.codes]
        return Coded(body.values, order[ranks.max(axis=0) if ranks.ndim > axes else ranks], body.lasting)

    def _table(self, operator: Operator, columns: Sequence[Column]) -> Coded:
        """The operator on every tuple, with one more place along each axis for an argument that failed."""
        key = (operator, *map(id, columns))
        if key not in self._tables:
            sizes = [len(column) for column in columns]
            grid = np.indices(sizes).reshape(len(sizes), -1)
            result = self._apply(operator, list(map(take, columns, grid)), math.prod(sizes))
            table = np.full([size + 1 for size in sizes], len(result.values), np.min_scalar_type(len(result.values)))
            table[(slice(-1),) * len(sizes)] = result.codes.reshape(sizes)
            self._tables[key] = Coded(result.values, table), columns  # holding the columns keeps their ids unique
        return self._tables[key][0]

    def _apply(self, operator: Operator, columns: Sequence[Column], length: int) -> Coded:
        sort = operator.symbol.result
        if length <= self.called and not operator.batched and type(operator.symbol) is Symbol:
            columns = [boxed(items(column)) if is_numeric(column) else column for column in columns]
        try:
            return self._encode(apply(operator, columns, length, repeats=False), sort)
        except Exception:  # find out which rows fail
            results = {}
        for row, args in enumerate(zip(*map(items, columns), strict=True) if columns else [()]):
            with contextlib.suppress(Exception):
                results[row] = operator(*args)
        coded = self._encode(as_column(list(results.values())), sort)
        codes = np.full(length, len(coded.values))
        codes[list(results)] = coded.codes
        return Coded(coded.values, codes)

    def _encode(self, column: Column, sort: Sort) -> Coded:
        column = to_numpy(column) if column.ndim == 1 else column
        if sort.finite:
            values, codes = distinct(column)
            return Coded(self.carrier(sort), np.array([sort.position(v) for v in values.tolist()], np.int64)[codes])
        if column.ndim == 1 and column.dtype.kind in "biu":
            return Coded(*distinct(column))
        return Coded(column, np.arange(len(column)))


def look_up(table: np.ndarray, codes: Sequence[np.ndarray]) -> np.ndarray:
    """`table[*codes]`, several times as fast where one argument is a variable that the other lacks."""
    if len(codes) == 2 and codes[0].ndim == codes[1].ndim > 1:
        for position in (1, 0):
            own, other, lines = codes[position], codes[1 - position], table if position else table.T
            if own.size == 1:
                return lines[:, own.item()].take(other)
            if own.size == own.shape[-1] and other.shape[-1] == 1:
                if other.size < len(lines):
                    return lines[other[..., 0]][..., _run(own.ravel())]
                return np.ascontiguousarray(lines[:, _run(own.ravel())])[other[..., 0]]
            if own.size == own.shape[0] and other.shape[0] == 1:
                return lines.T[own.ravel()].take(other[0], axis=1)
    return np.asarray(table[tuple(codes)])


def _run(codes: np.ndarray) -> Any:
    """Consecutive codes as a slice, which copies nothing."""
    consecutive = (np.diff(codes.astype(np.int64)) == 1).all()
    return slice(int(codes[0]), int(codes[-1]) + 1) if consecutive else codes


def _is_exact(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_exact, value))
    return value is None or isinstance(value, int | str | bytes | frozenset | Fraction | Enum)


@functools.lru_cache(maxsize=16)
def _comparison(relation: str, tolerance: float) -> Operator:
    function: Callable[..., Any] = functools.partial(agree_rows, relation=relation, tolerance=tolerance)
    return Operator(Symbol(relation, (ANY, ANY), Bool), OnColumns(function))


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, float):
        return float(f"{round(value, digits):.{digits}g}")
    value = hashable(value)
    if isinstance(value, tuple):
        return tuple(_rounded(part, digits) for part in value)
    return value if value.__hash__ else repr(value)
