"""Reading a plain Python function as arithmetic, by calling it on stand-ins for numbers.

A trace lets the engine run a user's function on whole arrays, differentiate it, bound it, or see that it is linear.
Branches are followed both ways. A function that does anything else with its arguments has no trace, and is only ever
called on real values.

A trace is sound: on any bools, ints and floats other than NaN, if the function returns, then the steps give the same
value, of the same type. Here `where` looks only at the branch that it takes. If the function raises, a step raises.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from algebra.arrays.keys import value_key
from algebra.arrays.purity import inspect_function
from algebra.runtime.steps import OutOfSteps, Steps
from algebra.runtime.watchdog import calls_operators
from algebra.typing import Function, Value

_MAX_PATHS = 32
_MAX_STEPS = 4096
_MAX_LINES = 200_000  # over all paths: one that no real value takes may never end
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_MAY_RAISE = ("truediv", "floordiv", "mod", "pow", "and", "or", "xor")

PRIMITIVES: dict[str, Function] = {
    **{name: getattr(operator, f"__{name}__") for name in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs")},
    "min": min,
    "max": max,
    "where": lambda condition, then, otherwise: then if condition else otherwise,
}

# ("arg", position), ("const", value), or a primitive's name followed by the numbers of earlier steps
Step = tuple[Any, ...]


@dataclass(frozen=True)
class Trace:
    """A function as a list of steps, of which the last gives the result.

    Attributes:
        steps: Each is `("arg", position)`, `("const", number)`, or a name in `PRIMITIVES` and earlier steps' numbers.
        exact_on_floats: False if the function may round a sum of floats differently, as `sum` does from Python 3.12.
    """

    steps: tuple[Step, ...]
    exact_on_floats: bool = True

    def run(self, args: Sequence[object], primitive: Function) -> Value:
        """Interpret the steps with `primitive(name, *operands)`. Constants stay Python numbers."""
        values: list[Value] = []
        for name, *operands in self.steps:
            if name in ("arg", "const"):
                values.append(args[operands[0]] if name == "arg" else operands[0])
            else:
                values.append(primitive(name, *(values[number] for number in operands)))
        return values[-1]

    @property
    def primitives(self) -> set[str]:
        """The names of the primitives that it uses."""
        return {step[0] for step in self.steps} - {"arg", "const"}


def trace(function: Function, arity: int) -> Trace | None:
    """The trace of a function on numbers, or None if it has no sound one. It is never called on real values here.

    Args:
        function: Any callable.
        arity: The number of its arguments.

    >>> trace(lambda a: max(a, 0), 1).steps
    (('arg', 0), ('const', 0), ('max', 0, 1))
    >>> trace(lambda a: 0 if a is True else a, 1) is None
    True
    """
    findings = inspect_function(function)
    if findings is None:
        return None
    recorder = _Recorder(function, arity, findings.containers)
    try:
        steps = recorder.needed_for(recorder.explore([]))
    except (_Opaque, OutOfSteps, Exception):  # what a function does on stand-ins says nothing about real values
        return None
    if recorder.opaque or (recorder.met_numpy and _computes_with_comparisons(steps)):
        return None
    return Trace(steps, findings.exact_on_floats)


def choices_by_order(function: Function) -> tuple[int | None, ...] | None:
    """What a function of two arguments returns if it only compares them with each other, and otherwise None.

    For the first being below, equal to and above the second: the position of the argument that it returns, or None
    where it returns a constant.

    >>> choices_by_order(max), choices_by_order(lambda a, b: int(a > b)), choices_by_order(lambda a, b: a > 0)
    ((1, 0, 0), (None, None, None), None)
    """
    if (findings := inspect_function(function)) is None:
        return None
    recorder, choices = _Recorder(function, 0, findings.containers), list[int | None]()
    for rank in (-1, 0, 1):
        first, second = recorder.args = [_Ranked(recorder, rank), _Ranked(recorder, 0)]
        try:
            result = recorder.call()
        except (_Opaque, OutOfSteps, Exception):
            return None
        computed = bool(recorder.steps)
        if recorder.opaque or computed or type(result) not in (_Ranked, bool, int, float, np.float64, str, type(None)):
            return None
        choices.append(0 if result is first else 1 if result is second else None)
    return tuple(choices)


def _computes_with_comparisons(steps: Sequence[Step]) -> bool:
    """A comparison with a numpy float gives a numpy Boolean, for which True + True is True."""
    for name, *operands in steps:
        values = () if name in ("arg", "const") else operands[1:] if name == "where" else operands
        if any(steps[number][0] in _COMPARISONS for number in values):
            return True
    return False


class _Opaque(BaseException):
    """Ends a trace that cannot go on. It is no Exception, so that the traced function cannot catch it."""


class _Recorder:
    """Calls a function once for each path through its branches, and collects the steps."""

    def __init__(self, function: Function, arity: int, containers: list[object]) -> None:
        self.function = function
        self.containers, self.contents = containers, value_key(containers)
        self.met_numpy = False
        self.numbers: dict[Hashable, int] = {}
        self.steps: list[Step] = []
        self.opaque = False
        self.paths = 0
        self.lines = Steps(_MAX_LINES, lambda code: code.co_filename != trace.__code__.co_filename)
        self.choices: list[bool] = []
        self.decided: dict[int, bool] = {}
        self.args = [_Number(self, self.record("arg", position)) for position in range(arity)]

    def refuse(self) -> NoReturn:
        self.opaque = True
        raise _Opaque

    def record(self, *step: object) -> int:
        key = value_key(step) if step[0] == "const" else step
        if key not in self.numbers:
            if len(self.steps) >= _MAX_STEPS:
                self.refuse()
            self.numbers[key] = len(self.steps)
            self.steps.append(step)
        return self.numbers[key]

    def number_of(self, value: Value) -> int:
        if type(value) is _Number and value._recorder is self:
            return value._step
        if type(value) is np.float64:
            value, self.met_numpy = value.item(), True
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
        result = self.number_of(self.call())
        conditions, taken = list(self.decided), list(self.decided.values())
        for depth in reversed(range(len(choices), len(conditions))):
            result = self._branch(conditions[depth], result, self.explore([*taken[:depth], False]))
        return result

    @calls_operators
    def call(self) -> Value:
        with self.lines:
            result = self.function(*self.args)
        if self.containers and value_key(self.containers) != self.contents:
            self.refuse()
        return result

    def _branch(self, condition: int, then: int, otherwise: int) -> int:
        name, *sides = self.steps[condition]
        if name in ("lt", "le", "gt", "ge") and sorted(sides) == sorted((then, otherwise)):
            extreme = "min" if (name in ("lt", "le")) == (sides[0] == then) else "max"
            # On a tie, as between 1 and 1.0, Python's min and max return their first argument.
            return self.record(extreme, *((then, otherwise) if name in ("le", "ge") else (otherwise, then)))
        return self.record("where", condition, then, otherwise)

    def needed_for(self, result: int) -> tuple[Step, ...]:
        """The steps that the result depends on, and those that decide whether the function raises."""
        needed = {result, *(number for number, step in enumerate(self.steps) if step[0] in _MAY_RAISE)}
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

    def __pos__(self) -> _Number:
        return operator.mul(self, 1)

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        self._recorder.refuse()

    __getattr__ = __hash__ = __int__ = __float__ = __index__ = __repr__ = __format__ = __round__ = _refuse
    __invert__ = __lshift__ = __rshift__ = __rlshift__ = __rrshift__ = __divmod__ = __rdivmod__ = _refuse
    __class__ = property(_refuse)  # isinstance asks for it


class _Ranked(_Number):
    """Stands for any number or text of some rank, which it keeps in place of a step. It can only be compared."""

    __slots__ = ()
    __bool__ = __len__ = __getitem__ = _Number._refuse


def _comparing(name: str) -> Callable[[_Ranked, object], bool]:
    def method(self: _Ranked, other: object) -> bool:
        return PRIMITIVES[name](self._step, other._step) if type(other) is _Ranked else self._recorder.refuse()

    return method


def _recording(name: str, reflected: bool = False) -> Callable[..., _Number]:
    def method(self: _Number, *others: object) -> _Number:
        recorder = self._recorder
        operands = [recorder.number_of(value) for value in (self, *others)]
        return _Number(recorder, recorder.record(name, *(reversed(operands) if reflected else operands)))

    return method


for _name in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs"):
    setattr(_Number, f"__{_name}__", _recording(_name))
for _name in _ARITHMETIC:
    setattr(_Number, f"__r{_name}__", _recording(_name, reflected=True))
for _name in _COMPARISONS:
    setattr(_Ranked, f"__{_name}__", _comparing(_name))
