"""A quick test of whether anything that some functions can read has changed."""

import gc
import operator
import types
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from algebra.arrays.columns import is_tensor, to_numpy
from algebra.arrays.operators import Operator
from algebra.arrays.streams import is_on_disk
from algebra.runtime.bytecode import names_in
from algebra.runtime.fingerprints import is_library, is_library_file
from algebra.typing import Function, Value

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, types.CodeType})
_COPIED_BYTES = 1 << 20
_Holder = TypeVar("_Holder")


class Snapshot:
    """What some functions close over, to any depth: cells, named globals, defaults, attributes and contents.

    Whatever is derived from an operator may be kept only as long as `changed` is false. Take the snapshot after the
    calls that derive it, since a function may fill a cache of its own. The state of installed libraries is not seen.

    Args:
        functions: Any callables, or `Operator`s.

    >>> weights = [1, 2]
    >>> snapshot = Snapshot([lambda a: weights[0] * a])
    >>> snapshot.changed()
    False
    >>> weights[0] = 3
    >>> snapshot.changed()
    True
    """

    def __init__(self, functions: Iterable[Function]) -> None:
        self._references: list[tuple[Callable[..., list[object]], object, list[object]]] = []
        self._buffers: list[tuple[Value, object]] = []
        self._names: set[str] = set()  # all that the user's code mentions
        seen: dict[int, object] = {}
        modules: list[tuple[types.ModuleType, set[str]]] = []  # each with the names that are watched in it
        pending: list[object] = list(functions)
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                if isinstance(value, types.ModuleType):
                    modules += [] if is_library(value.__name__) else [(value, set())]
                else:
                    pending += (part for part in self._watch(value) if type(part) not in _ATOMS)
            if not pending:
                for module, watched in modules:  # only now is it known which of their names may be read
                    if names := list(self._names - watched):
                        watched.update(names)
                        pending += self._record(_named, (vars(module), names))

    def changed(self) -> bool:
        """Whether any of the functions may now give other results."""
        for read, holder, before in self._references:
            now = read(holder)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                return True
        return any(_content(buffer) != before for buffer, before in self._buffers)

    def __reduce__(self) -> tuple[object, ...]:
        return _Outdated, ()  # a copy would watch other objects

    def _watch(self, value: Value) -> Iterator[object]:
        """Record what `value` holds, and yield those parts."""
        if isinstance(value, Operator):
            yield value.function
        elif isinstance(value, types.FunctionType):
            yield from value.__closure__ or ()
            if not is_library_file(value.__code__.co_filename):
                names = list(set(names_in(value.__code__)))
                self._names.update(names)
                yield from self._record(_named, (value.__globals__, names))
                yield from self._record(_function_parts, value)
        elif isinstance(value, type):
            if not is_library(value.__module__):
                yield from value.__bases__
                yield from self._record(_class_members, value)
        elif isinstance(value, dict):
            yield from self._record(_keys_and_values, value)
        elif isinstance(value, np.ndarray) and value.dtype == object:
            yield from self._record(_entries, value)
        elif isinstance(value, np.ndarray | bytearray) or is_tensor(value):
            if not is_on_disk(value):  # a mapped file may be larger than memory
                self._buffers.append((value, _content(value)))
        elif isinstance(value, tuple | frozenset):
            yield from value
        elif callable(value) and hasattr(type(value), "cache_info"):  # its cache fills, but its results stay
            yield value.__wrapped__
        elif isinstance(value, types.BuiltinFunctionType):
            yield value.__self__  # as in `table.get`
        elif not isinstance(value, types.FrameType):
            getattr(value, "__dict__", None)  # Python makes this dict on first use, which would look like a change
            yield from self._record(gc.get_referents, value)

    def _record(self, read: Callable[[_Holder], list[object]], holder: _Holder) -> list[object]:
        parts = read(holder)
        self._references.append((read, holder, parts))
        return parts


class _Outdated(Snapshot):
    def __init__(self) -> None:
        super().__init__([])

    def changed(self) -> bool:
        return True


def _named(holder: tuple[dict[str, object], list[str]]) -> list[object]:
    namespace, names = holder
    return list(map(namespace.get, names))


def _function_parts(function: types.FunctionType) -> list[object]:
    return [function.__code__, function.__defaults__, function.__kwdefaults__, function.__dict__]


def _class_members(kind: type) -> list[object]:
    return list(vars(kind).values())


def _keys_and_values(mapping: dict[object, object]) -> list[object]:
    return [*dict.keys(mapping), *dict.values(mapping)]


def _entries(array: np.ndarray) -> list[object]:
    return list(array.flat)


def _content(buffer: Value) -> object:
    """What stands for the numbers in an array or a tensor. A large one is not copied."""
    try:
        array = np.asarray(to_numpy(buffer))
    except (TypeError, RuntimeError, ValueError):  # the tensor is sparse, or has no values yet
        return None
    if array.nbytes > _COPIED_BYTES:
        return array.shape, zlib.crc32(array.ravel(order="K").view(np.uint8).data)
    return array.shape, array.tobytes()
