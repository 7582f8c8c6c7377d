"""Any mixture of examples as one set of columns, checked once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algebra.errors import InputError, brief
from algebra.semantics.codes import distinct, spread
from algebra.semantics.columns import Column, as_column, is_tensor, item, join, take, to_numpy
from algebra.semantics.examples import Data, Example, Examples, Objects, parts, quantified_variables
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Quantified, Term, Var, scopes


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
    """The examples of a task. Example r has `shapes[shape_of[r]]`, and row r of `pins` and `objects`.

    `strata` has the rows of each `Examples` that was given, and those of all single examples.
    """

    def __init__(self, objective: Objective, data: Data) -> None:
        self.parts = [part for part in parts(data) if isinstance(part, Example) or len(part)]
        sizes = [1 if isinstance(part, Example) else len(part) for part in self.parts]
        self._firsts = np.cumsum([0, *sizes])
        self.shapes: list[Shape] = []
        numbers: dict[Any, int] = {}
        part_shapes = []
        for first, part in zip(self._firsts.tolist(), self.parts, strict=False):
            key = (part.term, *part.pin)
            if key not in numbers:
                try:
                    objective.algebra.check(part.term)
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
        self.strata, single_rows = [], []
        for first, part, shape in zip(self._firsts.tolist(), self.parts, shapes, strict=False):
            given: list[tuple[Any, Any]] = [(variable, part.pin[variable]) for variable in shape.pinned]
            given += [(sort, part.objects[sort]) for sort in shape.sorts if sort in part.objects]
            if isinstance(part, Examples):
                self.strata.append(np.arange(first, first + len(part)))
                for key, column in given:
                    blocks[key].append((self.strata[-1], column))
            else:
                single_rows.append(first)
                for key, value in given:
                    singles[key][0].append(first)
                    singles[key][1].append(value)
        if single_rows:
            self.strata.append(np.array(single_rows))
        for key, (rows, values) in singles.items():
            blocks[key].append((rows, as_column(values) if isinstance(key, Var) else Objects.listed(values)))
        self.pins = {key: self._pinned(found) for key, found in blocks.items() if isinstance(key, Var)}
        sorts = dict.fromkeys(sort for shape in self.shapes for sort in shape.sorts)
        self.objects = {sort: self._objects(blocks[sort]) for sort in sorts}

    def _pinned(self, blocks: list[tuple[Any, Column]]) -> Value:
        rows = np.concatenate([rows for rows, _ in blocks])
        index = np.full(len(self), -1)
        index[rows] = np.arange(len(rows))
        return Value(_plain(join([column for _, column in blocks])), index)

    def _objects(self, blocks: list[tuple[Any, Objects]]) -> Objects:
        start, count = np.zeros(len(self), np.int64), np.zeros(len(self), np.int64)
        pools = list({id(objects.pool): objects.pool for _, objects in blocks}.values())
        offsets = dict(zip(map(id, pools), np.cumsum([0, *map(len, pools)]), strict=False))
        index, listed = [np.zeros(0, np.int64)], 0
        for rows, objects in blocks:
            start[rows], count[rows] = objects.start + listed, objects.count
            index.append(objects.index + offsets[id(objects.pool)])
            listed += len(objects.index)
        pool = join([pool for pool in pools if len(pool)] or [np.zeros(0)])
        return Objects(_plain(pool), np.concatenate(index), start, count)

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


def _plain(column: Column) -> Column:
    return to_numpy(column) if is_tensor(column) and column.ndim == 1 and not column.requires_grad else column


def _unusable(column: Column, sort: Sort) -> np.ndarray:
    if sort.finite and column.ndim > 1:
        return np.array([tuple(row) not in sort for row in column.tolist()], bool)
    if sort.finite:
        values, codes = distinct(to_numpy(column))
        return np.array([value not in sort for value in values.tolist()], bool)[codes]
    if not len(column) or (not is_tensor(column) and column.dtype.kind not in "fO"):
        return np.zeros(len(column), bool)
    if not is_tensor(column) and column.dtype == object:
        return np.array([isinstance(value, float) and value != value for value in column], bool)
    return to_numpy((column != column).reshape(len(column), -1).any(1))


def _fault(value: Any, sort: Sort) -> str:
    return f"is {brief(value)}, not a value of sort {sort}" if sort.finite else "holds NaN"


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
