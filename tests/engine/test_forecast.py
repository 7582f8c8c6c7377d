import functools
import operator

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from algebra import Algebra, Const, Examples, Lifted, LimitError, Neural, Sort, Task, Var, at_most, equal
from algebra.engine.probability import elimination, forecast, plan, tables

N = Sort("N")
A = Algebra()
mul = A.define("mul", [N, N], N, operator.mul)
curved = A.define("curved", [N, N], N, lambda a, b: a * a * 10**30 - b)
wrapped = A.define("wrapped", [N, N], N, lambda a, b: a * b % 101)
skipping = A.define("skipping", [N, N], N, lambda a, b: a * b if b else a)
opaque = A.define("opaque", [N, N], N, lambda a, b: int(a) * b + 1)


def labels(count, values=range(10)):
    return [Var(f"y{number}", Sort("Label", values, within=N)) for number in range(count)]


@pytest.mark.parametrize(
    "term",
    [
        functools.reduce(mul, labels(40)),
        functools.reduce(wrapped, [mul(a, b) for a in labels(25, [0, 1]) for b in labels(25, [0, 1])]),
    ],
    ids=["long", "wide"],
)
def test_a_hopeless_term_is_refused_before_elimination(term, monkeypatch):
    monkeypatch.setattr(plan, "Elimination", None)
    with pytest.raises(LimitError, match="past the limit"):
        print(Lifted(A, term))


def test_values_that_stop_growing_are_planned():
    assert "inputs: 100" in repr(Lifted(A, functools.reduce(wrapped, labels(100))))
    assert "inputs: 100" in repr(Lifted(A, functools.reduce(mul, labels(100, [-1, 0, 1]))))


numbers = st.recursive(
    st.sampled_from(labels(8, [-2, 0, 3])),
    lambda inner: st.builds(
        lambda f, a, b: f(a, b), st.sampled_from([mul, curved, wrapped, skipping, opaque]), inner, inner
    ),
    max_leaves=6,
)
conditions = st.lists(st.builds(at_most, numbers, numbers), min_size=1, max_size=4)


@given(numbers | conditions.map(lambda parts: functools.reduce(operator.and_, parts)))
def test_no_forecast_exceeds_what_planning_needs(term):
    foreseen, needed, foreseen_entries, needed_entries = [0], [0], [0], [0]
    with pytest.MonkeyPatch.context() as patch:
        for module, sizes in ((forecast.__name__, foreseen), (elimination.__name__, needed)):
            patch.setattr(f"{module}.check_size", lambda size, what, limit=0, own=sizes: limit or own.append(size))
        for module, sizes, sums in ((forecast, foreseen, foreseen_entries), (tables, needed, needed_entries)):
            patch.setattr(module, "check_table", lambda _, a, b, own=sizes, all=sums: own.append(a) or all.append(b))
        patch.setattr(forecast, "_may_be_large", lambda _: True)
        plan.Plan(A, term if term.sort != N else equal(term, 0), term.variables, lambda _: None)
    assert max(foreseen) <= max(needed)
    assert max(foreseen_entries) <= max(needed_entries)


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda a, b: a * b if b > 1 else a, 50),
        (lambda a, b: int(a) * max(b, 1), 50),
        (lambda a, b: a * (b + 2) if a % 3 else b - a, 8),
        (lambda a, b: a * b / 2, 8),
        (lambda a, b: f"{a}{b}"[-3:] if b else None, 8),
    ],
)
def test_the_forecast_of_a_fold_is_its_true_size(function, count, monkeypatch):
    algebra, sizes, values, tabled = Algebra(), [], set(range(4)), []
    step = algebra.define("step", [N, N], N, function)
    for _ in range(count - 1):
        tabled += [values] * (values not in tabled)
        values = {function(a, b) for a in values for b in range(4)}
    monkeypatch.setattr(forecast, "check_table", lambda _, size, entries: sizes.append(size))
    monkeypatch.setattr(forecast, "_may_be_large", lambda _: True)
    Lifted.check_fold(algebra, step, labels(1, range(4))[0].sort, count)
    assert sizes[-len(tabled) :] == [4 * len(own) for own in tabled]


