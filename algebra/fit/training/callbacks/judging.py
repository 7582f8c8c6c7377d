"""The verdict on an operator that was found beside a network: the best of several wrong ones is still wrong."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from algebra.arrays.columns import items, take, to_numpy
from algebra.arrays.keys import hashable
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.draws import Draws, call_of, is_draw
from algebra.engine.evaluator import Evaluator
from algebra.engine.frame import Frame
from algebra.errors import AlgebraError
from algebra.fit.protocols import Solver
from algebra.fit.training.free_table import Observations, blind_log_probs, held_out_log_probs
from algebra.fit.training.likelihoods import POWERS, calibrate, tempered
from algebra.fit.training.symmetries import labelled_directly
from algebra.fit.training.trainer import Callback, Trainer
from algebra.fit.verdicts import Verdict
from algebra.semantics.examples import Examples
from algebra.semantics.families import Listable
from algebra.syntax.connectives import among, equal
from algebra.syntax.terms import Apply, Term, Var

_EXAMPLES = 1000
_FEWEST = 30  # examples, for a verdict and for a free table
_MOST_TUPLES, _MOST_ENTRIES = 4096, 1 << 18  # of a free table: its rows, and those times its outcomes
_MOST_RIVALS = 16


class Judging(Callback):
    """Ends a fit that has a discrete family beside a classifier with `notes["verdict"]`, and with its doubts."""

    def __init__(self, validation: Corpus | None) -> None:
        self.validation = validation

    def finish(self, trainer: Trainer) -> None:
        problem, self.loss, self.start = trainer.problem, trainer.loss, trainer.leader
        self.discrete = [name for name, kind in problem.algebra.holes.items() if isinstance(kind, Listable | Solver)]
        if not self.discrete or not trainer.notes["finished"]:
            return
        self.instance = trainer.instance
        verdict = self._verdict(problem.corpus)
        if verdict and self.validation is not None and (held_out := self._verdict(self.validation)):
            lead = None if verdict.free_table is None else verdict.lead(verdict.free_table)
            verdict = dataclasses.replace(held_out, held_out=True, lead_in_training=lead)
        if verdict:
            trainer.notes["verdict"] = dataclasses.asdict(verdict)
            trainer.doubts += verdict.doubts(", ".join(self.discrete))

    def _verdict(self, corpus: Corpus) -> Verdict | None:
        loss, task = self.loss, self.loss.problem.task
        self.corpus, self.on_corpus = corpus, loss.on_corpus(corpus, "example")
        rows = np.flatnonzero(~labelled_directly(dataclasses.replace(loss.problem, corpus=corpus)))
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_EXAMPLES])
        if len(rows) < _FEWEST or not self.on_corpus.is_likelihood.all():
            return None
        blind, *powers = tempered(loss, self.corpus, rows, self.start, (0.0, *POWERS))
        luck = np.full(len(rows), max(np.logaddexp.reduce(blind) - math.log(len(rows)), -700))
        operator, chance = calibrate(np.array(powers), luck).log_probs, np.logaddexp(blind, luck - 7)
        rivals = {
            name: calibrate(tempered(loss, self.corpus, rows, self.start, candidate=number), luck).log_probs.tolist()
            for name, number in (self._rivals() if self.validation in (None, corpus) else ())
        }
        free, has_table = operator.copy(), False
        for places, seen, results in self._tables(rows):
            if seen.outcomes.shape[1] <= len(places) / 4:
                chance[places] = max(chance[places], blind_log_probs(seen.outcomes), key=np.sum)
            if results is not None and not loss.problem.budget.spent:
                fixed, has_table = held_out_log_probs(seen, results, free=False), True
                operator[places] = max(operator[places], fixed, key=np.sum)
                free[places] = held_out_log_probs(seen, results, free=True)
        holds = to_numpy(Evaluator(task, self.instance, self.corpus).run(rows).values) == (task.goal == "max")
        tabled = free.tolist() if has_table else None
        return Verdict(float(holds.mean()), operator.tolist(), chance.tolist(), tabled, rivals)

    def _rivals(self) -> Iterator[tuple[str, int]]:
        """The description and the number of each other candidate, if they are few."""
        loss = self.loss
        for number, filling in enumerate(loss.candidates if len(loss.candidates) <= _MOST_RIVALS else ()):
            if number != loss.candidate_of(self.start) and not loss.problem.budget.spent:
                listed = [(kind, holes) for kind, holes in loss.problem.algebra.families() if holes[0].name in filling]
                yield (
                    ", ".join(kind.describe({h.name: filling[h.name] for h in holes}) for kind, holes in listed),
                    number,
                )

    def _tables(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Observations, np.ndarray | None]]:
        """For each term that examples compare with outcomes: their places, what they show, and the term's table."""
        by_term: dict[Term, list[tuple[Shape, np.ndarray, Term]]] = defaultdict(list)
        for shape, places in self.corpus.by_shape(rows):
            if sides := self._sides(shape):
                by_term[sides[0]].append((shape, places, sides[1]))
        for term, shapes in by_term.items():
            places = np.concatenate([places for _, places, _ in shapes])
            if len(places) < _FEWEST:
                continue
            draws = self._draws(term)
            parts = [self._read(shape, rows[some], draws, observed) for shape, some, observed in shapes]
            allowed, results = [found for _, sets in parts for found in sets], self._results(term, draws)
            numbers = {value: n for n, value in enumerate(dict.fromkeys(itertools.chain(results or (), *allowed)))}
            outcomes = np.zeros((len(places), len(numbers)), bool)
            for row, values in enumerate(allowed):
                outcomes[row, [numbers[value] for value in values]] = True
            ends = np.cumsum([len(draw.sort.carrier) for draw in draws])
            logits = np.split(np.concatenate([logits for logits, _ in parts]), ends[:-1], axis=1)
            seen = Observations(logits, [_hole_of(draw) for draw in draws], outcomes)
            fits = results and len(results) * len(numbers) <= _MOST_ENTRIES
            yield places, seen, np.array([numbers[value] for value in results or ()]) if fits else None

    def _sides(self, shape: Shape) -> tuple[Term, Term] | None:
        """If the term compares a function of predicted labels alone with something observed: those two."""
        term = shape.term
        if (
            shape.searched
            or self.loss.problem.task.goal != "max"
            or getattr(term, "symbol", None) not in (equal, among)
        ):
            return None
        for computed, observed in itertools.permutations(term.args):
            draws = self._draws(computed)
            is_flat = draws and not any(self._draws(arg) for draw in draws for arg in call_of(draw)[0].args)
            if is_flat and not self._draws(observed) and (term.symbol == equal or computed is term.args[0]):  # type: ignore[attr-defined]
                return computed, observed
        return None

    def _draws(self, term: Term) -> list[Term]:
        algebra = self.on_corpus.evaluators[0].algebra
        return [part for part in term.subterms() if is_draw(algebra, part) and _hole_of(part) not in self.discrete]

    def _read(
        self, shape: Shape, rows: np.ndarray, draws: list[Term], observed: Term
    ) -> tuple[np.ndarray, list[list[object]]]:
        """The logits of the draws end to end, and the outcomes that each example allows."""
        evaluator, logits, allowed = self.on_corpus.evaluators[self.loss.candidate_of(self.start)], [], []
        with self.loss.evaluating([self.start]):
            for piece in np.array_split(rows, math.ceil(len(rows) / self.loss.problem.training.batch_size)):
                frame, kept = Frame(evaluator.batch(piece), shape), np.arange(len(piece))
                cells = frame.cells(())
                logits.append(to_numpy(Draws(draws).logits(frame, cells, kept)))
                allowed += items(to_numpy(take(frame.at(observed, cells).at(kept).gather(), kept)))
        is_set = isinstance(shape.term, Apply) and shape.term.symbol == among
        sets = (values.tolist() if isinstance(values, np.ndarray) else values for values in allowed)
        return np.concatenate(logits), [list(map(hashable, values if is_set else [values])) for values in sets]

    def _results(self, term: Term, draws: list[Term]) -> list[object] | None:
        """The term's value for each tuple of labels, unless they are too many or it reads other columns too."""
        if math.prod(len(draw.sort.carrier) for draw in draws) > _MOST_TUPLES:
            return None
        variables = [Var(f"label {number}", draw.sort) for number, draw in enumerate(draws)]
        tuples, task = itertools.product(*(draw.sort.carrier for draw in draws)), self.loss.problem.task
        try:
            plain = term.substitute(dict(zip(draws, variables, strict=True)))
            if not set(plain.variables) <= set(variables):
                return None
            columns = dict(zip(variables, map(list, zip(*tuples, strict=True)), strict=True))
            values = Evaluator(task, self.instance, Corpus(task, Examples(plain, columns))).predict()
        except AlgebraError:  # it is undefined for some labels
            return None
        return list(map(hashable, values.tolist()))


def _hole_of(draw: Term) -> str:
    call = call_of(draw)[0]
    assert isinstance(call, Apply)
    return call.symbol.name
