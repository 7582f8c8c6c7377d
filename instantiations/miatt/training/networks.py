"""The modules that fill the holes by default."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from algebra import Standardise
from instantiations.miatt.features import Features
from instantiations.miatt.labels import Labels
from instantiations.miatt.reliability.confusions import Confusions

_NOISE, _MOST_NOISE = 2.4, 1.4  # in standard deviations of a feature
_FEW = 128  # items for each class; with more, there is less noise
_NEIGHBOURS = 2000  # items, at most, among which the nearest are sought
_SAMPLED = 1 << 23  # numbers of the features, at most, that set their scales
_PACE = 10.0  # How many times faster than a weight a confusion's logit moves. More overfits sources with few labels.


class Classifier(Standardise):
    """A perceptron on standardised features. Noise in training keeps it from learning single wrong labels by heart."""

    noise: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__([features], limit=5)
        hidden = min(max(128, 4 * classes), 1024)
        self.layers = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), _DropHalf(), nn.Linear(hidden, classes))
        self.register_buffer("noise", torch.ones(1))

    def adapt(self, features: Features, rows: np.ndarray, classes: int) -> None:
        """Take the scales and the noise from these rows."""
        count = min(len(rows), max(50, _SAMPLED // len(self.mean)))
        sample = features.take(rows[np.linspace(0, len(rows) - 1, count).astype(int)]).reshape(count, -1)
        self.measure(sample, reach=math.inf)  # Outliers are clamped instead.
        points = super().forward(torch.from_numpy(sample[:: math.ceil(count / _NEIGHBOURS)]))
        nearest = torch.cdist(points, points).fill_diagonal_(math.inf).amin(dim=1).median().nan_to_num(posinf=0)
        # Where items lie far from their nearest neighbours, there is no fine detail for the noise to blur.
        gap = nearest.item() ** 2 / max(int(self.spread.isfinite().sum()), 1)
        self.noise.fill_(min(_NOISE * gap, _MOST_NOISE) * min(1, _FEW * classes / len(rows)) ** 0.25)

    def forward(self, inputs: Tensor) -> Tensor:
        values = super().forward(inputs.reshape(len(inputs), -1))
        return self.layers(values + self.noise * torch.randn_like(values) if self.training else values)


class _DropHalf(nn.Module):
    """`nn.Dropout(0.5)`, which on a CPU takes three times as long to draw its mask."""

    def forward(self, values: Tensor) -> Tensor:
        return values * torch.randint_like(values, 2).mul_(2) if self.training else values


class Reliability(nn.Module):
    """The template's `labelled`: from items and classes `[B]` to the logit that the items get the labels they have.

    The confusion matrices of the `trained` sources are parameters, which begin as in `start`. The labels of any
    other sources count as `start` says.
    """

    start: Tensor
    fixed: Tensor
    ends: Tensor
    cells: Tensor

    def __init__(self, labels: Labels, start: Confusions, trained: np.ndarray) -> None:
        super().__init__()
        items, _, classes = map(len, labels.names)
        label, truth = np.ogrid[:classes, :classes]
        free = np.isin(labels.source, trained)
        order = np.flatnonzero(free)[np.argsort(labels.item[free], kind="stable")]
        fixed = start.evidence(labels.item[~free], labels.source[~free], labels.label[~free], items)
        # A module with an embedding gets whole numbers as they are.
        self.change = nn.Embedding.from_pretrained(torch.zeros(len(trained), classes**2), freeze=False)
        for name, values in {
            "start": np.log(start.batched(trained[:, None, None], truth, label).clip(1e-12)).astype(np.float32),
            "fixed": (fixed - 1e-6).astype(np.float32),  # a probability of 1 has no logit
            "ends": np.append(0, np.bincount(labels.item[free], minlength=items).cumsum()),  # of each item's labels
            "cells": np.searchsorted(trained, labels.source[order]) * classes + labels.label[order],
        }.items():
            self.register_buffer(name, torch.from_numpy(values))

    def log_confusions(self) -> Tensor:
        """`[trained source, label, truth]`."""
        return self.start.add(self.change.weight.view_as(self.start), alpha=_PACE).log_softmax(dim=1)

    def forward(self, item: Tensor, truth: Tensor) -> Tensor:
        items, place = item.unique_consecutive(return_inverse=True)
        ends = self.ends.index_select(0, items + 1)
        sizes = ends - self.ends.index_select(0, items)
        owner = torch.repeat_interleave(sizes)
        entry = (ends - sizes.cumsum(0)).index_select(0, owner) + torch.arange(len(owner), device=owner.device)
        each = self.log_confusions().flatten(0, 1).index_select(0, self.cells.index_select(0, entry))
        by_class = self.fixed.index_select(0, items).index_add(0, owner, each)
        log_p = by_class.flatten().index_select(0, place * by_class.shape[1] + truth)
        return log_p - torch.log(-torch.expm1(log_p))


class Segmenter(nn.Module):
    """A small convolutional network from images `[B, channels, H, W]` to logits `[B, H, W]`."""

    def __init__(self, channels: int, planes: int = 16) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm2d(channels, affine=False)
        self.stem = _block(2 * channels, planes, 4, 2, 1, 1)
        self.blocks = nn.ModuleList(_block(planes, planes, 3, 1, step, step) for step in (1, 2, 4, 2, 1))
        self.head = nn.Sequential(nn.Conv2d(planes, 4, 3, padding=1), nn.PixelShuffle(2))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        even = functional.pad(images, (0, width % 2, 0, height % 2), mode="replicate")
        values = self.standardise(even.contiguous(memory_format=torch.channels_last))
        detail = values - _blurred(values)  # faint things in a dark part then look like those in a bright one
        values = self.stem(torch.cat([values / 4, detail / (_blurred(detail.abs()) + 0.02)], dim=1))
        for block in self.blocks:
            values = values + block(values)
        return self.head(values)[:, 0, :height, :width]


def _blurred(images: Tensor) -> Tensor:
    """The mean over about 24 pixels each way."""
    height, width = images.shape[2:]
    is_uneven_on_mps = images.device.type == "mps" and (height % 8 or width % 8)  # it pools only in equal windows
    pooled = images.cpu() if is_uneven_on_mps else images
    coarse = functional.adaptive_avg_pool2d(pooled, (-(-height // 8), -(-width // 8))).to(images.device)
    coarse = functional.avg_pool2d(functional.pad(coarse, (1, 1, 1, 1), mode="replicate"), 3, 1)
    return functional.interpolate(coarse, images.shape[2:], mode="bilinear")


def _block(inputs: int, outputs: int, kernel: int, stride: int, padding: int, dilation: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
