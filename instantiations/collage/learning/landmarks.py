"""Where each leaf of a nested term lies, read from how the pictures vary with that leaf's shape.

A path is the sequence of maps above a leaf. Where the cover is a function of the shape at one path, that leaf is there.
Maps that carry every leaf to its place are usually a start in the right valley.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from instantiations.collage.drawing.pixels import cover, frame_of
from instantiations.collage.learning.stages import Blur
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import Picture, carry, inverse, view

_MOST_PATHS = 256
_LEAST_EXAMPLES = 8
_OUTLIER = 0.1  # of the picture's size


class Landmarks:
    """Residuals: for each located path, where the maps put its leaf less where it was seen."""

    def __init__(
        self, stage: Blur, paths: list[tuple[int, ...]], rows: list[tuple[np.ndarray, np.ndarray, float]]
    ) -> None:
        self.framed, self.table = stage.framed, np.concatenate([stage.table, np.eye(2, 3)[None]])
        depth = max(map(len, paths))
        self.steps = np.array([[*path, *[-1] * (depth - len(path))] for path in paths]).T
        self.sources, self.places, self.weights = map(np.array, zip(*rows, strict=True))

    def __call__(self, parameters: np.ndarray) -> np.ndarray:
        self.table[: len(self.framed.names)], points = self.framed.maps(parameters), self.sources[:, None]
        for slots in self.steps:
            points = carry(self.table[slots], points)
        errors = (points[:, 0] - self.places) / self.framed.frames[:, 0].max()
        return errors * (self.weights / (1 + np.square(errors / _OUTLIER).sum(axis=1)) ** 0.25)[:, None]


def landmarks(stage: Blur, targets: Sequence[Target]) -> Landmarks | None:
    """None if nothing is nested, since the search needs no help then, or if too little varies."""
    forest, count = stage.forest, len(targets)
    if count < _LEAST_EXAMPLES or len({target.window for target in targets}) > 1:
        return None
    shapes_at: dict[tuple[int, ...], list[Picture | None]] = defaultdict(lambda: [None] * count)
    above: list[tuple[int, ...]] = []  # innermost map first
    for parent, slot in zip(forest.parent.tolist(), forest.slot.tolist(), strict=True):
        above.append((slot, *above[parent][:_MOST_PATHS]) if parent >= 0 else ())
    for number, node, shape in zip(
        np.repeat(range(count), np.diff(forest.groups)), forest.leaf, forest.shapes, strict=True
    ):
        shapes_at[above[node]][number] = shape
    if not any(sum(slot < forest.unknown for slot in path) > 1 for path in shapes_at):
        return None
    _, height, width = stage.wanted.shape
    corners = carry(inverse(view(targets[0].window, (height - 1, width - 2))), _grid(height, width))
    frame = frame_of(*dict.fromkeys(forest.shapes))
    pixels = carry(inverse(view(frame, (32, 32))), _grid(32, 32) + 0.5)
    drawn: dict[Picture | None, np.ndarray] = {None: np.zeros(32 * 32)}
    drawn |= {shape: cover(shape, frame, (32, 32)).ravel() for shape in set(forest.shapes)}
    varying = (stage.wanted - stage.wanted.mean(axis=0)).reshape(count, -1)
    total, paths, rows = np.square(varying).sum(axis=0), [], []
    for path in sorted(shapes_at, key=len)[:_MOST_PATHS]:
        shapes = shapes_at[path]
        members = np.array([[leaf_shape is kind for leaf_shape in shapes] for kind in dict.fromkeys(shapes)], float)
        spread = np.var([drawn[shape] for shape in shapes], axis=0)
        if not path or not 1 < len(members) <= count / 2 or not spread.any():
            continue
        explained = (np.square(members @ varying) / members.sum(axis=1)[:, None]).sum(axis=0)
        share = explained / (total + 0.05 * total.max() + 1e-12)
        if share.max() > 0.5:
            weights = explained * (share > 0.75 * share.max())
            paths.append(path)
            rows.append((spread @ pixels / spread.sum(), weights @ corners / weights.sum(), share.max() ** 3))
    return Landmarks(stage, paths, rows) if paths else None


def _grid(height: int, width: int) -> np.ndarray:
    return np.mgrid[:height, :width].reshape(2, -1)[::-1].T.astype(float)
