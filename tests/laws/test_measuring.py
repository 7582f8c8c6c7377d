import math
import operator

import numpy as np
import pytest
import torch

from algebra import Algebra, Examples, InputError, Neural, Sort, Task, Var, laws, vectorized

N = Sort("N")
x, y = Var("x", N), Var("y", N)


def test_rate_and_size(build):
    algebra, sub = build(N, sub=operator.sub)
    pooled = laws.violations(algebra, laws.commutative(sub), {N: [0, 1, 3]})
    assert (pooled.cases, pooled.count, pooled.mean, pooled.largest) == (9, 6, 4, 6)
    assert (pooled.worst["x"], pooled.worst["y"], pooled.worst.lhs) == (0, 3, -3)
    paired = laws.violations(algebra, laws.commutative(sub), {x: [0, 1, 3, 2], y: [0, 1, 3, 2.5]})
    assert (paired.cases, paired.rate, paired.largest) == (4, 0.25, 1)
    drawn = laws.violations(algebra, laws.monotone(sub, 1), {N: np.arange(1000.0)}, cases=40_000)
    assert drawn.cases == pytest.approx(20_000, rel=0.03) and drawn.mean == pytest.approx(1000 / 3, rel=0.03)


def test_failures_and_unmet_premises(build):
    algebra, div = build(N, div=operator.truediv)
    found = laws.violations(algebra, laws.commutative(div), {N: [0, 1]})
    assert (found.count, found.largest) == (3, math.inf) and "ZeroDivisionError" in found.worst.error
    assert math.isnan(laws.violations(algebra, "div[x, x] = 2 -> x = 0", {N: [1, 2]}).rate)
    with pytest.raises(InputError, match="no column for the variable y"):
        laws.violations(algebra, laws.commutative(div), {x: [1]})
    with pytest.raises(InputError, match="differ in length"):
        laws.violations(algebra, laws.commutative(div), {x: [1], y: [1, 2]})


def test_a_learned_operator():
    import torch

    class Score(torch.nn.Linear):
        def forward(self, a, b):
            return super().forward(torch.cat([a, b], dim=1))

    torch.manual_seed(0)
    algebra, points = Algebra(), torch.randn(40, 3)
    score = algebra.hole("score", [N, N], Sort("Score"), Neural(Score(6, 1)))
    learned = Task(algebra).fit(Examples(score(x, y), {x: points, y: points}), epochs=1).algebra
    table = learned["score"](points.repeat_interleave(40, dim=0), points.repeat(40, 1)).reshape(40, 40)
    gaps = (table - table.T).abs()
    found = laws.violations(learned, laws.commutative(score), {N: points})
    assert (found.count, found.largest) == ((gaps > 1e-5).sum(), pytest.approx(float(gaps.max()), rel=1e-4))
    assert abs(found.worst.lhs - found.worst.rhs) == pytest.approx(found.largest, rel=1e-4)


def test_a_few_vectors_as_a_tensor():
    algebra, vector = Algebra(), Sort("Vector")
    sub = algebra.define("sub", [vector, vector], vector, vectorized(lambda a, b: a - b, tensors=True))
    found = laws.violations(algebra, laws.commutative(sub), {vector: torch.eye(3)})
    assert (found.cases, found.count, found.largest) == (9, 6, 2)
