"""What the landscapes of collages share: their parameters, random starts and moves."""

from __future__ import annotations

import functools
import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from algebra import Landscape, LimitError
from algebra.typing import Filling, JsonObject
from instantiations.collage.drawing.pixels import cover
from instantiations.collage.learning import openness
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import Maps, Picture, compose, inverse, matrices_of

Box = tuple[float, float, float]  # the centre and the longer side


def box_of(points: np.ndarray) -> Box:
    low, high = points.min(axis=0), points.max(axis=0)
    x, y = (low + high) / 2
    return x, y, (high - low).max() or 1.0


def turn(angle: float, mirrored: bool) -> np.ndarray:
    cos, sin, side = math.cos(angle), math.sin(angle), -1 if mirrored else 1
    return np.array([[side * cos, -sin, 0], [side * sin, cos, 0]])


def ellipse_of(moments: np.ndarray) -> np.ndarray | None:
    """The map from the unit circle to the ellipse of inertia, given the integral of (x, y, 1) times itself."""
    with np.errstate(all="ignore"):
        centre = moments[:2, 2] / moments[2, 2]
        spread = moments[:2, :2] / moments[2, 2] - np.outer(centre, centre)
        usable = np.isfinite(spread).all() and spread[0, 0] > 0 and np.linalg.det(spread) > 1e-6 * spread.trace() ** 2
    return np.c_[np.linalg.cholesky(spread), centre] if usable else None


