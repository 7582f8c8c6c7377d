"""The paper's first scenario as it was run: with the classifier frozen, the loss trains a weight for each operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from algebra import Algebra, Examples, InputError, Neural, Sort, Task, Var, vectorized
from instantiations.common.arrays import as_array
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.losses import four_terms as losses
from instantiations.mipll.operators import Operators, candidates_of

LEARNING_RATE = 0.05  # at the network's 0.001, no weight could pass 0.9 in the paper's 480 steps
SETTLED = 0.9
Numbers = Sort("Numbers")


class _Weights(torch.nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.scores = torch.nn.Parameter(torch.zeros(count))

    def forward(self) -> torch.Tensor:
        return self.scores.softmax(0)


@dataclass(frozen=True)
class OperatorWeights:
    """`history` has the weights by operator after each epoch.

    >>> OperatorWeights([{"sum": 0.6, "max": 0.4}, {"sum": 0.95, "max": 0.05}]).settled_at("sum")
    2
    """

    history: Sequence[dict[str, float]]

    @property
    def operator(self) -> str:
        """The one with the largest final weight."""
        return max(self.history[-1], key=self.history[-1].__getitem__)

    def margin(self, name: str) -> float:
        """Its final weight less that of its best rival."""
        final = self.history[-1]
        return final[name] - max((weight for rival, weight in final.items() if rival != name), default=0.0)

    def settled_at(self, name: str) -> int | None:
        """The first epoch after which its weight is above 0.9: the paper's ConvEp."""
        return next((epoch for epoch, weights in enumerate(self.history, 1) if weights[name] > SETTLED), None)


def weigh_operators(
    bags: Bags, logits: ArrayLike, operators: Operators = "auto", labels: ArrayLike | None = None, **options: Any
) -> OperatorWeights:
    """Given a classifier's `logits [N, M, C]` for bags of one size. Other keywords go to `Task.fit`.

    >>> bags = Bags(np.eye(2)[[[0, 1], [1, 1]]], [1, 2])
    >>> weigh_operators(bags, 9 * bags.x, ["sum", "max"], epochs=3).operator
    'sum'
    """
    named, scores = candidates_of(operators), torch.tensor(as_array("logits", logits), dtype=torch.float32)
    if scores.ndim != 3 or scores.shape[:2] != bags.x.shape[:2] or (bags.lengths < bags.x.shape[1]).any():
        wanted = f"[{len(bags)}, {bags.x.shape[1]}, classes]"
        raise InputError(f"operators are weighed on bags of one size with logits {wanted}, not {list(scores.shape)}")
    outcomes = losses.Outcomes(list(named.values()), [scores.shape[1]], scores.shape[2])
    columns = {
        "soft": np.stack([outcomes.soft(scores, sigma).numpy() for sigma in named.values()], axis=1),
        "hard": np.stack([outcomes.hard(scores, sigma).numpy() for sigma in named.values()], axis=1),
        **outcomes.supervision(bags, labels),
    }
    pins, algebra = {Var(name, Numbers): column for name, column in columns.items()}, Algebra()
    weights = algebra.hole("weights", [], Numbers, Neural(_Weights(len(named))))
    loss = algebra.define("loss", [Numbers] * 5, Numbers, vectorized(_loss, tensors=True))
    examples = Examples(loss(weights(), *pins), pins)

    def watch(instance: Algebra) -> dict[str, dict[str, float]]:
        return {"weights": dict(zip(named, np.ravel(instance["weights"]()).tolist(), strict=True))}

    settings = {**losses.ADAM, "learning_rate": LEARNING_RATE, **options}
    if len(named) == 1:  # its weight is 1 whatever the examples say
        return OperatorWeights([dict.fromkeys(named, 1.0)] * (settings["epochs"] or 1))
    result = Task(algebra, opt="min", combine="mean", goal="min").fit(examples, watch=watch, **settings)
    return OperatorWeights([entry["weights"] for entry in result.history])


def _loss(weights: torch.Tensor, soft: torch.Tensor, hard: torch.Tensor, *supervision: torch.Tensor) -> torch.Tensor:
    """L_cp is left out, since the classifier is frozen."""
    shares = weights.reshape(len(soft), -1, 1)
    return losses.operator_terms((shares * soft).sum(1), (shares * hard).sum(1), *supervision)
