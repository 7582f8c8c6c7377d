"""Fitting a classifier to bags, and finding the operator with it if that is not known."""

from __future__ import annotations

import dataclasses
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from algebra import Grammar, InputError, deferred_interrupt
from instantiations.mipll import finding, shortcuts
from instantiations.mipll.bags import Bags
from instantiations.mipll.feasibility import feasible
from instantiations.mipll.formulas import default_grammars
from instantiations.mipll.layer import explains
from instantiations.mipll.model import Model
from instantiations.mipll.noise import FEWEST_BAGS, Noise, check_rate, is_suspected, withstand
from instantiations.mipll.operators import NAMED, Operator, Tabulated, candidates_of
from instantiations.mipll.trainer import Fitted, Trainer

_HELD_OUT = 8  # one bag in so many tests a found operator, if no validation bags are given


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
    `loss` may name another loss than the exact likelihood.
    """
    given = _checked(bags, validation, classes)
    check_rate(noise)
    sizes = sorted({size for own in given.values() for size, _ in own.by_size()})
    modules = _modules(classifier, each_position, sizes[-1], bags)
    kind = operator.lower() if isinstance(operator, str) else operator
    if kind in ("table", "grammar") or isinstance(kind, Grammar):
        offered, grammars = {}, [kind] if isinstance(kind, Grammar) else []
        grammars = default_grammars(classes, sizes[0]) if kind == "grammar" else grammars
    else:
        offered = candidates_of(operator)  # type: ignore[arg-type]
        if all(sigma in NAMED.values() for sigma in offered.values()):
            given = {name: _with_numbers(own) for name, own in given.items()}
    bags, validation = given[""], given.get("validation ")
    if isinstance(options.get("loss"), str) and (len(offered) != 1 or len(modules) > 1):
        raise InputError(f"the loss {options['loss']!r} needs a known operator, and one classifier for all positions")
    operators = feasible(offered, given, classes) if offered else {}
    work_out = shortcuts.open_relabellings if len(modules) == 1 else shortcuts.open_by_position
    left_open = {name: work_out(bags, sigma, classes) for name, sigma in operators.items()}
    trainer, notes = Trainer(bags, sizes, classes, modules, seed, options), {}

    with deferred_interrupt():
        split = (bags, validation) if validation is not None else None
        if len(offered) == 1:
            ((name, sigma),) = operators.items()
            fitted = trainer.train_known(name, sigma, bags, validation)
        else:
            split = split or _split(bags, seed)
            if offered:
                fitted, name = finding.among_listed(trainer, operators, *split)
                sigma = operators[name]
            else:
                fitted, sigma = finding.unlisted(trainer, grammars, *split)
                name = sigma.__name__
                notes.update(table=sigma.results, table_axes=sigma.size)
                free = shortcuts.open_under_a_table(bags, classes)
                left_open[name] = work_out(bags, sigma, classes) if grammars else free
            notes["held_out_explained"] = finding.check_convincing(fitted.probabilities(split[1]), split[1], sigma)
        may_refit = noise != 0 and options.get("loss") is None and not isinstance(sigma, Tabulated)
        fitted = _with_noise(trainer, fitted, {name: sigma}, bags, split, noise, may_refit)
        if trainer.stopped and trainer.seconds is None:
            notes["interrupted"] = True

    sample = trainer.sample
    notes.update(instantiation="mipll", operator=name, classes=classes, shape=list(bags.x.shape[2:]))
    notes.update(range=[float(sample.min()), float(sample.max())], bytes=bool(sample.dtype == np.uint8))
    notes.update(own_classifier=classifier is not None, classifiers=len(modules), relabellings=left_open[name])
    return _as_model(fitted, notes)


def _with_noise(
    trainer: Trainer,
    plain: Fitted,
    operators: dict[str, Operator],
    bags: Bags,
    split: tuple[Bags, Bags] | None,
    rate: float | None,
    may_refit: bool,
) -> Fitted:
    """The plain fit, or a better one if labels are wrong. Its notes say how many are, and which."""
    (sigma,) = operators.values()
    noise, fitted, probabilities = Noise(bags, sigma), plain, plain.probabilities(bags)
    estimate = noise.likeliest_rate(probabilities)
    doubtful = rate or is_suspected(trainer, plain, bags, estimate)
    if doubtful and may_refit and len(bags) >= FEWEST_BAGS and not trainer.stopped:
        rival = plain
        if split is None:
            split = _split(bags, trainer.seed)
            rival = trainer.train(trainer.template(operators), *split)
        if not trainer.stopped and (robust := withstand(trainer, operators, bags, split, rival, rate)):
            fitted, probabilities = robust, robust.probabilities(bags)
            estimate = noise.counted_rate(probabilities)
    explained, notes = explains(probabilities, bags, sigma), fitted.result.notes
    notes.update(bags_explained=float(explained.mean()), violated=np.flatnonzero(~explained).tolist(), noise=estimate)
    notes["mislabelled"] = [row for row in noise.mislabelled(probabilities, estimate) if not explained[row]]
    return fitted


def _as_model(fitted: Fitted, notes: dict[str, Any]) -> Model:
    """A model file holds the classifiers and the operator's name, so that it opens without the operator's code."""
    template, result = fitted.template, fitted.result
    operators = {hole: result.algebra[hole] for hole in template.algebra.holes if hole.startswith("sigma")}
    task = dataclasses.replace(template.task, algebra=template.algebra.fill(operators))
    return Model(dataclasses.replace(result, task=task, notes={**result.notes, **notes}))


def _checked(bags: Bags, validation: Bags | None, classes: int) -> dict[str, Bags]:
    """The bags, under the words that begin messages about them."""
    if not isinstance(bags, Bags) or not isinstance(validation, Bags | None):
        raise InputError("fit takes Bags(x, s), as bags and as validation")
    if not isinstance(classes, numbers.Integral) or classes < 2:
        raise InputError(f"classes must be a whole number of at least 2, not {classes!r}")
    given = {"": bags}
    if validation is not None:
        bags.check_alike("the validation bags' instances", validation.x[:, 0])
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
        raise InputError(f"finding the operator needs at least {5 * _HELD_OUT} bags, not {len(bags)}")
    order = np.random.default_rng(abs(hash(seed))).permutation(len(bags))
    held = min(len(bags) // _HELD_OUT, 1000)
    return bags.select(order[held:]), bags.select(order[:held], anchors=False)
