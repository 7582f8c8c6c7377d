"""What held-out examples say of an operator that was found beside a network."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.doubts import Doubt

CLEAR, SUGGESTIVE = 3.0, 2.0  # standard errors


@dataclass(frozen=True, repr=False)
class Verdict:
    """Each example's log-probability under the operator that was found, and under what it has to beat.

    The network's confidence and a share of wrong labels are fitted for each side, so hard instances and wrong labels do
    not count against the operator. Only a pattern in what it leaves unexplained does.

    Attributes:
        explained: The share of the examples that hold under the likeliest labels.
        operator: Under the operator.
        chance: Under a model that ignores the instances.
        free_table: Under any table from the predicted labels to outcomes; None if the terms allow no such table.
        rivals: Under each other candidate, with the same network.
        held_out: Whether these are validation examples. Training examples flatter the operator.
        lead_in_training: Its `lead` over a free table on the training examples, which are more. The network was trained
            to suit the operator there, so only a loss counts. None if no table could win.

    >>> verdict = Verdict(0.9, [-0.1, -0.3, -0.2], chance=[-2.0, -2.1, -2.3], free_table=None, rivals={})
    >>> verdict.supported
    True
    """

    explained: float
    operator: Sequence[float]
    chance: Sequence[float]
    free_table: Sequence[float] | None
    rivals: Mapping[str, Sequence[float]]
    held_out: bool = False
    lead_in_training: float | None = None

    def lead(self, other: Sequence[float]) -> float:
        """By how many standard errors the operator beats these log-probabilities of the same examples."""
        gains = np.subtract(self.operator, other)
        return float(gains.sum() / math.sqrt(len(gains) * gains.var() + 0.1))

    def is_beaten_by(self, other: Sequence[float] | None) -> bool:
        """Whether these log-probabilities are higher than the operator's, by more than chance explains."""
        return other is not None and self.lead(other) < -SUGGESTIVE

    @property
    def refuted(self) -> bool:
        """Whether a free table does better, so that the examples follow some other operator."""
        return self.is_beaten_by(self.free_table) or (self.lead_in_training or 0) < -CLEAR

    @property
    def supported(self) -> bool:
        """Whether the operator clearly beats chance, and no free table beats it."""
        return self.lead(self.chance) > CLEAR and not self.refuted

    def doubts(self, holes: str) -> list[Doubt]:
        """The doubts "operator" and "rival operator", for the discrete holes with these names."""
        examples = "held-out examples" if self.held_out else "the examples"
        if self.refuted:
            finding = f"a free table explains the examples better than what was found for {holes}"
            return [Doubt("operator", finding, "offer other candidates, or make the hole a Table")]
        if not self.supported:
            finding = f"what was found for {holes} explains {examples} no better than chance may"
            return [Doubt("operator", finding, "offer other candidates, give more examples, or train for longer")]
        if tied := [name for name, rival in self.rivals.items() if self.lead(rival) < SUGGESTIVE]:
            finding = f"for {holes}, {tied[0]} explains {examples} about as well as what was found"
            return [Doubt("rival operator", finding, "add examples on which the two differ")]
        return []

    def __repr__(self) -> str:
        sides = {"operator": self.operator, "chance": self.chance, "free table": self.free_table, **self.rivals}
        means = ", ".join(f"{name} {np.mean(side):.2f}" for name, side in sides.items() if side is not None)
        return f"Verdict({'supported' if self.supported else 'not supported'}; mean log-probability: {means})"
