"""Digests of data and code that are the same in every process, so that stored work is never taken for other work.

A user's function counts with its code, its defaults, what it closes over and the globals that it names, to any depth.
The functions and classes of installed libraries count without what they call.
"""

import dataclasses
import functools
import hashlib
import json
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path

import numpy as np

from algebra.runtime.bytecode import names_in
from algebra.typing import Value

_BYTES_AT_ONCE = 1 << 24
_PLAIN = (type(None), bool, float, complex, str, bytes, range)
_Parts = tuple[str, Sequence[object]]  # a label, and the values that the digest also depends on


def fingerprint(value: object) -> str:
    """A digest of a value and of all that it refers to. An object may stand for itself by a method `fingerprint()`.

    Args:
        value: Any data or function.

    >>> def times(factor):
    ...     return lambda number: factor * number
    >>> fingerprint(times(2)) == fingerprint(times(2)) != fingerprint(times(3))
    True
    """
    digests: dict[int, str] = {}
    alive = []  # an id is unique only while its object exists
    stack: list[tuple[object, _Parts | None]] = [(value, None)]
    while stack:
        current, parts = stack.pop()
        if parts is not None:
            label, children = parts
            below = [digests[id(child)] for child in children]
            text = " ".join([label, *(sorted(below) if isinstance(current, Set) else below)])
            digests[id(current)] = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
        elif id(current) not in digests:
            digests[id(current)] = "cycle"
            alive.append(current)
            parts = _parts(current)
            stack.append((current, parts))
            stack.extend((child, None) for child in parts[1])
    return digests[id(value)]


def _parts(value: Value) -> _Parts:
    kind = type(value)
    if kind in _PLAIN:
        return repr(value), ()
    if kind is int:
        return hex(value), ()
    if kind in (list, tuple, set, frozenset):
        return kind.__name__, list(value)
    if kind in (dict, types.MappingProxyType):
        return "dict", [part for entry in value.items() for part in entry]
    if isinstance(value, types.CodeType):
        return value.co_code.hex(), [value.co_consts, value.co_names]
    if isinstance(value, types.ModuleType):
        return value.__name__, ()
    if isinstance(value, types.FunctionType):
        return _function_parts(value)
    if isinstance(value, types.MethodType):
        return "method", [value.__func__, value.__self__]
    if isinstance(value, type):
        return _class_parts(value)
    if callable(getattr(kind, "fingerprint", None)):
        return "declared", [kind, value.fingerprint()]
    if isinstance(value, np.ndarray):
        return _array_parts(value)
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        if torch.nn.parameter.is_lazy(value):
            return "lazy tensor", ()
        dense = value.detach().cpu().to_dense()
        return str(value.dtype), [(dense.float() if dense.dtype == torch.bfloat16 else dense).numpy(force=True)]
    return "object", [kind, *_state(value)]


def _array_parts(array: np.ndarray) -> _Parts:
    label = f"{array.dtype.str} {array.shape}"
    if array.dtype == object:
        values = array.ravel().tolist()
        try:
            return label + json.dumps(values), ()  # far quicker on a column of words or numbers
        except (TypeError, ValueError, RecursionError):
            return label, values
    digest, rows = hashlib.sha256(), np.atleast_1d(array)
    step = max(1, _BYTES_AT_ONCE * len(rows) // max(rows.nbytes, 1))
    for first in range(0, len(rows), step):  # in blocks, since a mapped file may be larger than memory
        digest.update(rows[first : first + step].tobytes())
    return label + digest.hexdigest(), ()


def _function_parts(function: types.FunctionType) -> _Parts:
    cells = []
    for cell in function.__closure__ or ():
        try:
            cells.append(cell.cell_contents)
        except ValueError:  # the variable has no value yet
            cells.append(None)
    if is_library_file(function.__code__.co_filename):
        return f"{function.__module__}.{function.__qualname__}", [function.__code__, cells]
    names = list(dict.fromkeys(names_in(function.__code__)))
    named = {name: function.__globals__[name] for name in names if name in function.__globals__}
    modules = [part for part in [*cells, *named.values()] if isinstance(part, types.ModuleType)]
    attributes = [
        {name: vars(module)[name] for name in names if name in vars(module)}
        for module in modules
        if not is_library(module.__name__)
    ]
    return "function", [function.__code__, function.__defaults__, function.__kwdefaults__, cells, named, attributes]


def _class_parts(kind: type) -> _Parts:
    if is_library(kind.__module__):
        return f"{kind.__module__}.{kind.__qualname__}", ()
    members = {
        name: member
        for name, member in vars(kind).items()
        if isinstance(member, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return kind.__name__, [kind.__bases__, members]


def _state(value: Value) -> list[object]:
    """What an object holds, as it would tell `copy`. Nothing of an open file or a lock can be compared."""
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if callable(value) and hasattr(value, "__wrapped__"):  # a cache or a compiled form of a function
        return [value.__wrapped__]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        return [getattr(value, "__dict__", None)]
    if isinstance(reduced, str):
        return [reduced]
    return [_without_caches(type(value), part) for part in reduced[1:]]


def _without_caches(kind: type, part: object) -> object:
    if isinstance(part, Iterator):
        return list(part)
    if not isinstance(part, Mapping):
        return part
    return {
        name: entry
        for name, entry in part.items()
        if not isinstance(getattr(kind, str(name), None), functools.cached_property)
    }


def is_library(module: str) -> bool:
    if module == "__main__" or module not in sys.modules:
        return False
    file = getattr(sys.modules[module], "__file__", None)
    return file is None or is_library_file(file)


@functools.cache
def is_library_file(file: str) -> bool:
    here = Path(__file__).parents[1]
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    folders = [here, here.with_name("instantiations"), *map(Path, installed)]
    return file.startswith("<frozen") or any(Path(file).is_relative_to(folder) for folder in folders)
