"""The methods of inference, and the one function that chooses among them."""

from collections.abc import Callable
from typing import NamedTuple

from algebra.engine.probability.constraints.compilation import compiled_plan
from algebra.engine.probability.estimates.joined import Joined
from algebra.engine.probability.estimates.opening import opened_plan
from algebra.engine.probability.estimates.pruning import Pruned
from algebra.engine.probability.estimates.sampling import Sampled
from algebra.engine.probability.inference import Inference, Query
from algebra.engine.probability.planner import exact_plan
from algebra.engine.probability.rules import over_rules
from algebra.errors import InputError, LimitError, OperatorError, unknown
from algebra.syntax.rules import predicates_in

_ON_ALL_LABELS = (
    "inference tries every label that a classifier can give, "
    "so write an operator that returns None where it has no result"
)


class Method(NamedTuple):
    """`prepare` returns None for a query that is not of its kind, and raises `LimitError` for one that is too large."""

    name: str
    exact: bool
    prepare: Callable[[Query], Inference | None]


# In order of preference. A name may stand twice, to be tried with little effort first and with more later.
METHODS = [
    Method("decision diagram", True, compiled_plan),
    Method("rules", True, lambda query: over_rules(query, "exact")),
    Method("elimination", True, exact_plan),
    Method("elimination", True, opened_plan),
    Method("parts", False, lambda query: Joined.of(query, lambda part: choose(part, "exact"))),
    Method("sampling", False, Sampled.of),
    Method("sampling", False, lambda query: over_rules(query, "sampling")),
    Method("pruning", False, Pruned.of),
]


def check_method(method: str) -> None:
    """Raise unless `choose` knows this name."""
    names = ["auto", "exact", *dict.fromkeys(entry.name for entry in METHODS)]
    if method not in names:
        raise InputError(unknown("method of inference", method, names))


def choose(query: Query, method: str = "auto") -> Inference:
    """The first method that can answer the query.

    Args:
        query: The term and its draws.
        method: "auto" allows every method, "exact" allows the exact ones, and a method's name allows that one.

    Raises:
        LimitError: If the query is too large for every method that is allowed.
    """
    check_method(method)
    refusal = None
    for entry in METHODS:
        if refusal and entry.prepare is exact_plan and predicates_in(query.term):
            continue  # a table of a predicate would run its rules once for each assignment
        if method in ("auto", entry.name) or (method == "exact" and entry.exact):
            try:
                if inference := entry.prepare(query):
                    inference.watch()
                    return inference
            except LimitError as error:
                refusal = str(error)  # the error itself would keep the abandoned tables alive
            except OperatorError as error:
                if error.__cause__ is None:
                    raise
                raise OperatorError(f"{error}; {_ON_ALL_LABELS}") from error.__cause__
    if refusal:
        raise LimitError(refusal)
    raise InputError(f"the method {method!r} does not apply to {query.term!r}")
