"""Python's arithmetic on arrays of machine numbers, with a mark on each cell where the two could differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algebra.arrays.columns import EXACT_IN_FLOAT, widened
from algebra.arrays.tracing import PRIMITIVES, Trace

_SAFE_INTEGER = 1 << 62  # two whole numbers below this can be added in int64
SAFE_FACTOR = 1 << 31  # and two below this can be multiplied
_BITWISE = frozenset({"and", "or", "xor"})
_DIVISIONS = frozenset({"truediv", "floordiv", "mod"})


class Computed(NamedTuple):
    """Results in machine numbers.

    Attributes:
        values: An array of bool, int64 or float64.
        unsure: A mask of the cells where Python might give another value, another type or an error, or None if there
            are none. Everywhere else `values` holds exactly what the function returns.
    """

    values: np.ndarray
    unsure: np.ndarray | None


def compute(trace: Trace, arrays: Sequence[np.ndarray]) -> Computed | None:
    """Run a trace on arrays, or return None if machine numbers cannot hold its arguments or constants.

    Args:
        trace: The function.
        arrays: An array for each argument. They are broadcast together, and the result has that shape.

    >>> from algebra.arrays.tracing import trace
    >>> compute(trace(lambda a: 6 // a, 1), [np.array([2, 0])])
    Computed(values=array([3, 6]), unsure=array([False,  True]))
    """
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    if 0 in shape:
        return None
    arithmetic = _Arithmetic(floats=trace.exact_on_floats)
    try:
        with np.errstate(all="ignore"):
            values = _machine_numbers(trace.run(list(map(widened, arrays)), arithmetic))
    except TypeError:
        return None
    if values.shape != shape or any(values is array for array in arrays):
        values = np.broadcast_to(values, shape).copy()
    return Computed(values, arithmetic.unsure_cells(shape))


class _Arithmetic:
    """Interprets primitives, and collects a mask for each reason to distrust some cells."""

    def __init__(self, floats: bool) -> None:
        self._floats = floats
        self._masks: list[np.ndarray] = []

    def unsure_cells(self, shape: tuple[int, ...]) -> np.ndarray | None:
        if not self._masks:
            return None
        unsure = np.zeros(shape, bool)
        for mask in self._masks:
            unsure |= mask
        return unsure if unsure.any() else None

    def __call__(self, name: str, *operands: np.ndarray | float) -> np.ndarray:
        arrays = list(map(_machine_numbers, operands))
        if name == "where":
            return self._select(arrays[0].astype(bool, copy=False), *arrays[1:])
        if name in ("min", "max"):
            return self._extreme(name, *arrays)
        if name in _BITWISE:
            return np.asarray(PRIMITIVES[name](*arrays))
        arrays = [array.astype(np.int64) if array.dtype == bool else array for array in arrays]
        whole = name != "truediv" and all(array.dtype == np.int64 for array in arrays)
        if not whole and not self._floats:
            raise TypeError("this trace does not hold for floats")
        if whole and name in ("mul", "pow"):
            return self._product(*arrays) if name == "mul" else self._whole_power(*arrays)
        limit = _SAFE_INTEGER if whole else EXACT_IN_FLOAT
        self._masks += [(array >= limit) | (array <= -limit) for array in arrays if reaches(array, limit)]
        if name in _DIVISIONS and not arrays[1].all():
            zero = arrays[1] == 0
            self._masks.append(zero)
            arrays[1] = arrays[1] + zero
        if name == "pow":
            power = np.asarray(np.float_power(*arrays))  # it rounds as Python does, which `np.power` need not
            self._masks.append(~np.isfinite(power))
            return power
        return np.asarray(PRIMITIVES[name](*arrays))

    def _product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if reaches(left, SAFE_FACTOR) or reaches(right, SAFE_FACTOR):
            self._masks.append(abs(left.astype(float) * right) >= _SAFE_INTEGER)
        return np.asarray(left * right)

    def _whole_power(self, base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
        largest = max(int(base.max()), -int(base.min()))
        if largest.bit_length() * int(exponent.max()) > 62:
            self._masks.append(np.float_power(abs(base.astype(float)), exponent) >= _SAFE_INTEGER)
        if exponent.min() < 0:  # Python's result is then a float
            self._masks.append(exponent < 0)
            exponent = np.maximum(exponent, 0)
        return np.asarray(base**exponent)

    def _extreme(self, name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        # Which of two numbers wins against NaN depends on how the function wrote the comparison.
        self._masks += [np.isnan(side) for side in (first, second) if side.dtype == float and np.isnan(side.min())]
        return self._select(self("lt" if name == "min" else "gt", second, first), second, first)

    def _select(self, condition: np.ndarray, then: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """Python keeps the type of the branch that it takes, so branches of two types cannot share an array."""
        if then.dtype == otherwise.dtype:
            return np.where(condition, then, otherwise)
        mostly_then = 2 * np.count_nonzero(condition) >= condition.size
        self._masks.append(~condition if mostly_then else condition)
        shape = np.broadcast_shapes(condition.shape, then.shape, otherwise.shape)
        return np.broadcast_to(then if mostly_then else otherwise, shape).copy()


def _machine_numbers(operand: np.ndarray | float) -> np.ndarray:
    array = np.asarray(operand)
    if array.dtype not in (bool, np.int64, np.float64):
        raise TypeError("not a machine number")
    return array


def reaches(array: np.ndarray, limit: int) -> bool:
    """Whether this is an array of whole numbers of which one is at least this large, with either sign."""
    return array.dtype == np.int64 and bool(array.max() >= limit or array.min() <= -limit)
