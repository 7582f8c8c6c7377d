"""The one reader of tables, and the one writer.

The reader takes tables as people and spreadsheets save them: any common separator, titles above the header, empty rows,
any letter case. What a column means comes from its header or from an option, never from its values.
"""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from algebra import InputError, LimitError
from algebra.typing import PathLike
from instantiations.common.files import opened_text
from instantiations.common.text import listing

MAX_CELLS = 1 << 30
SEPARATORS = "\t;,|"  # A tie goes to the earlier one, since a comma may be a decimal mark.

_TOP_ROWS = 30  # The separator and the header are looked for in so many rows.
_BLOCK_ROWS = 256
_BLOCK_CHARACTERS = 1 << 20
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)  # a first line that Excel understands
_FORMULA = re.compile(r"'*+\s*+(?![-+]((\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?)?\Z)[-+=@]")  # no number or lone sign
_INDEX = re.compile(r"|unnamed\d+|index|idx|level0|row(id|names?|number)?|n[or]")
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^\s|\s$')

_Row = tuple[int, list[str]]  # the line on which a row begins, and its cells


class Role(NamedTuple):
    """What a column may be for.

    Attributes:
        name: The heading that gives a column this role, and the name of the option that chooses another column.
        aliases: Other headings, best first, as regular expressions that match a whole `heading`.
        chosen: The user's option: a column's name, or its number from 1.
    """

    name: str
    aliases: tuple[str, ...] = ()
    chosen: str | int | None = None

    def choose(self, column: str | int | None) -> Role:
        """This role, with the value of the user's option."""
        return self._replace(chosen=column)

    @property
    def option(self) -> str:
        """The option, as a message names it."""
        return f"--{self.name} (in Python, {self.name}=)"

    def places(self, header: Sequence[str]) -> list[int]:
        """The columns that have the best name for this role."""
        if self.chosen is not None:
            exact = [place for place, name in enumerate(header) if name == str(self.chosen)]
            plain = heading(str(self.chosen))
            return exact or (headed(header, re.escape(plain)) if plain else [])
        return next(filter(None, (headed(header, name) for name in (self.name, *self.aliases))), [])


@dataclass(frozen=True)
class Table:
    """The cells of a table, by column.

    Attributes:
        header: The name of each column, or None if the table has no header.
        header_line: The line of the header, or 0.
        columns: The cells below the header. A short row is filled up with "".
        lines: The line on which each row begins.
        widths: How many cells each row had in the file.
    """

    header: list[str] | None
    header_line: int
    columns: list[list[str]]
    lines: Sequence[int]
    widths: Sequence[int]

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def used(self) -> list[int]:
        """The places of the columns that have a name or a cell."""
        names = self.header or [""] * len(self.columns)
        return [place for place, cells in enumerate(self.columns) if names[place] or any(cells)]

    def find(self, role: Role) -> int | None:
        """The place of the column that has this role, or None. Two such columns, or a wrong option, are refused."""
        return find_column(self.header or [""] * len(self.columns), role)

    def column(self, role: Role) -> list[str]:
        """The cells of the column that has this role. It must exist, and every row must reach it."""
        place = self.find(role)
        if place is None:
            found = f"the header in line {self.header_line} has {listing(self.header, 12)}" if self.header else None
            raise InputError(
                f"no column is named `{role.name}` ({found or 'there is no header'}); choose one with {role.option}"
            )
        self.check_reached(place, role.name)
        return self.columns[place]

    def check_reached(self, place: int, what: str) -> None:
        """Refuse a row that ends before this column."""
        if min(self.widths, default=place + 1) <= place:
            line = next(line for line, width in zip(self.lines, self.widths, strict=True) if width <= place)
            raise InputError(f"line {line} has too few cells: it has no {what}")

    def rows(self) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Each row's line and cells."""
        return zip(self.lines, zip(*self.columns, strict=True), strict=True)


def find_column(header: Sequence[str], role: Role) -> int | None:
    """The place in a header of the one column that has this role, or None. It serves data frames too."""
    places = role.places(header)
    if len(places) > 1:
        first, second = (header[place] for place in places[:2])
        raise InputError(f"{first!r} or {second!r} could be the column `{role.name}`; choose one with {role.option}")
    if places or role.chosen is None:
        return places[0] if places else None
    if str(role.chosen).isdecimal() and 1 <= int(role.chosen) <= len(header):
        return int(role.chosen) - 1
    known = f"the columns are {listing(header, 12)}" if any(header) else f"give a number from 1 to {len(header)}"
    raise InputError(f"{role.option}: there is no column {role.chosen!r}; {known}")


def read_table(path: PathLike, roles: Sequence[Role] = (), **options: Any) -> Table:
    """The table in a file. The options are those of `parse_table`."""
    with opened_text(path) as text:
        return parse_table(text, roles, **options)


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


def heading(name: str) -> str:
    """A column's name without case, spaces or signs, so that `Worker ID` is `worker_id`."""
    return re.sub(r"[\W_]", "", name.lower())


def headed(header: Sequence[str], pattern: str) -> list[int]:
    """The places of the columns whose `heading` matches a regular expression."""
    return [place for place, name in enumerate(header) if re.fullmatch(pattern, heading(name))]


def is_index(name: str) -> bool:
    """Whether a column is headed as data frames and people head the numbers of the rows."""
    return bool(_INDEX.fullmatch(heading(name)))


def numbered_alike(names: Sequence[str]) -> list[str]:
    """The names that differ from another one only by a number or a separate letter, as `rater1` and `rater2` do."""
    stems = [re.fullmatch(r"(.*?)(?:\d+|[\W_][a-z])", name.lower()) for name in names]
    counts = Counter(stem[1] for stem in stems if stem)
    return [name for name, stem in zip(names, stems, strict=True) if stem and counts[stem[1]] > 1]


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    r"""The rows as CSV. A cell that a spreadsheet would run as a formula gets a `'`, which `parse_table` takes off.

    >>> as_csv([["item", "label"], ["=1+1", -1]])
    "item,label\n'=1+1,-1\n"
    """

    def written(cell: str) -> str:
        if _FORMULA.match(cell):
            cell = "'" + cell
        # The csv module would quote neither the other separators nor spaces at the ends, which the reader needs.
        return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell

    return "".join((",".join(map(written, map(str, cells))) or '""') + "\n" for cells in rows)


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
    reader, line = csv.reader(_lines(text), delimiter=separator, skipinitialspace=spaced, strict=True), 1
    try:
        for cells in reader:
            if padded:
                cells = [cell if cell in padded else cell.strip() for cell in cells]
            elif strip:
                cells = list(map(str.strip, cells))
            if escapes:
                cells = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
            if any(cells) if strip else cells == [""] or "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: its quotes do not pair up ({error})") from None


def _roles_named(cells: Sequence[str], roles: Sequence[Role]) -> int:
    # A column's number is no name: a cell `2` does not make its row the header.
    return sum(bool(role.places(cells)) for role in roles if not str(role.chosen).isdecimal())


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
