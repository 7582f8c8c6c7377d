"""Training a layer in other units than the data's, without changing what its module can compute.

A fresh layer expects and gives numbers near 1, and an optimiser moves its weights by about as much. So a layer may
train on standardised inputs and outputs. Both changes are affine, and are folded into its weights afterwards.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_RECURRENT = (nn.RNN, nn.GRU, nn.LSTM)


def affine_layers(module: nn.Module) -> dict[str, nn.Module]:
    """By name, the layers that begin with an affine map whose weights are trained and are theirs alone."""
    uses = Counter(id(parameter) for _, parameter in module.named_parameters(remove_duplicate=False))
    return {
        name: layer
        for name, layer in module.named_modules()
        if type(layer) in (nn.Linear, *_CONVOLUTIONS, *_RECURRENT)
        and getattr(layer, "groups", 1) == 1
        and all(uses[id(own)] == 1 and own.requires_grad for pair in _maps(layer) for own in pair if own is not None)
    }


def ends_affine(layer: nn.Module) -> bool:
    return not isinstance(layer, _RECURRENT)


def can_shift(layer: nn.Module, output: bool) -> bool:
    """A shift goes into the bias. Padding would not be shifted with the input."""
    padded = isinstance(layer, _CONVOLUTIONS) and layer.padding != "valid" and any(layer.padding)
    return _maps(layer)[0][1] is not None and (output or not padded)


def as_rows(layer: nn.Module, values: torch.Tensor) -> torch.Tensor:
    """What a layer takes or gives, with a column for each feature."""
    values = values.movedim(-1 - _places(layer), -1)
    return values.reshape(-1, values.shape[-1])


def along(layer: nn.Module, features: torch.Tensor) -> torch.Tensor:
    """A number for each feature, shaped to broadcast against what the layer takes or gives."""
    return features.reshape(*features.shape, *[1] * _places(layer))


class Units(nn.Module):
    """At one end of a layer, a value of the data is `shift + scale * value in training`. Both are [start, feature]."""

    shift: torch.Tensor
    scale: torch.Tensor

    def __init__(self, layer: str, output: bool, shift: torch.Tensor, scale: torch.Tensor) -> None:
        super().__init__()
        self.layer, self.output = layer, output
        self.register_buffer("shift", shift)
        self.register_buffer("scale", scale)

    def hook(self, module: nn.Module, starts: Sequence[int]) -> Any:
        """With several `starts`, the layer gives the rows of one after those of another."""

        def before(layer: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
            return (args[0] - along(layer, self.shift[0])) / along(layer, self.scale[0]), *args[1:]

        def after(layer: nn.Module, args: Any, result: torch.Tensor) -> torch.Tensor:
            own = torch.tensor(starts).repeat_interleave(len(result) // len(starts)) if len(starts) > 1 else starts[0]
            return along(layer, self.shift[own]) + along(layer, self.scale[own]) * result

        layer = module.get_submodule(self.layer)
        return layer.register_forward_hook(after) if self.output else layer.register_forward_pre_hook(before)

    @torch.no_grad()
    def fold(self, module: nn.Module, start: int, undo: bool = False) -> None:
        """Make the layer compute by itself what it did under the hook; or, to `undo`, the other way round."""
        layer, own = module.get_submodule(self.layer), start * self.output
        shift, scale = self.shift[own], self.scale[own]
        shift, scale = (-shift / scale, 1 / scale) if undo else (shift, scale)
        for weight, bias in _maps(layer):
            weight *= along(layer, scale[:, None]) if self.output else 1 / along(layer, scale)
            if bias is not None and self.output:
                bias.mul_(scale).add_(shift)
            elif bias is not None:
                bias -= (weight.double() * along(layer, shift)).flatten(1).sum(1)


@contextlib.contextmanager
def in_units(units: Any, module: nn.Module, starts: Sequence[int]) -> Iterator[None]:
    with contextlib.ExitStack() as hooks:
        for own in units:
            hooks.enter_context(own.hook(module, starts))
        yield


def _maps(layer: Any) -> list[tuple[torch.Tensor, torch.Tensor | None]]:
    """Each weight that meets the layer's input, with its bias."""
    ends = ["_ih_l0", "_ih_l0_reverse"][: 1 + layer.bidirectional] if isinstance(layer, _RECURRENT) else [""]
    return [(getattr(layer, f"weight{end}"), getattr(layer, f"bias{end}", None)) for end in ends]


def _places(layer: nn.Module) -> int:
    """How many axes follow that of the features."""
    return len(layer.kernel_size) if isinstance(layer, _CONVOLUTIONS) else 0
