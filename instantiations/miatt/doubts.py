"""What a table of labels leaves in doubt. None of it changes how the labels are read."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Sequence

from algebra import Doubt

_LIKE_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "-1", "-1.0")

Place = Callable[[int], str]  # where the name with this position first stands


def seemingly_missing(classes: Sequence[object], place: Place) -> Iterator[Doubt]:
    """The classes that are spelled as missing values often are. Beside 1 alone, -1 is a class."""
    if {str(name).removesuffix(".0").lstrip("+") for name in classes} == {"-1", "1"}:
        return
    for position, name in enumerate(classes):
        if str(name).lower() in _LIKE_MISSING:
            finding = f"{name!r} ({place(position)}) is taken as a class"
            yield Doubt("missing", finding, "if it means no label, give it as --missing (in Python, missing=)")


def spelled_alike(kind: str, names: Sequence[object], place: Place) -> Iterator[Doubt]:
    """The first few pairs of names that differ only in case, in the form of their characters or in a last point."""
    if not any(issubclass(kind, str) for kind in set(map(type, names))):
        return
    first: dict[str, int] = {}
    keys = list(map(_as_number if kind == "classes" else _folded, names))
    if len(set(keys)) == len(keys):
        return
    twins = [(first[key], position) for position, key in enumerate(keys) if first.setdefault(key, position) != position]
    for pair in twins[:3]:
        shown = " and ".join(f"{names[position]!r} ({place(position)})" for position in pair)
        yield Doubt("spelling", f"{shown} are taken as two {kind}", "if they are one, spell them alike")


def _as_number(name: object) -> str:
    try:
        return repr(float(str(name)))
    except ValueError:
        return _folded(name).strip()


def _folded(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold().removesuffix(".0").rstrip(".")
