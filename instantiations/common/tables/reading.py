"""Reading tables as people and spreadsheets save them: any common separator, titles above the header, empty rows."""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from algebra import InputError, LimitError
from instantiations.common.tables.roles import Role
from instantiations.common.tables.table import Table
from instantiations.common.tables.writing import FORMULA

MAX_CELLS = 1 << 30
SEPARATORS = "\t;,|"  # A tie goes to the earlier one, since a comma may be a decimal mark.

_TOP_ROWS = 30  # The separator and the header are looked for in so many rows.
_BLOCK_ROWS = 256
_BLOCK_CHARACTERS = 1 << 20
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)  # a first line that Excel understands
_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"  # what `str.strip` takes off, in ASCII and within a line
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')

_Row = tuple[int, list[str]]  # the line on which a row begins, and its cells


def parse_table(
    text: str,
    roles: Sequence[Role] = (),
    *,
    header: bool | None = None,
    separators: str = SEPARATORS,
    strip: bool = True,
) -> Table:
    r"""The table in a text, without its titles, its empty rows and the repeats of its header.

    Args:
        text: What `opened_text` gives.
        roles: The columns that the caller knows. The header is the row that names most of them.
        header: True if there must be one: where no row names a role, it is the first row that is as full as the
            others. False if there is none. With None there is one only if it names a role.
        separators: Those to choose from. A space among them is used only if no other one splits the rows.
        strip: Whether cells lose the spaces round them, except within quotes. If not, a space is data unless one
            follows every separator, and the row `""` is kept.

    >>> label = Role("label", aliases=("class",))
    >>> table = parse_table("My words\n\nWord;Class\nab;1\n;\nb;0\n", [Role("word"), label])
    >>> table.column(label), list(table.lines)
    (['1', '0'], [4, 6])
    """
    text = text.replace("\n\ufeff", "\n")  # Files that were joined keep their byte-order marks.
    declared = _DECLARED_SEPARATOR.match(text)
    limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        separator = declared[1] if declared else _separator(text, roles, separators)
        rows = islice(_filled_rows(text, separator, strip), 1 if declared else 0, None)
        top = list(islice(rows, _TOP_ROWS))
        place = None if header is False else _header_place(top, roles, required=bool(header))
        if place is None:
            return _collected(None, 0, chain(top, rows))
        line, names = top[place][0], [name.strip() for name in top[place][1]]
        body: Iterator[_Row] = chain(top[place + 1 :], rows)
        if (_roles_named(names, roles) or not names[0]) and len(names) > 1:
            body = _without_repeats(top[place], body)
        if _lacks_corner(names, top[place + 1 :]):
            names = ["", *names]
        return _collected(names, line, body)
    finally:
        csv.field_size_limit(limit)


def _separator(text: str, roles: Sequence[Role], separators: str) -> str:
    """The one under which a row names the most roles, and then the most rows are equally wide."""

    def merit(separator: str) -> tuple[int, int]:
        rows = [cells for cells in _glance(text, separator) if len(cells) > 1]
        named = max((_roles_named(cells, roles) for cells in rows), default=0)
        return named, max(Counter(map(len, rows)).values(), default=0)

    best = max(separators.replace(" ", "") or " ", key=merit)
    return " " if " " in separators and not any(merit(best)) else best


def _glance(text: str, separator: str) -> Iterator[list[str]]:
    """The first rows that are not empty. The separator may be the wrong one, so faults of quoting are passed over."""
    rows = csv.reader(islice(_lines(text), 100 * _TOP_ROWS), delimiter=separator)
    return islice((cells for cells in rows if "".join(cells).strip()), _TOP_ROWS)


def _lines(text: str) -> Iterator[str]:
    """The lines, a block at a time, since StringIO takes four bytes for each character."""
    first = 0
    while first < len(text):
        end = text.find("\n", first + _BLOCK_CHARACTERS) + 1 or len(text)
        yield from io.StringIO(text[first:end], newline=None)
        first = end


