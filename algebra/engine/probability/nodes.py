"""The graph of random variables that a term stands for, with the conditions on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.arrays.operators import Operator
from algebra.syntax.terms import Term
from algebra.syntax.traversal import postorder
from algebra.typing import Value


@dataclass(eq=False)
class Node:
    args: tuple[Node, ...]


@dataclass(eq=False)
class Input(Node):
    """A subterm whose distribution is handed in: one for each tuple of values of `args`, its random arguments.

    An input that is not `random` is known for each example, and is handed in as a distribution with one outcome.
    """

    term: Term
    values: np.ndarray
    random: bool = True
    parents: tuple[Term, ...] = ()  # the terms of `args`

    @property
    def carriers(self) -> list[tuple[Value, ...]]:
        return [parent.sort.carrier for parent in self.parents]

    @property
    def width(self) -> int:
        return len(self.values) * math.prod(map(len, self.carriers))


@dataclass(eq=False, kw_only=True)
class Letter(Input):
    """One letter of a known sequence, as the number at this `place` in what `spelling` makes of the term's value."""

    spelling: Callable[[Value], list[int]]
    place: int


@dataclass(eq=False)
class Computed(Node):
    operator: Operator


@dataclass(eq=False)
class Required(Node):
    """The condition that its argument is true."""


@dataclass(eq=False)
class Observed(Node):
    """The condition that its argument has the value of the known term `seen`, or one of that term's candidates.

    A wide sum is observed digit by digit: `place` numbers the digit, and `radices` are shared by all of them.
    """

    seen: Term
    candidates: bool
    place: int = 0
    offset: int = 0
    radices: tuple[int, ...] = ()


def graph(roots: Sequence[Node]) -> list[Node]:
    return postorder(roots, lambda node: node.args)
