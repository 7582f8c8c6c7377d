"""Example files: one JSON file that names the shapes, the operators, and the image of each term."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, Term
from algebra.typing import JsonObject, PathLike
from instantiations.collage.declarations import shape_from
from instantiations.collage.pictures import Maps, Polygon, Raster, window_of
from instantiations.collage.template import DEFAULT_DISTANCE, Template
from instantiations.common.files import beside, fields, naming, read_json, write_together
from instantiations.common.images import read_image

if TYPE_CHECKING:
    from PIL.Image import Image

_FAINTEST = 0.02  # an image with less contrast is blank
_WHITE = 215  # in every channel, of paper
_KEYS = ("window", "shapes", "operators", "examples")


def read_picture(path: PathLike, window: ArrayLike | None = None) -> Raster:
    """An image that is dark on light, or opaque on transparent.

    A white page within a transparent margin is paper. Grey means partial cover. Maps are as exact as the edges:
    Pillow's `ImageDraw` moves corners to whole pixels, so draw four times as large and reduce.

    Args:
        path: The image file.
        window: x0, y0, x1, y1 of what it shows. By default its longer side runs from 0 to 1.

    >>> from instantiations.collage import paper_puzzle
    >>> puzzle = paper_puzzle(16)
    >>> write_examples("paper.json", puzzle.template, puzzle.examples)
    >>> read_picture("paper-0.png")
    Raster(16x16 of (0.0, 0.0, 1.0, 1.0))
    """
    image = read_image(path)
    with naming(f"the image {path}"):
        shares = _ink(image)
    if shares.max() - shares.min() < _FAINTEST and shares.max() < 1 - _FAINTEST:
        raise InputError(f"the image {path} is blank")
    return Raster(shares, (0, 0, *(np.array(image.size) / max(image.size))) if window is None else window)


def _ink(image: Image) -> np.ndarray:
    """What is opaque is ink, unless it is a white page within a transparent margin."""
    pixels = np.asarray(image)
    alpha, darkness = pixels[..., 3] / np.float32(255), 1 - np.asarray(image.convert("L"), np.float32) / 255
    if alpha.min() >= 0.5:
        return darkness
    solid, light = alpha > 0.98, pixels[..., :3].min(axis=2)
    white = solid & (light >= _WHITE)
    if white.sum() <= 0.02 * solid.sum() or not (solid & (light < _WHITE - 40)).any():
        return alpha
    around = np.pad(solid, 1)
    rim = solid & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
    share, boxed = white[rim].mean(), solid[np.ix_(solid.any(axis=1), solid.any(axis=0))].mean() >= 0.98
    if share < 0.1 and not boxed:  # white shapes with dark outlines
        return alpha
    if share < (0.1 if boxed else 0.9):
        raise InputError("its white parts may be ink or paper; make the paper all white or all transparent")
    return (alpha * darkness + (1 - alpha) * np.median(darkness[white])).clip(0, 1)


def read_examples(path: PathLike, distance: str = DEFAULT_DISTANCE) -> tuple[Template, list[tuple[Term, Raster]]]:
    """The template of a file, and each term with its image.

    Args:
        path: The JSON file. Images are found from its folder.
        distance: The name of the template's distance.

    >>> from instantiations.collage import paper_puzzle
    >>> puzzle = paper_puzzle(16)
    >>> write_examples("paper.json", puzzle.template, puzzle.examples)
    >>> read_examples("paper.json")[1][0][0]
    F[tri, sq, tri, sq]
    """
    content = read_json(path)
    with naming(str(path)):
        window, shapes, operators, listed = itemgetter(*_KEYS)(fields(content, _KEYS))
        window = window_of(window)
        if not isinstance(listed, list) or not listed:
            raise InputError('"examples" is a list of one or more {"term": ..., "image": ...}')
        entries = []
        for number, entry in enumerate(listed):
            with naming(f"example {number}"):
                entries.append(_entry(entry, path))
        for name in shapes if isinstance(shapes, dict) else ():
            word = re.compile(rf"(?<![\w']){re.escape(name)}(?![\w'])")
            users = (f"example {n} ({image}): " for n, (term, image, _) in enumerate(entries) if word.search(term))
            with naming(f"{next(users, '')}shape {name}"):
                shapes[name] = shape_from(shapes[name])
        template, examples = Template(shapes, operators, distance), []
        for number, (term, image, file) in enumerate(entries):
            with naming(f"example {number} ({image})"):
                examples.append((template.term(term), read_picture(file, window)))
    return template, examples


def read_terms(path: PathLike) -> list[str]:
    """The text of each term in a file of examples."""
    content = read_json(path)
    with naming(str(path)):
        listed = fields(content, ("examples",), _KEYS[:-1])["examples"]
        terms = [fields(entry, ("term",), ("image",))["term"] for entry in listed] if isinstance(listed, list) else []
        if not terms or not all(isinstance(term, str) for term in terms):
            raise InputError('"examples" is a list of one or more {"term": ...}')
    return terms


def image_files(path: PathLike) -> list[Path]:
    """Those that a file names, which `read_examples` or `read_terms` has accepted."""
    listed = fields(read_json(path), ("examples",), _KEYS[:-1])["examples"]
    names = [fields(entry, ("term",), ("image",)).get("image") for entry in listed]
    return [beside(path, name) for name in names if isinstance(name, str)]


def write_examples(path: PathLike, template: Template, examples: Iterable[tuple[Term | str, Raster]]) -> None:
    """Write a file that `read_examples` reads.

    Args:
        path: NAME.json. Beside it go NAME-0.png, NAME-1.png and so on.
        template: The shapes and the operators.
        examples: Pairs of a term and its image.

    >>> from instantiations.collage import paper_puzzle
    >>> puzzle = paper_puzzle(16)
    >>> write_examples("paper.json", puzzle.template, puzzle.examples)
    """
    from instantiations.collage.drawing.files import png

    path, examples = Path(path), list(examples)
    if len({image.window for _, image in examples}) != 1:
        raise InputError("an example file needs one or more images, all of one window")
    entries = [{"term": str(term), "image": f"{path.stem}-{n}.png"} for n, (term, _) in enumerate(examples)]
    content = {"window": examples[0][1].window, **plain(template), "examples": entries}
    images = {path.with_name(entry["image"]): png(image) for entry, (_, image) in zip(entries, examples, strict=True)}
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    text = "{\n" + ",\n".join(lines).replace('{"term"', '\n  {"term"') + "\n}\n"
    write_together({**images, path: text.encode()})


def plain(template: Template) -> JsonObject:
    """The shapes and the operators, as JSON holds them."""
    shapes = {}
    for name, shape in template.shapes.items():
        if not isinstance(shape, Polygon):
            raise InputError(f"the shape {name} is not a polygon, so it cannot be saved")
        shapes[name] = shape.corners.tolist()
    operators = {name: op.matrices.tolist() if isinstance(op, Maps) else op for name, op in template.operators.items()}
    return {"shapes": shapes, "operators": operators}


def _entry(content: object, path: PathLike) -> tuple[str, str, Path]:
    """An example's term, and the name and the path of its image."""
    given = fields(content, ("term", "image"), refused=_KEYS)
    if not all(isinstance(text, str) for text in given.values()):
        raise InputError("its term and the name of its image are strings")
    return given["term"], given["image"], beside(path, given["image"])
