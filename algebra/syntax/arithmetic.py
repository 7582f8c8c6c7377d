"""Python's arithmetic on terms. A result has the sort `NUMBER`, which may stand wherever a single value may."""

from __future__ import annotations

from collections.abc import Sequence

from algebra.errors import SortError
from algebra.syntax.notation import MEANINGS, implements
from algebra.syntax.sorts import ANY, NUMBER, Seq, Sort, common_sort
from algebra.syntax.symbols import BuiltIn, built_in, refuse_python_bools
from algebra.syntax.terms import Apply, Term, TermLike


class Arithmetic(BuiltIn):
    """An operation on numbers that every algebra has."""

    def __call__(self, *args: TermLike) -> Apply:
        refuse_python_bools(f"an argument of `{self.name}`", *args)
        return Apply(self, *args)

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        return NUMBER

    def sort_of(self, args: Sequence[Term]) -> Sort:
        for arg in args:
            if isinstance(arg.sort, Seq):
                raise SortError(f"{self.name} takes single values, but {arg!r} is a sequence; apply it with `each`")
        return NUMBER


class Selection(Arithmetic):
    """The greater or the lesser of two values, which keeps their sort."""

    def sort_of(self, args: Sequence[Term]) -> Sort:
        sort = common_sort([arg.sort for arg in args])
        return NUMBER if sort is ANY else sort


ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER = (
    built_in(Arithmetic(name, (ANY, ANY), NUMBER)) for name in ("+", "-", "*", "/", "//", "%", "power")
)
NEGATIVE, ABS = (built_in(Arithmetic(name, (ANY,), NUMBER)) for name in ("negative", "abs"))
MAXIMUM, MINIMUM = (built_in(Selection(name, (ANY, ANY), NUMBER)) for name in ("maximum", "minimum"))
MEANINGS.update({s.name: s for s in (SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, NEGATIVE, ABS)})


@implements("+")
def plus(left: TermLike, right: TermLike) -> Term:
    """A sum, or two sequences end to end."""
    if all(isinstance(side, list | tuple) or isinstance(getattr(side, "sort", None), Seq) for side in (left, right)):
        return MEANINGS["concatenate"](left, right)
    return ADD(left, right)
