"""One trained set of classifiers, and what it makes of bags."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algebra import Algebra, InputError, Result
from instantiations.mipll.bags import Bags
from instantiations.mipll.layer import explains
from instantiations.mipll.operators import Operator
from instantiations.mipll.template import Template


@dataclass(frozen=True)
class Reader:
    """The classifiers of an instance. They see a bag once, in however many selections it stands."""

    template: Template
    instance: Algebra
    _read: dict[Any, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def probabilities(self, bags: Bags) -> np.ndarray:
        """`[N, M, classes]`. An empty place has equal probabilities."""
        classes, groups, width = len(self.template.Label.carrier), len(self.template.classifiers), bags.x.shape[1]
        if bags.origin not in self._read:
            count = bags.origin.count
            self._read[bags.origin] = np.full((count, width, classes), 1 / classes, np.float32), np.zeros(count, bool)
        found, done = self._read[bags.origin]
        unread = bags.filled & ~done[bags.rows, None]
        for group in range(groups):
            for rows, places, instances in bags.blocks(unread & (np.arange(width) % groups == group)):
                found[bags.rows[rows], places] = own = self.of_instances(instances, group)
                for row in rows[np.isnan(own).any(axis=1)][:1]:
                    raise InputError(f"{bags.place(row)}: the classifier gives NaN for it")
        done[bags.rows] = True
        return found[bags.rows]

    def of_instances(self, instances: np.ndarray, group: int = 0) -> np.ndarray:
        if not len(instances):
            return np.zeros((0, len(self.template.Label.carrier)))
        return self.instance[self.template.classifiers[group].name].probabilities(instances)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Fitted:
    template: Template
    result: Result
    reader: Reader
    noisy: bool | None = None  # whether labels were found to be wrong; None if that was not looked into
    by_heart: bool = False  # whether it explains its own bags far more often than such a fit explains others

    @property
    def name(self) -> str:
        """That of the operator, given or chosen."""
        chosen = (own for hole, own in self.result.chosen.items() if hole.startswith("sigma"))
        return next(chosen if len(self.template.operators) > 1 else iter(self.template.operators))

    @property
    def operator(self) -> Operator:
        return self.template.operators[self.name]

    def explains(self, bags: Bags) -> np.ndarray:
        return explains(self.probabilities(bags), bags, self.operator)

    def probabilities(self, bags: Bags) -> np.ndarray:
        return self.reader.probabilities(bags)
