"""The processes that share one fit: those that torchrun started, or else this one alone."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import distributed

from algebra.errors import InputError


class Processes:
    """This process is number `rank` of `size`. All must make the same calls, and each is trivial for one alone."""

    def __init__(self, wanted: bool) -> None:
        self.rank, self.size = 0, 1
        if not wanted or "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["WORLD_SIZE"] == "1":
            return
        if not distributed.is_initialized():
            store, rank, size = next(distributed.rendezvous("env://"))
            # After a restart the store still has the addresses of the workers that died.
            store = distributed.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
            distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
            atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    def device(self, named: str | torch.device) -> str | torch.device:
        """Plain "cuda" is a card for each process."""
        return f"cuda:{os.environ['LOCAL_RANK']}" if self.size > 1 and str(named) == "cuda" else named

    def check_same(self, identity: Mapping[str, object]) -> None:
        digests = np.array([list(hashlib.sha256(repr(part).encode()).digest()) for part in identity.values()], float)
        spread = self.added(digests**2) * self.size - self.added(digests) ** 2
        for part, differs in zip(identity, spread.any(axis=1), strict=True):
            if differs:
                raise InputError(
                    f"the processes of this fit differ in its {part}; give all the same, or pass parallel=False"
                )

    def share(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.size == 1 else np.array_split(rows, self.size)[self.rank]

    def added(self, values: np.ndarray) -> np.ndarray:
        """The sum over all processes."""
        if self.size > 1:
            values = values.astype(float)
            distributed.all_reduce(torch.from_numpy(values))
        return values

    def any(self, here: bool) -> bool:
        """Whether this holds in some process."""
        return bool(self.added(np.array([here]))[0])

    def add_gradients(self, parameters: Sequence[torch.Tensor]) -> None:
        if self.size == 1:
            return
        used = self.added(np.array([parameter.grad is not None for parameter in parameters]))
        shared = [parameter for parameter, count in zip(parameters, used, strict=True) if count]
        if not shared:
            return
        flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad.to_dense()).flatten() for p in shared])
        distributed.all_reduce(flat, group=_group(flat.device.type))
        for parameter, part in zip(shared, flat.split([p.numel() for p in shared]), strict=True):
            parameter.grad = torch.empty_like(parameter).copy_(part.view(parameter.shape))

    def follow_first(self, tensors: Iterable[torch.Tensor]) -> None:
        """Overwrite the tensors with those of process 0."""
        for tensor in tensors if self.size > 1 else ():
            dense = tensor.detach().contiguous()
            distributed.broadcast(dense, 0, group=_group(dense.device.type))
            tensor.detach().copy_(dense)


@functools.cache
def _group(device_type: str) -> distributed.ProcessGroup | None:
    """Gloo serves the CPU. NCCL is set up only once a tensor on a card must be shared."""
    return distributed.new_group(backend="nccl") if device_type == "cuda" and distributed.is_nccl_available() else None
