"""A classifier that has merged two classes, under labels that only compare."""

import operator

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Sort, Task, Var, equal

Point = Sort("Point")
x, y, less = Var("x", Point), Var("y", Point), Var("less", Bool)
POINTS = 3 * np.eye(6)
OPTIONS = {"epochs": 10, "learning_rate": 0.04, "starts": 6}


def problem(reading, classes=range(6), values=range(6), **family):
    """The module begins by reading class c as `reading[c]`."""
    torch.manual_seed(0)
    module, values = nn.Linear(6, 6), list(values)
    with torch.no_grad():
        module.weight.copy_(2.5 * torch.eye(6)[:, [values.index(own) for own in reading]])
    A, Size = Algebra(), Sort("Size", values)
    size, lt = A.hole("size", [Point], Size, Neural(module, **family)), A.define("lt", [Size, Size], Bool, operator.lt)
    a, b = np.random.default_rng(0).choice(list(classes), (2, 640))
    return Task(A), Examples(equal(lt(size(x), size(y)), less), {x: POINTS[a], y: POINTS[b], less: a < b})


def read(result):
    return result.algebra["size"](POINTS).tolist()


@pytest.mark.parametrize(
    ("reading", "values"), [([0, 2, 3, 4, 5, 5], range(6)), ([0, 0, 1, 2, 3, 4], [3, 0, 5, 1, 4, 2])]
)
def test_a_split_parts_the_classes_that_gradients_do_not(reading, values):
    task, examples = problem(reading, values=values, split=False)
    assert len(set(read(task.fit(examples, **OPTIONS)))) == 5
    task, examples = problem(reading, values=values)
    result = task.fit(examples, **OPTIONS)
    assert read(result) == list(range(6)) and result.value == 1


def test_a_class_that_is_absent_stays_so():
    task, examples = problem(range(6), classes=[0, 1, 3, 4, 5])
    assert np.delete(read(task.fit(examples, **OPTIONS)), 2).tolist() == [0, 1, 3, 4, 5]


def test_a_fit_that_is_resumed_in_a_trial_ends_as_an_unbroken_one(tmp_path):
    task, examples = problem([0, 2, 3, 4, 5, 5])
    epochs, options = iter(range(20)), {**OPTIONS, "batch_size": 128, "epochs": 20}

    def fail_in_the_trial(instance):
        if next(epochs) == 8:
            raise RuntimeError
        return {}

    with pytest.raises(RuntimeError):
        task.fit(examples, checkpoint=tmp_path / "fit", checkpoint_seconds=0, watch=fail_in_the_trial, **options)
    resumed = task.fit(examples, checkpoint=tmp_path / "fit", resume=True, **options)
    assert resumed.history == task.fit(examples, **options).history and read(resumed) == list(range(6))
