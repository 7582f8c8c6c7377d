"""Unlabelled examples of a true constraint do no harm beside a few labels, and still teach where there are none."""

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var, equal, exactly_one

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Kind = Sort("Point"), Sort("Kind", range(4))
x, y, kind = Var("x", Point), Var("y", Point), Var("kind", Kind)
flag = Var("flag", Bool)
QUICK = {"epochs": 3, "learning_rate": 0.1, "starts": 1}
FEW = np.arange(8) % 4


def points(kinds):
    return np.eye(4)[kinds] + np.random.default_rng(len(kinds)).normal(0, 0.15, (len(kinds), 4))


def reader(sort):
    torch.manual_seed(0)
    algebra = Algebra()
    return Task(algebra), algebra.hole("read", [Point], sort, Neural(nn.Linear(4, 4), rescale=False))


def test_exactly_one_does_not_collapse_onto_one_class():
    (task, read), flags, many = reader(Seq(Bool, 4)), Var("flags", Seq(Bool, 4)), np.arange(2000) % 4
    labelled = Examples(equal(read(x), flags), {x: points(FEW), flags: np.eye(4, dtype=bool)[FEW]})
    examples = [labelled, Examples(exactly_one(read(x)), {x: points(many)})]

    def accuracy(**options):
        result = task.fit(examples, **QUICK, **options)
        return (result.predict(read(x), {x: points(many)}, given=exactly_one(read(x))).argmax(1) == many).mean()

    assert accuracy() > 0.97 > accuracy(weights=[1, 1])


@pytest.mark.parametrize(("shift", "can_collapse"), [(0, True), (1, False)])
def test_a_constraint_that_favours_no_label_is_held_back_only_if_a_constant_meets_it(shift, can_collapse):
    (task, read), many = reader(Kind), np.arange(2000) % 4
    pairs = Examples(equal((read(x) + shift) % 4, read(y)), {x: points(many), y: points((many + shift) % 4) + 0.01})
    result = task.fit([Examples(equal(read(x), kind), {x: points(FEW), kind: FEW}), pairs], **QUICK)
    assert ("constraint_examples" in result.notes) == can_collapse
    assert (result.predict(read(x), {x: points(many)}) == many).mean() > 0.97


LEANING = {
    "a constant meets it": lambda read: read(x) + read(y) < 3,
    "no constant meets it": lambda read: equal(read(x) + read(y), 1),
    "it has a column that is always true": lambda read: equal(read(x) + read(y) < 3, flag),
    "it is about one instance": lambda read: read(x) > 1,
}


@pytest.mark.parametrize("form", LEANING)
def test_a_constraint_does_not_favour_the_labels_that_meet_it_easily(form):
    (task, read), blank = reader(Kind), np.zeros((640, 4))  # only the biases can learn, so they show each label's share
    term, columns = LEANING[form](read), {x: blank, y: blank + 1e-6, flag: [True] * 640}
    unlabelled = Examples(term, {variable: columns[variable] for variable in term.variables})
    result = task.fit([Examples(equal(read(x), kind), {x: blank[:8], kind: FEW}), unlabelled], **QUICK | {"epochs": 10})
    assert result.algebra["read"].probabilities(blank[0]) == pytest.approx([0.25] * 4, abs=0.005)


def test_labels_that_are_written_into_the_terms_are_no_constraint():
    (task, read), ones = reader(Kind), points(np.ones(64, int))
    labelled = Examples(equal(read(x), kind), {x: points(FEW), kind: FEW})
    sums = [Examples(equal(read(x) + read(y), n + 1), {x: points(np.full(64, n)), y: ones + 0.01}) for n in (0, 2)]
    for others in (sums, [Examples(equal(read(x), 1), {x: ones})]):
        assert "constraint_examples" not in task.fit([labelled, *others], epochs=1).notes


def test_a_constraint_alone_trains():
    task, read = reader(Seq(Bool, 4))
    result = task.fit(Examples(exactly_one(read(x)), {x: points(np.arange(640) % 4)}), **QUICK | {"epochs": 15})
    assert result.value > 0.97 and "constraint_examples" not in result.notes
