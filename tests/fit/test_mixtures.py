import itertools
import operator

import numpy as np
import pytest

from algebra import (
    Algebra,
    Bool,
    Choice,
    Example,
    Examples,
    Family,
    Grammar,
    InputError,
    Neural,
    Solution,
    Sort,
    Table,
    Task,
    Unsatisfiable,
    Var,
    equal,
    laws,
    reference,
)

N = Sort("N")
Digit = Sort("Digit", range(3), within=N)
OPERATORS = {"add": operator.add, "mul": operator.mul, "max": max}


class Solves(Family):
    def solve(self, problem):
        return Solution({hole.name: lambda a: 0 for hole in problem.holes}, optimal=True)


class ListsSome(Solves):
    def candidates(self, algebra, holes):
        return ({holes[0].name: lambda a, k=k: a + k} for k in range(2))


class Endless(Family):
    def candidates(self, algebra, holes):
        return ({holes[0].name: lambda a, k=k: a + k} for k in itertools.count())


def template(family):
    algebra = Algebra()
    return algebra, algebra.hole("t", [Digit], Digit, Table()), algebra.hole("g", [N], N, family)


@pytest.mark.parametrize("results", [(1, 2, 2, 9), (0, 0, 2, 1), (4, 4, 4, 0)])
def test_a_choice_beside_a_table_has_the_optima_of_brute_force(results):
    algebra = Algebra()
    t, f = algebra.hole("t", [Digit], Digit, Table()), algebra.hole("f", [N, N], N, Choice(OPERATORS))
    pairs = [(0, 1), (1, 2), (2, 2), (0, 2)]
    examples = [Example(equal(f(t(a), t(t(b))), s)) for (a, b), s in zip(pairs, results, strict=True)]
    totals = {
        (function, table): reference.total(Task(algebra), examples, algebra.fill(f=function, t=table.__getitem__))
        for function, table in itertools.product(OPERATORS.values(), itertools.product(range(3), repeat=3))
    }
    result = Task(algebra).fit(examples, ties=True)
    found = [(tie["f"], tuple(tie["t"].table.values())) for tie in result.ties]
    assert (result.optimal, result.notes["ties_complete"], len(set(found))) == (True, True, len(found))
    assert set(found) == {key for key, total in totals.items() if total == max(totals.values())}


def test_an_entry_is_open_if_it_differs_under_another_choice():
    algebra, t, g = template(Choice({"same": lambda a: a, "next": lambda a: a + 1}))
    examples = [Example(equal(g(t(a)), 1)) for a in range(3)]
    assert Task(algebra).fit(examples, ties=True).notes["open"] == {"t": 3}
    assert not Task(algebra).fit(examples).notes["open_complete"]


def test_a_list_that_is_cut_proves_only_a_perfect_total():
    algebra, t, g = template(ListsSome())
    assert not Task(algebra).fit(Example(equal(g(t(0)), 7))).optimal
    result = Task(algebra).fit(Example(equal(g(t(0)), 3)), ties=True)
    assert (result.optimal, result.notes["ties_complete"]) == (True, False)


def test_an_endless_list_ends_at_a_perfect_total_or_at_the_budget():
    algebra, t, g = template(Endless())
    assert Task(algebra).fit(Example(equal(g(t(0)), 7))).optimal
    assert not Task(algebra).fit(Example(equal(g(t(0)), -1)), seconds=0.05).optimal


def test_tables_are_listed_for_a_family_that_only_solves():
    algebra, t, g = template(Solves())
    result = Task(algebra).fit([Example(equal(g(1), 0)), Example(equal(t(t(1)), 2))])
    assert (result.value, result.optimal) == (1, True)


def test_two_families_that_only_solve_are_refused():
    algebra, _, g = template(Solves())
    algebra.hole("h", [N], N, Solves())
    with pytest.raises(InputError, match="g and h both define only `solve`"):
        Task(algebra).fit(Example(equal(g(1), 0)))


def test_a_solver_that_ignores_laws_is_held_to_them():
    def fit(family):
        algebra = Algebra()
        g = algebra.hole("g", [N], N, family)
        return Task(algebra).fit(Example(equal(g(1), 0)), laws=laws.equation(g(1), 2))

    assert fit(ListsSome()).algebra["g"](1) == 2
    with pytest.raises(Unsatisfiable, match=r"breaks the law g\[1\] = 2"):
        fit(Solves())


