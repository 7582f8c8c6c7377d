"""The one kind of step that every plan is made of."""

from dataclasses import dataclass

import numpy as np

ONE = 0  # the register that holds the single number 1


@dataclass(frozen=True, eq=False)
class Wiring:
    """`out[k] += left[i] * right[j]` for each column (i, j, k) of `triples`. None stands for all i, j and k = i + j.

    With `keys`, an example runs only the part that belongs to its observed key: columns `starts[n] : starts[n + 1]`
    for `keys[n]`, or for a convolution the one sum with i + j = n.
    """

    triples: np.ndarray | None
    keys: np.ndarray | None = None
    starts: np.ndarray | None = None


@dataclass(frozen=True)
class Step:
    """Fills the register `out` from two others. A register is a vector of probabilities for each example."""

    label: str
    left: int
    right: int
    out: int
    wiring: Wiring
    channel: int = -1  # which observed key it reads, if any


def convolution_triples(left: int, right: int) -> np.ndarray:
    i, j = np.divmod(np.arange(left * right, dtype=np.int32), right)
    return np.stack([i, j, i + j])
