import math
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import OperatorError, Sort, Symbol
from algebra.arrays.apply import apply
from algebra.arrays.columns import as_column
from algebra.arrays.operators import Operator

N = Sort("N")
TRACED = [
    *(
        getattr(operator, name)
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "xor", "and_", "lt", "ne")
    ),
    min,
    max,
    lambda a, b: abs(a - b),
    lambda a, b: a**2 - b**3,
    lambda a, b: a / b if b else -1,
    lambda a, b: (a and b) or not a,
    lambda a, b: max(0, a + b - 1, min(a, 2)),
    lambda a, b: 1 if 0 <= a < b else 2 if a == b else a * b * a,
]
OPAQUE = [
    lambda a, b: a if isinstance(a, int) else b,
    lambda a, b: a if type(a) is float else b,
    lambda a, b: len(str(a)),
    lambda a, b: math.copysign(a, b),
    lambda a, b: {0: 1}.get(a, b),
    lambda a, b: (a, b),
]
values = [st.booleans(), st.integers(-5, 5), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False)]
columns = st.sampled_from(values).flatmap(lambda value: st.lists(value, min_size=14, max_size=14))


def as_operator(function):
    return Operator(Symbol("f", (N, N), N), function)


def test_only_plain_arithmetic_has_a_trace():
    assert all(as_operator(function).trace for function in TRACED)
    assert not any(as_operator(function).trace for function in OPAQUE)


@pytest.mark.parametrize("function", TRACED + OPAQUE)
@given(columns, columns)
def test_columns_give_what_python_gives(function, left, right):
    try:
        expected = list(map(function, left, right))
    except (ArithmeticError, TypeError):
        with pytest.raises(OperatorError):
            apply(as_operator(function), [as_column(left), as_column(right)], 14)
        return
    found = apply(as_operator(function), [as_column(left), as_column(right)], 14).tolist()
    for got, wanted in zip(found, expected, strict=True):
        assert got == (pytest.approx(wanted, rel=1e-12, nan_ok=True) if isinstance(wanted, float) else wanted)


def test_narrow_integers_do_not_wrap():
    column = np.full(20, 200, np.uint8)
    assert apply(as_operator(operator.mul), [column, column], 20).tolist() == [40_000] * 20
