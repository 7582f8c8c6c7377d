"""Bags from a pandas data frame."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from algebra import InputError
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.data.image_table import LABEL, bags_in_text


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "to_csv")


def has_bags(frame: Any) -> bool:
    """Whether the frame holds bags. If not, each row is one instance with a column for each feature."""
    return _named(frame, "bag") is not None or not _are_numbers(frame)


def bags_in_frame(
    frame: Any, label: str | int | None, images: Sequence[str | int] | None, labelled: bool = True
) -> Bags:
    """A row is an instance, with its `bag`, that bag's label and its features; or it is a bag.

    The cells of a bag are arrays, or paths of images relative to the working directory. `images` chooses the columns
    of the instances or features; by default they are all the others.
    """
    names = list(frame.columns)
    place = [_place(names, label)] if label is not None else LABEL.places(list(map(str, names)))
    target, key = names[place[0]] if len(place) == 1 else None, _named(frame, "bag")
    columns = [names[_place(names, name)] for name in images or ()] or [n for n in names if n not in (target, key)]
    if any(isinstance(cell, str | Path) for row in frame[columns].head(1).to_numpy() for cell in row):
        return bags_in_text(Path("frame"), frame.to_csv(index=False), label, images)
    if target is None and labelled:
        raise InputError("name the column of the bags' labels with label=")
    labels = [0] * len(frame) if target is None else frame[target].tolist()
    if not _are_numbers(frame[columns]):
        return Bags.of_lists([[cell for cell in row if np.ndim(cell)] for row in frame[columns].to_numpy()], labels)
    if key is None:
        raise InputError("a frame of features has an instance in each row, and needs a column `bag` that groups them")
    members: dict[Any, list[int]] = {}
    for row, name in enumerate(frame[key].tolist()):
        if name != name or name is None:
            raise InputError(f"row {row} of the frame belongs to no bag")
        members.setdefault(name, []).append(row)
    for name, rows in members.items():
        if any(np.any(labels[row] != labels[rows[0]]) for row in rows[1:]):
            raise InputError(f"the rows of bag {name!r} have different labels; each must have the label of the bag")
    features = frame[columns].to_numpy(float)
    bags, firsts = [features[rows] for rows in members.values()], [labels[rows[0]] for rows in members.values()]
    return Bags.of_lists(bags, firsts, places=[f"bag {name!r}" for name in members])


def _are_numbers(frame: Any) -> bool:
    return all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)


def _named(frame: Any, name: str) -> Any:
    return next((column for column in frame.columns if str(column).lower() == name), None)


def _place(names: list[Any], chosen: str | int) -> int:
    if chosen in names:
        return names.index(chosen)
    if isinstance(chosen, int) and 1 <= chosen <= len(names):
        return chosen - 1
    raise InputError(f"the frame has no column {chosen!r}; it has {', '.join(map(str, names[:12]))}")
