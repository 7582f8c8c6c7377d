"""Examples, one at a time or as columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algebra.arrays.columns import Column, as_column, dataset_length, item, items, take
from algebra.arrays.streams import Stream, column_of_items, is_on_disk
from algebra.errors import InputError, brief
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Quantified, Term, Var


@dataclass(frozen=True, eq=False)
class Example:
    """A term, the values of its pinned variables, and the objects among which its other variables are grounded."""

    term: Term
    objects: Mapping[Sort, Sequence[Any]] = field(default_factory=dict)
    pin: Mapping[Var, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_parts(self.term, self.pin, self.objects)

    @property
    def searched(self) -> tuple[Var, ...]:
        return tuple(variable for variable in self.term.variables if variable not in self.pin)


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one sort for many examples: example i has `pool[index[start[i] : start[i] + count[i]]]`.

    With `Objects.of(pool, members)`, examples share a pool, and a network runs once on an object that several use.
    """

    pool: Column
    index: np.ndarray
    start: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, pool: Any, members: Iterable[Sequence[int]]) -> Objects:
        """Example i has the rows `members[i]` of `pool`."""
        pool, rows = as_column(pool), list(members)
        count = np.fromiter(map(len, rows), np.int64, len(rows))
        index = np.array([member for row in rows for member in row])
        if index.size and index.dtype.kind not in "iu":
            raise InputError("the members of an example are whole row numbers of the pool")
        outside = np.flatnonzero((index < 0) | (index >= len(pool)))
        if outside.size:
            example = np.searchsorted(count.cumsum(), outside[0], side="right")
            raise InputError(f"example {example}: there is no object {index[outside[0]]} among {len(pool)}")
        return cls(pool, index.astype(np.int64), count.cumsum() - count, count)

    @classmethod
    def listed(cls, objects: Any) -> Objects:
        """From an array `[N, n, ...]`, or from one collection for each example."""
        if getattr(objects, "ndim", 0) >= 2:
            count = np.full(len(objects), objects.shape[1])
            pool = objects.reshape(len(objects) * objects.shape[1], *objects.shape[2:])
        else:
            for number, row in enumerate(objects):
                if isinstance(row, str) or not hasattr(row, "__len__"):
                    raise InputError(f"example {number}: its objects are a list, not {brief(row)}")
            count = np.fromiter(map(len, objects), np.int64, len(objects))
            pool = [value for row in objects for value in row]
        return cls(as_column(pool), np.arange(len(pool)), count.cumsum() - count, count)

    def __len__(self) -> int:
        return len(self.count)

    def select(self, rows: np.ndarray) -> Objects:
        return Objects(self.pool, self.index, self.start[rows], self.count[rows])

    def members(self, row: int) -> list[Any]:
        return items(take(self.pool, self.index[self.start[row] : self.start[row] + self.count[row]]))


class Examples:
    """Many examples of one term, held as columns so that no Python runs for each.

    `pin` gives each pinned variable a list, array, tensor or `Dataset` with a row for each example. `objects` gives
    each searched sort an array `[N, n, ...]`, a list of N lists of any lengths, or an `Objects`.
    """

    def __init__(self, term: Term, pin: Mapping[Var, Any] | None = None, objects: Mapping[Sort, Any] | None = None):
        pin, objects = {} if pin is None else pin, {} if objects is None else objects
        _check_parts(term, pin, objects)
        for variable, values in pin.items():
            _check_collection(f"the column of {variable}", values)
        self.term = term
        self.pin: dict[Var, Column] = {variable: as_column(values) for variable, values in pin.items()}
        self.objects = {sort: v if isinstance(v, Objects) else Objects.listed(v) for sort, v in objects.items()}
        lengths = {len(column): name for name, column in (*self.pin.items(), *self.objects.items())}
        if len(lengths) != 1:
            found = " and ".join(f"{name} has {length}" for length, name in lengths.items())
            raise InputError(f"the columns differ in length: {found}" if lengths else "Examples needs a column")
        (self._length,) = lengths

    @classmethod
    def from_dataset(cls, term: Term, dataset: Any, variables: Sequence[Var]) -> Examples:
        """Each item of a torch `Dataset` has a value for each of `variables`. Arrays are read as batches need them."""
        length = dataset_length(dataset)
        if length and (not isinstance(first := dataset[0], tuple | list) or len(first) != len(variables)):
            raise InputError(f"each item of the dataset must be a tuple of {len(variables)}, one for each variable")
        fields = {v: lambda row, place=place: dataset[row][place] for place, v in enumerate(variables)}
        return cls(term, {variable: column_of_items(length, field) for variable, field in fields.items()})

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, row: int) -> Example:
        row = range(len(self))[row]
        objects = {sort: objects.members(row) for sort, objects in self.objects.items()}
        return Example(self.term, objects, {variable: item(column, row) for variable, column in self.pin.items()})

    def __iter__(self) -> Iterator[Example]:
        return (self[row] for row in range(len(self)))

    def select(self, rows: Any) -> Examples:
        """The examples at `rows`: a slice, row numbers or a mask."""
        numbers = np.arange(len(self))[rows]
        pin = {
            variable: (Stream.rows_of if column.ndim > 1 and is_on_disk(column) else take)(column, numbers)
            for variable, column in self.pin.items()
        }
        return Examples(self.term, pin, {sort: objects.select(numbers) for sort, objects in self.objects.items()})

    def __repr__(self) -> str:
        return f"Examples({len(self):,} of {self.term!r})"


Data = Example | Examples | Iterable[Example | Examples]


def parts(data: Data) -> list[Example | Examples]:
    """Whatever a user may pass as examples, as a list."""
    listed = [data] if isinstance(data, Example | Examples | Term) or not isinstance(data, Iterable) else list(data)
    for number, part in enumerate(listed):
        if not isinstance(part, Example | Examples):
            raise InputError(f"item {number} of the examples is {brief(part)}, not an Example or Examples")
    if not any(isinstance(part, Example) or len(part) for part in listed):
        raise InputError("there are no examples")
    return listed


def each(data: Data) -> Iterator[Example]:
    """The examples one at a time, in order."""
    for part in parts(data):
        yield from [part] if isinstance(part, Example) else part


def _check_parts(term: Term, pin: Mapping[Var, Any], objects: Mapping[Sort, Any]) -> None:
    if not isinstance(term, Term):
        hint = "write equal(a, b) for a == b" if isinstance(term, bool) else "read text with Algebra.parse"
        raise InputError(f"an example's term is a Term, not {brief(term)}; {hint}")
    for name, given, kind, kinds in (("pin", pin, Var, "variables"), ("objects", objects, Sort, "sorts")):
        for wrong in [key for key in given if not isinstance(key, kind)] if isinstance(given, Mapping) else [given]:
            swapped = "; give `pin=` and `objects=` by name" * isinstance(wrong, Var | Sort)
            if hasattr(wrong, "columns"):
                raise InputError(f'`{name}` is a dict, not a data frame; name each column, as in {{x: frame["x"]}}')
            raise InputError(f"`{name}` is a dict whose keys are {kinds}, not {brief(wrong)}{swapped}")
    for sort, values in objects.items():
        _check_collection(f"the objects of sort {sort}", values)


def _check_collection(what: str, values: Any) -> None:
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{what} must be a list or an array, not {brief(values)}")


def quantified_variables(term: Term) -> set[Var]:
    return {subterm.variable for subterm in term.subterms() if isinstance(subterm, Quantified)}
