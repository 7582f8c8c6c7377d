"""Whole numbers modulo a prime. They fit in arrays however long the numbers grow, and are never more than those."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from algebra.arrays.arithmetic import exact_primitive
from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES
from algebra.engine.probability.linear import POLYNOMIAL

_PRIME = 2_038_074_743  # its square fits in int64, and it is far from any round number


class Residues(NamedTuple):
    array: Any


def residues_of(numbers: Any) -> Any:
    if isinstance(numbers, Residues):
        return numbers.array
    if not isinstance(numbers, int) and np.asarray(numbers).dtype.kind not in "ib":
        raise TypeError
    return numbers % _PRIME if isinstance(numbers, int) else numbers.astype(np.int64) % _PRIME


def residues_of_results(operator: Operator, arguments: Sequence[np.ndarray | Residues]) -> np.ndarray | None:
    """None unless the operator is a polynomial in the `Residues`. It may do anything with the other arguments."""
    try:
        with np.errstate(all="raise"):
            return operator.trace and residues_of(operator.trace.run(arguments, _primitive))  # type: ignore[return-value]
    except (ArithmeticError, TypeError, ValueError):
        return None


def _primitive(name: str, *operands: Any) -> Any:
    if not any(isinstance(operand, Residues) for operand in operands):
        try:
            return exact_primitive(name, *operands)
        except OverflowError:
            pass
    if name == "where" and not isinstance(operands[0], Residues):
        return Residues(np.where(operands[0], *map(residues_of, operands[1:])))
    if name not in POLYNOMIAL:
        raise TypeError
    result = PRIMITIVES[name](*map(residues_of, operands))
    result -= result // _PRIME * _PRIME  # several times as fast as %
    return Residues(result)
