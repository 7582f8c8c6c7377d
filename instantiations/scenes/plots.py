"""A scene with the variables of a description marked on it."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from algebra import InputError, LimitError
from instantiations.common.text import printable
from instantiations.scenes.descriptions import checked_positions, checked_rows

if TYPE_CHECKING:
    from PIL.Image import Image

    from instantiations.scenes.model import Grounding

MAX_DRAWN = 1000  # objects, without a picture
_MARKS = ("#d81b60", "#00796b", "#5e35b1", "#e65100", "#1565c0", "#4e342e")


def plot_grounding(
    grounding: Grounding,
    objects: ArrayLike,
    positions: ArrayLike | None = None,
    *,
    picture: ArrayLike | Image | None = None,
    circles: ArrayLike | None = None,
) -> Figure:
    """A figure of the scene, with each variable marked on its object.

    Args:
        grounding: What `Model.ground` gave.
        objects: Those of the scene. Without a picture, crops are drawn as they are, and vectors as numbered discs.
        positions: Without a picture, the objects stand at the first two columns of these, or else in rows.
        picture: The scene's image.
        circles: `[n, 2]` or `[n, 3]`: each object's x and y in the picture, and perhaps its radius.

    >>> from instantiations.scenes import Grounding
    >>> plot_grounding(Grounding("red[x]", 0.9, {"x": 1}), np.eye(3)).savefig("scene.png")
    """
    objects = checked_rows("objects", objects)
    if max(grounding.assignment.values(), default=-1) >= len(objects):
        raise InputError(f"the grounding is of another scene: this one has {len(objects)} objects")
    figure = Figure(figsize=(7, 5.2), layout="constrained")
    axes = figure.subplots()
    if picture is None:
        circles = _draw_objects(axes, objects, checked_positions(positions, len(objects)))
    else:
        axes.imshow(picture)
        circles = checked_positions(circles, len(objects))
        if circles.shape[1] not in (2, 3):
            raise InputError("to mark objects on a picture, give their pixel coordinates [n, 2], or with radii [n, 3]")
        circles = np.column_stack([circles, np.full(len(circles), np.asarray(picture).shape[1] / 14)])[:, :3]
        axes.set_autoscale_on(False)
    for number, (name, place) in enumerate(grounding.assignment.items()):
        (x, y, radius), color = circles[place], _MARKS[number % len(_MARKS)]
        axes.add_patch(Circle((x, y), radius, fill=False, color=color, linewidth=2.5, zorder=4, clip_on=False))
        box = {"boxstyle": "round,pad=0.25", "facecolor": color, "edgecolor": "none"}
        axes.text(
            x,
            y - radius,
            printable(name),
            color="white",
            size=13,
            va="center",
            bbox=box,
            zorder=5,
            ha="center",
            parse_math=False,
        )
    lines = textwrap.wrap(printable(" ".join(grounding.formula.split())), 70, max_lines=4, placeholder=" ...")
    axes.set_title("\n".join([*lines, f"truth {grounding.value:.3f}"]), size=11, pad=14, parse_math=False)
    axes.set_axis_off()
    return figure


def _draw_objects(axes: Axes, objects: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Returns a circle round each. As in a picture, the second coordinate grows downwards."""
    if len(objects) > MAX_DRAWN:
        raise LimitError(f"a scene of {len(objects):,} objects is past the limit of {MAX_DRAWN:,} for a plot")
    columns = max(1, math.ceil(math.sqrt(2 * len(objects))))
    centres, half = np.stack(np.divmod(np.arange(len(objects)), columns)[::-1], axis=1).astype(float), 0.32
    if positions.shape[1] > 1 and len(objects) > 1:
        gaps = abs(positions[:, None, :2].astype(float) - positions[:, :2]).max(axis=2)
        if (nearest := gaps[np.triu_indices(len(objects), 1)].min()) > 0:
            centres, half = positions[:, :2].astype(float), np.clip(nearest / 2.1, gaps.max() / 30, gaps.max() / 8)
    for number, ((x, y), image) in enumerate(zip(centres, _images(objects), strict=True)):
        if image is None:
            axes.add_patch(Circle((x, y), half, color="0.85"))
            axes.text(x, y, str(number), va="center", ha="center", parse_math=False)
        else:
            axes.imshow(image, extent=(x - half, x + half, y + half, y - half), cmap="gray", vmin=0, vmax=1)
    low, high = (centres.min(axis=0), centres.max(axis=0)) if len(centres) else (np.zeros(2), np.zeros(2))
    axes.set(xlim=(low[0] - 2 * half, high[0] + 2 * half), ylim=(high[1] + 2 * half, low[1] - 2 * half), aspect=1)
    return np.column_stack([centres, np.full(len(centres), 1.42 * half)])


def _images(objects: np.ndarray) -> list[np.ndarray | None]:
    """Each crop on the scale 0..1, or None for what is no crop."""
    if objects.ndim == 4 and objects.shape[3] > 4:
        objects = np.moveaxis(objects, 1, 3)
    if objects.ndim not in (3, 4) or objects.shape[3:] not in ((), (1,), (3,), (4,)):
        return [None] * len(objects)
    low, high = float(objects.min(initial=0)), float(objects.max(initial=255 if objects.dtype == np.uint8 else 1))
    return list((objects - low) / (high - low))
