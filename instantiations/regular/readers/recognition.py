"""Telling a file's format from its name and its first lines."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path

from algebra.typing import PathLike
from instantiations.regular.readers import listings

_DOT = re.compile(r"^\s*(strict\s+)?(di)?graph\b[^{};,]*\{", re.IGNORECASE | re.MULTILINE)


def format_of(path: PathLike, text: str, positive: bool) -> str:
    """One of "dot", "examples", "abbadingo", "pautomac", "stamina" and "table".

    Most of the first lines decide, so that a fault in one of them is reported by the right reader.
    """
    head, suffix = [line.strip() for _, line in islice(listings.numbered(text), 9)], Path(path).suffix.lower()

    def mostly(pattern: str, lines: list[str]) -> bool:
        return 2 * sum(bool(re.match(pattern, line)) for line in lines) >= max(len(lines), 1)

    if suffix in (".dot", ".gv") or _DOT.search(text[:2000]):
        return "dot"
    if suffix in (".jsonl", ".json") or any(re.match(r'[\[{\s]*"(term|objects)"\s*:', line) for line in head):
        return "examples"
    if mostly(r".*[,;\t]\s*(?i:true|false)$|[^\s]*[,;][01]$", head):
        return "table"
    sized, tabular = bool(re.fullmatch(r"[0-9]+\s+[0-9]+", head[0])), suffix in (".csv", ".tsv")
    labelled_lines, plain_lines, lines = _counted_lines(text)
    if sized and 2 * plain_lines > lines and (plain_lines, positive) > (labelled_lines, False):
        return "pautomac"
    if positive:  # Traces of numbered events may look like anything else.
        if 2 * labelled_lines > lines and sized:
            return "abbadingo"
    elif re.fullmatch(r"[0-9]+ +[0-9]+", head[0]) or mostly(r"(1|0|-1)\s+[0-9]+\s+\S", head[1:]):
        return "table" if tabular and not sized else "abbadingo"
    return "stamina" if mostly(r"[-+?](\s|$)", head) and not tabular else "table"


def _counted_lines(text: str) -> tuple[int, int, int]:
    """Of some lines below the first: how many state their length after a label, how many at once, and all."""
    rows = [line.split() for _, line in islice(listings.numbered(text), 1, 100)]
    labelled_lines = sum(row[0] in ("1", "0", "-1") and row[1:2] == [str(len(row) - 2)] for row in rows)
    return labelled_lines, sum(row[0] == str(len(row) - 1) for row in rows), len(rows)
