"""The affine maps, as the family that fills the unknown operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from algebra import Algebra, InputError, Landscape, Problem, Restarts, Symbol
from instantiations.collage.pictures import Maps

Filling = dict[str, Any]


class AffineMaps(Restarts):
    """One object fills all unknown operators, since an example may nest them. The core's learner does the search.

    With `near`, which has maps for every hole, there is no search: those maps are improved by descent alone.
    """

    def __init__(self, near: Mapping[str, Maps] | None = None) -> None:
        self.near = near

    def check(self, hole: Symbol) -> None:
        if not hole.arity or set(hole.arguments) != {hole.result}:
            raise InputError(f"affine maps fill an operator from one or more pictures to a picture, not {hole}")
        if self.near and (not isinstance(own := self.near.get(hole.name), Maps) or len(own) != hole.arity):
            raise InputError(f"`near` needs Maps of arity {hole.arity} for {hole.name}")

    def landscape(self, problem: Problem) -> Landscape:
        from instantiations.collage.learning.reading import landscape_of

        return landscape_of(problem, self.near)

    def store(self, filling: Filling) -> tuple[Any, dict[str, np.ndarray]]:
        return {name: maps.matrices.tolist() for name, maps in filling.items()}, {}

    def restore(
        self, algebra: Algebra, holes: Sequence[Symbol], stored: tuple[Any, Any]
    ) -> dict[str, Callable[..., Any]]:
        return {hole.name: Maps(stored[0][hole.name]) for hole in holes}

    def describe(self, filling: Filling) -> str:
        return ", ".join(f"{name} = {maps}" for name, maps in filling.items())
