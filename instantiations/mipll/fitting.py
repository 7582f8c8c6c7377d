"""Fitting a classifier to bags, and finding the operator with it if that is not known."""

from __future__ import annotations

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from algebra import Doubt, Grammar, InputError, in_stages, whole_fit
from algebra.typing import JsonObject
from instantiations.common.models import generator, seeded
from instantiations.mipll.classifiers import Networks
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.data.frames import Column
from instantiations.mipll.discovery import relabellings
from instantiations.mipll.discovery.feasibility import feasible
from instantiations.mipll.discovery.formulas import DefaultFormulas
from instantiations.mipll.discovery.listed import among_listed
from instantiations.mipll.discovery.unlisted import unlisted
from instantiations.mipll.discovery.wrong_labels import FEWEST_BAGS, Split, against_noise, findings
from instantiations.mipll.formats import BagSource, as_bags
from instantiations.mipll.losses.four_terms import ADAM, Outcomes, PaperLoss
from instantiations.mipll.model import Model
from instantiations.mipll.operators import NAMED, Operator, Operators, candidates_of
from instantiations.mipll.options import LOSSES, PAPER_LOSSES
from instantiations.mipll.runs import Fitted, Runs

_HELD_OUT = 8  # one bag in so many tests a found operator, if no validation bags are given
_LEAST_SECONDS, _MOST_SECONDS = 0.5, 30.0  # for the relabellings of long bags, even if training has spent the budget
_OF_FINDING = ("held_out_explained", "unconfirmed", "verdict")  # notes that outlast a later run
_OF_STAGES = ("checkpoint", "resume", "keep_checkpoint", "checkpoint_seconds")


@whole_fit
def fit(
    bags: BagSource,
    operator: Operators | Grammar = "sum",
    *,
    classes: int = 10,
    classifier: Networks | None = None,
    each_position: bool = False,
    augment: bool | None = None,
    noise: float | str | None = None,
    validation: BagSource | None = None,
    label: Column | None = None,
    images: Sequence[Column] | None = None,
    weights: ArrayLike | None = None,
    seed: int = 0,
    seconds: float | None = None,
    **options: Any,
) -> Model:
    """Learn the labels of instances from the labels of their bags.

    Args:
        bags: `Bags`, the path of a file that `read_bags` takes, a data frame, or a dataset of bags with their labels.
        operator: A name or a function. With "auto", several operators, "table", "grammar" or a `Grammar`, it is found.
        classes: Instances have the labels 0 to `classes - 1`.
        classifier: A torch module in place of the default network, or a list with one for each position.
        each_position: Whether each position in a bag gets a default network.
        augment: Whether the default network may turn and shift the instances. By default only `uint8` pictures are.
        noise: The share of wrong labels. By default, or with "auto", it is estimated; 0 turns that off.
        validation: Bags that choose the epoch and test a found operator, in any form that `bags` takes.
        label, images: The columns of a table or a data frame, by name or by number from 1.
        weights: A weight for each bag.
        seed: The same seed gives the same model.
        seconds: After so long the best model so far is returned, with a doubt that says so.
        options: Those of `Task.fit`. `loss` may also be the name of a loss, such as "paper" or "top-k".

    Raises:
        Unsatisfiable: If no operator that is on offer explains held-out bags.

    >>> hidden = np.random.default_rng(0).integers(0, 3, (100, 2))
    >>> model = fit(Bags(np.eye(3)[hidden], hidden.sum(axis=1)), "sum", classes=3, epochs=20)
    >>> model.predict(np.eye(3)).tolist()
    [0, 1, 2]
    """
    staging = {name: options.pop(name) for name in _OF_STAGES if name in options}
    with in_stages(seconds, parallel=options.get("parallel", True), **staging) as stages:
        given = {"": as_bags(bags, label, images)}
        if validation is not None:
            given["validation "] = as_bags(validation, label, images, given[""].columns)
        _check_bags(given, classes)
        sizes = sorted({size for part in given.values() for size, _ in part.by_size()})
        modules = _modules(classifier, each_position, sizes[-1], given[""])
        offered, grammar = _on_offer(operator, classes, sizes[0])
        if (offered or grammar) and all(sigma in NAMED.values() for sigma in offered.values()):
            given = {name: _with_numbers(part) for name, part in given.items()}
        rate = _checked_noise(noise, options.get("loss"), len(offered), len(modules))
        if augment and classifier is not None:
            raise InputError("augment applies to the default network alone; put the augmentation into your classifier")
        operators = feasible(offered, given, classes) if offered else {}
        training, held_out = given[""].weighted(weights), given.get("validation ")
        runs = Runs(stages, training, sizes, classes, modules, augment, {**options, "seed": seed})
        if len(offered) == 1:
            fitted = _under_known(runs, operators, training, held_out, rate)
        else:
            fitted = _with_found(runs, operators, offered, grammar, _split(training, held_out, seed), rate)
        return _as_model(runs, fitted, training, rate)


