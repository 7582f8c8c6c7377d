"""A table's columns, once their roles are known, as one entry for each label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algebra import InputError
from algebra.typing import ColumnLike, Value
from instantiations.common.tables import headed, heading
from instantiations.miatt.columns.roles import ITEM, LABEL, RATERS, Chosen, Layout
from instantiations.miatt.names import column_of, is_missing


class Entries(NamedTuple):
    """Equally long columns. A label is None where there is none."""

    items: np.ndarray
    sources: np.ndarray
    labels: np.ndarray
    lines: Sequence[int] | np.ndarray | None  # in a file


class Columns(NamedTuple):
    """A table, and how to read it."""

    names: Sequence[Value]
    cells: Sequence[ColumnLike]
    layout: Layout
    chosen: Chosen
    missing: object  # a value that means no label
    lines: Sequence[int] | None = None  # of each row, in a file
    row_names: ColumnLike | None = None  # the index of a data frame

    @property
    def raters(self) -> list[Value]:
        """The names of the sources, if each has a column."""
        return [self.names[place] for place in self.layout.raters]

    def entries(self) -> Entries:
        """Values that speak against a role that nobody chose are refused."""
        layout, chosen = self.layout, self.chosen
        if layout.worker is not None and layout.label is not None:
            sources = column_of(self.cells[layout.worker], "source")
            return Entries(self._items(layout.label), sources, self._labels(layout.label, "label"), self.lines)
        cells = [column_of(self.cells[place], "label") for place in layout.raters]
        if not cells or (len(cells) < 2 and self.lines is not None and chosen.raters is None):
            raise InputError(f"it needs a column for each of two or more sources, or else {LABEL.option}")
        items = self._items(layout.raters[0])
        if any(column_of(self.cells[place], "item").tolist() != items.tolist() for place in layout.indices[1:]):
            raise InputError(f"two columns number the rows; choose that of the items with {ITEM.option}")
        if chosen.raters is None and (layout.item is None or layout.indices):
            _check_first_source(self.raters[0], cells)
        return entries_of_rows(items, self.raters, cells, self.missing, self.lines)

    def gold(self) -> dict[Value, Value]:
        """The answers in the column of gold, by item."""
        gold: dict[Value, Value] = {}
        if (place := self.layout.gold) is None:
            return gold
        for item, answer in zip(self._items(place).tolist(), self._labels(place, "gold answer").tolist(), strict=True):
            if not is_missing(answer) and gold.setdefault(item, answer) != answer:
                raise InputError(f"item {item!r} has two gold answers, {gold[item]!r} and {answer!r}")
        return gold

    def check_other_items(self) -> None:
        """For a table in which no item is repeated. Its `id` may number the rows, while another column names them."""
        header, layout = list(map(str, self.names)), self.layout
        others = [place for place in headed(header, "|".join(ITEM.aliases)) if place not in layout[:3]]
        if self.chosen.item is None and others and heading(name := header[layout.item or 0]) == "id":
            raise InputError(
                f"no {name!r} is repeated, so {header[others[0]]!r} may hold the items; choose one with {ITEM.option}"
            )

    def _items(self, beside: int) -> np.ndarray:
        """The item of each cell in the column at this place."""
        given = self.row_names if self.layout.item is None else self.cells[self.layout.item]
        if given is not None:
            return column_of(given, "item")
        numbers = np.arange(len(column_of(self.cells[beside], "label")))
        return numbers if self.lines is None else numbers.astype(str)  # all names in a file are text

    def _labels(self, place: int, what: str) -> np.ndarray:
        return _without(column_of(self.cells[place], what), self.missing)


def entries_of_rows(
    items: np.ndarray,
    sources: list[Value],
    cells: list[np.ndarray],
    missing: object,
    lines: Sequence[int] | None = None,
) -> Entries:
    """From a column of `cells` for each source, with a row for each of the `items`."""
    if {len(column) for column in cells} != {len(items)}:
        raise InputError("each source needs a column of the same length, with None where it gave no label")
    labels = _without(np.stack([column.astype(object) for column in cells], axis=1).ravel(), missing)
    places = None if lines is None else np.repeat(lines, len(sources))
    return Entries(items.repeat(len(sources)), np.tile(column_of(sources, "source"), len(items)), labels, places)


def _check_first_source(name: object, cells: list[np.ndarray]) -> None:
    """In a table without items, a first column that alone repeats no value may hold them."""
    distinct = [len(set(map(str, column.tolist()))) == len(column) for column in cells]
    if len(cells[0]) > 3 and distinct[0] and not any(distinct[1:]):
        raise InputError(
            f"the column {name!r} repeats no value, so it may hold the items; "
            f"give it as {ITEM.option}, or list the sources with {RATERS.option}"
        )


def _without(labels: np.ndarray, missing: object) -> np.ndarray:
    if missing is None:
        return labels
    return np.fromiter((None if is_missing(name) or name == missing else name for name in labels.tolist()), object)
