"""Values in a few words, and pictures of them."""

from __future__ import annotations

import base64
import html
import io
import math

import numpy as np

from algebra.arrays.columns import is_tensor, to_numpy
from algebra.display.tables import Markup
from algebra.errors import brief
from algebra.syntax.printer import shortened
from algebra.typing import Value

MAX_CELL = 120
_LISTED = 8  # entries of an array that are written out
_LEAST_SIDE = 8  # of an array that is taken for a picture
_THUMBNAIL = 48


def summary(value: Value) -> str:
    """One short line. A large array is its shape, type and range."""
    value = to_numpy(value) if is_tensor(value) else value
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float):
        return f"{value:.6g}" if value % 1 else repr(value)
    if isinstance(value, int) and value.bit_length() > 128:
        return f"about {'-' if value < 0 else ''}1e{math.log10(abs(value)):.0f}"
    if _holds_arrays(value):
        return f"[{summary(value[0])}]" if len(value) == 1 else f"[{summary(value[0])}; and {len(value) - 1:,} more]"
    if not isinstance(value, np.ndarray):
        return shortened(brief(value), MAX_CELL)
    if value.ndim == 1 and len(value) <= _LISTED:
        return f"[{', '.join(map(summary, value))}]"
    text = f"{'×'.join(map(str, value.shape))} {value.dtype}"
    if value.size and value.dtype.kind in "iuf":
        return f"{text}, {summary(value.min())} to {summary(value.max())}"
    return f"{text}, {np.count_nonzero(value):,} true" if value.dtype == bool else text


def _holds_arrays(value: Value) -> bool:
    """Whether it is a list, at any depth, of images or the like."""
    return type(value) is list and bool(value) and (getattr(value[0], "ndim", 0) > 0 or _holds_arrays(value[0]))


def pictured(value: Value) -> Markup:
    """The summary as HTML, behind a thumbnail if the value is an image."""
    pixels, text = _pixels(value), html.escape(summary(value))
    if pixels is None:
        return Markup(text)
    from PIL import Image

    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((2 * _THUMBNAIL, 2 * _THUMBNAIL))
    image.save(file, "PNG")
    width, height = (max(round(side * _THUMBNAIL / max(image.size)), 1) for side in image.size)
    source = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    style = f"width:{width}px;height:{height}px;vertical-align:middle;image-rendering:pixelated;display:inline"
    return Markup(f'<img src="{source}" alt="" style="{style}"> {text}')


def _pixels(value: Value) -> np.ndarray | None:
    """Bytes `[height, width]` or `[height, width, 3]`, from an array with its channels first, last or absent."""
    array = to_numpy(value) if is_tensor(value) else value
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        return None
    if array.ndim == 3:
        array = np.moveaxis(array, 0, -1) if array.shape[0] in (1, 3, 4) else array
        array = array[..., 0] if array.shape[2] == 1 else array[..., :3] if array.shape[2] in (3, 4) else array[0, 0]
    if array.ndim not in (2, 3) or min(array.shape[:2]) < _LEAST_SIDE:
        return None
    array = np.nan_to_num(array.astype(float), posinf=0, neginf=0)
    low = min(array.min(), 0)
    return ((array - low) / (array.max() - low or 1) * 255).round().astype(np.uint8)
