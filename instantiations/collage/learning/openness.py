"""Which maps the examples leave open, and the plainest choice among those that draw the same pictures."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from algebra.typing import JsonObject
from instantiations.collage.pictures import compose

if TYPE_CHECKING:
    from instantiations.collage.learning.frames import Framed

_VISIBLE = 0.2


def plainest(framed: Framed, parameters: np.ndarray) -> np.ndarray:
    """The same pictures by maps that mirror and turn as little as they can."""
    looks_the_same = _comparer(framed, parameters)
    for slot, matrix in enumerate(framed.maps(parameters)):
        plainer = [other for other in _variants(framed, matrix) if _plainness(other) > _plainness(matrix)]
        changed = (framed.with_map(slot, other, parameters) for other in sorted(plainer, key=_plainness, reverse=True))
        parameters = next(filter(looks_the_same, changed), parameters)
    return parameters


def left_open(framed: Framed, parameters: np.ndarray) -> list[JsonObject]:
    """An entry for each operator and kind of freedom, with the numbers of its maps, counted from 1."""
    looks_the_same = _comparer(framed, parameters)
    weights = np.square(framed.slack(parameters)[:, :-1]).reshape(-1, len(framed.names), 6).sum(axis=(0, 2))
    free = np.flatnonzero(weights > 0.05).tolist()
    symmetric = [
        slot
        for slot, matrix in enumerate(framed.maps(parameters))
        if any(looks_the_same(framed.with_map(slot, other, parameters)) for other in _variants(framed, matrix))
    ]
    classes, maps = list(range(len(framed.names))), framed.maps(parameters)
    for a, b in framed.pairs():
        swapped = framed.with_map(a, maps[b], framed.with_map(b, maps[a], parameters))
        if classes[b] == b and looks_the_same(swapped) and not np.allclose(maps[a], maps[b], atol=1e-3):
            classes[b] = classes[a]
    groups = [("symmetry", [slot for slot in symmetric if slot not in free]), ("free", free)]
    groups += [("order", np.flatnonzero(np.array(classes) == c).tolist()) for c in set(classes) if classes.count(c) > 1]
    entries = [
        _entry(name, [framed.names[slot][1] for slot in slots if framed.names[slot][0] == name], why)
        for name in framed.holes
        for why, slots in groups
    ]
    entries += [_entry(name, list(range(len(maps))), "unused") for name, maps in framed.unused.items()]
    return [entry for entry in entries if entry["maps"]]


def _variants(framed: Framed, matrix: np.ndarray) -> list[np.ndarray]:
    return [compose(matrix, symmetry) for symmetry in framed.symmetries]


def _comparer(framed: Framed, parameters: np.ndarray) -> Callable[[np.ndarray], bool]:
    drawn = framed.appearance(parameters)
    return lambda other: bool(np.abs(framed.appearance(other) - drawn).max() < _VISIBLE)


def _entry(name: str, places: list[int], why: str) -> JsonObject:
    return {"operator": name, "maps": [place + 1 for place in places], "why": why}


def _plainness(matrix: np.ndarray) -> tuple[bool, float]:
    """No mirror comes first, and then the least turn and shear."""
    linear = matrix[:, :2]
    return bool(np.linalg.det(linear) > 0), float(linear.trace() / (np.linalg.norm(linear) or 1))
