import dataclasses
import itertools
import math
import operator
import subprocess
import sys
import types
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import Algebra, Choice, InputError, LimitError, Sort, Var, equal, laws, reference, vectorized
from algebra.laws import exhaustive
from algebra.laws.tables import is_associative

N = Sort("N", type=int)


@given(st.data())
def test_the_exhaustive_checker_agrees_with_brute_force(data):
    algebra = data.draw(laws.strategies.algebras())
    sort = data.draw(st.sampled_from([symbol.result for symbol in algebra.symbols.values()]))
    sorts = {s: None for symbol in algebra.symbols.values() for s in (*symbol.arguments, symbol.result)}
    terms = laws.strategies.terms(algebra, sort, [Var(f"{name}{s}", s) for s in sorts for name in "xy"])
    premises = data.draw(st.lists(st.builds(equal, terms, terms), max_size=2))
    law = data.draw(st.sampled_from([laws.equation, laws.inequality]))(
        data.draw(terms), data.draw(terms), given=premises
    )
    rows = itertools.product(*(variable.sort.carrier for variable in law.variables))
    cases = [dict(zip(law.variables, row, strict=True)) for row in rows]
    met = [case for case in cases if all(reference.evaluate(algebra, premise, case) for premise in premises)]
    relation = operator.eq if law.relation == "=" else operator.le
    broken = [case for case in met if not relation(*(reference.evaluate(algebra, s, case) for s in (law.lhs, law.rhs)))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exhaustive, "_BLOCK", data.draw(st.sampled_from([1, 4, 1000])))
        verdict = laws.check(algebra, law)
    assert (verdict.how, verdict.holds, verdict.vacuous) == ("exhaustive", bool(met) and not broken, not met)
    assert verdict.counterexample.assignment == broken[0] if broken else verdict.cases == len(met)
    measured = laws.violations(algebra, law)
    assert (measured.cases, measured.count) == (len(met), len(broken))


@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.integers(0, n - 1), min_size=n * n, max_size=n * n)))
def test_tables_of_positions(entries):
    t = np.reshape(entries, (math.isqrt(len(entries)), -1))
    triples = itertools.product(range(len(t)), repeat=3)
    assert is_associative(t) == all(t[t[a, b], c] == t[a, t[b, c]] for a, b, c in triples)


def test_one_corrupted_entry_among_40000(build):
    table = np.add.outer(np.arange(200), np.arange(200)) % 200
    algebra, op = build(Sort("G", range(200)), op=lambda a, b: table[a, b])
    assert laws.check(algebra, laws.associative(op)).cases == 200**3
    table[177, 191] = 3
    found = laws.check(algebra, laws.associative(op)).counterexample
    x, y, z = (found[name] for name in "xyz")
    assert found.lhs == table[table[x, y], z] != table[x, table[y, z]] == found.rhs


@pytest.mark.parametrize("first", ["exists", "forall"])
@pytest.mark.parametrize("second", ["exists", "forall"])
@given(st.lists(st.integers(0, 2), min_size=9, max_size=9))
def test_quantifiers_range_over_the_carrier(build, first, second, table):
    algebra, _ = build(Sort("S", range(3)), f=lambda a, b: table[3 * a + b])
    outer, inner = ({"exists": any, "forall": all}[name] for name in (first, second))
    every, f = range(3), algebra["f"]
    truth = all(outer(inner(f(y, z) <= f(x, z) for z in every) for y in every) for x in every)
    assert laws.check(algebra, f"{first} y. {second} z. f[y, z] <= f[x, z]").holds == truth


def test_a_proof_does_not_vouch_for_floats(build):
    algebra, add = build(N, add=operator.add)
    law = laws.associative(add)
    assert [laws.check(algebra, law, values=kind).how for kind in (None, int, Fraction)] == ["symbolic"] * 3
    close = laws.check(algebra, law, values=float, examples=20)
    assert (close.holds, close.how) == (True, "sampled")
    for values in (float, [0.1, 0.2, 0.3], st.floats(0, 1)):
        x, y, z = laws.check(algebra, law, values=values, tolerance=0).counterexample.values()
        assert (x + y) + z != x + (y + z)
    assert not laws.check(algebra, law, values=laws.between(-1e300, 1e300))
    halved, _ = build(N, half=lambda a: a / 2 * 2)  # true of fractions, but Python rounds the quotient of integers
    assert not laws.check(halved, "half[x] = x", values=int, tolerance=0)
    assert laws.check(halved, "half[x] = x", values=Fraction).how == "symbolic"


