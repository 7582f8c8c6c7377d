"""The files that `fit` and `predict` take: descriptions as JSON with the arrays that they name, and CLEVR's."""

from __future__ import annotations

import io
import json
from pathlib import Path

import numpy as np

from algebra import InputError
from algebra.typing import Json, JsonObject, PathLike
from instantiations.common.files import beside, fields, naming, read_array, read_json, write_together
from instantiations.scenes.data.clevr import clevr_scenes, is_clevr
from instantiations.scenes.data.describing import describe
from instantiations.scenes.descriptions import Descriptions

_KEYS = ("objects", "examples"), ("groups", "positions", "predicates", "reflexive")


def read_examples(path: PathLike) -> Descriptions:
    """The descriptions in a JSON file.

    Args:
        path: A file with the arguments of `Descriptions`, in which objects and positions name .npy files beside it.

    >>> write_examples(Descriptions(np.eye(2), [("red[x]", [0, 1])]), "said.json")
    >>> read_examples("said.json").examples
    [Description(formula='red[x]', objects=(0, 1), holds=True)]
    """
    return descriptions_in(read_json(path), path)


def read_descriptions(path: PathLike, images: PathLike | None = None, seed: int = 0) -> Descriptions:
    """Those of a file of descriptions, or some that are drawn for the scenes of a CLEVR file."""
    content = read_json(path)
    if is_clevr(content):
        return describe(clevr_scenes(content, path, images), relations=True, seed=seed)
    _refuse_images(images, path)
    return descriptions_in(content, path)


def read_objects(path: PathLike, images: PathLike | None = None) -> np.ndarray:
    """All objects of an .npy file, a file of descriptions, or a CLEVR file."""
    content = read_json(path) if Path(path).suffix.lower() == ".json" else None
    if is_clevr(content):
        return clevr_scenes(content, path, images).objects
    _refuse_images(images, path)
    if content is None:
        return read_array(path)
    with naming(path):
        return read_array(arrays_of(content, path)["objects"])


def files_named_in(path: PathLike) -> list[Path]:
    """The arrays that a file of descriptions names. A CLEVR file names none."""
    content = read_json(path)
    with naming(path):
        return [] if is_clevr(content) else list(arrays_of(content, path).values())


def _refuse_images(images: PathLike | None, path: PathLike) -> None:
    if images is not None:
        raise InputError(f"--images is for a CLEVR scene file, and {path} is not one")


def descriptions_in(content: Json, path: PathLike) -> Descriptions:
    with naming(path):
        arrays = {key: read_array(file) for key, file in arrays_of(content, path).items()}
        return Descriptions(**{**fields(content, *_KEYS), **arrays})


def arrays_of(content: JsonObject, path: PathLike) -> dict[str, Path]:
    """The files that the JSON file names."""
    given = fields(content, *_KEYS)
    named = {key: given[key] for key in ("objects", "positions") if key == "objects" or given.get(key) is not None}
    for key, name in named.items():
        if not isinstance(name, str):
            raise InputError(f'"{key}" must be the name of an .npy file')
    return {key: beside(path, name) for key, name in named.items()}


def write_examples(descriptions: Descriptions, path: PathLike) -> None:
    """Write a file that `read_examples` reads.

    Args:
        descriptions: What to write.
        path: NAME.json. Beside it go NAME.objects.npy and perhaps NAME.positions.npy.

    >>> write_examples(Descriptions(np.eye(2), [("red[x]", [0, 1])]), "said.json")
    >>> np.load("said.objects.npy").shape
    (2, 2)
    """
    content: JsonObject = {"groups": descriptions.groups, "predicates": list(descriptions.arities)}
    if descriptions.reflexive:
        content["reflexive"] = descriptions.reflexive
    files = {}
    for key, array in (("objects", descriptions.objects), ("positions", descriptions.positions)):
        if array.size:
            file, stream = Path(path).with_suffix(f".{key}.npy"), io.BytesIO()
            np.save(stream, array)
            files[file], content[key] = stream.getvalue(), file.name
    content["examples"] = [example._asdict() for example in descriptions.examples]
    write_together({**files, Path(path): json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")})
