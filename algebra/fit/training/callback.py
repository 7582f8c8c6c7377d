"""The moments of training at which other code can run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

    from algebra.fit.training.trainer import Trainer


class Callback:
    """Code that runs during training. Each method gets the `Trainer`, and does nothing unless it is overridden.

    >>> class StopEarly(Callback):
    ...     def after_step(self, trainer):
    ...         if trainer.value < 0.01:
    ...             trainer.stop()
    """

    def prepare(self, trainer: Trainer) -> None:
        """Once, before the optimiser is made and before a checkpoint is read."""

    def before_step(self, trainer: Trainer) -> None:
        """`trainer.batch` is drawn, and may be replaced."""

    def penalty(self, trainer: Trainer) -> torch.Tensor | None:
        """After the forward pass: a number that is added to the loss for its gradient, but is not reported."""
        return None

    def after_step(self, trainer: Trainer) -> None:
        """The weights have moved. The gradients are still there."""

    def after_epoch(self, trainer: Trainer) -> None:
        """`trainer.history[-1]` is the epoch's record, and may be added to."""

    def finish(self, trainer: Trainer) -> None:
        """Once, when training has ended or is cut short, after the checkpoint is written."""

    def state_dict(self) -> dict[str, Any]:
        """What a resumed fit needs: numbers, text, arrays and tensors, in lists and dicts."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """By default each entry of `state_dict` becomes an attribute."""
        vars(self).update(state)
