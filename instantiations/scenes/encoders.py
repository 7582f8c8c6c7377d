"""The default encoders of objects: a small convolutional network for crops, and a perceptron for vectors."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from algebra import Standardise

_LARGEST_SIDE = 64  # larger crops are shrunk
_SHIFT = 0.08  # of a crop's side
_NOISE = 0.2  # of a feature's spread
_DROP = 0.3
_FAINT = 0.15  # an edge of this contrast, in spreads of a pixel, counts about as much as any


def is_crop(shape: Sequence[int]) -> bool:
    """Whether convolutions suit objects of this shape: [H, W], [H, W, channels] or [channels, H, W]."""
    channels, *sides = sorted(shape) if len(shape) == 3 else (1, *shape)
    return len(sides) == 2 and channels <= 4 and min(sides) >= 6 and shape[1] >= 6


def default_encoder(sample: torch.Tensor, augment: bool) -> nn.Module:
    """A fresh network for objects like those of `sample`, scaled to them."""
    return CropEncoder(sample, augment) if is_crop(sample.shape[1:]) else VectorEncoder(sample.flatten(1))


def scaler_for(sample: np.ndarray | torch.Tensor) -> Standardise:
    """The layer that standardises each column of rows like these."""
    return Standardise(sample.shape[1:]).measure(sample, reach=6)


class VectorEncoder(nn.Module):
    """A linear map, with a hidden layer beside it for what that cannot tell."""

    def __init__(self, sample: torch.Tensor) -> None:
        super().__init__()
        self.standardise, self.linear = scaler_for(sample), nn.Linear(sample.shape[1], 64)
        self.hidden = nn.Sequential(nn.Linear(sample.shape[1], 64), nn.GELU(), nn.Linear(64, 64), nn.GELU())

    def forward(self, objects: torch.Tensor) -> torch.Tensor:
        vectors = self.standardise(objects.flatten(1))
        if self.training:  # so that it learns kinds of object, and not single ones
            vectors = vectors + _NOISE * torch.randn_like(vectors)
        return torch.cat([self.linear(vectors), self.hidden(vectors)], dim=1)


class CropEncoder(nn.Module):
    """One network on the pixels, and one on their edges, which show a shape alike in every colour.

    With `augment`, training shifts the crops and partly hides them. They are never mirrored, scaled or tinted, since a
    word may be about heading, size or tint.
    """

    def __init__(self, sample: torch.Tensor, augment: bool) -> None:
        super().__init__()
        self.augment, planes = augment, _planes(sample)
        side = max(planes.shape[2:])
        self.standardise = scaler_for(planes.reshape(-1, 1))
        self.pixels = _convolutions(planes.shape[1], side, [(16, 20), (32, 10), (48, 5), (48, 3)])
        self.edges = _convolutions(4, side, [(16, 20), (32, 10), (48, 5), (64, 3)], pooled=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, objects: torch.Tensor) -> torch.Tensor:
        planes = self.standardise(_planes(objects))
        if self.training and self.augment:
            planes = _shifted(_partly_hidden(planes))
        return functional.dropout(self._features(planes), _DROP, self.training)

    def averaged(self, objects: torch.Tensor) -> torch.Tensor:
        """The mean features of each crop and of four slight shifts of it, such as training saw."""
        planes = self.standardise(_planes(objects))
        height, width = planes.shape[2:]
        step = round(2 / 3 * _SHIFT * min(height, width))
        padded = functional.pad(planes, [step] * 4, mode="replicate")
        corners = {(step, step), *itertools.product((0, 2 * step), repeat=2)}
        crops = (padded[..., top : top + height, left : left + width] for top, left in sorted(corners))
        return torch.stack([self._features(crop) for crop in crops]).mean(0)

    def _features(self, planes: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.pixels(planes), self.edges(_edges(planes))], dim=1)


def _convolutions(inputs: int, side: int, stages: list[tuple[int, int]], pooled: int | None = None) -> nn.Module:
    """A stage has so many planes, and halves a picture that is larger than its side: by stride, or by pooling."""
    layers: list[nn.Module] = []
    for number, (outputs, largest) in enumerate(stages):
        halves = side > largest
        pools = halves and number == pooled
        size = 4 if halves and not number else 3
        layers.append(nn.Conv2d(inputs, outputs, size, 1 + (halves and not pools), 1, bias=False))
        if pools:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        inputs, side = outputs, -(-side // 2) if halves else side
    return nn.Sequential(*layers, nn.Flatten())


def _planes(crops: torch.Tensor) -> torch.Tensor:
    """`[B, channels, H, W]`"""
    crops = crops[..., None] if crops.ndim == 3 else crops
    planes = crops.permute(0, 3, 1, 2) if crops.shape[3] <= 4 else crops
    factor = math.ceil(max(planes.shape[2:]) / _LARGEST_SIDE)
    return functional.avg_pool2d(planes, factor, ceil_mode=True) if factor > 1 else planes


def _edges(planes: torch.Tensor) -> torch.Tensor:
    """In four directions, the greatest contrast that any channel has."""
    planes = functional.pad(planes.contiguous(), [0, 1, 0, 1], mode="replicate")
    falling, rising = planes[..., :-1, :-1] - planes[..., 1:, 1:], planes[..., :-1, 1:] - planes[..., 1:, :-1]
    steps = falling, rising, (falling + rising).mul_(0.7), (falling - rising).mul_(0.7)
    return torch.stack([step.abs().amax(1) for step in steps], dim=3).div_(_FAINT).add_(1).log_().permute(0, 3, 1, 2)


def _partly_hidden(planes: torch.Tensor) -> torch.Tensor:
    """Half of the crops with a disc from the middle of another laid over one side, as a nearer object would lie."""
    count, _, height, width = planes.shape
    angle, distance, depth = torch.rand(3, count, 1, 1)
    distance = 0.35 + 0.25 * distance
    y, x = distance * torch.sin(2 * torch.pi * angle), distance * torch.cos(2 * torch.pi * angle)
    rows, columns = ((torch.arange(side) + 0.5) / side - 0.5 for side in (height, width))
    discs = ((rows[:, None] - y).square() + (columns - x).square() < (distance + 0.03 - depth / 4).square()).to(
        planes.device
    )
    hidden = planes.clone()
    for crop, other in torch.randperm(count)[: count // 2 * 2].view(-1, 2).tolist():
        moved = planes[other].roll((int(y[crop] * height), int(x[crop] * width)), (1, 2))
        hidden[crop] = torch.where(discs[crop], moved, planes[crop])
    return hidden


def _shifted(planes: torch.Tensor) -> torch.Tensor:
    count, _, height, width = planes.shape
    margin = round(_SHIFT * min(height, width))
    padded = functional.pad(planes, [margin] * 4, mode="replicate").permute(0, 2, 3, 1)
    corners = torch.randint(2 * margin + 1, (count, 2)).tolist()
    moved = [crop[top : top + height, left : left + width] for crop, (top, left) in zip(padded, corners, strict=True)]
    return torch.stack(moved).permute(0, 3, 1, 2)
