"""Compiling loops with numba, with a disk cache that cannot go stale."""

import functools
import gc
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra.runtime.bytecode import names_in
from algebra.runtime.fingerprints import fingerprint

_CONSTANTS = (bool, int, float, complex, str, bytes, tuple, np.ndarray, np.generic)  # numba freezes such globals
_kernels: set[types.FunctionType] = set()


def jit(**options: Any) -> Callable[[Callable[..., object]], Any]:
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

    _watch_compilation()
    options = {"no_cfunc_wrapper": True, **options}

    def decorate(function: Callable[..., object]) -> Any:
        assert isinstance(function, types.FunctionType)
        digest = fingerprint([function.__code__, options, _dependencies(function)])
        function.__qualname__ = f"{function.__qualname__}_{digest[:12]}"
        _kernels.add(function)
        if options.get("no_cpython_wrapper"):  # only other kernels can call it, and they are cached with its code
            return njit(**options)(function)
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # no folder can be written
            return njit(**options)(function)

    return decorate


def _dependencies(function: types.FunctionType) -> dict[str, object]:
    """The kernels and constants that a function reads, from its own module or as attributes of another."""
    from numba.extending import is_jitted

    namespace, names = function.__globals__, sorted(set(names_in(function.__code__)))
    found = {name: namespace[name] for name in names if name in namespace}
    source = "".join(linecache.getlines(function.__code__.co_filename))
    if any(f"\ndef {name}(" in source for name in names if name not in namespace):
        # It calls a kernel further down in its file, which may read anything that the file has imported.
        found = {name: value for name, value in namespace.items() if not name.startswith("__")}
        found["__source__"] = source
    for name, module in list(found.items()):
        if isinstance(module, types.ModuleType):
            found.update({f"{name}.{attribute}": vars(module).get(attribute) for attribute in names})
    kernels = {name: value.py_func for name, value in found.items() if is_jitted(value)}
    constants = {name: value for name, value in found.items() if isinstance(value, _CONSTANTS)}
    return constants | {name: [kernel.__qualname__, kernel.__code__] for name, kernel in kernels.items()}


@functools.cache
def _watch_compilation() -> None:
    """From now on, say on a terminal why the first use of a kernel takes some seconds, and collect no garbage then.

    The compiler makes very many objects that live until it is done, so collecting among them is wasted.
    """
    from numba.core import event

    class Watcher(event.Listener):
        announced = False
        paused_for: object = None  # the outermost kernel that is being compiled

        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"].py_func not in _kernels:
                return
            if gc.isenabled():
                self.paused_for = started.data["dispatcher"]
                gc.disable()
            if not self.announced and sys.stderr and sys.stderr.isatty():
                self.announced = True
                print("compiling for this machine; later runs will start at once", file=sys.stderr)

        def on_end(self, ended: event.Event) -> None:
            if ended.data["dispatcher"] is self.paused_for:
                self.paused_for = None
                gc.enable()

    event.register("numba:compile", Watcher())
