"""Bags from a pandas data frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np

from algebra import InputError
from algebra.typing import Value
from instantiations.common.text import listing
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.data.image_table import LABEL, bags_in_text, is_image

if TYPE_CHECKING:
    from pandas import DataFrame

Column: TypeAlias = str | int  # a name, or a number from 1


def is_frame(data: object) -> TypeGuard[DataFrame]:
    return hasattr(data, "columns") and hasattr(data, "to_csv")


def inputs_in_frame(
    frame: DataFrame, label: Column | None, images: Sequence[Column] | None, fitted: Sequence[str] | None
) -> Bags | np.ndarray:
    """Bags that may lack their labels. Without a column `bag`, each row of a frame of numbers is one instance."""
    images = images or columns_like(frame, fitted)
    chosen = _columns(frame, images) or list(frame.columns)
    if _named(frame, "bag") is None and _are_numbers(frame[chosen]):
        return frame[chosen].to_numpy(float)
    return bags_in_frame(frame, label, images, labelled=False)


def columns_like(frame: DataFrame, fitted: Sequence[str] | None) -> list[Column] | None:
    """The frame's columns in the order of the `fitted` ones. Features must all be there; instances may be renamed."""
    names = {str(name): name for name in frame.columns}
    if not (lacking := [name for name in fitted or () if name not in names]):
        return None if fitted is None else [names[name] for name in fitted]
    if any(np.ndim(cell) or _is_path(cell) for row in frame.head(1).to_numpy(object) for cell in row):
        return None
    raise InputError(f"the frame lacks the columns {listing(lacking)}, which the training bags have")


def bags_in_frame(
    frame: DataFrame, label: Column | None, images: Sequence[Column] | None, labelled: bool = True
) -> Bags:
    """A row is an instance, with its `bag`, that bag's label and its features; or it is a bag.

    The cells of a bag are arrays, or paths of images relative to the working directory. `images` chooses the columns
    of the instances or features; by default they are all the others.
    """
    names = list(frame.columns)
    targets = _columns(frame, [label]) if label is not None else [names[n] for n in LABEL.places(list(map(str, names)))]
    target, key = targets[0] if len(targets) == 1 else None, _named(frame, "bag")
    columns = _columns(frame, images) or [name for name in names if name not in (target, key)]
    first = {name: cell for name in columns for cell in frame[name].head(1)}
    if any(map(_is_path, first.values())):
        return bags_in_text(Path("frame"), frame.to_csv(index=False), label, images)
    if target is None and labelled:
        raise InputError("name the column of the bags' labels with label=")
    labels = frame[target].tolist() if labelled else [0] * len(frame)
    if any(map(np.ndim, first.values())):
        bags = Bags.of_lists(instances_by_row(frame[columns]), labels)
    elif others := [str(name) for name in columns if not _are_numbers(frame[[name]])]:
        raise InputError(f"the columns {listing(others)} hold no numbers; drop them, or list the features with images=")
    elif key is None:
        raise InputError("a frame of features has an instance in each row, and needs a column `bag` that groups them")
    else:
        bags = _grouped(frame[columns].to_numpy(float), frame[key], labels)
    bags.columns = list(map(str, columns))
    return bags


def instances_by_row(frame: DataFrame) -> list[list[np.ndarray]]:
    """The cells of each row that hold an array."""
    return [[cell for cell in row if np.ndim(cell)] for row in frame.to_numpy()]


def _grouped(features: np.ndarray, keys: DataFrame, labels: Sequence[Value]) -> Bags:
    if len(stray := np.flatnonzero(keys.isna())):
        raise InputError(f"row {stray[0]} of the frame belongs to no bag")
    members: dict[Hashable, list[int]] = {}
    for row, name in enumerate(keys.tolist()):
        members.setdefault(name, []).append(row)
    for name, rows in members.items():
        if not all(np.array_equal(labels[row], labels[rows[0]]) for row in rows[1:]):
            raise InputError(f"the rows of bag {name!r} have different labels; each must have the label of the bag")
    bags, firsts = [features[rows] for rows in members.values()], [labels[rows[0]] for rows in members.values()]
    return Bags.of_lists(bags, firsts, places=[f"bag {name!r}" for name in members])


def _is_path(cell: object) -> bool:
    return isinstance(cell, str | Path) and is_image(str(cell))


def _are_numbers(frame: DataFrame) -> bool:
    return all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)


def _named(frame: DataFrame, name: str) -> Column | None:
    return next((column for column in frame.columns if str(column).lower() == name), None)


def _columns(frame: DataFrame, chosen: Sequence[Column] | None) -> list[Column]:
    names = list(frame.columns)
    for column in chosen or ():
        if column not in names and not (isinstance(column, int) and 1 <= column <= len(names)):
            raise InputError(f"the frame has no column {column!r}; it has {', '.join(map(str, names[:12]))}")
    return [column if column in names else names[int(column) - 1] for column in chosen or ()]
