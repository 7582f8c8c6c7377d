import functools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from algebra import Algebra, InputError, Lifted, LimitError, OperatorError, Seq, Sort, Var, equal, reference, sum_of

N = Sort("N")
Digit = Sort("Digit", range(10), within=N)
SORTS = [Sort("Bit", [0, 1], within=N), Sort("Three", range(3), within=N), Sort("Odd", [5, -1, 2], within=N)]
FUNCTIONS = {
    "add": (2, operator.add),
    "sub": (2, operator.sub),
    "mul": (2, operator.mul),
    "max": (2, max),
    "shift": (2, lambda a, b: 3 * a + b),
    "opaque_add": (2, lambda a, b: math.floor(a) + math.floor(b)),
    "modular": (2, lambda a, b: (a + b) % 3),
    "first": (2, lambda a, b: a),
    "ratio": (2, lambda a, b: Fraction(a) / b if b else 7),
    "twice": (1, lambda a: 2 * a + 4),
    "parity": (1, lambda a: a % 2),
    "pick": (3, lambda a, b, c: b if a > 0 else c),
    "linear": (4, lambda a, b, c, d: a + 10 * b - 100 * c + 10 * d),
    "median": (3, lambda *values: sorted(values)[1]),
}
A = Algebra()
OPS = {name: A.define(name, [N] * arity, N, function) for name, (arity, function) in FUNCTIONS.items()}


def digits(count, sort=Digit):
    return [Var(f"d{i}", sort) for i in range(count)]


@st.composite
def terms(draw):
    variables = [Var(f"v{i}", draw(st.sampled_from(SORTS))) for i in range(draw(st.integers(1, 5)))]
    if draw(st.booleans()) and len(variables) > 1:
        pool = [functools.reduce(draw(st.sampled_from([op for op in OPS.values() if op.arity == 2])), variables)]
    else:
        pool = list(variables)
    for _ in range(draw(st.integers(0, 5))):
        op = draw(st.sampled_from(list(OPS.values())))
        others = [draw(st.sampled_from([*pool, *variables, 2])) for _ in range(op.arity - 1)]
        pool.append(op(*draw(st.permutations([pool[-1], *others]))))
    return pool[-1]


def random_logits(term, seed, scale, rows):
    generator = torch.Generator().manual_seed(seed)
    shapes = {v: (rows, len(v.sort.values)) for v in term.variables}
    return {
        v: (scale * torch.randn(s, generator=generator, dtype=torch.double)).requires_grad_() for v, s in shapes.items()
    }


def literal(term, logits, row):
    return reference.distribution(A, term, {}, {v: lambda v=v: logits[v][row].softmax(0) for v in logits})


@given(terms())
def test_preimages_and_assignments_are_those_of_brute_force(term):
    lifted, truth = Lifted(A, term), {}
    graph = lifted.preimages()
    for positions in np.ndindex(*(len(v.sort.values) for v in term.variables)):
        assignment = {v: v.sort.values[position] for v, position in zip(term.variables, positions, strict=True)}
        value = reference.evaluate(A, term, assignment)
        truth.setdefault(value, []).append(assignment)
        state = functools.reduce(
            lambda state, edge: edge[0][state, edge[1]], zip(graph.steps, positions, strict=True), 0
        )
        assert graph.values[state] == value
    assert graph.sizes == {value: len(found) for value, found in truth.items()}
    listed = list(lifted.assignments(value))
    assert len(listed) == len(truth[value]) and all(found in listed for found in truth[value])


@given(terms(), st.integers(0, 99), st.sampled_from([1, 10]), st.booleans(), st.data())
def test_values_and_gradients_equal_the_reference(term, seed, scale, compiled, data):
    logits = random_logits(term, seed, scale, 2)
    truth = [literal(term, logits, row) for row in range(2)]
    options = st.sampled_from([*truth[0], 12345, -7])
    candidates = [data.draw(st.lists(options, min_size=1, max_size=3)) for _ in truth]
    lifted = Lifted(A, term, compiled=compiled)
    for found, sets in [
        (lifted.log_prob_among(logits, candidates), candidates),
        (lifted.log_prob(logits, [own[0] for own in candidates]), [own[:1] for own in candidates]),
    ]:
        masses = [
            sum(p for value, p in own.items() if value in wanted) for own, wanted in zip(truth, sets, strict=True)
        ]
        assert found.tolist() == pytest.approx([math.log(m.item()) if m else -math.inf for m in masses], abs=1e-9)
        inputs = list(logits.values())
        total = sum(mass.log() for mass in masses if mass) + 0 * sum(tensor.sum() for tensor in inputs)
        expected = torch.autograd.grad(total, inputs, retain_graph=True)
        for got, wanted in zip(torch.autograd.grad(found.sum(), inputs), expected, strict=True):
            assert torch.allclose(got, wanted, atol=1e-8)


@given(terms(), st.integers(0, 99))
def test_the_whole_distribution_equals_the_reference(term, seed):
    logits = random_logits(term, seed, 1, 1)
    values, log_probs = Lifted(A, term).distribution(logits)
    found = {}
    for value, p in zip(values, log_probs[0].exp().tolist(), strict=True):
        found[value] = found.get(value, 0) + p
    assert found == pytest.approx({value: p.item() for value, p in literal(term, logits, 0).items()})


def test_a_subterm_that_occurs_twice_is_one_random_variable():
    (d,) = digits(1, SORTS[0])
    assert Lifted(A, OPS["add"](d, d)).log_prob(torch.zeros(3, 1, 2), [0, 1, 2]).exp().tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("compiled", [True, False])
