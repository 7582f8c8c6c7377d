"""Modules that would train without an error and learn nothing, or the wrong thing."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import nn

from algebra.errors import InputError, OperatorError
from algebra.fit.training.calling import labels_of
from algebra.syntax.symbols import Symbol

# Nodes of the autograd graph that only move numbers about.
_RESHAPING = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "ToCopy", "Clone")
_PICKING = ("Select", "Slice", "Stack", "Unbind")


def check_module(hole: Symbol, module: nn.Module, output: torch.Tensor) -> None:
    """`output` is what the module gave for the hole, with gradients, on inputs that have none."""
    for name, parameter in module.named_parameters():
        if parameter.requires_grad and nn.parameter.is_lazy(parameter):
            raise InputError(
                f"the module of {hole.name} has a lazy layer that the examples do not reach, so {name} "
                "has no size; remove that layer, or give its sizes"
            )
    if labels_of(hole) and (squashing := final_squashing(output)):
        raise OperatorError(f"the module of {hole.name} must return logits, not probabilities; remove its {squashing}")
    registered = {id(tensor) for tensor in (*module.parameters(), *module.buffers())}
    if any(id(leaf) not in registered for leaf in _leaves(output)):
        raise InputError(
            f"a copy of the module of {hole.name} uses weights that are not its own, so they would be neither trained "
            "nor saved; make every layer that it calls an attribute, or an entry of an nn.ModuleList"
        )


def final_squashing(output: torch.Tensor) -> str | None:
    """The name of the sigmoid or softmax that made this output, if one did."""
    node = output.grad_fn
    while node is not None and node.name().startswith(_RESHAPING + _PICKING):
        node = node.next_functions[-1][0]
    if node is not None and node.name().startswith("Sigmoid"):
        return "sigmoid"
    if node is not None and node.name().startswith("Softmax"):
        return "softmax"
    sums_to_one = output.shape[-1] > 1 and (output > 0).all() and (output.sum(-1) - 1).abs().max() < 1e-6
    return "softmax" if sums_to_one else None


def _leaves(output: torch.Tensor) -> Iterator[torch.Tensor]:
    """The tensors that a gradient of the output would reach."""
    stack, seen = [output.grad_fn], set()
    while stack:
        node = stack.pop()
        if node is not None and node not in seen:
            seen.add(node)
            stack.extend(following for following, _ in node.next_functions)
            if isinstance(leaf := getattr(node, "variable", None), nn.Parameter):
                yield leaf
