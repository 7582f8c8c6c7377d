"""Questions about what fitted classifiers believe of raw instances, given a condition on their labels."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from algebra.arrays.columns import Column, boxed, join, take, to_numpy
from algebra.arrays.keys import hashable
from algebra.arrays.operators import Operator
from algebra.engine.beliefs import Beliefs, pair
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.engine.probability.answers import (
    check_possible,
    joined_uncertainty,
    random_seed,
    warn_of_estimate,
    warn_unless_proved,
)
from algebra.engine.probability.inference import Uncertainty
from algebra.engine.question_methods import Methods
from algebra.engine.rule_beliefs import parts_of
from algebra.engine.sequences import as_lists
from algebra.errors import InputError, SortError, brief
from algebra.runtime.arguments import whole_number
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example, Examples
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Bool, Seq
from algebra.syntax.symbols import Symbol
from algebra.syntax.terms import Const, Term
from algebra.typing import Value

if TYPE_CHECKING:
    from torch import Tensor

_TRUE = Const(True, Bool)


class Reading(NamedTuple):
    """One way to label the instances of an example."""

    value: Value  # of the term that was asked about
    probability: float  # of this labelling, given the condition
    proved: bool  # whether its rank is proved


class Questions:
    """The questions about one term on some rows. The methods of `Result` that have the same names say what each gives.

    Args:
        objective: The task.
        algebra: A fitted instance. Its classifiers are read as distributions, not as their most probable labels.
        asked: The term with its columns. Every variable outside quantifiers is pinned.
        given: A Boolean term over the same columns that is known to hold.
        method: The method of inference, as for `Lifted`.
    """

    def __init__(
        self, objective: Objective, algebra: Algebra, asked: Example | Examples, given: Term | None, method: str
    ) -> None:
        self.term, self.given = asked.term, _TRUE if given is None else given
        _check_boolean(self.given, "`given`")
        both, term = copy.copy(asked), pair(self.term, self.given)
        object.__setattr__(both, "term", term)
        if unpinned := [variable for variable in term.variables if variable not in asked.pin]:
            raise InputError(f"a question needs a column for each variable, but {unpinned[0]} has none")
        corpus = Corpus(objective, both)
        algebra.forget()
        self._evaluator = Evaluator(objective, _believing(algebra), corpus, "dense")
        self._methods, self._rows = Methods(method), len(corpus)

    def log_prob(self) -> np.ndarray:
        _check_boolean(self.term, "the term of a probability")
        result = np.empty(self._rows)
        for part in self._parts():
            result[part.rows] = part.log_prob_given(part.term, self._evidence(part))
        return np.minimum(result, 0)

    def uncertainty(self) -> Uncertainty | None:
        _check_boolean(self.term, "the term of a probability")
        estimated = []
        for part in self._parts(with_probabilities=False):
            inference, known = part.inference(part.term)
            if not inference.exact:
                estimated.append((part.rows, inference.uncertainty(part.logits, known)))
        return joined_uncertainty(self._rows, estimated)

    def distribution(self) -> tuple[list[Value], np.ndarray]:
        found = [(part.rows, *part.distribution(part.term)) for part in self._possible_parts()]
        listed = [*(self.term.sort.values or ()), *(value for _, values, _ in found for value in values)]
        merged: dict[Hashable, Value] = {}
        for value in listed:
            merged.setdefault(hashable(value), value)
        keys = list(merged)
        if not self.term.sort.finite:
            with contextlib.suppress(TypeError):  # values with no order stay as they came
                keys = sorted(keys)  # type: ignore[type-var]
        column_of, result = {key: column for column, key in enumerate(keys)}, np.zeros((self._rows, len(keys)))
        for rows, values, probabilities in found:
            columns = np.array([column_of[hashable(value)] for value in values])
            np.add.at(result, np.ix_(rows, columns), probabilities)
        return [merged[key] for key in keys], result

    def marginals(self) -> np.ndarray:
        found = [(part.rows, part.marginals()) for part in self._possible_parts()]
        return _in_order(found)

    def readings(self, k: int) -> list[list[Reading]]:
        values, counts, probabilities, proved = self._best(k, with_probabilities=True)
        listed = iter(zip(values.tolist(), probabilities.tolist(), strict=True))
        return [
            [Reading(*next(listed), sure) for _ in range(n)] for n, sure in zip(counts, proved.tolist(), strict=True)
        ]

    def most_probable(self, k: int | None) -> np.ndarray:
        values, counts, _, proved = self._best(1 if k is None else k, with_probabilities=False)
        warn_unless_proved(proved)
        if k is None:
            return values
        if (counts == k).all():
            return values.reshape(self._rows, k, *values.shape[1:])
        return boxed([row.tolist() for row in np.split(values, counts.cumsum()[:-1])])

    def labels(self) -> tuple[dict[Term, Value], dict[Term, np.ndarray]]:
        """For a single example: each classifier's label in the best reading, and its probabilities on its own."""
        (part,) = self._parts(with_probabilities=False)
        inference, known = part.inference(part.given)
        readings = inference.most_probable(part.logits, known, 1)
        check_possible(readings.log_probs[:, 0] > -np.inf)
        warn_unless_proved(readings.proved)
        labels = {
            draw: draw.sort.carrier[place] for draw, place in zip(part.draws, readings.positions[0, 0], strict=True)
        }
        return labels, {draw: marginal[0] for draw, marginal in part.marginals_of_draws(_TRUE).items()}

    def sample(self, count: int, seed: int | None) -> np.ndarray:
        whole_number("count", count, 1)
        random, found = np.random.default_rng(random_seed(seed)), []
        for part in self._possible_parts():
            inference, known = part.inference(part.given)
            positions = inference.sample(part.logits, known, count, int(random.integers(1 << 32)))
            draws, places = np.divmod(np.arange(count * len(part.rows)), len(part.rows))
            found.append(
                (draws * self._rows + part.rows[places], part.values_of(part.term, positions[draws, places], places))
            )
        values = self._values(found)
        return values.reshape(count, self._rows, *values.shape[1:])

    def count(self) -> list[int]:
        _check_boolean(self.term, "the term of a count")
        result = np.zeros(self._rows, object)
        for part in self._parts():
            inference, known = part.inference(part.term if part.given is _TRUE else part.term & part.given)
            result[part.rows] = boxed(inference.count(part.logits.new_zeros(part.logits.shape), known))
        return list(result)

    def _best(self, k: int, *, with_probabilities: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The values and probabilities of all readings, row after row; how many each row has; and which are proved."""
        whole_number("k", k, 1)
        found, log_probs, proved = [], np.empty((self._rows, k)), np.empty(self._rows, bool)
        for part in self._parts(with_probabilities=with_probabilities):
            inference, known = part.inference(part.given)
            readings = inference.most_probable(part.logits, known, k)
            check_possible(readings.log_probs[:, 0] > -np.inf, part.rows)
            log_probs[part.rows], proved[part.rows] = readings.log_probs, readings.proved
            if with_probabilities:
                log_probs[part.rows] -= self._evidence(part)[:, None]
            places, ranks = np.nonzero(readings.log_probs > -np.inf)
            found.append(
                (part.rows[places] * k + ranks, part.values_of(part.term, readings.positions[places, ranks], places))
            )
        exists = log_probs > -np.inf
        return self._values(found), exists.sum(axis=1), np.exp(np.minimum(log_probs[exists], 0)), proved

    def _parts(self, *, with_probabilities: bool = True) -> Iterator[Beliefs]:
        """After the last comes a warning, if the answer has probabilities and some are estimated."""
        for rows in self._evaluator.pieces(np.arange(self._rows)):
            yield from parts_of(self._evaluator.batch(rows), self._methods)
        if with_probabilities and self._methods.estimates:
            finding = f"the probabilities are estimates by {' and '.join(sorted(self._methods.estimates))}"
            warn_of_estimate(finding, 'ask `uncertainty` how good they are, or pass method="exact" to refuse them')

    def _possible_parts(self) -> Iterator[Beliefs]:
        for part in self._parts():
            self._evidence(part)
            yield part

    def _evidence(self, part: Beliefs) -> np.ndarray:
        """The log-probability of the condition, which must be possible."""
        log_probs = np.zeros(len(part.rows)) if part.given is _TRUE else part.log_prob(part.given)
        check_possible(log_probs > -np.inf, part.rows)
        return log_probs

    def _values(self, found: Sequence[tuple[np.ndarray, Column]]) -> np.ndarray:
        values, sort = _in_order(found), self.term.sort
        return as_lists(values, sort) if isinstance(sort, Seq) and values.ndim == 1 else values


def _in_order(found: Sequence[tuple[np.ndarray, Column]]) -> np.ndarray:
    """Some columns as one, sorted by the numbers of their rows."""
    order = np.argsort(np.concatenate([rows for rows, _ in found]))
    return to_numpy(take(join([column for _, column in found]), order))


def _check_boolean(term: object, role: str) -> None:
    if not isinstance(term, Term) or not term.sort.fits(Bool):
        found = f"{term!r} has sort {term.sort}" if isinstance(term, Term) else f"{brief(term)} is no term"
        raise SortError(f"{role} must be a term of sort Bool, such as equal(a, b), but {found}")


def _believing(algebra: Algebra) -> Algebra:
    """The same instance, in which each classifier draws its label."""
    changed = copy.copy(algebra)
    changed.operators = {
        name: Operator(operator.symbol, _Drawn(operator)) if operator.logits else operator
        for name, operator in algebra.operators.items()
    }
    return changed


class _Drawn:
    """A `Random` function that is its own `Source`."""

    random = True

    def __init__(self, classifier: Operator) -> None:
        self.classifier, self.source = classifier, self

    def outputs(self, symbol: Symbol, columns: Sequence[Column]) -> Mapping[str, Column]:
        assert self.classifier.logits
        return {symbol.name: cast("Tensor", self.classifier.logits(*columns)).double()}

    def __call__(self, *args: Value) -> Value:
        return self.classifier(*args)
