"""Distances between pictures, in the units of the plane.

Where a picture is an image, both are seen through its window, at its pixels.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from algebra import InputError
from instantiations.collage.pictures import Picture, Raster

Distance = Callable[[Picture, Picture], float]

_SIZE = 512  # pixels at which two pictures are compared if neither is an image
_SPLITS = 9  # the earth is moved in 2**9 equal loads
_GRAINS = 1 << 16
_GRIDS = (4, 8, 16, 32)


def symmetric_difference(one: Picture, other: Picture) -> float:
    """The area that is in one picture and not in the other. It is exact between collages of polygons.

    Args:
        one: A picture.
        other: Another.

    >>> from instantiations.collage import Polygon
    >>> one, other = (Polygon([[x, 0], [x + 2, 0], [x + 2, 1], [x, 1]]) for x in (0, 1))
    >>> round(symmetric_difference(one, other), 3)
    2.0
    """
    from instantiations.collage.drawing.pixels import area, is_exact

    _check(one, other)
    if is_exact(one) and is_exact(other):
        return max(2 * area(one, other) - area(one) - area(other), 0.0)
    first, second, pixel = _drawn(one, other)
    return float(np.abs(first - second).sum() * pixel.prod())


def hausdorff(one: Picture, other: Picture) -> float:
    """The farthest that a point of either picture is from the other, to about a pixel.

    One speck of noise changes it.

    Args:
        one: A picture.
        other: Another.

    >>> from instantiations.collage import Polygon
    >>> one, other = (Polygon([[x, 0], [x + 2, 0], [x + 2, 1], [x, 1]]) for x in (0, 1))
    >>> round(hausdorff(one, other), 1)
    1.0
    """
    from scipy.ndimage import distance_transform_edt

    *covers, pixel = _drawn(one, other)
    # Any cover is part of a collage, but the faint grey of an image may be an artefact.
    first, second = (
        shares > (0 if p.polygonal else shares.max() / 10) for shares, p in zip(covers, (one, other), strict=True)
    )
    if not (first.any() and second.any()):
        return math.inf if first.any() or second.any() else 0.0
    return max(float(distance_transform_edt(~b, pixel)[a].max()) for a, b in ((first, second), (second, first)))


def earth_mover(one: Picture, other: Picture) -> float:
    """The least mean distance by which one picture's ink can be carried into the other's, with each as one unit.

    It is an optimal assignment of 512 equal loads.

    Args:
        one: A picture.
        other: Another.

    >>> from instantiations.collage import Polygon
    >>> one, other = (Polygon([[x, 0], [x + 2, 0], [x + 2, 1], [x, 1]]) for x in (0, 1))
    >>> round(earth_mover(one, other), 1)
    1.0
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    first, second, pixel = _drawn(one, other)
    if not (first.any() and second.any()):
        return math.inf if first.any() or second.any() else 0.0
    surplus = first / first.sum() - second / second.sum()  # what both have in one place need not move
    if min(surplus.max(), -surplus.min()) <= 0:
        return 0.0
    costs = cdist(_loads(surplus.clip(0), pixel), _loads((-surplus).clip(0), pixel))
    return float(costs[linear_sum_assignment(costs)].mean() * surplus.clip(0).sum())


def smooth_distance(one: Picture, other: Picture) -> float:
    """The root mean square difference of cover after blurring on grids of 4, 8, 16 and 32 cells across.

    Learning descends its square, one grid after the other. Unlike the area, it pulls pictures that do not overlap.

    Args:
        one: A picture.
        other: Another.

    >>> from instantiations.collage import Polygon
    >>> one, other = (Polygon([[x, 0], [x + 2, 0], [x + 2, 1], [x, 1]]) for x in (0, 1))
    >>> smooth_distance(one, one) < smooth_distance(one, other)
    True
    """
    from instantiations.collage.drawing.pixels import blurred

    first, second, _ = _drawn(one, other)
    return math.sqrt(np.mean([np.square(blurred(first - second, (n, n))).sum() / n**2 for n in _GRIDS]))


def iou(one: Picture, other: Picture) -> float:
    """The area of the intersection over that of the union, with partial cover counted in part.

    Args:
        one: A picture.
        other: Another.

    >>> from instantiations.collage import Polygon
    >>> one, other = (Polygon([[x, 0], [x + 2, 0], [x + 2, 1], [x, 1]]) for x in (0, 1))
    >>> round(iou(one, other), 2)
    0.33
    """
    first, second, _ = _drawn(one, other)
    union = np.maximum(first, second).sum()
    return float(np.minimum(first, second).sum() / union) if union else 1.0


DISTANCES: dict[str, Distance] = {
    distance.__name__: distance for distance in (symmetric_difference, hausdorff, earth_mover, smooth_distance)
}


def _check(*pictures: Picture) -> None:
    for picture in pictures:
        if not isinstance(picture, Picture):
            raise InputError(f"a distance is between pictures, such as a Raster, not a {type(picture).__name__}")


def _drawn(one: Picture, other: Picture) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cover of both on one grid, and the height and width of its pixels."""
    from instantiations.collage.drawing.pixels import cover, frame_of, shape_of

    _check(one, other)
    images = [picture for picture in (one, other) if isinstance(picture, Raster)]
    if len({image.window for image in images}) == 1:
        window, shape = images[0].window, max((image.cover.shape for image in images), key=math.prod)
    else:
        window = frame_of(one, other)
        shape = shape_of(window, _SIZE)
    pixel = np.array([window[3] - window[1], window[2] - window[0]]) / shape
    return cover(one, window, shape).astype(float), cover(other, window, shape).astype(float), pixel


def _loads(mass: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """The centres of compact heaps of equal mass, found by halving each heap across its longer side."""
    totals = mass.cumsum()
    cells = np.searchsorted(totals, (np.arange(_GRAINS) + 0.5) * totals[-1] / _GRAINS)
    heaps = (np.stack(np.divmod(cells, mass.shape[1]), axis=1) * pixel)[None]
    for _ in range(_SPLITS):
        along = np.take_along_axis(heaps, heaps.var(axis=1).argmax(axis=1)[:, None, None], axis=2)
        heaps = np.take_along_axis(heaps, along.argsort(axis=1, kind="stable"), axis=1).reshape(2 * len(heaps), -1, 2)
    return heaps.mean(axis=1)
