"""Callbacks that only look on."""

from __future__ import annotations

from collections.abc import Callable

from algebra.fit.training.callback import Callback
from algebra.fit.training.trainer import Trainer


class EachStep(Callback):
    """A plain function of the trainer, called after each step."""

    def __init__(self, function: Callable[[Trainer], object]) -> None:
        self.function = function

    def after_step(self, trainer: Trainer) -> None:
        self.function(trainer)


class Watch(Callback):
    """The option `watch`: facts about the leading instance join the history after each epoch."""

    def after_epoch(self, trainer: Trainer) -> None:
        if trainer.options.watch:
            trainer.history[-1].update(trainer.options.watch(trainer.instance))


class Progress(Callback):
    """Moves a progress bar, which `advance` takes one step on."""

    advance: Callable[[str], None]
    shown = 0

    def after_step(self, trainer: Trainer) -> None:
        for _ in range(trainer.step - self.shown):  # a resumed fit catches up
            self.advance(f"loss {trainer.recent[trainer.leader][0]:.3f}")
        self.shown = trainer.step
