"""Fitting a classifier to bags, and finding the operator with it if that is not known."""

from __future__ import annotations

import dataclasses
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from algebra import Grammar, InputError
from instantiations.common.models import generator
from instantiations.mipll import finding, shortcuts
from instantiations.mipll.bags import Bags
from instantiations.mipll.feasibility import feasible
from instantiations.mipll.fitted import Fitted
from instantiations.mipll.formulas import default_grammars
from instantiations.mipll.model import Model
from instantiations.mipll.noise import FEWEST_BAGS, Noise, is_learned_by_heart, is_suspected, scout_epochs, withstand
from instantiations.mipll.operators import NAMED, Operator, candidates_of
from instantiations.mipll.options import LOSSES
from instantiations.mipll.trainer import Trainer

_HELD_OUT = 8  # one bag in so many tests a found operator, if no validation bags are given
_OF_FINDING = ("held_out_explained", "unconfirmed")  # notes that outlast a later fit


def fit(
    bags: Bags,
    operator: Operator | Iterable[Operator] | Mapping[str, Operator] | Grammar = "sum",
    *,
    classes: int = 10,
    classifier: torch.nn.Module | list[torch.nn.Module] | None = None,
    each_position: bool = False,
    noise: float | None = None,
    validation: Bags | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Learn the labels 0..classes-1 of instances from those of their bags. Other keywords go to `Task.fit`.

    With "auto", several operators, "table", "grammar" or a `Grammar`, the operator that explains the bags is found too.
    If none does, that raises `Unsatisfiable`. `each_position`, or a list of classifiers, gives each position in a bag
    its own. `noise` is the share of wrong labels; by default it is estimated.
    `loss` may name another loss than the exact likelihood. A fit that is stopped before its operator convinces is kept,
    with "(unconfirmed)" in the operator's name.
    """
    given = _checked(bags, validation, classes)
    sizes = sorted({size for own in given.values() for size, _ in own.by_size()})
    modules = _modules(classifier, each_position, sizes[-1], bags)
    kind = operator.lower() if isinstance(operator, str) else operator
    if kind in ("table", "grammar") or isinstance(kind, Grammar):
        offered, grammars = {}, [kind] if isinstance(kind, Grammar) else []
        grammars = default_grammars(classes, sizes[0]) if kind == "grammar" else grammars
    else:
        offered, grammars = candidates_of(operator), []  # type: ignore[arg-type]
    if kind != "table" and all(sigma in NAMED.values() for sigma in offered.values()):
        given = {name: _with_numbers(own) for name, own in given.items()}
    bags, validation = given[""], given.get("validation ")
    _check_method(options.get("loss"), noise, len(offered), len(modules))
    split = None if validation is None else (bags, validation)
    if split is None and (noise or len(offered) != 1):
        split = _split(bags, seed)
    operators = feasible(offered, given, classes) if offered else {}
    work_out = shortcuts.open_relabellings if len(modules) == 1 else shortcuts.open_by_position
    left_open = {name: work_out(bags, sigma, classes) for name, sigma in operators.items()}
    trainer = Trainer(bags, sizes, classes, modules, seed, options)

    with trainer.running():
        if split is None or len(offered) == 1:
            ((name, sigma),) = operators.items()
            fitted = trainer.train_known(name, sigma, bags, validation)
        elif offered:
            fitted = finding.among_listed(trainer, operators, offered, *split, noise)
        else:
            fitted = finding.unlisted(trainer, grammars, *split)
        notes = {key: fitted.result.notes[key] for key in _OF_FINDING if key in fitted.result.notes}
        if offered and noise != 0 and options.get("loss") is None and fitted.noisy is None:
            saw_all = validation is None and len(offered) == 1
            fitted = _against_noise(trainer, fitted, bags, split, saw_all, noise)
        notes.update(_faults(fitted, bags), finished=not trainer.stopped)
        if not notes["finished"] and not fitted.noisy:  # a half-trained classifier is no judge of labels
            notes.update(noise=None, mislabelled=[])
        if trainer.is_past(math.inf):
            notes["interrupted"] = True
        if offered:
            notes["relabellings"] = left_open[fitted.name]
        sample, name = trainer.sample, fitted.name + " (unconfirmed)" * ("unconfirmed" in notes)
        notes.update(instantiation="mipll", operator=name, classes=classes, shape=list(bags.x.shape[2:]))
        notes.update(range=[float(sample.min()), float(sample.max())], bytes=False)
        notes.update(own_classifier=classifier is not None, classifiers=len(modules))
        return _as_model(fitted, notes)


def _against_noise(
    trainer: Trainer,
    plain: Fitted,
    bags: Bags,
    split: tuple[Bags, Bags] | None,
    saw_all: bool,
    rate: float | None,
) -> Fitted:
    """The plain fit, or a better one if labels are wrong. If it `saw_all` bags, none was held out to stop it."""
    if (not rate and len(bags) < FEWEST_BAGS) or trainer.stopped:
        return plain
    noise, operators = Noise(bags, plain.operator), {plain.name: plain.operator}
    suspected = rate or is_suspected(trainer, plain, bags, noise.likeliest_rate(plain.probabilities(bags)))
    if not suspected and saw_all and (epochs := scout_epochs(trainer)):
        scout = trainer.train(trainer.template(operators), *(split := _split(bags, trainer.seed)), epochs=epochs)
        suspected = is_suspected(trainer, scout, bags, noise.likeliest_rate(scout.probabilities(bags)))
    if not suspected or trainer.stopped:
        return plain
    split = split or _split(bags, trainer.seed)
    rival = trainer.train(trainer.template(operators), *split) if saw_all else plain
    if trainer.stopped:
        return plain
    best = withstand(trainer, operators, bags, split, rival, rate)
    return best if best.noisy else dataclasses.replace(plain, by_heart=is_learned_by_heart(plain, rival, split))


def _faults(fitted: Fitted, bags: Bags) -> dict[str, Any]:
    """Which bags are not explained, how many labels are wrong, and which."""
    noise, probabilities, explained = Noise(bags, fitted.operator), fitted.probabilities(bags), fitted.explains(bags)
    if fitted.noisy:
        rate, probabilities = noise.counted_rate(probabilities), noise.calibrated(probabilities)
    else:
        rate = noise.likeliest_rate(probabilities)
    can_judge = len(bags) >= FEWEST_BAGS and not fitted.by_heart  # fewer are always learned by heart
    return {
        "bags_explained": float(explained.mean()),
        "violated": np.flatnonzero(~explained).tolist(),
        "noise": rate if rate or fitted.noisy or can_judge else None,
        "mislabelled": [row for row in noise.mislabelled(probabilities, rate) if not explained[row]],
    }


def _as_model(fitted: Fitted, notes: dict[str, Any]) -> Model:
    """A model file holds the classifiers and the operator's name, so that it opens without the operator's code."""
    template, result = fitted.template, fitted.result
    operators = {hole: result.algebra[hole] for hole in template.algebra.holes if hole.startswith("sigma")}
    task = dataclasses.replace(template.task, algebra=template.algebra.fill(operators))
    return Model(dataclasses.replace(result, task=task, notes={**result.notes, **notes}))


def _check_method(loss: Any, noise: Any, operators: int, classifiers: int) -> None:
    if noise is not None and not (isinstance(noise, numbers.Real) and 0 <= float(noise) < 1):
        raise InputError(f"noise is a share of the bags, from 0 to less than 1, or None to estimate it; not {noise!r}")
    if noise and (loss is not None or not operators):
        raise InputError("noise cannot be allowed for with another loss, a free table or a grammar")
    if isinstance(loss, str) and loss not in LOSSES:
        raise InputError(f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}")
    if isinstance(loss, str) and (operators != 1 or classifiers > 1):
        raise InputError(f"the loss {loss!r} needs a known operator, and one classifier for all positions")


def _checked(bags: Bags, validation: Bags | None, classes: int) -> dict[str, Bags]:
    """The bags, under the words that begin messages about them."""
    if not isinstance(bags, Bags) or not isinstance(validation, Bags | None):
        raise InputError("fit takes Bags(x, s), as bags and as validation")
    if not isinstance(classes, numbers.Integral) or classes < 2:
        raise InputError(f"classes must be a whole number of at least 2, not {classes!r}")
    given = {"": bags}
    if validation is not None:
        bags.check_alike("the validation bags' instances", validation.x[:1][:, 0])
        given["validation "] = validation
    for kind, own in given.items():
        for row in np.flatnonzero(own.anchor_y >= classes)[:1]:
            raise InputError(f"{kind}anchor_y, row {row}: {own.anchor_y[row]} is not a label in 0..{classes - 1}")
    return given


def _modules(classifier: Any, each_position: bool, width: int, bags: Bags) -> list[torch.nn.Module | None]:
    modules = (
        list(classifier) if isinstance(classifier, list | tuple) else [classifier] * (width if each_position else 1)
    )
    if len(modules) != width and (isinstance(classifier, list | tuple) or each_position):
        raise InputError(f"the bags have {width} positions, but {len(modules)} classifiers are given")
    if len(modules) > bags.lengths.max():
        raise InputError(f"no training bag has an instance at position {len(modules) - 1}, for its classifier")
    return modules


def _with_numbers(bags: Bags) -> Bags:
    """An .npz file can hold a number of more than 18 digits only as text."""
    if bags.s.dtype.kind != "U":
        return bags
    for row, labels in enumerate(bags.s.tolist()):
        for label in (label for label in labels if not re.fullmatch(r"\s*[-+]?\d{1,4000}\s*", label)):
            raise InputError(f"{bags.place(row)}: the label {label!r} is not a whole number")
    return bags.relabelled([[int(label) for label in row] for row in bags.s.tolist()])


def _split(bags: Bags, seed: int) -> tuple[Bags, Bags]:
    if len(bags) < 5 * _HELD_OUT:
        raise InputError(
            f"finding the operator or allowing for noise needs at least {5 * _HELD_OUT} bags, not {len(bags)}"
        )
    order = generator(seed).permutation(len(bags))
    held = min(len(bags) // _HELD_OUT, 1000)
    return bags.select(order[held:]), bags.select(order[:held], anchors=False)
