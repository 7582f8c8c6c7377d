"""Sharing groundings among examples that differ only in what the networks see."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from algebra.arrays.columns import item
from algebra.arrays.keys import value_key
from algebra.arrays.plain import as_value
from algebra.engine.corpus import Corpus, groups
from algebra.engine.instances import instances_of
from algebra.engine.pins import Indexed, Member
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.partial import Reduced
from algebra.engine.rules.store import Store
from algebra.errors import InputError, LimitError
from algebra.semantics.algebra import Algebra
from algebra.syntax.functions import quantified_variables
from algebra.syntax.rules import object_sorts
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Apply, Term, Var
from algebra.syntax.unrolling import Element
from algebra.typing import Value

T = TypeVar("T")


class Request(NamedTuple):
    """Where the value of a term is wanted.

    Attributes:
        corpus: The examples.
        rows: The example at each place of the batch.
        owner: For each cell, its place in the batch, in rising order.
        positions: For each variable that is searched or quantified outside, its object in each cell.
        call: Applies a term's operator to columns, whose rows belong to the given places.
    """

    corpus: Corpus
    rows: np.ndarray
    owner: np.ndarray
    positions: Mapping[Var, np.ndarray]
    call: Callable[[Apply, Sequence[Indexed], np.ndarray], Indexed]


class Row:
    """One example of a corpus as `Data`. It notes which variables and which sorts' objects are read."""

    def __init__(self, corpus: Corpus, row: int) -> None:
        self.corpus, self.row = corpus, row
        self.read: dict[Var | Sort, None] = {}
        self._members: dict[Sort, list[Member]] = {}

    def value(self, variable: Var) -> Value:
        self.read[origin_of(variable)] = None
        value = self.corpus.pinned(variable).at(np.array([self.row]))
        return as_value(item(value.data, int(value.places()[0])), variable.sort)

    def members(self, sort: Sort) -> list[Member]:
        if sort not in self._members:
            objects, firsts = self.corpus.objects[sort], dict[int, int]()
            places = objects.index[objects.start[self.row] :][: objects.count[self.row]]
            hashes = instances_of(self.corpus).of(Indexed(objects.pool, places)).tolist()
            self._members[sort] = [Member(sort, firsts.setdefault(key, n)) for n, key in enumerate(hashes)]
        return self._members[sort]


def origin_of(variable: Var) -> Var | Sort:
    """The column that a variable's value is in: that of a sequence, of a sort's objects, or its own."""
    return (
        variable.root if isinstance(variable, Element) else variable.sort if isinstance(variable, Member) else variable
    )


class Structures(Generic[T]):
    """The groundings of one term.

    Args:
        algebra: The instance.
        term: A term with predicates.
        finish: Makes what is kept of a grounding, from the term's partial value in each cell of the example.
    """

    def __init__(self, algebra: Algebra, term: Term, finish: Callable[[Goals, list[Reduced]], T]) -> None:
        self.algebra, self.term, self.finish = algebra, term, finish
        self._sorts = list({*object_sorts(algebra.program, term), *(v.sort for v in quantified_variables(term))})
        self._read: dict[Var | Sort, None] = {}  # all that any grounding has read
        self._by_key: dict[Hashable, T] = {}
        self._by_row: WeakKeyDictionary[Corpus, dict[Hashable, T]] = WeakKeyDictionary()
        self._results: dict[Hashable, Value] = {}

    def of(self, request: Request) -> list[tuple[T, np.ndarray]]:
        """Each structure among the examples, with their cells as `[examples, cells of each]`."""
        by_row = self._by_row.setdefault(request.corpus, {})
        _, firsts, counts = np.unique(request.owner, return_index=True, return_counts=True)
        table = np.array(list(request.positions.values()), np.int64).reshape(-1, len(request.owner)).T
        found = []
        for row, first, count in zip(
            request.rows[request.owner[firsts]].tolist(), firsts.tolist(), counts.tolist(), strict=True
        ):
            cells = table[first : first + count]
            if (key := (row, cells.tobytes())) not in by_row:
                by_row[key] = self.of_row(Row(request.corpus, row), list(request.positions), cells)
            found.append(by_row[key])
        numbers: dict[int, int] = {}
        codes = np.array([numbers.setdefault(id(structure), len(numbers)) for structure in found])
        return [(found[alike[0]], firsts[alike, None] + np.arange(counts[alike[0]])) for _, alike in groups(codes)]

    def of_row(self, row: Row, variables: list[Var], cells: np.ndarray) -> T:
        """The structure of one example. `cells` has the position of each variable's object in each cell."""
        try:
            return self._structure(row, variables, cells)
        except (InputError, LimitError) as error:
            raise type(error)(f"example {row.row}: {error}") from error.__cause__

    def _structure(self, row: Row, variables: list[Var], cells: np.ndarray) -> T:
        key = self._key(row, variables, cells)
        if key in self._by_key:
            return self._by_key[key]
        goals = Goals(Store(self.algebra, row, self._results))
        assignments = [{v: Member(v.sort, n) for v, n in zip(variables, cell, strict=True)} for cell in cells.tolist()]
        structure = self.finish(goals, [goals.value(self.term, assignment) for assignment in assignments])
        if not row.read.keys() <= self._read.keys():
            self._read.update(row.read)
            self._by_key.clear()
            key = self._key(row, variables, cells)
        self._by_key[key] = structure
        return structure

    def _key(self, row: Row, variables: list[Var], cells: np.ndarray) -> Hashable:
        pinned = [v for v in self.term.variables if v not in variables and origin_of(v) in self._read]
        objects = [row.corpus.objects[sort].members(row.row) for sort in self._read if isinstance(sort, Sort)]
        members = [tuple(row.members(sort)) for sort in {*self._sorts, *(v.sort for v in variables)}]
        return cells.tobytes(), *members, value_key([row.value(variable) for variable in pinned]), value_key(objects)
