"""Laws about a user's own classes."""

from dataclasses import dataclass

import pytest

from algebra import Algebra, Sort, laws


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
    assert "Span has no __eq__" in repr(check(lambda a, b: Span(0), laws.commutative, values=Span))


def test_a_value_is_not_taken_for_a_variable():
    level, algebra = Sort("Level", ["low", "high", "x", "x1"]), Algebra()
    algebra.define("second", [level, level], level, lambda a, b: b)
    assert laws.check(algebra, 'second["low", x] = x')
    with pytest.warns(UserWarning, match='write "low"'):
        assert laws.check(algebra, "second[low, high] = high")  # as variables
    assert laws.check(algebra, "second[x, x1] = x1")
