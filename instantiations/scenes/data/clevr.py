"""The official scene files of CLEVR (Johnson et al., 2017), with or without their images."""

from __future__ import annotations

import functools
from pathlib import Path, PureWindowsPath

import numpy as np

from algebra import InputError
from algebra.typing import Json, JsonObject, PathLike
from instantiations.common.files import naming, read_json
from instantiations.common.images import IMAGE_SUFFIXES, read_image
from instantiations.scenes.data.annotated import Annotated, Scene
from instantiations.scenes.descriptions import checked_scene

GROUPS = {
    "size": ["small", "large"],
    "color": ["gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"],
    "material": ["rubber", "metal"],
    "shape": ["cube", "sphere", "cylinder"],
}
RELATIONS = ("left", "right", "front", "behind")
_SIDE = 40  # of a crop, in pixels


def read_clevr(path: PathLike, images: PathLike | None = None) -> Annotated:
    """The scenes of a CLEVR file. Positions are the `3d_coords`, and `left[x, y]` says that x is left of y.

    Args:
        path: A file such as CLEVR_val_scenes.json.
        images: A folder. Only the scenes pictured there are read, with each object as a 40 × 40 crop of
            half-width 480 / depth round its `pixel_coords`. Without it, an object is the one-hot vector of its
            attributes.

    >>> import json
    >>> cube = {"size": "large", "color": "red", "material": "metal", "shape": "cube", "3d_coords": [0, 0, 0.7]}
    >>> scene = {"objects": [cube], "relationships": {name: [[]] for name in RELATIONS}}
    >>> _ = Path("clevr.json").write_text(json.dumps({"scenes": [scene]}))
    >>> read_clevr("clevr.json")[0].facts["red"]
    array([ True])
    """
    return clevr_scenes(read_json(path), path, images)


def is_clevr(content: Json) -> bool:
    return isinstance(content, dict) and "scenes" in content and "examples" not in content


def clevr_scenes(content: Json, path: PathLike, images: PathLike | None, only: int | None = None) -> Annotated:
    """`only` keeps the scene with that `image_index`."""
    if not is_clevr(content) or not isinstance(content["scenes"], list) or not content["scenes"]:
        raise InputError(f'{path}: a CLEVR scene file has a list of "scenes"')
    files = None if images is None else _image_files(Path(images))
    scenes = []
    for number, record in enumerate(content["scenes"]):
        try:
            file = None if files is None else files.get(PureWindowsPath(record["image_filename"]).stem)
            if (only is None or record["image_index"] == only) and (files is None or file):
                scenes.append(_scene(record, file))
        except KeyError as error:
            raise InputError(f"{path}: scene {number} has no {error}") from None
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise InputError(f"{path}: scene {number}: {error}") from None
    if not scenes:
        wishes = {f"the image_index {only}": only, f"an image in {images}": images}
        wanted = " and ".join(wish for wish, given in wishes.items() if given is not None)
        raise InputError(f"{path}: no scene has {wanted}")
    return Annotated(scenes, GROUPS, RELATIONS)


def _image_files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"cannot read the images in {folder}: there is no such folder")
    files: dict[str, Path] = {}
    for file in sorted(folder.rglob("*")):
        if file.suffix.lower() in IMAGE_SUFFIXES and files.setdefault(file.stem, file) != file:
            raise InputError(f"{files[file.stem]} and {file} could both be a scene's image; give a folder with one")
    return files


def _scene(record: JsonObject, file: Path | None) -> Scene:
    objects, facts = record["objects"], {}
    for group, words in GROUPS.items():
        if strangers := {thing[group] for thing in objects}.difference(words):
            raise InputError(f"{strangers.pop()!r} is no {group} of CLEVR's")
        facts.update({word: np.array([thing[group] == word for thing in objects], bool) for word in words})
    looks = np.stack(list(facts.values()), axis=1).astype(np.float32)
    for relation in RELATIONS:
        facts[relation] = np.zeros((len(objects), len(objects)), bool)
        for anchor, others in enumerate(record["relationships"][relation]):
            with naming(f"relationships, {relation} of object {anchor}"):
                facts[relation][list(checked_scene(others, len(objects))), anchor] = True
    positions = np.array([thing["3d_coords"] for thing in objects], np.float32).reshape(len(objects), 3)
    if not np.isfinite(positions).all():
        raise InputError("3d_coords must be three numbers")
    if file is None:
        return Scene(looks, positions, facts)
    image = read_image(file).convert("RGB")
    circles = np.array([thing["pixel_coords"] for thing in objects], float).reshape(len(objects), 3)
    if not (np.isfinite(circles).all() and (circles[:, 2] >= 0.5).all()):
        raise InputError("pixel_coords must be x, y and a depth of 0.5 or more")
    circles[:, 2] = image.width / circles[:, 2]  # about the radius of a large object at that depth
    if np.abs(circles[:, :2]).max(initial=0) > 4 * max(image.size):
        raise InputError(f"its pixel_coords lie far outside {file}, which is {image.width}x{image.height}")
    boxes = np.round(np.hstack([circles[:, :2] - circles[:, 2:], circles[:, :2] + circles[:, 2:]])).tolist()
    crops = np.array([image.crop(box).resize((_SIDE, _SIDE)) for box in boxes], np.uint8).reshape(-1, _SIDE, _SIDE, 3)
    return Scene(crops, positions, facts, functools.partial(read_image, file), circles)
