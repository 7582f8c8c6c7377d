import functools
import itertools
import math
import operator

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from algebra import (
    Algebra,
    Example,
    Examples,
    Family,
    Grounder,
    InputError,
    LimitError,
    Neural,
    Objects,
    OperatorError,
    Sort,
    Task,
    Truth,
    Var,
    equal,
    exists,
    forall,
    implies,
    reference,
    vectorized,
)
from algebra.arrays.protocols import traceable
from algebra.engine.grounding import search

N, M = Sort("N"), Sort("M")
LOGICS = ["godel", "product", "lukasiewicz"]
ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": lambda a, b: a if a > b else b,
    "gap": lambda a, b: abs(a - b) / 2,
    "gate": lambda a, b: b if a != 1 and a >= b else -a,
    "opaque": lambda a, b: len(str(a < b)) + (a == b),
}
NUMBERS = Algebra()
OPS = {name: NUMBERS.define(name, [N, N], N, function) for name, function in ARITHMETIC.items()}
cast = NUMBERS.define("cast", [M], N, lambda m: m)
xs, ms, pinned = [Var(name, N) for name in "wxyz"], [Var(name, M) for name in "pq"], Var("k", N)
options = st.tuples(st.sampled_from(["min", "max"]), st.sampled_from(["injective", "injective", "any", "covering"]))


def check_against_reference(task, examples):
    expected = []
    for example in examples:
        try:
            expected.append((example, reference.example_value(task, task.algebra, example)[0]))
        except OperatorError:
            for strategy in ("dense", "search", "sweep"):
                with pytest.raises(InputError, match="NaN"):
                    task.evaluate(example, strategy=strategy)
        except InputError:
            assert not list(reference.groundings(example, task.grounding))
    assume(expected)
    for strategy in ("dense", "search", "sweep"):
        result = task.evaluate([example for example, _ in expected], strategy=strategy)
        for (example, best), value, grounding in zip(expected, result.values, result.groundings, strict=True):
            assert value + 0 == pytest.approx(best + 0)
            assert grounding in list(reference.groundings(example, task.grounding))
            assignment = reference.assignment_of(example, grounding)
            assert reference.evaluate(task.algebra, example.term, assignment, example.objects) + 0 == pytest.approx(
                best + 0
            )


@st.composite
def arithmetic_examples(draw, values):
    leaves = st.sampled_from([*xs, *map(cast, ms), pinned])
    if draw(st.booleans()):
        parts = [OPS["gap"](leaf, draw(st.integers(0, 3))) for leaf in draw(st.lists(leaves, min_size=1, max_size=4))]
        term = functools.reduce(OPS[draw(st.sampled_from(["add", "mul", "min", "max"]))], parts)
    else:
        ops = st.sampled_from(list(OPS.values()))
        term = draw(st.recursive(leaves, lambda t: st.builds(lambda f, a, b: f(a, b), ops, t, t), max_leaves=6))
    objects = {N: draw(st.lists(values, min_size=1, max_size=4)), M: draw(st.lists(values, min_size=1, max_size=3))}
    return Example(term, objects, {pinned: draw(values)})


VALUES = [
    st.integers(-2, 3),
    st.sampled_from([0.0, 0.5, 1.0, -2.5, math.inf, -math.inf]),
    st.integers(2**61, 2**61 + 3),
]


@given(st.sampled_from(VALUES).flatmap(lambda v: st.lists(arithmetic_examples(v), min_size=1, max_size=3)), options)
def test_arithmetic_equals_the_reference(examples, option):
    check_against_reference(Task(NUMBERS, opt=option[0], grounding=option[1]), examples)


def predicates(logic):
    algebra = Algebra(logic=logic)
    algebra.define("p", [N], Truth, lambda a: a * 3 % 5 / 4)
    algebra.define("q", [N], Truth, lambda a: [0.0, 1.0, 0.9, 0.75, 1.0][a])
    algebra.define("r", [N, N], Truth, lambda a, b: (a + 2 * b) % 5 / 4)
    algebra.define("between", [N, N, N], Truth, lambda a, b, c: float(a <= b <= c))
    return algebra


@st.composite
def formulas(draw, symbols=None):
    variables = st.sampled_from(xs)
    symbols = symbols or list(predicates("godel").symbols.values())
    atoms = st.sampled_from(symbols).flatmap(lambda f: st.tuples(*[variables] * f.arity).map(lambda args: f(*args)))
    if draw(st.booleans()):
        return functools.reduce(operator.and_, draw(st.lists(atoms, min_size=1, max_size=5)))

    def grow(inner):
        binary = st.builds(
            lambda f, a, b: f(a, b), st.sampled_from([operator.and_, operator.or_, implies]), inner, inner
        )
        bound = st.builds(lambda q, v, body: q(v, body), st.sampled_from([exists, forall]), variables, inner)
        return binary | inner.map(operator.invert) | bound

    return draw(st.recursive(atoms | st.builds(equal, variables, variables), grow, max_leaves=5))


