"""What a user can bring to training: an optimiser, a loader, callbacks, a family, or the whole loop."""

import operator
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from algebra import Algebra, Callback, Examples, Family, InputError, Neural, Solution, Standardise, Table, Task, equal
from tests.fit.training.small import (
    CLASSES,
    POINTS,
    QUICK,
    Digit,
    Point,
    label,
    labelled,
    paired,
    perceptron,
    read,
    same_weights,
    x,
    y,
)

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
DATASET = TensorDataset(torch.tensor(POINTS[0]), torch.tensor(CLASSES[0]))
OWN = {
    "optimizer": lambda groups: torch.optim.SGD(groups, lr=0.5, momentum=0.9),
    "scheduler": lambda optimizer, steps: torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4], 0.5),
    "clip_norm": 0.1,
}


def test_the_steps_are_those_of_a_plain_torch_loop():
    (task, examples), module = labelled(perceptron()), perceptron()
    result = task.fit(examples, epochs=6, batch_size=192, starts=1, **OWN)
    optimizer = OWN["optimizer"](module.parameters())
    scheduler = OWN["scheduler"](optimizer, 6)
    for _ in range(6):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(DATASET.tensors[0]), DATASET.tensors[1]).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 0.1)
        optimizer.step()
        scheduler.step()
    for found, wanted in zip(result.algebra["digit"].module.parameters(), module.parameters(), strict=True):
        assert torch.allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("options", [OWN, {"loader": DataLoader(DATASET, batch_size=50, shuffle=True)}])
def test_a_fit_that_is_stopped_at_every_step_ends_the_same(options, tmp_path):
    task, examples = labelled(nn.Sequential(nn.Dropout(0.1), perceptron()), 50 * POINTS[0])
    whole, stopping = (
        task.fit(examples, epochs=2, **options),
        {"seconds": 0, "checkpoint": tmp_path / "c", "resume": True},
    )
    while not (part := task.fit(examples, epochs=2, **options, **stopping)).notes["finished"]:
        assert [doubt.kind for doubt in part.doubts] == ["unfinished"]
    assert same_weights(part, whole) and part.history == whole.history


def test_a_parameter_group_has_its_own_rate():
    (task, examples), given = labelled(perceptron()), perceptron()
    trained = task.fit(examples, epochs=1, starts=1, parameter_groups={"digit.0": {"lr": 0}}).algebra["digit"].module
    assert torch.equal(trained[0].weight, given[0].weight) and not torch.equal(trained[2].weight, given[2].weight)


def test_a_loader_gives_the_minibatches():
    task, examples = labelled(perceptron())
    shifted = DataLoader(TensorDataset(DATASET.tensors[0], (DATASET.tensors[1] + 1) % 4), batch_size=64)
    assert read(task.fit(examples, loader=shifted, **QUICK)) == [1, 2, 3, 0]


def test_weights_decide_between_groups_that_disagree():
    task, examples = labelled(perceptron())
    groups = [examples, Examples(examples.term, {x: POINTS[0], label: 3 - CLASSES[0]})]
    assert read(task.fit(groups, weights=[1, 0.2], **QUICK)) == [0, 1, 2, 3]
    assert read(task.fit(groups, weights=[np.full(192, 0.2), 1], **QUICK)) == [3, 2, 1, 0]


def test_callbacks_see_each_step_and_may_stop():
    class Stop(Callback):
        def after_epoch(self, trainer):
            trainer.history[-1]["rate"] = trainer.optimizer.param_groups[0]["lr"]
            trainer.stop()

    (task, examples), seen = labelled(perceptron()), []
    result = task.fit(examples, one_cycle=False, callbacks=[Stop(), lambda trainer: seen.append(trainer.value)])
    assert result.history == [{"epoch": 1, "loss": pytest.approx(np.mean(seen)), "rate": 0.003}]
    assert len(seen) == 3 and result.notes["finished"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": OWN["optimizer"], "learning_rate": 0.1}, "learning_rate does not apply"),
        ({"optimizer": "adam"}, "a function that makes one"),
        ({"loader": DataLoader(DATASET), "batch_size": 8}, "batch_size does not apply"),
        ({"loader": iter([])}, "needs a length"),
        ({"loader": [(POINTS[0],)]}, "one column for each of x, label"),
        ({"parameter_groups": {"digit.7": {"lr": 0}}}, "trainable part"),
        ({"parameter_groups": {"digit": {"rate": 0}}}, "setting of a parameter group"),
        ({"weights": [1, 2]}, "each of the 1 groups"),
        ({"weights": [-1]}, "not negative"),
        ({"callbacks": [3]}, "callback"),
        ({"law_weight": 2}, "law_weight does not apply"),
        ({"smooth": 2}, "smooth does not apply"),
    ],
)
def test_an_option_that_cannot_work_is_named(options, message):
    task, examples = labelled(perceptron())
    with pytest.raises(InputError, match=message):
        task.fit(examples, **options)


