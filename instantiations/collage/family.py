"""The affine maps, as the family that fills the unknown operators."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from algebra import Algebra, InputError, Landscape, Problem, Restarts, Solution, Symbol
from algebra.typing import Filling, Stored
from instantiations.collage.doubts import doubts_of
from instantiations.collage.pictures import Maps, matrices_of


class AffineMaps(Restarts):
    """The family of affine maps. One object fills all unknown operators, since an example may nest them.

    Areas and Hausdorff distances give no usable gradient between pictures that are apart. So the search descends the
    squared difference from the true union of the leaves, blurred on grids of 4 to 64 cells across and at last pixel by
    pixel. By Green's theorem that and its derivative are integrals along the visible boundary, so the gradient is exact
    and overlaps count once. One more parameter absorbs the half pixel by which some programs widen what they fill.

    Gradients alone end in the wrong valley. Moves turn or mirror a piece within its ellipse of inertia, put it
    elsewhere, or swap two maps. For nested terms, half of the starts first carry each leaf to where the images vary
    with its shape.

    The distance that the examples name then chooses among the climbs, and is lowered by a local search with a fixed
    amount of work. That is left out if the drawing of edges explains all of it, or one self-similar picture is reached.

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

    def store(self, filling: Filling) -> Stored:
        return {name: matrices_of(maps).tolist() for name, maps in filling.items()}, {}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        return {hole.name: Maps(stored[0][hole.name]) for hole in holes}

    def describe(self, filling: Filling) -> str:
        return ", ".join(f"{name} = {maps}" for name, maps in filling.items())
