"""What a task asks for, apart from any way of computing it."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from algebra.errors import InputError, brief, unknown
from algebra.semantics.algebra import Algebra
from algebra.typing import Function, Value

COMBINERS: dict[str, Callable[[Sequence[Value]], Value]] = {
    "sum": sum,
    "mean": lambda values: sum(values) / len(values),
    "product": math.prod,
    "and": min,
    "or": max,
    "min": min,
    "max": max,
}
GROUNDINGS = ("injective", "any", "covering")


@dataclass(frozen=True, eq=False)
class Objective:
    """A template algebra and the measure of its instances.

    An example's value is `opt` of its term's value over all groundings. The total is `combine` of the examples'
    values: a name, a function of the list of values, or a function of two values to fold. `goal` says whether learning
    minimises or maximises the total. A grounding is "injective" (no object twice), "any", or "covering" (every object
    of a searched sort at least once).
    """

    algebra: Algebra
    opt: str = "max"
    combine: str | Function = "mean"
    goal: str = "max"
    grounding: str = "injective"

    def __post_init__(self) -> None:
        if not isinstance(self.algebra, Algebra):
            raise InputError(f"a task takes an Algebra, not {brief(self.algebra)}")
        for option, allowed in (("opt", ("min", "max")), ("goal", ("min", "max")), ("grounding", GROUNDINGS)):
            if getattr(self, option) not in allowed:
                raise InputError(f"{option} is one of {', '.join(allowed)}, not {brief(getattr(self, option))}")
        if not callable(self.combine) and self.combine not in tuple(COMBINERS):
            raise InputError(unknown("combine", self.combine, COMBINERS))

    def total(self, values: Sequence[Value]) -> Value:
        """Combine the examples' values."""
        if isinstance(self.combine, str):
            return COMBINERS[self.combine](values)
        return functools.reduce(self.combine, values) if _takes_two(self.combine) else self.combine(values)

    def better(self, total: Value, other: Value) -> bool:
        """Whether `total` is strictly better than `other`."""
        return bool(total < other if self.goal == "min" else total > other)


def _takes_two(function: Function) -> bool:
    if isinstance(function, np.ufunc):
        return function.nin == 2
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # built-ins such as max have no signature, and take a list
        pass
    return False
