"""Operators on columns that carry gradients."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from algebra.arrays.columns import Column, has_gradient, is_tensor, item, items, to_numpy
from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES
from algebra.errors import OperatorError
from algebra.runtime.watchdog import Overdue, calls_operators
from algebra.syntax.connectives import equal
from algebra.typing import Value


def as_tensor(column: Column | ArrayLike, like: torch.Tensor) -> torch.Tensor:
    """Numbers as a tensor of the type and on the device of `like`."""
    if not is_tensor(column):
        column = torch.from_numpy(np.array(column, dtype=float))
    return column.to(device=like.device, dtype=like.dtype)


def apply_to_tensors(operator: Operator, columns: Sequence[Column]) -> torch.Tensor:
    """The operator on each row: at once if it is plain arithmetic, and otherwise by a call for each row.

    Args:
        operator: One that is not batched.
        columns: Its arguments, of which at least one is a tensor with a gradient. The result has its type and device.
    """
    like = next(column for column in columns if has_gradient(column))
    columns = [to_numpy(column) if column.ndim == 1 and not has_gradient(column) else column for column in columns]
    result = _by_trace(operator, columns, like)
    if result is not None:
        return result
    if not len(like):
        return like.new_zeros(0)
    rows = [_rows(column, like) for column in columns]
    call = f"{operator.symbol.name}, on a network's output,"
    try:
        results = _call_rows(operator, rows)
        if not any(map(is_tensor, results)):
            raise TypeError("its result is no tensor")
        result = torch.stack([as_tensor(result, like).as_subclass(torch.Tensor) for result in results])
    except Overdue:
        raise operator.overdue(call) from None
    except Exception as error:
        raise operator.failure(call, error) from error
    if result.ndim == 1 and all(column.ndim == 1 for column in columns):
        _check_on_numbers(operator, columns, result)
    return result


def _by_trace(operator: Operator, columns: Sequence[Column], like: torch.Tensor) -> torch.Tensor | None:
    trace, axes = operator.trace, max(column.ndim for column in columns)
    if trace is None or not all(map(_holds_numbers, columns)):
        return None
    if axes > 1 and (operator.symbol == equal or trace.primitives & {"where", "min", "max"}):
        return None  # on vectors these do not work entry by entry
    aligned = [as_tensor(c, like).reshape(len(c), *[1] * (axes - c.ndim), *c.shape[1:]) for c in columns]
    result = trace.run(aligned, lambda name, *operands: _primitive(name, operands, like))
    return as_tensor(result, like) if is_tensor(result) else like.new_full((len(like),), result)


def _holds_numbers(column: Column) -> bool:
    if is_tensor(column) or column.dtype.kind in "biuf":
        return True
    return column.ndim == 1 and {bool, int, float}.issuperset(map(type, column))


def _rows(column: Column, like: torch.Tensor) -> list[Value]:
    if is_tensor(column) or column.ndim > 1:
        return list(as_tensor(column, like).as_subclass(_Attached))
    return items(column)


@calls_operators
def _call_rows(operator: Operator, rows: Sequence[Sequence[Value]]) -> list[Value]:
    return list(map(operator.function, *rows))


def _check_on_numbers(operator: Operator, columns: Sequence[Column], result: torch.Tensor) -> None:
    """A function may take another branch on a tensor, as after `isinstance(a, float)`, and so give a wrong loss."""
    numbers = [to_numpy(column) for column in columns]
    try:
        expected = np.array(_call_rows(operator, list(map(items, numbers))), float)
    except Overdue:
        raise operator.overdue(operator.symbol.name) from None
    except Exception:  # it is written for tensors alone
        return
    for row in np.flatnonzero(~np.isclose(to_numpy(result), expected, rtol=1e-3, equal_nan=True)).tolist():
        args = [item(column, row) for column in numbers]
        precise = [  # in float64, so that rounding explains no difference
            torch.tensor(arg, dtype=torch.float64) if is_tensor(column) else arg
            for arg, column in zip(args, columns, strict=True)
        ]
        found = float(operator.function(*precise))
        if not np.isclose(found, expected[row], equal_nan=True):
            raise OperatorError(
                f"{operator.show_call(args)} is {expected[row]:g} on numbers but {found:g} on a network's output, "
                "a tensor; an operator that is trained through must not test the type or identity of its arguments"
            )


def all_tensors(columns: Sequence[Column]) -> list[Column]:
    """Each column of numbers as a tensor. Floats take the type and device of those that already are."""
    like = next((c for c in columns if is_tensor(c) and c.is_floating_point()), torch.empty(0))

    def convert(column: Column) -> Column:
        if column.dtype.kind == "f":
            return as_tensor(column, like)
        return torch.tensor(column, device=like.device) if column.dtype.kind in "biu" else column

    return [column if is_tensor(column) else convert(column) for column in columns]


class _Attached(torch.Tensor):
    """A value that refuses to become a Python number, as it would in `math.exp`, losing its gradient unseen."""

    def __float__(self) -> float:
        raise TypeError("a tensor made into a plain number, as by `math` or `float`, has no gradient")

    item = __float__

    def __hash__(self) -> int:
        raise TypeError("a tensor is hashed by its identity, so it is never found in a set or a dict")


def _primitive(name: str, operands: Sequence[torch.Tensor | float], like: torch.Tensor) -> torch.Tensor:
    tensors = [as_tensor(operand, like) for operand in operands]
    if name == "where":
        return torch.where(tensors[0] != 0, tensors[1], tensors[2])
    if name in ("min", "max"):
        return torch.minimum(*tensors) if name == "min" else torch.maximum(*tensors)
    if name in ("and", "or", "xor"):
        tensors = [tensor.long() for tensor in tensors]
    if name == "floordiv":  # a step function, for which torch defines no derivative
        return tensors[0].detach() // tensors[1].detach()
    if name == "mod":  # in `a % b if b else 0`, as for a division
        zero = tensors[1] == 0
        return torch.where(zero, torch.nan, tensors[0] % tensors[1].masked_fill(zero, 1))
    if name == "truediv":
        # In `a / b if b else 0` the branch not taken must put no NaN into the gradient.
        zero = tensors[1] == 0
        return torch.where(zero, torch.nan, tensors[0] / tensors[1].masked_fill(zero, 1))
    if name == "pow":  # likewise in `a**0.5 if a > 0 else 0`
        plain = tensors[0].detach() ** tensors[1].detach()
        steep = ~plain.isfinite() | ((tensors[0] == 0) & (tensors[1] < 1))
        return torch.where(steep, plain, torch.where(steep, 1, tensors[0]) ** tensors[1])
    return PRIMITIVES[name](*tensors)
