"""Public names that load at first use, so that `talg --help` imports nothing heavy."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def lazy(namespace: dict[str, Any], modules: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from its globals and the names that each of its modules gives it."""
    package = namespace["__name__"]
    namespace["__dir__"] = lambda: namespace["__all__"]  # for completion in a notebook
    module_of = {name: f".{module}" for module, names in modules.items() for name in names}

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return namespace.setdefault(name, getattr(importlib.import_module(module_of[name], package), name))

    return load
