"""Bags whose label was replaced by another, drawn uniformly: how many, which, and how to learn in spite of them."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch

from instantiations.mipll.bags import Bags
from instantiations.mipll.fitted import Fitted
from instantiations.mipll.layer import bag_log_probs, explains
from instantiations.mipll.operators import Operator
from instantiations.mipll.pilot import Pilot
from instantiations.mipll.screening import blind_to_others, telling_features
from instantiations.mipll.trainer import Trainer

FEWEST_BAGS = 200
_SUSPECT_RATE = 0.04
_SUSPECT_LOSS = 0.15  # for each instance
_HEAVY_RATE = 0.25  # held-out bags then say little, and the pilot has the benefit of the doubt
_BY_HEART = 0.1  # the share of bags by which a fit may do better on its own than on others
_SCOUT_STEPS, _SCOUT_EPOCHS = 200, 5
_POWERS = (1.0, 1.5, 2.0, 3.0, 5.0, 8.0)
_PILOT_RATE = 0.5
_PILOT_STARTS, _PILOT_STARTS_OF_RIVALS = 32, 16
_DEPENDENCE = 0.1  # allowed for, since the classifier's own mistakes follow a pattern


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

        if slope(0) <= 0:  # as on clean bags, which then need not load scipy's solvers
            return 0.0
        from scipy.optimize import brentq

        return self._changed * (1.0 if slope(1) >= 0 else brentq(slope, 0, 1))

    def calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        """The power of the probabilities that makes the bags likeliest, each with the rate that suits it.

        A classifier that has met noise doubts every instance alike. One of hard instances errs where it doubts.
        """

        def log_likelihood(own: np.ndarray) -> float:
            share = self.likeliest_rate(own) / self._changed
            return float(np.log((1 - share) * self._odds(own) + share).sum())

        powers = (probabilities**power for power in _POWERS)
        return max((own / own.sum(axis=2, keepdims=True) for own in powers), key=log_likelihood)

    def counted_rate(self, probabilities: np.ndarray) -> float:
        """The same, taking the classifier as right. One that has met much noise doubts so much that it hides it."""
        missed = 1 - explains(probabilities, self.bags, self.operator).mean()
        return self._changed * min(1.0, float(missed / max(-np.expm1(self.log_luck).mean(), 1e-9)))

    def mislabelled(self, probabilities: np.ndarray, rate: float) -> list[int]:
        """The bags that more likely than not have a wrong label, the surest first."""
        odds, share = self._odds(probabilities), min(rate / self._changed, 1)
        wrong = share / ((1 - share) * odds + share) * (1 - odds * np.exp(-self.log_labels))
        return [row for row in np.argsort(odds, kind="stable").tolist() if wrong[row] > 0.5 and self.log_luck[row]]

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


def is_learned_by_heart(plain: Fitted, rival: Fitted, split: tuple[Bags, Bags]) -> bool:
    """Whether `plain` would explain wrong labels too. Its `rival` was trained alike, on the first part of `split`."""
    gap = plain.explains(split[0]).mean() - rival.explains(split[1]).mean()
    return bool(gap > _BY_HEART + 1 / math.sqrt(len(split[1])))


def scout_epochs(trainer: Trainer) -> int | None:
    """The default perceptron may learn wrong labels too early to show. A short fit, tested, shows them."""
    epochs = trainer.options["epochs"]
    if trainer.own_modules or trainer.augments or epochs <= 2 * _SCOUT_EPOCHS:
        return None
    return min(epochs, max(_SCOUT_EPOCHS, math.ceil(_SCOUT_STEPS / trainer.steps)))


def withstand(
    trainer: Trainer,
    operators: Mapping[str, Operator],
    bags: Bags,
    split: tuple[Bags, Bags],
    plain: Fitted,
    rate: float | None,
) -> Fitted:
    """A classifier trained for noisy `bags`, or `plain` if that is as good; and whether they are noisy or only hard.

    `plain` was trained on the first part of `split` and stopped by the second. It or the pilot, whichever explains more
    held-out bags, teaches a fresh classifier, which then learns from a likelihood that allows for the noise. Among
    several operators, the teacher's choice stands.
    """
    plain, telling = _screened(trainer, operators, split, plain)
    pilot = Pilot(trainer, *split, telling)
    starts = _PILOT_STARTS if len(operators) == 1 else _PILOT_STARTS_OF_RIVALS
    noise = Noise(pilot.seen, plain.operator)
    teacher = pilot.train(operators, starts, noise.loss(_PILOT_RATE))
    hard = rate is None and noise.likeliest_rate(noise.calibrated(plain.probabilities(pilot.seen))) <= _SUSPECT_RATE
    if trainer.stopped:
        return dataclasses.replace(plain, noisy=not hard)
    (on_seen, on_held_out), plain_explains = pilot.probabilities(teacher), plain.explains(pilot.held_out)

    def plain_beats(explained: np.ndarray, by: float) -> bool:
        """Whether it explains as many held-out bags, and `by` standard errors more."""
        lead = plain_explains.astype(int) - explained
        return lead.sum() >= by * math.sqrt(np.abs(lead).sum())

    heavy = Noise(pilot.seen, teacher.operator).counted_rate(on_seen) > _HEAVY_RATE
    if plain_beats(explains(on_held_out, pilot.held_out, teacher.operator), float(heavy)):
        teacher, on_seen, bags = plain, plain.probabilities(pilot.seen), split[0]
    rate = Noise(pilot.seen, teacher.operator).counted_rate(on_seen) if rate is None else rate
    loss = Noise(bags, teacher.operator).loss(rate)
    taught = trainer.taught({teacher.name: teacher.operator}, bags, pilot.seen, on_seen.argmax(axis=2), loss)
    if (hard or teacher is plain or trainer.stopped) and plain_beats(taught.explains(pilot.held_out), -2.0 * hard):
        return dataclasses.replace(plain, noisy=not hard)
    return dataclasses.replace(taught, noisy=True)


def _screened(
    trainer: Trainer, operators: Mapping[str, Operator], split: tuple[Bags, Bags], plain: Fitted
) -> tuple[Fitted, np.ndarray | None]:
    """A fit on the few features that tell, and those; unless held-out bags miss the others. Later runs keep to them."""
    is_perceptron = not (trainer.own_modules or trainer.augments or len(trainer.modules) > 1)
    if not is_perceptron or (telling := telling_features(plain, split[0])) is None:
        return plain, None
    modules = [blind_to_others(trainer.modules[0], telling)]
    screened = trainer.train(trainer.template(operators, modules), *split)
    lead = plain.explains(split[1]).astype(int) - screened.explains(split[1])
    if trainer.stopped or lead.sum() > math.sqrt(np.abs(lead).sum()):
        return plain, None
    trainer.modules = modules
    return screened, telling


def is_only_noise(fitted: Fitted, bags: Bags, held_out: Bags) -> bool:
    """Whether the unexplained bags are shown to be noise, and not the work of another operator.

    `bags` must be many enough to rule out a pattern. Lest it was learned by heart, the held-out bags must show none
    either, and must be explained about as often.
    """
    seen, unseen = fitted.explains(bags).mean(), fitted.explains(held_out).mean()
    return (
        seen - unseen <= _DEPENDENCE / 2 + 1 / math.sqrt(len(held_out))
        and all(strength + 2 * error <= _DEPENDENCE for strength, error in _patterns(fitted, bags))
        and all(strength - 3 * error <= _DEPENDENCE for strength, error in _patterns(fitted, held_out))
    )


def _patterns(fitted: Fitted, bags: Bags) -> Iterator[tuple[float, float]]:
    """Two measures, each with its standard error, that are 0 under noise and up to 1 under another operator.

    Both are means over the pairs of bags that are read as the same tuple of labels: the correlation of being explained,
    and how many more candidates two unexplained bags share than they would by luck.
    """
    probabilities = fitted.probabilities(bags)
    explained, others = explains(probabilities, bags, fitted.operator), Noise(bags, fitted.operator).log_labels
    alike = defaultdict(list)
    for row, (labels, size) in enumerate(zip(probabilities.argmax(axis=2).tolist(), bags.lengths, strict=True)):
        alike[tuple(labels[:size])].append(row)
    scores = (explained - explained.mean()) / (explained.std() or 1)
    pairs = products = missed_pairs = shared = lucky = 0.0
    for rows in alike.values():
        missed = [set(bags.s[row].tolist()) for row in rows if not explained[row]]
        pairs, missed_pairs = pairs + math.comb(len(rows), 2), missed_pairs + math.comb(len(missed), 2)
        products += _over_pairs(scores[rows])
        shared += sum(math.comb(count, 2) for count in Counter(label for own in missed for label in own).values())
        lucky += _over_pairs(np.array([len(own) for own in missed])) / max(math.exp(min(others[rows[0]], 99)) - 1, 1)
    dilution = min(1.0, explained.sum() / max(1, (~explained).sum()))  # heavy noise makes any pattern faint
    for total, variance, weight in (
        (products, pairs, pairs * dilution),
        (shared - lucky, lucky + 1, missed_pairs * dilution**2),
    ):
        yield (total / weight, math.sqrt(variance) / weight) if weight else (0.0, math.inf)


def _over_pairs(values: np.ndarray) -> float:
    """The sum of the products of all pairs."""
    return float(values.sum() ** 2 - (values**2).sum()) / 2
