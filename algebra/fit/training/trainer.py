"""The training loop. All that is optional is a callback."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from algebra.doubts import Doubt
from algebra.errors import InputError
from algebra.fit.training.batches import Batch, EpochOrder
from algebra.fit.training.callback import Callback
from algebra.fit.training.health import Health, Reading
from algebra.fit.training.optimiser import make_optimizer, make_scheduler
from algebra.fit.training.packing import pack, unpack
from algebra.fit.training.scores import in_contention
from algebra.fit.training.task_loss import TaskLoss
from algebra.runtime.distributed import Processes
from algebra.semantics.algebra import Algebra
from algebra.typing import JsonObject, Stored

_SMOOTH_UNTIL = 0.5  # of training
_MILESTONES = 15
_LATEST_WEIGHT = 0.05  # of a step in the moving averages
_SETUP_SECONDS = 2.0  # even past the deadline, since a fit that is resumed must have been prepared alike
_SAVED = ("step", "recent", "epoch_losses", "history", "notes", "stopped", "loss_unit")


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
        self.batch: Batch = self.rows[:0]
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
            order = EpochOrder(self.problem, self.rows, self.epoch_steps, self.bucketed)
            for batch in itertools.islice(order.seeded(epoch, self.processes, self.parameters[0].device), done, None):
                self.batch = batch
                self._call("before_step")
                self._take_step()
                self._call("after_step")
                if self.step % self.epoch_steps == 0:
                    self.close_epoch()
                if self.finished:
                    return
                yield

    def _take_step(self) -> None:
        reading = self._find_gradients()
        if self.options.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.options.clip_norm)
        self.optimizer.step()
        if self.scheduler:
            self.scheduler.step()
        self.step += 1
        alive, latest = self.loss.alive, np.column_stack([reading.loss, reading.excluded])
        self.recent[alive] += (latest - self.recent[alive]) * max(_LATEST_WEIGHT, 1 / self.step)
        self.value = float(reading.loss[alive.index(self.leader)])
        self.epoch_losses.append(self.value)
        self.health.check_learning(self.step, self.value, has_gradient=bool(reading.gradient[0]))

    def _find_gradients(self) -> Reading:
        """Each process takes its share of the minibatch. All end with the gradients and the reading of the whole."""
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
        agreed = processes.added(np.append(reading * weight, self.problem.budget.spent))  # one exchange for both
        processes.add_gradients(self.parameters)
        self.out_of_time = bool(agreed[-1])
        return Reading(*agreed[:-1].reshape(reading.shape))

    def close_epoch(self) -> None:
        """Record the epoch in `history`, and tell the callbacks."""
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
        """Whether all steps are done, or a callback has called `stop`."""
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
        """All that a checkpoint needs to go on to the same weights."""
        parts = {number: state for number, part in enumerate(self._stateful()) if (state := part.state_dict())}
        return pack([{name: getattr(self, name) for name in _SAVED}, self.loss.alive, parts])

    def restore(self, stored: Stored) -> None:
        """Go on from what `state` gave."""
        attributes, alive, parts = unpack(stored)
        vars(self).update(attributes)
        self.loss.keep(alive)
        try:
            for number, state in parts.items():
                self._stateful()[number].load_state_dict(state)
        except (RuntimeError, LookupError, ValueError):
            raise InputError(f"cannot resume from {self.options.checkpoint}: that fit had other modules") from None
