"""Keeping an operator that works in place from spoiling the values on which a law is tried."""

import copy
import enum
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from algebra.arrays.columns import Column, items
from algebra.arrays.operators import Operator
from algebra.semantics.algebra import Algebra


def is_own_object(value: Any) -> bool:
    return hasattr(value, "__dict__") and not isinstance(value, enum.Enum) and not callable(value)


def spare(value: Any) -> Any:
    """A copy, if the value can change."""
    return copy.deepcopy(value) if _may_change(value) else value


def on_copies(algebra: Algebra, columns: Iterable[Column]) -> Algebra:
    """The algebra with operators that get copies, if some of these values can change."""
    if not any(_may_change(value) for column in columns for value in items(column[:16])):
        return algebra

    def careful(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: function(*map(spare, args))

    wrapped = algebra.fill()
    for name, operator in algebra.operators.items():
        wrapped.operators[name] = (
            operator if operator.batched else Operator(operator.symbol, careful(operator.function))
        )
    return wrapped


def _may_change(value: Any) -> bool:
    """An object that is compared by identity has a hash, and cannot be replaced by a copy."""
    return isinstance(value, list | set | dict | np.ndarray) or (is_own_object(value) and type(value).__hash__ is None)
