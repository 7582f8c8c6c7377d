"""Rules as a method of inference, for a query whose variables are its draws, as in `Lifted`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from algebra.arrays.columns import as_column
from algebra.engine.pins import Member
from algebra.engine.probability.circuit import Circuit
from algebra.engine.probability.diagrams import read
from algebra.engine.probability.estimates.ground_rules import SampledRules
from algebra.engine.probability.inference import Inference, Query
from algebra.engine.probability.nodes import Input, Observed
from algebra.engine.probability.plan import Plan
from algebra.engine.rules.compilation import compiled
from algebra.engine.rules.formulas import Graph
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.store import Store
from algebra.errors import InputError, LimitError
from algebra.semantics.calling import unlisted
from algebra.syntax.connectives import among, equal
from algebra.syntax.rules import predicates_in
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.terms import Apply, Const, Var
from algebra.typing import Value


def over_rules(query: Query, method: str) -> Inference | None:
    """The inference for a term with predicates, or None for any other."""
    term, draws = query.term, set(query.draws)
    if not query.algebra.program or not predicates_in(term):
        return None
    seen = None if query.outcomes else Observed((), Const(True, Bool), candidates=False)
    if seen and isinstance(term, Apply) and term.symbol in (equal, among):
        observed = term.args[1]
        if isinstance(observed, Var) and observed not in draws:
            seen = Observed((), observed, candidates=term.symbol == among)
            term = term.args[0]
    if not draws.issuperset(term.variables):
        return None
    goals = Goals(Store(query.algebra, _NoData(), {}))
    goals.store.awaited.update(draws)
    graph, values, numbers = ground_cases(goals, goals.value(term, {}))
    leaves, inputs = list(goals.store.leaves), dict(zip(query.draws, query.inputs, strict=True))
    if not draws.issuperset(leaves[number] for number in numbers):
        return None
    return inference_of(query, graph, values, [inputs[leaves[number]] for number in numbers], seen, method)


def inference_of(
    query: Query, graph: Graph, values: Sequence[Value], inputs: Sequence[Input], seen: Observed | None, method: str
) -> Inference:
    """As `plan_of`, but an estimate if the method is "sampling", or is "auto" and the diagram is too large."""
    if method != "sampling" or not any(node.kind == "leaf" for node in graph.nodes):
        try:
            return plan_of(query, graph, values, inputs, seen)
        except LimitError:
            if method != "auto":
                raise
    return SampledRules(query, graph, values, inputs, seen)


def plan_of(
    query: Query, graph: Graph, values: Sequence[Value], inputs: Sequence[Input], seen: Observed | None
) -> Plan:
    """The plan of a term that has `values[n]` exactly where root n of the graph holds.

    Args:
        query: What the plan answers.
        graph: The formulas.
        values: A value for each root.
        inputs: For each leaf of the graph, its node among `query.inputs`.
        seen: The condition on the term's value, or None for its whole distribution.
    """
    order, transitions, roots = compiled(graph, [len(node.values) for node in inputs])
    circuit, outcomes = Circuit(query.inputs), as_column([values[root] for root in roots])
    output = read(circuit, transitions, [circuit.register(inputs[leaf]) for leaf in order])
    states = sum(map(len, transitions))
    notes = [f"the rules have {len(graph.nodes):,} ground formulas, and their decision diagram has {states:,} states"]
    if seen is None:
        return Plan(query, circuit, output, outcomes=outcomes, method="rules", notes=notes)
    return Plan(query, circuit, circuit.observe(output, np.asarray(outcomes), seen), method="rules", notes=notes)


def ground_cases(goals: Goals, value: Value) -> tuple[Graph, list[Value], list[int]]:
    """A graph with a root for each value that a term may have, those values, and the numbers of its leaves."""
    if goals.formulas.graded:
        raise InputError(
            "the rules mix degrees of truth with classifiers, and so have no probability; "
            "give their holes and operators all finite result sorts, or none"
        )
    cases = goals.cases(value, deep=True)
    values = [goals.store.forced(value) for value, _ in cases]
    graph, numbers = goals.formulas.graph([node for _, node in cases])
    return graph, values, numbers


class _NoData:
    def value(self, variable: Var) -> Value:
        raise InputError(f"the variable {variable} has no value")

    def members(self, sort: Sort) -> Sequence[Member]:
        raise unlisted(sort)