def test_a_grammar_beside_a_table_is_proved_only_if_it_is_listed_in_full():
    def fit(rules, results, seconds=None):
        algebra = Algebra()
        algebra.define("add", [N, N], N, operator.add)
        t, g = algebra.hole("t", [Digit], Digit, Table()), algebra.hole("g", [N], N, Grammar(rules, ["a"]))
        return Task(algebra).fit([Example(equal(g(t(a % 3)), s)) for a, s in enumerate(results)], seconds=seconds)

    assert fit("E -> a | add[E, E]", [6, 0, 3]).value == 1
    assert not fit("E -> a | add[E, E]", [4, 0, 2, -1], seconds=0.2).optimal
    finite = fit("E -> a | add[a, a]", [4, 0, 2, -1])
    assert (finite.value, finite.optimal) == (0.75, True)


def test_a_solver_that_lists_no_ties_is_not_taken_to_have_none():
    algebra = Algebra()
    g = algebra.hole("g", [N], N, Solves())
    assert Task(algebra).fit(Example(equal(g(1), 0)), ties=True).notes["ties_complete"] is False
    algebra.hole("f", [N, N], N, Choice(OPERATORS))
    assert Task(algebra).fit(Example(equal(g(1), 0)), ties=True).notes["ties_complete"] is False


def test_ties_of_all_combinations_together_stop_at_the_limit():
    algebra, wide = Algebra(), Sort("Wide", range(6), within=N)
    t = algebra.hole("t", [wide], wide, Table())
    g = algebra.hole("g", [N], N, Choice({str(k): lambda a, k=k: a % k for k in range(6, 9)}))
    result = Task(algebra).fit(Example(equal(g(t(0)), 1)), ties=True)
    assert (len(result.ties), result.optimal, result.notes["ties_complete"]) == (1000, True, False)


def test_a_listed_table_has_open_entries_and_may_be_undefined():
    algebra, t, _ = template(Solves())
    inverse = algebra.define("inverse", [N], N, lambda a: 2 // a)
    result = Task(algebra).fit(Example(equal(inverse(t(0)), 1)), ties=True)
    assert (result.value, result.notes["open"], result.algebra["t"].open_entries) == (1, {"t": 2}, [(1,), (2,)])


def test_an_endless_list_ends_without_a_budget_when_a_solver_breaks_a_law(monkeypatch):
    class Both(Endless, Solves):
        pass

    monkeypatch.setattr("algebra.fit.problem.DEFAULT_SECONDS", 0.05)
    algebra = Algebra()
    g = algebra.hole("g", [N], N, Both())
    result = Task(algebra).fit(Example(equal(g(1), 0)), laws=laws.equation(g(1), 2))
    assert (result.algebra["g"](1), result.optimal) == (2, False)


def test_a_list_of_few_functions_over_endless_subterms_ends(monkeypatch):
    monkeypatch.setattr("algebra.families.grammar.family._IDLE_WORK", 1_000_000)
    algebra, family = Algebra(), Grammar("P -> even[E]; E: N -> add[E, E] | mul[E, E] | a | 1")
    for name in ("add", "mul"):
        algebra.define(name, [N, N], N, OPERATORS[name])
    algebra.define("even", [N], Bool, lambda a: a % 2 == 0)
    p = algebra.hole("p", [Digit], Bool, family)
    assert len(list(family.candidates(algebra, [p]))) == 4
    assert not family.lists_all(algebra, [p])


def test_a_table_trained_beside_a_network_obeys_its_laws():
    from torch import nn

    algebra, image = Algebra(), Sort("Image")
    digit = algebra.hole("digit", [image], Digit, Neural(nn.Linear(3, 3)))
    t = algebra.hole("t", [Digit, Digit], Digit, Table())
    u, v, s = Var("u", image), Var("v", image), Var("s", Digit)
    a, b = np.random.default_rng(0).integers(3, size=(2, 90))
    examples = Examples(equal(t(digit(u), digit(v)), s), {u: np.eye(3)[a], v: np.eye(3)[b], s: (a - b) % 3})
    result = Task(algebra).fit(examples, laws=laws.commutative(t), epochs=1, law_weight=1e-6)
    assert (result.algebra["t"].positions == result.algebra["t"].positions.T).all()
