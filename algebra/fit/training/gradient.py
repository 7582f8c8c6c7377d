"""The gradient learner: one run over minibatches, which can be stopped and resumed, and shared among processes."""

from __future__ import annotations

import cmath
import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.engine.corpus import Corpus
from algebra.errors import InputError
from algebra.families.neural.family import Neural
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.incumbent import Families
from algebra.fit.options import anchors_among, grouped_minibatches, labelled_directly, minibatches
from algebra.fit.problem import Problem, Solution
from algebra.fit.training.lineup import Lineup
from algebra.fit.training.naming import Naming
from algebra.fit.training.optimiser import AdamW
from algebra.fit.training.splits import Pair, Splits
from algebra.runtime.devices import usable_device
from algebra.runtime.distributed import Team
from algebra.runtime.progress import progress_bar
from algebra.semantics.families import Stored

_SELECT_AT = 0.4  # of training; from then on only the best head goes on, and has the trunk to itself
_TRIAL = 0.1  # of training, for which a head's splits go on beside it
_TRIALS, _FAILURES = 4, 2  # at most
_SHORTEST_TRIAL = 10  # steps
_SPLIT_BATCHES = 4  # on which the labels are counted
_SMOOTH_UNTIL = 0.5
_WITHHELD_UNTIL = 0.75  # the later the anchors are read, the fewer are misread
_MISREAD = 0.25  # what misreading the withheld anchors costs a head; it decides only among heads that are alike
_VALIDATIONS = 15
_STRAIN_EVERY = 8  # steps
_OWN_GENERATORS = ("cuda", "mps", "xpu")


def descend(problem: Problem, families: Families, validation: Corpus | None) -> Solution:
    """Train, and leave torch's random state as it was."""
    team, named = Team(problem.training.parallel), problem.training.device
    device = _accelerator_of(families) if named is None else usable_device(team.device(named))
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())), torch.enable_grad():
        torch.manual_seed(problem.seed)
        rng = np.random.default_rng(problem.seed)
        return _Run(problem, Lineup(problem, families, validation, device, rng), team, rng).train()


def _accelerator_of(families: Families) -> torch.device | None:
    """A module that is on one takes the others along, since their outputs meet."""
    modules = [family.module for family, _ in families if isinstance(family, Neural)]
    return next((p.device for module in modules for p in module.parameters() if p.device.type != "cpu"), None)


@dataclass
class _State:
    """With the weights and the optimiser's moments, all that a run needs to go on."""

    recent: list[float]  # a moving average of each living head's loss
    step: int = 0
    strain: list[list[float]] = field(default_factory=list)  # from time to time, each head's loss on the anchors
    shuffled_by: Any = None  # the generator's state before this epoch was drawn
    seen: list[float] = field(default_factory=list)  # the losses of this epoch
    history: list[dict[str, Any]] = field(default_factory=list)
    best_loss: float = math.inf  # on the validation examples
    best_head: int = 0
    certainty: float | None = None  # that the withheld anchors chose the right relabelling
    pairs: list[Pair] = field(default_factory=list)  # of the splits that are on trial
    trials: int = 0
    failures: int = 0


