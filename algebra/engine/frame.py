"""Evaluating a term on a batch of examples: each subterm once for each tuple of its own variables."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from algebra.arrays.columns import Array, Column, as_column, has_gradient, is_numeric, is_tensor, item, join
from algebra.arrays.operators import OverdueError
from algebra.arrays.plain import as_value
from algebra.engine.batches import Batch, Cells
from algebra.engine.calls import source_of
from algebra.engine.corpus import Shape
from algebra.engine.ordering import best_of, nans
from algebra.engine.pins import Indexed, Nested, descend
from algebra.engine.rules.structures import Request
from algebra.engine.rules.values import predicate_values
from algebra.engine.sequences import apply_at, flattened, gathered, is_array, stacked
from algebra.errors import InputError, OperatorError
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.rules import predicate_of
from algebra.syntax.sequences import ITEM, elements_of
from algebra.syntax.sorts import Bool, Seq
from algebra.syntax.symbols import ListOf
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

_GATHERED = 1 << 23  # numbers handed to an operator at a time


class Frame(Domain[Indexed]):
    """The values of one shape's subterms on a batch. Each has a row for each of the cells of its own variables."""

    def __init__(self, batch: Batch, shape: Shape) -> None:
        self.batch, self.shape = batch, shape
        self._order = {variable: number for number, variable in enumerate(shape.searched)}
        self._cells: dict[tuple[Var, ...], Cells] = {}
        self._allowed: dict[Cells, np.ndarray | None] = {}
        self._values: dict[Term, Indexed] = {}
        self._derived: dict[Term, Indexed] = {}
        self._flat: dict[int, tuple[Column, Column]] = {}

    def cells(self, variables: tuple[Var, ...]) -> Cells:
        if variables not in self._cells:
            self._cells[variables] = Cells(self.batch, variables, self.shape.searched if self.batch.out_of_time else ())
        return self._cells[variables]

    def cells_of(self, term: Term) -> Cells:
        scope = () if isinstance(term, Const) else self.shape.scopes[term]  # a plan may bring a literal of its own
        return self.cells(tuple(sorted(scope, key=lambda v: self._order.setdefault(v, len(self._order)))))

    def allowed(self, cells: Cells) -> np.ndarray | None:
        """The cells that some grounding reaches, or None for all. An operator is never called on the others."""
        if cells not in self._allowed:
            self._allowed[cells] = self._find_allowed(cells)
        return self._allowed[cells]

    def _find_allowed(self, cells: Cells) -> np.ndarray | None:
        searched = [variable for variable in cells.variables if variable in self.shape.searched]
        if len(searched) < 2 or self.batch.grounding == "any" or self.batch.out_of_time:
            return None
        allowed = np.ones(len(cells), bool)
        for sort in dict.fromkeys(variable.sort for variable in searched):
            positions = [cells.positions[variable] for variable in searched if variable.sort == sort]
            repeats = np.zeros(len(cells), np.int16)
            for number, position in enumerate(positions[1:], start=1):
                repeats += np.logical_or.reduce([position == earlier for earlier in positions[:number]])
            if self.batch.grounding == "injective":
                allowed &= repeats == 0
            else:  # covering can spare as many repeats as it has more variables than objects
                count = self.batch.corpus.objects[sort].count[self.batch.rows][cells.owner]
                allowed &= repeats <= sum(variable.sort == sort for variable in self.shape.searched) - count
        return np.flatnonzero(allowed)

    def place(self, variable: Var, cells: Cells) -> np.ndarray:
        """The position of the variable's object in each cell."""
        if not self.batch.out_of_time or variable not in self.shape.searched:
            return cells.positions[variable]
        rank = [other for other in self.shape.searched if other.sort == variable.sort].index(variable)
        return np.minimum(rank, self.batch.corpus.objects[variable.sort].count[self.batch.rows][cells.owner] - 1)

    def at(self, term: Term, cells: Cells) -> Indexed:
        """The value of `term` in each of `cells`, which have all its variables."""
        if term not in self._values:
            self.extend(self._values, term, frugal=True)
        return self._widened(term, self._values[term], cells)

    def _widened(self, term: Term, value: Indexed, cells: Cells) -> Indexed:
        fewer = self.cells_of(term)
        return value if fewer is cells else value.at(fewer.find(cells))

    def interleaved(self, terms: Sequence[Term], cells: Cells, kept: np.ndarray) -> Indexed:
        """The values of some terms as one column: those of all terms in the first kept cell, then in the next."""
        if all(map(self._is_pinned, terms)):
            pins = [self.batch.corpus.pinned(term) for term in terms]  # type: ignore[arg-type]
            rows, first = self.batch.rows[cells.owner[kept]], pins[0]
            if isinstance(first, Nested) and all(
                isinstance(p, Nested) and p.levels[0] is first.levels[0] for p in pins
            ):
                paths = np.array([pin.path for pin in pins]).T  # type: ignore[union-attr]
                return Indexed(first.data, descend(first.levels, paths, rows[:, None]).ravel())
            values = [pin.at(rows) for pin in pins]
        else:
            values = [self.at(term, cells).at(kept) for term in terms]
        if len(values) == 1:
            return values[0]
        if all(value.data is values[0].data for value in values):
            return Indexed(values[0].data, np.stack([value.places() for value in values], axis=1).ravel())
        return Indexed(flattened(stacked(values, len(kept))))

    def request(self, cells: Cells, kept: np.ndarray) -> Request:
        """What the rules need to know of some cells."""
        positions = {variable: self.place(variable, cells)[kept] for variable in cells.variables}
        return Request(self.batch.corpus, self.batch.rows, cells.owner[kept], positions, self.call)

    def _derive(self, term: Term, cells: Cells) -> Indexed:
        """A predicate's value. All predicates over the same cells are found at once, from one grounding."""
        if term not in self._derived:
            atoms = [atom for atom in self.shape.scopes if predicate_of(atom) and self.cells_of(atom) is cells]
            allowed = self.allowed(cells)
            kept = np.arange(len(cells)) if allowed is None else allowed
            index = np.zeros(len(cells), np.int64)
            index[kept] = np.arange(len(kept))
            columns = predicate_values(self.batch.algebra, atoms, self.request(cells, kept))
            self._derived.update({atom: Indexed(column, index) for atom, column in zip(atoms, columns, strict=True)})
        return self._derived[term]

    def _is_pinned(self, term: Term) -> bool:
        return isinstance(term, Var) and not self.shape.scopes.get(term)

    def parts(self, term: Term) -> Sequence[Term]:
        """A list of pinned elements is gathered at once, and rules read their arguments themselves."""
        return () if predicate_of(term) or self._is_pinned_list(term) else term.args

    def _is_pinned_list(self, term: Term) -> bool:
        return isinstance(term.sort, Seq) and bool(elements_of(term)) and all(map(self._is_pinned, term.args))

    def constant(self, term: Const) -> Indexed:
        return Indexed(as_column([term.value]), np.zeros(len(self.cells_of(term)), np.int64))

    def variable(self, term: Var) -> Indexed:
        batch, cells = self.batch, self.cells_of(term)
        if not cells.variables:
            return batch.corpus.pinned(term).at(batch.rows)
        objects = batch.corpus.objects[term.sort]
        firsts = objects.start[batch.rows][cells.owner]
        return Indexed(objects.pool, objects.index[firsts + self.place(term, cells)])

    def apply(self, term: Apply, args: list[Indexed]) -> Indexed:
        cells = self.cells_of(term)
        if not len(cells):
            return Indexed(np.zeros(0, bool))
        if predicate_of(term):
            return self._derive(term, cells)
        if self._is_pinned_list(term):
            elements = self.interleaved(term.args, cells, np.arange(len(cells)))
            return Indexed(gathered(elements.data, elements.places().reshape(len(cells), -1)))
        args = [self._widened(part, value, cells) for part, value in zip(term.args, args, strict=True)]
        owner, allowed = cells.owner, self.allowed(cells)
        if allowed is None:
            return self._without_nan(term, self.call(term, args, owner), owner)
        index = np.zeros(len(cells), np.int64)
        index[allowed] = np.arange(len(allowed))
        owner = owner[allowed]
        return self._without_nan(term, self.call(term, [arg.at(allowed) for arg in args], owner), owner).at(index)

    def _without_nan(self, term: Term, value: Indexed, owner: np.ndarray) -> Indexed:
        """Further up, a `min` or a comparison would drop a NaN or keep it, as the order of its arguments falls."""
        if value.data.ndim > 1 or has_gradient(value.data):  # torch's minimum keeps a NaN
            return value
        if len(value.data) > len(owner) or nans(value.data).any():
            rows = self.batch.rows[owner[nans(value.gather())]]
            if len(rows):
                raise InputError(f"example {rows[0]}: a value of its term is NaN, at {term!r}")
        return value

    def call(self, term: Apply, args: Sequence[Indexed], owner: np.ndarray) -> Indexed:
        """The operator at the head of `term` on each row of `args`. `owner` gives each row's place in the batch."""
        if isinstance(term.symbol, ListOf):
            return Indexed(stacked(args, len(owner)))
        if term.symbol == ITEM and (element := self._element(*args)):
            return element
        source = source_of(self.batch.algebra, term)
        at_once = _GATHERED // max(sum(math.prod(arg.data.shape[1:]) for arg in args), 1)
        if len(owner) > at_once > 0 and not (source and len(args) == 1):  # wide values, such as vectors in pairs
            pieces = np.array_split(np.arange(len(owner)), -(-len(owner) // at_once))
            return Indexed(join([self.call(term, [a.at(rows) for a in args], owner[rows]).gather() for rows in pieces]))
        if source:
            return self.batch.calls(source, term.symbol, args, self.batch.starts[owner])
        operator, columns = self.batch.algebra.operator(term), [arg.gather() for arg in args]
        try:
            return Indexed(apply_at(term, operator, columns, len(owner)))
        except OverdueError:
            raise
        except OperatorError:
            if not operator.batched:
                for row in range(len(owner)):
                    try:
                        operator(*(as_value(item(c, row), arg.sort) for c, arg in zip(columns, term.args, strict=True)))
                    except OperatorError as error:
                        raise OperatorError(f"example {self.batch.rows[owner[row]]}: {error}") from error.__cause__
            raise

    def _element(self, sequences: Indexed, positions: Indexed) -> Indexed | None:
        """Indexing that copies nothing. None if the sequences are no array, or if some position is wrong."""
        data, position = sequences.data, positions.gather()
        if not is_array(data) or data.ndim < 2 or not is_numeric(position) or position.dtype.kind != "i":
            return None
        length = data.shape[1]
        if ((position < -length) | (position >= length)).any():
            return None
        if id(data) not in self._flat:
            flat = flattened(data)
            is_boxed = isinstance(flat, np.ndarray) and flat.dtype == object
            self._flat[id(data)] = data, as_column(flat.tolist()) if is_boxed and flat.ndim == 1 else flat
        return Indexed(self._flat[id(data)][1], sequences.places() * length + position % length)

    def quantified(self, term: Quantified, args: list[Indexed], known: Known[Indexed]) -> Indexed:
        cells = self.cells_of(term)
        if not len(cells):
            return Indexed(np.zeros(0, bool))
        inner = self.cells((*cells.variables, term.variable))
        body, counts = self._widened(term.args[0], args[0], inner), inner.counts[-1][cells.owner]
        opt = "max" if term.quantifier == "exists" else "min"
        column = body.gather()
        best = best_of(column, counts[counts > 0], opt, self.batch.rows[inner.owner])
        if counts.all():
            return body.at(best)
        vacuous: Array = np.array([opt == "min"])
        if is_tensor(column):
            vacuous = column.new_tensor([opt == "min"])
        elif term.sort != Bool:
            vacuous = np.array([opt == "min"], column.dtype if len(column) else int)
        index = np.full(len(cells), len(column))
        index[counts > 0] = best
        return Indexed(join([column, vacuous]) if len(column) else vacuous, index)
