import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import Algebra, Choice, Examples, InputError, Sort, Task, Truth, Var, at_most, implies
from instantiations import miatt


def judged(targets, pairs=(), **options):
    """The summary for one item whose facts have these values."""
    facts = {n: [Var(f"v{n}_{k}", Truth) for k in range(len(own))] for n, own in enumerate(targets)}
    pins = {fact: [float(value)] for n, own in enumerate(targets) for fact, value in zip(facts[n], own, strict=True)}
    exclusive = [(facts[a][b], facts[c][d]) for a, b, c, d in pairs]
    return miatt.Rubric(Algebra(), facts, exclusive=exclusive, **options).evaluate(pins)


def literally(targets, trust, blend):
    s = [min(own) * weight for own, weight in zip(targets, trust, strict=True)]
    coverage = np.mean([np.mean([value != 0.5 for value in own]) for own in targets])
    return (blend * max(s) + (1 - blend) * (1 - math.prod(1 - value for value in s))) * coverage


def test_the_worked_example():
    report = judged([(1, 0.5), (0.5, 1, 1), (0, 1)], [(0, 0, 1, 1), (0, 0, 2, 0)])
    assert report.satisfaction.tolist() == [0.5, 0.5, 0]
    summary = report.summary()
    assert [summary[name] for name in ("score", "coverage", "conflict", "ternary")] == pytest.approx(
        [0.3385417, 13 / 18, 0.5, 0.5]
    )
    assert report.failures() == [(0, 2, "v2_0")]


def test_one_met_target_is_enough_but_an_undecided_one_costs():
    assert judged([[1], [0]]).score == 1 and judged([[1], [0.5]]).score == 0.5


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from([0, 0.5, 1]), min_size=1, max_size=3), min_size=2, max_size=4))
def test_scores_are_their_definitions(targets):
    report, s = judged(targets, blend=0.3, weights={0: 0.5}), {min(own) for own in targets}
    assert report.score[0] == pytest.approx(literally(targets, [0.5, 1, 1, 1][: len(targets)], 0.3))
    assert report.ternary[0] == (s.pop() if len(s) == 1 else 0.5)


def test_a_light_fact_cannot_sink_its_target():
    assert judged([(1, 0), (0,)], weights={Var("v0_1", Truth): 0.25}).satisfaction.tolist() == [0.75, 0]


def test_facts_about_a_hole_choose_it():
    N, algebra = Sort("N"), Algebra()
    f = algebra.hole("f", [N], N, Choice({"half": lambda n: n / 2, "double": lambda n: 2 * n}))
    x, low = Var("x", N), Var("low", N)
    rubric = miatt.Rubric(algebra, {"a": [at_most(low, f(x))], "b": implies(at_most(2, x), at_most(4, f(x)))})
    pins = {x: [1, 2, 3], low: [2, 3, 9]}
    assert rubric.evaluate(pins, f=lambda n: n).ternary.tolist() == [0.5, 0, 0]
    result = Task(rubric.algebra).fit(Examples(rubric.terms["score"], pins))
    assert result.chosen == {"f": "double"} and result.value == 1
    with pytest.raises(InputError, match="f is a hole"):
        rubric.evaluate(pins)


def test_class_labels_agree_with_the_definitions():
    rng = np.random.default_rng(0)
    table, predicted = rng.integers(-1, 3, (60, 5)), [[0, 1, 2, 7, None][n] for n in rng.integers(5, size=60)]
    with pytest.warns(UserWarning, match="the predictions 7 are none of the classes"):
        report = miatt.evaluate(predicted, miatt.Labels.of(table, missing=-1), weights={1: 2}, blend=0.2)
    for item, score in zip(report.items, report.score, strict=True):
        sources = np.flatnonzero(table[item] >= 0)
        facts = [[0.5 if predicted[item] is None else predicted[item] == table[item, n]] for n in sources]
        assert score == pytest.approx(literally(facts, np.where(sources == 1, 1, 0.5), 0.2))
    wrong = [(i, 3, "agrees") for i, p in enumerate(predicted) if p is not None and table[i, 3] not in (-1, p)]
    assert report.failures(3) == wrong
    assert next(row for row in report.table() if row["target"] == 3)["failed"] == len(wrong)


