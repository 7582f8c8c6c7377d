"""The paper's second scenario: the operator is known, and a classifier is trained by its loss or by an ablation."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from algebra import Algebra, Examples, InputError, Neural, Result, Term, Var
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.losses import four_terms as losses
from instantiations.mipll.losses.logits import Numbers, OverLogits, known
from instantiations.mipll.operators import Operator
from instantiations.mipll.options import PAPER_LOSSES
from instantiations.mipll.template import Instance

target, candidates = Var("target", Numbers), Var("candidates", Numbers)

ADAM: dict[str, Any] = {"learning_rate": 1e-3, "weight_decay": 0.0, "one_cycle": False, "starts": 1, "epochs": 15}


class Weights(nn.Module):
    """A learned point of the simplex."""

    def __init__(self, start: Iterable[float]) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.tensor([math.log(share) for share in start]))

    def forward(self) -> torch.Tensor:
        return self.scores.softmax(0)


class Method(OverLogits):
    """A template whose examples evaluate to their loss. `loss` is one of LOSSES, and bags have any of `sizes`.

    >>> bags = Bags(np.eye(2)[[[0, 1], [1, 1]]], [1, 2])
    >>> len(Method("paper", "sum", 2, nn.Linear(2, 2), sizes=[2]).fit(bags, epochs=3).history)
    3
    """

    def __init__(self, loss: str, operator: Operator, classes: int, classifier: nn.Module, sizes: list[int]) -> None:
        if loss not in PAPER_LOSSES:
            raise InputError(f"unknown loss {loss!r}; choose from {', '.join(PAPER_LOSSES)}")
        super().__init__(classifier, classes, sizes)
        algebra, self.loss, self.operator, self.width = self.algebra, loss, operator, max(sizes) * classes
        self.outcomes, self.direct = losses.Outcomes([operator], sizes, classes), loss in ("no-tp", "op-only")
        self._anchor = known(algebra, "anchor", 2, lambda z, y: functional.cross_entropy(z, y.long(), reduction="none"))
        if self.direct:  # without TP, a linear layer reads the bag's label off the instances' probabilities
            self._head = algebra.hole(
                "head", [Numbers], Numbers, Neural(nn.LazyLinear(len(self.outcomes)), rescale=False)
            )
            self._flat = known(algebra, "flat", 1, self._flattened, Numbers)
            self._loss = known(algebra, "loss", 3, self._without_tp)
        else:
            self._head = algebra.hole("mix", [], Numbers, Neural(Weights([1 - losses.OP_WEIGHT, losses.OP_WEIGHT])))
            self._loss = known(algebra, "loss", 4, self._four_terms)

    def fit(self, bags: Bags, labels: Any = None, *, validation: Bags | None = None, **options: Any) -> Result:
        """`labels` are the true labels of the bags, which the paper's loss sees beside the candidates."""
        given = {name: value for name, value in options.items() if value is not None}
        held_out = None if validation is None else self._examples(validation)
        return self.task.fit(self._examples(bags, labels), validation=held_out, **{**ADAM, **given})

    def predictions(self, instance: Algebra, bags: Bags) -> tuple[np.ndarray, np.ndarray]:
        """For bags of one size: the logits `[N, M, C]`, and the paper's bag prediction `[N, V]`."""
        if (bags.lengths < bags.x.shape[1]).any():
            raise InputError("the paper's bag prediction is made for bags of one size, and these have several")
        logits = np.stack(list(map(instance["logits"], bags.columns(bags.x.shape[1], np.arange(len(bags))))), axis=1)
        seen = torch.from_numpy(np.zeros_like(logits) if self.loss == "no-cp" else logits)
        if self.direct:
            return logits, instance["head"](self._flattened(seen)).softmax(1).numpy()
        soft = self.outcomes.soft(seen, self.operator).numpy()
        return logits, losses.mixed(soft, self.outcomes.uniform(bags.s), instance["mix"]()[1])

    def _examples(self, bags: Bags, labels: Any = None) -> list[Examples]:
        supervision, found = self.outcomes.supervision(bags, labels), []
        for size, rows in bags.by_size():
            some = slice(None) if len(rows) == len(bags) else rows  # a slice copies nothing
            pins = {target: supervision["target"][some]}
            if self.loss == "no-cp":  # every label is as likely as any other, whatever the instance
                logits: Term = Var("blind", Numbers)
                pins[Var("blind", Numbers)] = np.zeros((len(rows), size, self.classes), np.float32)
            else:
                logits, instances = self.of_bags(bags, size, rows)
                pins.update(instances)
            if self.direct:
                found.append(Examples(self._loss(logits, self._head(self._flat(logits)), target), pins))
            else:
                pins[candidates] = supervision["candidates"][some]
                found.append(Examples(self._loss(logits, self._head(), target, candidates), pins))
        x, y = Var("x", Instance), Var("y", Numbers)
        return [*found, Examples(self._anchor(self.logits(x), y), {x: bags.anchor_x, y: bags.anchor_y})]

    def _flattened(self, logits: torch.Tensor) -> torch.Tensor:
        flat = logits.softmax(2).flatten(1)
        return functional.pad(flat, (0, self.width - flat.shape[1]))

    def _four_terms(self, logits: torch.Tensor, mix: torch.Tensor, *supervision: torch.Tensor) -> torch.Tensor:
        soft, hard = self.outcomes.soft(logits, self.operator), self.outcomes.hard(logits.detach(), self.operator)
        terms = losses.operator_terms(soft, hard, supervision[0], supervision[1], mix[:, 1:])
        return terms + losses.CP_WEIGHT * losses.entropy(logits)

    def _without_tp(self, logits: torch.Tensor, scores: torch.Tensor, aim: torch.Tensor) -> torch.Tensor:
        bag = losses.bag_loss(scores.softmax(1), aim)
        return bag if self.loss == "op-only" else bag + losses.CP_WEIGHT * losses.entropy(logits)
