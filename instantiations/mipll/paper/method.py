"""The paper's second scenario: the operator is known, and a classifier is trained by its loss or by an ablation."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from algebra import Algebra, InputError, Neural, Result, Standardise
from instantiations.common.models import seeded
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.examples import examples_of
from instantiations.mipll.losses.four_terms import ADAM, Outcomes, PaperLoss
from instantiations.mipll.operators import Operator
from instantiations.mipll.options import PAPER_LOSSES
from instantiations.mipll.template import Template


class Method:
    """The template, trained by one of `LOSSES`. Bags have any of `sizes`.

    >>> bags = Bags(np.eye(2)[[[0, 1], [1, 1]]], [1, 2])
    >>> len(Method("paper", "sum", 2, nn.Linear(2, 2), sizes=[2]).fit(bags, epochs=3).history)
    3
    """

    def __init__(self, loss: str, operator: Operator, classes: int, classifier: nn.Module, sizes: list[int]) -> None:
        if loss not in PAPER_LOSSES:
            raise InputError(f"unknown loss {loss!r}; choose from {', '.join(PAPER_LOSSES)}")
        self.loss, self.operator, self.outcomes = loss, operator, Outcomes([operator], sizes, classes)
        scales = any(isinstance(part, Standardise) for part in classifier.modules())
        self.template = Template({"known": operator}, classes, Neural(classifier, rescale=not scales), sizes)
        self.trained = weakref.WeakKeyDictionary[Algebra, PaperLoss]()  # the loss has weights too

    def fit(
        self, bags: Bags, labels: ArrayLike | None = None, *, validation: Bags | None = None, **options: Any
    ) -> Result:
        """`labels` are the true labels of the bags, which the paper's loss sees beside the candidates."""
        given = {name: value for name, value in options.items() if value is not None}
        held_out = None if validation is None else examples_of(self.template, validation)
        with seeded(given.get("seed", 0)):
            loss = PaperLoss(self.loss, bags, self.operator, self.outcomes, labels)
        examples = examples_of(self.template, bags)
        result = self.template.task.fit(examples, validation=held_out, loss=loss, **{**ADAM, **given})
        self.trained[result.algebra] = loss.cpu()
        return result

    def predictions(self, instance: Algebra, bags: Bags) -> tuple[np.ndarray, np.ndarray]:
        """For bags of one size: the logits `[N, M, C]`, and the paper's bag prediction `[N, V]`."""
        if (bags.lengths < bags.x.shape[1]).any():
            raise InputError("the paper's bag prediction is made for bags of one size, and these have several")
        if instance not in self.trained:
            raise InputError("the instance must be the `algebra` of a result that this method's `fit` gave")
        network: Any = instance["classify"]
        columns = (bags.column(np.arange(len(bags)), np.full(len(bags), place)) for place in range(bags.x.shape[1]))
        logits = torch.stack(list(map(network.logits, columns)), dim=1)
        with torch.no_grad():
            prediction = self.trained[instance].prediction(logits, torch.from_numpy(self.outcomes.uniform(bags.s)))
        return logits.numpy(), prediction.numpy()
