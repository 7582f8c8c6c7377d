"""Class labels from several sources, as three columns of numbers with the names that those stand for."""

from __future__ import annotations

import itertools
import numbers
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from algebra import Doubt, InputError, LimitError
from instantiations.common.arrays import untensored
from instantiations.common.tables import headed, heading
from instantiations.common.text import listing
from instantiations.miatt.doubts import outsiders, seemingly_missing, spelled_alike
from instantiations.miatt.roles import ITEM, LABEL, RATERS, WORKER, Chosen, Layout, check_shared, is_rater, layout_of

MAX_CLASSES = 2048
MAX_SOURCES_BY_CLASSES = 1 << 24
MAX_PADDED_TARGETS = 1 << 28


class Names(NamedTuple):
    items: list[Any]  # in order of first appearance
    sources: list[Any]  # likewise
    classes: list[Any]  # sorted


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

    def __init__(self, items: Any, sources: Any, labels: Any, *, lines: Any = None) -> None:
        columns = [_column(values, what) for values, what in ((items, "item"), (sources, "source"), (labels, "label"))]
        if len({len(column) for column in columns}) > 1:
            raise InputError("there are {} items, {} sources and {} labels".format(*map(len, columns)))
        self._unit = "entry" if lines is None else "line"
        self._places: np.ndarray = np.arange(len(columns[0])) if lines is None else np.array(lines)
        classes, label = _numbered(columns[2])
        kept = np.array([not is_missing(name) for name in classes], bool)
        if not kept.any():
            raise InputError("there are no labels")
        rows = kept[label]
        order = sorted(np.flatnonzero(kept), key=lambda n: (isinstance(classes[n], str), classes[n]))
        rank = np.zeros(len(classes), np.int64)
        rank[order] = np.arange(len(order))
        self._places, self.label = self._places[rows], rank[label[rows]]
        (items, self.item), (sources, self.source) = (_numbered(column[rows]) for column in columns[:2])
        self.names = Names(items, sources, [classes[n] for n in order])
        for names, codes, what in ((items, self.item, "item"), (sources, self.source, "source")):
            if blank := [number for number, name in enumerate(names) if is_missing(name)]:
                raise InputError(f"{self._first_place(codes, blank[0])}: the label has no {what}")
        self.gold: dict[Any, Any] = {}
        self._sources_assumed = False  # whether they are just the columns that have no other role
        self._check_size()
        self._drop_repeats()

    @classmethod
    def of(cls, given: Any, missing: object = None, **columns: Any) -> Labels:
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
        if isinstance(given, Mapping) or hasattr(given, "columns"):
            keys = list(given.keys() if isinstance(given, Mapping) else given.columns)
            layout = layout_of(list(map(str, keys)), range(len(keys)), chosen)
            values = [given[key] for key in keys]
            return cls.from_columns(keys, values, layout, chosen, missing, index=getattr(given, "index", None))
        if any(option is not None for option in chosen):
            raise InputError("columns can be chosen only in a file, a data frame or a dict of columns")
        if isinstance(given, Labels):
            if missing is not None and missing in given.names.classes:
                raise InputError("give `missing` where the Labels are made, as to Labels.of or read_labels")
            return given
        given = untensored(given)
        table = given if isinstance(given, np.ndarray) else np.array(given, object)
        if table.ndim != 2:
            raise InputError("labels are Labels(items, sources, labels), a table of columns, or [items, sources]")
        sources = list(range(table.shape[1]))
        labels = cls.from_rows(np.arange(len(table)), sources, list(table.T), missing)
        labels._check_shared("each column is taken as a source; for triples, use Labels(items, sources, labels)")
        return labels

    @classmethod
    def from_columns(
        cls,
        names: Sequence[Any],
        columns: Sequence[Any],
        layout: Layout,
        chosen: Chosen,
        missing: object,
        *,
        lines: Sequence[int] | None = None,
        index: Any = None,
    ) -> Labels:
        """Labels from columns whose roles are known. Values that speak against a role nobody chose are refused."""
        if layout.item is not None:
            index = columns[layout.item]
        if layout.worker is not None and layout.label is not None:
            items, given = _column(index, "item"), _without(_column(columns[layout.label], "label"), missing)
            labels = cls(items, columns[layout.worker], given, lines=lines)
            if chosen.item is None and len(labels) == len(labels.names.items) > 1:
                _check_rival_items(list(map(str, names)), layout)
        else:
            cells = [_column(columns[place], "label") for place in layout.raters]
            if not cells or (len(cells) < 2 and lines is not None and chosen.raters is None):
                raise InputError(f"it needs a column for each of two or more sources, or else {LABEL.option}")
            items = np.arange(len(cells[0])) if index is None else _column(index, "item")
            if layout.item is None and lines is not None:
                items = items.astype(str)  # All names in a file are text.
            sources = [names[place] for place in layout.raters]
            if any(list(columns[place]) != list(index) for place in layout.indices[1:]):
                raise InputError(f"two columns number the rows; choose that of the items with {ITEM.option}")
            if chosen.raters is None and (layout.item is None or layout.indices):
                _check_first_source(sources[0], cells)
            labels = cls.from_rows(items, sources, cells, missing, lines)
            if chosen.raters is None:
                labels._sources_assumed = not all(is_rater(str(name)) for name in sources)
                labels._check_shared(f"list the sources with {RATERS.option}, or give {WORKER.option} and --label")
        if layout.gold is not None:
            labels.gold = _gold_answers(items, _without(_column(columns[layout.gold], "gold answer"), missing))
        return labels

    @classmethod
    def from_rows(
        cls,
        items: np.ndarray,
        sources: list[Any],
        cells: list[np.ndarray],
        missing: object,
        lines: Sequence[int] | None = None,
    ) -> Labels:
        """Labels from a column of `cells` for each source, with a row for each of the `items`."""
        if {len(column) for column in cells} != {len(items)}:
            raise InputError("each source needs a column of the same length, with None where it gave no label")
        table = _without(np.stack([column.astype(object) for column in cells], axis=1).ravel(), missing)
        places = None if lines is None else np.repeat(lines, len(sources))
        try:
            return cls(items.repeat(len(sources)), np.tile(_column(sources, "source"), len(items)), table, lines=places)
        except InputError as error:
            raise InputError(f"{error} (the columns {listing(sources)} are read as the sources)") from None

    def _check_shared(self, advice: str) -> None:
        _, sources, classes = self.names
        given: dict[object, set[object]] = {source: set() for source in sources}
        for pair in np.unique(self.source * len(classes) + self.label).tolist():
            given[sources[pair // len(classes)]].add(classes[pair % len(classes)])
        check_shared(given, advice)

    def __len__(self) -> int:
        return len(self.label)

    def __repr__(self) -> str:
        return "Labels({:,} for {:,} items by {:,} sources in {:,} classes)".format(len(self), *map(len, self.names))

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
        if self._sources_assumed and len(self.names.sources) > 2:
            found += outsiders(self.names.sources, self.item, self.source, self.label)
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


def _check_rival_items(header: list[str], layout: Layout) -> None:
    """Where no `id` is repeated it may number the rows, while another column names the items."""
    rivals = [place for place in headed(header, "|".join(ITEM.aliases)) if place not in layout[:3]]
    if rivals and heading(name := header[layout.item or 0]) == "id":
        raise InputError(
            f"no {name!r} is repeated, so {header[rivals[0]]!r} may hold the items; choose one with {ITEM.option}"
        )


def _check_first_source(name: object, cells: list[np.ndarray]) -> None:
    """In a table without items, a first column that alone repeats no value may hold them."""
    distinct = [len(set(map(str, column.tolist()))) == len(column) for column in cells]
    if len(cells[0]) > 3 and distinct[0] and not any(distinct[1:]):
        raise InputError(
            f"the column {name!r} repeats no value, so it may hold the items; "
            f"give it as {ITEM.option}, or list the sources with {RATERS.option}"
        )


def _gold_answers(items: np.ndarray, answers: np.ndarray) -> dict[Any, Any]:
    gold: dict[Any, Any] = {}
    for item, answer in zip(items.tolist(), answers.tolist(), strict=True):
        if not is_missing(answer) and gold.setdefault(item, answer) != answer:
            raise InputError(f"item {item!r} has two gold answers, {gold[item]!r} and {answer!r}")
    return gold


def positions_in(known: Sequence[object], names: Sequence[object]) -> np.ndarray:
    """The position of each name among the known ones, or -1. A file's "7" is a program's 7, if nothing else is."""
    exact = {name: place for place, name in enumerate(known)} if len(names) else {}
    places = np.array([exact.get(name, -1) for name in names], np.int64)
    if len(lacking := np.flatnonzero(places < 0)):
        written = {_written(name): place for place, name in enumerate(known)}
        places[lacking] = [written.get(_written(names[number]), -1) for number in lacking.tolist()]
    return places


def _written(name: object) -> str:
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN, pandas' NA or empty text."""
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def _column(values: Any, what: str) -> np.ndarray:
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"the {what}s must be one list or column")
    if not isinstance(getattr(values, "dtype", np.dtype(int)), np.dtype) and hasattr(values, "astype"):
        values = values.astype(object)  # pandas would turn whole numbers with a gap into floats
    return np.asarray(values) if hasattr(values, "__array__") else np.fromiter(values, object, len(values))


def _without(labels: np.ndarray, missing: object) -> np.ndarray:
    if missing is None:
        return labels
    return np.fromiter((None if is_missing(name) or name == missing else name for name in labels.tolist()), object)


def _numbered(column: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values in order of first appearance, and each entry's position among them."""
    if column.dtype.kind in "biuf":
        values, first, codes = np.unique(column, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return values[order].tolist(), np.argsort(order)[codes]
    listed = column.tolist()
    positions: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, listed), np.int64, len(listed))
    except TypeError:
        raise InputError("items, sources and labels are strings or numbers, not lists or arrays") from None
    names = [name.item() if isinstance(name, np.generic) else name for name in positions]
    if wrong := [name for name in names if not isinstance(name, str | int | float) and not is_missing(name)]:
        raise InputError(f"items, sources and labels are strings or numbers, not {type(wrong[0]).__name__}")
    return names, codes


def source_weights(sources: Sequence[Any], weights: Mapping[Any, float] | None) -> np.ndarray:
    """One for each source, the largest being 1. A source that is not named has the weight 1 before that."""
    if not isinstance(weights, Mapping | None):
        raise InputError(f"weights are a dict by name, such as {{{sources[0]!r}: 2}}")
    known = set(sources)
    for name, weight in (weights or {}).items():
        if name not in known:
            raise InputError(f"{name!r} has a weight, but is none of {listing(sources)}")
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < np.inf:
            raise InputError(f"the weight of {name!r} must be a number that is not negative, not {weight!r}")
    found = np.array([(weights or {}).get(name, 1) for name in sources], float)
    if not found.any():
        raise InputError(f"the weights of {listing(sources)} are all 0")
    return found / found.max()
