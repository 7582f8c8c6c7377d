"""Modules and operators as people write them."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Example, Examples, InputError, Neural, OperatorError, Sort, Task, Var, equal, vectorized

Point, Number, Bit = Sort("Point"), Sort("Number"), Sort("Bit", [0, 1])
x, s, label = Var("x", Point), Var("s", Number), Var("label", Bit)
POINTS = np.random.default_rng(0).standard_normal((65, 3)).astype(np.float32)


class Skip(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(3, 2), nn.Linear(3, 2)

    def forward(self, points):
        points -= 0.5
        return (self.a(points) + self.b(points)).squeeze()


def classify(module, **options):
    algebra = Algebra()
    bit = algebra.hole("bit", [Point], Bit, Neural(module))
    examples = Examples(equal(bit(x), label), {x: POINTS, label: (POINTS[:, 0] > 0).astype(int)})
    return Task(algebra).fit([examples, Example(equal(bit(x), 1), pin={x: torch.ones(3).double()})], **options)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "make",
    [
        Skip,
        lambda: nn.Sequential(nn.LazyBatchNorm1d(), nn.LazyLinear(2)),
        lambda: nn.utils.weight_norm(nn.Linear(3, 2)),
        lambda: torch.jit.script(nn.Linear(3, 2)),
    ],
)
def test_any_module_learns(make):
    torch.manual_seed(0)
    result, points = classify(make(), epochs=30, learning_rate=0.2), POINTS.copy()
    assert result.value > 0.9
    assert result.algebra["bit"](points)[0] == result.algebra["bit"](points[0])
    assert np.array_equal(points, POINTS)


def test_a_frozen_trunk_stays_as_it_is():
    trunk = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)).requires_grad_(False).eval()
    trained = classify(nn.Sequential(trunk, nn.Linear(3, 2)), epochs=2).algebra["bit"].module[0]
    assert torch.equal(trained(torch.ones(1, 3)), trunk(torch.ones(1, 3)))


def regress(error):
    torch.manual_seed(0)
    algebra = Algebra()
    value = algebra.hole("value", [Point], Number, Neural(nn.Linear(3, 1)))
    term = algebra.define("error", [Number, Number], Number, error)(value(x), s)
    return Task(algebra, goal="min").fit(Examples(term, {x: POINTS, s: np.full(65, 2.0)}), epochs=40, learning_rate=0.4)


@pytest.mark.parametrize(
    "error",
    [
        lambda a, b: ((a**0.5 if a > 0 else a) - b) ** 2,
        vectorized(lambda a, b: (a - b) ** 2),
        vectorized(lambda a, b: torch.abs(a - b), tensors=True),
    ],
)
def test_operators_over_a_networks_output(error):
    assert regress(error).value < 0.05


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (lambda a, b: (math.exp(a) - b) ** 2 + a * a, "has no gradient"),
        (lambda a, b: torch.abs(a - b), "tensors=True"),
    ],
)
def test_an_operator_that_cannot_serve_is_refused_before_training(error, message):
    with pytest.raises(OperatorError, match=message):
        regress(error)


def test_a_gradient_that_is_not_finite_stops_training():
    with pytest.raises(InputError, match="training diverged"):
        regress(vectorized(lambda a, b: (a - a).sqrt() + b, tensors=True))


def test_a_lone_labelled_instance_is_in_every_minibatch():
    algebra, y, batches = Algebra(), Var("y", Point), []
    bit = algebra.hole("bit", [Point], Bit, Neural(nn.Linear(3, 2)))
    total = algebra.define("total", [Bit, Bit], Number, lambda a, b: a + b)
    pairs = Examples(equal(total(bit(x), bit(y)), 1), {x: POINTS, y: -POINTS})
    anchor = Example(equal(bit(x), 1), pin={x: POINTS[0]})
    Task(algebra).fit([pairs, anchor], epochs=1, batch_size=16, callbacks=[lambda run: batches.append(run.batch)])
    assert np.bincount(np.concatenate(batches))[:-1].tolist() == [1] * 65 and all(65 in rows for rows in batches[-1:])


@pytest.mark.parametrize("seed", [2, 4, 6])
def test_a_lone_labelled_instance_settles_a_relabelling_in_a_short_fit(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    looks, hands = rng.normal(size=(3, 8)), rng.integers(3, size=(2, 600))
    points, Hand, algebra = looks[hands] + 0.3 * rng.normal(size=(2, 600, 8)), Sort("Hand", range(3)), Algebra()
    see = algebra.hole("see", [Point], Hand, Neural(nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 3))))
    wins, y = algebra.define("wins", [Hand, Hand], Number, lambda a, b: (a - b) % 3), Var("y", Point)
    games = Examples(equal(wins(see(x), see(y)), s), {x: points[0], y: points[1], s: (hands[0] - hands[1]) % 3})
    anchor = Example(equal(see(x), int(hands[0, 0])), pin={x: points[0, 0]})
    assert Task(algebra).fit([games, anchor], epochs=15, seed=seed).algebra["see"](looks).tolist() == [0, 1, 2]


def test_equality_on_a_continuous_output_is_refused():
    algebra = Algebra()
    size = algebra.hole("size", [Point], Number, Neural(nn.Linear(3, 1)))
    with pytest.raises(InputError, match="gives no gradient; write a distance"):
        Task(algebra).fit(Examples(equal(size(x), s), {x: POINTS, s: POINTS[:, 0]}))
