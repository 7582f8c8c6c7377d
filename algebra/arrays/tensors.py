"""Operators on columns that carry gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from algebra.arrays.columns import Column, is_tensor, items
from algebra.arrays.operators import Operator
from algebra.arrays.tracing import PRIMITIVES


def as_tensor(column: Any, like: torch.Tensor) -> torch.Tensor:
    """Numbers as a tensor of the type and on the device of `like`."""
    if not is_tensor(column):
        column = torch.from_numpy(np.array(column, dtype=float))
    return column.to(device=like.device, dtype=like.dtype)


def apply_to_tensors(operator: Operator, columns: Sequence[Column]) -> torch.Tensor:
    """`operator` on each row: at once if it is plain arithmetic, and otherwise by a call for each row."""
    like = next(column for column in columns if is_tensor(column) and column.requires_grad)
    if operator.trace and all(is_tensor(column) or column.dtype.kind in "biuf" for column in columns):
        axes = max(column.ndim for column in columns)
        aligned = [as_tensor(c, like).reshape(len(c), *[1] * (axes - c.ndim), *c.shape[1:]) for c in columns]
        result = operator.trace.run(aligned, lambda name, *operands: _primitive(name, operands, like))
        if is_tensor(result):
            return result
    rows = [
        list(as_tensor(c, like).as_subclass(_Attached)) if is_tensor(c) or c.ndim > 1 else items(c) for c in columns
    ]
    try:
        results = list(map(operator.function, *rows))
        if not any(map(is_tensor, results)):
            raise TypeError("its result is no tensor")
    except Exception as error:
        raise operator.failure(f"{operator.symbol.name}, on a network's output,", error) from error
    return torch.stack([as_tensor(result, like).as_subclass(torch.Tensor) for result in results])


def all_tensors(columns: Sequence[Column]) -> list[Column]:
    """Each column of numbers as a tensor. Floats take the type and device of those that already are."""
    like = next((c for c in columns if is_tensor(c) and c.is_floating_point()), torch.empty(0))

    def convert(column: np.ndarray) -> Column:
        if column.dtype.kind == "f":
            return as_tensor(column, like)
        return torch.tensor(column, device=like.device) if column.dtype.kind in "biu" else column

    return [column if is_tensor(column) else convert(column) for column in columns]


class _Attached(torch.Tensor):
    """A value that refuses to become a Python number, as it would in `math.exp`, losing its gradient unseen."""

    def __float__(self) -> float:
        raise TypeError("a tensor made into a plain number, as by `math` or `float`, has no gradient")

    item = __float__


def _primitive(name: str, operands: Sequence[Any], like: torch.Tensor) -> torch.Tensor:
    tensors = [as_tensor(operand, like) for operand in operands]
    if name == "where":
        return torch.where(tensors[0] != 0, tensors[1], tensors[2])
    if name in ("min", "max"):
        return torch.minimum(*tensors) if name == "min" else torch.maximum(*tensors)
    if name in ("and", "or", "xor"):
        tensors = [tensor.long() for tensor in tensors]
    if name == "truediv":
        # In `a / b if b else 0` the branch not taken must put no NaN into the gradient.
        zero = tensors[1] == 0
        return torch.where(zero, torch.nan, tensors[0] / tensors[1].masked_fill(zero, 1))
    if name == "pow":  # likewise in `a**0.5 if a > 0 else 0`
        plain = tensors[0].detach() ** tensors[1].detach()
        steep = ~plain.isfinite() | ((tensors[0] == 0) & (tensors[1] < 1))
        return torch.where(steep, plain, torch.where(steep, 1, tensors[0]) ** tensors[1])
    return PRIMITIVES[name](*tensors)
