"""Tasks that take a classifier's logits as plain numbers, for the loss of the paper."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from algebra import Algebra, InputError, Neural, Sort, Standardise, Symbol, Task, Term, Var, vectorized
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.template import Instance

Numbers, Loss = Sort("Numbers"), Sort("Loss")


def known(algebra: Algebra, name: str, arity: int, function: Callable[..., Any], result: Sort = Loss) -> Symbol:
    """An operator on columns of tensors."""
    return algebra.define(name, [Numbers] * arity, result, vectorized(function, tensors=True))


class OverLogits:
    """A template whose examples evaluate to their loss. Bags have any of `sizes`."""

    def __init__(self, classifier: torch.nn.Module, classes: int, sizes: Iterable[int]) -> None:
        self.classes, self.algebra = classes, Algebra()
        scales = any(isinstance(part, Standardise) for part in classifier.modules())
        self.logits = self.algebra.hole("logits", [Instance], Numbers, Neural(classifier, rescale=not scales))
        self._stack = {size: known(self.algebra, f"stack{size}", size, self._stacked, Numbers) for size in sizes}
        self.task = Task(self.algebra, opt="min", combine="mean", goal="min")

    def of_bags(self, bags: Bags, size: int, rows: np.ndarray) -> tuple[Term, dict[Var, Any]]:
        """A term for the logits `[size, classes]` of each of these bags, and its pins."""
        pins = {Var(f"x{place + 1}", Instance): column for place, column in enumerate(bags.columns(size, rows))}
        return self._stack[size](*map(self.logits, pins)), pins

    def _stacked(self, *logits: torch.Tensor) -> torch.Tensor:
        if logits[0].shape[1:] != (self.classes,):
            raise InputError(f"the classifier must return logits [n, {self.classes}], not {list(logits[0].shape)}")
        return torch.stack(logits, dim=1)
