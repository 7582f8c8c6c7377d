"""The paper's metrics, on held-out bags whose instances' labels are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from instantiations.mipll.analysis.choosing import choose_operator
from instantiations.mipll.analysis.hypotheses import interpret
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.layer import lifted
from instantiations.mipll.operators import Operator, function_of
from instantiations.mipll.paper.method import Method

STUCK_BELOW = 0.8  # of Constraint; two digits that are swapped under sum leave about two thirds of the bags right


@dataclass(frozen=True)
class Sample:
    bags: Bags  # with candidate sets
    labels: list[Any]  # of the bags: the paper's s
    hidden: np.ndarray  # of the instances, [N, M]


def classifier_metrics(logits: np.ndarray, sample: Sample, operator: Operator) -> dict[str, float]:
    """From the logits `[N, M, C]`. None of these sees the candidate sets."""
    from sklearn.metrics import f1_score

    predicted = logits.argmax(axis=2)
    labels, log_probs = lifted(function_of(operator), *logits.shape[1:]).distribution(torch.from_numpy(logits))
    constraint = interpret(sample.labels, predicted, operator).ratio
    return {
        "bag_accuracy": float((np.array(labels)[log_probs.argmax(dim=1)] == sample.labels).mean()),
        "constraint": constraint,
        "instance_accuracy": float((predicted == sample.hidden).mean()),
        "macro_f1": float(f1_score(sample.hidden.ravel(), predicted.ravel(), average="macro", zero_division=0)),
        "stuck": constraint < STUCK_BELOW,
    }


def paper_metrics(method: Method, logits: np.ndarray, prediction: np.ndarray, sample: Sample) -> dict[str, float]:
    """From what `method.predictions` gives. The paper's BagAcc and its two gaps see the candidate sets."""
    found = classifier_metrics(logits, sample, method.operator)
    aided = float((prediction.argmax(axis=1) == [method.outcomes.columns[label] for label in sample.labels]).mean())
    return {
        "paper_bag_accuracy": aided,
        **found,
        "bag_minus_constraint": aided - found["constraint"],
        "bag_minus_instance": aided - found["instance_accuracy"],
    }


def operator_metrics(predicted: np.ndarray, sample: Sample, true: str, among: Sequence[str]) -> dict[str, float]:
    """ConsScore, ConsRatio and RatioMargin of the true operator, from the predicted labels `[N, M]`."""
    choice = choose_operator(sample.labels, predicted, among)
    return {name: getattr(choice, name)[true] for name in ("cons_score", "cons_ratio", "ratio_margin")}
