"""Totals of columns of values, and how good a total can still become."""

import math
from collections.abc import Sequence

import numpy as np

from algebra.arrays.columns import Column, is_numeric, items, to_numpy
from algebra.errors import InputError, brief
from algebra.semantics.algebra import Algebra
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Truth
from algebra.syntax.terms import Apply, Term
from algebra.typing import Value

MONOTONE = ("sum", "mean", "and", "or", "min", "max")  # a better value never gives a worse total


def total(objective: Objective, column: Column) -> Value:
    """What `objective.total` gives, without Python for each value where that can be avoided."""
    values, combine = to_numpy(column), objective.combine
    if not is_numeric(values) or combine not in MONOTONE:
        return _total_of_any(objective, items(values))
    if combine not in ("sum", "mean"):
        return (values.min() if combine in ("and", "min") else values.max()).item()
    if values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) * len(values) >= 1 << 63:
        return objective.total(items(values))
    with np.errstate(invalid="ignore"):
        added = values.sum(dtype=float if values.dtype.kind == "f" else np.int64).item()
    return added if combine == "sum" else added / len(values)


def _total_of_any(objective: Objective, values: Sequence[Value]) -> Value:
    try:
        return objective.total(values)
    except TypeError as error:
        if callable(objective.combine):
            raise
        raise InputError(
            f"combine={objective.combine!r} cannot take values such as {brief(values[0])} ({error}); "
            "an example's term should give a truth value or a number, as equal(term, result) does"
        ) from None


def best_value(algebra: Algebra, term: Term, goal: str) -> Value:
    """A value that no instance can beat on `term`; an infinity if nothing is known."""
    if term.sort.finite and all(isinstance(value, int | float) for value in term.sort.carrier):
        return min(term.sort.carrier) if goal == "min" else max(term.sort.carrier)
    if term.sort.fits(Truth):
        return int(goal == "max")
    if goal == "min" and isinstance(term, Apply) and not algebra.family(term):
        trace = algebra.operator(term).trace
        if trace and trace.run([None] * term.symbol.arity, _never_negative) is _NOT_NEGATIVE:
            return 0
    return -math.inf if goal == "min" else math.inf


_NOT_NEGATIVE = object()


def _never_negative(name: str, *operands: object) -> object:
    known = [value is _NOT_NEGATIVE or (isinstance(value, int | float) and value >= 0) for value in operands]
    square = (name == "pow" and operands[1] == 2) or (name == "mul" and operands[0] is operands[1] is not None)
    holds = (
        square
        or name in ("abs", "lt", "le", "gt", "ge", "eq", "ne")
        or (name == "max" and any(known))
        or (name in ("add", "mul", "min", "truediv") and all(known))
        or (name == "where" and all(known[1:]))
    )
    return _NOT_NEGATIVE if holds else object()
