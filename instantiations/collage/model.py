"""Learning from terms with their pictures, and the model that comes of it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra import AlgebraError, Apply, InputError, Result, Term, reference
from instantiations.collage.distances import iou
from instantiations.collage.drawing.files import write_picture
from instantiations.collage.drawing.pixels import draw, frame_of, shape_of
from instantiations.collage.formats import plain
from instantiations.collage.learning.openness import described
from instantiations.collage.pictures import Maps, Picture, Raster, Window, window_of
from instantiations.collage.template import Template
from instantiations.common.files import PathLike, naming
from instantiations.common.models import open_model
from instantiations.common.text import listing


@dataclass(frozen=True)
class Model:
    """A template with its unknown operators learned."""

    template: Template
    result: Result

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """The matrices `[arity, 2, 3]` of each learned operator."""
        learned: dict[str, Any] = {name: self.result.algebra[name] for name in self.template.algebra.holes}
        return {name: operator.matrices for name, operator in learned.items()}

    @property
    def residual(self) -> float:
        """The mean distance from the examples' pictures."""
        return float(self.result.value)

    @property
    def reached(self) -> bool:
        """Whether every example's picture is drawn, up to its noise."""
        return self.result.notes["reached"]

    @property
    def open(self) -> list[dict[str, Any]]:
        """The maps that the examples do not fix: entries of the `operator`, its `maps` counted from 1, and `why`."""
        return self.result.notes["open"]

    @property
    def window(self) -> Window:
        return window_of(self.result.notes["window"])

    def warnings(self, term: Term | None = None) -> list[str]:
        """What a user should know of the fit, in words. With a term, only what bears on its operators."""
        used = None if term is None else {own.symbol.name for own in term.subterms() if isinstance(own, Apply)}
        found = [described(entry) for entry in self.open if used is None or entry["operator"] in used]
        if not self.reached:
            missed, count = self.result.notes["missed"], len(self.result.values)
            listed = listing(missed, 10)
            which = f"example{'s' * (len(missed) > 1)} {listed}" if len(missed) < count else "any example"
            found = found if len(missed) < count else []  # what wrong maps leave open says nothing
            found.insert(0, f"the fit did not reach the picture of {which}, so the maps may be wrong")
            found += ["the images seem to be light on dark; invert them"] * self.result.notes.get("dark_border", False)
        return found

    def picture(self, term: Term | str, step: int | None = None) -> Picture:
        """The exact value of a term; with `step`, under the maps of that entry of `result.history`."""
        algebra = self.result.algebra
        if step is not None:
            algebra = self.template.algebra.fill({n: Maps(m) for n, m in self.result.history[step]["maps"].items()})
        return reference.evaluate(algebra, self.template.term(term), {})

    def predict(self, term: Term | str, size: int | None = None) -> Raster:
        """An image of the examples' window and proportions, with `size` pixels along its longer side."""
        return draw(self.picture(term), self.window, self._sides(size))

    def write(self, term: Term | str, path: PathLike, size: int | None = None) -> None:
        """The same as a PNG or SVG file."""
        write_picture(self.picture(term), path, self.window, self._sides(size))

    def save(self, path: PathLike) -> None:
        described = {"instantiation": "collage", "distance": self.template.distance.name, **plain(self.template)}
        dataclasses.replace(self.result, notes={**self.result.notes, **described}).save(path)

    def _sides(self, size: int | None) -> tuple[int, int]:
        width, height = self.result.notes["size"]
        return shape_of((0, 0, width, height), min(max(width, height), 4096) if size is None else size)[::-1]


def fit(template: Template, examples: Iterable[tuple[Term | str, Picture]], **options: Any) -> Model:
    """Learn the unknown operators from pairs of a term and its picture. The options are those of `Task.fit`."""
    if not template.algebra.holes:
        raise InputError("every operator is known; give the arity of one that is to be learned in place of its maps")
    pairs = []
    for number, pair in enumerate(examples):
        with naming(f"example {number}"):
            if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[1], Picture):
                raise InputError("it must be a pair of a term and a picture, such as a Raster or `read_picture` gives")
            pairs.append((template.term(pair[0]), pair[1]))
    return modelled(template, template.task.fit([template.example(*pair) for pair in pairs], **options), pairs)


def modelled(template: Template, result: Result, pairs: list[tuple[Term, Any]]) -> Model:
    """Note in the result how its examples were drawn, and how well they are matched."""
    model, first = Model(template, result), pairs[0][1]
    window = first.window if isinstance(first, Raster) else frame_of(*(picture for _, picture in pairs))
    height, width = first.cover.shape if isinstance(first, Raster) else shape_of(window, 256)
    overlap = np.mean([iou(picture, model.picture(term)) for term, picture in pairs])
    result.notes.update(window=list(window), size=[width, height], iou=float(overlap))
    borders = [
        np.r_[own.cover[[0, -1]].ravel(), own.cover[:, [0, -1]].ravel()] for _, own in pairs if isinstance(own, Raster)
    ]
    result.notes["dark_border"] = bool(borders and np.concatenate(borders).mean() > 0.9)
    return model


def load(path: PathLike) -> Model:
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
