"""A plan as a torch function: the compiled kernel on the CPU, and tensor operations in log space anywhere else."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from algebra.engine.probability import kernel
from algebra.engine.probability.steps import ONE, Step, convolution_triples
from algebra.engine.probability.tables import MAX_ENTRIES, check_size
from algebra.errors import InputError

if TYPE_CHECKING:
    from algebra.engine.probability.plan import Plan


def compiled_log_prob(plan: Plan, logits: torch.Tensor, keys: np.ndarray) -> torch.Tensor:
    if logits.dtype not in (torch.float32, torch.float64):
        logits = logits.float()
    return _Compiled.apply(logits, keys, plan.packed, logits.requires_grad and torch.is_grad_enabled())


class _Compiled(torch.autograd.Function):
    """Small batches spend most of their time on calls, so this makes few, and those to numpy."""

    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, keys: np.ndarray, packed: kernel.Packed, wanted: bool) -> torch.Tensor:
        given = logits.numpy(force=True)
        flat = np.ascontiguousarray(given).reshape(len(given), packed.segments[-1])
        result, gradient = np.empty(len(flat), flat.dtype), np.zeros((len(flat), flat.shape[1] * wanted), flat.dtype)
        job = flat, np.ascontiguousarray(keys), result, gradient
        finite = kernel.run(*job, None, *packed) or kernel.run(*job, True, *packed)
        ctx.kept = gradient, given.shape, None if finite else result == -np.inf
        return torch.from_numpy(result)

    @staticmethod
    def backward(ctx: Any, outer: torch.Tensor) -> tuple[Any, ...]:
        if torch.is_grad_enabled():
            raise InputError("second derivatives need Lifted(..., compiled=False)")
        gradient, shape, impossible = ctx.kept
        weights = outer.numpy()
        if impossible is not None:  # a loss made from log 0 may send back an infinity, and 0 times that is NaN
            weights = np.where(impossible, 0, weights)
        return torch.from_numpy((gradient * weights[:, None]).reshape(shape)), None, None, None


def log_sum(values: torch.Tensor, index: torch.Tensor, size: int) -> torch.Tensor:
    """The log-sum-exp along the last axis of the values with each index. An empty sum has no gradient."""
    shape = (*values.shape[:-1], size)
    index = index.expand(values.shape)
    top = values.new_full(shape, -torch.inf).scatter_reduce(-1, index, values.detach(), "amax")
    top = top.masked_fill(top == -torch.inf, 0)
    sums = values.new_zeros(shape).scatter_add(-1, index, (values - top.gather(-1, index)).exp())
    empty = sums == 0
    return (sums.masked_fill(empty, 1).log() + top).masked_fill(empty, -torch.inf)


class TensorPlan:
    """The steps of a plan on one device. Steps of one depth with the same wiring run as one operation."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.plan, self.device = plan, device
        depth: dict[int, int] = defaultdict(int)
        varies: dict[int, bool] = defaultdict(bool)  # with the candidate
        groups = defaultdict(list)
        for s in plan.steps:
            depth[s.out] = 1 + max(depth[s.left], depth[s.right])
            varies[s.out] = s.channel >= 0 or varies[s.left] or varies[s.right]
            sizes = tuple(plan.sizes[register] for register in (s.left, s.right, s.out))
            groups[depth[s.out], s.wiring, sizes, varies[s.left], varies[s.right]].append(s)
        self.groups = [groups[key] for key in sorted(groups, key=lambda key: key[0])]
        self.segment = self._tensor(np.repeat(np.arange(len(plan.segments)), plan.segments))
        self._arrays: dict[Any, torch.Tensor] = {}

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.int64, device=self.device)

    def _kept(self, array: np.ndarray) -> torch.Tensor:
        if id(array) not in self._arrays:
            self._arrays[id(array)] = self._tensor(array)
        return self._arrays[id(array)]

    def __call__(self, logits: torch.Tensor, keys: np.ndarray) -> torch.Tensor:
        """The output register `[B, size]`, summed over the candidates."""
        exact = logits.flatten(1).to(torch.float32 if self.device.type == "mps" else torch.float64)
        totals = log_sum(exact, self.segment, len(self.plan.segments))
        inputs = (exact - totals.masked_fill(totals == -torch.inf, 0)[:, self.segment])[:, None]
        observed = self._tensor(keys)
        # Each register is [B, 1 or candidates, size].
        registers = dict(enumerate(inputs.split([node.width for node in self.plan.inputs], -1), start=ONE + 1))
        registers[ONE] = exact.new_zeros(len(exact), 1, 1)
        for group in self.groups:
            left, right = (torch.stack([registers[getattr(s, side)] for s in group]) for side in ("left", "right"))
            if group[0].channel < 0:
                out = self._step(group[0], left, right)
            else:
                out = self._observing_step(
                    group[0], left, right, torch.stack([observed[..., s.channel] for s in group])
                )
            registers.update(zip((s.out for s in group), out.unbind(), strict=True))
        result = log_sum(registers[self.plan.output].transpose(1, 2), self.segment.new_zeros(1), 1)[..., 0]
        return result.to(torch.promote_types(logits.dtype, torch.float32))

    def _step(self, step: Step, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        if step.wiring.triples is not None:
            i, j, k = self._kept(step.wiring.triples)
        else:
            sizes = left.shape[-1], right.shape[-1]
            if sizes not in self._arrays:
                check_size(sizes[0] * sizes[1], "this sum as tensor operations", MAX_ENTRIES)
                self._arrays[sizes] = self._tensor(convolution_triples(*sizes))
            i, j, k = self._arrays[sizes]
        return log_sum(left[..., i] + right[..., j], k, self.plan.sizes[step.out])

    def _observing_step(self, step: Step, left: torch.Tensor, right: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
        wiring, size = step.wiring, self.plan.sizes[step.out]
        assert wiring.keys is not None
        if not len(wiring.keys):
            return (left[..., :1] + right[..., :1] - torch.inf).expand(*seen.shape, size)
        keys = self._kept(wiring.keys)
        number = torch.searchsorted(keys, seen).clamp(max=len(keys) - 1)[..., None]
        found = keys[number] == seen[..., None]
        if wiring.triples is None or wiring.starts is None:
            j = torch.arange(right.shape[-1], device=self.device).expand(*seen.shape, -1)
            used = (number >= j) & (number - j < left.shape[-1])
            i, k = (number - j) * used, 0 * j
        else:
            starts = self._kept(wiring.starts)
            column = starts[number] + torch.arange(int(np.diff(wiring.starts).max()), device=self.device)
            used = column < starts[number + 1]
            i, j, k = self._kept(wiring.triples)[:, column * used]
        values = left.expand(*seen.shape, -1).gather(-1, i) + right.expand(*seen.shape, -1).gather(-1, j)
        return log_sum(values.masked_fill(~(used & found), -torch.inf), k, size)
