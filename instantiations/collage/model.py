"""Learned operators, and the pictures that they draw."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from algebra import AlgebraError, Apply, Doubt, InputError, Result, Term, reference
from algebra.typing import JsonObject, PathLike
from instantiations.collage.doubts import KINDS, doubts_of
from instantiations.collage.drawing.files import write_picture
from instantiations.collage.drawing.pixels import draw, shape_of
from instantiations.collage.formats import plain, read_picture, read_terms
from instantiations.collage.pictures import Maps, Picture, Raster, Window, matrices_of, window_of
from instantiations.collage.template import Template
from instantiations.common.files import naming
from instantiations.common.images import IMAGE_SUFFIXES
from instantiations.common.models import open_model


@dataclass(frozen=True)
class Model:
    """A `template` with its unknown operators learned, as the `result` has them. `fit` makes one.

    >>> from instantiations.collage import fit, random_puzzle
    >>> puzzle = random_puzzle(0, arities=[1], examples=4, size=32)
    >>> fit(puzzle.template, puzzle.examples).predict("F[F[tri]]", size=8).cover.shape
    (8, 8)
    """

    template: Template
    result: Result

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """The matrices `[arity, 2, 3]` of each learned operator."""
        return {name: matrices_of(self.result.algebra[name]) for name in self.template.algebra.holes}

    @property
    def residual(self) -> float:
        """The mean distance from the examples' pictures, noise included."""
        return float(self.result.value)

    @property
    def reached(self) -> bool:
        """Whether every example's picture is drawn, up to its noise and edges that are off by less than a pixel.

        `result.notes["missed"]` lists the others, and `result.notes["iou"]` is the mean intersection over union.
        """
        return self.result.notes["reached"]

    @property
    def open(self) -> list[JsonObject]:
        """The maps that the examples do not fix: entries of the `operator`, its `maps` counted from 1, and `why`.

        - "symmetry": all its arguments have a turn or a mirror in common. The answer has no mirror if it can, and then
          the least turn.
        - "order": two maps always get the same argument, so they can change places.
        - "free": it can move, being hidden, flattened, outside the window, or made up for by another map.
        - "unused": no example has its operator.
        """
        return self.result.notes["open"]

    @property
    def window(self) -> Window:
        """The part of the plane that the examples show."""
        return window_of(self.result.notes["window"])

    @property
    def doubts(self) -> list[Doubt]:
        """What the fit could not settle. It is empty if every picture is reached and every map is fixed.

        The kinds are "not reached", "open maps", "inverted" and "unfinished".
        """
        others = [doubt for doubt in self.result.doubts if doubt.kind not in KINDS]
        return [*self.warnings(), *others]

    def warnings(self, *terms: Term) -> list[Doubt]:
        """The doubts about the maps. With terms, only those that bear on their operators."""
        used = {part.symbol.name for term in terms for part in term.subterms() if isinstance(part, Apply)}
        return doubts_of(self.result.notes, len(self.result.values), used if terms else None)

    def terms_in(self, path: PathLike) -> list[Term]:
        """The terms of a file of examples. Their images are not needed."""
        terms = []
        for number, text in enumerate(read_terms(path)):
            with naming(f"{path}: example {number}"):
                terms.append(self.template.term(text))
        return terms

    def picture(self, term: Term | str, step: int | None = None) -> Picture:
        """The exact value of a term; with `step`, under the maps of that entry of `result.history`."""
        algebra = self.result.algebra
        if step is not None:
            algebra = self.template.algebra.fill({n: Maps(m) for n, m in self.result.history[step]["maps"].items()})
        return reference.evaluate(algebra, self.template.term(term), {})

    def predict(self, term: Term | PathLike, size: int | None = None) -> Raster | list[Raster]:
        """A `Raster` of the examples' window and proportions.

        Args:
            term: A term or its text. For the path of a file of examples the answer is a list, with an image for each of
                its terms. For that of one self-similar image, it is the union of that image's copies.
            size: Pixels along the longer side. By default as many as the examples have.
        """
        if not is_file_name(term):
            return draw(self.picture(term), self.window, self._sides(size))  # type: ignore[arg-type]
        path = Path(term)  # type: ignore[arg-type]
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            return [draw(self.picture(part), self.window, self._sides(size)) for part in self.terms_in(path)]
        if "term" not in self.result.notes:
            raise InputError(f"{path}: only a model of one self-similar picture takes an image; give a term")
        return draw(Maps(self.maps["F"]).nested(read_picture(path, self.window), 1), self.window, self._sides(size))

    def write(self, term: Term | str, path: PathLike, size: int | None = None) -> None:
        """Write the image of a term as a PNG or SVG file."""
        write_picture(self.picture(term), path, self.window, self._sides(size))

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `load` reads."""
        described = {"instantiation": "collage", "distance": self.template.distance.name, **plain(self.template)}
        dataclasses.replace(self.result, notes={**self.result.notes, **described}).save(path)

    def _sides(self, size: int | None) -> tuple[int, int]:
        width, height = self.result.notes["size"]
        return shape_of((0, 0, width, height), min(max(width, height), 4096) if size is None else size)[::-1]


def is_file_name(given: object) -> bool:
    """Whether this is a path and not the text of a term, which never ends as the name of a file does."""
    return isinstance(given, os.PathLike) or (
        isinstance(given, str) and Path(given).suffix.lower() in (".json", *IMAGE_SUFFIXES)
    )


def load(path: PathLike) -> Model:
    """A saved model.

    Args:
        path: The file that `Model.save` wrote.

    >>> from instantiations.collage import fit, random_puzzle
    >>> puzzle = random_puzzle(0, arities=[1], examples=4, size=32)
    >>> fit(puzzle.template, puzzle.examples).save("f.model")
    >>> load("f.model").maps["F"].shape
    (1, 2, 3)
    """
    file = open_model(path, "collage")
    notes = file.notes
    try:
        template = Template(notes["shapes"], notes["operators"], notes["distance"])
    except (AlgebraError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error})") from None
    model = Model(template, template.task.load(file))
    try:  # whatever `predict` reads of the notes
        model.warnings(), model.window, model._sides(None)
    except (LookupError, TypeError, ValueError, ArithmeticError, AlgebraError) as error:
        raise InputError(f"{path} is damaged ({error})") from None
    return model
