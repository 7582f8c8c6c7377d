"""How fast laws are checked, discovered and relabellings counted, and what a plain Hypothesis test misses.

python -m benchmarks.laws
"""

import functools
import itertools
import operator
import statistics
import time

import hypothesis
import numpy as np
from hypothesis import strategies as st

from algebra import Algebra, Bool, Sort, Var, laws, reference
from benchmarks.timing import verdict

N = Sort("N", type=int)


def timed(function, *args, **options):
    began = time.perf_counter()
    return function(*args, **options), time.perf_counter() - began


def algebra_of(sort, **operators):
    algebra = Algebra()
    return algebra, *(algebra.define(name, [sort] * arity, sort, f) for name, (arity, f) in operators.items())


def group_table(size, rng):
    """A cyclic or a dihedral group, with its elements numbered at random."""
    a, b = np.indices((size, size))
    dihedral = (a // 2 + (1 - a % 2 * 2) * (b // 2)) % (size // 2) * 2 + (a + b) % 2
    names = rng.permutation(size)
    return np.argsort(names)[(dihedral if rng.integers(2) else (a + b) % size)[np.ix_(names, names)]].tolist()


def check_table(table):
    algebra, op = algebra_of(Sort("G", range(len(table))), op=(2, lambda a, b: table[a][b]))
    return timed(laws.check, algebra, laws.associative(op))


def hypothesis_catches(table, examples, seed):
    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=examples, database=None, deadline=None, phases=[hypothesis.Phase.generate])
    @hypothesis.given(*[st.integers(0, len(table) - 1)] * 3)
    def test(x, y, z):
        assert table[table[x][y]][z] == table[x][table[y][z]]

    try:
        test()
    except AssertionError:
        return True
    return False


def tables():
    rng = np.random.default_rng(0)
    sound, caught, plain = [], [], {100: [], 1000: []}
    for seed in range(50):
        table = group_table(200, rng)
        sound.append(check_table(table))
        a, b = rng.integers(200, size=2)
        table[a][b] = (table[a][b] + int(rng.integers(1, 200))) % 200
        caught.append(not check_table(table)[0].holds)
        for examples, runs in plain.items():
            runs.append(timed(hypothesis_catches, table, examples, seed))
    seconds = statistics.median(run[1] for run in sound)
    met = all(run[0].holds for run in sound) and all(caught) and seconds <= 1
    print(f"200 elements: {seconds:.3f} s for a sound table, {sum(caught)} of 50 corrupted ones caught: {verdict(met)}")
    for examples, runs in plain.items():
        found, times = zip(*runs, strict=True)
        print(f"  plain Hypothesis, {examples} examples: {statistics.median(times):.3f} s, {sum(found)} of 50 caught")
    found, seconds = check_table(group_table(1000, rng))
    print(f"1000 elements: {seconds:.2f} s, {found.how}")


def is_false(algebra, law):
    """By the reference evaluator, on the carrier or on a few integers."""
    for row in itertools.product(*(variable.sort.values or range(-3, 4) for variable in law.variables)):
        case = dict(zip(law.variables, row, strict=True))
        if reference.evaluate(algebra, law.lhs, case) != reference.evaluate(algebra, law.rhs, case):
            return True
    return False


def discovery():
    def left(law, *args):
        return law(*args, side="left")

    def distributive_lattice(meet, join):
        return [laws.lattice(meet, join), left(laws.distributive, meet, join), left(laws.distributive, join, meet)]

    booleans, a, o, n = algebra_of(Bool, a=(2, operator.and_), o=(2, operator.or_), n=(1, operator.not_))
    boolean = [distributive_lattice(a, o), laws.de_morgan(n, a, o), left(laws.identity, a, True)]
    boolean += [left(laws.identity, o, False), "a[x, n[x]] = false", "o[x, n[x]] = true"]
    modular = {"add": (2, lambda a, b: (a + b) % 7), "mul": (2, lambda a, b: a * b % 7), "neg": (1, lambda a: -a % 7)}
    seven, add, mul, neg = algebra_of(Sort("Z7", range(7)), **modular)
    ring = [law(op) for law in (laws.associative, laws.commutative) for op in (add, mul)]
    ring += [left(laws.identity, add, 0), left(laws.identity, mul, 1), left(laws.inverse, add, 0, neg)]
    numbers, least, most = algebra_of(N, least=(2, min), most=(2, max))
    for name, algebra, axioms in [
        ("Booleans", booleans, boolean),
        ("modulo 7", seven, [ring, left(laws.distributive, mul, add)]),
        ("min and max", numbers, distributive_lattice(least, most)),
    ]:
        wanted = set(map(str, laws.flatten(axioms, algebra)))
        for size in (5, 7):
            found, seconds = timed(laws.discover, algebra, size=size)
            have, false = len(wanted & set(map(str, found))), sum(is_false(algebra, law) for law in found)
            met = verdict(have == len(wanted) and not false and seconds <= 5)
            axioms_found = f"{have} of {len(wanted)} axioms, {false} false"
            print(f"{name}, size {size}: {seconds:.2f} s, {len(found)} laws, {axioms_found}: {met}")


def relabellings():
    for name, function, size, instances in [
        ("sum", operator.add, 10, 2),
        ("xor", operator.xor, 10, 6),
        ("xor", operator.xor, 10, 100),
        ("sum", operator.add, 1000, 2),
        ("same label", operator.eq, 26, 2),
    ]:
        algebra, op = algebra_of(N, op=(2, function))
        sort = Sort("Label", range(size), within=N)
        term = functools.reduce(op, [Var(f"y{n}", sort) for n in range(instances)])
        found, seconds = timed(laws.relabellings, algebra, term)
        print(f"relabellings, {name} of {instances} among {size} labels: {seconds:.3f} s, {found.count:.3g}")


if __name__ == "__main__":
    discovery()
    relabellings()
    tables()
