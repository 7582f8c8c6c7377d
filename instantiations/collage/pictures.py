"""The values of the collage algebra. A collage keeps its parts and maps, so it is exact and shares what repeats."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from algebra import InputError, LimitError
from algebra.typing import Value

MAX_CORNERS = 10_000
MAX_NUMBER = 1e30  # the moments of a shape are of the fourth degree

Window = tuple[float, float, float, float]  # x0, y0, x1, y1, with y upwards
Size = int | tuple[int, int]  # pixels along the longer side, or a width and a height
UNIT_WINDOW: Window = (-0.1, -0.1, 1.1, 1.1)


class Picture:
    """A compact subset of the plane.

    >>> square = Polygon([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> isinstance(square, Picture), square.edges
    (True, 4)
    """

    parts: tuple[Picture, ...] = ()
    depth = 0
    leaves = 1  # when written out as a tree
    edges = 0  # of all those leaves
    polygonal = True  # whether no leaf is a Raster


class Polygon(Picture):
    """A simple polygon, convex or not, with its corners in either order.

    Args:
        corners: A list of points `[x, y]`.

    >>> Polygon([[0, 0], [1, 0], [0, 1]]).edges
    3
    """

    def __init__(self, corners: ArrayLike) -> None:
        points = numbers(corners, (-1, 2), "a polygon is a list of corners [x, y]")
        if len(points) > MAX_CORNERS:
            raise LimitError(f"the polygon has {len(points):,} corners, past the limit of {MAX_CORNERS:,}")
        points = points[(points != np.roll(points, -1, axis=0)).any(axis=1)]
        if len(points) < 3 or np.linalg.matrix_rank(points - points[0]) < 2:
            raise InputError("the polygon has no area: it needs three corners that are not in one line")
        _check_simple(points)
        self.corners, self.edges = points, len(points)

    def __repr__(self) -> str:
        return f"Polygon({reprlib.repr(self.corners.tolist())})"


class Raster(Picture):
    """An image of a window.

    Args:
        cover: `[rows, columns]`: the share of each pixel that is inked, top row first.
        window: x0, y0, x1, y1, with y upwards.

    >>> Raster([[0, 0.5, 1]], (0, 0, 3, 1))
    Raster(3x1 of (0.0, 0.0, 3.0, 1.0))
    """

    polygonal = False

    def __init__(self, cover: ArrayLike, window: ArrayLike = UNIT_WINDOW) -> None:
        self.cover = numbers(cover, (-1, -1), "a raster is a table of numbers from 0 to 1", np.float32)
        if self.cover.min() < 0 or self.cover.max() > 1:
            raise InputError(f"a raster's cover is from 0 to 1, not {self.cover.min():g} to {self.cover.max():g}")
        self.window = window_of(window)
        x0, y0, x1, y1 = self.window
        self.corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])

    def __repr__(self) -> str:
        return f"Raster({self.cover.shape[1]}x{self.cover.shape[0]} of {self.window})"


class Maps:
    """An operator of k affine maps. Call it on k pictures for their `Collage`.

    Args:
        matrices: `[k, 2, 3]`. The matrix `[[a, b, c], [d, e, f]]` takes x, y to ax + by + c, dx + ey + f.

    >>> square = Polygon([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> Maps([[[0.5, 0, 0], [0, 1, 0]], [[0.5, 0, 1], [0, 1, 0]]]).nested(square, 3).leaves
    8
    """

    def __init__(self, matrices: ArrayLike) -> None:
        self.matrices = numbers(matrices, (-1, 2, 3), "an operator is a list of 2x3 matrices [[a, b, c], [d, e, f]]")

    def __len__(self) -> int:
        return len(self.matrices)

    def __call__(self, *parts: Picture) -> Collage:
        if len(parts) != len(self) or not all(isinstance(part, Picture) for part in parts):
            raise InputError(f"this operator takes {len(self)} pictures, not {reprlib.repr(parts)}")
        return Collage(self, parts)

    def nested(self, picture: Picture, depth: int) -> Picture:
        """`F[p, ..., p]` for the picture p, then the same for that, and so on `depth` times."""
        for _ in range(depth):
            picture = self(*[picture] * len(self))
        return picture

    def __repr__(self) -> str:
        return f"Maps({(self.matrices.round(4) + 0.0).tolist()})"


class Collage(Picture):
    """The union of some pictures, each under its own map.

    Args:
        maps: The operator.
        parts: A picture for each of its maps.

    >>> square = Polygon([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> Collage(Maps([[[0.5, 0, 0], [0, 1, 0]]]), (square,)).depth
    1
    """

    def __init__(self, maps: Maps, parts: tuple[Picture, ...]) -> None:
        self.maps, self.parts = maps, parts
        self.depth = 1 + max(part.depth for part in parts)
        self.leaves, self.edges = sum(part.leaves for part in parts), sum(part.edges for part in parts)
        self.polygonal = all(part.polygonal for part in parts)

    def __repr__(self) -> str:
        return f"Collage({len(self.parts)} parts, depth {self.depth})"


def matrices_of(operator: object) -> np.ndarray:
    """Those of a function that is known to be `Maps`."""
    assert isinstance(operator, Maps)
    return operator.matrices


def distinct_parts(pictures: Iterable[Picture]) -> list[Value]:
    """The pictures and all that they are made of, each once, and each before its own parts."""
    seen = dict.fromkeys(pictures)
    queue = list(seen)
    for picture in queue:
        for part in picture.parts:
            if part not in seen:
                seen[part] = None
                queue.append(part)
    return sorted(queue, key=lambda picture: -picture.depth)


def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The maps `[..., 2, 3]` that apply `inner` and then `outer`."""
    product = outer[..., :2] @ inner
    product[..., 2] += outer[..., 2]
    return product


def inverse(maps: np.ndarray) -> np.ndarray:
    linear = np.linalg.inv(maps[..., :2])
    return np.concatenate([linear, -linear @ maps[..., 2:]], axis=-1)


def carry(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The points `[n, 2]` under each of the maps `[..., 2, 3]`, as `[..., n, 2]`."""
    return points @ maps[..., :2].swapaxes(-1, -2) + maps[..., None, :, 2]


def view(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """The map from the plane to the column and row of an image of the window."""
    x0, y0, x1, y1 = window
    across, down = shape[1] / (x1 - x0), shape[0] / (y1 - y0)
    return np.array([[across, 0, -across * x0], [0, -down, down * y1]])


def check_finite(points: np.ndarray) -> None:
    if not np.abs(points).max() < 1e100:
        raise LimitError("the picture grows past 1e100: its maps enlarge it at each level")


def window_of(given: object) -> Window:
    x0, y0, x1, y1 = numbers(given, (4,), "a window is four numbers x0, y0, x1, y1").tolist()
    if not (x0 < x1 and y0 < y1):
        raise InputError(f"a window x0, y0, x1, y1 needs x0 < x1 and y0 < y1, not {[x0, y0, x1, y1]}")
    if min(x1 - x0, y1 - y0) < 1 / MAX_NUMBER:
        raise LimitError(f"the window {[x0, y0, x1, y1]} is narrower than the limit of {1 / MAX_NUMBER:g}")
    return x0, y0, x1, y1


def numbers(given: object, shape: tuple[int, ...], rule: str, kind: DTypeLike = np.float64) -> np.ndarray:
    """An array of finite numbers, in which -1 stands for any length but 0."""
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.zeros(0)
    fits = array.ndim == len(shape) and all(n in (-1, size) for n, size in zip(shape, array.shape, strict=True))
    if not (fits and array.size and array.dtype.kind in "biuf" and np.isfinite(array).all()):
        raise InputError(f"{rule}, not {' '.join(reprlib.repr(given).split())}")
    if max(float(array.max()), -float(array.min())) > MAX_NUMBER:
        raise LimitError(f"{rule}, with no number past the limit of {MAX_NUMBER:g}")
    return array.astype(kind, order="C")


def _check_simple(points: np.ndarray) -> None:
    starts, count = points[:, 0] + 1j * points[:, 1], len(points)
    ends = np.roll(starts, -1)
    low, high = np.minimum(points, np.roll(points, -1, axis=0)), np.maximum(points, np.roll(points, -1, axis=0))

    def straddles(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
        return np.sign(((c - a) * np.conj(b - a)).imag) * np.sign(((d - a) * np.conj(b - a)).imag) <= 0

    for edge in range(count - 2):
        rest = slice(edge + 2, count - (edge == 0))
        near = edge + 2 + np.flatnonzero(((low[rest] <= high[edge]) & (high[rest] >= low[edge])).all(axis=1))
        segment, others = (starts[edge], ends[edge]), (starts[near], ends[near])
        if len(met := near[straddles(*segment, *others) & straddles(*others, *segment)]):
            raise InputError(
                f"the polygon crosses or touches itself: the edge from {points[edge].tolist()} "
                f"meets the edge from {points[met[0]].tolist()}"
            )
