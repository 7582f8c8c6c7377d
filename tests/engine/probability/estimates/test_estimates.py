"""Each estimator against the exact plan, on terms that have both."""

import itertools
import zlib

import numpy as np
import pytest
import torch

from algebra import (
    Algebra,
    Bool,
    DoubtWarning,
    Lifted,
    LimitError,
    Seq,
    Sort,
    Unsatisfiable,
    Var,
    all_different,
    all_of,
    any_of,
    count,
    equal,
    exactly_one,
    sum_of,
)
from algebra.engine.probability.estimates import search

Digit, Number = Sort("Digit", range(4)), Sort("Number")
ds, bits = Var("ds", Seq(Digit, 6)), Var("bits", Seq(Bool, 6))
A = Algebra()
order = A.define("order", [Seq(Digit)], Seq(Number), lambda v: sorted(range(len(v)), key=v.__getitem__))
word = A.define("word", [Seq(Digit)], Sort("Word"), lambda v: "".join("ab"[d % 2] for d in v if d))
CHAIN = all_different(ds[[0, 1, 2]]) & all_different(ds[[2, 3, 4]]) & (ds[4] < ds[5])
RING = CHAIN & (ds[5] + ds[0] > 2)
CASES = {
    "sum": (sum_of(ds), [9, 2, 17]),
    "ring": (RING, [True, False, True]),
    "clause": (any_of(equal(ds[i], ds[i + 1]) for i in range(5)), [True, False, False]),
    "list": (order(ds), [[0, 1, 2, 3, 4, 5], [5, 0, 2, 1, 3, 4], [1, 0, 3, 2, 4, 5]]),
    "text": (word(ds), ["abab", "b", "bbbaab"]),
}


def logits_of(scale=1.0, shape=(3, 6, 4)):
    return scale * torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def both(term, method):
    return Lifted(A, term, method=method), Lifted(A, term, method="exact")


def sudoku(side):
    cells, box = Var("cells", Seq(Sort("Cell", range(side)), side * side)), int(side**0.5)
    grid = np.arange(side * side).reshape(side, side)
    groups = [*grid, *grid.T, *grid.reshape(box, box, box, box).swapaxes(1, 2).reshape(side, side)]
    return all_of(all_different(cells[group]) for group in groups), np.array(groups)


