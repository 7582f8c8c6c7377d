"""The calls of `Task.fit` that one `fit` is made of."""

from __future__ import annotations

import dataclasses
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import Algebra, Examples, Neural, Result, Training, grid_of, out_of_time
from instantiations.common.models import seeded
from instantiations.mipll.classifiers import are_pictures, default_classifier
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.examples import by_row, examples_of, labelled_examples
from instantiations.mipll.operators import Operator
from instantiations.mipll.template import Classifier, OperatorSpace, Template

_LEARNING_RATE = 6e-3
_INSTANCES_A_STEP = 128
_GRID_EPOCHS = 15
_GRID_STEPS = (480, 7200)  # the fewest and the most: 15 epochs of 4,000 and of 60,000 images
_TAUGHT = 0.4  # the share of the epochs that are spent on a teacher's labels
_SAMPLED = 2000  # instances to standardise by
_SAMPLED_NUMBERS = {True: 1 << 22, False: 1 << 24}  # at most, for grids and for vectors


def read(template: Template, instance: Algebra, bags: Bags) -> np.ndarray:
    """The probabilities `[N, M, classes]` that an instance's classifiers give. An empty place has equal ones."""
    classes, groups, width = len(template.Label.carrier), len(template.classifiers), bags.x.shape[1]
    found = np.full((len(bags), width, classes), 1 / classes, np.float32)
    for group, hole in enumerate(template.classifiers):
        network: Any = instance[hole.name]
        for rows, places, instances in bags.blocks(bags.filled & (np.arange(width) % groups == group)):
            found[rows, places] = network.probabilities(instances)
    return found


@dataclass(frozen=True)
class Fitted:
    """The result of one run on `bags`, which `held_out` watched."""

    template: Template
    result: Result
    bags: Bags
    held_out: Bags | None = None
    noisy: bool | None = None  # whether labels were found to be wrong; None if that was not looked into

    @property
    def name(self) -> str:
        """The name of the operator, given or chosen."""
        chosen = (name for hole, name in self.result.chosen.items() if hole.startswith("sigma"))
        return next(chosen if len(self.template.operators) > 1 else iter(self.template.operators))

    @property
    def operator(self) -> Operator:
        return self.template.operators[self.name]

    def explains(self, bags: Bags) -> np.ndarray:
        """For each bag, whether the operator of the likeliest labels is among its candidates."""
        if bags is self.bags:
            return by_row(self.result.values, bags).astype(bool)
        values = self.template.task.evaluate(examples_of(self.template, bags), self.result.algebra).values
        return by_row(values, bags).astype(bool)

    def probabilities(self, bags: Bags) -> np.ndarray:
        """`[N, M, classes]`"""
        return read(self.template, self.result.algebra, bags)

    def under(self, template: Template) -> Fitted:
        """The same classifiers under another template's operator."""
        instance = template.algebra.fill({name: self.result.algebra[name] for name in template.algebra.holes})
        result = template.task.evaluate(examples_of(template, self.bags), instance)
        kept = {name: getattr(self.result, name) for name in ("history", "notes", "doubts")}
        return dataclasses.replace(self, template=template, result=dataclasses.replace(result, **kept))


