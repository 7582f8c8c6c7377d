"""Fitting a classifier to bags, and using it."""

from __future__ import annotations

import math
import numbers
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import Examples, InputError, ModelFile, Neural, Result, Training, Var
from instantiations.mipll.bags import Bags, as_array, finite_rows
from instantiations.mipll.classifiers import default_classifier, is_image
from instantiations.mipll.layer import bag_log_prob
from instantiations.mipll.operators import Operator, name_of
from instantiations.mipll.template import Instance, Template, s

_IMAGE_STEPS = 480  # 15 epochs of 2,000 bags
_LEARNING_RATE = 6e-3


@dataclass(frozen=True)
class Model:
    """A classifier of instances. `result.value` is the share of training examples that it explains."""

    result: Result

    def predict(self, instances: Any) -> np.ndarray:
        """A label for each of `instances [N, ...]`."""
        return self.result.algebra["classify"](self._checked(instances))

    def probabilities(self, instances: Any) -> np.ndarray:
        """`[N, classes]`"""
        return self.result.algebra["classify"].probabilities(self._checked(instances))  # type: ignore[attr-defined]

    def save(self, path: str | os.PathLike[str]) -> None:
        self.result.save(path)

    def _checked(self, instances: Any) -> np.ndarray:
        notes, array = self.result.notes, as_array("the instances", instances)
        if list(array.shape[1:]) != notes["shape"]:
            wanted = ", ".join(map(str, ["N", *notes["shape"]]))
            raise InputError(f"the model reads instances [{wanted}], but these have the shape {list(array.shape)}")
        for row in np.flatnonzero(~finite_rows(array, 1))[:1]:
            raise InputError(f"row {row}: the instance holds NaN or an infinity")
        # A network gets bytes divided by 255. The same numbers in another type must mean the same picture.
        if notes["input"] == "bytes" and array.dtype != np.uint8:
            return array / np.float32(255 if array.max(initial=0) > 1 or array.dtype.kind in "iu" else 1)
        as_given = notes["input"] == "numbers" or (notes["input"] == "unit" and array.max(initial=0) <= 1)
        return array.astype(np.float32) if as_given and array.dtype == np.uint8 else array


def fit(
    bags: Bags,
    operator: Operator = "sum",
    *,
    classes: int = 10,
    classifier: torch.nn.Module | None = None,
    validation: Bags | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Learn the labels 0..classes-1 of instances from those of their bags. Other keywords go to `Task.fit`."""
    if not isinstance(bags, Bags) or not isinstance(validation, Bags | None):
        raise InputError("fit takes Bags(x, s), as bags and as validation")
    if not isinstance(classes, numbers.Integral) or classes < 2:
        raise InputError(f"classes must be a whole number of at least 2, not {classes!r}")
    _check_labels(bags, operator, classes, "")
    if validation is not None:
        _check_labels(validation, operator, classes, "validation ")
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
    template = Template(operator, classes, Neural(classifier))
    held_out = None if validation is None else _examples(template, validation)
    result = template.task.fit(_examples(template, bags), validation=held_out, seed=seed, **options)
    scale = "bytes" if sample.dtype == np.uint8 else "unit" if np.abs(sample).max() <= 1 else "numbers"
    result.notes.update(
        instantiation="mipll", operator=name_of(operator), classes=classes, shape=shape, input=scale, own_classifier=own
    )
    return Model(result)


def load(path: str | os.PathLike[str], classifier: torch.nn.Module | None = None) -> Model:
    """A saved model. If it was fitted with a classifier of your own, give a module like that one."""
    file = ModelFile.read(path)
    notes = file.notes
    if notes.get("instantiation") != "mipll" or not {"operator", "classes", "shape", "input"} <= notes.keys():
        raise InputError(f"{path} is not a model that `talg mipll fit` wrote")
    if classifier is None and notes.get("own_classifier"):
        raise InputError(f"{path} was fitted with a classifier of its own; load it with mipll.load(path, classifier)")
    with torch.random.fork_rng(devices=[]):
        module = default_classifier(notes["shape"], notes["classes"]) if classifier is None else classifier
    return Model(Template(notes["operator"], notes["classes"], Neural(module)).task.load(file))


def _examples(template: Template, bags: Bags) -> list[Examples]:
    found = []
    for size, rows in bags.by_size():
        own = slice(None) if len(rows) == len(bags) else rows  # a slice copies nothing
        pins = {Var(f"x{position + 1}", Instance): bags.x[own, position] for position in range(size)}
        found.append(Examples(template.explained(list(pins)), {**pins, s: bags.s[own]}))
    x, y = Var("anchor", Instance), Var("y", template.Label)
    return [*found, Examples(template.labelled(x, y), {x: bags.anchor_x, y: bags.anchor_y})]


def _check_labels(bags: Bags, operator: Operator, classes: int, kind: str) -> None:
    impossible = np.zeros(len(bags), bool)
    for size, rows in bags.by_size():
        for block in np.array_split(rows, math.ceil(len(rows) * size * classes / 2**22)):
            uniform = torch.zeros(len(block), size, classes)
            impossible[block] = (bag_log_prob(uniform, bags.s[block], operator) == -torch.inf).numpy()
    for row in np.flatnonzero(impossible)[:1]:
        labels = list(dict.fromkeys(bags.s[row].tolist()))
        wanted = f"the label {labels[0]!r}" if len(labels) == 1 else f"any of the candidates {labels}"
        raise InputError(
            f"{kind}{bags.place(row)}: the operator {name_of(operator)} cannot produce {wanted} from "
            f"{bags.lengths[row]} labels in 0..{classes - 1} ({impossible.sum()} of {len(bags)} bags are like this)"
        )
    for row in np.flatnonzero(bags.anchor_y >= classes)[:1]:
        raise InputError(f"{kind}anchor_y, row {row}: {bags.anchor_y[row]} is not a label in 0..{classes - 1}")
