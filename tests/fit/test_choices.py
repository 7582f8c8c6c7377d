import math
import operator
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import (
    Algebra,
    Choice,
    Example,
    Examples,
    Family,
    InputError,
    Solution,
    Sort,
    Task,
    Unsatisfiable,
    Var,
    equal,
    laws,
    reference,
)

N = Sort("N")
x, y, s = Var("x", N), Var("y", N), Var("s", N)
FUNCTIONS = {"add": operator.add, "mul": operator.mul, "max": max, "sub": operator.sub, "plus": lambda a, b: b + a}


def template(functions=FUNCTIONS):
    algebra = Algebra()
    gap = algebra.define("gap", [N, N], N, lambda a, b: abs(a - b))
    return algebra, gap, algebra.hole("f", [N, N], N, Choice(functions))


@given(
    st.integers(0, 99),
    st.sampled_from(["min", "max"]),
    st.sampled_from(["sum", "mean", "and", "or", "product", operator.add, lambda values: sorted(values)[3]]),
    st.sampled_from(["min", "max"]),
)
def test_fit_finds_every_optimum_of_the_reference(seed, opt, combine, goal):
    algebra, gap, f = template()
    rng = np.random.default_rng(seed)
    examples = Examples(gap(f(x, y), s), {s: rng.integers(0, 9, 70)}, {N: rng.integers(0, 5, (70, 2))})
    task = Task(algebra, opt, combine, goal)
    totals = {function: reference.total(task, examples, algebra.fill(f=function)) for function in FUNCTIONS.values()}
    best = (min if goal == "min" else max)(totals.values())
    result = task.fit(examples, ties=True)
    assert result.optimal
    assert result.value == best
    assert {tie["f"] for tie in result.ties} == {function for function, total in totals.items() if total == best}


def test_a_candidate_that_cannot_win_is_dropped_early():
    seen = []
    algebra, gap, f = template({"near": lambda a, b: a + b + (a == 0), "far": lambda a, b: seen.append(int(a)) or 0})
    numbers = np.arange(10_000)
    result = Task(algebra, combine="sum", goal="min").fit(
        Examples(gap(f(x, y), s), {x: numbers, y: numbers, s: 2 * numbers})
    )
    assert (result.chosen, result.value, result.optimal) == ({"f": "near"}, 1, True)
    assert len(seen) < 100


def test_a_spent_budget_returns_the_best_so_far():
    algebra, gap, f = template()
    result = Task(algebra, goal="min").fit(Example(gap(f(x, y), s), pin={x: 3, y: 4, s: 12}), seconds=0)
    assert (result.chosen, result.optimal) == ({"f": "add"}, False)


def test_one_family_fills_several_holes():
    algebra = Algebra()
    ring = Choice(
        {"tropical": {"plus": max, "times": operator.add}, "usual": {"plus": operator.add, "times": operator.mul}}
    )
    plus, times = (algebra.hole(name, [N, N], N, ring) for name in ("plus", "times"))
    result = Task(algebra).fit(Example(equal(plus(times(x, y), x), 15), pin={x: 3, y: 4}))
    assert result.chosen == {"plus": "usual", "times": "usual"}


class Offset(Family):
    def solve(self, problem):
        (examples,) = problem.examples
        offset = int(np.median(examples.pin[s] - list(map(problem.algebra["f"], examples.pin[x], examples.pin[y]))))
        return Solution({"shift": lambda a: a + offset}, optimal=True)


def test_a_family_brings_its_own_solver_beside_a_choice():
    algebra, gap, f = template()
    shift = algebra.hole("shift", [N], N, Offset())
    examples = Examples(gap(shift(f(x, y)), s), {x: [1, 2, 3], y: [4, 5, 7], s: [11, 17, 28]})
    result = Task(algebra, combine="sum", goal="min").fit(examples)
    assert (result.value, result.chosen["f"], result.algebra["shift"](0)) == (0, "mul", 7)


def test_bad_options_are_named():
    algebra, _, f = template()
    example = Example(f(x, y), {N: [1, 2]})
    with pytest.raises(InputError, match="did you mean 'epochs'"):
        Task(algebra).fit(example, epoch=3)
    with pytest.raises(InputError, match="f is a hole"):
        Task(algebra).value(example)
    with pytest.raises(InputError, match="no examples"):
        Task(algebra).fit([])
    with pytest.raises(InputError, match="x has 2 and y has 1"):
        Examples(f(x, y), {x: [1, 2], y: [3]})


