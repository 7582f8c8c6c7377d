"""Rows that share one plan, with the logits that the classifiers give them. Questions are answered part by part."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import Column, as_column, boxed, join, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.corpus import Shape, groups
from algebra.engine.draws import Draws, is_draw
from algebra.engine.frame import Frame
from algebra.engine.mixed import Rows
from algebra.engine.pins import Indexed
from algebra.engine.probability.answers import merge_equal
from algebra.engine.probability.estimates.estimate import Estimate
from algebra.engine.probability.estimates.repeating import Repeating
from algebra.engine.probability.estimates.sampling import Sampled
from algebra.engine.probability.estimates.variables import normalised
from algebra.engine.probability.inference import Inference, Known, Query
from algebra.engine.quantifying import by_counts, quantifies_over, written_out
from algebra.engine.question_methods import Methods
from algebra.engine.ties import Ties
from algebra.errors import InputError, SortError
from algebra.syntax.connectives import equal
from algebra.syntax.rules import predicate_of
from algebra.syntax.sequences import elements_of
from algebra.syntax.sorts import ANY, Seq
from algebra.syntax.symbols import BuiltIn
from algebra.syntax.terms import Quantified, Term, Var
from algebra.typing import FloatArray, IntArray, Value

pair = BuiltIn("tuple", (ANY, ANY), ANY)  # keeps a term and a condition together while they are unrolled
_SAMPLES = 1024  # for a distribution given a condition that has no plan
_LISTABLE = 1 << 16  # assignments of the draws; with no more than these, every term has an exact plan


class Beliefs:
    """Some rows of a batch whose shape is `pair(term, given)`, with no quantifier over a draw.

    All rows repeat instances at the same places: `firsts` has, for each draw, the first one of its instance.

    Attributes:
        rows: Their numbers in the corpus.
        draws: The classifiers' results in the term or in the condition, one for each distinct instance.
        logits: Theirs, `[rows, W]`.
    """

    _has_sampled = False  # whether some probability of these rows has been estimated by sampling

    def __init__(self, batch: Batch, shape: Shape, methods: Methods, firsts: IntArray | None = None) -> None:
        self.rows, self._methods = batch.rows, methods
        self.term, self.given = shape.term.args
        self._frame = Frame(batch, shape)
        self._cells, self._places = self._frame.cells(()), np.arange(len(batch.rows))
        self._all_draws, self._firsts = _draws_of(batch, shape), firsts
        self._same = {} if firsts is None else _copies(self._all_draws, firsts)
        self.draws = [draw for draw in self._all_draws if draw not in self._same]
        self._layout = Draws(self.draws)
        self._widths = [self._layout.width(number) for number in range(len(self.draws))]
        self.logits = torch.zeros(len(self.rows), 0)
        if self.draws:
            self.logits = self._layout.logits(self._frame, self._cells, self._places)
        self._check_logits()

    @classmethod
    def of(cls, batch: Batch, shape: Shape, methods: Methods) -> Iterator[Beliefs]:
        """Rows of one shape, by numbers of objects and by where an instance occurs twice."""
        for plain in _written_out(batch, shape):
            for alike, whole, firsts in _by_repeats(*plain):
                yield cls(alike, whole, methods, firsts)

    def _check_logits(self) -> None:
        if len(invalid := self.rows[to_numpy(~(self.logits < torch.inf).all(dim=1))]):
            raise InputError(f"row {invalid[0]}: a classifier gives NaN or an infinity for it")

    def inference(self, term: Term, *, outcomes: bool = False, extra: Known | None = None) -> tuple[Inference, Known]:
        """The method for a term over the draws, and the columns that it reads. `extra` has those of new variables."""

        def column_of(known: Term) -> np.ndarray:
            if extra and known in extra:
                return to_numpy(extra[known])
            return to_numpy(self._frame.at(known, self._cells).gather())

        def prepared(term: Term, draws: list[Term]) -> tuple[Inference, Known]:
            query = Query(self._frame.batch.algebra, term, draws, lambda t: distinct(column_of(t))[0], outcomes)
            return self._methods.prepared(query, column_of)

        if self._firsts is None:
            return prepared(term, self.draws)
        if self._methods.method != "exact" and math.prod(self._widths) > _LISTABLE:
            shared, known = prepared(term, self._all_draws)
            if isinstance(shared, Estimate) and (repeating := Repeating(shared, self._firsts)).is_affordable():
                return repeating, known
        return prepared(term.substitute(self._same), self.draws)

    def log_prob(self, condition: Term, extra: Known | None = None) -> np.ndarray:
        if not self._is_random(condition):
            any_labels, places = np.zeros((len(self.rows), len(self.draws)), np.int64), np.arange(len(self.rows))
            return np.where(to_numpy(self.values_of(condition, any_labels, places)), 0.0, -np.inf)
        inference, known = self.inference(condition, extra=extra)
        self._has_sampled |= inference.method == Sampled.method
        return to_numpy(inference.log_prob(self.logits, known))

    def log_prob_given(self, term: Term, evidence: FloatArray) -> FloatArray:
        """The log-probability of a Boolean term given the condition, whose own is `evidence`."""
        ratio = self.log_prob(term & self.given) - evidence
        if not (self._has_sampled and self._is_random(self.given) and self._is_random(term)):
            return ratio
        share = self._sampled(term).astype(bool).reshape(-1, _SAMPLES).mean(axis=1)
        return np.where(share > 0, np.log(share.clip(1 / _SAMPLES)), np.minimum(ratio, -np.log(2 * _SAMPLES)))

    def _sampled(self, term: Term) -> np.ndarray:
        """`[rows * samples]`: values of a term given the condition.

        A ratio of two sampled probabilities would be mostly noise where the condition is unlikely.
        """
        inference, known = self.inference(self.given)
        found = []
        for row in range(len(self.rows)):
            columns = {part: column[row : row + 1] for part, column in known.items()}
            drawn = inference.sample(self.logits[row : row + 1], columns, _SAMPLES, 0)[:, 0]
            positions, alike = np.unique(drawn, axis=0, return_inverse=True)
            values = to_numpy(self.values_of(term, positions, np.full(len(positions), row)))
            found.append((values if values.ndim == 1 else boxed(values.tolist()))[alike.ravel()])
        return to_numpy(join(found))

    def distribution(self, term: Term) -> tuple[list[Value], FloatArray]:
        """Values that a term may have, and their probabilities given the condition, which must be possible."""
        independent = not (self._is_random(self.given) and self._is_random(term))
        values = as_column(term.sort.values or ())
        if independent or not term.sort.finite:
            inference, known = self.inference(term, outcomes=True)
            alone = inference.log_prob(self.logits, known) if independent else None  # an estimate finds its outcomes so
            assert inference.outcomes is not None or not inference.exact
            values = as_column([]) if inference.outcomes is None else inference.outcomes
            if independent:
                assert alone is not None
                return values.tolist(), np.exp(to_numpy(alone))
            self._has_sampled |= not inference.exact
        if not self._has_sampled:
            merged = as_column(merge_equal(values)[0])
            joint = np.array(self._log_prob_of_values(term, merged)).T
            if not self._has_sampled:
                return merged.tolist(), np.exp(normalised(joint))
        values, codes = distinct(self._sampled(term))
        counts = np.zeros((len(self.rows), len(values)))
        np.add.at(counts, (np.arange(len(self.rows)).repeat(_SAMPLES), codes), 1)
        return values.tolist(), counts / _SAMPLES

    def _log_prob_of_values(self, term: Term, values: Column) -> list[np.ndarray]:
        """For each value, the log-probability that the term has it and the condition holds."""
        asked = Var("asked value", term.sort)
        joint = self.given & equal(term, asked)
        return [self.log_prob(joint, {asked: values[np.full(len(self.rows), n)]}) for n in range(len(values))]

    def marginals(self) -> FloatArray:
        """`[rows, *lengths, values]` for a term of a finite sort, or for sequences of such."""
        of_draws = self.marginals_of_draws(self.given)

        def of(term: Term) -> np.ndarray:
            if (elements := elements_of(term)) is not None:
                return np.stack(list(map(of, elements)), axis=1) if elements else np.zeros((len(self.rows), 0, 0))
            if isinstance(term.sort, Seq) or not term.sort.finite:
                raise SortError(f"marginals need a finite sort, but {term!r} has sort {term.sort}; use `distribution`")
            if (draw := self._same.get(term, term)) in of_draws:
                return of_draws[draw]
            values, probabilities = self.distribution(term)
            result = np.zeros((len(self.rows), len(term.sort.carrier)))
            np.add.at(result.T, list(map(term.sort.position, values)), probabilities.T)
            return result

        return of(self.term)

    def marginals_of_draws(self, condition: Term) -> dict[Term, np.ndarray]:
        inference, known = self.inference(condition)
        bounds = np.cumsum(self._widths, dtype=np.int64)
        blocks = np.split(inference.marginals(self.logits, known), bounds, axis=1)
        # A draw with random arguments has a distribution for each of their tuples.
        return {
            draw: block.reshape(len(block), -1, len(draw.sort.carrier)).sum(axis=1)
            for draw, block in zip(self.draws, blocks, strict=False)
        }

    def values_of(self, term: Term, positions: np.ndarray, places: np.ndarray) -> Column:
        """A term's value in the rows at `places`, when the draws have the `positions [places, draws]`."""
        known = {draw: Indexed(as_column(draw.sort.carrier), positions[:, n]) for n, draw in enumerate(self.draws)}
        known |= {copy: known[first] for copy, first in self._same.items()}
        for subterm in term.subterms():
            is_outside = not self._frame.shape.scopes.get(subterm, True)
            if is_outside and (isinstance(subterm, Var | Quantified) or predicate_of(subterm)):
                known[subterm] = self._frame.at(subterm, self._cells).at(places)
        return Rows(self._frame, places).value(term, known).gather()

    def _is_random(self, term: Term) -> bool:
        return not set(self._all_draws).isdisjoint(term.subterms())


