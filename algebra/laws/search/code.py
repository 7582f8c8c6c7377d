"""What the code of the operators shows: its constants and its loops."""

import datetime
import dis
import functools
import inspect
import itertools
import re
import sys
import types
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from algebra.laws.law import Constant
from algebra.laws.values.copies import attributes, is_instance_of_class
from algebra.runtime.bytecode import closure_values, codes_in
from algebra.typing import Value

_MAX_ITEMS = 64  # read from one table
_MAX_VISITED = 600
_SIZED_BY_NUMBER = {"pow", "factorial", "comb", "perm", "range", "bytes", "zeros", "ones", "ljust", "rjust", "zfill"}
_LITERALS = (int, float, Fraction, Decimal, str, bytes, datetime.date, datetime.datetime, datetime.timedelta)
_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "scipy", "pandas", "hypothesis", "pydantic"}


def reachable(roots: Iterable[object]) -> list[object]:
    """What functions and classes refer to, nearest first: code, helpers, tables and literals. Libraries stay shut."""
    found = list(roots)
    seen = set(map(id, found))
    for value in itertools.islice(found, _MAX_VISITED):  # the list grows meanwhile
        for part in _referred_to(value):
            if id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    return found


def constants_in(reached: Iterable[object]) -> list[Value]:
    """The numbers, strings, dates and durations among what was reached."""
    literals = (value for value in reached if type(value) in _LITERALS)
    return [value for _, value in dict.fromkeys((type(value), value) for value in literals if value == value)]


def may_run_long(reached: Iterable[object]) -> bool:
    """Whether some loop is not bounded by the size of a collection."""
    return any(has_open_loop(value) for value in reached if isinstance(value, types.CodeType))


def may_explode(reached: Iterable[object]) -> bool:
    """Whether a number may decide the size of a result, as an exponent or a number of repeats does."""
    codes = [value for value in reached if isinstance(value, types.CodeType)]
    return any(_SIZED_BY_NUMBER & {*code.co_names} or _has_growing_operation(code) for code in codes)


def _has_growing_operation(code: types.CodeType) -> bool:
    return any(
        step.opname == "BINARY_OP" and step.argrepr.rstrip("=") in ("**", "<<", "*") and before.opname != "LOAD_CONST"
        for before, step in itertools.pairwise(dis.get_instructions(code))
    )


@functools.lru_cache(maxsize=1024)
def has_open_loop(code: types.CodeType) -> bool:
    steps = list(dis.get_instructions(code))
    for_loops = {step.offset for step in steps if step.opname in ("FOR_ITER", "EXTENDED_ARG")}
    backward = (step.argval for step in steps if step.opcode in dis.hasjrel and step.argval <= step.offset)
    return bool({"range", "count", "cycle"} & {*code.co_names}) or not for_loops.issuperset(backward)


def _referred_to(value: Value) -> list[object]:
    if isinstance(value, types.FunctionType):
        return [] if _in_library(value) else _of_function(value)
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, Constant):
        return [value.value]
    if isinstance(value, re.Pattern):
        return [value.pattern]
    if isinstance(value, type):
        members = {} if _in_library(value) else vars(value)
        written = [member for name, member in members.items() if not name.startswith("_") or _is_written(member)]
        return [*written, *value.__bases__]
    if type(value) in (set, frozenset):  # in the same order in every process
        return sorted(itertools.islice(value, _MAX_ITEMS), key=repr)
    if isinstance(value, tuple | list | dict):
        return list(itertools.islice(value.items() if isinstance(value, dict) else value, _MAX_ITEMS))
    if isinstance(value, types.ModuleType) or _in_library(type(value)):
        return [inspect.getattr_static(value, "__wrapped__", None), getattr(value, "__func__", None)]
    return [type(value), *(attributes(value).values() if is_instance_of_class(value) or callable(value) else ())]


def _of_function(function: types.FunctionType) -> list[object]:
    found: list[object] = []
    for code in codes_in(function.__code__):
        found += [code, *(constant for constant in code.co_consts if constant is not function.__doc__)]
        # Python 3.14 keeps small numbers in its instructions, and the bounds of a slice in one constant.
        found += [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_SMALL_INT"]
        found += [end for part in code.co_consts if isinstance(part, slice) for end in (part.start, part.stop)]
        outer = [function.__globals__[name] for name in code.co_names if name in function.__globals__]
        modules = [vars(m) for m in outer if isinstance(m, types.ModuleType) and not _in_library(m)]
        found += outer + [module[name] for module in modules for name in code.co_names if name in module]
    found += closure_values(function).values()
    return [*found, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def _is_written(member: object) -> bool:
    """Whether it is a method, and not one of those that `dataclass` makes to print and to freeze."""
    generated = ("__repr__", "__setattr__", "__delattr__")
    return isinstance(member, types.FunctionType) and member.__name__ not in generated


def _in_library(value: Value) -> bool:
    module = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    return str(module).partition(".")[0] in _LIBRARIES
