"""The family of a torch module's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.families import Family, Filling, Stored
from algebra.syntax.terms import Symbol

if TYPE_CHECKING:
    import torch


class Neural(Family):
    """All settings of a module's parameters. `fit` trains a copy, and leaves `module` as it is.

    The module gets one tensor for each argument, with a row for each use. For a finite result sort it returns logits,
    and otherwise the value itself. To fill several holes it returns a dict by hole name, and runs once for all.
    It trains on standardised inputs and targets, unless `rescale` is false. A classifier that leaves a label unused
    tries to split a class in two, unless `split` is false.
    """

    def __init__(self, module: torch.nn.Module, *, rescale: bool = True, split: bool = True) -> None:
        import torch

        if not isinstance(module, torch.nn.Module):
            raise InputError(f"Neural takes a torch.nn.Module, not {brief(module)}")
        self.module, self.rescale, self.split = module, rescale, split

    def relax(self, algebra: Algebra, holes: Sequence[Symbol]) -> torch.nn.Module:
        from algebra.families.neural.networks import duplicate

        return duplicate(self.module)

    def harden(self, algebra: Algebra, holes: Sequence[Symbol], module: torch.nn.Module) -> Filling:
        from algebra.families.neural.networks import Trained

        return Trained(module, holes, {}).filling()

    def store(self, filling: Filling) -> Stored:
        from algebra.arrays.columns import to_numpy
        from algebra.families.neural.networks import Network

        network = next(iter(filling.values()))
        assert isinstance(network, Network)
        state = network.module.state_dict()
        return {"shapes": network.source.shapes}, {name: to_numpy(tensor) for name, tensor in state.items()}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        import torch

        from algebra.families.neural.networks import Trained, duplicate

        module = duplicate(self.module)
        try:
            module.load_state_dict({name: torch.tensor(array) for name, array in stored[1].items()})
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(f"the stored weights of {holes[0].name} do not fit its module: {reason}") from None
        return Trained(module, holes, stored[0]["shapes"]).filling()

    def describe(self, filling: Filling) -> str:
        return type(self.module).__name__

    def __repr__(self) -> str:
        return f"Neural({type(self.module).__name__})"
