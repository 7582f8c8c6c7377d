"""Sums of one-variable parts, with forbidden pairs, against scipy and the reference."""

import functools
import math
import operator

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from algebra import Algebra, Example, InputError, Sort, Task, Var, reference

N = Sort("N")


def assignment(costs, opt="min", join=operator.add):
    algebra = Algebra()
    cost = algebra.define("cost", [N, N], N, lambda row, column: costs[row][column])
    joined = algebra.define("join", [N, N], N, join)
    term = functools.reduce(joined, [cost(row, Var(f"x{row}", N)) for row in range(len(costs))])
    return Task(algebra, opt=opt), Example(term, objects={N: range(len(costs[0]))})


@pytest.mark.parametrize("whole", [False, True])
def test_sixty_variables_with_forbidden_pairs(whole):
    rng = np.random.default_rng(0)
    costs = np.where(rng.random((60, 60)) < 0.6, math.inf, rng.integers(1000, size=(60, 60)))
    listed = [[int(cost) if whole and cost < math.inf else cost for cost in row] for row in costs.tolist()]
    task, example = assignment(listed)
    found = task.evaluate(example)
    assert found.values[0] == costs[linear_sum_assignment(costs)].sum() and found.exact


def test_sixty_variables_with_no_finite_assignment():
    costs = np.ones((60, 60))
    costs[:2, 1:] = math.inf
    task, example = assignment(costs.tolist())
    assert task.value(example) == math.inf


@pytest.mark.parametrize("join", [operator.add, operator.mul, min, max])
@pytest.mark.parametrize("opt", ["min", "max"])
def test_infinities_give_what_the_reference_gives(opt, join):
    rng = np.random.default_rng(0)
    for odd in ([math.inf], [-math.inf], [math.inf, 0.0], [math.inf, -math.inf], [1e308]) * 4:
        costs = np.where(rng.random((3, 4)) < 0.3, rng.choice(odd, (3, 4)), rng.integers(1, 9, (3, 4))).tolist()
        task, example = assignment(costs, opt, join)
        try:
            expected = reference.example_value(task, task.algebra, example)[0]
        except InputError:
            with pytest.raises(InputError, match="NaN"):
                task.evaluate(example, strategy="search")
        else:
            assert task.evaluate(example, strategy="search").values[0] == expected
