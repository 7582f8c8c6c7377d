"""One plan serves examples that differ in their known values, and in where an instance is repeated."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Examples, Neural, OperatorError, Seq, Sort, Task, Var, each, equal, sum_of
from algebra.engine import ties

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Digit, Number = Sort("Point"), Sort("Digit", range(3)), Sort("Number")
xs, weights, total = Var("xs", Seq(Point)), Var("weights", Seq(Number)), Var("total", Number)


def weighted_sums(shown, factors):
    """A task, its examples, and their log-probabilities by brute force. `shown` numbers the instances of each row."""
    rng, module, algebra = np.random.default_rng(0), nn.Linear(2, 3), Algebra()
    digit, pool = algebra.hole("digit", [Point], Digit, Neural(module)), torch.randn(shown.max() + 1, 2)
    totals, chances = (rng.integers(3, size=len(pool))[shown] * factors).sum(1), module(pool).softmax(1).detach()
    labellings = np.array(list(itertools.product(range(3), repeat=len(pool))))
    each_chance = chances.numpy()[np.arange(len(pool)), labellings].prod(1)
    truth = np.log(each_chance @ ((labellings[:, shown] * factors).sum(2) == totals))
    term = equal(sum_of(each(lambda x, weight: digit(x) * weight, xs, weights)), total)
    return Task(algebra), Examples(term, {xs: pool[shown], weights: factors, total: totals}), truth


def log_probs(loss, rows):
    return -loss.losses(np.arange(rows)).each[0].detach().numpy()


def test_a_factor_of_the_first_example_is_not_taken_for_all():
    task, examples, truth = weighted_sums(
        np.tile([0, 1, 2], (12, 1)), np.random.default_rng(0).integers(5, size=(12, 3))
    )
    assert log_probs(task.loss(examples, starts=1), 12) == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize(("rows", "method"), [(5, "auto"), (30, "exact")])
def test_costly_ties_get_plans_of_their_own(rows, method, monkeypatch):
    monkeypatch.setattr(ties, "FEW_RUNS", 1)
    monkeypatch.setattr(ties, "MAX_WORK", 1)
    task, examples, truth = weighted_sums(np.random.default_rng(0).integers(4, size=(rows, 4)), np.ones((rows, 4), int))
    assert log_probs(task.loss(examples, starts=1, method=method), rows) == pytest.approx(truth, abs=1e-4)
    assert task.fit(examples, epochs=1, method=method).exact


def test_rare_ties_are_exact_under_any_plan(monkeypatch):
    monkeypatch.setattr(ties, "MAX_WORK", 1)
    task, examples, truth = weighted_sums(np.random.default_rng(0).integers(4, size=(20, 4)), np.ones((20, 4), int))
    assert log_probs(task.loss(examples, starts=1), 20) == pytest.approx(truth, abs=1e-4)


def test_a_fit_that_ignores_ties_says_so(monkeypatch):
    monkeypatch.setattr(ties, "MAX_WORK", 1)
    task, examples, _ = weighted_sums(np.random.default_rng(0).integers(4, size=(60, 4)), np.ones((60, 4), int))
    result = task.fit(examples, epochs=1)
    assert not result.exact and [entry["method"] for entry in result.notes["estimates"]] == [ties.INDEPENDENT]


def test_an_operator_that_fails_on_some_labels_is_told_what_to_return():
    algebra = Algebra()
    digits = each(algebra.hole("digit", [Point], Digit, Neural(nn.Linear(2, 3))), xs)
    with pytest.raises(OperatorError, match=r"ZeroDivisionError.*returns None"):
        Task(algebra).loss(Examples(equal(digits[0] // digits[1], 1), {xs: torch.randn(1, 2, 2)}))
