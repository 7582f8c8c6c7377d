"""Drawing by many samples a pixel, for pictures too large to outline. A part that occurs often is drawn once."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from algebra import LimitError
from instantiations.collage.drawing.outline import kernel
from instantiations.collage.pictures import (
    Collage,
    Picture,
    Polygon,
    Raster,
    Window,
    carry,
    compose,
    distinct_parts,
    inverse,
    view,
)

MAX_PIECES = 1 << 23  # copies of one part that are placed one by one
MAX_SAMPLES = 1 << 34  # that are tested in all
_SIDE = 6144  # samples along the image
_OFTEN = 64  # a part with so many copies and so many leaves gets a bitmap of its own
_LEAST_BITMAP = 256


def sampled(picture: Picture, window: Window, shape: tuple[int, int]) -> np.ndarray:
    """The share of each pixel's samples that lie in the picture."""
    each = min(max(_SIDE // max(shape), 2), 16)
    bitmap = _paint(*_plan(picture, window, (shape[0] * each, shape[1] * each)))
    counts = bitmap.reshape(shape[0], each, -1).sum(axis=1, dtype=np.uint16).reshape(*shape, each).sum(axis=2)
    return counts / (255 * each * each)


def hulls(picture: Picture) -> dict[Picture, np.ndarray]:
    """The corners of the convex hull of each part."""
    found: dict[Picture, np.ndarray] = {}
    for part in reversed(distinct_parts([picture])):
        if isinstance(part, Collage):
            with np.errstate(over="ignore", invalid="ignore"):
                points = np.concatenate(
                    [carry(m, found[p]) for m, p in zip(part.maps.matrices, part.parts, strict=True)]
                )
        else:
            points = part.corners
        if not np.abs(points).max() < 1e100:
            raise LimitError("the picture grows past 1e100: its maps enlarge it at each level")
        found[part] = points if len(points) < 32 else convex_hull(points)
    return found


def convex_hull(points: np.ndarray) -> np.ndarray:
    """Its corners in order, thinned to 1,024 at most."""
    from scipy.spatial import ConvexHull

    shifted = points - points.min(axis=0)
    if not shifted.any():
        return points[:1]
    corners = ConvexHull(shifted / shifted.max(), qhull_options="QJ").vertices  # joggled, as they may be in one line
    return points[corners[:: -(-len(corners) // 1024)]]


_Sheet = tuple[tuple[int, int], np.ndarray, list[tuple[Any, np.ndarray]]]  # shape, view, and the parts with their maps


def _plan(picture: Picture, window: Window, shape: tuple[int, int]) -> tuple[dict[Any, _Sheet], dict[Any, Any]]:
    """A sheet for the image, under the key None, and one for each frequent part; and who uses each sheet last."""
    hull, work = hulls(picture), 0.0
    sheets: dict[Any, _Sheet] = {None: (shape, view(window, shape), [])}
    order, last_user = {None: 0}, {}
    copies: dict[Any, dict[Any, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))  # part -> sheet -> maps
    copies[picture][None].append(sheets[None][1][None])
    for part in distinct_parts([picture]):
        low, high = hull[part].min(axis=0), hull[part].max(axis=0)
        placed, samples, needed = {}, 0.0, np.zeros(2)
        for owner, listed in copies.pop(part, {}).items():
            if sum(map(len, listed)) > MAX_PIECES:
                raise LimitError(f"the picture has more than {MAX_PIECES:,} pieces that must be drawn one by one")
            maps = np.concatenate(listed)
            centre, reach = carry(maps, (low + high)[None] / 2)[:, 0], np.abs(maps[:, :, :2]) @ ((high - low) / 2)
            extent = np.minimum(centre + reach, sheets[owner][0][::-1]) - np.maximum(centre - reach, 0)
            if (seen := (extent > 0).all(axis=1)).any():
                placed[owner], samples = maps[seen], samples + extent[seen].prod(axis=1).sum()
                needed = np.maximum(
                    needed, np.hypot(*maps[seen][:, :, :2].transpose(1, 0, 2)).max(axis=0) * (high - low)
                )
        often = part.leaves >= _OFTEN and sum(map(len, placed.values())) >= _OFTEN
        often = often and needed.max() <= 2 * max(shape) and (high > low).all()
        if often or not part.parts:
            if (work := work + samples) > MAX_SAMPLES:
                raise LimitError("the picture has too many large parts on top of each other; draw it smaller")
            for owner, maps in placed.items():
                sheets[owner][2].append((part, maps))
        if often:
            width, height = np.clip(np.ceil(needed), _LEAST_BITMAP, max(shape)).astype(int).tolist()
            sheets[part] = ((height, width), view((*low, *high), (height, width)), [])
            order[part], last_user[part] = len(order), min(placed, key=order.__getitem__)
            placed = {part: sheets[part][1][None]}
        for owner, maps in placed.items():
            for number, inner in enumerate(part.parts):
                copies[inner][owner].append(compose(maps, part.maps.matrices[number]))
    return sheets, last_user


def _paint(sheets: dict[Any, _Sheet], last_user: dict[Any, Any]) -> np.ndarray:
    bitmaps: dict[Any, np.ndarray] = {}
    for seed, (owner, (shape, _, pieces)) in enumerate(reversed(sheets.items())):
        canvas = bitmaps[owner] = np.zeros(shape, np.uint8)
        for part, maps in pieces:
            if isinstance(part, Polygon):
                _fill(canvas, seed, part.corners, maps, np.empty((len(part.corners), 4)))
            elif isinstance(part, Raster):
                source = np.rint(255 * part.cover).astype(np.uint8)
                _stamp(canvas, seed, source, compose(maps, inverse(view(part.window, source.shape))))
            else:
                _stamp(canvas, seed, bitmaps[part], compose(maps, inverse(sheets[part][1])))
                if last_user[part] is owner:
                    del bitmaps[part]
    return bitmaps[None]


@kernel
def _jitter(seed: int, column: int, row: int) -> tuple[float, float, int]:
    """The place of a sample in its cell, and a threshold for grey. A regular grid would beat against a fractal."""
    bits = (column * 0x2545F4914F6CDD1D) ^ (row * 0x5851F42D4C957F2D + seed * 0x14057B7EF767814F)
    bits = (bits ^ (bits >> 29)) * 0x3C79AC492BA7B653
    bits = bits ^ (bits >> 32)
    return (
        column + ((bits & 1023) + 0.5) / 1024,
        row + ((bits >> 10 & 1023) + 0.5) / 1024,
        (bits >> 20 & 4095) * 255 >> 12,
    )


@kernel
def _fill(canvas: np.ndarray, seed: int, corners: np.ndarray, maps: np.ndarray, edges: np.ndarray) -> None:
    for n in range(len(maps)):
        a, b, c, d, e, f = maps[n, 0, 0], maps[n, 0, 1], maps[n, 0, 2], maps[n, 1, 0], maps[n, 1, 1], maps[n, 1, 2]
        top, bottom = float(canvas.shape[0]), 0.0
        for v in range(len(corners)):
            y = d * corners[v, 0] + e * corners[v, 1] + f
            top, bottom = min(top, y), max(bottom, y)
        for row in range(int(max(top, 0.0)), int(min(bottom + 1, canvas.shape[0]))):
            active, left, right = 0, float(canvas.shape[1]), 0.0
            x0, y0 = a * corners[-1, 0] + b * corners[-1, 1] + c, d * corners[-1, 0] + e * corners[-1, 1] + f
            for v in range(len(corners)):
                x1, y1 = a * corners[v, 0] + b * corners[v, 1] + c, d * corners[v, 0] + e * corners[v, 1] + f
                if y0 != y1 and min(y0, y1) < row + 1 and max(y0, y1) > row:
                    edges[active, 0], edges[active, 1], edges[active, 2] = x0, y0, y1
                    edges[active, 3] = (x1 - x0) / (y1 - y0)
                    active, left, right = active + 1, min(left, x0, x1), max(right, x0, x1)
                x0, y0 = x1, y1
            for column in range(int(max(left, 0.0)), int(min(right + 1, canvas.shape[1]))):
                if canvas[row, column] == 0:
                    x, y, _ = _jitter(seed, column, row)
                    for k in range(active):
                        if (edges[k, 1] > y) != (edges[k, 2] > y) and x < edges[k, 0] + (y - edges[k, 1]) * edges[k, 3]:
                            canvas[row, column] ^= 255


@kernel
def _stamp(canvas: np.ndarray, seed: int, source: np.ndarray, maps: np.ndarray) -> None:
    height, width = source.shape
    for n in range(len(maps)):
        a, b, c, d, e, f = maps[n, 0, 0], maps[n, 0, 1], maps[n, 0, 2], maps[n, 1, 0], maps[n, 1, 1], maps[n, 1, 2]
        scale = 1 / (a * e - b * d)
        if not math.isfinite(scale):
            continue
        x, y = c + (a * width + b * height) / 2, f + (d * width + e * height) / 2
        across, down = (abs(a) * width + abs(b) * height) / 2, (abs(d) * width + abs(e) * height) / 2
        left, right = int(max(x - across, 0.0)), int(min(x + across + 1, canvas.shape[1]))
        for row in range(int(max(y - down, 0.0)), int(min(y + down + 1, canvas.shape[0]))):
            for column in range(left, right):
                x, y, threshold = _jitter(seed, column, row)
                u, v = scale * (e * (x - c) - b * (y - f)), scale * (a * (y - f) - d * (x - c))
                if 0 <= u < width and 0 <= v < height and source[int(v), int(u)] > threshold:
                    canvas[row, column] = 255
