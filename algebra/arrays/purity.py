"""Whether a function can be traced soundly, judged by its bytecode and by every value that it can reach.

Only what `allowed.py` lists may occur, and the few things more that do no harm to a stand-in for a number.
"""

import builtins
import dis
import functools
import inspect
import itertools
import operator
import types
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from algebra.arrays.allowed import (
    COMPENSATED,
    LOADS_OF_CONSTANTS,
    TRANSPARENT,
    allowed_instructions,
    members,
    right_operand,
)
from algebra.runtime.bytecode import closure_values
from algebra.typing import Function, Value

_MAX_VALUES = 10_000  # that a function can reach; past this, it is a table and not arithmetic
_CONSTANTS = frozenset({type(None), bool, int, float, np.float64, str, bytes, range, operator.itemgetter})
# A stand-in for a number refuses whatever these ask of it, other than to be compared or added.
_INSPECTING = members(builtins, "float format frozenset int isinstance len max min repr set str sum")
_PURE = {id(function): function for function in (*TRANSPARENT, *COMPENSATED, *_INSPECTING)}
_READING_METHODS = frozenset({"copy", "count", "get", "index", "items", "keys", "values"})
_WRITING_METHODS = frozenset({"append", "extend", "insert", "pop", "reverse", "sort"})
_WRITING = frozenset({"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"})
_ON_OBJECTS = frozenset({"MATCH_CLASS", "LOAD_SUPER_ATTR", "LOAD_SPECIAL", "STORE_ATTR", "DELETE_ATTR"})
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")


@dataclass
class Findings:
    """What the tracer must still take care of in a function that passed.

    Attributes:
        containers: The lists, dicts, sets and arrays that it can reach. None of them may change while it runs.
        exact_on_floats: False if it may add floats more precisely than one `+` after another.
    """

    containers: list[object] = field(default_factory=list)
    exact_on_floats: bool = True


def inspect_function(function: Function) -> Findings | None:
    """What the function reads, if it is sure to be pure and to learn about numbers only through Python's operators.

    >>> inspect_function(lambda a: a + 1) is not None, inspect_function(lambda a: a is True) is not None
    (True, False)
    """
    inspection = _Inspection()
    try:
        inspection.value(function)
    except (_Refused, RecursionError):
        return None
    return None if inspection.writes and inspection.findings.containers else inspection.findings


class _Refused(Exception):
    pass


class _Read(NamedTuple):
    """An expression such as `config.scale`, which starts at a variable."""

    is_global: bool
    name: str
    attributes: tuple[str, ...]


class _Summary(NamedTuple):
    reads: frozenset[_Read]
    assigned: frozenset[str]  # the variables that it binds
    writes: bool  # whether it may change a container


@functools.lru_cache(maxsize=1024)
def _summarise(code: types.CodeType) -> _Summary | None:
    """What one code object does, or None if it does something that is never allowed."""
    if (steps := allowed_instructions(code)) is None:
        return None
    reads, assigned, writes = set(), set(), False
    for place, step in enumerate(steps):
        opname = step.opname
        if opname in _ON_OBJECTS:
            return None
        if opname == "IS_OP":  # no number is None, so that one test is safe
            other = right_operand(steps, place)
            if other is None or other.opname not in LOADS_OF_CONSTANTS or other.argval is not None:
                return None
        writes |= opname in _WRITING or (opname in _ATTRIBUTES and step.argval in _WRITING_METHODS)
        if not any(kind in opname for kind in ("_FAST", "_DEREF", "_GLOBAL")):
            continue
        *others, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
        if opname.startswith(("STORE", "DELETE")):
            assigned.update([*others, last])
        if "LOAD" in opname:
            following = itertools.takewhile(_continues_expression, itertools.islice(steps, place + 1, None))
            reads.add(_Read(opname == "LOAD_GLOBAL", last, tuple(attribute.argval for attribute in following)))
            reads.update(_Read(False, name, ()) for name in others)
    for place, step in enumerate(steps):
        if step.opname in _ATTRIBUTES and not _starts_at_variable(steps, place) and not _is_method(step.argval):
            return None
    return _Summary(frozenset(reads), frozenset(assigned), writes)


def _continues_expression(step: dis.Instruction) -> bool:
    return step.opname in _ATTRIBUTES and not step.is_jump_target


