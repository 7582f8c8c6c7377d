"""Laws about a user's own classes."""

import typing
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

from algebra import Algebra, InputError, Sort, laws


@dataclass
class Tally:
    count: int

    def merge(self, other):
        return Tally(max(self.count, other.count))

    def take(self, other: "Tally"):
        self.count -= other.count
        return self


@dataclass(frozen=True)
class Point:
    x: float
    rest: tuple[float, float]


def middle(a: "Point", b: "Point"):
    return Point((a.x + b.x) / 2, tuple((p + q) / 2 for p, q in zip(a.rest, b.rest, strict=True)))


class Span:
    def __init__(self, end: int):
        self.end = end


def check(function, law, **options):
    sort, algebra = Sort("S"), Algebra()
    return laws.check(algebra, law(algebra.define("op", [sort, sort], sort, function)), examples=30, **options)


def test_a_method_shows_its_class():
    verdict = check(Tally.merge, laws.commutative)
    assert verdict.holds and "Tally" in verdict.scope


def test_fields_are_drawn_without_nan():
    assert check(middle, laws.commutative)


def test_a_method_that_works_in_place_is_not_taken_for_associative():
    assert check(Tally.take, laws.associative, values=[Tally(1), Tally(2)]).counterexample


def test_a_class_without_equality_is_named():
    with pytest.raises(InputError, match="Span has no __eq__"):
        check(lambda a, b: Span(0), laws.commutative, values=Span)
    start, stop = Span(0), Span(1)
    assert check(lambda a, b: a, laws.commutative, values=[start, stop]).counterexample


def test_lazy_results_are_no_counterexample():
    with pytest.raises(InputError, match="generator objects"):
        check(lambda a, b: (n for n in sorted([a, b])), laws.commutative, values=int)


T = typing.TypeVar("T")


@dataclass(frozen=True)
class Register(typing.Generic[T]):
    value: T
    time: int

    def __or__(self, other: "Register[T]") -> "Register[T]":
        return self if self.time >= other.time else other


def test_a_generic_class_takes_its_own_objects():
    x, y = laws.check(Register, laws.commutative).counterexample.values()
    assert x.time == y.time and x.value != y.value


def test_a_constant_may_count_digits_or_be_a_denominator():
    assert laws.check(lambda a, b: len(str(abs(a))) == 15, laws.commutative, values=int).counterexample
    assert laws.check(lambda a, b: a.denominator == 1013, laws.commutative, values=Fraction).counterexample


def test_high_powers_and_numpy_constants_are_proved():
    assert laws.check(lambda a, b: (a * b) ** 20, laws.commutative, values=int).how == "symbolic"
    cap = np.float64(2.5)
    assert laws.check(lambda a, b: min(a, b, cap), laws.associative, values=float).how == "symbolic"


def test_a_value_is_not_taken_for_a_variable():
    level, algebra = Sort("Level", ["low", "high", "x", "x1"]), Algebra()
    algebra.define("second", [level, level], level, lambda a, b: b)
    assert laws.check(algebra, 'second["low", x] = x')
    with pytest.warns(UserWarning, match='write "low"'):
        assert laws.check(algebra, "second[low, high] = high")  # as variables
    assert laws.check(algebra, "second[x, x1] = x1")


@dataclass
class Peak:
    height: int

    def merge(left, right):
        return Peak(max(left.height, right.height))


def test_the_first_argument_of_a_method_may_have_any_name():
    assert laws.check(Peak.merge, laws.semilattice).how == "symbolic"


@dataclass(frozen=True)
class Tree:
    value: int
    children: tuple["Tree", ...] = ()


def overlay(a: Tree, b: Tree) -> Tree:
    return Tree(max(a.value, b.value), tuple(map(overlay, a.children, b.children)))


def overlay_two_levels(a: Tree, b: Tree) -> Tree:
    pairs = zip(a.children, b.children, strict=False)
    return Tree(max(a.value, b.value), tuple(Tree(max(p.value, q.value), p.children) for p, q in pairs))


def test_trees_are_drawn_to_a_few_levels():
    verdict = laws.check(overlay, laws.commutative, examples=5)
    assert verdict.holds and verdict.how == "sampled"
    assert laws.check(overlay_two_levels, laws.commutative, examples=5).counterexample


def test_a_set_reaches_the_size_that_the_code_mentions():
    def union(a: frozenset[int], b: frozenset[int]) -> frozenset[int]:
        return frozenset(sorted(a | b)[:100])

    assert len(laws.check(union, laws.idempotent).counterexample["x"]) == 101
