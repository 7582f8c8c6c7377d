"""A self-similar picture as a set of points, in which a hair counts as much as a blot.

The blurred ink cannot see a map that flattens the picture, as that of a fern's stem does. Distances to the nearest
point can: they place such a map, and they say whether an attractor has the picture's extent.
"""

from __future__ import annotations

import numpy as np
import scipy  # its `spatial` loads at first use, and most fits never need it

from algebra import Quadratic
from instantiations.collage.pictures import carry

_THIN = 0.1  # a map is thin if its copy has less than so much of the mean copy's area
_WEIGHT = 4  # of a gap, against the blurred ink
_NEAR, _FAR = 0.012, 0.04  # of the picture's size: a gap that never counts, and one that always does
_SPECKS = 3  # points that may be dust
_CELLS = 256  # across the picture, for the attractor


def thin(maps: np.ndarray) -> np.ndarray:
    """Which of the maps leave next to no area."""
    areas = np.abs(np.linalg.det(maps[:, :, :2]))
    return areas < _THIN * areas.mean()


class Extent:
    """`ink` is every inked pixel and `lumps` a sparser set of it, in the unit box. Each is known to within `blur`."""

    def __init__(self, ink: np.ndarray, lumps: np.ndarray, blur: float) -> None:
        self.ink, self.lumps, self.blur, self.near = scipy.spatial.KDTree(ink), lumps, blur, max(_NEAR, 2 * blur)
        outermost = ((lumps @ [1, 1j])[:, None] * np.exp(1j * np.pi / 8 * np.arange(16))).real.argmax(axis=0)
        self.sample = np.r_[outermost, np.arange(0, len(lumps), len(lumps) // 64 + 1)]

    def is_that_of(self, maps: np.ndarray) -> bool:
        """Whether the maps' attractor is near the ink everywhere, and the ink near the attractor."""
        attractor, far = scipy.spatial.KDTree(_attractor(maps)), max(_FAR, self.near)
        for one, other in ((attractor, self.ink), (self.ink, attractor)):
            gaps = other.query(one.data, distance_upper_bound=2 * far)[0].clip(max=2 * far)
            # A picture of finite depth has gaps all over, but a missing or stray hair stands out from the rest.
            if np.count_nonzero(gaps > np.clip(3 * np.quantile(gaps, 0.9), self.near, far)) > _SPECKS:
                return False
        return True

    def __call__(self, parameters: np.ndarray) -> Quadratic:
        """The copies under thin maps should lie on the ink, and take up the ink that the others leave."""
        maps = parameters[:-1].reshape(-1, 2, 3)
        if not len(flat := np.flatnonzero(thin(maps))):
            return Quadratic.of(np.zeros(0), np.zeros((0, len(parameters))))
        copies, others = (carry(part, self.lumps).reshape(-1, 2) for part in (maps[flat], np.delete(maps, flat, 0)))
        left = self.lumps[scipy.spatial.KDTree(others).query(self.lumps, distance_upper_bound=self.near)[0] > self.near]
        sample = (self.sample + len(self.lumps) * np.arange(len(flat))[:, None]).ravel()
        numbers = np.r_[sample, scipy.spatial.KDTree(copies).query(left)[1]]
        gaps = copies[numbers] - np.r_[self.ink.data[self.ink.query(copies[sample])[1]], left]
        slots, sources = np.divmod(numbers, len(self.lumps))
        lengths = np.linalg.norm(gaps, axis=1)
        directions = gaps * ((lengths > self.blur / 2) / (lengths + 1e-12))[:, None]
        jacobian = np.zeros((len(numbers), len(maps), 2, 3))
        lifted = np.c_[self.lumps[sources], np.ones(len(sources))]
        jacobian[np.arange(len(numbers)), flat[slots]] = directions[:, :, None] * lifted[:, None]
        jacobian = np.pad(jacobian.reshape(len(numbers), -1), ((0, 0), (0, 1)))
        return Quadratic.of(_WEIGHT * (lengths - self.blur / 2).clip(0), _WEIGHT * jacobian)


def _attractor(maps: np.ndarray) -> np.ndarray:
    """A point of it in each cell that the maps lead to from their fixed points."""
    found = [np.linalg.solve(np.eye(2) - maps[:, :, :2], maps[:, :, 2:])[:, :, 0]]
    seen = np.zeros((2 * _CELLS + 1) ** 2, bool)
    while len(found[-1]):
        points = carry(maps, found[-1]).reshape(-1, 2)
        cells = ((points.clip(-1, 1) + 1) * _CELLS).astype(int) @ [1, 2 * _CELLS + 1]
        cells, first = np.unique(cells, return_index=True)
        found.append(points[first[~seen[cells]]])
        seen[cells] = True
    return np.concatenate(found)
