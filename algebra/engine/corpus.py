"""Any mixture of examples as one set of columns, checked once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algebra.arrays.codes import distinct, hashable, spread
from algebra.arrays.columns import Column, as_column, boxed, is_tensor, item, join, stacking_key, take, to_numpy
from algebra.arrays.streams import Stream, is_on_disk
from algebra.errors import InputError, brief
from algebra.semantics.examples import Data, Example, Examples, Objects, parts, quantified_variables
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Quantified, Term, Var, scopes

_CHECKED_AT_ONCE = 1 << 22  # numbers


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """The column `data[index]`, not yet gathered. Without an index it is `data` itself."""

    data: Column
    index: np.ndarray | None = None

    def at(self, rows: np.ndarray) -> Value:
        return Value(self.data, rows if self.index is None else self.index[rows])

    def gather(self) -> Column:
        return self.data if self.index is None else take(self.data, self.index)


@dataclass(frozen=True)
class Shape:
    """A term, and which of its variables are searched."""

    term: Term
    searched: tuple[Var, ...]

    @cached_property
    def scopes(self) -> dict[Term, frozenset[Var]]:
        return scopes(self.term, self.searched)

    @cached_property
    def pinned(self) -> list[Var]:
        return [variable for variable in self.term.variables if variable not in self.searched]

    @cached_property
    def sorts(self) -> list[Sort]:
        """Those whose objects the term needs."""
        return list(dict.fromkeys(variable.sort for variable in (*self.searched, *quantified_variables(self.term))))


class Corpus:
    """The examples of a task. Example r has `shapes[shape_of[r]]`, and row r of `pins` and `objects`."""

    def __init__(self, objective: Objective, data: Data) -> None:
        self.parts = [part for part in parts(data) if isinstance(part, Example) or len(part)]
        sizes = [1 if isinstance(part, Example) else len(part) for part in self.parts]
        self._firsts = np.cumsum([0, *sizes])
        self.shapes: list[Shape] = []
        numbers: dict[Any, int] = {}
        part_shapes = []
        for first, part in zip(self._firsts.tolist(), self.parts, strict=False):
            key = (part.term, *part.pin, *part.objects)
            if key not in numbers:
                try:
                    objective.algebra.check(part.term)
                    _check_keys(part)
                except InputError as error:
                    raise type(error)(f"example {first}: {error}") from None
                numbers[key] = len(self.shapes)
                self.shapes.append(
                    Shape(bound_apart(part.term), tuple(v for v in part.term.variables if v not in part.pin))
                )
            part_shapes.append(numbers[key])
        self.shape_of = np.repeat(part_shapes, sizes)
        self._collect([self.shapes[number] for number in part_shapes])
        self._check_values()
        self._check_counts(objective.grounding)

    def __len__(self) -> int:
        return len(self.shape_of)

    def __getitem__(self, row: int) -> Example:
        row = range(len(self))[row]
        number = int(np.searchsorted(self._firsts, row, side="right")) - 1
        part = self.parts[number]
        return part if isinstance(part, Example) else part[row - self._firsts[number]]

    def by_shape(self, rows: np.ndarray) -> Iterator[tuple[Shape, np.ndarray]]:
        """Each shape among `rows`, with the places in `rows` that have it."""
        for number, places in groups(self.shape_of[rows]):
            yield self.shapes[number], places

    def _collect(self, shapes: list[Shape]) -> None:
        blocks: dict[Any, list[tuple[Any, Any]]] = defaultdict(list)  # a variable or sort -> (rows, column)
        singles: dict[Any, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        for first, part, shape in zip(self._firsts.tolist(), self.parts, shapes, strict=False):
            given: list[tuple[Any, Any]] = [(variable, part.pin[variable]) for variable in shape.pinned]
            given += [(sort, part.objects[sort]) for sort in shape.sorts if sort in part.objects]
            if isinstance(part, Examples):
                for key, column in given:
                    blocks[key].append((np.arange(first, first + len(part)), column))
            else:
                for key, value in given:
                    singles[key][0].append(first)
                    singles[key][1].append(value)
        for key, (rows, values) in singles.items():
            blocks[key].append((rows, as_column(values) if isinstance(key, Var) else Objects.listed(values)))
        self.pins = {key: self._pinned(found, key.sort) for key, found in blocks.items() if isinstance(key, Var)}
        sorts = dict.fromkeys(sort for shape in self.shapes for sort in shape.sorts)
        self.objects = {sort: self._objects(blocks[sort], sort) for sort in sorts}

    def _pinned(self, blocks: list[tuple[Any, Column]], sort: Sort) -> Value:
        rows = np.concatenate([rows for rows, _ in blocks])
        index = np.full(len(self), -1)
        index[rows] = np.arange(len(rows))
        return Value(_plain(_chained([column for _, column in blocks]), sort), index)

    def _objects(self, blocks: list[tuple[Any, Objects]], sort: Sort) -> Objects:
        start, count = np.zeros(len(self), np.int64), np.zeros(len(self), np.int64)
        pools = list({id(objects.pool): objects.pool for _, objects in blocks}.values())
        offsets = dict(zip(map(id, pools), np.cumsum([0, *map(len, pools)]), strict=False))
        index, listed, firsts = [np.zeros(0, np.int64)], 0, {}
        for rows, objects in blocks:
            if (key := (id(objects.pool), id(objects.index))) not in firsts:  # selections share their index
                firsts[key] = listed
                index.append(objects.index + offsets[id(objects.pool)])
                listed += len(objects.index)
            start[rows], count[rows] = objects.start + firsts[key], objects.count
        pool = _chained([pool for pool in pools if len(pool)] or [np.zeros(0)])
        return Objects(_plain(pool, sort), np.concatenate(index), start, count)

    def _check_values(self) -> None:
        for variable, pinned in self.pins.items():
            column, index = pinned.data, pinned.index
            assert index is not None
            if (wrong := _unusable(column, variable.sort)).any():
                row = int(np.flatnonzero((index >= 0) & wrong[index])[0])
                raise InputError(f"example {row}: {variable} {_fault(item(column, index[row]), variable.sort)}")
        for sort, objects in self.objects.items():
            if (wrong := _unusable(objects.pool, sort)).any():
                rows, positions = spread(objects.count)
                members = objects.index[objects.start[rows] + positions]
                for cell in np.flatnonzero(wrong[members])[:1]:
                    fault = _fault(item(objects.pool, members[cell]), sort)
                    raise InputError(f"example {rows[cell]}: object {positions[cell]} {fault}")

    def _check_counts(self, grounding: str) -> None:
        for sort, objects in self.objects.items():
            variables = np.array([sum(v.sort == sort for v in shape.searched) for shape in self.shapes])[self.shape_of]
            too_few = objects.count < (variables if grounding == "injective" else np.minimum(variables, 1))
            too_many = (grounding == "covering") & (variables > 0) & (objects.count > variables)
            for row in np.flatnonzero(too_few | too_many)[:1]:
                names = ", ".join(v.name for v in self.shapes[self.shape_of[row]].searched if v.sort == sort)
                problem = "too few for" if too_few[row] else "too many to be covered by"
                raise InputError(
                    f"example {row} has {objects.count[row]} object{'s' * int(objects.count[row] != 1)} "
                    f"of sort {sort}, {problem} its unpinned {names}"
                )


def groups(codes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct code, with the places that have it."""
    if len(codes) and (codes == codes[0]).all():
        yield int(codes[0]), np.arange(len(codes))
    elif len(codes):
        order = np.argsort(codes, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            yield int(codes[places[0]]), places


def _chained(columns: list[Column]) -> Column:
    """What is on disk stays there."""
    arrays = not any(map(is_tensor, columns)) and columns[0].ndim > 1 and len(set(map(stacking_key, columns))) == 1
    return Stream.chained(columns) if len(columns) > 1 and arrays and any(map(is_on_disk, columns)) else join(columns)


def _plain(column: Column, sort: Sort) -> Column:
    if sort.finite and column.ndim > 1:
        return boxed([hashable(row) for row in column[:].tolist()])
    return to_numpy(column) if is_tensor(column) and column.ndim == 1 and not column.requires_grad else column


def _check_keys(part: Example | Examples) -> None:
    """A pin or objects under a sort that is only nearly the right one would be ignored without a word."""
    variables = part.term.variables
    for unused in set(part.pin).difference(variables):
        for own in (own for own in variables if own.name == unused.name and own not in part.pin):
            raise InputError(f"the term's {own} has sort {own.sort}, but the pinned {own} has sort {unused.sort}")
    for wanted in {variable.sort for variable in quantified_variables(part.term)}.difference(part.objects):
        for given in (given for given in part.objects if given.fits(wanted) or given.name == wanted.name):
            raise InputError(f"a quantifier ranges over sort {wanted}, but the objects are listed under {given}")


def _is_bytes(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0 and str(value.dtype).endswith("uint8")


def _unusable(column: Column, sort: Sort) -> np.ndarray:
    if sort.finite:
        values, codes = distinct(to_numpy(column))
        return np.array([value not in sort for value in values.tolist()], bool)[codes]
    if not len(column) or isinstance(column, Stream) or (not is_tensor(column) and column.dtype.kind not in "fO"):
        return np.zeros(len(column), bool)  # NaN in a stream shows when its example is evaluated
    if not is_tensor(column) and column.dtype == object:
        if set(map(type, column)) <= {str, tuple, list, int}:  # none of these is an array or NaN
            return np.zeros(len(column), bool)
        is_bytes = np.fromiter(map(_is_bytes, column), bool, len(column))
        if is_bytes.any():  # a network divides bytes by 255, so other numbers beside them are on an unknown scale
            return ~is_bytes
        return np.array([isinstance(value, float) and value != value for value in column], bool)
    rows = max(1, _CHECKED_AT_ONCE // max(1, math.prod(column.shape[1:])))
    blocks = (column[first : first + rows] for first in range(0, len(column), rows))
    return np.concatenate([to_numpy((block != block).reshape(len(block), -1).any(1)) for block in blocks])


def _fault(value: Any, sort: Sort) -> str:
    if sort.finite:
        return f"is {brief(value)}, not a value of sort {sort}"
    has_nan = bool((value != value).any()) if hasattr(value, "any") else value != value
    return "holds NaN" if has_nan else "is not a uint8 array, as others of its sort are; give all one type"


def bound_apart(term: Term) -> Term:
    """The same term, with no variable both free and bound, or bound twice."""
    binders = [subterm.variable for subterm in term.subterms() if isinstance(subterm, Quantified)]
    if len({*binders, *term.variables}) == len(binders) + len(term.variables):
        return term
    fresh = iter(range(len(binders)))

    def rename(subterm: Term, args: list[Term]) -> Term:
        if not isinstance(subterm, Quantified):
            return subterm.with_args(args)
        variable = Var(f"{subterm.variable.name} #{next(fresh)}", subterm.variable.sort)
        return Quantified(subterm.quantifier, variable, args[0].substitute({subterm.variable: variable}))

    return term.fold(rename)
