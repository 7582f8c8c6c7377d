"""Learning from terms with their pictures, or from one picture of a self-similar shape."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from algebra import Budget, FitOptions, InputError, Result, Term, in_stages, whole_fit
from algebra.typing import PathLike
from instantiations.collage.distances import iou
from instantiations.collage.drawing.pixels import frame_of, shape_of
from instantiations.collage.family import AffineMaps
from instantiations.collage.formats import read_examples, read_picture
from instantiations.collage.learning.polygons import MAX_EDGES
from instantiations.collage.learning.targets import Target, levelled
from instantiations.collage.model import Model
from instantiations.collage.pictures import Maps, Picture, Raster, matrices_of
from instantiations.collage.self_similar.seeds import best_redrawing, seeds_of, squared_error
from instantiations.collage.template import DEFAULT_DISTANCE, Template, nested, x
from instantiations.common.files import naming
from instantiations.common.images import IMAGE_SUFFIXES

_FOR_ALL_STAGES = ("checkpoint", "checkpoint_seconds", "keep_checkpoint", "resume", "parallel")


@whole_fit
def fit(
    template: Template | PathLike,
    examples: Iterable[tuple[Term | str, Picture]] | None = None,
    *,
    maps: int | None = None,
    distance: str | None = None,
    seed: int = 0,
    seconds: float | None = None,
    **options: Unpack[FitOptions],
) -> Model:
    """Learn the unknown operators.

    Without `seconds`, a fit that does not reach its pictures gives up after a fixed amount of work, or sooner if it
    keeps finding the same maps. `AffineMaps` describes the search.

    Args:
        template: A `Template`. Or the path of a file of examples, or of one image of a self-similar shape.
        examples: With a `Template`, pairs of a term and its picture.
        maps: With one image, how many copies of itself it has.
        distance: With a file, the distance to minimise. A `Template` names its own.
        seed: The same seed gives the same run.
        seconds: The time for the whole call.
        options: Any other keyword of `Task.fit`.

    >>> from instantiations.collage import random_puzzle
    >>> puzzle = random_puzzle(0, arities=[1], examples=4, size=32)
    >>> fit(puzzle.template, puzzle.examples).reached
    True
    """
    budget = Budget.of(seconds)
    if isinstance(template, str | os.PathLike) and examples is None:
        if (maps is None) == (Path(template).suffix.lower() in IMAGE_SUFFIXES):
            raise InputError(f"{template}: one image needs `maps`, the number of its maps, and a JSON file takes none")
        if maps is not None:
            image = read_picture(template)
            return fit_self_similar(
                image, maps, distance or DEFAULT_DISTANCE, seed=seed, seconds=_left(budget), **options
            )
        template, examples = read_examples(template, distance or DEFAULT_DISTANCE)
    elif not isinstance(template, Template) or examples is None:
        raise InputError("fit takes a Template and its examples, or the path of a file")
    elif maps is not None or distance is not None:
        raise InputError("`maps` and `distance` are for a file; a Template has its own")
    if not template.algebra.holes:
        raise InputError("every operator is known; give the arity of one that is to be learned in place of its maps")
    pairs = []
    for number, pair in enumerate(examples):
        with naming(f"example {number}"):
            if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[1], Picture):
                raise InputError("it must be a pair of a term and a picture, such as a Raster or `read_picture` gives")
            pairs.append((template.term(pair[0]), levelled(pair[1])))
    result = template.task.fit([template.example(*pair) for pair in pairs], seed=seed, seconds=_left(budget), **options)
    return _model(template, result, pairs)


@whole_fit
def fit_self_similar(
    image: Raster, maps: int, distance: str = DEFAULT_DISTANCE, *, seconds: float | None = None, **options: Any
) -> Model:
    """Learn an operator F from the one example `(distance[x, F[x, ..., x]], {image})`.

    The model has the shapes `hull` and `box`, which enclose F's attractor. `result.notes["term"]` is F nested over one
    of them as often as redraws the image best. `residual` is that of this drawing, so it is modest if the image was
    drawn from another shape. `reached` means that the attractor and the image are alike when blurred, and that no part
    of either is far from the other.

    No map may scale by more than 0.9. One with next to no area, such as a fern's stem, is reported as "free". Such
    maps, much overlap, and images of depth 4 or less may need another `seed`.

    Args:
        image: A picture that is the union of its own copies.
        maps: How many copies.
        distance: The name of the distance to minimise.
        seconds: The time for the whole call.
        options: Any other keyword of `Task.fit`.

    >>> from instantiations.collage import Polygon, draw
    >>> halves = Maps([[[0.5, 0, a], [0, 0.5, b]] for a, b in ((0, 0), (0.5, 0), (0, 0.5))])
    >>> image = draw(halves.nested(Polygon([[0, 0], [1, 0], [0, 1]]), 4), size=48)
    >>> fit_self_similar(image, 3, starts=1).maps["F"].shape
    (3, 2, 3)
    """
    if not isinstance(image, Raster):
        raise InputError(f"the picture must be a Raster, such as `read_picture` gives, not a {type(image).__name__}")
    search, image = Template({}, {"F": maps}, distance), levelled(image)
    saving = {name: options.pop(name) for name in _FOR_ALL_STAGES if name in options}
    with in_stages(seconds, **saving) as stages:
        found = search.task.fit(search.example(_repeated(search, x, 1), image), **stages.next(), **options)
        learned, target = Maps(matrices_of(found.algebra["F"])), Target.of(0, image, image)
        template = Template(seeds_of(learned, target), {"F": maps}, distance)
        name, depth = best_redrawing(learned, template.shapes, target)
        if found.notes["reached"] and not stages.budget.spent:
            learned = _sharpened(learned, template.shapes[name], depth, target, stages.next())
    term = _repeated(template, template.algebra.symbols[name](), depth)
    result = template.task.evaluate(template.example(term, image), template.algebra.fill(F=learned))
    left_open = [entry for entry in found.notes["open"] if entry["why"] != "order"]  # their order never matters here
    notes = {**found.notes, "open": left_open, "term": str(term), "shape": name, "depth": depth}
    history = [*found.history, {**found.history[-1], "maps": {"F": learned.matrices.tolist()}}]
    result = dataclasses.replace(result, notes=notes, history=history, doubts=found.doubts)
    return _model(template, result, [(term, image)])


def _left(budget: Budget) -> float | None:
    return budget.seconds_left if budget.limited else None


def _repeated(template: Template, leaf: Term, depth: int) -> Term:
    symbol = template.algebra.symbols["F"]
    return nested(symbol(*[leaf] * symbol.arity), depth)


def _sharpened(maps: Maps, seed: Picture, depth: int, target: Target, stage: dict[str, Any]) -> Maps:
    """If the picture was drawn from this very seed, a descent on its own term fixes the maps far below a pixel."""
    if (error := squared_error(maps.nested(seed, depth), target)) > np.square(target.shares).sum() / 5:
        return maps
    shallow = min(depth, int(math.log(MAX_EDGES / seed.edges, len(maps))))
    more_ink = np.abs(np.linalg.det(maps.matrices[:, :, :2])).sum() ** (shallow - depth)
    template = Template({"seed": seed}, {"F": len(maps)}, family=AffineMaps(near={"F": maps}))
    image = Raster((target.shares * more_ink).clip(0, 1), target.window)
    example = template.example(_repeated(template, template.term("seed"), shallow), image)
    sharper = Maps(matrices_of(template.task.fit(example, starts=1, progress=False, **stage).algebra["F"]))
    return sharper if squared_error(sharper.nested(seed, depth), target) < error / 3 else maps


def _model(template: Template, result: Result, pairs: list[tuple[Term, Picture]]) -> Model:
    """Note in the result how its examples were drawn, and how well they are matched."""
    model, first = Model(template, result), pairs[0][1]
    window = first.window if isinstance(first, Raster) else frame_of(*(picture for _, picture in pairs))
    height, width = first.cover.shape if isinstance(first, Raster) else shape_of(window, 256)
    overlap = np.mean([iou(picture, model.picture(term)) for term, picture in pairs])
    result.notes.update(window=list(window), size=[width, height], iou=float(overlap))
    covers = [picture.cover for _, picture in pairs if isinstance(picture, Raster)]
    borders = [np.r_[cover[[0, -1]].ravel(), cover[:, [0, -1]].ravel()] for cover in covers]
    result.notes["dark_border"] = bool(borders and np.concatenate(borders).mean() > 0.9)
    result.doubts[:] = model.doubts
    return model
