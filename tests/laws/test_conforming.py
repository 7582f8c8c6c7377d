import math
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import Algebra, Choice, Example, Family, InputError, Solution, Sort, Task, Var, laws, reference, vectorized

N = Sort("N")
OPTIONS = {"add": operator.add, "mul": operator.mul}


def findings(family=None, gap=lambda a, b: abs(a - b), combine="sum"):
    algebra = Algebra()
    algebra.define("gap", [N, N], N, gap)
    algebra.hole("f", [N, N], N, family or Choice(OPTIONS))
    term, s = algebra.parse("gap[f[x, y], s]"), Var("s", N)
    examples = [Example(term, {N: [2, 3, 7]}, {s: 21}), Example(term, {N: [4, 5, 1]}, {s: 20})]
    found = laws.conformance(Task(algebra, opt="min", combine=combine, goal="min"), examples)
    assert found.holds == ("FAILS" not in repr(found))
    return {name: why for name, why in found.findings.items() if why}


def test_a_sound_task():
    assert not findings()


def test_a_total_that_depends_on_order():
    assert list(findings(combine=lambda a, b: 2 * a + b)) == ["combine ignores order"]


@pytest.mark.parametrize("gap", [lambda a, b: frozenset({a}), lambda a, b: math.nan if a == 6 else a, complex])
def test_values_without_a_linear_order(gap):
    assert "the evaluation order is linear" in findings(gap=gap)


def test_an_operator_whose_rows_are_not_independent():
    assert "the engine agrees with the reference" in findings(gap=vectorized(lambda a, b: a - b.mean()))


def test_a_family_that_overstates_and_forgets():
    class Hasty(Family):
        def candidates(self, algebra, holes):
            return ({"f": function} for function in OPTIONS.values())

        def solve(self, problem):
            return Solution({"f": operator.add}, optimal=True)

        def store(self, filling):
            return None, {}

        def restore(self, algebra, holes, stored):
            return {"f": operator.mul}

    expected = ["no candidate beats a result that is called optimal", "a stored result is restored unchanged"]
    assert list(findings(Hasty())) == expected


@given(st.data())
def test_drawn_examples_have_values_on_which_the_engine_agrees(data):
    algebra = data.draw(laws.strategies.algebras().filter(lambda a: any(f.arity for f in a.symbols.values())))
    example = data.draw(laws.strategies.examples(laws.strategies.terms(algebra, depth=2)))
    assert example.term.depth <= 2
    assert Task(algebra).value(example) == reference.total(Task(algebra), example)


def test_a_sort_without_terms(build):
    with pytest.raises(InputError, match="no term of sort Other"):
        laws.strategies.terms(build(N, add=operator.add)[0], Sort("Other"))


def test_laws_as_pytest_cases(build):
    algebra, sub = build(N, sub=operator.sub)
    test = laws.as_tests(algebra, laws.identity(sub, 0), broken=[laws.commutative(sub), "sub[x, x] = 0"])
    (mark,) = test.pytestmark
    failures = {}
    for name, case in zip(mark.kwargs["ids"], mark.args[1], strict=True):
        try:
            test(*case)
        except pytest.fail.Exception as failure:
            failures[name] = str(failure)
    assert list(failures) == ["0 is a left identity of sub", "broken: sub[x, x] = 0"]
    assert "at x = 1: the left side is -1 and the right side is 1" in failures["0 is a left identity of sub"]
