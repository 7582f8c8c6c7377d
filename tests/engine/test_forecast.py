import functools
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import Algebra, Lifted, LimitError, Sort, Var, at_most, equal
from algebra.engine.distributions import elimination, forecast, plan, tables

N = Sort("N")
A = Algebra()
mul = A.define("mul", [N, N], N, operator.mul)
curved = A.define("curved", [N, N], N, lambda a, b: a * a * 10**30 - b)
wrapped = A.define("wrapped", [N, N], N, lambda a, b: a * b % 101)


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
    lambda inner: st.builds(lambda f, a, b: f(a, b), st.sampled_from([mul, curved, wrapped]), inner, inner),
    max_leaves=6,
)
conditions = st.lists(st.builds(at_most, numbers, numbers), min_size=1, max_size=4)


@given(numbers | conditions.map(lambda parts: functools.reduce(operator.and_, parts)))
def test_no_forecast_exceeds_what_planning_needs(term):
    foreseen, needed = [0], [0]
    with pytest.MonkeyPatch.context() as patch:
        for module, sizes in ((forecast.__name__, foreseen), (tables.__name__, needed), (elimination.__name__, needed)):
            patch.setattr(f"{module}.check_size", lambda size, what, limit=0, own=sizes: limit or own.append(size))
        plan.Plan(A, term if term.sort != N else equal(term, 0), term.variables, lambda _: None)
    assert max(foreseen) <= max(needed)
