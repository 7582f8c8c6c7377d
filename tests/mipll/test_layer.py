import functools
import itertools
import math
import operator

import numpy as np
import pytest
import torch

from algebra import InputError
from instantiations.mipll import bag_log_prob

FOLDS = {"sum": operator.add, "product": operator.mul, "xor": operator.xor, "max": max, "min": min}
OWN = [operator.sub, np.add, lambda a, b: (a + 2 * b) % 10, lambda a, b: a / 2 + b]
CASES = [(name, functools.partial(functools.reduce, function)) for name, function in FOLDS.items()]
CASES += [(function, functools.partial(functools.reduce, function)) for function in OWN]
CASES += [(lambda *labels: sorted(labels)[len(labels) // 2], lambda labels: sorted(labels)[len(labels) // 2])]


@pytest.mark.parametrize(("sigma", "of_bag"), CASES)
@pytest.mark.parametrize("size", [1, 2, 5])
def test_equals_enumeration(sigma, of_bag, size):
    logits = torch.randn(2, size, 3, generator=torch.Generator().manual_seed(size), requires_grad=True)
    tuples = list(itertools.product(range(3), repeat=size))
    joint = logits.log_softmax(-1)[:, range(size), torch.tensor(tuples)].sum(-1)
    results = torch.tensor([of_bag(labels) for labels in tuples])
    candidates = torch.stack([results[[0, -1, 0]], results[[1, 2, -2]]])
    for s in (candidates, candidates[:, 0], candidates.tolist()):
        fits = (results[:, None] == torch.as_tensor(s).view(2, 1, -1)).any(-1)
        expected, found = joint.masked_fill(~fits, -math.inf).logsumexp(1), bag_log_prob(logits, s, sigma)
        assert torch.allclose(found, expected, atol=1e-5)
        gradients = [torch.autograd.grad(value.sum(), logits, retain_graph=True)[0] for value in (found, expected)]
        assert torch.allclose(*gradients, atol=1e-5)


def test_a_worked_example():
    logits = torch.tensor([[[0.5, 0.3, 0.2], [0.1, 0.6, 0.3]]]).log()
    assert bag_log_prob(logits, [2], "sum").exp().item() == pytest.approx(0.35)


def test_an_impossible_label_leaves_the_other_gradients_alone():
    logits = torch.zeros(2, 2, 10, requires_grad=True)
    found = bag_log_prob(logits, torch.tensor([11, 12]), "product")
    found.square().sum().backward()
    assert found.tolist() == pytest.approx([-math.inf, math.log(0.04)])
    assert not logits.grad[0].any()
    assert logits.grad[1].isfinite().all()


def test_bad_input_is_named():
    with pytest.raises(InputError, match="unknown operator 'plus'"):
        bag_log_prob(torch.zeros(1, 2, 3), [1], "plus")
    with pytest.raises(InputError, match=r"not \[2, 3\]"):
        bag_log_prob(torch.zeros(2, 3), [1, 1], "sum")
    with pytest.raises(InputError, match="2 rows"):
        bag_log_prob(torch.zeros(2, 2, 3), [1], "sum")
    with pytest.raises(InputError, match="neither two labels nor the 4"):
        bag_log_prob(torch.zeros(1, 4, 3), [1], lambda a, b, c: a)
