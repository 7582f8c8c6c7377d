"""Columns give what Python gives, value for value and type for type."""

import dataclasses
import datetime
import math
import operator
import random
import threading
import time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from algebra import OperatorError, Sort, Symbol, vectorized
from algebra.arrays.apply import apply, apply_partial
from algebra.arrays.coded import Coded, tabulate
from algebra.arrays.codes import distinct
from algebra.arrays.columns import as_column, items, python_value
from algebra.arrays.keys import value_key
from algebra.arrays.operators import Operator, OverdueError
from algebra.runtime import watchdog
from algebra.runtime.budget import Budget
from tests.arrays.test_tracing import OPAQUE, TRACED

N = Sort("N")
POOLS = [
    [False, True],
    [-3, -1, 0, 1, 2, 5, 77],
    [0, 3, -7, 2**31, 2**53 + 1, 10**17 + 1, -(2**62), 2**63 - 1, -(2**63) + 1],
    [0.0, -0.0, 1.0, 0.1, -2.5, 3.0, 1e308, 5e-324, 2.0**53, math.inf, -math.inf],
    [True, 1, 1.0, 0, -0.0, 2**70, Fraction(1, 3)],
]


def as_operator(function, arity=2, result=N):
    return Operator(Symbol("f", (N,) * arity, result), function)


def by_python(function, *columns):
    """The text of each result, which shows its type too, or None where the function raises."""
    results = []
    for args in zip(*columns, strict=True):
        try:
            results.append(repr(python_value(function(*args))))
        except Exception:
            results.append(None)
    return results


def check(function, left, right):
    expected, columns = by_python(function, left, right), [as_column(left), as_column(right)]
    values, failed = apply_partial(as_operator(function), columns, len(left))
    assert list(map(repr, items(values))) == [text for text in expected if text]
    assert [text is None for text in expected] == ([False] * len(left) if failed is None else failed.tolist())
    if None in expected:
        with pytest.raises(OperatorError):
            apply(as_operator(function), columns, len(left))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("function", TRACED + OPAQUE)
def test_odd_values(function):
    draw = random.Random(0)
    for left in POOLS:
        for right in POOLS:
            check(function, draw.choices(left, k=30), draw.choices(right, k=30))


def random_expression(draw, depth):
    if not depth:
        return draw.choice(["a", "b", "a", "b", "0", "1", "2", "-3", "0.5", "0.0", "True"])
    p, q, r = (random_expression(draw, draw.randrange(depth)) for _ in range(3))
    binary = draw.choice(["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", "and", "or", "&", "^"])
    others = [f"min({p}, {q})", f"max({p}, {q})", f"abs({p})", f"(-{p})", f"({p} if {q} else {r})", f"(({p}) ** 2)"]
    return f"({p} {binary} {q})" if draw.random() < 0.6 else draw.choice(others)


def test_random_functions():
    draw = random.Random(1)
    for _ in range(600):
        function = eval(f"lambda a, b: {random_expression(draw, 4)}")
        check(function, *(draw.choices(draw.choice(POOLS[:4]), k=40) for _ in "ab"))


def test_powers_round_as_in_python():
    bases, exponents = np.random.default_rng(0).random((2, 5000)).tolist()
    check(lambda a, b: a**2 + a**b, bases, exponents)
    check(operator.pow, [-3, 0, 2, 7, 10] * 5, np.repeat([-1, 0, 3, 22, 63], 5).tolist())


def test_narrow_integers_do_not_wrap():
    column = np.full(20, 200, np.uint8)
    assert apply(as_operator(operator.mul), [column, column], 20).tolist() == [40_000] * 20


def test_a_result_outside_its_sort_is_named_or_marked():
    add, column = as_operator(operator.add, result=Sort("Digit", range(10))), np.arange(20)
    with pytest.raises(OperatorError, match=r"f\(5, 5\) is 10"):
        apply(add, [column, column], 20)
    assert apply_partial(add, [column, column], 20).values.tolist() == [0, 2, 4, 6, 8]


