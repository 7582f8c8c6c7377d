"""The JSON file of descriptions, with the arrays that it names."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from algebra import InputError, write_atomically
from instantiations.files import PathLike, beside, meant_key, naming, read_array, read_json
from instantiations.scenes.descriptions import Descriptions

_KEYS = ("objects", "examples", "groups", "positions", "predicates")


def read_examples(path: PathLike) -> Descriptions:
    """The arguments of `Descriptions` as a JSON object, in which objects and positions name .npy files beside it."""
    return descriptions_in(read_json(path), path)


def descriptions_in(content: Any, path: PathLike) -> Descriptions:
    with naming(path):
        if not isinstance(content, dict):
            raise InputError('it must be a JSON object with "objects" and "examples"')
        for key in content.keys() - set(_KEYS):
            if meant_key(key, _KEYS):
                raise InputError(f"unknown key {key!r}; the keys are {', '.join(_KEYS)}")
        for key in _KEYS[:2]:
            if content.get(key) is None:
                raise InputError(f'it has no "{key}"')
        arrays = {key: read_array(file) for key, file in arrays_of(content, path).items()}
        arguments: dict[str, Any] = {key: arrays.get(key, content.get(key)) for key in _KEYS}
        return Descriptions(**arguments)


def arrays_of(content: dict[str, Any], path: PathLike) -> dict[str, Path]:
    """The files that the JSON file names."""
    named = {key: content[key] for key in ("objects", "positions") if content.get(key) is not None}
    for key, name in named.items():
        if not isinstance(name, str) or "\0" in name:
            raise InputError(f'"{key}" must be the name of an .npy file')
    return {key: beside(path, name) for key, name in named.items()}


def write_examples(descriptions: Descriptions, path: PathLike) -> None:
    """Write NAME.json, and beside it NAME.objects.npy and perhaps NAME.positions.npy."""
    content: dict[str, Any] = {"groups": descriptions.groups, "predicates": list(descriptions.arities)}
    for key, array in (("objects", descriptions.objects), ("positions", descriptions.positions)):
        if array.size:
            file, stream = Path(path).with_suffix(f".{key}.npy"), io.BytesIO()
            np.save(stream, array)
            write_atomically(file, stream.getvalue())
            content[key] = file.name
    content["examples"] = [example._asdict() for example in descriptions.examples]
    write_atomically(path, json.dumps(content, ensure_ascii=False).encode())
