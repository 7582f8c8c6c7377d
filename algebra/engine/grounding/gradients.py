"""The values that a search found, as a torch function of the atoms' tables."""

import math
from typing import Any

import numpy as np
import torch

from algebra.arrays.columns import Column, is_tensor, to_numpy
from algebra.errors import InputError


class ThroughWinners(torch.autograd.Function):
    """The values of a search, whose derivative is that of the term at each example's winning grounding.

    `weights` holds a cell of the tables and a slope for each atom of each example, and each example's number of atoms.
    """

    @staticmethod
    def forward(ctx: Any, values: np.ndarray, weights: tuple[np.ndarray, ...], *tables: Column) -> torch.Tensor:
        ctx.weights, ctx.shapes = weights, [table.shape for table in tables]
        like = next((table for table in tables if is_tensor(table) and table.is_floating_point()), None)
        if like is None:
            return torch.from_numpy(values)
        return torch.as_tensor(values, dtype=like.dtype, device=like.device)

    @staticmethod
    def backward(ctx: Any, outer: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError("second derivatives need the dense strategy, or a smooth value")
        cells, slopes, atom_counts = ctx.weights
        weights, parts, first = to_numpy(outer), [], 0
        sizes = [math.prod(shape) for shape in ctx.shapes]
        flat = np.bincount(cells, slopes * weights.repeat(atom_counts), sum(sizes)).astype(weights.dtype)
        for shape, size, needed in zip(ctx.shapes, sizes, ctx.needs_input_grad[2:], strict=True):
            part, first = torch.from_numpy(flat[first : first + size].reshape(shape)), first + size
            parts.append(None if not needed else part if outer.is_cpu else part.to(outer.device))
        return None, None, *parts
