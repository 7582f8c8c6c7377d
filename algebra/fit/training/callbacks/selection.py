"""Choosing one start, and the epoch whose weights are returned."""

from __future__ import annotations

import math
from typing import TypedDict

import numpy as np
from torch import Tensor

from algebra.engine.corpus import Corpus
from algebra.fit.training.batches import sample_rows
from algebra.fit.training.callback import Callback
from algebra.fit.training.scores import Scores, score
from algebra.fit.training.trainer import Trainer

SELECT_AT = 0.4  # of training; from then on the best start has the trunk to itself
_COMPARED_BATCHES = 16


class _Best(TypedDict):
    loss: float
    start: int | None
    weights: dict[str, Tensor]


class Validation(Callback):
    """Scores the starts on held-out examples at each milestone, and ends with the weights that did best."""

    def __init__(self, corpus: Corpus | None) -> None:
        self.corpus = corpus
        self.best: _Best = {"loss": math.inf, "start": None, "weights": {}}

    def prepare(self, trainer: Trainer) -> None:
        if self.corpus is not None:  # a fault in them should show before the work is done
            with trainer.loss.evaluating(trainer.loss.alive[:1]):
                trainer.loss.on_corpus(self.corpus, "validation example").probe()

    def scores(self, trainer: Trainer) -> Scores:
        assert self.corpus is not None
        loss, rows = trainer.loss, np.arange(len(self.corpus))
        trainer.processes.follow_first(loss.buffers())
        with loss.evaluating():
            held_out, size = loss.on_corpus(self.corpus, "validation example"), trainer.options.batch_size
            return score(held_out, rows, loss.living_candidates(), size, trainer.processes, loss.refuses_impossible)

    def after_epoch(self, trainer: Trainer) -> None:
        if self.corpus is not None and trainer.at_milestone:
            self._measure(trainer)

    def _measure(self, trainer: Trainer) -> None:
        loss, scores = trainer.loss, self.scores(trainer)
        trainer.history[-1]["validation_loss"] = least = float(scores.loss[scores.best])
        # A start that was dropped lost for a reason that validation cannot see, such as its names for the labels.
        if least <= self.best["loss"] or self.best["start"] not in loss.alive or loss.solves:
            weights = {name: tensor.clone() for name, tensor in loss.state_dict().items()}
            self.best = {"loss": least, "start": loss.alive[scores.best], "weights": weights}

    def finish(self, trainer: Trainer) -> None:
        if self.corpus is None:
            return
        if "validation_loss" not in trainer.history[-1]:
            self._measure(trainer)
        if self.best["start"] is not None and self.best["start"] in trainer.loss.alive:
            trainer.loss.load_state_dict(self.best["weights"])
            trainer.loss.keep([self.best["start"]])

    def state_dict(self) -> dict[str, object]:
        return {"best": self.best}


class Selection(Callback):
    """Part way through training, keeps only the best start. Other callbacks may add to a start's `handicaps`."""

    def __init__(self, validation: Validation) -> None:
        self.validation, self.decided = validation, False
        self.handicaps: dict[int, float] = {}

    def is_due(self, trainer: Trainer) -> bool:
        return not self.decided and (trainer.done >= SELECT_AT or trainer.finished)

    def before_step(self, trainer: Trainer) -> None:
        if not self.is_due(trainer):
            return
        loss, self.decided = trainer.loss, True
        if len(loss.alive) == 1:
            return
        ranks, excluded = trainer.recent[loss.alive].T
        if self.validation.corpus is not None:
            ranks = self.validation.scores(trainer).rank
        elif excluded.any():
            ranks = compared(trainer, _COMPARED_BATCHES).rank
        loss.keep([loss.alive[np.argmin(ranks + [self.handicaps.get(start, 0.0) for start in loss.alive])]])

    finish = before_step

    def state_dict(self) -> dict[str, object]:
        return {"decided": self.decided}


def compared(trainer: Trainer, batches: int) -> Scores:
    """The living starts on a fixed sample of the examples. All processes get the same scores."""
    trainer.processes.follow_first(trainer.loss.buffers())
    scores = trainer.loss.scores(np.concatenate(sample_rows(trainer.problem, batches)))
    return Scores(*trainer.processes.added(np.array(scores)) / trainer.processes.size)