@dataclasses.dataclass(frozen=True)
class Tagged:
    value: int
    note: str = dataclasses.field(compare=False)


def unlike_values():
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    return [
        *(1, 1.0, True, Fraction(1), Decimal("1.0"), Decimal("1.00"), 1 + 0j, 0.0, -0.0, "1", None),
        *((1,), (1.0,), [1], [[1]], [[True]], {1}, {1.0}, frozenset({1}), {1: 2}, {1: 2.0}, range(0), range(1, 1)),
        *(np.array([1]), np.array([1.0]), np.array([[1]]), Tagged(1, "a"), Tagged(1, "b")),
        *(noon, noon.astimezone(datetime.timezone(datetime.timedelta(hours=1)))),
    ]


def test_values_share_a_code_only_if_nothing_tells_them_apart():
    values = unlike_values()
    coded = Coded.of(values + unlike_values())
    assert coded.codes.tolist() == [*range(len(values))] * 2
    assert all(map(operator.is_, coded.values, values))


def test_a_value_may_contain_itself():
    loop = []
    loop.append(loop)
    assert value_key(loop) == value_key(loop)


def test_the_two_zeros_are_two_values():
    column = np.array([0.0, 1.0, -0.0, -1.0, 0.0])
    values, codes = distinct(column)
    assert repr(values.tolist()) == "[-1.0, -0.0, 0.0, 1.0]"
    assert values[codes].tobytes() == column.tobytes()


def test_times_stay_times():
    days = np.array(["2020-02-28", "2020-03-01"] * 10, "datetime64[ns]")
    assert apply(as_operator(lambda day: day.month, 1), [as_column(days)], 20).tolist() == [2, 3] * 10


def test_a_table_keeps_arrays_and_passes_failures_on():
    hot = tabulate(as_operator(lambda n: np.eye(2, dtype=int)[n], 1), [Coded.of([0, 1, 2, 0])], partial=True)
    doubled = tabulate(as_operator(operator.add), [hot, hot])
    assert doubled.failed.tolist() == [False, False, True, False]
    assert [row.tolist() for row in doubled.gather(where=~doubled.failed)] == [[2, 0], [0, 2], [2, 0]]


@pytest.mark.parametrize("function", [operator.add, operator.mul, lambda a, b: np.where(a > 0, a * b % 7, b * 1)])
@pytest.mark.parametrize("pool", [[False, True], [0, 3, 2**32, 2**62 + 1], [True, 2, 2.5, 2**53 + 1, 2**70]])
def test_a_vectorized_function_computes_with_python_numbers(function, pool):
    left, right = zip(*[(a, b) for a in pool for b in pool], strict=True)
    expected = [function(as_objects(a), as_objects(b))[0] for a, b in zip(left, right, strict=True)]
    assert items(apply(as_operator(vectorized(function)), [as_column(left), as_column(right)], len(left))) == expected
    assert list(map(vectorized(function), left, right)) == expected


def as_objects(value):
    return np.array([value], object)


def endless(a):
    while a is not None:
        try:
            time.sleep(0.001)
        except Exception:
            return 0


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: as_operator(endless, 1)(7), r"f\(7\)"),
        (lambda: apply(as_operator(endless, 1), [np.full(20, 7)], 20), r"f\(7\)"),
        (lambda: apply_partial(as_operator(endless, 1), [np.full(2, 7)], 2), r"f\(7\)"),
        (lambda: apply(as_operator(vectorized(endless), 1), [np.ones(2)], 2), "f, on whole columns,"),
    ],
)
def test_an_endless_call_is_ended_and_named(monkeypatch, call, named, in_thread):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.02)
    ended = []

    def run():
        with pytest.raises(OverdueError, match=f"^{named} had not returned"), watchdog.watchdog(Budget.of(0.01)):
            call()
        ended.append(True)

    if in_thread:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join(30)
    else:
        run()
    assert ended
