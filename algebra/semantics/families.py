"""Families: the candidates for a hole."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.errors import InputError, brief, unknown
from algebra.syntax.terms import Symbol

if TYPE_CHECKING:
    from algebra.semantics.algebra import Algebra

Filling = dict[str, Callable[..., Any]]  # a function for each hole, by name
Stored = tuple[Any, dict[str, np.ndarray]]  # what JSON can hold, and named arrays


class Family:
    """The candidates for one hole, or for several if the same object is given to each.

    A family of your own defines `candidates`, or `solve(problem) -> Solution` if it has a better method than trying
    them all. With `store` and `restore` its results can be saved.
    """

    partial = False  # whether a candidate may raise on the data; it is then skipped

    def check(self, hole: Symbol) -> None:
        """Raise an InputError if this family cannot fill `hole`."""

    def candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        raise InputError(f"the family of {holes[0].name} defines neither `candidates` nor `solve`")

    def lists_all(self, algebra: Algebra, holes: Sequence[Symbol]) -> bool:
        """Whether `candidates` yields the whole family. A solver may reach members that it does not."""
        return not hasattr(self, "solve")

    def store(self, filling: Filling) -> Stored:
        raise InputError(f"{type(self).__name__} defines no `store`, so its result cannot be saved")

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        raise InputError(f"{type(self).__name__} defines no `restore`, so its result cannot be loaded")

    def describe(self, filling: Filling) -> str:
        """A few words on a member of this family."""
        return ", ".join(getattr(function, "__name__", None) or str(function) for function in filling.values())

    def __repr__(self) -> str:
        return type(self).__name__


class Choice(Family):
    """One of some named functions. To fill several holes together, give a dict by hole name for each choice."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        if not isinstance(options, Mapping) or not options or not all(isinstance(name, str) for name in options):
            raise InputError(f"Choice takes a non-empty dict from names to functions, not {brief(options)}")
        self.options = dict(options)

    def check(self, hole: Symbol) -> None:
        for name in self.options:
            if not callable(self._function(name, hole.name)):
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

    def _function(self, name: str, hole: str) -> Any:
        option = self.options[name]
        return option.get(hole) if isinstance(option, Mapping) else option

    def __repr__(self) -> str:
        return f"Choice({', '.join(self.options)})"
