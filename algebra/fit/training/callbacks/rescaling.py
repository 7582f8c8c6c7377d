"""Training on inputs and targets in any units, with no guess about whether a module is already trained.

If the data are far from standard, each start gets a twin. Both train in standard units. The start itself has its
weights rewritten, so that its function stays as given. The twin reads the same weights in the new units, as a fresh
module should. The loss decides between them early on.
"""

from __future__ import annotations

import math

import numpy as np
import torch

from algebra.errors import InputError
from algebra.fit.training.batches import sample_rows
from algebra.fit.training.callback import Callback
from algebra.fit.training.callbacks.measuring import Ends
from algebra.fit.training.callbacks.selection import SELECT_AT, compared
from algebra.fit.training.callbacks.targets import wanted_outputs
from algebra.fit.training.trainer import Trainer
from algebra.typing import JsonObject

_GLANCE, _BATCHES = 2, 16  # minibatches that show whether the data are far from standard, and that measure them
# At these shares of training, the module as given wins if its loss is at most this share of its twin's.
_CHECKS = {0.03: 0.5, 0.06: 0.5, 0.12: 0.8, 0.24: 0.9, SELECT_AT: math.inf}
_LEARNED = 1e-3  # the share of its first loss that a twin must shed, to replace the module as given


class Rescaling(Callback):
    """It acts on the modules of the families whose `rescale` is true, and notes the winner in `notes["start"]`."""

    def __init__(self) -> None:
        self.given: list[int] = []  # the starts that have twins; empty once one side has won
        self.checks, self.first_loss = 0, math.inf

    def prepare(self, trainer: Trainer) -> None:
        loss, problem = trainer.loss, trainer.problem
        trainer.notes["start"] = "as given"
        pairs = zip(loss.networks, loss.families, strict=True)
        networks = [network for network, family in pairs if family.rescale and network.samples]
        if not networks:
            return
        batches, given = sample_rows(problem, _BATCHES), loss.alive
        with loss.evaluating([0]), torch.enable_grad():
            ends = [Ends(network, loss.on_examples) for network in networks]
            last = [end.last for end in ends if end.last is not None]
            rows, candidates = np.concatenate(batches[:_GLANCE]), range(len(loss.candidates) if last else 0)
            wanted = [wanted_outputs(last, loss.on_examples, rows, n, trainer.setup_budget) for n in candidates]
            found = [end.measure(batches, _GLANCE, wanted, loss.starts_each) for end in ends]
        gaps = [target.constant - target.best for target in wanted if target.outputs]
        trainer.loss_unit = min((gap for gap in gaps if 0 < gap < math.inf), default=1.0)
        if not trainer.processes.any(any(units or scalers for units, scalers in found)):
            return
        for network, (units, scalers) in zip(networks, found, strict=True):
            network.units.extend(units)
            network.scalers.update(scalers)
            network.first_scaled = len(network.copies)
        for network in loss.networks:
            network.add_twins()
            network.keep_function(given)
        self.given, twins = given, [start + len(given) for start in given]
        loss.keep(twins)
        self.first_loss = float(compared(trainer, _GLANCE).loss.min())
        loss.keep(given)
        if self._overflows(trainer, batches[0]):
            self._decide(trainer, twins, "standardised")
        else:
            loss.keep(given + twins)

    @staticmethod
    def _overflows(trainer: Trainer, rows: np.ndarray) -> bool:
        """Whether the module as given cannot be trained on these data at all."""
        try:
            with trainer.loss.evaluating():
                means = trainer.loss.losses(rows).mean
        except InputError:
            return True
        return not bool((means / trainer.loss_unit).square().isfinite().all())

    def before_step(self, trainer: Trainer) -> None:
        due = sum(trainer.done >= share for share in _CHECKS)
        if self.given and due > self.checks:
            self.checks = due
            self._compare(trainer, list(_CHECKS.values())[due - 1])

    def after_epoch(self, trainer: Trainer) -> None:
        if self.given and trainer.finished:
            self._compare(trainer, math.inf)

    finish = after_epoch

    def _compare(self, trainer: Trainer, ratio: float) -> None:
        scores, count, floor = compared(trainer, _GLANCE), len(self.given), trainer.loss.floor
        given, twin = scores.rank[:count].min(), scores.rank[count:].min()
        has_learned = scores.loss[count:].min() < self.first_loss - _LEARNED * abs(self.first_loss)
        if twin < given and has_learned:
            self._decide(trainer, trainer.loss.alive[count:], "standardised")
        elif ratio == math.inf or (given <= twin and given - floor <= ratio * (twin - floor)):
            self._decide(trainer, self.given, "as given")

    def _decide(self, trainer: Trainer, starts: list[int], winner: str) -> None:
        trainer.loss.keep(starts)
        trainer.notes["start"], self.given = winner, []

    def state_dict(self) -> JsonObject:
        return {"given": self.given, "checks": self.checks}
