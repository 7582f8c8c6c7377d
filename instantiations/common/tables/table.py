"""A table that has been read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from algebra import InputError
from instantiations.common.tables.roles import Role, find_column
from instantiations.common.text import listing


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
