"""Training by the top-k loss or by pseudolabels, in place of the exact likelihood."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from algebra import Examples, InputError, Result, Var
from instantiations.mipll.bags import Bags
from instantiations.mipll.imbalance import label_ratio
from instantiations.mipll.logits import Numbers, OverLogits, known
from instantiations.mipll.operators import Operator
from instantiations.mipll.pseudolabelling import pseudolabels
from instantiations.mipll.top_k import top_k_log_prob

TOP_K = 3
_SLACK = 0.05  # a minibatch's own shares stray from those of all bags

BagLoss = Callable[[torch.Tensor, np.ndarray], torch.Tensor]  # (logits [B, M, C], candidates [B, K]) -> [B]


def _bag_loss(name: str, bags: Bags, operator: Operator, classes: int) -> BagLoss:
    if name == "top-k":
        return lambda logits, s: -top_k_log_prob(logits, s, operator, TOP_K)
    ratio = label_ratio(bags, operator, classes)

    def against_pseudolabels(logits: torch.Tensor, s: np.ndarray) -> torch.Tensor:
        targets = pseudolabels(logits.softmax(dim=2).numpy(force=True), s, operator, ratio, slack=_SLACK)
        return -(logits.new_tensor(targets) * logits.log_softmax(dim=2)).sum(dim=(1, 2))

    return against_pseudolabels


def fit_by(
    loss: str, template: OverLogits, bags: Bags, operator: Operator, validation: Bags | None, **options: Any
) -> Result:
    """A result whose hole `logits` was trained by the loss."""
    if len(bags.anchor_y):
        raise InputError(f"the loss {loss!r} takes no anchors")
    of_bags, row = _bag_loss(loss, bags, operator, template.classes), Var("row", Numbers)

    def examples_of(own: Bags, name: str) -> Iterator[Examples]:
        cost = known(template.algebra, name, 2, lambda z, rows: of_bags(z, own.s[rows.long().numpy(force=True)]))
        for size, rows in own.by_size():
            logits, pins = template.of_bags(own, size, rows)
            yield Examples(cost(logits, row), {**pins, row: rows})

    examples = list(examples_of(bags, loss.replace("-", "_")))
    held_out = None if validation is None else list(examples_of(validation, "validation"))
    return template.task.fit(examples, validation=held_out, **{"starts": 1, **options})
