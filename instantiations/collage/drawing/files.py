"""PNG and SVG, dark on light."""

from __future__ import annotations

import base64
import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, write_atomically
from instantiations.collage.drawing.pixels import draw, frame_of, shape_of
from instantiations.collage.pictures import Collage, Picture, Raster, Size, distinct_parts, inverse, view, window_of
from instantiations.common.images import png_of


def write_picture(
    picture: Picture, path: str | os.PathLike[str], window: ArrayLike | None = None, size: Size | None = None
) -> None:
    """Write a picture, dark on light.

    Args:
        picture: What to draw.
        path: Its name ends in .png or .svg.
        window: x0, y0, x1, y1. By default it holds the picture.
        size: Pixels along the longer side, or a pair of width and height. An image keeps its own, and others get 256.

    >>> from instantiations.collage import Polygon
    >>> triangle = Polygon([[0, 0], [1, 0], [0, 1]])
    >>> write_picture(triangle, "triangle.png")
    """
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg"):
        raise InputError(f"cannot write {path}: a picture's name ends in .png or .svg")
    if size is None:
        size = picture.cover.shape[::-1] if isinstance(picture, Raster) else 256
    write_atomically(
        path, png(draw(picture, window, size)) if suffix == ".png" else svg(picture, window, size).encode()
    )


def png(image: Raster, transparent: bool = False) -> bytes:
    ink = np.rint(255 * image.cover).astype(np.uint8)
    return png_of(np.dstack([np.zeros_like(ink), ink]) if transparent else 255 - ink)


def svg(picture: Picture, window: ArrayLike | None = None, size: Size = 256) -> str:
    """The text of an SVG file. Each distinct part is defined once, so it grows with the shared term only.

    A viewer has to expand the parts, and may refuse a million.

    Args:
        picture: What to draw.
        window: x0, y0, x1, y1. By default it holds the picture.
        size: Pixels along the longer side, or a pair of width and height.

    >>> from instantiations.collage import Polygon
    >>> triangle = Polygon([[0, 0], [1, 0], [0, 1]])
    >>> svg(triangle).count("<polygon")
    1
    """
    window = frame_of(picture) if window is None else window_of(window)
    height, width = shape_of(window, size)
    numbers = {part: number for number, part in enumerate(reversed(distinct_parts([picture])))}

    def use(part: Picture, matrix: np.ndarray) -> str:
        return f'<use xlink:href="#p{numbers[part]}" transform="matrix({_listed(matrix.T)})"/>'

    lines = []
    for part, number in numbers.items():
        if isinstance(part, Collage):
            lines.append(f'<g id="p{number}">{"".join(map(use, part.parts, part.maps.matrices))}</g>')
        elif isinstance(part, Raster):
            (rows, columns), data = part.cover.shape, base64.b64encode(png(part, transparent=True)).decode()
            lines.append(
                f'<image id="p{number}" width="{columns}" height="{rows}" xlink:href="data:image/png;base64,{data}" '
                f'transform="matrix({_listed(inverse(view(part.window, (rows, columns))).T)})"/>'
            )
        else:
            lines.append(f'<polygon id="p{number}" points="{_listed(part.corners)}"/>')
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
            "<defs>",
            *lines,
            "</defs>",
            f'<rect width="{width}" height="{height}" fill="white"/>',
            use(picture, view(window, (height, width))),
            "</svg>\n",
        ]
    )


def _listed(numbers: np.ndarray) -> str:
    return " ".join(f"{number + 0.0:.12g}" for number in numbers.ravel().tolist())
