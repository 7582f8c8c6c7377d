"""Files that list words: Abbadingo, StaMinA, and tables."""

import difflib
import re
import reprlib
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from algebra import InputError
from instantiations import sheets
from instantiations.regular.words import Word, compact, show

Row = tuple[int, Word, bool | None]  # a line, its word, and its label if it has one

_ABBADINGO = {"1": True, "0": False, "-1": None}
_STAMINA = {"+": True, "-": False, "?": None}
_LABELS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "false", "no"), False),
    **dict.fromkeys(("", "?"), None),
}
_WORD_COLUMN = re.compile(r"(word|string|sequence|trace|input|text)s?")
_LABEL_COLUMN = re.compile(r"labels?|class|accept(s|ed|ing)?|target|output|result")
_SEPARATORS = "\t,;|"
_LABELLED = re.compile(rf"[{_SEPARATORS} ](0|1|true|false)\s*$", re.IGNORECASE)
_BLOCK = 1 << 16


def numbered(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    start, first = 0, 1
    while start < len(text):  # a block at a time, since a list of all lines would be larger than the text
        end = text.find("\n", start + _BLOCK)
        lines = text[start : len(text) if end < 0 else end].split("\n")
        yield from ((number, line) for number, line in enumerate(lines, first) if line and not line.isspace())
        start, first = len(text) if end < 0 else end + 1, first + len(lines)


def abbadingo(text: str) -> Iterator[Row]:
    lines = numbered(text)
    top, header = next(lines)
    if not (sizes := re.fullmatch(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*", header)):
        raise InputError(f"line {top}: an Abbadingo file begins with `count alphabet_size`, not {reprlib.repr(header)}")
    count, size, seen = int(sizes[1]), int(sizes[2]), 0
    alphabet: set[str] = set()
    for seen, (number, line) in enumerate(lines, 1):
        label, *rest = line.split()
        symbols = rest[1:]
        if label not in _ABBADINGO or not rest or not rest[0].isdecimal() or len(rest[0]) > 18:
            raise InputError(f"line {number}: expected a label (1, 0 or -1) and a length, not {reprlib.repr(line)}")
        if int(rest[0]) != len(symbols):
            raise InputError(f"line {number}: the length is given as {rest[0]}, but {len(symbols)} symbols follow")
        alphabet.update(symbols)
        if len(alphabet) > size:
            raise InputError(
                f"line {number}: this makes {len(alphabet)} symbols, but the header on line {top} says {size}"
            )
        if seen > count:
            raise InputError(f"line {number}: this is string {seen}, but the header on line {top} says {count}")
        yield number, compact(symbols), _ABBADINGO[label]
    if seen < count:
        raise InputError(f"line {top}: the header says {count} strings, but the file has {seen}")


def stamina(text: str) -> Iterator[Row]:
    for number, line in numbered(text):
        sign, *symbols = line.split()
        if sign not in _STAMINA:
            raise InputError(
                f"line {number}: a StaMinA line begins with +, - or ? and a space, not {reprlib.repr(sign)}"
            )
        yield number, compact(symbols), _STAMINA[sign]


class _Columns(NamedTuple):
    skipped: int  # rows, down to the header
    word: int
    label: int | None
    width: int


def table(text: str) -> Iterator[Row]:
    """A column of words, with or without one of labels."""
    rows = _without_column_numbers(sheets.read_rows(text, _separator(text), strip=False))
    columns = _columns(rows)
    _check_padding(text, [(n, cells[columns.word]) for n, cells in rows[columns.skipped :] if cells[columns.word :]])
    for number, cells in rows[columns.skipped :]:
        if len(cells) <= max(columns.word, columns.label or 0) or any(cell.strip() for cell in cells[columns.width :]):
            wanted = "one word" if columns.width == 1 else f"{columns.width} cells, with a word and a label"
            raise InputError(f"line {number}: expected {wanted}, not {reprlib.repr(cells)}")
        label = "" if columns.label is None else cells[columns.label].strip()
        if label.lower() not in _LABELS:
            hint = "; a header names its columns `word` and `label`" * (number == rows[0][0])
            raise InputError(f"line {number}: a label is 1, 0, true or false, not {reprlib.repr(label)}{hint}")
        yield number, cells[columns.word], _LABELS[label.lower()]


def _check_padding(text: str, words: list[tuple[int, str]]) -> None:
    """A space is a symbol like any other; but where it stands only at the ends of words, it may be padding."""
    spaced = [(number, word) for number, word in words if " " in word]
    if spaced and not any(" " in word.strip(" ") for _, word in spaced):
        number, word = spaced[0]
        if '"' + word.replace('"', '""') + '"' not in text:
            raise InputError(f"line {number}: {show(word)} has a space at an end; remove it, or quote the word")


def _separator(text: str) -> str:
    """The one that sets off the most labels or names of columns."""

    def merit(rows: list[list[str]]) -> tuple[int, bool]:
        split = [list(map(_name, cells)) for cells in rows if len(cells) > 1]
        marked = sum(any(_LABELS.get(c) is not None or _WORD_COLUMN.fullmatch(c) for c in row) for row in split)
        return marked, len(split) == len(rows)

    separator = sheets.separator_of(text, merit, _SEPARATORS)
    if any(merit(sheets.top_rows(text, separator))):
        return separator
    pairs = [re.fullmatch(r" *\S+ +(\S+) *", line) for _, line in islice(numbered(text), sheets.HEAD)]
    return " " if all(pair and _name(pair[1]) in (*_LABELS, "label") for pair in pairs) else "\t"


def _without_column_numbers(rows: list[sheets.Row]) -> list[sheets.Row]:
    """Pandas heads unnamed columns `0,1`, which is also how the word 0 is accepted."""
    if len(rows) < 2 or rows[0][1] not in (["0"], ["0", "1"]):
        return rows
    columns = _columns(rows[1:])
    if columns.skipped or columns.width != len(rows[0][1]):
        return rows
    full = [cells for _, cells in rows[1:] if len(cells) >= columns.width]
    word, words = rows[0][1][columns.word], {cells[columns.word] for cells in full}
    marks = set() if columns.label is None else {_name(cells[columns.label]) for cells in full}
    if (marks and marks.isdisjoint({"0", "1", "", "?"})) or not any(
        word in other or other.isdecimal() for other in words
    ):
        return rows[1:]  # it is spelled unlike the rows below
    if marks:
        advice = "if it is a header, write `word,label` in its place"
        warnings.warn(f"line {rows[0][0]}: `0,1` is read as a word and its label; {advice}", stacklevel=2)
    return rows


def _columns(rows: list[sheets.Row]) -> _Columns:
    for skipped, (line, cells) in enumerate(rows[: sheets.HEAD], 1):
        names = [_name(cell) for cell in cells]
        if len(names) > 1 and any(_LABELS.get(name) is not None for name in names[1:]):
            break  # the data have begun
        word = sheets.column_of((line, cells), "word", _WORD_COLUMN)
        label = sheets.column_of((line, cells), "label", _LABEL_COLUMN)
        if word is not None and (label is not None or skipped == 1):
            other = 1 if label is None and word == 0 and len(names) == 2 else label
            return _Columns(skipped, word, other, len(names))
        if label is not None and len(names) == 2:
            return _Columns(skipped, 1 - label, label, 2)
    if all(len(cells) == 1 for _, cells in rows[: sheets.HEAD]):
        return _Columns(0, 0, None, 1)
    return _unnamed([cells for _, cells in rows])


def _unnamed(rows: list[list[str]]) -> _Columns:
    """Two columns in either order, perhaps below a title or a header of other names."""
    pairs = [cells for cells in rows[: sheets.HEAD] if len(cells) > 1]
    left, right = (sum(_name(cells[side]) in _LABELS for cells in pairs) for side in (0, 1))
    word, label = (1, 0) if 2 * right < len(pairs) < 2 * left else (0, 1)
    marks = [_name(cells[label]) if len(cells) > 1 else None for cells in rows]
    begin = next((place for place, mark in enumerate(marks[: sheets.HEAD]) if mark and mark in _LABELS), 0)
    if not begin or not all(marks[begin:]):  # words may lack a label, so an empty cell is no sign of a title
        begin = next((place for place, mark in enumerate(marks[: sheets.HEAD]) if mark in _LABELS), 0)
    # What stands above is skipped only if it cannot be a word with a mistyped label or separator.
    symbols = set("".join(cells[word] for cells in rows[begin:] if len(cells) > 1))
    above = [cells[word] or cells[0] if len(cells) > 1 else cells[0] for cells in rows[:begin]]
    names = list(filter(None, marks[:begin]))
    wordlike = any(set(text) <= symbols or _LABELLED.search(text) for text in above)
    mistyped = len(names) > 1 or any(re.match(r"[-+\d]", name) for name in names)
    if len(names) == 1:  # a header of other names, unless either of its cells is close to what the rows hold
        named = rows[marks.index(names[0])][word].strip()
        near = difflib.get_close_matches(names[0], ["true", "false", "yes", "no"], cutoff=0.65)
        mistyped = mistyped or bool(near) or not symbols.isdisjoint(named)
    return _Columns(0 if wordlike or mistyped else begin, word, label, 2)


def _name(cell: str) -> str:
    return cell.strip(' "').lower()
