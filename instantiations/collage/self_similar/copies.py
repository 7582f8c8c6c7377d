"""The landscape of a self-similar picture: it should be the union of its own images under the maps.

By the collage theorem, contracting maps that come close to this have an attractor close to the picture. The picture is
taken as a cloud of ink, of which each copy gets a share in proportion to its area.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from algebra import Quadratic
from instantiations.collage.drawing.outline import kernel
from instantiations.collage.learning.frames import Framed, box_of, ellipse_of, turn
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import Maps, Picture, carry, compose, inverse
from instantiations.collage.self_similar.extent import Extent, thin

MOST_SCALE = 0.9  # or the identity would explain any picture
_SPAN = 1.3  # of the grid, in boxes of the picture
_FLOOR = 1e-3
_RELATIVE_ERROR = 0.015  # in squares, between the blurred attractor and the blurred picture


class Cloud:
    """The squared difference between the blurred ink and its blurred copies, all in the picture's unit box.

    A `fine` one takes each pixel by itself, and forgives a difference in sharpness: the copies have finer detail.
    """

    def __init__(self, points: np.ndarray, weights: np.ndarray, across: int, fine: bool = False) -> None:
        self.cells, self.floor = round(across * _SPAN), 1e-5 if fine else _FLOOR
        weights = weights / weights.sum()
        self.wanted = self.blurred(points, weights)
        self.energy = self.wanted @ self.wanted
        if not fine:  # a copy is smaller than the picture, so lumps of over half a cell will do
            points, weights = _lumped(points, weights, 1.6 * across)
        self.points, self.weights = points, weights
        image = np.pad(self.wanted.reshape(self.cells + 1, -1), 1)
        bends = [
            np.diff(image, 2, 0)[:, 1:-1],
            np.diff(image, 2, 1)[1:-1],
            np.gradient(np.gradient(image)[0])[1][1:-1, 1:-1],
        ]
        self.forgiven = np.linalg.qr(np.reshape(bends, (3, -1)).T)[0] if fine else None

    def __call__(self, parameters: np.ndarray) -> Quadratic:
        maps, shares = parameters[:-1].reshape(-1, 2, 3), _shares(parameters)
        spread = self._spread(self.points, self.weights, maps)
        a, b, _, d, e, _ = maps.reshape(-1, 6).T
        areas, zero = a * e - b * d, np.zeros(len(maps))
        # How the logarithm of each share grows, before the shares are scaled to a sum of 1.
        growth = np.array([e, -d, zero, -b, a, zero]).T * ((1 + parameters[-1]) * areas / (areas**2 + 1e-12))[:, None]
        logs = np.log(np.abs(areas) + 1e-6)
        drawn = shares @ spread[:, :, 0]
        excess = shares[:, None] * (spread[:, :, 0] - drawn)
        slopes = shares[:, None, None] * spread[:, :, 1:] + excess[:, :, None] * growth[:, None]
        jacobian = np.c_[slopes.transpose(1, 0, 2).reshape(len(drawn), -1), logs @ excess]
        errors = drawn - self.wanted
        # The theorem's bound grows as the maps near the identity. Without it, one large copy is a tempting answer.
        evenness = 1 - shares @ shares + 1e-9
        rise = shares * (shares - shares @ shares) / evenness
        jacobian += errors[:, None] * np.append(rise[:, None] * growth, rise @ logs)
        if self.forgiven is not None:
            errors, jacobian = (part - self.forgiven @ (self.forgiven.T @ part) for part in (errors, jacobian))
        loss, gradient, curvature = Quadratic.of(errors, jacobian)
        scale = (1 - 1 / len(maps)) / evenness / self.energy
        return Quadratic(loss * scale + self.floor, gradient * scale, curvature * scale)

    def blurred(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._spread(points, weights, np.eye(2, 3)[None])[0, :, 0]

    def copy(self, matrix: np.ndarray) -> np.ndarray:
        """The blurred ink under one map."""
        return self._spread(self.points, self.weights, matrix[None])[0, :, 0]

    def _spread(self, points: np.ndarray, weights: np.ndarray, maps: np.ndarray) -> np.ndarray:
        spread = np.zeros((len(maps), (self.cells + 1) ** 2, 7))
        _splat(points, weights, np.ascontiguousarray(maps), self.cells, spread)
        return spread


class Copies(Framed):
    """Learns from the deepest of the targets, all of which show the attractor of the one hole."""

    turns, ordered = 12, False

    def __init__(self, holes: Mapping[str, Maps], targets: Sequence[Target], redraw: Callable[..., Picture]) -> None:
        (maps,), target = holes.values(), max(targets, key=lambda given: given.picture.leaves)
        places = target.places(np.random.default_rng(0))
        super().__init__(holes, targets, redraw, {maps: places}, [box_of(places)] * len(maps))
        points, weights = target.points(target.shares * (target.ink() > 0))
        self.points, self.weights = carry(self.from_arguments[0], points), weights
        self.opening = [Cloud(self.points, weights, 6)]
        self.stages = [Cloud(self.points, weights, across) for across in (10, 16, 28)]
        x0, y0, x1, y1 = target.window
        pixel = max(np.divide([y1 - y0, x1 - x0], target.shares.shape)) * self.from_arguments[0, 0, 0]
        self._extent = Extent(self.points, _lumped(self.points, weights, 96)[0], pixel * (1 + 5 * target.noise))
        self._fine, self.finishing = Cloud(self.points, weights, 40, fine=True), [self._finest]
        self._judge = Cloud(self.points, weights, 20)
        lifted = np.c_[self.points, np.ones(len(points))]
        self._ellipse = ellipse_of(lifted.T * weights @ lifted)
        self.effort = 240_000 // (2 + len(maps))

    def confine(self, parameters: np.ndarray) -> np.ndarray:
        linear = parameters[:-1].reshape(-1, 2, 3)[:, :, :2]
        if np.square(linear).sum(axis=(1, 2)).max() > MOST_SCALE**2:
            left, scales, right = np.linalg.svd(linear)
            linear[:] = left * scales.clip(max=MOST_SCALE)[:, None] @ right
        parameters[-1] = min(max(parameters[-1], -0.5), 0.1)
        return parameters

    def missed(self, parameters: np.ndarray) -> Iterable[int]:
        return (target.number for target in self.targets if not self.reaches(target, parameters))

    def reaches(self, target: Target, parameters: np.ndarray, bleed: float = 0.0) -> bool:
        if target.picture.polygonal:
            return super().reaches(target, parameters, bleed)
        errors = self._attractor(parameters) - self._judge.wanted
        alike = errors @ errors <= (_RELATIVE_ERROR + target.noise**2 / 2) * self._judge.energy
        return bool(alike) and self._extent.is_that_of(parameters[:-1].reshape(-1, 2, 3))

    def ellipse(self, slot: int, parameters: np.ndarray) -> np.ndarray:
        return self.to_arguments[0] if self._ellipse is None else compose(self.to_arguments[0], self._ellipse)

    @functools.cached_property
    def symmetries(self) -> list[np.ndarray]:
        if (ellipse := self._ellipse) is None:
            return []
        judge, found = self._judge, []
        for mirrored, steps in ((False, 120), (True, 720)):  # turns by a half, a third, a quarter and so on are met
            turns = np.array([turn(2 * math.pi * step / steps, mirrored) for step in range(steps)])
            maps = compose(ellipse, compose(turns, inverse(ellipse)))
            errors = np.array([np.square(judge.copy(matrix) - judge.wanted).sum() for matrix in maps]) / judge.energy
            dips = (errors <= np.roll(errors, 1)) & (errors < np.roll(errors, -1)) & (errors < 0.06)
            found += list(maps[np.flatnonzero(dips & (mirrored | (np.arange(steps) > 0)))[:12]])
        return [compose(self.to_arguments[0], compose(matrix, self.from_arguments[0])) for matrix in found]

    def appearance(self, parameters: np.ndarray) -> np.ndarray:
        return self._attractor(parameters) / (2 * self._judge.wanted.max())

    def slack(self, parameters: np.ndarray) -> np.ndarray:
        """A flattened copy shows too little of the picture to fix its map."""
        return np.eye(len(parameters))[:-1][thin(parameters[:-1].reshape(-1, 2, 3)).repeat(6)]

    def _finest(self, parameters: np.ndarray) -> Quadratic:
        return Quadratic(*map(operator.add, self._fine(parameters), self._extent(parameters)))

    def _attractor(self, parameters: np.ndarray) -> np.ndarray:
        """The maps are applied until the ink has forgotten the picture that it came from."""
        maps, points, weights = parameters[:-1].reshape(-1, 2, 3), self._judge.points, self._judge.weights
        for _ in range(6):
            points, weights = _lumped(
                carry(maps, points).reshape(-1, 2), np.outer(_shares(parameters), weights).ravel(), 64
            )
        return self._judge.blurred(points, weights)


def _shares(parameters: np.ndarray) -> np.ndarray:
    """Of the ink, for each copy. The last parameter lowers the power of the area, for pictures that ink each pixel
    that the shape touches: thin parts then have more than their area's worth."""
    a, b, _, d, e, _ = parameters[:-1].reshape(-1, 6).T
    sizes = (np.abs(a * e - b * d) + 1e-6) ** (1 + parameters[-1])
    return sizes / sizes.sum()


