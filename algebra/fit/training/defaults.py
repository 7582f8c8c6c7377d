"""The networks that a hole gets if the user names none: a perceptron for vectors, and convolutions for grids."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import nn
from torch.nn import functional

from algebra.errors import InputError
from algebra.fit.training.calling import element_of, gives_truths, labels_of
from algebra.fit.training.scaling import Standardise
from algebra.syntax.symbols import Symbol

_SMALLEST_SIDE = 6  # of a grid that convolutions can shrink three times
_LARGEST_SIDE = 40  # larger grids are halved by further layers until they are this small
_REACH = 5.0  # spreads from the mean to the farthest value of the sample


def default_network(
    shape: Sequence[int], outputs: int, sample: ArrayLike | None = None, *, augment: bool = False
) -> nn.Sequential:
    """A fresh network for instances of one shape, which begins with a `Standardise`.

    A grid `[H, W]`, `[H, W, channels]` or `[channels, H, W]` whose sides are at least 6 gets four convolutions. Any
    other shape gets a perceptron with two hidden layers.

    Args:
        shape: Of one instance.
        outputs: The number of logits or values for an instance.
        sample: Instances `[N, *shape]` to standardise by. Without it the inputs are taken as they are.
        augment: Whether the instances are pictures, which training may turn, stretch and shift a little.

    >>> default_network([8, 8], 10)(torch.zeros(3, 8, 8)).shape
    torch.Size([3, 10])
    """
    grid = grid_of(shape)
    if augment and not grid:
        raise InputError(f"augment is for pictures with sides of {_SMALLEST_SIDE} or more, not the shape {list(shape)}")
    scaler = Standardise(() if grid else shape)
    if sample is not None:
        scaler.measure(sample, _REACH)
    if not grid:
        hidden = [nn.Linear(math.prod(shape), 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 128), nn.ReLU()]
        return nn.Sequential(scaler, nn.Flatten(), *hidden, nn.Linear(128, outputs))
    channels, side = grid[0], max(grid[1:])
    planes, stride, kernel = (24, 2, 5) if side > 16 else (12, 1, 3)
    layers = [scaler, _AsPlanes(), _Jitter() if augment else nn.Identity(), *_block(channels, planes, stride, kernel)]
    while side > _LARGEST_SIDE:
        layers += _block(planes, planes, 2)
        side = (side + 1) // 2
    layers += [*_block(planes, 2 * planes, 2), *_block(2 * planes, 2 * planes, 1), *_block(2 * planes, 4 * planes, 2)]
    layers.append(nn.Flatten())
    with torch.no_grad():
        features = nn.Sequential(*layers).eval()(torch.zeros(1, *shape)).shape[1]
    layers += [nn.Linear(features, 128), nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, outputs)]
    return nn.Sequential(*layers).train()


def grid_of(shape: Sequence[int]) -> tuple[int, int, int] | None:
    """The channels, height and width of a shape that `default_network` reads as a grid, or else None.

    >>> grid_of([32, 24, 3]), grid_of([64])
    ((3, 32, 24), None)
    """
    if len(shape) == 2:
        grid = 1, shape[0], shape[1]
    elif len(shape) == 3:
        grid = (shape[0], shape[1], shape[2]) if shape[0] < shape[2] else (shape[2], shape[0], shape[1])
    else:
        return None
    return grid if min(grid[1:]) >= _SMALLEST_SIDE else None


class DefaultModule(nn.Module):
    """The module of `Neural()` for one hole. Its layers are made by `build`, or else at its first call."""

    like: torch.Tensor

    def __init__(self, hole: Symbol, augment: bool) -> None:
        super().__init__()
        lengths, labels = element_of(hole.result)[1], labels_of(hole)
        if not hole.arguments or None in lengths:
            raise InputError(f"Neural() needs a hole with arguments and a result of fixed size; give {hole} a module")
        self.name, self.augment, self.squashes = hole.name, augment, gives_truths(hole)
        self.result_shape = [*filter(None, lengths), len(labels.carrier) if labels else 1]
        elements = [element_of(sort)[0] for sort in hole.arguments]
        self.values = [len(sort.carrier) if sort.finite else 0 for sort in elements]  # these arrive as positions
        self.layers: nn.Module | None = None
        self.register_buffer("like", torch.zeros(0), persistent=False)

    def build(self, shapes: Sequence[Sequence[int]]) -> None:
        """Make the layers for arguments of these shapes."""
        widths = [math.prod(shape) * (values or 1) for shape, values in zip(shapes, self.values, strict=True)]
        shape = shapes[0] if self._is_grid(shapes) else [sum(widths)]
        with torch.random.fork_rng(devices=[]):
            network = default_network(shape, math.prod(self.result_shape), augment=self.augment)
        self.layers = network[1:].to(self.like).train(self.training)  # the trainer standardises the inputs

    def forward(self, *arguments: torch.Tensor) -> torch.Tensor:
        if not all(isinstance(argument, torch.Tensor) for argument in arguments):
            raise InputError(f"Neural() reads numbers and arrays, but {self.name} gets other values; give it a module")
        shapes = [argument.shape[1:] for argument in arguments]
        if self.layers is None:
            self.build(shapes)
        assert self.layers is not None
        inputs = arguments[0]
        if not self._is_grid(shapes):
            pairs = zip(arguments, self.values, strict=True)
            parts = [functional.one_hot(given, values).to(self.like) if values else given for given, values in pairs]
            inputs = torch.cat([part.reshape(len(part), -1) for part in parts], dim=1)
        output = self.layers(inputs).unflatten(1, self.result_shape)
        return output.sigmoid() if self.squashes else output

    def _is_grid(self, shapes: Sequence[Sequence[int]]) -> bool:
        return self.values == [0] and grid_of(shapes[0]) is not None


def _block(inputs: int, outputs: int, stride: int, kernel: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    convolution.weight.data = convolution.weight.data.to(memory_format=torch.channels_last)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class _AsPlanes(nn.Module):
    """Grids as `[B, channels, H, W]`."""

    def forward(self, grids: torch.Tensor) -> torch.Tensor:
        if grids.ndim == 3:
            return grids[:, None]
        return grids if grids.shape[1] < grids.shape[3] else grids.permute(0, 3, 1, 2)


class _Jitter(nn.Module):
    """In training, a slight random turn, stretch, shear and shift of each picture. It never mirrors."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return images
        maps = torch.eye(2, 3, device=images.device) + 0.16 * (2 * torch.rand(len(images), 2, 3).to(images) - 1)
        grid = functional.affine_grid(maps.to(images), list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
