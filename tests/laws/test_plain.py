"""Laws about functions and classes, with no algebra."""

import operator
from dataclasses import dataclass, field
from fractions import Fraction

import pytest

from algebra import InputError, laws


@dataclass
class Seen:
    items: set[int] = field(default_factory=set)

    def merge(self, other: "Seen") -> None:
        self.items |= other.items

    def is_empty(self) -> bool:
        return not self.items


def check(*args, **options):
    return laws.check(*args, examples=20, **options)


test_as_tests = laws.as_tests(Seen.merge, laws.semilattice, broken=laws.cancellative)


def test_a_class_with_one_merge():
    assert check(Seen, laws.semilattice).how == "symbolic"
    assert not check(Seen, "is_empty[merge[x, y]] = is_empty[x]")
    assert "merge is idempotent" in [law.name for law in laws.discover(Seen, size=3)]


@pytest.mark.parametrize("values", [set[int], [{1}, {2}]])
def test_a_function_that_returns_nothing_does_not_pass(values):
    with pytest.raises(InputError, match="None in every case"):
        check(lambda a, b: a.update(b), laws.commutative, values=values)


def test_rings_and_fields():
    arithmetic = (operator.add, operator.mul, 0, 1, operator.neg)
    assert check(laws.ring(*arithmetic)).how == "symbolic"
    assert check(laws.field(*arithmetic, lambda a: Fraction(1) / a), values=Fraction).how == "symbolic"
    for n in (6, 7):
        modular = (lambda a, b, n=n: (a + b) % n, lambda a, b, n=n: a * b % n, 0, 1, lambda a, n=n: -a % n)
        assert check(laws.field(*modular, lambda a, n=n: a ** (n - 2) % n), values=range(n)).holds == (n == 7)


def test_orders():
    assert check(operator.le, laws.total_order, values=tuple[int, str]).how == "symbolic"
    assert check(operator.le, laws.partial_order, values=frozenset[int]).how == "symbolic"
    assert check(operator.le, laws.total_order, values=frozenset[int]).law.name == "le is total"
    assert check(lambda a, b: abs(a) <= abs(b), laws.partial_order, values=int).counterexample


def test_lenses_and_round_trips():
    def get(pair: tuple[int, str]) -> int:
        return pair[0]

    assert check(laws.lens(get, lambda pair, first: (first, pair[1]))).how == "symbolic"
    assert check(laws.lens(get, lambda pair, first: (first, ""))).counterexample
    assert check(laws.round_trip(str, int), values=int)
    assert check(laws.round_trip(str.upper, str.lower)).counterexample["x"] == "A"


def test_what_is_missing_is_named():
    with pytest.raises(InputError, match="missing a required argument: 'times'"):
        check(max, laws.semiring, values=int)
    with pytest.raises(InputError, match="say which method"):
        check(Fraction, laws.commutative)
