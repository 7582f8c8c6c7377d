"""Copies of a user's functions and classes that can reach nothing but what is known to treat stand-ins faithfully.

A copy has the same bytecode, but each global, closure variable and class attribute is replaced: by its own copy, by a
version that knows about stand-ins, or by a barrier that ends the proof when it is touched. So `type`, `isinstance`,
`random` or numpy cannot lead to a false proof, under whatever name and in whichever helper they are used.
"""

from __future__ import annotations

import abc
import builtins
import collections
import enum
import functools
import operator
import types
import typing
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import cast

from algebra.laws.law import Constant
from algebra.laws.proofs import library
from algebra.laws.proofs.paths import Unsupported, refuse
from algebra.laws.proofs.stand_ins import real_type
from algebra.laws.proofs.vetting import is_faithful
from algebra.laws.values.copies import attributes
from algebra.runtime.bytecode import closure_values, codes_in
from algebra.typing import Function, Value

_PLAIN = (types.NoneType, bool, int, float, str, bytes, Fraction, range)
_MAX_OBJECTS = 20_000
_TRANSPARENT = {id(value) for value in library.TRANSPARENT}
_MARKER_BASES = (object, abc.ABC, typing.Generic)
_AS_THEY_ARE = ("__dataclass_fields__", "__dataclass_params__")  # read by `dataclasses`; code cannot name them
_ANNOTATIONS = ("__annotations__", "__annotate_func__", "__annotations_cache__")  # the last two from Python 3.14
_NOT_COPIED = ("__dict__", "__weakref__", "__slots__", "__slotnames__", "__abstractmethods__", *_ANNOTATIONS)
_HEAP_TYPE = 1 << 9


class _Barrier:
    """Stands in for anything that a proof must not rely on."""

    __getattribute__ = __setattr__ = __call__ = __get__ = __eq__ = __hash__ = __bool__ = __repr__ = refuse


class _TypeName:
    """Stands in for a type such as `int`: calling it converts, and the sandbox's `isinstance` knows what it means."""

    __slots__ = ("_convert",)

    def __init__(self, convert: Function) -> None:
        self._convert = convert

    def __call__(self, *args: Value) -> Value:
        return self._convert(*args)

    def __or__(self, other: object) -> tuple[object, ...]:
        return self, other

    __ror__ = __or__
    __repr__ = refuse


class _Module:
    __slots__ = ("_look_up",)

    def __init__(self, look_up: Callable[[str], Value]) -> None:
        self._look_up = look_up

    def __getattr__(self, name: str) -> Value:
        return self._look_up(name)


