"""The family of a torch module's parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Stored

if TYPE_CHECKING:
    import torch

    from algebra.fit.training.networks import TrainedModule


class Neural(Family):
    """All settings of a module's parameters. `fit` trains a copy, and leaves `module` as it is.

    **Calling.** Numbers arrive in the module's type of floats, or as int64 if it looks them up. Single numbers arrive
    as `[rows]` or `[rows, 1]`, and a dict column as a dict or as keywords, whichever the module needs. A sequence
    arrives as `[rows, n, ...]`, in one call for each length. These choices are made at the fit, and are saved. Of
    several outputs, the one called `logits` counts, or else the first. For a sequence of `Bool`, one logit for each
    element will do.

    **Training.** A part whose parameters are all frozen keeps its running statistics too. bfloat16 and `torch.autocast`
    work. A fit is refused under `inference_mode`, with a sigmoid or a softmax where logits are due, or if the copy
    would use weights that are not its own, such as those of a global layer.

    **Units.** `notes["start"]` says whether the module "as given" or its "standardised" twin has won. The scales end up
    in the weights of the first and last layers. If the first cannot take them, the trained `module` is a wrapper that
    has yours as its `module`. A module without a weight matrix is not scaled. To fix the scaling yourself, begin with a
    `Standardise`.

    **Splits** need a last linear layer, 3 to 40 labels and at least 100 steps.

    Args:
        module: It gets one tensor for each argument, with a row for each use. For a finite result sort it returns
            logits `[rows, values]`, and otherwise the values themselves. To fill several holes it returns a dict by
            hole name, and runs once for all. Without a module each hole gets a `default_network` for its data.
        rescale: Whether a start on standardised inputs and targets competes with the module as it is given.
        split: Whether a classifier that leaves a label unused tries to split a class in two.
        exclusive: Groups of holes of sort `Truth`, by name, of which exactly one holds of any arguments. The module
            returns logits for those, and their truths are the softmax over each group.
        augment: For the default network, whether its inputs are pictures, which training may turn and shift a little.

    >>> import torch
    >>> Neural(torch.nn.Linear(64, 10))
    Neural(Linear)
    """

    def __init__(
        self,
        module: torch.nn.Module | None = None,
        *,
        rescale: bool = True,
        split: bool = True,
        exclusive: Iterable[Sequence[str]] = (),
        augment: bool = False,
    ) -> None:
        import torch

        if not isinstance(module, torch.nn.Module | None):
            raise InputError(f"Neural takes a torch.nn.Module, not {brief(module)}")
        self.exclusive = _checked_groups(exclusive)
        if augment and module is not None:
            raise InputError("augment applies to the default network alone; put the augmentation into your module")
        self.module, self.rescale, self.split, self.augment = module, rescale, split, augment

    def _module_for(self, holes: Sequence[Symbol], stored: Stored | None = None) -> torch.nn.Module:
        from algebra.fit.training.defaults import DefaultModule

        if self.module is not None:
            return self.module
        if len(holes) > 1:
            raise InputError(f"Neural() fills one hole; give {holes[0].name} and {holes[1].name} one each")
        module = DefaultModule(holes[0], self.augment)
        if stored is not None:
            module.build(stored[0]["shapes"][holes[0].name])
        return module

    def relax(self, algebra: Algebra, holes: Sequence[Symbol]) -> torch.nn.Module:
        from algebra.fit.training.exclusive import make_exclusive
        from algebra.fit.training.modules import duplicate

        return make_exclusive(duplicate(self._module_for(holes)), self.exclusive, holes)

    def harden(self, algebra: Algebra, holes: Sequence[Symbol], trained: TrainedModule) -> Filling:
        return trained.filling()

    def store(self, filling: Filling) -> Stored:
        from algebra.fit.training.networks import TrainedModule

        return TrainedModule.of(filling).store()

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        from algebra.fit.training.exclusive import make_exclusive
        from algebra.fit.training.networks import TrainedModule

        trained = TrainedModule.restore(self._module_for(holes, stored), holes, stored)
        make_exclusive(trained.module, self.exclusive, holes)
        return trained.filling()

    def describe(self, filling: Filling) -> str:
        return "default network" if self.module is None else type(self.module).__name__

    def __repr__(self) -> str:
        return "Neural()" if self.module is None else f"Neural({type(self.module).__name__})"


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
