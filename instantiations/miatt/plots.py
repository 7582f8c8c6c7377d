"""Pictures of where a model fails which target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from algebra import InputError
from instantiations.common.text import printable
from instantiations.miatt.masks import Masks, MasksLike, predicted_masks
from instantiations.miatt.names import ByItem

if TYPE_CHECKING:
    from instantiations.miatt.evaluation.report import Report

_OUTCOMES = {"failed": "#d55e00", "undecided": "#f0c94a", "met": "#0072b2", "no target": "white"}
_PIXELS = {"neither": "white", "only predicted": "#d55e00", "only in the target": "#0072b2", "both": "#b0b0b0"}
_TARGETS, _ITEMS, _NAMED_ITEMS, _PANELS = 30, 300, 40, 6


def failure_map(report: Report) -> Figure:
    """A row for each of the targets with the most items, and a column for each item, the worst first."""
    outcome = (report.satisfaction > 0).astype(int) + (report.satisfaction == 1)
    counts = np.bincount(report.target * 3 + outcome, minlength=3 * len(report.targets)).reshape(-1, 3)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    targets = np.argsort(-counts.sum(axis=1), kind="stable")[:_TARGETS]
    targets = targets[np.argsort(-shares[targets, 0], kind="stable")]
    items = np.argsort(np.bincount(report.item, report.satisfaction) / np.bincount(report.item), kind="stable")
    items = items[np.linspace(0, len(items) - 1, min(len(items), _ITEMS)).astype(int)]
    row, column = np.full(len(report.targets), -1), np.full(len(report.items), -1)
    row[targets], column[items] = np.arange(len(targets)), np.arange(len(items))
    grid = np.full((len(targets) + 1, len(items) + 1), 3)  # what is not shown falls into the last row or column
    grid[row[report.target], column[report.item]] = outcome

    figure = Figure(figsize=(10, 2.2 + 0.2 * len(targets)), layout="constrained")
    cells, bars = figure.subplots(1, 2, sharey=True, width_ratios=[4, 1])
    _paint(figure, cells, grid[:-1, :-1], _OUTCOMES, "auto")
    cells.set_yticks(range(len(targets)), [_short(report.targets[n]) for n in targets], parse_math=False, fontsize=8)
    named = items if len(items) <= _NAMED_ITEMS else items[:0]
    cells.set_xticks(
        range(len(named)), [_short(report.items[n]) for n in named], parse_math=False, fontsize=8, rotation=90
    )
    cells.set_xlabel(f"{len(items):,} of {len(report.items):,} items, the worst first")
    cells.set_ylabel(f"{len(targets)} of {len(report.targets):,} targets")
    cells.set_title("Score {score:.3f}, ternary {ternary:.3f}".format(**report.summary()))
    for kind, colour in zip(range(3), _OUTCOMES.values(), strict=False):
        bars.barh(range(len(targets)), shares[targets, kind], left=shares[targets, :kind].sum(axis=1), color=colour)
    bars.set(xlim=(0, 1), xlabel="share of all its items")
    return figure


def plot_masks(predictions: ByItem, masks: MasksLike, item: object) -> Figure:
    """The pixels in which one item's prediction differs from each source's mask.

    Args:
        predictions, masks: As for `evaluate_masks`.
        item: The item to draw.

    >>> figure = plot_masks({"cell": np.eye(3)}, {"ann": {"cell": np.tri(3)}}, "cell")
    """
    masks = Masks.of(masks)
    if item not in masks.items:
        raise InputError(f"there is no item {item!r}")
    number = masks.items.index(item)
    predicted, entries = predicted_masks(predictions, masks)[number], np.flatnonzero(masks.item == number)[:_PANELS]
    if predicted.ndim != 2:
        raise InputError(f"only masks [H, W] can be drawn, not {list(predicted.shape)}")
    figure = Figure(figsize=(4 * len(entries), 4.9), layout="constrained")
    for axes, entry in zip(figure.subplots(1, len(entries), squeeze=False)[0], entries, strict=True):
        _paint(figure, axes, predicted + 2 * masks.masks[entry], _PIXELS, "equal")
        axes.set_title(f"{_short(item)} against {_short(masks.sources[masks.source[entry]])}", parse_math=False)
        axes.set(xticks=[], yticks=[])
    return figure


def _paint(
    figure: Figure, axes: Axes, kinds: np.ndarray, colours: dict[str, str], aspect: Literal["equal", "auto"]
) -> None:
    axes.imshow(
        kinds, ListedColormap(list(colours.values())), vmin=-0.5, vmax=3.5, aspect=aspect, interpolation="nearest"
    )
    if not figure.legends:
        patches = [Patch(facecolor=colour, edgecolor="grey", label=name) for name, colour in colours.items()]
        figure.legend(handles=patches, loc="outside lower center", ncols=4, frameon=False)


def _short(name: object) -> str:
    text = printable(" ".join(str(name).split()))
    return text if len(text) <= 24 else f"{text[:11]}…{text[-12:]}"
