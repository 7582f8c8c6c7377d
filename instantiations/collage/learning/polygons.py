"""The landscape of examples whose terms are built from polygons."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from instantiations.collage.distances import symmetric_difference
from instantiations.collage.drawing.pixels import cover
from instantiations.collage.learning.forest import Forest, moments_of
from instantiations.collage.learning.frames import Box, Framed, box_of, ellipse_of, turn
from instantiations.collage.learning.landmarks import landmarks
from instantiations.collage.learning.stages import Blur
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import Collage, Maps, Picture, Raster, carry, compose, distinct_parts, inverse

MAX_EDGES = 1 << 13  # of an example that is descended on; a larger one is only judged

_MOST_BLEED = 0.01  # one pixel
_FLOOR = 1e-3
_ROUNDING = 0.02  # pixels by which an edge may be off in any image file
_SAMPLES = 2  # examples on which the distance of that is measured
_MOST_SYMMETRIES = 48


class Polygons(Framed):
    """The coarse stages see a few of the simplest examples, and the fine ones more."""

    def __init__(self, holes: Mapping[str, Maps], targets: Sequence[Target], redraw: Callable[..., Picture]) -> None:
        rng = np.random.default_rng(0)
        shuffled = [targets[n] for n in rng.permutation(len(targets)) if targets[n].picture.edges <= MAX_EDGES]
        simplest = sorted(shuffled, key=lambda target: target.picture.leaves)
        varied = _varied(simplest)
        few, more, most = (
            _chosen(simplest, holes, 12, 800),
            _chosen(varied, holes, 16, 3000),
            _chosen(varied, holes, 64, 50_000),
        )
        places = _places(holes, most, rng)
        arguments = _arguments(holes, most, {maps: box_of(points) for maps, points in places.items()})
        super().__init__(holes, targets, redraw, places, arguments)
        small, self.forest, large = (Forest([t.picture for t in some], self.offsets) for some in (few, more, most))
        grid = functools.partial(_cells, most)
        self.opening = [Blur(self, few, small, grid(4), _FLOOR)]
        self.stages = [Blur(self, few, small, grid(across), _FLOOR) for across in (8, 16)]
        self.stages.append(Blur(self, more, self.forest, grid(32), _FLOOR))
        self.finishing = [Blur(self, most, large, grid(64), 1e-6, bleeds=True)]
        if len({target.shares.shape for target in most}) == 1:
            self.finishing.append(Blur(self, most, large, None, 1e-6, bleeds=True))
            if all(target.distance is symmetric_difference for target in targets):
                self.exact = self.finishing[-1].as_absolute()
        self._samples = few[:_SAMPLES]
        self._fine = Blur(self, most, large, grid(48), 0)
        self.hint = landmarks(self._fine, most)
        self.effort = int(80_000_000 / (500 + len(small.corners) + len(small.parent)) / (1 + len(self.names) / 12))
        self._moments = functools.lru_cache(1)(lambda point: self.forest.moments(self.maps(np.frombuffer(point))))

    def confine(self, parameters: np.ndarray) -> np.ndarray:
        parameters[-1] = min(max(parameters[-1], 0), _MOST_BLEED)
        return parameters

    def missed(self, parameters: np.ndarray) -> Iterable[int]:
        return (target.number for target in self.targets if not self.reaches(target, parameters, 100 * parameters[-1]))

    def settled(self, parameters: np.ndarray, enough: bool, total: float) -> bool:
        """Whether the mean distance is no more than edges would cause that are drawn a little too wide."""
        if not enough:
            return False
        filling, width, caused = self.filling(parameters), _ROUNDING + 100 * parameters[-1], []
        for target in self._samples:
            picture = self.redraw(target, filling)
            widened = Raster(cover(picture, target.window, target.shares.shape, width), target.window)
            caused.append(target.distance(widened, picture))
        return total / self.summed <= 1.5 * float(np.mean(caused))

    def ellipse(self, slot: int, parameters: np.ndarray) -> np.ndarray:
        found = ellipse_of(self._moments(parameters.tobytes())[self.forest.slot == slot].sum(axis=0))
        return self.to_arguments[slot] if found is None else found

    @functools.cached_property
    def symmetries(self) -> list[np.ndarray]:
        """Of each shape, and of its box, which a collage of it may fill."""
        shapes = [part.corners for part in distinct_parts(t.picture for t in self.targets) if not part.parts]
        low, high = np.concatenate(shapes).min(axis=0), np.concatenate(shapes).max(axis=0)
        box = np.array([low, [high[0], low[1]], high, [low[0], high[1]]])
        found = {
            (matrix.round(6) + 0.0).tobytes(): matrix for corners in (*shapes, box) for matrix in _symmetries(corners)
        }
        return list(found.values())[:_MOST_SYMMETRIES]

    def appearance(self, parameters: np.ndarray) -> np.ndarray:
        return self._fine.compare(parameters, derivatives=False)[0]

    def slack(self, parameters: np.ndarray) -> np.ndarray:
        """Those in which a step changes the pictures some three hundred times less than in the stiffest."""
        jacobian = self._fine.compare(parameters)[2][:, :-1].astype(float)
        stiffness, directions = np.linalg.eigh(jacobian.T @ jacobian)
        return np.pad(directions.T[stiffness <= 1e-5 * stiffness.max()], ((0, 0), (0, 1)))


def _symmetries(corners: np.ndarray) -> Iterable[np.ndarray]:
    """Where the shape's ellipse of inertia is a circle, a symmetry is a turn or a mirror that keeps the corners."""
    if (ellipse := ellipse_of(moments_of(corners))) is None:
        return
    points = carry(inverse(ellipse), corners) @ [1, 1j]
    into, onwards = points - np.roll(points, 1), np.roll(points, -1) - points
    points = points[np.abs(np.angle(onwards / into)) > 1e-6]  # a corner in the middle of an edge is none
    points = np.roll(points, -np.abs(points).argmax())
    for mirrored, outline in ((False, points), (True, np.roll(points[::-1], 1).conj())):
        alike = np.flatnonzero(np.abs(np.abs(points) - abs(outline[0])) < 0.01)[not mirrored :]
        for shift in alike[:: len(alike) // 16 + 1]:
            if np.abs(np.roll(points, -shift) - outline * (rotation := points[shift] / outline[0])).max() < 0.01:
                yield compose(
                    ellipse, compose(turn(np.angle(rotation), False) * [1, -1 if mirrored else 1, 1], inverse(ellipse))
                )


def _varied(simplest: Sequence[Target]) -> list[Target]:
    """The depths alternate, since a nested example can settle what flat ones leave open."""
    seen: Counter[int] = Counter()
    ranks = []
    for target in simplest:
        seen[target.picture.depth] += 1
        ranks.append(seen[target.picture.depth])
    return [simplest[number] for number in np.argsort(ranks, kind="stable")]


def uses(picture: Picture) -> set[Maps]:
    return {part.maps for part in distinct_parts([picture]) if isinstance(part, Collage)}


def _chosen(targets: Sequence[Target], holes: Mapping[str, Maps], each: int, edges: int) -> list[Target]:
    """The first targets that show every hole `each` times, or as often as so many `edges` allow."""
    seen: Counter[Maps] = Counter()
    spent: Counter[Maps] = Counter()
    chosen = []
    for target in targets:
        shown, cost = uses(target.picture) & set(holes.values()), target.picture.edges
        if any(not seen[maps] or (seen[maps] < each and spent[maps] + cost <= edges) for maps in shown):
            chosen.append(target)
            seen.update(shown)
            spent.update(dict.fromkeys(shown, cost))
    return chosen


def _places(holes: Mapping[str, Maps], targets: Sequence[Target], rng: np.random.Generator) -> dict[Maps, np.ndarray]:
    """Random points of each hole's results. Where those are never a whole image, the shapes' own place is the guess."""
    shapes = np.concatenate([part.corners for part in distinct_parts(t.picture for t in targets) if not part.parts])
    found: dict[Maps, list[np.ndarray]] = {maps: [] for maps in holes.values()}
    for target in targets:
        if isinstance(target.picture, Collage) and target.picture.maps in found:
            found[target.picture.maps].append(target.places(rng))
    guess = rng.uniform(shapes.min(axis=0), shapes.max(axis=0), (256, 2))
    return {maps: np.concatenate(points) if points else guess for maps, points in found.items()}


def _arguments(holes: Mapping[str, Maps], targets: Sequence[Target], results: Mapping[Maps, Box]) -> list[Box]:
    """The box of all that each unknown map is applied to."""
    square, corners = np.array([[-0.5, -0.5], [0.5, 0.5], [-0.5, 0.5], [0.5, -0.5]]), {}
    given: dict[Maps, list[list[np.ndarray]]] = {maps: [[] for _ in maps.matrices] for maps in holes.values()}
    for part in reversed(distinct_parts(target.picture for target in targets)):
        if not part.parts:
            corners[part] = part.corners
            continue
        if part.maps in given:
            x, y, size = results[part.maps]
            for points, inner in zip(given[part.maps], part.parts, strict=True):
                points.append(corners[inner])
        else:
            pieces = [carry(m, corners[inner]) for m, inner in zip(part.maps.matrices, part.parts, strict=True)]
            x, y, size = box_of(np.concatenate(pieces))
        corners[part] = size * square + [x, y]
    return [box_of(np.concatenate(points)) for lists in given.values() for points in lists]


def _cells(targets: Sequence[Target], across: int) -> tuple[int, int]:
    """A grid with about so many cells across the ink, and two pixels or more to a cell."""
    height, width = np.min([target.shares.shape for target in targets], axis=0).tolist()
    spans = []
    for target in targets[:8]:
        rows, columns = np.nonzero(target.ink())
        spans.append(math.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1) * height * width / target.shares.size))
    pixels = max(1.15 * max(spans) / across, 2)
    return max(round(height / pixels), 2), max(round(width / pixels), 2)
