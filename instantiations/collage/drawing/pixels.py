"""Pictures as the share of each pixel that they cover."""

from __future__ import annotations

import numbers
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, LimitError
from algebra.typing import Value
from instantiations.collage.drawing.layout import Layout
from instantiations.collage.drawing.outline import integrate, segments_of
from instantiations.collage.drawing.samples import sampled
from instantiations.collage.pictures import (
    Picture,
    Raster,
    Size,
    Window,
    carry,
    check_finite,
    compose,
    distinct_parts,
    view,
    window_of,
)

MAX_SIZE = 4096
MAX_EXACT_EDGES = 1 << 15

_NO_DERIVATIVES = (
    np.zeros((0, 2, 0), np.float32),
    np.zeros(0, np.int32),
    np.zeros(0, np.int64),
    np.zeros((0, 0), np.float32),
)


def draw(picture: Picture, window: ArrayLike | None = None, size: Size = 256) -> Raster:
    """An anti-aliased image.

    Up to 32,768 edges it is exact to rounding. A larger picture, or one with an image as a leaf, is sampled at 4 to 256
    points a pixel.

    Args:
        picture: What to draw.
        window: x0, y0, x1, y1. By default it holds the picture.
        size: Pixels along the longer side, or a pair of width and height.

    >>> from instantiations.collage import Polygon
    >>> triangle = Polygon([[0, 0], [1, 0], [0, 1]])
    >>> draw(triangle, (0, 0, 1, 1), 2).cover.round(2).tolist()
    [[0.5, 0.0], [1.0, 0.5]]
    """
    if not isinstance(picture, Picture):
        raise InputError(f"only a picture can be drawn, not a {type(picture).__name__}; draw a term with its Template")
    window = frame_of(picture) if window is None else window_of(window)
    return Raster(cover(picture, window, shape_of(window, size)), window)


def shape_of(window: Window, size: Size) -> tuple[int, int]:
    """Rows and columns."""
    sides: Sequence[Value] = size if isinstance(size, tuple | list) and len(size) == 2 else [size]
    if not all(isinstance(side, numbers.Integral) and int(side) > 0 for side in sides):
        raise InputError(f"size is a positive whole number of pixels, or a pair of width and height, not {size!r}")
    if max(sides) > MAX_SIZE:
        raise LimitError(f"an image is drawn up to {MAX_SIZE:,} pixels a side, not {max(sides):,}")
    if len(sides) == 2:
        return int(sides[1]), int(sides[0])
    longer, width, height = int(sides[0]), window[2] - window[0], window[3] - window[1]
    return max(round(longer * height / max(width, height)), 1), max(round(longer * width / max(width, height)), 1)


def frame_of(*pictures: Picture) -> Window:
    """A window that holds the pictures, with a margin round those that are not images."""
    points = np.concatenate([Layout(picture).extremes[0] for picture in pictures])
    low, high = points.min(axis=0), points.max(axis=0)
    margin = 0 if all(isinstance(picture, Raster) for picture in pictures) else (high - low).max() / 32 or 1
    return window_of([*(low - margin), *(high + margin)])


def cover(picture: Picture, window: Window, shape: tuple[int, int], bleed: float = 0.0) -> np.ndarray:
    """`bleed` widens each leaf by so many pixels, where the picture is drawn exactly."""
    if isinstance(picture, Raster):
        if (picture.window, picture.cover.shape) == (window, shape):
            return picture.cover
        return resampled(picture.cover, picture.window, window, shape).clip(0, 1)
    if not is_exact(picture):
        return sampled(picture, window, shape)
    ink = np.zeros((1, shape[0] + 1, shape[1] + 2))
    integrate(*_boundary([picture], view(window, shape), bleed), False, ink, *_NO_DERIVATIVES)
    shares = ink[0, :-1, :-2].clip(0, 1)
    return np.where(shares < 1e-6, 0, shares)  # what the nudges and rounding leave in empty pixels


def is_exact(picture: Picture) -> bool:
    return picture.polygonal and picture.edges <= MAX_EXACT_EDGES


def area(*pictures: Picture) -> float:
    """The area of the union of the pictures.

    Args:
        pictures: One or more.

    >>> from instantiations.collage import Polygon
    >>> triangle = Polygon([[0, 0], [1, 0], [0, 1]])
    >>> round(area(triangle, triangle), 6)
    0.5
    """
    window = frame_of(*pictures)
    size = (window[2] - window[0]) * (window[3] - window[1])
    if not all(map(is_exact, pictures)):
        return float(np.max([cover(picture, window, (512, 512)) for picture in pictures], axis=0).mean() * size)
    points, segments = _boundary(pictures, view(window, (256, 256)), 0.0)
    start, end = (points[segments[:, column].astype(int)] for column in (1, 2))
    return float((start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]) @ (segments[:, 4] - segments[:, 3]) * size / 2**17)


def resampled(shares: np.ndarray, source: Window, window: Window, shape: tuple[int, int]) -> np.ndarray:
    """An image of one window as an image of another."""
    lines = []
    for axis in (0, 1):
        ends = carry(view(window, shape), np.array([source[::3], source[2:0:-1]]))[:, 1 - axis]
        lines.append(np.linspace(ends[0], ends[1], shares.shape[axis] + 1))
    down, across = (
        np.diff((borders - np.arange(n)[:, None]).clip(0, 1)) for borders, n in zip(lines, shape, strict=True)
    )
    return down @ shares @ across.T


def blurred(shares: np.ndarray, cells: tuple[int, int]) -> np.ndarray:
    """The ink under a bilinear hat function round each corner of a grid of `cells`, in units of a cell's area."""
    weights = []
    for pixels, count in zip(shares.shape, cells, strict=True):
        offsets = (np.linspace(0, count, pixels + 1) - np.arange(count + 1)[:, None]).clip(-1, 1)
        weights.append(np.diff(offsets - offsets * np.abs(offsets) / 2))
    return weights[0] @ shares @ weights[1].T


def _boundary(pictures: Sequence[Picture], outer: np.ndarray, bleed: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners of all leaves under the map `outer`, and the segments that bound their union."""
    copies, placed = defaultdict(list), []
    for picture in pictures:
        copies[picture].append(outer[None])
    with np.errstate(over="ignore", invalid="ignore"):
        for part in distinct_parts(pictures):
            maps = np.concatenate(copies.pop(part))
            for number, inner in enumerate(part.parts):
                copies[inner].append(compose(maps, part.maps.matrices[number]))
            if not part.parts:
                placed.append(carry(maps, part.corners))
    points = np.concatenate([corners.reshape(-1, 2) for corners in placed])
    check_finite(points)
    first = np.cumsum([0, *(corners.shape[1] for corners in placed for _ in corners)])
    return points, segments_of(points, first, np.array([0, len(first) - 1]), bleed)
