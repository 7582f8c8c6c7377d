"""Reading bags, instances and MNIST."""

from __future__ import annotations

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, LimitError
from algebra.typing import PathLike, Value
from instantiations.common.files import WORKBOOK_SUFFIXES, fields, naming, read_arrays
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.data.datasets import is_dataset
from instantiations.mipll.data.frames import Column, bags_in_frame, columns_like, inputs_in_frame, is_frame
from instantiations.mipll.data.image_table import image_files, read_image_table, unlabelled_bags

if TYPE_CHECKING:
    from pandas import DataFrame
    from torch.utils.data import Dataset

_OPTIONAL = ("lengths", "anchor_x", "anchor_y", "anchor_position")
_TABLES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_MAX_IDX_BYTES = 1 << 32

BagSource: TypeAlias = "Bags | PathLike | DataFrame | Dataset"
Labelled = tuple[np.ndarray, np.ndarray]  # images, and their labels


def read_bags(path: str | PathLike, *, label: Column | None = None, images: Sequence[Column] | None = None) -> Bags:
    """An .npz file with `x` and `s`, or a CSV file with a bag's image paths and its label in each row.

    `label` and `images` choose a table's columns, each by its name or its number from 1.

    >>> np.savez("bags.npz", x=np.zeros((5, 2, 4)), s=np.arange(5))
    >>> len(read_bags("bags.npz"))
    5
    """
    if Path(path).suffix.lower() in _TABLES:
        return read_image_table(Path(path), label, images)
    if label is not None or images is not None:
        raise InputError(f"{path} is no table, so it has no columns to choose")
    arrays = read_arrays(path)
    with naming(path):
        if not isinstance(arrays, dict):
            raise InputError("it holds one array, but bags need two; write it with numpy.savez(path, x=..., s=...)")
        if not {"x", "s"} <= set(map(str.lower, arrays)):
            raise InputError(f"bags need one array x and one array s, but it has {', '.join(arrays) or 'none'}")
        return Bags(**fields(arrays, ("x", "s"), _OPTIONAL))


def as_bags(
    data: BagSource, label: Column | None, images: Sequence[Column] | None, fitted: Sequence[str] | None = None
) -> Bags:
    """`fitted` are the columns of the training bags, by which those of another data frame are matched."""
    if isinstance(data, str | os.PathLike):
        return read_bags(data, label=label, images=images)
    if is_frame(data):
        return bags_in_frame(data, label, images or columns_like(data, fitted))
    if is_dataset(data):
        return Bags(data)
    if not isinstance(data, Bags):
        raise InputError("fit takes Bags(x, s), a path, a data frame or a dataset, as bags and as validation")
    return data


def as_inputs(
    data: BagSource | ArrayLike, label: Column | None, images: Sequence[Column] | None, fitted: Sequence[str] | None
) -> Bags | Value:
    """Bags from whatever `as_bags` takes, even without labels; and otherwise an array of instances."""
    if is_frame(data):
        return inputs_in_frame(data, label, images, fitted)
    if is_dataset(data):
        return Bags(data)
    if not isinstance(data, str | os.PathLike):
        return data
    if Path(data).suffix.lower() in _TABLES:
        return unlabelled_bags(Path(data), images) or read_bags(data, label=label, images=images)
    arrays = read_arrays(data)
    if not isinstance(arrays, dict):
        return arrays
    with naming(data):
        named = {name.lower(): array for name, array in arrays.items()}
        if "s" not in named and len(named) == 1:
            return next(iter(named.values()))
        if "x" not in named:
            raise InputError(f"bags need an array x, but it has {', '.join(arrays) or 'none'}")
        return Bags(named["x"], np.zeros(named["x"].shape[:1], int), named.get("lengths"))


def bag_files(*paths: Path | None) -> Iterator[Path]:
    """These files of bags, and the images that they name."""
    for path in filter(None, paths):
        yield path
        yield from image_files(path) if path.suffix.lower() in _TABLES else ()


def read_mnist(folder: str | PathLike) -> tuple[Labelled, Labelled]:
    """The training and test sets in a folder of IDX files, gzipped or not, each as images and their labels.

    >>> (images, labels), test = read_mnist("MNIST")  # doctest: +SKIP
    """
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
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            header = file.read(4 + 4 * axes)
            if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
                raise InputError(f"{path} is not an IDX file of bytes with {axes} axes")
            shape = np.frombuffer(header, ">u4", offset=4).tolist()
            if math.prod(side or 1 for side in shape) > _MAX_IDX_BYTES:
                raise LimitError(f"{path}: its shape {shape} is past the limit of {_MAX_IDX_BYTES:,} bytes")
            content = file.read(math.prod(shape) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if len(content) != math.prod(shape):
        found = "more" if len(content) > math.prod(shape) else f"{len(content)} bytes"
        raise InputError(f"{path}: its header promises the shape {shape}, but it has {found}")
    return np.frombuffer(content, np.uint8).reshape(shape)
