"""Regression on data in its natural units, under the default learning rate."""

import operator

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Choice, Examples, InputError, Neural, Sort, Task, Var, vectorized

Row, R = Sort("Row"), Sort("R")
x, w, y = Var("x", Row), Var("w", Row), Var("y", R)
STANDARD = np.random.default_rng(0).normal(size=(256, 3))
ROWS = STANDARD * [50, 1e-3, 30] + [150, 0, 1960]
TRUTH = STANDARD @ [0.6, -0.5, 0.4]
QUICK = {"epochs": 25, "learning_rate": 0.03}  # a tenth of the steps, so the weights can move as far as by default


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp(inputs=3, outputs=1):
    return nn.Sequential(nn.Linear(inputs, 16), nn.Tanh(), nn.Linear(16, outputs))


def problem(module, rows, targets, distance=lambda a, b: (a - b) ** 2, goal="min", **family):
    A = Algebra()
    f, d = A.hole("f", [Row], R, Neural(module, **family)), A.define("d", [R, R], R, distance)
    return Task(A, goal=goal), Examples(d(f(x), y), {x: rows, y: targets})


def fitted(*arguments, options=QUICK, **more):
    task, examples = problem(*arguments, **more)
    return task.fit(examples, **options).algebra["f"]


def unexplained(found, wanted):
    return np.max(((found - wanted) ** 2).mean(0) / wanted.var(0))


@pytest.mark.parametrize(("scale", "shift"), [(1e5, 3e5), (1e-6, 0), (1, 5000)])
def test_any_units_will_do(scale, shift):
    targets = TRUTH * scale + shift
    assert unexplained(fitted(mlp(), ROWS, targets)(ROWS), targets) < 0.03


def test_the_module_alone_is_the_function_and_goes_on_from_it(tmp_path):
    module, targets = nn.Sequential(mlp(), nn.Softplus()), TRUTH * 100 + 700
    task, examples = problem(module, ROWS, targets, lambda a, b: abs(a - b))
    result = task.fit(examples, **QUICK)
    trained = result.algebra["f"].module
    assert unexplained(trained(torch.tensor(ROWS).float()).detach().numpy()[:, 0], targets) < 0.03
    result.save(tmp_path / "f.model")
    assert task.value(examples, task.load(tmp_path / "f.model").algebra) == result.value
    assert unexplained(fitted(trained, ROWS, targets, options={"epochs": 1})(ROWS), targets) < 0.03


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.read, self.out = nn.RNN(3, 8, batch_first=True, bidirectional=True), nn.Linear(16, 2)

    def forward(self, rows):
        return self.out(self.read(rows[:, None])[0][:, 0])


def convolution():
    return nn.Sequential(nn.Unflatten(1, (3, 1)), nn.Conv1d(3, 8, 1), nn.Conv1d(8, 2, 1), nn.Flatten())


@pytest.mark.parametrize("module", [Recurrent, convolution])
def test_each_output_has_its_own_units(module):
    targets = np.c_[TRUTH * 100 + 700, STANDARD[:, 0] * 40 - 9000]
    distance = vectorized(lambda a, b: ((a - b) ** 2).sum(1), tensors=True)
    assert unexplained(fitted(module(), ROWS, targets, distance)(ROWS), targets) < 0.05


def test_each_choice_has_its_own_units_under_weak_labels():
    A, hidden = Algebra(), TRUTH * 100 + 700
    f = A.hole("f", [Row], R, Neural(mlp()))
    op = A.hole("op", [R, R], R, Choice({"add": operator.add, "mul": operator.mul}))
    d = A.define("d", [R, R], R, lambda a, b: abs(a - b))
    examples = Examples(d(op(f(x), f(w)), y), {x: ROWS, w: np.roll(ROWS, 1, 0), y: hidden * np.roll(hidden, 1)})
    result = Task(A, goal="min").fit(examples, epochs=60, learning_rate=0.015)
    assert result.chosen["op"] == "mul" and unexplained(result.algebra["f"](ROWS), hidden) < 0.03


def test_single_numbers_reach_a_linear_layer():
    learned = fitted(nn.Linear(1, 1), ROWS[:, 2].tolist(), (3 * ROWS[:, 2] + 1).tolist())
    assert learned(2000.0) == pytest.approx(6001, abs=5)


def test_lists_are_rows_as_arrays_are():
    for rows in (STANDARD, STANDARD.tolist()):
        learned = fitted(mlp(), rows, TRUTH, options={"epochs": 1})
        wanted = learned(STANDARD[:3])
        assert learned(STANDARD[:3].tolist()) == pytest.approx(wanted)
        assert learned(STANDARD[0].tolist()) == pytest.approx(wanted[0], abs=1e-6)


def test_logits_are_trained_as_they_are():
    module, labels = mlp(outputs=2), (TRUTH > 0).astype(int)
    entropy = vectorized(lambda a, b: nn.functional.cross_entropy(a, b, reduction="none"), tensors=True)
    both = [fitted(module, STANDARD, labels, entropy, rescale=on, options={"epochs": 1}) for on in (True, False)]
    assert (both[0](STANDARD) == both[1](STANDARD)).all()


def test_directions_have_no_units():
    module, targets = mlp(outputs=10), np.eye(10, dtype=np.float32)[np.arange(256) % 10]
    cosine = vectorized(lambda a, b: 1 - nn.functional.cosine_similarity(a, b), tensors=True)
    both = [fitted(module, STANDARD, targets, cosine, rescale=on, options={"epochs": 1}) for on in (True, False)]
    assert (both[0](STANDARD) == both[1](STANDARD)).all()


def test_a_lazy_layer_that_is_never_called_is_named():
    module = Recurrent()
    module.spare = nn.LazyLinear(2)
    with pytest.raises(InputError, match=r"spare\.weight has no size"):
        fitted(module, ROWS, np.c_[TRUTH, TRUTH], vectorized(lambda a, b: (a - b).abs().sum(1), tensors=True))


def test_a_maximised_distance_is_pointed_out():
    with pytest.warns(UserWarning, match='goal="min"'):
        fitted(mlp(), STANDARD, TRUTH, goal="max", options={"epochs": 1})


def test_a_padded_convolution_is_centred():
    module = nn.Sequential(nn.Unflatten(1, (1, 3)), nn.Conv1d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv1d(8, 1, 3))
    rows = STANDARD * 100 + 1000
    assert unexplained(fitted(nn.Sequential(module, nn.Flatten()), rows, TRUTH)(rows), TRUTH) < 0.1


def test_a_resumed_regression_ends_as_an_unbroken_one(tmp_path):
    task, examples = problem(mlp(), ROWS, TRUTH * 100 + 700)
    task.fit(examples, epochs=2, seconds=0, checkpoint=tmp_path / "fit")
    resumed = task.fit(examples, epochs=2, checkpoint=tmp_path / "fit", resume=True)
    assert resumed.value == task.fit(examples, epochs=2).value


def test_targets_that_are_mostly_zero():
    targets = np.where(STANDARD[:, 0] > 1.5, 5000.0, 0)
    assert unexplained(fitted(mlp(), ROWS, targets, options={"epochs": 60, "learning_rate": 0.03})(ROWS), targets) < 0.3
