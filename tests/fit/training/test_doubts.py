"""What a gradient fit cannot settle is reported, and a sound fit reports nothing."""

import operator

import numpy as np
import pytest

from algebra import Algebra, DoubtWarning, Example, Examples, Neural, Seq, Task, Var, all_different, each, equal
from tests.fit.training.small import POINTS, QUICK, STILL, Digit, Point, labelled, paired, perceptron, reader, x

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")


def doubts(task, examples, anchors=()):
    """Of a module that stays as it was given."""
    digit = task.algebra.symbols["digit"]
    given = [examples, *(Example(equal(digit(x), c), pin={x: np.eye(4)[c]}) for c in anchors)]
    return {doubt.kind: doubt for doubt in task.fit(given, starts=1, **STILL).doubts}


@pytest.mark.parametrize("function", [operator.add, max, operator.lt])
def test_a_sound_fit_has_no_doubt(function):
    assert not doubts(*paired(function, reader()))


def test_nor_has_one_in_which_a_class_is_rightly_absent():
    task, examples = labelled(perceptron(), labels=POINTS[0].argmax(1) % 3)
    assert not task.fit(examples, **QUICK).doubts


@pytest.mark.parametrize(
    ("function", "needed"), [(lambda a, b: (a - b) % 4, 1), (lambda a, b: abs(a - b), 1), (operator.eq, 3)]
)
def test_a_relabelling_comes_with_the_fewest_labels_that_settle_it(function, needed):
    task, examples = paired(function, reader())
    remedy = doubts(task, examples)["relabelling"].remedy
    labels = [int(word) for word in remedy.split(": ")[1].removesuffix(" for digit").split(", ")]
    assert len(labels) == needed and not doubts(task, examples, labels * 2)
    assert "relabelling" in doubts(task, examples, labels[1:] * 2)


def test_a_relabelling_is_found_in_a_term_over_a_sequence():
    algebra, points = Algebra(), Var("points", Seq(Point, 4))
    digit = algebra.hole("digit", [Point], Digit, Neural(reader()))
    rows = np.eye(4)[np.random.default_rng(0).random((40, 4)).argsort(1)]
    assert (
        "0, 1, 2 for digit"
        in doubts(Task(algebra), Examples(all_different(each(digit, points)), {points: rows}))["relabelling"]
    )


def test_classes_that_few_examples_compare():
    assert "learned by heart" in doubts(*paired(operator.lt, reader(), rows=slice(40)))["few examples"]


def test_labels_that_are_never_predicted():
    module = reader()
    module.weight.data[2] += module.weight.data[3] * 2
    assert "never gives 3" in doubts(*paired(operator.lt, module))["unused labels"]
    module.bias.data[1] = 100
    assert "gives 1 for every instance" in doubts(*paired(operator.lt, module))["one class"]


def test_a_lone_anchor():
    assert list(doubts(*paired(lambda a, b: (a - b) % 4, reader()), anchors=[2])) == ["anchor"]


def test_training_that_is_cut_short():
    task, examples = labelled(perceptron())
    with pytest.warns(DoubtWarning, match="stopped after 1 of 1,002 steps"):
        task.fit(examples, seconds=0)
