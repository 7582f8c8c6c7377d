"""A picture of each study: a panel for each operator, with a black bar for the range that agrees with the paper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from instantiations.mipll.paper.studies import HEADINGS
from instantiations.mipll.paper.tables import Cell, Line, Table

_BARS = {
    "ablations": ("paper_bag_accuracy", "constraint", "instance_accuracy"),
    "weak-classifier": ("paper_bag_accuracy", "constraint", "instance_accuracy"),
    "operator-choice": ("selected", "cons_ratio"),
    "candidate-count": ("selected", "convergence_epoch"),
}


def picture(table: Table) -> Figure:
    operators = list(dict.fromkeys(line.row.operator for line in table.lines))
    figure = Figure(figsize=(max(3.6 * len(operators), 7), 3.9), layout="constrained")
    panels, legend = figure.subplots(1, len(operators), sharey=True, squeeze=False)[0], {}
    for axes, operator in zip(panels, operators, strict=True):
        lines = [line for line in table.lines if line.row.operator == operator]
        if table.name == "noise":
            _curves(axes, lines)
        else:
            _bars(axes, lines, _BARS[table.name])
            axes.set_xlabel(table.study.varied)
        axes.set_title(operator)
        axes.label_outer()
        legend.update({label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)})
    figure.suptitle(f"{table.study.title} ({table.source})", wrap=True)
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=len(legend), frameon=False)
    return figure


def _curves(axes: Any, lines: Sequence[Line]) -> None:
    for variant in dict.fromkeys(line.row.variant for line in lines):
        shown = [line for line in lines if line.row.variant == variant and "cons_ratio" in line.cells]
        rates, cells = [line.row.job["noise"] for line in shown], [line.cells["cons_ratio"] for line in shown]
        mean, deviation = np.array([cell.mean for cell in cells]), np.array([cell.deviation for cell in cells])
        axes.plot(rates, mean, marker="o", markersize=4, label=variant)
        axes.fill_between(rates, mean - deviation, mean + deviation, alpha=0.2)
        _reported(axes, rates, cells)
    axes.set(xlabel="share of labels corrupted", ylabel=HEADINGS["cons_ratio"], ylim=(0, 1.02))


def _bars(axes: Any, lines: Sequence[Line], metrics: Sequence[str]) -> None:
    width = 0.8 / len(metrics)
    for number, metric in enumerate(metrics):
        shift = (number - (len(metrics) - 1) / 2) * width
        bars = {place + shift: line.cells[metric] for place, line in enumerate(lines) if metric in line.cells}
        if not bars:
            continue
        axes.bar(list(bars), [cell.mean for cell in bars.values()], width, color=f"C{number}", label=HEADINGS[metric])
        seeds = [(place + width / 4, value) for place, cell in bars.items() for value in cell.values]
        axes.plot(*zip(*seeds, strict=True), ".", color="dimgray", markersize=3, label="one seed")
        _reported(axes, list(bars), list(bars.values()))
    axes.set_xticks(range(len(lines)), [line.row.variant.replace(" ", "\n") for line in lines])


def _reported(axes: Any, places: Sequence[float], cells: Sequence[Cell]) -> None:
    for place, cell in zip(places, cells, strict=True):
        if cell.reported:
            span = [cell.reported.low, cell.reported.high]
            axes.plot([place] * 2, span, color="black", linewidth=1, marker="_", label="agrees with the paper")
