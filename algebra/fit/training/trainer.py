"""The training loop. All that is optional is a callback."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from algebra.doubts import Doubt
from algebra.errors import InputError
from algebra.fit.training import batches
from algebra.fit.training.health import Health
from algebra.fit.training.optimiser import make_optimizer, make_scheduler
from algebra.fit.training.packing import pack, unpack
from algebra.fit.training.scores import in_contention
from algebra.fit.training.task_loss import TaskLoss
from algebra.runtime.devices import seed_torch
from algebra.runtime.distributed import Processes
from algebra.semantics.algebra import Algebra
from algebra.typing import JsonObject, Stored

_SMOOTH_UNTIL = 0.5  # of training
_MILESTONES = 15
_SETUP_SECONDS = 2.0  # even past the deadline, since a fit that is resumed must have been prepared alike
_SAVED = ("step", "recent", "epoch_losses", "history", "notes", "stopped", "loss_unit")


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


class Trainer:
    """One run of gradient descent, as callbacks see it. `Task.fit` makes it.

    Attributes:
        loss: The `TaskLoss`, which holds the weights.
        optimizer: The torch optimiser.
        step: How many of the `total_steps` are done. An epoch has `epoch_steps`.
        rows: The numbers of the examples from which minibatches are drawn.
        bucketed: Whether a minibatch has only a few lengths of sequences, which makes a step cheaper.
        batch: The minibatch of this step, as example numbers unless a loader gives columns.
        weigh: If it is set, it gives a factor for the loss of each of these example numbers in this step.
        value: The leading start's loss on that minibatch.
        recent: `[starts, 2]`: moving averages of each one's loss and of the share of examples that it rules out.
        loss_unit: The loss, but no callback's penalty, is divided by this before its gradient is taken.
        setup_budget: The time that the callbacks' `prepare` may take.
        history, notes, doubts: They go into the result.

    >>> from algebra import Algebra, Bool, Examples, Neural, Sort, Task, Var
    >>> algebra, x = Algebra(), Var("x", Sort("Point"))
    >>> good = algebra.hole("good", [x.sort], Bool, Neural(torch.nn.Linear(1, 1)))
    >>> report = lambda trainer: print(trainer.step, "of", trainer.total_steps)
    >>> result = Task(algebra).fit(Examples(good(x), {x: [0.0, 1.0]}), epochs=2, callbacks=[report])
    1 of 2
    2 of 2
    """

    def __init__(self, loss: TaskLoss, callbacks: Sequence[Callback], processes: Processes) -> None:
        self.loss, self.callbacks, self.processes = loss, callbacks, processes
        self.problem, self.options = loss.problem, loss.problem.training
        self.epochs, self.epoch_steps = self.options.schedule(len(self.problem.corpus))
        self.total_steps, self.step = self.epochs * self.epoch_steps, 0
        self.rows = np.arange(len(self.problem.corpus))
        self.batch: batches.Batch = self.rows[:0]
        self.weigh: Callable[[np.ndarray], np.ndarray] | None = None
        self.value, self.loss_unit = np.nan, 1.0
        self.epoch_losses: list[float] = []
        self.history: list[JsonObject] = []
        self.notes: JsonObject = {}
        self.doubts: list[Doubt] = []
        self.stopped = self.out_of_time = self.bucketed = False
        self.setup_budget = self.problem.budget.at_least(_SETUP_SECONDS)
        self._call("prepare")
        self.recent = np.zeros((len(loss.networks[0].copy_of), 2))
        self.parameters = [parameter for _, parameter in loss.named_trainable()]
        self.optimizer = make_optimizer(self.options, loss.named_trainable())
        self.scheduler = make_scheduler(self.options, self.optimizer, self.total_steps)
        self.health = Health(loss, self.epoch_steps)

    def steps(self) -> Iterator[None]:
        """Train, and yield between two steps. Random numbers follow from the step, so a resumed run is the same."""
        while not self.finished:
            epoch, done = divmod(self.step, self.epoch_steps)
            for batch in itertools.islice(self._batches(epoch), done, None):
                self.batch = batch
                self._call("before_step")
                self._take_step()
                self._call("after_step")
                if self.step % self.epoch_steps == 0:
                    self.close_epoch()
                if self.finished:
                    return
                yield

    def _batches(self, epoch: int) -> Iterator[batches.Batch]:
        seed, device, first = self.problem.seed, self.parameters[0].device, epoch * self.epoch_steps
        seed_torch([seed, epoch, 1], device)
        drawn = batches.epoch(
            self.problem, self.rows, self.epoch_steps, np.random.default_rng([seed, epoch]), self.bucketed
        )
        for step in range(first, first + self.epoch_steps):
            seed_torch([seed, step, 2], device)  # a loader must draw the same in all processes, and dropout must not
            if (batch := next(drawn, None)) is None:
                raise InputError(f"the loader gave {step - first} minibatches, but its length is {self.epoch_steps}")
            if self.processes.size > 1:
                seed_torch([seed, step, 3 + self.processes.rank], device)
            yield batch

    def _take_step(self) -> None:
        loss, processes = self.loss, self.processes
        on_batch, whole = loss.locate(self.batch)
        share = processes.share(whole)
        rows, weight = share if len(share) else whole[:1], len(share) / len(whole)
        usual = 1.0 if on_batch.is_likelihood.all() else None
        smooth = (self.options.smooth or usual) if self.done < _SMOOTH_UNTIL else None
        losses = on_batch(rows, loss.living_candidates(), smooth, self.weigh(rows) if self.weigh else None)
        means = loss.with_penalty(losses.mean)
        penalties = [found for callback in self.callbacks if (found := callback.penalty(self)) is not None]
        objective = sum(penalties, means.sum() * (weight / len(means) / self.loss_unit))
        for parameter in self.parameters:
            parameter.grad = None
        if objective.requires_grad:  # a minibatch may hold no example that uses a network
            objective.backward()
        reading = self.health.read(on_batch, rows, losses._replace(mean=means), self.parameters, smooth)
        agreed = processes.added(np.append(reading * weight, self.problem.budget.spent))
        self.out_of_time, reading = bool(agreed[-1]), agreed[:-1].reshape(3, -1)
        processes.add_gradients(self.parameters)
        if self.options.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.options.clip_norm)
        self.optimizer.step()
        if self.scheduler:
            self.scheduler.step()
        self.step += 1
        self.recent[loss.alive] += (reading[:2].T - self.recent[loss.alive]) * max(0.05, 1 / self.step)
        self.value = float(reading[0, loss.alive.index(self.leader)])
        self.epoch_losses.append(self.value)
        self.health.check_learning(self.step, self.value, has_gradient=bool(reading[2, 0]))

    def close_epoch(self) -> None:
        self.processes.follow_first(self.loss.buffers())
        self.history.append({"epoch": len(self.history) + 1, "loss": float(np.mean(self.epoch_losses))})
        self.epoch_losses = []
        self._call("after_epoch")

    def finish(self) -> None:
        """Close an epoch that was cut short, and let the callbacks settle on one start."""
        self.notes["finished"] = self.finished
        self.stopped = True
        if self.epoch_losses:
            self.close_epoch()
        self._call("finish")

    def stop(self) -> None:
        """End training after this step, as a finished fit."""
        self.stopped = True

    @property
    def finished(self) -> bool:
        return self.stopped or self.step == self.total_steps

    @property
    def done(self) -> float:
        """The share of the steps that are done."""
        return self.step / self.total_steps

    @property
    def at_milestone(self) -> bool:
        """After an epoch: whether it is the last, or one of about 15 at which costly measurements are made."""
        return self.finished or len(self.history) % -(-self.epochs // _MILESTONES) == 0

    @property
    def leader(self) -> int:
        """The living start with the least recent loss."""
        alive = self.loss.alive
        if len(alive) == 1 or not self.step:
            return alive[0]
        losses, excluded = self.recent[alive].T
        return alive[np.where(in_contention(excluded), losses, np.inf).argmin()]

    @property
    def instance(self) -> Algebra:
        """A copy of the leading start as it is now, with every hole filled."""
        return self.problem.algebra.fill(self.loss.filling(self.leader))

    def _call(self, event: str) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(self)

    def _stateful(self) -> list[Any]:
        return [self.loss, self.optimizer, self.health, *filter(None, [self.scheduler]), *self.callbacks]

    def state(self) -> Stored:
        parts = {number: state for number, part in enumerate(self._stateful()) if (state := part.state_dict())}
        return pack([{name: getattr(self, name) for name in _SAVED}, self.loss.alive, parts])

    def restore(self, stored: Stored) -> None:
        attributes, alive, parts = unpack(stored)
        vars(self).update(attributes)
        self.loss.keep(alive)
        try:
            for number, state in parts.items():
                self._stateful()[number].load_state_dict(state)
        except (RuntimeError, LookupError, ValueError):
            raise InputError(f"cannot resume from {self.options.checkpoint}: that fit had other modules") from None
