import numpy as np
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var, each, equal, sum_of
from algebra.engine import ragged


def test_all_lengths_in_one_operation_give_what_each_gives_alone(monkeypatch):
    torch.manual_seed(0)
    A, Image, N, random = Algebra(), Sort("Image"), Sort("N"), np.random.default_rng(0)
    digit = A.hole("digit", [Image], Sort("Digit", range(3)), Neural(nn.Linear(4, 3)))
    flags = A.hole("flags", [Image], Seq(Bool, 2), Neural(nn.Linear(4, 2)))
    xs, x, s, m = Var("xs", Seq(Image)), Var("x", Image), Var("s", N), Var("m", N)
    term = equal((flags(x)[1] + sum_of(each(digit, xs)) + digit(x) + 2 * flags(xs[0])[0]) % m, s)
    pool = random.normal(size=(30, 4)).astype(np.float32)  # so few that some bags have an image twice
    bags = [pool[random.integers(30, size=length)] for length in random.integers(1, 5, 30)]
    examples = Examples(term, {xs: bags, x: pool, s: random.integers(2, size=30), m: random.integers(2, 5, 30)})
    loss, together, ties = Task(A).loss(examples), ragged.log_probs, []

    def gradients():
        value = loss(np.arange(30))
        return [value, *torch.autograd.grad(value, list(loss.parameters()))]

    def watched(batch, blocks):
        found = together(batch, blocks)
        ties.extend(found[2])
        return found

    gradients()
    monkeypatch.setattr(ragged, "log_probs", watched)
    found = gradients()
    assert len(ties) == 30 and 0 < sum(ties) < 20
    monkeypatch.setattr(ragged.Block, "of", lambda *args: None)
    assert all(torch.allclose(a, b, atol=1e-6) for a, b in zip(found, gradients(), strict=True))