@given(
    st.lists(st.tuples(formulas(), st.lists(st.integers(0, 4), max_size=4)), min_size=1, max_size=3), options, st.data()
)
def test_formulas_equal_the_reference(cases, option, data):
    task = Task(predicates(data.draw(st.sampled_from(LOGICS))), opt=option[0], grounding=option[1])
    check_against_reference(task, [Example(term, {N: objects}) for term, objects in cases])


def with_holes(logic):
    algebra = Algebra(logic=logic)
    for name, arity in [("p", 1), ("q", 1), ("r", 2)]:
        algebra.hole(name, [N] * arity, Truth, Family())
    return algebra


@given(formulas(list(with_holes("godel").symbols.values())), st.sampled_from(LOGICS), st.integers(0, 99))
def test_gradients_pass_through_the_winning_grounding(term, logic, seed):
    assume(any(getattr(t, "symbol", None) in with_holes(logic).symbols.values() for t in term.subterms()))
    algebra, generator = with_holes(logic), torch.Generator().manual_seed(seed)
    shapes = {"p": (2, 5), "q": (2, 5), "r": (2, 5, 5)}
    tables = {n: torch.rand(s, generator=generator, dtype=torch.double, requires_grad=True) for n, s in shapes.items()}
    direction = {name: torch.randn(shape, generator=generator, dtype=torch.double) for name, shape in shapes.items()}
    counts = [5, 4]

    def literal(step):
        moved = {name: (table + step * direction[name]).detach().numpy() for name, table in tables.items()}
        instances = [algebra.fill({n: lambda *i, t=t[b]: t[i] for n, t in moved.items()}) for b in range(2)]
        return [reference.total(Task(a), Example(term, {N: range(n)})) for a, n in zip(instances, counts, strict=True)]

    values, _ = Grounder(algebra, term)(tables, counts)
    assert values.tolist() == pytest.approx(literal(0))
    slopes = [(sum(literal(step)) - sum(literal(0))) / step for step in (1e-7, -1e-7)]
    assume(values.requires_grad and slopes[0] == pytest.approx(slopes[1], abs=1e-4))
    values.sum().backward()
    slope = sum((table.grad * direction[name]).sum().item() for name, table in tables.items() if table.grad is not None)
    assert slope == pytest.approx(slopes[0], abs=1e-4)


def test_many_formulas_on_shared_scenes_call_a_source_once_for_each_arity():
    calls = []

    class Module(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(()))

        def forward(self, *columns):
            calls.append((len(columns), len(columns[0])))
            return {name: torch.sin(self.scale * n * columns[0] + columns[-1]) ** 2 for n, name in enumerate("pqrs")}

    algebra, family = Algebra(logic="product"), Neural(Module())
    for name, arity in zip("pqrs", (1, 1, 2, 2), strict=True):
        algebra.hole(name, [N] * arity, Truth, family)
    words = itertools.product("pq", "rs", ["", "~"], "&|", ["p[y]", "q[y]", "q[y] & exists z. p[z]"])
    objects = Objects.of(np.arange(7.0), [[0, 1, 2], [3, 4, 5, 6]])
    examples = [
        Examples(algebra.parse("{}[x] & {}[x, y] & ({}p[x] {} {})".format(*w)), objects={N: objects}) for w in words
    ]
    result = Task(algebra).fit(examples, epochs=1, starts=1)
    assert result.value == pytest.approx(reference.total(result.task, examples, result.algebra), abs=1e-5)
    calls.clear()
    result.task.evaluate(examples, result.algebra)
    assert calls == [(1, 7), (2, 3 * 2 + 4 * 3)]


def test_the_smooth_value_sums_over_groundings():
    algebra, table = with_holes("product"), torch.rand(1, 4, 4, dtype=torch.double)
    values, _ = Grounder(algebra, algebra.parse("r[x, y]"))({"r": table}, smooth=0.5)
    terms = [math.exp(table[0, i, j] / 0.5) for i, j in itertools.permutations(range(4), 2)]
    assert values.item() == pytest.approx(0.5 * math.log(np.mean(terms)))


def test_eight_variables_over_a_hundred_objects_is_an_assignment():
    costs, algebra = np.random.default_rng(0).random((8, 100)), Algebra()
    add = algebra.define("add", [M, M], M, operator.add)
    parts = [algebra.define(f"c{i}", [N], M, vectorized(row.take))(Var(f"x{i}", N)) for i, row in enumerate(costs)]
    found = Task(algebra, opt="min").value(Example(functools.reduce(add, parts), {N: range(100)}))
    assert found == pytest.approx(costs[linear_sum_assignment(costs)].sum())


def pigeonholes():
    algebra = Algebra()
    differ = algebra.define("differ", [N, N], Truth, lambda a, b: float(a != b))
    pairs = itertools.combinations([Var(f"x{i}", N) for i in range(13)], 2)
    return Task(algebra), Example(functools.reduce(operator.and_, (differ(*p) for p in pairs)), {N: [*range(12)] * 4})


def test_a_search_that_cannot_finish_stops_at_its_budget_and_says_so(monkeypatch):
    task, example = pigeonholes()
    result = task.evaluate(example, seconds=0.05)
    assert (result.value, result.exact) == (0, False)
    monkeypatch.setattr(search, "MAX_WORK", 1e6)
    with pytest.raises(LimitError, match=r"example 0: .* give `seconds`"):
        task.value(example)


