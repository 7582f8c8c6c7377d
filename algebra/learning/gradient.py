"""The gradient learner: every network of a task, with every discrete choice beside it, in one run."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import torch

from algebra.engine.corpus import Corpus
from algebra.errors import InputError, LimitError, OperatorError
from algebra.learning.enumeration import Families, combinations
from algebra.learning.knowledge import holes_of
from algebra.learning.losses import Loss
from algebra.learning.neural import Neural
from algebra.learning.penalties import penalty
from algebra.learning.problem import Problem, Solution
from algebra.learning.progress import progress_bar
from algebra.learning.soft_tables import SoftTable
from algebra.learning.starts import Starts
from algebra.learning.tables.family import Table
from algebra.learning.training import Training, labelled_directly, minibatches
from algebra.semantics.families import Filling

MAX_CHOICES = 256
_LISTED_TABLE = 16  # a table with more candidates is learned by gradients
_HEADS = 64  # by default, starts are cut down to keep about this many heads in all
_SELECT_AT = 0.4  # of training; from then on only the best head goes on, and has the trunk to itself
_SMOOTH_UNTIL = 0.5
_VALIDATIONS = 15


def descend(problem: Problem, families: Families, training: Training, validation: Corpus | None) -> Solution:
    """Train, and leave torch's random state as it was."""
    try:
        device = training.device and torch.empty(0, device=training.device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(f"the device {training.device!r} cannot be used: {str(error).splitlines()[0]}") from None
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())), torch.enable_grad():
        torch.manual_seed(problem.seed)
        return _Run(problem, families, training, validation, device).train()


