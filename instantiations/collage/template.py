"""Collages as a template algebra.

A constant is a picture, and an operator of arity k is k affine maps: `F[C1, ..., Ck]` is the union of the `fi(Ci)`. An
example is `(distance[x, t], {picture})`, and the mean distance is to be least. The holes are the unknown operators.
"""

from __future__ import annotations

from collections.abc import Mapping

from numpy.typing import ArrayLike

from algebra import Algebra, Example, Sort, Task, Term, Var, reference
from instantiations.collage.declarations import collage_term, declared
from instantiations.collage.distances import DISTANCES
from instantiations.collage.family import AffineMaps
from instantiations.collage.pictures import Maps, Picture

DEFAULT_DISTANCE = "symmetric_difference"
Real = Sort("Real")
Pictures = Sort("Picture")
"""The sort of pictures."""
x = Var("x", Pictures)
"""The variable that stands for an example's picture."""


class Template:
    """The algebra and the task for some shapes and operators.

    Args:
        shapes: Lists of corners, or pictures, by name.
        operators: By name, the arity of each that is unknown, and the 2x3 matrices of each that is known.
        distance: "symmetric_difference", "hausdorff", "earth_mover" or "smooth_distance".
        family: In place of `AffineMaps()`.

    >>> Template({"tri": [[0, 0], [1, 0], [0, 1]]}, {"F": 2}).term("F[tri, F[tri, tri]]").depth
    2
    """

    def __init__(
        self,
        shapes: Mapping[str, Picture | ArrayLike],
        operators: Mapping[str, int | Maps | ArrayLike],
        distance: str = DEFAULT_DISTANCE,
        family: AffineMaps | None = None,
    ) -> None:
        self.shapes, self.operators = declared(shapes, operators, distance)
        self.algebra, family = Algebra(), family or AffineMaps()
        for name, shape in self.shapes.items():
            self.algebra.define(name, [], Pictures, lambda shape=shape: shape)
        for name, operator in self.operators.items():
            if isinstance(operator, int):
                self.algebra.hole(name, [Pictures] * operator, Pictures, family)
            else:
                self.algebra.define(name, [Pictures] * len(operator), Pictures, operator)
        for name, function in DISTANCES.items():
            self.algebra.define(name, [Pictures, Pictures], Real, function)
        self.distance = self.algebra.symbols[distance]
        self.task = Task(self.algebra, opt="min", combine="mean", goal="min")

    def term(self, term: Term | str) -> Term:
        """A term of shapes and operators, from text such as `F[tri, sq]`."""
        return collage_term(term, self.algebra, Pictures)

    def example(self, term: Term | str, picture: Picture) -> Example:
        """The example that asks for this term to draw this picture, with even paper and ink taken as 0 and 1."""
        from instantiations.collage.learning.targets import levelled  # it loads scipy and numba

        return Example(self.distance(x, self.term(term)), objects={Pictures: [levelled(picture)]})

    def picture(self, term: Term | str) -> Picture:
        """The value of a term whose operators are all known."""
        return reference.evaluate(self.algebra, self.term(term), {})


def nested(term: Term, depth: int) -> Term:
    """The term with itself in place of each leaf, and so on until it stands `depth` times inside itself."""
    whole = term
    for _ in range(depth - 1):
        whole = term.fold(lambda part, args, inner=whole: part.with_args(args) if args else inner)  # type: ignore[misc]
    return whole
