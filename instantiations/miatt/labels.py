"""Class labels from several sources, as three columns of numbers with the names that those stand for."""

from __future__ import annotations

import itertools
import numbers
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra import InputError, LimitError
from instantiations.common.sheets import Row, column_of, heading
from instantiations.common.text import listing

MAX_CLASSES = 2048
MAX_SOURCES_BY_CLASSES = 1 << 24

ALIASES = {
    "item": ("task", "(item|task)(id|name)", "id", "(question|image|file|example|sample|instance|object)(id|name)?"),
    "worker": ("annotator", "(worker|annotator|rater|labell?er|judge|observer|coder)(id|name)?", "(source|user)(id)?"),
    "label": ("class", "labels|answer|response|rating|category|annotation|vote"),
}
_LIKE_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "-1", "-1.0")
_LIKE_TRUTH = re.compile(r"(gold|true|(ground)?truth|gt|majority|consensus|final)(label|class|vote|standard)?")


class Names(NamedTuple):
    items: list[Any]  # in order of first appearance
    sources: list[Any]  # likewise
    classes: list[Any]  # sorted


class Labels:
    """Entry n says that `sources[n]` gave `items[n]` the class `labels[n]`. All are strings or numbers.

    A label that is None, NaN or "" is left out, and so is an entry that repeats another. `item`, `source` and `label`
    then hold positions in `names`. `lines` gives each entry's line in a file, for messages.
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
            for number in (n for n, name in enumerate(names) if is_missing(name)):
                raise InputError(f"{self.place(int((codes == number).argmax()))}: the label has no {what}")
        self._check_size()
        self._drop_repeats()

    @classmethod
    def of(cls, given: Any, missing: Any = None) -> Labels:
        """From Labels, a data frame or dict of columns, or an array `[items, sources]` in which items are row numbers.

        The columns are `item`, `worker` and `label` under any of their usual names, or else one for each source.
        """
        if isinstance(given, Labels):
            return given
        if isinstance(given, Mapping) or hasattr(given, "columns"):
            keys = list(given.keys() if isinstance(given, Mapping) else given.columns)
            places = role_columns((1, list(map(str, keys))))
            items, sources, labels = (None if place is None else given[keys[place]] for place in places)
            if items is not None and sources is not None and labels is not None:
                return cls(items, sources, _without(_column(labels, "label"), missing))
            if sources is not None or labels is not None:
                lacking = next(role for role, place in zip(ALIASES, places, strict=True) if place is None)
                raise InputError(f"none of the columns {', '.join(map(repr, keys))} is `{lacking}`")
            columns = {key: given[key] for place, key in enumerate(keys) if place != places[0]}
            return cls._wide(columns, getattr(given, "index", None) if items is None else items, missing)
        table = given if isinstance(given, np.ndarray) else np.array(given, object)
        if table.ndim != 2:
            raise InputError("labels are Labels(items, sources, labels), a table of columns, or [items, sources]")
        return cls._wide(dict(enumerate(table.T)), None, missing)

    @classmethod
    def _wide(cls, columns: Mapping[Any, Any], items: Any, missing: Any) -> Labels:
        listed = [_column(column, "label").astype(object) for column in columns.values()]
        if len({len(column) for column in listed}) != 1:
            raise InputError("each source needs a column of the same length, with None where it gave no label")
        items = np.arange(len(listed[0])) if items is None else _column(items, "item")
        sources = np.tile(_column(list(columns), "source"), len(items))
        labels = cls(items.repeat(len(listed)), sources, _without(np.stack(listed, axis=1).ravel(), missing))
        values = {
            name: {own for own in set(column.tolist()) if not is_missing(own) and own != missing}
            for name, column in zip(columns, listed, strict=True)
        }
        check_shared(values, "each column is taken as a source; for triples, use Labels(items, sources, labels)")
        for doubt in labels._seemingly_missing() if missing is None else ():
            warnings.warn(f"{doubt} in Labels.of", stacklevel=3)
        return labels

    def __len__(self) -> int:
        return len(self.label)

    def __repr__(self) -> str:
        return "Labels({:,} for {:,} items by {:,} sources in {:,} classes)".format(len(self), *map(len, self.names))

    def place(self, entry: int) -> str:
        return f"{self._unit} {self._places[entry]}"

    def place_of_item(self, item: int) -> str:
        return self.place(int((self.item == item).argmax()))

    def by_item(self, most: int | None = None, seed: int = 0) -> np.ndarray:
        """`[item, n]`: the entries of each item, padded with -1. Of an item with more than `most`, a random choice."""
        sizes, shuffled = np.bincount(self.item), np.random.default_rng(seed).permutation(len(self))
        order = shuffled[np.argsort(self.item[shuffled], kind="stable")]
        rank = np.arange(len(self)) - (sizes.cumsum() - sizes).repeat(sizes)
        table = np.full((len(sizes), min(sizes.max(), most or len(self))), -1)
        kept = rank < table.shape[1]
        table[self.item[order[kept]], rank[kept]] = order[kept]
        return table

    def doubts(self) -> list[str]:
        """What is taken as given, but may not be meant so."""
        found = self._seemingly_missing()
        for kind, names, codes in zip(Names._fields, self.names, (self.item, self.source, self.label), strict=True):
            first: dict[str, int] = {}
            plainly = _plainly if kind == "classes" else _folded
            twins = [(first[key], n) for n, key in enumerate(map(plainly, names)) if first.setdefault(key, n) != n]
            for pair in twins[:3]:
                shown = (f"{names[n]!r} ({self.place(int((codes == n).argmax()))})" for n in pair)
                found.append(f"{' and '.join(shown)} are taken as two {kind}")
        for name in self.names.sources:
            if _LIKE_TRUTH.fullmatch(heading(str(name))):
                found.append(f"{name!r} is taken as one more source; remove it if it is not")
        if len(self) == len(self.names.items):
            found.append("no item has two labels, so the sources cannot be compared")
        return found

    def _seemingly_missing(self) -> list[str]:
        return [
            f"{name!r} ({self.place(int((self.label == n).argmax()))}) is taken as a class; "
            "if it means no label, name it as `missing`"
            for n, name in enumerate(self.names.classes)
            if str(name).lower() in _LIKE_MISSING
        ]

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
        for entry in np.flatnonzero(self.label != self.label[first[group]])[:1]:
            earlier, (items, sources, classes) = first[group[entry]], self.names
            raise InputError(
                f"{self.place(entry)}: {sources[self.source[entry]]!r} labels item {items[self.item[entry]]!r} as "
                f"{classes[self.label[entry]]!r}, but as {classes[self.label[earlier]]!r} in {self.place(earlier)}"
            )
        first.sort()
        self.item, self.source, self.label = self.item[first], self.source[first], self.label[first]
        self._places = self._places[first]


def role_columns(header: Row) -> list[int | None]:
    """The columns of the items, the workers and the labels."""
    return [column_of(header, role, *names) for role, names in ALIASES.items()]


def check_shared(values: Mapping[Any, set[Any]], advice: str) -> None:
    """Sources share most of their labels. A column that does not holds ids or remarks."""
    users = Counter(value for own in values.values() for value in own)
    shared = sum(times > 1 for times in users.values())
    for name, own in values.items():
        alone = sorted((value for value in own if users[value] == 1), key=str)
        if len(values) > 1 and ((shared and own and len(alone) == len(own)) or len(alone) > max(5, 2 * shared)):
            raise InputError(f"unknown column {name!r}: no other has values like {listing(alone, 3)}; {advice}")


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def _column(values: Any, what: str) -> np.ndarray:
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"the {what}s must be one list or column")
    return np.asarray(values) if hasattr(values, "__array__") else np.fromiter(values, object, len(values))


def _without(labels: np.ndarray, missing: Any) -> np.ndarray:
    return labels if missing is None else np.where(labels.astype(object) == missing, None, labels)  # type: ignore[call-overload]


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
    for name in (name for name in names if not isinstance(name, str | int | float) and not is_missing(name)):
        raise InputError(f"items, sources and labels are strings or numbers, not {type(name).__name__}")
    return names, codes


def _plainly(name: Any) -> Any:
    try:
        return repr(float(name))
    except (ValueError, OverflowError):
        return _folded(name).strip()


def _folded(name: Any) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold().removesuffix(".0").rstrip(".")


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
