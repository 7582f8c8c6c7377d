"""Questions on a `Result` are held to enumeration over the labels of the raw instances."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

from algebra import (
    Algebra,
    Bool,
    DoubtWarning,
    Example,
    Examples,
    InputError,
    Lifted,
    LimitError,
    Neural,
    Seq,
    Sort,
    SortError,
    Task,
    Unsatisfiable,
    Var,
    all_different,
    among,
    count,
    each,
    equal,
    exists,
    implies,
    sum_of,
)
from algebra.engine import decisions

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")  # the fits are only a step long
Image, N = Sort("Image"), Sort("N")
Label = Sort("Label", [5, 1, 2], within=N)
xs, x, s = Var("xs", Seq(Image)), Var("x", Image), Var("s", N)
POOL = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)
PICKS, SUMS = [[0, 1, 2], [3, 4], [5, 6, 5], [7], [8, 9, 10]], [8, 7, 12, 2, 4]  # the third has one image twice
COLUMNS = {xs: [POOL[picks] for picks in PICKS], s: SUMS}
A = Algebra()
with torch.random.fork_rng():
    torch.manual_seed(0)
    label = A.hole("label", [Image], Label, Neural(nn.Linear(4, 3), rescale=False))
    tags = A.hole("tags", [Image], Seq(Bool, 3), Neural(nn.Linear(4, 3), rescale=False))
    weight = A.hole("weight", [Image], N, Neural(nn.Linear(4, 1), rescale=False))
labels = each(label, xs)
given = equal(sum_of(labels), s)


@pytest.fixture(scope="module")
def result():
    others = [Examples(term, {x: POOL}) for term in (tags(x)[0], weight(x))]
    return Task(A).fit([Examples(given, COLUMNS), *others], epochs=1)


def worlds(result, row, conditioned=True):
    """The labellings of one bag with their probabilities, best first."""
    images, found = sorted(set(PICKS[row])), []
    p = result.algebra["label"].probabilities(POOL).astype(float)
    for places in itertools.product(range(3), repeat=len(images)):
        values = [Label.carrier[places[images.index(image)]] for image in PICKS[row]]
        if sum(values) == SUMS[row] or not conditioned:
            found.append((math.prod(p[images, places]), values))
    total = sum(mass for mass, _ in found)
    return [(mass / total, values) for mass, values in sorted(found, reverse=True)]


@pytest.mark.parametrize("conditioned", [True, False])
def test_every_question_equals_enumeration(result, conditioned):
    options = {"given": given if conditioned else None}
    distinct = result.probability(all_different(labels), COLUMNS, **options)
    marginals = result.marginals(labels, COLUMNS, **options)
    of_test = result.marginals(labels[0] < labels[-1], COLUMNS, **options)
    values, spread = result.distribution(labels[0] * labels[-1], COLUMNS, **options)
    readings = result.readings(labels, COLUMNS, k=4, **options)
    samples = result.sample(labels, COLUMNS, count=600, seed=0, **options)
    for row in range(len(PICKS)):
        truth = worlds(result, row, conditioned)

        def chance(test, truth=truth):
            return pytest.approx(sum(mass for mass, world in truth if test(world)), abs=1e-6)

        assert distinct[row] == chance(lambda world: len(set(world)) == len(world))
        assert of_test[row, 1] == chance(lambda world: world[0] < world[-1])
        for place, value in itertools.product(range(len(PICKS[row])), Label.carrier):
            assert marginals[row][place, Label.position(value)] == chance(lambda w, p=place, v=value: w[p] == v)
        for value, found in zip(values, spread[row], strict=True):
            assert found == chance(lambda world, value=value: world[0] * world[-1] == value)
        assert spread[row].sum() == pytest.approx(1)
        assert [r.probability for r in readings[row]] == pytest.approx([mass for mass, _ in truth[:4]], abs=1e-6)
        assert [r.value for r in readings[row]] == [world for _, world in truth[:4]]
        drawn = samples[:, row].tolist()
        assert drawn.count(truth[0][1]) / 600 == pytest.approx(truth[0][0], abs=0.08)
        assert all(world in [possible for _, possible in truth] for world in drawn)


def test_counts_and_the_k_best(result):
    truth = [[world for _, world in worlds(result, row)] for row in range(len(PICKS))]
    assert result.count(given, COLUMNS) == list(map(len, truth))
    assert result.most_probable(labels, COLUMNS, given=given, k=2).tolist() == [row[:2] for row in truth]
    equal_lengths = {xs: POOL[[PICKS[0], PICKS[4]]], s: [8, 4]}
    assert result.most_probable(labels, equal_lengths, given=given, k=2).shape == (2, 2, 3)


def test_a_prediction_keeps_to_its_constraint(result):
    assert result.predict(sum_of(labels), COLUMNS, given=given).tolist() == SUMS
    assert result.most_probable(labels, COLUMNS).tolist() == result.predict(labels, COLUMNS).tolist()
    found = tags(x)
    rule = implies(found[1], found[0]) & equal(count(found), 2)
    assert not result.predict(rule, {x: POOL}).all()
    for first, second, third in result.predict(found, {x: POOL}, given=rule).tolist():
        assert second <= first and first + second + third == 2
    with pytest.raises(Unsatisfiable, match="row 3"):
        result.predict(labels, {**COLUMNS, s: [8, 7, 12, 3, 4]}, given=given)


def test_a_bare_array_in_place_of_the_columns_is_refused(result):
    with pytest.raises(InputError, match="a dict whose keys are variables"):
        result.predict(label(x), POOL)
    with pytest.raises(InputError, match="apply a symbol to variables"):
        result.predict(POOL)


def test_quantifiers_and_regressors(result):
    p = result.algebra["label"].probabilities(POOL)
    scenes = [POOL[:3], POOL[3:5], POOL[:0]]
    some = result.probability(exists(x, equal(label(x), 5)), objects={Image: scenes})
    assert some == pytest.approx([1 - (1 - p[:3, 0]).prod(), 1 - (1 - p[3:5, 0]).prod(), 0], abs=1e-6)
    weights = result.predict(weight(x), {x: POOL})
    expected = (p * (weights[:, None] * np.array(Label.carrier) < 0.5)).sum(axis=1)
    assert result.probability(weight(x) * label(x) < 0.5, {x: POOL}) == pytest.approx(expected, abs=1e-6)
    assert result.probability(weight(x) < 0, {x: POOL}).tolist() == (weights < 0).tolist()


def test_explain_shows_the_reading_that_fits(result):
    row = int(np.flatnonzero(~result.predict(given, COLUMNS))[0])
    explanation = result.explain(row)
    assert list(explanation.reading.values()) == worlds(result, row)[0][1]
    assert "the most probable reading that fits changes:\nlabel(xs[" in repr(explanation).replace("label[", "label(")
    assert "reading that fits" in explanation._repr_html_()
    assert result.explain(Example(equal(label(x) + 0, 9), pin={x: POOL[0]})).reading is None


def test_a_wrong_question_is_named(result):
    with pytest.raises(SortError, match="must be a term of sort Bool"):
        result.probability(label(x), {x: POOL})
    with pytest.raises(InputError, match="but s has none"):
        result.marginals(labels, {xs: COLUMNS[xs]}, given=given)
    with pytest.raises(SortError, match="use `distribution`"):
        result.marginals(sum_of(labels), COLUMNS)


def test_candidates_as_the_condition(result):
    allowed = Var("allowed", Seq(N))
    columns, condition = {xs: POOL[None, :3], allowed: [[4, 8, 8, 99]]}, among(sum_of(labels), allowed)
    truth = [(mass, world) for mass, world in worlds(result, 0, conditioned=False) if sum(world) in (4, 8)]
    assert result.count(condition, columns) == [len(truth)]
    assert result.most_probable(labels, columns, given=condition, k=20)[0] == [world for _, world in truth]
    share = sum(mass for mass, world in truth if sum(world) == 4) / sum(mass for mass, _ in truth)
    sums = result.sample(sum_of(labels), columns, given=condition, count=1000, seed=0)
    assert set(sums.ravel()) == {4, 8} and (sums == 4).mean() == pytest.approx(share, abs=0.06)


def test_a_classifier_of_a_classifiers_label():
    torch.manual_seed(0)
    B = Algebra()
    first = B.hole("first", [Image], Label, Neural(nn.Linear(4, 3), rescale=False))
    second = B.hole("second", [Label], Bool, Neural(nn.Embedding(3, 2), rescale=False))
    term, columns = second(first(x)), {x: POOL[:1]}
    result = Task(B).fit(Examples(term, {x: POOL}), epochs=1)
    prior = result.algebra["first"].probabilities(POOL[0])
    joint = prior[:, None] * result.algebra["second"].probabilities(list(Label.carrier))
    assert result.marginals(term, columns)[0] == pytest.approx(joint.sum(axis=0), abs=1e-6)
    assert result.marginals(first(x), columns, given=term)[0] == pytest.approx(
        joint[:, 1] / joint[:, 1].sum(), abs=1e-6
    )
    ranked = [reading.probability for reading in result.readings(term, columns, k=9)[0]]
    assert ranked == pytest.approx(sorted(joint.ravel(), reverse=True), abs=1e-6)
    assert result.probability(equal(term - term + first(x), 5), columns) == pytest.approx(prior[0], abs=1e-6)


def test_rules_over_a_classifier():
    torch.manual_seed(0)
    B, Place = Algebra(), Sort("Place", range(3))
    red = B.hole("red", [Image], Bool, Neural(nn.Linear(4, 1), rescale=False))
    B.predicate("reached", [Place], given=[xs])
    early = B.predicate("early", [Place])
    B.rules("reached[0]. reached[i + 1] :- reached[i], red[xs[i]]. early[i] :- i < 1.")
    term, columns = B.parse("reached[2]", [xs]), {xs: POOL[:6].reshape(2, 3, 4), s: [0, 2]}
    result = Task(B).fit(Examples(term, columns), epochs=1)
    p = result.algebra["red"].probabilities(POOL[:6])[:, 1].reshape(2, 3)
    both = p[:, 0] * p[:, 1]
    assert result.probability(term, columns) == pytest.approx(both, abs=1e-6)
    expected = np.column_stack([(p[:, :2] - both[:, None]) / (1 - both[:, None]), p[:, 2]])
    assert result.marginals(each(red, xs), columns, given=~term)[..., 1] == pytest.approx(expected, abs=1e-6)
    best = np.column_stack([np.ones((2, 2), bool), p[:, 2] > 0.5])
    assert (result.predict(each(red, xs), columns, given=term) == best).all()
    assert result.count(~term, columns) == [3, 3] and all(result.explain(0).reading.values())
    drawn = result.sample(each(red, xs), columns, given=~term, count=3000, seed=0)
    assert drawn.mean(axis=0) == pytest.approx(expected, abs=0.04)
    assert not result.sample(term, columns, given=~red(xs[1]), count=20).any()
    twice = {xs: POOL[np.array([[0, 0, 1], [2, 3, 2]])]}
    assert result.probability(term, twice) == pytest.approx([p[0, 0], p[0, 2] * p[1, 0]], abs=1e-6)
    assert result.count(~term, twice) == [1, 3]
    with pytest.warns(DoubtWarning, match="sampling"):
        assert result.probability(term, columns, method="sampling") == pytest.approx(both, abs=0.03)
    # A predicate that reads no classifier is a known value like any other.
    chosen = equal(red(xs[0]), early(s + 0))
    assert result.predict(red(xs[0]) & early(s + 0), columns, given=chosen).tolist() == [True, False]


@pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
def test_rules_past_the_limit_are_estimated(monkeypatch):
    B, Place, flags = Algebra(), Sort("Place", range(3)), Var("flags", Seq(Bool, 3))
    red = B.hole("red", [Image], Bool, Neural(nn.Linear(4, 1), rescale=False))
    B.predicate("reached", [Place], given=[xs])
    B.predicate("open", [Place], given=[flags])
    B.rules("reached[0]. reached[(i + 1) % 3] :- reached[i], red[xs[i]].")
    B.rules("open[0]. open[(i + 1) % 3] :- open[i], flags[i].")
    kinds, seen = np.random.default_rng(0).integers(4, size=(64, 3)), Var("seen", Bool)
    examples = Examples(B.parse("reached[2] = seen", [xs, seen]), {xs: np.eye(4)[kinds], seen: kinds[:, :2].max(1) < 2})
    monkeypatch.setattr(decisions, "MAX_TRANSITIONS", 1)
    result = Task(B).fit(examples, epochs=30, learning_rate=0.3, starts=1)
    assert result.predict(red(x), {x: np.eye(4)}).tolist() == [True, True, False, False]
    assert not result.exact and result.notes["estimates"][0]["method"] == "sampling"
    with pytest.raises(LimitError):
        Task(B).fit(examples, method="exact")
    layer = Lifted(B, B.parse("open[2]", [flags]), method="sampling")
    assert layer.log_prob(torch.zeros(1, 3)).exp().item() == pytest.approx(0.25, abs=0.02) and not layer.exact


def test_a_term_without_variables_has_one_row():
    coins = torch.nn.Embedding.from_pretrained(torch.tensor([[0.0], [1.0]]), freeze=False)
    A = Algebra()
    heads = A.hole("heads", [Sort("Coin", ["a", "b"])], Bool, Neural(coins))
    result = Task(A).fit(Example(heads("b")), epochs=1, starts=1)
    each_coin = result.algebra["heads"].module.weight.sigmoid()
    assert result.probability(heads("a") & heads("b")) == pytest.approx([each_coin.prod().item()], abs=1e-5)
    assert result.predict(heads("b")).tolist() == [True]
