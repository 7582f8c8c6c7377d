"""A study's results over its seeds, beside the paper's figures, as CSV and as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from algebra import Run
from instantiations.common.tables import as_csv
from instantiations.mipll.paper.studies import HEADINGS, STUDIES, Reported, Row


@dataclass(frozen=True)
class Cell:
    values: list[float]  # one for each seed that has the metric
    reported: Reported | None

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def deviation(self) -> float:
        return statistics.stdev(self.values) if len(self.values) > 1 else 0.0

    @property
    def differs(self) -> bool:
        return self.reported is not None and not self.reported.low - 1e-9 <= self.mean <= self.reported.high + 1e-9


@dataclass(frozen=True)
class Line:
    row: Row
    seeds: int
    cells: dict[str, Cell]


class Table:
    """The rows of a study that have a result among `runs`. `source` says what they were trained on."""

    def __init__(self, name: str, rows: Iterable[Row], runs: Sequence[Run], source: str) -> None:
        self.name, self.study, self.source, self.lines = name, STUDIES[name], source, []
        for row in rows:
            whole = [run.result for run in runs if row.job.items() <= run.settings.items()]
            results = [result[row.part] if row.part else result for result in whole]
            values = {m: [float(r[m]) for r in results if r.get(m) is not None] for m in self.study.metrics}
            if results:
                cells = {metric: Cell(found, row.reported.get(metric)) for metric, found in values.items() if found}
                self.lines.append(Line(row, len(results), cells))

    def records(self) -> list[dict[str, Any]]:
        """One for each row and metric."""
        return [
            {
                **self._labels(line.row),
                "metric": metric,
                "seeds": len(cell.values),
                "mean": round(cell.mean, 4),
                "deviation": round(cell.deviation, 4),
                "paper": cell.reported and cell.reported.text,
                "agrees_from": cell.reported and round(cell.reported.low, 4),
                "agrees_to": cell.reported and round(cell.reported.high, 4),
                "differs": cell.reported and cell.differs,
                "source": self.source,
            }
            for line in self.lines
            for metric, cell in line.cells.items()
        ]

    def csv(self) -> str:
        records = self.records()
        return as_csv([records[0], *(["" if cell is None else cell for cell in row.values()] for row in records)])

    def markdown(self) -> str:
        head = [*self._labels(self.lines[0].row), "seeds", *(HEADINGS[metric] for metric in self.study.metrics)]
        body: list[list[Any]] = [
            [*self._labels(line.row).values(), line.seeds, *(_shown(m, line) for m in self.study.metrics)]
            for line in self.lines
        ]
        lines = ["| " + " | ".join(map(str, cells)) + " |" for cells in (head, ["---"] * len(head), *body)]
        return "\n".join([f"### {self.study.title}", "", *lines, ""])

    def _labels(self, row: Row) -> dict[str, Any]:
        rate = {"rate": row.job["noise"]} if self.name == "noise" else {}
        return {"operator": row.operator, self.study.varied: row.variant, **rate}


LEGEND = "Mean ± standard deviation over seeds. The paper's figure is in brackets, and ours is bold where they differ."


def _shown(metric: str, line: Line) -> str:
    cell = line.cells.get(metric)
    if cell is None:
        return ""
    is_share_of_seeds = metric in ("stuck", "selected", "converged")
    digits = 2 if is_share_of_seeds else {"cons_score": 0, "convergence_epoch": 1}.get(metric, 3)
    spread = cell.deviation and not is_share_of_seeds
    text = f"{cell.mean:z.{digits}f}" + (f" ± {cell.deviation:.{digits}f}" if spread else "")
    if len(cell.values) < line.seeds:  # the others found no operator, or never settled on one
        text += f" ({len(cell.values)} of {line.seeds} seeds)"
    return (f"**{text}**" if cell.differs else text) + (f" [{cell.reported.text}]" if cell.reported else "")
