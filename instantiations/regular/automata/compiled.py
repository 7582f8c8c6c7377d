"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from algebra import jit

F = TypeVar("F", bound=Callable[..., object])

# Numba compiles a function anew for each type of integer and for each literal; a cast keeps that to once.
signed = cast(Callable[[object], int], np.int64)
narrow = cast(Callable[[object], int], np.uint32)
flag = cast(Callable[[object], bool], np.bool_)

_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False}


def kernel(function: F) -> F:
    """A loop that allocates nothing, and so can do without the reference counts that cost more than a short fold."""
    return cast(F, jit(**_OPTIONS)(function))


def subroutine(function: F) -> F:
    """A part of a kernel. It compiles sooner for having no way in from Python, which must never call it."""
    return cast(F, jit(**_OPTIONS, no_cpython_wrapper=True)(function))


def inlined(function: F) -> F:
    """A small subroutine of an inner loop, where a call would cost more than the step."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True, "fastmath": True, "error_model": "numpy"}
    return cast(F, jit(**options)(function))


def numerical(function: F) -> F:
    """A kernel whose sums of floats may be reordered, so that they are done several at a time."""
    return cast(F, jit(**_OPTIONS, fastmath=True, error_model="numpy")(function))
