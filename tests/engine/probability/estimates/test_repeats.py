"""An instance that stands twice in an example is one random variable, under every estimate. Brute force says so."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var, all_different, each, equal, sum_of
from algebra.engine import beliefs, ties
from algebra.engine.probability.estimates import parts, search

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Digit, Number = Sort("Point"), Sort("Digit", range(3)), Sort("Number")
xs, x, label = Var("xs", Seq(Point)), Var("x", Point), Var("label", Bool)
POOL = torch.randn(5, 2, generator=torch.Generator().manual_seed(0))
LABELLINGS = np.array(list(itertools.product(range(3), repeat=len(POOL))))
# Repeats within a part, across parts, both, none, and one that no labels can satisfy.
SHOWN = np.array([[0, 1, 2, 3, 3], [0, 1, 2, 0, 4], [0, 1, 2, 1, 1], [0, 1, 2, 3, 4], [0, 0, 2, 3, 4]])
COLUMNS = {xs: POOL[SHOWN], label: np.array([True, True, False, True, False])}


def setting():
    """A task, its classifier's module, the labels of an example, and a condition of two parts."""
    torch.manual_seed(0)
    algebra, module = Algebra(), nn.Linear(2, 3)
    ds = each(algebra.hole("digit", [Point], Digit, Neural(module)), xs)
    return Task(algebra), module, ds, equal(all_different(ds[[0, 1, 2]]) & equal(ds[3] + ds[4], 2), label)


def joint(module, shown=SHOWN, labels=COLUMNS[label]):
    """`[rows, labellings]`: the probability of each labelling of the pool, and 0 where it breaks the condition."""
    ds = LABELLINGS[:, shown].swapaxes(0, 1)
    holds = (np.sort(ds[:, :, :3]) == [0, 1, 2]).all(2) & (ds[:, :, 3] + ds[:, :, 4] == 2)
    return chances(module) * torch.from_numpy(holds == labels[:, None])


def chances(module):
    return module(POOL).softmax(1)[np.arange(len(POOL)), LABELLINGS].prod(1)


def gradient(value, module):
    return torch.cat([part.flatten() for part in torch.autograd.grad(value, list(module.parameters()))])


def test_parts_that_share_nothing_have_the_true_loss_and_gradient():
    (task, module, _, term), rows = setting(), np.array([0, 3, 4])
    loss = task.loss(Examples(term, COLUMNS), starts=1, method="parts")
    found, truth = loss.losses(rows).each[0], -joint(module).sum(1).log()[rows]
    assert torch.allclose(found, truth, atol=1e-5)
    assert torch.allclose(gradient(found.sum(), loss), gradient(truth.sum(), module), atol=1e-5)


@pytest.mark.parametrize(("method", "tolerance"), [("pruning", 0.02), ("sampling", 0.03)])
def test_the_loss_and_its_gradient(method, tolerance):
    (task, module, ds, _), copies = setting(), 400
    shown = np.tile([0, 0, 0, 1, 1], (copies, 1))
    loss = task.loss(Examples(sum_of(ds) < 7, {xs: POOL[shown]}), starts=1, method=method)
    found = loss.losses(np.arange(copies)).each[0]
    truth = -(chances(module) * torch.from_numpy(LABELLINGS[:, shown[0]].sum(1) < 7)).sum().log()
    assert found.mean().item() == pytest.approx(truth.item(), abs=tolerance)
    assert torch.allclose(gradient(found.mean(), loss), gradient(truth, module), atol=tolerance)


def test_the_mean_of_a_distance_and_its_gradient():
    (task, module, ds, _), copies = setting(), 400
    examples = Examples(abs(ds[0] - ds[1]) + ds[1] * ds[2], {xs: POOL[np.tile([0, 0, 1], (copies, 1))]})
    loss = Task(task.algebra, goal="min").loss(examples, starts=1, method="sampling")
    found, truth = loss(), (chances(module) * torch.from_numpy(LABELLINGS[:, 0] * LABELLINGS[:, 1])).sum()
    assert found.item() == pytest.approx(truth.item(), abs=0.03)
    assert torch.allclose(gradient(found, loss), gradient(truth, module), atol=0.06)


@pytest.mark.parametrize(("method", "tolerance"), [("parts", 0.04), ("sampling", 0.04), ("pruning", 1e-6)])
def test_questions(method, tolerance, monkeypatch):
    monkeypatch.setattr(beliefs, "_LISTABLE", 1)  # so that all rows share the estimate of the term as it is written
    if method == "parts":
        monkeypatch.setattr(search, "_LISTED", (1, 2))  # so that the integer program finds the best
    task, module, ds, term = setting()
    result, truth = task.loss(Examples(term, COLUMNS), starts=1).result(), joint(module).detach().numpy()
    options, labelled = {"given": term, "method": method}, LABELLINGS[:, SHOWN].swapaxes(0, 1)
    assert result.probability(term, COLUMNS, method=method) == pytest.approx(truth.sum(1), abs=tolerance)
    marginals = np.einsum("rl,rldv->rdv", truth / truth.sum(1, keepdims=True), np.eye(3)[labelled])
    assert result.marginals(ds, COLUMNS, **options) == pytest.approx(marginals, abs=tolerance)
    assert (result.most_probable(ds, COLUMNS, **options) == labelled[np.arange(5), truth.argmax(1)]).all()
    samples = result.sample(ds, COLUMNS, count=300, seed=0, **options)
    assert (samples[:, 2, [3, 4]] == samples[:, 2, [1]]).all()
    assert np.eye(3)[samples].mean(0) == pytest.approx(marginals, abs=0.15)


def test_a_part_with_too_many_repeats_says_that_it_ignores_them(monkeypatch):
    monkeypatch.setattr(parts, "_MOST_WORK", 1)
    task, _, ds, _ = setting()
    examples = Examples((sum_of(ds[:4]) < 5) & (ds[4] < 1), {xs: POOL[np.array([[0, 0, 1, 1, 2]])]})
    methods = [entry["method"] for entry in task.fit(examples, epochs=1, method="parts").notes["estimates"]]
    assert methods == [ties.INDEPENDENT, "parts"]


def test_sampled_rules():
    torch.manual_seed(0)
    algebra, module = Algebra(), nn.Linear(2, 2)
    algebra.hole("red", [Point], Bool, Neural(module))
    algebra.predicate("reached", [Sort("Place", range(4))], given=[xs])
    algebra.rules("reached[0]. reached[i + 1] :- reached[i], i < 3, red[xs[i]].")
    examples = Examples(algebra.parse("reached[3]", [xs]), {xs: POOL[np.zeros((1, 4), int)]})
    found = Task(algebra).loss(examples, starts=1, method="sampling")()
    assert (-found).exp().item() == pytest.approx(module(POOL[0]).softmax(0)[1].item(), abs=0.04)
