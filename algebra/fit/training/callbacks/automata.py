"""Starting a table under a fold, and the classifier that feeds it, from the best that a quick search finds."""

from __future__ import annotations

import itertools
import math
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from algebra.fit.training.automata.merging import Machine, best_machine
from algebra.fit.training.automata.recognition import FoldedTable, Tabular
from algebra.fit.training.automata.sample import Sample
from algebra.fit.training.automata.search import Candidate, principal_components, rounds
from algebra.fit.training.callback import Callback
from algebra.fit.training.modules import hooked
from algebra.fit.training.starts import Starts
from algebra.fit.training.trainer import Trainer
from algebra.syntax.symbols import Symbol

_SEARCHES_AT = (0.0, 0.25, 0.5)  # of training; the later ones have the features that the network has learned by then
_GOOD_ENOUGH = 0.02  # of the errors that the best constant answer makes
_STEPS_FOR_A_ROUND, _MOST_ROUNDS = 100, 12  # a short fit gets a short search
_PATIENCE, _PROGRESS = 6, 0.02  # rounds that do not lower the cost by this share, if nothing has been found
_TAUGHT_STEPS, _TAUGHT_SHARE = 100, 0.2  # the lesser counts
_LEAST_DOUBT = 0.01  # the probability that an entry leaves to other results, so that training can still change it
_INSTANCES_AT_ONCE, _WIDEST = 128, 512


class Lesson(TypedDict):
    """Until a step, the tables are held at these probabilities, and the classifier is taught these symbols."""

    until: int
    tables: list[np.ndarray]
    symbols: Tensor  # [instances, symbols]


