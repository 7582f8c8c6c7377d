"""Noticing that training has diverged, or cannot learn at all, with one read from the device a step."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.errors import InputError
from algebra.fit.training.losses import CorpusLoss, Losses
from algebra.fit.training.task_loss import TaskLoss


class Reading(NamedTuple):
    """The rows of what `Health.read` gives. Each is `[starts]`."""

    loss: np.ndarray
    excluded: np.ndarray  # the share of the examples that a start rules out
    gradient: np.ndarray  # a measure of its size, which is the same for all starts


class Health:
    """`can_learn` is whether some step has had a gradient, or a loss that leaves nothing to learn."""

    def __init__(self, loss: TaskLoss, epoch_steps: int) -> None:
        self.loss, self.epoch_steps = loss, epoch_steps
        self.can_learn = self.differentiable = False

    def read(
        self,
        on_batch: CorpusLoss,
        rows: np.ndarray,
        losses: Losses,
        parameters: Sequence[torch.Tensor],
        smooth: float | None,
    ) -> np.ndarray:
        """`[3, starts]`: the parts of a `Reading`. It raises if one is not finite, or an example can never hold."""
        means = losses.mean.detach()
        size = _size([parameter.grad for parameter in parameters], means, signed=self.can_learn)
        hopeless = None if losses.hopeless is None else losses.hopeless.any()
        parts = {row: part for row, part in enumerate([means, losses.excluded, size, hopeless]) if part is not None}
        reading = np.zeros((4, len(means)))
        if means.is_cpu:
            for row, part in parts.items():
                reading[row] = part.tolist()
        else:
            reading[list(parts)] = to_numpy(torch.stack([part.to(means).expand_as(means) for part in parts.values()]))
        if reading[3, 0] and self.loss.refuses_impossible:
            raise on_batch.never_true(rows, losses)
        if not math.isfinite(reading.sum()):
            raise on_batch.fault(rows, losses) or self._diverged(on_batch, np.sort(rows), parameters, smooth)
        self.differentiable = losses.mean.requires_grad
        return reading[:3]

    def check_learning(self, step: int, value: float, has_gradient: bool) -> None:
        """Refuse a fit whose first epoch could not move a weight, though there was something to learn."""
        loss = self.loss
        # Where labels may be wrong, a sure network has no gradient, and pays for those that it takes to be wrong.
        is_settled = value == loss.floor or loss.on_examples.mixture is not None
        self.can_learn |= has_gradient or loss.solves or (self.differentiable and is_settled)
        if step == self.epoch_steps and not self.can_learn and not loss.on_examples.estimates():  # samples may miss
            raise loss.on_examples.no_gradient(0)

    def _diverged(
        self, on_batch: CorpusLoss, rows: np.ndarray, parameters: Sequence[torch.Tensor], smooth: float | None
    ) -> InputError:
        """Names the first example whose gradient alone is not finite, if there is one."""
        self.loss.eval()
        place = f"the minibatch with examples {', '.join(map(str, rows[:5]))}, ..."
        for row in rows[:, None]:
            mean = on_batch(row, self.loss.living_candidates(), smooth).mean.mean()
            if (
                mean.requires_grad
                and not _size(torch.autograd.grad(mean, parameters, allow_unused=True), mean).isfinite()
            ):
                place = f"{on_batch.kind} {row[0]}"
                break
        return InputError(
            f"training diverged on {place}: a gradient is not finite; "
            "lower learning_rate, or look for an operator with an infinite slope"
        )

    def state_dict(self) -> dict[str, bool]:
        return {"can_learn": self.can_learn}

    def load_state_dict(self, state: dict[str, bool]) -> None:
        self.can_learn = state["can_learn"]


def _size(gradients: Sequence[torch.Tensor | None], like: torch.Tensor, signed: bool = True) -> torch.Tensor:
    """A number that is finite if all gradients are. Unless it is `signed`, which is quicker, 0 means that all are."""
    dense = [g.coalesce().values() if g.is_sparse else g for g in gradients if g is not None]
    if not dense:
        return like.new_zeros(())
    return torch.stack([(gradient if signed else gradient.abs()).sum() for gradient in dense]).sum().abs()