@pytest.mark.parametrize("nan", [math.nan, (1, math.nan), np.array([0, math.nan])], ids=["bare", "tuple", "array"])
@pytest.mark.parametrize("values", [range(3), int])
def test_nan_never_passes(build, nan, values):
    algebra, op = build(N, op=lambda a, b: nan)
    assert laws.check(algebra, laws.commutative(op), values=values).counterexample


def test_infinity_is_close_to_nothing_else(build):
    algebra, op = build(N, op=lambda a, b: math.inf if a < b else 1e308)
    assert not laws.check(algebra, laws.commutative(op), values=range(2))
    assert not laws.check(algebra, laws.commutative(op))


@pytest.mark.parametrize("values", [range(-3, 4), int, st.integers(-3, 3)])
def test_premises_and_operators_that_raise(build, values):
    algebra, *_ = build(N, div=operator.floordiv, mul=operator.mul)
    unmet = laws.check(algebra, "mul[x, x] = -1 -> x = 0", values=values, examples=20)
    assert (unmet.holds, unmet.vacuous, unmet.counterexample) == (False, True, None)
    raised = laws.check(algebra, "div[mul[x, y], y] = x", values=values).counterexample
    assert raised["y"] == 0 and "ZeroDivisionError" in raised.error
    assert laws.check(algebra, "~ mul[y, 1] = 0 -> div[mul[x, y], y] = x", values=values, examples=20)
    assert laws.check(algebra, "div[x, y] = 1 -> 0 <= mul[x, y]", values=values).counterexample.error


def test_a_result_outside_its_sort_is_a_counterexample(build):
    for size in (10, 5000):
        algebra, add = build(Sort("Digit", range(size)), add=operator.add)
        assert "not a value of sort Digit" in laws.check(algebra, laws.associative(add)).counterexample.error


def test_counterexamples_are_small(build):
    algebra, clip, rare = build(N, clip=lambda a: min(a, int("5000")), rare=lambda a: 0 if a == 987654 else a)
    x = Var("x", N)
    assert laws.check(algebra, laws.equation(clip(x), x)).counterexample == {x: 5001}
    assert laws.check(algebra, laws.equation(rare(x), x)).counterexample == {x: 987654}
    lists, cat = build(N, cat=operator.add)
    found = laws.check(lists, laws.commutative(cat), values=list).counterexample
    assert sorted([found.lhs, found.rhs]) == [[0, 1], [1, 0]]


def test_a_sort_is_read_off_annotations_and_constants(build):
    def cat(a: str, b: str) -> str:
        return a + b

    for algebra, op, *_ in (build(Sort("S"), cat=cat), build(Sort("S"), cat=operator.add, empty=lambda: ())):
        assert laws.check(algebra, laws.commutative(op)).counterexample


def test_arrays_as_values(build):
    algebra, matmul = build(N, matmul=operator.matmul)
    matrices = np.random.default_rng(0).normal(size=(6, 2, 2))
    assert laws.check(algebra, laws.monoid(matmul, np.eye(2)), values=matrices).how == "exhaustive"
    assert laws.check(algebra, laws.monoid(matmul, np.eye(2)), values=matrices)
    assert laws.check(algebra, laws.commutative(matmul), values=matrices).counterexample.lhs.shape == (2, 2)


def test_large_carriers_powers_and_deep_terms(build):
    algebra, add = build(Sort("Big", range(100_003)), add=lambda a, b: (a + b) % 100_003)
    verdict = laws.check(algebra, laws.associative(add))
    assert (verdict.holds, verdict.how) == (True, "symbolic")
    with pytest.raises(LimitError):
        laws.check(algebra, laws.associative(add), how="exhaustive")
    powers, *_ = build(N, power=operator.pow, mul=operator.mul)
    assert laws.check(powers, "power[power[x, y], z] = power[x, mul[y, z]]", values=laws.between(0), examples=20)
    cycle, step = build(Sort("Four", range(4)), step=lambda a: (a + 1) % 4)
    term = x = Var("x", step.result)
    for _ in range(10_000):
        term = step(term)
    assert laws.check(cycle, laws.equation(term, x))


