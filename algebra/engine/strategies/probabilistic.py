"""The strategy for terms with random subterms, which is how classifiers are trained."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import take, to_numpy
from algebra.engine.batches import Batch
from algebra.engine.corpus import Corpus, Shape, groups
from algebra.engine.draws import is_draw
from algebra.engine.frame import Frame
from algebra.engine.grounding.search import Found
from algebra.engine.ordering import check_ordered
from algebra.engine.pins import Member
from algebra.engine.strategies.dense import best_grounding, memory_needed, opt_of_likelihoods
from algebra.engine.strategies.protocol import Answers, Strategy
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.arithmetic import MAXIMUM, MINIMUM
from algebra.syntax.connectives import AND, OR
from algebra.syntax.interpreter import Domain, Known
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var

if TYPE_CHECKING:
    from algebra.engine.expectation import Expectation
    from algebra.engine.mixed import MixedExpectation
    from algebra.engine.probability.inference import Inference
    from algebra.engine.ragged import Layout

    AnyExpectation = Expectation | MixedExpectation

Shapes = list[tuple[Shape, np.ndarray]]  # each with its places in a batch; two lengths may give equal shapes


class Probabilistic(Strategy):
    """The log-probability that a Boolean term meets the goal, or the mean of any other term, for each grounding.

    Attributes:
        expectations: The inference for each shape that has a random subterm.
    """

    def __init__(
        self, objective: Objective, algebra: Algebra, corpus: Corpus, requested: str, method: str = "auto"
    ) -> None:
        super().__init__(objective, algebra, corpus, requested)
        self.method = method
        self.expectations: dict[Shape, Any] = {}
        self._layouts: dict[object, Layout | None] = {}

    def plan(self, rows: np.ndarray) -> np.ndarray:
        costs = np.zeros(len(rows))
        if not any(operator.random for operator in self.algebra.operators.values()):
            return costs
        for shape, places in self.corpus.by_shape(rows):
            if draws := [term for term in shape.scopes if is_draw(self.algebra, term)]:
                quantified = (term for term in shape.scopes if isinstance(term, Quantified))
                quantifies = any(not set(draws).isdisjoint(term.subterms()) for term in quantified)
                make = Quantifying if quantifies else expectation_of
                self.expectations[shape] = make(self.algebra, shape, self.objective.goal, self.method)
                costs[places] = memory_needed(self.corpus, [shape], rows[places])
        return costs

    def inferences(self) -> list[Inference]:
        found = []
        for expectation in nested(self.expectations.values()):
            found += [getattr(expectation, "inference", None), *getattr(expectation, "plans", {}).values()]
        return list(filter(None, found))

    def run(self, batch: Batch, budget: Budget, smooth: float | None) -> Answers:
        shapes = list(self.corpus.by_shape(batch.rows))
        if len(shapes) > 1:
            answered, shapes = self._run_together(batch, shapes)
            yield from answered
        for shape, places in shapes:
            expectation = self.expectations[shape]
            opt = opt_of_likelihoods(self.objective) if expectation.is_likelihood else self.objective.opt
            if not isinstance(expectation, Quantifying):
                yield places, best_grounding(Frame(batch.select(places), shape), expectation, opt, smooth)
                continue
            counts = [self.corpus.objects[sort].count[batch.rows[places]] for sort in expectation.sorts]
            for _, alike in groups(distinct_rows(counts, len(places))[1]):
                plain, values = expectation.written_out(tuple(int(count[alike[0]]) for count in counts))
                yield places[alike], best_grounding(Frame(batch.select(places[alike]), plain), values, opt, smooth)

    def _run_together(self, batch: Batch, shapes: Shapes) -> tuple[list[tuple[np.ndarray, Found]], Shapes]:
        """The answers for the examples that can share one operation, and the examples that remain."""
        from algebra.engine import ragged

        blocks, remaining = [], []
        for shape, places in shapes:
            expectation = self.expectations[shape]
            if expectation not in self._layouts:
                self._layouts[expectation] = None if shape.searched else ragged.Layout.of(expectation)
            layout = self._layouts[expectation]
            if layout and (block := ragged.Block.of(batch, places, expectation, layout)):
                blocks.append(block)
            else:
                remaining.append((shape, places))
        if len(blocks) < 2:
            return [], shapes
        places, values, is_tied = ragged.log_probs(batch, blocks)
        if is_tied.any():
            tied, untied = places[is_tied], np.flatnonzero(~is_tied)
            remaining += [(shape, tied[some]) for shape, some in self.corpus.by_shape(batch.rows[tied])]
            places, values = places[untied], take(values, untied)
        if not values.requires_grad:  # in training the values stay on their device, and the trainer looks for NaN
            check_ordered(to_numpy(values), batch.rows[places])
        return [(places, Found(values, np.zeros((len(places), 0), np.int64)))], remaining


def nested(expectations: Iterable[object]) -> Iterator[object]:
    """Each expectation, after those that it is made of."""
    for expectation in expectations:
        yield from nested(getattr(expectation, "inner", ()))
        yield expectation


def expectation_of(algebra: Algebra, shape: Shape, goal: str, method: str) -> AnyExpectation:
    """The inference for a term that has no draw under a quantifier."""
    from algebra.engine.expectation import Expectation
    from algebra.engine.mixed import MixedExpectation, dependencies

    draws = [term for term in shape.scopes if is_draw(algebra, term)]
    is_mixed = not draws or shape.term in dependencies(algebra, shape.term, draws)[1]
    return (MixedExpectation if is_mixed else Expectation)(algebra, shape, draws, goal, method)


class Quantifying:
    """A term with a draw under a quantifier. It is written out without quantifiers for each number of objects."""

    def __init__(self, algebra: Algebra, shape: Shape, goal: str, method: str) -> None:
        self.algebra, self.shape, self.goal, self.method = algebra, shape, goal, method
        self.is_likelihood = shape.term.sort.fits(Bool)
        self.sorts = list({term.variable.sort: None for term in shape.scopes if isinstance(term, Quantified)})
        self.by_counts: dict[tuple[int, ...], tuple[Shape, AnyExpectation]] = {}

    @property
    def inner(self) -> list[AnyExpectation]:
        return [expectation for _, expectation in self.by_counts.values()]

    def written_out(self, counts: tuple[int, ...]) -> tuple[Shape, AnyExpectation]:
        if counts not in self.by_counts:
            term = without_quantifiers(self.shape.term, dict(zip(self.sorts, counts, strict=True)))
            shape = Shape(term, self.shape.searched)
            self.by_counts[counts] = shape, expectation_of(self.algebra, shape, self.goal, self.method)
        return self.by_counts[counts]


def without_quantifiers(term: Term, counts: Mapping[Sort, int]) -> Term:
    """The term for examples with so many objects, with each quantifier written out over `Member` variables."""
    return _WithoutQuantifiers(counts).value(term, {})


class _WithoutQuantifiers(Domain[Term]):
    def __init__(self, counts: Mapping[Sort, int]) -> None:
        self.counts = counts

    def constant(self, term: Const) -> Term:
        return term

    def variable(self, term: Var) -> Term:
        return term

    def apply(self, term: Apply, args: list[Term]) -> Term:
        return term.with_args(args)

    def objects(self, variable: Var, known: Known[Term]) -> list[Term]:
        return [Member(variable.sort, position) for position in range(self.counts[variable.sort])]

    def extreme(self, term: Quantified, cases: list[Term], known: Known[Term]) -> Term:
        greatest, least = (OR, AND) if term.sort == Bool else (MAXIMUM, MINIMUM)
        return functools.reduce(greatest if term.quantifier == "exists" else least, cases)
