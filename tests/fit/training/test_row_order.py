"""Examples of several shapes run as one operation, and each must keep its own value."""

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Example, Examples, Neural, Seq, Sort, Task, Var, each, equal, sum_of

Point, Label = Sort("Point"), Sort("Label", range(3))
x, y, xs, s = Var("x", Point), Var("y", Point), Var("xs", Seq(Point)), Var("s", Sort("Number"))


def test_a_loss_gets_the_values_of_ragged_rows_in_their_order():
    algebra, rng, seen = Algebra(), np.random.default_rng(0), []
    label = algebra.hole("label", [Point], Label, Neural(module := nn.Linear(2, 3), rescale=False))
    bags = [rng.normal(size=(length, 2)).astype(np.float32) for length in [3, 1, 2] * 4]
    expected = np.array([module(torch.from_numpy(bag)).log_softmax(1)[:, 0].sum().item() for bag in bags])

    def loss(values, rows):
        seen.append(values.detach().numpy() - expected[rows])
        return -values

    examples = Examples(equal(sum_of(each(label, xs)), s), {xs: bags, s: [0] * len(bags)})
    Task(algebra).fit(examples, loss=loss, epochs=60, starts=1, learning_rate=1e-12)
    assert len(seen) >= 60 and np.concatenate(seen) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_anchors_with_terms_of_their_own_choose_among_rotations(seed):
    algebra, rng = Algebra(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    label = algebra.hole("label", [Point], Label, Neural(nn.Linear(3, 3)))
    left, right = rng.integers(3, size=(2, 256))
    points = 3 * np.eye(3)
    pairs = Examples(
        equal((label(x) - label(y)) % 3, s), {x: points[left] + 0.01, y: points[right], s: (left - right) % 3}
    )
    anchors = [Example(equal(label(x), value), pin={x: points[value]}) for value in range(3)]
    result = Task(algebra).fit([pairs, *anchors], epochs=20, learning_rate=0.05, seed=seed)
    assert result.predict(label(x), {x: points}).tolist() == [0, 1, 2]