class Runs:
    """Each run starts from the same fresh classifiers. They are the stages of one budget and one checkpoint.

    Args:
        stages: What `algebra.in_stages` gives.
        modules: One for all instances or one for each position. None stands for the default network.
        augment: Whether the instances are pictures, or None to go by their format.
        options: For `Task.fit`.
    """

    def __init__(
        self,
        stages: Any,
        bags: Bags,
        sizes: Sequence[int],
        classes: int,
        modules: Sequence[torch.nn.Module | None],
        augment: bool | None,
        options: Mapping[str, Any],
    ) -> None:
        self.stages, self.sizes, self.classes, self.seed = stages, sizes, classes, options["seed"]
        shape, self.has_default_network = list(bags.x.shape[2:]), modules[0] is None
        is_grid = grid_of(shape) is not None
        count = min(_SAMPLED, max(16, _SAMPLED_NUMBERS[is_grid] // math.prod(shape)))
        rows = np.linspace(0, len(bags) - 1, min(len(bags), count), dtype=int)
        self.sample, self.given = bags.instances(rows, rows % bags.lengths[rows]), dict(options)
        if isinstance(bags.x, np.ndarray):  # a checkpoint sees only the shape of a mapped array
            self.given.setdefault("inputs", hashlib.sha256(np.ascontiguousarray(self.sample).data).hexdigest())
        self.augments = self.has_default_network and (are_pictures(self.sample) if augment is None else augment)
        samples = [self.sample]
        if len(modules) > 1:
            firsts = [np.flatnonzero(filled)[:count] for filled in bags.filled.T[: len(modules)]]
            samples = [bags.instances(some, np.full(len(some), place)) for place, some in enumerate(firsts)]
        with seeded(self.seed):
            self.modules = [
                default_classifier(shape, classes, sample, augment=self.augments) if module is None else module
                for module, sample in zip(modules, samples, strict=False)
            ]
        self.options = self._with_defaults(bags, is_grid)

    def _with_defaults(self, bags: Bags, is_grid: bool) -> dict[str, Any]:
        options = dict(self.given)
        options.setdefault("batch_size", max(1, min(64, round(_INSTANCES_A_STEP / bags.lengths.mean()))))
        epochs, self.steps = Training(options.get("epochs"), options["batch_size"]).schedule(len(bags))
        if self.has_default_network and options.get("optimizer") is None:
            options.setdefault("learning_rate", _LEARNING_RATE)
        if self.has_default_network and is_grid and options.get("epochs") is None:
            fewest, most = (math.ceil(count / self.steps) for count in _GRID_STEPS)
            epochs = max(fewest, min(_GRID_EPOCHS, most), 3)
        return {**options, "epochs": epochs}

    @property
    def stopped(self) -> bool:
        """Whether time is up, or the user has pressed Ctrl-C."""
        return self.is_past(self.stages.budget.deadline)

    def is_past(self, deadline: float) -> bool:
        """Under torchrun all processes get one answer, since each must go on to the same run."""
        return out_of_time(deadline, together=self.options.get("parallel", True))

    def template(
        self, operators: OperatorSpace, modules: Sequence[torch.nn.Module] | None = None, known: bool = True
    ) -> Template:
        adapt = not self.has_default_network  # the default network scales its inputs, and is tuned as it is
        families: list[Classifier] = [Neural(module, rescale=adapt, split=adapt) for module in modules or self.modules]
        return Template(operators, self.classes, families, self.sizes, known)

    def train(self, template: Template, bags: Bags, held_out: Bags | None = None, **options: Any) -> Fitted:
        """One run on the template's examples."""
        validation = None if held_out is None else examples_of(template, held_out)
        examples = examples_of(template, bags)
        if bags.weights is not None:
            of_bags = [bags.weights[rows] for _, rows in bags.by_size()]
            options["weights"] = [*of_bags, *[1.0] * (len(examples) - len(of_bags))]  # the others are anchors
        return Fitted(template, self._run(template, examples, validation=validation, **options), bags, held_out)

    def taught(
        self,
        operators: Mapping[str, Operator],
        split: tuple[Bags, Bags | None],
        seen: Bags,
        labels: np.ndarray,
        known: bool = True,
        **options: Any,
    ) -> Fitted:
        """Classifiers that first learn a teacher's `labels` for the instances of `seen`, and then from the bags."""
        epochs = self.options["epochs"]
        first, plain = math.ceil(_TAUGHT * epochs), self.template(operators)
        rows, positions = np.nonzero(seen.filled)
        examples = labelled_examples(plain, seen.column(rows, positions), labels[rows, positions], positions)
        pupil = self._run(plain, examples, epochs=first, starts=1, batch_size=_INSTANCES_A_STEP, loss=None)
        modules = [pupil.algebra[hole.name].module for hole in plain.classifiers]  # type: ignore[attr-defined]
        options.update(epochs=max(1, epochs - first), starts=1)
        if self.options.get("optimizer") is None:
            options["learning_rate"] = self.options.get("learning_rate", Training.learning_rate) / 4
        fitted = self.train(self.template(operators, modules, known), *split, **options)
        history = [{**entry, "epoch": n + 1} for n, entry in enumerate([*pupil.history, *fitted.result.history])]
        return dataclasses.replace(fitted, result=dataclasses.replace(fitted.result, history=history))

    def _run(self, template: Template, examples: list[Examples], **options: Any) -> Result:
        chosen = {name: value for name, value in {**self.options, **options}.items() if value is not None}
        return template.task.fit(examples, **chosen, **self.stages.next())
