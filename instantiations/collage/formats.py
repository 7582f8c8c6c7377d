"""Example files: one JSON file that names the shapes, the operators, and the image of each term."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from algebra import InputError, Term, write_atomically
from instantiations.collage.declarations import shape_from
from instantiations.collage.pictures import Maps, Polygon, Raster, window_of
from instantiations.collage.template import Template
from instantiations.files import PathLike, beside, naming, read_image, read_json

_FAINTEST = 0.02  # an image with less contrast is blank


def read_picture(path: PathLike, window: Any = None) -> Raster:
    """An image, dark on light or opaque on transparent. By default its longer side runs from 0 to 1."""
    image = read_image(path)
    alpha = np.asarray(image.getchannel("A"), np.float32) / 255
    darkness = 1 - np.asarray(image.convert("L"), np.float32) / 255
    shares = alpha if alpha.min() < 0.5 else darkness
    if shares.max() - shares.min() < _FAINTEST and shares.max() < 1 - _FAINTEST:
        raise InputError(f"the image {path} is blank")
    return Raster(shares, (0, 0, *(np.array(image.size) / max(image.size))) if window is None else window)


def read_examples(path: PathLike, distance: str = "symmetric_difference") -> tuple[Template, list[tuple[Term, Raster]]]:
    """The template, and each term with its image. Images are found from the file's own folder."""
    content = read_json(path)
    with naming(str(path)):
        window, shapes, operators, listed = _fields(content, "window", "shapes", "operators", "examples")
        window = window_of(window)
        if not isinstance(listed, list) or not listed:
            raise InputError('"examples" is a list of one or more {"term": ..., "image": ...}')
        entries = []
        for number, entry in enumerate(listed):
            with naming(f"example {number}"):
                entries.append(_fields(entry, "term", "image"))
                if not all(isinstance(text, str) for text in entries[-1]):
                    raise InputError("its term and the name of its image are strings")
        for name in shapes if isinstance(shapes, dict) else ():
            word = re.compile(rf"(?<![\w']){re.escape(name)}(?![\w'])")
            users = (f"example {n} ({image}): " for n, (term, image) in enumerate(entries) if word.search(term))
            with naming(f"{next(users, '')}shape {name}"):
                shapes[name] = shape_from(shapes[name])
        template, examples = Template(shapes, operators, distance), []
        for number, (term, image) in enumerate(entries):
            with naming(f"example {number} ({image})"):
                examples.append((template.term(term), read_picture(beside(path, image), window)))
    return template, examples


def image_files(path: PathLike) -> list[Path]:
    """Those of a file that `read_examples` accepts."""
    (listed,) = _fields(read_json(path), "examples")
    return [beside(path, *_fields(entry, "image")) for entry in listed]


def write_examples(path: PathLike, template: Template, examples: Iterable[tuple[Term | str, Raster]]) -> None:
    """The JSON file, and beside it a PNG file for each example, named after it."""
    from instantiations.collage.drawing.files import png

    path, examples = Path(path), list(examples)
    if len({image.window for _, image in examples}) != 1:
        raise InputError("an example file needs one or more images, all of one window")
    entries = [{"term": str(term), "image": f"{path.stem}-{n}.png"} for n, (term, _) in enumerate(examples)]
    content = {"window": examples[0][1].window, **plain(template), "examples": entries}
    for entry, (_, image) in zip(entries, examples, strict=True):
        write_atomically(path.with_name(entry["image"]), png(image))
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    write_atomically(path, ("{\n" + ",\n".join(lines).replace('{"term"', '\n  {"term"') + "\n}\n").encode())


def plain(template: Template) -> dict[str, Any]:
    """The shapes and the operators, as JSON holds them."""
    shapes = {}
    for name, shape in template.shapes.items():
        if not isinstance(shape, Polygon):
            raise InputError(f"the shape {name} is not a polygon, so it cannot be saved")
        shapes[name] = shape.corners.tolist()
    operators = {name: op.matrices.tolist() if isinstance(op, Maps) else op for name, op in template.operators.items()}
    return {"shapes": shapes, "operators": operators}


def _fields(content: Any, *keys: str) -> list[Any]:
    listed = ", ".join(map(json.dumps, keys))
    if not isinstance(content, dict):
        raise InputError(f"expected an object with the keys {listed}, not {reprlib.repr(content)}")
    found = {key.strip().lower(): value for key, value in content.items()}
    for key in (key for key in keys if key not in found):
        raise InputError(f'the key "{key}" is missing; the keys are {listed}')
    return [found[key] for key in keys]
