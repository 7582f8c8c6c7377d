"""`equal` on sequences, whichever type holds them."""

import itertools

import numpy as np
import pytest
import torch

from algebra import Algebra, Examples, Neural, Sort, Task, Var, equal, reference

Row, Digit, Order = Sort("Row"), Sort("Digit", range(3)), Sort("Order")
x, y, s = Var("x", Row), Var("y", Row), Var("s", Order)
KINDS = [list, tuple, np.array]


@pytest.mark.parametrize(("made", "given"), list(itertools.product(KINDS, [*KINDS, torch.tensor])))
def test_sequences_are_compared_by_their_entries(made, given):
    A = Algebra()
    ordered = A.define("ordered", [Row], Order, lambda row: made(sorted(row)))
    examples = Examples(equal(ordered(x), s), {x: [[2, 1]] * 3, s: list(map(given, [[1, 2], [1, 3], [1, 2, 3]]))})
    assert Task(A).evaluate(examples).values.tolist() == [True, False, False]
    assert reference.total(Task(A), examples) == pytest.approx(1 / 3)


def test_an_operator_over_a_network_may_return_an_array():
    A, (left, right) = Algebra(), np.random.default_rng(0).integers(3, size=(2, 64))
    digit = A.hole("digit", [Row], Digit, Neural(torch.nn.Linear(3, 3)))
    ordered = A.define("ordered", [Digit, Digit], Order, lambda a, b: np.sort([a, b]))
    pin = {x: np.eye(3)[left], y: np.eye(3)[right], s: np.sort(np.c_[left, right])}
    result = Task(A).fit(Examples(equal(ordered(digit(x), digit(y)), s), pin), epochs=30, learning_rate=0.2)
    assert result.value == 1 and result.algebra["digit"](np.eye(3)).tolist() == [0, 1, 2]
