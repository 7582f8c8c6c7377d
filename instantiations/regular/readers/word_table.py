"""Tables with a row for each word, with or without labels, and lists of traces."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from algebra import Doubt, InputError
from instantiations.common.tables import SEPARATORS, Role, Table, heading, is_index, parse_table
from instantiations.regular.automata.words import Word, compact, show
from instantiations.regular.readers.layout import (
    LABELS,
    Layout,
    Listing,
    label_name,
    labels_in,
    names_roles,
    note,
    top_lines,
)
from instantiations.regular.readers.listings import numbered

WORD = Role("word", aliases=("(word|string|sequence|trace|input|text|eventsequence)s?|events",))
LABEL = Role("label", aliases=("labels|class|accept(s|ed|ing)?|target|output|result",))

_TITLES = 20  # rows at most
_MARK = r"(?i:0|1|true|false)"
_AS_TEXT = "format the column as text"
_NAME_COLUMNS = "; head the columns `word` and `label`, or choose them with --word and --label"
_OR_LOG = "; for a log with a row for each event, give --case and --activity"


def read_word_table(source: str | Table, layout: Layout, positive: bool) -> Listing:
    """The words of a table. Without a header, they are in the first column and their labels in the second.

    Args:
        source: The text of a file, or the table of a data frame.
        layout: The user's options.
        positive: Whether these are traces without labels. White space then separates events by default.
    """
    layout.refuse(("time", "dates", "trace", "input", "output"), "a table of words")
    split = layout.default_split if layout.split is None else layout.split
    roles = WORD.choose(layout.word), LABEL.choose(layout.label)
    if positive and isinstance(source, str) and layout.word is None and not _is_headed(source, roles):
        if layout.split is None:
            _check_separators(source, layout)
        return _trace_lines(source, split)
    table, doubts = (source, []) if isinstance(source, Table) else _parsed(source, roles, split)
    word, label = _columns(table, *roles, positive)
    cells = _cells(table, word, "word")
    labels: list[bool | None] = [None] * len(table)
    if label is not None and positive:
        labels = [LABELS.get(label_name(cell)) for cell in table.columns[label]]
    elif label is not None:
        labels = labels_in(_cells(table, label, "label"), table.lines, "" if table.header else _NAME_COLUMNS)
    if positive and split is None:
        split = _default_split(cells)
        if not split and len(table.used) > 1 + (label is not None) and all(isinstance(cell, str) for cell in cells):
            raise InputError(
                "it may have a row for each event or for each trace; give --case and --activity for the first, "
                "and for the second --split, with '' if each character is an event"
            )
    if not split and isinstance(source, str):
        _check_padding(source, cells, table.lines)
        _check_digits(source, cells, table.lines)
    if split is None:
        _check_event_names(cells, table.lines)
    return Listing(_split(cells, split, table.lines), labels, table.lines, split=split, doubts=doubts)


def _is_headed(text: str, roles: Sequence[Role]) -> bool:
    first = top_lines(text)[0]
    return names_roles(first, roles[0]) or any(
        re.search(f"[{SEPARATORS}]", line) and names_roles(line, roles[0]) for line in top_lines(text)
    )


def _check_separators(text: str, layout: Layout) -> None:
    """A sign that no fit has explained may show that these lines are the rows of a table, and not traces."""
    explained = "".join([layout.default_split or "", *layout.symbols])
    signs = "".join(sign for sign in ",;|" if sign not in explained)
    if signs and (found := re.search(f"[{signs}]", text)):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(
            f"line {line}: {found[0]!r} may separate events or columns, or be part of a name; "
            "say what separates the events with --split, head the column `trace`, or give --case and --activity"
        )


def _trace_lines(text: str, split: str | None) -> Listing:
    """One trace on each line, with no header."""
    lines, cells = zip(*numbered(text), strict=True)
    traces = ["" if cell.strip() == '""' else cell.strip() for cell in cells]
    split = _default_split(traces) if split is None else split
    return Listing(_split(traces, split, lines), [None] * len(lines), lines, split=split)


def _default_split(cells: Sequence[str]) -> str:
    """Traces of one event each would teach nothing, so with no white space at all each character is an event."""
    return " " if any(len(cell.split(None, 1)) > 1 for cell in cells if isinstance(cell, str)) else ""


def _split(cells: Sequence[Word], split: str | None, lines: Sequence[int]) -> list[Word]:
    if not split:
        return list(cells)
    words: dict[str, Word] = {}
    for line, cell in zip(lines, cells, strict=True):
        if isinstance(cell, str) and cell not in words:
            events = cell.split() if split == " " or not cell.strip() else [name.strip() for name in cell.split(split)]
            if not all(events):
                raise InputError(f"line {line}: {show(cell)} has an empty event")
            words[cell] = compact(events)
    return [words[cell] if isinstance(cell, str) else cell for cell in cells]


def _parsed(text: str, roles: Sequence[Role], split: str | None) -> tuple[Table, list[Doubt]]:
    separators = SEPARATORS
    if split and not names_roles(text, *roles):
        separators = separators.replace(split, "")
    if not any(re.search(f"[{separators}]", line) for line in top_lines(text)):
        labelled = all(re.fullmatch(rf'\s*("[^"]*"|\S+) +{_MARK}\s*', line) for line in top_lines(text))
        if names_roles(text, *roles, separators=" ") or (labelled and split != " "):
            separators = " "
    table = parse_table(text, roles, separators=separators, strip=False)
    beside_label = table.header and table.header[1:] and LABELS.get(label_name(table.header[1])) is not None
    if beside_label and not any(role.chosen for role in roles):  # That row is a word such as `text`, and no header.
        table = parse_table(text, header=False, separators=separators, strip=False)
    return (table, []) if table.header else _without_column_numbers(_without_titles(table))


def _below(table: Table, rows: int) -> Table:
    columns = [column[rows:] for column in table.columns]
    return replace(table, columns=columns, lines=table.lines[rows:], widths=table.widths[rows:])


def _without_titles(table: Table) -> Table:
    """The table without the titles, or a header of unknown names, above its first labelled word.

    Nothing is skipped that could be a word whose label or separator is missing or mistyped.
    """
    if len(table.columns) < 2:
        return table
    words, marks = table.columns[0], table.columns[1]
    first = next((row for row, cell in enumerate(marks[:_TITLES]) if LABELS.get(label_name(cell)) is not None), 0)
    if not first:
        return table
    symbols = set("".join(words[first:]))
    for word, mark, width in zip(words[:first], map(label_name, marks), table.widths, strict=False):
        if set(word) <= symbols or re.search(rf"\W{_MARK}\s*$", word):
            return table
        if mark and (not mark[0].isalpha() or difflib.get_close_matches(mark, LABELS, cutoff=0.65)):
            return table
        if not mark and width > 1 and not all(marks[first:]):
            return table
    for line, word in zip(table.lines[:first], words, strict=False):
        note(f"line {line}: {show(word)} is skipped as a title or a header; to be sure, head the columns `word,label`")
    return _below(table, first)


def _without_column_numbers(table: Table) -> tuple[Table, list[Doubt]]:
    """Pandas heads unnamed columns with numbers. That is also how a word and its label are written.

    Unless the rows below show it to be a header, such a row is a word, as any first row of a table without a header is.
    """
    line, first = next(table.rows())
    if first == ("", "0", "1"):
        return replace(_below(table, 1), header=["", "word", "label"], header_line=line), []
    if first not in (("0",), ("", "0"), ("0", "1")) or len(table) == 1:
        return table, []
    has_label, words = len(first) == 2, table.columns[0][1:]
    other_labels = has_label and {"0", "1", "", "?"}.isdisjoint(cell.strip() for cell in table.columns[1][1:])
    other_words = not any(first[0] in word or word.isdecimal() for word in words)
    labelled_again = has_label and first[0] in words
    if other_labels or other_words or labelled_again:
        return _below(table, 1), []
    read, header = ("a word and its label", "word,label") if has_label else ("a word", "word")
    finding = f"line {line}: `{','.join(first)}` is read as {read}, but pandas writes a header in the same way"
    return table, [
        Doubt("ambiguous header", finding, f"write `{header}` in its place if it is one, and above it if not")
    ]


def _columns(table: Table, word: Role, label: Role, positive: bool) -> tuple[int, int | None]:
    """The places of the words and the labels. Of just two columns, naming one leaves the other role to the other."""
    places = table.find(word), table.find(label)
    others = [place for place in table.used if place not in places]
    if table.header:
        names = [table.header[place] for place in others]
        alone = (
            not positive and len(others) == 1 and not is_index(names[0]) and not re.fullmatch(".*id", heading(names[0]))
        )
        other = others[0] if alone else None
    elif places == (None, None):
        if len(table.columns) <= 2:
            return 0, 1 if len(table.columns) == 2 else None
        if len(others) != 2:
            line = next(line for line, cells in table.rows() if "".join(cells[2:]).strip() or len(others) < 2)
            raise InputError(f"line {line}: expected 2 cells, with a word and a label{_NAME_COLUMNS}{_OR_LOG}")
        return others[0], others[1]
    else:
        other = others[0] if len(others) == 1 else None
    if places[0] is not None:
        return places[0], other if places[1] is None else places[1]
    if other is None:
        table.column(word)  # It raises the error that names the option.
    assert other is not None
    return other, places[1]


def _cells(table: Table, place: int, role: str) -> list[str]:
    table.check_reached(place, role)
    return table.columns[place]


def _is_quoted(word: str, text: str) -> bool:
    return '"' + word.replace('"', '""') + '"' in text


def _check_event_names(cells: Sequence[Word], lines: Sequence[int]) -> None:
    for line, cell in zip(lines, cells, strict=True):
        if isinstance(cell, str) and not cell.isalnum() and (found := re.search(r"\w( +|\s*(?:->|[,;|>])\s*)\w", cell)):
            note(
                f"line {line}: each character of {show(cell)} is read as a symbol; if it lists events, give "
                f"--split {found[1].strip() or ' '!r} (in Python, split=), and otherwise --split ''"
            )
            return


def _check_padding(text: str, words: Sequence[str], lines: Sequence[int]) -> None:
    """A space is a symbol like any other; but where it stands only at the ends of words, it may be padding."""
    spaced = [(line, word) for line, word in zip(lines, words, strict=True) if " " in word]
    if spaced and not any(" " in word.strip(" ") for _, word in spaced) and not _is_quoted(spaced[0][1], text):
        line, word = spaced[0]
        raise InputError(f"line {line}: {show(word)} has a space at an end; remove it, or quote the word")


def _check_digits(text: str, words: Sequence[str], lines: Sequence[int]) -> None:
    """Spreadsheets and data frames take words of digits for numbers, and write them back changed."""
    changed = []
    for line, word in zip(lines, words, strict=True):
        if word and not word.isdecimal():
            if not re.fullmatch(r"\d+\.0|\d([.,]\d+)?[Ee]\+\d\d+", word):
                return
            changed.append((line, word))
        elif word.startswith("0") and len(word) > 1:
            return
    if changed and not _is_quoted(changed[0][1], text):
        line, word = changed[0]
        raise InputError(f"line {line}: {show(word)} seems to be digits saved as a number; {_AS_TEXT}, or quote it")
    distinct = set(words)
    if len(words) > len(distinct) > 3 and any("0" in word[1:] for word in distinct):
        note(f"some words are repeated and none begins with 0; if a spreadsheet dropped leading zeros, {_AS_TEXT}")
