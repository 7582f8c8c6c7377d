"""Terms on many cases at once. An operator is tabulated once, and from then on evaluation is indexing."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra.errors import InputError
from algebra.laws.comparing import agree_rows
from algebra.semantics.algebra import Algebra
from algebra.semantics.apply import apply
from algebra.semantics.codes import distinct, distinct_rows, hashable
from algebra.semantics.columns import Column, as_column, items, take, to_numpy
from algebra.semantics.operators import Operator, vectorized
from algebra.syntax.sorts import ANY, Bool, Sort
from algebra.syntax.terms import Apply, Const, Quantified, Symbol, Term, Var, postorder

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
        return take(self.values, np.broadcast_to(self.codes, shape)[where].ravel())

    def classes(self, numbers: dict[Any, int]) -> np.ndarray:
        """Each case's number in `numbers`, which gains the new values. Floats are rounded, and failure is -1."""
        values, codes = to_numpy(self.values), self.codes
        if len(values) > codes.size:  # most of a table's values may be unused
            used, codes = np.unique(codes, return_inverse=True)
            values, codes = values[used[used < len(values)]], codes.reshape(self.codes.shape)
        keys = values.tolist() if values.ndim == 1 and values.dtype.kind in "biu" else map(_rounded, items(values))
        return np.array([*(numbers.setdefault(key, len(numbers)) for key in keys), -1])[codes]


class Coder:
    """Evaluates the terms of one algebra. It tabulates an operator if that takes no more than `cases` calls."""

    def __init__(self, algebra: Algebra, cases: int, ranges: Mapping[Var, Column] | None = None) -> None:
        self.algebra = algebra
        self.budget = min(cases, LARGEST_TABLE)
        self.ranges = ranges or {}  # of quantified variables
        self._carriers: dict[Sort, Column] = {}
        self._leaves: dict[Term, Coded] = {}
        self._tables: dict[Any, tuple[Coded, Sequence[Column]]] = {}

    def carrier(self, sort: Sort) -> Column:
        if sort not in self._carriers:
            self._carriers[sort] = as_column(sort.carrier)
        return self._carriers[sort]

    def run(self, terms: Iterable[Term], known: Mapping[Any, Coded]) -> dict[Term, Coded]:
        """The terms and their subterms, given the variables or any other subterms."""
        found = dict(known)
        for term in postorder(terms, lambda t: () if t in known or isinstance(t, Quantified) else t.args):
            if term in known:
                continue
            if isinstance(term, Quantified):
                found[term] = self._quantify(term, known)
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
        shared = any(left.values is right.values is carrier for carrier in self._carriers.values())
        if relation == "=" and shared and left.values.dtype.kind in "biu":
            return (left.codes == right.codes) & ~left.failed
        return self.call(_comparison(relation, tolerance), [left, right]).codes == TRUE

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
            own, other = codes[position], codes[1 - position]
            if own.size == own.shape[-1] > 1 and other.shape[-1] == 1:
                return np.ascontiguousarray((table if position else table.T)[:, own.ravel()])[other[..., 0]]
            if own.size == own.shape[0] > 1 and other.shape[0] == 1:
                return (table.T if position else table)[own.ravel()].take(other[0], axis=1)
    return np.asarray(table[tuple(codes)])


@functools.lru_cache(maxsize=16)
def _comparison(relation: str, tolerance: float) -> Operator:
    function: Callable[..., Any] = functools.partial(agree_rows, relation=relation, tolerance=tolerance)
    return Operator(Symbol(relation, (ANY, ANY), Bool), vectorized(function))


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{round(value, 8):.8g}")
    value = hashable(value)
    if isinstance(value, tuple):
        return tuple(map(_rounded, value))
    return value if value.__hash__ else repr(value)
