"""Overlays of the targets and the fit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from algebra import Term
from instantiations.collage.drawing.pixels import cover, shape_of
from instantiations.collage.model import Model
from instantiations.collage.pictures import Picture
from instantiations.common.text import printable

_MOST_COLUMNS = 6
_COLOURS = {"target only": (0.34, 0.71, 0.91), "fit only": (0.9, 0.55, 0.0), "both": (0.15, 0.15, 0.18)}


def overlay(target: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Two covers as one RGB image."""
    both = np.minimum(target, drawn)
    return (1 - np.dstack([target - both, drawn - both, both]) @ (1 - np.array(list(_COLOURS.values())))).clip(0, 1)


def overlays(model: Model, examples: Sequence[tuple[Term | str, Picture]]) -> Figure:
    """A row each for the start of the winning climb, its middle and its end. Missed examples come first."""
    numbers = list(dict.fromkeys([*model.result.notes["missed"], *range(len(examples))]))
    numbers = [number for number in numbers if number < len(examples)][:_MOST_COLUMNS]
    steps = {"before": 0, "during": max((len(model.result.history) - 1) // 2, 1), "after": -1}
    alone = len(numbers) == 1  # its three overlays then stand side by side
    figure = Figure(figsize=(8.4, 3.1) if alone else (1.9 * len(numbers) + 0.4, 6.4), layout="constrained")
    rows = figure.subplots(1, 3, squeeze=False).T if alone else figure.subplots(3, len(numbers))
    shape = shape_of(model.window, min(max(model.result.notes["size"]), 256))
    for row, (stage, step) in zip(rows, steps.items(), strict=True):
        row[0].set_ylabel(stage)
        for axes, number in zip(row, numbers, strict=True):
            term, target = examples[number]
            axes.imshow(
                overlay(*(cover(picture, model.window, shape) for picture in (target, model.picture(term, step))))
            )
            axes.set(xticks=[], yticks=[])
            if stage == "before" and not alone:
                text = printable(term).replace(" ", "")
                axes.set_title(text if len(text) <= 30 else text[:27] + "...", fontsize=8, parse_math=False)
    handles = [Patch(color=colour, label=label) for label, colour in _COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure
