"""From a term to its exact plan: translate it, find its structure, order its nodes, and eliminate them."""

from algebra.arrays.operators import Operator
from algebra.engine.probability.circuit import Circuit
from algebra.engine.probability.elimination import Elimination
from algebra.engine.probability.inference import Query
from algebra.engine.probability.limits import Limits, check_draws
from algebra.engine.probability.nodes import Computed, Input, Node, Required, graph
from algebra.engine.probability.ordering import best_schedule
from algebra.engine.probability.plan import Plan
from algebra.engine.probability.rewrite import Structure
from algebra.engine.probability.tables import Tables
from algebra.errors import LimitError
from algebra.syntax.sorts import ANY, Bool
from algebra.syntax.symbols import Symbol

_ANYTHING = Operator(Symbol("any value", (ANY,), Bool), lambda value: True)


def exact_plan(query: Query, effort: float = 1.0) -> Plan:
    """The plan that variable elimination finds.

    Args:
        query: The term and its draws.
        effort: The share of the limits on tables that may be used. A refusal takes seconds at 1, and proportionally
            less below, so `effort=0.02` is a cheap way to ask whether a term has a small plan.

    Raises:
        LimitError: If the plan is past those limits.
    """
    check_draws(len(query.draws))
    try:
        return _planned(query, Limits(effort))
    except LimitError as error:
        raise LimitError("; ".join([*query.translation.notes, str(error)])) from None


def _planned(query: Query, limits: Limits) -> Plan:
    translation = query.translation
    roots = [translation.node(query.term)] if query.outcomes else translation.conditions()
    roots += _unused_dependent_draws(query, roots)
    tables = Tables(limits)
    structure = Structure(roots, tables)
    rewritten, schedule = best_schedule(structure)

    scheduled = [node for node in schedule if isinstance(node, Input)]
    drawn = {node.term: node for node in scheduled if node.random}
    inputs = [drawn.get(node.term, node) for node in query.inputs]
    circuit = Circuit(inputs + [node for node in scheduled if not node.random], limits)
    result = next(root for root in rewritten if not isinstance(root, Required)) if query.outcomes else None
    done = Elimination(schedule, circuit, tables, result)
    return Plan(query, circuit, done.output, outcomes=done.outcomes, notes=translation.notes)


def _unused_dependent_draws(query: Query, roots: list[Node]) -> list[Node]:
    """A draw with random arguments must be paired with them, even if its value decides nothing."""
    dependent = [node for node in query.inputs if node.args]
    used = set(graph(roots)) if dependent else set()
    return [Required((Computed((node,), _ANYTHING),)) for node in dependent if node not in used]
