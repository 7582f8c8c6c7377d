"""Means along the last axis of `[..., N]`. A value of weight 0 is absent, and the mean of none is 0."""

import torch
from torch import Tensor


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    total = weights.sum(dim=-1)
    return (values * weights).sum(dim=-1) / torch.where(total > 0, total, 1)


def trimmed_mean(values: Tensor, weights: Tensor, trim: float) -> Tensor:
    """Without the share `trim` of the values at each end, rounded down. At most that leaves the median."""
    present = weights > 0
    count = present.sum(dim=-1, keepdim=True)
    dropped = torch.minimum((count * trim + 1e-4).long(), (count - 1).clamp(min=0) // 2)
    rank = values.masked_fill(~present, torch.inf).argsort(dim=-1, stable=True).argsort(dim=-1)
    return weighted_mean(values, weights * ((rank >= dropped) & (rank < count - dropped)))


def median_of_means(values: Tensor, weights: Tensor, groups: int) -> Tensor:
    """The values that are present are dealt in turn into the groups."""
    groups = min(groups, values.shape[-1])
    group = ((weights > 0).cumsum(dim=-1) - 1) % groups
    within = weights[..., None, :] * (group[..., None, :] == torch.arange(groups, device=values.device)[:, None])
    return trimmed_mean(weighted_mean(values[..., None, :], within), within.any(dim=-1).to(values), 0.5)
