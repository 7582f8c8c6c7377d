"""Tables of labels and of predictions."""

from __future__ import annotations

import re
import warnings
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from operator import itemgetter
from typing import Any

import numpy as np

from algebra import InputError
from instantiations.common.files import PathLike, naming, opened_text
from instantiations.common.sheets import (
    HEAD,
    Row,
    all_of,
    below,
    column_of,
    counts,
    each_row,
    headed,
    heading,
    is_index,
    separator_of,
    top_rows,
)
from instantiations.common.text import listing
from instantiations.miatt.labels import ALIASES, Labels, check_shared, role_columns

_BLOCK = 256  # rows
_FORMS = "name the columns item, worker and label, or else item and one for each source"


def read_labels(path: PathLike, missing: str | None = None) -> Labels:
    """A row for each label, or a row for each item and a column for each source. A cell equal to `missing` is empty."""
    with opened_text(path) as text:
        header, blocks = _table(text)
        item, source, label = role_columns(header)
        if source is None and label is None:
            return _wide(header, all_of(chain.from_iterable(blocks)), item, missing)
        if item is None or source is None or label is None:
            lacking = [role for role, column in zip(ALIASES, (item, source, label), strict=True) if column is None]
            others = [name for column, name in enumerate(header[1]) if column not in (item, source, label)]
            unknown = f"unknown column {listing(others)}, and " if others else ""
            raise InputError(f"line {header[0]}: {unknown}no column `{lacking[0]}`; {_FORMS}")
        lines, (items, sources, labels) = _columns(blocks, item, source, label)
        _check_items(header, item, items)
        labels = labels if missing is None else ["" if cell == missing else cell for cell in labels]
        return Labels(items, sources, labels, lines=lines)


def read_predictions(path: PathLike) -> dict[str, str]:
    """A table with the columns item and label, as `talg miatt predict` prints it."""
    with opened_text(path) as text:
        header, blocks = _table(text)
        item = column_of(header, "item", *ALIASES["item"])
        item = 0 if item is None and is_index(header[1][0]) else item
        label = column_of(header, "prediction", "label", *ALIASES["label"], "pred(icted)?(label|class)?|truth")
        if item is None or label is None:
            raise InputError(f"line {header[0]}: predictions have the columns item and label, not {listing(header[1])}")
        first: dict[str, tuple[int, str]] = {}
        lines, columns = _columns(blocks, item, label)
        for line, name, given in zip(lines, *columns, strict=True):
            if not name:
                raise InputError(f"line {line}: the prediction has no item")
            earlier, other = first.setdefault(name, (line, given))
            if other != given:
                raise InputError(f"line {line}: item {name!r} is {given!r}, but {other!r} in line {earlier}")
        return {name: given for name, (_, given) in first.items()}


def _roles(cells: list[str]) -> int:
    """How many of item, worker and label a row names."""
    return sum(bool(headed(cells, "|".join((role, *names)))) for role, names in ALIASES.items())


def _table(text: str) -> tuple[Row, Iterator[list[Row]]]:
    """The header, and the rows below it. They come in blocks, as all at once they would need much room."""

    def merit(rows: list[list[str]]) -> tuple[int, int]:
        split = [cells for cells in rows if len(cells) > 1]
        return max(map(_roles, split), default=0), max(Counter(map(len, split)).values(), default=0)

    separator = separator_of(text, merit)
    if not any(merit(top_rows(text, separator))) and merit(top_rows(text, " "))[0]:
        separator = " "
    rows = each_row(text, separator)
    top = list(islice(rows, HEAD))
    place = _header_place([cells for _, cells in top])
    line, names = top[place]
    width = max(column for column, name in enumerate(names) if name) + 1
    blocks = _blocks(top[place], width, chain(top[place + 1 :], rows))
    if not (first := next(blocks, None)):
        raise InputError(f"there is no row below the header in line {line}")
    return (line, names[:width]), chain([first], blocks)


def _blocks(header: Row, width: int, rows: Iterator[Row]) -> Iterator[list[Row]]:
    line, named = header[0], _roles(header[1])
    while block := list(islice(rows, _BLOCK)):
        body = below(header, block) if named else block
        for number, cells in body:
            if len(cells) > width and any(cells[width:]):
                raise InputError(
                    f"line {number} has more cells than the header in line {line}; quote one that holds a separator"
                )
        if body:
            yield body


def _header_place(top: list[list[str]]) -> int:
    """The row that names the most roles. Failing that, a title fills fewer cells than the header."""
    filled = [sum(map(bool, cells)) for cells in top]
    if max(filled, default=0) < 2:
        raise InputError(f"it has fewer than two columns; {_FORMS}")
    roles = list(map(_roles, top))
    if max(roles) > 1:
        return roles.index(max(roles))
    # The header may leave its corner empty, and lack a name that a later message asks for.
    return next(
        n for n, cells in enumerate(top) if filled[n] + (not cells[0]) + roles[n] * (filled[n] > 2) >= max(filled)
    )


def _check_items(header: Row, column: int, items: list[str]) -> None:
    """`id` may number the rows, while another column names the items."""
    line, names = header
    if heading(names[column]) == "id" and len(set(items)) == len(items) > 1:
        for other in sorted(set(headed(names, "|".join(ALIASES["item"]))) - {column}):
            raise InputError(
                f"line {line}: no {names[column]!r} is repeated, so {names[other]!r} may hold the items; "
                "name the one that does `item`"
            )


