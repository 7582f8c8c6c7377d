import itertools
from fractions import Fraction

import numpy as np
import pytest

from algebra import (
    Algebra,
    Example,
    Examples,
    InputError,
    LimitError,
    Sort,
    SortError,
    Table,
    Task,
    Unsatisfiable,
    Var,
    equal,
    laws,
)
from algebra.families.table import optimum, solver

PERMUTATIONS = list(itertools.permutations(range(3)))
S3 = np.array([[PERMUTATIONS.index(tuple(p[i] for i in q)) for q in PERMUTATIONS] for p in PERMUTATIONS])


def magma(values, given=None):
    G, algebra = Sort("G", values), Algebra()
    return Task(algebra), algebra.hole("mul", [G, G], G, Table(given)), [Var(name, G) for name in "abcde"]


def nested(table, count, noise=0.0):
    task, mul, (a, b, c, d, e) = magma(range(len(table)))
    rng = np.random.default_rng(0)
    w, x, y, z, wrong = rng.integers(len(table), size=(5, count))
    three = np.where(rng.random(count) < noise, wrong, table[table[w, x], y])
    four = Examples(equal(mul(mul(a, b), mul(c, d)), e), {a: z, b: y, c: x, d: w, e: table[table[z, y], table[x, w]]})
    return task, mul, [Examples(equal(mul(mul(a, b), c), e), {a: w, b: x, c: y, e: three}), four]


def test_a_group_comes_back_from_nested_terms_and_from_fewer_with_its_laws():
    task, mul, examples = nested(S3, 150)
    assert np.array_equal(task.fit(examples).algebra["mul"].positions, S3)
    few = [part.select(slice(15)) for part in examples]
    assert task.fit(few).notes["open"]["mul"] > 0
    (only,) = task.fit(few, laws=laws.group(mul), ties=True).ties
    assert np.array_equal(only["mul"].positions, S3)


@pytest.mark.parametrize(
    ("order", "kind", "count"),
    [(3, laws.associative, 113), (4, laws.group, 16), (5, laws.group, 30), (3, laws.monoid, 33)],
)
def test_lawful_tables_are_as_many_as_the_known_counts(order, kind, count):
    task, mul, _ = magma(range(order))
    result = task.fit(Example(equal(mul(0, 0), mul(0, 0))), laws=kind(mul), ties=True)
    assert (len(result.ties), result.notes["ties_complete"]) == (count, True)


def test_a_law_with_too_many_instances_joins_by_its_counterexamples(monkeypatch):
    monkeypatch.setattr(solver, "MAX_INSTANCES", 1)
    task, mul, _ = magma(range(3))
    result = task.fit(Example(equal(mul(0, 0), 0)), laws=laws.group(mul), ties=True)
    assert [tie["mul"].positions.tolist() for tie in result.ties] == [[[0, 1, 2], [1, 2, 0], [2, 0, 1]]]


@pytest.mark.parametrize("noise", [0, 0.002])
def test_a_sample_settles_the_table_only_if_all_examples_agree(monkeypatch, noise):
    monkeypatch.setattr(solver, "_LEAST_SAMPLE", 1)
    monkeypatch.setattr(solver, "_SAMPLE", 8)
    task, _, examples = nested(S3, 3000, noise)
    result = task.fit(examples, ties=True)
    assert (result.optimal, len(result.ties), result.notes["ties_complete"]) == (True, 1, True)
    assert np.array_equal(result.algebra["mul"].positions, S3)
    assert (result.value == 1) == (noise == 0)


def test_results_past_one_word_of_bits():
    Wide, algebra = Sort("Wide", range(70)), Algebra()
    f, x, y = algebra.hole("f", [Wide], Wide, Table({0: 1})), Var("x", Wide), Var("y", Wide)
    numbers = np.arange(70)
    result = Task(algebra).fit(Examples(equal(f(f(x)), y), {x: numbers, y: (numbers + 2) % 70}))
    assert result.algebra["f"].positions.tolist() == [*range(1, 70), 0]


def test_noisy_flat_examples_are_a_vote():
    task, mul, (a, b, c, *_) = magma(range(6))
    x, y, wrong, draw = np.random.default_rng(1).integers(6, size=(4, 20_000))
    result = task.fit(Examples(equal(mul(a, b), c), {a: x, b: y, c: np.where(draw < 3, wrong, S3[x, y])}))
    assert result.optimal
    assert np.array_equal(result.algebra["mul"].positions, S3)


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    task, _, examples = nested(np.add.outer(range(9), range(9)) % 9, 200, noise=0.9)
    assert not task.fit(examples, seconds=0).optimal
    monkeypatch.setattr(optimum, "MAX_WORK", 1 << 22)
    result = task.fit(examples, ties=True)
    assert (result.optimal, result.notes["ties_complete"], result.notes["open_complete"]) == (False, False, False)


def test_ties_stop_at_their_limit():
    task, mul, _ = magma(range(4))
    result = task.fit(Example(equal(mul(mul(0, 0), 1), 2)), ties=True)
    assert (len({tie["mul"] for tie in result.ties}), result.notes["ties_complete"]) == (1000, False)
    assert all(tie["mul"](tie["mul"](0, 0), 1) == 2 for tie in result.ties)


