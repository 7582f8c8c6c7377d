import functools
import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from algebra import (
    Algebra,
    Bool,
    Choice,
    Example,
    Examples,
    Grammar,
    InputError,
    LimitError,
    OperatorError,
    ParseError,
    Sort,
    Table,
    Task,
    TreeGrammar,
    Unsatisfiable,
    Var,
    equal,
    laws,
    reference,
    vectorized,
)
from algebra.arrays.columns import as_column
from algebra.arrays.operators import Operator
from algebra.families.grammar import bank, family
from algebra.families.grammar.calculator import Calculator
from algebra.families.grammar.matrix import Matrix, flat
from algebra.syntax.symbols import Symbol

N = Sort("N")
a, b, x, y, z, s = (Var(name, N) for name in "abxyzs")
ARITHMETIC = "E -> add[E, E] | sub[E, E] | mul[E, E] | mod[E, E] | a | b | 1 | 2"


def template(rules=ARITHMETIC, **options):
    algebra = Algebra()
    for name in ("add", "sub", "mul", "mod", "truediv", "pow"):
        algebra.define(name, [N, N], N, getattr(operator, name))
    algebra.define("gap", [N, N], N, lambda p, q: abs(p - q))
    return algebra, algebra.hole("f", [N, N], N, Grammar(rules, **options))


def pinned(f, function, pairs):
    left, right = map(list, zip(*pairs, strict=True))
    return Examples(equal(f(x, y), s), {x: left, y: right, s: list(map(function, left, right))})


def totals_of_every_term(task, examples, rules, max_size):
    totals = {}
    for term in TreeGrammar.parse(rules, task.algebra, [a, b]).terms(max_size=max_size):

        @functools.lru_cache(maxsize=None, typed=True)  # the groundings repeat most pairs
        def candidate(p, q, term=term):
            return reference.evaluate(task.algebra, term, {a: p, b: q})

        instance = task.algebra.fill(f=candidate)
        try:
            totals[term] = reference.total(task, examples, instance)
        except OperatorError:
            continue
    return totals


SHAPES = [
    "gap[f[x, y], s]",
    "f[x, y] = s",
    "gap[f[f[x, y], x], s]",
    "mod[s, f[x, f[y, 2]]]",
    "sub[f[x, s], f[y, y]]",
    "exists z. f[x, z] = s",
]


@settings(max_examples=40)
@given(
    st.integers(0, 9999),
    st.lists(st.sampled_from(SHAPES), min_size=1, max_size=2),
    st.sampled_from(["min", "max"]),
    st.sampled_from(["sum", "mean", "and", "or", lambda values: sorted(values)[1]]),
    st.sampled_from(["min", "max"]),
    st.sampled_from(["injective", "any"]),
    st.sampled_from(["sub", "mod", "truediv"]),
    st.booleans(),
)
def test_the_optimum_is_that_of_trying_every_term(seed, shapes, opt, combine, goal, grounding, name, ties):
    rules = f"E -> add[E, L] | {name}[E, E] | L; L -> a | b | 2"
    algebra, _ = template(rules, max_size=5)
    rng = np.random.default_rng(seed)
    terms = [algebra.parse(text, [x, y, z, s]) for text in shapes]
    examples = [
        Example(terms[n % len(terms)], {N: rng.integers(0, 6, rng.integers(2, 4)).tolist()}, {s: int(rng.integers(9))})
        for n in range(4)
    ]
    task = Task(algebra, opt, combine, goal, grounding)
    totals = totals_of_every_term(task, examples, rules, 5)
    best = (min if goal == "min" else max)(totals.values())
    result = task.fit(examples, ties=ties)
    assert result.optimal
    assert result.value == pytest.approx(best)
    assert totals[result.algebra["f"].term] == pytest.approx(best)
    if ties and name != "truediv":
        assert result.notes["ties_complete"]
        assert sorted(str(tie["f"]) for tie in result.ties) == sorted(str(t) for t in totals if totals[t] == best)


def safe_division(p, q):
    try:
        return p // q
    except ZeroDivisionError:
        return 0


