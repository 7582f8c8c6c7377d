"""Values in a few words, and algebras as tables."""

from __future__ import annotations

import base64
import html
import io
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.arrays.columns import is_tensor, to_numpy
from algebra.errors import brief
from algebra.syntax.display import shortened
from algebra.syntax.rules import Predicate
from algebra.syntax.terms import Symbol

if TYPE_CHECKING:
    from algebra.semantics.algebra import Algebra

_MAX_ROWS = 200
_MAX_CELL = 120
_LISTED = 8  # entries of an array that are written out
_LEAST_SIDE = 8  # of an array that is taken for a picture
_THUMBNAIL = 48
_CELL_STYLE = "text-align:left;vertical-align:middle;white-space:pre-wrap;padding:2px 10px"
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "mod": "%"}


class Markup(str):
    """HTML of our own. Any other string in a table is text."""


def summary(value: Any) -> str:
    """One short line. A large array is its shape, type and range."""
    value = to_numpy(value) if is_tensor(value) else value
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float):
        return f"{value:.6g}" if value % 1 else repr(value)
    if isinstance(value, int) and value.bit_length() > 128:
        return f"about {'-' * (value < 0)}1e{math.log10(abs(value)):.0f}"
    if not isinstance(value, np.ndarray):
        return shortened(brief(value), _MAX_CELL)
    if value.ndim == 1 and len(value) <= _LISTED:
        return f"[{', '.join(map(summary, value))}]"
    text = f"{'×'.join(map(str, value.shape))} {value.dtype}"
    if value.size and value.dtype.kind in "iuf":
        return f"{text}, {summary(value.min())} to {summary(value.max())}"
    return f"{text}, {np.count_nonzero(value):,} true" if value.dtype == bool else text


def pictured(value: Any) -> Markup:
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


def _pixels(value: Any) -> np.ndarray | None:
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


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        texts = (cell if isinstance(cell, Markup) else html.escape(cell) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="{_CELL_STYLE}">{text}</{tag}>' for text in texts) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    table = f'<table style="font-family:monospace"><thead>{line("th", header)}</thead><tbody>{body}</tbody></table>'
    return as_text(table)


def as_text(markup: str) -> str:
    """Keeps a notebook from reading mathematics between a user's dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def algebra_text(algebra: Algebra) -> str:
    return "\n".join([_title(algebra), *("  " + line for line in text_table(_symbol_rows(algebra)))])


def algebra_html(algebra: Algebra) -> str:
    used = (sort for symbol in algebra.symbols.values() for sort in (*symbol.arguments, symbol.result))
    sorts = []
    for sort in list(dict.fromkeys(wider for own in used for wider in own.lineage()))[:_MAX_ROWS]:
        values = ", ".join(map(summary, (sort.values or ())[:10])) or "any"
        more = f", … ({len(sort.carrier):,} in all)" if len(sort.values or ()) > 10 else ""
        sorts.append([sort.name, shortened(values, _MAX_CELL) + more, sort.within.name if sort.within else ""])
    symbols = html_table(["symbol", "sorts", "kind", "function or family"], _symbol_rows(algebra))
    return f"<b>{_title(algebra)}</b>{symbols}{html_table(['sort', 'values', 'within'], sorts)}"


def _title(algebra: Algebra) -> str:
    counts = ((len(algebra.operators), "operator"), (len(algebra.holes), "hole"))
    logic = f", {algebra.logic} logic" * (algebra.logic != "godel")
    return "Algebra: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts) + logic


def _symbol_rows(algebra: Algebra) -> list[list[str]]:
    rows = []
    for name, symbol in list(algebra.symbols.items())[:_MAX_ROWS]:
        meaning = ["hole", str(algebra.holes[name])] if name in algebra.holes else ["known", _named(algebra[name])]
        if isinstance(symbol, Predicate):
            meaning = ["predicate", " ".join(map(str, algebra.program[symbol]))]
        rows.append([shortened(cell, _MAX_CELL) for cell in (name, repr(symbol).removeprefix(f"{name}: "), *meaning)])
    return rows + [["…", f"{len(algebra.symbols) - _MAX_ROWS:,} more", "", ""]] * (len(algebra.symbols) > _MAX_ROWS)


def _named(function: Callable[..., Any]) -> str:
    if type(function).__name__ == "vectorized":
        return "vectorized " + _named(function.batched)  # type: ignore[attr-defined]
    name = getattr(function, "__name__", None)
    if name:
        return name.strip("<>")
    plain = type(function).__repr__ is object.__repr__ or "\n" in repr(function)
    return type(function).__name__ if plain else repr(function)


def arithmetic_signs(algebra: Algebra, symbols: Iterable[Symbol]) -> dict[Symbol, str]:
    """The usual sign of each symbol whose function is just that operation, whatever its name."""
    signs = {}
    for symbol in symbols:
        operator = algebra.operators.get(symbol.name)
        steps = operator.trace.steps if operator and operator.symbol == symbol and operator.trace else ()
        if steps[:2] == (("arg", 0), ("arg", 1)) and len(steps) == 3 and steps[2][1:] == (0, 1):
            signs[symbol] = _SIGNS.get(steps[2][0], "")
    return signs