def with_table():
    algebra = Algebra()
    digit = algebra.hole("digit", [Point], Digit, Neural(perceptron()))
    op = algebra.hole("op", [Digit, Digit], Digit, Table())
    pairs = Examples(equal(op(digit(x), digit(y)), label), {x: POINTS[0], y: POINTS[1], label: CLASSES.max(0)})
    return Task(algebra), [pairs, Examples(equal(digit(x), label), {x: POINTS[0], label: CLASSES[0]})]


def test_a_loop_of_ones_own_learns_a_table_under_autocast():
    task, examples = with_table()
    loss = task.loss(examples)
    optimizer = torch.optim.Adam(loss.parameters(), 0.05)
    for rows in [*DataLoader(range(384), batch_size=64, shuffle=True)] * 10:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            value = loss(rows)
        value.backward()
        optimizer.step()
    result = loss.result()
    assert (
        result.value == 1 and result.algebra["op"].positions.tolist() == np.maximum.outer(range(4), range(4)).tolist()
    )


def test_the_loss_works_under_torch_func():
    task, examples = with_table()
    loss, rows = task.loss(examples), np.arange(0, 384, 9)
    weights = {name: parameter.detach() for name, parameter in loss.named_parameters()}
    found = torch.func.grad(lambda weights: torch.func.functional_call(loss, weights, (rows,)))(weights)
    loss(rows).backward()
    for name, parameter in loss.named_parameters():
        assert parameter.grad.any() and torch.allclose(found[name], parameter.grad, atol=1e-6)


def test_each_form_of_a_minibatch_has_the_same_loss():
    task, examples = labelled(perceptron())
    loss, (points, classes) = task.loss(examples), DATASET[:9]
    wanted = nn.functional.cross_entropy(perceptron()(points), classes).item()
    for batch in (range(9), examples.select(slice(9)), (points, classes), {"label": classes, "x": points}):
        assert loss(batch).item() == pytest.approx(wanted, rel=1e-5)


class Lookup(Family):
    """It only solves: each pair of predicted classes gets its commonest result."""

    def solve(self, problem):
        pairs = problem.examples[0]
        a, b = (problem.algebra["digit"](pairs.pin[v]) for v in (x, y))
        votes = np.zeros((4, 4, 7), int)
        np.add.at(votes, (a, b, list(pairs.pin.values())[2]), 1)
        return Solution(self.restore(None, None, (None, {"table": votes.argmax(2)})))

    def store(self, filling):
        return None, {"table": np.array([[filling["op"](a, b) for b in range(4)] for a in range(4)])}

    def restore(self, algebra, holes, stored):
        return {"op": lambda a, b: int(stored[1]["table"][a, b])}


def test_a_solver_takes_turns_with_a_network(tmp_path):
    task, pairs = paired(operator.add, family=Lookup())
    examples = [pairs, Examples(equal(task.algebra.symbols["digit"](x), label), {x: np.eye(4), label: range(4)})]
    whole = task.fit(examples, **QUICK)
    assert whole.value == 1 and whole.algebra["op"](2, 3) == 5
    options = {**QUICK, "checkpoint": tmp_path / "c", "resume": True, "checkpoint_seconds": 0}
    with pytest.raises(ZeroDivisionError):
        task.fit(examples, callbacks=[lambda trainer: 1 / (trainer.step - 11)], **options)
    assert same_weights(task.fit(examples, **options), whole)


@pytest.mark.parametrize(("shape", "axes"), [([], None), ([3, 1], (0, 2)), ([3, 2], 0)])
def test_the_scaler_standardises_along_the_other_axes(shape, axes):
    sample = np.random.default_rng(0).integers(256, size=(50, 3, 2), dtype=np.uint8)
    scaled = Standardise(shape).measure(sample)(torch.tensor(sample)).numpy()
    assert np.abs(scaled.mean(axes)).max() < 1e-5 and scaled.std(axes) == pytest.approx(1, abs=1e-5)


def test_a_default_fit_does_not_load_the_compiler_of_torch():
    code = (
        "import sys; from tests.fit.training.small import *; task, examples = labelled(perceptron()); "
        "task.fit(examples, epochs=1, clip_norm=1); sys.exit('torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", code], cwd=__file__.split("tests")[0]).returncode == 0
