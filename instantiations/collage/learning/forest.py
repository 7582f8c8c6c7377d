"""Examples written out as trees in arrays, so that one compiled pass places every leaf and differentiates it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from instantiations.collage.drawing.outline import kernel
from instantiations.collage.pictures import Collage, Maps, Picture, Polygon


class Forest:
    """Node n stands under `parent[n]`, by the map `slot[n]`. A root has the parent -1, and its slot is its view.

    The first slots are the unknown maps: `offsets` says where those of each hole begin. The others are in `known`.
    """

    def __init__(self, pictures: Sequence[Picture], offsets: Mapping[Maps, int]) -> None:
        self.unknown = sum(map(len, offsets))
        places, known = dict(offsets), [np.zeros((len(pictures), 2, 3))]
        nodes: list[tuple[int, int, int]] = []
        leaves: list[tuple[int, Polygon]] = []
        groups = [0]
        for number, picture in enumerate(pictures):
            stack = [(picture, -1, self.unknown + number, 0)]
            while stack:
                part, parent, slot, depth = stack.pop()
                if isinstance(part, Collage):
                    if part.maps not in places:
                        places[part.maps] = self.unknown + sum(map(len, known))
                        known.append(part.maps.matrices)
                    first = places[part.maps]
                    stack += [(inner, len(nodes), first + n, depth + 1) for n, inner in enumerate(part.parts)]
                else:
                    assert isinstance(part, Polygon)
                    leaves.append((len(nodes), part))
                nodes.append((parent, slot, depth))
            groups.append(len(leaves))
        self.parent, self.slot, depths = np.array(nodes).T.copy()
        self.known, self.groups = np.concatenate(known), np.array(groups)
        self.leaf, self.shapes = np.array([node for node, _ in leaves]), [shape for _, shape in leaves]
        self.first = np.cumsum([0, *(len(shape.corners) for _, shape in leaves)])
        self.corners = np.concatenate([shape.corners for _, shape in leaves])
        order = np.argsort(-depths, kind="stable")
        self._levels = np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)[:-1]
        moments = {shape: moments_of(shape.corners) for shape in set(self.shapes)}
        self._leaf_moments = np.zeros((len(nodes), 3, 3))
        self._leaf_moments[self.leaf] = [moments[shape] for _, shape in leaves]

    def moments(self, maps: np.ndarray) -> np.ndarray:
        """The integral of (x, y, 1) times itself over the picture at each node, in which overlaps count twice."""
        table = np.zeros((self.unknown + len(self.known), 3, 3))
        table[:, :2], table[:, 2, 2] = np.concatenate([maps, self.known]), 1
        found, sizes = self._leaf_moments.copy(), np.abs(np.linalg.det(table))[:, None, None]
        for nodes in self._levels:
            matrices = table[self.slot[nodes]]
            np.add.at(
                found, self.parent[nodes], sizes[self.slot[nodes]] * matrices @ found[nodes] @ matrices.swapaxes(1, 2)
            )
        return found


def moments_of(corners: np.ndarray) -> np.ndarray:
    points = np.c_[corners, np.ones(len(corners))]
    fan = np.stack([np.broadcast_to(points[0], points[2:].shape), points[1:-1], points[2:]], axis=1)
    sums = fan.sum(axis=1)
    each = fan.swapaxes(1, 2) @ fan + sums[:, :, None] * sums[:, None]
    total = np.tensordot(np.linalg.det(fan), each, 1) / 24
    return total * np.sign(total[2, 2])


@kernel
def place(
    table: np.ndarray,
    parent: np.ndarray,
    slot: np.ndarray,
    leaf: np.ndarray,
    first: np.ndarray,
    corners: np.ndarray,
    frames: np.ndarray,
    world: np.ndarray,
    points: np.ndarray,
    speeds: np.ndarray,
) -> None:
    """Fill `world` with the map from each node to its image, `points` with the corners there, and `speeds`, which is
    zero, as `integrate` reads it. The parameters of unknown map m are measured in `frames[m]`: see `Framed`."""
    for n in range(len(parent)):
        up, entry = parent[n], slot[n]
        for i in range(2):
            for j in range(3):
                if up < 0:
                    world[n, i, j] = table[entry, i, j]
                else:
                    shift = world[up, i, 2] if j == 2 else 0.0
                    world[n, i, j] = world[up, i, 0] * table[entry, 0, j] + world[up, i, 1] * table[entry, 1, j] + shift
    for polygon in range(len(leaf)):
        n, begin, end = leaf[polygon], first[polygon], first[polygon + 1]
        for v in range(begin, end):
            for i in range(2):
                points[v, i] = world[n, i, 0] * corners[v, 0] + world[n, i, 1] * corners[v, 1] + world[n, i, 2]
        for v in range(begin, end):
            before, after = v - 1 if v > begin else end - 1, v + 1 if v + 1 < end else begin
            n, x, y = leaf[polygon], corners[v, 0], corners[v, 1]
            while parent[n] >= 0:
                up, entry = parent[n], slot[n]
                if entry < len(frames):
                    size, p = frames[entry, 0], 6 * entry
                    u, w = (x - frames[entry, 1]) / frames[entry, 3], (y - frames[entry, 2]) / frames[entry, 3]
                    for side in range(2):  # the corner starts one edge and ends another
                        edge, tip = (v, after) if side == 0 else (before, v)
                        normal_x, normal_y = points[tip, 1] - points[edge, 1], points[edge, 0] - points[tip, 0]
                        for i in range(2):
                            push = size * (normal_x * world[up, 0, i] + normal_y * world[up, 1, i])
                            speeds[edge, side, p + 3 * i] += push * u
                            speeds[edge, side, p + 3 * i + 1] += push * w
                            speeds[edge, side, p + 3 * i + 2] += push
                n, moved = up, table[entry, 0, 0] * x + table[entry, 0, 1] * y + table[entry, 0, 2]
                x, y = moved, table[entry, 1, 0] * x + table[entry, 1, 1] * y + table[entry, 1, 2]
