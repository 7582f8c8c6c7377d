"""Reading image files. Pillow loads at first use."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING

import numpy as np

from algebra import InputError, LimitError
from instantiations.common.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 1 << 26
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")


def open_image(path: PathLike) -> Image:
    """Upright, in its own mode."""
    from PIL import Image, ImageOps, ImageSequence

    try:
        # Given a name, Pillow maps a plain TIFF file, and scrambles one that is stored on its side.
        with open(path, "rb") as file, Image.open(file) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            size, pages = opened.size, ImageSequence.Iterator(opened)
            image = ImageOps.exif_transpose(opened)
            # A camera's second picture, or a smaller page, is a preview.
            several = opened.format != "MPO" and getattr(opened, "is_animated", False) and pages[1].size == size
    except Image.DecompressionBombError:
        raise LimitError(f"cannot read {path}: it is past the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        reason = getattr(error, "strerror", None) or "it is not an image, or is damaged"
        raise InputError(f"cannot read {path}: {reason}") from None
    if several:
        raise InputError(f"{path} has several pages or frames; save each as a file of its own")
    return image


def white_of(image: Image) -> int | None:
    """The number that stands for white. In a TIFF file of floats or long integers only their range can tell."""
    if image.mode[0] not in "IF":
        return 255
    if image.mode.startswith("I;16"):
        return 65_535
    levels = np.asarray(image)
    scales = (1, 255) if image.mode == "F" else (255, 65_535)
    return next((white for white in scales if levels.min() >= 0 and levels.max() <= white), None)


def as_rgba(image: Image, path: PathLike) -> Image:
    """With a byte for each channel."""
    from PIL import Image

    if image.mode[0] in "IF":  # `convert` would clip, not scale
        levels, white = np.asarray(image), white_of(image)
        if white is None:
            found = f"{levels.min():g} to {levels.max():g}"
            raise InputError(f"{path}: its values run from {found}, so white is unknown; save it with 8 or 16 bits")
        if white == 65_535 and 0 < levels.max() < 1 << 12:
            advice = "scale such images so that white is 65,535"
            warnings.warn(f"a 16-bit image uses 12 bits or fewer, and is read as almost black; {advice}", stacklevel=1)
        image = Image.fromarray((levels >> 8 if white == 65_535 else np.rint(levels * (255 / white))).astype(np.uint8))
    return image.convert("RGBA")


def read_image(path: PathLike) -> Image:
    """Upright, in the mode RGBA."""
    return as_rgba(open_image(path), path)


def read_rgb(path: PathLike) -> np.ndarray:
    """Bytes `[H, W, 3]`. Transparency is laid over white."""
    from PIL import Image

    image = read_image(path)
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


def png_of(pixels: np.ndarray) -> bytes:
    from PIL import Image

    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "png")
    return content.getvalue()
