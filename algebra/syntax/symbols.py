"""Symbols, and how the arguments that a user gives them become terms of the right sorts."""

from __future__ import annotations

import functools
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from algebra.errors import InputError, SortError, brief, counted
from algebra.syntax.sorts import ANY, NUMBER, Bool, Seq, Sort, Truth, common_sort
from algebra.syntax.terms import LITERAL_TYPES, Apply, Const, Term, TermLike
from algebra.typing import Value

S = TypeVar("S", bound="Symbol")


@dataclass(frozen=True)
class Symbol:
    """A name with argument sorts and a result sort. Calling it builds a term.

    `Algebra.define` and `Algebra.hole` make symbols. An argument may be a term, a literal, or a list of such.

    Args:
        name: Any non-empty text.
        arguments: The sort of each argument. A constant has none.
        result: The sort of its value.

    >>> N = Sort("N")
    >>> Symbol("f", (N, N), N)
    f: N × N -> N
    """

    name: str
    arguments: tuple[Sort, ...]
    result: Sort
    is_simple: ClassVar[bool] = True  # see `Term.is_simple`
    is_built_in: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"a symbol's name is a non-empty string, not {brief(self.name)}")
        if not isinstance(self.arguments, Sequence) or not all(
            isinstance(sort, Sort) for sort in (*self.arguments, self.result)
        ):
            raise SortError(f"{self.name} needs a list of argument sorts and one result sort, each made by Sort(name)")
        object.__setattr__(self, "arguments", tuple(self.arguments))

    @property
    def arity(self) -> int:
        """The number of its arguments."""
        return len(self.arguments)

    def check_call(self, args: Sized) -> None:
        """Refuse a call of this symbol's function that has too few or too many arguments."""
        if len(args) != self.arity:
            raise InputError(f"{self.name} takes {counted(self.arity, 'argument')}, not {len(args)}")

    def __call__(self, *args: TermLike) -> Apply:
        return Apply(self, *args)

    def __hash__(self) -> int:
        return hash(self.name)

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        """The sort that a bare value or an undeclared variable takes at `position`."""
        return self.arguments[position]

    def argument(self, position: int, args: Sequence[TermLike]) -> Term:
        """`args[position]` as a term of the right sort."""
        arg = args[position]
        if not isinstance(arg, Term):
            try:
                arg = as_term(arg, self.expected(position, args))
            except SortError as error:
                raise SortError(f"argument {position + 1} of {self.name}: {error}") from None
        wanted = self.arguments[position]
        if not arg.sort.fits(wanted):
            if arg.sort is NUMBER and not isinstance(wanted, Seq):
                return as_term(arg, wanted)
            other = "another sort of that name" if arg.sort.name == wanted.name else f"sort {arg.sort}"
            if isinstance(arg.sort, Seq) and arg.sort.element.fits(wanted) and self.arity == 1:
                other += f"; to apply it to every element, write each({self.name}, {arg!r})"
            raise SortError(f"argument {position + 1} of {self.name} must have sort {wanted}, but {arg!r} has {other}")
        return arg

    def sort_of(self, args: Sequence[Term]) -> Sort:
        """The sort of its application to these arguments."""
        return self.result

    def __repr__(self) -> str:
        arguments = " × ".join(map(str, self.arguments))
        return f"{self.name}: {arguments} -> {self.result}" if arguments else f"{self.name}: {self.result}"


class BuiltIn(Symbol):
    """A symbol that every algebra has. It never stands for a user's symbol of the same name."""

    is_built_in = True


class ListOf(BuiltIn):
    """The list constructor. There is one for each length."""

    def sort_of(self, args: Sequence[Term]) -> Sort:
        return Seq(common_sort([arg.sort for arg in args]), len(args))


class Cast(BuiltIn):
    """A number where a narrower sort is expected. Its value is checked to be of that sort."""


BUILT_IN: dict[str, Symbol] = {}


def built_in(symbol: S) -> S:
    """Make a symbol known by its name to the parser."""
    BUILT_IN[symbol.name] = symbol
    return symbol


def list_of(elements: Sequence[Term]) -> Term:
    """The list constructor over some terms."""
    return _list_symbol(len(elements))(*elements)


@functools.cache
def _list_symbol(length: int) -> ListOf:
    return ListOf("list", (ANY,) * length, Seq(ANY))


def refuse_python_bools(place: str, *parts: object) -> None:
    """`==` and `!=` on terms give Python's True or False, which would pass for a literal. So none may stand here."""
    for part in parts:
        if isinstance(part, bool):
            raise SortError(
                f"{place} is Python's {part}, as `==` and `!=` give on terms; write equal(a, b) or ~equal(a, b), "
                f"or Const({part}, Bool) if you mean that literal"
            )


def as_term(value: Value, sort: Sort) -> Term:
    """A term for what a user wrote where `sort` is expected: a term, a constant, a literal, or a list of such."""
    if isinstance(value, Symbol) and value.arity == 0:
        value = value()
    if isinstance(value, Term):
        needs_check = value.sort is NUMBER and not isinstance(sort, Seq) and not NUMBER.fits(sort)
        return Cast("cast", (ANY,), sort)(value) if needs_check else value
    if isinstance(sort, Seq) and getattr(value, "ndim", 0) > 0:
        value = value.tolist()
    if not isinstance(value, list | tuple | range) or not (isinstance(sort, Seq) or sort is ANY):
        return Const(value, sort)
    wanted = sort.element if isinstance(sort, Seq) else ANY
    beside = wanted if wanted is not ANY else common_sort([part.sort for part in value if isinstance(part, Term)])
    elements = []
    for position, part in enumerate(value):
        if isinstance(part, bool) and wanted in (ANY, Truth):
            element = as_term(part, Bool)
        elif wanted is ANY and isinstance(part, LITERAL_TYPES):  # a literal takes the sort of the terms beside it
            element = as_term(part, beside if beside is not ANY and part in beside else NUMBER)
        else:
            element = as_term(part, wanted)
        if not element.sort.fits(wanted):
            raise SortError(f"element {position} must have sort {wanted}, but {element!r} has sort {element.sort}")
        elements.append(element)
    return list_of(elements)
