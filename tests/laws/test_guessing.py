"""Sorts of which nobody has said what they hold."""

import math
import operator

import pytest

from algebra import Algebra, Sort, laws


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("N", "symbolic"),
        ("WordCount", "symbolic"),
        ("Q", "symbolic"),
        ("Real", "sampled"),
        ("Number", "sampled"),
        ("S", "sampled"),
    ],
)
def test_a_proof_needs_a_sort_that_holds_no_floats(build, name, how):
    algebra, add = build(Sort(name), add=operator.add)
    verdict = laws.check(algebra, laws.associative(add), examples=5)
    assert (verdict.holds, verdict.how) == (True, how)


@pytest.mark.parametrize("name", ["Word", "Strings", "int_list", "Seq"])
def test_sequences_do_not_commute(build, name):
    algebra, add = build(Sort(name), add=operator.add)
    x, y = laws.check(algebra, laws.commutative(add)).counterexample.values()
    assert x + y != y + x


@pytest.mark.parametrize(
    ("function", "law", "rival"),
    [(operator.add, "f[x, y] = f[y, x]", "strings"), (operator.mul, "x <= f[x, x]", "floats")],
)
def test_an_answer_that_depends_on_the_values_is_undecided(build, function, law, rival):
    algebra, _ = build(Sort("S"), f=function)
    verdict = laws.check(algebra, law, examples=5)
    assert (verdict.holds, verdict.counterexample) == (False, None) and f"not for {rival}" in verdict.undecided
    assert laws.check(algebra, law, values=int, examples=5)


def test_the_operators_narrow_it_down(build):
    def how(sort, law, **functions):
        verdict = laws.check(build(Sort(sort), **functions)[0], law, examples=5)
        return verdict.holds and verdict.how

    commutes = "f[x, y] = f[y, x]"
    assert how("S", commutes, f=max) == "symbolic"
    assert how("S", commutes, f=operator.add, g=math.gcd) == "symbolic"
    assert how("Word", commutes, f=lambda a, b: (a + b) % 256) == "symbolic"
    assert how("S", "f[f[x]] = x", f=lambda a: a[::-1]) == "sampled"


def test_an_annotation_speaks_for_the_laws_of_other_operators(build):
    def shout(a: str):
        return a

    algebra, add, _ = build(Sort("N"), add=operator.add, shout=shout)
    assert laws.check(algebra, laws.commutative(add)).counterexample
    assert laws.commutative(add) not in laws.discover(algebra, size=1)


def test_a_tolerance_does_not_turn_integers_into_floats(build):
    algebra, add = build(Sort("Integer"), add=operator.add)
    assert laws.check(algebra, laws.associative(add), tolerance=0).how == "symbolic"


def test_a_narrower_sort_holds_what_the_wider_does():
    algebra, positive = Algebra(), Sort("Positive", within=Sort("Real"))
    add = algebra.define("add", [positive, positive], positive, operator.add)
    assert "Positive: floats" in laws.check(algebra, laws.associative(add), examples=5).scope
