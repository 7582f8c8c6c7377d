import functools
import itertools
import warnings

import numpy as np
import pytest
import torch
from scipy import optimize

from algebra import InputError, LimitError
from instantiations import mipll
from instantiations.mipll.operators import OPERATORS


def preimage(name, size, classes, candidates):
    tuples = itertools.product(range(classes), repeat=size)
    return [own for own in tuples if functools.reduce(OPERATORS[name], own) in candidates]


def exact_labels(name, size, counts):
    """The labels of all bags that can be drawn from a pool with these counts of the classes."""
    pool = np.repeat(range(len(counts)), counts).tolist()
    return [functools.reduce(OPERATORS[name], own) for own in itertools.product(pool, repeat=size)]


@pytest.mark.parametrize(("name", "size"), [("max", 2), ("sum", 2), ("product", 2), ("min", 3), ("xor", 3)])
def test_an_exact_histogram_gives_back_its_ratio(name, size):
    counts = np.array([9, 4, 2, 1])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = mipll.label_ratio(exact_labels(name, size, counts), name, 4, bag_size=size)
    assert found == pytest.approx(counts / 16, abs=1e-5)


def test_the_ratio_under_max_is_the_closed_form():
    s = np.random.default_rng(0).choice(10, (2000, 2), p=0.6 ** np.arange(10) / (0.6 ** np.arange(10)).sum()).max(1)
    wanted = np.diff(np.sqrt(np.bincount(s, minlength=11).cumsum() / len(s)), prepend=0)
    with torch.no_grad():
        assert mipll.label_ratio(s, "max", 11, bag_size=2) == pytest.approx(wanted, abs=1e-5)


def test_the_ratio_from_candidates_and_unequal_bags_is_the_likeliest():
    rng = np.random.default_rng(0)
    labels, lengths = rng.choice(3, (60, 3), p=[0.6, 0.3, 0.1]), rng.integers(1, 4, 60)
    s = np.column_stack([(labels * (np.arange(3) < lengths[:, None])).sum(axis=1), rng.integers(0, 7, 60)])
    images = [np.array(preimage("sum", size, 3, own)) for size, own in zip(lengths, s.tolist(), strict=True)]

    def shares(free):
        return np.exp([0, *free]) / np.exp([0, *free]).sum()

    best = optimize.minimize(lambda free: -sum(np.log(shares(free)[own].prod(1).sum()) for own in images), [0, 0])
    found = mipll.label_ratio(mipll.Bags(np.zeros((60, 3, 1)), s, lengths), "sum", 3)
    assert found == pytest.approx(shares(best.x), abs=1e-4)


def test_the_ratio_under_xor_is_not_identifiable():
    with pytest.warns(UserWarning, match="do not determine"):
        mipll.label_ratio(exact_labels("xor", 2, [9, 4, 2, 1]), "xor", 4, bag_size=2)


def test_carot_gives_the_known_vector():
    first = np.array([0.9, 0.7, 0.6, 0.55])
    found = mipll.carot(np.column_stack([first, 1 - first]), [0.5, 0.5], eta=1, tau=5)
    assert found[:, 0] == pytest.approx([0.8145, 0.5324, 0.4226, 0.3736], abs=1e-4)


@pytest.mark.parametrize(("eta", "tau"), [(1, 5), (0.5, 2), (2, 50), (1, 0)])
def test_carot_minimises_its_objective(eta, tau):
    given, ratio = np.random.default_rng(0).dirichlet(np.full(3, 2), 5), np.array([0.6, 0.3, 0.1])

    def rows(free):
        return torch.tensor(free).view(5, 3).softmax(dim=1).numpy()

    def objective(free):
        x = rows(free)
        return (x * (eta * np.log(x) - np.log(given))).sum() + tau * x.sum(0) @ np.log(x.sum(0) / (5 * ratio))

    best = optimize.minimize(objective, np.zeros(15))
    assert mipll.carot(given, ratio, eta=eta, tau=tau) == pytest.approx(rows(best.x), abs=1e-3)


def test_carot_takes_zeros():
    found = mipll.carot([[1, 0, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]], [1, 1, 0])
    assert found == pytest.approx(np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0]]), abs=1e-6)


