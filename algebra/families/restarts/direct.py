"""Direct search, for a loss that has no usable derivatives."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

_FIRST_STEP, _LAST_STEP = 0.02, 1e-4
_GROWTH = 1.5  # of the step after a success; four failures undo that, which is the one-fifth rule


def direct_search(
    loss: Callable[[np.ndarray], float],
    start: np.ndarray,
    confine: Callable[[np.ndarray], np.ndarray],
    stop: Callable[[], bool],
    rng: np.random.Generator,
) -> np.ndarray:
    """A (1+1) evolution strategy with mirrored steps. It returns `start` unless it finds a lower loss."""
    if stop():
        return start
    point, least, step = start, loss(start), _FIRST_STEP
    before = least
    while not stop():
        if step < _LAST_STEP:  # on a plateau or at a kink the step shrinks too soon, so a pass that gained is repeated
            if not least < before:
                break
            before, step = least, _FIRST_STEP
        direction = rng.normal(size=len(point))
        for sign in (1, -1):
            trial = confine(point + sign * step * direction)
            if (found := loss(trial)) < least:
                point, least, step = trial, found, step * _GROWTH
                break
        else:
            step /= _GROWTH**0.25
    return point
