"""Learning to draw masks from those of several sources."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from algebra import InputError, ModelFile, Neural, Result, whole_fit
from algebra.typing import JsonObject, PathLike, Value
from instantiations.common.arrays import check_white, untensored, white_of
from instantiations.common.images import read_rgb
from instantiations.common.models import Saveable, generator, seeded
from instantiations.miatt.masks import Masks, MasksLike, read_images
from instantiations.miatt.names import ByItem, source_weights
from instantiations.miatt.training.losses import Loss
from instantiations.miatt.training.networks import Segmenter

_TRAINING = {"epochs": 4, "batch_size": 6, "learning_rate": 1e-2, "starts": 1}
_PATCHES = 1536  # or one for each item, if that is more
_SCALE_SAMPLE = 64  # images that say on which scale their pixels are
_EPSILON = 0.02  # of a patch; with less, Dice is ruled by the patches that are nearly empty


@dataclass(frozen=True)
class MaskModel(Saveable):
    """A network from images `[H, W]` or `[H, W, channels]` of any size to masks. `fit_masks` gives one.

    >>> model = fit_masks({"ann": [np.tri(4)]}, [np.tri(4)], patches=2, epochs=1)
    >>> model.probabilities(np.ones((5, 7))).shape
    (5, 7)
    """

    result: Result

    def predict(self, image: ArrayLike | PathLike) -> np.ndarray:
        """The mask of an image or of an image file, as Booleans `[H, W]`."""
        return self.probabilities(image) > 0.5

    def probabilities(self, image: ArrayLike | PathLike) -> np.ndarray:
        """For each pixel, the probability that it is inside: `[H, W]`."""
        image = read_rgb(image) if isinstance(image, str | os.PathLike) else image
        planes, channels = _planes(image, "the image"), self.result.notes["channels"]
        if len(planes) != channels:
            raise InputError(f"the model reads images of {channels} channels, but this one has {len(planes)}")
        check_white(planes[None], self.result.notes.get("white"), "the image")
        logits = self.result.algebra["predict"](planes[None])
        return torch.from_numpy(logits[0]).sigmoid().numpy()


@whole_fit
def fit_masks(
    masks: MasksLike,
    images: ByItem | PathLike,
    *,
    loss: Loss | None = None,
    weights: Mapping[Value, float] | None = None,
    predictor: torch.nn.Module | None = None,
    patches: int | None = None,
    side: int = 96,
    seed: int = 0,
    **options: Any,
) -> MaskModel:
    """Train on random square patches, turned and mirrored; by default under Dice by Method A.

    Dice's `epsilon` is by default 2% of a patch. The model refuses images on another scale (0..1 against 0..255).

    Args:
        masks: `Masks`, the dict by source that makes them, or the folder that holds them.
        images: Arrays `[H, W]` or `[H, W, channels]`, in a dict by item or a list as each source's masks are; or a
            folder of images.
        loss: A binary `Loss`.
        weights: The weight of each source by name. The others have 1.
        predictor: A torch module from images `[B, channels, H, W]` to logits `[B, H, W]`.
        patches, side: How many patches to train on, and their side in pixels.
        seed: The same seed gives the same model.
        options: Those of `Task.fit`, such as `epochs`, `seconds` and `device`.

    >>> image = np.tri(8)
    >>> fit_masks({"ann": [image], "bob": [image]}, [image], patches=6, epochs=1).predict(image).shape
    (8, 8)
    """
    masks, loss = Masks.of(masks), loss or Loss("dice")
    images = read_images(images) if isinstance(images, str | os.PathLike) else images
    patches = max(_PATCHES, len(masks.items)) if patches is None else patches
    if not isinstance(loss, Loss) or loss.categorical or min(patches, side) < 2:
        raise InputError("masks need a binary miatt.Loss, and at least 2 patches with a side of at least 2")
    planes = [
        _planes(image, f"item {item!r}")
        for item, image in zip(masks.items, masks.partners(images, "image"), strict=True)
    ]
    for item, image in enumerate(planes):
        masks.check_size(item, image.shape[1:], "its image")
        if (len(image), image.dtype) != (len(planes[0]), planes[0].dtype):
            raise InputError(
                f"the images of {masks.items[0]!r} and {masks.items[item]!r} differ in channels or in type"
            )
    notes: JsonObject = {
        "instantiation": "miatt",
        "channels": len(planes[0]),
        "white": white_of(np.concatenate([image[:, ::4, ::4].ravel() for image in planes[:_SCALE_SAMPLE]])),
        "own_predictor": predictor is not None,
    }
    with seeded(seed):
        predictor = Segmenter(len(planes[0])) if predictor is None else predictor
    inputs, targets, sources = _patches(masks, planes, patches, side, generator(seed))
    if loss.kind == "dice" and loss.epsilon == Loss.epsilon:
        loss = replace(loss, epsilon=_EPSILON * targets[0, 0].size)
    options = {**_TRAINING, **{name: value for name, value in options.items() if value is not None}, "seed": seed}
    result = loss.fit(
        Neural(predictor, rescale=notes["own_predictor"]),
        inputs,
        targets,
        source_weights(masks.sources, weights)[sources],
        **options,
    )
    result.notes.update(notes)
    return MaskModel(result)


def load_segmenter(file: ModelFile, predictor: torch.nn.Module | None) -> MaskModel:
    with seeded(0):
        module = Segmenter(file.notes["channels"]) if predictor is None else predictor
    return MaskModel(Loss().task(Neural(module))[0].load(file))


def _planes(image: object, place: str) -> np.ndarray:
    """[channels, H, W]. Bytes stay bytes, to save memory."""
    array = np.asarray(untensored(image))
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size or not np.isfinite(array).all():
        raise InputError(f"{place}: an image is an array [H, W] or [H, W, channels] of finite numbers")
    array = array if array.dtype == np.uint8 else array.astype(np.float32)
    return np.atleast_3d(array).transpose(2, 0, 1)


def _patches(
    masks: Masks, images: list[np.ndarray], count: int, side: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, targets `[patch, N, side, side]` padded with -1, and the source of each target."""
    side = min(side, *(min(image.shape[1:]) for image in images))
    inputs = np.empty((count, len(images[0]), side, side), images[0].dtype)
    sources = np.zeros((count, np.bincount(masks.item).max()), np.int64)
    targets = np.full((*sources.shape, side, side), -1, np.int8)
    for patch, item in enumerate(np.resize(rng.permutation(len(images)), count)):
        top, left = rng.integers(np.array(images[item].shape[1:]) - side + 1)
        window, entries = np.s_[..., top : top + side, left : left + side], np.flatnonzero(masks.item == item)
        turns, mirror = int(rng.integers(4)), rng.choice([-1, 1])
        pair = images[item][window], np.stack([masks.masks[entry][window] for entry in entries])
        inputs[patch], targets[patch, : len(entries)] = (np.rot90(a, turns, (1, 2))[..., ::mirror] for a in pair)
        sources[patch, : len(entries)] = masks.source[entries]
    return inputs, targets, sources
