"""A trace exists only where it is sound."""

import collections
import dataclasses
import functools
import math
import operator
import random
import time

import numpy as np
import pytest

from algebra.arrays.tracing import trace

LUCKY = 77
WEIGHTS = np.array([0.5, 2.0])
MEAN = np.float64(0.25)
TABLE = {"scale": 3}
Point = collections.namedtuple("Point", "x y")
ORIGIN = Point(1, 2)


@dataclasses.dataclass
class Scaled:
    factor: float

    @property
    def twice(self):
        return 2 * self.factor

    def apply(self, a, b):
        return self.twice * a + b

    def __call__(self, a, b):
        return self.apply(a, b) - self.factor


SETTINGS = Scaled(1.5)


def horner(*digits, base=10):
    total = 0
    for digit in digits:
        total = total * base + digit
    return total


def checked(*digits):
    if not isinstance(digits, tuple) or len(digits) != 2:
        raise ValueError("two digits, not " + str(len(digits)))
    return horner(*digits)


def is_whole(a):
    return type(a) is int


def safe_divide(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 0


def matching(a, b):
    match a:
        case True:
            return b
    return a


def counting():
    calls = 0

    def add(a, b):
        nonlocal calls
        calls += 1
        return a + b

    return add


def by_import(a, b):
    from random import random

    return a + random()


TRACED = [
    *(
        getattr(operator, name)
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "xor", "and_", "lt", "ne")
    ),
    min,
    max,
    horner,
    checked,
    functools.partial(horner, base=2),
    SETTINGS,
    SETTINGS.apply,
    lambda a, b: abs(a - b),
    lambda a, b: +a * -b,
    lambda a, b: a**2 - b**3,
    lambda a, b: a**0.5 + b**-1,
    lambda a, b: a / b if b else -1,
    lambda a, b: (a and b) or not a,
    lambda a, b: a if a <= b else b,
    lambda a, b: b if a >= b else a,
    lambda a, b: max(0, a + b - 1, min(a, 2)),
    lambda a, b: max(a / 2, 0) * b,
    lambda a, b: 0.0 if a else -0.0 if b else 0,
    lambda a, b: 1 if 0 <= a < b else 2 if a == b else a * b * a,
    lambda a, b: (0.5 if a < 0 else 3) * b % 7,
    lambda a, b: (a > 1) + (b > 1),
    lambda a, b: a in (1, 2) or b is None,
    lambda a, b: sorted([a, b, 1])[1],
    lambda a, b: sum(part * part for part in (a, b)),
    lambda a, b: math.sqrt(2) * a + math.pi * b,
    lambda a, b: TABLE.get("scale") * a + ORIGIN.y * b + SETTINGS.factor,
    lambda a, b: WEIGHTS[0] * a if b > MEAN else 0.0,
]
OPAQUE = [
    lambda a, b: a if isinstance(a, int) else b,
    lambda a, b: a if type(a) is float else b,
    lambda a, b: a + b if is_whole(a) else a - b,
    lambda a, b, kind=type: a if kind(a) == kind(b) else b,
    lambda a, b: len(set(map(type, (a, b)))),
    lambda a, b: -b if a is False else b,
    lambda a, b: 0 if a is LUCKY else a + b,
    lambda a, b: b if operator.is_(a, True) else a,
    lambda a, b: a if hasattr(a, "hex") else b,
    lambda a, b: a.real + b,
    lambda a, b: b if a in {1, 7} else a,
    lambda a, b: int(a > MEAN) + len(str(b)),
    lambda a, b: (a > MEAN) + (b > MEAN),
    lambda a, b: math.copysign(a, b),
    lambda a, b: {0: 1}.get(a, b),
    lambda a, b: (a, b),
    lambda a, b: np.where(a > 0, 1, 2) if b else 0.5,
    safe_divide,
    matching,
]
IMPURE = [
    lambda a, b: a + (random.random() < 1e-9),
    lambda a, b: a + 0 * np.random.rand(),
    lambda a, b: a if time.time() else b,
    lambda a, b, seen=[]: seen.append(1) or a,
    lambda a, b, numbers=iter(range(10**9)): a + (next(numbers) > 99),  # noqa: B008
    counting(),
    by_import,
]


@pytest.mark.parametrize("function", TRACED)
def test_plain_arithmetic_has_a_trace(function):
    assert trace(function, 2)


@pytest.mark.parametrize("function", OPAQUE + IMPURE)
def test_what_a_stand_in_cannot_follow_has_none(function):
    assert trace(function, 2) is None


def test_a_function_with_side_effects_never_sees_a_stand_in():
    seen = []
    assert trace(lambda a: seen.append(a) or a, 1) is None
    assert not seen


def waits_at_one(a):
    while a == 1:
        pass
    return a


def counts_on_below_zero(a):
    if a < 0:
        count = 0
        while count >= 0:
            count += 1
    return a


@pytest.mark.parametrize("function", [waits_at_one, counts_on_below_zero])
def test_a_path_that_never_ends_leaves_no_trace(function):
    assert trace(function, 1) is None
