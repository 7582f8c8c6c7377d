"""Shapes from which learned maps redraw a self-similar picture, and how deep they must be nested for that."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping

import numpy as np

from algebra import InputError
from instantiations.collage.drawing.layout import Layout
from instantiations.collage.drawing.pixels import area, cover
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import Maps, Picture, Polygon, Raster

_MOST_CORNERS = 12
_MOST_DEPTH = 30


def best_redrawing(maps: Maps, seeds: Mapping[str, Picture], target: Target) -> tuple[str, int]:
    """The name of the seed, and the depth, with which the maps come nearest to the target."""
    choices = [(name, depth) for name, seed in seeds.items() for depth in _depths(maps, seed, target)]
    return min(choices, key=lambda choice: squared_error(maps.nested(seeds[choice[0]], choice[1]), target))


def squared_error(picture: Picture, target: Target) -> float:
    return float(np.square(cover(picture, target.window, target.shares.shape) - target.shares).sum())


def seeds_of(maps: Maps, target: Target) -> dict[str, Polygon]:
    """The convex `hull` of the maps' attractor, with few corners, and its `box`."""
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
