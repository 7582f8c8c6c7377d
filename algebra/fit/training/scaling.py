"""Standardising a module's inputs, with statistics that are measured once and saved with its weights."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from algebra.arrays.columns import to_numpy
from algebra.typing import Value


class Standardise(nn.Module):
    """A layer that subtracts a mean and divides by a spread. Until `measure` is called, it changes nothing.

    Args:
        shape: Of the statistics. They broadcast against one instance: `[features]` gives each feature its own, `[]`
            gives all pixels the same, and `[channels, 1, 1]` gives one for each channel.
        limit: Standardised values are clamped to this size.

    >>> scaler = Standardise([2]).measure([[0, 100], [2, 300]])
    >>> scaler(torch.tensor([[1.0, 300.0]])).tolist()
    [[0.0, 1.0]]
    """

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, shape: Sequence[int] = (), limit: float = math.inf) -> None:
        super().__init__()
        self.limit = limit
        self.register_buffer("mean", torch.zeros(tuple(shape)))
        self.register_buffer("spread", torch.ones(tuple(shape)))

    def measure(self, sample: ArrayLike, reach: float = 8.0) -> Standardise:
        """Take the statistics from instances `[N, ...]` of any dtype, and return this layer.

        No value of the sample ends up further than `reach` from 0, so a feature that is almost always the same does not
        explode when it differs. One that never varies gets an infinite spread, which drops it.
        """
        values = np.array(to_numpy(sample), float)
        shape = (1,) * (values.ndim - self.mean.ndim) + tuple(self.mean.shape)
        axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
        constant, mean = values.min(axes) == values.max(axes), values.mean(axes, keepdims=True)
        values -= mean
        farthest = np.abs(values, out=values).max(axes)
        spread = np.maximum(np.sqrt(np.square(values, out=values).mean(axes)), farthest / reach)
        self.mean.copy_(torch.tensor(mean).view(self.mean.shape))
        self.spread.copy_(torch.tensor(np.where(constant, np.inf, spread)).view(self.mean.shape))
        return self

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        values = (inputs - self.mean) / self.spread
        return values if self.limit == math.inf else values.clamp(-self.limit, self.limit)


class Rescaled(nn.Module):
    """A module behind scalers that no layer of it could absorb. `scalers` has them by the position of the argument."""

    def __init__(self, module: nn.Module, scalers: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.module, self.scalers = module, nn.ModuleDict(scalers)

    def forward(self, *inputs: Value) -> Value:
        scalers = self.scalers
        return self.module(*(scalers[str(n)](given) if str(n) in scalers else given for n, given in enumerate(inputs)))