@pytest.mark.parametrize(("name", "size"), [("max", 2), ("sum", 3), ("product", 3), ("xor", 2), ("sum", 1)])
def test_pseudolabels_solve_the_program_over_all_tuples(name, size):
    rng = np.random.default_rng(size)
    truth, given = rng.integers(0, 3, (8, size)), rng.dirichlet(np.ones(3), (8, size))
    s = [{functools.reduce(OPERATORS[name], own), row % 3} for row, own in enumerate(truth.tolist())]
    counts = np.bincount(truth.ravel(), minlength=3)
    owners, tuples = map(np.array, zip(*[(b, t) for b in range(8) for t in preimage(name, size, 3, s[b])], strict=True))
    costs, totals = -np.log(given)[owners[:, None], range(size), tuples].sum(1), np.eye(3)[tuples].sum(1).T
    limits = np.concatenate([counts, -counts]) + 0.02 * truth.size
    best = optimize.linprog(costs, np.vstack([totals, -totals]), limits, np.eye(8)[owners].T, np.ones(8))
    found = mipll.pseudolabels(given, s, name, counts, slack=0.02)
    assert -(found * np.log(given)).sum() == pytest.approx(best.fun)
    assert found.sum(axis=2) == pytest.approx(1)
    assert abs(found.sum(axis=(0, 1)) - counts).max() <= 0.02 * truth.size + 1e-6


def test_pseudolabels_come_as_near_as_the_bags_allow():
    found = mipll.pseudolabels([[[0.1, 0.9], [0.2, 0.8]]] * 2, [1, 1], "max", [1, 0])
    assert found == pytest.approx(np.array([[[0, 1], [1, 0]]] * 2), abs=1e-5)


def test_top_k_gives_the_known_values():
    logits = torch.tensor([[[0.5, 0.3, 0.2], [0.1, 0.6, 0.3]]]).log()
    assert mipll.top_k_log_prob(logits, [2], "sum", 3).exp().item() == pytest.approx(0.35)
    assert mipll.top_k_log_prob(logits, [2], "sum", 9, independent=True).exp().item() == pytest.approx(0.31694)
    assert mipll.top_k_log_prob(logits, [2], "sum", 1).exp().item() == pytest.approx(0.18)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("k", [1, 2, 5])
def test_top_k_agrees_with_brute_force(name, k):
    logits = torch.randn(4, 3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(k), requires_grad=True)
    s, q = [{0}, {1, 2}, {2, 99}, {1}], logits.softmax(dim=2).detach().numpy()
    worlds = np.array(list(itertools.product([False, True], repeat=9))).reshape(-1, 3, 3)
    for row, candidates in enumerate(s):
        best = sorted(preimage(name, 3, 3, candidates), key=lambda own: -q[row, range(3), own].prod())[:k]
        holds = np.any([worlds[:, range(3), own].all(axis=1) for own in best], axis=0)
        semantic = np.where(worlds[holds], q[row], 1 - q[row]).prod(axis=(1, 2)).sum()
        for independent, wanted in ((False, q[row, range(3), best].prod(axis=1).sum()), (True, semantic)):
            found = mipll.top_k_log_prob(logits, s, name, k, independent=independent)
            assert found[row].exp().item() == pytest.approx(wanted)
    for independent in (False, True):
        function = functools.partial(mipll.top_k_log_prob, s=s, operator=name, k=k, independent=independent)
        assert torch.autograd.gradcheck(function, logits, fast_mode=True)


def test_top_k_with_all_tuples_is_the_bag_likelihood():
    logits, s = 30 * torch.randn(3, 3, 4, generator=torch.Generator().manual_seed(0)), torch.tensor([[4, 0]] * 3)
    assert torch.allclose(mipll.top_k_log_prob(logits, s, "sum", 10**9), mipll.bag_log_prob(logits, s, "sum"))


@pytest.mark.parametrize("independent", [False, True])
def test_an_impossible_bag_has_no_gradient(independent):
    logits = torch.tensor([[[0, -torch.inf, 1.0]] * 2] * 3, requires_grad=True)
    found = mipll.top_k_log_prob(logits, [1, 99, 2], "sum", 3, independent=independent)
    found.sum().backward()
    assert found[:2].tolist() == [-np.inf] * 2 and found[2].isfinite()
    assert not logits.grad[:2].any() and logits.grad[2].isfinite().all()


def test_bad_input_is_named():
    even = np.full((2, 2, 2), 0.5)
    with pytest.raises(InputError, match=r"row 1: .*cannot produce any of \[19\]"):
        mipll.label_ratio([3, 19], "sum", bag_size=2)
    with pytest.raises(InputError, match="bag_size"):
        mipll.label_ratio([3], "sum")
    with pytest.raises(InputError, match=r"row 1: .*softmax"):
        mipll.carot([[0.5, 0.5], [2.0, -1.0]], [1, 1])
    with pytest.raises(InputError, match="each of 2 classes"):
        mipll.carot(even[0], [1, 1, 1])
    with pytest.raises(InputError, match=r"row 1: .*cannot produce"):
        mipll.pseudolabels(even, [1, 3], "sum", [1, 1])
    with pytest.raises(LimitError, match="at most 12"):
        mipll.top_k_log_prob(torch.zeros(1, 3, 10), [13], "sum", 20, independent=True)
