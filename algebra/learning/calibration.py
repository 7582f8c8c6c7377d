"""Finding the units of a regression before training.

The term may be anything, so the targets are not read off a column. The last layers' outputs are set free instead, and
each moves to where the loss wants it. If they come to rest, the task is a regression and they show its units. Scores
and logits never do.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from algebra.errors import InputError
from algebra.learning.losses import Loss
from algebra.learning.neural import Neural
from algebra.learning.problem import Problem
from algebra.learning.starts import Starts
from algebra.learning.training import grouped_minibatches
from algebra.learning.units import Units, affine_layers, along, as_rows, can_shift, ends_affine
from algebra.syntax.sorts import Truth

_BATCHES = 16  # in which the inputs are measured
_KEPT = 1 << 18  # numbers of one call of a layer
_MOVES = 120
_ENDLESS = 1e15
_NARROW, _LARGE = 0.1, 3.0  # a feature whose spread and size lie between these is left as it is
_REACH = 8.0  # spreads from the mean to the farthest value
_HOPELESS = 300.0  # an input of a network that is not rescaled

Moments = tuple[torch.Tensor, torch.Tensor]  # a shift and a scale for each feature


class _Wanted(NamedTuple):
    outputs: dict[nn.Module, Moments]
    best: float  # the loss with every output where it is wanted
    constant: float  # and with each at its mean


def calibrate(problem: Problem, networks: Sequence[Starts], loss: Loss, starts: int) -> float:
    """Give the networks their `units`, alike for the `starts` of each discrete choice. Returns the loss's unit."""
    sorts = [problem.algebra.symbols[name].result for name, f in problem.algebra.holes.items() if isinstance(f, Neural)]
    networks = [network for network in networks if affine_layers(network.copies[0])]
    if any(sort.finite or sort.fits(Truth) for sort in sorts):
        for network in networks:
            _warn_of_large_inputs(network)
        return 1.0
    return _rescale(problem, networks, loss, starts) if networks else 1.0


def _rescale(problem: Problem, networks: Sequence[Starts], loss: Loss, starts: int) -> float:
    batches, modules = _batches(problem), [network.copies[0] for network in networks]
    seen = _Seen(modules, lambda: loss(batches[0], [0]))
    if not seen.last:
        return 1.0
    rows = np.concatenate(batches[:2])
    wanted = [_wanted(seen.last, loss, rows, choice) for choice in range(len(loss.evaluators))]
    if not any(own.outputs for own in wanted):
        return 1.0
    for more in batches[1:]:
        seen.watch(lambda: loss(more, [0]))  # noqa: B023
    with torch.no_grad():
        gaps = [(float(loss(rows, [n])) - own.best, own.constant - own.best) for n, own in enumerate(wanted)]
    is_trained = any(left < whole / 2 for left, whole in gaps)
    for network, module in zip(networks, modules, strict=True):
        for name, layer in affine_layers(module).items():
            if layer in seen.inputs:
                shift, scale = _moments(torch.cat(seen.inputs[layer]), can_shift(layer, output=False))
                network.units.append(Units(name, False, shift[None], scale[None]))
            if found := [own.outputs[layer] for own in wanted if layer in own.outputs]:
                pairs = [own.outputs.get(layer, found[0]) for own in wanted for _ in range(starts)]
                network.units.append(Units(name, True, *map(torch.stack, zip(*pairs, strict=True))))
        for units in network.units if is_trained else ():  # it goes on from the function that it has learned
            units.fold(module, int(np.argmin([left for left, _ in gaps])) * starts, undo=True)
    return min((whole for _, whole in gaps if 0 < whole < math.inf), default=1.0)


def _warn_of_large_inputs(network: Starts) -> None:
    """A classifier is trained on its inputs as they are."""
    seen = _Seen([network.copies[0]], network.sample_outputs)
    largest = max((float(rows.abs().max()) for calls in seen.inputs.values() for rows in calls), default=0)
    if _HOPELESS < largest < math.inf:
        advice = "it will learn little unless you standardise them"
        warnings.warn(f"the module of {network.holes[0].name} gets numbers such as {largest:g}; {advice}", stacklevel=2)


def _batches(problem: Problem) -> list[np.ndarray]:
    training, count, rng = problem.training, len(problem.corpus), np.random.default_rng(problem.seed)
    groups = np.arange(count) if training.together is None else np.unique(training.together, return_inverse=True)[1]
    return grouped_minibatches(groups, training.schedule(count)[1], rng)[:_BATCHES]


