"""The values of a function as expressions over its random inputs. Each step is a call of ordinary Python."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import enum
import itertools
import numbers
import types
from collections.abc import Callable, Hashable, ItemsView, Iterable, KeysView, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from algebra.arrays.keys import value_key
from algebra.syntax.traversal import postorder
from algebra.typing import Function, Value

Held: TypeAlias = Value
"""A Python value as the interpreter holds it: the value itself, an `Expression`, or one of the objects of `memory`."""

IMMUTABLE = (numbers.Number, np.generic, range, slice, enum.Enum, datetime.date, datetime.time, datetime.timedelta)
_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
_ATOMS = frozenset({int, bool, str, bytes, type(None)})


class Line(NamedTuple):
    """A place in the user's code."""

    file: str
    number: int
    function: str


class Obstacle(Exception):
    """Why a function has no small automaton. The reason is a clause about the line, such as "raises KeyError"."""

    def __init__(self, reason: str, line: Line | None = None) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line


class _Undefined(enum.Enum):
    UNDEFINED = "undefined"


# Both sides of a branch are computed for every input. A step that raises on the side not taken has this value.
UNDEFINED = _Undefined.UNDEFINED


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """`function(*args)`, where some arguments are expressions and the others constants."""

    function: Function
    args: tuple[Held, ...]
    operands: tuple[Expression, ...]  # the arguments that are expressions
    support: int  # a bit for each variable that it depends on
    line: Line | None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Variable(Expression):
    """A random input, which takes one of `values`."""

    number: int
    values: Sequence[Value]
    is_guess: bool = False  # whether it stands in for a value that is known only later
    is_known: bool = False  # whether each example gives its value
    is_copy: bool = False  # whether it reads the known variable of its number once more


Condition: TypeAlias = bool | Expression
"""True, False, or an expression with those values."""


def choose(condition: object, then: Value, otherwise: Value) -> Value:
    return then if condition is True else otherwise


def both(first: object, second: object) -> bool:
    return first is True and second is True


def either(first: object, second: object) -> bool:
    return first is True or second is True


def fails(condition: object) -> bool:
    return condition is not True


def undefined(value: object) -> bool:
    return value is UNDEFINED


LOGIC = (choose, both, either, fails, undefined)  # the only functions that may meet UNDEFINED


class Graph:
    """Makes each expression once."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.line: Line | None = None  # where new expressions come from
        self.first_use: dict[Expression, int] = {}  # the order in which the code came to each
        self._made: dict[Hashable, Expression] = {}
        self._bits = itertools.count()

    def variable(self, values: Sequence[Value], *, is_guess: bool = False, is_known: bool = False) -> Variable:
        number = len(self.variables)
        self.variables.append(
            Variable(Variable, (), (), 1 << next(self._bits), None, number, values, is_guess, is_known)
        )
        return self.variables[-1]

    def copy(self, known: Variable) -> Variable:
        """A variable that is swept as if it had nothing to do with the known one, and is then given the same value."""
        return dataclasses.replace(known, support=1 << next(self._bits), is_copy=True)

    def step(self, function: Function, *args: Held) -> Held:
        """The expression of a call. Without any expression among the arguments it is the call's value."""
        operands = tuple(arg for arg in args if isinstance(arg, Expression))
        if not operands:
            return function(*args)
        key = tuple(part if isinstance(part, Expression) else value_key(part) for part in (function, *args))
        if key not in self._made:
            self._made[key] = Expression(function, args, operands, support_of(operands), self.line)
            for operand in operands:
                self.first_use.setdefault(operand, len(self.first_use))
        return self._made[key]

    def choose(self, condition: Condition, then: Held, otherwise: Held) -> Held:
        if not isinstance(condition, Expression):
            return choose(condition, then, otherwise)
        if same(then, otherwise):
            return then
        return condition if then is True and otherwise is False else self.step(choose, condition, then, otherwise)

    def all_of(self, conditions: Iterable[Condition]) -> Condition:
        return self._joined(both, True, conditions)

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        return self._joined(either, False, conditions)

    def negation(self, condition: Condition) -> Condition:
        return self.step(fails, condition)

    def _joined(
        self, join: Callable[[object, object], bool], neutral: bool, conditions: Iterable[Condition]
    ) -> Condition:
        result: Condition = neutral
        for condition in dict.fromkeys(conditions):
            if isinstance(condition, Expression):
                result = condition if result is neutral else self.step(join, result, condition)
            elif condition is not neutral:
                return not neutral
        return result


def support_of(values: Iterable[object]) -> int:
    """A bit for each variable that some of these expressions and constants depend on."""
    support = 0
    for value in values:
        support |= value.support if isinstance(value, Expression) else 0
    return support


def steps_of(roots: Iterable[Expression]) -> list[Expression]:
    """Everything that the roots depend on, operands first."""
    return postorder(roots, lambda expression: expression.operands)


def same(first: object, second: object) -> bool:
    """Whether two constants or expressions are interchangeable."""
    if first is second or isinstance(first, Expression) or isinstance(second, Expression):
        return first is second
    return type(first) is type(second) and value_key(first) == value_key(second)


def check_plain(value: Value) -> None:
    """Refuse a new object with a state of its own. One value stands for many inputs, so none may change."""
    if type(value) in _ATOMS or isinstance(value, (*IMMUTABLE, *_CODE)):
        return
    parts: Iterable[object]
    if isinstance(value, tuple | list | set | frozenset | collections.deque | KeysView | ItemsView):
        parts = value
    elif type(value) in (dict, collections.Counter, collections.OrderedDict):  # reading a defaultdict would change it
        parts = value.items()
    elif isinstance(value, np.ndarray):
        parts = value.flat if value.dtype == object else ()
    elif dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen:  # type: ignore[union-attr]
        parts = (getattr(value, field.name) for field in dataclasses.fields(value))
    else:
        raise Obstacle(f"makes a value of type {type(value).__name__}, whose state cannot be followed")
    for part in parts:
        check_plain(part)
