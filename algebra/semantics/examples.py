"""Examples, one at a time or as columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from algebra.arrays.columns import (
    Column,
    as_column,
    dataset_length,
    item,
    take,
)
from algebra.arrays.records import Records
from algebra.arrays.streams import Stream, column_of_items, is_on_disk
from algebra.errors import InputError, brief
from algebra.semantics.objects import Objects, is_collection
from algebra.syntax.sorts import Seq, Sort
from algebra.syntax.terms import Term, Var
from algebra.typing import ColumnLike, Indexable, Value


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


def _check_collection(what: str, values: Value) -> None:
    has_columns = isinstance(values, Mapping) and all(isinstance(name, str) for name in values)
    if not is_collection(values) and not (has_columns and all(map(is_collection, values.values()))):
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
