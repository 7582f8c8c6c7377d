"""A start from the labels that an earlier run gave."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from algebra.fit.comparisons import Comparison
from algebra.fit.training.callback import Callback
from algebra.fit.training.logits import read_logits
from algebra.fit.training.trainer import Trainer

_TAUGHT_UNTIL = 0.3  # of training
_WEIGHT = 3.0  # against the examples, which mean little to a fresh network


class Teaching(Callback):
    """At first the classifiers are also to give these `labels [examples, predictions]` in a comparison's examples."""

    def __init__(self, comparison: Comparison, labels: np.ndarray) -> None:
        self.comparison, self.labels, self.rows = comparison, torch.from_numpy(labels), comparison.rows

    def penalty(self, trainer: Trainer) -> torch.Tensor | None:
        if trainer.done >= _TAUGHT_UNTIL:
            return None
        rng, loss = np.random.default_rng([trainer.problem.seed, trainer.step, 3]), trainer.loss
        places = rng.integers(len(self.rows), size=trainer.options.batch_size)
        # The shapes of a comparison differ only in what is observed, so any of them reads the predictions.
        shape, predictions = self.comparison.parts[0][0], self.comparison.predictions
        logits = read_logits(loss.on_examples.evaluators[0], shape, predictions, self.rows[places], len(loss.alive))
        labels = self.labels[places].to(logits[0].device).repeat(len(loss.alive), 1)
        each = [functional.cross_entropy(part.flatten(0, 1), labels[:, n]) for n, part in enumerate(logits)]
        return _WEIGHT * torch.stack(each).sum() / trainer.processes.size
