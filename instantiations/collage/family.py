"""The affine maps, as the family that fills the unknown operators."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from algebra import Algebra, InputError, Landscape, Problem, Restarts, Solution, Symbol
from algebra.typing import Filling
from instantiations.collage.doubts import doubts_of
from instantiations.collage.pictures import Maps


class AffineMaps(Restarts):
    """The family of affine maps. One object fills all unknown operators, since an example may nest them.

    The search descends blurred differences. If that leaves some picture unreached, it goes on with the distance that
    the examples name.

    Args:
        near: Maps for every hole. There is then no search, and these are improved by descent alone.

    >>> from instantiations.collage import Pictures
    >>> Algebra().hole("F", [Pictures, Pictures], Pictures, AffineMaps()).arity
    2
    """

    def __init__(self, near: Mapping[str, Maps] | None = None) -> None:
        self.near = near

    def check(self, hole: Symbol) -> None:
        if not hole.arity or set(hole.arguments) != {hole.result}:
            raise InputError(f"affine maps fill an operator from one or more pictures to a picture, not {hole}")
        if self.near and (not isinstance(maps := self.near.get(hole.name), Maps) or len(maps) != hole.arity):
            raise InputError(f"`near` needs Maps of arity {hole.arity} for {hole.name}")

    def landscape(self, problem: Problem) -> Landscape:
        from instantiations.collage.landscapes import landscape_of

        return landscape_of(problem, self.near)

    def solve(self, problem: Problem) -> Solution:
        solution = super().solve(problem)
        return dataclasses.replace(solution, doubts=[*solution.doubts, *doubts_of(solution.notes, len(problem.corpus))])

    def store(self, filling: Filling) -> tuple[Any, dict[str, np.ndarray]]:
        return {name: maps.matrices.tolist() for name, maps in filling.items()}, {}

    def restore(
        self, algebra: Algebra, holes: Sequence[Symbol], stored: tuple[Any, Any]
    ) -> dict[str, Callable[..., Any]]:
        return {hole.name: Maps(stored[0][hole.name]) for hole in holes}

    def describe(self, filling: Filling) -> str:
        return ", ".join(f"{name} = {maps}" for name, maps in filling.items())
