"""Tables as spreadsheets save them: any common separator, titles above the header, empty rows, any letter case."""

import contextlib
import csv
import gc
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from algebra import InputError

Row = tuple[int, list[str]]  # the line on which a row begins, and its cells

SEPARATORS = ",;\t|"
HEAD = 20  # rows in which a separator or a header is looked for

_BLOCK = 1 << 20  # characters
_DECLARED = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)  # a first line that Excel understands
_FORMULA = re.compile(r"\s*+(?![-+]((\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?)?\Z)[-+=@]")  # but no number or lone sign
_INDEX = re.compile(r"|unnamed\d+|index|idx|level0|row(id|names?|number)?|n[or]")
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')


def separator_of(text: str, merit: Callable[[list[list[str]]], Any], separators: str = SEPARATORS) -> str:
    """The first separator under which the top rows have the most `merit`, unless the text declares one."""
    if declared := _DECLARED.match(text):
        return declared[1]
    return max(separators, key=lambda separator: merit(top_rows(text, separator)))


def top_rows(text: str, separator: str) -> list[list[str]]:
    """A glance at the first rows that are not empty. It raises nothing, since the separator may be the wrong one."""
    lines = (found[0] for found in re.finditer(r"[^\r\n]+", text))
    rows = (_split(line, separator) for line in lines)
    return list(islice((cells for cells in rows if "".join(cells).strip()), HEAD))


def read_rows(text: str, separator: str, *, strip: bool = True) -> list[Row]:
    return all_of(each_row(text, separator, strip=strip))


def all_of(rows: Iterable[Row]) -> list[Row]:
    collecting = gc.isenabled()
    gc.disable()  # rows hold no cycles, and searching a million of them takes longer than reading them
    try:
        return list(rows)
    finally:
        if collecting:
            gc.enable()


def each_row(text: str, separator: str, *, strip: bool = True) -> Iterator[Row]:
    """The rows that are not empty.

    Cells lose the spaces round them, except inside quotes. Without `strip` a space is data, unless one follows every
    separator.
    """
    rows = _filled_rows(text.replace("\n\ufeff", "\n"), separator, strip)
    if _DECLARED.match(text):
        return islice(rows, 1, None)
    if not re.match(r'"[^\n]*"\n"1"', text):
        return rows
    listed = all_of(rows)
    if listed[1:] and _lacks_corner(listed):
        listed[0][1].insert(0, "")
    return iter(listed)


def _filled_rows(text: str, separator: str, strip: bool) -> Iterator[Row]:
    if strip:
        spaced = separator != "\t"
    else:
        following = (cell for cells in top_rows(text, separator) for cell in cells[1:] if cell)
        spaced = separator == " " or {cell[0] for cell in following} == {" "}
    kept = {cell.replace('""', '"') for cell in _QUOTED.findall(text) if strip and cell != cell.strip() != ""}
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=spaced, strict=True)
    limit, line = csv.field_size_limit(max(len(text), csv.field_size_limit())), 1
    try:
        for cells in reader:
            if strip:
                cells = [c if c in kept else c.strip() for c in cells] if kept else list(map(str.strip, cells))
            if any(cells) if strip else cells == [""] or "".join(cells).strip():  # `""` alone may be an empty word
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: its quotes do not pair up ({error})") from None
    finally:
        csv.field_size_limit(limit)


def _lines(text: str) -> Iterator[str]:
    """A block at a time, since StringIO takes four bytes for each character."""
    first = 0
    while first < len(text):
        end = text.find("\n", first + _BLOCK) + 1 or len(text)
        yield from io.StringIO(text[first:end])
        first = end


def _lacks_corner(rows: list[Row]) -> bool:
    """R's `write.table` numbers the rows, and leaves that column out of the header."""
    width = len(rows[0][1]) + 1
    return all(len(cells) == width and cells[0] == str(n) for n, (_, cells) in enumerate(islice(rows, 1, None), 1))


def below(header: Row, rows: Iterable[Row]) -> list[Row]:
    """The rows, less the repeats of their header that files bring when they are joined."""
    top, names = header
    body, named = [row for row in rows if row[1] != names], set(names) - {""}
    for line, cells in body:
        if cells[-1] in named and sorted(cells) == sorted(names):
            raise InputError(f"line {line} repeats the header of line {top} in another order; put the columns in one")
    return body


def is_index(name: str) -> bool:
    """Whether a column is headed as data frames and people head the numbers of the rows."""
    return bool(_INDEX.fullmatch(heading(name)))


def counts(cells: Iterable[str]) -> bool:
    """Whether they run 0, 1, 2, ... or 1, 2, 3, ..."""
    listed = list(cells)
    return bool(listed) and all(cell == str(n) for n, cell in enumerate(listed, int(listed[0] == "1")))


def heading(cell: str) -> str:
    """A column's name without case, spaces or signs, so that `Worker ID` is `worker_id`."""
    return re.sub(r"[\W_]", "", cell.lower())


def headed(cells: Sequence[str], name: str | re.Pattern[str]) -> list[int]:
    """The columns whose `heading` matches."""
    return [column for column, cell in enumerate(cells) if re.fullmatch(name, heading(cell))]


def column_of(header: Row, role: str, *aliases: str | re.Pattern[str]) -> int | None:
    """The one column that is named `role`, or failing that by the first of the aliases that names any."""
    line, cells = header
    for found in (headed(cells, name) for name in (role, *aliases)):
        if len(found) > 1:
            first, second = (cells[column].strip() for column in found[:2])
            raise InputError(f"line {line}: {first!r} or {second!r} could hold the {role}s; name just one `{role}`")
        if found:
            return found[0]
    return None


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would work this cell out, and not show it. Quotes do not stop that."""
    return bool(_FORMULA.match(cell))


def as_csv(rows: Iterable[Iterable[Any]], *, exact: bool = False) -> str:
    """A cell that is like a formula gets a `'` before it, unless the text must give `read_rows` the `exact` cells."""
    needs_quotes = re.compile(r'[",;\t\r\n]|^\s|\s$').search

    def written(cell: str) -> str:
        cell = "'" + cell if not exact and is_formula(cell) else cell
        return '"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell

    return "".join(",".join(map(written, map(str, cells))) + "\n" for cells in rows)


def _split(line: str, separator: str) -> list[str]:
    with contextlib.suppress(csv.Error):
        if '"' in line:
            return next(csv.reader([line], delimiter=separator))
    return line.split(separator)
