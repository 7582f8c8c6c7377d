"""Levenberg-Marquardt descent. With tens of parameters it needs a few steps where plain gradients need hundreds."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from algebra.arrays.columns import to_numpy
from algebra.runtime.devices import usable_device

if TYPE_CHECKING:
    import torch

_FIRST_DAMPING = 0.03
_LEAST_DAMPING = 1e-6
_MOST_DAMPING = 1e3
_HOPE = 4  # a descent is thought to have so many steps left that gain as much as its last
_device: ContextVar[torch.device | None] = ContextVar("device", default=None)


@contextlib.contextmanager
def products_on(named: str | torch.device | None) -> Iterator[None]:
    """Within, `Quadratic.of` multiplies on this torch device. Plain "cpu" stays with numpy, and loads no torch."""
    token = _device.set(None if named is None or str(named) == "cpu" else usable_device(named))
    try:
        yield
    finally:
        _device.reset(token)


class Quadratic(NamedTuple):
    """A loss near a point: after a small step d it is `loss + 2 * gradient @ d + d @ curvature @ d`.

    Attributes:
        loss: The value at the point.
        gradient: Half the derivative, of shape [parameters].
        curvature: Half the second derivative or an estimate of it, of shape [parameters, parameters].

    >>> Quadratic.of(np.array([3.0]), np.array([[2.0]]))
    Quadratic(loss=9.0, gradient=array([6.]), curvature=array([[4.]]))
    """

    loss: float
    gradient: np.ndarray
    curvature: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray | torch.Tensor, jacobian: np.ndarray | torch.Tensor) -> Quadratic:
        """The sum of squares of `residuals [N]`, whose derivatives are `jacobian [N, parameters]`.

        Both are arrays, or both tensors. The products are taken in the Jacobian's precision, on the device of the fit.
        """
        loss = float(residuals @ residuals)
        if (device := _device.get()) is None and isinstance(jacobian, np.ndarray):
            narrowed = np.asarray(residuals, jacobian.dtype if jacobian.dtype.kind == "f" else None)
            return cls(loss, narrowed @ jacobian, jacobian.T @ jacobian)
        import torch

        narrow = torch.float32 if device is not None and device.type == "mps" else None  # it has no float64
        slopes = torch.as_tensor(jacobian).detach().to(device, narrow)
        return cls(loss, to_numpy(torch.as_tensor(residuals).detach().to(slopes) @ slopes), to_numpy(slopes.T @ slopes))


Stage = Callable[[np.ndarray], "Quadratic | ArrayLike"]  # parameters -> a Quadratic, or just the residuals


def expand(stage: Stage, point: np.ndarray) -> Quadratic:
    """The stage at a point. Bare residuals are differentiated numerically."""
    given = stage(point)
    if isinstance(given, Quadratic):
        return given
    residuals, steps = np.asarray(given, float).ravel(), 1e-7 * np.maximum(np.abs(point), 1)
    nearby = np.array([np.asarray(stage(point + step)).ravel() for step in np.diag(steps)])
    return Quadratic.of(residuals, (nearby - residuals).T / steps)


class Descent:
    """Descends on any stage, and counts the evaluations. `stop` is asked before each step."""

    def __init__(self, confine: Callable[[np.ndarray], np.ndarray], stop: Callable[[], bool]) -> None:
        self.confine, self.stop, self.evaluations = confine, stop, 0

    def __call__(
        self, stage: Stage, point: np.ndarray, steps: int, tolerance: float, needed: float = math.inf
    ) -> tuple[np.ndarray, float]:
        """Until a step gains less than `tolerance` of the loss, or the loss is unlikely to come down to `needed`."""
        point, damping = self.confine(point), _FIRST_DAMPING
        here, identity = self._at(stage, point), np.eye(len(point))
        for _ in range(steps):
            scale = here.curvature.trace() / len(point)
            if not (here.loss < math.inf and 0 < scale < math.inf) or damping > _MOST_DAMPING or self.stop():
                break
            step = np.linalg.solve(here.curvature + damping * scale * identity, here.gradient)
            if step @ here.gradient < tolerance * here.loss / 4 and damping <= _FIRST_DAMPING:
                break
            trial = self.confine(point - step)
            there = self._at(stage, trial)
            if (gain := here.loss - there.loss) <= 0:
                damping = max(damping * 8, _FIRST_DAMPING / 4)
                continue
            point, here, damping = trial, there, max(damping / 5, _LEAST_DAMPING)
            if gain < tolerance * here.loss or here.loss - _HOPE * gain > needed:
                break
        return point, here.loss

    def _at(self, stage: Stage, point: np.ndarray) -> Quadratic:
        self.evaluations += 1
        found = expand(stage, point)
        return found if math.isfinite(found.loss) else found._replace(loss=math.inf)
