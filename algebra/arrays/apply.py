"""One operator on whole columns, with the results that calling it on each row would give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import EXACT_IN_FLOAT, Column, as_column, is_numeric, is_tensor, items, to_numpy
from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES
from algebra.errors import AlgebraError, OperatorError
from algebra.syntax.terms import among

_FEW_ROWS = 12  # below this, plain calls cost less than setting up arrays
_KEEP_BOOLEANS = frozenset({"and", "or", "xor", "min", "max", "where"})


def apply(operator: Operator, columns: Sequence[Column], length: int, *, repeats: bool = True) -> Column:
    """`operator` on each row. `repeats=False` says that no two rows are alike, so looking for such is wasted."""
    if operator.batched:
        return _apply_batched(operator, columns, length)
    if any(is_tensor(column) and column.requires_grad for column in columns):
        from algebra.arrays.tensors import apply_to_tensors

        return apply_to_tensors(operator, columns)
    if not columns:
        return as_column([operator()])[np.zeros(length, np.int64)]
    columns = [to_numpy(column) if column.ndim == 1 else column for column in columns]
    if operator.symbol == among and is_numeric(columns[0]) and columns[1].ndim == 2:
        return (to_numpy(columns[1]) == columns[0][:, None]).any(axis=1)
    if length > _FEW_ROWS and all(map(is_numeric, columns)):
        result = apply_trace(operator, columns, length)
        if result is not None:
            return result
    if repeats and length > _FEW_ROWS and all(column.ndim == 1 and column.dtype != object for column in columns):
        sample, inverse = distinct_rows([distinct(column)[1] for column in columns], length)
        return _call_each(operator, [column[sample] for column in columns])[inverse]
    return _call_each(operator, columns)


def _apply_batched(operator: Operator, columns: Sequence[Column], length: int) -> Column:
    assert operator.batched
    columns = list(map(_unboxed, columns))
    if any(map(is_tensor, columns)):
        from algebra.arrays.tensors import all_tensors

        columns = all_tensors(columns)
    try:
        result = operator.batched(*columns)
    except AlgebraError:
        raise
    except Exception as error:
        raise operator.failure(f"{operator.symbol.name}, on whole columns,", error) from error
    if not hasattr(result, "__len__") or getattr(result, "ndim", 1) == 0 or len(result) != length:
        raise OperatorError(f"{operator.symbol.name} is vectorized, so it must return one row for each of its {length}")
    result = as_column(result)
    if not _within_sort(operator, result):
        raise OperatorError(f"{operator.symbol.name} returned a value that is not of sort {operator.symbol.result}")
    return result


def _unboxed(column: Column) -> Column:
    """Whole numbers among floats, as in [1, 2.5], are held as objects, on which most of numpy's functions fail."""
    if not isinstance(column, np.ndarray) or column.dtype != object or not {int, float}.issuperset(map(type, column)):
        return column
    values = column.tolist()
    if any(type(value) is int and abs(value) > EXACT_IN_FLOAT for value in values):
        return column
    return np.array(values)


def _call_each(operator: Operator, columns: Sequence[Column]) -> Column:
    arguments = [items(column) for column in columns]
    try:
        result = as_column(list(map(operator.function, *arguments)))
        if _within_sort(operator, result):
            return result
    except Exception:
        pass
    return as_column(list(map(operator, *arguments)))  # the slow way names the row that fails


def _within_sort(operator: Operator, result: Column) -> bool:
    sort = operator.symbol.result
    if not sort.finite:
        return True
    result = to_numpy(result)
    if result.dtype == bool:
        return (True in sort or not result.any()) and (False in sort or bool(result.all()))
    return result.ndim == 1 and all(value in sort for value in distinct(result)[0].tolist())


def apply_trace(operator: Operator, columns: Sequence[np.ndarray], length: int) -> np.ndarray | None:
    """The result through the operator's trace, or None where machine numbers might not behave as Python's."""
    if operator.trace is None or any(column.dtype == np.uint64 for column in columns):
        return None
    wide = [c if c.dtype == bool else c.astype(float if c.dtype.kind == "f" else np.int64, copy=False) for c in columns]
    try:
        with np.errstate(all="raise", under="ignore"):
            result = np.asarray(operator.trace.run(wide, exact_primitive))
    except (ArithmeticError, TypeError, ValueError):
        return None
    result = np.full(length, result) if result.ndim == 0 else result
    trusted = is_numeric(result) and _within_sort(operator, result) and _spot_check(operator, wide, result)
    return result if trusted else None


def _spot_check(operator: Operator, columns: Sequence[np.ndarray], result: np.ndarray) -> bool:
    """Whether the function agrees with its trace on the rows with the most extreme arguments."""
    for row in {int(find(column)) for column in columns[:4] for find in (np.argmin, np.argmax)}:
        try:
            expected, found = operator.function(*(column[row].item() for column in columns)), result[row].item()
            if expected != found and not math.isclose(expected, found, rel_tol=1e-12):
                return False
        except Exception:
            return False
    return True


def _magnitude(array: np.ndarray) -> int:
    return max(int(array.max()), -int(array.min())) if array.dtype.kind != "f" else 0


def exact_primitive(name: str, *operands: Any) -> np.ndarray:
    arrays = [np.asarray(operand) for operand in operands]
    if name not in _KEEP_BOOLEANS:
        arrays = [array.astype(np.int64) if array.dtype == bool else array for array in arrays]
    kinds = {array.dtype.kind for array in arrays}
    sizes = [_magnitude(array) for array in arrays]
    if kinds - set("bif") or max(sizes) >= (EXACT_IN_FLOAT if "f" in kinds or name == "truediv" else 1 << 62):
        raise OverflowError
    if "f" not in kinds and name in ("mul", "pow"):
        bits = sizes[0].bit_length() + sizes[1].bit_length() if name == "mul" else sizes[0].bit_length() * sizes[1]
        if bits > 63:
            raise OverflowError
    if name in ("truediv", "floordiv", "mod") and not arrays[1].all():  # inf / 0 sets no flag
        raise ZeroDivisionError
    if name == "where":
        return _select(*arrays)
    if name in ("min", "max"):
        first, second = arrays
        return _select(second < first if name == "min" else second > first, second, first)
    return PRIMITIVES[name](*arrays)


def _select(condition: np.ndarray, then: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Whole numbers must not turn into floats here, or later arithmetic on them would round."""
    if (then.dtype.kind == "f") != (otherwise.dtype.kind == "f"):
        if condition.all() or not condition.any():
            return np.broadcast_arrays(then if condition.all() else otherwise, condition)[0].copy()
        if (otherwise if then.dtype.kind == "f" else then).ndim:  # a literal, as in max(x, 0), is a float's 0
            raise TypeError
    return np.where(condition, then, otherwise)
