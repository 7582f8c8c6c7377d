"""The layer in a training loop: on an accelerator, under autocast, and under `torch.func`."""

import pickle

import pytest
import torch

from algebra import Algebra, InputError, Lifted, Seq, Sort, Var, sum_of
from algebra.engine.probability import plan
from tests.engine.probability.test_distributions import A, Digit, digits, number
from tests.pretend_device import CountingDevice

TERM = sum_of(Var("ds", Seq(Digit, 3)))
SUMS = torch.tensor([3, 20, 99, 14])


@pytest.fixture
def logits():
    return torch.randn(4, 3, 10, generator=torch.Generator().manual_seed(0))


def gradient_of(layer, logits, sums):
    logits = logits.detach().requires_grad_()
    return torch.autograd.grad(layer.log_prob(logits, sums).sum(), logits)[0]


def test_a_long_addition_on_an_accelerator_takes_few_operations_and_one_read():
    layer, sums = Lifted(*number(digits(200))), [10**100 // 7] * 64
    logits = torch.randn(64, 200, 10)
    with CountingDevice("mps") as device:  # it has no float64
        found = gradient_of(layer, logits.to("mps"), sums)
        assert device.operations < 30 and device.reads == 1
        found = found.cpu()
    assert torch.equal(found, gradient_of(layer, logits, sums))


def test_much_work_stays_on_the_accelerator(logits, monkeypatch):
    monkeypatch.setattr(plan, "_LAYER_COST", 0)
    layer = Lifted(A, TERM)
    with CountingDevice("mps") as device:
        found = gradient_of(layer, logits.to("mps"), SUMS)
        assert device.reads == 0
        found = found.cpu()
    assert torch.allclose(found, gradient_of(layer, logits, SUMS), atol=1e-5)


@pytest.mark.parametrize("compiled", [True, False])
def test_autocast(compiled, logits):
    layer, linear = Lifted(A, TERM, compiled=compiled), torch.nn.Linear(10, 10)
    with torch.autocast("cpu", torch.bfloat16):
        narrow = linear(logits)
        found = layer.log_prob(narrow, SUMS)
    assert narrow.dtype == torch.bfloat16 and found.dtype == torch.float32
    assert torch.allclose(found, layer.log_prob(narrow.float(), SUMS))
    found.sum().backward()
    assert linear.weight.grad.isfinite().all() and linear.weight.grad.any()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("form", [torch.Tensor.clone, torch.Tensor.tolist])
def test_function_transforms(compiled, form, logits):
    layer, sums = Lifted(A, TERM, compiled=compiled), form(SUMS)
    expected, func = gradient_of(Lifted(A, TERM), logits, SUMS), torch.func
    assert torch.allclose(func.grad(lambda x: layer.log_prob(x, sums).sum())(logits), expected, atol=1e-6)
    ensemble = func.vmap(lambda x: layer.log_prob(x, sums))
    both = torch.stack([logits, 2 * logits])
    assert torch.allclose(ensemble(both)[1], layer.log_prob(2 * logits, sums))
    assert torch.allclose(func.grad(lambda x: ensemble(x).sum())(both)[0], expected, atol=1e-6)
    assert torch.allclose(func.jacrev(lambda x: layer.log_prob(x, sums))(logits).sum(0), expected, atol=1e-6)
    for_each = func.vmap(func.grad(lambda x, s: layer.log_prob(x[None], s[None])[0]))
    assert torch.allclose(for_each(logits, SUMS), expected, atol=1e-6)


def test_second_derivatives_are_right_or_refused(logits):
    logits = logits[:1].double().requires_grad_()
    assert torch.autograd.gradgradcheck(
        lambda x: Lifted(A, TERM, compiled=False).log_prob(x, [9]), logits, fast_mode=True
    )
    with pytest.raises(InputError, match="compiled=False"):
        torch.autograd.functional.hessian(lambda x: Lifted(A, TERM).log_prob(x, [9]).sum(), logits)


def test_an_empty_batch():
    logits = torch.zeros(0, 3, 10, requires_grad=True)
    assert gradient_of(Lifted(A, TERM), logits, []).shape == (0, 3, 10)
    assert Lifted(A, TERM).most_probable(logits, []).shape == (0, 3)


def test_a_used_layer_can_be_pickled(logits):
    layer = Lifted(Algebra(), TERM)
    expected = layer.log_prob(logits, SUMS)
    assert torch.equal(pickle.loads(pickle.dumps(layer)).log_prob(logits, SUMS), expected)


def test_labels_with_an_extra_axis_are_refused(logits):
    with pytest.raises(InputError, match=r"a column \[N\], not \[4, 1\]"):
        Lifted(A, TERM).log_prob(logits, SUMS[:, None])


def test_a_first_call_under_inference_mode_does_not_stop_later_training():
    dice = Sort("Face", range(4))
    layer, logits = Lifted(Algebra(), Var("a", dice) * Var("b", dice)), torch.zeros(1, 2, 4, requires_grad=True)
    with torch.inference_mode():
        layer.distribution(logits)
    (gradient,) = torch.autograd.grad(layer.distribution(logits)[1][0, -1], logits)
    assert gradient[0, 0].tolist() == pytest.approx([-0.25, -0.25, -0.25, 0.75])
