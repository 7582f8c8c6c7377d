"""A large picture as arrays, and the canvases on which it is to be drawn. A frequent part gets one to itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from algebra import LimitError
from instantiations.collage.drawing.outline import kernel
from instantiations.collage.pictures import (
    Picture,
    Polygon,
    Raster,
    Window,
    check_finite,
    compose,
    distinct_parts,
    view,
)

MAX_PIECES = 1 << 22  # that are placed one by one at one depth
MAX_SAMPLES = 1 << 34  # that are tested in all
MAX_OVERSIZE = 1 << 14  # pieces at one depth that are each larger than the whole image
_OFTEN = 64  # a part with so many copies and so many leaves gets a canvas
_LEAST_SHEET = 256
_DIRECTIONS = np.array([np.cos(np.arange(64) * np.pi / 32), np.sin(np.arange(64) * np.pi / 32)]).round(15)


@dataclass
class Canvas:
    """A grid of samples, the map from the plane to it, and the leaves and canvases drawn on it, with their maps."""

    shape: tuple[int, int]
    view: np.ndarray
    pieces: list[tuple[Polygon | Raster | int, np.ndarray]] = field(default_factory=list)
    last_user: int = 0


class Layout:
    """Part n is made of `inner[first[n] : first[n + 1]]` under the `matrices` there. The picture itself is part 0."""

    def __init__(self, picture: Picture) -> None:
        self.parts = parts = distinct_parts([picture])
        numbers = {part: number for number, part in enumerate(parts)}
        self.first = np.cumsum([0, *(len(part.parts) for part in parts)])
        self.inner = np.array([numbers[inner] for part in parts for inner in part.parts], np.int64)
        self.matrices = np.concatenate([np.zeros((0, 2, 3)), *(part.maps.matrices for part in parts if part.parts)])
        # Each part's outermost points in 64 directions. Boxes of turned boxes would grow with every level.
        self.extremes = np.zeros((len(parts), _DIRECTIONS.shape[1], 2))
        for number in np.flatnonzero(np.diff(self.first) == 0):
            self.extremes[number] = parts[number].corners[(parts[number].corners @ _DIRECTIONS).argmax(axis=0)]
        _gather_extremes(self.first, self.inner, self.matrices, _DIRECTIONS, self.extremes, np.empty(64))
        east, north, west, south = self.extremes[:, ::16].swapaxes(0, 1)
        self.low, self.high = np.c_[west[:, 0], south[:, 1]], np.c_[east[:, 0], north[:, 1]]
        check_finite(np.array([self.low, self.high]))

    def canvases(self, window: Window, shape: tuple[int, int]) -> list[Canvas]:
        """The image first. Each canvas uses only later ones."""
        canvases, work = [Canvas(shape, view(window, shape))], 0.0
        depths = np.array([part.depth for part in self.parts])
        large = np.array([part.leaves >= _OFTEN for part in self.parts]) & (self.high > self.low).all(axis=1)
        turned = (self.matrices[:, :, :2] != 0).all(axis=2).any()  # only then can an outermost point be missed
        centres, radii = (self.low + self.high) / 2, (self.high - self.low) * (0.51 if turned else 0.5)
        sizes = np.zeros((len(depths) + 1, 2))
        sizes[0] = shape[::-1]
        due = defaultdict(list, {depths[0]: [(np.zeros(1, int), np.zeros(1, int), canvases[0].view[None])]})
        for depth in range(depths[0], -1, -1):
            if depth not in due:
                continue
            parts, owners, maps = map(np.concatenate, zip(*due.pop(depth), strict=True))
            middle = np.einsum("nij,nj->ni", maps[:, :, :2], centres[parts]) + maps[:, :, 2]
            reach = np.einsum("nij,nj->ni", np.abs(maps[:, :, :2]), radii[parts])
            extent = np.minimum(middle + reach, sizes[owners]) - np.maximum(middle - reach, 0)
            kept, samples = (extent > 0).all(axis=1), extent.prod(axis=1)
            if np.count_nonzero(kept & (reach.min(axis=1) > max(shape))) > MAX_OVERSIZE:
                raise LimitError(
                    f"the picture has more than {MAX_OVERSIZE:,} overlapping pieces that are larger than the window, "
                    "as when its maps enlarge it at each level"
                )
            seen, numbers = np.unique(parts, return_inverse=True)
            # Many copies, or a few that lie on top of each other.
            often = (np.bincount(numbers, kept) >= _OFTEN) | (
                np.bincount(numbers, samples * kept) > 3 * sizes[0].prod()
            )
            fresh = []
            for part, rows in _groups(parts, kept & ((often & large[seen])[numbers] | (depth == 0))):
                drawn = self.parts[part]
                if depth:
                    needed = np.hypot(maps[rows, 0, :2], maps[rows, 1, :2]).max(axis=0) * 2 * radii[part]
                    if needed.max() > 2 * max(shape):
                        continue
                    sizes[len(canvases)] = width, height = (
                        np.ceil(needed).clip(_LEAST_SHEET, max(shape)).astype(int).tolist()
                    )
                    box = (*(centres[part] - radii[part]), *(centres[part] + radii[part]))
                    fresh.append((part, len(canvases), view(box, (height, width))))
                    canvases.append(Canvas((height, width), fresh[-1][2], last_user=owners[rows].min()))
                    drawn = len(canvases) - 1
                if (work := work + samples[rows].sum()) > MAX_SAMPLES:
                    raise LimitError("the picture has too many large parts on top of each other; draw it smaller")
                for owner, members in _groups(owners[rows], kept[rows]):
                    canvases[owner].pieces.append((drawn, maps[rows[members]]))
                kept[rows] = False
            columns = zip((parts, owners, maps), *fresh, strict=True)
            inner, owners, maps = self._opened(
                *(np.concatenate([old[kept], new]) if new else old[kept] for old, *new in columns)
            )
            for below, rows in _groups(depths[inner], np.ones(len(inner), bool)):
                due[below].append((inner[rows], owners[rows], maps[rows]))
        return canvases

    def _opened(self, parts: np.ndarray, owners: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, ...]:
        """The parts that these are made of."""
        counts = self.first[parts + 1] - self.first[parts]
        if counts.sum() > MAX_PIECES:
            raise LimitError(f"the picture has more than {MAX_PIECES:,} pieces that must be drawn one by one")
        rows = np.repeat(np.arange(len(parts)), counts)
        places = np.arange(len(rows)) + (self.first[parts] - counts.cumsum() + counts)[rows]
        return self.inner[places], owners[rows], compose(maps[rows], self.matrices[places])


def _groups(keys: np.ndarray, chosen: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each key among the chosen rows, with those rows."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    for members in np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1) if len(rows) else ():
        yield int(keys[members[0]]), members


@kernel
def _gather_extremes(
    first: np.ndarray,
    inner: np.ndarray,
    matrices: np.ndarray,
    directions: np.ndarray,
    extremes: np.ndarray,
    farthest: np.ndarray,
) -> None:
    for part in range(len(extremes) - 1, -1, -1):
        for m in range(first[part], first[part + 1]):
            for n in range(len(farthest)):
                p, q = extremes[inner[m], n, 0], extremes[inner[m], n, 1]
                if n and p == extremes[inner[m], n - 1, 0] and q == extremes[inner[m], n - 1, 1]:
                    continue
                x = matrices[m, 0, 0] * p + matrices[m, 0, 1] * q + matrices[m, 0, 2]
                y = matrices[m, 1, 0] * p + matrices[m, 1, 1] * q + matrices[m, 1, 2]
                for d in range(len(farthest)):
                    far = x * directions[0, d] + y * directions[1, d]
                    if far > farthest[d] or (m == first[part] and n == 0):
                        farthest[d], extremes[part, d, 0], extremes[part, d, 1] = far, x, y