def _under_known(
    runs: Runs, operators: Mapping[str, Operator], bags: Bags, validation: Bags | None, rate: float | None
) -> Fitted:
    template, loss = runs.template(operators), runs.options.get("loss")
    if isinstance(loss, str):
        fitted = runs.train(
            template, bags, validation, **_options_for(loss, runs, next(iter(operators.values())), bags)
        )
        fitted.result.notes["loss"] = loss
        return fitted
    if rate == 0 or loss is not None:
        return runs.train(template, bags, validation)
    split = _split(bags, validation, runs.seed) if rate or len(bags) >= FEWEST_BAGS else None
    plain = runs.train(template, *(split if rate and split else (bags, validation)), noise=0)
    return plain if split is None or runs.stopped else against_noise(runs, plain, split, rate)


def _options_for(loss: str, runs: Runs, operator: Operator, bags: Bags) -> dict[str, object]:
    """The options of `Task.fit` that the name of a loss stands for."""
    if loss in PAPER_LOSSES:
        with seeded(runs.seed):
            module = PaperLoss(loss, bags, operator, Outcomes([operator], runs.sizes, runs.classes))
        given = {name: value for name, value in runs.given.items() if value is not None}
        return {**ADAM, "batch_size": None, **given, "loss": module}
    from instantiations.mipll.losses.unequal import Pseudolabels, TopK  # it loads scipy

    return {
        "loss": TopK(bags, operator) if loss == "top-k" else Pseudolabels(bags, operator, runs.classes),
        "starts": 1,
    }


def _with_found(
    runs: Runs,
    operators: Mapping[str, Operator],
    offered: Mapping[str, Operator],
    grammar: Grammar | None,
    split: Split,
    rate: float | None,
) -> Fitted:
    if not offered:
        return unlisted(runs, grammar, *split)
    found = among_listed(runs, operators, offered, split, rate)
    if found.noisy is not None or runs.stopped or rate == 0 or (not rate and sum(map(len, split)) < FEWEST_BAGS):
        return found
    fitted = against_noise(runs, found, split, rate)
    fitted.result.notes.update({key: found.result.notes[key] for key in _OF_FINDING if key in found.result.notes})
    return fitted


def _as_model(runs: Runs, fitted: Fitted, bags: Bags, rate: float | None) -> Model:
    """A model file holds the classifiers and the operator's name, so that it opens without the operator's code."""
    template, result, explained = fitted.template, fitted.result, fitted.explains(bags)
    notes = {**result.notes, **findings(fitted, bags), "finished": not runs.stopped}
    suspects = [row for row in notes["mislabelled"] if not explained[row]]
    notes.update(mislabelled=suspects, suspects=suspects)
    if rate == 0:
        notes.update(noise=0.0, mislabelled=[], suspects=[])
    for key in ("held_out", "suspect_probabilities"):  # they number the examples of one run, not the bags
        notes.pop(key, None)
    notes.update(bags_explained=float(explained.mean()), violated=np.flatnonzero(~explained).tolist())
    if runs.is_past(math.inf):
        notes["interrupted"] = True
    left_open = result.relabellings(runs.stages.budget.at_least(_LEAST_SECONDS).at_most(_MOST_SECONDS).seconds_left)
    notes["relabellings"] = relabellings.as_lists(left_open, template)
    doubts = _doubts(result.doubts, relabellings.doubt_about(left_open, template), notes)
    name = f"{fitted.name} (unconfirmed)" if "unconfirmed" in notes else fitted.name
    notes.update(instantiation="mipll", operator=name, classes=runs.classes, shape=list(bags.x.shape[2:]))
    notes.update(range=[float(runs.sample.min()), float(runs.sample.max())])
    notes.update(own_classifier=not runs.has_default_network, classifiers=len(runs.modules), columns=bags.columns)
    notes.update(own_operator=NAMED.get(fitted.name) is not fitted.operator)
    operators = {hole: result.algebra[hole] for hole in template.algebra.holes if hole.startswith("sigma")}
    task = dataclasses.replace(template.task, algebra=template.algebra.fill(operators))
    return Model(dataclasses.replace(result, task=task, notes=notes, doubts=doubts), fitted.operator)


