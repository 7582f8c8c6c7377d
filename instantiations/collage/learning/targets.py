"""The pictures to be reached, with paper, ink and noise measured, and the verdict on a drawing of one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import ndimage

from instantiations.collage.distances import Distance, symmetric_difference
from instantiations.collage.drawing.pixels import cover, frame_of, resampled, shape_of
from instantiations.collage.pictures import UNIT_WINDOW, Picture, Raster, Window

WORKING_SIZE = 256  # a larger image is reduced to this
_LEVELLING_SIZE = 1024  # and to this before its paper and ink are measured
_RING = 5  # pixels across the neighbourhood that says whether a pixel is paper or ink
_STRAY = 0.2  # of blurred cover: what an edge that is off by three quarters of a pixel leaves
_STRAY_SHARE = 0.004  # of the ink
_RELATIVE_ERROR = 0.02  # in squares

Given = TypeVar("Given", bound=Picture)


@dataclass(frozen=True, eq=False)
class Target:
    """An example: its term's picture, in which the holes are placeholders, and the image that this should match.

    `shares` is the cover, rescaled so that its mean is 0 on paper and 1 on ink. `noise` is its deviation in a pixel.
    """

    number: int
    picture: Picture
    window: Window
    shares: np.ndarray
    noise: float
    distance: Distance = symmetric_difference  # that the example names

    @classmethod
    def of(cls, number: int, picture: Picture, given: Picture, distance: Distance = symmetric_difference) -> Target:
        if not isinstance(given, Raster):
            window = frame_of(given)
            return cls(number, picture, window, cover(given, window, shape_of(window, WORKING_SIZE)), 0.0, distance)
        shares = _reduced(given.cover, _LEVELLING_SIZE)
        paper, contrast, noise = _levels(shares)
        noise /= contrast * math.ceil(max(shares.shape) / WORKING_SIZE)
        return cls(number, picture, given.window, _reduced((shares - paper) / contrast, WORKING_SIZE), noise, distance)

    def ink(self) -> np.ndarray:
        """The cover without the specks of noise."""
        if self.noise < 0.02:
            return self.shares * (self.shares > 0.05 * self.shares.max())
        smooth = ndimage.gaussian_filter(self.shares, 2.5)  # which leaves a ninth of the noise
        return smooth * (smooth > min(0.65 * self.noise, 0.7 * smooth.max()))

    def points(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each inked pixel in an image of the window, and its cover."""
        rows, columns = np.nonzero(shares > 0)
        x0, y0, x1, y1 = self.window
        x, y = x0 + (columns + 0.5) * (x1 - x0) / shares.shape[1], y1 - (rows + 0.5) * (y1 - y0) / shares.shape[0]
        return np.c_[x, y], shares[rows, columns]

    def places(self, rng: np.random.Generator) -> np.ndarray:
        """Random points of the ink."""
        points, weights = self.points(self.ink())
        return points[rng.choice(len(points), 512, p=weights / weights.sum())]

    def is_reached_by(self, drawn: np.ndarray, blur: float = 1.5) -> bool:
        """Whether all that differs is noise that is weaker than the ink, and edges that are off by under a pixel."""
        error, wanted = (ndimage.gaussian_filter(image, blur) for image in (drawn - self.shares, self.shares))
        noise = self.noise / (2 * blur * math.sqrt(math.pi))
        jagged = len(np.unique(self.shares)) <= 2  # drawn without anti-aliasing, and perhaps with rounded corners
        stray = np.count_nonzero(np.abs(error) > _STRAY * (1 + jagged / 2) + 4 * noise)
        excess = np.square(error).sum() - 1.3 * error.size * noise**2
        allowed = _STRAY_SHARE * wanted.sum() + 50 * self.noise
        return bool(self.noise < 1 and stray <= allowed and excess <= _RELATIVE_ERROR * np.square(wanted).sum())


def _reduced(shares: np.ndarray, size: int) -> np.ndarray:
    if (factor := math.ceil(max(shares.shape) / size)) == 1:
        return shares.astype(float)
    height, width = (max(round(side / factor), 1) for side in shares.shape)
    return resampled(shares, UNIT_WINDOW, UNIT_WINDOW, (height, width))


def levelled(picture: Given) -> Given | Raster:
    """An image of even, grey paper or ink as one of 0 and 1. Of faint ink, the nearest picture would be none at all."""
    if not isinstance(picture, Raster) or (picture.cover.min() < 0.02 and picture.cover.max() > 0.98):
        return picture
    paper, contrast, _ = _levels(_reduced(picture.cover, _LEVELLING_SIZE))
    return (
        picture
        if (paper, contrast) == (0, 1)
        else Raster(((picture.cover - paper) / contrast).clip(0, 1), picture.window)
    )


def _levels(shares: np.ndarray) -> tuple[float, float, float]:
    """The cover of the paper, how much more the ink has, and the deviation of the noise.

    Pixels are picked by their neighbours alone, so their own values are a fair sample of the noise.
    """
    if min(shares.shape) <= 2 * _RING:
        return 0, 1, 0
    mean, area = ndimage.uniform_filter(shares, _RING), _RING**2
    ring = (mean * area - shares) / (area - 1)
    lightest, darkest = np.quantile(ring, [0.01, 0.998])
    if darkest - lightest < 0.1 or lightest > 0.5:
        return 0, 1, 0
    light, dark = shares[ring <= lightest + 0.02], ring >= darkest - 0.02
    light = shares[ring <= lightest + 0.02 + min(0.6 * light.std(), (darkest - lightest) / 3)]  # a larger sample
    noise = light.std()
    paper = light.mean() if noise >= 0.02 else np.median(light)
    ink = 1 - paper if noise >= 0.02 else 1.0
    # Grey is partial cover, unless the darkest place is an even patch: then that is the colour of the ink.
    unevenness = np.median((ndimage.uniform_filter(shares**2, _RING) - mean**2)[dark])
    if unevenness <= (1.5 * noise + 0.01) ** 2 and ink - shares[dark].mean() > 0.005 + 4 * noise / math.sqrt(
        dark.sum()
    ):
        ink = shares[dark].mean()
    return float(paper), max(float(ink - paper), 0.1), float(noise)
