"""The names of items, sources and classes, which are any strings or numbers."""

from __future__ import annotations

import itertools
import numbers
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from algebra import InputError
from algebra.typing import ColumnLike, Value
from instantiations.common.text import listing

ByItem: TypeAlias = Mapping[Value, Value] | ColumnLike  # a dict or a series by item, or a list if items count from 0


class Names(NamedTuple):
    items: list[Value]  # in order of first appearance
    sources: list[Value]  # likewise
    classes: list[Value]  # sorted


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN, pandas' NA or empty text."""
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def pairs_of(given: Value) -> Iterable[tuple[Value, Value]]:
    """The keys and values of a dict or a series, or the positions and values of a list."""
    return given.items() if hasattr(given, "items") else enumerate(given)


def column_of(values: Value, what: str) -> np.ndarray:
    """A list, an array or a pandas series of names as an array."""
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"the {what}s must be one list or column")
    if not isinstance(getattr(values, "dtype", np.dtype(int)), np.dtype) and hasattr(values, "astype"):
        values = values.astype(object)  # pandas would turn whole numbers with a gap into floats
    return np.asarray(values) if hasattr(values, "__array__") else np.fromiter(values, object, len(values))


def numbered(column: np.ndarray) -> tuple[list[Value], np.ndarray]:
    """The distinct values in order of first appearance, and each entry's position among them."""
    if column.dtype.kind in "iu" and column.min(initial=0) >= 0 and column.max(initial=0) < 4 * len(column):
        first = np.full(int(column.max()) + 1, len(column))
        np.minimum.at(first, column, np.arange(len(column)))
        values = np.argsort(first)
        return values[: np.count_nonzero(first < len(column))].tolist(), np.argsort(values)[column]
    if column.dtype.kind in "biuf":
        values, first, codes = np.unique(column, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return values[order].tolist(), np.argsort(order)[codes]
    listed = column.tolist()
    positions: dict[object, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, listed), np.int64, len(listed))
    except TypeError:
        raise InputError("items, sources and labels are strings or numbers, not lists or arrays") from None
    names = [name.item() if isinstance(name, np.generic) else name for name in positions]
    if wrong := [name for name in names if not isinstance(name, str | int | float) and not is_missing(name)]:
        raise InputError(f"items, sources and labels are strings or numbers, not {type(wrong[0]).__name__}")
    return names, codes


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


def source_weights(sources: Sequence[object], weights: Mapping[Value, float] | None) -> np.ndarray:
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
