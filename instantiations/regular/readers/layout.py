"""What the user may say about a file, and what the readers make of it."""

from __future__ import annotations

import difflib
import re
import reprlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, TypedDict

from algebra import Doubt, InputError
from instantiations.common.tables import SEPARATORS, Role, Table
from instantiations.regular.automata.words import Word

Column = str | int | None  # a name, or a number from 1

LABELS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "true", "yes"), True),
    **dict.fromkeys(("0", "false", "no"), False),
    **dict.fromkeys(("", "?", "na", "n/a", "nan"), None),
}
_LABEL_AS_NUMBER = re.compile(r"[01]([.,]0+)?(e\+00?)?")
_TOP_LINES = 30


class LayoutOptions(TypedDict, total=False):
    """The keywords that describe a file, for editors and type checkers. `Layout` has their meanings."""

    word: Column
    label: Column
    split: str | None
    case: Column
    activity: Column
    time: Column
    dates: str | None
    trace: Column
    input: Column
    output: Column


@dataclass(frozen=True)
class Layout:
    """The keywords of the readers, which are also options of the commands."""

    word: Column = None  # In a table with a row for each word.
    label: Column = None
    split: str | None = None  # What stands between the events of a cell: " " for any white space, "" for nothing.
    case: Column = None  # In an event log.
    activity: Column = None
    time: Column = None
    dates: str | None = None  # The order in a date such as 01/02/03: "dmy", "mdy" or "ymd".
    trace: Column = None  # In a table of steps.
    input: Column = None
    output: Column = None
    # The rest are no options. A model sets them, so that a file is read as that of its fit was.
    default_split: str | None = None
    default_columns: Mapping[str, str | int] = field(default_factory=dict)
    symbols: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.split, str | None):
            raise InputError(f"split is the text between two events, not {reprlib.repr(self.split)}")
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"dates is dmy, mdy or ymd, not {reprlib.repr(self.dates)}")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Layout:
        """The layout of some keywords, of which an unknown one is refused by name."""
        for name in options:
            if name not in FIELDS:
                close = difflib.get_close_matches(name, FIELDS, 1)
                raise InputError(f"unknown option {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
        return cls(**options)

    @property
    def columns(self) -> dict[str, str | int]:
        """The columns that are chosen, by role."""
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name) is not None}

    def completed(self, source: str | Table) -> Layout:
        """A copy with the default columns, if none is chosen and the header has them. Answers may be missing."""
        if self.columns:
            return self
        named: dict[str, Any] = {
            name: column
            for name, column in self.default_columns.items()
            if not self._may_be_word(str(column)) and names_roles(source, Role(name, chosen=column))
        }
        missing = self.default_columns.keys() - named.keys()
        return replace(self, **named) if missing <= {"label", "output"} else self

    def _may_be_word(self, name: str) -> bool:
        """A line with such a name does not show that the file has a header."""
        return name in self.symbols or set(name) <= set(self.symbols)

    def refuse(self, names: Sequence[str], what: str) -> None:
        """Refuse any of these options, which would have no effect on such a file."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name} (in Python, {name}=) does not apply to {what}")


FIELDS = tuple(LayoutOptions.__annotations__)
_COLUMNS = tuple(name for name in FIELDS if name not in ("split", "dates"))


class Listing(NamedTuple):
    """The words of a file, in order."""

    words: list[Word]
    labels: list[bool | None]
    lines: Sequence[int]
    positive: bool = False  # whether the format is one for positive traces alone
    alphabet: Sequence[str] = ()  # symbols that the file declares
    cases: Sequence[str] | None = None  # the name of each trace of an event log
    split: str | None = None  # what the cells were split at
    doubts: Sequence[Doubt] = ()  # where the file could also be read in another way


def label_name(cell: str) -> str:
    """A label's cell as a key of `LABELS`, if it is one."""
    name = cell.strip(' "').lower()
    return name[0] if _LABEL_AS_NUMBER.fullmatch(name) else name


def labels_in(cells: Sequence[str], lines: Sequence[int], advice: str = "") -> list[bool | None]:
    """The label in each cell. The first cell that holds none is refused."""
    names = {cell: label_name(cell) for cell in set(cells)}
    if not LABELS.keys() >= set(names.values()):
        line, cell = next(pair for pair in zip(lines, cells, strict=True) if names[pair[1]] not in LABELS)
        raise InputError(f"line {line}: a label is 1, 0, true or false, not {reprlib.repr(cell.strip())}{advice}")
    return [LABELS[names[cell]] for cell in cells]


def top_lines(text: str) -> list[str]:
    """The first lines that are not blank."""
    return [found[0] for found in islice(re.finditer(r"^.*\S.*$", text, re.MULTILINE), _TOP_LINES)]


def names_roles(source: str | Table, *roles: Role, separators: str = SEPARATORS) -> bool:
    """Whether a table's header, or one of the first lines of a text, has a name for each of the roles."""
    if isinstance(source, Table):
        rows = [source.header or []]
    else:
        rows = [re.split(f"[{re.escape(separators)}]", line) for line in top_lines(source)]
    return any(all(role.places(cells) for role in roles) for cells in rows)


def note(message: str) -> None:
    """Tell the user of something that was passed over or may be misread."""
    warnings.warn(message, stacklevel=4)
