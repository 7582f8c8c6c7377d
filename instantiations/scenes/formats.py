"""The JSON file of descriptions, with the arrays that it names."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from algebra import InputError
from instantiations.common.files import PathLike, beside, fields, naming, read_array, read_json, write_together
from instantiations.scenes.descriptions import Descriptions

_KEYS = ("objects", "examples"), ("groups", "positions", "predicates")


def read_examples(path: PathLike) -> Descriptions:
    """The arguments of `Descriptions` as a JSON object, in which objects and positions name .npy files beside it."""
    return descriptions_in(read_json(path), path)


def descriptions_in(content: Any, path: PathLike) -> Descriptions:
    with naming(path):
        arrays = {key: read_array(file) for key, file in arrays_of(content, path).items()}
        return Descriptions(**{**fields(content, *_KEYS), **arrays})


def arrays_of(content: dict[str, Any], path: PathLike) -> dict[str, Path]:
    """The files that the JSON file names."""
    given = fields(content, *_KEYS)
    named = {key: given[key] for key in ("objects", "positions") if key == "objects" or given.get(key) is not None}
    for key, name in named.items():
        if not isinstance(name, str):
            raise InputError(f'"{key}" must be the name of an .npy file')
    return {key: beside(path, name) for key, name in named.items()}


def write_examples(descriptions: Descriptions, path: PathLike) -> None:
    """Write NAME.json, and beside it NAME.objects.npy and perhaps NAME.positions.npy."""
    content: dict[str, Any] = {"groups": descriptions.groups, "predicates": list(descriptions.arities)}
    files = {}
    for key, array in (("objects", descriptions.objects), ("positions", descriptions.positions)):
        if array.size:
            file, stream = Path(path).with_suffix(f".{key}.npy"), io.BytesIO()
            np.save(stream, array)
            files[file], content[key] = stream.getvalue(), file.name
    content["examples"] = [example._asdict() for example in descriptions.examples]
    write_together({**files, Path(path): json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")})
