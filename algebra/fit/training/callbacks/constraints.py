"""Unlabelled examples of a constraint, beside labelled examples.

Such examples are shown because they meet the constraint. Their probability alone would be greatest if the network gave
every instance a label that meets it easily, so it draws the network towards such labels, and at worst onto one. The
likelihood of instances that were picked for meeting it is that probability divided by the probability that instances
drawn at random meet it. That ratio is what is trained here. A network gains nothing by it from ignoring its input.

The ratio cannot name the classes. So the labelled examples lead: they fill every minibatch, and weigh far more.
A constraint that no constant answer meets and that favours no label, such as `all_different`, needs none of this.
"""

from __future__ import annotations

import itertools
import math

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.errors import OperatorError
from algebra.fit.labels import labelled_instances
from algebra.fit.training.callback import Callback
from algebra.fit.training.calling import Outputs, labels_of
from algebra.fit.training.constants import Constant
from algebra.fit.training.symmetries import anchors_among, labelled_directly
from algebra.fit.training.task_loss import TaskLoss
from algebra.fit.training.trainer import Trainer
from algebra.syntax.sorts import Bool, Seq, Sort
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Var
from algebra.typing import BoolArray, IntArray

_SHARE = 0.1  # of the labelled examples' weight in a step
_TRIED_EXAMPLES, _TRIED_ANSWERS = 32, 128
_FAVOURED = 0.05  # instances of a label in an example, more or less than its even share


class Constraints(Callback):
    """`notes["constraint_examples"]` counts the examples that it holds back. `weights` turns it off."""

    def prepare(self, trainer: Trainer) -> None:
        options, loss = trainer.options, trainer.loss
        self.is_constraint, self.weight = np.zeros(len(trainer.rows), bool), 0.0
        is_arranged = any(o is not None for o in (options.weights, options.loss, options.together, options.loader))
        if is_arranged or loss.on_examples.combine not in ("mean", "sum"):
            return
        unlabelled = _unlabelled(loss, trainer.epoch_steps)
        if not unlabelled.any() or unlabelled.all():
            return
        tried = np.random.default_rng(loss.problem.seed).permutation(np.flatnonzero(unlabelled))[:_TRIED_EXAMPLES]
        if _can_collapse(loss, tried) or _favours_labels(loss, tried):
            self.is_constraint, self.labelled = unlabelled, np.flatnonzero(~unlabelled)
            trainer.notes["constraint_examples"] = int(unlabelled.sum())

    def before_step(self, trainer: Trainer) -> None:
        if "constraint_examples" not in trainer.notes:
            return
        drawn, rng = np.asarray(trainer.batch), np.random.default_rng([trainer.problem.seed, trainer.step, 2])
        size = min(trainer.options.batch_size, len(self.labelled))
        more = rng.choice(self.labelled, size, replace=False)
        labelled = np.concatenate([drawn[~self.is_constraint[drawn]], more[~np.isin(more, drawn)]])[:size]
        constraints = drawn[self.is_constraint[drawn]]
        trainer.batch = np.concatenate([labelled, constraints])
        unit, each = len(trainer.batch) / size, _SHARE * size / max(size, len(constraints))
        trainer.weigh = lambda rows: unit * np.where(self.is_constraint[rows], each, 1)
        self.drawn, self.weight = constraints, each / size

    def penalty(self, trainer: Trainer) -> torch.Tensor | None:
        """The log-probability of the minibatch's constraints if each instance had the mean of all their predictions."""
        if not self.weight or not len(rows := trainer.processes.share(self.drawn)):
            return None
        loss, classifiers = trainer.loss, {hole.name for hole in _classifiers(trainer.loss)}

        def average(outputs: Outputs) -> None:
            for name in classifiers & outputs.keys():
                by_start = outputs[name].log_softmax(-1).unflatten(0, (len(loss.alive), -1))
                mean = by_start.logsumexp(1, keepdim=True) - math.log(by_start.shape[1])
                outputs[name] = mean.expand_as(by_start).flatten(0, 1)

        with loss.intercepting(average):
            return -loss.losses(rows).mean.mean() * (self.weight * len(rows) / trainer.loss_unit)


def _classifiers(loss: TaskLoss) -> list[Symbol]:
    holes = (hole for network in loss.networks for hole in network.holes)
    return [hole for hole in holes if labels_of(hole) and not all(_element(sort).finite for sort in hole.arguments)]


def _unlabelled(loss: TaskLoss, epoch_steps: int) -> BoolArray:
    """For each example, whether it is a condition that leaves the labels open, and gives only the networks' inputs.

    A Boolean column that is the same in all of them, such as "is valid", says no more than the term does.
    """
    problem, corpus = loss.problem, loss.problem.corpus
    inputs = {_element(sort) for network in loss.networks for hole in network.holes for sort in hole.arguments}
    inputs = {sort for sort in inputs if not sort.finite}
    given = [{v for v in shape.pinned if _element(v.sort) not in inputs} for shape in corpus.shapes]
    is_bare = np.array([all(_is_constant_flag(corpus, variable) for variable in found) for found in given])
    is_bare, is_label = (is_bare & loss.on_examples.is_likelihood)[corpus.shape_of], labelled_directly(problem)
    if (is_bare & is_label).any() and not len(anchors_among(is_label, epoch_steps)):
        for labelled in labelled_instances(problem.task, corpus, _classifiers(loss)):
            is_label[labelled.rows] = labelled.allowed.sum(axis=1) <= 1
    return is_bare & ~is_label


def _is_constant_flag(corpus: Corpus, variable: Var) -> bool:
    return variable.sort == Bool and len(np.unique(to_numpy(corpus.pins[variable].data))) == 1


def _favours_labels(loss: TaskLoss, rows: IntArray) -> bool:
    """Whether these examples have one term, under which some label is commoner than the others.

    Several terms are taken as weak labels, such as the sums of pairs, which together favour nothing.
    """
    if len({loss.problem.corpus[row].term for row in rows.tolist()}) > 1 or loss.on_examples.estimates():
        return False
    classifiers, biases = {hole.name for hole in _classifiers(loss)}, dict[str, torch.Tensor]()

    def level(outputs: Outputs) -> None:
        for name in classifiers & outputs.keys():
            bias = biases.setdefault(name, outputs[name].new_zeros(outputs[name].shape[1:], requires_grad=True))
            outputs[name] = bias.expand_as(outputs[name])

    with loss.evaluating(loss.alive[:1]), loss.intercepting(level), torch.enable_grad():
        mean = loss.losses(rows).mean[0]
    slopes = torch.autograd.grad(mean, list(biases.values()), materialize_grads=True) if biases else ()
    return any(slope.abs().max() > _FAVOURED for slope in slopes)


def _can_collapse(loss: TaskLoss, rows: IntArray) -> bool:
    """Whether one answer for all instances meets these examples. It is assumed where the answers cannot be listed."""
    problem, holes = loss.problem, [hole for network in loss.networks for hole in network.holes]
    if not all(hole.result.finite for hole in holes):
        return True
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
