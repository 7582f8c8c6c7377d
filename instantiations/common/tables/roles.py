"""What a column is for. That comes from its heading or from an option, never from its values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from algebra import InputError
from instantiations.common.text import listing

_SIGNS = re.compile(r"[\W_]")
_INDEX = re.compile(r"|unnamed\d+|index|idx|level0|row(id|names?|number)?|n[or]")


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

    def is_among(self, cells: Sequence[str]) -> bool:
        """Whether some cell names this role. A column's number is no name, so a cell `2` does not."""
        if self.chosen is None:
            return bool(headed(cells, "|".join((self.name, *self.aliases))))
        return not str(self.chosen).isdecimal() and bool(self.places(cells))

    def places(self, header: Sequence[str]) -> list[int]:
        """The columns that have the best name for this role."""
        if self.chosen is not None:
            exact = [place for place, name in enumerate(header) if name == str(self.chosen)]
            plain = heading(str(self.chosen))
            return exact or (headed(header, re.escape(plain)) if plain else [])
        return next(filter(None, (headed(header, name) for name in (self.name, *self.aliases))), [])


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


def heading(name: str) -> str:
    """A column's name without case, spaces or signs, so that `Worker ID` is `worker_id`."""
    return _SIGNS.sub("", name.lower())


def headed(header: Sequence[str], pattern: str) -> list[int]:
    """The places of the columns whose `heading` matches a regular expression."""
    matches = re.compile(pattern).fullmatch
    return [place for place, name in enumerate(header) if matches(heading(name))]


def is_index(name: str) -> bool:
    """Whether a column is headed as data frames and people head the numbers of the rows."""
    return bool(_INDEX.fullmatch(heading(name)))


def numbered_alike(names: Sequence[str]) -> list[str]:
    """The names that differ from another one only by a number or a separate letter, as `rater1` and `rater2` do."""
    stems = [re.fullmatch(r"(.*?)(?:\d+|[\W_][a-z])", name.lower()) for name in names]
    counts = Counter(stem[1] for stem in stems if stem)
    return [name for name, stem in zip(names, stems, strict=True) if stem and counts[stem[1]] > 1]
