"""What the named losses share: they train the one template, by the logits of its classifier."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from algebra import LogitLoss
from instantiations.mipll.data.bags import Bags


class BagLoss(LogitLoss):
    """A loss for the examples that `examples_of` makes of these bags. An anchor costs its cross-entropy."""

    def __init__(self, bags: Bags) -> None:
        super().__init__()
        self.bag_of, self.anchor_y = bags.in_order_of_size, bags.anchor_y

    def forward(self, logits: list[torch.Tensor], rows: np.ndarray) -> torch.Tensor:
        if rows[0] < len(self.bag_of):
            return self.of_bags(torch.stack(logits, dim=1), self.bag_of[rows])
        labels = torch.as_tensor(self.anchor_y[rows - len(self.bag_of)], device=logits[0].device)
        return functional.cross_entropy(logits[0], labels, reduction="none")

    def of_bags(self, logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        """`[B]`, from the logits `[B, M, C]` of the bags in these rows, which have one size."""
        raise NotImplementedError
