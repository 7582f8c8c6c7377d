"""Examples that compare a function of a few predicted labels with something observed: `equal(f(x) + f(y), s)`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from algebra.arrays.coded import Coded
from algebra.arrays.columns import as_column, items, to_numpy
from algebra.engine.corpus import Corpus, Shape
from algebra.engine.draws import call_of
from algebra.fit.labels import predictions_in, variables_outside
from algebra.laws.coder import Coder, classes_of
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.semantics.reference import evaluate
from algebra.syntax.connectives import among, equal
from algebra.syntax.terms import Apply, Term, Var
from algebra.typing import Value

MAX_TUPLES = 4096  # of labels, for which a term is tabulated


@dataclass
class Comparison:
    """The examples that compute one term.

    Attributes:
        computed: That term.
        predictions: Its subterms that classifiers give.
        parts: Each shape with its examples' numbers.
        allowed: For each of those examples in turn, the outcomes under which it holds.
    """

    computed: Term
    predictions: list[Term]
    parts: list[tuple[Shape, np.ndarray]] = field(default_factory=list)
    allowed: list[list[Value]] = field(default_factory=list)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([rows for _, rows in self.parts])

    @functools.cached_property
    def grid(self) -> tuple[int, ...]:
        """The number of labels of each prediction."""
        return tuple(len(prediction.sort.carrier) for prediction in self.predictions)

    @property
    def has_table(self) -> bool:
        """Whether the term depends on few tuples of labels, and on nothing else."""
        return math.prod(self.grid) <= MAX_TUPLES and not variables_outside(self.computed, self.predictions)

    def outcomes(self, numbers: dict[Hashable, int]) -> np.ndarray:
        """`[examples, numbers]`: whether each example allows each outcome. `numbers` gains those that it lacks."""
        listed = as_column(list(itertools.chain.from_iterable(self.allowed)))
        codes = classes_of(Coded(listed, np.arange(len(listed))), numbers)
        marks = np.zeros((len(self.allowed), len(numbers)), bool)
        marks[np.arange(len(self.allowed)).repeat(list(map(len, self.allowed))), codes] = True
        return marks

    def table(self, instance: Algebra, numbers: dict[Hashable, int]) -> np.ndarray:
        """With an axis for each prediction: the number of the term's outcome, or -1 where it has none."""
        return np.broadcast_to(classes_of(Coder(instance, 0).value(self.computed, self._axes), numbers), self.grid)

    @functools.cached_property
    def _axes(self) -> dict[Term, Coded]:
        count = len(self.predictions)
        return {term: Coded.along(term.sort.carrier, axis, count) for axis, term in enumerate(self.predictions)}


def comparisons(task: Objective, corpus: Corpus, rows: np.ndarray) -> list[Comparison]:
    """The comparisons among these examples."""
    found: dict[Term, Comparison] = {}
    for shape, places in corpus.by_shape(rows) if task.goal == "max" else ():
        if sides := _sides(task.algebra, shape):
            computed, observed = sides
            if computed not in found:
                found[computed] = Comparison(computed, predictions_in(task.algebra, computed))
            found[computed].parts.append((shape, rows[places]))
            found[computed].allowed += _allowed(task.algebra, corpus, rows[places], shape.term, observed)
    return list(found.values())


def _sides(algebra: Algebra, shape: Shape) -> tuple[Term, Term] | None:
    """The computed and the observed side, if the term is a comparison."""
    term = shape.term
    if shape.sorts or not isinstance(term, Apply) or term.symbol not in (equal, among):
        return None
    for computed, observed in itertools.permutations(term.args) if term.symbol == equal else [term.args]:
        predictions = predictions_in(algebra, computed)
        known = [observed, *(arg for prediction in predictions for arg in call_of(prediction)[0].args)]
        if predictions and not any(algebra.family(part) for whole in known for part in whole.subterms()):
            return computed, observed
    return None


def _allowed(algebra: Algebra, corpus: Corpus, rows: np.ndarray, term: Term, observed: Term) -> Iterator[list[Value]]:
    columns = {variable: items(to_numpy(corpus.pins[variable].at(rows).gather())) for variable in observed.variables}
    for place in range(len(rows)):
        if isinstance(observed, Var):
            value = columns[observed][place]
        else:
            value = evaluate(algebra, observed, {variable: column[place] for variable, column in columns.items()})
        if isinstance(term, Apply) and term.symbol == among:
            yield value.tolist() if isinstance(value, np.ndarray) else list(value)
        else:
            yield [value]
