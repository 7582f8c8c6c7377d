"""Questions on a result whose term is sampled, against the exact plan."""

import zlib

import numpy as np
import pytest
import torch

from algebra import Algebra, Examples, Lifted, Neural, Seq, Sort, Task, Var, each, equal, sum_of
from algebra.engine.probability import python_functions

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Digit, Number = Sort("Point"), Sort("Digit", range(3)), Sort("Number")
xs, y = Var("xs", Seq(Point)), Var("y", Number)


def believing(length, sureness):
    """A result whose classifier takes its points as logits, the labels' term, and columns with an unlikely sum."""
    algebra, module, random = Algebra(), torch.nn.Linear(3, 3, bias=False), np.random.default_rng(0)
    module.weight.data = torch.eye(3)
    digits = each(algebra.hole("digit", [Point], Digit, Neural(module)), xs)
    truth = random.integers(2, size=(3, length))
    columns = {xs: sureness * np.eye(3)[truth] + random.normal(size=(3, length, 3)), y: truth.sum(1) + 2}
    return Task(algebra).loss(Examples(equal(sum_of(digits), y), columns), starts=1).result(), digits, columns


@pytest.mark.parametrize("sureness", [1, 10])
def test_a_distribution_given_an_unlikely_condition(sureness):
    result, digits, columns = believing(12, sureness)
    part, options = sum_of(digits[:6]), {"given": equal(sum_of(digits), y)}
    values, found = result.distribution(part, columns, method="sampling", **options)
    all_values, truth = result.distribution(part, columns, **options)
    assert found.sum(axis=1) == pytest.approx(1)
    assert found == pytest.approx(truth[:, [all_values.index(value) for value in values]], abs=0.08)
    found, truth = (result.probability(part > 3, columns, method=m, **options) for m in ("sampling", "exact"))
    assert found == pytest.approx(truth, abs=0.08)


def test_an_unlikely_event_of_confident_classifiers_is_estimated_closely():
    result, digits, columns = believing(24, 8)
    term = equal(sum_of(digits), y)
    found, truth = (result.probability(term, columns, method=method) for method in ("sampling", "exact"))
    assert found == pytest.approx(truth, rel=0.03)
    assert (result.probability(sum_of(digits) > 48, columns, method="sampling") < 1e-4).all()


@pytest.mark.parametrize(("method", "kind", "times"), [("sampling", "standard error", 4), ("pruning", "bound", 1)])
def test_a_result_says_how_good_a_probability_is(method, kind, times):
    result, digits, columns = believing(12, 1)
    term, columns[xs][0, 1] = equal(sum_of(digits), y), columns[xs][0, 0]  # one row has an instance twice
    error = result.uncertainty(term, columns, method=method)
    found, truth = (result.probability(term, columns, method=name) for name in (method, "exact"))
    assert error.kind == kind and (abs(found - truth) < times * error.amount).all() and error.amount.max() < 1
    assert not result.uncertainty(term, columns).amount.any()


def test_the_result_of_a_loop_of_ones_own_says_that_it_was_estimated():
    result, digits, columns = believing(3, 1)
    estimated = result.task.loss(Examples(equal(sum_of(digits), y), columns), method="sampling").result()
    assert result.exact and not estimated.exact and estimated.notes["estimates"][0]["method"] == "sampling"


def test_a_function_is_searched_for_a_small_state_again_only_if_it_has_changed(monkeypatch):
    searches, decompose, algebra, steps = [], python_functions.decompose, Algebra(), [zlib.crc32]
    monkeypatch.setattr(python_functions, "decompose", lambda *args: searches.append(1) or decompose(*args))
    term = algebra.define("f", [Seq(Digit)], Number, lambda v: steps[0](bytes(v)))(Var("ds", Seq(Digit, 20)))
    assert all("f has no small state" in repr(Lifted(algebra, term)) for _ in range(2)) and len(searches) == 1
    steps[0] = zlib.adler32
    assert not Lifted(algebra, term).exact and len(searches) == 2
