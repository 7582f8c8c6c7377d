"""Model files: one safetensors file, whose metadata holds a JSON description. Nothing in it is ever run."""

from __future__ import annotations

import json
import os
import uuid
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from algebra.errors import InputError, brief

FORMAT = "template-algebra"
VERSION = 1

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace the file in one step, so that a failure at any moment leaves the old one whole."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.lexists(partial):
            partial.unlink()


@dataclass(frozen=True)
class ModelFile:
    """The contents of a model file. `notes` can be read before the algebra that the model belongs to is built."""

    path: PathLike
    description: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @property
    def notes(self) -> dict[str, Any]:
        return decode(self.description["notes"])

    def write(self) -> None:
        from safetensors.numpy import save

        text = json.dumps({"version": VERSION, **self.description}, allow_nan=False)
        arrays = {name: np.require(array, requirements="C") for name, array in self.arrays.items()}
        write_atomically(self.path, save(arrays, metadata={FORMAT: text}))

    @classmethod
    def read(cls, path: PathLike) -> ModelFile:
        from safetensors import SafetensorError, safe_open

        if not Path(path).is_file():
            raise InputError(f"cannot read the model {path}: there is no such file")
        try:
            with safe_open(path, "np") as file:
                description = json.loads((file.metadata() or {})[FORMAT])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            version = int(description["version"])
            if version <= VERSION:
                dict(decode(description["notes"]))
        except OSError as error:
            raise InputError(f"cannot read the model {path}: {error}") from None
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise InputError(f"{path} is not a model of {FORMAT}, or is damaged") from None
        if version > VERSION:
            raise InputError(f"{path} has format version {version}, and this release reads up to {VERSION}; upgrade")
        return cls(path, description, arrays)


def encode(value: Any) -> Any:
    """A value as strict JSON. Whatever JSON lacks becomes an object with one key, which names its type."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, int) and value.bit_length() > 64:
        return {"int": hex(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(entry) for entry in value]
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    if isinstance(value, Fraction):
        return {"fraction": [encode(value.numerator), encode(value.denominator)]}
    for kind in (tuple, frozenset):
        if isinstance(value, kind):
            return {kind.__name__: [encode(entry) for entry in value]}
    raise InputError(f"cannot save {brief(value)}: a model holds numbers, strings, fractions and collections of them")


_DECODERS: dict[str, Any] = {
    "float": float,
    "int": lambda text: int(text, 16),
    "dict": dict,
    "fraction": lambda parts: Fraction(*parts),
    "tuple": tuple,
    "frozenset": frozenset,
}


def decode(stored: Any) -> Any:
    if isinstance(stored, dict):
        ((kind, content),) = stored.items()
        return _DECODERS[kind](decode(content))
    return [decode(entry) for entry in stored] if isinstance(stored, list) else stored
