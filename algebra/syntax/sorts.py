"""Sorts: the types of terms."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral, Real

from algebra.errors import InputError, LimitError, SortError, brief
from algebra.runtime.fingerprints import fingerprint
from algebra.typing import Value

MAX_SORT_SIZE = 1 << 22
_ROUNDING = 1e-6  # by so much, a degree of truth in single precision may miss its range


class Sort:
    """A named set of values.

    `Sort("N")` admits any Python value, and `Sort("Digit", range(10))` is finite.

    Args:
        name: Any non-empty text.
        values: The distinct, hashable values of a finite sort.
        within: A wider sort. A term of this sort may stand wherever one of that sort is expected.
        type: From which values to draw when a law over an infinite sort is checked: an annotation such as `int`,
            `laws.between(...)`, or a Hypothesis strategy.

    >>> Digit = Sort("Digit", range(10))
    >>> 7 in Digit, Digit.fits(Sort("N"))
    (True, False)
    """

    __slots__ = ("_digest", "_positions", "graded", "name", "type", "values", "within")

    def __init__(
        self, name: str, values: Iterable[Hashable] | None = None, *, within: Sort | None = None, type: object = None
    ) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"a sort's name is a non-empty string, not {brief(name)}")
        if within is not None and not isinstance(within, Sort):
            raise InputError(f"sort {name}: `within` is a Sort, not {brief(within)}")
        if values is not None and type is not None:
            raise InputError(f"sort {name} lists its values, so it takes no `type`")
        self.name = name
        self._digest: str | None = None
        self.type = type
        self.within = within
        self.values: tuple[Value, ...] | None = None if values is None else _distinct_values(name, values)
        self.graded: bool = values is None and (within.graded if within else name == "Truth")  # from 0 to 1
        self._positions = {value: position for position, value in enumerate(self.values or ())}
        for wider in islice(self.lineage(), 1, None):
            for value in self.values or ():
                if value not in wider:
                    raise SortError(f"sort {name} is within {wider.name}, which lacks its value {brief(value)}")

    @property
    def finite(self) -> bool:
        """Whether its values are listed."""
        return self.values is not None

    @property
    def carrier(self) -> tuple[Value, ...]:
        """The values of a sort that must be finite."""
        if self.values is None:
            raise SortError(f"sort {self.name} is not finite; list its values, as in Sort({self.name!r}, range(10))")
        return self.values

    @property
    def depth(self) -> int:
        """How many `Seq`s it has, one inside another. It is 0 for a sort of single values."""
        return 0

    @property
    def innermost(self) -> Sort:
        """The sort of the single values inside all its `Seq`s. For any other sort it is that sort itself."""
        return self

    @property
    def declared_types(self) -> tuple[object, ...]:
        """Each `type` that bears on this sort. Equality ignores them, but a variable must not lose them."""
        return (self.type, *(self.within.declared_types if self.within else ()))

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
        if self is NUMBER and not isinstance(expected, Seq):  # a number needs no check where no values are excluded
            return not any(sort.finite or sort == Truth for sort in expected.lineage())
        return self is expected or expected is ANY or expected is NUMBER or expected in self.lineage()

    def __contains__(self, value: object) -> bool:
        if self.graded and isinstance(value, Real):
            return not outside_truth(value)
        return self.values is None or (isinstance(value, Hashable) and value in self._positions)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Sort)
            and (self.name, self.values, self.within) == (other.name, other.values, other.within)
            and self._values_digest() == other._values_digest()
        )

    def _values_digest(self) -> str:
        """A digest that tells apart equal values, such as 1 and 1.0, on which an operator may act differently."""
        if self._digest is None:
            are_plain = {int, str}.issuperset(map(type, self.values or ()))
            self._digest = "" if are_plain else fingerprint(self.values)
        return self._digest

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> str | tuple[object, ...]:
        if self is ANY or self is NUMBER:
            return "ANY" if self is ANY else "NUMBER"
        return _rebuild, (self.name, self.values, self.within, self.type)

    def __repr__(self) -> str:
        return self.name


class Seq(Sort):
    """The sort of sequences. An operator gets such a value as a Python list.

    Args:
        element: The sort of the elements, which may be a `Seq` too.
        length: The number of elements, or None for any number.

    >>> Digit = Sort("Digit", range(10))
    >>> [3, 1] in Seq(Digit), Seq(Digit, 9).fits(Seq(Digit))
    (True, True)
    """

    __slots__ = ("element", "length")

    def __init__(self, element: Sort, length: int | None = None) -> None:
        if not isinstance(element, Sort):
            raise InputError(f"Seq takes the Sort of its elements, not {brief(element)}")
        if length is not None and (not isinstance(length, Integral) or isinstance(length, bool) or length < 0):
            raise InputError(f"the length of a Seq is a whole number or None, not {brief(length)}")
        self.element = element
        self.length = None if length is None else int(length)
        super().__init__(f"Seq({element})" if length is None else f"Seq({element}, {length})")

    @property
    def depth(self) -> int:
        return 1 + self.element.depth

    @property
    def innermost(self) -> Sort:
        return self.element.innermost

    @property
    def declared_types(self) -> tuple[object, ...]:
        return self.element.declared_types

    @property
    def carrier(self) -> tuple[Value, ...]:
        raise SortError(f"the values of sort {self.name} are sequences, which cannot be listed here")

    def fits(self, expected: Sort) -> bool:
        if not isinstance(expected, Seq):
            return expected is ANY
        return expected.length in (None, self.length) and (self.length == 0 or self.element.fits(expected.element))

    def __contains__(self, value: Value) -> bool:
        if not isinstance(value, list | tuple | range | str) and getattr(value, "ndim", 0) == 0:
            return False
        if self.length not in (None, len(value)):
            return False
        if not (self.element.finite or self.element.graded or isinstance(self.element, Seq)):
            return True
        return all(element in self.element for element in (value.tolist() if hasattr(value, "tolist") else value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Seq) and (self.element, self.length) == (other.element, other.length)

    __hash__ = Sort.__hash__

    def __reduce__(self) -> str | tuple[object, ...]:
        return Seq, (self.element, self.length)


def outside_truth(numbers: Value) -> Value:
    """Whether a number, or each of an array, is below 0 or above 1."""
    return (numbers < -_ROUNDING) | (numbers > 1 + _ROUNDING)


def common_sort(sorts: Sequence[Sort]) -> Sort:
    """The narrowest sort that holds the values of all of `sorts`; `ANY` if there is none."""
    distinct = list(dict.fromkeys(sorts))
    if len(distinct) < 2:
        return distinct[0] if distinct else ANY
    sequences = [sort for sort in distinct if isinstance(sort, Seq)]
    if len(sequences) == len(distinct):
        lengths = {sort.length for sort in sequences}
        element = common_sort([sort.element for sort in sequences if sort.length != 0])
        return Seq(element, lengths.pop() if len(lengths) == 1 else None)
    if NUMBER in distinct and not sequences:
        return NUMBER
    return next((wider for wider in distinct[0].lineage() if all(sort.fits(wider) for sort in distinct)), ANY)


def comparable(left: Sort, right: Sort) -> bool:
    """Whether it makes sense to compare values of two sorts."""
    if isinstance(left, Seq) and isinstance(right, Seq):
        return 0 in (left.length, right.length) or comparable(left.element, right.element)
    return ANY in (left, right) or common_sort([left, right]) is not ANY


def _rebuild(name: str, values: tuple[Value, ...] | None, within: Sort | None, annotation: object) -> Sort:
    return Sort(name, values, within=within, type=annotation)


def _distinct_values(name: str, values: Iterable[Hashable]) -> tuple[Value, ...]:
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
NUMBER = Sort("number")  # of the results of arithmetic on terms
Truth = Sort("Truth")
"""The sort of degrees of truth, from 0 to 1. Any other number from an operator or in the data is an error.

>>> 0.5 in Truth, 2 in Truth
(True, False)
"""
Bool = Sort("Bool", (False, True), within=Truth)
"""The sort of False and True. It is within `Truth`.

>>> Bool.values, Bool.fits(Truth)
((False, True), True)
"""
