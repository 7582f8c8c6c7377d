"""A numpy function that gives its own gradient, as a torch function on any device, also under `torch.func`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch

from algebra.arrays.columns import Column
from algebra.errors import InputError

# (logits [B, W], columns, whether to differentiate) -> (log-probabilities [B], gradient [B, W], whether all are finite)
Rowwise = Callable[[np.ndarray, Sequence[Column], bool], tuple[np.ndarray, np.ndarray, bool]]
Outputs = tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]
_FIRST_ORDER = "second derivatives need Lifted(..., compiled=False)"


def differentiable(function: Rowwise, logits: torch.Tensor, columns: Sequence[Column]) -> torch.Tensor:
    """`function` of the logits and of columns that have a row for each example. The logits are read once."""
    if logits.dtype not in (torch.float32, torch.float64):
        logits = logits.float()
    differentiate = logits.requires_grad and torch.is_grad_enabled()
    try:
        return _Eager.apply(function, differentiate, logits, columns)
    except RuntimeError as error:
        if "setup_context" not in str(error):  # torch asks for that form, before any work, if a transform is active
            raise
    return _Transformable.apply(function, differentiate, logits, *columns)[0]


def from_columns(
    function: Callable[[Sequence[Column], int], np.ndarray], rows: int, columns: Sequence[Column]
) -> torch.Tensor:
    """`function(columns, rows)` as a CPU tensor with no gradient. Under `torch.func` nothing else can read a tensor."""
    return _FromColumns.apply(function, rows, *columns)


class _FromColumns(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> torch.Tensor:
        function, rows, *columns = inputs
        return torch.tensor(function(columns, rows), device="cpu")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *inputs: Any) -> tuple[torch.Tensor, int]:
        function, rows, *columns = inputs
        folded = (_folded(column, axis, info.batch_size) for column, axis in zip(columns, in_dims[2:], strict=True))
        return _FromColumns.apply(function, rows * info.batch_size, *folded).unflatten(0, (info.batch_size, rows)), 0


def _forward(function: Rowwise, differentiate: bool, logits: torch.Tensor, columns: Sequence[Column]) -> Outputs:
    """The values, their gradient, and a mask of the impossible rows if there may be any."""
    given = np.ascontiguousarray(logits.numpy(force=True))
    result, gradient, finite = function(given.reshape(len(given), math.prod(given.shape[1:])), columns, differentiate)
    values = torch.from_numpy(result)
    gradients = torch.from_numpy(gradient.reshape(given.shape) if differentiate else gradient)
    if not logits.is_cpu:
        values, gradients = values.to(logits.device), gradients.to(logits.device)
    return values, gradients, None if finite else values == -torch.inf


def _backward(weights: torch.Tensor, gradient: torch.Tensor, impossible: torch.Tensor | None) -> torch.Tensor:
    if impossible is not None:  # a loss made from log 0 may send back an infinity, and 0 times that is NaN
        weights = weights.masked_fill(impossible, 0)
    return gradient * weights.view(weights.shape + (1,) * (gradient.ndim - 1))


class _Eager(torch.autograd.Function):
    """The form that torch calls fastest. A small batch spends most of its time on such calls."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> torch.Tensor:
        values, *ctx.kept = _forward(*inputs)
        return values

    @staticmethod
    def backward(ctx: Any, *outer: Any) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError(_FIRST_ORDER)
        return None, None, _backward(outer[0], *ctx.kept), None


class _Transformable(torch.autograd.Function):
    """The form for `torch.func`. The gradient is an output, so that an attempt to differentiate it is noticed."""

    @staticmethod
    def forward(*inputs: Any) -> Outputs:
        function, differentiate, logits, *columns = inputs
        return _forward(function, differentiate, logits, columns)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Outputs) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*output[1:])

    @staticmethod
    def backward(ctx: Any, *outer: Any) -> tuple[torch.Tensor | None, ...]:
        weights, of_gradient, _ = outer
        if of_gradient is not None:
            raise InputError(_FIRST_ORDER)
        results: list[torch.Tensor | None] = [None] * len(ctx.needs_input_grad)
        if weights is not None:
            results[2] = _backward(weights, *ctx.saved_tensors)
        return tuple(results)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *inputs: Any) -> tuple[Any, ...]:
        """Rows are independent, so the mapped axis is folded into the batch."""
        function, differentiate, *columns = inputs
        logits, *columns = (_folded(c, axis, info.batch_size) for c, axis in zip(columns, in_dims[2:], strict=True))
        outputs = _Transformable.apply(
            function, differentiate or cast(torch.Tensor, logits).requires_grad, logits, *columns
        )
        unfolded = tuple(None if part is None else part.unflatten(0, (info.batch_size, -1)) for part in outputs)
        return unfolded, tuple(None if part is None else 0 for part in outputs)


def _folded(column: Column, axis: int | None, copies: int) -> Column:
    if axis is not None:
        return cast(torch.Tensor, column).movedim(axis, 0).flatten(0, 1)
    return torch.cat([column] * copies) if isinstance(column, torch.Tensor) else np.concatenate([column] * copies)