def _filled_rows(text: str, separator: str, strip: bool) -> Iterator[_Row]:
    if strip:
        spaced = separator != "\t"
    else:
        initials = {cell[0] for cells in _glance(text, separator) for cell in cells[1:] if cell}
        spaced = separator == " " or initials == {" "}
    # The csv module does not say which cells were quoted.
    padded = {cell.replace('""', '"') for cell in _QUOTED.findall(text) if strip and cell != cell.strip() != ""}
    escapes = "'" in text
    has_spaces = '"' in text or not text.isascii() or any(space in text for space in _SPACES.replace(separator, ""))
    reader, line = csv.reader(_lines(text), delimiter=separator, skipinitialspace=spaced, strict=True), 1
    try:
        for cells in reader:
            if padded:
                cells = [cell if cell in padded else cell.strip() for cell in cells]
            elif strip and has_spaces:
                cells = list(map(str.strip, cells))
            if escapes:
                cells = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in cells]
            if any(cells) if strip else cells == [""] or "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: its quotes do not pair up ({error})") from None


def _roles_named(cells: Sequence[str], roles: Sequence[Role]) -> int:
    return sum(role.is_among(cells) for role in roles)


def _header_place(top: list[_Row], roles: Sequence[Role], required: bool) -> int | None:
    """The row that names the most roles. One name alone may be data, so it counts only if just titles stand above."""
    if not top:
        raise InputError("the table is empty")
    named = [_roles_named(cells, roles) for _, cells in top]
    if max(named) > 1:
        return named.index(max(named))
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    for place, (line, cells) in enumerate(top):
        if named[place] and max(filled[:place], default=0) < filled[place] >= min(2, max(filled)):
            return place
        if named[place] and max(filled) == 1:
            raise InputError(f"line {line}: {cells[0]!r} may be the header or a value; put the header in line 1")
    if not required:
        return None
    # A header may leave its corner empty, or out.
    return next(
        place
        for place, (_, cells) in enumerate(top)
        if filled[place] + (not cells[0].strip()) >= max(filled) or _lacks_corner(cells, top[place + 1 :])
    )


def _lacks_corner(header: list[str], rows: list[_Row]) -> bool:
    """Whether R's `write.table` wrote it, which numbers the rows and leaves that column out of the header."""
    numbered = (len(cells) == len(header) + 1 and cells[0] == str(n) for n, (_, cells) in enumerate(rows, 1))
    return bool(rows) and all(numbered) and any(cells[-1] for _, cells in rows)


def _without_repeats(header: _Row, rows: Iterator[_Row]) -> Iterator[_Row]:
    """Files that were joined bring their headers with them."""
    top, names = header
    known, ordered = set(names), sorted(names)
    for row in rows:
        if row[1][-1] not in known or sorted(row[1]) != ordered:
            yield row
        elif row[1] != names:
            raise InputError(f"line {row[0]} repeats the header of line {top} in another order; put the columns in one")


def _collected(header: list[str] | None, header_line: int, rows: Iterator[_Row]) -> Table:
    columns: list[list[str]] = [[] for _ in header or ()]
    lines, widths = array("q"), array("q")
    shared = dict[str, str]().setdefault  # Equal cells become one string.
    while block := list(islice(rows, _BLOCK_ROWS)):
        numbers, cells = zip(*block, strict=True)
        width = max(map(len, cells))
        if header is not None and width > len(header):
            _refuse_long_rows(block, len(header), header_line)
            width = len(header)
        if max(width, len(columns)) * (len(lines) + len(block)) > MAX_CELLS:
            raise LimitError(f"line {numbers[-1]}: the table is past the limit of {MAX_CELLS:,} cells")
        columns += [[""] * len(lines) for _ in range(width - len(columns))]
        found = islice(zip_longest(*cells, fillvalue=""), width)
        for column, part in zip_longest(columns, found, fillvalue=("",) * len(block)):
            column.extend(map(shared, part, part))  # type: ignore[union-attr]
        lines.extend(numbers)
        widths.extend(map(len, cells))
    return Table(header, header_line, columns, lines, widths)


def _refuse_long_rows(rows: list[_Row], width: int, header_line: int) -> None:
    for line, cells in rows:
        if "".join(cells[width:]).strip():
            raise InputError(
                f"line {line} has more cells than the header in line {header_line}; quote one that holds a separator"
            )
