"""Tables of words, with or without labels. What is skipped on a guess gets a note."""

import difflib
import re
import reprlib
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from algebra import InputError
from instantiations.common import sheets
from instantiations.regular.automata.words import show
from instantiations.regular.readers.listings import Row, numbered

_LABELS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "true", "yes"), True),
    **dict.fromkeys(("0", "false", "no"), False),
    **dict.fromkeys(("", "?"), None),
}
_AS_NUMBER = re.compile(r"[01]([.,]0+)?(e\+00?)?")
_WORD_COLUMN = re.compile(r"(word|string|sequence|trace|input|text)s?")
_LABEL_COLUMN = re.compile(r"labels?|class|accept(s|ed|ing)?|target|output|result")
_SEPARATORS = "\t;,|"  # the semicolon before the comma, which may be decimal
_LABELLED = re.compile(rf"[{_SEPARATORS} ](0|1|true|false)\s*$", re.IGNORECASE)
_AS_TEXT = "format the column as text"


class _Columns(NamedTuple):
    skipped: int  # rows, down to the header
    word: int
    label: int | None
    width: int
    named: bool = False


def table(text: str) -> Iterator[Row]:
    """A column of words, with or without one of labels."""
    rows = sheets.read_rows(text, _separator(text), strip=False)
    columns = _named(rows)
    if columns is None:
        rows = _without_column_numbers(_without_spare_columns(rows))
        columns = _unnamed([cells for _, cells in rows])
    body = rows[columns.skipped :]
    if columns.named and columns.label is not None:  # with no label beside it, `word` may be a word
        body = sheets.below(rows[columns.skipped - 1], body)
    words = [(number, cells[columns.word]) for number, cells in body if len(cells) > columns.word]
    _check_padding(text, words)
    _check_digits(text, words)
    del words
    for number, cells in body:
        if len(cells) <= max(columns.word, columns.label or 0) or any(cell.strip() for cell in cells[columns.width :]):
            wanted = "one word" if columns.width == 1 else f"{columns.width} cells, with a word and a label"
            hint = "; a header names its columns `word` and `label`" * (not columns.named and len(cells) > 2)
            raise InputError(f"line {number}: expected {wanted}, not {reprlib.repr(cells)}{hint}")
        label = "" if columns.label is None else cells[columns.label].strip()
        name = label if label in _LABELS else _name(label)
        if name not in _LABELS and name not in ("na", "nan"):
            hint = "; a header names its columns `word` and `label`" * (number == rows[0][0])
            raise InputError(f"line {number}: a label is 1, 0, true or false, not {reprlib.repr(label)}{hint}")
        yield number, cells[columns.word], _LABELS.get(name)
    if columns.skipped and (not columns.named or (columns.label is None and columns.skipped > 1)):
        number, cells = rows[columns.skipped - 1]
        advice = "" if columns.named else "; to be sure, head the columns `word` and `label`"
        _note(f"line {number}: {reprlib.repr(cells)} is skipped as a title or a header{advice}")


