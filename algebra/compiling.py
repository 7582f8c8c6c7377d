"""Compiling loops with numba."""

from collections.abc import Callable
from typing import Any


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit`, cached on disk. It is not, if neither the install nor the home folder can be written."""
    from numba import njit

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate
