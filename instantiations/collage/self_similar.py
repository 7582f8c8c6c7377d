"""The maps of a self-similar shape from one picture of it: the example is `(distance[x, F[x, ..., x]], {picture})`."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np

from algebra import InputError, Term
from instantiations.collage.drawing.layout import Layout
from instantiations.collage.drawing.pixels import area, cover
from instantiations.collage.family import AffineMaps
from instantiations.collage.learning.polygons import MAX_EDGES
from instantiations.collage.learning.targets import Target
from instantiations.collage.model import Model, modelled
from instantiations.collage.pictures import Maps, Picture, Polygon, Raster
from instantiations.collage.template import Template, nested, x

_MOST_CORNERS = 12
_MOST_DEPTH = 30


def fit_self_similar(image: Raster, maps: int, distance: str = "symmetric_difference", **options: Any) -> Model:
    """Learn an operator F of so many maps. The options are those of `Task.fit`.

    The model has the shapes `hull` and `box`, which enclose F's attractor. `result.notes["term"]` is F nested over one
    of them as often as redraws the image best.
    """
    if not isinstance(image, Raster):
        raise InputError(f"the picture must be a Raster, such as `read_picture` gives, not a {type(image).__name__}")
    search = Template({}, {"F": maps}, distance)
    found = search.task.fit(search.example(_repeated(search, x, 1), image), **options)
    learned: Any = found.algebra["F"]
    target = Target.of(0, image, image)
    template = Template(_seeds(learned, target), {"F": maps}, distance)
    choices = [(name, n) for name, seed in template.shapes.items() for n in _depths(learned, seed, target)]
    name, depth = min(choices, key=lambda own: _error(learned.nested(template.shapes[own[0]], own[1]), target))
    if found.notes["reached"] and not found.notes.get("interrupted"):
        learned = _sharpened(learned, template.shapes[name], depth, target)
    term = _repeated(template, template.algebra.symbols[name](), depth)
    result = template.task.evaluate(template.example(term, image), template.algebra.fill(F=learned))
    left_open = [entry for entry in found.notes["open"] if entry["why"] != "order"]  # their order never matters here
    notes = {**found.notes, "open": left_open, "term": str(term), "shape": name, "depth": depth}
    history = [*found.history, {**found.history[-1], "maps": {"F": learned.matrices.tolist()}}]
    return modelled(template, dataclasses.replace(result, notes=notes, history=history), [(term, image)])


def _repeated(template: Template, leaf: Term, depth: int) -> Term:
    symbol = template.algebra.symbols["F"]
    return nested(symbol(*[leaf] * symbol.arity), depth)


def _error(picture: Picture, target: Target) -> float:
    return float(np.square(cover(picture, target.window, target.shares.shape) - target.shares).sum())


def _seeds(maps: Maps, target: Target) -> dict[str, Polygon]:
    ink = target.points(target.ink())[0]
    (x0, y0), (x1, y1) = ink.min(axis=0), ink.max(axis=0) + 1e-6
    corners = Layout(maps.nested(Raster([[1]], (x0, y0, x1, y1)), 60)).extremes[0]
    size = np.ptp(ink, axis=0).max() or 1.0
    while len(corners) > 3:  # drop the corner that matters least
        (a, b), (c, d) = (corners - np.roll(corners, 1, axis=0)).T, (np.roll(corners, -1, axis=0) - corners).T
        if (losses := np.abs(a * d - b * c)).min() > size**2 / 200 and len(corners) <= _MOST_CORNERS:
            break
        corners = np.delete(corners, losses.argmin(), axis=0)
    (x0, y0), (x1, y1) = corners.min(axis=0), np.maximum(corners.max(axis=0), corners.min(axis=0) + size / 100)
    seeds = dict.fromkeys(["hull", "box"], Polygon([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]))
    with contextlib.suppress(InputError):  # an attractor on a line has no hull
        seeds["hull"] = Polygon(corners)
    return seeds


def _depths(maps: Maps, seed: Picture, target: Target) -> range:
    """Those at which the collage has about the picture's ink, or else has pieces that are far below a pixel."""
    x0, y0, x1, y1 = target.window
    linear, pixels = maps.matrices[:, :, :2], area(seed) / ((x1 - x0) * (y1 - y0)) * target.shares.size
    shrink, largest = np.abs(np.linalg.det(linear)).sum(), np.linalg.norm(linear, 2, axis=(1, 2)).max()
    depth = math.log(16 * math.sqrt(pixels) + 2) / -math.log(min(max(largest, 1e-3), 0.99))
    if 0 < shrink < 0.98:
        depth = min(depth, math.log(max(target.shares.sum(), 1e-9) / pixels) / math.log(shrink))
    first = min(max(math.floor(depth), 1), _MOST_DEPTH)
    return range(first, first + 2)


def _sharpened(maps: Maps, seed: Picture, depth: int, target: Target) -> Maps:
    """If the picture was drawn from this very seed, a descent on its own term fixes the maps far below a pixel."""
    if (error := _error(maps.nested(seed, depth), target)) > np.square(target.shares).sum() / 5:
        return maps
    shallow = min(depth, int(math.log(MAX_EDGES / seed.edges, len(maps))))
    more_ink = np.abs(np.linalg.det(maps.matrices[:, :, :2])).sum() ** (shallow - depth)
    template = Template({"seed": seed}, {"F": len(maps)}, family=AffineMaps(near={"F": maps}))
    image = Raster((target.shares * more_ink).clip(0, 1), target.window)
    example = template.example(_repeated(template, template.term("seed"), shallow), image)
    sharper: Any = template.task.fit(example, starts=1, progress=False).algebra["F"]
    return sharper if _error(sharper.nested(seed, depth), target) < error / 3 else maps
