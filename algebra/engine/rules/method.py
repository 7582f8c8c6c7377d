"""Rules as a method of inference, for a query whose variables are its draws, as in `Lifted`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from algebra.engine.pins import Member
from algebra.engine.probability.inference import Query
from algebra.engine.probability.nodes import Observed
from algebra.engine.probability.plan import Plan
from algebra.engine.rules.compilation import plan_of
from algebra.engine.rules.formulas import Graph
from algebra.engine.rules.grounding import Goals
from algebra.engine.rules.store import Store
from algebra.errors import InputError
from algebra.semantics.calling import unlisted
from algebra.syntax.rules import predicates_in
from algebra.syntax.sorts import Bool, Sort
from algebra.syntax.terms import Apply, Const, Var, among, equal


def compiled_rules(query: Query) -> Plan | None:
    """The plan of a term with predicates, or None for any other."""
    term, draws = query.term, set(query.draws)
    if not query.algebra.program or not predicates_in(term):
        return None
    seen = None if query.outcomes else Observed((), Const(True, Bool), candidates=False)
    if seen and isinstance(term, Apply) and term.symbol in (equal, among):
        observed = term.args[1]
        if isinstance(observed, Var) and observed not in draws:
            term, seen = term.args[0], Observed((), observed, candidates=term.symbol == among)
    if not draws.issuperset(term.variables):
        return None
    goals = Goals(Store(query.algebra, _NoData(), {}))
    goals.store.awaited.update(draws)
    graph, values, numbers = ground_cases(goals, goals.value(term, {}))
    leaves, inputs = list(goals.store.leaves), dict(zip(query.draws, query.inputs, strict=True))
    if not draws.issuperset(leaves[number] for number in numbers):
        return None
    return plan_of(query, graph, values, [inputs[leaves[number]] for number in numbers], seen)


def ground_cases(goals: Goals, value: Any) -> tuple[Graph, list[Any], list[int]]:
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
    def value(self, variable: Var) -> Any:
        raise InputError(f"the variable {variable} has no value")

    def members(self, sort: Sort) -> Sequence[Member]:
        raise unlisted(sort)
