"""How a model did on each item and against each target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from algebra import Doubt, InputError
from algebra.typing import JsonObject, Value
from instantiations.common.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 20  # targets in the printed table


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """How predictions did on each item and against each target. Printed, it is a table by target.

    Row n of `facts` and `satisfaction` is about `items[item[n]]` and `targets[target[n]]`.

    >>> from instantiations import miatt
    >>> report = miatt.evaluate(["x", "y"], {"ann": ["x", "y"], "bob": ["x", "x"]})
    >>> report.summary()["all_met"], report.failures()
    (0.5, [(1, 'bob', 'agrees')])
    """

    items: list[Value]
    targets: list[Value]
    fact_names: list[list[str]]  # of each target
    item: np.ndarray
    target: np.ndarray
    facts: np.ndarray  # [row, fact of its target], padded with NaN
    satisfaction: np.ndarray  # S_n
    score: np.ndarray  # this and the next three have a value for each item
    ternary: np.ndarray
    coverage: np.ndarray
    conflict: np.ndarray
    dice: np.ndarray | None = None  # for each row, if the targets are masks
    doubts: list[Doubt] = field(default_factory=list)

    def summary(self) -> dict[str, float]:
        """Means over the items. `agreement` is that of the mean S_n, and the last three are the ternary shares.

        A ternary 1 is sound only if the targets cover the truth, and a 0 only if some failed fact is genuine.
        """
        agreement = np.bincount(self.item, self.satisfaction) / np.bincount(self.item)
        means = {"score": self.score, "coverage": self.coverage, "conflict": self.conflict, "agreement": agreement}
        shares = {"all_met": self.ternary == 1, "undecided": self.ternary == 0.5, "all_failed": self.ternary == 0}
        return {name: float(values.mean()) for name, values in {**means, "ternary": self.ternary, **shares}.items()}

    def table(self) -> list[JsonObject]:
        """A row for each target, the most often failed first. `facts` counts the items on which each fact is 0."""

        def counted(values: np.ndarray | None) -> list[int]:
            return np.bincount(self.target, values, len(self.targets)).astype(int).tolist()

        sizes, met, failed = map(counted, (None, self.satisfaction == 1, self.satisfaction == 0))
        by_fact = np.array([counted(values == 0) for values in self.facts.T]).T.tolist()
        rows = [
            {
                "target": name,
                "items": sizes[n],
                "met": met[n],
                "undecided": sizes[n] - met[n] - failed[n],
                "failed": failed[n],
                "facts": dict(zip(self.fact_names[n], by_fact[n], strict=False)),
            }
            for n, name in enumerate(self.targets)
        ]
        if self.dice is not None:
            for row, total in zip(rows, np.bincount(self.target, self.dice, len(rows)).tolist(), strict=True):
                row["dice"] = total / max(row["items"], 1)
        return sorted(rows, key=lambda row: -row["failed"])

    def failures(self, target: object = None) -> list[tuple[Value, Value, str]]:
        """(item, target, fact) wherever a fact is 0, for one target or for all."""
        if target is not None and target not in self.targets:
            raise InputError(f"there is no target {target!r}")
        wanted = True if target is None else self.target[:, None] == self.targets.index(target)
        rows, facts = np.nonzero((self.facts == 0) & wanted)
        found = sorted(zip(self.item[rows].tolist(), self.target[rows].tolist(), facts.tolist(), strict=True))
        return [(self.items[item], self.targets[n], self.fact_names[n][fact]) for item, n, fact in found]

    def plot(self) -> Figure:
        """Which items meet and fail each target."""
        from instantiations.miatt.plots import failure_map

        return failure_map(self)

    def __repr__(self) -> str:
        return "Report(" + ", ".join(f"{name}={value:.4g}" for name, value in self.summary().items()) + ")"

    def __str__(self) -> str:
        rows = self.table()
        names = [name for name in rows[0] if name != "facts"]
        lines = [[*names, "failed facts"]]
        for row in rows[:_SHOWN]:
            cells = [f"{row[name]:.3f}" if name == "dice" else _one_line(row[name]) for name in names]
            lines.append([*cells, ", ".join(f"{fact}: {count}" for fact, count in row["facts"].items() if count)])
        widths = [max(len(line[column]) for line in lines) for column in range(len(names))]
        text = [
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:]), line[-1]]) for line in lines
        ]
        if len(rows) > _SHOWN:
            text.append(f"and {len(rows) - _SHOWN:,} more targets")
        return "\n".join(map(str.rstrip, text))


def _one_line(value: object) -> str:
    return printable(" ".join(str(value).split()))
