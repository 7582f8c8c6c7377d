"""Every task that takes `device=` runs, saves and predicts under an accelerator's rules."""

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Examples, Neural, Quadratic, Sort, Task, Var
from algebra.families.restarts.descent import products_on
from instantiations import miatt, mipll, scenes
from tests.fit import sums
from tests.pretend_device import CountingDevice, PretendDevice
from tests.test_conformance import fitted


@pytest.fixture(autouse=True)
def random_state_of_mps(monkeypatch):
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda device: torch.get_rng_state())
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda state, device: torch.set_rng_state(state))


@pytest.fixture
def device():
    """A real GPU if there is one, and otherwise a pretended accelerator without float64."""
    if torch.cuda.is_available():
        yield "cuda"
        return
    with PretendDevice("mps"):
        yield "mps"


@pytest.mark.skipif(torch.cuda.is_available(), reason="nothing is pretended")
def test_the_pretence_is_strict(device):
    there = torch.ones(2, device=device)
    assert (there + 1).device.type == device and there.cpu().numpy().tolist() == [1, 1]
    for fault in (there.numpy, there.double, lambda: there + torch.ones(2), lambda: torch.ones(2)[there.long()]):
        with pytest.raises((TypeError, RuntimeError)):
            fault()


@pytest.mark.parametrize("name", ["mipll", "scenes"])
def test_a_task_gives_the_values_of_the_cpu(name, device, tmp_path):
    first = fitted(name, epochs=1)[1].result
    task, examples = first.task, first.examples.parts
    result = task.fit(examples, epochs=2, device=device)
    assert all(next(result.algebra[hole].module.parameters()).device.type == device for hole in task.algebra.holes)
    result.save(tmp_path / "model")
    loaded = task.load(tmp_path / "model")
    assert task.evaluate(examples, loaded.algebra).values == pytest.approx(result.values, abs=1e-5)


def test_float64_data_is_resumed_on_the_device(device, tmp_path):
    options = {"epochs": 1, "device": device, "checkpoint": tmp_path / "state", "resume": True}
    whole = sums.task().fit(sums.examples(), **options)
    sums.task().fit(sums.examples(), seconds=0, **options)
    assert sums.task().fit(sums.examples(), **options).history == whole.history


@pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
def test_a_training_step_reads_from_the_device_once():
    def reads(steps):
        with CountingDevice("mps") as device:
            sums.task().fit(sums.examples(), epochs=1, batch_size=256 // steps, device="mps")
        return device.reads

    assert 0 < reads(16) - reads(4) <= 12


@pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
def test_questions_are_answered_by_a_network_on_the_device(device, tmp_path):
    result = sums.task().fit(sums.examples(), epochs=1, device=device)
    result.save(tmp_path / "model")
    term, pin = result.algebra.symbols["digit"](sums.x) < 5, {sums.x: sums.POINTS[0, :8]}
    expected = sums.task().load(tmp_path / "model").probability(term, pin)
    assert result.probability(term, pin) == pytest.approx(expected, abs=1e-5)


def test_masks_of_any_size(device):
    image = np.random.default_rng(0).random((20, 26))
    model = miatt.fit_masks({"a": [image > 0.5]}, [image], patches=2, side=12, epochs=1, device=device)
    assert model.predict(image).shape == image.shape


def test_a_regression_finds_its_units(device):
    Row, Number, A = Sort("Row"), Sort("Number"), Algebra()
    f = A.hole("f", [Row], Number, Neural(nn.Linear(2, 1)))
    error = A.define("error", [Number, Number], Number, lambda a, b: (a - b) ** 2)
    x, y, rows = Var("x", Row), Var("y", Number), np.random.default_rng(0).normal(500, 100, (64, 2))
    examples = Examples(error(f(x), y), {x: rows, y: rows.sum(axis=1)})
    result = Task(A, goal="min").fit(examples, epochs=2, device=device)
    assert result.algebra["f"](rows).mean() == pytest.approx(1000, rel=0.2)


@pytest.mark.parametrize("named", [True, False])
def test_a_crowd_with_features(named, device):
    truth, where = np.arange(30) % 3, {"device": device} if named else {"predictor": nn.Linear(3, 3).to(device)}
    model = miatt.fit(miatt.simulate(truth, sources=4, each=3), np.eye(3)[truth], epochs=1, **where)
    assert model.probabilities(np.eye(3)).sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    "loss",
    [
        lambda logits: mipll.bag_log_prob(logits, [1, 2], "sum"),
        lambda logits: mipll.top_k_log_prob(logits, [1, 2], "sum", 2),
        lambda logits: mipll.top_k_log_prob(logits, [1, 2], "sum", 2, independent=True),
        lambda logits: miatt.Loss("dice")(logits[:, 0], np.eye(3)[[[0, 1], [2, 2]]], [1, 2]),
    ],
)
def test_a_loss_has_the_gradient_of_the_cpu(loss, device):
    def gradient(where):
        logits = torch.linspace(-1, 2, 12, device=where).view(2, 2, 3).requires_grad_()
        return torch.autograd.grad(loss(logits).sum(), logits)[0].cpu().numpy()

    assert gradient(device) == pytest.approx(gradient("cpu"), abs=1e-5)


def test_the_products_of_a_descent(device):
    with products_on(device):
        assert Quadratic.of(np.array([1.0, -2.0]), np.array([[1.0, 2.0], [0.0, 3.0]])).gradient.tolist() == [1, -4]


@pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
def test_contrast_and_groups_train_on_the_device(device):
    drawn = scenes.draw_scenes(6)
    model = scenes.fit(scenes.describe(drawn, 4, relations=True, false=0.2), epochs=1, device=device)
    assert next(model.network.parameters()).device.type == device
    assert sum(model.predict(drawn)[word] for word in drawn.groups["size"]) == pytest.approx(1, abs=1e-5)
