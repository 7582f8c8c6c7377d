"""What the bags leave open about the meaning of the labels, worked out before any training."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from algebra import LimitError, laws
from instantiations.mipll.bags import Bags
from instantiations.mipll.layer import over_labels
from instantiations.mipll.operators import Operator

_LISTED = 720  # relabellings; with more, they are counted only
_LONGEST, _MOST_CLASSES = 32, 128  # past either, working it out could take longer than training
_SUBSETS = 100_000


def open_relabellings(bags: Bags, operator: Operator, classes: int) -> dict[str, Any]:
    """`count` maps of the labels change no bag's label and no anchor; the identity is one. None if not worked out.

    `maps` lists the others, each as the image of 0, 1, ... One labelled instance of each class in `settled_by` would
    leave only the identity, and no fewer would.
    """
    unknown = {"count": None, "maps": None, "settled_by": None}
    maps = None
    for size, _ in bags.by_size():
        if size > _LONGEST or classes > _MOST_CLASSES:
            return unknown
        try:
            found = laws.relabellings(*over_labels(operator, size, classes))
        except LimitError:
            return unknown
        if found.count > _LISTED:
            continue
        own = {tuple(h.values()) for h in found}
        maps = own if maps is None else maps & own
        if len(maps) == 1:
            break
    if maps is None:
        return unknown
    table = np.array(sorted(maps))
    moves = table != np.arange(classes)
    still_open = moves.any(axis=1) & ~moves[:, bags.anchor_y].any(axis=1)
    return {
        "count": int(still_open.sum()) + 1,
        "maps": table[still_open].tolist(),
        "settled_by": _fewest(moves[still_open]),
    }


def _fewest(moves: np.ndarray) -> list[int]:
    """The smallest set of classes of which each map moves one; all moved classes, if that search is too long."""
    moved = np.flatnonzero(moves.any(axis=0)).tolist()
    subsets = (list(subset) for size in range(len(moved)) for subset in itertools.combinations(moved, size))
    return next((own for own in itertools.islice(subsets, _SUBSETS) if moves[:, own].any(axis=1).all()), moved)