FUNCTIONS = [
    *(getattr(operator, name) for name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "xor", "lt", "eq"]),
    min,
    max,
    safe_division,
    divmod,
    lambda p, q: p / q if q else 1,
    lambda p, q: p ** (q % 60 - 3),
    lambda p, q: abs(-p) * 2**70,
]
COLUMNS = st.sampled_from(
    [
        st.integers(-3, 3),
        st.sampled_from([0, -1, 2**31, 2**53 + 1, 2**62, -(2**63) + 1]),
        st.sampled_from([0.0, -2.5, 2.0**53, 1e308]),
        st.booleans(),
        st.sampled_from([1, 0.5, 2**64, Fraction(1, 3)]),
    ]
).flatmap(lambda values: st.lists(values, min_size=3, max_size=3))


@settings(max_examples=2 * settings().max_examples)
@example(operator.mul, [([2, 0, 0], [2**62, 0, 0])])
@given(st.sampled_from(FUNCTIONS), st.lists(st.tuples(COLUMNS, COLUMNS), min_size=1, max_size=3))
def test_matrices_give_what_python_gives(function, rows):
    args = [Matrix.stacked([Matrix.repeated(flat(as_column(row[n])), 1) for row in rows]) for n in range(2)]
    found = Calculator()(Operator(Symbol("op", (N, N), N), function), args)
    for number, row in enumerate(rows):
        block = found.gather(np.array([number]))
        for p, q, value, defined in zip(*row, block.values[0].tolist(), block.mask[0], strict=True):
            try:
                expected = function(p, q)
            except (ArithmeticError, TypeError):
                assert not defined
            else:
                assert defined
                assert type(value) is type(expected)
                assert value == (pytest.approx(expected, nan_ok=True) if type(value) is float else expected)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_function_of_two_unmarked_numbers_among_five(noise):
    algebra, f = template("E -> add[E, E] | mul[E, E] | mod[E, 11] | a | b | 1", max_size=7)
    rng = np.random.default_rng(1)
    numbers = rng.integers(0, 99, (400, 5))
    results = (numbers[:, 3] ** 2 + numbers[:, 1]) % 11 + 20 * (rng.random(400) < noise)
    result = Task(algebra).fit(Examples(equal(f(x, y), s), {s: results}, {N: numbers}))
    found = result.algebra["f"]
    assert result.optimal
    assert all(found(p, q) == (p * p + q) % 11 for p, q in [(2, 3), (104, 7)]) or found(7, 104) == (104**2 + 7) % 11
    assert result.chosen == {"f": str(found.term)}


def test_one_rare_example_decides():
    algebra, f = template()
    pairs = [(n, 1000 + n) for n in range(500)] + [(7, 4)]
    assert str(Task(algebra).fit(pinned(f, operator.mod, pairs)).algebra["f"]) == "mod[a, b]"


def test_twins_on_the_data_differ_inside_a_nested_hole():
    algebra, f = template(max_size=3)
    examples = Examples(equal(f(f(x, x), x), s), {x: [2], s: [8]})  # at (2, 2), a + b is a * b
    assert Task(algebra).fit(examples).value == 1


def test_a_lawful_term_is_found_behind_an_unlawful_twin():
    algebra, f = template()
    examples = pinned(f, operator.add, [(n, n) for n in range(3, 9)])
    result = Task(algebra).fit(examples, laws=laws.commutative(f), ties=True)
    assert result.value == 1
    assert {str(tie["f"]) for tie in result.ties} == {"add[a, b]", "add[b, a]"}
    algebra, f = template("E -> sub[a, b] | a")
    with pytest.raises(Unsatisfiable, match="commut"):
        Task(algebra).fit(pinned(f, operator.add, [(1, 1)]), laws=laws.commutative(f))


def test_nothing_fits_and_the_search_ends_without_a_claim(monkeypatch):
    monkeypatch.setattr("algebra.fit.problem.DEFAULT_SECONDS", 0.3)
    algebra, f = template()
    examples = Examples(equal(f(x, y), s), {x: [1, 1, 5], y: [2, 2, 3], s: [3, 4, 8]})
    for seconds in (None, 0):
        result = Task(algebra).fit(examples, seconds=seconds)
        assert not result.optimal
        assert result.value == reference.total(result.task, examples, result.algebra)