def test_vectorized_operators_and_holes():
    algebra, sort = Algebra(), Sort("S", range(5))
    op = algebra.hole("op", [sort, sort], sort, Choice({"max": max}))
    with pytest.raises(InputError, match="op is a hole"):
        laws.check(algebra, laws.associative(op))
    assert laws.check(algebra.fill(op=vectorized(np.maximum)), laws.monoid(op))


@pytest.mark.parametrize(
    "options", [{"tolerance": -1}, {"values": {"N": int}}, {"values": []}, {"values": 3}, {"how": "x"}, {"examples": 0}]
)
def test_bad_options(build, options):
    algebra, add = build(N, add=operator.add)
    with pytest.raises(InputError):
        laws.check(algebra, laws.associative(add), **options)


def test_an_exhaustive_check_loads_nothing_heavy():
    code = """import sys, algebra
assert algebra.laws.check(algebra.Algebra(), "(x & y) <= x", values=[0, 0.5, 1])
assert not {"hypothesis", "sympy", "z3", "pytest", "torch"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_proof_for_floats_is_for_all_of_them(build):
    algebra, _ = build(N, clip=lambda a: min(a, 1e6))
    assert laws.check(algebra, "clip[x] = x", values=float).counterexample["x"] > 1e6


def test_a_proof_is_about_the_function_as_it_is_now(build):
    weight = [0]
    algebra, _ = build(N, f=lambda a: a + weight[0] * (3 * a == 370371))
    assert laws.check(algebra, "f[x] = x").how == "symbolic"
    weight[0] = 1
    assert laws.check(algebra, "f[x] = x").counterexample["x"] == 123457


def kind(value):
    return type(value)


@pytest.mark.parametrize("sort", [N, Sort("S", range(200))])
def test_a_branch_that_the_trace_misses(build, sort):
    algebra, _ = build(sort, f=lambda a: 0 if kind(a) is int and a == 77 else a)
    assert laws.check(algebra, "f[x] = x").counterexample["x"] == 77


@pytest.mark.parametrize("sort", [N, Sort("Big", range(100_003))])
def test_a_lookup_with_one_odd_pair(build, sort):
    odd = {(70_001, 4242): 0}
    algebra, f = build(sort, f=lambda a, b: odd.get((a, b), max(a, b)))
    assert set(laws.check(algebra, laws.commutative(f)).counterexample.values()) == {70_001, 4242}


def test_an_operator_that_works_in_place(build):
    def spoil(a, b):
        a.extend(b)
        a.reverse()
        return a

    algebra, f = build(N, f=spoil)
    x, y, z = laws.check(algebra, laws.associative(f), values=list).counterexample.values()
    assert spoil(spoil(x[:], y), z) != spoil(x[:], spoil(y[:], z))


def test_values_that_are_awkward_to_compare_or_to_print(build):
    point = dataclasses.make_dataclass("Point", ["at"])
    algebra, add = build(N, add=lambda a, b: point(a.at + b.at))
    assert laws.check(algebra, laws.associative(add), values=[point(np.array([0.1, n / 10])) for n in range(4)])
    algebra, add = build(N, add=lambda a, b: types.SimpleNamespace(at=np.array([a, b])))
    with pytest.raises(InputError, match="cannot be compared"):
        laws.check(algebra, laws.commutative(add), values=range(2))
    assert not laws.check(build(N, f=lambda a: float(a))[0], "f[x] = x", values=[2**53 + 1], tolerance=0)
    assert len(repr(laws.check(build(N, f=lambda a: 10**5000)[0], "f[x] = x"))) < 300


def test_a_quantifier_over_too_many_values_is_refused(build):
    algebra, most = build(Sort("Big", range(6000)), most=max)
    with pytest.raises(LimitError, match="too many"):
        laws.check(algebra, laws.identity(most))


@pytest.mark.parametrize("block", [3, 7, 20, 100])
def test_every_shape_of_block_on_a_carrier_of_tuples(build, monkeypatch, block):
    monkeypatch.setattr(exhaustive, "_BLOCK", block)
    algebra, after = build(Sort("P", itertools.permutations(range(3))), after=lambda p, q: tuple(p[n] for n in q))
    assert [part.cases for part in laws.check(algebra, laws.group(after)).parts] == [216, 36, 36]
    assert laws.check(algebra, "after[x, after[y, z]] = after[after[x, z], y]").counterexample
