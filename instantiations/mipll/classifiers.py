"""The networks of this package, and whether their inputs are pictures."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from algebra import InputError, default_network, grid_of

Networks = nn.Module | list[nn.Module]  # one for all instances, or one for each position

_SMOOTH = 0.1  # the correlation of neighbouring pixels that any picture has


def default_classifier(
    shape: Sequence[int], classes: int, sample: np.ndarray | None = None, *, augment: bool | None = None
) -> nn.Module:
    """The network that `fit` trains by default: the core's `default_network`.

    Args:
        shape: Of one instance.
        classes: The number of logits.
        sample: Instances `[N, *shape]` to standardise by.
        augment: Whether training turns and shifts the instances a little. By default only pictures in `sample` are.

    >>> default_classifier([4], 3)(torch.zeros(5, 4)).shape
    torch.Size([5, 3])
    """
    return default_network(shape, classes, sample, augment=are_pictures(sample) if augment is None else augment)


def are_pictures(sample: np.ndarray | None) -> bool:
    """Whether the instances are in the format of pictures: grids of `uint8`, grey or with 3 or 4 channels.

    Bytes whose neighbours do not resemble each other, such as one-hot rows or boards, are not taken for pictures.
    """
    if sample is None or sample.dtype != np.uint8 or (grid := grid_of(sample.shape[1:])) is None:
        return False
    planes = as_planes(as_inputs(sample[:200]))
    offsets = planes - planes.mean(dim=0)
    down, across = offsets[..., 1:, :] * offsets[..., :-1, :], offsets[..., 1:] * offsets[..., :-1]
    return grid[0] in (1, 3, 4) and bool(min(down.mean(), across.mean()) > _SMOOTH * offsets.square().mean())


def lenet(shape: Sequence[int], classes: int) -> nn.Module:
    """The plain LeNet of published results, with no normalisation and no augmentation. Small images are padded."""
    if (grid := grid_of(shape)) is None:
        raise InputError(f"LeNet reads pictures, not instances of the shape {list(shape)}")
    padding = 0 if min(grid[1:]) >= 16 else 2
    layers: list[nn.Module] = [_Planes()]
    for inputs, outputs in ((grid[0], 6), (6, 16)):
        layers += [nn.Conv2d(inputs, outputs, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU()]
    features = nn.Sequential(*layers)(torch.zeros(1, *shape)).numel()
    layers += [nn.Flatten(), nn.Linear(features, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def as_inputs(instances: np.ndarray) -> torch.Tensor:
    """The instances as a network gets them."""
    return torch.from_numpy(instances.astype(np.float32))


def as_planes(grids: torch.Tensor) -> torch.Tensor:
    """Grids as `[B, channels, H, W]`."""
    if grids.ndim == 3:
        return grids[:, None]
    return grids if grids.shape[1] < grids.shape[3] else grids.permute(0, 3, 1, 2)


class _Planes(nn.Module):
    def forward(self, grids: torch.Tensor) -> torch.Tensor:
        return as_planes(grids)
