"""Finding the units of a regression's targets before training.

The term may be anything, so the targets are not read off a column. The last layers' outputs are set free instead, and
each moves to where the loss wants it. If they come to rest, the task is a regression and they show its units. Scores
and logits never do.
"""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from algebra.errors import InputError
from algebra.fit.training.losses import CorpusLoss
from algebra.fit.training.modules import hooked
from algebra.fit.training.units import Moments, along, as_rows, has_bias, moments
from algebra.runtime.budget import Budget

_MOVES = 120
_ENDLESS = 1e15
_UNITLESS = 0.1  # what doubling the outputs must cost at least, as a share of what a constant costs


class Wanted(NamedTuple):
    outputs: dict[nn.Module, Moments]
    best: float  # the loss with every output where it is wanted
    constant: float  # and with each at its mean


class _Free:
    """Stands in for the output of one call of a layer. Steps follow the gradient's sign alone, so they reach far."""

    def __init__(self, layer: nn.Module, like: torch.Tensor) -> None:
        self.layer = layer
        # No start is a round number, which could be its target and so never move.
        self.values = torch.linspace(0.113, 0.971, like.numel()).to(like).reshape(like.shape).requires_grad_()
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
        on_their_way = (sign != 0) & ~self.turned  # a few large targets among many zeros set the scale
        return not on_their_way.any() and bool((steps > 0.02 * _spread(values)).float().mean(0).max() < 0.1)


def wanted_outputs(
    layers: Sequence[nn.Module], loss: CorpusLoss, rows: np.ndarray, candidate: int, budget: Budget
) -> Wanted:
    free: dict[Hashable, _Free] = {}
    nothing = Wanted({}, -math.inf, -math.inf)

    def under(replace: Callable[[_Free], torch.Tensor]) -> torch.Tensor:
        calls = itertools.count()

        def hook(layer: nn.Module, args: object, output: torch.Tensor) -> torch.Tensor:
            if (key := (next(calls), layer, output.shape)) not in free:
                free[key] = _Free(layer, output.detach())
            return replace(free[key]).clone()

        with hooked(layers, hook):
            found = loss(rows, [candidate])
        return found.mean[0] if loss.custom or callable(loss.combine) else found.each.mean()

    losses = []
    try:
        for _ in range(_MOVES):
            if budget.spent or not (value := under(lambda call: call.values)).requires_grad:
                return nothing
            losses.append(value.item())
            gradients = torch.autograd.grad(value, [call.values for call in free.values()], allow_unused=True)
            at_rest = [call.move(gradient) for call, gradient in zip(free.values(), gradients, strict=True)]
            if all(at_rest) or max(call.step.max() for call in free.values()) > _ENDLESS:
                break
        outputs = {layer: found for layer in layers if (found := _at_rest(layer, list(free.values())))}
        if callable(loss.combine) and not all(call.turned.all() for call in free.values()):
            return nothing  # as under a maximum, where only some examples have a gradient
        if not outputs:
            _warn_if_endless(loss, losses)
            return nothing
        means = {layer: along(layer, shift) for layer, (shift, _) in outputs.items()}
        constant = under(lambda call: means.get(call.layer, call.values).expand_as(call.values)).item()
        doubled = under(lambda call: call.values * (1 + (call.layer in outputs))).item()
    except InputError:  # the outputs have left the values on which the term is defined
        return nothing
    best = min(losses)
    if doubled - best < _UNITLESS * (constant - best):  # as under a cosine, where they rest at any size
        return nothing
    return Wanted(outputs, best, constant) if constant - best <= 4 * (losses[0] - best) else nothing


def _at_rest(layer: nn.Module, free: Sequence[_Free]) -> Moments | None:
    """The units of the features that have mostly turned back on their way."""
    values, moved, turned = (
        torch.cat([as_rows(layer, getattr(call, part).detach()) for call in free if call.layer is layer])
        for part in ("values", "moved", "turned")
    )
    rests = turned.sum(0) > 0.75 * moved.sum(0)
    if not rests.any():
        return None
    filler = values.masked_fill(~turned, torch.nan).nanmedian(0).values.nan_to_num()
    shift, scale = moments(torch.where(turned, values, filler)[turned.any(1)], has_bias(layer), output=True)
    return shift * rests, scale.where(rests, 1)


def _warn_if_endless(loss: CorpusLoss, losses: Sequence[float]) -> None:
    if loss.task.goal == "max" and not loss.custom and min(losses) < -_ENDLESS / 10:
        advice = 'if it is a distance or a cost, write Task(..., goal="min")'
        warnings.warn(f"{loss.corpus[0].term!r} is maximised, and can grow without bound; {advice}", stacklevel=2)


def _spread(values: torch.Tensor) -> torch.Tensor:
    return values.std(0, correction=0).maximum(values.abs().amax(0) * 1e-4)
