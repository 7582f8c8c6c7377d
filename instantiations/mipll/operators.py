"""The operator σ that turns the hidden labels of a bag into its own."""

import functools
import inspect
import operator
from collections.abc import Iterable, Mapping

import numpy as np

from algebra import InputError
from algebra.typing import Function, Value

Operator = str | Function
Operators = Operator | Iterable[Operator] | Mapping[str, Operator]

OPERATORS: dict[str, Function] = {
    "sum": operator.add,
    "product": operator.mul,
    "xor": operator.xor,
    "max": max,
    "min": min,
}


def addition(*digits: int) -> int:
    """The first half of a bag and the second are two decimal numbers, each with its highest digit first."""
    half, odd = divmod(len(digits), 2)
    if odd:
        raise InputError(f"addition needs two numbers of equal length, but a bag has {len(digits)} digits")
    return sum(functools.reduce(lambda high, low: 10 * high + low, part) for part in (digits[:half], digits[half:]))


NAMED: dict[str, Function] = {**OPERATORS, "difference": operator.sub, "addition": addition}

# What the formulas of a grammar may call.
ARITHMETIC: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "mod": np.mod,
    "floordiv": np.floor_divide,
    "xor": np.bitwise_xor,
    "max": np.maximum,
    "min": np.minimum,
    "abs": np.abs,
}


class Tabulated:
    """An operator that was found, as its `results` for all tuples in order. One that no bag showed is None."""

    def __init__(self, name: str, results: list[Value], classes: int, size: int) -> None:
        self.__name__, self.results, self.classes, self.size = name, results, classes, size

    def __call__(self, *labels: int) -> Value:
        if len(labels) != self.size or not all(0 <= label < self.classes for label in labels):
            raise InputError(f"the operator {self.__name__} takes {self.size} labels in 0..{self.classes - 1}")
        return self.results[functools.reduce(lambda high, low: self.classes * high + low, labels)]

    def __repr__(self) -> str:
        return self.__name__


def function_of(sigma: Operator) -> Function:
    if callable(sigma):
        return sigma
    if not isinstance(sigma, str) or sigma.lower() not in NAMED:
        raise InputError(f"unknown operator {sigma!r}; choose from {', '.join(NAMED)}, or give a function")
    return NAMED[sigma.lower()]


def name_of(sigma: Operator) -> str:
    if isinstance(sigma, str):
        return sigma.lower()
    given = getattr(sigma, "__name__", type(sigma).__name__)
    return next((name for name, function in NAMED.items() if function is sigma), given)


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


def with_arity(sigma: Operator, arity: int) -> Function:
    """The operator as a function of exactly `arity` labels."""
    function = function_of(sigma)
    return (lambda *labels: functools.reduce(function, labels)) if arity != 2 and is_folded(sigma, arity) else function


def candidates_of(given: Operators) -> dict[str, Operator]:
    """One operator, several, or "auto" for the five of the paper."""
    if isinstance(given, str) and given.lower() == "auto":
        return dict(OPERATORS)
    if isinstance(given, Mapping):
        named = dict(given)
    else:
        listed: list[Value] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        named = {name_of(sigma): sigma for sigma in listed}
        if len(named) < len(listed):
            raise InputError("two of the operators have one name; give them as a dict by name")
    if not named:
        raise InputError("there is no operator to choose from")
    return {name: function_of(sigma) for name, sigma in named.items()}