class _Run:
    """Head h trains the networks for choice `h // starts`. Each choice wants a classifier of its own."""

    def __init__(
        self, problem: Problem, families: Families, training: Training, validation: Corpus | None, device: Any
    ) -> None:
        self.problem, self.training, self.rng = problem, training, np.random.default_rng(problem.seed)
        modules = [Starts(f.module, holes, device) for f, holes in families if isinstance(f, Neural)]
        self.tables, listed = self._soften(
            [entry for entry in families if not isinstance(entry[0], Neural)], modules[0]
        )
        self.networks = [*modules, *self.tables]
        self._set_mode(train=False)
        in_training = {name: function for network in self.networks for name, function in network.filling().items()}
        self.choices = self._choices(listed, in_training)
        algebras = [problem.algebra.fill({**choice, **in_training}) for choice in self.choices]
        task, deadline = problem.task, problem.deadline
        self.loss = Loss(task, algebras, problem.corpus, "example", deadline, training.loss)
        self.validation = validation and Loss(task, algebras, validation, "validation example", deadline)
        laws = [law for law in problem.laws if in_training.keys() & holes_of(problem.algebra, law)]
        self.penalty = penalty(laws, algebras, problem.corpus, self.rng) if laws else None
        with torch.no_grad():
            for loss in filter(None, (self.loss, self.penalty)):
                loss.probe(0)
            shares_trunk = [module.find_head() for module in modules if module.shapes]
        self.starts = training.starts or (max(2, min(8, _HEADS // len(self.choices))) if all(shares_trunk) else 1)
        self.alive = list(range(self.starts * len(self.choices)))
        for network in self.networks:
            network.multiply(len(self.alive))
        # An operator that works only in training must fail now, not after it.
        Loss(task, [problem.algebra.fill(self._filling(0))], problem.corpus, None, deadline).probe(0)

    def _soften(self, discrete: Families, beside: Starts) -> tuple[dict[Starts, Table], Families]:
        """The tables to be trained, and the families to be listed."""
        tables, listed = {}, []
        device = next(beside.parameters(), torch.empty(0)).device
        for family, holes in discrete:
            sample = itertools.islice(family.candidates(self.problem.algebra, holes), _LISTED_TABLE + 1)
            if isinstance(family, Table) and len(list(sample)) > _LISTED_TABLE:
                for hole in holes:
                    tables[Starts(SoftTable(family.given(hole), len(hole.result.carrier)), [hole], device)] = family
            else:
                listed.append((family, holes))
        return tables, listed

    def _choices(self, listed: Families, in_training: Filling) -> list[Filling]:
        problem, holes = self.problem, [hole for _, holes in listed for hole in holes]
        choices = list(itertools.islice(combinations(problem.algebra, listed, problem.admits), MAX_CHOICES + 1))
        if len(choices) > MAX_CHOICES:
            names = ", ".join(hole.name for hole in holes)
            raise LimitError(f"beside a network, {names} may have at most {MAX_CHOICES} candidates in all")
        if any(family.partial for family, _ in listed):
            choices = [choice for choice in choices if self._is_defined({**choice, **in_training})]
        if not choices:
            raise problem.no_candidate(holes)
        return choices

    def _is_defined(self, filling: Filling) -> bool:
        try:
            with torch.no_grad():
                Loss(self.problem.task, [self.problem.algebra.fill(filling)], self.problem.corpus, None).probe(0)
        except OperatorError as error:
            if not isinstance(error.__cause__, ArithmeticError | LookupError | ValueError):
                raise  # the module's fault, not the candidate's
            return False
        return True

    def train(self) -> Solution:
        problem, training = self.problem, self.training
        optimizer = self._optimizer()
        epochs, steps = training.schedule(len(problem.corpus))
        smooth = training.smooth or (1.0 if self.loss.is_likelihood.all() else None)
        anchored = labelled_directly(problem.algebra, problem.corpus)
        history: list[dict[str, Any]] = []
        recent = np.zeros(len(self.alive))  # a moving average of each head's loss
        best: tuple[float, Filling] | None = None
        with progress_bar("training", epochs * steps, problem.progress) as advance:
            for epoch in range(epochs):
                seen = []
                for step, rows in enumerate(minibatches(anchored, steps, self.rng), start=epoch * steps):
                    done = step / (epochs * steps)
                    if done >= _SELECT_AT and len(self.alive) > 1:
                        recent = recent[[self._keep(self._validate() if self.validation else recent)]]
                    losses = self._step(optimizer, rows, smooth if done < _SMOOTH_UNTIL else None, training.rate(done))
                    recent += (losses - recent) * max(0.05, 1 / (step + 1))
                    seen.append(float(losses[recent.argmin()]))
                    advance(f"loss {recent.min():.3f}")
                    if not problem.seconds_left:
                        break
                history.append({"epoch": epoch + 1, "loss": float(np.mean(seen))})
                last = epoch + 1 == epochs or not problem.seconds_left
                if self.validation and (last or (epoch + 1) % math.ceil(epochs / _VALIDATIONS) == 0):
                    scores = self._validate()
                    history[-1]["validation_loss"] = float(scores.min())
                    if best is None or scores.min() <= best[0]:
                        best = scores.min(), self._filling(self.alive[scores.argmin()])
                if last:
                    break
        filling = best[1] if best else self._filling(self.alive[recent.argmin()])
        return Solution(filling, history=history, notes={"starts": self.starts, "finished": step + 1 == epochs * steps})

    def _optimizer(self) -> torch.optim.Optimizer:
        parameters = [parameter for network in self.networks for parameter in network.parameters()]
        if not parameters:
            raise InputError("no module has a parameter to train; give a fixed network to `define` instead")
        fused = all(p.is_floating_point() and p.device.type in ("cpu", "cuda") for p in parameters)
        return torch.optim.AdamW(parameters, weight_decay=self.training.weight_decay, fused=fused)

    def _step(
        self, optimizer: torch.optim.Optimizer, rows: np.ndarray, smooth: float | None, rate: float
    ) -> np.ndarray:
        """One update. Returns the loss of each living head."""
        self._set_mode(train=True)
        losses = self.loss(rows, self._living_choices(), smooth)
        if self.penalty:
            drawn = self.rng.integers(len(self.penalty.corpus), size=self.training.batch_size)
            losses = losses + self.training.law_weight * self.penalty(drawn, self._living_choices())
        optimizer.zero_grad()
        if losses.requires_grad:  # a minibatch may hold no example that uses a network
            losses.mean().backward()
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            if not math.isfinite(sum(abs(p.detach().sum().item()) for p in optimizer.param_groups[0]["params"])):
                raise InputError(
                    f"training diverged on the minibatch with examples {', '.join(map(str, sorted(rows)[:5]))}, ...: "
                    "a gradient is not finite; lower learning_rate, or look for an operator with an infinite slope"
                )
        return losses.detach().double().numpy(force=True)

    def _validate(self) -> np.ndarray:
        assert self.validation
        self._set_mode(train=False)
        length = len(self.validation.corpus)
        pieces = np.array_split(np.arange(length), math.ceil(length / (2 * self.training.batch_size)))
        with torch.no_grad():
            sums = [self.validation(rows, self._living_choices()).cpu().double() * len(rows) for rows in pieces]
        return np.sum(sums, axis=0) / length

    def _living_choices(self) -> list[int]:
        return [head // self.starts for head in self.alive]

    def _keep(self, scores: np.ndarray) -> int:
        place = int(scores.argmin())
        self.alive = [self.alive[place]]
        for network in self.networks:
            network.alive = self.alive
        return place

    def _set_mode(self, train: bool) -> None:
        for network in self.networks:
            network.set_mode(train)

    def _filling(self, head: int) -> Filling:
        filling = dict(self.choices[head // self.starts])
        for network in self.networks:
            trained, hole = network.trained(head), network.holes[0]
            if isinstance(trained.module, SoftTable):
                filling[hole.name] = self.tables[network].function(hole, trained.module.likeliest())
            else:
                filling.update(trained.filling())
        return filling
