"""Class labels from several sources, as three columns of numbers with the names that those stand for."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from algebra import Doubt, InputError, LimitError
from algebra.typing import ColumnLike, PathLike, Value
from instantiations.common.arrays import Frame, untensored
from instantiations.common.text import listing
from instantiations.miatt.columns.entries import Columns, entries_of_rows
from instantiations.miatt.columns.roles import RATERS, WORKER, Chosen, ColumnOptions, is_rater, layout_of
from instantiations.miatt.columns.sources import SupposedSources
from instantiations.miatt.doubts import seemingly_missing, spelled_alike
from instantiations.miatt.names import Names, column_of, is_missing, numbered

MAX_CLASSES = 2048
MAX_SOURCES_BY_CLASSES = 1 << 24
MAX_PADDED_TARGETS = 1 << 28


class Labels:
    """Class labels from several sources: entry n says that `sources[n]` gave `items[n]` the class `labels[n]`.

    A label that is None, NaN or "" is left out, and so is an entry that repeats another.

    Args:
        items, sources, labels: Equally long lists or columns of strings or numbers.
        lines: Each entry's line in a file, for messages.

    Attributes:
        names: The distinct items, sources and classes.
        item, source, label: Arrays `[entries]` of positions in `names`.
        gold: The true class of some items, if the table had a column of them.

    >>> Labels(["a.jpg", "a.jpg", "b.jpg"], ["ann", "bob", "ann"], ["cat", "dog", "dog"]).names.classes
    ['cat', 'dog']
    """

    def __init__(
        self, items: ColumnLike, sources: ColumnLike, labels: ColumnLike, *, lines: ArrayLike | None = None
    ) -> None:
        columns = [
            column_of(values, what) for values, what in ((items, "item"), (sources, "source"), (labels, "label"))
        ]
        if len({len(column) for column in columns}) > 1:
            raise InputError("there are {} items, {} sources and {} labels".format(*map(len, columns)))
        self._unit = "entry" if lines is None else "line"
        self._places: np.ndarray = np.arange(len(columns[0])) if lines is None else np.array(lines)
        classes, label = numbered(columns[2])
        kept = np.array([not is_missing(name) for name in classes], bool)
        if not kept.any():
            raise InputError("there are no labels")
        rows = kept[label]
        order = sorted(np.flatnonzero(kept), key=lambda n: (isinstance(classes[n], str), classes[n]))
        rank = np.zeros(len(classes), np.int64)
        rank[order] = np.arange(len(order))
        self._places, self.label = self._places[rows], rank[label[rows]]
        (item_names, self.item), (source_names, self.source) = (numbered(column[rows]) for column in columns[:2])
        self.names = Names(item_names, source_names, [classes[n] for n in order])
        for names, codes, what in ((item_names, self.item, "item"), (source_names, self.source, "source")):
            if blank := [number for number, name in enumerate(names) if is_missing(name)]:
                raise InputError(f"{self._first_place(codes, blank[0])}: the label has no {what}")
        self.gold: dict[Value, Value] = {}
        self.named_freely = False  # whether the sources are just the columns that have no other role
        self.listed_raters = False  # whether the user has said which columns are the sources
        self._index_rows = 0  # of a data frame whose index names the items
        self._check_size()
        self._drop_repeats()

    @classmethod
    def of(cls, given: LabelsLike, missing: object = None, **columns: Unpack[ColumnOptions]) -> Labels:
        """Labels from a data frame or a dict of columns, or from an array `[items, sources]`.

        Args:
            given: Columns are `item`, `worker` and `label` under their usual names, or else one for each source.
                Without a column of items, they are the frame's index or the row numbers.
            missing: A value that means no label.
            columns: `item`, `worker`, `label`, `raters` and `gold` choose columns, as for `read_labels`.

        >>> Labels.of({"ann": ["x", "y"], "bob": ["x", None], "batch": [1, 1]}, raters=["ann", "bob"])
        Labels(3 for 2 items by 2 sources in 2 classes)
        """
        chosen = Chosen(**columns)
        if isinstance(given, Mapping | Frame):
            keys = list(given if isinstance(given, Mapping) else given.columns)
            layout, cells = layout_of(list(map(str, keys)), range(len(keys)), chosen), [given[key] for key in keys]
            return cls.from_columns(Columns(keys, cells, layout, chosen, missing, None, getattr(given, "index", None)))
        if any(option is not None for option in chosen):
            raise InputError("columns can be chosen only in a file, a data frame or a dict of columns")
        if isinstance(given, Labels):
            if missing is not None and missing in given.names.classes:
                raise InputError("give `missing` where the Labels are made, as to Labels.of or read_labels")
            return given
        table = array if isinstance(array := untensored(given), np.ndarray) else np.array(array, object)
        if table.ndim != 2:
            raise InputError("labels are Labels(items, sources, labels), a table of columns, or [items, sources]")
        labels = cls(*entries_of_rows(np.arange(len(table)), list(range(table.shape[1])), list(table.T), missing)[:3])
        advice = "each column is taken as a source; for triples, use Labels(items, sources, labels)"
        labels._as_supposed().check(advice, named_freely=False)
        return labels

    @classmethod
    def from_columns(cls, columns: Columns) -> Labels:
        """Labels from columns whose roles are known. Values that speak against a role nobody chose are refused."""
        items, sources, given, lines = columns.entries()
        try:
            labels = cls(items, sources, given, lines=lines)
        except InputError as error:
            if not columns.raters:
                raise
            read = f"the columns {listing(columns.raters)} are read as the sources; to choose, give {RATERS.option}"
            raise type(error)(f"{error} ({read})") from None
        if not columns.raters and len(labels) == len(labels.names.items) > 1:
            columns.check_other_items()
        if columns.raters and columns.chosen.raters is None:
            labels.named_freely = not all(is_rater(str(name)) for name in columns.raters)
            advice = f"list the sources with {RATERS.option}, or give {WORKER.option} and --label"
            labels._as_supposed().check(advice, labels.named_freely)
        if columns.row_names is not None and columns.layout.item is None:
            labels._index_rows = len(column_of(columns.row_names, "item"))
        labels.gold, labels.listed_raters = columns.gold(), columns.chosen.raters is not None
        return labels

    def _as_supposed(self) -> SupposedSources:
        return SupposedSources(self.names, self.item, self.source, self.label)

    def __len__(self) -> int:
        return len(self.label)

    def __repr__(self) -> str:
        return "Labels({:,} for {:,} items by {:,} sources in {:,} classes)".format(len(self), *map(len, self.names))

    def check_row_numbers(self, rows: np.ndarray, count: int, what: str) -> None:
        """Refuse to take a shuffled index as the `rows` of something that has `count` of them, as the frame has."""
        if self._index_rows == count and (np.diff(rows) < 0).any():
            raise InputError(
                f"the rows of {what} may follow the rows of the labels' frame or its index, which differ; "
                "give `labels.reset_index(drop=True)` for the first, or `labels.sort_index()` for the second"
            )

    def place(self, entry: int) -> str:
        """Where an entry stands, for a message."""
        return f"{self._unit} {self._places[entry]}"

    def place_of_item(self, item: int) -> str:
        """Where an item's first label stands."""
        return self._first_place(self.item, item)

    def _first_place(self, codes: np.ndarray, code: int) -> str:
        return self.place(int((codes == code).argmax()))

    def by_item(self, items: int) -> np.ndarray:
        """`[items, n]`: the entries of each item, padded with -1. There may be more `items` than have labels."""
        sizes, order = np.bincount(self.item), np.argsort(self.item, kind="stable")
        if items * sizes.max() > MAX_PADDED_TARGETS:
            raise LimitError(
                f"under a loss, {items:,} items are each padded to {sizes.max():,} labels, which is past the limit of "
                f"{MAX_PADDED_TARGETS:,} in all; fit without a loss, which pads nothing"
            )
        table = np.full((items, sizes.max()), -1, np.int32)
        table[self.item[order], np.arange(len(self)) - (sizes.cumsum() - sizes).repeat(sizes)] = order
        return table

    def doubts(self) -> list[Doubt]:
        """What is taken as it is given, but may not be meant so."""
        found = list(seemingly_missing(self.names.classes, partial(self._first_place, self.label)))
        for kind, names, codes in zip(Names._fields, self.names, (self.item, self.source, self.label), strict=True):
            found += spelled_alike(kind, names, partial(self._first_place, codes))
        if len(self) == len(self.names.items):
            finding = "no item has two labels, so the sources cannot be compared"
            found.append(Doubt("no_overlap", finding, "have several sources label some of the same items"))
        if self.named_freely:
            found += self._as_supposed().doubts()
        return found

    def _check_size(self) -> None:
        _, sources, classes = map(len, self.names)
        if classes > MAX_CLASSES:
            raise LimitError(f"the labels have {classes:,} classes, past the limit of {MAX_CLASSES:,}")
        if sources * classes > MAX_SOURCES_BY_CLASSES:
            raise LimitError(f"{sources:,} sources by {classes:,} classes is past {MAX_SOURCES_BY_CLASSES:,}")

    def _drop_repeats(self) -> None:
        pairs = self.item * len(self.names.sources) + self.source
        if np.diff(np.sort(pairs)).all():
            return
        _, first, group = np.unique(pairs, return_index=True, return_inverse=True)
        if len(clashes := np.flatnonzero(self.label != self.label[first[group]])):
            entry = clashes[0]
            earlier, (items, sources, classes) = first[group[entry]], self.names
            raise InputError(
                f"{self.place(entry)}: {sources[self.source[entry]]!r} labels item {items[self.item[entry]]!r} as "
                f"{classes[self.label[entry]]!r}, but as {classes[self.label[earlier]]!r} in {self.place(earlier)}"
            )
        first.sort()
        self.item, self.source, self.label = self.item[first], self.source[first], self.label[first]
        self._places = self._places[first]


LabelsLike: TypeAlias = Labels | PathLike | Frame | Mapping[Value, ColumnLike] | ArrayLike