def needle(length):
    """One assignment in 4**length, behind a checksum that shows no structure."""
    algebra, secret = Algebra(), zlib.crc32(bytes([1, 2] * (length // 2)))
    found = algebra.define("found", [Seq(Digit)], Bool, lambda v: zlib.crc32(bytes(v)) == secret)
    return Lifted(algebra, found(Var("ds", Seq(Digit, length))))


@pytest.mark.parametrize("name", CASES)
def test_sampling_is_within_its_standard_error(name):
    (term, observed), logits = CASES[name], logits_of()
    estimate, exact = both(term, "sampling")
    kind, error = estimate.uncertainty(logits, observed)
    found, truth = (layer.log_prob(logits, observed).exp().numpy() for layer in (estimate, exact))
    assert (kind, estimate.exact, estimate.method) == ("standard error", False, "sampling")
    assert (abs(found - truth) <= 4 * error).all() and (error < 0.2 * truth).all()
    assert (estimate.marginals(logits, observed) - exact.marginals(logits, observed)).abs().max() < 0.15


@pytest.mark.parametrize("method", ["parts", "pruning"])
@pytest.mark.parametrize("scale", [0.3, 3.0])
def test_bounds_hold(method, scale):
    estimate, exact = both(sudoku(4)[0], method)
    logits, observed = logits_of(scale, (3, 16, 4)), [True, False, True]
    logits[2] += 8 * torch.eye(4)[[0, 1, 2, 3, 2, 3, 0, 1, 1, 0, 3, 2, 3, 2, 1, 0]]
    kind, bound = estimate.uncertainty(logits, observed)
    found, truth = (layer.log_prob(logits, observed).exp().numpy() for layer in (estimate, exact))
    assert kind == "bound" and (abs(found - truth) <= bound + 1e-12).all() and (found > 0).all()


def test_parts_are_exact_on_a_tree_and_near_on_a_ring():
    logits, observed = logits_of(), [True, False, True]
    for term, tolerance in ((CHAIN, 1e-3), (RING, 0.05)):
        estimate, exact = both(term, "parts")
        for question in (Lifted.log_prob, Lifted.marginals):
            assert (question(estimate, logits, observed) - question(exact, logits, observed)).abs().max() < tolerance


def test_separate_parts_have_the_exact_gradient_for_either_label():
    logits, observed = logits_of().requires_grad_(), [True, False, False]
    layers = both(all_different(ds[:3]) & all_different(ds[3:]), "parts")
    found, truth = (torch.autograd.grad(layer.log_prob(logits, observed).sum(), logits)[0] for layer in layers)
    assert torch.allclose(found, truth)


@pytest.mark.parametrize("method", ["sampling", "pruning"])
@pytest.mark.parametrize("name", ["sum", "ring", "list"])
def test_gradients_point_as_the_exact_ones_do(method, name):
    torch.manual_seed(0)
    term, observed = CASES[name]
    logits = logits_of().repeat(30, 1, 1).requires_grad_()
    found, truth = (
        torch.autograd.grad(layer.log_prob(logits, observed * 30).sum(), logits)[0].view(30, -1).mean(0)
        for layer in both(term, method)
    )
    assert torch.cosine_similarity(found, truth, 0) > 0.5  # with few hits, near misses count too


@pytest.mark.parametrize("method", ["parts", "sampling", "pruning"])
def test_samples_meet_the_condition_and_follow_the_posterior(method):
    estimate, exact = both(RING, method)
    logits, observed = logits_of(), [True, False, True]
    drawn = torch.nn.functional.one_hot(estimate.sample(logits, observed, 400, seed=1), 4).double()
    assert (exact.log_prob(drawn.flatten(0, 1).log(), observed * 400) == 0).all()
    assert (drawn.mean(0) - exact.marginals(logits, observed)).abs().max() < 0.12


@pytest.mark.parametrize(
    ("term", "observed"),
    [
        *CASES.values(),
        (exactly_one(bits[:4]) & equal(count(bits), 3) & (~bits[0] | bits[5]), [True, False, True]),
        (sudoku(4)[0], [True, True, False]),
    ],
)
def test_the_best_assignments_are_the_exact_ones(term, observed, monkeypatch):
    if term.sort == Bool or term is CASES["sum"][0]:  # these have a linear form, so let the program find them
        monkeypatch.setattr(search, "_LISTED", (1, 2))
        observed = [True] * 3 if term.sort == Bool else observed
    estimate, exact = both(term, "sampling")
    (variable,) = term.variables
    logits = logits_of(shape=(3, variable.sort.length, len(variable.sort.element.carrier)))
    found, truth = estimate.readings(logits, observed, k=3), exact.readings(logits, observed, k=3)
    assert found.proved.all() and (found.positions == truth.positions).all()
    assert np.allclose(found.log_probs, truth.log_probs)


def test_a_whole_distribution_and_the_gradient_of_its_mean():
    torch.manual_seed(0)
    means = []
    for layer in both(sum_of(ds), "sampling"):
        logits = logits_of().requires_grad_()
        values, log_probs = layer.distribution(logits.repeat(100, 1, 1))
        mean = (log_probs.exp() @ torch.tensor(values).double()).mean()
        means.append((mean.item(), torch.autograd.grad(mean, logits)[0]))
    assert means[0][0] == pytest.approx(means[1][0], rel=0.01)
    assert torch.allclose(means[0][1], means[1][1], atol=0.03)


def test_a_full_sudoku_is_estimated_by_parts_and_solved_with_a_proof():
    term, groups = sudoku(9)
    layer, logits = Lifted(A, term), logits_of(shape=(1, 81, 9))
    assert (layer.exact, layer.method) == (False, "parts") and "27 × an exact part" in repr(layer)
    # There are 6.67e21 boards (Felgenhauer and Jarvis, 2005).
    assert abs(layer.log_prob(0 * logits).exp().item() - 6.67e21 / 9**81) < layer.uncertainty(0 * logits).amount < 1e-27
    logits[0, :45] += 9 * torch.eye(9)[[(3 * row + row // 3 + column) % 9 for row in range(5) for column in range(9)]]
    found = layer.readings(logits)
    assert found.proved.all() and (np.sort(found.positions[0, 0][groups]) == np.arange(9)).all()
    logits[0, :2, 1:] = -torch.inf
    with pytest.raises(Unsatisfiable):
        layer.most_probable(logits)


def test_finding_nothing_proves_nothing():
    layer, logits = needle(16), torch.zeros(1, 16, 4, requires_grad=True)
    assert layer.method == "sampling" and "found has no small state" in repr(layer)
    assert layer.log_prob(logits).isfinite().all() and layer.log_prob(logits.detach()).isfinite().all()
    with pytest.raises(LimitError, match="though there may be one"):
        layer.most_probable(logits)
    with pytest.raises(LimitError):
        Lifted(layer.algebra, layer.term, method="exact").log_prob(logits)


def test_an_assignment_that_is_not_proved_best_is_valid_and_says_so():
    algebra = Algebra()
    total = algebra.define("total", [Seq(Digit)], Number, sum)
    layer = Lifted(algebra, total(Var("ds", Seq(Digit, 20))), method="sampling")
    with pytest.warns(DoubtWarning, match="not proved"):
        assert layer.most_probable(logits_of(shape=(1, 20, 4)), [52]).sum() == 52


def test_each_tuple_is_called_once():
    calls = []

    class Counting:
        def __call__(self, values):
            calls.append(tuple(values))
            return sum(values)

    algebra = Algebra()
    layer = Lifted(algebra, algebra.define("f", [Seq(Digit)], Number, Counting())(ds[:3]), method="sampling")
    layer.log_prob(logits_of(), [1, 4, 9])
    assert sorted(calls) == list(itertools.product(range(4), repeat=3))


def by_loop(v):
    for group in ([0, 1, 2], [2, 3, 4]):
        if len({v[i] for i in group}) < 3:
            return False
    return v[4] < v[5]


@pytest.mark.parametrize(
    "check",
    [
        by_loop,
        lambda v: all(len(set(v[i : i + 3])) == 3 for i in (0, 2)) and v[4] + v[5] > 2,
        lambda v: any(v[i] + v[i + 1] == 3 for i in range(5)),
    ],
)
def test_a_python_function_of_many_checks_is_taken_apart(check):
    algebra, logits, observed = Algebra(), logits_of(), [True, False, True]
    term = algebra.define("check", [Seq(Digit)], Bool, check)(ds)
    estimate, exact = (Lifted(algebra, term, method=method) for method in ("parts", "exact"))
    assert torch.allclose(estimate.log_prob(logits, observed), exact.log_prob(logits, observed), atol=1e-3)
    assert torch.equal(estimate.most_probable(logits, observed), exact.most_probable(logits, observed))


def neighbours(v):
    return [[v[0] + v[1], 7], (max(v[1:4]), v[3] * v[4] - v[5])]


def test_a_python_function_that_gives_a_list_is_taken_apart():
    algebra, logits = Algebra(), logits_of()
    term = algebra.define("neighbours", [Seq(Digit)], Seq(Seq(Number, 2), 2), neighbours)(ds)
    observed = [neighbours(v) for v in ([1, 2, 3, 1, 2, 0], [0, 0, 1, 0, 3, 3], [3, 1, 2, 2, 2, 1])]
    estimate, exact = (Lifted(algebra, term, method=method) for method in ("parts", "exact"))
    for question in (Lifted.log_prob, Lifted.marginals, Lifted.most_probable):  # the parts form a tree
        assert torch.allclose(question(estimate, logits, observed), question(exact, logits, observed), atol=1e-3)
    assert estimate.log_prob(logits[:1], [[[3, 8], [3, 2]]]).item() == -np.inf


def test_the_hints_of_a_small_minefield_have_an_exact_plan():
    def hints(field):
        near = [range(max(n - reach[0], 0), min(n + reach[0] + 1, 5)) for n in range(5)]
        return [[sum(field[i][j] for i in rows for j in columns) for columns in near] for rows in near]

    algebra, field, reach = Algebra(), Var("field", Seq(Seq(Bool, 5), 5)), [1]
    layer = Lifted(algebra, algebra.define("hints", [field.sort], Seq(Seq(Number, 5), 5), hints)(field))
    # A lone mine can be told from any other, but a pair in rows 0 and 3 is like one in 1 and 4.
    fields = np.zeros((2, 5, 5), bool)
    fields[0, 0, 2] = fields[1, 0, 2] = fields[1, 3, 2] = True
    observed = [hints(mines) for mines in fields.tolist()]
    assert layer.exact and layer.count(observed) == [1, 2]
    reach[0] = 0
    assert layer.count([hints(fields[1].tolist())]) == [1]
