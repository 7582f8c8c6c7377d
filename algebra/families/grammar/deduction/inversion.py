"""Solving a traced operator for one of its arguments, on whole arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from algebra.arrays.tracing import PRIMITIVES, Trace

REMAINDER = (("arg", 0), ("arg", 1), ("mod", 0, 1))
QUOTIENT = (("arg", 0), ("arg", 1), ("floordiv", 0, 1))
MAGNITUDE = (("arg", 0), ("abs", 0))
_INVERTIBLE = frozenset({"add", "sub", "mul", "truediv", "neg", "xor"})
_RING = frozenset({"add", "sub", "mul", "neg"})


class Inversion:
    """The path from a trace's result down to an argument that occurs once, under primitives that can be undone.

    Attributes:
        possible: Whether there is such a path.
        modular: Whether it can also be followed with remainders.
    """

    def __init__(self, trace: Trace, place: int) -> None:
        self._steps = trace.steps
        self._depends: list[bool] = []
        for name, *operands in self._steps:
            inherited = name not in ("arg", "const") and any(self._depends[number] for number in operands)
            self._depends.append(inherited or (name, *operands) == ("arg", place))
        self._path: list[tuple[str, int, Sequence[int]]] = []  # a primitive, the side that leads on, its operands
        number = len(self._steps) - 1
        while self._steps[number][0] in _INVERTIBLE:
            name, *operands = self._steps[number]
            sides = [side for side, operand in enumerate(operands) if self._depends[operand]]
            if len(sides) != 1:
                break
            self._path.append((name, sides[0], operands))
            number = operands[sides[0]]
        self.possible = self._steps[number] == ("arg", place) and trace.primitives.isdisjoint({"where", "min", "max"})
        self.modular = self.possible and trace.primitives <= _RING

    def __call__(self, result: np.ndarray, args: Sequence[np.ndarray], modulus: int) -> tuple[np.ndarray, np.ndarray]:
        """The argument for each row of results `[rows, points]` and of the other `args`, and the rows that have one.

        With a modulus other than 0, results and answers are remainders. Overflow is ignored, as answers are checked.
        """
        known: dict[int, np.ndarray] = {}
        valid = np.ones(len(result), bool)
        with np.errstate(all="ignore"):
            for number, (name, *operands) in enumerate(self._steps):
                if name in ("arg", "const"):
                    known[number] = args[operands[0]] if name == "arg" else np.asarray(operands[0])
                elif not self._depends[number]:
                    known[number] = PRIMITIVES[name](*(known[operand] for operand in operands))
            for name, side, pair in self._path:
                result, solved = _undone(name, side, result, known[pair[side - 1]] if pair[1:] else result, modulus)
                if solved is not None:
                    valid &= np.broadcast_to(solved, result.shape).all(axis=1)
        return result % modulus if modulus else result, valid


def _undone(
    name: str, side: int, result: np.ndarray, other: np.ndarray, modulus: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The operand on one side of a primitive, and a mask of the cells where there is exactly one."""
    if name == "neg":
        return -result, None
    if name == "add":
        return result - other, None
    if name == "sub":
        return (other - result if side else result + other), None
    if name == "xor":
        return result.astype(np.int64) ^ other.astype(np.int64), None
    if name == "truediv":
        operand = other / result if side else result * other
        return operand, np.isfinite(operand) & (other != 0)
    if modulus:
        reciprocal = _reciprocals(modulus)[other.astype(np.int64) % modulus]
        return result * reciprocal, reciprocal != 0
    if np.result_type(result, other).kind == "f":
        return result / other, other != 0
    quotient, remainder = np.divmod(result, other)
    return quotient, (remainder == 0) & (other != 0)


@functools.lru_cache(maxsize=64)
def _reciprocals(modulus: int) -> np.ndarray:
    """The reciprocal of each remainder, or 0 where it has none."""
    return np.array([pow(value, -1, modulus) if np.gcd(value, modulus) == 1 else 0 for value in range(modulus)])