def _doubts(of_last_run: Sequence[Doubt], relabelling: Doubt | None, notes: JsonObject) -> list[Doubt]:
    doubts = list(of_last_run)
    if relabelling:
        doubts = [*(other for other in doubts if other.kind != "relabelling"), relabelling]
    if rows := notes.get("doubtful_anchors"):
        finding = f"the anchors in rows {rows} look like instances of other classes"
        doubts.append(Doubt("anchor", finding, "check their labels, or give more"))
    if "unconfirmed" in notes:
        doubts.append(Doubt("operator", "the fit stopped before it confirmed the operator", "give it more `seconds`"))
    elif "held_out_explained" in notes and any(doubt.kind == "unused labels" for doubt in doubts):
        finding = "the operator was found with merged classes, by which a wrong operator can imitate the true one"
        doubts.append(Doubt("operator", finding, "label a few instances of each class (anchor_x, anchor_y)"))
    if not notes["finished"] and all(doubt.kind != "unfinished" for doubt in doubts):
        doubts.append(Doubt("unfinished", "the fit stopped before its last stage", "give it more `seconds`"))
    return doubts


def _on_offer(operator: Operators | Grammar, classes: int, size: int) -> tuple[dict[str, Operator], Grammar | None]:
    """The listed operators, and the grammar. With neither, the operator is a free table."""
    if isinstance(operator, Grammar):
        return {}, operator
    if isinstance(operator, str) and operator.lower() in ("table", "grammar"):
        return {}, DefaultFormulas(classes, size) if operator.lower() == "grammar" else None
    return candidates_of(operator), None


def _checked_noise(noise: float | str | None, loss: object, operators: int, classifiers: int) -> float | None:
    if noise not in (None, "auto") and not (isinstance(noise, numbers.Real) and 0 <= float(noise) < 1):
        raise InputError(f"noise is a share of the bags, from 0 to less than 1, or None to estimate it; not {noise!r}")
    rate = None if noise is None or noise == "auto" else float(noise)
    if rate and (loss is not None or not operators):
        raise InputError("noise cannot be allowed for with another loss, a free table or a grammar")
    if isinstance(loss, str) and loss not in LOSSES:
        raise InputError(f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}")
    if loss is not None and (operators != 1 or (classifiers > 1 and isinstance(loss, str))):
        raise InputError(f"the loss {loss!r} needs a known operator, and one classifier for all positions")
    return rate


def _check_bags(given: Mapping[str, Bags], classes: int) -> None:
    """The keys of `given` begin the messages."""
    if not isinstance(classes, numbers.Integral) or classes < 2:
        raise InputError(f"classes must be a whole number of at least 2, not {classes!r}")
    for kind, bags in given.items():
        if kind:
            given[""].check_alike("the validation bags' instances", bags.x[:1][:, 0])
        if len(wrong := np.flatnonzero(bags.anchor_y >= classes)):
            row = wrong[0]
            raise InputError(f"{kind}anchor_y, row {row}: {bags.anchor_y[row]} is not a label in 0..{classes - 1}")


def _modules(classifier: Networks | None, each_position: bool, width: int, bags: Bags) -> list[torch.nn.Module | None]:
    modules: list[torch.nn.Module | None]
    if not isinstance(classifier, list | tuple):
        modules = [classifier] * (width if each_position else 1)
    elif len(modules := list(classifier)) != width:
        raise InputError(f"the bags have {width} positions, but {len(modules)} classifiers are given")
    if len(modules) > bags.lengths.max():
        raise InputError(f"no training bag has an instance at position {len(modules) - 1}, for its classifier")
    return modules


def _with_numbers(bags: Bags) -> Bags:
    """An .npz file can hold a number of more than 18 digits only as text."""
    if bags.s.dtype.kind != "U":
        return bags
    for row, labels in enumerate(bags.s.tolist()):
        if wrong := [label for label in labels if not re.fullmatch(r"\s*[-+]?\d{1,4000}\s*", label)]:
            raise InputError(f"{bags.place(row)}: the label {wrong[0]!r} is not a whole number")
    return bags.relabelled([[int(label) for label in row] for row in bags.s.tolist()])


def _split(bags: Bags, validation: Bags | None, seed: int) -> Split:
    if validation is not None:
        return bags, validation
    if len(bags) < 5 * _HELD_OUT:
        raise InputError(
            f"finding the operator or allowing for noise needs at least {5 * _HELD_OUT} bags, not {len(bags)}"
        )
    order = generator(seed).permutation(len(bags))
    held = min(len(bags) // _HELD_OUT, 1000)
    return bags.select(order[held:]), bags.select(order[:held], anchors=False)
