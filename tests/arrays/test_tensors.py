"""An operator on a network's output gives the values that it gives on numbers, or is refused."""

import math

import numpy as np
import pytest
import torch

from algebra import OperatorError, Sort, Symbol
from algebra.arrays.apply import apply
from algebra.arrays.columns import as_column
from algebra.arrays.operators import Operator

N = Sort("N")
OUTPUTS, PINNED = [1.0, 7.0, 2.0, -3.5], [10, 0, 2.5, True]


def on_outputs(function):
    outputs = torch.tensor(OUTPUTS, requires_grad=True)
    return outputs, apply(Operator(Symbol("f", (N, N), N), function), [outputs, as_column(PINNED)], 4)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a // 3 + a * b,
        lambda a, b: a % b if b else a,
        lambda a, b: ((a > 1) & (b > 1)) + a,
        lambda a, b: -a if b is True else a * np.int64(2),
    ],
)
def test_values_are_those_on_numbers(function):
    outputs, results = on_outputs(function)
    assert results.tolist() == pytest.approx(list(map(function, OUTPUTS, PINNED)))
    assert torch.autograd.grad(results.sum(), outputs)[0].isfinite().all()


@pytest.mark.parametrize(
    "function",
    [lambda a, b: b if a in {1, 7} else a, lambda a, b: a if isinstance(a, float) else -a, lambda a, b: math.exp(a)],
)
def test_a_function_that_would_act_otherwise_is_refused(function):
    with pytest.raises(OperatorError, match="network's output"):
        on_outputs(function)