def test_no_proof_is_claimed_once_memory_or_numbers_run_out(monkeypatch):
    algebra, f = template("E -> pow[E, E] | a | 9", max_size=7)
    assert not Task(algebra).fit(pinned(f, operator.sub, [(8, 9)])).optimal
    algebra, f = template(max_size=7)
    examples = pinned(f, lambda p, q: 10**9 + p, [(3, 4), (5, 7)])
    assert Task(algebra).fit(examples).optimal
    monkeypatch.setattr(bank, "MAX_BYTES", 2000)
    assert not Task(algebra).fit(examples).optimal


def booleans():
    algebra = Algebra()
    return algebra, algebra.hole("f", [Bool, Bool], Bool, Grammar("E -> E & E | ~E | a | b"))


def test_finite_sorts_give_each_function_once():
    algebra, f = booleans()
    cases = list(itertools.product([False, True], repeat=2))
    tables = [tuple(c["f"](*case) for case in cases) for c in algebra.holes["f"].candidates(algebra, [f])]
    assert len(tables) == len(set(tables)) == 16
    assert algebra.holes["f"].lists_all(algebra, [f])
    result = Task(algebra).fit([Example(f(True, False)), Example(~f(True, True))], ties=True)
    assert (len(result.ties), result.notes["ties_complete"]) == (4, True)
    assert Task(algebra).fit([Example(f(True, False)), Example(~f(True, False))]).optimal  # of terms without end


def test_values_of_any_type():
    algebra = Algebra()
    algebra.define("cat", [N, N], N, operator.add)
    algebra.define("flip", [N], N, lambda text: text[::-1])
    algebra.define("ink", [N], N, vectorized(lambda images: images.sum(axis=(1, 2))))
    algebra.define("dash", [], N, lambda: "-")
    f = algebra.hole("f", [N, N], N, Grammar("E -> cat[E, E] | flip[E] | ink[E] | dash | p | q", ["p", "q"]))
    result = Task(algebra).fit(pinned(f, lambda p, q: q + "-" + p[::-1], [("ab", "cde"), ("xyz", "uv")]))
    assert result.algebra["f"]("no", "go") == "go-on"
    images = np.random.default_rng(0).integers(0, 9, (20, 2, 3, 3))
    assert Task(algebra).fit(pinned(f, lambda p, q: int(p.sum() + 2 * q.sum()), images)).value == 1
    algebra, f = template()
    assert (
        Task(algebra).fit(pinned(f, lambda p, q: p * p * p % q, [(10**9 + n, 10**6 + 3) for n in range(9)])).value == 1
    )


def test_mixtures():
    algebra, f = template()
    g = algebra.hole("g", [N], N, Choice({"same": lambda n: n, "cube": lambda n: n**3 + 100}))
    pairs = np.random.default_rng(0).integers(0, 9, (2, 30))
    examples = Examples(equal(g(f(x, y)), s), {x: pairs[0], y: pairs[1], s: (pairs[0] - pairs[1]) ** 3 + 100})
    assert Task(algebra).fit(examples).chosen == {"f": "sub[a, b]", "g": "cube"}
    algebra, f = template("E -> mod[E, E] | mul[E, E] | a | b", max_size=3)
    g = algebra.hole("g", [N, N], N, algebra.holes["f"])
    term = equal(f(x, y), s) & equal(g(x, y), z)
    result = Task(algebra).fit(Examples(term, {x: [0, 7], y: [5, 4], s: [0, 28], z: [0, 3]}))
    assert (result.value, str(result.algebra["g"])) == (1, "mod[a, b]")


def test_a_truncated_list_proves_nothing():
    algebra, f = template()
    g = algebra.hole("g", [Bool], Bool, Table())
    assert len(list(algebra.holes["f"].candidates(algebra, [f]))) == family.MAX_LISTED
    examples = Examples(g(True) & equal(f(x, y), s), {x: [3, 4], y: [1, 1], s: [3**12, 4**12 + 1]})
    assert not Task(algebra).fit(examples, seconds=0.5).optimal


