import itertools
import operator

import pytest
from hypothesis import given, settings

from algebra import Algebra, Bool, Choice, InputError, LimitError, Sort, Var, laws, reference
from algebra.laws import conjectures

N, Z7 = Sort("N", type=int), Sort("Z7", range(7))


def listed(algebra, found, *texts):
    return {str(laws.parse(algebra, text)) for text in texts} <= set(map(str, found))


def true_everywhere(algebra, law):
    rows = itertools.product(*(variable.sort.carrier for variable in law.variables))
    cases = [dict(zip(law.variables, row, strict=True)) for row in rows]
    return all(
        len({reference.evaluate(law.extend(algebra), s, case) for s in (law.lhs, law.rhs)}) == 1 for case in cases
    )


def matches(pattern, term, bound):
    if isinstance(pattern, Var):
        return pattern.sort == term.sort and bound.setdefault(pattern, term) is term
    if not pattern.args or not term.args:
        return pattern is term
    return pattern.symbol == term.symbol and all(
        matches(*pair, bound) for pair in zip(pattern.args, term.args, strict=True)
    )


def test_booleans(build):
    algebra, a, o, n = build(Bool, a=operator.and_, o=operator.or_, n=operator.not_)
    found = laws.discover(algebra)
    assert set(laws.flatten([laws.lattice(a, o), laws.de_morgan(n, a, o), laws.involution(n)])) <= set(found)
    assert listed(algebra, found, "a[x, n[x]] = false", "o[x, n[x]] = true", "a[true, x] = x", "o[false, x] = x")
    assert listed(algebra, found, "a[x, o[y, z]] = o[a[x, y], a[x, z]]", "o[x, a[y, z]] = a[o[x, y], o[x, z]]")
    assert len(found) < 25 and all(true_everywhere(algebra, law) for law in found)


def test_arithmetic_modulo_7(build):
    algebra, add, mul, _ = build(Z7, add=lambda a, b: (a + b) % 7, mul=lambda a, b: a * b % 7, neg=lambda a: -a % 7)
    found = laws.discover(algebra)
    assert {law(op) for law in (laws.associative, laws.commutative) for op in (add, mul)} <= set(found)
    assert listed(algebra, found, "add[0, x] = x", "mul[1, x] = x", "mul[0, x] = 0", "add[neg[x], x] = 0")
    assert listed(algebra, found, "mul[x, add[y, z]] = add[mul[x, y], mul[x, z]]")
    assert len(found) < 20 and all(true_everywhere(algebra, law) for law in found)


def test_the_lattice_of_numbers(build):
    algebra, least, most = build(N, least=min, most=max)
    found = laws.discover(algebra)
    distributive = [laws.distributive(*pair, side="left") for pair in ((least, most), (most, least))]
    assert set(found) == set(laws.flatten([laws.lattice(least, most), distributive]))
    assert {verdict.how for verdict in found.verdicts} == {"symbolic"}


@settings(max_examples=settings().max_examples // 5)
@given(laws.strategies.algebras(symbols=3).filter(lambda a: any(symbol.arity for symbol in a.symbols.values())))
def test_no_law_is_false_or_an_instance_of_another(algebra):
    found = laws.discover(algebra)
    assert all(true_everywhere(algebra, law) for law in found)
    for general, special in itertools.permutations(found, 2):
        for lhs, rhs in ((general.lhs, general.rhs), (general.rhs, general.lhs)):
            assert not (matches(lhs, special.lhs, bound := {}) and matches(rhs, special.rhs, bound))


def test_a_law_with_one_exception_is_not_listed(build):
    algebra, op = build(Sort("G", range(150)), op=lambda a, b: 0 if (a, b) == (141, 77) else (a + b) % 150)
    found = laws.discover(algebra)
    assert listed(algebra, found, "op[0, x] = x") and not {laws.associative(op), laws.commutative(op)} & set(found)


def test_laws_beyond_the_catalogue_and_elements_without_names(build):
    algebra, *_ = build(N, sub=operator.sub, div=operator.floordiv)
    assert listed(algebra, laws.discover(algebra), "sub[x, x] = 0", "sub[sub[x, y], z] = sub[sub[x, z], y]")
    subsets = Sort("Subset", map(frozenset, [(), (1,), (2,), (1, 2)]))
    algebra, *_ = build(subsets, union=operator.or_, minus=operator.sub)
    found = laws.discover(algebra)
    assert "minus[x, x] = `frozenset()`" in map(str, found) and laws.check(algebra, found)


def test_a_law_of_a_narrower_sort_says_so():
    algebra, digit = Algebra(), Sort("Digit", range(10), within=N)
    algebra.define("size", [N], N, abs)
    algebra.define("next", [digit], digit, lambda a: (a + 1) % 10)
    found = list(map(str, laws.discover(algebra, size=3)))
    assert "size[x] = x (for x in Digit)" in found and "size[size[x]] = size[x]" in found


def test_a_branch_at_one_pair_of_integers_yields_no_false_law(build):
    algebra, _ = build(N, f=lambda a, b: 0 if (a, b) == (4242, 777) else a + b)
    assert {verdict.how for verdict in laws.discover(algebra, size=5).verdicts} == {"symbolic"}


def test_refusals(build, monkeypatch):
    template = Algebra()
    template.hole("f", [N], N, Choice({"abs": abs}))
    with pytest.raises(InputError, match="fill its holes"):
        laws.discover(template)
    with pytest.raises(InputError, match="did you mean 'add'"):
        laws.discover(build(N, add=operator.add)[0], ["ad"])
    with pytest.raises(InputError, match="not subscriptable"):
        laws.discover(build(N, cat=operator.add, entry=lambda matrix: matrix[0][0][0, 0])[0])
    monkeypatch.setattr(conjectures, "_MAX_TERMS", 20)
    with pytest.raises(LimitError, match="terms of size 5"):
        laws.discover(build(Z7, add=lambda a, b: (a + b) % 7)[0])
