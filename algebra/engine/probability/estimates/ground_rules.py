"""Sampling for ground rules whose decision diagram is too large."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from algebra.arrays.columns import Column, as_column, to_numpy
from algebra.arrays.snapshots import Snapshot
from algebra.engine.probability.estimates.sampling import Sampled
from algebra.engine.probability.inference import Query
from algebra.engine.probability.nodes import Input, Observed
from algebra.engine.probability.tables import positions_in
from algebra.engine.rules.compilation import roots_in_worlds
from algebra.engine.rules.formulas import Graph
from algebra.semantics.algebra import Algebra
from algebra.syntax.connectives import among, equal
from algebra.syntax.sorts import ANY
from algebra.typing import Value


class SampledRules(Sampled):
    """The ground rules act as one opaque operator on the draws. The arguments are those of `plan_of`."""

    def __init__(
        self, query: Query, graph: Graph, values: Sequence[Value], inputs: Sequence[Input], seen: Observed | None
    ) -> None:
        algebra, draws, self._operators = Algebra(), [node.term for node in inputs], query.operators
        term = algebra.define("rules", [draw.sort for draw in draws], ANY, _Derived(graph, values, inputs))(*draws)
        if seen is not None:
            term = (among if seen.candidates else equal)(term, seen.seen)
        super().__init__(dataclasses.replace(query, algebra=algebra, term=term))

    def watch(self) -> None:
        self._snapshot = Snapshot(self._operators)


class _Derived:
    """The value that the rules derive from the values of their leaves."""

    def __init__(self, graph: Graph, values: Sequence[Value], inputs: Sequence[Input]) -> None:
        self.graph, self.values, self.inputs = graph, as_column(list(values)), inputs

    def batched(self, *columns: Column) -> Column:
        pairs = zip(self.inputs, columns, strict=True)
        positions = [positions_in(node.values, to_numpy(column)) for node, column in pairs]
        return self.values[roots_in_worlds(self.graph, positions, len(columns[0]))]

    def __call__(self, *values: Value) -> Value:
        return to_numpy(self.batched(*(as_column([value]) for value in values))).tolist()[0]
