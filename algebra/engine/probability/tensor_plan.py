"""A circuit as tensor operations on logarithms: for accelerators, whole distributions and second derivatives."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch

from algebra.engine.probability.circuit import ONE, Circuit, Step, convolution_triples
from algebra.engine.probability.limits import Limits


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
    """The layers of a circuit on one device."""

    def __init__(self, circuit: Circuit, output: int, device: torch.device) -> None:
        self.circuit, self.output, self.device = circuit, output, device
        self.layers, self.segments = circuit.layers(), circuit.segments()
        self.segment = self._tensor(np.repeat(np.arange(len(self.segments)), self.segments))
        self._arrays: dict[Hashable, torch.Tensor] = {}

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        with torch.inference_mode(False):  # it is kept, and a later call may train
            return torch.tensor(array, dtype=torch.int64, device=self.device)

    def _kept(self, array: np.ndarray) -> torch.Tensor:
        if id(array) not in self._arrays:
            self._arrays[id(array)] = self._tensor(array)
        return self._arrays[id(array)]

    def __call__(self, logits: torch.Tensor, certain: Sequence[np.ndarray], keys: torch.Tensor) -> torch.Tensor:
        """The output register `[B, size]`, summed over the candidates. `certain` are the logits of known inputs."""
        wide = logits.flatten(1).to(torch.float32 if self.device.type == "mps" else torch.float64)
        if certain:
            wide = torch.cat([wide, wide.new_tensor(np.concatenate(certain, axis=1))], dim=1)
        totals = log_sum(wide, self.segment, len(self.segments))
        inputs = (wide - totals.masked_fill(totals == -torch.inf, 0)[:, self.segment])[:, None]
        observed = keys.to(self.device)
        # Each register is [B, 1 or candidates, size].
        registers = dict(enumerate(inputs.split([node.width for node in self.circuit.inputs], -1), start=ONE + 1))
        registers[ONE] = wide.new_zeros(len(wide), 1, 1)

        def read(register: int) -> torch.Tensor:
            if register not in registers:
                parts = [registers[part] for part in self.circuit.parts(register)]
                candidates = max(part.shape[1] for part in parts)
                registers[register] = torch.cat([part.expand(-1, candidates, -1) for part in parts], dim=-1)
            return registers[register]

        for layer in self.layers:
            left = torch.stack([read(step.left) for step in layer])
            right = torch.stack([read(step.right) for step in layer])
            if layer[0].channel < 0:
                out = self._step(layer[0], left, right)
            else:
                seen = torch.stack([observed[..., step.channel] for step in layer])
                out = self._observing_step(layer[0], left, right, seen)
            registers.update(zip((step.out for step in layer), out.unbind(), strict=True))
        output = registers[self.output].transpose(1, 2)
        result = log_sum(output, self.segment.new_zeros(1), 1)[..., 0]
        return result.to(torch.promote_types(logits.dtype, torch.float32))

    def _step(self, step: Step, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        if step.wiring.triples is not None:
            i, j, k = self._kept(step.wiring.triples)
        else:
            sizes = left.shape[-1], right.shape[-1]
            if sizes not in self._arrays:
                Limits().check_total(sizes[0] * sizes[1], "this sum as tensor operations")
                self._arrays[sizes] = self._tensor(convolution_triples(*sizes))
            i, j, k = self._arrays[sizes]
        return log_sum(left[..., i] + right[..., j], k, self.circuit.sizes[step.out])

    def _observing_step(self, step: Step, left: torch.Tensor, right: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
        wiring, size = step.wiring, self.circuit.sizes[step.out]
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
