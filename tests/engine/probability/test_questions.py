"""Every question on `Lifted` is held to enumeration."""

import itertools
import math
import operator

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import (
    Algebra,
    Bool,
    InputError,
    Lifted,
    Seq,
    Sort,
    Unsatisfiable,
    Var,
    all_different,
    count,
    each,
    equal,
    reference,
    sum_of,
)
from tests.engine.probability.test_distributions import A, Digit, N, random_logits, terms

Three = Sort("Three", range(3))


def seeded(*shape):
    return torch.randn(*shape, dtype=torch.double, generator=torch.Generator().manual_seed(0))


def check_questions(layer, logits, observed, worlds):
    """`logits` has a tensor `[1, values]` for each variable, and `worlds` are the assignments that give `observed`."""
    p = [part[0].detach().softmax(0).numpy() for part in logits]
    weights = np.array([math.prod(row[place] for row, place in zip(p, world, strict=True)) for world in worlds])
    assert layer.log_prob(logits, [observed]).item() == pytest.approx(math.log(weights.sum()), abs=1e-9)
    assert layer.count([observed]) == [len(worlds)]
    samples = layer.sample(logits, [observed], 500, seed=0)[:, 0].numpy()
    assert set(map(tuple, samples.tolist())) <= set(worlds)
    for number, found in enumerate(layer.marginals(logits, [observed])):
        expected = np.bincount(np.array(worlds)[:, number], weights, len(p[number])) / weights.sum()
        assert found[0].numpy() == pytest.approx(expected)
        assert np.bincount(samples[:, number], minlength=len(expected)) / 500 == pytest.approx(expected, abs=0.12)
    best = [list(worlds[place]) for place in np.argsort(-weights)[:6]]
    assert layer.most_probable(logits, [observed], k=6)[0].tolist() == best + [[-1] * len(p)] * (6 - len(best))
    assert layer.most_probable(logits, [observed])[0].tolist() == best[0]


def worlds_by_value(algebra, term, variables):
    found = {}
    for world in itertools.product(*(range(len(v.sort.carrier)) for v in variables)):
        assignment = {v: v.sort.carrier[place] for v, place in zip(variables, world, strict=True)}
        found.setdefault(reference.evaluate(algebra, term, assignment), []).append(world)
    return found


@settings(max_examples=60)
@given(terms(), st.integers(0, 99), st.data())
def test_questions_equal_enumeration(term, seed, data):
    by_value = worlds_by_value(A, term, term.variables)
    observed = data.draw(st.sampled_from(list(by_value)))
    check_questions(Lifted(A, term), list(random_logits(term, seed, 1, 1).values()), observed, by_value[observed])


