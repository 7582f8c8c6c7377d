"""Bags whose label was replaced by another. The core estimates how many and which; this finds a classifier for that.

A network that starts cold learns little from heavily corrupted bags, and a perceptron learns them by heart. So a
teacher that can do neither goes first.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from algebra.typing import JsonObject
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.discovery.screening import blind_to_others, telling_features
from instantiations.mipll.discovery.spectral import SpectralTeacher
from instantiations.mipll.operators import Operator
from instantiations.mipll.runs import Fitted, Runs

FEWEST_BAGS = 200  # with fewer, any labels are learned by heart
_SUSPECT_RATE = 0.04
_SUSPECT_LOSS = 0.15  # for each instance
_HEAVY_RATE = 0.25  # held-out bags then say little, and the teacher has the benefit of the doubt
_BY_HEART = 0.1  # the share of bags by which a fit may do better on those that it saw than on others
_SHORT_STEPS, _SHORT_EPOCHS = 200, 5
_TEACHER_RATE = 0.45
_TEACHER_STARTS, _STARTS_OF_EACH_RIVAL = 32, 16

Split = tuple[Bags, Bags]  # to train on, and held out


def against_noise(runs: Runs, plain: Fitted, split: Split, rate: float | None) -> Fitted:
    """The plain fit, or a better one if labels are wrong. `rate` is their share, if the user gave it."""
    operators, saw_all = {plain.name: plain.operator}, plain.held_out is None
    suspected = bool(rate) or _is_suspected(runs, plain)
    if not suspected and saw_all and (epochs := _short_epochs(runs)):
        suspected = _is_suspected(runs, runs.train(runs.template(operators), *split, epochs=epochs, noise=0))
    if not suspected or runs.stopped:
        return plain
    rival = runs.train(runs.template(operators), *split, noise=0) if saw_all else plain
    if runs.stopped:
        return plain
    best = withstand(runs, operators, split, rival, rate)
    if best.noisy:
        return best
    if plain.explains(plain.bags).mean() - rival.explains(split[1]).mean() > _BY_HEART + len(split[1]) ** -0.5:
        plain.result.notes["by_heart"] = True  # it would explain wrong labels too
    return plain


def _is_suspected(runs: Runs, plain: Fitted) -> bool:
    """Whether the plain fit leaves room for noise. A network may end by knowing the wrong labels by heart."""
    history = plain.result.history
    held_out = [entry["validation_loss"] for entry in history if "validation_loss" in entry]
    loss = min(held_out) if held_out else history[-1 if runs.augments else len(history) * 2 // 5]["loss"]
    return (plain.result.noise or 0) > _SUSPECT_RATE or loss > _SUSPECT_LOSS * plain.bags.lengths.mean()


def _short_epochs(runs: Runs) -> int | None:
    """Without augmentation the default network may learn wrong labels too early to show. A short fit shows them."""
    epochs = runs.options["epochs"]
    if not runs.has_default_network or runs.augments or epochs <= 2 * _SHORT_EPOCHS:
        return None
    return min(epochs, max(_SHORT_EPOCHS, math.ceil(_SHORT_STEPS / runs.steps)))


def withstand(
    runs: Runs, operators: Mapping[str, Operator], split: Split, plain: Fitted, rate: float | None, known: bool = True
) -> Fitted:
    """A classifier trained for wrong labels, or `plain` if that is as good; and whether the bags are noisy or hard.

    `plain` was trained on `split`. It or the spectral teacher, whichever explains more held-out bags, teaches a fresh
    classifier, which then learns from the bags with the option `noise`. Among operators, the teacher's choice stands.
    """
    plain, telling = _screened(runs, operators, split, plain, known)
    hard = rate is None and _rate_of(plain) <= _SUSPECT_RATE
    spectral = SpectralTeacher(runs, *split, telling)
    starts = _TEACHER_STARTS if len(operators) == 1 else _STARTS_OF_EACH_RIVAL
    teacher = spectral.train(operators, starts, noise=_TEACHER_RATE)
    if runs.stopped:
        return dataclasses.replace(plain, noisy=not hard)
    plain_explains = plain.explains(spectral.held_out)

    def plain_beats(explained: np.ndarray, by: float) -> bool:
        """Whether it explains as many held-out bags, and `by` standard errors more."""
        lead = plain_explains.astype(int) - explained
        return lead.sum() >= by * math.sqrt(max(np.abs(lead).sum(), 1))

    if plain_beats(spectral.explains_held_out(teacher), float(_rate_of(teacher) > _HEAVY_RATE)):
        teacher, labels = plain, plain.probabilities(spectral.seen).argmax(axis=2)
    else:
        labels = spectral.labels(teacher)
    assumed = max(_rate_of(teacher), _SUSPECT_RATE) if rate is None else rate
    taught = runs.taught({teacher.name: teacher.operator}, split, spectral.seen, labels, known, noise=assumed)
    margin = -2.0 if hard else 0.0 if runs.stopped else 1.0  # under noise the taught one is the better judge of labels
    if (hard or teacher is plain or runs.stopped) and plain_beats(taught.explains(spectral.held_out), margin):
        return dataclasses.replace(plain, noisy=not hard)
    return dataclasses.replace(taught, noisy=True)


def _rate_of(fitted: Fitted) -> float:
    return fitted.result.noise or 0.0


def _screened(
    runs: Runs, operators: Mapping[str, Operator], split: Split, plain: Fitted, known: bool
) -> tuple[Fitted, np.ndarray | None]:
    """A fit on the few features that tell, and those; unless held-out bags miss the others. Later runs keep to them."""
    is_perceptron = runs.has_default_network and runs.modules[0].get_buffer("0.spread").ndim and len(runs.modules) == 1
    if not is_perceptron or (telling := telling_features(plain, split[0])) is None:
        return plain, None
    modules = [blind_to_others(runs.modules[0], telling)]
    screened = runs.train(runs.template(operators, modules, known), *split, noise=0)
    lead = plain.explains(split[1]).astype(int) - screened.explains(split[1])
    if runs.stopped or lead.sum() > math.sqrt(np.abs(lead).sum()):
        return plain, None
    runs.modules = modules
    return screened, telling


def findings(fitted: Fitted, bags: Bags) -> JsonObject:
    """The notes "noise" and "mislabelled" for the user's bags, from the core's notes on the parts of them."""
    notes, reviews = fitted.result.notes, [(fitted.bags, fitted.result.notes)]
    if "noise" not in notes:
        return {"noise": None, "mislabelled": []}
    if fitted.held_out is not None and len(fitted.bags) < len(bags) and "held_out" in notes:
        reviews.append((fitted.held_out, notes["held_out"]))
    position, chances = dict(zip(bags.rows.tolist(), range(len(bags)), strict=True)), {}
    for part, review in reviews:
        rows = part.rows[part.in_order_of_size]
        for example, chance in zip(review["suspects"], review["suspect_probabilities"], strict=True):
            if example < len(rows):  # the others are anchors
                chances[position[rows[example]]] = chance
    # The core counts a set of candidates as right if it holds the true label, as a corrupted one may by luck.
    candidates, luck = np.mean([len(set(row)) for row in bags.s.tolist()]), notes["luck"]
    rate = min(1.0, float(notes["noise"] * (1 - luck / candidates) / max(1 - luck, 1e-9)))
    can_judge = len(bags) >= FEWEST_BAGS and not notes.get("by_heart")
    return {
        "noise": rate if fitted.noisy or can_judge or chances else None,
        "mislabelled": sorted(chances, key=lambda row: -chances[row]),
    }
