"""Python's operators on terms.

The modules that build sums, index sequences and print terms all need `Term`, so `Term` cannot import them. Each one
registers its function here instead, and importing `algebra` loads them all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from algebra.errors import SortError

if TYPE_CHECKING:
    from algebra.display.trees import Tree
    from algebra.syntax.terms import Term

F = TypeVar("F", bound=Callable[..., object])
MEANINGS: dict[str, Callable[..., Any]] = {}


def implements(notation: str) -> Callable[[F], F]:
    """Make the decorated function the meaning of `notation`, such as "[]"."""

    def register(function: F) -> F:
        MEANINGS[notation] = function
        return function

    return register


def _forward(sign: str) -> Callable[..., Term]:
    return lambda *operands: MEANINGS[sign](*operands)


def _reflected(sign: str) -> Callable[..., Term]:
    return lambda right, left: MEANINGS[sign](left, right)


class Notation:
    """The special methods of a term. `==` is not among them, since terms are keys of dicts."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a numpy number on the left leaves the operation to the term

    __and__, __rand__ = _forward("&"), _reflected("&")
    __or__, __ror__ = _forward("|"), _reflected("|")
    __xor__, __rxor__ = _forward("^"), _reflected("^")
    __invert__ = _forward("~")
    __add__, __radd__ = _forward("+"), _reflected("+")
    __sub__, __rsub__ = _forward("-"), _reflected("-")
    __mul__, __rmul__ = _forward("*"), _reflected("*")
    __truediv__, __rtruediv__ = _forward("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _forward("//"), _reflected("//")
    __mod__, __rmod__ = _forward("%"), _reflected("%")
    __pow__, __rpow__ = _forward("power"), _reflected("power")
    __neg__, __abs__ = _forward("negative"), _forward("abs")
    __lt__, __gt__ = _forward("<"), _reflected("<")
    __le__, __ge__ = _forward("<="), _reflected("<=")
    __getitem__ = _forward("[]")

    def __len__(self) -> int:
        return MEANINGS["len"](self)

    def __iter__(self) -> Iterator[Term]:
        return iter([self[position] for position in range(len(self))])

    def __index__(self) -> int:
        raise SortError(f"the term {self!r} is no Python number; to look it up in a list, put that in an operator")

    def __contains__(self, value: object) -> bool:
        raise SortError(f"Python's `in` does not build a term; write among(value, {self!r})")

    def __str__(self) -> str:
        return MEANINGS["text"](self)

    def __repr__(self) -> str:
        text = str(self)
        return text if len(text) <= 200 else text[:197] + "..."

    def tree(self) -> Tree:
        """The term as a tree: a picture in a notebook, and an outline elsewhere. A large one is cut short."""
        return MEANINGS["tree"](self)

    def _repr_latex_(self) -> str:
        return f"${MEANINGS['latex'](self)}$"

    def _repr_svg_(self) -> str:
        return self.tree().svg()
