"""The default classifiers: a small convolutional network for images, and a perceptron for anything else."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from instantiations.common.models import scales

_LARGEST_SIDE = 40  # larger images are halved by further layers until they are this small
_FEATURES_AT_ONCE = 1024


def is_image(shape: Sequence[int]) -> bool:
    """[H, W], [H, W, channels] or [channels, H, W]."""
    sides = _layout(shape)[1:] if len(shape) in (2, 3) else (0,)
    return min(sides) >= 6


def _layout(shape: Sequence[int]) -> tuple[int, int, int]:
    """Channels, height and width."""
    if len(shape) == 2:
        return 1, shape[0], shape[1]
    return (shape[0], shape[1], shape[2]) if shape[0] < shape[2] else (shape[2], shape[0], shape[1])


def default_classifier(shape: Sequence[int], classes: int, sample: np.ndarray | None = None) -> nn.Module:
    """A fresh network for instances of `shape`, scaled to those in `sample`."""
    standardise = Standardise(shape)
    if sample is not None:
        standardise.measure(sample)
    if not is_image(shape):
        hidden = [nn.Linear(math.prod(shape), 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 128), nn.ReLU()]
        return nn.Sequential(standardise, nn.Flatten(), *hidden, nn.Linear(128, classes))
    channels, height, width = _layout(shape)
    side = max(height, width)
    planes, stride, kernel = (24, 2, 5) if side > 16 else (12, 1, 3)
    layers = [standardise, AsPlanes(), Jitter(), *_block(channels, planes, stride, kernel)]
    while side > _LARGEST_SIDE:
        layers += _block(planes, planes, 2)
        side = (side + 1) // 2
    layers += [*_block(planes, 2 * planes, 2), *_block(2 * planes, 2 * planes, 1), *_block(2 * planes, 4 * planes, 2)]
    layers.append(nn.Flatten())
    with torch.no_grad():
        features = nn.Sequential(*layers).eval()(torch.zeros(1, *shape)).shape[1]
    layers += [nn.Linear(features, 128), nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, classes)]
    return nn.Sequential(*layers).train()


def lenet(shape: Sequence[int], classes: int) -> nn.Module:
    """The plain LeNet of published results: no normalisation and no augmentation. Small images are padded."""
    channels, height, width = _layout(shape)
    padding = 0 if min(height, width) >= 16 else 2
    layers: list[nn.Module] = [AsPlanes()]
    for inputs, outputs in ((channels, 6), (6, 16)):
        layers += [nn.Conv2d(inputs, outputs, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU()]
    features = nn.Sequential(*layers)(torch.zeros(1, *shape)).numel()
    layers += [nn.Flatten(), nn.Linear(features, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def as_inputs(instances: np.ndarray, dtype: type = np.float32) -> torch.Tensor:
    """As a network gets them."""
    return torch.from_numpy(instances.astype(dtype))


def _block(inputs: int, outputs: int, stride: int, kernel: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    convolution.weight.data = convolution.weight.data.to(memory_format=torch.channels_last)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Standardise(nn.Module):
    """Zero mean and unit spread: over all pixels of an image, and for each feature of a vector."""

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        own = () if is_image(shape) else tuple(shape)
        self.register_buffer("mean", torch.zeros(own))
        self.register_buffer("spread", torch.ones(own))

    def measure(self, sample: np.ndarray) -> None:
        values = sample.reshape(len(sample), -1)
        blocks = np.array_split(values, math.ceil(values.shape[1] / _FEATURES_AT_ONCE), axis=1)
        found = [
            scales(as_inputs(own, np.float64), reach=5) for own in (blocks if self.mean.ndim else [values.ravel()])
        ]
        for own, parts in zip((self.mean, self.spread), zip(*found, strict=True), strict=True):
            own.copy_(torch.hstack(parts).view(own.shape))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return (inputs - self.mean) / self.spread


class AsPlanes(nn.Module):
    """Images as [B, channels, H, W]."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if images.ndim == 3:
            return images[:, None]
        return images if images.shape[1] < images.shape[3] else images.permute(0, 3, 1, 2)


class Jitter(nn.Module):
    """In training, a slight random turn, stretch, shear and shift of each image. It never mirrors."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return images
        maps = torch.eye(2, 3, device=images.device) + 0.16 * (2 * torch.rand(len(images), 2, 3).to(images) - 1)
        grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
