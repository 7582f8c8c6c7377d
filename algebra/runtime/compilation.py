"""Compiling loops with numba."""

import functools
from collections.abc import Callable
from typing import Any


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit`, cached on disk. It is not, if neither the install nor the home folder can be written."""
    from numba import njit

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            compiled = njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)
        cache = getattr(compiled, "_cache", None)
        if hasattr(cache, "_load_overload"):
            cache.load_overload = functools.partial(_load, cache)  # type: ignore[union-attr]
        return compiled

    return decorate


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """Read machine code from the cache. numba would first load its whole compiler and scipy, for a third of a second.

    The code needs only the symbols of the runtime and of hashing. A compilation loads the rest for itself.
    """
    import numba.cpython.hashing  # noqa: F401
    from numba.core.runtime import rtsys

    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)
