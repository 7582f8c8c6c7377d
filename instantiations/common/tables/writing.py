"""Writing CSV in which users' text stays text."""

import re
from collections.abc import Iterable

FORMULA = re.compile(r"'*+\s*+(?![-+]((\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?)?\Z)[-+=@]")  # no number or lone sign
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^\s|\s$')


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    r"""The rows as CSV. A cell that a spreadsheet would run as a formula gets a `'`, which `parse_table` takes off.

    >>> as_csv([["item", "label"], ["=1+1", -1]])
    "item,label\n'=1+1,-1\n"
    """

    def written(cell: str) -> str:
        if FORMULA.match(cell):
            cell = "'" + cell
        # The csv module would quote neither the other separators nor spaces at the ends, which the reader needs.
        return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell

    return "".join((",".join(map(written, map(str, cells))) or '""') + "\n" for cells in rows)
