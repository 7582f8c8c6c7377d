"""A table with too many candidates to list, beside a network: each entry is a distribution until training ends."""

import numpy as np
import torch
from torch import nn

_PACE = 10.0  # an entry gets a gradient from few examples, so it must move faster than a weight


class SoftTable(nn.Module):
    """`given` has a result's position for each tuple of arguments, or -1 where that is to be learned."""

    ruled_out: torch.Tensor

    def __init__(self, given: np.ndarray, results: int) -> None:
        super().__init__()
        fixed = torch.as_tensor(given)[..., None]
        self.register_buffer("ruled_out", (fixed >= 0) & (fixed != torch.arange(results)))
        self.weight = nn.Parameter(torch.empty(self.ruled_out.shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.5 / _PACE)

    def forward(self, *positions: torch.Tensor) -> torch.Tensor:
        return (_PACE * self.weight[positions]).masked_fill(self.ruled_out[positions], -torch.inf)
