import functools
import itertools
import math
import operator

import pytest

from algebra import Algebra, Bool, InputError, Sort, SortError, Truth, Var, equal, laws

N, Three, Six = Sort("N", type=int), Sort("Three", range(3)), Sort("Six", range(6))
PERMUTATIONS = Sort("S3", itertools.permutations(range(3)))


def compose(p, q):
    return tuple(p[i] for i in q)


@pytest.mark.parametrize(
    ("law", "count"),  # of the labelled structures on two elements, among the 16 tables
    [(laws.associative, 8), (laws.commutative, 8), (laws.idempotent, 4), (laws.monoid, 4), (laws.group, 2)],
)
def test_the_structures_on_two_elements(build, law, count):
    found = 0
    for table in itertools.product(range(2), repeat=4):
        algebra, op = build(Sort("Two", range(2)), op=functools.partial(lambda t, a, b: t[2 * a + b], table))
        found += laws.check(algebra, law(op)).holds
    assert found == count


def test_a_group_however_it_is_stated(build):
    algebra, op, e, inv = build(
        PERMUTATIONS, op=compose, e=lambda: (0, 1, 2), inv=lambda p: tuple(map(p.index, range(3)))
    )
    for stated in [(), (e,), ((0, 1, 2),), (e, inv), ((0, 1, 2), algebra["inv"]), (None, inv)]:
        assert laws.check(algebra, laws.group(op, *stated))
    for stated in [((1, 0, 2),), (e, lambda p: p), (None, lambda p: p)]:
        assert laws.check(algebra, laws.group(op, *stated)).counterexample
    assert not laws.check(algebra, laws.commutative(op))


def test_cancellation_is_not_taken_for_inverses_on_an_infinite_sort(build):
    _, add = build(N, add=operator.add)
    with pytest.raises(InputError, match="name its identity and its inverse"):
        laws.group(add)


def test_lattices_and_semirings(build):
    algebra, gcd, lcm, neg = build(Sort("Divisor", [1, 2, 3, 6]), gcd=math.gcd, lcm=math.lcm, neg=lambda a: 6 // a)
    boolean = [laws.lattice(gcd, lcm), laws.de_morgan(neg, gcd, lcm), laws.involution(neg)]
    assert laws.check(algebra, [boolean, laws.semiring(lcm, gcd, 1, 6)])
    assert not laws.check(algebra, laws.semiring(lcm, gcd, 6, 1))
    assert not laws.check(algebra, laws.absorbing(gcd, 6))
    assert not laws.check(algebra, laws.de_morgan(neg, gcd, gcd))
    tropical, least, add = build(N, least=min, add=operator.add)
    assert laws.check(tropical, laws.semiring(least, add, math.inf, 0), examples=20)


def test_sides_and_positions(build):
    algebra, sub, mix = build(N, sub=operator.sub, mix=lambda a, b, c: a * c - b)
    assert [part.holds for part in laws.check(algebra, laws.identity(sub, 0)).parts] == [False, True]
    assert laws.check(algebra, [laws.identity(sub, 0, side="right"), laws.symmetric(mix, [0, 2])])
    assert laws.check(algebra, [laws.monotone(sub, 0), laws.monotone(sub, 1, decreasing=True)])
    assert not laws.check(algebra, laws.monotone(sub))
    assert not laws.check(algebra, laws.symmetric(mix))


@pytest.mark.parametrize("result", [Bool, Truth])
def test_equivalence_and_congruence(build, result):
    algebra, add, half = build(Six, add=lambda a, b: (a + b) % 6, half=lambda a: a // 2)
    same = algebra.define("same", [Six, Six], result, lambda a, b: a % 3 == b % 3)
    near = algebra.define("near", [Six, Six], result, lambda a, b: abs(a - b) <= 1)
    assert laws.check(algebra, [laws.equivalence(same), laws.congruence(same, add)])
    assert laws.check(algebra, laws.equivalence(near)).law.name == "near is transitive"
    assert laws.check(algebra, laws.congruence(same, half)).counterexample


def test_homomorphisms(build):
    six, _, _ = build(Six, add=lambda a, b: (a + b) % 6, zero=lambda: 0)
    three, _, _ = build(Three, add=lambda a, b: (a + b) % 3, zero=lambda: 0)
    assert laws.check(six, laws.homomorphism(lambda a: a % 3, six, three))
    assert laws.check(six, laws.homomorphism(lambda a: a // 2, six, three)).counterexample
    assert list(six.symbols) == ["add", "zero"]
    words, cat = build(Sort("Word"), cat=operator.add)
    numbers, add, mul, square = build(N, add=operator.add, mul=operator.mul, square=lambda a: a * a)
    assert laws.check(words, laws.homomorphism(len, words, numbers, {cat: add}), values=str, examples=30)
    assert not laws.check(words, laws.homomorphism(len, words, numbers, {"cat": "mul"}), values=str)
    assert laws.check(numbers, laws.homomorphism(square, {mul: mul})).how == "symbolic"
    assert not laws.check(numbers, laws.homomorphism(square, {add: add}))


def test_text_and_python_state_the_same_law(build):
    algebra, add = build(N, add=operator.add)
    x, y, z = (Var(name, N) for name in "xyz")
    law = laws.equation(y, z, given=equal(add(x, y), add(x, z)))
    assert law == laws.parse(algebra, "add[x, y] = add[x, z] -> y = z")
    assert (law.variables, law.lhs, law.relation, law.rhs) == ((x, y, z), y, "=", z)
    for stated in laws.flatten([laws.monotone(add), laws.monoid(add, 0), laws.cancellative(add)]):
        assert laws.parse(algebra, str(stated), name=stated.name) == stated


def test_what_is_not_a_law():
    algebra = Algebra()
    widen = algebra.define("widen", [Three, Three], N, operator.add)
    with pytest.raises(SortError, match="from a sort to itself"):
        laws.associative(widen)
    with pytest.raises(InputError, match="about a function, or a symbol"):
        laws.commutative("add")
    with pytest.raises(InputError, match="is not a law"):
        laws.check(algebra, laws.commutative)
    with pytest.raises(InputError, match="no laws"):
        laws.check(algebra, [])
    with pytest.raises(InputError, match="unknown symbol 'widen'"):
        laws.check(Algebra(), laws.commutative(widen))
    with pytest.raises(SortError, match="equation or a formula"):
        laws.check(algebra, "widen[x, y]")


def test_a_map_of_truth_values_is_applied(build):
    (meets, _), (joins, _) = (build(Bool, op=function) for function in (operator.and_, operator.or_))
    assert laws.check(meets, laws.homomorphism(operator.not_, meets, joins))
    assert laws.check(meets, laws.homomorphism(operator.not_, meets, meets)).counterexample
    with pytest.raises(SortError, match="none of the sorts"):
        laws.homomorphism({Sort("Other"): abs}, meets, meets)


def test_a_map_beside_a_symbol_named_h(build):
    algebra, h = build(Sort("N", type=int), h=operator.add)
    assert laws.check(algebra, laws.homomorphism(lambda a: 3 * a, {h: h}))
