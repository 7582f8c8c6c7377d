"""Drawing by many samples a pixel, for pictures too large to outline. A part that occurs often is drawn once."""

from __future__ import annotations

import math

import numpy as np

from instantiations.collage.drawing.layout import Canvas, Layout
from instantiations.collage.drawing.outline import kernel
from instantiations.collage.pictures import Picture, Polygon, Raster, Window, compose, inverse, view

_SIDE = 6144  # samples along the image
_TILE, _BLOCK = 16, 8  # samples along a square of a canvas, and of a source
_EMPTY, _FULL, _MIXED = range(3)


def sampled(picture: Picture, window: Window, shape: tuple[int, int]) -> np.ndarray:
    """The share of each pixel's samples that lie in the picture."""
    each = min(max(_SIDE // max(shape), 2), 16)
    bitmap = _paint(Layout(picture).canvases(window, (shape[0] * each, shape[1] * each)))
    counts = bitmap.reshape(shape[0], each, -1).sum(axis=1, dtype=np.uint16).reshape(*shape, each).sum(axis=2)
    return counts / (255 * each * each)


def _paint(canvases: list[Canvas]) -> np.ndarray:
    bitmaps: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # each with its summary
    for number in reversed(range(len(canvases))):
        canvas = np.zeros(canvases[number].shape, np.uint8)
        for part, maps in canvases[number].pieces:
            if isinstance(part, Polygon):
                _fill(canvas, number, part.corners, maps, np.empty((len(part.corners), 4)))
            elif isinstance(part, Raster):
                source = np.rint(255 * part.cover).astype(np.uint8)
                placed = compose(maps, inverse(view(part.window, source.shape)))
                _stamp(canvas, number, source, _summary(source), placed)
            else:
                _stamp(canvas, number, *bitmaps[part], compose(maps, inverse(canvases[part].view)))
                if canvases[part].last_user == number:
                    del bitmaps[part]
        if number:
            bitmaps[number] = canvas, _summary(canvas)
    return canvas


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
            active, left, right, has_corner = 0, float(canvas.shape[1]), 0.0, False
            x0, y0 = a * corners[-1, 0] + b * corners[-1, 1] + c, d * corners[-1, 0] + e * corners[-1, 1] + f
            for v in range(len(corners)):
                x1, y1 = a * corners[v, 0] + b * corners[v, 1] + c, d * corners[v, 0] + e * corners[v, 1] + f
                if y0 != y1 and min(y0, y1) < row + 1 and max(y0, y1) > row:
                    edges[active, 0], edges[active, 1], edges[active, 2] = x0, y0, y1
                    edges[active, 3] = (x1 - x0) / (y1 - y0)
                    active, left, right = active + 1, min(left, x0, x1), max(right, x0, x1)
                x0, y0, has_corner = x1, y1, has_corner or row <= y1 <= row + 1
            column, end = int(min(max(left, 0.0), canvas.shape[1])), int(min(right + 1, canvas.shape[1]))
            while column < end:
                if not has_corner and end - column > _TILE:
                    until, inside = _plain_run(edges, active, row, column, end)
                    if inside:
                        canvas[row, column:until] = 255
                    column = until
                if column < end and canvas[row, column] == 0:
                    x, y, _ = _jitter(seed, column, row)
                    for k in range(active):
                        if (edges[k, 1] > y) != (edges[k, 2] > y) and x < edges[k, 0] + (y - edges[k, 1]) * edges[k, 3]:
                            canvas[row, column] ^= 255
                column += 1


@kernel
def _plain_run(edges: np.ndarray, active: int, row: int, column: int, end: int) -> tuple[int, bool]:
    """Up to where no edge enters the cells from `column` on, and whether those are inside. Each edge spans the row."""
    inside = False
    for k in range(active):
        x = edges[k, 0] + (row - edges[k, 1]) * edges[k, 3]
        if max(x, x + edges[k, 3]) + 1 > column:
            end, inside = int(min(max(min(x, x + edges[k, 3]) - 1, column), end)), not inside
    return end, inside


def _summary(source: np.ndarray) -> np.ndarray:
    """[2, rows, columns]: how many blocks above and to the left have some ink, and how many have some gap."""
    marks = np.zeros((2, -(-source.shape[0] // _BLOCK) + 1, -(-source.shape[1] // _BLOCK) + 1), np.int32)
    for mark, extreme, plain in zip(marks, (np.maximum, np.minimum), (0, 255), strict=True):
        bands = source
        for _ in range(2):  # down, then across
            lines, bands = bands, bands[::_BLOCK].copy()
            for offset in range(1, _BLOCK):
                some = lines[offset::_BLOCK]
                extreme(bands[: len(some)], some, out=bands[: len(some)])
            bands = bands.T
        mark[1:, 1:] = bands != plain
    return marks.cumsum(axis=1, out=marks).cumsum(axis=2, out=marks)


@kernel
def _look(summary: np.ndarray, shape: tuple, u: float, v: float, across: float, down: float) -> int:
    """What the source holds in the box that reaches so far from (u, v)."""
    height, width = shape
    if not (u + across >= 0 and u - across < width and v + down >= 0 and v - down < height):
        return _EMPTY
    left, right = int(max(u - across, 0.0)) // _BLOCK, int(min(u + across, width - 1.0)) // _BLOCK + 1
    top, bottom = int(max(v - down, 0.0)) // _BLOCK, int(min(v + down, height - 1.0)) // _BLOCK + 1
    if summary[0, bottom, right] - summary[0, top, right] == summary[0, bottom, left] - summary[0, top, left]:
        return _EMPTY
    solid = summary[1, bottom, right] - summary[1, top, right] == summary[1, bottom, left] - summary[1, top, left]
    return _FULL if solid and across <= u < width - across and down <= v < height - down else _MIXED


@kernel
def _stamp(canvas: np.ndarray, seed: int, source: np.ndarray, summary: np.ndarray, maps: np.ndarray) -> None:
    """A tile at a time, since only those on the source's outline need their samples tested."""
    height, width = source.shape
    for n in range(len(maps)):
        a, b, c, d, e, f = maps[n, 0, 0], maps[n, 0, 1], maps[n, 0, 2], maps[n, 1, 0], maps[n, 1, 1], maps[n, 1, 2]
        scale = 1 / (a * e - b * d)
        if not math.isfinite(scale):
            continue
        x, y = c + (a * width + b * height) / 2, f + (d * width + e * height) / 2
        across, down = (abs(a) * width + abs(b) * height) / 2, (abs(d) * width + abs(e) * height) / 2
        left, right = int(max(x - across, 0.0)), int(min(x + across + 1, canvas.shape[1]))
        top, bottom = int(max(y - down, 0.0)), int(min(y + down + 1, canvas.shape[0]))
        across, down = abs(scale) * _TILE / 2 * (abs(e) + abs(b)), abs(scale) * _TILE / 2 * (abs(a) + abs(d))
        for first_row in range(top, bottom, _TILE):
            for first in range(left, right, _TILE):
                x, y = first + _TILE / 2 - c, first_row + _TILE / 2 - f
                held = _look(summary, source.shape, scale * (e * x - b * y), scale * (a * y - d * x), across, down)
                for row in range(first_row, first_row if held == _EMPTY else min(first_row + _TILE, bottom)):
                    if held == _FULL:
                        canvas[row, first : min(first + _TILE, right)] = 255
                        continue
                    for column in range(first, min(first + _TILE, right)):
                        if canvas[row, column]:
                            continue
                        x, y, threshold = _jitter(seed, column, row)
                        u, v = scale * (e * (x - c) - b * (y - f)), scale * (a * (y - f) - d * (x - c))
                        if 0 <= u < width and 0 <= v < height and source[int(v), int(u)] > threshold:
                            canvas[row, column] = 255
