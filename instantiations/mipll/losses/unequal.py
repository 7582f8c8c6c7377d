"""The top-k loss and pseudolabels (Tsamoura, Wang and Roth)."""

from __future__ import annotations

import numpy as np
import torch

from instantiations.mipll.analysis.imbalance import label_ratio
from instantiations.mipll.analysis.pseudolabelling import pseudolabels
from instantiations.mipll.analysis.top_k import top_k_log_prob
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.losses.base import BagLoss
from instantiations.mipll.operators import Operator

TOP_K = 3
_SLACK = 0.05  # the shares of the classes in a minibatch stray from those in all bags


class TopK(BagLoss):
    """Minus the log-probability of the three likeliest tuples that explain a bag."""

    def __init__(self, bags: Bags, operator: Operator) -> None:
        super().__init__(bags)
        self.s, self.operator = bags.s, operator

    def of_bags(self, logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        return -top_k_log_prob(logits, self.s[rows], self.operator, TOP_K)


class Pseudolabels(BagLoss):
    """The cross-entropy against each minibatch's pseudolabels, under the ratio that the bags' labels imply."""

    def __init__(self, bags: Bags, operator: Operator, classes: int) -> None:
        super().__init__(bags)
        self.s, self.operator, self.ratio = bags.s, operator, label_ratio(bags, operator, classes)

    def of_bags(self, logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        probabilities = logits.softmax(dim=2).numpy(force=True)
        targets = pseudolabels(probabilities, self.s[rows], self.operator, self.ratio, slack=_SLACK)
        return -(logits.new_tensor(targets) * logits.log_softmax(dim=2)).sum(dim=(1, 2))
