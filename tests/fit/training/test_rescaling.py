"""Classifiers and predicates on inputs in their natural units, and modules that the change of units must not harm."""

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Callback, Examples, Neural, Sort, Task, Truth, Var, equal

Row = Sort("Row")
x, label = Var("x", Row), Var("label", Bool)
STANDARD = np.random.default_rng(0).normal(size=(256, 3))
ROWS = STANDARD * [500, 1e-3, 30] + [1500, 0, 1960]
LABELS = STANDARD.sum(1) > 0
QUICK = {"epochs": 12, "learning_rate": 0.03, "starts": 2}
STILL = {"epochs": 1, "learning_rate": 1e-9, "starts": 1}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp(inputs=3, *more):
    return nn.Sequential(nn.Linear(inputs, 16), *more, nn.ReLU(inplace=True), nn.Linear(16, 1))


def fit(module, rows=ROWS, labels=LABELS, rescale=True, **options):
    A = Algebra()
    p = A.hole("p", [Row], Bool, Neural(module, rescale=rescale))
    return Task(A).fit(Examples(equal(p(x), label), {x: rows, label: labels}), **{**QUICK, **options})


def outputs(module, rows=ROWS):
    return module.eval()(torch.tensor(rows).float()).detach().numpy()


class Joined(nn.Module):
    """The raw columns meet no layer until an embedding has joined them."""

    def __init__(self):
        super().__init__()
        self.embed, self.rest = nn.Embedding(2, 2), mlp(5)

    def forward(self, rows):
        return self.rest(torch.cat([self.embed((rows[:, 1] > 0).long()), rows * torch.tensor([1, 1e3, 1])], 1))


@pytest.mark.parametrize("module", [mlp, lambda: nn.Linear(3, 1), lambda: mlp(3, nn.BatchNorm1d(16)), Joined])
def test_a_classifier_learns_from_mixed_units(module):
    assert fit(module(), learning_rate=0.08).value > 0.93


def test_so_does_a_predicate():
    A = Algebra()
    p = A.hole("p", [Row], Truth, Neural(nn.Sequential(mlp(), nn.Sigmoid())))
    result = Task(A).fit([Examples(p(x), {x: ROWS[LABELS]}), Examples(~p(x), {x: ROWS[~LABELS]})], **QUICK)
    assert ((result.algebra["p"](ROWS) > 0.5) == LABELS).mean() > 0.93


def test_a_pixel_that_was_never_lit_has_the_unit_of_the_others():
    pixels = np.c_[np.random.default_rng(1).uniform(0, 255, (256, 39)), np.zeros(256)]
    weights = fit(mlp(40), pixels, **STILL).algebra["p"].module[0].weight.abs().mean(0)
    assert weights[-1] < 2 * weights[:-1].mean()


def test_standard_inputs_train_as_if_nothing_had_been_measured():
    module = mlp(3, nn.BatchNorm1d(16), nn.Dropout(0.2))
    on, off = (fit(module, STANDARD, rescale=rescale, epochs=2) for rescale in (True, False))
    assert on.history == off.history
    assert (outputs(on.algebra["p"].module) == outputs(off.algebra["p"].module)).all()


def test_a_trained_module_goes_on_from_its_function():
    trained = fit(mlp()).algebra["p"].module
    assert outputs(fit(trained, **STILL).algebra["p"].module) == pytest.approx(outputs(trained), abs=0.01)
    trained[-1].reset_parameters()  # a new head on a trained trunk
    assert outputs(fit(trained, **STILL).algebra["p"].module) == pytest.approx(outputs(trained), abs=0.01)


def test_so_does_one_that_was_trained_on_large_activations():
    module, rows = mlp(), STANDARD * 500
    with torch.no_grad():
        module[0].weight.fill_(1), module[-1].weight.fill_(1e-3), module[-1].bias.fill_(-0.5)
    assert outputs(fit(module, rows, **STILL).algebra["p"].module, rows) == pytest.approx(
        outputs(module, rows), abs=0.01
    )


def test_so_do_running_statistics():
    module = mlp(3, nn.BatchNorm1d(16))
    for _ in range(20):
        module(torch.tensor(ROWS).float())
    assert outputs(fit(module, **STILL).algebra["p"].module[0]) == pytest.approx(outputs(module[0]), rel=1e-3, abs=0.01)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.read, self.out = nn.Linear(3, 8), nn.Linear(3, 1)

    def forward(self, rows):
        return self.out(self.read(rows).tanh() @ self.read.weight)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.out = nn.Linear(3, 3), nn.Linear(3, 1)

    def forward(self, rows):
        return self.out(rows + self.inner(rows).relu() + self.inner(rows.flip(1)).tanh())


def padded():
    return nn.Sequential(nn.Unflatten(1, (1, 3)), nn.Conv1d(1, 2, 3, padding=1), nn.Tanh(), nn.Flatten(), mlp(6))


@pytest.mark.parametrize("module", [Tied, Residual, padded])
def test_the_module_that_comes_back_is_the_one_that_was_trained(module):
    class Final(Callback):
        def finish(self, trainer):
            trainer.notes["loss"] = trainer.loss.scores().loss[0]

    result = fit(module(), epochs=2, callbacks=[Final()])
    assert result.notes["start"] == "standardised"
    logits = outputs(result.algebra["p"].module)[:, 0]
    assert np.logaddexp(0, np.where(LABELS, -logits, logits)).mean() == pytest.approx(result.notes["loss"], 1e-3)


def test_a_normalisation_without_weights_is_not_done_twice():
    assert fit(nn.Sequential(nn.BatchNorm1d(3, eps=1e-12, momentum=None).requires_grad_(False), mlp())).value > 0.93