class Sandbox:
    """Makes the copies, each once."""

    def __init__(self) -> None:
        self.codes: set[types.CodeType] = set()  # of the functions that were let in
        self._copies: dict[int, tuple[object, Value]] = {}  # holding the original keeps its id unique
        self._originals: dict[int, Value] = {}
        self._watched: list[tuple[object, list[object]]] = []

    def copy(self, value: Value) -> Value:
        if type(value) in _PLAIN:
            return value
        if id(value) not in self._copies:
            if len(self._copies) > _MAX_OBJECTS:
                raise Unsupported
            self._remember(value, _Barrier())  # for a value that contains itself
            self._remember(value, self._copied(value))
        return self._copies[id(value)][1]

    def check_unchanged(self) -> None:
        """An operator that leaves something behind for its next call is no function of its arguments."""
        for holder, before in self._watched:
            now = _contents(holder)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                raise Unsupported

    def _remember(self, original: object, copied: Value) -> Value:
        self._copies[id(original)] = original, copied
        self._originals[id(copied)] = original if type(copied) is not _Barrier else None
        return copied

    def _watch(self, holder: Value) -> Value:
        self._watched.append((holder, _contents(holder)))
        return holder

    def _copied(self, value: Value) -> Value:
        kind = type(value)
        if kind is types.BuiltinFunctionType and value in library.FUNCTIONS:
            return library.FUNCTIONS[value]
        if value is isinstance:
            return self._isinstance
        if id(value) in _TRANSPARENT:
            return value
        if isinstance(value, type):
            return self._class(value)
        if kind is types.FunctionType:
            return self._function(value)
        if kind is types.MethodType:
            return lambda *args, **named: self.copy(value.__func__)(self.copy(value.__self__), *args, **named)
        if kind is Constant:
            return lambda: self.copy(value.value)
        if kind is functools.partial:
            return functools.partial(self.copy(value.func), *self.copy(value.args), **self.copy(value.keywords))
        if kind in (staticmethod, classmethod):
            return kind(self.copy(value.__func__))
        if kind is property:
            return property(*map(self.copy, (value.fget, value.fset, value.fdel)))
        if kind is types.ModuleType:
            return _Module(lambda name: self.copy(getattr(value, name)))
        if kind in (tuple, frozenset, list, set, dict) and len(value) <= _MAX_OBJECTS:
            return self._container(value)
        if isinstance(value, enum.Enum):
            return value if self.copy(kind) is kind else _Barrier()
        return self._instance(value)

    def _container(self, value: Value) -> Value:
        parts = [self.copy(part) for part in _contents(value)]
        if type(value) in (set, frozenset):  # built anew, it might be iterated in another order
            copied = value.copy() if all(map(operator.is_, parts, value)) else _Barrier()
        else:
            copied = dict(zip(parts[::2], parts[1::2], strict=True)) if type(value) is dict else type(value)(parts)
        return self._watch(copied) if type(copied) in (list, set, dict) else copied

    def _function(self, function: types.FunctionType) -> Value:
        code, cells = function.__code__, closure_values(function)
        read = {name for inner in codes_in(code) for name in inner.co_names}
        known = collections.ChainMap(function.__globals__, vars(builtins))
        outer = {name: known[name] for name in sorted(read) if name in known}
        if len(cells) < len(code.co_freevars) or not is_faithful(code, outer, cells):
            return _Barrier()
        names: dict[str, object] = {"__builtins__": {}}
        closure = tuple(types.CellType() for _ in cells)
        copied = self._remember(function, types.FunctionType(code, names, None, None, closure))
        names.update({name: self.copy(value) for name, value in outer.items()})
        for cell, value in zip(closure, cells.values(), strict=True):
            cell.cell_contents = self.copy(value)
        copied.__defaults__, copied.__kwdefaults__ = (
            self.copy(function.__defaults__),
            self.copy(function.__kwdefaults__),
        )
        self.codes.update(codes_in(code))
        return self._watch(copied)

    def _class(self, cls: Value) -> Value:
        if cls in library.CONSTRUCTORS or cls is type:
            return _TypeName(library.CONSTRUCTORS.get(cls, self._type))
        if isinstance(cls, enum.EnumType):
            return cls if _is_plain_enum(cls) else _Barrier()
        if cls.__module__ in ("builtins", "numbers", "collections.abc"):
            return _TypeName(refuse)
        members, bases = dict(vars(cls)), [base for base in cls.__bases__ if base not in _MARKER_BASES]
        if bases == [tuple] and "_fields" in members:
            defaults = self.copy(cls.__new__.__defaults__)
            plain: Value = collections.namedtuple(cls.__name__, cls._fields, defaults=defaults)  # type: ignore[misc]
            bases, members = [plain], {name: m for name, m in members.items() if _is_added(m, vars(plain).get(name))}
        else:
            bases = [self.copy(base) for base in bases]
        is_python = (
            cls.__flags__ & _HEAP_TYPE and type(cls) in (type, abc.ABCMeta) and "__init_subclass__" not in members
        )
        if not is_python or not all(type(base) is type for base in bases):
            return _Barrier()
        slots = {"__slots__": vars(cls)["__slots__"]} if "__slots__" in vars(cls) else {}
        copied = self._remember(cls, type(cls.__name__, tuple(bases), slots))
        for name, member in members.items():
            if name not in _NOT_COPIED and not isinstance(member, types.MemberDescriptorType):
                setattr(copied, name, member if name in _AS_THEY_ARE else self.copy(member))
        copied.__slotnames__ = [name for base in cls.__mro__ for name in _slot_names(base)]  # or copying would add it
        return self._watch(copied)

    def _instance(self, value: Value) -> Value:
        cls = self.copy(type(value))
        if type(cls) is not type or cls is type(value):
            return _Barrier()
        if isinstance(value, tuple):
            return tuple.__new__(cls, map(self.copy, value))
        if any(type(member) is types.BuiltinFunctionType for member in vars(type(value)).values()):
            return _Barrier()  # its state is kept in C
        copied = self._remember(value, object.__new__(cls))
        for name, part in attributes(value).items():
            object.__setattr__(copied, name, self.copy(part))
        return self._watch(copied)

    def _type(self, value: Value) -> Value:
        return self.copy(self._real_type(value))

    def _real_type(self, value: object) -> type:
        if type(value) in (_Barrier, _TypeName, _Module):
            raise Unsupported
        return self._originals.get(id(type(value))) or real_type(value)

    def _isinstance(self, value: object, cls: object) -> bool:
        if type(cls) is tuple:
            return any(self._isinstance(value, option) for option in cls)
        return issubclass(self._real_type(value), self._originals.get(id(cls)) or refuse())


def _contents(holder: Value) -> list[Value]:
    if type(holder) in (tuple, frozenset, list, set):
        return list(holder)
    is_namespace = isinstance(holder, type | types.FunctionType)
    entries = holder if type(holder) is dict else vars(holder) if is_namespace else attributes(holder)
    return [part for entry in entries.items() for part in entry]


def _slot_names(cls: type) -> list[str]:
    return [name for name, member in vars(cls).items() if isinstance(member, types.MemberDescriptorType)]


def _is_added(member: object, usual: object) -> bool:
    """Whether the member of a named tuple is its author's, given the one that every named tuple has by that name."""
    return usual is None or getattr(member, "__code__", None) != getattr(usual, "__code__", None)


def _is_plain_enum(cls: enum.EnumType) -> bool:
    """Whether it has only plain values and no code of its own, since its members are let in uncopied."""
    written = [vars(base) for base in cls.__mro__ if base.__module__ not in ("enum", "builtins")]
    members = [getattr(member, "__func__", member) for names in written for member in names.values()]
    functions = [member for member in members if isinstance(member, types.FunctionType | property)]
    has_code = any(getattr(function, "__module__", None) != "enum" for function in functions)
    return not has_code and all(type(member.value) in _PLAIN for member in cast(Iterable[enum.Enum], cls))
