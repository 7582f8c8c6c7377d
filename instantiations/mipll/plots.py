"""Pictures of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix

if TYPE_CHECKING:
    from instantiations.mipll.protocol import Outcome


def summary(outcome: Outcome) -> Figure:
    """The learning curve, and the confusion matrix on the test images."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    curve, confusion = figure.subplots(1, 2)
    for key, name in (("loss", "training"), ("validation_loss", "validation")):
        points = [(entry["epoch"], entry[key]) for entry in outcome.model.result.history if key in entry]
        curve.plot(*zip(*points, strict=True), marker=".", label=name)
    curve.set(xlabel="epoch", ylabel="−log P(candidates)", ylim=(0, None))
    curve.xaxis.set_major_locator(MaxNLocator(integer=True))
    curve.set_title(f"Learning from bags labelled by {outcome.metrics['operator']}", parse_math=False)
    curve.legend()
    counts = confusion_matrix(outcome.truth, outcome.predicted)
    confusion.imshow(counts, cmap="Blues")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        confusion.text(column, row, str(count or ""), ha="center", va="center", fontsize=7, color=colour)
    ticks, accuracy = range(len(counts)), outcome.metrics["instance_accuracy"]
    confusion.set(xticks=ticks, yticks=ticks, xlabel="predicted", ylabel="true")
    confusion.set_title(f"Test images: {accuracy:.1%} right")
    return figure
