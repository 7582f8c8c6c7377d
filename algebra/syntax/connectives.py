"""Connectives, comparisons and quantifiers."""

from __future__ import annotations

from collections.abc import Sequence

from algebra.errors import SortError
from algebra.syntax.notation import MEANINGS
from algebra.syntax.sorts import ANY, NUMBER, Bool, Seq, Sort, Truth, comparable
from algebra.syntax.symbols import BuiltIn, built_in, refuse_python_bools
from algebra.syntax.terms import Apply, Quantified, Term, TermLike, Var


class Connective(BuiltIn):
    """A logical sign that every algebra has. Over Booleans alone its result is Boolean."""

    def __call__(self, *args: TermLike) -> Apply:
        refuse_python_bools(f"an argument of `{self.name}`", *args)
        return Apply(self, *args)

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        return Bool if isinstance(siblings[position], bool) else Truth

    def sort_of(self, args: Sequence[Term]) -> Sort:
        return Bool if all(arg.sort.fits(Bool) for arg in args) else Truth


class Comparison(BuiltIn):
    """A test that every algebra has, on any sort."""

    def __call__(self, *args: TermLike) -> Apply:
        refuse_python_bools(f"the first argument of `{self.name}`", *args[:1])  # `equal(p, True)` is usual
        return Apply(self, *args)

    def expected(self, position: int, siblings: Sequence[TermLike]) -> Sort:
        other = siblings[1 - position]
        sort, value = other.sort if isinstance(other, Term) else ANY, siblings[position]
        if self.name == "among" and isinstance(sort, Seq) and not position:
            return sort.element
        if isinstance(value, list | tuple | range):
            return Seq(sort) if self.name == "among" and position else sort
        if self.name in ("at_most", "less") and isinstance(value, int | float) and value not in sort:
            return NUMBER  # a bound need not be a value, as in digit < 10
        return sort

    def sort_of(self, args: Sequence[Term]) -> Sort:
        left, right = (arg.sort for arg in args)
        if self.name in ("at_most", "less"):  # the order of numbers does not depend on their sorts
            left, right = (NUMBER if _is_numeric(sort) else sort for sort in (left, right))
        if self.name != "among" and not comparable(left, right):
            raise SortError(
                f"argument 2 of {self.name} must have sort {left}, as argument 1 has, but has sort {right}; "
                "give both sides one sort, or declare one sort `within` the other"
            )
        return Bool


AND = built_in(Connective("and", (Truth, Truth), Truth))
OR = built_in(Connective("or", (Truth, Truth), Truth))
NOT = built_in(Connective("not", (Truth,), Truth))
implies = built_in(Connective("implies", (Truth, Truth), Truth))
"""`implies(a, b)` is `~a | b`.

>>> implies(Var("p", Bool), Var("q", Bool))
p -> q
"""
equal = built_in(Comparison("equal", (ANY, ANY), Bool))
"""`equal(a, b)` is Python's `==`, except that lists, tuples, arrays and tensors are compared by their entries.

>>> equal(Var("x", Sort("N")), 3)
x = 3
"""
at_most = built_in(Comparison("at_most", (ANY, ANY), Bool))
"""`at_most(a, b)` is the term `a <= b`.

>>> at_most(Var("x", Sort("N")), 3)
x <= 3
"""
less = built_in(Comparison("less", (ANY, ANY), Bool))
among = built_in(Comparison("among", (ANY, ANY), Bool))
"""`among(a, candidates)` is Python's `in`, where the second argument is a sequence or any other collection.

>>> from algebra import Algebra
>>> Algebra()[among](2, [1, 2])
True
"""
MEANINGS.update(
    {
        "&": AND,
        "|": OR,
        "^": lambda left, right: _exclusive_or(left, right),
        "~": NOT,
        "<": less,
        "<=": at_most,
    }
)


def exists(variable: Var, body: Term) -> Term:
    """The greatest value of `body` over the objects of the variable's sort; 0 if there are none.

    Args:
        variable: The variable that is bound.
        body: A term of sort `Truth` or `Bool`.

    >>> from algebra import Algebra, Example, Task
    >>> z = Var("z", Sort("N"))
    >>> Task(Algebra()).value(Example(exists(z, z > 2), objects={z.sort: [1, 3]}))
    1.0
    """
    return Quantified("exists", variable, body)


def forall(variable: Var, body: Term) -> Term:
    """The least value of `body` over the objects of the variable's sort; 1 if there are none.

    Args:
        variable: The variable that is bound.
        body: A term of sort `Truth` or `Bool`.

    >>> z = Var("z", Sort("N"))
    >>> forall(z, z > 2)
    forall z. 2 < z
    """
    return Quantified("forall", variable, body)


def _exclusive_or(left: TermLike, right: TermLike) -> Term:
    if not all(isinstance(side, Term) and side.sort.fits(Bool) for side in (left, right)):
        raise SortError("^ takes two terms of sort Bool; for the bits of numbers, define an operator")
    return NOT(equal(left, right))


def _is_numeric(sort: Sort) -> bool:
    return sort.finite and type(sort.carrier[0]) in (int, float)