def test_an_opaque_fold_is_refused_with_one_call_for_each_pair(monkeypatch):
    algebra, calls = Algebra(), []
    monkeypatch.setattr(tables, "MAX_ENTRIES", 10**6)
    step = algebra.define("step", [N, N], N, lambda a, b: calls.append(0) or int(a) + b)
    with pytest.raises(LimitError, match="tabulating this term"):
        print(Lifted(algebra, functools.reduce(step, labels(200))))
    assert len(calls) < 20_000


@pytest.mark.parametrize("function", [operator.add, lambda a, b: a - b])
def test_a_long_sum_is_refused_early_exactly_when_planning_would_refuse_it(function, monkeypatch):
    algebra, digits = Algebra(), labels(602)
    step = algebra.define("step", [N, N], N, function)
    monkeypatch.setattr(tables, "MAX_CONVOLUTION", (9 * 300 + 1) * (9 * 301 + 1))
    within, past = functools.reduce(step, digits[:-1]), functools.reduce(step, digits)
    Lifted.check_fold(algebra, step, digits[0].sort, 601)
    assert "inputs: 601" in repr(Lifted(algebra, within))
    for refused in (
        lambda: Lifted.check_fold(algebra, step, digits[0].sort, 602),
        lambda: Lifted(algebra, past),
        lambda: plan.Plan(algebra, past, digits, None, outcomes=True),
    ):
        with pytest.raises(LimitError, match="this sum has 5,419 values"):
            refused()


def test_fit_refuses_a_long_sum_before_it_collects_the_examples(monkeypatch):
    algebra, Image, images = Algebra(), Sort("Image"), np.zeros((1, 3), np.float32)
    digit = algebra.hole("digit", [Image], labels(1)[0].sort, Neural(torch.nn.Linear(3, 10)))
    pins = {Var(f"x{number}", Image): images for number in range(400)}
    term = equal(functools.reduce(algebra.define("add", [N, N], N, operator.add), map(digit, pins)), 7)
    monkeypatch.setattr(tables, "MAX_CONVOLUTION", 1801**2 - 1)
    monkeypatch.setattr("algebra.fit.task.Corpus", None)
    with pytest.raises(LimitError, match="this sum has 3,601 values"):
        Task(algebra).fit(Examples(term, pins))


def test_a_long_fold_is_refused_from_its_term_but_not_one_of_another_shape(monkeypatch):
    algebra, digits = Algebra(), labels(520)
    monkeypatch.setattr(tables, "MAX_ENTRIES", 10**5)
    step = algebra.define("step", [N, N], N, lambda a, b: a + b if b < 10 else 0)
    with pytest.raises(LimitError, match="tabulating this term"):
        Lifted(algebra, functools.reduce(step, digits))
    assert "inputs: 520" in repr(Lifted(algebra, functools.reduce(lambda a, b: step(b, a), digits)))


def test_a_long_sum_that_cancels_is_not_refused(monkeypatch):
    algebra, digits = Algebra(), labels(600)
    sub = algebra.define("sub", [N, N], N, operator.sub)
    monkeypatch.setattr(tables, "MAX_CONVOLUTION", 100)
    term = sub(functools.reduce(sub, digits), functools.reduce(sub, digits[:-1]))
    assert "inputs: 600" in repr(Lifted(algebra, term))


def test_a_constant_in_a_long_fold_is_not_counted_as_a_draw():
    digits = labels(600)
    term = functools.reduce(mul, digits, Const(0, digits[0].sort))
    assert Lifted(A, term).log_prob(torch.zeros(1, 600, 10), [0]).item() == pytest.approx(0, abs=1e-4)
