"""Giving a classifier's labels another order: in its outputs while it trains, and in its weights for good."""

from collections.abc import Sequence

import torch
from torch import nn

from algebra.arrays.columns import Column
from algebra.fit.training.modules import are_close, part_of
from algebra.fit.training.networks import TrainedModule
from algebra.syntax.symbols import Symbol


def in_order(logits: torch.Tensor, orders: torch.Tensor) -> torch.Tensor:
    """The rows of each start, with their labels in its row of `orders`."""
    by_start = logits.reshape(len(orders), -1, logits.shape[-1])
    return by_start.take_along_dim(orders[:, None], 2).view(logits.shape)


def reorder(layer: nn.Module, order: torch.Tensor) -> None:
    """Move the layer's rows. A single logit stands for two labels, which its sign swaps."""
    for parameter in layer.parameters(recurse=False):
        parameter.data = parameter.data[order] if len(parameter) > 1 else parameter.data * (1 - 2 * int(order[0]))


def label_layer(trained: TrainedModule, hole: Symbol, columns: Sequence[Column]) -> str | None:
    """The name of a layer that has a row for each of the hole's labels, if moving the rows moves those alone.

    It tries that on `columns`, and leaves `trained` changed.
    """
    module, labels = part_of(trained.module, "module" if trained.wrapped else None), len(hole.result.carrier)
    wanted, order = trained.raw(hole, columns), torch.arange(labels).roll(1)
    wanted[hole.name] = wanted[hole.name].log_softmax(1)[:, order]
    for name, layer in reversed(list(module.named_modules())):
        rows = {parameter.shape[:1] for parameter in layer.parameters(recurse=False)}
        is_free = all(parameter.requires_grad for parameter in layer.parameters(recurse=False))
        if is_free and (rows == {(labels,)} or (rows == {(1,)} and labels == 2)):
            reorder(layer, order)
            found = trained.raw(hole, columns)
            found[hole.name] = found[hole.name].log_softmax(1)
            if all(are_close(found[output], wanted[output]) for output in wanted):
                return name
            reorder(layer, order.argsort())
    return None
