"""Problems with a known answer: the paper's, self-similar shapes, and random ones."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from algebra import Algebra, Term, TreeGrammar, reference
from instantiations.collage.pictures import UNIT_WINDOW, Maps, Polygon, Raster, carry, matrices_of
from instantiations.collage.template import Pictures, Template

SHAPES: dict[str, list[list[float]]] = {
    "tri": [[0, 0], [1, 0], [0, 1]],
    "sq": [[0, 0], [1, 0], [1, 1], [0, 1]],
    "ell": [[0, 0], [0.7, 0], [0.7, 0.35], [0.35, 0.35], [0.35, 1], [0, 1]],
}
PAPER_F = Maps(  # a 2x2 grid; the upper quarters are turned
    [
        [[0.5, 0, 0], [0, 0.5, 0]],
        [[0.5, 0, 0.5], [0, 0.5, 0]],
        [[0, 0.5, 0], [-0.5, 0, 1]],
        [[0, -0.5, 1], [0.5, 0, 0.5]],
    ]
)
PAPER_G = Maps([[[1.0, 0, 0], [0, 1.0, 0]], [[0.5, 0, 0.45], [0, 0.5, 0.45]]])  # a frame, and a picture in its corner
PAPER_RULES = "S -> F[A,A,A,A]; A -> F[A,A,A,A] | F[B,B,B,B]; B -> G[C,S] | C"
PAPER_TERMS = ("F[tri,sq,tri,sq]", "F[tri,tri,sq,sq]", "F[sq,tri,sq,tri]", "F[F[tri,sq,tri,sq],tri,tri,sq]")
SIERPINSKI = Maps([[[0.5, 0, x], [0, 0.5, y]] for x, y in ((0, 0), (0.5, 0), (0, 0.5))])


@dataclass(frozen=True)
class Puzzle:
    """`template` has the holes that `truth` fills, and `examples` are the truth's pictures of some terms.

    >>> len(Puzzle.of(Template(SHAPES, {"F": PAPER_F}), ["F"], ["F[tri, sq, ell, sq]"], size=16).examples)
    1
    """

    truth: Template
    template: Template
    examples: list[tuple[Term, Raster]]

    @classmethod
    def of(cls, truth: Template, unknown: Sequence[str], terms: Sequence[Term | str], size: int = 128) -> Puzzle:
        from instantiations.collage.drawing.pixels import draw

        hidden = {name: truth.algebra.symbols[name].arity for name in unknown}
        examples = [(truth.term(term), draw(truth.picture(term), UNIT_WINDOW, size)) for term in terms]
        return cls(truth, Template(truth.shapes, {**truth.operators, **hidden}), examples)

    def unseen_iou(self, instance: Algebra, terms: int = 8) -> float:
        """The mean IoU with the truth on random terms of depth two that are not among the examples."""
        from instantiations.collage.distances import iou
        from instantiations.collage.drawing.pixels import draw

        rng, seen = np.random.default_rng(0), {term for term, _ in self.examples}
        drawn = [random_term(self.truth, 2, rng) for _ in range(4 * terms)]
        unseen = sorted(drawn, key=seen.__contains__)[:terms]
        pairs = [(draw(self.truth.picture(t), UNIT_WINDOW, 256), reference.evaluate(instance, t, {})) for t in unseen]
        return float(np.mean([iou(*pair) for pair in pairs]))

    def error(self, maps: Mapping[str, np.ndarray]) -> float:
        """The largest error in any entry of these operators' matrices."""
        true = self.truth.operators
        return max(float(np.abs(matrices - matrices_of(true[name])).max()) for name, matrices in maps.items())


def paper_grammar() -> tuple[TreeGrammar, Template]:
    """The collage grammar of the paper: a regular tree grammar, and the algebra that draws its terms.

    >>> grammar, template = paper_grammar()
    >>> template.picture(grammar.sample(1, max_depth=2, seed=0)[0]).leaves
    16
    """
    frame: list[list[float]] = [[0, 0], [1, 0], [1, 0.3], [0.3, 0.3], [0.3, 1], [0, 1]]
    template = Template({"C": frame}, {"F": PAPER_F, "G": PAPER_G})
    return TreeGrammar.parse(PAPER_RULES, template.algebra, [], Pictures), template


