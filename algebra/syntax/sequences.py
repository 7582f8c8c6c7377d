"""Terms over sequences: indexing, slices, and the built-in functions of a whole sequence."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from algebra.errors import SortError, brief
from algebra.syntax.connectives import equal
from algebra.syntax.functions import each
from algebra.syntax.notation import MEANINGS, implements
from algebra.syntax.sorts import ANY, NUMBER, Bool, Seq, Sort, Truth, common_sort
from algebra.syntax.symbols import BuiltIn, ListOf, as_term, built_in, list_of, refuse_python_bools
from algebra.syntax.terms import Apply, Const, Term, TermLike


class Item(BuiltIn):
    """`sequence[position]`."""

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        return NUMBER if position else Seq(ANY)

    def sort_of(self, args: Sequence[Term]) -> Sort:
        sort, position = _sequence_sort(args[0]), args[1]
        if isinstance(position, Const):
            if type(position.value) is not int:
                raise SortError(f"a position in {args[0]!r} is a whole number, not {position!r}")
            if sort.length is not None and not -sort.length <= position.value < sort.length:
                raise SortError(f"{args[0]!r} has {sort.length} elements, so it has none at position {position!r}")
        return sort.element


@dataclass(frozen=True, repr=False)
class Slice(BuiltIn):
    """`sequence[start:stop:step]`."""

    bounds: tuple[int | None, int | None, int | None]

    def __hash__(self) -> int:
        return hash(self.bounds)

    def sort_of(self, args: Sequence[Term]) -> Sort:
        sort = _sequence_sort(args[0])
        return Seq(sort.element, None if sort.length is None else len(range(sort.length)[slice(*self.bounds)]))


class Concatenation(BuiltIn):
    """`left + right` on two sequences."""

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        other = siblings[1 - position]
        return Seq(_sequence_sort(other).element if isinstance(other, Term) else ANY)

    def sort_of(self, args: Sequence[Term]) -> Sort:
        left, right = map(_sequence_sort, args)
        length = None if left.length is None or right.length is None else left.length + right.length
        return Seq(common_sort([sort.element for sort in (left, right) if sort.length != 0]), length)


class Aggregate(BuiltIn):
    """A built-in function of one sequence. It takes a sequence term, a list of terms, or the terms one by one."""

    def __call__(self, *args: TermLike) -> Apply:
        if len(args) == 1 and isinstance(args[0], Term):
            return Apply(self, args[0])
        elements = list(args[0] if len(args) == 1 and isinstance(args[0], Iterator | list | tuple) else args)
        refuse_python_bools(f"an element of `{self.name}`", *elements)
        return Apply(self, elements)


class Count(Aggregate):
    """`count(flags)`, or `count(sequence, value)`, which is short for counting the elements equal to the value."""

    def __call__(self, *args: TermLike) -> Apply:
        if len(args) == 2 and (isinstance(args[0], list | tuple) or isinstance(getattr(args[0], "sort", None), Seq)):
            if isinstance(args[0], list | tuple):
                refuse_python_bools("an element of `count`", *args[0])
            return Apply(self, each(lambda element: equal(element, args[1]), args[0]))
        return super().__call__(*args)


class Junction(Aggregate):
    """The conjunction or the disjunction of a sequence. Over Booleans alone its result is Boolean."""

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        return Seq(Truth)

    def sort_of(self, args: Sequence[Term]) -> Sort:
        return Bool if args[0].sort.fits(Seq(Bool)) else Truth


class Extreme(Aggregate):
    """The greatest or the least element."""

    def sort_of(self, args: Sequence[Term]) -> Sort:
        sort = _sequence_sort(args[0]).element
        return NUMBER if sort is ANY else sort


ITEM = built_in(Item("item", (Seq(ANY), ANY), ANY))
CONCATENATE = MEANINGS["concatenate"] = built_in(Concatenation("concatenate", (Seq(ANY), Seq(ANY)), Seq(ANY)))
all_different = built_in(Aggregate("all_different", (Seq(ANY),), Bool))
"""`all_different(xs)` is whether no two elements are equal.

>>> from algebra import Algebra
>>> Algebra()[all_different]([1, 2, 1])
False
"""
exactly_one = built_in(Aggregate("exactly_one", (Seq(Bool),), Bool))
"""`exactly_one(xs)` is whether just one element is true.

