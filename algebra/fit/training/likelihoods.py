"""How probable examples are under a trained start, once its confidence and the share of wrong labels are fitted.

A network is seldom as sure as it should be. Raising its probabilities to a power mends that, and the power 0 gives a
network that ignores its inputs. An example with a wrong label holds only as often as it would under that one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.engine.corpus import Corpus
from algebra.fit.training.calling import Outputs, labels_of
from algebra.fit.training.task_loss import TaskLoss

POWERS = (1.0, 0.25, 0.4, 0.6, 1.5, 2.5, 4.0, 8.0, 20.0)
_BISECTIONS = 24
_BATCHES_AT_ONCE = 4  # without gradients, these take about the memory that one takes in training


def tempered(
    loss: TaskLoss,
    corpus: Corpus,
    rows: np.ndarray,
    start: int,
    powers: Sequence[float] = POWERS,
    candidate: int | None = None,
) -> np.ndarray:
    """`[powers, rows]`: each example's log-probability under one start. The networks run once for all powers.

    With `candidate`, the start's networks meet that filling of the discrete holes in place of their own.
    """
    names = {hole.name for network in loss.networks for hole in network.holes if labels_of(hole)}

    def temper(outputs: Outputs) -> None:
        for name in names.intersection(outputs):
            logits = outputs[name].reshape(len(powers), -1)
            raised = torch.where(logits.isinf(), logits, logits * logits.new_tensor(powers)[:, None])
            outputs[name] = raised.view(outputs[name].shape)

    on_corpus, parts = loss.on_corpus(corpus, "example"), []
    on_corpus.mixture, size = None, _BATCHES_AT_ONCE * loss.problem.training.batch_size
    candidates = [loss.candidate_of(start) if candidate is None else candidate] * len(powers)
    with loss.evaluating([start] * len(powers)), loss.intercepting(temper):
        for piece in np.array_split(rows, math.ceil(len(rows) / size)):
            parts.append(-to_numpy(on_corpus(piece, candidates).each).astype(float))
    return np.concatenate(parts, axis=1)


class Calibration(NamedTuple):
    """The power and the share of random labels under which some examples are likeliest."""

    power: int  # its place among those that were tried
    share: float  # of the labels that are drawn at random; some of those are right by luck
    log_probs: np.ndarray  # of each example, under both


def calibrate(log_probs: np.ndarray, log_luck: np.ndarray) -> Calibration:
    """From `[powers, examples]`, and the log-probability `[examples]` with which each holds if its label is random."""
    odds = np.exp((log_probs - log_luck).clip(-300, 300))
    low, high = np.zeros((len(odds), 1)), np.ones((len(odds), 1))
    for _ in range(_BISECTIONS):  # the likelihood is concave in the share
        middle = (low + high) / 2
        rises = ((1 - odds) / ((1 - middle) * odds + middle)).sum(axis=1, keepdims=True) > 0
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
    mixed = np.log((1 - low) * odds + high) + log_luck
    best = int(mixed.sum(axis=1).argmax())
    return Calibration(best, float(low[best, 0]), mixed[best])
