"""Finding where a module meets numbers that are far from standard, and the units that would suit it there."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn

from algebra.fit.training.callbacks.targets import Wanted
from algebra.fit.training.calling import gives_truths, is_bytes, labels_of
from algebra.fit.training.losses import CorpusLoss
from algebra.fit.training.modules import float_like, hooked
from algebra.fit.training.scaling import Standardise
from algebra.fit.training.starts import Starts
from algebra.fit.training.units import Moments, Units, affine_layers, as_rows, ends_affine, has_bias, moments
from algebra.typing import Value

_KEPT = 1 << 17  # numbers of one call of a layer
_RAW = 30.0  # so large an input of a later layer has come past the first ones
_LOOKUPS = (nn.Embedding, nn.EmbeddingBag)
_MIXING = (nn.LayerNorm, nn.GroupNorm, nn.RMSNorm, nn.Dropout)  # raw columns must be scaled before they reach these


class Ends:
    """The layers of one network that can take units. The first are those that no trainable layer precedes.

    Make and use it while start 0 alone is alive.
    """

    def __init__(self, network: Starts, loss: CorpusLoss) -> None:
        self.network, self.loss, self.module = network, loss, network.copies[0]
        self.names = {layer: name for name, layer in affine_layers(self.module).items()}
        calls: list[tuple[nn.Module, Value]] = []
        self.mixes_first = False

        def cut_off(layer: nn.Module, args: tuple[torch.Tensor, ...], output: torch.Tensor) -> torch.Tensor | None:
            if isinstance(layer, _LOOKUPS):
                return output.detach()
            if isinstance(layer, _MIXING):
                self.mixes_first |= not calls
                return None
            calls.append((layer, args[0] if args else None))
            return output.detach().requires_grad_().clone() if ends_affine(layer) else None

        with hooked(
            [*self.names, *(part for part in self.module.modules() if isinstance(part, _LOOKUPS + _MIXING))], cut_off
        ):
            outputs = [output for found in network.sample_outputs() for output in found.values()]
        unfit = {layer for layer, given in calls if not isinstance(given, torch.Tensor)}
        unfit |= self._still_used([*outputs, *(given for layer, given in calls if layer not in unfit)])
        self.layers = [layer for layer in dict(calls) if layer not in unfit]
        self.first = [layer for layer in self.layers if not any(x.requires_grad for at, x in calls if at is layer)]
        regresses = not any(labels_of(hole) or gives_truths(hole) for hole in network.holes)
        last = calls[-1][0] if calls else None
        self.last = last if regresses and last in self.layers and ends_affine(last) else None

    def _still_used(self, outputs: Sequence[torch.Tensor]) -> set[nn.Module]:
        """The layers whose weights reach these tensors by another way than a call, which units would not follow."""
        pairs = [(layer, parameter) for layer in self.names if ends_affine(layer) for parameter in layer.parameters()]
        sums = [output.real.sum() for output in outputs if output.requires_grad]
        if not pairs or not sums:
            return set()
        gradients = torch.autograd.grad(sums, [parameter for _, parameter in pairs], allow_unused=True)
        return {layer for (layer, _), gradient in zip(pairs, gradients, strict=True) if gradient is not None}

    def measure(
        self, batches: Sequence[np.ndarray], glance: int, wanted: Sequence[Wanted], starts_each: int
    ) -> tuple[list[Units], dict[str, nn.Module]]:
        """Units for the first and last layers, and scalers for the arguments if the first layers cannot do the job."""
        units, scalers = self._for_inputs(batches[:glance])
        if units or scalers:
            units, scalers = self._for_inputs(batches)
        return units + self._for_outputs(wanted, starts_each), scalers

    def _for_inputs(self, batches: Sequence[np.ndarray]) -> tuple[list[Units], dict[str, nn.Module]]:
        inputs, arguments = self._observed(batches)
        if not arguments and all(sort.finite for symbol in self.network.samples for sort in symbol.arguments):
            return [], {}
        columns = next(iter(self.network.samples.values()))
        has_bytes = any(is_bytes(columns[position]) for position in arguments)
        direct = all(map(_still_bytes, inputs.values()))
        units = []
        for layer, sample in inputs.items():
            shift, scale = _moments(sample, has_bias(layer), has_bytes and direct)
            if _matter(shift, scale):
                units.append(Units(self.names[layer], False, shift[None], scale[None]))
        # A module with no matrix is a formula. A frozen matrix was made for certain inputs, perhaps bytes / 255.
        trains = {parameter.requires_grad for parameter in self.module.parameters() if parameter.ndim > 1}
        may_wrap = trains == {True} or (bool(trains) and has_bytes)
        absorbed = inputs and not self.mixes_first and (direct or not has_bytes) and not self._leaks(units)
        scalers = {}
        for position, given in arguments.items() if may_wrap and not absorbed else ():
            shared = given.ndim not in (2, 3) or is_bytes(columns[position])
            sample = given.reshape(-1, 1 if shared else given.shape[-1])
            shift, scale = _moments(sample, True, is_bytes(columns[position]))
            if _matter(shift, scale):
                scaler = scalers[str(position)] = Standardise(() if shared else shift.shape).to(float_like(self.module))
                scaler.mean.copy_(shift.view(scaler.mean.shape))
                scaler.spread.copy_(scale.view(scaler.mean.shape))
        return ([], dict(scalers)) if scalers else (units, {})

    def _leaks(self, units: Sequence[Units]) -> bool:
        """Whether raw numbers would still reach a later layer, as through a skip connection."""
        sizes = []
        later = [layer for layer in self.layers if layer not in self.first]
        with contextlib.ExitStack() as hooks, torch.no_grad():
            for hook in (hook for found in units for hook in found.hooks(self.module, [0])):
                hooks.enter_context(hook)
            hooks.enter_context(hooked(later, lambda layer, args, output: sizes.append(args[0].abs().flatten())))
            self.network.sample_outputs()
        return any(bool((size > _RAW).any()) for size in sizes)

    def _for_outputs(self, wanted: Sequence[Wanted], starts_each: int) -> list[Units]:
        """Each candidate has its own, for its starts and for their twins."""
        found = [target.outputs[self.last] for target in wanted if self.last in target.outputs]
        if self.last is None or not any(_matter(*pair) for pair in found):
            return []
        name = self.names[self.last]
        in_trunk = self.network.head not in (None, name)
        pairs = [found[0] if in_trunk else target.outputs.get(self.last, found[0]) for target in wanted]
        shift, scale = (
            torch.stack(part).repeat_interleave(starts_each, 0).repeat(2, 1) for part in zip(*pairs, strict=True)
        )
        return [Units(name, True, shift, scale)]

    def _observed(self, batches: Sequence[np.ndarray]) -> tuple[dict[nn.Module, torch.Tensor], dict[int, torch.Tensor]]:
        """What the first layers get in training, and by position the arguments that are floats."""
        inputs, arguments = defaultdict(list), defaultdict(list)

        def note_input(layer: nn.Module, args: tuple[torch.Tensor, ...], output: object) -> None:
            if args[0].numel():
                inputs[layer].append(as_rows(layer, args[0])[:: args[0].numel() // _KEPT | 1].clone())

        def note_arguments(given: Sequence[object]) -> None:
            for position, value in enumerate(given):
                if isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel():
                    arguments[position].append(value[:: value.numel() // _KEPT | 1].clone())

        self.network.on_arguments = note_arguments if len(self.network.samples) == 1 else None
        with hooked(self.first, note_input), _rehearsal(self.network):
            for rows in batches:
                self.loss.evaluators[0].run(rows, budget=self.loss.budget)
        self.network.on_arguments = None
        alike = {position: parts for position, parts in arguments.items() if len({p.shape[1:] for p in parts}) == 1}
        return (
            {layer: torch.cat(inputs[layer]) for layer in self.first if layer in inputs},
            {position: torch.cat(parts) for position, parts in alike.items()},
        )


def _moments(sample: torch.Tensor, centred: bool, of_bytes: bool) -> Moments:
    """Bytes are tried as fractions of 255, which is what a module that was trained on pictures expects."""
    if not of_bytes:
        return moments(sample, centred)
    shift, scale = moments(sample / 255, centred)
    return 255 * shift, 255 * scale


def _matter(shift: torch.Tensor, scale: torch.Tensor) -> bool:
    return bool(shift.any() or scale.ne(1).any())


def _still_bytes(sample: torch.Tensor) -> bool:
    """Whether a layer's input looks like the bytes of an argument, rearranged."""
    return bool((sample == sample.round()).all() and sample.min() >= 0 and sample.max() <= 255)


@contextlib.contextmanager
def _rehearsal(network: Starts) -> Iterator[None]:
    """Training mode, in which normalisation acts otherwise than afterwards. Running statistics stay as they were."""
    saved = {name: buffer.clone() for name, buffer in network.named_buffers() if not nn.parameter.is_lazy(buffer)}
    with torch.no_grad():
        network.train()
        yield
        network.eval()
        for name, buffer in network.named_buffers():
            if name in saved and buffer.shape == saved[name].shape:
                buffer.copy_(saved[name])
