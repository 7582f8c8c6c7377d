"""Torch devices and their random numbers. Nothing here touches a device other than the one that is named."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from algebra.errors import InputError

if TYPE_CHECKING:
    import torch

_WITH_GENERATORS = ("cuda", "mps", "xpu")


def usable_device(named: str | torch.device) -> torch.device:
    """It is tried out, so that a wrong name fails before any work is done."""
    import torch

    try:
        probe = torch.zeros(1, device=named)
        probe.item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"the device {named!r} cannot be used: {str(error).splitlines()[0]}") from None
    return probe.device


@contextlib.contextmanager
def private_randomness(device: torch.device | None) -> Iterator[None]:
    """After this block, the generators of the CPU and of the device are as they were before it."""
    import torch

    with contextlib.ExitStack() as restore:
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        if device is not None and device.type in _WITH_GENERATORS:
            backend = getattr(torch, device.type)
            restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
        yield


def seed_torch(entropy: Sequence[int], device: torch.device | None) -> None:
    """Seed the generators of the CPU and of the device. `torch.manual_seed` would seed every card as well."""
    import torch

    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device is not None and device.type in _WITH_GENERATORS:
        backend = getattr(torch, device.type)
        with contextlib.nullcontext() if device.type == "mps" else backend.device(device):
            backend.manual_seed(seed)
