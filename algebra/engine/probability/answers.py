"""What the questions on `Lifted` and on a `Result` share: checks of their arguments, and of their answers."""

import inspect
import numbers
import warnings
from collections.abc import Hashable, Iterable

import numpy as np

from algebra.arrays.keys import hashable
from algebra.doubts import Doubt, DoubtWarning
from algebra.engine.probability.inference import Uncertainty
from algebra.errors import InputError, Unsatisfiable, brief
from algebra.typing import IntArray, Value


def random_seed(seed: int | None) -> int:
    """The seed, or else one from torch's generator."""
    import torch

    if seed is None:
        return int(torch.randint(1 << 62, (), device="cpu"))
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"seed must be a whole number of at least 0, not {brief(seed)}")
    return int(seed)


def check_possible(possible: np.ndarray, rows: np.ndarray | None = None) -> None:
    """Nothing follows from an impossible observation, so a question about one has no answer."""
    if not possible.all():
        row = possible.argmin() if rows is None else rows[possible.argmin()]
        raise Unsatisfiable(f"row {row}: no assignment satisfies what is given, so nothing follows from it")


def warn_unless_proved(proved: np.ndarray) -> None:
    if not proved.all():
        finding = f"in {np.sum(~proved):,} of {len(proved):,} rows the assignment is valid but is not proved the best"
        warn_of_estimate(finding, "a term with an exact plan proves it")


def warn_of_estimate(finding: str, remedy: str) -> None:
    """The warning names the line that asked, since Python shows one only once for each line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("algebra."):
        frame, level = frame.f_back, level + 1
    warnings.warn(Doubt("estimate", finding, remedy), DoubtWarning, stacklevel=level)


def joined_uncertainty(rows: int, estimated: Iterable[tuple[IntArray, Uncertainty | None]]) -> Uncertainty | None:
    """That of a whole batch, from those of the rows that were estimated. The others have no error."""
    amount, kinds = np.zeros(rows), set()
    for places, found in estimated:
        if found is None:
            return None
        amount[places] = found.amount
        kinds.add(found.kind)
    return Uncertainty("standard error" if "standard error" in kinds else "bound", amount)


def merge_equal(outcomes: np.ndarray) -> tuple[list[Value], np.ndarray]:
    """A plan keeps 1 and 1.0 apart, but they are one outcome. Gives the merged ones, and each one's place there."""
    values, places = outcomes.tolist(), dict[Hashable, int]()
    codes = np.array([places.setdefault(hashable(value), len(places)) for value in values], np.int64)
    return [values[first] for first in np.unique(codes, return_index=True)[1]], codes
