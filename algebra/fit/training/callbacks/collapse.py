"""Doubts about predicates that have come out the same for every object."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.doubts import Doubt
from algebra.fit.training.batches import sample_rows
from algebra.fit.training.callback import Callback
from algebra.fit.training.calling import Outputs, gives_truths
from algebra.fit.training.contrast import ContrastLoss
from algebra.fit.training.trainer import Trainer
from algebra.syntax.functions import symbols_of

_BATCHES = 32
_ENOUGH = 20  # values; fewer may all be alike by chance
_NAMED = 8


class Collapse(Callback):
    """Adds the doubts "constant" and "no rivals" to a fit whose examples have objects."""

    def finish(self, trainer: Trainer) -> None:
        problem, loss = trainer.problem, trainer.loss.on_examples
        if isinstance(loss, ContrastLoss) and loss.rivals.counts.max() == 1:
            finding = "all descriptions are of one scene, or too large for the others, so nothing was contrasted"
            trainer.doubts.append(Doubt("no rivals", finding, "add examples that have other objects"))
        if not (problem.corpus.objects and trainer.notes["finished"]) or not (constant := _constant(trainer)):
            return
        names = ", ".join(constant[:_NAMED])
        if len(constant) > _NAMED:
            names += f" and {len(constant) - _NAMED} more"
        if isinstance(loss, ContrastLoss):
            remedy = "add examples whose scenes differ in that, or train for longer"
        else:
            remedy = "examples that only say what holds allow that, so fit with `contrast`, or add what does not hold"
        trainer.doubts.append(Doubt("constant", f"the model says the same of every object for {names}", remedy))


def _constant(trainer: Trainer) -> list[str]:
    """The predicates that the examples use, and that are on one side of 1/2 wherever a sample of them asks."""
    loss, corpus = trainer.loss, trainer.problem.corpus
    suspects = {hole for network in loss.networks for hole in network.holes if gives_truths(hole) and hole.arity}
    verdicts: dict[str, list[np.ndarray]] = defaultdict(list)

    def note(outputs: Outputs) -> None:
        for hole in [hole for hole in suspects if hole.name in outputs]:
            verdicts[hole.name].append(to_numpy(outputs[hole.name] > 0.5).ravel())
            if len(np.unique(np.concatenate(verdicts[hole.name]))) > 1:
                suspects.remove(hole)

    with loss.evaluating([trainer.leader]), loss.intercepting(note):
        for rows in sample_rows(trainer.problem, _BATCHES):
            if trainer.problem.budget.spent:
                return []
            if suspects:
                loss.on_examples.evaluators[0].run(rows, budget=trainer.problem.budget)
    if suspects:
        suspects &= {symbol for shape in corpus.shapes for symbol in symbols_of(shape.term)}
    return sorted(hole.name for hole in suspects if sum(map(len, verdicts[hole.name])) >= _ENOUGH)
