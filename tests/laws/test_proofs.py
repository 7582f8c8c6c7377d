import dataclasses
import enum
import functools
import math
import numbers
import operator
import random
import typing
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import Algebra, Sort, Var, at_most, laws
from algebra.laws.proofs.prover import Prover
from algebra.laws.search.atoms import Atoms
from algebra.laws.values.domains import domains

N = Sort("N", type=int)
COMMON = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "least": min, "most": max, "size": abs,
    "step": lambda a, b: a + 1 if a < b else b, "same": lambda a, b: 1 if a == b else 0, "one": lambda: 1,
}  # fmt: skip
WHOLE = {"mod2": lambda a: a % 2, "mod3": lambda a: a % 3, "mod6": lambda a: a % 6, "half": lambda a: a // 2}


def proved(algebra, law, values):
    """The prover's own word, without the samples that would catch most of its mistakes."""
    algebra = law.extend(algebra)
    prover = Prover(algebra, law, domains(algebra, law.subterms, values), Atoms([], 0))
    list(prover.cases())
    if prover.true_of_reals:
        list(prover.cases(ieee=True))
    return prover.proved


@pytest.mark.parametrize(
    ("functions", "kind", "points"),
    [({**COMMON, **WHOLE}, int, range(-7, 8)), (COMMON, Fraction, [Fraction(n, 3) for n in range(-7, 8)])],
)
@settings(max_examples=settings().max_examples // 5)
@given(data=st.data())
def test_nothing_false_is_proved(build, functions, kind, points, data):
    algebra = build(N, **functions)[0]
    terms = laws.strategies.terms(algebra, N, [Var("x", N), Var("y", N)])
    premises = data.draw(st.lists(st.builds(at_most, terms, terms), max_size=2))
    law = data.draw(st.sampled_from([laws.equation, laws.inequality]))(
        data.draw(terms), data.draw(terms), given=premises
    )
    if proved(algebra, law, kind):
        assert laws.check(algebra, law, values=points).counterexample is None


@pytest.mark.parametrize(
    ("text", "whole", "fractions"),
    [
        ("least[x, most[y, z]] = most[least[x, y], least[x, z]]", True, True),
        ("size[add[x, y]] <= add[size[x], size[y]]", True, True),
        ("size[mul[x, y]] = mul[size[x], size[y]]", True, True),
        ("0 <= mul[x, x]", True, True),
        ("x <= y & 0 <= z -> mul[x, z] <= mul[y, z]", True, True),
        ("x <= y -> mul[x, z] <= mul[y, z]", False, False),
        ("step[x, y] <= y", True, False),
        ("mod3[mul[mod6[x], mod3[y]]] = mod3[mul[x, y]]", True, False),
        ("mod6[mod3[x]] = mod6[x]", False, False),
        ("add[mul[half[x], 2], mod2[x]] = x", True, True),
        ("mod2[half[mod6[x]]] = mod2[half[x]]", False, False),
    ],
)
def test_what_is_proved(build, text, whole, fractions):
    algebra = build(N, **COMMON, **WHOLE)[0]
    assert [proved(algebra, laws.parse(algebra, text), kind) for kind in (int, Fraction)] == [whole, fractions]


def is_identity(function, values):
    algebra = Algebra()
    algebra.define("f", [N], N, function)
    return proved(algebra, laws.parse(algebra, "f[x] = x"), values)


def test_floats_are_floats():
    assert proved(Algebra(), laws.associative(min), float)
    assert proved(Algebra(), laws.commutative(operator.add), float)
    assert not is_identity(lambda a: a + 1.0 - 1.0, float)
    assert not is_identity(lambda a: a * 2 / 2, float)  # it overflows


OPERATIONS = ["add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor", "lshift", "rshift"]
STEPS = st.lists(st.tuples(st.sampled_from(OPERATIONS), st.none() | st.integers(-9, 9), st.booleans()), max_size=3)


@pytest.mark.parametrize("values", [int, laws.between(-20, 20), Fraction])
@settings(max_examples=settings().max_examples // 2)
@given(STEPS, st.integers(-20, 20))
def test_each_operation_means_what_it_does_in_python(values, steps, point):
    """At one point, the prover must not accept a wrong result, nor overlook an error."""
    steps = [(getattr(operator, name), constant, swapped) for name, constant, swapped in steps]

    def compute(a):
        result = a
        for operation, constant, swapped in steps:
            other = a if constant is None else constant
            left, right = (other, result) if swapped else (result, other)
            if operation is operator.lshift and right > 20:
                return 0
            result = operation(left, right)
        return result

    point = Fraction(point, 3) if values is Fraction else point
    try:
        expected = compute(point)
    except (ArithmeticError, ValueError, TypeError):
        assert not is_identity(lambda a: a + 0 * compute(a) if a == point else a, values)
    else:
        assert not is_identity(lambda a: a + 1 if a == point and compute(a) == expected else a, values)


WORDS = st.text("ab\\é", max_size=3)
PLACES = st.none() | st.integers(-4, 4)


@settings(max_examples=settings().max_examples // 5)
@given(WORDS, WORDS, PLACES, PLACES)
def test_strings_mean_what_they_do_in_python(word, other, start, stop):
    def facts(a):
        return a[start:stop], len(a + other), other in a, a.removeprefix(other), a.removesuffix(other), a < other

    expected = facts(word)
    assert not is_identity(lambda a: a + "!" if a == word and facts(a) == expected else a, str)


@settings(max_examples=settings().max_examples // 5)
@given(st.frozensets(st.integers(0, 3)), st.frozensets(st.integers(0, 3)))
def test_sets_mean_what_they_do_in_python(items, other):
    def facts(a):
        return a | other, a & other, other - a, a ^ other, a <= other, a > other, 1 in a, bool(a), a.isdisjoint(other)

    expected = facts(items)
    assert not is_identity(lambda a: a | {9} if a == items and facts(a) == expected else a, frozenset[int])


kind_of, SEVEN, calls = type, 7, []


def catching(a):
    try:
        return a + (a == 7) * a.bit_length()
    except AttributeError:
        return a


def matching(a):
    match a:
        case int():
            return a + 1
    return a


def remembering(a):
    calls.append(a)
    return a + (len(calls) > 1000)


class Careful:
    def is_whole(self, a):
        return a.__class__ is int

    @functools.cached_property
    def nothing(self):
        return None


class Mode(enum.Enum):
    ON = 1

    def is_whole(self, a):
        return type(a) is int


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a + (a is SEVEN),
        lambda a: a + (kind_of(a) is int),
        lambda a: a + isinstance(a, numbers.Integral),
        lambda a: a + isinstance(a, int | str),
        lambda a: a + hasattr(a, "real"),
        lambda a: a + ((a == 7) is True),
        lambda a: a + (a in {7, 8}),
        lambda a: a + (str(a) == "7"),
        lambda a: a + (f"{a}" == "7"),
        lambda a: a + (str([a]) == "[7]"),
        lambda a: a + operator.is_(a, 7),
        lambda a: a + (random.random() < 1e-9),
        lambda a: a + (a == 7 + 0j),
        lambda a: a + Careful().is_whole(a),
        lambda a: a + (Careful().nothing is None),
        lambda a: a + Mode.ON.is_whole(a),
        lambda a: a + (a ^ a >> 200 != a) * (a > 0),
        lambda a: a + math.isinf(a),
        catching,
        matching,
        remembering,
    ],
)
def test_what_a_stand_in_cannot_feel_gives_no_proof(function):
    assert not is_identity(function, int)


@dataclasses.dataclass(frozen=True, order=True, slots=True)
class Span:
    low: int
    high: int

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError(f"{self.low} is above {self.high}")


@dataclasses.dataclass
class Short:
    number: int

    def __post_init__(self):
        if len(f"{self.number}") < 3:
            raise ValueError


class Stamp(typing.NamedTuple):
    time: int
    node: str

    def later(self, other):
        return self if self >= other else other._replace()


def test_objects_are_proved_on_what_their_constructor_accepts():
    assert is_identity(lambda s: Span(min(s.low, s.high), s.high), Span)
    assert not is_identity(lambda s: Span(s.low, s.low), Span)
    assert not is_identity(lambda s: Short(100), Short)
    assert proved(Algebra(), laws.associative(max), Span)
    assert proved(Algebra(), laws.commutative(Stamp.later), Stamp)


def test_bit_operations_on_integers_of_any_size():
    assert proved(Algebra(), laws.associative(operator.xor), int)
    assert proved(Algebra(), laws.distributive(operator.and_, operator.or_)[0], laws.between(0))
    assert is_identity(lambda a: (a >> 8 << 8) + (a & 255), int)
    assert not proved(Algebra(), laws.commutative(lambda a, b: a | b if a < 1 << 300 else a), int)


def test_strings_and_sets_of_any_size():
    assert proved(Algebra(), laws.associative(operator.add), str)
    assert is_identity(lambda a: ("<" + a).removeprefix("<"), str)
    assert proved(Algebra(), laws.distributive(operator.and_, operator.xor)[0], set[str])


def test_lists_and_dicts_are_searched_but_never_proved():
    assert not is_identity(lambda a: a[:5], list[int])
    found = laws.check(
        laws.involution(lambda d: {k: v + (v * 7 == 864199) for k, v in d.items()}), values=dict[str, int]
    )
    assert list(found.counterexample["x"].values()) == [123457]