def paper_puzzle(size: int = 128) -> Puzzle:
    """The paper's operator F and its four examples.

    Args:
        size: Pixels along each side of an image.

    >>> paper_puzzle(16).examples[0][0]
    F[tri, sq, tri, sq]
    """
    return Puzzle.of(Template({name: SHAPES[name] for name in ("tri", "sq")}, {"F": PAPER_F}), ["F"], PAPER_TERMS, size)


def random_maps(arity: int, rng: np.random.Generator) -> Maps:
    """Turned, stretched, sheared and perhaps mirrored copies of the unit square, anywhere in the usual window."""
    matrices: list[np.ndarray] = []
    while len(matrices) < arity:
        angle, (wide, tall) = rng.uniform(0, 2 * math.pi), rng.uniform(0.6, 1.0, 2) / math.sqrt(max(arity, 2))
        rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = rotation @ [[wide * rng.choice([-1, 1]), tall * rng.uniform(-0.3, 0.3)], [0, tall]]
        matrix = np.c_[linear, rng.uniform(0.15, 0.85, 2) - linear @ [0.5, 0.5]]
        if np.abs(carry(matrix, np.array(SHAPES["sq"])) - 0.5).max() < 0.58:
            matrices.append(matrix)
    return Maps(matrices)


def random_term(truth: Template, depth: int, rng: np.random.Generator, head: str | None = None) -> Term:
    """A term whose leaves are all at this depth."""
    names = list(truth.operators if depth else truth.shapes)
    symbol = truth.algebra.symbols[head or names[rng.integers(len(names))]]
    return symbol(*(random_term(truth, depth - 1, rng) for _ in symbol.arguments))


def random_puzzle(
    seed: int,
    arities: Sequence[int] = (4,),
    depths: Sequence[int] = (1,),
    examples: int = 16,
    size: int = 128,
    flipped: float = 0.0,
    shapes: Mapping[str, ArrayLike] = SHAPES,
) -> Puzzle:
    """Unknown operators F, G, ... of random maps, with images of random terms.

    Args:
        seed: The same seed gives the same puzzle.
        arities: Of the operators.
        depths: Of the terms. The examples go through the operators and the depths in rotation.
        examples: How many.
        size: Pixels along each side of an image.
        flipped: The share of pixels that noise inverts.
        shapes: Lists of corners by name.

    >>> random_puzzle(0, arities=[2, 3], examples=2, size=16).template.operators
    {'F': 2, 'G': 3}
    """
    rng, names = np.random.default_rng(seed), [chr(ord("F") + number) for number in range(len(arities))]
    truth = Template(shapes, {name: random_maps(arity, rng) for name, arity in zip(names, arities, strict=True)})
    kinds = [(depths[number // len(names) % len(depths)], names[number % len(names)]) for number in range(examples)]
    puzzle = Puzzle.of(truth, names, [random_term(truth, depth, rng, head) for depth, head in kinds], size)
    noisy = [
        (term, Raster(np.where(rng.random(image.cover.shape) < flipped, 1 - image.cover, image.cover), image.window))
        for term, image in puzzle.examples
    ]
    return Puzzle(truth, puzzle.template, noisy)


def random_attractor(seed: int) -> Maps:
    """Four copies, turned by any angles, near the four quarters of the unit square, that hardly overlap."""
    from instantiations.collage.drawing.pixels import area

    rng, square = np.random.default_rng(seed), Polygon(SHAPES["sq"])
    while True:
        factors = rng.uniform(0.36, 0.5, 4) * np.exp(2j * math.pi * rng.random(4))
        linear = np.array([[factors.real, -factors.imag], [factors.imag, factors.real]]).transpose(2, 0, 1)
        centres = 0.25 + square.corners / 2 + rng.uniform(-0.06, 0.06, (4, 2))
        maps = Maps(np.dstack([linear, centres - linear @ [0.5, 0.5]]))
        if area(maps.nested(square, 4)) > 0.97 * np.square(np.abs(factors)).sum() ** 4:
            return maps
