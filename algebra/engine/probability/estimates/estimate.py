"""What the estimating methods share: the way from logits to arrays and back, and the most probable assignments."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from algebra.arrays.columns import Column, item, to_numpy
from algebra.engine.probability.answers import random_seed
from algebra.engine.probability.estimates.condition import Condition
from algebra.engine.probability.estimates.repeats import FIRSTS, Repeats
from algebra.engine.probability.estimates.search import best_assignments
from algebra.engine.probability.estimates.variables import Variables
from algebra.engine.probability.inference import Inference, Known, Query, Readings, Uncertainty
from algebra.engine.probability.limits import check_draws
from algebra.errors import LimitError, brief
from algebra.syntax.rules import predicates_in
from algebra.syntax.terms import Term
from algebra.typing import BoolArray, FloatArray, IntArray, JsonObject

if TYPE_CHECKING:
    import torch


class Found(NamedTuple):
    """An estimate for each example."""

    log_prob: FloatArray  # [B]; minus infinity only where it is proved
    error: FloatArray  # [B], on the scale of probabilities
    marginals: FloatArray  # [B, variables, values]; NaN where nothing that meets the condition was found


class Rough(NamedTuple):
    """A quick estimate for each example."""

    log_prob: FloatArray  # [B]
    error: FloatArray  # [B]
    is_met: BoolArray  # [B]; false where no assignment that was tried meets the condition
    gradient: FloatArray  # [B, variables, values]


class Estimate(Inference):
    """A method with two levels of effort: a quick one for steps of training, and a careful one for answers.

    Attributes:
        log: If it is a list, each quick estimate adds its `error` and `is_met` to it.
    """

    exact = False
    error_kind: Literal["bound", "standard error"]

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        check_draws(len(query.draws))
        self.variables = Variables(query.inputs)
        self.condition = Condition(query, self.variables)
        self.known = self.condition.known
        self.notes = list(query.translation.notes)
        self.log: list[np.ndarray] | None = None

    @staticmethod
    def can_call(query: Query) -> bool:
        """Whether calling operators on the draws gives the term's value. That of a predicate needs its rules."""
        return not predicates_in(query.term)

    def with_repeats(self, known: Known, leaders: IntArray) -> Known:
        """The known columns of examples that repeat instances. Every question then takes tied draws as one variable.

        `leaders [rows, draws]` has the first draw of its instance for each tied draw, and -1 for any other.
        """
        (rows, draws), first = np.nonzero(leaders >= 0), self.variables.first
        firsts = np.tile(np.arange(len(self.variables)), (len(leaders), 1))
        firsts[rows, first[draws]] = first[leaders[rows, draws]]
        return {**known, FIRSTS: firsts}

    def honours_repeats(self, known: Known) -> bool:
        """Whether none of these examples repeats more instances than the method can afford to merge."""
        return True

    @abstractmethod
    def quick(self, log_priors: FloatArray, known: Known, seed: int | None) -> Rough:
        """With no seed no gradient is wanted, and the same logits always give the same answer."""

    @abstractmethod
    def careful(self, log_priors: FloatArray, known: Known) -> Found:
        """The same arguments always give the same answer."""

    @abstractmethod
    def drawn(self, log_priors: FloatArray, known: Known, row: int, count: int, seed: int) -> np.ndarray | None:
        """`count` assignments of one example that meet the condition, or None if none is found."""

    def log_prob(self, logits: torch.Tensor, known: Known) -> torch.Tensor:
        from algebra.engine.probability.gradients import differentiable

        return differentiable(functools.partial(self._rowwise, list(known)), logits, list(known.values()))

    def _rowwise(
        self, terms: Sequence[Term], logits: FloatArray, columns: Sequence[Column], differentiate: bool
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        known = {term: to_numpy(column) for term, column in zip(terms, columns, strict=True)}
        log_priors, gradient = self._log_priors(logits, known), np.zeros((len(logits), 0))
        if differentiate or self.query.training:
            result, error, is_met, padded = self.quick(log_priors, known, random_seed(None) if differentiate else None)
            if self.log is not None:
                self.log.append(np.array([error, is_met]))
            gradient = self.variables.flat(padded) if differentiate else gradient
        else:
            result = self.careful(log_priors, known).log_prob
        result[~_has_values(log_priors)] = -np.inf
        self.watch()
        return result.astype(logits.dtype), gradient.astype(logits.dtype), bool(np.isfinite(result).all())

    def uncertainty(self, logits: torch.Tensor, known: Known) -> Uncertainty:
        found = self.careful(self._log_priors(logits, known), known)
        self.watch()
        return Uncertainty(self.error_kind, found.error)

    def marginals(self, logits: torch.Tensor, known: Known) -> np.ndarray:
        log_priors = self._log_priors(logits, known)
        found = self.careful(log_priors, known)
        found.marginals[~_has_values(log_priors)] = np.nan
        for row in np.flatnonzero(np.isnan(found.marginals).any(axis=(1, 2)) & (found.log_prob > -np.inf)).tolist():
            if len(best := self._best(log_priors, known, row, 1)[0]):
                found.marginals[row] = np.eye(log_priors.shape[2])[best[0]]
        self.watch()
        return self.variables.flat(Repeats.of(known).copied(found.marginals))

    def most_probable(self, logits: torch.Tensor, known: Known, k: int) -> Readings:
        log_priors, rows = self._log_priors(logits, known), len(logits)
        result = Readings(
            np.full((rows, k, len(self.query.draws)), -1), np.full((rows, k), -np.inf), np.ones(rows, bool)
        )
        for row in range(rows):
            assignments, result.proved[row] = self._best(log_priors, known, row, k)
            if found := len(assignments):
                read, positions = self._of_draws(assignments, row, known)
                scores = log_priors[row, read, np.take_along_axis(assignments, read, axis=1)].sum(axis=1)
                order = np.argsort(-scores, kind="stable")
                result.positions[row, :found], result.log_probs[row, :found] = positions[order], scores[order]
        self.watch()
        return result

    def sample(self, logits: torch.Tensor, known: Known, count: int, seed: int) -> np.ndarray:
        log_priors, random = self._log_priors(logits, known), np.random.default_rng(seed)
        positions = np.full((count, len(logits), len(self.query.draws)), -1)
        for row in np.flatnonzero(_has_values(log_priors)).tolist():
            assignments = self.drawn(log_priors, known, row, count, int(random.integers(1 << 32)))
            if assignments is None:
                assignments = self._best(log_priors, known, row, 1)[0].repeat(count, axis=0)
            if len(assignments):
                positions[:, row] = self._of_draws(assignments, row, known)[1]
        self.watch()
        return positions

    def _best(self, log_priors: FloatArray, known: Known, row: int, k: int) -> tuple[np.ndarray, bool]:
        """As `best_assignments`. Finding none is an answer only with a proof."""
        assignments, is_proved = best_assignments(self.condition, log_priors, known, row, k)
        if not len(assignments) and not is_proved:
            given = ", ".join(f"{brief(term)} = {brief(item(known[term], row))}" for term in self.condition.known[:3])
            raise LimitError(
                f"the search found no assignment that satisfies {brief(self.query.term)}{given and ' where '}{given}, "
                "though there may be one; write the condition as smaller parts joined by &"
            )
        return assignments, is_proved

    def _of_draws(self, assignments: IntArray, row: int, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """For each draw, the variable that it reads and that variable's position."""
        rows = np.full(len(assignments), row)
        read = self.condition.read(assignments, rows, known)
        return read, np.take_along_axis(Repeats.of(known, rows).copied(assignments).astype(np.int64), read, axis=1)

    def _log_priors(self, logits: torch.Tensor | np.ndarray, known: Known) -> np.ndarray:
        flat = logits if isinstance(logits, np.ndarray) else to_numpy(logits.flatten(1))
        return Repeats.of(known).merged(self.variables.log_priors(flat))

    def note(self) -> JsonObject:
        """Its entry in a result's notes, with the quality of the estimates in `log` if there are any."""
        entry: JsonObject = {"term": brief(self.query.term), "method": self.method, "error_kind": self.error_kind}
        if self.log:
            errors, is_met = np.hstack(self.log)
            entry |= {"mean_error": float(errors.mean()), "never_met": float(1 - is_met.mean())}
        return entry

    def __repr__(self) -> str:
        heading = f"Estimate of {self.query.term!r}\n  method: {self.method}, with a {self.error_kind}"
        return "\n".join([heading, *(f"  {note}" for note in dict.fromkeys(self.notes))])


def _has_values(log_priors: FloatArray) -> np.ndarray:
    """Whether each example leaves every variable some value."""
    return (log_priors.max(axis=2) > -np.inf).all(axis=1)
