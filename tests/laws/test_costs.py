"""Operators whose cost grows with their arguments. Each refuses what would hang the test, and so fails the law."""

import math

import pytest

from algebra import Algebra, Sort, laws

Nat = Sort("Nat", type=laws.between(0))


def up_to(limit, function):
    def limited(n):
        assert n < limit
        return function(n)

    return limited


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@pytest.mark.parametrize(
    ("limit", "function"),
    [(10**5, math.factorial), (10**7, lambda n: sum(range(n))), (10**9, lambda n: len("a" * n)), (32, fibonacci)],
)
def test_costly_cases_are_skipped_and_counted(build, limit, function):
    algebra, _ = build(Nat, f=up_to(limit, function))
    verdict = laws.check(algebra, "0 <= f[f[x]]", examples=20)
    assert verdict.holds and verdict.skipped and "too costly" in repr(verdict)
    assert laws.check(algebra, "f[x] <= 10").counterexample


def test_a_cheap_operator_still_meets_large_numbers(build):
    algebra, _ = build(Nat, f=lambda n: int(n) & 0xFFFFFFFF)
    assert laws.check(algebra, "f[x] = x").counterexample["x"] == 2**32


def test_no_case_tried_is_no_pass(build):
    algebra, _ = build(Nat, f=up_to(10**5, math.factorial))
    assert laws.check(algebra, "f[x] = 0", values=laws.between(10**9), examples=5).vacuous


def test_repeating_a_word():
    algebra, word = Algebra(), Sort("Word", type=str)
    algebra.define("times", [word, Nat], word, lambda w, n: w * n if len(w) * n < 10**8 else None)
    assert laws.check(algebra, "times[times[w, m], n] = times[times[w, n], m]", examples=20)


def test_discovery_keeps_to_what_it_can_afford(build):
    algebra, *_ = build(Nat, f=up_to(10**5, math.factorial), most=max)
    assert "f[most[x, y]] = most[f[x], f[y]]" in map(str, laws.discover(algebra, size=4))


def gcd(a: int, b: int) -> int:
    while a != b:
        a, b = (a - b, b) if a > b else (a, b - a)
    return a


def test_a_call_that_never_returns_is_named():
    verdict = laws.check(gcd, laws.commutative)
    assert not verdict and not verdict.counterexample and "gcd(0, 1) had not returned" in verdict.undecided


def test_seconds_end_a_call_on_listed_values():
    assert "gcd(0, 1) had not returned" in laws.check(gcd, laws.commutative, values=[0, 1], seconds=0.2).undecided


def test_a_check_that_is_cut_short_does_not_hold():
    verdict = laws.check(max, laws.commutative, values=int, seconds=0)
    assert not verdict and "time ran out" in verdict.undecided


def test_a_number_inside_a_value_is_guarded_too():
    def powers(a: tuple[int], b: tuple[int]):
        assert max(a + b) < 10**8
        return ((1 << max(a[0], 0)) + (1 << max(b[0], 0)),)

    verdict = laws.check(powers, laws.commutative, examples=20)
    assert verdict.holds and verdict.skipped