def test_an_opaque_operator_of_many_variables_is_refused_in_advance():
    with pytest.raises(LimitError, match="100,000,000 tuples"):
        Task(NUMBERS).value(Example(OPS["opaque"](OPS["add"](*xs[:2]), OPS["add"](*xs[2:])), {N: range(100)}))


def test_an_operator_is_called_only_where_a_grounding_reaches():
    algebra = Algebra()
    slope = algebra.define("slope", [N, N], N, lambda a, b: 1 / (a - b))
    assert Task(algebra).value(Example(slope(*xs[:2]), {N: [1, 3, 7, 11, 20]})) == 0.5
    with pytest.raises(OperatorError, match=r"example 1: slope\(3, 3\) raised ZeroDivisionError"):
        Task(algebra).value(Examples(slope(*xs[:2]), objects={N: [[1, 2, 4, 5], [3, 3, 6, 7]]}))


@pytest.mark.parametrize("strategy", ["dense", "search", "sweep"])
@pytest.mark.parametrize("text", ["p[x] & bad[y]", "bad[x] | p[y]", "p[x] & forall z. p[z] | bad[z]"])
def test_nan_is_refused_on_either_side_of_a_connective(text, strategy):
    algebra = predicates("godel")
    algebra.define("bad", [N], Truth, lambda a: math.nan if a == 4 else 0.5)
    with pytest.raises(InputError, match="example 1: a value of its term is NaN, at bad"):
        Task(algebra).evaluate(Examples(algebra.parse(text), objects={N: [[0, 1], [2, 3, 4]]}), strategy=strategy)


@pytest.mark.parametrize("strategy", ["dense", "search"])
@pytest.mark.parametrize("size", [math.inf, 1e200])
@pytest.mark.parametrize("text", ["min[x, sub[mul[y, y], mul[z, z]]]", "max[x, mul[mul[y, y], mul[z, x]]]"])
def test_nan_from_infinities_is_refused_even_where_bounds_cut_it_off(text, size, strategy):
    task, example = Task(NUMBERS), Example(NUMBERS.parse(text), {N: [0.0, 1.0, 2.0, -size, -size]})
    for evaluate in (functools.partial(task.evaluate, strategy=strategy), functools.partial(reference.total, task)):
        with pytest.raises(InputError, match=r"example 0: a value of .* term is NaN"):
            evaluate(example)


def test_nan_that_an_operator_returns_in_a_branch_is_refused():
    algebra = Algebra()
    low = algebra.define("low", [N, N], N, min)
    f = algebra.define("f", [N, N, N], N, lambda a, b, c: 9.0 if a + b + c > 6 else math.nan)
    with pytest.raises(InputError, match="NaN"):
        Task(algebra).evaluate(Example(low(xs[0], f(*xs[:3])), {N: [1, 2, 3, 8]}), strategy="search")


@pytest.mark.parametrize(
    "function", [operator.add, lambda a, b: 0.0 if a == b else a - b, lambda a, b: max(0.0, a - b)]
)
def test_infinities_that_make_no_subterm_nan_are_searched_exactly(function):
    algebra = Algebra()
    f = algebra.define("f", [N, N], N, function)
    task, example = Task(algebra, opt="min"), Example(functools.reduce(f, xs), {N: [3.0, math.inf, 1, 7, math.inf, 2]})
    result = task.evaluate(example, strategy="search")
    assert (result.value, result.exact) == (reference.total(task, example), True)


def test_a_search_too_wide_for_a_first_grounding_is_refused_in_advance(monkeypatch):
    task, example = pigeonholes()
    monkeypatch.setattr(search, "MAX_WORK", 1e5)
    with pytest.raises(LimitError, match=r"13 variables over 48 objects, .*seconds=60"):
        task.value(example)
    assert task.evaluate(example, seconds=0.01).value == 0


def test_columns_cost_no_python_for_each_example():
    calls, algebra = [], Algebra()
    clipped = algebra.define("clipped", [N, N], N, traceable(lambda a, b: calls.append(1) or max(a * b, 0.25)))
    objects = np.random.default_rng(0).random((50_000, 2))
    found = Task(algebra).value(Examples(clipped(*xs[:2]), objects={N: objects}))
    assert found == pytest.approx(np.maximum(objects.prod(axis=1), 0.25).mean())
    assert len(calls) < 50


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (Example(OPS["add"](*xs[:2]), {N: [1]}), "example 1 has 1 object of sort N, too few for its unpinned w, x"),
        (Example(xs[0], {N: [1.0, math.nan]}), "example 1: object 1 holds NaN"),
        (Example(OPS["sub"](*xs[:2]), {N: [math.inf, math.inf]}), "example 1: a value of its term is NaN"),
        (Example(predicates("godel").parse("p[x]"), {N: [1]}), "example 1: unknown symbol 'p'"),
    ],
)
def test_a_bad_example_is_named(example, message):
    with pytest.raises(InputError, match=message):
        Task(NUMBERS).value([Example(xs[0], {N: [1]}), example])
