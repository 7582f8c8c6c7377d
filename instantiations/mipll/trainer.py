"""The runs of `Task.fit` that one `fit` is made of."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import glob
import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from algebra import (
    Algebra,
    Examples,
    Neural,
    Result,
    Stream,
    Training,
    Unsatisfiable,
    Var,
    deferred_interrupt,
    out_of_time,
    vectorized,
)
from instantiations.common.models import seeded
from instantiations.mipll import paper
from instantiations.mipll.bags import Bags
from instantiations.mipll.classifiers import default_classifier, is_image
from instantiations.mipll.fitted import Fitted, Reader
from instantiations.mipll.operators import Operator
from instantiations.mipll.template import Classifier, Instance, Operators, Template, s

_LEARNING_RATE = 6e-3
_INSTANCES_A_STEP = 128
_IMAGE_EPOCHS = 15
_IMAGE_STEPS = (480, 7200)  # the fewest and the most: 15 epochs of 4,000 and of 60,000 images
_TAUGHT = 0.4  # of the epochs, on a teacher's labels
_SAMPLED, _SAMPLED_PIXELS = 2000, 1 << 22  # instances to standardise by; of large images, fewer will do


def instances_of(bags: Bags, size: int, rows: np.ndarray) -> dict[Var, Any]:
    return {Var(f"x{position + 1}", Instance): column for position, column in enumerate(bags.columns(size, rows))}


def examples_of(template: Template, bags: Bags) -> list[Examples]:
    """Those of each size of bag, and last the anchors."""
    found = []
    for size, rows in bags.by_size():
        pins = instances_of(bags, size, rows)
        found.append(Examples(template.explained(list(pins)), {**pins, s: bags.s[rows]}))
    return found + _labelled(template, bags.anchor_x, bags.anchor_y, bags.anchor_position)


def _labelled(template: Template, instances: Any, labels: np.ndarray, positions: np.ndarray) -> list[Examples]:
    x, y, groups = Var("anchor", Instance), Var("y", template.Label), positions % len(template.classifiers)
    rows = {group: np.flatnonzero(groups == group) for group in np.unique(groups).tolist()}
    return [
        Examples(template.labelled(x, y, group), {x: Stream.rows_of(instances, own), y: labels[own]})
        for group, own in rows.items()
    ]


def _values(reader: Reader, bags: Bags) -> np.ndarray:
    """Of `examples_of` these bags. Each instance is stood for by the label that was read, so no network runs again."""
    template, anchors = reader.template, np.zeros((len(bags.anchor_y), 1), int)
    for group in range(len(template.classifiers)):
        own = bags.anchor_position % len(template.classifiers) == group
        anchors[own, 0] = reader.of_instances(bags.anchor_x[own], group).argmax(axis=1)
    read = copy.copy(bags)
    read.x, read.anchor_x = reader.probabilities(bags).argmax(axis=2)[..., None], anchors
    filling = {name: reader.instance[name] for name in template.algebra.holes}
    filling.update({hole.name: vectorized(lambda labels: labels[:, 0]) for hole in template.classifiers})
    return template.task.evaluate(examples_of(template, read), template.algebra.fill(filling)).values


class Trainer:
    """Each run starts from the same fresh classifiers. All share the time budget, and each has its own checkpoint."""

    def __init__(
        self,
        bags: Bags,
        sizes: Sequence[int],
        classes: int,
        modules: Sequence[torch.nn.Module | None],
        seed: int,
        options: Mapping[str, Any],
    ) -> None:
        self.sizes, self.classes, self.seed, self.options = sizes, classes, seed, dict(options)
        self.seconds, self._began, self._runs = self.options.pop("seconds", None), time.monotonic(), 0
        shape = list(bags.x.shape[2:])
        count = min(_SAMPLED, max(16, _SAMPLED_PIXELS // math.prod(shape))) if is_image(shape) else _SAMPLED
        rows = np.linspace(0, len(bags) - 1, min(len(bags), count), dtype=int)
        self.sample = bags.instances(rows, rows % bags.lengths[rows])
        if isinstance(bags.x, np.ndarray) and options.get("checkpoint"):  # which sees only the shape of a stream
            self.options.setdefault("inputs", hashlib.sha256(np.ascontiguousarray(self.sample).data).hexdigest())
        self.given = {**self.options}
        firsts = [np.flatnonzero(filled)[:count] for filled in bags.filled.T[: len(modules)]]
        by_position = (bags.instances(own, np.full(len(own), place)) for place, own in enumerate(firsts))
        samples = by_position if len(modules) > 1 else [self.sample]
        with seeded(self.seed):
            self.modules = [
                default_classifier(shape, classes, sample) if module is None else module
                for module, sample in zip(modules, samples, strict=False)
            ]
        self.options.setdefault("batch_size", max(1, min(64, round(_INSTANCES_A_STEP / bags.lengths.mean()))))
        epochs, steps = Training(self.options.get("epochs"), self.options["batch_size"]).schedule(len(bags))
        self.steps, self.own_modules = steps, modules[0] is not None
        self.augments = not self.own_modules and is_image(shape)
        if not self.own_modules:
            self.options.setdefault("learning_rate", _LEARNING_RATE)
            if self.augments and self.options.get("epochs") is None:
                fewest, most = (math.ceil(count / steps) for count in _IMAGE_STEPS)
                epochs = max(fewest, min(_IMAGE_EPOCHS, most), 3)
        self.options["epochs"] = epochs

    @property
    def deadline(self) -> float:
        return math.inf if self.seconds is None else self._began + self.seconds

    @property
    def stopped(self) -> bool:
        return self.is_past(self.deadline)

    def is_past(self, deadline: float) -> bool:
        """Under torchrun all processes get one answer, since each must go on to the same run."""
        return out_of_time(deadline, together=self.options.get("parallel", True))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Around all runs. Their checkpoints stay until the last has finished, so that none is repeated on resuming."""
        for path in () if self.options.get("resume") else self._later_checkpoints():
            with contextlib.suppress(FileNotFoundError):  # another process of this fit was quicker
                path.replace(f"{path}.earlier")
        with deferred_interrupt():
            try:
                yield
            except Unsatisfiable:  # there is no model to keep them for
                self._remove_checkpoints()
                raise
            if not self.options.get("keep_checkpoint"):
                self._remove_checkpoints()

    def _later_checkpoints(self) -> list[Path]:
        first = self.options.get("checkpoint")
        return [Path(name) for name in glob.glob(f"{glob.escape(str(first))}.stage[2-9]")] if first else []

    def _remove_checkpoints(self) -> None:
        if self.options.get("checkpoint") and not self.stopped:
            for path in [*self._later_checkpoints(), Path(self.options["checkpoint"])]:
                path.unlink(missing_ok=True)

    def _staged(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options of the next run."""
        options = {**options, "seed": self.seed, "seconds": self.seconds, "keep_checkpoint": True}
        self._runs += 1
        if self._runs > 1 and self.seconds is not None:
            options["seconds"] = max(0.0, self.deadline - time.monotonic())
        if self._runs > 1 and self.stopped:  # it builds on an unfinished run, so a resumed fit must not go on from it
            options.update(checkpoint=None, resume=False)
        elif self._runs > 1 and options.get("checkpoint"):
            options["checkpoint"] = f"{options['checkpoint']}.stage{self._runs}"
        return options

    def template(self, operators: Operators, modules: Sequence[torch.nn.Module] | None = None) -> Template:
        own = self.own_modules  # the default classifiers scale their inputs, and their training is tuned as it is
        families: list[Classifier] = [Neural(module, rescale=own, split=own) for module in modules or self.modules]
        return Template(operators, self.classes, families, self.sizes)

    def train(self, template: Template, bags: Bags, validation: Bags | None = None, **options: Any) -> Fitted:
        held_out = None if validation is None else examples_of(template, validation)
        readers = []

        def verdict(instance: Algebra) -> np.ndarray:
            readers.append(Reader(template, instance))
            return _values(readers[0], bags)

        result = self._run(template, examples_of(template, bags), validation=held_out, verdict=verdict, **options)
        return Fitted(template, result, readers[0])

    def train_known(self, name: str, operator: Operator, bags: Bags, validation: Bags | None) -> Fitted:
        """By the exact likelihood, unless the option `loss` names another loss."""
        template, loss = self.template({name: operator}), self.options.get("loss")
        if not isinstance(loss, str):
            return self.train(template, bags, validation)
        options = self._staged(self.given if loss in paper.LOSSES else self.options)
        del options["loss"]
        if loss in paper.LOSSES:
            method = paper.Method(loss, operator, self.classes, self.modules[0], list(self.sizes))
            trained = method.fit(bags, validation=validation, **options)
        else:
            from instantiations.mipll.imbalance_losses import fit_by
            from instantiations.mipll.logits import OverLogits

            over_logits = OverLogits(self.modules[0], self.classes, self.sizes)
            trained = fit_by(loss, over_logits, bags, operator, validation, **options)
        # Those tasks take the network's logits as plain numbers. The same weights now fill the classifier's hole.
        family, hole = template.algebra.holes["classify"], template.classifiers[0]
        weights = family.store({"logits": trained.algebra["logits"]})[1]
        filling = family.restore(template.algebra, [hole], ({"shapes": {hole.name: [list(bags.x.shape[2:])]}}, weights))
        reader, notes = Reader(template, template.algebra.fill(filling)), {**trained.notes, "loss": loss}
        result = template.task.evaluate(examples_of(template, bags), reader.instance)
        return Fitted(template, dataclasses.replace(result, history=trained.history, notes=notes), reader)

    def _run(self, template: Template, examples: list[Examples], **options: Any) -> Result:
        return template.task.fit(examples, **self._staged({**self.options, **options}))

    def taught(
        self, operators: Operators, bags: Bags, seen: Bags, labels: np.ndarray, loss: Callable[..., Any] | None = None
    ) -> Fitted:
        """Classifiers that first learn a teacher's `labels` for the instances of `seen`, and then from `bags`."""
        template, epochs = self.template(operators), self.options["epochs"]
        rows, positions = np.nonzero(seen.filled)
        examples = _labelled(template, seen.column(rows, positions), labels[rows, positions], positions)
        first = math.ceil(_TAUGHT * epochs)
        pupil = self._run(template, examples, epochs=first, starts=1, batch_size=_INSTANCES_A_STEP, loss=None)
        modules = [pupil.algebra[hole.name].module for hole in template.classifiers]  # type: ignore[attr-defined]
        rate = self.options.get("learning_rate", Training.learning_rate) / 4
        again = {"epochs": max(1, epochs - first), "starts": 1, "learning_rate": rate}
        fitted = self.train(self.template(operators, modules), bags, None, **again, **({"loss": loss} if loss else {}))
        history = [{**entry, "epoch": n + 1} for n, entry in enumerate([*pupil.history, *fitted.result.history])]
        return dataclasses.replace(fitted, result=dataclasses.replace(fitted.result, history=history))
