"""Small scenes of flat shapes, drawn on the spot, so that the demo needs no file."""

from __future__ import annotations

import itertools

import numpy as np
from PIL import Image, ImageDraw

from instantiations.scenes.data.annotated import Annotated, Scene

_COLORS = {"red": (214, 62, 52), "green": (58, 158, 84), "blue": (58, 104, 214), "yellow": (232, 190, 48)}
_RADII = {"small": 14, "large": 25}
_CORNERS = {"circle": 40, "square": 4, "triangle": 3}
GROUPS = {"size": list(_RADII), "color": list(_COLORS), "shape": list(_CORNERS)}
_CELL, _COLUMNS, _ROWS = 64, 6, 5  # no two objects share a column or a row, so that relations are never in doubt
_SIDE = 16  # of a crop


def draw_scenes(count: int, seed: int = 0) -> Annotated:
    """Scenes of three to five shapes, with the relations left and above. Objects are 16 × 16 crops.

    Args:
        count: How many scenes.
        seed: The same seed gives the same scenes.

    >>> draw_scenes(2)[0].objects.shape[1:]
    (16, 16, 3)
    """
    rng = np.random.default_rng(seed)
    return Annotated([_scene(rng) for _ in range(count)], GROUPS, ("left", "above"))


def _scene(rng: np.random.Generator) -> Scene:
    n = int(rng.integers(3, _ROWS + 1))
    cells = np.stack([rng.permutation(_COLUMNS)[:n], rng.permutation(_ROWS)[:n]], axis=1)
    centres = _CELL * (cells + 0.5) + rng.uniform(-4, 4, (n, 2))
    kinds = np.stack([rng.choice(words, n) for words in GROUPS.values()], axis=1)
    facts = {word: (kinds == word).any(axis=1) for word in itertools.chain(*GROUPS.values())}
    facts["left"], facts["above"] = cells.T[:, :, None] < cells.T[:, None]
    background = (int(rng.integers(225, 246)),) * 3
    shapes = [
        ((*centre, _RADII[size] + rng.uniform(-2, 2)), _CORNERS[shape], rng.uniform(-20, 20), _tint(color, rng))
        for centre, (size, color, shape) in zip(centres.tolist(), kinds, strict=True)
    ]

    def picture() -> Image.Image:
        image = Image.new("RGB", (_CELL * _COLUMNS, _CELL * _ROWS), background)
        for circle, corners, rotation, fill in shapes:
            ImageDraw.Draw(image).regular_polygon(circle, corners, rotation, fill)
        return image

    image, corners = picture(), (_CELL * np.hstack([cells, cells + 1])).tolist()
    crops = np.array([image.crop(box).reduce(_CELL // _SIDE) for box in corners])
    return Scene(crops, centres, facts, picture, np.column_stack([centres, np.full(n, _CELL / 2)]))


def _tint(color: str, rng: np.random.Generator) -> tuple[int, ...]:
    return tuple((_COLORS[color] + rng.integers(-22, 23, 3)).tolist())
