"""The family of a torch module's parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family, Filling, Stored
from algebra.syntax.terms import Symbol

if TYPE_CHECKING:
    import torch

    from algebra.fit.training.networks import TrainedModule


class Neural(Family):
    """All settings of a module's parameters. `fit` trains a copy, and leaves `module` as it is.

    Args:
        module: It gets one tensor for each argument, with a row for each use. For a finite result sort it returns
            logits `[rows, values]`, and otherwise the values themselves. To fill several holes it returns a dict by
            hole name, and runs once for all.
        rescale: Whether a start on standardised inputs and targets competes with the module as it is given.
        split: Whether a classifier that leaves a label unused tries to split a class in two.
        exclusive: Groups of holes of sort `Truth`, by name, of which exactly one holds of any arguments. The module
            returns logits for those, and their truths are the softmax over each group.

    >>> import torch
    >>> Neural(torch.nn.Linear(64, 10))
    Neural(Linear)
    """

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        rescale: bool = True,
        split: bool = True,
        exclusive: Iterable[Sequence[str]] = (),
    ) -> None:
        import torch

        if not isinstance(module, torch.nn.Module):
            raise InputError(f"Neural takes a torch.nn.Module, not {brief(module)}")
        self.module, self.rescale, self.split = module, rescale, split
        self.exclusive = _checked_groups(exclusive)

    def relax(self, algebra: Algebra, holes: Sequence[Symbol]) -> torch.nn.Module:
        from algebra.fit.training.exclusive import make_exclusive
        from algebra.fit.training.modules import duplicate

        return make_exclusive(duplicate(self.module), self.exclusive, holes)

    def harden(self, algebra: Algebra, holes: Sequence[Symbol], trained: TrainedModule) -> Filling:
        return trained.filling()

    def store(self, filling: Filling) -> Stored:
        from algebra.fit.training.networks import TrainedModule

        return TrainedModule.of(filling).store()

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        from algebra.fit.training.networks import TrainedModule

        return TrainedModule.restore(self.relax(algebra, holes), holes, stored).filling()

    def describe(self, filling: Filling) -> str:
        return type(self.module).__name__

    def __repr__(self) -> str:
        return f"Neural({type(self.module).__name__})"


def _checked_groups(given: Iterable[Sequence[str]]) -> list[list[str]]:
    groups = list(given.values() if isinstance(given, Mapping) else given)
    for group in groups:
        if not isinstance(group, list | tuple) or len(group) < 2 or not all(isinstance(name, str) for name in group):
            raise InputError(
                f'exclusive lists groups of two names or more, as in [["red", "blue"]], not {brief(group)}'
            )
    names = [name for group in groups for name in group]
    if len(set(names)) < len(names):
        raise InputError(f"exclusive: {max(names, key=names.count)} stands twice in the groups")
    return [list(group) for group in groups]
