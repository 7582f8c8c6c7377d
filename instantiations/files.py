"""Reading the kinds of file that several instantiations take. Each fault is one error that names the file."""

from __future__ import annotations

import contextlib
import difflib
import functools
import itertools
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra import AlgebraError, InputError, LimitError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_TEXT_BYTES = 1 << 30
MAX_PIXELS = 1 << 26
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def naming(place: object) -> Iterator[None]:
    """Errors raised meanwhile begin with this file, line or example."""
    try:
        yield
    except AlgebraError as error:
        raise type(error)(f"{place}: {error}") from None


def beside(file: PathLike, name: str) -> Path:
    """The path that `file` means by a name in it, which may have been typed on Windows."""
    return Path(file).parent / name.strip().replace("\\", "/")


@functools.lru_cache
def meant_key(key: str, known: tuple[str, ...]) -> str | None:
    """The key that matters and looks like this one, which would otherwise be passed over as an id or a comment is."""
    return next(iter(difflib.get_close_matches(key.lower(), known, 1, cutoff=0.75)), None)


def plot_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot write {path}: a plot's name must end in .png, .svg or .pdf")
    return suffix[1:]


def read_text(path: PathLike) -> str:
    try:
        if (size := Path(path).stat().st_size) > MAX_TEXT_BYTES:
            raise LimitError(f"{path} has {size:,} bytes, past the limit of {MAX_TEXT_BYTES:,} for a text file")
        text = Path(path).read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}: line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


def read_json(path: PathLike) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            repeated = next(key for key, following in itertools.pairwise(keys) if key == following)
            raise InputError(f"{path}: the key {repeated!r} stands twice in one object")
        return content

    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}, column {error.colno}: not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise LimitError(f"{path}: its JSON is nested too deeply, or has a number of thousands of digits") from None


def read_array(path: PathLike) -> np.ndarray:
    """An .npy file of numbers. It is mapped, so it may be larger than memory."""
    array = read_arrays(path)
    if isinstance(array, dict):
        raise InputError(f"{path}: it holds several arrays; write the one that is meant with numpy.save")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path}: it must hold numbers, not {array.dtype}")
    if not array.ndim or not array.size:
        raise InputError(f"{path}: it holds no rows")
    return array


def read_arrays(path: PathLike) -> np.ndarray | dict[str, np.ndarray]:
    """The array of an .npy file, or those of an .npz file by name."""
    try:
        if not Path(path).stat().st_size:
            raise InputError(f"{path}: the file is empty")
        loaded: Any = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except MemoryError:
        raise LimitError(f"{path} does not fit in memory; an .npy file is read only as it is needed") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise InputError(f"{path}: it holds Python objects, which are not read; pad rows to one shape") from None
        raise InputError(f"{path}: it is not a numpy file, or is damaged") from None


def read_image(path: PathLike) -> Image:
    """Upright, in the mode RGBA."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I;16"):  # `convert` would clip, not scale
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGBA")
    except Image.DecompressionBombError:
        raise LimitError(f"cannot read {path}: it is past the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "it is not an image, or is damaged"
        raise InputError(f"cannot read {path}: {reason}") from None
