"""Unlabelled examples of a constraint, beside labelled examples.

Such examples are shown because they meet the constraint. Their probability alone would be greatest if the network gave
every instance a label that meets it easily, so it draws the network towards such labels, and at worst onto one. The
likelihood of instances that were picked for meeting it is that probability divided by the probability that instances
drawn at random meet it. That ratio is what is trained here. A network gains nothing by it from ignoring its input.

The ratio cannot name the classes. So the labelled examples lead: they fill every minibatch and train alone at first.
"""

from __future__ import annotations

import itertools
import math

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.engine.evaluator import Evaluator
from algebra.errors import OperatorError
from algebra.fit.training.callback import Callback
from algebra.fit.training.calling import Outputs, labels_of
from algebra.fit.training.constants import Constant
from algebra.fit.training.symmetries import labelled_directly
from algebra.fit.training.task_loss import TaskLoss
from algebra.fit.training.trainer import Trainer
from algebra.syntax.sorts import Seq, Sort

_SHARE = 0.1  # of the labelled examples' weight in a step
_JOINS, _JOINED = 0.2, 0.5  # of training; the share grows from the one to the other
_TRIED_EXAMPLES, _TRIED_ANSWERS = 32, 128


class Constraints(Callback):
    """`notes["constraint_examples"]` counts the examples that it holds back. `weights` turns it off."""

    def prepare(self, trainer: Trainer) -> None:
        options, loss = trainer.options, trainer.loss
        self.is_constraint, self.weight = np.zeros(len(trainer.rows), bool), 0.0
        is_arranged = any(o is not None for o in (options.weights, options.loss, options.together, options.loader))
        if is_arranged or loss.on_examples.combine not in ("mean", "sum"):
            return
        unlabelled = _unlabelled(loss)
        if unlabelled.any() and not unlabelled.all() and _can_collapse(loss, np.flatnonzero(unlabelled)):
            self.is_constraint, self.labelled = unlabelled, np.flatnonzero(~unlabelled)
            trainer.notes["constraint_examples"] = int(unlabelled.sum())

    def before_step(self, trainer: Trainer) -> None:
        if "constraint_examples" not in trainer.notes:
            return
        drawn, rng = np.asarray(trainer.batch), np.random.default_rng([trainer.problem.seed, trainer.step, 2])
        size = min(trainer.options.batch_size, len(self.labelled))
        more = rng.choice(self.labelled, size, replace=False)
        labelled = np.concatenate([drawn[~self.is_constraint[drawn]], more[~np.isin(more, drawn)]])[:size]
        share = _SHARE * np.clip((trainer.done - _JOINS) / (_JOINED - _JOINS), 0, 1)
        constraints = drawn[self.is_constraint[drawn]] if share else drawn[:0]
        trainer.batch = np.concatenate([labelled, constraints])
        unit, each = len(trainer.batch) / size, share * size / max(size, len(constraints))
        trainer.weigh = lambda rows: unit * np.where(self.is_constraint[rows], each, 1)
        self.drawn, self.weight = constraints, each / size

    def penalty(self, trainer: Trainer) -> torch.Tensor | None:
        """The log-probability of the minibatch's constraints if each instance had the mean of all their predictions."""
        if not self.weight or not len(rows := trainer.processes.share(self.drawn)):
            return None
        loss = trainer.loss
        holes = (hole for network in loss.networks for hole in network.holes)
        classifiers = {h.name for h in holes if labels_of(h) and not all(_element(s).finite for s in h.arguments)}

        def average(outputs: Outputs) -> None:
            for name in classifiers & outputs.keys():
                by_start = outputs[name].log_softmax(-1).unflatten(0, (len(loss.alive), -1))
                mean = by_start.logsumexp(1, keepdim=True) - math.log(by_start.shape[1])
                outputs[name] = mean.expand_as(by_start).flatten(0, 1)

        with loss.intercepting(average):
            return -loss.losses(rows).mean.mean() * (self.weight * len(rows) / trainer.loss_unit)


def _unlabelled(loss: TaskLoss) -> np.ndarray:
    """For each example, whether it is a condition on several labels, and gives nothing but the networks' inputs."""
    corpus = loss.problem.corpus
    inputs = {_element(sort) for network in loss.networks for hole in network.holes for sort in hole.arguments}
    inputs = {sort for sort in inputs if not sort.finite}
    is_bare = np.array([all(_element(v.sort) in inputs for v in shape.pinned) for shape in corpus.shapes])
    return (is_bare & loss.on_examples.is_likelihood)[corpus.shape_of] & ~labelled_directly(loss.problem)


def _can_collapse(loss: TaskLoss, rows: np.ndarray) -> bool:
    """Whether one answer for all instances meets these examples. It is assumed where the answers cannot be listed."""
    problem, holes = loss.problem, [hole for network in loss.networks for hole in network.holes]
    if not all(hole.result.finite for hole in holes):
        return True
    rows = np.random.default_rng(problem.seed).permutation(rows)[:_TRIED_EXAMPLES]
    for answers in itertools.islice(itertools.product(*(hole.result.carrier for hole in holes)), _TRIED_ANSWERS):
        constant = {hole.name: Constant(answer) for hole, answer in zip(holes, answers, strict=True)}
        instance = problem.algebra.fill({**loss.candidates[0], **constant})
        try:
            values = Evaluator(problem.task, instance, problem.corpus).run(rows, budget=problem.budget).values
        except OperatorError:  # then this answer does not meet them
            continue
        if (to_numpy(values) == (problem.task.goal == "max")).all():
            return True
    return False


def _element(sort: Sort) -> Sort:
    return _element(sort.element) if isinstance(sort, Seq) else sort