def test_far_tails(compiled):
    logits = torch.zeros(3, 200, 10, requires_grad=True)
    lifted = Lifted(A, functools.reduce(OPS["add"], digits(200)), compiled=compiled)
    found = lifted.log_prob(logits + 50 * (torch.arange(10) == 0), [1800, 1799, 1801])
    assert found.tolist() == pytest.approx([-10000, -10000 + math.log(200), -math.inf])
    found.sum().backward()
    assert logits.grad[0, :, 9].tolist() == pytest.approx([1] * 200)
    assert not logits.grad[2].any()


def number(variables):
    algebra = Algebra()
    shift = algebra.define("shift", [N, N], N, lambda high, low: 10 * high + low)
    add = algebra.define("add", [N, N], N, operator.add)
    half = len(variables) // 2
    return algebra, add(functools.reduce(shift, variables[:half]), functools.reduce(shift, variables[half:]))


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("length", [2, 19, 100])
def test_long_addition_counts_the_pairs_with_that_sum(length, compiled):
    top = 10**length
    sums = [0, 7 * top // 9, top + top // 7, 2 * top - 2, 2 * top - 1, -1]
    lifted = Lifted(*number(digits(2 * length)), compiled=compiled)
    found = lifted.log_prob(torch.zeros(6, 2 * length, 10, dtype=torch.double), sums)
    pairs = [min(s + 1, 2 * top - 1 - s) for s in sums]
    assert found.tolist() == pytest.approx([math.log(n) - 2 * math.log(top) if n else -math.inf for n in pairs])
    assert max(lifted.plan.circuit.sizes) <= 20


def test_a_users_function_gets_the_plan_of_the_built_in_one():
    plans = [Lifted(A, functools.reduce(OPS[name], digits(32))).plan for name in ("add", "opaque_add")]
    assert str(plans[0]).splitlines()[1:] == str(plans[1]).splitlines()[1:]
    assert "depth: 5" in str(plans[0])
    assert "convolution" in str(plans[0])


def test_only_an_associative_fold_becomes_a_tree():
    algebra = Algebra()
    for name, function, depth in [("xor", operator.xor, 4), ("gap", lambda a, b: abs(a - b), 15)]:
        term = functools.reduce(algebra.define(name, [N, N], N, function), digits(16))
        assert f"depth: {depth}," in str(Lifted(algebra, term))


def test_sharing_is_planned_in_a_narrow_order():
    d = digits(60, SORTS[1])
    add, mul = OPS["add"], OPS["mul"]
    two_folds = OPS["mul"](functools.reduce(OPS["modular"], d), functools.reduce(OPS["max"], d))
    scattered = functools.reduce(add, [mul(d[i], d[i + 1]) for i in np.random.default_rng(0).permutation(59)])
    for term in (two_folds, scattered):
        assert max(Lifted(A, term).plan.circuit.sizes) < 10_000


def test_a_wide_term_is_refused():
    d = digits(14)
    term = functools.reduce(OPS["max"], [OPS["mul"](a, b) for i, a in enumerate(d) for b in d[:i]])
    with pytest.raises(LimitError, match="past the limit"):
        print(Lifted(A, term, method="exact"))


def test_conditions_between_random_sides():
    a, b, c = digits(3)
    found = Lifted(A, equal(OPS["add"](a, b), c) | equal(a, 9)).log_prob(torch.zeros(1, 3, 10), [True])
    assert found.exp().item() == pytest.approx(0.154)


def test_runs_on_another_device():
    lifted = Lifted(*number(digits(6)))
    assert lifted.log_prob_among(torch.zeros(2, 6, 10, device="meta"), [[5, 7], [900, 1]]).device.type == "meta"


def test_masked_classes_put_no_nan_into_the_gradient():
    for compiled in (True, False):
        logits = torch.zeros(2, 2, 10).masked_fill(torch.arange(10) > 1, -math.inf).requires_grad_()
        found = Lifted(A, OPS["add"](*digits(2)), compiled=compiled).log_prob(logits, [1, 5])
        found.sum().backward()
        assert found.exp().tolist() == [0.5, 0]
        assert logits.grad.isfinite().all()


def test_bad_input_is_named():
    algebra = Algebra()
    lifted = Lifted(algebra, algebra.define("div", [N, N], N, operator.floordiv)(*digits(2)))
    with pytest.raises(InputError, match=r"\[B, 2, 10\], not torch.float32 \[4, 2, 9\]"):
        lifted.log_prob(torch.zeros(4, 2, 9), [0] * 4)
    with pytest.raises(OperatorError, match=r"div\(0, 0\) raised ZeroDivisionError"):
        lifted.log_prob(torch.zeros(4, 2, 10), [0] * 4)


def test_a_fold_calls_its_operator_about_once_for_each_pair():
    algebra, calls = Algebra(), []
    step = algebra.define("step", [N, N], N, lambda a, b: calls.append(0) or a + b * b)
    lifted, ways = Lifted(algebra, functools.reduce(step, digits(40))), np.ones(10, object)
    for _ in range(39):
        ways = np.convolve(ways, np.isin(np.arange(82), np.arange(10) ** 2).astype(object))
    assert lifted.count([5, 1000, 3168]) == ways[[5, 1000, 3168]].tolist()
    assert len(calls) < 2 * 10 * len(ways)


def test_too_many_variables_are_refused_at_once():
    with pytest.raises(LimitError, match="1,000,000 random variables"):
        Lifted(A, sum_of(Var("ds", Seq(Digit, 10**6))))