def _columns(blocks: Iterable[list[Row]], *places: int) -> tuple[Sequence[int], list[list[str]]]:
    """The rows' lines, and their cells at these places. Equal cells become one string."""
    lines, columns = array("q"), [list[str]() for _ in places]
    shared = [dict[str, str]().setdefault for _ in places]
    for block in blocks:
        numbers, rows = zip(*block, strict=True)
        if min(map(len, rows)) <= max(places):
            line, short = next(row for row in block if len(row[1]) <= max(places))
            raise InputError(f"line {line} has too few cells: {listing(short)}")
        lines.extend(numbers)
        for column, place, share in zip(columns, places, shared, strict=True):
            cells = list(map(itemgetter(place), rows))
            column.extend(map(share, cells, cells))
    return lines, columns


def _wide(header: Row, rows: list[Row], item: int | None, missing: str | None) -> Labels:
    top, names = header
    lines = np.array([line for line, _ in rows])
    table = np.array([(cells + [""] * len(names))[: len(names)] for _, cells in rows], object)
    item, indices = _item_column(header, table, item)
    if len(rows) > 2 and len(rows[-1][1]) == 1 < min(len(cells) for _, cells in rows[:-1]) and item is None:
        raise InputError(f"line {lines[-1]} has one cell, so it may be a remark; remove it, or fill up the row")
    last = "" if item is None else table[-1, item]
    if heading(last) in ("total", "totals", "sum", "mean") and not set(table[-1]) <= {"", last, *table[:-1].ravel()}:
        raise InputError(f"line {lines[-1]} seems to sum up the table, and to be no item; remove it")
    columns = [
        column
        for column, name in enumerate(names)
        if column not in (item, *indices) and (name or any(table[:, column]))
    ]
    cells = table[:, columns]
    row, column = np.nonzero((cells != "") & (cells != missing))
    sources = [names[place] for place in columns]
    values = [set(own) - {"", missing} for own in cells.T.tolist()]
    for place, plain in _without_points(values).items():
        cells[:, place], values[place] = [plain.get(cell, cell) for cell in cells[:, place]], set(plain.values())
    _check_sources(top, sources, values, item is not None)
    if item is None:
        for gap in np.flatnonzero(np.diff(lines, prepend=top) > 1)[:1]:
            raise InputError(
                f"line {lines[gap] - 1} is empty, so the items after it could be numbered in two ways; "
                "remove it, or add a column `item`"
            )
    items = np.array(list(map(str, range(len(rows)))), object) if item is None else table[:, item]
    try:
        return Labels(items[row], np.array(sources, object)[column], cells[row, column], lines=lines[row])
    except InputError as error:
        raise InputError(f"{error} (line {top} is read as naming the sources {listing(sources)})") from None


def _item_column(header: Row, table: np.ndarray, item: int | None) -> tuple[int | None, list[int]]:
    """The column of the items, and those that number the rows, as data frames write their index."""
    line, names = header
    filled = [column for column in range(len(names)) if names[column] or any(table[:, column])]
    indices = [
        column
        for column in takewhile(lambda column: is_index(names[column]), filled)
        if len(set(table[:, column])) == len(table) > 1 and all(cell.isdecimal() for cell in table[:, column])
    ]
    if item is None and names[filled[0]] in ("", "#", "Unnamed: 0", "index"):
        item = filled[0]
    item = indices[0] if item is None and indices else item
    for other in indices if item in indices else ():
        if (table[:, other] != table[:, item]).any():
            raise InputError(f"line {line}: two columns number the rows; name the one that holds the items `item`")
    return item, indices


def _without_points(values: list[set[str]]) -> dict[int, dict[str, str]]:
    """A data frame writes 1.0 for 1 in each column that has a gap. By column, the labels as the others have them."""
    pointed = [n for n, own in enumerate(values) if own and all(re.fullmatch(r"-?\d+[.,]0", cell) for cell in own)]
    others = set[str]().union(*(own for n, own in enumerate(values) if n not in pointed))
    whole = others and all(re.fullmatch(r"-?\d+", cell) for cell in others)
    return {n: {cell: cell[:-2] for cell in values[n]} for n in pointed if whole}


def _check_sources(line: int, sources: list[str], values: list[set[Any]], named: bool) -> None:
    """A column of ids or of remarks must not pass for a source, nor a row of labels for the header."""
    for name, times in Counter(sources).items():
        if not name or times > 1:
            raise InputError(f"line {line}: " + (f"two columns are named {name!r}" if name else "a column has no name"))
    if len(sources) < 2:
        raise InputError(f"line {line}: there must be at least two sources; {_FORMS}")
    if not named and set(sources) <= set().union(*values):
        if not (sources[0] == "0" and counts(sources)):
            raise InputError(f"line {line} holds labels where a header should be; {_FORMS}")
        warnings.warn(f"line {line} is read as numbering the sources; if it holds labels, add a header", stacklevel=4)
    with naming(f"line {line}"):
        check_shared(dict(zip(sources, values, strict=True)), _FORMS)
