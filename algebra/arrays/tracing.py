"""Reading a plain Python function as arithmetic, by calling it on stand-ins for numbers.

A trace lets the engine run a user's function on whole arrays, differentiate it, bound it, or see that it is linear.
Branches are followed both ways. A function that does anything else with its arguments has no trace, and is only ever
called on real values.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

_MAX_PATHS = 32
_MAX_STEPS = 4096
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")

PRIMITIVES: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, f"__{name}__") for name in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs")},
    "min": min,
    "max": max,
    "where": lambda condition, then, otherwise: then if condition else otherwise,
}

# ("arg", position), ("const", value), or a primitive's name followed by the numbers of earlier steps
Step = tuple[Any, ...]


@dataclass(frozen=True)
class Trace:
    """A function as a list of steps, of which the last gives the result."""

    steps: tuple[Step, ...]

    def run(self, args: Sequence[Any], primitive: Callable[..., Any]) -> Any:
        """Interpret the steps with `primitive(name, *operands)`. Constants stay Python numbers."""
        values: list[Any] = []
        for name, *operands in self.steps:
            if name in ("arg", "const"):
                values.append(args[operands[0]] if name == "arg" else operands[0])
            else:
                values.append(primitive(name, *(values[number] for number in operands)))
        return values[-1]

    @property
    def primitives(self) -> set[str]:
        return {step[0] for step in self.steps} - {"arg", "const"}


def trace(function: Callable[..., Any], arity: int) -> Trace | None:
    """The trace of `function` on numbers, or None if it has none."""
    if "type" in getattr(getattr(function, "__code__", None), "co_names", ()):  # a stand-in cannot feel type(a)
        return None
    recorder = _Recorder(function, arity)
    try:
        result = recorder.explore([])
    except (_Opaque, Exception):  # whatever a function raises on stand-ins says nothing about real values
        return None
    found = Trace(recorder.needed_for(result))
    return found if not recorder.opaque and _agrees(function, found, arity) else None


def _agrees(function: Callable[..., Any], found: Trace, arity: int) -> bool:
    """Catch what stand-ins cannot feel, such as `type(a) is int` or a random draw."""
    for sample in ([3 + 2 * i for i in range(arity)], [0.75 / (1 + i) for i in range(arity)], [True] * arity):
        if "pow" in found.primitives:
            sample = [min(value, 2) for value in sample]  # a tower of powers would not finish
        try:
            expected = function(*sample)
        except Exception:
            continue
        try:
            if found.run(sample, lambda name, *operands: PRIMITIVES[name](*operands)) != expected:
                return False
        except (ArithmeticError, TypeError):  # in a branch that the function did not take
            continue
    return True


class _Opaque(BaseException):
    """Not an Exception, so that a handler in the traced function does not take it for a result."""


class _Recorder:
    def __init__(self, function: Callable[..., Any], arity: int) -> None:
        self.function = function
        self.numbers: dict[Step, int] = {}
        self.steps: list[Step] = []
        self.opaque = False
        self.paths = 0
        self.choices: list[bool] = []
        self.decided: dict[int, bool] = {}
        self.args = [_Number(self, self.record("arg", position)) for position in range(arity)]

    def refuse(self) -> NoReturn:
        self.opaque = True
        raise _Opaque

    def record(self, *step: Any) -> int:
        key = (*step, type(step[1]))  # 1, 1.0 and True are different constants
        if key not in self.numbers:
            if len(self.steps) >= _MAX_STEPS:
                self.refuse()
            self.numbers[key] = len(self.steps)
            self.steps.append(step)
        return self.numbers[key]

    def number_of(self, value: Any) -> int:
        if type(value) is _Number and value._recorder is self:
            return value._step
        if type(value) in (np.float64, np.int64):
            value = value.item()
        return self.record("const", value) if type(value) in (bool, int, float) else self.refuse()

    def decide(self, condition: int) -> bool:
        if condition not in self.decided:
            if len(self.decided) >= _MAX_PATHS:
                self.refuse()
            self.decided[condition] = len(self.decided) >= len(self.choices) or self.choices[len(self.decided)]
        return self.decided[condition]

    def explore(self, choices: list[bool]) -> int:
        """The result over all paths that begin with `choices`."""
        self.paths += 1
        if self.paths > _MAX_PATHS:
            self.refuse()
        self.choices, self.decided = choices, {}
        result = self.number_of(self.function(*self.args))
        conditions, taken = list(self.decided), list(self.decided.values())
        for depth in reversed(range(len(choices), len(conditions))):
            result = self._branch(conditions[depth], result, self.explore([*taken[:depth], False]))
        return result

    def _branch(self, condition: int, then: int, otherwise: int) -> int:
        name, *sides = self.steps[condition]
        if name in ("lt", "le", "gt", "ge") and sorted(sides) == sorted((then, otherwise)):
            return self.record("min" if (name[0] == "l") == (sides[0] == then) else "max", otherwise, then)
        return self.record("where", condition, then, otherwise)

    def needed_for(self, result: int) -> tuple[Step, ...]:
        # A division or power that no result uses still decides whether the function raises.
        needed = {result, *(n for n, step in enumerate(self.steps) if step[0] in ("truediv", "floordiv", "mod", "pow"))}
        for number in reversed(range(len(self.steps))):
            if number in needed and self.steps[number][0] not in ("arg", "const"):
                needed.update(self.steps[number][1:])
        if max(needed) != result:
            self.refuse()
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        kept = (self.steps[old] for old in renumbered)
        return tuple(s if s[0] in ("arg", "const") else (s[0], *(renumbered[n] for n in s[1:])) for s in kept)


class _Number:
    """Stands for any number, and records what is done to it."""

    __slots__ = ("_recorder", "_step")
    __array_ufunc__ = None

    def __init__(self, recorder: _Recorder, step: int) -> None:
        self._recorder = recorder
        self._step = step

    def __bool__(self) -> bool:
        return self._recorder.decide(self._step)

    def __pos__(self) -> Any:
        return operator.add(self, 0)

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        self._recorder.refuse()

    __getattr__ = __hash__ = __int__ = __float__ = __index__ = __repr__ = __format__ = __round__ = _refuse
    __invert__ = __lshift__ = __rshift__ = __rlshift__ = __rrshift__ = __divmod__ = __rdivmod__ = _refuse
    __class__ = property(_refuse)  # isinstance asks for it


def _recording(name: str, reflected: bool = False) -> Callable[..., _Number]:
    def method(self: _Number, *others: Any) -> _Number:
        recorder = self._recorder
        operands = [recorder.number_of(value) for value in (self, *others)]
        return _Number(recorder, recorder.record(name, *(reversed(operands) if reflected else operands)))

    return method


for _name in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs"):
    setattr(_Number, f"__{_name}__", _recording(_name))
for _name in _ARITHMETIC:
    setattr(_Number, f"__r{_name}__", _recording(_name, reflected=True))
