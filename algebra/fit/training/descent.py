"""A gradient fit from start to end: the loss, the built-in callbacks, the trainer, and the solution."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import torch

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus
from algebra.engine.probability.estimates.joined import Joined
from algebra.errors import InputError, brief
from algebra.fit.checkpoints import drive
from algebra.fit.options import Training, Usual
from algebra.fit.problem import Problem, Solution
from algebra.fit.training.automata.recognition import FoldedTable, folded_table
from algebra.fit.training.callback import Callback
from algebra.fit.training.callbacks.alternation import Alternation
from algebra.fit.training.callbacks.anchors import Anchors
from algebra.fit.training.callbacks.automata import Automata
from algebra.fit.training.callbacks.collapse import Collapse
from algebra.fit.training.callbacks.constraints import Constraints
from algebra.fit.training.callbacks.diagnosis import Diagnosis
from algebra.fit.training.callbacks.estimates import Estimates
from algebra.fit.training.callbacks.judging import Judging
from algebra.fit.training.callbacks.noise import WrongLabels
from algebra.fit.training.callbacks.reporting import EachStep, Progress, Watch
from algebra.fit.training.callbacks.rescaling import Rescaling
from algebra.fit.training.callbacks.selection import Selection, Validation
from algebra.fit.training.callbacks.splits import ClassSplits
from algebra.fit.training.mending import held_to_laws
from algebra.fit.training.task_loss import TaskLoss
from algebra.fit.training.trainer import Trainer
from algebra.runtime.devices import private_randomness, seed_torch, usable_device
from algebra.runtime.distributed import Processes
from algebra.runtime.progress import progress_bar
from algebra.syntax.symbols import Symbol

_PARTS_IN_A_BATCH, _SMALLEST_BATCH = 256, 8


def task_loss(problem: Problem, device: torch.device | None, trained: Sequence[Symbol] = ()) -> TaskLoss:
    """The loss with its starts drawn from the problem's seed. Torch's random state stays as it was."""
    if torch.is_inference_mode_enabled():
        raise InputError("nothing can be trained under torch.inference_mode(); call `fit` outside it")
    with private_randomness(device):
        seed_torch([problem.seed], device)
        return TaskLoss(problem, device, trained)


def descend(problem: Problem, validation: Corpus | None) -> Solution:
    """Train every differentiable family, with the other families' candidates or solver beside them."""
    options = problem.training
    _check_applicable(problem)
    processes = Processes(options.parallel)
    if folded := folded_table(problem):  # its search tries far more starts than training could
        problem = dataclasses.replace(problem, training=dataclasses.replace(options, starts=options.starts or 1))
    device = None if options.device is None else usable_device(processes.device(options.device))
    loss = task_loss(problem, device, folded.holes.tables if folded else ())
    loss.problem = _with_batch_size(loss)
    device = next(parameter for _, parameter in loss.named_trainable()).device
    with private_randomness(device), torch.enable_grad():
        seed_torch([problem.seed], device)
        if processes.size > 1:
            processes.check_same(problem.digests())
            processes.follow_first(loss.state_dict().values())
        progress = Progress()
        trainer = Trainer(
            loss, [*_callbacks(problem, validation, folded), *([progress] if problem.progress else [])], processes
        )
        with progress_bar("training", trainer.total_steps, problem.progress and not processes.rank) as progress.advance:
            drive(problem, trainer, stop=lambda: trainer.out_of_time)
        trainer.finish()
    filling = held_to_laws(problem, loss.filling(trainer.leader))
    if not trainer.notes["finished"]:
        finding = f"training stopped after {trainer.step:,} of {trainer.total_steps:,} steps"
        trainer.doubts.append(Doubt("unfinished", finding, "give it more `seconds`, or fewer `epochs`"))
    notes = {"starts": loss.starts_each, **trainer.notes}
    return Solution(filling, history=trainer.history, notes=notes, doubts=trainer.doubts)


def _with_batch_size(loss: TaskLoss) -> Problem:
    """Each part of a composite likelihood teaches as much as an example does, so fewer examples make a minibatch."""
    problem, estimates = loss.problem, loss.on_examples.estimates()
    parts = min((len(e.conjunction.parts) if isinstance(e, Joined) else 1 for e in estimates), default=1)
    usual = problem.training.batch_size
    if not isinstance(usual, Usual) or parts * usual <= _PARTS_IN_A_BATCH:
        return problem
    training = dataclasses.replace(problem.training, batch_size=max(_PARTS_IN_A_BATCH // parts, _SMALLEST_BATCH))
    return dataclasses.replace(problem, training=training)


def _check_applicable(problem: Problem) -> None:
    options = problem.training
    if options.law_weight != Training.law_weight and not problem.laws:
        raise InputError("the option law_weight does not apply without `laws`; leave it out")
    if options.smooth is not None and not any(shape.searched for shape in problem.corpus.shapes):
        raise InputError("the option smooth does not apply, since no example has a variable to ground; leave it out")
    for callback in options.callbacks:
        if isinstance(callback, type) or not (isinstance(callback, Callback) or callable(callback)):
            raise InputError(f"a callback is an instance of Callback or a function, not {brief(callback)}")


def _callbacks(problem: Problem, validation: Corpus | None, folded: FoldedTable | None) -> list[Callback]:
    """In this order: rival starts are added and dropped first, and labels are named before starts are compared."""
    options, held_out = problem.training, Validation(validation)
    selection = Selection(held_out)
    built_in = [
        Rescaling(),
        *([Automata(folded)] if folded else []),
        Constraints(),
        Anchors(selection),
        selection,
        ClassSplits(),
        Alternation(),
        Watch(),
        held_out,
    ]
    given = [callback if isinstance(callback, Callback) else EachStep(callback) for callback in options.callbacks]
    noise = [] if options.noise is None else [WrongLabels(validation)]
    return [*built_in, *noise, *given, Estimates(), Judging(validation), Diagnosis(), Collapse()]
