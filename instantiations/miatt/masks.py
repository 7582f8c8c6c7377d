"""Binary masks from several sources, and the folders that hold them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np

from algebra import InputError
from algebra.typing import PathLike, Value
from instantiations.common.arrays import untensored
from instantiations.common.images import IMAGE_SUFFIXES, as_rgba, open_image, read_rgb
from instantiations.miatt.names import ByItem

_LOSSY = (".jpg", ".jpeg", ".webp")
_FLAT_COLOURS = 64  # an image with more is a soft mask, and no map of classes


class Masks:
    """Binary masks from several sources. Items may differ in size.

    Entry n is the mask `masks[n]` of `items[item[n]]` by `sources[source[n]]`.

    Args:
        given: A dict by source. Each has a dict of masks `[H, W]` by item, or a list or array in which None is no mask.

    >>> Masks({"ann": {"cell": np.eye(2)}, "bob": {"cell": np.ones((2, 2))}}).items
    ['cell']
    """

    def __init__(self, given: Mapping[Value, ByItem]) -> None:
        if not isinstance(given, Mapping) or not given:
            raise InputError("masks are a dict by source, with a mask for each item")
        self.sources = list(given)
        entries = [(item, n, mask) for n, name in enumerate(given) for item, mask in by_item(given[name]).items()]
        if not entries:
            raise InputError("there are no masks")
        numbers = {item: number for number, item in enumerate(dict.fromkeys(item for item, _, _ in entries))}
        self.items = list(numbers)
        self.item = np.array([numbers[item] for item, _, _ in entries])
        self.source = np.array([source for _, source, _ in entries])
        self.masks = [as_mask(mask, f"item {item!r} of {self.sources[n]!r}") for item, n, mask in entries]
        self._first = np.unique(self.item, return_index=True)[1]
        for item, source, mask in zip(self.item, self.source, self.masks, strict=True):
            self.check_size(item, mask.shape, f"that of {self.sources[source]!r}")

    @classmethod
    def of(cls, given: MasksLike) -> Masks:
        """Masks from a dict by source, or from the path of a folder that `read_masks` takes."""
        if isinstance(given, str | os.PathLike):
            return read_masks(given)
        return given if isinstance(given, Masks) else cls(given)

    def check_size(self, item: int, shape: tuple[int, ...], what: str) -> None:
        """Refuse something that belongs to an item, but has another size than its masks."""
        first = self._first[item]
        if shape != self.masks[first].shape:
            size, other = ("x".join(map(str, sides[::-1])) for sides in (self.masks[first].shape, shape))
            source = self.sources[self.source[first]]
            raise InputError(f"item {self.items[item]!r}: the mask of {source!r} is {size}, but {what} is {other}")

    def partners(self, given: ByItem, what: str) -> list[Value]:
        """For each item, its value in a dict by item or in a list."""
        found = by_item(given)
        if lacking := [item for item in self.items if item not in found]:
            raise InputError(f"item {lacking[0]!r} has a mask, but no {what}")
        return [found[item] for item in self.items]


MasksLike: TypeAlias = Masks | Mapping[Value, ByItem] | PathLike


def by_item(values: ByItem) -> dict[Value, Value]:
    """A dict by item or a list as a dict, without the values that are None."""
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError("give a dict by item, a list, or an array with a row for each item")
    values = untensored(values)
    pairs = values.items() if isinstance(values, Mapping) else enumerate(values)
    return {item: value for item, value in pairs if value is not None}


def as_mask(values: object, place: str) -> np.ndarray:
    """Booleans, from numbers in [0, 1] or from whole numbers of two levels. The higher half is inside."""
    array = np.asarray(untensored(values))
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise InputError(f"{place}: a mask is an array of numbers")
    if array.dtype == bool:
        return array
    top = array.max()
    if not array.min() >= 0 or (top > 1 and ((array > 0) & (array < top)).any()):
        raise InputError(f"{place}: a mask holds numbers from 0 to 1, or 0 and one other; give one class at a time")
    return array > max(top, 1) / 2


def read_masks(folder: PathLike) -> Masks:
    """The masks in a folder that has a folder for each source, with an image for each item.

    What is bright, or painted on a clear layer, is inside. A source may skip items.
    A file's name may end in that of its source: `b/eye1_b.png` is the item `eye1`.

    >>> read_masks("masks").sources  # doctest: +SKIP
    ['ann', 'bob']
    """
    sources = [path for path in _listed(folder) if path.is_dir()]
    if len(sources) < 2:
        raise InputError(f"{folder} must hold a folder of masks for each of at least two sources")
    masks = Masks({source.name: read_mask_folder(source) for source in sources})
    if np.bincount(masks.item).max() < 2:
        raise InputError(f"{folder}: no two sources have a mask of the same name, so none are of the same item")
    return masks


def read_mask_folder(folder: PathLike) -> dict[str, np.ndarray]:
    """The mask of each item in one folder."""
    return {item: _read_mask(path) for item, path in image_files(folder).items()}


def read_images(folder: PathLike) -> dict[str, np.ndarray]:
    """The images in a folder, as bytes `[H, W, 3]` by item.

    >>> read_images("images")["eye1"].shape  # doctest: +SKIP
    (960, 999, 3)
    """
    return {item: read_rgb(path) for item, path in image_files(folder).items()}


def image_files(folder: PathLike) -> dict[str, Path]:
    """The image file of each item in a folder."""
    found: dict[str, Path] = {}
    for path in (path for path in _listed(folder) if path.suffix.lower() in IMAGE_SUFFIXES):
        item = path.stem.removesuffix(f"_{path.parent.name}")
        if found.setdefault(item, path) != path:
            raise InputError(f"{found[item]} and {path} are both item {item!r}")
    if not found:
        raise InputError(f"{folder} holds no image")
    return found


def _listed(folder: PathLike) -> list[Path]:
    try:
        return sorted(path for path in Path(folder).iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from None


def _areas(pixels: np.ndarray) -> int:
    """How many colours fill a square of nine pixels somewhere, which those of a soft edge do not."""
    packed = np.where(pixels[..., 3] > 0, pixels.view(np.uint32)[..., 0], 0)
    across = (packed[:, 1:-1] == packed[:, :-2]) & (packed[:, 1:-1] == packed[:, 2:])
    middle = packed[1:-1, 1:-1]
    flat = across[:-2] & across[1:-1] & across[2:] & (middle == packed[:-2, 1:-1]) & (middle == packed[2:, 1:-1])
    return len(np.unique(middle[flat]))


def _read_mask(path: Path) -> np.ndarray:
    """Bright is inside. The greys of soft edges and of JPEG go to the nearer side."""
    opened = open_image(path)
    if opened.is_deep:  # Shares, and small numbers that name classes, do not survive as colours.
        levels, white = np.asarray(opened.image), opened.white
        if white is None or white == 1 or (levels.max() <= white / 2 and not opened.inverted):
            return as_mask(levels, str(path))
    image = as_rgba(opened, path)
    pixels = np.asarray(image)
    colours = len(image.getcolors(_FLAT_COLOURS) or ())
    if colours > 2 and path.suffix.lower() not in _LOSSY and (areas := _areas(pixels)) > 2:
        raise InputError(f"{path} has areas of {areas} colours, but a mask has two; give one class at a time")
    grey, opacity = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]), pixels[..., 3]
    grey = np.minimum(grey, opacity)
    if opacity.min() == 0 and (not grey.any() or colours == 2):  # painted on a clear layer, in any colour
        return opacity > opacity.max() // 2
    return grey > grey.max() // 2 if grey.max() > 127 else as_mask(grey, str(path))


def predicted_masks(predictions: ByItem, masks: Masks) -> list[np.ndarray]:
    """The prediction for each item of `masks`, as Booleans of the right size."""
    given = masks.partners(predictions, "prediction")
    predicted = [as_mask(mask, f"the prediction for {item!r}") for item, mask in zip(masks.items, given, strict=True)]
    for item, mask in enumerate(predicted):
        masks.check_size(item, mask.shape, "the prediction")
    return predicted
