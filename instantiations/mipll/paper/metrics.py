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
from instantiations.mipll.paper.method import Method


@dataclass(frozen=True)
class Sample:
    bags: Bags  # with candidate sets
    labels: list[Any]  # of the bags: the paper's s
    hidden: np.ndarray  # of the instances, [N, M]


def classifier_metrics(method: Method, logits: np.ndarray, prediction: np.ndarray, sample: Sample) -> dict[str, float]:
    """From what `method.predictions` gives. Only the paper's BagAcc and its two gaps see the candidate sets."""
    from sklearn.metrics import f1_score

    wanted, predicted = np.array([method.outcomes.columns[label] for label in sample.labels]), logits.argmax(axis=2)
    unaided = method.outcomes.soft(torch.from_numpy(logits), method.operator).numpy()
    aided = float((prediction.argmax(axis=1) == wanted).mean())
    constraint = interpret(sample.labels, predicted, method.operator).ratio
    instances = float((predicted == sample.hidden).mean())
    return {
        "paper_bag_accuracy": aided,
        "bag_accuracy": float((unaided.argmax(axis=1) == wanted).mean()),
        "constraint": constraint,
        "instance_accuracy": instances,
        "macro_f1": float(f1_score(sample.hidden.ravel(), predicted.ravel(), average="macro", zero_division=0)),
        "bag_minus_constraint": aided - constraint,
        "bag_minus_instance": aided - instances,
    }


def operator_metrics(predicted: np.ndarray, sample: Sample, true: str, among: Sequence[str]) -> dict[str, float]:
    """ConsScore, ConsRatio and RatioMargin of the true operator, from the predicted labels `[N, M]`."""
    choice = choose_operator(sample.labels, predicted, among)
    return {name: getattr(choice, name)[true] for name in ("cons_score", "cons_ratio", "ratio_margin")}
