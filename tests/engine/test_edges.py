"""Places where users' values meet the engine."""

import math

import numpy as np
import pytest
import torch

from algebra import (
    Algebra,
    Example,
    Examples,
    InputError,
    Lifted,
    Sort,
    Task,
    Truth,
    Var,
    forall,
    reference,
    vectorized,
)

N = Sort("N")
Digit = Sort("Digit", range(10), within=N)
x, y, z, w = (Var(name, N) for name in "xyzw")


@pytest.mark.parametrize(
    "inner",
    [
        lambda a: min(a, math.inf),
        lambda a: a if a < 15 else 0.5,
        lambda a: a // 2 if a % 2 == 0 else a / 2,
        lambda a: a % 10 if type(a) is int else a,
    ],
)
def test_whole_numbers_stay_whole(inner):
    algebra = Algebra()
    term = algebra.define("outer", [N], N, lambda a: a**30 % 7)(algebra.define("inner", [N], N, inner)(x))
    examples = Examples(term, {x: range(20)})
    assert Task(algebra).value(examples) == pytest.approx(reference.total(Task(algebra), examples))


def test_a_closure_is_read_again_at_each_call():
    algebra, threshold = Algebra(), [5]
    examples = Examples(algebra.define("above", [N], N, lambda a: a > threshold[0])(x), {x: range(20)})
    assert Task(algebra).value(examples) == 0.7
    threshold[0] = 15
    assert Task(algebra).value(examples) == 0.2


def test_a_key_of_nearly_the_right_sort_is_refused():
    algebra = Algebra()
    p = algebra.define("p", [N], Truth, bool)
    with pytest.raises(InputError, match="the pinned x has sort Digit"):
        Task(algebra).value(Example(p(x), {N: [1]}, {Var("x", Digit): 0}))
    with pytest.raises(InputError, match="listed under Digit"):
        Task(algebra).value(Example(forall(x, p(x)), {Digit: [0]}))
    with pytest.raises(InputError, match="example 0: x is not a uint8 array"):
        Task(algebra).value([Example(p(x), pin={x: image}) for image in (np.ones(2), np.ones(2, np.uint8))])


def test_trying_every_grounding_stops_at_the_budget(monkeypatch):
    monkeypatch.setattr("algebra.engine.evaluator._GRACE", -1)
    algebra = Algebra()
    opaque = algebra.define("opaque", [N] * 4, N, lambda *values: int("".join(map(str, values))))
    result = Task(algebra).evaluate(Examples(opaque(x, y, z, w), objects={N: [range(1, 60)] * 3}), seconds=0)
    assert (result.exact, result.value, result.groundings[2]) == (False, 1234, {x: 0, y: 1, z: 2, w: 3})


def test_a_square_is_searched_by_bounds():
    algebra, numbers = Algebra(), [2**power for power in range(12)] + [5000 + n for n in range(88)]
    miss = algebra.define("miss", [N] * 4, N, lambda *values: (sum(values) - 31) ** 2)
    assert Task(algebra, opt="min").value(Example(miss(x, y, z, w), {N: numbers})) == 1


def test_wide_values_reach_an_operator_in_pieces(monkeypatch):
    monkeypatch.setattr("algebra.engine.frame._GATHERED", 1000)
    algebra, rows, points = Algebra(), [], np.random.default_rng(0).random((20, 50))
    dot = algebra.define("dot", [N, N], N, vectorized(lambda a, b: rows.append(len(a)) or (a * b).sum(axis=1)))
    assert Task(algebra).value(Example(dot(x, y), {N: points})) == pytest.approx(np.triu(points @ points.T, 1).max())
    assert max(rows) == 10


def test_an_operator_of_many_arguments_is_planned_from_its_steps():
    algebra = Algebra()
    zeros = algebra.define("zeros", [N] * 20, N, lambda *labels: sum(label == 0 for label in labels))
    found = Lifted(algebra, zeros(*(Var(f"d{i}", Digit) for i in range(20)))).log_prob(torch.zeros(1, 20, 10), [3])
    assert found.exp().item() == pytest.approx(math.comb(20, 3) * 0.1**3 * 0.9**17, rel=1e-5)
