"""Any mixture of examples as one set of columns, checked once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algebra.arrays.codes import distinct_rows, spread
from algebra.arrays.columns import Column, as_column, boxed, is_tensor, item, join, stacking_key, to_numpy
from algebra.arrays.keys import hashable
from algebra.arrays.streams import Stream, is_on_disk
from algebra.engine.checks import check_keys, fault, unusable
from algebra.engine.pins import Indexed, Member, Nested
from algebra.errors import InputError, counted
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data, Example, Examples, parts
from algebra.semantics.objective import Objective
from algebra.semantics.objects import Objects
from algebra.syntax.functions import HigherOrder, quantified_variables, symbols_of
from algebra.syntax.rules import object_sorts, predicates_in
from algebra.syntax.scopes import bound_apart, scopes
from algebra.syntax.sorts import Seq, Sort
from algebra.syntax.terms import Apply, Term, Var
from algebra.syntax.unrolling import Element, Length, unroll
from algebra.typing import IntArray, Value

Blocks = list[tuple[IntArray, Any]]  # some rows of the corpus, each time with a column or `Objects` for them


@dataclass(frozen=True)
class Shape:
    """An unrolled term, and which of its variables are searched, and the sorts whose objects its rules range over."""

    term: Term
    searched: tuple[Var, ...]
    ranged: tuple[Sort, ...] = ()

    @cached_property
    def scopes(self) -> dict[Term, frozenset[Var]]:
        return scopes(self.term, self.searched)

    @cached_property
    def pinned(self) -> list[Var]:
        return [variable for variable in self.term.variables if variable not in self.searched]

    @cached_property
    def sorts(self) -> list[Sort]:
        """The sorts whose objects the term needs."""
        variables = (*self.searched, *quantified_variables(self.term))
        return list(dict.fromkeys([*(variable.sort for variable in variables), *self.ranged]))


class Corpus:
    """The examples of a task. Example r has `shapes[shape_of[r]]`, and row r of `pins` and `objects`.

    Examples of one term have a shape for each length of their sequences. The elements of all lengths share one column,
    and `pins` has an entry for each `Element` variable.
    """

    def __init__(self, objective: Objective, data: Data) -> None:
        self.parts = [part for part in parts(data) if isinstance(part, Example) or len(part)]
        sizes = [1 if isinstance(part, Example) else len(part) for part in self.parts]
        self._firsts = np.cumsum([0, *sizes])
        self.shapes: list[Shape] = []
        part_shapes = self._find_shapes(objective.algebra)
        self.shape_of = np.repeat(part_shapes, sizes)
        self.pins: dict[Var, Indexed | Nested] = {}
        self.objects: dict[Sort, Objects] = {}
        self._sequences: dict[Var, list[Objects]] = {}
        self._collect([self.shapes[number] for number in part_shapes])
        if any(isinstance(t.sort, Seq) for shape in self.shapes if not shape.term.is_simple for t in shape.scopes):
            self._unroll(objective.algebra)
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

    def pinned(self, variable: Var) -> Indexed | Nested:
        """The value in each example of a pinned variable, an `Element` or a `Member`."""
        if isinstance(variable, Member):
            return Nested([self.objects[variable.sort]], (variable.position,))
        return self.pins[variable]

    def _find_shapes(self, algebra: Algebra) -> list[int]:
        """The number of each part's shape. These shapes are not unrolled yet."""
        numbers: dict[Hashable, int] = {}
        found = []
        for first, part in zip(self._firsts.tolist(), self.parts, strict=False):
            key = (part.term, *part.pin, *part.objects)
            if key not in numbers:
                try:
                    algebra.check(part.term)
                    ranged = tuple(object_sorts(algebra.program, part.term)) if algebra.program else ()
                    check_keys(part, ranged)
                except InputError as error:
                    raise type(error)(f"example {first}: {error}") from None
                numbers[key] = len(self.shapes)
                searched = tuple(variable for variable in part.term.variables if variable not in part.pin)
                self.shapes.append(Shape(bound_apart(part.term), searched, ranged))
            found.append(numbers[key])
        return found

    def _collect(self, shapes: list[Shape]) -> None:
        blocks: dict[Var | Sort, Blocks] = defaultdict(list)
        singles: dict[Var | Sort, tuple[list[int], list[Value]]] = defaultdict(lambda: ([], []))
        for first, part, shape in zip(self._firsts.tolist(), self.parts, shapes, strict=False):
            given: list[tuple[Var | Sort, Value]] = [(variable, part.pin[variable]) for variable in shape.pinned]
            given += [(sort, part.objects[sort]) for sort in shape.sorts if sort in part.objects]
            if isinstance(part, Examples):
                for key, column in given:
                    blocks[key].append((np.arange(first, first + len(part)), column))
            else:
                for key, value in given:
                    singles[key][0].append(first)
                    singles[key][1].append(value)
        for key, (rows, values) in singles.items():
            is_plain = isinstance(key, Var) and not isinstance(key.sort, Seq)
            blocks[key].append((np.array(rows), as_column(values) if is_plain else values))
        for key, found in blocks.items():
            if isinstance(key, Var) and isinstance(key.sort, Seq):
                self._sequences[key] = self._levels(key, found)
            elif isinstance(key, Var):
                self.pins[key] = self._pinned(found, key.sort)
        for sort in dict.fromkeys(sort for shape in self.shapes for sort in shape.sorts):
            listed = [(rows, Objects.listed(objects, numbers=rows)) for rows, objects in blocks[sort]]
            self.objects[sort] = self._objects(listed, sort)

    def _pinned(self, blocks: Blocks, sort: Sort) -> Indexed:
        rows = np.concatenate([rows for rows, _ in blocks])
        index = np.full(len(self), -1)
        index[rows] = np.arange(len(rows))
        return Indexed(_plain(_chained([column for _, column in blocks]), sort), index)

    def _objects(self, blocks: Blocks, sort: Sort) -> Objects:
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

    def _levels(self, variable: Var, blocks: Blocks) -> list[Objects]:
        """The elements of a sequence variable, then their elements if they are sequences too, and so on."""
        sort = variable.sort
        assert isinstance(sort, Seq)
        listed = [(rows, Objects.listed(column, variable, rows)) for rows, column in blocks]
        levels = [self._objects(listed, sort.element)]
        while isinstance(sort := sort.element, Seq):
            inner = Objects.listed(levels[-1].pool, variable, inner=True)
            levels.append(Objects(_plain(inner.pool, sort.element), inner.index, inner.start, inner.count))
        return levels

    def _unroll(self, algebra: Algebra) -> None:
        """Replace each shape by one for each combination of lengths among its examples."""
        unrolled: list[Shape] = []
        shape_of = np.empty_like(self.shape_of)
        for shape, rows in self.by_shape(np.arange(len(self))):
            variables = [variable for variable in shape.pinned if variable in self._sequences]
            codes = [_length_codes(self._sequences[variable], rows) for variable in variables]
            for _, places in groups(distinct_rows(codes, len(rows))[1]):
                row = int(rows[places[0]])
                lengths = {variable: _length(self._sequences[variable], row) for variable in variables}
                try:
                    term = bound_apart(unroll(shape.term, lengths, shape.searched))
                    _check_unrolled(algebra, term)
                except InputError as error:
                    raise type(error)(f"example {row}: {error}") from None
                shape_of[rows[places]] = len(unrolled)
                unrolled.append(Shape(term, shape.searched, shape.ranged))
        self.shapes, self.shape_of = unrolled, shape_of
        for variable in {variable: None for shape in unrolled for variable in shape.pinned}:
            if isinstance(variable, Element):
                self.pins[variable] = Nested(self._sequences[variable.root], variable.path)

    def _check_values(self) -> None:
        masks: dict[tuple[int, Sort], np.ndarray] = {}  # elements share their column
        for variable, pinned in self.pins.items():
            column, key = pinned.data, (id(pinned.data), variable.sort)
            if key not in masks:
                masks[key] = np.flatnonzero(unusable(column, variable.sort))
            if len(masks[key]) and (index := pinned.index) is not None:
                rows = np.flatnonzero(np.isin(index, masks[key]))
                if len(rows):
                    why = fault(item(column, index[rows[0]]), variable.sort)
                    raise InputError(f"example {rows[0]}: {variable} {why}")
        for sort, objects in self.objects.items():
            if (wrong := unusable(objects.pool, sort)).any():
                rows, positions = spread(objects.count)
                members = objects.index[objects.start[rows] + positions]
                if wrong[members].any():
                    cell = wrong[members].argmax()
                    why = fault(item(objects.pool, members[cell]), sort)
                    raise InputError(f"example {rows[cell]}: object {positions[cell]} {why}")

    def _check_counts(self, grounding: str) -> None:
        for sort, objects in self.objects.items():
            variables = np.array([sum(v.sort == sort for v in shape.searched) for shape in self.shapes])[self.shape_of]
            too_few = objects.count < (variables if grounding == "injective" else np.minimum(variables, 1))
            too_many = (grounding == "covering") & (variables > 0) & (objects.count > variables)
            if (too_few | too_many).any():
                row = (too_few | too_many).argmax()
                names = ", ".join(v.name for v in self.shapes[self.shape_of[row]].searched if v.sort == sort)
                has = counted(objects.count[row], "object")
                problem = "too few for" if too_few[row] else "too many to be covered by"
                raise InputError(f"example {row} has {has} of sort {sort}, {problem} its unpinned {names}")


