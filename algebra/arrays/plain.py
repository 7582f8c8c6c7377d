"""Values in the form in which an operator gets them: Python numbers, and a list for each sequence."""

import numpy as np

from algebra.arrays.columns import has_gradient, python_value
from algebra.syntax.sorts import Seq, Sort
from algebra.typing import Value


def single_value(value: Value) -> Value:
    """A numpy number, or an array or tensor without axes, as a Python value. Anything else stays as it is."""
    if isinstance(value, np.generic):
        return python_value(value)
    return value.item() if getattr(value, "shape", None) == () and not has_gradient(value) else value


def as_value(value: Value, sort: Sort) -> Value:
    """A value as an operator gets it: a sequence is a new list, and a single number of an array is a Python number.

    >>> as_value(np.eye(2, dtype=int), Seq(Seq(Sort("N"))))
    [[1, 0], [0, 1]]
    """
    if isinstance(sort, Seq) and hasattr(value, "__iter__"):
        return [as_value(element, sort.element) for element in value]
    return single_value(value)


def as_sequence(value: Value, sort: Sort) -> Value:
    """As `as_value` for a sequence, but a list that is in that form already is not copied."""
    return value if _is_listed(value, sort.depth) else as_value(value, sort)


def _is_listed(value: Value, depth: int) -> bool:
    if type(value) is not list:
        return False
    if depth > 1:
        return all(_is_listed(element, depth - 1) for element in value)
    return not value or not isinstance(value[0], np.generic)  # as `list(array)` gives