def test_predictions_that_cannot_be_meant_are_refused():
    labels = miatt.Labels(["a", "a", "b"], ["u", "v", "u"], ["1", "2", "1"])
    with pytest.raises(InputError, match="item 'b' has no prediction"):
        miatt.evaluate({"a": "1"}, labels)
    with pytest.raises(InputError, match="none of the classes"):
        miatt.evaluate({"a": "1.0", "b": "2.0"}, labels)
    with pytest.raises(InputError, match="'w' has a weight"):
        miatt.evaluate({"a": 1, "b": 2}, labels, weights={"w": 1})


def test_masks():
    def bar(length):
        return (np.arange(10) < length)[None]

    masks = {"wide": [bar(10), bar(0)], "fair": [bar(7), None], "$\\bad{": [bar(4) * 255, bar(0)]}
    report = miatt.evaluate_masks([bar(4) * 0.9, bar(0)], masks)
    assert report.facts.tolist() == [[0, 1], [1, 1], [0.5, 1], [1, 1], [1, 1]]
    assert report.ternary.tolist() == [0.5, 1] and report.failures() == [(0, "wide", "covers")]
    assert report.table()[0]["dice"] == pytest.approx((8 / 14 + 1) / 2) and "covers: 1" in str(report)
    report.plot().draw_without_rendering()
    miatt.plot_masks([bar(4), bar(0)], masks, 0).draw_without_rendering()
    with pytest.raises(InputError, match="item 1: the mask of 'wide' is 10x1, but the prediction is 3x2"):
        miatt.evaluate_masks([bar(1), np.zeros((2, 3))], masks)
    with pytest.raises(InputError, match="one class at a time"):
        miatt.Masks({"a": [np.arange(3)]})


@pytest.mark.parametrize("form", [float, int, str, "labels", "masks"])
def test_assessment_vector(form):
    targets = np.array([[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]])
    special = {"labels": miatt.Labels.of(targets.T), "masks": miatt.Masks(dict(enumerate(targets[:, None])))}
    found = miatt.assess(special.get(form) or targets.astype(form), alpha=1, gamma=0.5)
    assert list(found.partial_representation.values()) == [1, 0.75, 0.75]
    assert (found.redundancy, found.relative_redundancy, found.quality) == pytest.approx((0.8, 0.8, 2.5 / 3 - 0.4))


def test_redundancy_is_greatest_for_equal_targets():
    found = miatt.assess([[0.2, np.nan]] + [[0.2, 0.9]] * 4)
    assert (found.redundancy, found.relative_redundancy, found.coverage) == (16 / 9, 1, 1)


def test_targets_are_generated_by_any_kind_of_model():
    class Estimator:
        def predict(self, inputs):
            return inputs + 1

    module, inputs = torch.nn.Dropout(0.9), np.ones((3, 2))
    targets = miatt.generate({"f": np.negative, "e": Estimator(), "m": module}, inputs)
    assert {name: own.mean() for name, own in targets.items()} == {"f": -1, "e": 2, "m": 1} and module.training
    with pytest.raises(InputError, match="the model 1 gave the shape"):
        miatt.generate([np.negative, np.sum], inputs)


def test_items_may_have_any_number_of_targets():
    rng, sizes = np.random.default_rng(0), np.arange(1, 71)
    item, source = np.arange(70).repeat(sizes), np.concatenate([np.arange(size) for size in sizes])
    label, trust = rng.random(len(item)) < 0.1, np.append(rng.random(69), 1)
    order = rng.permutation(len(item))
    labels = miatt.Labels(item[order], source[order], label[order])
    report = miatt.evaluate([True] * 70, labels, weights=dict(enumerate(trust)), blend=0.3)
    given = [label[item == n] * 1.0 for n in report.items]
    assert report.score == pytest.approx([literally(own[:, None], trust[: len(own)], 0.3) for own in given])
    assert report.ternary.tolist() == [(own.min() + own.max()) / 2 for own in given]


def test_a_table_of_labels_is_assessed_as_one():
    table = {"item": [0, 0, 1, 1], "worker": list("abab"), "label": [1, 1, 0, 1]}
    assert miatt.assess(table).partial_representation == {"a": 0.5, "b": 0.5}


def test_scores_are_no_predictions():
    with pytest.raises(InputError, match="one class, not a list"):
        miatt.evaluate([[0.1, 0.9], [0.9, 0.1]], {"a": [0, 1], "b": [0, 1]})
