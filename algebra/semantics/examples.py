"""Examples, one at a time or as columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from algebra.arrays.columns import (
    Column,
    as_column,
    dataset_length,
    item,
    items,
    join,
    python_value,
    reshaped,
    stacking_key,
    take,
)
from algebra.arrays.records import Records
from algebra.arrays.streams import Stream, column_of_items, is_on_disk
from algebra.errors import InputError, brief
from algebra.syntax.sorts import Seq, Sort
from algebra.syntax.terms import Term, Var
from algebra.typing import ColumnLike, Indexable, IntArray, Value


@dataclass(frozen=True, eq=False)
class Example:
    """A term, the values of its pinned variables, and the objects among which its other variables are grounded.

    Args:
        term: The term.
        objects: For each sort that is searched or quantified over, a list of its objects.
        pin: The value of each variable that is known.

    >>> x, y = Var("x", Sort("N")), Var("y", Sort("N"))
    >>> Example(x < y, objects={x.sort: [1, 5]}, pin={y: 3}).searched
    (x,)
    """

    term: Term
    objects: Mapping[Sort, Sequence[Value]] = field(default_factory=dict)
    pin: Mapping[Var, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_parts(self.term, self.pin, self.objects)

    @property
    def searched(self) -> tuple[Var, ...]:
        """The free variables that are not pinned, in order of first occurrence."""
        return tuple(variable for variable in self.term.variables if variable not in self.pin)


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one sort for many examples: example i has `pool[index[start[i] : start[i] + count[i]]]`.

    With `Objects.of(pool, members)`, examples share a pool, and a network runs once on an object that several use.

    Attributes:
        pool: The objects of all examples, `[objects, ...]`.
        index: Rows of the pool, example after example.
        start: `[N]`: where each example's rows begin in `index`.
        count: `[N]`: how many objects each example has.

    >>> Objects.of(["a", "b", "c"], [[0, 1], [1, 2]]).members(1)
    ['b', 'c']
    """

    pool: Column
    index: np.ndarray
    start: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, pool: ColumnLike, members: Iterable[Sequence[int]]) -> Objects:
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
    def listed(
        cls, objects: Value, of: Var | None = None, numbers: IntArray | None = None, *, inner: bool = False
    ) -> Objects:
        """From an array `[N, n, ...]`, or from one collection for each example.

        Args:
            objects: The array or the collections.
            of: The sequence variable whose values these are, if any. A string is then a sequence of characters.
            numbers: The number of each example, for messages.
            inner: Whether the rows are elements of a sequence rather than examples.
        """
        if isinstance(objects, Objects):
            return objects
        if isinstance(objects, Mapping | Records):
            fields = (objects if isinstance(objects, Records) else Records(objects)).fields
            parts = {name: cls.listed(values, of, numbers) for name, values in fields.items()}
            return replace(next(iter(parts.values())), pool=Records({name: p.pool for name, p in parts.items()}))
        if getattr(objects, "ndim", 0) >= 2:
            count, pool = np.full(len(objects), objects.shape[1]), _elements(objects)
        else:
            rows = objects.tolist() if isinstance(objects, np.ndarray) else list(objects)
            for number, row in enumerate(rows):
                if not _is_collection(row) and not (of is not None and isinstance(row, str)):
                    place = "an element" if inner else f"example {number if numbers is None else numbers[number]}"
                    what = "its objects are" if of is None else f"{of} has sort {of.sort}, which needs"
                    raise InputError(f"{place}: {what} a list, not {brief(row)}")
            count, pool = np.fromiter(map(len, rows), np.int64, len(rows)), as_column(_end_to_end(rows))
        return cls(as_column(pool), np.arange(len(pool)), count.cumsum() - count, count)

    def __len__(self) -> int:
        return len(self.count)

    def select(self, rows: np.ndarray) -> Objects:
        """The objects of the examples with these numbers. The pool is shared."""
        return Objects(self.pool, self.index, self.start[rows], self.count[rows])

    def members(self, row: int) -> list[Value]:
        """The objects of one example."""
        return items(take(self.pool, self.index[self.start[row] : self.start[row] + self.count[row]]))


ObjectsLike: TypeAlias = ColumnLike | Mapping[str, ColumnLike] | Objects
"""What a user gives for one variable or one sort of `Examples`."""


