"""The verdict on an operator that was found beside a network: the best of several wrong ones is still wrong."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterator

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.fit.comparisons import Comparison, comparisons
from algebra.fit.labels import direct_shapes, discrete_holes, hole_of
from algebra.fit.training.callback import Callback
from algebra.fit.training.free_table import Observations, held_out_log_probs, likeliest_shares
from algebra.fit.training.likelihoods import POWERS, calibrate, tempered
from algebra.fit.training.logits import read_logits
from algebra.fit.training.trainer import Trainer
from algebra.fit.verdicts import CLEAR, SUGGESTIVE, Verdict

_EXAMPLES = 1000
_FEWEST = 30  # examples, for a verdict and for a free table
_MOST_ENTRIES = 1 << 18  # of a free table: its rows times its outcomes
_MOST_RIVALS = 16


class Judging(Callback):
    """Ends a fit that has a discrete family beside a classifier with `notes["verdict"]`, and with its doubts.

    A free table gains only on the examples that the operator leaves unexplained, and k of those give it a lead of at
    most the square root of k standard errors. So where they are too few to refute the operator, no table is fitted.
    """

    def __init__(self, validation: Corpus | None) -> None:
        self.validation = validation

    def finish(self, trainer: Trainer) -> None:
        problem, self.loss, self.start = trainer.problem, trainer.loss, trainer.leader
        discrete = discrete_holes(problem.algebra)
        if not discrete or not trainer.notes["finished"] or not self.loss.on_examples.is_likelihood.all():
            return
        self.instance = trainer.instance
        rows, holds = self._sample(problem.corpus)
        if len(rows) < _FEWEST:
            return
        verdict = None if self.validation is None else self._verdict(self.validation, *self._sample(self.validation))
        if verdict is None:
            verdict = self._verdict(problem.corpus, rows, holds)
        else:
            verdict = dataclasses.replace(verdict, held_out=True, lead_in_training=self._lead_in_training(rows, holds))
        if verdict:
            trainer.notes["verdict"] = dict(vars(verdict))
            trainer.doubts += verdict.doubts(", ".join(discrete))

    def _sample(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """Some examples that label no instance directly, and whether each meets the goal."""
        task = self.loss.problem.task
        rows = np.flatnonzero(~direct_shapes(task.algebra, corpus)[corpus.shape_of])
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_EXAMPLES])
        if not len(rows):
            return rows, np.zeros(0, bool)
        return rows, to_numpy(Evaluator(task, self.instance, corpus).run(rows).values) == (task.goal == "max")

    def _lead_in_training(self, rows: np.ndarray, holds: np.ndarray) -> float | None:
        if np.count_nonzero(~holds) <= CLEAR**2:
            return None
        verdict = self._verdict(self.loss.problem.corpus, rows, holds, with_rivals=False)
        return None if verdict is None or verdict.free_table is None else verdict.lead(verdict.free_table)

    def _verdict(self, corpus: Corpus, rows: np.ndarray, holds: np.ndarray, with_rivals: bool = True) -> Verdict | None:
        loss = self.loss
        if len(rows) < _FEWEST or not loss.on_corpus(corpus, "example").is_likelihood.all():
            return None
        blind, *powers = tempered(loss, corpus, rows, self.start, (0.0, *POWERS))
        luck = np.full(len(rows), max(np.logaddexp.reduce(blind) - math.log(len(rows)), -700))
        operator, chance = calibrate(np.array(powers), luck).log_probs, np.logaddexp(blind, luck - 7)
        rivals = {
            name: calibrate(tempered(loss, corpus, rows, self.start, candidate=number), luck).log_probs.tolist()
            for name, number in (self._rivals() if with_rivals else ())
        }
        free, has_table = operator.copy(), False
        for comparison in comparisons(loss.problem.task, corpus, rows):
            places, numbers = np.searchsorted(rows, comparison.rows), dict[Hashable, int]()
            if len(places) < _FEWEST:
                continue
            results = comparison.table(self.instance, numbers).ravel() if comparison.has_table else None
            outcomes = comparison.outcomes(numbers)
            if len(numbers) <= len(places) / 4:
                by_shares = np.log((outcomes @ likeliest_shares(outcomes)).clip(1e-30))
                chance[places] = max(chance[places], by_shares, key=np.sum)
            if results is None or results.min() < 0 or len(results) * len(numbers) > _MOST_ENTRIES:
                continue
            if np.count_nonzero(~holds) <= SUGGESTIVE**2:
                has_table = True
            elif not loss.problem.budget.spent:
                seen, has_table = self._observations(corpus, comparison, outcomes), True
                operator[places] = max(operator[places], held_out_log_probs(seen, results, free=False), key=np.sum)
                # On a few held-out examples, a symmetric table can win by mending the network's own mistakes.
                is_training = corpus is loss.problem.corpus
                free[places] = held_out_log_probs(seen, results, free=True, symmetric=is_training)
        tabled = free.tolist() if has_table else None
        return Verdict(float(holds.mean()), operator.tolist(), chance.tolist(), tabled, rivals)

    def _rivals(self) -> Iterator[tuple[str, int]]:
        """The description and the number of each other candidate, if they are few."""
        loss = self.loss
        for number, filling in enumerate(loss.candidates if len(loss.candidates) <= _MOST_RIVALS else ()):
            if number != loss.candidate_of(self.start) and not loss.problem.budget.spent:
                listed = [(kind, holes) for kind, holes in loss.problem.algebra.families() if holes[0].name in filling]
                names = [kind.describe({hole.name: filling[hole.name] for hole in holes}) for kind, holes in listed]
                yield ", ".join(names), number

    def _observations(self, corpus: Corpus, comparison: Comparison, outcomes: np.ndarray) -> Observations:
        evaluator = self.loss.on_corpus(corpus, "example").evaluators[self.loss.candidate_of(self.start)]
        size, pieces = self.loss.problem.training.batch_size, []
        with self.loss.evaluating([self.start]):
            for shape, rows in comparison.parts:
                for some in np.array_split(rows, math.ceil(len(rows) / size)):
                    pieces.append(read_logits(evaluator, shape, comparison.predictions, some))
        logits = [np.concatenate([to_numpy(piece[0]) for piece in column]) for column in zip(*pieces, strict=True)]
        return Observations(logits, list(map(hole_of, comparison.predictions)), outcomes)
