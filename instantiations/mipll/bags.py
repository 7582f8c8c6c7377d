"""Bags of instances with their labels, checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from algebra import InputError
from instantiations.arrays import as_array, finite_rows


class Bags:
    """`x` is `[N, M, ...]`, and `s` is `[N]` labels or `[N, K]` candidates.

    Bag i holds its first `lengths[i]` instances. `anchor_x` and `anchor_y` are a few instances with known labels.
    `anchor_position` says whose they are, if each position has its own classifier. `places` says where each bag came
    from, for messages.
    """

    def __init__(
        self,
        x: Any,
        s: Any,
        lengths: Any = None,
        anchor_x: Any = None,
        anchor_y: Any = None,
        places: Sequence[str] | None = None,
        anchor_position: Any = None,
    ) -> None:
        self.x, labels, self._places = as_array("x", x), as_array("s", s, kinds="biufOU"), places
        if self.x.ndim < 3 or 0 in self.x.shape[1:]:
            raise InputError(f"x must have the shape [bags, instances, ...], not {list(self.x.shape)}")
        count, size = self.x.shape[:2]
        if not count:
            raise InputError("there are no bags: x has 0 rows")
        if labels.ndim not in (1, 2) or len(labels) != count or not labels.size:
            raise InputError(f"x has {count} bags, so s must be [{count}] or [{count}, K], not {list(labels.shape)}")
        if labels.dtype.kind == "f" and isinstance(s, list | tuple) and (np.abs(labels) >= 2**63).any():
            labels = np.array(s, object)  # numpy rounds integers of 64 bits when they stand beside smaller ones
        self.s = labels.reshape(count, -1)
        self.lengths = np.full(count, size) if lengths is None else _whole("lengths", lengths, count, 1, size)
        self.filled = np.arange(size) < self.lengths[:, None]
        for row in np.flatnonzero((self.s != self.s).any(axis=1))[:1]:
            raise InputError(f"{self.place(row)}: its label is NaN")
        if self.s.dtype.kind == "f":
            for row in np.flatnonzero((np.abs(self.s) > 2.0 ** (np.finfo(self.s.dtype).nmant + 1)).any(axis=1))[:1]:
                raise InputError(f"{self.place(row)}: its label is too large for {self.s.dtype}; give integers or text")
        unusable = ~finite_rows(self.x, 2) & self.filled
        for row, position in np.argwhere(unusable)[:1]:
            raise InputError(f"{self.place(row)}: instance {position} holds NaN or an infinity")
        if (anchor_x is None) != (anchor_y is None):
            raise InputError("anchor_x and anchor_y go together, but only one is given")
        self.anchor_x = self.x[:0, 0] if anchor_x is None else as_array("anchor_x", anchor_x)
        self.check_alike("anchor_x", self.anchor_x)
        for row in np.flatnonzero(~finite_rows(self.anchor_x, 1))[:1]:
            raise InputError(f"anchor_x, row {row}: it holds NaN or an infinity")
        self.anchor_y = _whole("anchor_y", [] if anchor_y is None else anchor_y, len(self.anchor_x), 0, np.inf)
        positions = np.zeros(len(self.anchor_x)) if anchor_position is None else anchor_position
        self.anchor_position = _whole("anchor_position", positions, len(self.anchor_x), 0, size - 1)

    def __len__(self) -> int:
        return len(self.x)

    def place(self, row: int) -> str:
        return f"row {row}" if self._places is None else self._places[row]

    def check_alike(self, name: str, instances: np.ndarray) -> None:
        """A network divides bytes by 255, so they cannot stand beside other numbers."""
        if instances.shape[1:] != self.x.shape[2:] or (instances.dtype == np.uint8) != (self.x.dtype == np.uint8):
            wanted, found = f"{self.x.dtype} {list(self.x.shape[2:])}", f"{instances.dtype} {list(instances.shape[1:])}"
            raise InputError(f"{name} must be like the instances of x, {wanted}, not {found}")

    def select(self, rows: np.ndarray, *, anchors: bool = True) -> Bags:
        known = {name: getattr(self, name) for name in ("anchor_x", "anchor_y", "anchor_position") if anchors}
        return Bags(self.x[rows], self.s[rows], self.lengths[rows], places=[self.place(row) for row in rows], **known)

    def relabelled(self, s: Any) -> Bags:
        return Bags(self.x, s, self.lengths, self.anchor_x, self.anchor_y, self._places, self.anchor_position)

    def by_size(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each size of bag, with the rows that have it."""
        for size in np.unique(self.lengths).tolist():
            yield size, np.flatnonzero(self.lengths == size)


def _whole(name: str, values: Any, count: int, low: int, high: float) -> np.ndarray:
    array = as_array(name, values)
    if array.shape != (count,):
        raise InputError(f"{name} must have the shape [{count}], not {list(array.shape)}")
    for row in np.flatnonzero(~(np.isfinite(array) & (array >= low) & (array <= high) & (array == array // 1)))[:1]:
        bounds = f"from {low} to {high}" if high < np.inf else f"of at least {low}"
        raise InputError(f"{name}, row {row}: {array[row]} is not a whole number {bounds}")
    return array.astype(np.int64)