def test_a_law_rules_out_a_choice_that_fits_better():
    algebra, gap, f = template()
    example = Example(gap(f(x, y), s), pin={x: 5, y: 2, s: 3})
    assert Task(algebra, goal="min").fit(example).chosen == {"f": "sub"}
    result = Task(algebra, goal="min").fit(example, laws=laws.commutative(f))
    assert (result.chosen, result.value, result.optimal) == ({"f": "max"}, 2, True)


def test_without_a_lawful_choice_the_law_is_named():
    algebra, _, f = template({"sub": operator.sub})
    with pytest.raises(Unsatisfiable, match=r"for f breaks the law .*commutative"):
        Task(algebra).fit(Example(equal(f(x, y), 3), pin={x: 5, y: 2}), laws=[laws.commutative(f)])


def test_the_result_is_evaluated_in_full_after_a_solver_spent_the_budget(monkeypatch):
    class Slow(Family):
        def solve(self, problem):
            clock[0] += 100
            return Solution({"f": operator.add})

    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr("algebra.engine.evaluator._GRACE", -1)
    algebra = Algebra()
    f = algebra.hole("f", [N, N], N, Slow())
    result = Task(algebra).fit(Example(equal(f(x, y), 12), {N: [1, 2, 5, 7]}), seconds=10)
    assert (result.value, result.exact) == (1, True)


def test_a_hurried_candidate_does_not_win_by_the_groundings_it_missed(monkeypatch):
    def late(a):
        return 10 * a

    class Late(Family):
        def candidates(self, algebra, holes):
            yield {"f": abs}
            monkeypatch.setattr("algebra.engine.evaluator.Batch.out_of_time", property(lambda _: True, lambda *_: None))
            yield {"f": late}
            monkeypatch.undo()

    algebra = Algebra()
    f = algebra.hole("f", [N], N, Late())
    result = Task(algebra, opt="max", goal="min").fit(Example(f(x), {N: [0, 3]}))
    assert (result.algebra["f"], result.value, result.optimal) == (abs, 3, False)


def test_totals_that_differ_by_the_order_of_addition_tie():
    algebra, costs = Algebra(), [0.1, 0.2, 0.3]
    f = algebra.hole("f", [N], N, Choice({"up": costs.__getitem__, "down": costs[::-1].__getitem__}))
    for goal in ("min", "max"):
        assert len(Task(algebra, combine="sum", goal=goal).fit(Examples(f(x), {x: [0, 1, 2]}), ties=True).ties) == 2


@pytest.mark.parametrize(("function", "message"), [(lambda a: a * math.inf, "total is NaN"), (str, "such as '1'")])
def test_a_total_that_is_no_number_is_refused(function, message):
    algebra = Algebra()
    f = algebra.hole("f", [N], N, Choice({"bad": function, "good": abs}))
    with pytest.raises(InputError, match=message):
        Task(algebra).fit(Examples(f(x), {x: [1, -1]}))


def test_a_huge_total_prints():
    assert "about 1e5000" in repr(Task(Algebra(), combine="product").evaluate(Examples(x, {x: [10] * 5000})))


def test_an_instance_is_read_afresh_for_each_evaluation():
    algebra, _, f = template()
    weight = [1]
    instance = algebra.fill(f=lambda a, b: a + b * (a > 0) * (a < 19) * (a != 3) * weight[0])
    examples = Examples(f(x, 1), {x: [0, *[5] * 20, 19]})
    for weight[0] in (1, 2):
        assert Task(algebra).value(examples, instance) == reference.total(Task(algebra), examples, instance)


def test_a_law_that_cannot_be_checked_on_the_result_is_a_doubt():
    def collatz(n):
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
        return n

    algebra, whole = Algebra(), Sort("Whole", type=int)
    f = algebra.hole("f", [whole], whole, Choice({"two": lambda n: 2, "collatz": collatz}))
    result = Task(algebra).fit(Example(equal(f(5), 1)), laws="f[f[x]] = f[x]")
    assert result.chosen == {"f": "collatz"} and [doubt.kind for doubt in result.doubts] == ["undecided law"]
