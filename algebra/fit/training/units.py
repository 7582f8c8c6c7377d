"""Training a layer in other units than the data's, without changing what its module can compute.

A fresh layer expects and gives numbers near 1, and an optimiser moves its weights by about as much. So a layer may
train on standardised inputs and outputs. Both changes are affine, and are folded into its weights afterwards.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_RECURRENT = (nn.RNN, nn.GRU, nn.LSTM)
_NARROW, _LARGE = 0.1, 3.0  # a feature whose spread and size lie between these is left as it is
_REACH = 8.0  # spreads from the mean to the farthest value
_MANY = 32  # features; so many of one range are pixels or the like
_MEDIAN_OF = 128  # rows

Moments = tuple[torch.Tensor, torch.Tensor]  # a shift and a scale for each feature


def affine_layers(module: nn.Module) -> dict[str, nn.Module]:
    """By name, the layers that begin with an affine map whose weights are trained and are theirs alone."""
    uses = Counter(id(parameter) for _, parameter in module.named_parameters(remove_duplicate=False))
    return {
        name: layer
        for name, layer in module.named_modules()
        if type(layer) in (nn.Linear, *_CONVOLUTIONS, *_RECURRENT)
        and getattr(layer, "groups", 1) == 1
        and all(uses[id(part)] == 1 and part.requires_grad for pair in maps(layer) for part in pair if part is not None)
    }


def ends_affine(layer: nn.Module) -> bool:
    return not isinstance(layer, _RECURRENT)


def has_bias(layer: nn.Module) -> bool:
    return maps(layer)[0][1] is not None


def moments(sample: torch.Tensor, centred: bool, output: bool = False) -> Moments:
    """Units for the columns that are far from standard. One that is mostly the same, as a flag is, is not narrow."""
    values = sample.cpu().double().nan_to_num(0, 0, 0)
    shift, size = values.mean(0) * centred, values.square().mean(0).sqrt()
    offsets = values - shift
    spread, reach = offsets.square().mean(0).sqrt(), offsets.abs().amax(0)
    scale = spread.maximum(reach / _REACH)
    if output:
        varies, scale = size > 0, scale.maximum(size * 1e-6)
    else:
        varies = (values != values[:: 1 + len(values) // _MEDIAN_OF].median(0).values).double().mean(0) > 0.4
        scale = torch.where(varies, scale, scale.clamp(min=1))
        usual = reach > reach.max() / 3
        if len(size) >= _MANY and usual.double().mean() >= 0.5:  # a pixel that is seldom lit has the others' unit
            alike = (reach > reach.max() / 100) | (reach == 0)
            scale, size = scale.where(~alike, spread[usual].mean()), size.where(~alike, size.maximum(size[usual].min()))
            varies |= alike
    odd = ((scale < _NARROW) & varies & (scale > 0)) | (size.maximum(scale) > _LARGE)
    return (shift * odd).to(sample), scale.where(odd, 1).to(sample)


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

    def hooks(self, module: nn.Module, starts: Sequence[int]) -> list[RemovableHandle]:
        """With several `starts`, the layer gives the rows of one after those of another."""

        def before(layer: nn.Module, args: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            centred = args[0] if _pads_with_zeros(layer) else args[0] - along(layer, self.shift[0])
            return centred / along(layer, self.scale[0]), *args[1:]

        def centre(layer: Any, args: object, result: torch.Tensor) -> torch.Tensor:
            """The padding must shift with the input, or else the weights could not take the shift over."""
            return result - along(layer, (layer.weight * along(layer, self.shift[0] / self.scale[0])).flatten(1).sum(1))

        def after(layer: nn.Module, args: object, result: torch.Tensor) -> torch.Tensor:
            row = torch.tensor(starts).repeat_interleave(len(result) // len(starts)) if len(starts) > 1 else starts[0]
            return along(layer, self.shift[row]) + along(layer, self.scale[row]) * result

        layer = module.get_submodule(self.layer)
        if self.output:
            return [layer.register_forward_hook(after)]
        padded = [layer.register_forward_hook(centre, prepend=True)] if _pads_with_zeros(layer) else []
        return [layer.register_forward_pre_hook(before), *padded]

    @torch.no_grad()
    def fold(self, module: nn.Module, start: int, undo: bool = False) -> None:
        """Make the layer compute by itself what it did under the hook; or, to `undo`, the other way round."""
        layer, row = module.get_submodule(self.layer), start if self.output else 0
        shift, scale = self.shift[row], self.scale[row]
        shift, scale = (-shift / scale, 1 / scale) if undo else (shift, scale)
        for weight, bias in maps(layer):
            weight *= along(layer, scale[:, None]) if self.output else 1 / along(layer, scale)
            if bias is not None and self.output:
                bias.mul_(scale).add_(shift)
            elif bias is not None:
                bias.copy_(bias.cpu() - (weight.cpu().double() * along(layer, shift.cpu())).flatten(1).sum(1))


def maps(layer: nn.Module) -> list[tuple[torch.Tensor, torch.Tensor | None]]:
    """Each weight that meets the layer's input, with its bias."""
    ends = ["_ih_l0", "_ih_l0_reverse"][: 1 + layer.bidirectional] if isinstance(layer, _RECURRENT) else [""]
    return [(getattr(layer, f"weight{end}"), getattr(layer, f"bias{end}", None)) for end in ends]


def _pads_with_zeros(layer: nn.Module) -> bool:
    if not isinstance(layer, _CONVOLUTIONS) or layer.padding_mode != "zeros":
        return False
    return layer.padding != "valid" and any(layer.padding)


def _places(layer: nn.Module) -> int:
    """How many axes follow that of the features."""
    return len(layer.kernel_size) if isinstance(layer, _CONVOLUTIONS) else 0