def _starts_at_variable(steps: list[dis.Instruction], place: int) -> bool:
    while _continues_expression(steps[place]):
        place -= 1
    return any(kind in steps[place].opname for kind in ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL"))


def _is_method(name: str) -> bool:
    """Whether this attribute may be read of a value that is known only when the function runs."""
    return name in _READING_METHODS or name in _WRITING_METHODS


class _Inspection:
    """Visits all that a function can reach, and raises `_Refused` at the first thing that is not allowed."""

    def __init__(self) -> None:
        self.findings = Findings()
        self.writes = False
        self._seen: dict[object, object] = {}

    def value(self, value: Value) -> None:
        """A value that the function may use in any way."""
        kind = type(value)
        if kind in _CONSTANTS:
            return
        if kind is np.ufunc and getattr(np, value.__name__, None) is value:
            return  # numpy's own functions take constants, and refuse a stand-in
        if kind is type and issubclass(value, Exception):
            return  # a path that raises leaves the function without a trace
        if id(value) in _PURE:
            self.findings.exact_on_floats &= not any(value is function for function in COMPENSATED)
        elif self._is_new(id(value), value):
            self._compound(value)

    def _is_new(self, key: object, value: object) -> bool:
        if len(self._seen) > _MAX_VALUES:
            raise _Refused
        is_new = key not in self._seen
        self._seen[key] = value  # an id is unique only while its object exists
        return is_new

    def _compound(self, value: Value) -> None:
        kind = type(value)
        if kind in (tuple, frozenset, list, set, dict) or (kind is np.ndarray and value.dtype == float):
            if (value.size if kind is np.ndarray else len(value)) > _MAX_VALUES:
                raise _Refused
            if kind not in (tuple, frozenset):
                self.findings.containers.append(value)
            parts = [*value, *value.values()] if kind is dict else () if kind is np.ndarray else value
        elif not isinstance(value, type) and inspect.getattr_static(value, "traced_parts", None) is not None:
            parts = value.traced_parts()
        elif kind is functools.partial:
            parts = [value.func, *value.args, *value.keywords.values()]
        elif kind is types.FunctionType:
            return self._function(value, None)
        elif kind is types.MethodType:
            return self._function(value.__func__, value.__self__)
        else:
            return self._callable_object(value)
        for part in parts:
            self.value(part)

    def _callable_object(self, value: object) -> None:
        """An object that can only be called, since any other special method could run code that is not seen."""
        defined = {name: member for base in type(value).__mro__[-2::-1] for name, member in vars(base).items()}
        special = {name for name, member in defined.items() if name.startswith("__") and callable(member)}
        harmless = {"__call__", "__init__", "__post_init__", "__repr__", "__str__", "__setattr__", "__delattr__"}
        harmless.add("__annotate_func__")  # where Python 3.14 keeps a class's annotations
        if hasattr(type(value), "__dataclass_fields__"):
            harmless |= {"__eq__", "__hash__", "__replace__", "__getstate__", "__setstate__"}
        if "__call__" not in special or special - harmless:
            raise _Refused
        self._function(defined["__call__"], value)

    def _function(self, function: object, instance: object) -> None:
        if type(function) is not types.FunctionType:
            raise _Refused
        if not self._is_new((id(function), id(instance)), instance):
            return
        code, known = function.__code__, closure_values(function)
        if len(known) < len(code.co_freevars):
            raise _Refused
        if instance is not None:
            if not code.co_argcount:
                raise _Refused
            known[code.co_varnames[0]] = instance
        for default in [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            self.value(default)
        self._code(code, known, function)

    def _code(self, code: types.CodeType, known: Mapping[str, object], function: types.FunctionType) -> None:
        """`known` has the variables whose values come from outside the call."""
        summary = _summarise(code)
        if summary is None or not summary.assigned.isdisjoint(known):
            raise _Refused
        self.writes |= summary.writes
        for is_global, name, attributes in summary.reads:
            if is_global:
                scope = function.__globals__ if name in function.__globals__ else cast(Any, function).__builtins__
                if name not in scope:
                    raise _Refused
                self._expression(scope[name], attributes)
            elif name in known:
                self._expression(known[name], attributes)
            elif not all(map(_is_method, attributes)):
                raise _Refused
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                self._code(inner, {name: known[name] for name in inner.co_freevars if name in known}, function)

    def _expression(self, value: Value, attributes: tuple[str, ...]) -> None:
        """A module or an object is allowed as a holder of attributes, if what is read from it is allowed."""
        for place, name in enumerate(attributes):
            kind = type(value)
            if kind in (tuple, list, dict) and all(map(_is_method, attributes[place:])):
                break
            if kind is not types.ModuleType and not _has_plain_attributes(kind):
                raise _Refused
            try:
                member = inspect.getattr_static(value, name)
            except AttributeError:
                raise _Refused from None
            if type(member) is property and place == len(attributes) - 1:
                return self._function(member.fget, value)
            if hasattr(type(member), "__get__"):
                is_field = type(member).__name__ in ("member_descriptor", "_tuplegetter") and name[:2] != "__"
                if not is_field and type(member) not in (types.FunctionType, staticmethod, classmethod):
                    raise _Refused
                member = getattr(value, name, _Refused)
            value = member
        self.value(value)


def _has_plain_attributes(kind: type) -> bool:
    return not isinstance(inspect.getattr_static(kind, "__getattribute__"), types.FunctionType)