class _Seen:
    """The inputs of the layers that nothing trainable precedes, and the last layer of each module."""

    def __init__(self, modules: Sequence[nn.Module], run: Callable[[], Any]) -> None:
        self._owners = {layer: module for module in modules for layer in affine_layers(module).values()}
        self._inner = {layer for layer, module in self._owners.items() if _standardises(module)}
        self.inputs: dict[nn.Module, list[torch.Tensor]] = defaultdict(list)
        self._ends: dict[nn.Module, list[nn.Module]] = defaultdict(list)
        self.watch(run)
        self.last = [layers[-1] for layers in self._ends.values() if ends_affine(layers[-1])]

    def watch(self, run: Callable[[], Any]) -> None:
        with contextlib.ExitStack() as hooks:
            for layer in self._owners:
                hooks.enter_context(layer.register_forward_hook(self._note))
            run()
        for layer in self._inner:
            self.inputs.pop(layer, None)

    def _note(self, layer: nn.Module, args: tuple[Any, ...], output: Any) -> None:
        self._ends[self._owners[layer]].append(layer)
        if not args or not isinstance(args[0], torch.Tensor) or args[0].requires_grad:
            self._inner.add(layer)
        elif args[0].numel():
            self.inputs[layer].append(as_rows(layer, args[0])[:: 1 + args[0].numel() // _KEPT].clone())


def _standardises(module: nn.Module) -> bool:
    """Such a layer passes the data through until it has been trained."""
    return any(getattr(part, "track_running_stats", False) and not part.affine for part in module.modules())


class _Free:
    """Stands in for the output of one call of a layer. Steps follow the gradient's sign alone, so they reach far."""

    def __init__(self, layer: nn.Module, like: torch.Tensor) -> None:
        self.layer = layer
        self.values = torch.linspace(0.1, 1, like.numel()).to(like).reshape(like.shape).requires_grad_()
        self.step, self.sign = torch.full_like(like, 0.5), torch.zeros_like(like)
        self.moved, self.turned = torch.zeros_like(like, dtype=torch.bool), torch.zeros_like(like, dtype=torch.bool)

    @torch.no_grad()
    def move(self, gradient: torch.Tensor | None) -> bool:
        """Returns whether nearly all values are at rest."""
        sign = torch.zeros_like(self.sign) if gradient is None else gradient.nan_to_num().sign()
        agrees = sign * self.sign
        self.moved |= sign != 0
        self.turned |= agrees < 0
        self.step *= torch.where(agrees < 0, 0.5, torch.where(agrees > 0, torch.where(self.turned, 1.2, 2.0), 1.0))
        self.sign = sign * (agrees >= 0)
        self.values -= self.sign * self.step
        steps, values = as_rows(self.layer, self.step * (sign != 0)), as_rows(self.layer, self.values)
        return bool((steps > 0.02 * _spread(values)).float().mean(0).max() < 0.1)


def _wanted(layers: Sequence[nn.Module], loss: Loss, rows: np.ndarray, choice: int) -> _Wanted:
    free: dict[tuple[Any, ...], _Free] = {}
    nothing = _Wanted({}, -math.inf, -math.inf)

    def under(replace: Callable[[_Free], torch.Tensor]) -> torch.Tensor:
        calls = itertools.count()

        def hook(layer: nn.Module, args: Any, output: torch.Tensor) -> torch.Tensor:
            if (key := (next(calls), layer, output.shape)) not in free:
                free[key] = _Free(layer, output.detach())
            return replace(free[key]).clone()

        with contextlib.ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(hook))
            return loss(rows, [choice])[0]

    losses = []
    try:
        for _ in range(_MOVES):
            if not (value := under(lambda own: own.values)).requires_grad:
                return nothing
            losses.append(value.item())
            gradients = torch.autograd.grad(value, [own.values for own in free.values()], allow_unused=True)
            at_rest = [own.move(gradient) for own, gradient in zip(free.values(), gradients, strict=True)]
            if all(at_rest) or max(own.step.max() for own in free.values()) > _ENDLESS:
                break
        outputs = {layer: found for layer in layers if (found := _at_rest(layer, list(free.values())))}
        if not outputs:
            _warn_if_endless(loss, losses)
            return nothing
        means = {layer: along(layer, shift) for layer, (shift, _) in outputs.items()}
        constant = under(lambda own: means.get(own.layer, own.values).expand_as(own.values)).item()
    except InputError:  # the outputs have left the values on which the term is defined
        return nothing
    best = min(losses)
    return _Wanted(outputs, best, constant) if constant - best <= 4 * (losses[0] - best) else nothing


def _at_rest(layer: nn.Module, free: Sequence[_Free]) -> Moments | None:
    """The units of the features that have mostly turned back on their way."""
    values, moved, turned = (
        torch.cat([as_rows(layer, getattr(own, part).detach()) for own in free if own.layer is layer])
        for part in ("values", "moved", "turned")
    )
    rests = turned.sum(0) > 0.75 * moved.sum(0)
    if not rests.any():
        return None
    filler = values.masked_fill(~turned, torch.nan).nanmedian(0).values.nan_to_num()
    shift, scale = _moments(torch.where(turned, values, filler)[turned.any(1)], can_shift(layer, True), output=True)
    return shift * rests, scale.where(rests, 1)


def _warn_if_endless(loss: Loss, losses: Sequence[float]) -> None:
    if loss.task.goal == "max" and not loss.own and min(losses) < -_ENDLESS / 10:
        advice = 'if it is a distance or a cost, write Task(..., goal="min")'
        warnings.warn(f"{loss.corpus[0].term!r} is maximised, and can grow without bound; {advice}", stacklevel=2)


def _spread(values: torch.Tensor) -> torch.Tensor:
    return values.std(0, correction=0).maximum(values.abs().amax(0) * 1e-4)


def _moments(sample: torch.Tensor, shifts: bool, output: bool = False) -> Moments:
    """Units for the columns that are far from standard. One that is mostly the same, as a flag is, is not narrow."""
    values = sample.double().nan_to_num(0, 0, 0)
    shift, size = values.mean(0) * shifts, values.square().mean(0).sqrt()
    offsets = values - shift
    scale = offsets.square().mean(0).sqrt().maximum(offsets.abs().amax(0) / _REACH)
    varies = (values != values.median(0).values).double().mean(0) > 0.4
    narrow = (scale < _NARROW) & (varies | output) & (size > 0)
    scale = scale.maximum(size * 1e-6) if output else torch.where(varies, scale, scale.clamp(min=1))
    odd = narrow | (size > _LARGE)
    return (shift * odd).to(sample), scale.where(odd, 1).to(sample)
