"""The smooth loss: the squared difference of blurred pictures, with its exact derivatives."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from algebra import Quadratic
from instantiations.collage.drawing.outline import integrate, segments_of
from instantiations.collage.drawing.pixels import blurred
from instantiations.collage.learning.forest import Forest, place
from instantiations.collage.learning.frames import Framed
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import view

_KINK = 0.01  # of a pixel's cover; smaller differences weigh as much as this one


class Blur:
    """The targets against the true unions of their leaves, on a grid of `cells`, or without one pixel by pixel.

    The last parameter is the bleed, by which some programs widen what they fill, in hundreds of pixels.
    `floor`, as a share of the loss of an empty picture, is added so that differences below it count for little.
    """

    def __init__(
        self,
        framed: Framed,
        targets: Sequence[Target],
        forest: Forest,
        cells: tuple[int, int] | None,
        floor: float,
        bleeds: bool = False,
    ) -> None:
        self.framed, self.forest, self.bilinear, self.bleeds = framed, forest, cells is not None, bleeds
        self.absolute = False
        height, width = cells or targets[0].shares.shape
        self.wanted = np.zeros((len(targets), height + 1, width + 2))
        for image, target in zip(self.wanted, targets, strict=True):
            given = blurred(target.shares, cells) if cells else target.shares
            image[: given.shape[0], : given.shape[1]] = given
        self.energy = float(np.square(self.wanted).sum()) or 1.0
        self.floor, self.bleed_unit = floor, 100 * width / targets[0].shares.shape[1]
        self.table = np.concatenate([np.zeros((forest.unknown, 2, 3)), forest.known])
        self.table[forest.unknown :][: len(targets)] = [view(target.window, (height, width)) for target in targets]
        self._world, self._points = np.empty((len(forest.parent), 2, 3)), np.empty_like(forest.corners)
        self._speeds = np.empty((len(forest.corners), 2, 6 * forest.unknown + 1), np.float32)
        self._room = min(self.wanted.size, 1 << 14)

    def as_absolute(self) -> Blur:
        """The sum of the differences themselves, which is the symmetric difference, by reweighted least squares."""
        stage = copy.copy(self)
        stage.absolute = True
        return stage

    def __call__(self, parameters: np.ndarray) -> Quadratic:
        errors, cells, jacobian = self.compare(parameters)
        flat, scale = errors.ravel(), np.ones(len(parameters))
        scale[-1] = self.bleed_unit * self.bleeds
        residuals = flat[cells]
        if self.absolute:
            weights = (2 * np.abs(residuals).clip(_KINK)) ** -0.5
            residuals, jacobian = residuals * weights, jacobian * weights[:, None].astype(jacobian.dtype)
        moving = Quadratic.of(residuals, jacobian)
        gradient, curvature = moving.gradient * scale, moving.curvature * scale
        if parameters[-1] <= 0 < gradient[-1]:  # there is no bleed below none
            gradient[-1] = scale[-1] = 0
            curvature[:, -1] = 0
        loss = float(np.abs(flat).sum() if self.absolute else flat @ flat) / self.energy + self.floor
        return Quadratic(loss, gradient / self.energy, curvature * (scale / self.energy)[:, None])

    def compare(self, parameters: np.ndarray, derivatives: bool = True) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Drawn less wanted; the flat places in that which depend on the parameters; and their derivatives."""
        forest, points, speeds = self.forest, self._points, self._speeds
        self.table[: forest.unknown] = self.framed.maps(parameters)
        frames, columns = (self.framed.frames, len(parameters)) if derivatives else (self.framed.frames[:0], 0)
        speeds[..., :columns] = 0
        trees = (forest.parent, forest.slot, forest.leaf, forest.first, forest.corners)
        place(self.table, *trees, frames, self._world, points, speeds)
        if not np.abs(points).max() < 1e9:  # a deep term under maps that enlarge
            return np.full(self.wanted.shape, np.inf), np.zeros(0, int), speeds[:0, 0]
        segments = segments_of(points, forest.first, forest.groups, parameters[-1] * self.bleed_unit)
        while True:
            ink, row_of = np.zeros(self.wanted.shape), np.zeros(self.wanted.size, np.int32)
            cells, jacobian = np.empty(self._room, np.int64), np.empty((self._room, columns), np.float32)
            if (rows := integrate(points, segments, self.bilinear, ink, speeds, row_of, cells, jacobian)) >= 0:
                return np.subtract(ink, self.wanted, out=ink), cells[:rows], jacobian[:rows]
            self._room *= 2
