"""The loss of Upreti and Belle: L_bag + L_con + 0.05 L_cp + 0.5 L_ctp, over distributions of bag labels `[B, V]`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from algebra import InputError
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.layer import lifted
from instantiations.mipll.losses.base import BagLoss
from instantiations.mipll.operators import Operator, function_of

OP_WEIGHT = 0.3  # the share of the candidate set in the bag prediction, at the start
CP_WEIGHT, CTP_WEIGHT = 0.05, 0.5
_TINY = 1e-12
ADAM: dict[str, Any] = {"learning_rate": 1e-3, "weight_decay": 0.0, "one_cycle": False, "starts": 1, "epochs": 15}


class Outcomes:
    """Every label that one of the operators can give to a bag of one of the sizes. It numbers the V columns."""

    def __init__(self, operators: Iterable[Operator], sizes: Sequence[int], classes: int) -> None:
        self.columns: dict[Hashable, int] = {}
        self.width, self._layers = max(sizes) * classes, {}
        for sigma, size in [(function_of(sigma), size) for size in sizes for sigma in operators]:
            layer = lifted(sigma, size, classes)
            values = layer.distribution(torch.zeros(1, size, classes))[0]
            places = [self.columns.setdefault(value, len(self.columns)) for value in values]
            self._layers[id(sigma), size] = layer, torch.tensor(places)

    def __len__(self) -> int:
        return len(self.columns)

    def soft(self, logits: torch.Tensor, operator: Operator) -> torch.Tensor:
        """P: the distribution of σ of labels drawn from `logits [B, M, C]`."""
        layer, places = self._layers[id(function_of(operator)), logits.shape[1]]
        chances = layer.distribution(logits)[1].exp()
        return chances.new_zeros(len(logits), len(self)).index_copy(1, places.to(logits.device), chances)

    def hard(self, logits: torch.Tensor, operator: Operator) -> torch.Tensor:
        """The one-hot of σ of the likeliest labels."""
        certain = torch.full_like(logits, -math.inf).scatter(2, logits.argmax(2, keepdim=True), 0.0)
        return self.soft(certain, operator)

    def uniform(self, sets: np.ndarray) -> np.ndarray:
        """For each row of labels `[N, K]`, the uniform distribution on those that are outcomes."""
        places = np.array([[self.columns.get(label, len(self)) for label in row] for row in sets.tolist()])
        marks = np.zeros((len(sets), len(self) + 1), np.float32)
        np.put_along_axis(marks, places, 1, axis=1)
        return marks[:, :-1] / np.maximum(marks[:, :-1].sum(axis=1, keepdims=True), 1)

    def supervision(self, bags: Bags, labels: ArrayLike | None = None) -> Mapping[str, np.ndarray]:
        """The candidates, and what L_bag aims at: the paper's s if `labels` gives it, or else each candidate alike."""
        candidates = self.uniform(bags.s)
        if labels is None:
            return {"target": candidates, "candidates": candidates}
        if np.shape(labels) != (len(bags),):
            raise InputError(f"labels must have one entry for each bag, [{len(bags)}], not {list(np.shape(labels))}")
        return {"target": self.uniform(np.asarray(labels)[:, None]), "candidates": candidates}


def mixed(soft: torch.Tensor, candidates: torch.Tensor, op_weight: torch.Tensor | float) -> torch.Tensor:
    """p: the paper's bag prediction, which sees the candidate set."""
    return (1 - op_weight) * soft + op_weight * candidates


def bag_loss(prediction: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """L_bag = -log p(s)"""
    return -(target * (prediction + _TINY).log()).sum(1)


def entropy(logits: torch.Tensor) -> torch.Tensor:
    """L_cp: the mean entropy of a bag's instances."""
    return -(logits.softmax(2) * logits.log_softmax(2)).sum(2).mean(1)


def operator_terms(
    soft: torch.Tensor,
    hard: torch.Tensor,
    target: torch.Tensor,
    candidates: torch.Tensor,
    op_weight: torch.Tensor | float = OP_WEIGHT,
) -> torch.Tensor:
    """L_bag + L_con + 0.5 L_ctp: the three terms that depend on the operator."""
    constraint = -((soft * (candidates > 0)).sum(1) + _TINY).log()
    distance = (soft - hard).square().sum(1)
    return bag_loss(mixed(soft, candidates, op_weight), target) + constraint + CTP_WEIGHT * distance


class PaperLoss(BagLoss):
    """The loss of that `name`, with what it learns beside the classifier.

    Args:
        labels: The true labels of the bags, if they are to be seen beside the candidates.
    """

    def __init__(
        self, name: str, bags: Bags, operator: Operator, outcomes: Outcomes, labels: ArrayLike | None = None
    ) -> None:
        super().__init__(bags)
        self.name, self.operator, self.outcomes = name, operator, outcomes
        self.supervision = outcomes.supervision(bags, labels)
        if name in ("no-tp", "op-only"):  # a linear layer reads the bag's label off the instances' probabilities
            self.head: nn.Linear | None = nn.Linear(outcomes.width, len(outcomes))
        else:
            self.head, self.mix = None, nn.Parameter(torch.tensor([1 - OP_WEIGHT, OP_WEIGHT]).log())

    def prediction(self, logits: torch.Tensor, candidates: torch.Tensor) -> torch.Tensor:
        """p: the paper's bag prediction `[B, V]`."""
        if self.head is None:
            return mixed(self.outcomes.soft(self._seen(logits), self.operator), candidates, self.mix.softmax(0)[1])
        flat = logits.softmax(2).flatten(1)
        return self.head(nn.functional.pad(flat, (0, self.outcomes.width - flat.shape[1]))).softmax(1)

    def of_bags(self, logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        target, candidates = (logits.new_tensor(self.supervision[name][rows]) for name in ("target", "candidates"))
        logits = self._seen(logits)
        if self.head is None:
            soft, hard = self.outcomes.soft(logits, self.operator), self.outcomes.hard(logits.detach(), self.operator)
            terms = operator_terms(soft, hard, target, candidates, self.mix.softmax(0)[1])
        else:
            terms = bag_loss(self.prediction(logits, candidates), target)
        return terms if self.name == "op-only" else terms + CP_WEIGHT * entropy(logits)

    def _seen(self, logits: torch.Tensor) -> torch.Tensor:
        """Without CP every label is as likely as any other, whatever the instance."""
        return torch.zeros_like(logits) if self.name == "no-cp" else logits
