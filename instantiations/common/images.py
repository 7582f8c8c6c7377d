"""Reading image files. Pillow loads at first use."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from algebra import InputError, LimitError
from algebra.typing import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

MAX_PIXELS = 1 << 26
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")

_BITS_PER_SAMPLE, _PHOTOMETRIC, _MAX_SAMPLE_VALUE = 258, 262, 281  # TIFF tags
_WHITE_16 = 65_535
_UNSCALED = (
    "it has 16 bits but uses 14 or fewer, so it may be a dark picture or a camera's unscaled values; "
    "scale it so that white is 65,535, or save it with 8 bits"
)


class Opened(NamedTuple):
    """An upright image in its own mode.

    Attributes:
        white: The level that the file declares as white, or None if it declares none.
        inverted: Whether the levels still run from white to black.
    """

    image: Image
    white: int | None
    inverted: bool = False

    @property
    def is_deep(self) -> bool:
        """Whether it is grey, with more than a byte for each pixel."""
        return self.image.mode[0] in "IF"


def open_image(path: PathLike) -> Opened:
    """The one picture in an image file."""
    from PIL import Image, ImageOps, ImageSequence

    try:
        # Given a name, Pillow maps a plain TIFF file, and scrambles one that is stored on its side.
        with open(path, "rb") as file, Image.open(file) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            size, pages, white = opened.size, ImageSequence.Iterator(opened), _declared_white(opened)
            inverted = opened.mode.startswith("I") and getattr(opened, "tag_v2", {}).get(_PHOTOMETRIC) == 0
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
    return Opened(image, white, inverted)


def as_rgba(opened: Opened, path: PathLike) -> Image:
    """The image with a byte for each channel. One whose white cannot be known is refused."""
    from PIL import Image

    image, white = opened.image, opened.white
    if not opened.is_deep:
        image = image.convert("RGBA")
        if white == _WHITE_16:  # Of colours, Pillow keeps only the high byte.
            pixels = np.asarray(image)
            painted_on_clear = pixels[..., 3].min() == 0 and pixels[..., 3].max() >= 64
            if pixels[..., :3].max() < 64 and not painted_on_clear:
                raise InputError(f"{path}: {_UNSCALED}")
        return image
    levels = np.asarray(image)
    if white is None or not 0 <= levels.min() <= levels.max() <= white:
        found = f"{levels.min():g} to {levels.max():g}"
        raise InputError(f"{path}: its values run from {found}, so white is unknown; save it with 8 or 16 bits")
    if white == _WHITE_16 and 0 < levels.max() < 1 << 14:
        raise InputError(f"{path}: {_UNSCALED}")
    grey = np.rint(levels * np.float32(255 / white)).astype(np.uint8)  # `convert` would clip, not scale
    opacity = np.where(levels == image.info.get("transparency", -1), 0, 255).astype(np.uint8)
    return Image.fromarray(np.dstack([255 - grey if opened.inverted else grey, opacity])).convert("RGBA")


def read_image(path: PathLike) -> Image:
    """The image in a file, upright and in the mode RGBA."""
    return as_rgba(open_image(path), path)


def read_rgb(path: PathLike) -> np.ndarray:
    """The image in a file as bytes `[H, W, 3]`. Transparency is laid over white."""
    from PIL import Image

    image = read_image(path)
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


def png_of(pixels: np.ndarray) -> bytes:
    """The content of a PNG file."""
    from PIL import Image

    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "png")
    return content.getvalue()


def _declared_white(opened: ImageFile) -> int | None:
    """Call it before the pixels are loaded, since only the decoder's arguments tell of 16-bit colours."""
    tags = getattr(opened, "tag_v2", {})
    if opened.mode == "F":
        return 1
    if opened.mode.startswith("I;16"):
        return int(np.max(tags.get(_MAX_SAMPLE_VALUE) or 2 ** np.max(tags.get(_BITS_PER_SAMPLE, 16)) - 1))
    if opened.mode == "I":  # Pillow scales a PGM file to 16 bits. Signed and long integers have no white.
        return _WHITE_16 if opened.format in ("PPM", "PNG") else None
    decoding = str([tile[3] for tile in opened.tile[:1]])
    deep = opened.format in ("PNG", "TIFF", "PPM") and (";16" in decoding or f"', {_WHITE_16})" in decoding)
    return _WHITE_16 if deep else 255
