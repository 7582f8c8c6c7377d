"""The family of a few named functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from algebra.errors import InputError, brief, unknown
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Function, Stored


class Choice(Family):
    """One of some named functions.

    Args:
        options: The functions by name. To fill several holes together, give a dict by hole name for each choice.

    >>> from algebra import Example, Sort, Task, equal
    >>> A, N = Algebra(), Sort("N")
    >>> f = A.hole("f", [N, N], N, Choice({"least": min, "greatest": max}))
    >>> Task(A).fit([Example(equal(f(2, 5), 5))]).chosen
    {'f': 'greatest'}
    """

    def __init__(self, options: Mapping[str, Function | Mapping[str, Function]]) -> None:
        if not isinstance(options, Mapping) or not options or not all(isinstance(name, str) for name in options):
            raise InputError(f"Choice takes a non-empty dict from names to functions, not {brief(options)}")
        self.options = dict(options)

    def check(self, hole: Symbol) -> None:
        for name, option in self.options.items():
            if not callable(option.get(hole.name) if isinstance(option, Mapping) else option):
                raise InputError(f"choice {name!r} has no function for the hole {hole.name}")

    def candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        return (self._filling(name, holes) for name in self.options)

    def describe(self, filling: Filling) -> str:
        return next(n for n in self.options if all(self._function(n, hole) is f for hole, f in filling.items()))

    def store(self, filling: Filling) -> Stored:
        return self.describe(filling), {}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        if stored[0] not in self.options:
            raise InputError(unknown("choice", stored[0], self.options))
        return self._filling(stored[0], holes)

    def _filling(self, name: str, holes: Sequence[Symbol]) -> Filling:
        return {hole.name: self._function(name, hole.name) for hole in holes}

    def _function(self, name: str, hole: str) -> Function:
        option = self.options[name]
        return option[hole] if isinstance(option, Mapping) else option

    def __repr__(self) -> str:
        return f"Choice({', '.join(self.options)})"
