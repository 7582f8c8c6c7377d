"""Choosing, before training, the units in which each network's first and last layers train."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra.families.neural.networks import hooked
from algebra.fit.options import grouped_minibatches
from algebra.fit.problem import Problem
from algebra.fit.training.losses import Loss
from algebra.fit.training.starts import Starts
from algebra.fit.training.targets import Wanted, wanted_outputs
from algebra.fit.training.units import Moments, Units, affine_layers, as_rows, ends_affine, maps, moments
from algebra.syntax.sorts import Truth

_GLANCE, _BATCHES = 2, 16  # minibatches that show whether the inputs are far from standard, and that measure them
_KEPT = 1 << 17  # numbers of one call of a layer
_RAW = 30.0  # so large an input of a later layer has come past the first ones
_SUITED = 0.1, 10.0  # the spread of the outputs of a layer that suits its inputs
_OFF_CENTRE = 3.0  # and their mean at most, in spreads
_LEARNED = 0.25  # what new units must add to a classifier's loss, for it to count as trained
_TRACKED = 10  # batches, past which a normalisation counts as trained


def calibrate(problem: Problem, networks: Sequence[Starts], loss: Loss, starts: int) -> float:
    """Give the networks their `units`, alike for the `starts` of each discrete choice. Returns the loss's unit."""
    ends = [own for own in (_Ends(network, loss) for network in networks if network.shapes) if own.layers]
    if not ends:
        return 1.0
    batches, choices = _batches(problem), range(len(loss.evaluators))
    rows = np.concatenate(batches[:_GLANCE])

    @torch.no_grad()
    def losses() -> np.ndarray:
        return np.array([float(loss(rows, [choice])) for choice in choices])

    last = [own.last for own in ends if own.last is not None]
    wanted = [wanted_outputs(last, loss, rows, choice) for choice in choices if last]
    gaps = {choice: own.constant - own.best for choice, own in enumerate(wanted) if own.outputs}
    units = [[*own.input_units(batches), *own.output_units(wanted, starts)] for own in ends]
    changes = any(one.matters for own in units for one in own)
    before = losses() if changes else np.zeros(1)
    for own, found in zip(ends, units, strict=True):
        own.network.units.extend(found)
    if changes and gaps:
        fits = any(before[choice] - wanted[choice].best < gap / 2 for choice, gap in gaps.items())
    else:
        moved = any(not _is_fresh(layer) for own in ends for layer in own.inputs)
        fits = changes and moved and losses().min() - before.min() > _LEARNED
    for own in ends:
        own.keep_what_is_learned(fits, int(before.argmin()) * starts)
        if not fits:
            own.scale_later_layer(batches)
    return min((gap for gap in gaps.values() if 0 < gap < math.inf), default=1.0)


def _batches(problem: Problem) -> list[np.ndarray]:
    training, count, rng = problem.training, len(problem.corpus), np.random.default_rng(problem.seed)
    groups = np.arange(count) if training.together is None else np.unique(training.together, return_inverse=True)[1]
    return grouped_minibatches(groups, training.schedule(count)[1], rng)[:_BATCHES]


