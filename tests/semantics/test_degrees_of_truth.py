"""A proof of optimality takes 1 as the best degree of truth, so nothing may exceed it."""

import numpy as np
import pytest

from algebra import Algebra, Choice, Examples, Sort, Task, Truth, Var, reference, vectorized
from algebra.errors import InputError, OperatorError

Number = Sort("Number")
x = Var("x", Number)


@pytest.mark.parametrize("rows", [3, 100])
@pytest.mark.parametrize("doubled", [lambda v: 2 * v, vectorized(lambda v: 2 * v)])
def test_an_operator_that_leaves_the_range_is_named(rows, doubled):
    A = Algebra()
    near = A.hole("near", [Number], Truth, Choice({"doubled": doubled, "same": lambda v: v}))
    with pytest.raises(OperatorError, match=r"near.*sort Truth"):
        Task(A).fit(Examples(near(x), {x: np.linspace(0, 1, rows)}))


def test_the_reference_refuses_it_too_but_allows_rounding():
    A = Algebra()
    degree = A.define("degree", [Number], Truth, lambda v: v)
    assert reference.evaluate(A, degree(x), {x: 1 + 1e-7}) > 1
    with pytest.raises(OperatorError, match="sort Truth"):
        reference.evaluate(A, degree(x), {x: -0.1})


def test_data_outside_the_range_is_named():
    t = Var("t", Truth)
    with pytest.raises(InputError, match=r"1\.5.*sort Truth"):
        Task(Algebra()).evaluate(Examples(~t, {t: [0.5, 1.5]}))
