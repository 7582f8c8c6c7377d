"""Fitting a classifier to bags, and finding the operator with it if that is not known."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from algebra import Examples, InputError, Neural, Result, Training, Unsatisfiable, Var
from instantiations.mipll.bags import Bags
from instantiations.mipll.classifiers import default_classifier, is_image
from instantiations.mipll.layer import bag_log_prob
from instantiations.mipll.model import Model
from instantiations.mipll.operators import Operator, candidates_of
from instantiations.mipll.shortcuts import open_relabellings
from instantiations.mipll.template import Instance, Template, s

_IMAGE_STEPS = 480  # 15 epochs of 2,000 bags
_LEARNING_RATE = 6e-3
_HELD_OUT = 8  # one bag in so many tests a found operator, if no validation bags are given
_CONVINCING = 0.92  # for each instance of a bag; operators that agree on most tuples must not pass for each other


def fit(
    bags: Bags,
    operator: Operator | Iterable[Operator] | Mapping[str, Operator] = "sum",
    *,
    classes: int = 10,
    classifier: torch.nn.Module | None = None,
    validation: Bags | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Learn the labels 0..classes-1 of instances from those of their bags. Other keywords go to `Task.fit`.

    With "auto", or with several operators, the one that explains the bags is found too. If none does, that raises
    `Unsatisfiable`.
    """
    if not isinstance(bags, Bags) or not isinstance(validation, Bags | None):
        raise InputError("fit takes Bags(x, s), as bags and as validation")
    if not isinstance(classes, numbers.Integral) or classes < 2:
        raise InputError(f"classes must be a whole number of at least 2, not {classes!r}")
    if validation is not None:
        bags.check_alike("the validation bags' instances", validation.x[:, 0])
    given = {"": bags} if validation is None else {"": bags, "validation ": validation}
    offered = candidates_of(operator)
    operators = _feasible(offered, given, classes)
    shortcuts = {name: open_relabellings(bags, sigma, classes) for name, sigma in operators.items()}
    sizes = sorted({size for own in given.values() for size, _ in own.by_size()})
    if len(offered) > 1 and validation is None:
        bags, validation = _split(bags, seed)
    shape, own = list(bags.x.shape[2:]), classifier is not None
    rows = np.linspace(0, len(bags) - 1, min(len(bags), 2000), dtype=int)
    sample = bags.x[rows, rows % bags.lengths[rows]]
    if classifier is None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(hash(seed))
            classifier = default_classifier(shape, classes, sample)
        options.setdefault("learning_rate", _LEARNING_RATE)
        if is_image(shape) and options.get("epochs") is None:
            steps = Training(batch_size=options.get("batch_size", Training.batch_size)).schedule(len(bags))[1]
            options["epochs"] = max(5, math.ceil(_IMAGE_STEPS / steps))

    template = Template(operators, classes, Neural(classifier), sizes)
    held_out = None if validation is None else _examples(template, validation)
    result = template.task.fit(_examples(template, bags), validation=held_out, seed=seed, **options)

    name = next((own for hole, own in result.chosen.items() if hole != "classify"), next(iter(operators)))
    if len(offered) > 1 and validation is not None:
        result.notes["held_out_explained"] = _check_fit(template, result, validation)
    result.notes.update(range=[float(sample.min()), float(sample.max())], bytes=bool(sample.dtype == np.uint8))
    result.notes.update(instantiation="mipll", operator=name, classes=classes, shape=shape)
    result.notes.update(
        own_classifier=own, relabellings=shortcuts[name], bags_explained=result.values[: len(bags)].mean().item()
    )
    # A model file holds the classifier and the operator's name, so that it opens without the operator's code.
    known = template.algebra.fill({hole: result.algebra[hole] for hole in template.algebra.holes if hole != "classify"})
    return Model(dataclasses.replace(result, task=dataclasses.replace(template.task, algebra=known)))


def _examples(template: Template, bags: Bags) -> list[Examples]:
    """Those of each size of bag, and last the anchors."""
    found = []
    for size, rows in bags.by_size():
        own = slice(None) if len(rows) == len(bags) else rows  # a slice copies nothing
        pins = {Var(f"x{position + 1}", Instance): bags.x[own, position] for position in range(size)}
        found.append(Examples(template.explained(list(pins)), {**pins, s: bags.s[own]}))
    x, y = Var("anchor", Instance), Var("y", template.Label)
    return [*found, Examples(template.labelled(x, y), {x: bags.anchor_x, y: bags.anchor_y})]


def _split(bags: Bags, seed: int) -> tuple[Bags, Bags]:
    if len(bags) < 5 * _HELD_OUT:
        raise InputError(f"finding the operator needs at least {5 * _HELD_OUT} bags, not {len(bags)}")
    order = np.random.default_rng(abs(hash(seed))).permutation(len(bags))
    held = min(len(bags) // _HELD_OUT, 1000)
    return bags.select(order[held:]), bags.select(order[:held], anchors=False)


def _feasible(operators: Mapping[str, Operator], given: Mapping[str, Bags], classes: int) -> dict[str, Operator]:
    """The operators that can produce a candidate of every bag."""
    for kind, bags in given.items():
        for row in np.flatnonzero(bags.anchor_y >= classes)[:1]:
            raise InputError(f"{kind}anchor_y, row {row}: {bags.anchor_y[row]} is not a label in 0..{classes - 1}")
    faults: dict[str, str] = {}
    for name, sigma in operators.items():
        for kind, bags in given.items():
            if name not in faults and (fault := _impossible_bag(bags, name, sigma, classes)):
                faults[name] = kind + fault
    if len(faults) == len(operators):
        listed = "; ".join(faults.values())
        raise InputError(listed) if len(faults) == 1 else Unsatisfiable(f"no operator fits: {listed}")
    return {name: sigma for name, sigma in operators.items() if name not in faults}


def _impossible_bag(bags: Bags, name: str, operator: Operator, classes: int) -> str | None:
    impossible = np.zeros(len(bags), bool)
    for size, rows in bags.by_size():
        for block in np.array_split(rows, math.ceil(len(rows) * size * classes / 2**22)):
            uniform = torch.zeros(len(block), size, classes)
            impossible[block] = (bag_log_prob(uniform, bags.s[block], operator) == -torch.inf).numpy()
    if not impossible.any():
        return None
    row = int(impossible.argmax())
    labels = list(dict.fromkeys(bags.s[row].tolist()))
    wanted = f"the label {labels[0]!r}" if len(labels) == 1 else f"any of the candidates {labels}"
    return (
        f"{bags.place(row)}: the operator {name} cannot produce {wanted} from {bags.lengths[row]} labels "
        f"in 0..{classes - 1} ({impossible.sum()} of {len(bags)} bags are like this)"
    )


def _check_fit(template: Template, result: Result, held_out: Bags) -> float:
    """The share of unseen bags that the hypothesis explains, if that is convincing."""
    explained = float(template.task.value(_examples(template, held_out)[:-1], result.algebra))
    blind = max((held_out.s == label).any(axis=1).mean() for label in set(held_out.s.ravel().tolist()))
    needed = max(_CONVINCING ** held_out.lengths.mean(), (1 + blind) / 2)
    if explained < needed:
        raise Unsatisfiable(
            f"no operator fits: the best explains {explained:.0%} of held-out bags, and {needed:.0%} are needed; "
            "if the operator is known and the instances are hard to classify, name it"
        )
    return explained