def test_saving(tmp_path):
    algebra, f = template()
    Task(algebra).fit(pinned(f, lambda p, q: p * p - q, [(5, 3), (9, 2), (4, 11)])).save(tmp_path / "model")
    assert Task(template()[0]).load(tmp_path / "model").algebra["f"](10, 1) == 99
    with pytest.raises(InputError, match="not in the grammar"):
        Task(template("E -> a")[0]).load(tmp_path / "model")


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ("E -> add[E, c]", ParseError, r"grammar of f\(a, b\): unknown variable 'c'"),
        ("E -> add[E, E]", InputError, "no term"),
        ("E -> f[a, b]", InputError, "known operators only"),
        ("E -> a = b", InputError, "sort Bool, not N"),
        ("E -> mod[a, 0]", Unsatisfiable, "undefined"),
        ("E -> mod[a, 0] | add[E, E]", Unsatisfiable, "undefined"),
    ],
)
def test_a_useless_grammar_is_named(rules, error, message):
    algebra, f = template(rules)
    with pytest.raises(error, match=message):
        Task(algebra).fit(pinned(f, operator.add, [(1, 2)]))


def test_no_lawful_term_in_time_is_not_called_unsatisfiable():
    algebra, f = template("E -> add[E, 1] | a")
    with pytest.raises(LimitError, match="unfinished"):
        Task(algebra).fit(pinned(f, operator.add, [(1, 2)]), laws=laws.commutative(f), seconds=0.2)


def test_many_examples_are_scouted_on_a_sample_and_judged_on_all():
    algebra, f = template()
    numbers = np.random.default_rng(0).integers(1, 99, (30_000, 5))
    examples = Examples(equal(f(x, y), s), {s: numbers[:, 4] * (numbers[:, 0] + 1)}, {N: numbers})
    result = Task(algebra).fit(examples)
    assert (result.value, result.optimal, len(result.values)) == (1, True, 30_000)


def test_constants_and_holes_that_no_example_uses():
    algebra, _ = template()
    k = algebra.hole("k", [], N, Grammar("E -> add[E, E] | mul[E, E] | 1"))
    assert Task(algebra.fill(f=max)).fit(Example(equal(k(), 12))).algebra["k"]() == 12
    assert Task(algebra.fill(k=lambda: 3)).fit(Example(equal(k(), 12))).optimal


def test_beside_a_network():
    import torch

    from algebra import Neural

    algebra, Digit = Algebra(), Sort("Digit", range(3), within=N)
    for name in ("add", "mul"):
        algebra.define(name, [N, N], N, getattr(operator, name))
    f = algebra.hole("f", [Digit, Digit], N, Grammar("E -> add[E, E] | mul[E, E] | a | b", max_size=3))
    torch.manual_seed(0)
    digit = algebra.hole("digit", [N], Digit, Neural(torch.nn.Linear(3, 3)))
    left, right = np.random.default_rng(0).integers(0, 3, (2, 600))
    codes = 20 * np.eye(3, dtype=np.float32)
    examples = Examples(equal(f(digit(x), digit(y)), s), {x: codes[left], y: codes[right], s: left * right})
    assert Task(algebra).fit(examples, epochs=15).chosen["f"] == "mul[a, b]"


def one_rule(name, function, rules, arity=1, **options):
    algebra, number = Algebra(), Sort("N")
    algebra.define(name, [number] * function.__code__.co_argcount, number, function)
    return algebra, number, algebra.hole("f", [number] * arity, number, Grammar(rules, **options))


def test_a_huge_error_on_one_example_does_not_hide_the_others():
    algebra, number, f = one_rule("add", lambda a, b: a + b, "E -> add[E, E] | a | 1", max_size=5)
    error = algebra.define("error", [number, number], number, lambda a, b: (a - b) ** 2)
    examples = [Example(error(f(3), 7)), Example(error(f(4), 9)), Example(error(0.1, 1e6))]
    assert Task(algebra, combine="sum", goal="min").fit(examples).algebra["f"](10) == 21


@pytest.mark.parametrize(("function", "start"), [(lambda a: a + a, "ab"), (lambda a: a * a, Fraction(2, 3))])
def test_values_that_double_at_each_step_end_the_search(function, start):
    algebra, number, f = one_rule("grow", function, "E -> grow[E] | a")
    first = Var("first", number)
    result = Task(algebra).fit(Example(equal(f(first), 7), pin={first: start}))
    assert not result.optimal
    assert result.notes["searched_size"] < 15


def test_a_hole_over_too_many_tuples_of_objects_is_not_laid_out():
    algebra, number, f = one_rule("add", lambda a, b: a + b, "E -> add[E, E] | a | b | c | d | e", arity=5)
    term = equal(f(*(Var(name, number) for name in "pqrst")), 7)
    assert Task(algebra).fit(Example(term, {number: range(300)})).value == 1