class Automata(Callback):
    """`notes["automaton"]` has the states and the errors of the last start that was taken, and the rounds searched."""

    def __init__(self, folded: FoldedTable) -> None:
        self.folded, self.holes, self.searches = folded, folded.holes, 0
        self.lesson: Lesson | None = None

    def prepare(self, trainer: Trainer) -> None:
        self.sample = Sample(trainer.problem, self.folded, trainer.loss.filling(0))
        self.words, trainer.bucketed = self.sample.words, True  # each length has a plan of its own to run
        self.networks: dict[Symbol, Starts] = {hole: n for n in trainer.loss.networks for hole in n.holes}
        self.constant_errors = max(1, len(self.words) - int(self.words.wanted.sum(axis=0).max()))

    def before_step(self, trainer: Trainer) -> None:
        if self.lesson and trainer.step >= self.lesson["until"]:
            self.lesson = None
        if self.searches < (due := sum(trainer.done >= share for share in _SEARCHES_AT)):
            self._search(trainer)
            if not trainer.processes.any(trainer.problem.budget.spent):  # or else a resumed fit searches again
                self.searches = due
        if self.lesson:
            for hole, probabilities in zip(self.holes.tables, self.lesson["tables"], strict=True):
                family = trainer.problem.algebra.holes[hole.name]
                assert isinstance(family, Tabular)
                for module in self.networks[hole].copies:
                    family.start_at(module, probabilities)

    def penalty(self, trainer: Trainer) -> Tensor | None:
        """The cross-entropy between the symbols of the lesson and those of each living start."""
        if not self.lesson:
            return None
        rng = np.random.default_rng([trainer.problem.seed, trainer.step, trainer.processes.rank, 3])
        numbers = np.sort(rng.integers(self.sample.size, size=_INSTANCES_AT_ONCE))
        logits = self._logits(numbers).unflatten(0, (-1, len(numbers)))
        wanted = self.lesson["symbols"][numbers].to(logits)
        return -(wanted * logits.log_softmax(2)).sum(2).mean() / trainer.processes.size

    def state_dict(self) -> dict[str, object]:
        return {"searches": self.searches, "lesson": self.lesson}

    def _search(self, trainer: Trainer) -> None:
        """If the leading start makes many errors, look for a better one."""
        start = trainer.leader if trainer.step else trainer.loss.alive[-1]  # that one reads standardised inputs
        embeddings, symbols = self._read(trainer, start)
        present = best_machine(self._steps(trainer, start)[None], self.words, symbols)
        if trainer.step and present.errors <= _GOOD_ENOUGH * self.constant_errors:
            return
        features = principal_components(embeddings)
        trainer.processes.follow_first([features])
        found, count = self._best_candidate(trainer, features)
        notes = trainer.notes.setdefault("automaton", {"rounds": 0})
        notes["rounds"] += count
        if not trainer.step or found.machine.cost < present.cost:
            notes.update(states=int(found.machine.reached.sum()), errors=found.machine.errors)
            machine, chances = self._renamed(found.machine, (features @ found.classifier.T).softmax(1), symbols)
            until = trainer.step + min(_TAUGHT_STEPS, math.ceil(_TAUGHT_SHARE * trainer.total_steps))
            self.lesson = Lesson(until=until, tables=self._softened(machine, trainer.problem.seed), symbols=chances)

    def _best_candidate(self, trainer: Trainer, features: Tensor) -> tuple[Candidate, int]:
        """The best after some rounds, and their number. The fewer errors are left, the sooner the search gives up."""
        problem, processes = trainer.problem, trainer.processes
        budget = problem.budget.at_most(problem.budget.seconds_left / 2)
        most = min(_MOST_ROUNDS, math.ceil((trainer.total_steps - trainer.step) / _STEPS_FOR_A_ROUND))
        rng, cost, improved = np.random.default_rng([problem.seed, trainer.step]), math.inf, 0
        for count, found in enumerate(itertools.islice(rounds(self.words, features, rng, budget), most), start=1):
            if found.machine.cost < (1 - _PROGRESS) * cost:
                cost, improved = found.machine.cost, count
            patience = _PATIENCE * math.sqrt(found.machine.errors / self.constant_errors)
            if processes.any(count - improved >= patience or budget.spent):
                break
        return found, count

    def _read(self, trainer: Trainer, start: int) -> tuple[Tensor, np.ndarray]:
        """For each instance, what the classifier's last linear layer gets, or else its logits; and its symbol."""
        network, seen, embeddings, symbols = self.networks[self.holes.classifier], list[Tensor](), [], []
        layers = [part for part in network.copies[network.copy_of[start]].modules() if isinstance(part, nn.Linear)]
        projection = None
        trainer.processes.follow_first(trainer.loss.buffers())
        with trainer.loss.evaluating([start]), hooked(layers, lambda layer, inputs, output: seen.extend(inputs)):
            for numbers in np.array_split(np.arange(self.sample.size), -(-self.sample.size // _INSTANCES_AT_ONCE)):
                logits = self._logits(numbers)
                embedded = next((t for t in reversed(seen) if len(t) == len(numbers)), logits).reshape(len(numbers), -1)
                embedded = embedded.to("cpu", torch.float32).nan_to_num(0, 0, 0)
                if projection is None and embedded.shape[1] > _WIDEST:
                    projection = torch.randn(embedded.shape[1], _WIDEST)
                embeddings.append(embedded if projection is None else embedded @ projection)
                symbols.append(logits.argmax(1).cpu())
                seen.clear()
        return torch.cat(embeddings), torch.cat(symbols).numpy()

    def _logits(self, numbers: np.ndarray) -> Tensor:
        hole = self.holes.classifier
        return self.networks[hole].outputs(hole, [self.sample.instances(numbers)])[hole.name]

    def _steps(self, trainer: Trainer, start: int) -> np.ndarray:
        """`[states, symbols]`: the likeliest next states of a start."""
        hole = self.holes.step
        function, (rows, columns) = trainer.loss.filling(start)[hole.name], hole.arguments
        table = [[hole.result.position(function(a, b)) for b in columns.carrier] for a in rows.carrier]
        return np.array(table).swapaxes(0, self.holes.state_at)

    def _renamed(self, machine: Machine, chances: Tensor, symbols: np.ndarray) -> tuple[Machine, Tensor]:
        """Where nothing else names the symbols, they keep the names that the network, perhaps a trained one, gives."""
        from scipy.optimize import linear_sum_assignment  # it is slow to load, and few fits need it

        words = self.words
        if len(words.labelled) or words.begins_with_symbol or not words.allowed_steps.all():
            return machine, chances
        agreement = np.eye(chances.shape[1])[symbols].T @ chances.numpy()
        order = linear_sum_assignment(agreement, maximize=True)[1]
        return machine._replace(steps=machine.steps[:, order]), chances[:, order]

    def _softened(self, machine: Machine, seed: int) -> list[np.ndarray]:
        """The probabilities of the tables. They are the more random the more errors the machine makes."""
        rng = np.random.default_rng(seed)
        doubt = np.where(machine.reached, np.clip(machine.errors / self.constant_errors, _LEAST_DOUBT, 1), 1)

        def table(positions: np.ndarray, results: int) -> np.ndarray:
            share = doubt.reshape(-1, *[1] * positions.ndim)
            return (1 - share) * np.eye(results)[positions] + share * rng.dirichlet([1] * results, positions.shape)

        steps = table(machine.steps, len(machine.steps)).swapaxes(0, self.holes.state_at)
        start = (1 - _LEAST_DOUBT) * np.eye(len(doubt))[0] + _LEAST_DOUBT / len(doubt)
        return [steps, table(machine.outputs, self.words.wanted.shape[1]), start][: len(self.holes.tables)]