def _lumped(points: np.ndarray, weights: np.ndarray, across: float) -> tuple[np.ndarray, np.ndarray]:
    """The ink of each square of a grid, at its centre of mass."""
    _, lump = np.unique(np.floor(points * across) @ [1, 1 << 20], return_inverse=True)
    totals = np.bincount(lump, weights) + 1e-300
    return np.stack([np.bincount(lump, weights * values) / totals for values in points.T], axis=1), totals


@kernel
def _splat(points: np.ndarray, weights: np.ndarray, maps: np.ndarray, cells: int, spread: np.ndarray) -> None:
    """Add to `spread [maps, corners of cells, 7]` the blurred ink at each corner, and its derivatives by the map."""
    scale = cells / _SPAN
    for m in range(len(maps)):
        for n in range(len(points)):
            p, q = points[n, 0], points[n, 1]
            x = min(max(cells / 2 + scale * (maps[m, 0, 0] * p + maps[m, 0, 1] * q + maps[m, 0, 2]), 0.0), cells - 1e-9)
            y = min(max(cells / 2 + scale * (maps[m, 1, 0] * p + maps[m, 1, 1] * q + maps[m, 1, 2]), 0.0), cells - 1e-9)
            column, row = int(x), int(y)
            for j in range(2):
                for i in range(2):
                    across, down = x - column if i else 1 + column - x, y - row if j else 1 + row - y
                    by_x, by_y = weights[n] * scale * (2 * i - 1) * down, weights[n] * scale * (2 * j - 1) * across
                    cell = (row + j) * (cells + 1) + column + i
                    spread[m, cell, 0] += weights[n] * across * down
                    spread[m, cell, 1] += by_x * p
                    spread[m, cell, 2] += by_x * q
                    spread[m, cell, 3] += by_x
                    spread[m, cell, 4] += by_y * p
                    spread[m, cell, 5] += by_y * q
                    spread[m, cell, 6] += by_y
