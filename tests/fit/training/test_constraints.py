"""Unlabelled examples of a true constraint do no harm beside a few labels, and still teach where there are none."""

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var, equal, exactly_one

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Kind = Sort("Point"), Sort("Kind", range(4))
x, y, kind = Var("x", Point), Var("y", Point), Var("kind", Kind)
QUICK = {"epochs": 3, "learning_rate": 0.1, "starts": 1}
FEW = np.arange(8) % 4


def points(kinds):
    return np.eye(4)[kinds] + np.random.default_rng(len(kinds)).normal(0, 0.15, (len(kinds), 4))


def reader(sort):
    torch.manual_seed(0)
    algebra = Algebra()
    return Task(algebra), algebra.hole("read", [Point], sort, Neural(nn.Linear(4, 4)))


def test_exactly_one_does_not_collapse_onto_one_class():
    (task, read), flags, many = reader(Seq(Bool, 4)), Var("flags", Seq(Bool, 4)), np.arange(2000) % 4
    labelled = Examples(equal(read(x), flags), {x: points(FEW), flags: np.eye(4, dtype=bool)[FEW]})
    examples = [labelled, Examples(exactly_one(read(x)), {x: points(many)})]

    def accuracy(**options):
        result = task.fit(examples, **QUICK, **options)
        return (result.predict(read(x), {x: points(many)}, given=exactly_one(read(x))).argmax(1) == many).mean()

    assert accuracy() > 0.97 > accuracy(weights=[1, 1])


@pytest.mark.parametrize(("shift", "can_collapse"), [(0, True), (1, False)])
def test_only_a_constraint_that_a_constant_meets_is_held_back(shift, can_collapse):
    (task, read), many = reader(Kind), np.arange(2000) % 4
    pairs = Examples(equal((read(x) + shift) % 4, read(y)), {x: points(many), y: points((many + shift) % 4) + 0.01})
    result = task.fit([Examples(equal(read(x), kind), {x: points(FEW), kind: FEW}), pairs], **QUICK)
    assert ("constraint_examples" in result.notes) == can_collapse
    assert (result.predict(read(x), {x: points(many)}) == many).mean() > 0.97


def test_a_constraint_does_not_favour_the_labels_that_meet_it_easily():
    (task, read), blank = reader(Kind), np.zeros((640, 4))  # only the biases can learn, so they show each label's share
    labelled, pairs = Examples(equal(read(x), kind), {x: blank[:8], kind: FEW}), {x: blank, y: blank + 1e-6}
    result = task.fit([labelled, Examples(read(x) + read(y) < 3, pairs)], **QUICK | {"epochs": 10})
    assert result.algebra["read"].probabilities(blank[0]) == pytest.approx([0.25] * 4, abs=0.005)


def test_a_constraint_alone_trains():
    task, read = reader(Seq(Bool, 4))
    result = task.fit(Examples(exactly_one(read(x)), {x: points(np.arange(640) % 4)}), **QUICK | {"epochs": 15})
    assert result.value > 0.97 and "constraint_examples" not in result.notes
