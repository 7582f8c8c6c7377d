"""Bags whose label was replaced by another, drawn uniformly: how many, which, and how to learn in spite of them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from scipy.optimize import brentq

from algebra import InputError
from instantiations.mipll.bags import Bags
from instantiations.mipll.layer import bag_log_probs, explains
from instantiations.mipll.operators import Operator
from instantiations.mipll.pilot import Pilot
from instantiations.mipll.trainer import Fitted, Trainer

FEWEST_BAGS = 200
_SUSPECT_RATE = 0.04
_SUSPECT_LOSS = 0.15  # for each instance
_HEAVY_RATE = 0.25  # held-out bags then say little, and the pilot has the benefit of the doubt
_PILOT_RATE = 0.5
_PILOT_STARTS = 32


def check_rate(noise: Any) -> None:
    if noise is not None and not (isinstance(noise, numbers.Real) and 0 <= float(noise) < 1):
        raise InputError(f"noise is a share of the bags, from 0 to less than 1, or None to estimate it; not {noise!r}")


class Noise:
    """A bag is left alone, or with some probability gets a label at random, which may by luck be its own."""

    def __init__(self, bags: Bags, operator: Operator) -> None:
        self.bags, self.operator = bags, operator
        self.log_labels = np.zeros(len(bags))  # how many labels a bag of that size may get
        for _, rows in bags.by_size():
            self.log_labels[rows] = math.log(_count_labels(bags.s[rows]))
        self.log_luck = np.minimum(np.log([len(set(row)) for row in bags.s.tolist()]) - self.log_labels, 0)
        self._changed = max(float(-np.expm1(-self.log_labels).mean()), 1e-9)  # of the labels that are drawn at random

    def likeliest_rate(self, probabilities: np.ndarray) -> float:
        """The share of wrong labels that the classifier's own doubt does not account for."""
        odds = self._odds(probabilities)

        def slope(share: float) -> float:
            return float(((1 - odds) / ((1 - share) * odds + share)).sum())

        return self._changed * (0.0 if slope(0) <= 0 else 1.0 if slope(1) >= 0 else brentq(slope, 0, 1))

    def counted_rate(self, probabilities: np.ndarray) -> float:
        """The same, taking the classifier as right. One that has met much noise doubts so much that it hides it."""
        missed = 1 - explains(probabilities, self.bags, self.operator).mean()
        return self._changed * min(1.0, float(missed / max(-np.expm1(self.log_luck).mean(), 1e-9)))

    def mislabelled(self, probabilities: np.ndarray, rate: float) -> list[int]:
        """The bags that more likely than not have a wrong label, the surest first."""
        odds, share = self._odds(probabilities), min(rate / self._changed, 1)
        wrong = share / ((1 - share) * odds + share) * (1 - odds * np.exp(-self.log_labels))
        return [row for row in np.argsort(odds, kind="stable").tolist() if wrong[row] > 0.5]

    def _odds(self, probabilities: np.ndarray) -> np.ndarray:
        """How much likelier each bag's candidates are by the classifier than by luck."""
        return np.exp((bag_log_probs(probabilities, self.bags, self.operator) - self.log_luck).clip(-600, 600))

    def loss(self, rate: float) -> Callable[[torch.Tensor, np.ndarray], torch.Tensor]:
        """For `Task.fit`, whose examples are the bags by size and then the anchors, which are trusted."""
        order = np.concatenate([rows for _, rows in self.bags.by_size()])
        share = float(np.clip(rate / self._changed, 0.01, 0.95))
        floors = np.append(self.log_luck[order] + math.log(share / (1 - share)), [-1e4] * len(self.bags.anchor_y))
        return lambda log_probs, rows: -torch.logaddexp(log_probs, log_probs.new_tensor(floors[rows]))


def _count_labels(labels: np.ndarray) -> int:
    """Those seen; or where they seldom repeat, as in long additions, the whole numbers in their range."""
    seen = set(labels.ravel().tolist())
    if len(seen) > labels.size / 2 and all(isinstance(label, int) for label in seen):
        return max(seen) - min(seen) + 1
    return len(seen)


def is_suspected(trainer: Trainer, plain: Fitted, bags: Bags, rate: float) -> bool:
    """Whether the plain fit leaves room for noise. A network may end by knowing the wrong labels by heart."""
    history = plain.result.history
    held_out = [entry["validation_loss"] for entry in history if "validation_loss" in entry]
    loss = min(held_out) if held_out else history[-1 if trainer.augments else len(history) * 2 // 5]["loss"]
    return rate > _SUSPECT_RATE or loss > _SUSPECT_LOSS * bags.lengths.mean()


def withstand(
    trainer: Trainer,
    operators: Mapping[str, Operator],
    bags: Bags,
    split: tuple[Bags, Bags],
    plain: Fitted,
    rate: float | None,
) -> Fitted | None:
    """A classifier trained for noisy `bags`, or None if they are only hard.

    `plain` was trained on the first part of `split` and stopped by the second. It or the pilot, whichever explains more
    held-out bags, teaches a fresh classifier, which then learns from a likelihood that allows for the noise.
    """
    (operator,) = operators.values()
    pilot = Pilot(trainer, *split)
    noise = Noise(pilot.seen, operator)
    on_seen, on_held_out = pilot.probabilities(pilot.train(operators, _PILOT_STARTS, noise.loss(_PILOT_RATE)))
    plain_explains = explains(plain.probabilities(pilot.held_out), pilot.held_out, operator)

    def plain_beats(probabilities: np.ndarray, by: float) -> bool:
        """Whether it explains as many held-out bags, and `by` standard errors more."""
        lead = plain_explains.astype(int) - explains(probabilities, pilot.held_out, operator)
        return lead.sum() >= by * math.sqrt(np.abs(lead).sum())

    if plain_teaches := plain_beats(on_held_out, 1.0 if noise.counted_rate(on_seen) > _HEAVY_RATE else 0.0):
        on_seen, bags = plain.probabilities(pilot.seen), split[0]
    if trainer.stopped:
        return None
    loss = Noise(bags, operator).loss(noise.counted_rate(on_seen) if rate is None else rate)
    taught = trainer.taught(operators, bags, pilot.seen, on_seen.argmax(axis=2), loss)
    if trainer.stopped or (plain_teaches and plain_beats(taught.probabilities(pilot.held_out), 0.0)):
        return None
    return taught
