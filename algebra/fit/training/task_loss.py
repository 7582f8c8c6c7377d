"""A task's whole loss as a torch module. The trainer descends it, and so can a loop of the user's."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from algebra.arrays.columns import to_numpy
from algebra.engine.corpus import Corpus
from algebra.errors import InputError
from algebra.fit.knowledge import holes_of
from algebra.fit.mixtures import solve_discrete
from algebra.fit.problem import Problem
from algebra.fit.protocols import Differentiable
from algebra.fit.result import Result
from algebra.fit.training.batches import Batch, as_batch, example_weights
from algebra.fit.training.calling import Outputs
from algebra.fit.training.candidates import list_candidates, relax
from algebra.fit.training.contrast import MARGIN, ContrastLoss, check_contrast
from algebra.fit.training.logits import LogitLoss, OnLogits
from algebra.fit.training.losses import CorpusLoss, Losses, Mixture
from algebra.fit.training.mending import held_to_laws
from algebra.fit.training.modules import float_like
from algebra.fit.training.penalties import penalty
from algebra.fit.training.scores import Scores, score
from algebra.fit.training.starts import Starts
from algebra.semantics.families import Listable
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Term
from algebra.typing import Filling

_USUAL_STARTS, _MOST_HEADS = 8, 64  # by default, for each candidate and in all
_MOST_ESTIMATED = 64  # draws of an estimated example, over all starts
_SOLVER_SHARE = 0.05  # of the time that is left, for one call of a solver
_TINY_STEPS, _TINY_TERM = 50, 32  # so short a fit of so small terms ends before the kernels would be loaded


class TaskLoss(nn.Module):
    """The loss of a task, with copies of its networks and its tables as parameters. `Task.loss` makes one.

    Call it on a minibatch for a number to minimise. A minibatch is a list of example numbers, an `Examples`, or a tuple
    with a column for each pinned variable, as a `DataLoader` gives it. `result()` turns the weights into a `Result`.

    Each combination of listed candidates has `starts_each` starts, which train together.

    Attributes:
        networks: The `Starts` of each module that is trained.
        candidates: The fillings of the holes that are not trained.
        alive: The starts that are still in training.

    >>> from algebra import Algebra, Bool, Examples, Neural, Sort, Task, Var, equal
    >>> algebra, x, label = Algebra(), Var("x", Sort("Point")), Var("label", Bool)
    >>> positive = algebra.hole("positive", [x.sort], Bool, Neural(nn.Linear(1, 1)))
    >>> loss = Task(algebra).loss(Examples(equal(positive(x), label), {x: [-1.0, 1.0], label: [False, True]}))
    >>> optimizer = torch.optim.SGD(loss.parameters(), lr=1.0)
    >>> for _ in range(20):
    ...     optimizer.zero_grad()
    ...     loss([0, 1]).backward()
    ...     optimizer.step()
    >>> loss.result().value
    1.0
    """

    def __init__(self, problem: Problem, device: torch.device | None = None, trained: Sequence[Symbol] = ()) -> None:
        super().__init__()
        self.problem, options = problem, problem.training
        if options.contrast:
            check_contrast(problem)
        relaxations, discrete = relax(problem, trained)
        devices = (float_like(relaxation.module).device for relaxation in relaxations)
        device = device or next((found for found in devices if found.type != "cpu"), None)  # their outputs must meet
        self.networks = [Starts(module.to(device) if device else module, holes) for _, holes, module in relaxations]
        self.families = [relaxation.family for relaxation in relaxations]
        self.modules_in_training = nn.ModuleList(self.networks)
        self.logit_loss = options.loss.to(device) if isinstance(options.loss, LogitLoss) else None
        self.eval()
        self.alive, self.starts_each = [0], 1
        self.solves = not all(isinstance(family, Listable) for family, _ in discrete)
        self._in_training = {
            name: function for network in self.networks for name, function in network.filling().items()
        }
        self._mixture: Callable[[Corpus], Mixture] | None = None
        self._weights = example_weights(options.weights, problem.examples)
        self._use([self.solved(0)] if self.solves else list_candidates(problem, discrete, self._in_training))
        self._prepare_contrast()
        for loss in filter(None, (self.on_examples, self._on_laws)):
            loss.probe()
        for network in self.networks:
            network.check()
        if not any(True for network in self.networks for _ in network.trainable()):
            raise InputError("no module has a parameter to train; give a fixed network to `define` instead")
        self.starts_each = self._count_starts()
        for network in self.networks:
            network.multiply(len(self.candidates), self.starts_each)
        self.keep(range(len(self.candidates) * self.starts_each))
        # An operator that works only in training must fail now, not after it.
        CorpusLoss(problem.task, [problem.algebra.fill(self.filling(0))], problem.corpus, problem.budget).probe()
        self.train()

    def _prepare_contrast(self) -> None:
        """Unless the user orders the minibatches, each takes whole blocks of rivals, which share their objects."""
        if isinstance(self.on_examples, ContrastLoss):
            for network in self.networks:
                network.margin = MARGIN
            if self.problem.training.together is None:
                training = dataclasses.replace(self.problem.training, together=self.on_examples.rivals.blocks)
                self.problem = dataclasses.replace(self.problem, training=training)

    def _count_starts(self) -> int:
        """Several by default, where they cost little: as heads on a trunk, or as copies of a discrete family."""
        cheap = [
            network.find_head() or isinstance(family, Listable)
            for network, family in zip(self.networks, self.families, strict=True)
            if network.samples
        ]
        usual = max(2, min(_USUAL_STARTS, _MOST_HEADS // len(self.candidates))) if all(cheap) else 1
        if draws := [len(estimate.variables) for estimate in self.on_examples.estimates()]:
            usual = max(1, min(usual, _MOST_ESTIMATED // max(draws)))  # an estimate is dear, and no start shares it
        return self.problem.training.starts or usual

    def _use(self, candidates: list[Filling]) -> None:
        problem, self.candidates = self.problem, candidates
        self._algebras = [problem.algebra.fill({**candidate, **self._in_training}) for candidate in candidates]
        self.on_examples = self._loss_on(problem.corpus, custom=problem.training.loss, weights=self._weights)
        self.mix(self._mixture)
        if _is_tiny(problem):
            self.on_examples.without_kernels()
        laws = [law for law in problem.laws if self._in_training.keys() & holes_of(problem.algebra, law)]
        rng = np.random.default_rng(problem.seed)
        self._on_laws = penalty(laws, self._algebras, problem.corpus, rng) if laws else None

    def _loss_on(self, corpus: Corpus, **options: Any) -> CorpusLoss:
        problem = self.problem
        options["method"] = problem.training.method
        if problem.training.contrast:
            return ContrastLoss(problem, self._algebras, corpus, **options)
        kind = OnLogits if isinstance(options.get("custom"), LogitLoss) else CorpusLoss
        return kind(problem.task, self._algebras, corpus, problem.budget, **options)

    def forward(self, batch: object = None) -> torch.Tensor:
        """The mean loss of the starts on a minibatch, or on all examples, with the penalty for breaking laws."""
        on_examples, rows = self.locate(as_batch(batch, self.problem))
        losses = on_examples(rows, self.living_candidates())
        if self.refuses_impossible and losses.has_hopeless:
            raise on_examples.never_true(rows, losses)
        return self.with_penalty(losses.mean).mean()

    def result(self) -> Result:
        """The best start as it is now, evaluated on the examples. Training can go on afterwards."""
        problem = self.problem
        start = self.alive[self.scores().best] if len(self.alive) > 1 else self.alive[0]
        instance = problem.algebra.fill(held_to_laws(problem, self.filling(start)))
        result = problem.task.evaluate(problem.examples, instance)  # type: ignore[attr-defined]
        entries = self.on_examples.estimate_notes()
        return dataclasses.replace(result, exact=False, notes={"estimates": entries}) if entries else result

    def locate(self, batch: Batch) -> tuple[CorpusLoss, np.ndarray]:
        """The loss of a corpus that holds the minibatch, and the minibatch's rows in it."""
        if isinstance(batch, np.ndarray):
            return self.on_examples, batch
        if self._weights is not None:
            raise InputError("with `weights`, a minibatch must be a list of example numbers")
        if self.logit_loss is not None:
            raise InputError("with a LogitLoss, a minibatch must be a list of example numbers")
        loss = self.on_corpus(Corpus(self.problem.task, batch), "a minibatch's example")
        loss.custom = self.on_examples.custom
        return loss, np.arange(len(loss.corpus))

    def on_corpus(self, corpus: Corpus, kind: str) -> CorpusLoss:
        """The default loss on other examples, which messages call `kind`."""
        loss = self._loss_on(corpus, kind=kind)
        loss.share_plans(self.on_examples)
        loss.mixture = self._mixture(corpus) if self._mixture else None
        return loss

    def mix(self, mixture: Callable[[Corpus], Mixture] | None) -> None:
        """From now on, allow for wrong labels in every corpus."""
        self._mixture = mixture
        self.on_examples.mixture = mixture(self.problem.corpus) if mixture else None

    def losses(self, rows: np.ndarray) -> Losses:
        """Of the living starts on some of the examples."""
        return self.on_examples(rows, self.living_candidates())

    def with_penalty(self, means: torch.Tensor) -> torch.Tensor:
        """The living starts' losses, plus what it costs each to break the laws on some random instances of them."""
        if self._on_laws is None:
            return means
        options = self.problem.training
        rows = to_numpy(torch.randint(len(self._on_laws.corpus), (options.batch_size,)))
        return means + options.law_weight * self._on_laws(rows, self.living_candidates()).mean

    def scores(self, rows: np.ndarray | None = None) -> Scores:
        """How the living starts compare on some or all of the examples, in evaluation mode."""
        rows = np.arange(len(self.problem.corpus)) if rows is None else rows
        with self.evaluating():
            return score(self.on_examples, rows, self.living_candidates(), self.problem.training.batch_size)

    def losses_under(
        self, start: int, orders: Mapping[Symbol, torch.Tensor], rows: np.ndarray, loss: CorpusLoss | None = None
    ) -> Losses:
        """Of one start on these examples, with its labels in each of several orders `[orders, labels]`."""
        with self.evaluating([start] * len(next(iter(orders.values())))):
            for network in self.networks:
                network.trial_orders = {hole.name: orders[hole] for hole in network.holes if hole in orders}
            losses = (loss or self.on_examples)(rows, self.living_candidates())
            for network in self.networks:
                network.trial_orders = {}
        return losses

    @contextlib.contextmanager
    def evaluating(self, starts: Sequence[int] | None = None) -> Iterator[None]:
        """A block in evaluation mode and without gradients, in which perhaps other starts are alive."""
        alive, training = self.alive, self.training
        self.keep(alive if starts is None else starts)
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.keep(alive)
            self.train(training)

    @contextlib.contextmanager
    def intercepting(self, hook: Callable[[Outputs], None]) -> Iterator[None]:
        """Within the block, `hook` gets each module's outputs by hole name, and may replace them."""
        for network in self.networks:
            network.on_outputs = hook
        try:
            yield
        finally:
            for network in self.networks:
                network.on_outputs = None

    @property
    def refuses_impossible(self) -> bool:
        """Whether an example that no living start can satisfy is one that no instance can."""
        return not self.solves and len(set(self.living_candidates())) == len(self.candidates)

    @property
    def floor(self) -> float:
        """The loss of a perfect fit, if the terms are distances, likelihoods or truth values."""
        return -1.0 if self.problem.task.goal == "max" and not self.on_examples.is_likelihood.all() else 0.0

    def candidate_of(self, start: int) -> int:
        return start // self.starts_each % len(self.candidates)

    def living_candidates(self) -> list[int]:
        return [self.candidate_of(start) for start in self.alive]

    def keep(self, starts: Sequence[int]) -> None:
        """From now on, run these starts alone."""
        self.alive = list(starts)
        for network in self.networks:
            network.alive = self.alive

    def named_trainable(self) -> Iterator[tuple[str, nn.Parameter]]:
        """Each parameter that trains, as "hole.name in its module". Several starts may have one name."""
        for network in self.networks:
            yield from ((f"{network.holes[0].name}.{name}", parameter) for name, parameter in network.trainable())
        if self.logit_loss is not None:
            yield from self.logit_loss.named_parameters("loss")

    def filling(self, start: int) -> Filling:
        """A function for each hole, from a copy of one start as it is now."""
        return {**self.candidates[self.candidate_of(start)], **self._hardened(start)}

    def _hardened(self, start: int) -> Filling:
        filling: Filling = {}
        for family, network in zip(self.families, self.networks, strict=True):
            assert isinstance(family, Differentiable)
            filling.update(family.harden(self.problem.algebra, network.holes, network.trained(start)))
        return filling

    def solved(self, start: int) -> Filling:
        """The best filling of the discrete holes, given the predictions of one start."""
        rest = self.problem.given(self._hardened(start))
        budget = rest.budget.at_most(_SOLVER_SHARE * rest.budget.seconds_left)
        return solve_discrete(dataclasses.replace(rest, budget=budget, progress=False)).filling

    def use(self, candidate: Filling) -> None:
        """Train against this filling of the discrete holes from now on. It is for a task in which a family solves."""
        self._use([candidate])


def _is_tiny(problem: Problem) -> bool:
    """Whether the fit is short and its terms are small. A hole with a finite sort counts once for each value."""
    epochs, steps = problem.training.schedule(len(problem.corpus))

    def size(term: Term) -> int:
        return len(term.sort.values) if term.sort.values and problem.algebra.family(term) else 1

    sizes = (sum(map(size, shape.scopes)) for shape in problem.corpus.shapes)
    return epochs * steps <= _TINY_STEPS and max(sizes) <= _TINY_TERM