def _note(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _is_quoted(word: str, text: str) -> bool:
    return '"' + word.replace('"', '""') + '"' in text


def _check_padding(text: str, words: list[tuple[int, str]]) -> None:
    """A space is a symbol like any other; but where it stands only at the ends of words, it may be padding."""
    spaced = [(number, word) for number, word in words if " " in word]
    if spaced and not any(" " in word.strip(" ") for _, word in spaced) and not _is_quoted(spaced[0][1], text):
        number, word = spaced[0]
        raise InputError(f"line {number}: {show(word)} has a space at an end; remove it, or quote the word")


def _check_digits(text: str, words: list[tuple[int, str]]) -> None:
    """Spreadsheets and data frames take words of digits for numbers, and write them back changed."""
    changed = []
    for number, word in words:
        if word and not word.isdecimal():
            if not re.fullmatch(r"\d+\.0|\d([.,]\d+)?[Ee]\+\d\d+", word):
                return
            changed.append((number, word))
        elif word.startswith("0") and len(word) > 1:
            return
    if changed and not _is_quoted(changed[0][1], text):
        number, word = changed[0]
        raise InputError(f"line {number}: {show(word)} seems to be digits saved as a number; {_AS_TEXT}, or quote it")
    distinct = {word for _, word in words}
    if len(words) > len(distinct) > 3 and any("0" in word[1:] for word in distinct):
        _note(f"some words are repeated and none begins with 0; if a spreadsheet dropped leading zeros, {_AS_TEXT}")


def _separator(text: str) -> str:
    """The one that sets off the most labels or names of columns."""

    def merit(rows: list[list[str]]) -> tuple[int, bool]:
        split = [list(map(_name, cells)) for cells in rows if len(cells) > 1]
        marked = sum(any(_LABELS.get(c) is not None or _WORD_COLUMN.fullmatch(c) for c in row) for row in split)
        return marked, len(split) == len(rows)

    separator = sheets.separator_of(text, merit, _SEPARATORS)
    if any(merit(sheets.top_rows(text, separator))):
        return separator
    lines = [list(map(_name, line.split())) for _, line in islice(numbered(text), sheets.HEAD)]
    pairs = any(all(len(own) == 2 and own[side] in (*_LABELS, "label") for own in lines) for side in (0, 1))
    return " " if pairs or (lines and {"word", "label"} <= set(lines[0])) else "\t"


def _named(rows: list[sheets.Row]) -> _Columns | None:
    """The columns, if a header names one."""
    for skipped, (line, cells) in enumerate(rows[: sheets.HEAD], 1):
        names = [_name(cell) for cell in cells]
        if len(names) > 1 and any(_LABELS.get(name) is not None for name in names[1:]):
            break  # the data have begun
        word = sheets.column_of((line, cells), "word", _WORD_COLUMN)
        label = sheets.column_of((line, cells), "label", _LABEL_COLUMN)
        if word is not None and (label is not None or skipped == 1 or _is_titled(rows, skipped, word)):
            other = 1 if label is None and word == 0 and len(names) == 2 else label
            return _Columns(skipped, word, other, len(names), True)
        if label is not None and len(names) == 2:
            numbers = len(rows) > skipped + 2 and sheets.counts(own[0] for _, own in rows[skipped:])
            if numbers and (sheets.is_index(names[0]) or names[0] == "id"):
                raise InputError(f"line {line}: it has row numbers and labels, but no column `word`")
            return _Columns(skipped, 1 - label, label, 2, True)
        if names in (["label"], ["labels"]) and all(
            len(own) == 1 and _name(own[0]) in _LABELS for _, own in rows[skipped:]
        ):
            raise InputError(f"line {line}: it has labels, but no column `word`")
    return None


def _is_titled(rows: list[sheets.Row], header: int, column: int) -> bool:
    """Whether the rows down to a header that names only words are all spelled unlike those words."""
    symbols = set("".join(cells[column] for _, cells in rows[header:] if len(cells) > column))
    above = filter(None, ("".join(cells) for _, cells in rows[:header]))
    return len(rows) > header and not any(set(text) <= symbols for text in above)


def _without_spare_columns(rows: list[sheets.Row]) -> list[sheets.Row]:
    """Of three columns or more, those that are empty. And the row numbers of a data frame, below an empty corner."""
    if len(rows) > 2 and len(rows[0][1]) > 1 and not rows[0][1][0] and all(rows[0][1][1:]):
        labelled = len(rows[0][1]) == 2 and all(_name(cells[-1]) in _LABELS for _, cells in rows[1:])
        if not labelled and all(cells[1:] for _, cells in rows) and sheets.counts(cells[0] for _, cells in rows[1:]):
            return [(line, cells[1:]) for line, cells in rows[1:]]
    if max((len(cells) for _, cells in rows[: sheets.HEAD]), default=0) < 3:
        return rows
    used = sorted({column for _, cells in rows for column, cell in enumerate(cells) if cell.strip()})
    return rows if len(used) != 2 else [(line, [cells[c] for c in used if c < len(cells)]) for line, cells in rows]


def _without_column_numbers(rows: list[sheets.Row]) -> list[sheets.Row]:
    """Pandas heads unnamed columns `0,1`, which is also how the word 0 is accepted."""
    if len(rows) < 2 or rows[0][1] not in (["0"], ["0", "1"]):
        return rows
    columns = _unnamed([cells for _, cells in rows[1:]])
    if columns.skipped or columns.width != len(rows[0][1]):
        return rows
    full = [cells for _, cells in rows[1:] if len(cells) >= columns.width]
    word, words = rows[0][1][columns.word], {cells[columns.word] for cells in full}
    marks = set() if columns.label is None else {cells[columns.label].strip() for cells in full}
    if (marks and marks.isdisjoint({"0", "1", "", "?"})) or not any(
        word in other or other.isdecimal() for other in words
    ):
        return rows[1:]  # it is spelled unlike the rows below
    read, header = (
        ("`0,1` is read as a word and its label", "word,label") if marks else ("`0` is read as a word", "word")
    )
    _note(f"line {rows[0][0]}: {read}; if it is a header, write `{header}` in its place")
    return rows


def _unnamed(rows: list[list[str]]) -> _Columns:
    """One column, or two in either order, perhaps below a title or a header of other names."""
    pairs = [cells for cells in rows[: sheets.HEAD] if len(cells) > 1]
    if not pairs:
        return _Columns(0, 0, None, 1)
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
        mistyped = mistyped or bool(near) or not (symbols.isdisjoint(named) or (named, names[0]) == ("V1", "v2"))
    return _Columns(0 if wordlike or mistyped else begin, word, label, 2)


def _name(cell: str) -> str:
    """A label or a heading, plainly."""
    name = cell.strip(' "').lower()
    return name[0] if len(name) > 1 and _AS_NUMBER.fullmatch(name) else name
