"""Tables as text and as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

_CELL_STYLE = "text-align:left;vertical-align:middle;white-space:pre-wrap;padding:2px 10px"


class Markup(str):
    """HTML of our own. Any other string in a table is text."""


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
