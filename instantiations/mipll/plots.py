"""Pictures of a run."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from algebra import grid_of

if TYPE_CHECKING:
    from instantiations.mipll.data.bags import Bags
    from instantiations.mipll.model import Model

_ROWS, _INSTANCES = 3, 16  # rows of bags, and instances in a row


def summary(model: Model, bags: Bags, truth: np.ndarray | None = None, predicted: np.ndarray | None = None) -> Figure:
    """The learning curve and the violated bags; and where there are any, the operators' gaps and the confusions."""
    history = model.result.history
    panels = 1 + any("gap" in entry for entry in history) + (truth is not None)
    below = 0.3 + _grid(model, bags)[0]
    figure = Figure(figsize=(max(9.0, 4.4 * panels), 4 + below), layout="constrained")
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=(4, below))[:, 0]
    axes = iter(upper.subplots(1, panels, squeeze=False)[0])
    learning_curve(next(axes), model)
    if any("gap" in entry for entry in history):
        gaps(next(axes), model)
    if truth is not None and predicted is not None:
        confusions(next(axes), truth, predicted)
    violated_bags(lower, model, bags)
    return figure


def learning_curve(axes: Any, model: Model) -> None:
    for key, name in (("loss", "training"), ("validation_loss", "validation")):
        if points := [(entry["epoch"], entry[key]) for entry in model.result.history if key in entry]:
            axes.plot(*zip(*points, strict=True), marker=".", label=name)
    axes.set(xlabel="epoch", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(f"Bags labelled by {model.operator}", parse_math=False)
    axes.legend()


def gaps(axes: Any, model: Model) -> None:
    entries = [entry for entry in model.result.history if "gap" in entry]
    names = list(entries[0]["gap"])
    lines = [axes.plot([e["epoch"] for e in entries], [e["gap"][name] for e in entries], ".-")[0] for name in names]
    bags = entries[0]["watched"]
    axes.set(xlabel="epoch", ylabel="|E+| − |E−|", ylim=(-1.05 * bags, 1.05 * bags))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(f"Each operator's gap on {bags} held-out bags")
    for text in axes.legend(lines, names).get_texts():
        text.set_parse_math(False)


def confusions(axes: Any, truth: np.ndarray, predicted: np.ndarray) -> None:
    counts = np.zeros([max(truth.max(), predicted.max()) + 1] * 2, int)
    np.add.at(counts, (truth, predicted), 1)
    axes.imshow(counts, cmap="Blues")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, str(count or ""), ha="center", va="center", fontsize=7, color=colour)
    axes.set(xticks=range(len(counts)), yticks=range(len(counts)), xlabel="predicted", ylabel="true")
    axes.set_title(f"Test images: {(truth == predicted).mean():.1%} right")


def violated_bags(figure: Any, model: Model, bags: Bags) -> None:
    """The training bags that the model does not explain, those most likely mislabelled first."""
    down, across, width = _grid(model, bags)
    rows = list(dict.fromkeys([*model.mislabelled, *model.violated]))
    figure.suptitle(f"{len(model.violated):,} of {len(bags):,} training bags are violated")
    cells = figure.subplots(down, across, squeeze=False).ravel()
    for axes, row in zip(cells, itertools.chain(rows, itertools.repeat(None)), strict=False):
        axes.set_axis_off()
        if row is not None:
            instances = bags.x[row][: min(bags.lengths[row], width)]
            labels = model.predict(bags.select(np.array([row])))[0, : len(instances)]
            strip = np.concatenate(list(map(_picture, instances)), axis=1)
            tall = 1 if grid_of(instances.shape[1:]) else instances[0].size / 2
            axes.imshow(strip, cmap="gray_r", aspect=tall, interpolation="nearest")
            candidates = ", ".join(str(label)[:12] for label in dict.fromkeys(bags.s[row].tolist()))
            title = f"{bags.place(row)}: read {' '.join(map(str, labels))}\ngiven {candidates[:30]}"
            axes.set_title(title, fontsize=8, parse_math=False)


def _grid(model: Model, bags: Bags) -> tuple[int, int, int]:
    """The rows, the bags in a row, and the instances shown of a bag."""
    width = min(bags.x.shape[1], _INSTANCES)
    across = max(1, _INSTANCES // (width + 1))
    return min(_ROWS, max(1, -(-len(model.violated) // across))), across, width


def _picture(instance: np.ndarray) -> np.ndarray:
    """Values from 0 to 1: an image as `[H, W]` or `[H, W, 3]`, and anything else as a strip."""
    values = instance.astype(float)
    if not grid_of(values.shape):
        values = values.reshape(1, -1)
    elif values.ndim == 3:
        values = np.moveaxis(values, 0, 2) if values.shape[0] < values.shape[2] else values
        values = values[..., :3] if values.shape[2] >= 3 else values[..., 0]
    return (values - values.min()) / (np.ptp(values) or 1)
