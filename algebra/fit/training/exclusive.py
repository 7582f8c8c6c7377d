"""Exclusive groups: holes of sort Truth of which exactly one holds, so that their truths are one softmax."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import nn

from algebra.errors import InputError, OperatorError, unknown
from algebra.fit.training.refusals import final_squashing
from algebra.syntax.sorts import Truth
from algebra.syntax.symbols import Symbol


def make_exclusive(module: nn.Module, groups: Sequence[Sequence[str]], holes: Sequence[Symbol]) -> nn.Module:
    """From now on the module turns its logits for each group into truths. Copies of it do so too."""
    by_name = {hole.name: hole for hole in holes}
    for group in groups:
        for name in group:
            if name not in by_name:
                raise InputError(f"exclusive: {unknown('hole of this module', name, by_name)}")
            if by_name[name].result != Truth or by_name[name].arguments != by_name[group[0]].arguments:
                raise InputError(f"exclusive: {name} needs the result sort Truth and the arguments of {group[0]}")
    if groups:
        module.register_forward_hook(_Softmax(groups))
    return module


class _Softmax:
    def __init__(self, groups: Sequence[Sequence[str]]) -> None:
        self.groups = groups

    def __call__(self, module: nn.Module, inputs: object, output: object) -> dict[str, torch.Tensor]:
        if not isinstance(output, Mapping):
            raise OperatorError("a module with exclusive groups must return a dict of tensors by hole name")
        truths = dict(output)
        for group in self.groups:
            if all(name in output for name in group):  # a call for other arguments has none of them
                logits = [output[name] for name in group]
                if logits[0].requires_grad and not module.training and (squashing := final_squashing(logits[0])):
                    raise OperatorError(
                        f"{group[0]} is in an exclusive group, so its module must return logits; remove its {squashing}"
                    )
                truths.update(zip(group, torch.stack(logits).softmax(0), strict=True))
        return truths
