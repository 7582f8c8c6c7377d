import numpy as np
import pytest
import torch
from scipy import stats
from torch.nn import functional

from algebra import Examples, InputError
from instantiations.miatt import Loss, template


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def drawn(*shape, seed=0):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("kind", ["dice", "pixel_dice"])
@pytest.mark.parametrize(
    ("p", "targets", "a", "b"),
    [
        (0.6, (0.2, 0.8), 0.780000, 0.983607),
        (0.1, (0.4, 0.8), 0.358371, 0.324324),
        (0.3, (0.1, 0.9), 0.600000, 0.882353),
        (0.1, (0.15, 0.9), 0.571295, 0.367615),
    ],
)
def test_dice_vectors(kind, p, targets, a, b):
    for method, score in (("A", a), ("B", b), ("hybrid", 0.25 * a + 0.75 * b)):
        loss = Loss(kind, method, logits=False, blend=0.25)
        assert 1 - loss(tensor([p]), [targets]).item() == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize("method", ["A", "B", "hybrid"])
def test_weighted_cross_entropy_vector(method):
    loss = Loss("cross_entropy", method, logits=False)(tensor([0.7]), [[1, 0, 0.4]], [0.6, 0.3, 0.1])
    assert loss.item() == pytest.approx(0.6617021737, abs=1e-10)


@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("categorical", [False, True])
def test_cross_entropy_is_the_same_by_both_methods_with_gaps(categorical, smoothing):
    logits = (drawn(5, 3, 7) * 4).requires_grad_()
    targets = (drawn(5, 4, 7, seed=1) * 3).long() if categorical else drawn(5, 4, 3, 7, seed=1)
    targets[drawn(*targets.shape, seed=2) < 0.3] = -1
    targets[0, 1] = targets[1] = -1
    a, b = (Loss(method=m, categorical=categorical, smoothing=smoothing)(logits, targets, drawn(5, 4)) for m in "AB")
    torch.testing.assert_close(a, b)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (a, b)))


def test_thresholding_the_mean_breaks_that():
    p, targets = tensor([0.7]), tensor([[1, 0, 1]])
    assert abs(Loss(logits=False)(p, targets) - Loss(logits=False)(p, targets.mean(1, keepdim=True).round())) > 0.1


def test_cross_entropy_is_torch_s():
    logits, classes, soft = drawn(6, 4, 5), (drawn(6, 2, 5, seed=1) * 4).long(), drawn(6, 2, 4, 5).softmax(2)
    for targets in (classes, soft):
        each = [functional.cross_entropy(logits, targets[:, n], label_smoothing=0.1) for n in range(2)]
        torch.testing.assert_close(Loss(categorical=True, smoothing=0.1)(logits, targets), sum(each) / 2)
    each = [functional.binary_cross_entropy_with_logits(logits, soft[:, n]) for n in range(2)]
    torch.testing.assert_close(Loss()(logits, [soft[:, 0], soft[:, 1]]), sum(each) / 2)


def test_dice_is_summed_over_the_labelled_part_of_a_mask():
    p, t = drawn(1, 9), drawn(1, 1, 9, seed=1).round()
    t[0, 0, 6:] = torch.nan
    own, other = p[0, :6], t[0, 0, :6]
    torch.testing.assert_close(Loss("dice", logits=False)(p, t), 1 - 2 * own @ other / (own @ own + other @ other))


def test_categorical_dice_is_the_mean_over_the_classes_of_the_target():
    p, t = drawn(2, 3, 8).softmax(1), torch.tensor([[[0, 1] * 4], [[1, 1, 0, 0] * 2]])
    each = [Loss("dice", logits=False)(p[:, k], t == k) for k in range(2)]
    torch.testing.assert_close(Loss("dice", logits=False, categorical=True)(p, t), sum(each) / 2)


def test_only_the_summed_dice_has_a_gradient_on_the_background():
    p = tensor([[0.5, 0.5]]).requires_grad_()
    slopes = {k: torch.autograd.grad(Loss(k, logits=False)(p, [[[1, 0]]]), p)[0] for k in ("dice", "pixel_dice")}
    assert abs(slopes["pixel_dice"][0, 1]) < 1e-8 and slopes["dice"][0, 1] > 0.1


@pytest.mark.parametrize("present", range(1, 9))
def test_robust_means_skip_missing_targets(present):
    p, targets = drawn(1, 4), drawn(1, 9, 4, seed=present)
    kept = np.sort(np.random.default_rng(present).permutation(9)[:present])
    each = np.array([Loss("dice")(p, targets[:, [n]]).item() for n in kept])
    targets[0, np.setdiff1d(range(9), kept)] = torch.nan
    assert Loss("dice", aggregate="trimmed", trim=0.25)(p, targets).item() == pytest.approx(stats.trim_mean(each, 0.25))
    median = np.median([each[group::3].mean() for group in range(min(3, present))])
    assert Loss("dice", aggregate="median_of_means")(p, targets).item() == pytest.approx(median)


@pytest.mark.parametrize("kind", ["cross_entropy", "dice", "pixel_dice"])
@pytest.mark.parametrize("aggregate", ["mean", "trimmed", "median_of_means"])
def test_gradients_are_right_and_finite(kind, aggregate):
    loss, targets = Loss(kind, "hybrid", aggregate=aggregate), drawn(2, 5, 2, seed=1)
    targets[0] = targets[1, 2] = torch.nan
    assert torch.autograd.gradcheck(lambda logits: loss(logits, targets), drawn(2, 2).requires_grad_())
    extreme = torch.tensor([[-200.0, 200.0], [200, -200]], dtype=torch.float16, requires_grad=True)
    assert torch.autograd.grad(loss(extreme, targets.round()), extreme)[0].isfinite().all()


def test_the_engine_gives_the_plain_loss():
    loss, logits, targets, weights = (
        Loss("dice", "hybrid", reduction="none"),
        drawn(20, 6),
        drawn(20, 3, 6),
        drawn(20, 3),
    )
    task, term = loss.task(lambda row: row)
    pins = {template.x: logits.numpy(), template.t: targets.numpy(), template.w: weights.numpy()}
    assert task.evaluate(Examples(term, pins)).values == pytest.approx(loss(logits, targets, weights).numpy(), abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Loss("dice", "C"), "method is one of A, B, hybrid"),
        (lambda: Loss("dice", "B", aggregate="trimmed"), "Method B has one loss"),
        (lambda: Loss(blend=2), "blend is a number from 0 to 1"),
        (lambda: Loss()(drawn(2, 3), torch.zeros(2, 4)), "categorical=True"),
        (lambda: Loss()(drawn(2, 3), torch.full((2, 2, 3), 255)), r"row 0, target 0: 255 is not in \[0, 1\]"),
        (lambda: Loss(categorical=True)(drawn(2, 3), [[0, 1], [2, 3]]), "row 1, target 1: 3 is not a class"),
        (lambda: Loss()(drawn(2), drawn(2, 3), [1, 2]), "3 targets need as many weights"),
        (lambda: Loss()(drawn(2), drawn(2, 2), [1, -1]), "not negative"),
        (lambda: Loss(logits=False)(drawn(2) + 1, drawn(2, 2)), "must lie in"),
    ],
)
def test_faults_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
