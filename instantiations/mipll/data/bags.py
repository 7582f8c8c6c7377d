"""Bags of instances with their labels, checked."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from algebra import InputError, Stream
from algebra.typing import ColumnLike, Value
from instantiations.common.arrays import as_array, finite_rows, untensored
from instantiations.mipll.data.datasets import is_dataset, streamed

_INSTANCES_AT_ONCE, _NUMBERS_AT_ONCE = 4096, 1 << 22


class Bags:
    """Bags of instances with their labels.

    Args:
        x: `[N, M, ...]`. It may be mapped, or a torch `Dataset` with a bag in each item; neither is copied whole.
        s: `[N]` labels, `[N, K]` candidates, or a list with a collection of any size for each bag. Without it, an item
            of the dataset is a pair of a bag and its label.
        lengths: `[N]`: how many of a bag's M places are filled.
        anchor_x, anchor_y: A few instances `[A, ...]` with known labels `[A]`.
        places: Where each bag came from, for messages.
        anchor_position: `[A]`: the position of each anchor, if each position has a classifier.

    >>> bags = Bags(np.zeros((3, 2, 4)), [5, 0, 9], lengths=[2, 1, 2])
    >>> len(bags), bags.s.shape
    (3, (3, 1))
    """

    columns: list[str] | None = None  # those of the data frame that the instances came from
    weights: np.ndarray | None = None

    def __init__(
        self,
        x: ColumnLike,
        s: ColumnLike | None = None,
        lengths: ColumnLike | None = None,
        anchor_x: ColumnLike | None = None,
        anchor_y: ColumnLike | None = None,
        places: Sequence[str] | None = None,
        anchor_position: ColumnLike | None = None,
    ) -> None:
        if is_dataset(x):
            x, sizes, sets = streamed(x, labelled=s is None)
            s = sets if s is None else s
            given = sizes if lengths is None else lengths
            lengths = np.minimum(sizes, _whole("lengths", given, len(sizes), 1, max(sizes)))
        if s is None:
            raise InputError("bags need their labels s, unless x is a Dataset of pairs (instances, label)")
        self.x: Any = x if isinstance(x, Stream) else as_array("x", x)
        s = _padded(s)
        labels = as_array("s", s, kinds="biufOU")
        if self.x.ndim < 3 or 0 in self.x.shape[1:]:
            raise InputError(f"x must have the shape [bags, instances, ...], not {list(self.x.shape)}")
        count, size = self.x.shape[:2]
        if not count:
            raise InputError("there are no bags: x has 0 rows")
        self.places, self.rows = places, np.arange(count)
        if labels.ndim not in (1, 2) or len(labels) != count or not labels.size:
            raise InputError(f"x has {count} bags, so s must be [{count}] or [{count}, K], not {list(labels.shape)}")
        if labels.dtype.kind == "f" and isinstance(s, list | tuple) and (np.abs(labels) >= 2**63).any():
            labels = np.array(s, object)  # numpy rounds integers of 64 bits when they stand beside smaller ones
        self.s = labels.reshape(count, -1)
        self.lengths = np.full(count, size) if lengths is None else _whole("lengths", lengths, count, 1, size)
        self.filled = np.arange(size) < self.lengths[:, None]
        if len(wrong := np.flatnonzero((self.s != self.s).any(axis=1))):
            raise InputError(f"{self.place(wrong[0])}: its label is NaN")
        if self.s.dtype.kind == "f":
            inexact = (np.abs(self.s) > 2.0 ** (np.finfo(self.s.dtype).nmant + 1)).any(axis=1)
            if inexact.any():
                row = int(inexact.argmax())
                raise InputError(f"{self.place(row)}: its label is too large for {self.s.dtype}; give integers or text")
        step = self._bags_at_once
        for first in range(0, count if self.x.dtype.kind == "f" else 0, step):
            unusable = ~finite_rows(self.x[first : first + step], 2) & self.filled[first : first + step]
            if unusable.any():
                row, position = np.argwhere(unusable)[0]
                raise InputError(f"{self.place(first + row)}: instance {position} holds NaN or an infinity")
        if (anchor_x is None) != (anchor_y is None):
            raise InputError("anchor_x and anchor_y go together, but only one is given")
        self.anchor_x = self.x[:0][:, 0] if anchor_x is None else as_array("anchor_x", anchor_x)
        self.check_alike("anchor_x", self.anchor_x)
        if len(wrong := np.flatnonzero(~finite_rows(self.anchor_x, 1))):
            raise InputError(f"anchor_x, row {wrong[0]}: it holds NaN or an infinity")
        self.anchor_y = _whole("anchor_y", [] if anchor_y is None else anchor_y, len(self.anchor_x), 0, np.inf)
        positions = np.zeros(len(self.anchor_x)) if anchor_position is None else anchor_position
        self.anchor_position = _whole("anchor_position", positions, len(self.anchor_x), 0, size - 1)

    @classmethod
    def of_lists(cls, bags: Iterable[ColumnLike], s: ColumnLike, **more: Any) -> Bags:
        """From a list of bags `[M, ...]` of any sizes. The other arguments are the constructor's."""
        arrays = [as_array(f"bag {row}", bag) for row, bag in enumerate(bags)]
        if not arrays:
            raise InputError("there are no bags: x has 0 rows")
        for row, array in enumerate(arrays):
            if array.ndim < 2 or array.shape[1:] != arrays[0].shape[1:]:
                raise InputError(f"bag {row} has the shape {list(array.shape)}, not [instances, ...] like bag 0")
        dtype = np.result_type(*{array.dtype for array in arrays})
        x = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), dtype)
        for row, array in enumerate(arrays):
            x[row, : len(array)] = array
        return cls(x, s, list(map(len, arrays)), **more)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def _bags_at_once(self) -> int:
        return max(1, _NUMBERS_AT_ONCE // math.prod(self.x.shape[1:]))

    def place(self, row: int) -> str:
        return f"row {self.rows[row]}" if self.places is None else self.places[self.rows[row]]

    def check_alike(self, name: str, instances: np.ndarray) -> None:
        """Refuse other shapes, and floats beside bytes, which are seldom in the same units."""
        if instances.shape[1:] != self.x.shape[2:] or (instances.dtype == np.uint8) != (self.x.dtype == np.uint8):
            wanted, found = f"{self.x.dtype} {list(self.x.shape[2:])}", f"{instances.dtype} {list(instances.shape[1:])}"
            raise InputError(f"{name} must be like the instances of x, {wanted}, not {found}")

    def select(self, rows: np.ndarray, *, anchors: bool = True) -> Bags:
        rows, part = np.arange(len(self))[rows], copy.copy(self)
        if not len(rows):
            raise InputError("there are no bags: none is selected")
        part.x = Stream.rows_of(self.x, rows)
        part.s, part.lengths, part.filled, part.rows = (
            column[rows] for column in (self.s, self.lengths, self.filled, self.rows)
        )
        part.weights = None if self.weights is None else self.weights[rows]
        if not anchors:
            part.anchor_x, part.anchor_y, part.anchor_position = self.anchor_x[:0], self.rows[:0], self.rows[:0]
        return part

    def relabelled(self, s: ColumnLike) -> Bags:
        changed = copy.copy(self)
        changed.s = Bags(np.zeros((len(self), 1, 1), bool), s).s
        return changed

    def weighted(self, weights: ArrayLike | None) -> Bags:
        changed = copy.copy(self)
        changed.weights = None if weights is None else as_array("weights", weights)
        if changed.weights is not None and changed.weights.shape != (len(self),):
            raise InputError(f"weights must be [{len(self)}], one for each bag, not {list(changed.weights.shape)}")
        return changed

    def by_size(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each size of bag, with the rows that have it."""
        for size in np.unique(self.lengths).tolist():
            yield size, np.flatnonzero(self.lengths == size)

    @property
    def in_order_of_size(self) -> np.ndarray:
        """The rows as `by_size` gives them, end to end."""
        return np.argsort(self.lengths, kind="stable")

    def instances(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """`x[rows, positions]`"""
        if not isinstance(self.x, Stream):
            return self.x[rows, positions]
        found, (distinct, inverse) = np.empty((len(rows), *self.x.shape[2:]), self.x.dtype), np.unique_inverse(rows)
        step = self._bags_at_once
        for first in range(0, len(distinct), step):
            wanted = np.flatnonzero(inverse // step == first // step)
            found[wanted] = self.x[distinct[first : first + step]][inverse[wanted] - first, positions[wanted]]
        return found

    def blocks(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The rows, positions and instances where `wanted [N, M]` is true, as many at a time as fit in memory."""
        rows, positions = np.nonzero(wanted)
        step = max(1, min(_INSTANCES_AT_ONCE, _NUMBERS_AT_ONCE // math.prod(self.x.shape[2:])))
        for first in range(0, len(rows), step):
            places = rows[first : first + step], positions[first : first + step]
            yield *places, self.instances(*places)

    def column(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray | Stream:
        """`instances`, left unread if `x` is a stream."""
        if isinstance(self.x, Stream):
            return Stream(len(rows), lambda some: self.instances(rows[some], positions[some]))
        return self.instances(rows, positions)

    def sequences(self, size: int, rows: np.ndarray) -> ColumnLike:
        """`x[rows, :size]`, left unread if `x` is mapped or a stream. The rows are in rising order."""
        if isinstance(self.x, Stream) and size < self.x.shape[1]:
            return Stream(len(rows), lambda some: self.x[rows[some]][:, :size])
        x = self.x if isinstance(self.x, Stream) else self.x[:, :size]
        return x if len(rows) == len(self) else Stream.rows_of(x, rows)


def _padded(s: Value) -> Value:
    """Collections of candidates as rows of one length, since a repeated candidate counts once."""
    is_listed = isinstance(s, list | tuple) or (getattr(s, "dtype", None) == np.dtype(object) and s.ndim == 1)
    if not is_listed or all(map(np.isscalar, s)):
        return s
    sets = []
    for row, label in enumerate(s):
        listed = sorted(label) if isinstance(label, set | frozenset) else untensored(label)
        if not (found := np.array(listed, object).ravel().tolist()):
            raise InputError(f"row {row}: the bag has no label")
        sets.append([value.item() if hasattr(value, "item") else value for value in found])
    width = max(map(len, sets))
    return [given + given[:1] * (width - len(given)) for given in sets]


def _whole(name: str, values: ColumnLike, count: int, low: int, high: float) -> np.ndarray:
    array = as_array(name, values)
    if array.shape != (count,):
        raise InputError(f"{name} must have the shape [{count}], not {list(array.shape)}")
    fits = np.isfinite(array) & (array >= low) & (array <= high) & (array == array // 1)
    if not fits.all():
        row = fits.argmin()
        bounds = f"from {low} to {high}" if high < np.inf else f"of at least {low}"
        raise InputError(f"{name}, row {row}: {array[row]} is not a whole number {bounds}")
    return array.astype(np.int64)