def _draws_of(batch: Batch, shape: Shape) -> list[Term]:
    return [term for term in shape.scopes if is_draw(batch.algebra, term)]


def _written_out(batch: Batch, shape: Shape) -> Iterator[tuple[Batch, Shape]]:
    if not quantifies_over(shape, _draws_of(batch, shape)):
        yield batch, shape
        return
    for places, counts in by_counts(batch, shape):
        yield batch.select(places), written_out(shape, counts)


def _by_repeats(batch: Batch, shape: Shape) -> Iterator[tuple[Batch, Shape, IntArray | None]]:
    """The rows by the places at which a classifier gets one instance, with the `firsts` of `Beliefs`."""
    draws, frame = _draws_of(batch, shape), Frame(batch, shape)
    layout = Draws(draws)
    leaders = Ties(layout).leaders(frame, frame.cells(()), np.arange(len(batch.rows))) if draws else None
    if leaders is None:
        yield batch, shape, None
        return
    for _, places in groups(distinct_rows(list(leaders.T + 1), len(leaders))[1]):
        firsts = np.where(leaders[places[0]] < 0, np.arange(len(draws)), leaders[places[0]])
        same = _copies(draws, firsts)
        if layout.parents or not same:  # merging a draw's arguments makes it another term
            yield batch.select(places), Shape(shape.term.substitute(same), ()), None
        else:
            yield batch.select(places), shape, firsts


def _copies(draws: list[Term], firsts: IntArray) -> dict[Term, Term]:
    """For each draw that repeats an earlier one, that one."""
    return {draw: draws[first] for draw, first in zip(draws, firsts, strict=True) if draws[first] is not draw}