class Framed(Landscape):
    """Six parameters a map, which take the box of its argument to the box of its result as if both were unit squares.

    So they do not depend on the user's units. One more, the last, belongs to the way in which the images were drawn.
    A map's number among all unknown ones is its slot. `places` are random points of each hole's results, and
    `redraw` gives the picture of a target under a filling.
    """

    turns = 6  # tried for each map in a sweep, and as many with a mirror
    ordered = True  # whether the order of an operator's maps can matter

    def __init__(
        self,
        holes: Mapping[str, Maps],
        targets: Sequence[Target],
        redraw: Callable[..., Picture],
        places: Mapping[Maps, np.ndarray],
        arguments: Sequence[Box],
    ) -> None:
        self.holes, self.targets, self.redraw, self.places = holes, targets, redraw, places
        self.unused: dict[str, Maps] = {}
        self.summed = 1  # how many times the mean distance the task's total is
        self._enough = np.zeros(0)  # the last parameters that reached every picture
        self.near: Mapping[str, Maps] | None = None  # maps that are only to be improved
        self.offsets = dict(zip(holes.values(), np.cumsum([0, *map(len, holes.values())]).tolist(), strict=False))
        self.names = [(name, number) for name, maps in holes.items() for number in range(len(maps))]
        self.unscored = np.arange(6 * len(self.names) + 1) == 6 * len(self.names)
        results = [box_of(places[holes[name]]) for name, _ in self.names]
        self.frames = np.c_[np.array(results)[:, 2], arguments]
        self.to_arguments, self.to_results = _from_unit(arguments), _from_unit(results)
        self.from_arguments, self.from_results = inverse(self.to_arguments), inverse(self.to_results)
        # The maps are linear in the parameters, so one product converts them.
        self._origin = compose(self.to_results, np.zeros((2, 3)))
        images = compose(self.to_results, compose(np.eye(6).reshape(6, 1, 2, 3), self.from_arguments)) - self._origin
        self._basis = images.reshape(6, -1, 6).transpose(1, 0, 2).copy()

    def maps(self, parameters: np.ndarray) -> np.ndarray:
        return (parameters[:-1].reshape(-1, 1, 6) @ self._basis).reshape(-1, 2, 3) + self._origin

    def filling(self, parameters: np.ndarray) -> Filling:
        maps = self.maps(parameters)
        learned = {name: Maps(maps[self.offsets[hole] :][: len(hole)]) for name, hole in self.holes.items()}
        return {**learned, **self.unused}

    def snapshot(self, parameters: np.ndarray) -> JsonObject:
        return {"maps": {name: matrices_of(maps).tolist() for name, maps in self.filling(parameters).items()}}

    def start(self, rng: np.random.Generator) -> np.ndarray:
        if self.near:
            maps = np.concatenate([self.near[name].matrices for name in self.holes])
            return np.append(compose(self.from_results, compose(maps, self.to_arguments)), 0.0)
        return np.append([self._random_map(slot, rng) for slot in range(len(self.names))], 0.0)

    def moves(self, rng: np.random.Generator) -> Iterable[Callable[[np.ndarray], np.ndarray]]:
        """Turn or mirror one map, put it somewhere else, or swap two."""
        moves: list[Callable[[np.ndarray], np.ndarray]] = []
        if self.near:
            return moves
        for slot in range(len(self.names)):
            for mirrored, step in itertools.product((False, True), range(self.turns)):
                angle = (step + rng.uniform(-0.5, 0.5)) * 2 * math.pi / self.turns
                if mirrored or step:
                    moves.append(functools.partial(self._turned, slot, turn(angle, mirrored)))
            moves += [functools.partial(self._replaced, slot, rng)] * 4
        moves += [functools.partial(self.swapped, pair) for pair in self.pairs() if self.ordered]
        return [moves[number] for number in rng.permutation(len(moves))]

    def enough(self, parameters: np.ndarray) -> bool:
        if next(iter(self.missed(parameters)), None) is not None:
            return False
        self._enough = parameters.copy()
        return True

    def plainest(self, parameters: np.ndarray) -> np.ndarray:
        return openness.plainest(self, parameters)

    def notes(self, parameters: np.ndarray) -> JsonObject:
        missed = [] if np.array_equal(parameters, self._enough) else list(self.missed(parameters))
        return {"reached": not missed, "missed": missed, "open": openness.left_open(self, parameters)}

    @abstractmethod
    def missed(self, parameters: np.ndarray) -> Iterable[int]:
        """The numbers of the examples whose pictures are not reached."""

    @abstractmethod
    def ellipse(self, slot: int, parameters: np.ndarray) -> np.ndarray:
        """The map from the unit circle to the mean ellipse of inertia of a map's arguments."""

    @property
    @abstractmethod
    def symmetries(self) -> list[np.ndarray]:
        """The affine maps, other than the identity, that leave some leaf as it is."""

    @abstractmethod
    def appearance(self, parameters: np.ndarray) -> np.ndarray:
        """The examples' pictures, blurred so that a difference of 0.2 is the least that counts."""

    def slack(self, parameters: np.ndarray) -> np.ndarray:
        """Directions `[n, parameters]` in which a small change leaves every picture as it is."""
        return np.zeros((0, len(parameters)))

    def reaches(self, target: Target, parameters: np.ndarray, bleed: float = 0.0) -> bool:
        picture = self.redraw(target, self.filling(parameters))
        try:
            return target.is_reached_by(cover(picture, target.window, target.shares.shape, bleed))
        except LimitError:  # wrong maps can make a large term impossible to draw
            return False

    def pairs(self) -> list[tuple[int, int]]:
        slots = range(len(self.names))
        return [(a, b) for a, b in itertools.combinations(slots, 2) if self.names[a][0] == self.names[b][0]]

    def swapped(self, pair: tuple[int, int], parameters: np.ndarray) -> np.ndarray:
        """The pieces of two maps change places."""
        swapped = parameters.copy()
        swapped[:-1].reshape(-1, 6)[list(pair)] = parameters[:-1].reshape(-1, 6)[list(pair[::-1])]
        return swapped

    def with_map(self, slot: int, matrix: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        changed = parameters.copy()
        changed[6 * slot :][:6] = compose(self.from_results[slot], compose(matrix, self.to_arguments[slot])).ravel()
        return changed

    def _turned(self, slot: int, rotation: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """The piece keeps its place and its spread, so the coarse shape of every picture stays."""
        ellipse = self.ellipse(slot, parameters)
        inner = compose(ellipse, compose(rotation, inverse(ellipse)))
        return self.with_map(slot, compose(self.maps(parameters)[slot], inner), parameters)

    def _replaced(self, slot: int, rng: np.random.Generator, parameters: np.ndarray) -> np.ndarray:
        return np.concatenate([parameters[: 6 * slot], self._random_map(slot, rng).ravel(), parameters[6 * slot + 6 :]])

    def _random_map(self, slot: int, rng: np.random.Generator) -> np.ndarray:
        """A turned copy, of about its share of the result's size, at one of the places."""
        maps = self.holes[self.names[slot][0]]
        matrix = turn(rng.uniform(0, 2 * math.pi), rng.random() < 0.5) * rng.uniform(0.6, 1.0) / math.sqrt(len(maps))
        matrix[:, 2] = self.from_results[slot] @ [*self.places[maps][rng.integers(len(self.places[maps]))], 1]
        return matrix


def _from_unit(boxes: Sequence[Box]) -> np.ndarray:
    return np.array([[[size, 0, x], [0, size, y]] for x, y, size in boxes], float)
