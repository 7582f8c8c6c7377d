"""Unlabelled examples of a constraint, beside labelled examples.

If a network that ignores its input can meet the constraint, such examples are most likely when the network
collapses onto that one answer. Where they outnumber the labelled examples, it does. So the labelled examples lead: they
fill every minibatch and train alone at first, and the constraint then joins with a small share of the loss.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.engine.evaluator import Evaluator
from algebra.errors import OperatorError
from algebra.fit.training.symmetries import labelled_directly
from algebra.fit.training.task_loss import TaskLoss
from algebra.fit.training.trainer import Callback, Trainer
from algebra.syntax.sorts import Seq, Sort

_SHARE = 0.1  # of the labelled examples' weight in a step
_JOINS, _JOINED = 0.2, 0.5  # of training; the share grows from the one to the other
_TRIED_EXAMPLES, _TRIED_ANSWERS = 32, 128


class Constraints(Callback):
    """`notes["constraint_examples"]` counts the examples that it holds back. `weights` turns it off."""

    def prepare(self, trainer: Trainer) -> None:
        options, loss = trainer.options, trainer.loss
        self.is_constraint = np.zeros(len(trainer.rows), bool)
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
        constant = {hole.name: _always(answer) for hole, answer in zip(holes, answers, strict=True)}
        instance = problem.algebra.fill({**loss.candidates[0], **constant})
        try:
            values = Evaluator(problem.task, instance, problem.corpus).run(rows, budget=problem.budget).values
        except OperatorError:  # then this answer does not meet them
            continue
        if (to_numpy(values) == (problem.task.goal == "max")).all():
            return True
    return False


def _always(answer: Any) -> Callable[..., Any]:
    return lambda *instances: answer


def _element(sort: Sort) -> Sort:
    return _element(sort.element) if isinstance(sort, Seq) else sort
