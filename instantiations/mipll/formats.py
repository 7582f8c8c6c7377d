"""Reading bags, instances and MNIST."""

from __future__ import annotations

import gzip
import math
import os
import re
import zlib
from pathlib import Path

import numpy as np

from algebra import InputError
from instantiations.files import meant_key, read_arrays
from instantiations.mipll.bags import Bags

_BAG_ARRAYS = ("x", "s", "lengths", "anchor_x", "anchor_y", "anchor_position")

Labelled = tuple[np.ndarray, np.ndarray]  # images, and their labels


def read_bags(path: str | os.PathLike[str]) -> Bags:
    """An .npz file with `x` and `s`, or a CSV file with a bag's image paths and its label in each row."""
    path = Path(path)
    is_table = path.suffix.lower() in (".csv", ".tsv", ".txt")
    arrays = None if is_table else read_arrays(path)
    try:
        if is_table:
            from instantiations.mipll.image_table import read_image_table

            return read_image_table(path)
        if not isinstance(arrays, dict):
            raise InputError("it holds one array, but bags need two; write it with numpy.savez(path, x=..., s=...)")
        named = {name.lower(): array for name, array in arrays.items()}
        if len(named) < len(arrays) or not {"x", "s"} <= named.keys():
            raise InputError(f"bags need one array x and one array s, but it has {', '.join(arrays) or 'none'}")
        for name in named.keys() - set(_BAG_ARRAYS):
            if meant := meant_key(name, tuple(own for own in _BAG_ARRAYS if own not in named)):
                raise InputError(f"it has an array {name}; did you mean {meant}?")
        return Bags(**{name: named[name] for name in _BAG_ARRAYS if name in named})  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_mnist(folder: str | os.PathLike[str]) -> tuple[Labelled, Labelled]:
    """The training and test sets in a folder of IDX files, gzipped or not."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder")
    files = sorted(path for path in Path(folder).iterdir() if path.is_file())

    def read(split: str, kind: str, axes: int) -> np.ndarray:
        name = f"{split}-{kind}-idx{axes}-ubyte"
        for path in files:
            if re.sub(r"[._]", "-", path.name.lower().removesuffix(".gz")) == name:
                return _read_idx(path, axes)
        raise InputError(f"{folder} has no file {name} or {name}.gz")

    train, test = ((read(split, "images", 3), read(split, "labels", 1)) for split in ("train", "t10k"))
    for images, labels in (train, test):
        if len(images) != len(labels):
            raise InputError(f"{folder}: a file of {len(images)} images comes with {len(labels)} labels")
    return train, test


def _read_idx(path: Path, axes: int) -> np.ndarray:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    header = 4 + 4 * axes
    if len(content) < header or content[:4] != bytes([0, 0, 8, axes]):
        raise InputError(f"{path} is not an IDX file of bytes with {axes} axes")
    shape = np.frombuffer(content, ">u4", axes, offset=4).tolist()
    if len(content) != header + math.prod(shape):
        raise InputError(f"{path}: its header promises the shape {shape}, but it has {len(content) - header} bytes")
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)
