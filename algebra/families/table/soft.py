"""A table with too many candidates to list, beside a network: each entry is a distribution until training ends."""

import numpy as np
import torch
from torch import nn

_PACE = 10.0  # an entry gets a gradient from few examples, so it must move faster than a weight
_SPREAD = 0.5  # of the first logits
_UNDER_FOLD = 30.0, 1.0  # the same two; a product of many nearly uniform steps passes on almost no gradient


class SoftTable(nn.Module):
    """`given` has a result's position for each tuple of arguments, or -1 where that is to be learned."""

    ruled_out: torch.Tensor

    def __init__(self, given: np.ndarray, results: int) -> None:
        super().__init__()
        self.pace, self.spread = _PACE, _SPREAD
        fixed = torch.as_tensor(given)[..., None]
        self.register_buffer("ruled_out", (fixed >= 0) & (fixed != torch.arange(results)))
        self.weight = nn.Parameter(torch.empty(self.ruled_out.shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.spread / self.pace)

    def suit_fold(self) -> None:
        """Start further from uniform, and move faster. See `SuitsFolds`."""
        before, (self.pace, self.spread) = self.spread / self.pace, _UNDER_FOLD
        self.weight.data *= self.spread / self.pace / before

    def start_at(self, probabilities: np.ndarray) -> None:
        """Give each entry this distribution, over the results that are not ruled out."""
        logits = torch.as_tensor(np.log(probabilities), dtype=self.weight.dtype)
        self.weight.data.copy_((logits - logits.mean(-1, keepdim=True)) / self.pace)

    def forward(self, *positions: torch.Tensor) -> torch.Tensor:
        return (self.pace * self.weight[positions]).masked_fill(self.ruled_out[positions], -torch.inf)
