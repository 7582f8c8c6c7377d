"""The gradient learner: every network of a task, with every discrete choice beside it, in one run."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from algebra.engine.calls import Calls
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.errors import InputError, LimitError, Unsatisfiable, brief
from algebra.learning.enumeration import Families, combinations
from algebra.learning.neural import Neural
from algebra.learning.problem import Problem, Solution
from algebra.learning.progress import progress_bar
from algebra.learning.starts import Starts
from algebra.learning.training import Training, minibatches
from algebra.semantics.columns import is_tensor
from algebra.semantics.families import Filling

MAX_CHOICES = 256
_SELECT_AT = 0.4  # of training; from then on only the best head goes on, and has the trunk to itself
_SMOOTH_UNTIL = 0.5
_IMPOSSIBLE = 20.0  # the loss of an example that one choice cannot explain, when another can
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
    """Head h trains the networks for choice `h // starts`."""

    def __init__(
        self, problem: Problem, families: Families, training: Training, validation: Corpus | None, device: Any
    ) -> None:
        self.problem, self.training = problem, training
        self.networks = [Starts(f.module, holes, device) for f, holes in families if isinstance(f, Neural)]
        self.choices = _choices(problem, [entry for entry in families if not isinstance(entry[0], Neural)])
        open_holes = {name: function for network in self.networks for name, function in network.filling().items()}
        algebras = [problem.algebra.fill({**choice, **open_holes}) for choice in self.choices]
        self.evaluators = [Evaluator(problem.task, algebra, problem.corpus) for algebra in algebras]
        self.validators = [Evaluator(problem.task, algebra, validation) for algebra in algebras] if validation else []
        self._is_likelihood = {
            evaluator.corpus: np.array(
                [
                    s in evaluator.expectations and evaluator.expectations[s].is_likelihood
                    for s in evaluator.corpus.shapes
                ]
            )
            for evaluator in (self.evaluators[0], *self.validators[:1])
        }
        self.alive, self.starts = [0], 1
        self._set_mode(train=False)
        with torch.no_grad():
            one_of_each = np.unique(problem.corpus.shape_of, return_index=True)[1]
            self.evaluators[0].run(one_of_each)
            shares_trunk = [network.find_head() for network in self.networks if network.shapes]
        self.starts = training.starts or (8 if all(shares_trunk) else 1)
        self.alive = list(range(self.starts * len(self.choices)))
        for network in self.networks:
            network.multiply(len(self.alive))

    def train(self) -> Solution:
        problem, training = self.problem, self.training
        parameters = [parameter for network in self.networks for parameter in network.parameters()]
        if not parameters:
            raise InputError("no module has a parameter to train; give a fixed network to `define` instead")
        optimizer = torch.optim.AdamW(parameters, weight_decay=training.weight_decay, foreach=True)
        epochs, steps = training.schedule(len(problem.corpus))
        rng = np.random.default_rng(problem.seed)
        smooth = training.smooth or (1.0 if self._is_likelihood[problem.corpus].all() else None)
        history: list[dict[str, Any]] = []
        recent = np.zeros(len(self.alive))  # a moving average of each head's loss
        best: tuple[float, Filling] | None = None
        with progress_bar("training", epochs * steps, problem.progress) as advance:
            for epoch in range(epochs):
                self._set_mode(train=True)
                seen = []
                for step, rows in enumerate(minibatches(problem.corpus.strata, steps, rng), start=epoch * steps):
                    done = step / (epochs * steps)
                    if done >= _SELECT_AT and len(self.alive) > 1:
                        recent = recent[[self._keep(self._validate() if self.validators else recent)]]
                        self._set_mode(train=True)
                    losses = self._losses(self.evaluators, rows, smooth if done < _SMOOTH_UNTIL else None)
                    self._step(optimizer, losses, training.rate(done))
                    measured = losses.detach().cpu().numpy()
                    recent += (measured - recent) * max(0.05, 1 / (step + 1))
                    seen.append(float(measured[recent.argmin()]))
                    advance(f"loss {recent.min():.3f}")
                    if not problem.seconds_left:
                        break
                history.append({"epoch": epoch + 1, "loss": float(np.mean(seen))})
                last = epoch + 1 == epochs or not problem.seconds_left
                if self.validators and (last or (epoch + 1) % math.ceil(epochs / _VALIDATIONS) == 0):
                    scores = self._validate()
                    history[-1]["validation_loss"] = float(scores.min())
                    if best is None or scores.min() <= best[0]:
                        best = scores.min(), self._filling(self.alive[scores.argmin()])
                if last:
                    break
        filling = best[1] if best else self._filling(self.alive[recent.argmin()])
        return Solution(filling, history=history, notes={"starts": self.starts, "finished": step + 1 == epochs * steps})

    def _step(self, optimizer: torch.optim.Optimizer, losses: torch.Tensor, rate: float) -> None:
        optimizer.zero_grad()
        if losses.requires_grad:  # a minibatch may hold no example that uses a network
            losses.mean().backward()
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()

    def _losses(self, evaluators: Sequence[Evaluator], rows: np.ndarray, smooth: float | None) -> torch.Tensor:
        """The mean loss of each living head. All heads share one pass through each trunk."""
        corpus, calls = evaluators[0].corpus, Calls(evaluators[0].direct, rows)
        parts = []
        for choice, places in itertools.groupby(range(len(self.alive)), lambda p: self.alive[p] // self.starts):
            batch = evaluators[choice].batch(rows, list(places), calls)
            values = evaluators[choice].on(batch, deadline=self.problem.deadline, smooth=smooth).values
            parts.append((values if is_tensor(values) else torch.from_numpy(values.astype(float))).view(-1, len(rows)))
        values = torch.cat(parts)
        likelihood = torch.from_numpy(self._is_likelihood[corpus][corpus.shape_of[rows]]).to(values.device)
        impossible = likelihood & (values == -torch.inf)
        if impossible.any():
            if len(parts) == len(self.choices) and (hopeless := impossible.all(0).cpu().numpy()).any():
                raise _never_true(corpus, int(rows[hopeless].min()), evaluators is self.validators)
            values = values.masked_fill(impossible, -_IMPOSSIBLE)
        if self.training.loss:
            return torch.stack([self.training.loss(own, rows).mean() for own in values])
        task = self.problem.task
        if callable(task.combine) and not likelihood.any():
            return torch.stack([task.total(list(own)) for own in values]) * (1 if task.goal == "min" else -1)
        return torch.where(likelihood | (task.goal == "max"), -values, values).mean(dim=1)

    def _validate(self) -> np.ndarray:
        self._set_mode(train=False)
        length = len(self.validators[0].corpus)
        pieces = np.array_split(np.arange(length), math.ceil(length / (2 * self.training.batch_size)))
        with torch.no_grad():
            sums = [self._losses(self.validators, rows, None).cpu().numpy() * len(rows) for rows in pieces]
        return np.sum(sums, axis=0) / length

    def _keep(self, scores: np.ndarray) -> int:
        place = int(scores.argmin())
        self.alive = [self.alive[place]]
        for network in self.networks:
            network.alive = self.alive
        return place

    def _set_mode(self, train: bool) -> None:
        for network in self.networks:
            network.copies.train(train)

    def _filling(self, head: int) -> Filling:
        trained = (network.trained(head).filling() for network in self.networks)
        return {**self.choices[head // self.starts], **{name: f for filling in trained for name, f in filling.items()}}


def _choices(problem: Problem, discrete: Families) -> list[Filling]:
    choices = list(itertools.islice(combinations(problem.algebra, discrete), MAX_CHOICES + 1))
    names = ", ".join(hole.name for _, holes in discrete for hole in holes)
    if len(choices) > MAX_CHOICES:
        raise LimitError(f"beside a network, {names} may have at most {MAX_CHOICES} candidates in all")
    if not choices:
        raise Unsatisfiable(f"there is no candidate for {names}")
    return choices


def _never_true(corpus: Corpus, row: int, in_validation: bool) -> InputError:
    example = corpus[row]
    small = [f"{v} = {brief(value)}" for v, value in example.pin.items() if getattr(value, "size", 1) in range(17)]
    return InputError(
        f"{'validation ' * in_validation}example {row}: whatever the networks return, "
        f"the operators of {example.term!r} cannot give the result that it asks for ({', '.join(small[-3:])})"
    )
