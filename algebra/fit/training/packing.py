"""The nested state of a trainer as what JSON holds and named arrays, so that no checkpoint needs pickle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from algebra.arrays.columns import to_numpy
from algebra.typing import Json, Stored


def pack(state: object) -> Stored:
    arrays: dict[str, np.ndarray] = {}

    def packed(value: object) -> Json:
        if isinstance(value, torch.Tensor | np.ndarray):
            name = str(len(arrays))
            arrays[name] = np.array(to_numpy(value)).ravel()
            return ["tensor" if isinstance(value, torch.Tensor) else "array", [name, list(value.shape)]]
        if isinstance(value, Mapping):
            entries = [[key, packed(entry)] for key, entry in value.items()]
            return ["counter" if isinstance(value, Counter) else "dict", entries]
        if isinstance(value, list | tuple):
            return ["list" if isinstance(value, list) else "tuple", [packed(entry) for entry in value]]
        return ["plain", value]

    return packed(state), arrays


def unpack(stored: Stored) -> Any:
    """Tensors come back on the CPU."""
    (kind, content), arrays = stored
    if kind in ("tensor", "array"):
        array = arrays[content[0]].reshape(content[1])
        return torch.tensor(array) if kind == "tensor" else array
    if kind in ("dict", "counter"):
        entries = {key: unpack((entry, arrays)) for key, entry in content}
        return Counter(entries) if kind == "counter" else entries
    if kind in ("list", "tuple"):
        listed = [unpack((entry, arrays)) for entry in content]
        return listed if kind == "list" else tuple(listed)
    return content