>>> from algebra import Algebra
>>> Algebra()[exactly_one]([False, True])
True
"""
count = built_in(Count("count", (Seq(Bool),), NUMBER))
"""`count(xs)` is how many elements are true; `count(xs, value)` counts a value.

>>> from algebra import Algebra
>>> Algebra()[count]([True, False, True])
2
"""
sum_of = built_in(Aggregate("sum_of", (Seq(ANY),), NUMBER))
"""`sum_of(xs)` is the sum of the elements, from left to right.

>>> from algebra import Algebra
>>> Algebra()[sum_of]([1, 2, 3])
6
"""
length_of = built_in(Aggregate("length_of", (Seq(ANY),), NUMBER))
"""`length_of(xs)` is the number of elements.

>>> from algebra import Algebra
>>> Algebra()[length_of]([7, 7])
2
"""
max_of = built_in(Extreme("max_of", (Seq(ANY),), ANY))
"""`max_of(xs)` is the greatest element.

>>> from algebra import Algebra
>>> Algebra()[max_of]([1, 3, 2])
3
"""
min_of = built_in(Extreme("min_of", (Seq(ANY),), ANY))
"""`min_of(xs)` is the least element.

>>> from algebra import Algebra
>>> Algebra()[min_of]([3, 1, 2])
1
"""
all_of = built_in(Junction("all_of", (Seq(Truth),), Truth))
"""`all_of(xs)` is the conjunction of the elements.

>>> from algebra import Algebra
>>> Algebra()[all_of]([0.25, 0.5])
0.25
"""
any_of = built_in(Junction("any_of", (Seq(Truth),), Truth))
"""`any_of(xs)` is the disjunction of the elements.

>>> from algebra import Algebra
>>> Algebra()[any_of]([0.25, 0.5])
0.5
"""


def elements_of(term: Term) -> tuple[Term, ...] | None:
    """The element terms of a list constructor, or None for any other term."""
    return term.args if isinstance(term, Apply) and isinstance(term.symbol, ListOf) else None


def item_of(term: Term) -> tuple[Term, int] | None:
    """The sequence and the position of a term such as `outputs[3]`, or None for any other term."""
    if isinstance(term, Apply) and isinstance(term.symbol, Item) and isinstance(term.args[1], Const):
        return term.args[0], term.args[1].value
    return None


@implements("[]")
def index(sequence: Term, key: object) -> Term:
    """`sequence[key]` for a position, a term, a slice or a list of positions. A tuple indexes nested sequences."""
    length = _sequence_sort(sequence).length
    key = key.tolist() if hasattr(key, "tolist") else key
    if isinstance(key, tuple) and key:
        if len(key) == 1:
            return index(sequence, key[0])
        if isinstance(key[0], slice | list | range):
            return each(lambda row: index(row, key[1:]), index(sequence, key[0]))
        return index(index(sequence, key[0]), key[1:])
    if isinstance(key, list | range):
        return list_of([index(sequence, position) for position in key])
    if isinstance(key, slice):
        return Slice("slice", (Seq(ANY),), Seq(ANY), _bounds(key))(sequence)
    position = as_term(key, NUMBER)
    term = ITEM(sequence, position)
    if not isinstance(position, Const) or length is None:
        return term
    listed = elements_of(sequence)
    return listed[position.value] if listed else ITEM(sequence, position.value % length)


def _bounds(key: slice) -> tuple[int | None, int | None, int | None]:
    try:
        start, stop, step = (None if end is None else operator.index(end) for end in (key.start, key.stop, key.step))
    except TypeError:
        raise SortError(f"the bounds of a slice are whole numbers, not those of {brief(key)}") from None
    if step == 0:
        raise SortError("the step of a slice cannot be 0")
    return start, stop, step


@implements("len")
def _fixed_length(term: Term) -> int:
    length = _sequence_sort(term).length
    if length is None:
        raise SortError(
            f"{term!r} has no fixed length, so Python cannot loop over it; write each, fold, sum_of, max_of, count or "
            f'length_of, or put the Python in an operator, as in A.define("f", [{term.sort}], N, sum)'
        )
    return length


def _sequence_sort(term: Term) -> Seq:
    if not isinstance(term.sort, Seq):
        raise SortError(f"{term!r} has sort {term.sort}, which is no sequence; declare one with Seq({term.sort})")
    return term.sort
