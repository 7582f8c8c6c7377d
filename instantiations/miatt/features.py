"""The features of items: an array, a data frame or an .npy file, with a row for each item."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError
from algebra.typing import Function, PathLike, Value
from instantiations.common.arrays import Frame, as_array, finite_rows
from instantiations.common.files import read_array
from instantiations.common.tables import heading
from instantiations.common.text import listing
from instantiations.miatt.labels import Labels

_PIECE = 1 << 22  # numbers that are read at once


@dataclass(frozen=True, eq=False)
class Features:
    """An array `[rows, ...]`, which may be mapped. A data frame also brings the names of its columns and rows."""

    array: np.ndarray
    columns: list[str] | None = None
    index: list[Value] | None = None

    @classmethod
    def of(cls, given: FeaturesLike, columns: Sequence[str] | None = None) -> Features:
        """`columns` are those that a model was fitted to. They are taken from a data frame by name."""
        if isinstance(given, Features):
            return given
        if isinstance(given, str | os.PathLike):
            given = read_array(given)
        if isinstance(given, Frame):
            return cls._of_frame(given, columns)
        array = as_array("the features", given.toarray() if hasattr(given, "toarray") else given)
        if not array.ndim or not array.size:
            raise InputError("features are an array of numbers with a row for each item")
        return cls(array[:, None] if array.ndim == 1 else array)

    @classmethod
    def _of_frame(cls, frame: Frame, wanted: Sequence[str] | None) -> Features:
        keys = {str(key): key for key in frame.columns}
        if len(keys) < len(list(frame.columns)):
            raise InputError("two columns of the features have the same name")
        ids = [name for name in keys if heading(name) in ("item", "task", "id")]
        names = [name for name in keys if name not in ids] if wanted is None else list(wanted)
        if lacking := [name for name in names if name not in keys]:
            raise InputError(f"the features lack the columns {listing(lacking)}, which the model was fitted to")
        if len(ids) > 1 or not names or not len(frame):
            raise InputError("a frame of features has rows, columns of numbers, and at most one of item, task and id")
        array = np.stack([as_array(f"the feature {name!r}", frame[keys[name]]) for name in names], axis=1)
        index = frame[keys[ids[0]]] if ids else getattr(frame, "index", None)
        return cls(array, names, None if index is None else np.asarray(index).tolist())

    def __len__(self) -> int:
        return len(self.array)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """These rows, as finite float32."""
        with np.errstate(over="ignore"):
            chosen = np.asarray(self.array[rows], np.float32)
        if not (finite := finite_rows(chosen)).all():
            raise InputError(f"row {rows[finite.argmin()]} of the features holds NaN or an infinity")
        return chosen

    def pieces(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """A few of the rows at a time, since the array may be larger than memory."""
        step = max(1, _PIECE // self.array[0].size)
        return (self.take(rows[start : start + step]) for start in range(0, len(rows), step))

    def rows_of(self, items: Sequence[object]) -> np.ndarray:
        """The row of each item, or -1. An item is a name in the frame's index, or else a row number."""
        keys = [_row_number(item) for item in items]
        numbered = np.array([key if isinstance(key, int) and key < len(self) else -1 for key in keys], np.int64)
        if self.index is None:
            return numbered
        row_of = {name: row for row, name in enumerate(map(str, self.index))}
        if len(row_of) < len(self):
            raise InputError("the frame of features names a row twice; give `features.to_numpy()` for row numbers")
        named = np.array([row_of.get(str(item), -1) for item in items], np.int64)
        if named.min() < 0:
            return numbered if numbered.min() >= 0 > named.max() else named
        if numbered.min() >= 0 and (named != numbered).any() and (np.diff(named) < 0).any():
            raise InputError(
                "the items may be row numbers of the features or names in their index, which differ; "
                "give `features.to_numpy()` for the first, or `features.sort_index().to_numpy()` for the second"
            )
        return named


FeaturesLike: TypeAlias = Features | PathLike | Frame | ArrayLike


def _row_number(item: object) -> int | None:
    digits = str(item).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def rows_of_items(labels: Labels, features: Features) -> np.ndarray:
    """The row of the features for each labelled item. Each needs one to itself."""
    items, rows = labels.names.items, features.rows_of(labels.names.items)
    first: dict[int, int] = {}
    for item, row in enumerate(rows.tolist()):
        if row < 0:
            kind = f"from 0 to {len(features) - 1}" if features.index is None else "named as in their index"
            place = labels.place_of_item(item)
            raise InputError(f"{place}: an item is a row of the features, {kind}, not {items[item]!r}")
        if (earlier := first.setdefault(row, item)) != item:
            place, other = labels.place_of_item(item), f"{items[earlier]!r} in {labels.place_of_item(earlier)}"
            raise InputError(f"{place}: item {items[item]!r} is the same row as {other}; spell them alike")
    if features.index is None:
        labels.check_row_numbers(rows, len(features), "the features")
    return rows


def logits_of(network: Function, features: Features, rows: np.ndarray) -> np.ndarray:
    """`[rows, classes]` from the hole `predict` of a model."""
    return np.concatenate([network(piece) for piece in features.pieces(rows)])
