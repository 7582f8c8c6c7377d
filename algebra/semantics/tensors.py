"""Operators on columns that carry gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from algebra.errors import OperatorError
from algebra.semantics.columns import Column, is_tensor, items
from algebra.semantics.operators import Operator
from algebra.semantics.tracing import PRIMITIVES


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
    rows = [list(c) if is_tensor(c) else list(as_tensor(c, like)) if c.ndim > 1 else items(c) for c in columns]
    results = list(map(operator.function, *rows))
    if not any(map(is_tensor, results)):
        raise OperatorError(f"{operator.symbol.name} takes a network's output, so it must compute with torch tensors")
    return torch.stack([as_tensor(result, like) for result in results])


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
    return PRIMITIVES[name](*tensors)
