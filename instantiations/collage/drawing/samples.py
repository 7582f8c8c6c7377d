"""Drawing by many samples a pixel, for pictures too large to outline. A part that occurs often is drawn once."""

from __future__ import annotations

import math

import numpy as np

from instantiations.collage.drawing.layout import Layout, Sheet
from instantiations.collage.drawing.outline import kernel
from instantiations.collage.pictures import Picture, Polygon, Raster, Window, compose, inverse, view

_SIDE = 6144  # samples along the image


def sampled(picture: Picture, window: Window, shape: tuple[int, int]) -> np.ndarray:
    """The share of each pixel's samples that lie in the picture."""
    each = min(max(_SIDE // max(shape), 2), 16)
    bitmap = _paint(Layout(picture).sheets(window, (shape[0] * each, shape[1] * each)))
    counts = bitmap.reshape(shape[0], each, -1).sum(axis=1, dtype=np.uint16).reshape(*shape, each).sum(axis=2)
    return counts / (255 * each * each)


def _paint(sheets: list[Sheet]) -> np.ndarray:
    bitmaps: dict[int, np.ndarray] = {}
    for number in reversed(range(len(sheets))):
        canvas = bitmaps[number] = np.zeros(sheets[number].shape, np.uint8)
        for part, maps in sheets[number].pieces:
            if isinstance(part, Polygon):
                _fill(canvas, number, part.corners, maps, np.empty((len(part.corners), 4)))
            elif isinstance(part, Raster):
                source = np.rint(255 * part.cover).astype(np.uint8)
                _stamp(canvas, number, source, compose(maps, inverse(view(part.window, source.shape))))
            else:
                _stamp(canvas, number, bitmaps[part], compose(maps, inverse(sheets[part].view)))
                if sheets[part].last_user == number:
                    del bitmaps[part]
    return bitmaps[0]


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
                if canvas[row, column]:
                    continue
                x, y, threshold = _jitter(seed, column, row)
                u, v = scale * (e * (x - c) - b * (y - f)), scale * (a * (y - f) - d * (x - c))
                if 0 <= u < width and 0 <= v < height and source[int(v), int(u)] > threshold:
                    canvas[row, column] = 255