class _Ends:
    """The layers of one network that can take units. The first are those that nothing trainable precedes."""

    def __init__(self, network: Starts, loss: Loss) -> None:
        self.network, self.loss, self.module = network, loss, network.copies[0]
        self.names = {layer: name for name, layer in affine_layers(self.module).items()}
        self.inputs: dict[nn.Module, torch.Tensor] = {}  # a sample for each first layer
        calls: list[tuple[nn.Module, Any]] = []

        def cut_off(layer: nn.Module, args: tuple[Any, ...], output: Any) -> Any:
            calls.append((layer, args[0] if args else None))
            return output.detach().requires_grad_().clone() if ends_affine(layer) else None

        with hooked(self.names, cut_off):
            outputs = [own for found in network.sample_outputs() for own in found.values()] if self.names else []
        unfit = {layer for layer, given in calls if not isinstance(given, torch.Tensor)}
        unfit |= self._still_used([*outputs, *(given for layer, given in calls if layer not in unfit)])
        self.layers = [layer for layer in dict(calls) if layer not in unfit]
        self.first = [own for own in self.layers if not any(given.requires_grad for at, given in calls if at is own)]
        regresses = not any(hole.result.finite or hole.result.fits(Truth) for hole in network.holes)
        last = calls[-1][0] if calls else None
        self.last = last if regresses and last in self.layers and ends_affine(last) else None

    def _still_used(self, outputs: Sequence[torch.Tensor]) -> set[nn.Module]:
        """The layers whose weights reach these tensors by another way than a call, which units would not follow."""
        pairs = [(layer, own) for layer in self.names if ends_affine(layer) for own in layer.parameters()]
        if not pairs or not (sums := [own.real.sum() for own in outputs if own.requires_grad]):
            return set()
        gradients = torch.autograd.grad(sums, [own for _, own in pairs], allow_unused=True)
        return {layer for (layer, _), gradient in zip(pairs, gradients, strict=True) if gradient is not None}

    def input_units(self, batches: Sequence[np.ndarray]) -> list[Units]:
        """One for each first layer, even if it changes nothing: all processes and checkpoints must have the same."""
        units: list[Units] = []
        for some in (batches[:_GLANCE], batches):
            self.inputs = self._measured(self.first, some)
            units = [self._units(layer, moments(layer, sample)) for layer, sample in self.inputs.items()]
            if not any(own.matters for own in units):
                break
        return units

    def output_units(self, wanted: Sequence[Wanted], starts: int) -> list[Units]:
        if self.last is None or not (found := [own.outputs[self.last] for own in wanted if self.last in own.outputs]):
            return []
        pairs = [own.outputs.get(self.last, found[0]) for own in wanted for _ in range(starts)]
        return [Units(self.names[self.last], True, *map(torch.stack, zip(*pairs, strict=True)))]

    def keep_what_is_learned(self, fits: bool, start: int) -> None:
        """A fresh layer's weights are read in the new units. Any other's are converted, so its function stays."""
        counts = (getattr(part, "num_batches_tracked", None) for part in self.module.modules())
        trained = fits or any(count is not None and count > _TRACKED for count in counts)
        for units in self.network.units:
            layer = self.module.get_submodule(units.layer)
            if units.matters and (fits if units.output else trained or _was_made_for(layer, self.inputs[layer])):
                self.network.convert(units, start)

    def scale_later_layer(self, batches: Sequence[np.ndarray]) -> None:
        """Raw columns may join an embedding, or skip the first layer. The first fresh layer that meets them scales."""
        raw = []

        def note(layer: nn.Module, args: tuple[Any, ...], output: Any) -> None:
            if args[0].numel() and args[0].abs().max() > _RAW and _is_fresh(layer):
                raw.append(layer)

        with hooked([layer for layer in self.layers if layer not in self.first], note), torch.no_grad():
            self.network.sample_outputs()
        for layer, sample in self._measured(raw[:1], batches).items():
            shift, scale = moments(layer, sample)
            large = shift.abs() + scale > 1  # the other features are still to be learned
            self.network.units.insert(0, self._units(layer, (shift * large, scale.where(large, 1))))

    def _units(self, layer: nn.Module, found: Moments) -> Units:
        return Units(self.names[layer], False, found[0][None], found[1][None])

    def _measured(self, layers: Sequence[nn.Module], batches: Sequence[np.ndarray]) -> dict[nn.Module, torch.Tensor]:
        """What the layers get in training, where dropout and normalisation act otherwise than afterwards."""
        seen = defaultdict(list)

        def note(layer: nn.Module, args: tuple[Any, ...], output: Any) -> None:
            if args[0].numel():
                seen[layer].append(as_rows(layer, args[0])[:: args[0].numel() // _KEPT | 1].clone())

        with hooked(layers, note), _rehearsal(self.network):
            for rows in batches if layers else ():
                self.loss.evaluators[0].run(rows, deadline=self.loss.deadline)
        return {layer: torch.cat(seen[layer]) for layer in layers if layer in seen}


@contextlib.contextmanager
def _rehearsal(network: Starts) -> Iterator[None]:
    """Training mode, which leaves running statistics and the random state as they were."""
    buffers = network.copies.named_buffers()
    saved = {name: own.clone() for name, own in buffers if not isinstance(own, nn.UninitializedBuffer)}
    with torch.no_grad(), torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        network.set_mode(train=True)
        yield
        network.set_mode(train=False)
        for name, own in network.copies.named_buffers():
            if name in saved and own.shape == saved[name].shape:
                own.copy_(saved[name])


def _is_fresh(layer: Any) -> bool:
    """Whether the weights fill the range from which torch draws them, and none lies outside it."""
    weight = maps(layer)[0][0]
    sizes = weight.detach().abs() * math.sqrt(getattr(layer, "hidden_size", weight[0].numel()))
    return bool(sizes.max() < 1.01 and sizes.mean() > 0.5 - 1 / math.sqrt(sizes.numel()) - 0.02)


@torch.no_grad()
def _was_made_for(layer: nn.Module, sample: torch.Tensor) -> bool:
    """Whether it is not fresh, and gives moderate numbers for these inputs. A kernel's places count as independent."""
    if _is_fresh(layer):
        return False
    weight, bias = maps(layer)[0]
    weight, sample = weight.reshape(*weight.shape[:2], -1).float(), sample.float()
    mean = weight.sum(2) @ sample.mean(0) + (0 if bias is None else bias)
    offsets = (sample - sample.mean(0))[:: 1 + len(sample) // 256]
    spread = (offsets @ weight.transpose(0, 1).flatten(1)).square().mean().sqrt() * math.sqrt(weight.shape[2])
    return bool(_SUITED[0] <= spread <= _SUITED[1] and mean.square().mean().sqrt() <= _OFF_CENTRE * spread)
