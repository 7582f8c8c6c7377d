"""The torch device that a user names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from algebra.errors import InputError

if TYPE_CHECKING:
    import torch


def usable_device(named: Any) -> torch.device:
    """It is tried out, so that a wrong name fails before any work is done."""
    import torch

    try:
        probe = torch.zeros(1, device=named)
        probe.item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"the device {named!r} cannot be used: {str(error).splitlines()[0]}") from None
    return probe.device
