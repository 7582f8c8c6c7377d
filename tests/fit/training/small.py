"""Small tasks for the tests of training."""

import numpy as np
import torch
from torch import nn

from algebra import Algebra, Examples, Neural, Sort, Task, Var, equal

Point, Number = Sort("Point"), Sort("Number")
Digit = Sort("Digit", range(4), within=Number)
x, y, s, label = Var("x", Point), Var("y", Point), Var("s", Number), Var("label", Digit)
_rng = np.random.default_rng(0)
CLASSES = _rng.integers(4, size=(2, 192))
POINTS = (np.eye(4)[CLASSES] + 0.05 * _rng.normal(size=(2, 192, 4))).astype(np.float32)
QUICK = {"epochs": 15, "learning_rate": 0.1}
STILL = {"epochs": 1, "learning_rate": 1e-12}


def perceptron(*last, inputs=4, outputs=4):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(inputs, 16), nn.ReLU(), nn.Linear(16, outputs), *last)


def labelled(module, points=POINTS[0], labels=CLASSES[0]):
    """A task, and examples that label each point."""
    algebra = Algebra()
    digit = algebra.hole("digit", [Point], Digit, Neural(module))
    return Task(algebra), Examples(equal(digit(x), label), {x: points, label: labels})


def paired(function, module=None, family=None, rows=slice(None)):
    """A task, and examples that give a function of two points' classes. With a family, that function is a hole."""
    algebra = Algebra()
    digit = algebra.hole("digit", [Point], Digit, Neural(module or perceptron()))
    op = (algebra.hole if family else algebra.define)("op", [Digit, Digit], Number, family or function)
    results = [function(a, b) for a, b in CLASSES.T.tolist()]
    return Task(algebra), Examples(equal(op(digit(x), digit(y)), s), {x: POINTS[0], y: POINTS[1], s: results}).select(
        rows
    )


def reader(reading=range(4)):
    """A module that already reads class c as `reading[c]`."""
    module = nn.Linear(4, 4)
    module.weight.data, module.bias.data = 12 * torch.eye(4)[:, list(reading)].clone(), torch.zeros(4)
    return module


def read(result):
    return result.algebra["digit"](np.eye(4)).tolist()


def same_weights(first, second):
    one, other = (result.algebra["digit"].module.state_dict() for result in (first, second))
    return all(torch.equal(one[name], other[name]) for name in one)
