"""Backtracking over maps: a label gets its image, and at once every row that this completes is checked."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from algebra.arrays.codes import distinct_rows
from algebra.errors import LimitError
from algebra.laws.relabelling.constraints import Constraint
from algebra.runtime.budget import UNLIMITED, Budget

_BLOCK = 1 << 19  # labels looked at in one step
_MAX_WORK = 1 << 29
_MAX_CONFIRMED = 2000


def check_time(budget: Budget) -> None:
    if budget.limited and budget.spent:
        raise LimitError("the time ran out before the relabellings were counted; give more `seconds`")


class Search:
    """Maps are arrays of positions in the carrier, and are extended a block at a time."""

    def __init__(self, constraints: Sequence[Constraint], size: int, budget: Budget) -> None:
        self.constraints, self.size, self.budget = constraints, size, budget
        self.parts = _connected(constraints, size)
        self._work = 0.0

    def maps(self) -> Iterator[np.ndarray]:
        """Every relabelling, the identity first."""
        self._work, self.budget = -math.inf, UNLIMITED  # the caller decides when to stop
        return self._fixing(())

    def settling(self, budget: Budget) -> list[int]:
        """Labels that only the identity leaves all in place, and of which none can be spared."""
        self._work, self.budget = 0, budget
        fixed: list[int] = []
        while (h := self._other(fixed)) is not None:
            fixed.append(int(np.flatnonzero(h != np.arange(self.size))[0]))
        for label in fixed[:-1]:
            rest = [other for other in fixed if other != label]
            if self._other(rest) is None:
                fixed = rest
        return sorted(fixed)

    def _other(self, fixed: Collection[int]) -> np.ndarray | None:
        """A relabelling besides the identity that leaves these labels in place."""
        return next(itertools.islice(self._fixing(fixed), 1, None), None)

    def _fixing(self, fixed: Collection[int]) -> Iterator[np.ndarray]:
        order = [*fixed, *(label for part in self.parts for label in part if label not in fixed)]
        for block, _ in self._walk(order, None, fixed):
            yield from filter(self._confirmed, block)

    def count(self) -> int:
        self._work = 0
        if any(constraint.ranges is not None for constraint in self.constraints):
            return self._count_confirmed()
        tables = [constraint.table for constraint in self.constraints if constraint.table is not None]
        complete = all(constraint.complete for constraint in self.constraints)
        symmetry = _Symmetry(tables if len(tables) == len(self.constraints) else None, self.size, complete)
        parts = [symmetry.targets.tolist()] if complete else self.parts
        return math.prod(sum(int(weights.sum()) for _, weights in self._walk(part, symmetry)) for part in parts)

    def _count_confirmed(self) -> int:
        found: list[np.ndarray] = []
        for block, _ in self._walk(list(range(self.size)), None):
            found.extend(block)
            if len(found) > _MAX_CONFIRMED:
                raise LimitError(f"more than {_MAX_CONFIRMED:,} maps may be relabellings, on too many tuples to count")
        return sum(map(self._confirmed, found))

    def _confirmed(self, h: np.ndarray) -> bool:
        check_time(self.budget)
        return all(constraint.confirms(h) for constraint in self.constraints)

    def _walk(
        self, order: list[int], symmetry: _Symmetry | None, fixed: Collection[int] = ()
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of maps that are defined on `order`, each with the number of maps that it stands for."""
        depth_of = np.full(self.size, len(order))
        depth_of[order] = np.arange(len(order))
        due = []
        for constraint in self.constraints:
            depths = depth_of[constraint.labels[:, 0]]
            for column in constraint.labels.T[1:]:
                np.maximum(depths, depth_of[column], out=depths)
            rows = np.argsort(depths.astype(np.min_scalar_type(len(order))), kind="stable")
            due.append(np.split(rows, np.searchsorted(depths[rows], np.arange(1, len(order) + 1))))
        start = np.full((1, self.size), -1, np.int16 if self.size < 1 << 15 else np.int64)
        stack = [(0, start, np.ones(1, np.int64 if self.size <= 15 else object))]
        while stack:
            depth, maps, weights = stack.pop()
            if depth == len(order):
                yield maps, weights
                continue
            label = order[depth]
            ways = symmetry.ways(maps, label) if symmetry else np.ones(maps.shape, np.int64)
            if label in fixed:
                ways = ways * (np.arange(self.size) == label)
            parent, target = np.nonzero(np.roll(ways, -label, axis=1))
            target = ((target + label) % self.size).astype(maps.dtype)
            self._spend(len(parent))
            for constraint, rows_due in zip(self.constraints, due, strict=True):
                parent, target = self._filter(constraint, rows_due[depth], maps, label, parent, target)
            maps, weights = maps[parent], weights[parent] * ways[parent, target].astype(weights.dtype)
            maps[:, label] = target
            step = max(1, _BLOCK // self.size**2)
            stack.extend(
                (depth + 1, maps[n : n + step], weights[n : n + step]) for n in reversed(range(0, len(maps), step))
            )

    def _filter(
        self,
        constraint: Constraint,
        rows: np.ndarray,
        maps: np.ndarray,
        label: int,
        parent: np.ndarray,
        target: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The extensions that keep the rows. A few rows go first, since most extensions fail at once."""
        start, slots = 0, constraint.labels.shape[-1]
        while start < len(rows) and len(parent):
            some = rows[start : start + max(1, min(4 * start + 4, _BLOCK // (len(parent) * slots)))]
            labels = constraint.labels[some]
            images = np.where(labels == label, target[:, None, None], maps[parent[:, None, None], labels])
            self._spend(images.size)
            kept = constraint.kept(images, some)
            parent, target, start = parent[kept], target[kept], start + len(some)
        return parent, target

    def _spend(self, work: int) -> None:
        self._work += work
        check_time(self.budget)
        if self._work > _MAX_WORK:
            raise LimitError(
                "the tuples leave too many maps open to count them; more tuples, or shorter ones, would help"
            )


class _Symmetry:
    """Labels that need not both be tried as an image.

    Twins give the same outcome wherever they stand, so the first speaks for all. Two labels are peers if swapping them
    everywhere changes no outcome, so among the peers that a map does not use yet, the first speaks for the rest.
    On all tuples a relabelling permutes the classes of twins, so only the first twins need an image, each its own.
    """

    def __init__(self, tables: Sequence[np.ndarray] | None, size: int, complete: bool) -> None:
        self.complete = complete
        first: dict[object, int] = {}
        twin = [first.setdefault(_slices(tables, label) if tables else label, label) for label in range(size)]
        self.twins = np.bincount(twin, minlength=size)
        self.targets = np.flatnonzero(self.twins)
        self.peers: list[list[int]] = []
        tables = tables and [table[np.ix_(*[self.targets] * table.ndim)] for table in tables]
        place = {label: n for n, label in enumerate(self.targets.tolist())}
        alike: dict[object, list[list[int]]] = {}
        for label, n in place.items():
            key = (self.twins[label], *(np.sort(t[n], axis=None).tobytes() for t in tables)) if tables else label
            classes = alike.setdefault(key, [])
            peers = next((c for c in classes if all(_swappable(t, n, place[c[0]]) for t in tables or ())), None)
            if peers is None:
                classes.append(peers := [])
                self.peers.append(peers)
            peers.append(label)

    def ways(self, maps: np.ndarray, label: int) -> np.ndarray:
        """`[maps, size]`: how many choices each image of `label` stands for; 0 if it need not be tried."""
        used = np.zeros((len(maps), maps.shape[1] + 1), bool)
        used[np.arange(len(maps))[:, None], maps] = True
        used = used[:, :-1]
        ways = ((self.twins > 0) & ~(used & self.complete)).astype(np.int64)
        for peers in (peers for peers in self.peers if len(peers) > 1):
            taken = used[:, peers].sum(axis=1, keepdims=True)
            ranks = np.arange(len(peers))
            ways[:, peers] *= np.where(ranks == taken, len(peers) - taken, ranks < taken)
        if self.complete and self.twins.max() > 1:
            return ways * self.twins.astype(object) ** int(self.twins[label])
        return ways * self.twins


def _slices(tables: Sequence[np.ndarray], label: int) -> tuple[bytes, ...]:
    return tuple(table.take(label, axis).tobytes() for table in tables for axis in range(table.ndim))


def _swappable(table: np.ndarray, a: int, b: int) -> bool:
    swap = np.arange(len(table))
    swap[[a, b]] = b, a
    others = np.ix_(*[swap] * (table.ndim - 1))
    return all(np.array_equal(table.take(a, axis), table.take(b, axis)[others]) for axis in range(table.ndim))


def _connected(constraints: Sequence[Constraint], size: int) -> list[list[int]]:
    """The sets of labels that rows tie together, each in an order that completes rows early."""
    if any(constraint.complete or constraint.ranges is not None for constraint in constraints):
        return [list(range(size))]
    rows = {
        frozenset(row) for c in constraints for row in c.labels[distinct_rows([*c.labels.T], len(c.labels))[0]].tolist()
    }
    parts: list[list[int]] = []
    begun: set[frozenset[int]] = set()  # the labels that rows still lack
    left = set(range(size))
    while left:
        if not begun:
            parts.append([])
        nearest: frozenset[int] = min(begun or rows or {frozenset(left)}, key=len)
        label = min(nearest)
        parts[-1].append(label)
        left.remove(label)
        touched = {row for row in rows if label in row}
        rows -= touched
        begun = {row - {label} for row in begun | touched} - {frozenset()}
    return parts