def groups(codes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct code, with the places that have it."""
    if len(codes) and (codes == codes[0]).all():
        yield int(codes[0]), np.arange(len(codes))
    elif len(codes):
        order = np.argsort(codes, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            yield int(codes[places[0]]), places


def _length(levels: Sequence[Objects], row: int) -> Length:
    outer = levels[0]
    if len(levels) == 1:
        return int(outer.count[row])
    elements = outer.index[outer.start[row] : outer.start[row] + outer.count[row]]
    return tuple(_length(levels[1:], element) for element in elements.tolist())


def _length_codes(levels: Sequence[Objects], rows: np.ndarray) -> np.ndarray:
    """A number for each row, which is equal where the lengths are equal at every level."""
    if all(len(np.unique(level.count)) < 2 for level in levels[1:]):
        return levels[0].count[rows]
    numbers: dict[Length, int] = {}
    return np.array([numbers.setdefault(_length(levels, row), len(numbers)) for row in rows.tolist()])


def _check_unrolled(algebra: Algebra, term: Term) -> None:
    """An `each` or `fold` that is left runs as one known operator, where nothing can be learned or quantified."""
    for subterm in term.subterms():
        if isinstance(subterm, Apply) and isinstance(subterm.symbol, HigherOrder):
            body = subterm.symbol.body
            if quantified_variables(body) or predicates_in(body) or any(map(algebra.is_hole, symbols_of(body))):
                raise InputError(
                    f"{subterm!r} takes a hole, a predicate or a quantifier along a sequence of unknown length; "
                    "give the operator that makes the sequence a result sort of fixed length, as in Seq(sort, 9)"
                )


def _chained(columns: list[Column]) -> Column:
    """The columns end to end. What is on disk stays there."""
    arrays = not any(map(is_tensor, columns)) and columns[0].ndim > 1 and len(set(map(stacking_key, columns))) == 1
    return Stream.chained(columns) if len(columns) > 1 and arrays and any(map(is_on_disk, columns)) else join(columns)


def _plain(column: Column, sort: Sort) -> Column:
    if sort.finite and column.ndim > 1:
        return boxed([hashable(row) for row in column[:].tolist()])
    return to_numpy(column) if is_tensor(column) and column.ndim == 1 and not column.requires_grad else column