@pytest.mark.parametrize(
    "build",
    [
        lambda f, a, b, c: a + b,
        lambda f, a, b, c: equal(a, b),
        lambda f, a, b, c: a < b,
        lambda f, a, b, c: a >= b,
        lambda f, a, b, c: f(b, a),
        lambda f, a, b, c: f(a, b) + f(b, c),
    ],
)
def test_comparisons_between_many_values(build):
    algebra = Algebra()
    sign = algebra.define("sign", [N, N], N, lambda a, b: (a > b) - (a < b))
    carriers = [range(37), [3 * n % 41 + 4 for n in range(33)], [20, 50]]
    variables = [Var(name, Sort(name, values, within=N)) for name, values in zip("abc", carriers, strict=True)]
    term = build(sign, *variables)
    layer, logits = Lifted(algebra, term, variables), [seeded(3, len(v))[[n]] for n, v in enumerate(carriers)]
    by_value = worlds_by_value(algebra, term, variables)
    values, log_probs = layer.distribution(logits)
    assert set(values) == set(by_value)
    assert log_probs[0].tolist() == pytest.approx([layer.log_prob(logits, [value]).item() for value in values])
    for observed in list(by_value)[:: max(1, len(by_value) // 2)]:
        check_questions(layer, logits, observed, by_value[observed])


@pytest.mark.parametrize(
    ("function", "is_linear"),
    [
        (max, True),
        (lambda a, b: sorted([a, b])[0], True),
        (lambda a, b: a if a > b else -1, True),
        (lambda a, b: int(a > b), True),
        (lambda a, b: "less" if a < b else "same" if a == b else "more", True),
        (lambda a, b: max(a, b, 90), False),
        (lambda a, b: a + 1 > b, False),
        (lambda a, b: a > b if a else 7, False),
    ],
)
def test_functions_that_only_compare(function, is_linear):
    algebra, carriers = Algebra(), [range(150), [7 * n % 211 + 4 for n in range(140)]]
    variables = [Var(name, Sort(name, values, within=N)) for name, values in zip("ab", carriers, strict=True)]
    layer = Lifted(algebra, algebra.define("f", [N, N], Sort("Result"), function)(*variables), variables)
    logits, expected = [seeded(3, len(values))[[n]].double() for n, values in enumerate(carriers)], {}
    weights = torch.outer(*(side[0].softmax(0) for side in logits)).flatten().tolist()
    for pair, weight in zip(itertools.product(*carriers), weights, strict=True):
        expected[function(*pair)] = expected.get(function(*pair), 0) + weight
    values, log_probs = layer.distribution(logits)
    assert dict(zip(values, log_probs[0].exp().tolist(), strict=True)) == pytest.approx(expected)
    assert (layer.plan.products < 150 * 140 / 2) == is_linear


@pytest.mark.parametrize(("test", "share"), [(equal, 1e-5), (operator.lt, (1 - 1e-5) / 2)])
def test_comparisons_are_linear(test, share):
    Word = Sort("Word", [f"w{number}" for number in range(100_000)])
    layer = Lifted(Algebra(), test(Var("a", Word), Var("b", Word)))
    found = layer.log_prob(torch.zeros(2, 2, 100_000, dtype=torch.double), [True, False])
    assert found.exp().tolist() == pytest.approx([share, 1 - share])
    assert layer.plan.products < 20 * 100_000


def test_counts_are_exact_at_any_size():
    bits = Var("bits", Seq(Sort("Bit", [0, 1]), 300))
    assert Lifted(Algebra(), sum_of(bits)).count([150, 0, 301]) == [math.comb(300, 150), 1, 0]


def test_the_example_of_the_language():
    ds = Var("ds", Seq(Digit, 9))
    layer = Lifted(A, all_different(ds[[0, 1, 2]]) & equal(ds[0] + ds[1], ds[8]))
    logits, observed = seeded(4, 9, 10), torch.tensor([True, False, True, True])
    assert layer.exact and not layer.uncertainty(logits, observed).amount.any()
    assert layer.marginals(logits, observed).sum(-1).numpy() == pytest.approx(np.ones((4, 9)))
    best, samples = layer.most_probable(logits, observed, k=5), layer.sample(logits, observed, 100)
    assert best.shape == (4, 5, 9) and samples.shape == (100, 4, 9)
    for d in (best.permute(2, 1, 0), samples.permute(2, 0, 1)):
        assert (((d[0] != d[1]) & (d[0] != d[2]) & (d[1] != d[2]) & (d[0] + d[1] == d[8])) == observed).all()
    assert layer.count() == [50 * 8 * 10**5]
    assert torch.allclose(layer.log_prob(logits), layer.log_prob(logits, [True] * 4))


def test_ragged_rows_answer_as_each_would_alone():
    layer, lengths, sums = Lifted(A, sum_of(Var("ds", Seq(Three)))), [3, 0, 1, 3, 4], [4, 0, 2, 1, 5]
    padded = seeded(5, 4, 3).requires_grad_()
    rows = [row[:length] for row, length in zip(padded, lengths, strict=True)]
    alone = torch.cat([layer.log_prob(row[None], [total]) for row, total in zip(rows, sums, strict=True)])
    assert alone[1] == 0 and alone[2].item() == pytest.approx(rows[2].log_softmax(1)[0, 2].item())
    for found in (layer.log_prob(padded, sums, lengths=lengths), layer.log_prob(rows, sums)):
        assert torch.allclose(found, alone)
        assert torch.allclose(*(torch.autograd.grad(v.sum(), padded, retain_graph=True)[0] for v in (found, alone)))
    best = layer.most_probable(rows, sums)
    assert (best >= 0).sum(1).tolist() == lengths and best.clamp(min=0).sum(1).tolist() == sums
    assert (layer.sample(rows, sums, 3).clamp(min=0).sum(2) == torch.tensor(sums)).all()
    assert [len(row) for row in layer.marginals(rows, sums)] == lengths
    assert layer.count(sums, lengths=lengths) == [6, 1, 1, 3, 16]
    assert layer.log_prob([rows[1]], [1]).item() == -math.inf


def test_a_boolean_has_one_logit_or_two():
    layer, single = Lifted(A, count(Var("flags", Seq(Bool, 3)))), seeded(2, 3)
    double = torch.stack([0 * single, single], dim=2)
    assert torch.allclose(layer.log_prob(single, [1, 2]), layer.log_prob(double, [1, 2]))
    assert torch.allclose(layer.marginals(single, [1, 2]), layer.marginals(double, [1, 2])[..., 1])
    assert layer.log_prob(torch.tensor([[math.inf, -math.inf, 0]]), [1]).exp().item() == pytest.approx(0.5)


def test_nested_sequences_and_observed_sequences():
    grid = Var("grid", Seq(Seq(Three, 3), 20))
    layer, sums = Lifted(A, each(sum_of, grid)), torch.full((1, 20), 2)
    assert layer.count(sums) == layer.count(sums.tolist()) == [6**20]
    assert (layer.most_probable(seeded(1, 20, 3, 3), sums).sum(2) == 2).all()
    assert layer.most_probable(seeded(1, 60, 3), sums).shape == (1, 60)
    with pytest.raises(InputError, match="has 19 elements, not 20"):
        layer.count(sums[:, 1:])


def test_an_impossible_observation_has_no_answer():
    layer, logits = Lifted(A, sum_of(Var("ds", Seq(Three, 2)))), seeded(2, 2, 3)
    for question in (layer.marginals, layer.most_probable, layer.sample):
        with pytest.raises(Unsatisfiable, match="row 1"):
            question(logits, [1, 9])
    assert layer.readings(logits, [1, 9]).log_probs[1, 0] == -math.inf
    logits[0, 1, 1] = math.nan
    assert layer.log_prob(logits, [1, 1]).isnan().tolist() == [True, False]
    with pytest.raises(InputError, match="row 0: the logits hold NaN"):
        layer.most_probable(logits, [1, 1])


def test_marginals_in_a_far_tail():
    layer = Lifted(A, sum_of(Var("ds", Seq(Three, 4))))
    logits = torch.tensor([0, -1e4, -1e9]).expand(1, 4, 3)
    assert layer.marginals(logits, [1])[0, 0].tolist() == pytest.approx([0.75, 0.25, 0])


def test_a_plan_does_not_outlive_what_its_operator_closes_over():
    algebra, base = Algebra(), [10]
    shift = algebra.define("shift", [Three, Three], N, lambda high, low: base[0] * high + low)
    layer = Lifted(algebra, shift(Var("a", Three), Var("b", Three)))
    assert layer.count([11, 4]) == [1, 0] and layer.plan is layer.plan
    base[0] = 2
    assert layer.count([11, 4]) == [0, 2]


def test_a_number_written_with_pythons_arithmetic_is_added_by_carries():
    ds = Var("ds", Seq(Digit, 60))
    halves = [sum(10**place * digit for place, digit in enumerate(half)) for half in (ds[:30], ds[30:])]
    assert Lifted(A, halves[0] + halves[1]).count([10**29]) == [10**29 + 1]
