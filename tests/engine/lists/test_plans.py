import collections
import itertools
import math

import pytest
import torch

from algebra import (
    Algebra,
    Bool,
    Examples,
    Lifted,
    LimitError,
    Neural,
    OperatorError,
    Seq,
    Sort,
    Task,
    Var,
    each,
    equal,
)
from algebra.engine.lists import decomposition, sweep
from tests.engine.lists.functions import SMALL_STATE, collapsed, collapsed_text

Digit, Number = Sort("Digit", range(10)), Sort("Number")


def lifted(function, count, sort=Digit, result=Number, **options):
    algebra = Algebra()
    return Lifted(algebra, algebra.define("f", [Seq(sort)], result, function)(Var("ds", Seq(sort, count))), **options)


def by_enumeration(function, values, logits):
    found, probabilities = collections.Counter(), logits.softmax(-1)[0].tolist()
    for positions in itertools.product(range(len(values)), repeat=len(probabilities)):
        weight = math.prod(row[place] for row, place in zip(probabilities, positions, strict=True))
        found[function([values[place] for place in positions])] += weight
    return found


@pytest.mark.parametrize(
    "function",
    [
        *(SMALL_STATE[name] for name in ("sum", "evens", "range", "first odd", "number", "balanced", "state_machine")),
        lambda ds: 5,
        lambda ds: ds[2],
        lambda ds: tuple(sorted(ds)),
        lambda ds: len(list(itertools.groupby(ds))),
    ],
)
def test_probabilities_agree_with_enumeration(function):
    values = [7, 0, 3, 4]
    logits = torch.randn(1, 5, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected, layer = by_enumeration(function, values, logits), lifted(function, 5, Sort("Some", values))
    found = layer.log_prob(logits.expand(len(expected), -1, -1), list(expected)).exp()
    assert layer.exact and found.tolist() == pytest.approx(list(expected.values()))


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("max", 4, 0.5**30 - 0.4**30),
        ("evens", 12, math.comb(30, 12) / 2**30),
        ("distinct", 2, 45 * (2**30 - 2) / 10**30),
        ("luhn_in_place", True, 0.1),
        ("number by text", 12345, 1e-30),
        ("is sorted", True, math.comb(39, 9) / 10**30),
    ],
)
def test_thirty_uniform_digits_have_the_closed_forms(name, value, expected):
    layer = lifted(SMALL_STATE[name], 30, method="exact")
    found = layer.log_prob(torch.zeros(1, 30, 10, dtype=torch.float64), [value])
    assert found.item() == pytest.approx(math.log(expected))


def test_arguments_may_be_computed_shared_constant_or_separate():
    algebra, ds = Algebra(), Var("ds", Seq(Digit, 3))
    half = algebra.define("half", [Digit], Number, lambda d: d // 2)
    above = algebra.define("above", [Seq(Number), Seq(Digit), Number], Number, lambda xs, ys, t: max(xs) + min(ys) > t)
    largest = algebra.define("largest", [Digit] * 12, Digit, lambda *digits: max(*digits))
    logits = torch.randn(1, 3, 10, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    for term, function, value in [
        (above(each(half, ds), ds, 6), lambda xs: max(x // 2 for x in xs) + min(xs) > 6, True),
        (largest(*[ds[0], ds[1], ds[2]] * 4), max, 7),
    ]:
        expected = by_enumeration(function, range(10), logits)[value]
        assert Lifted(algebra, term).log_prob(logits, [value]).exp().item() == pytest.approx(expected)


@pytest.mark.parametrize("function", [collapsed, collapsed_text, lambda ds: tuple(d for d in ds if d > 2)])
def test_a_sequence_that_is_compared_letter_by_letter_agrees_with_enumeration(function, monkeypatch):
    monkeypatch.setattr(decomposition, "_FEW_RESULTS", 0)
    values, logits = [7, 0, 3, 4], torch.randn(1, 4, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    layer, is_text = lifted(function, 4, Sort("Some", values)), function is collapsed_text
    expected = by_enumeration(lambda ds: function(ds) if is_text else tuple(function(ds)), values, logits)
    expected.update(dict.fromkeys([(9,), "9", (3,) * 9, "x3" * 9, () if is_text else "", None], 0))
    found = layer.log_prob(logits.expand(len(expected), -1, -1), list(expected)).exp()
    assert layer.exact and found.tolist() == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("is_compared_inside", [False, True])
def test_the_collapse_of_ctc_has_the_loss_of_torch(is_compared_inside):
    algebra, xs, ys = Algebra(), Var("xs", Seq(Sort("Frame"))), Var("ys", Seq(Digit))
    module, frames = torch.nn.Linear(3, 10), torch.randn(3, 12, 3, generator=torch.Generator().manual_seed(0))
    digits = each(algebra.hole("digit", [xs.sort.element], Digit, Neural(module)), xs)
    if is_compared_inside:
        term = algebra.define("reads", [Seq(Digit)] * 2, Bool, lambda ds, wanted: collapsed(ds) == wanted)(digits, ys)
    else:
        term = equal(algebra.define("collapsed", [Seq(Digit)], Seq(Digit), collapsed)(digits), ys)
    labels = [[1, 2, 2, 9], [], [5, 3, 5, 3]]
    found = Task(algebra).loss(Examples(term, {xs: frames, ys: labels}), starts=1, method="exact")()
    log_probs, joined = module(frames).log_softmax(2).transpose(0, 1), torch.tensor(list(itertools.chain(*labels)))
    expected = torch.nn.functional.ctc_loss(log_probs, joined, [12] * 3, [4, 0, 4], reduction="none").mean()
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)


def test_the_plan_says_what_was_found_or_what_stood_in_the_way(monkeypatch):
    monkeypatch.setattr(sweep, "MAX_CALLS", 10_000)
    assert "f is an automaton of at most 10 states over 30 values" in repr(lifted(max, 30).plan)
    with pytest.raises(LimitError, match=r"line \d+ of test_plans.py.*hash\(tuple\(ds\)\)"):
        lifted(lambda ds: hash(tuple(ds)) % 2, 30, Bool, method="exact").log_prob(torch.zeros(1, 30, 2), [0])


def test_an_error_or_a_value_outside_the_sort_is_reported():
    with pytest.raises(OperatorError, match=r"f\(\[0, 0\]\) raised ZeroDivisionError"):
        lifted(lambda ds: 1 // max(ds), 2).log_prob(torch.zeros(1, 2, 10), [0])
    with pytest.raises(OperatorError, match="f can return 10, which is not a value of sort Digit"):
        lifted(sum, 2, result=Digit).log_prob(torch.zeros(1, 2, 10), [0])
