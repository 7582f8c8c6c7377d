"""Compiling loops with numba, with a disk cache that cannot go stale."""

import builtins
import dis
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra.runtime.bytecode import codes_in
from algebra.runtime.fingerprints import fingerprint

_CONSTANTS = (bool, int, float, complex, str, bytes, tuple, np.ndarray, np.generic)  # numba freezes such globals
_kernels: set[Callable[..., Any]] = set()


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like numba's `njit`, which caches the machine code on disk if any folder can be written.

    A cached kernel holds the code of the kernels that it calls, but numba renews it only when its own file changes.
    So the name under which it is cached gets a digest of those kernels, and of the constants that it reads.

    Args:
        options: The keywords of `numba.njit`.

    >>> @jit(nogil=True)
    ... def double(number):
    ...     return 2 * number
    """
    from numba import njit

    _announce_compilation()

    def decorate(function: Callable[..., Any]) -> Any:
        assert isinstance(function, types.FunctionType)
        digest = fingerprint([function.__code__, options, _dependencies(function)])
        function.__qualname__ = f"{function.__qualname__}_{digest[:12]}"
        _kernels.add(function)
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # no folder can be written
            return njit(**options)(function)

    return decorate


def _dependencies(function: types.FunctionType) -> dict[str, Any]:
    """The kernels and constants that a function reads, from its own module or as attributes of another."""
    namespace, codes = function.__globals__, list(codes_in(function.__code__))
    read = {step.argval for code in codes for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    if any(name not in namespace and not hasattr(builtins, name) for name in read):
        # It calls a kernel further down in its file, which may read anything that the file has imported.
        read = {name for name in namespace if not name.startswith("__")}
    found = {name: namespace.get(name) for name in sorted(read)}
    attributes = sorted({name for code in codes for name in code.co_names})
    for name, module in list(found.items()):
        if isinstance(module, types.ModuleType):
            found.update({f"{name}.{attribute}": vars(module).get(attribute) for attribute in attributes})
    return {name: digest for name, value in found.items() if (digest := _compiled_in(value)) is not None}


def _compiled_in(value: Any) -> Any:
    from numba.extending import is_jitted

    if is_jitted(value):
        return [value.py_func.__qualname__, value.py_func.__code__]
    return value if isinstance(value, _CONSTANTS) else None


@functools.cache
def _announce_compilation() -> None:
    """From now on, say on a terminal why the first use of a kernel takes some seconds."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, started: event.Event) -> None:
            ours = started.data["dispatcher"].py_func in _kernels
            if ours and not self.announced and sys.stderr and sys.stderr.isatty():
                self.announced = True
                print("compiling for this machine; later runs will start at once", file=sys.stderr)

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