class _Run:
    def __init__(self, problem: Problem, lineup: Lineup, team: Team, rng: np.random.Generator) -> None:
        self.problem, self.training, self.lineup, self.team, self.rng = problem, problem.training, lineup, team, rng
        self.parameters = [parameter for network in lineup.networks for parameter in network.parameters()]
        if not self.parameters:
            raise InputError("no module has a parameter to train; give a fixed network to `define` instead")
        self.optimizer = AdamW(self.parameters, self.training.weight_decay)
        self.epochs, self.steps = self.training.schedule(len(problem.corpus))
        self.smooth = self.training.smooth or (1.0 if lineup.loss.is_likelihood.all() else None)
        self.anchored = labelled_directly(problem.algebra, problem.corpus)
        self.naming = Naming(problem, lineup, anchors_among(self.anchored, self.steps))
        self.splits = Splits(lineup, team)
        self.state = _State([0.0] * len(lineup.alive))
        self.best_weights: dict[str, torch.Tensor] = {}
        self.checkpoints = Checkpoints(problem)
        if team.size > 1:
            team.check_same(self.checkpoints.identity)
            team.follow_first([*lineup.weights.parameters(), *lineup.weights.buffers()])
        stored = self.checkpoints.read() if team.rank == 0 or self.training.resume else None
        if team.rank:  # the file is the first process's to write and to remove
            self.checkpoints.leave_to_another_process()
        if team.size > 1:
            team.check_same({"checkpoint, which each must be able to read": stored and stored[0]["state"]["step"]})
        self.batches: list[np.ndarray] = []
        if stored:
            self._restore(stored)

    def train(self) -> Solution:
        state, lineup, total = self.state, self.lineup, self.epochs * self.steps
        stop, writes = False, self.team.rank == 0
        with progress_bar("training", total - state.step, self.problem.progress and writes) as advance:
            while state.step < total and not stop:
                if not state.step % self.steps:
                    state.shuffled_by, self.batches = self.rng.bit_generator.state, self._shuffled()
                if state.step / total >= _SELECT_AT + state.trials * _TRIAL and len(lineup.alive) > 1:
                    self._select()
                if len(lineup.alive) > 1 and not state.trials and not (state.step + 1) % _STRAIN_EVERY:
                    self._note_strain()
                stop = self._step(self._next_rows(), state.step / total)
                advance(f"loss {min(state.recent):.3f}")
                if not state.step % self.steps:
                    self._close_epoch(not (state.step // self.steps) % math.ceil(self.epochs / _VALIDATIONS))
                kept = state.step == total and self.training.keep_checkpoint
                if writes and (stop or kept or self.checkpoints.due) and self.checkpoints.path:
                    self.checkpoints.write(*self._stored())
        if state.step == total:
            self.checkpoints.finish()
        self._settle_names()
        if state.seen:
            self._close_epoch(validate=True)
        elif lineup.validation and "validation_loss" not in state.history[-1]:
            self._note_validation()
        head = lineup.alive[int(np.argmin(state.recent))]
        if self.best_weights:
            head = state.best_head
            lineup.weights.load_state_dict(self.best_weights)
        notes: dict[str, Any] = {"starts": lineup.starts, "finished": state.step == total}
        if state.certainty is not None:
            notes["anchor_certainty"] = state.certainty
        return Solution(lineup.filling(head), history=state.history, notes=notes)

    @property
    def _last_withheld(self) -> int:
        """The step after which the withheld anchors join the others."""
        return math.ceil(_WITHHELD_UNTIL * self.epochs * self.steps) if len(self.naming.withheld) else -1

    def _next_rows(self) -> np.ndarray:
        rows = self.batches[self.state.step % self.steps]
        if self.state.step == self._last_withheld:
            self._settle_names()
        return rows[~np.isin(rows, self.naming.withheld)] if self.state.step < self._last_withheld else rows

    def _settle_names(self) -> np.ndarray | None:
        """While anchors are withheld: rename each head's labels to suit them, and return its loss on them."""
        if self.state.step > self._last_withheld:
            return None
        self.team.follow_first(self.lineup.weights.buffers())
        losses, certainty = self.team.added(self.naming.settle()) / self.team.size
        self.team.follow_first(self.lineup.weights.buffers())
        self.state.certainty = float(certainty[np.argmin(self.state.recent)])
        return losses

    def _select(self) -> None:
        """Keep one head. If it leaves a label unused, its splits go on beside it."""
        state, lineup, rows = self.state, self.lineup, np.concatenate(self.batches[:_SPLIT_BATCHES])
        if state.pairs:
            place = self.splits.winner(state.pairs, state.recent, rows)
            lineup.keep([lineup.alive[place]])
            state.recent, state.failures = [state.recent[place]], state.failures + (place == 0)
        else:
            self._keep_best()
        helps = self.epochs * self.steps * _TRIAL >= _SHORTEST_TRIAL and not self.anchored.all()
        state.pairs = self.splits.begin(rows) if helps and state.trials < _TRIALS and state.failures < _FAILURES else []
        if state.pairs:
            state.recent, state.trials = state.recent * len(lineup.alive), state.trials + 1
            self.optimizer.forget([head for own in self.splits.groups[state.pairs[0][0]] for head in own.heads])

    def _keep_best(self) -> None:
        state, lineup = self.state, self.lineup
        if (on_anchors := self._settle_names()) is not None:
            state.strain = [(-_MISREAD * np.expm1(-on_anchors.clip(0))).tolist()]
        losses = self._validate() if lineup.validation else np.array(state.recent)
        place = int(np.argmin(losses + (np.mean(state.strain, axis=0) if state.strain else 0)))
        lineup.keep([lineup.alive[place]])
        state.recent = [state.recent[place]]
        if state.strain and state.best_head != lineup.alive[0]:  # validation alone cannot tell relabellings apart
            state.best_loss, self.best_weights = math.inf, {}

    def _note_strain(self) -> None:
        """A head that means other things by its labels learns the anchors by heart, but only after a struggle."""
        anchors, lineup = anchors_among(self.anchored, self.steps)[: self.training.batch_size], self.lineup
        if len(anchors) and self.training.together is None and not len(self.naming.withheld):
            lineup.set_mode(train=False)
            with torch.no_grad():
                losses = lineup.loss(anchors, lineup.living_choices()).cpu().double().numpy()
            self.state.strain.append((self.team.added(losses) / self.team.size).tolist())

    def _shuffled(self) -> list[np.ndarray]:
        if self.training.together is None:
            return list(minibatches(self.anchored, self.steps, self.rng))
        return grouped_minibatches(np.unique(self.training.together, return_inverse=True)[1], self.steps, self.rng)

    def _step(self, rows: np.ndarray, done: float) -> bool:
        """One update. Returns whether any process is out of time."""
        state, lineup, own = self.state, self.lineup, self.team.share(rows)
        self.team.seed(self.problem.seed, state.step)
        lineup.set_mode(train=True)
        smooth = self.smooth if done < _SMOOTH_UNTIL else None
        with self.splits.held_open(state.pairs) as uneven:
            losses = lineup.loss(own, lineup.living_choices(), smooth) if len(own) else torch.zeros(len(lineup.alive))
        if lineup.penalty:
            drawn = self.rng.integers(len(lineup.penalty.corpus), size=self.training.batch_size)
            if len(own):
                losses = losses + self.training.law_weight * lineup.penalty(drawn, lineup.living_choices())
        if len(own) < len(rows):
            losses = losses * (len(own) / len(rows))
        if not self._has_finite_gradient(sum(uneven, losses)):
            raise self._diverged(own, smooth)
        self.team.add_gradients(self.parameters)
        self.optimizer.step(self.training.rate(done))
        agreed = self.team.added(np.append(losses.detach().cpu().double().numpy(), not self.problem.seconds_left))
        state.step += 1
        recent = np.array(state.recent) + (agreed[:-1] - state.recent) * max(0.05, 1 / state.step)
        state.recent = recent.tolist()
        state.seen.append(float(agreed[recent.argmin()]))
        return bool(agreed[-1])

    def _has_finite_gradient(self, losses: torch.Tensor) -> bool:
        self.optimizer.zero_grad()
        if losses.requires_grad:  # a minibatch may hold no example that uses a network
            (losses.mean() / self.lineup.loss_unit).backward()
        gradients = [p.grad.sum() for p in self.parameters if p.grad is not None]
        return not gradients or all(map(cmath.isfinite, torch.stack(gradients).tolist()))

    def _diverged(self, rows: np.ndarray, smooth: float | None) -> InputError:
        """Names the first example whose gradient alone is not finite, if there is one."""
        lineup, rows = self.lineup, np.sort(rows)
        lineup.set_mode(train=False)
        place = f"the minibatch with examples {', '.join(map(str, rows[:5]))}, ..."
        for row in rows[:, None]:
            if not self._has_finite_gradient(lineup.loss(row, lineup.living_choices(), smooth)):
                place = f"example {row[0]}"
                break
        return InputError(
            f"training diverged on {place}: a gradient is not finite; "
            "lower learning_rate, or look for an operator with an infinite slope"
        )

    def _close_epoch(self, validate: bool) -> None:
        state, lineup = self.state, self.lineup
        self.team.follow_first(lineup.weights.buffers())
        state.history.append({"epoch": len(state.history) + 1, "loss": float(np.mean(state.seen))})
        state.seen = []
        if validate:
            self._settle_names()
        if self.training.watch:
            leader = lineup.filling(lineup.alive[int(np.argmin(state.recent))])
            state.history[-1].update(self.training.watch(self.problem.algebra.fill(leader)))
        if validate and lineup.validation:
            self._note_validation()

    def _note_validation(self) -> None:
        state, scores = self.state, self._validate()
        state.history[-1]["validation_loss"] = float(scores.min())
        if scores.min() <= state.best_loss:
            state.best_loss, state.best_head = float(scores.min()), self.lineup.alive[scores.argmin()]
            self.best_weights = {name: tensor.clone() for name, tensor in self.lineup.weights.state_dict().items()}

    def _validate(self) -> np.ndarray:
        lineup, loss = self.lineup, self.lineup.validation
        assert loss
        lineup.set_mode(train=False)
        self.team.follow_first(lineup.weights.buffers())
        length, sums = len(loss.corpus), np.zeros(len(lineup.alive))
        pieces = np.array_split(np.arange(length), math.ceil(length / (2 * self.training.batch_size)))
        with torch.no_grad():
            for rows in pieces[self.team.rank :: self.team.size]:
                sums += loss(rows, lineup.living_choices()).cpu().double().numpy() * len(rows)
        return self.team.added(sums) / length

    def _stored(self) -> Stored:
        tensors = {f"weights/{name}": tensor for name, tensor in self.lineup.weights.state_dict().items()}
        tensors.update({f"best/{name}": tensor for name, tensor in self.best_weights.items()})
        tensors.update({f"moments/{name}": tensor for name, tensor in self.optimizer.moments.items()})
        tensors["random/cpu"] = torch.get_rng_state()
        if (device := self.parameters[0].device).type in _OWN_GENERATORS:
            tensors[f"random/{device.type}"] = getattr(torch, device.type).get_rng_state(device)
        content = {"state": dataclasses.asdict(self.state), "alive": self.lineup.alive}
        return {**content, "rng": self.rng.bit_generator.state}, {name: to_numpy(t) for name, t in tensors.items()}

    def _restore(self, stored: Stored) -> None:
        content, arrays = stored

        def under(prefix: str) -> dict[str, torch.Tensor]:
            return {name.removeprefix(prefix): torch.tensor(a) for name, a in arrays.items() if name.startswith(prefix)}

        try:
            self.lineup.weights.load_state_dict(under("weights/"))
            self.optimizer.restore(under("moments/"))
        except (RuntimeError, KeyError):
            raise InputError(f"cannot resume from {self.checkpoints.path}: that fit had other modules") from None
        self.state, self.best_weights, random = _State(**content["state"]), under("best/"), under("random/")
        self.lineup.keep(content["alive"])
        self.rng.bit_generator.state = self.state.shuffled_by
        self.batches = self._shuffled()
        self.rng.bit_generator.state = content["rng"]
        torch.set_rng_state(random["cpu"])
        if (device := self.parameters[0].device).type in _OWN_GENERATORS and device.type in random:
            getattr(torch, device.type).set_rng_state(random[device.type], device)
