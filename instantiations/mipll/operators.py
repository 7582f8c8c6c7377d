"""The operator σ that turns the hidden labels of a bag into its own."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from algebra import InputError

Operator = str | Callable[..., Any]

OPERATORS: dict[str, Callable[..., Any]] = {
    "sum": operator.add,
    "product": operator.mul,
    "xor": operator.xor,
    "max": max,
    "min": min,
}


def function_of(sigma: Operator) -> Callable[..., Any]:
    if callable(sigma):
        return sigma
    if not isinstance(sigma, str) or sigma.lower() not in OPERATORS:
        raise InputError(f"unknown operator {sigma!r}; choose from {', '.join(OPERATORS)}, or give a function")
    return OPERATORS[sigma.lower()]


def name_of(sigma: Operator) -> str:
    return sigma.lower() if isinstance(sigma, str) else getattr(sigma, "__name__", type(sigma).__name__)


def is_folded(sigma: Operator, size: int) -> bool:
    """A function of two arguments is folded from the left. Any other takes all `size` labels at once."""
    function = function_of(sigma)
    try:
        signature = inspect.signature(function)
    except ValueError:  # max, min and numpy's functions
        return True
    if not inspect.isfunction(function) and getattr(function, "nin", None) == 2:
        return True
    takes_any = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in signature.parameters.values())
    for count in (size,) if takes_any else (2, size):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        return count == 2 and not takes_any
    raise InputError(f"the operator {name_of(sigma)}{signature} takes neither two labels nor the {size} of a bag")
