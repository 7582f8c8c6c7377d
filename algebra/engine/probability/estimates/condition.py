"""A query's term on concrete assignments of its draws, by calling the operators."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import Column, as_column, to_numpy
from algebra.engine.pins import Indexed
from algebra.engine.probability.estimates.call_cache import CallCache
from algebra.engine.probability.estimates.conjunction import Conjunction, has_head, known_subterms
from algebra.engine.probability.estimates.distances import LARGEST, distances
from algebra.engine.probability.estimates.repeats import Repeats
from algebra.engine.probability.estimates.variables import Variables
from algebra.engine.probability.inference import Known, Query
from algebra.engine.probability.tables import positions_in
from algebra.engine.sequences import apply_at, stacked
from algebra.syntax.connectives import among, equal
from algebra.syntax.sorts import Seq
from algebra.syntax.symbols import BuiltIn, ListOf
from algebra.syntax.terms import Apply, Const, Term
from algebra.syntax.traversal import postorder
from algebra.typing import FloatArray, IntArray

_MANY = 4  # draws, from which a call is cached; `apply` makes few distinct calls on fewer


class Condition:
    """Evaluates the term on `assignments [N, variables]`, of which number n belongs to the example `rows[n]`.

    Attributes:
        known: The subterms whose columns it needs.
    """

    def __init__(self, query: Query, variables: Variables) -> None:
        self.query, self.variables = query, variables
        random = self._random = query.translation.random
        self.conjunction = Conjunction([(query.term, True)]) if query.outcomes else Conjunction.of(query.term, random)
        self._inputs = {node.term: (node, first) for node, first in zip(query.inputs, variables.first, strict=True)}
        self._roots = [*dict(self.conjunction.parts), *(node.term for node in query.inputs if node.parents)]
        self._order = postorder(self._roots, self._needs)
        # A comparison is called only where the distance between its sides leaves it open.
        parts = dict(self.conjunction.parts)
        self._compared = {p for p in parts if p in random and (has_head(p, equal) or has_head(p, among))}
        roots = [term for root in self._roots for term in (root.args if root in self._compared else [root])]
        self._order_of_gaps = postorder(roots, self._needs)
        label = self.conjunction.label
        outside = [term for term in self._order if term not in random and not isinstance(term, Const)]
        self.known = list(dict.fromkeys(outside if label is None else [*outside, label]))
        self._cached = {term: found for term in self._order if (found := self._deciders(term))}
        self._cache = CallCache(int(variables.sizes.max(initial=0)))

    def _needs(self, term: Term) -> Sequence[Term]:
        if term in self._inputs:
            return self._inputs[term][0].parents
        return term.args if term in self._random else ()

    def support(self, term: Term) -> list[int]:
        """The variables on which a subterm depends."""
        found = (self._inputs[part] for part in postorder([term], self._needs) if part in self._inputs)
        return [first + n for node, first in found for n in range(node.width // len(node.values))]

    def _deciders(self, term: Term) -> tuple[list[int], list[Term]] | None:
        """For a call that is worth caching, the variables and the known subterms that decide its result."""
        if term in self._inputs or term not in self._random or not isinstance(term, Apply):
            return None
        if isinstance(term.symbol, BuiltIn) or self.query.algebra.operator(term).batched:
            return None
        if len(term.args) < _MANY and not any(isinstance(arg.sort, Seq) for arg in term.args):
            return None
        return self.support(term), [t for t in known_subterms(term, self._random) if t in self.known]

    def values(
        self, assignments: IntArray, rows: IntArray, known: Known, order: Sequence[Term] = ()
    ) -> dict[Term, Indexed]:
        """The value of each part and of all that it needs, or of the terms in `order`."""
        found: dict[Term, Indexed] = {}
        carriers: dict[int, np.ndarray] = {}
        assignments = Repeats.of(known, rows).copied(assignments)
        for term in order or self._order:
            if term in self._inputs:
                node = self._inputs[term][0]
                positions = assignments[np.arange(len(rows)), self._read(term, found)]
                found[term] = Indexed(carriers.setdefault(id(node.values), node.values), positions.astype(np.int64))
            elif isinstance(term, Const):
                found[term] = Indexed(as_column([term.value]), np.zeros_like(rows))
            elif term not in self._random:
                found[term] = Indexed(to_numpy(known[term]), rows)
            else:
                assert isinstance(term, Apply)
                args = [found[arg] for arg in term.args]
                if term in self._cached:
                    found[term] = Indexed(self._call_cached(term, args, assignments, rows, known))
                else:
                    found[term] = Indexed(self._call(term, args, len(rows)))
        return found

    def _read(self, draw: Term, found: dict[Term, Indexed]) -> np.integer | IntArray:
        """The variable that a draw reads: one number, or a column if the draw has random arguments."""
        (node, first), offset = self._inputs[draw], np.int64(0)
        for parent, carrier in zip(node.parents, node.carriers, strict=True):
            offset = offset * len(carrier) + positions_in(as_column(carrier), to_numpy(found[parent].gather()))
        return first + offset

    def read(self, assignments: IntArray, rows: IntArray, known: Known) -> np.ndarray:
        """`[N, draws]`: the variable that each draw reads."""
        found = {} if self.variables.are_draws else self.values(assignments, rows, known)
        read = np.empty((len(rows), len(self._inputs)), np.int64)
        for number, draw in enumerate(self._inputs):
            read[:, number] = self._read(draw, found) if found else self._inputs[draw][1]
        return read

    def _call(self, term: Apply, args: Sequence[Indexed], length: int) -> Column:
        if isinstance(term.symbol, ListOf):
            return stacked(args, length)
        operator, columns = self.query.algebra.operator(term), [arg.gather() for arg in args]
        return to_numpy(apply_at(term, operator, columns, length))

    def _call_cached(
        self, term: Apply, args: Sequence[Indexed], assignments: IntArray, rows: IntArray, known: Known
    ) -> Column:
        def call(places: IntArray) -> Column:
            return self._call(term, [arg.at(places) for arg in args], len(places))

        support, given = self._cached[term]
        return self._cache.results(term, assignments[:, support], rows, [to_numpy(known[t]) for t in given], call)

    def gaps(self, assignments: IntArray, rows: IntArray, known: Known) -> np.ndarray:
        """`[N, components]`: how far each assignment is from meeting the condition. It meets it if all are 0.

        The gap between two numbers has a sign. A component is a part of the conjunction, or one element of a sequence
        that is compared with an observed one.
        """
        first, alike = distinct_rows([rows, *assignments.T], len(rows))  # confident classifiers repeat their samples
        return self._gaps(assignments[first], rows[first], known)[alike]

    def _gaps(self, assignments: IntArray, rows: IntArray, known: Known) -> FloatArray:
        found = self.values(assignments, rows, known, self._order_of_gaps)
        gaps = np.hstack([self._gaps_of(part, value, found, len(rows)) for part, value in self.conjunction.parts])
        if self.conjunction.label is None and not self.conjunction.negated:
            return gaps
        examples = 1 + int(rows.max(initial=0)) if self.conjunction.label is None else 0
        all_hold, some_fail = (mask[rows] for mask in self.conjunction.wanted(known, examples))
        misses = ~(some_fail & gaps.any(axis=1))
        gaps[~all_hold] = 0
        gaps[~all_hold, 0] = misses[~all_hold]
        return gaps

    def _gaps_of(self, part: Term, value: bool, found: dict[Term, Indexed], length: int) -> np.ndarray:
        apart = distances(part, found) if value and part in self._compared else None
        if apart is None:
            apart = np.zeros((length, 1))
        unsure = np.flatnonzero(~apart.any(axis=1) | ~(np.abs(apart) < LARGEST).all(axis=1))
        if not len(unsure):
            return apart
        if part in found:
            truth = to_numpy(found[part].at(unsure).gather())
        else:
            assert isinstance(part, Apply)
            truth = to_numpy(self._call(part, [found[arg].at(unsure) for arg in part.args], len(unsure)))
        holds = truth.astype(bool) == value
        apart[unsure[holds]] = 0
        apart[unsure[~holds & ~apart[unsure].any(axis=1)]] = 1
        return apart

    def holds(self, assignments: IntArray, row: int, known: Known) -> np.ndarray:
        """`[N]`: whether each of these assignments meets the condition of one example."""
        return np.abs(self.gaps(assignments, np.full(len(assignments), row), known)).max(axis=1) == 0

    def outcomes(self, assignments: IntArray, rows: IntArray, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values of the term, and the place among them of each assignment's."""
        column = to_numpy(self.values(assignments, rows, known)[self.query.term].gather())
        return distinct(column if column.ndim == 1 else as_column(column.tolist()))