def test_only_the_laws_at_fault_are_named():
    task, mul, _ = magma(range(3), {(0, 1): 1, (1, 0): 2})
    with pytest.raises(Unsatisfiable, match=r"given entries obeys the law mul is commutative$"):
        task.fit(Example(equal(mul(0, 0), 0)), laws=[laws.idempotent(mul), laws.commutative(mul)])


def test_a_table_prints_saves_and_loads(tmp_path):
    task, mul, _ = magma(["e", "r"], {("e", "e"): "e"})
    result = task.fit([Example(equal(mul("e", "r"), "r")), Example(equal(mul("r", "e"), "r"))])
    result.save(tmp_path / "model")
    loaded = task.load(tmp_path / "model").algebra["mul"]
    assert str(loaded).splitlines() == ["mul | e  r", "----+-----", "  e | e  r", "  r | r e?"]
    assert loaded.open_entries == [("r", "r")]
    assert loaded.batched(["e", "r"], ["r", "r"]).tolist() == ["r", "e"]


def test_bad_tables_are_refused():
    with pytest.raises(SortError, match="needs finite sorts"):
        Algebra().hole("f", [Sort("N")], Sort("N"), Table())
    with pytest.raises(SortError, match=r"entry \(0, 5\) of mul: 5 is not a value"):
        magma(range(2), {(0, 5): 0})
    with pytest.raises(LimitError, match="25,000,000 entries"):
        magma(range(5000))
    with pytest.raises(InputError, match="positions below 2"):
        Table.function(magma(range(2))[1], [[0, 1], [1, 2]])


@pytest.mark.parametrize("big", [1e6, 1e12, 1e15, 1e200, 10**20, Fraction(10**20, 3)])
@pytest.mark.parametrize("where", ["out of reach", "in every table", "flat"])
def test_a_proof_holds_beside_a_huge_value(big, where):
    S, N, algebra = Sort("S", range(3)), Sort("N"), Algebra()
    tenth = 0.1 if isinstance(big, float) else Fraction(1, 10)
    scores = [[tenth, big, big], [2 * tenth, 5 * tenth, 3 * tenth], [4 * tenth, 6 * tenth, 9 * tenth]]
    h, x = algebra.hole("h", [S], S, Table()), Var("x", S)
    score = algebra.define("score", [S, S], N, lambda a, b: scores[a][b])
    fine = algebra.define("fine", [S], N, lambda a: -big if a == 2 else a * tenth)
    examples = [Example(score(h(0), h(h(0))))]  # h(0) = 0 forces h(h(0)) = 0
    if where == "in every table":
        examples += [Example(score(0, 1))]
    elif where == "flat":
        examples += [Examples(fine(h(x)), {x: [1] * 40})]
    task, tables = Task(algebra, combine="sum"), itertools.product(range(3), repeat=3)
    best = max(task.value(examples, algebra.fill(h=table.__getitem__)) for table in tables)
    result = task.fit(examples)
    assert result.optimal and result.value == (pytest.approx(best, rel=1e-15) if isinstance(big, float) else best)


def test_a_nested_table_of_order_16_comes_back_under_noise(monkeypatch):
    monkeypatch.setattr(optimum, "MAX_WORK", 1 << 28)
    table = np.bitwise_xor.outer(range(16), range(16))
    task, _, examples = nested(table, 1000, noise=0.1)
    result = task.fit(examples)
    assert np.array_equal(result.algebra["mul"].positions, table)
    assert [doubt.kind for doubt in result.doubts] == ["unfinished"]


def test_a_random_table_comes_back_from_one_deep_nesting_under_noise(monkeypatch):
    monkeypatch.setattr(optimum, "MAX_WORK", 1 << 28)
    task, mul, (a, b, c, d, e) = magma(range(16))
    rng = np.random.default_rng(0)
    table, (w, x, y, z, wrong) = rng.integers(16, size=(16, 16)), rng.integers(16, size=(5, 4000))
    results = np.where(rng.random(4000) < 0.05, wrong, table[table[w, table[x, y]], z])
    result = task.fit(Examples(equal(mul(mul(a, mul(b, c)), d), e), {a: w, b: x, c: y, d: z, e: results}))
    assert np.array_equal(result.algebra["mul"].positions, table)


def test_open_entries_are_a_doubt():
    task, mul, _ = magma(range(2))
    examples = [Example(equal(mul(a, b), a)) for a in range(2) for b in range(2)]
    assert not task.fit(examples).doubts
    assert [doubt.kind for doubt in task.fit(examples[1:]).doubts] == ["open entries"]


def test_an_operator_that_never_returns_ends_the_search_without_a_proof(monkeypatch):
    def stuck(a):
        while a > 0:
            pass
        return a

    monkeypatch.setattr("algebra.runtime.watchdog.PATIENCE", 0.05)
    S, algebra = Sort("S", range(50)), Algebra()
    h = algebra.hole("h", [], S, Table())
    step = algebra.define("step", [S], S, lambda a: stuck(int(a)))
    assert not Task(algebra).fit(Example(equal(step(h()), 1)), seconds=0.1).optimal
