"""Sorts: the types of terms."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

from algebra.errors import InputError, LimitError, SortError, brief

MAX_SORT_SIZE = 1 << 22


class Sort:
    """A named set of values.

    `Sort("N")` admits any Python value, and `Sort("Digit", range(10))` is finite. With `within=N`, a term of this
    sort may stand wherever one of sort `N` is expected.
    """

    __slots__ = ("_positions", "name", "values", "within")

    def __init__(self, name: str, values: Iterable[Hashable] | None = None, *, within: Sort | None = None) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"a sort's name is a non-empty string, not {brief(name)}")
        if within is not None and not isinstance(within, Sort):
            raise InputError(f"sort {name}: `within` is a Sort, not {brief(within)}")
        self.name = name
        self.within = within
        self.values: tuple[Any, ...] | None = None if values is None else _distinct_values(name, values)
        self._positions = {value: position for position, value in enumerate(self.values or ())}
        for wider in islice(self.lineage(), 1, None):
            for value in self.values or ():
                if value not in wider:
                    raise SortError(f"sort {name} is within {wider.name}, which lacks its value {brief(value)}")

    @property
    def finite(self) -> bool:
        return self.values is not None

    @property
    def carrier(self) -> tuple[Any, ...]:
        """The values of a sort that must be finite."""
        if self.values is None:
            raise SortError(f"sort {self.name} is not finite; list its values, as in Sort({self.name!r}, range(10))")
        return self.values

    def position(self, value: object) -> int:
        """Where `value` stands in the carrier."""
        if not self.finite or value not in self:
            raise SortError(f"{brief(value)} is not a value of sort {self.name}")
        return self._positions[value]

    def lineage(self) -> Iterator[Sort]:
        """This sort, then each wider one."""
        sort: Sort | None = self
        while sort is not None:
            yield sort
            sort = sort.within

    def fits(self, expected: Sort) -> bool:
        """Whether a term of this sort may stand where `expected` is asked for."""
        return self is expected or expected is ANY or expected in self.lineage()

    def __contains__(self, value: object) -> bool:
        return self.values is None or (isinstance(value, Hashable) and value in self._positions)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Sort)
            and (self.name, self.values, self.within) == (other.name, other.values, other.within)
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> Any:
        return "ANY" if self is ANY else (_rebuild, (self.name, self.values, self.within))

    def __repr__(self) -> str:
        return self.name


def _rebuild(name: str, values: tuple[Any, ...] | None, within: Sort | None) -> Sort:
    return Sort(name, values, within=within)


def _distinct_values(name: str, values: Iterable[Hashable]) -> tuple[Any, ...]:
    try:
        listed = tuple(islice(values.tolist() if hasattr(values, "tolist") else values, MAX_SORT_SIZE + 1))
        distinct = len(set(listed))
    except TypeError as error:
        raise InputError(f"sort {name}: its values must be a collection of hashable values ({error})") from None
    if len(listed) > MAX_SORT_SIZE:
        raise LimitError(f"sort {name} has more than {MAX_SORT_SIZE:,} values; declare it without listing them")
    if not listed or distinct < len(listed):
        raise InputError(f"sort {name} lists {'a value twice' if listed else 'no value'}")
    return listed


ANY = Sort("any sort")
Truth = Sort("Truth")
Bool = Sort("Bool", (False, True), within=Truth)