class Examples:
    """Many examples of one term, held as columns so that no Python runs for each.

    Args:
        term: The term of every example.
        pin: For each pinned variable a list, array, tensor or `Dataset` with a row for each example, or a dict of such
            arrays, as a tokenizer gives. A variable of a `Seq` sort takes what `objects` takes.
        objects: For each sort that is searched or quantified over, an array `[N, n, ...]`, a list of N lists of any
            lengths, or an `Objects`.

    >>> from algebra import Algebra, Seq, Sort, Task, Var, equal, sum_of
    >>> xs, total = Var("xs", Seq(Sort("N"))), Var("total", Sort("N"))
    >>> Task(Algebra()).value(Examples(equal(sum_of(xs), total), {xs: [[1, 2], [3]], total: [3, 4]}))
    0.5
    """

    def __init__(
        self,
        term: Term,
        pin: Mapping[Var, ObjectsLike] | None = None,
        objects: Mapping[Sort, ObjectsLike] | None = None,
    ) -> None:
        pin, objects = {} if pin is None else pin, {} if objects is None else objects
        _check_parts(term, pin, objects)
        for variable, values in pin.items():
            _check_collection(f"the column of {variable}", values)
            if isinstance(values, Objects) and not isinstance(variable.sort, Seq):
                raise InputError(f"`Objects` gives several values for each example, but {variable} is no sequence")
        self.term = term
        # Each is a `Column` of the kind that was given, or `Objects`.
        self.pin: dict[Var, Any] = {variable: _column(variable, values) for variable, values in pin.items()}
        self.objects = {sort: Objects.listed(values) for sort, values in objects.items()}
        columns: list[tuple[Var | Sort, Sized]] = [*self.pin.items(), *self.objects.items()]
        lengths = {len(column): name for name, column in columns}
        if len(lengths) != 1:
            found = " and ".join(f"{name} has {length}" for length, name in lengths.items())
            raise InputError(f"the columns differ in length: {found}" if lengths else "Examples needs a column")
        (self._length,) = lengths

    @classmethod
    def from_dataset(cls, term: Term, dataset: Indexable, variables: Sequence[Var]) -> Examples:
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
        pin = {
            v: column.members(row) if isinstance(column, Objects) else item(column, row)
            for v, column in self.pin.items()
        }
        return Example(self.term, objects, pin)

    def __iter__(self) -> Iterator[Example]:
        return (self[row] for row in range(len(self)))

    def select(self, rows: slice | Sequence[int] | np.ndarray) -> Examples:
        """The examples at `rows`: a slice, row numbers or a mask."""
        numbers = np.arange(len(self))[rows]
        pin = {variable: _selected(column, numbers) for variable, column in self.pin.items()}
        return Examples(self.term, pin, {sort: objects.select(numbers) for sort, objects in self.objects.items()})

    def __repr__(self) -> str:
        return f"Examples({len(self):,} of {self.term!r})"


Data = Example | Examples | Iterable[Example | Examples]


def parts(data: Data) -> list[Example | Examples]:
    """Whatever a user may pass as examples, as a list."""
    listed: list[Value] = (
        [data] if isinstance(data, Example | Examples | Term) or not isinstance(data, Iterable) else list(data)
    )
    for number, part in enumerate(listed):
        if not isinstance(part, Example | Examples):
            raise InputError(f"item {number} of the examples is {brief(part)}, not an Example or Examples")
    if not any(isinstance(part, Example) or len(part) for part in listed):
        raise InputError("there are no examples")
    return listed


def one_by_one(data: Data) -> Iterator[Example]:
    """The examples one at a time, in order."""
    for part in parts(data):
        yield from [part] if isinstance(part, Example) else part


def _check_parts(term: Term, pin: Mapping[Var, Value], objects: Mapping[Sort, object]) -> None:
    if not isinstance(term, Term):
        hints = {bool: "write equal(a, b) for a == b", str: "read text with Algebra.parse"}
        hint = hints.get(type(term), "apply a symbol to variables, and give their columns, as in f(x), {x: column}")
        raise InputError(f"an example's term is a Term, not {brief(term)}; {hint}")
    for name, given, kind, kinds in (("pin", pin, Var, "variables"), ("objects", objects, Sort, "sorts")):
        if hasattr(given, "columns"):
            raise InputError(f'`{name}` is a dict, not a data frame; name each column, as in {{x: frame["x"]}}')
        wrong = [key for key in given if not isinstance(key, kind)] if isinstance(given, Mapping) else [given]
        if wrong:
            swapped = "; give `pin=` and `objects=` by name" if isinstance(wrong[0], Var | Sort) else ""
            raise InputError(f"`{name}` is a dict whose keys are {kinds}, not {brief(wrong[0])}{swapped}")
    for sort, values in objects.items():
        _check_collection(f"the objects of sort {sort}", values)


def _is_collection(values: Value) -> bool:
    return (
        not isinstance(values, str | Mapping | Term) and hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0
    )


def _check_collection(what: str, values: Value) -> None:
    has_columns = isinstance(values, Mapping) and all(isinstance(name, str) for name in values)
    if not _is_collection(values) and not (has_columns and all(map(_is_collection, values.values()))):
        raise InputError(f"{what} must be a list, an array or a dict of such, not {brief(values)}")


def _column(variable: Var, values: Value) -> Column | Objects:
    if isinstance(values, Mapping):
        values = Records(values)
    if isinstance(values, Objects) or (isinstance(values, Records) and isinstance(variable.sort, Seq)):
        return Objects.listed(values, variable)
    return as_column(values)


def _selected(column: Column | Objects, rows: np.ndarray) -> Column | Objects:
    if isinstance(column, Objects):
        return column.select(rows)
    return Stream.rows_of(column, rows) if column.ndim > 1 and is_on_disk(column) else take(column, rows)


def _elements(array: Column) -> Column:
    """An array `[N, n, ...]` as `[N * n, ...]`. A stream stays one."""
    count, length = array.shape[:2]
    if not isinstance(array, Stream):
        return reshaped(array, count * length, *array.shape[2:])
    if array.ndim == 2 or not length:  # single numbers are small
        return _elements(array[:])

    def read(places: np.ndarray) -> np.ndarray:
        rows, inverse = np.unique(places // length, return_inverse=True)
        return array[rows][inverse, places % length]

    return Stream(count * length, read)


def _end_to_end(rows: list[Value]) -> Column | list[Value]:
    """The elements of all rows. Arrays of one kind are joined whole, with no Python for each element."""
    filled = [row for row in rows if len(row)]
    if len(set(map(type, filled))) == 1 and hasattr(filled[0], "reshape") and len(set(map(stacking_key, filled))) == 1:
        return join(filled)
    return [single_value(value) for row in filled for value in row]


def single_value(value: Value) -> Value:
    """A numpy number, or an array or tensor without axes, as a Python value. Anything else stays as it is."""
    if isinstance(value, np.generic):
        return python_value(value)
    return value.item() if getattr(value, "shape", None) == () and not getattr(value, "requires_grad", False) else value
