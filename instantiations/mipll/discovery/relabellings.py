"""What the bags leave open about the meaning of the labels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from algebra import Algebra, Budget, Doubt, LimitError, Sort, Var, laws
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.layer import over_labels
from instantiations.mipll.operators import Operator, with_arity

_LISTED = 720  # relabellings; with more, they are counted only
_LONGEST, _MOST_CLASSES = 32, 128  # past either, working it out could take longer than training
_LEAST_SECONDS = 0.5  # even if training has spent the budget
_SUBSETS = 100_000
_TUPLES = 10_000  # of labels, with a classifier for each position


def open_relabellings(
    bags: Bags, operator: Operator, classes: int, rivals: Iterable[tuple[int, ...]] = (), budget: Budget | None = None
) -> dict[str, Any]:
    """`count` maps of the labels change no bag's label and no anchor; the identity is one. None if not worked out.

    `maps` lists the others, each as the image of 0, 1, ... One labelled instance of each class in `settled_by` would
    leave only the identity, and no fewer would. `rivals` are further maps, which would do under another operator.
    """
    maps = None
    for size, _ in bags.by_size():
        if size > _LONGEST or classes > _MOST_CLASSES:
            return _unknown()
        try:
            found = laws.relabellings(*over_labels(operator, size, classes), seconds=_seconds(budget))
        except LimitError:
            return _unknown()
        if found.count > _LISTED:
            continue
        of_size = {tuple(h.values()) for h in found}
        maps = of_size if maps is None else maps & of_size
        if len(maps) == 1:
            break
    return _unknown() if maps is None else _not_anchored(maps.union(rivals), bags.anchor_y)


def open_by_position(bags: Bags, operator: Operator, classes: int, budget: Budget | None = None) -> dict[str, Any]:
    """The same when each position has a classifier, and so a map.

    Each of `maps` has a list for each position, and `settled_by` has pairs of a position and a class.
    """
    sizes, width = [size for size, _ in bags.by_size()], int(bags.lengths.max())
    if classes**width > _TUPLES:
        return _unknown()
    # One sort holds the labels of all positions, and a label at another position than its own has no result.
    Placed, Value, algebra = Sort("Placed", range(width * classes)), Sort("Value"), Algebra()
    functions = {size: with_arity(operator, size) for size in sizes}

    def results(*placed: int) -> tuple[Any, ...] | None:
        positions, labels = zip(*(divmod(number, classes) for number in placed), strict=True)
        return tuple(functions[n](*labels[:n]) for n in sizes) if positions == tuple(range(width)) else None

    term = algebra.define("results", [Placed] * width, Value, results)(*(Var(f"y{p}", Placed) for p in range(width)))
    seen = list(itertools.product(*(range(p * classes, (p + 1) * classes) for p in range(width))))
    try:
        found = laws.relabellings(algebra, term, seen=seen, seconds=_seconds(budget))
    except LimitError:
        found = None
    if found is None or found.count > _LISTED:
        return _unknown()
    flat = _not_anchored({tuple(h.values()) for h in found}, bags.anchor_position * classes + bags.anchor_y)
    maps = (np.array(flat["maps"], int).reshape(-1, width, classes) % classes).tolist()
    return {**flat, "maps": maps, "settled_by": [list(divmod(number, classes)) for number in flat["settled_by"]]}


def open_under_a_table(anchored: Sequence[int], classes: int) -> dict[str, Any]:
    """A free table fits any order of the classes that have no anchor."""
    free = np.setdiff1d(np.arange(classes), anchored).tolist()
    count, maps = math.factorial(len(free)), None
    if count <= _LISTED:
        others = (dict(zip(free, order, strict=True)) for order in list(itertools.permutations(free))[1:])
        maps = [[h.get(label, label) for label in range(classes)] for h in others]
    return {"count": count, "maps": maps, "settled_by": free[:-1]}


def doubt_about(left_open: dict[str, Any]) -> Doubt | None:
    """The doubt "relabelling", if more than the identity is left open."""
    count, maps, settled_by = left_open["count"], left_open["maps"], left_open["settled_by"]
    if not count or count == 1:
        return None
    finding = f"{count:,} readings of the labels explain these bags equally well"
    if maps and isinstance(maps[0][0], int):
        moved = (f"{label} as {image}" for label, image in enumerate(maps[0]) if label != image)
        finding += f", so the model may read {', '.join(moved)}"
    kind = "class" if isinstance(settled_by[0], int) else "[position, class]"
    return Doubt("relabelling", finding, f"label one instance (anchor_x, anchor_y) of each {kind} in {settled_by}")


def _seconds(budget: Budget | None) -> float:
    return (budget or Budget()).at_least(_LEAST_SECONDS).seconds_left or _LEAST_SECONDS


def _unknown() -> dict[str, Any]:
    return dict.fromkeys(("count", "maps", "settled_by"))


def _not_anchored(maps: set[tuple[int, ...]], anchored: np.ndarray) -> dict[str, Any]:
    table = np.array(sorted(maps))
    moves = table != np.arange(table.shape[1])
    still_open = moves.any(axis=1) & ~moves[:, anchored].any(axis=1)
    return {
        "count": int(still_open.sum()) + 1,
        "maps": table[still_open].tolist(),
        "settled_by": _fewest(moves[still_open]),
    }


def _fewest(moves: np.ndarray) -> list[int]:
    """The smallest set of classes of which each map moves one; all moved classes, if that search is too long."""
    moved = np.flatnonzero(moves.any(axis=0)).tolist()
    subsets = (list(subset) for size in range(len(moved)) for subset in itertools.combinations(moved, size))
    return next((subset for subset in itertools.islice(subsets, _SUBSETS) if moves[:, subset].any(axis=1).all()), moved)
