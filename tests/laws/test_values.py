"""A law is checked on the right values, or not at all."""

from __future__ import annotations

import collections
import datetime
import enum
import math
import operator
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NewType, TypedDict

import numpy as np
import pytest
from hypothesis import strategies as st

from algebra import Algebra, Choice, Examples, InputError, Seq, Sort, Task, Var, equal, laws


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Row(TypedDict):
    name: str


@dataclass(frozen=True)
class Tree:
    left: Tree | None
    size: int


@dataclass(frozen=True)
class Range:
    low: int
    high: int

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("low is above high")

    def hull(self, other):
        return Range(min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True)
class Even:
    number: int


@dataclass
class Never:
    number: int

    def __post_init__(self):
        raise ValueError("not today")


def check(*args, **options):
    return laws.check(*args, **{"examples": 20, **options})


@pytest.mark.parametrize("name", ["N", "Int", "Real", "Word"])
def test_a_name_decides_nothing(build, name):
    algebra, add = build(Sort(name), add=operator.add)
    with pytest.raises(InputError, match=f"nothing says what the sort {name} holds.*type=int.*values=int"):
        laws.check(algebra, laws.commutative(add))


def test_sorts_of_one_name_keep_their_own_types(build):
    checked = []
    for kind in (int, str):
        algebra, add = build(Sort("Narrow", within=Sort("S", type=kind)), add=operator.add)
        checked.append(check(algebra, laws.commutative(add)))
    assert [verdict.holds for verdict in checked] == [True, False]


@pytest.mark.parametrize(
    ("annotation", "kind"),
    [
        ("dict[str, int]", dict),
        ("collections.Counter[str]", collections.Counter),
        ("list[int]", list),
        ("Decimal", Decimal),
        ("datetime.datetime", datetime.datetime),
        ("datetime.timedelta", datetime.timedelta),
        ("bool", bool),
        ("int | None", int | None),
        ("Colour", Colour),
        ("Literal['a', 'b']", str),
        ("Annotated[int, laws.between(3, 4)]", int),
        ("NewType('Name', str)", str),
        ("np.ndarray", np.ndarray),
        ("Row", dict),
        ("Tree", Tree),
    ],
)
def test_annotations_say_what_is_drawn(annotation, kind):
    def first(a, b):
        return a

    assert Annotated and Literal and NewType  # the annotations above name them
    first.__annotations__ = {"a": annotation}
    found = check(first, laws.commutative).counterexample
    assert all(isinstance(value, kind) for value in found.values())


def test_annotations_that_cannot_be_used_are_an_error():
    def unknown(a: Missing, b):  # noqa: F821
        return a

    def mixed(a: int, b: str):
        return a

    for function, message in [(unknown, "cannot be looked up"), (mixed, "annotations disagree")]:
        with pytest.raises(InputError, match=message):
            check(function, laws.commutative)


def test_the_constants_of_a_bundle_speak_for_all_its_laws():
    assert check(laws.monoid(operator.add, 0)).how == "symbolic"
    assert check([laws.monoid(operator.add, ""), laws.commutative(operator.add)]).counterexample
    assert check(laws.semiring(min, operator.add, math.inf, 0))


def test_a_type_error_of_our_own_making_is_no_counterexample():
    def lengths(a: list, b: list):
        return [len(item) for item in a + b]

    for law, values in [
        (laws.commutative(lengths), None),
        (laws.monoid(lambda a, b: a.union(b), 0), None),
        (laws.commutative(lambda a, b: a.union(b)), int),
    ]:
        with pytest.raises(InputError, match="do not take the values"):
            check(law, values=values)
    assert "TypeError" in check(operator.add, laws.commutative, values=int | None).counterexample.error


def test_none_is_an_element():
    assert check(laws.monoid(lambda a, b: b if a is None else a, None), values=[None, 0, 1]).how == "exhaustive"


def test_constructors_that_validate():
    assert check(Range.hull, laws.semilattice).how == "symbolic"
    assert check(Range.hull, laws.semilattice, how="sampled")
    with pytest.raises(InputError, match="not today"):
        check(max, laws.commutative, values=Never)


def test_a_strategy_that_is_registered_for_a_class_is_used():
    st.register_type_strategy(Even, st.builds(Even, number=st.integers().map(lambda n: 2 * n)))
    assert check(lambda a, b: Even(a.number // 2 * 2), laws.idempotent, values=Even)


def test_decimals_are_finite():
    for values in (Decimal, laws.between(Decimal(0), Decimal(100))):
        assert check(laws.monoid(operator.add, Decimal(0)), values=values)


def test_constants_in_the_code_suggest_decimals_and_durations():
    assert check(lambda a, b: a + b if a < Decimal("50000") else a, laws.commutative, values=Decimal).counterexample
    assert check(lambda a, b: a * b + 0 * Decimal("123456789012.345"), laws.associative, values=Decimal)
    week = check(lambda a, b: a if a.days == 7 else a + b, laws.commutative, values=datetime.timedelta)
    assert week.counterexample


def test_sequences_hold_what_their_elements_do(build):
    digit = Sort("Digit", range(10))
    algebra, back = build(Seq(digit, 3), back=lambda xs: xs[::-1])
    assert check(algebra, laws.involution(back)).how == "symbolic"
    assert len(check(algebra, "back[x] = x").counterexample["x"]) == 3


def test_a_fit_checks_its_laws_on_the_values_of_its_examples():
    word, algebra = Sort("N"), Algebra()
    op = algebra.hole("op", [word, word], word, Choice({"add": operator.add, "max": max}))
    x, y = Var("x", word), Var("y", word)
    examples = Examples(equal(op(x, y), y), {x: ["", ""], y: ["a", "b"]})
    assert Task(algebra).fit(examples, laws=laws.commutative(op)).chosen == {"op": "max"}


@pytest.mark.parametrize("values", [[1.8e9, 1.8e9 + 0.5, 1.8e9 + 1], laws.between(0.0, 1e-10)])
def test_a_tolerance_excuses_rounding_only(values):
    assert check(lambda a, b: a, laws.commutative, values=values).counterexample
    assert check(lambda a, b: (a + b) / 2, laws.associative, values=values).counterexample
    assert check(lambda a, b: 0.1 * a, laws.commutative, values=values).counterexample
    assert check(operator.add, laws.associative, values=values)


def test_whole_numbers_that_differ_are_not_rounded():
    assert check(lambda a, b: float(a), laws.commutative, values=[10**10, 10**10 + 1]).counterexample


def test_a_pass_that_needed_the_tolerance_says_so():
    assert "rounding excused" in repr(check(operator.add, laws.associative, values=[0.1, 0.2, 0.3]))
    assert check(laws.round_trip(math.exp, math.log), values=laws.between(0.0, 1.0)).rounded
    assert check(laws.round_trip(lambda a: a * 0.1, lambda a: a * 10), values=float).rounded


def test_nothing_is_left_in_the_working_folder(tmp_path):
    code = f"""import sys; sys.path.insert(0, {str(Path(laws.__file__).parents[2])!r})
from algebra import laws
assert laws.check(str.strip, laws.idempotent, values=str, examples=5, how="sampled")"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
