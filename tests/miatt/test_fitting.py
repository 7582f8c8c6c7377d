import itertools
import signal
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from algebra import DoubtWarning, InputError, Interrupted
from instantiations import miatt
from instantiations.miatt.reliability import inference, pooled
from instantiations.miatt.reliability.crowds import KINDS
from instantiations.miatt.training import classifying

STORED = Path(__file__).parent / "stored"


def blobs(count, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=count)
    return 3 * np.eye(3)[truth] + 0.6 * rng.standard_normal((count, 3)), truth


def discs(count, seed=0):
    """Noisy pictures, their true masks, and two sources that draw too much and too little."""
    rng = np.random.default_rng(seed)
    distance = np.hypot(*(np.indices((21, 24))[:, None] - rng.uniform(6, 15, (2, count, 1, 1))))
    images = (distance < 5) + 0.2 * rng.standard_normal(distance.shape)
    return images, distance < 5, {"wide": distance < 5.4, "narrow": distance < 4.6}


def right(model, truth):
    return np.mean(list(model.labels.values()) == truth[model.names.items])


@pytest.mark.parametrize("kind", KINDS)
def test_reliability_beats_the_majority(kind):
    truth = np.random.default_rng(1).integers(4, size=1500)
    labels, votes = miatt.simulate(truth, kind, sources=30), np.zeros((1500, 4))
    np.add.at(votes, (labels.item, labels.label), 1)
    assert right(miatt.fit(labels), truth) > np.mean(votes.argmax(axis=1) == truth)


def test_many_sources_that_always_say_the_same_do_not_take_over():
    truth = np.random.default_rng(0).integers(3, size=400)
    for seed in range(6):
        model = miatt.fit(miatt.simulate(truth, "spammers", sources=100, each=2, seed=seed))
        assert np.bincount(list(model.labels.values()), minlength=3).min() > 40


def test_the_confusions_that_made_the_labels_come_back():
    rng = np.random.default_rng(0)
    matrices, truth = 0.5 * np.eye(3) + 0.5 * rng.dirichlet(np.ones(3), (6, 3)), rng.choice(3, 6000, p=[0.5, 0.3, 0.2])
    table = (matrices[:, truth].cumsum(axis=2) < rng.random((6, 6000, 1))).sum(axis=2).T
    model = miatt.fit(table)
    assert np.abs([model.confusion(n) for n in range(6)] - matrices).max() < 0.06
    assert list(model.accuracies.values()) == pytest.approx((table == truth[:, None]).mean(axis=0), abs=0.02)
    exact = matrices[np.arange(6), :, table].prod(axis=1) * [0.5, 0.3, 0.2]
    assert np.abs(model.probabilities() - exact / exact.sum(axis=1, keepdims=True)).mean() < 0.01


@pytest.mark.parametrize("pace", [0, 3, 300])
def test_products_with_the_pooled_confusions_equal_the_dense_ones(pace, monkeypatch):
    monkeypatch.setattr(pooled, "_DENSE_PACE", pace)
    monkeypatch.setattr(pooled, "_OVERHEAD", 0)
    rng = np.random.default_rng(0)
    matrix = rng.random((13, 1)) + rng.random((13, 12)) * (rng.random((13, 12)) < np.linspace(0, 1, 13)[:, None])
    table, weights = rng.random((30, 12)), rng.random((30, 13)) * (rng.random((30, 13)) < 0.6)
    products = pooled.Pooled(matrix, *weights.nonzero())
    assert products.over_labels(table) == pytest.approx((table @ matrix.T)[weights > 0], rel=1e-5)
    assert products.over_truths(weights[weights > 0]) == pytest.approx(weights @ matrix, rel=1e-5)


def test_a_shortlist_of_many_classes_loses_little(monkeypatch):
    truth = np.random.default_rng(0).integers(40, size=800)
    labels = miatt.simulate(truth, each=4)
    full = miatt.fit(labels)
    monkeypatch.setattr(inference, "_PAIRS", 1)
    short = miatt.fit(labels)
    assert right(short, truth) > right(full, truth) - 0.01
    assert short.probabilities().sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert short.confidences() == pytest.approx(short.probabilities()[np.arange(800), list(short.labels.values())])
    assert short.confusion(labels.names.sources[0]).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.97, 0.03), (0.9, 0.09, 0.01)])
@pytest.mark.parametrize("each", [1, 2, 3])
def test_labels_that_nobody_disputes_stand(shares, each):
    truth = np.random.default_rng(0).choice(len(shares), 300, p=shares)
    item = np.arange(300).repeat(each)
    assert right(miatt.fit(miatt.Labels(item, np.arange(len(item)) % 7, truth[item])), truth) == 1


def test_the_order_of_rows_and_the_names_do_not_matter():
    labels = miatt.simulate(np.arange(300) % 3, "spammers")
    columns = np.stack([labels.item, labels.source, labels.label])
    renamed = np.random.default_rng(0).permutation(columns, axis=1).astype(str)
    assert miatt.fit(miatt.Labels(*renamed)).labels == {str(k): str(v) for k, v in miatt.fit(labels).labels.items()}


@pytest.mark.parametrize("learned", [True, False])
def test_features_and_reliability_are_learned_together(learned, tmp_path, monkeypatch):
    if not learned:
        monkeypatch.setattr(classifying, "_TRAINED_ENTRIES", 30)
    (features, truth), (unseen, answers) = blobs(400), blobs(200, seed=1)
    labels, state = miatt.simulate(truth, "spammers", sources=8, each=2), torch.random.get_rng_state()
    model = miatt.fit(labels, features, epochs=15)
    assert [doubt.kind for doubt in model.doubts] == ([] if learned else ["reliability"])
    assert torch.equal(state, torch.random.get_rng_state())
    assert np.mean(model.predict(unseen) == answers) > 0.95 and right(model, truth) > right(miatt.fit(labels), truth)
    model.save(tmp_path / "model")
    loaded = miatt.load(tmp_path / "model")
    assert (loaded.labels, loaded.accuracies) == (model.labels, model.accuracies)
    assert np.array_equal(loaded.probabilities(unseen), model.probabilities(unseen))
    assert loaded.confusion(labels.names.sources[0]).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_stopped_fit_on_streamed_features_resumes_to_the_same_model(tmp_path, monkeypatch):
    features, truth = blobs(100)
    labels, options = miatt.simulate(truth, sources=8, each=2), {"epochs": 3, "checkpoint": tmp_path / "state"}
    whole = miatt.fit(labels, features, epochs=3)
    monkeypatch.setattr(classifying, "_COPIED", 0)
    miatt.fit(labels, features, seconds=0, **options)
    assert np.array_equal(miatt.fit(labels, features, resume=True, **options).confidences(), whole.confidences())
    miatt.fit(labels, features, loss=miatt.Loss("dice"), seconds=0, **options)
    for other in (miatt.Loss("cross_entropy"), miatt.Loss("dice", smoothing=0.1)):
        with pytest.raises(InputError, match="cannot resume"):
            miatt.fit(labels, features, loss=other, resume=True, **options)


def test_weights_steer_a_predictor_of_one_s_own(tmp_path):
    features, truth = blobs(200)
    labels = {"good": truth, "bad": (truth + 1) % 3, "worse": (truth + 1) % 3}
    options = {"loss": miatt.Loss("dice", "hybrid"), "predictor": torch.nn.Linear(3, 3), "learning_rate": 0.1}
    miatt.fit(labels, features, weights={"good": 9}, epochs=15, **options).save(tmp_path / "model")
    assert np.mean(miatt.load(tmp_path / "model", torch.nn.Linear(3, 3)).predict(features) == truth) > 0.9
    with pytest.raises(InputError, match="a predictor of its own"):
        miatt.load(tmp_path / "model")


def test_masks_are_learned():
    (images, _, masks), (unseen, truth, _) = discs(12), discs(4, seed=1)
    model = miatt.fit_masks(masks, images, patches=64, side=16, epochs=15)
    assert miatt.evaluate_masks(list(map(model.predict, unseen)), {"truth": truth}).dice.mean() > 0.85
    pixels = np.uint8(255 * images.clip(0, 1))
    with pytest.raises(InputError, match="fitted to pixels from 0 to 255; multiply by 255"):
        miatt.fit_masks(masks, pixels, patches=2, side=8, epochs=1).predict(pixels[0] / 255)
    with pytest.raises(InputError, match="item 0: the mask of 'wide' is 24x21, but its image is 23x21"):
        miatt.fit_masks(masks, images[..., 1:])


@pytest.mark.parametrize(
    ("items", "features", "message"),
    [
        (["0", "x"], np.zeros((2, 1)), "entry 1: an item is a row of the features, from 0 to 1, not 'x'"),
        ([1, 2], np.zeros((2, 1)), "entry 1: .* not 2"),
        (["1", "01"], np.zeros((2, 1)), "entry 1: item '01' is the same row as '1'"),
        ([0, 1], [[0], [np.nan]], "row 1 of the features holds NaN"),
    ],
)
def test_features_must_fit_the_items(items, features, message):
    with pytest.raises(InputError, match=message):
        miatt.fit(miatt.Labels(items, ["a", "a"], [0, 1]), features)


def test_stored_models_predict_as_they_did():
    assert miatt.load(STORED / "labels.model").labels == {"007": "NA", "7": "=1+1", "a,b": "NA"}
    assert miatt.load(STORED / "features.model").predict(3 * np.eye(3)) == [0, 1, 2]
    images, truth, _ = discs(1, seed=1)
    assert np.mean(miatt.load(STORED / "masks.model").predict(images[0]) == truth[0]) > 0.97


def test_the_term_that_is_trained_is_the_likelihood_of_all_labels():
    features, truth = blobs(30)
    labels, predictor = miatt.simulate(truth, sources=80, each=70), torch.nn.Linear(3, 3)
    start = miatt.fit(labels)
    model = miatt.fit(labels, features, predictor=predictor, epochs=1, learning_rate=1e-12)
    matrices = np.log([start.confusion(source) for source in labels.names.sources])
    joint = np.log(model.probabilities(features))
    np.add.at(joint, labels.item, matrices[labels.source, :, labels.label])
    assert model.result.history[0]["loss"] == pytest.approx(-np.logaddexp.reduce(joint, axis=1).mean(), rel=1e-4)


def mostly_liars(count):
    """Three of five sources shift the class, so the majority is wrong."""
    features, truth = blobs(count)
    noise = np.random.default_rng(1).random((count, 5)) < 0.1
    return (truth[:, None] + [0, 0, 1, 1, 1] + noise) % 3, features, truth


def test_a_few_gold_answers_overturn_a_wrong_majority():
    table, features, truth = mostly_liars(300)
    gold = dict(enumerate(truth[:15]))
    assert right(miatt.fit(table), truth) < 0.2 < 0.9 < right(miatt.fit(table, gold=gold), truth)
    model = miatt.fit(table[:290], features, gold={**gold, 299: truth[299]}, epochs=15)
    assert np.mean(model.predict(features) == truth) > 0.9 and model.confidences()[:15] == pytest.approx(1)
    model = miatt.fit(table, features, gold=truth, loss=miatt.Loss(), epochs=10)
    assert np.mean(model.predict(features) == truth) > 0.9
    with pytest.raises(InputError, match="the gold answer 'x' of item 0 is none of the classes"):
        miatt.fit(table, gold=["x"])
    with pytest.warns(DoubtWarning, match="the gold items 'new' have no label"):
        miatt.fit(table, gold={**gold, "new": 0})


def test_gold_and_predictions_may_be_data_frames():
    pandas = pytest.importorskip("pandas")
    labels = pandas.DataFrame({"ann": list("xxyy"), "bob": list("xxyy")}, index=list("pqrs"))
    answers = pandas.DataFrame({"item": list("pqr"), "label": ["y", "x", None]})
    assert miatt.fit(labels, gold=answers).labels["p"] == "y"
    everything = pandas.DataFrame({"label": ["x", "y", None, "x"], "task": list("srqp")})
    assert miatt.evaluate(everything, labels).failures() == [("s", "ann", "agrees"), ("s", "bob", "agrees")]
    with pytest.raises(InputError, match="item 's' has two answers"):
        miatt.fit(labels, gold=answers.assign(item="s", label=list("xyx")))
    with pytest.raises(InputError, match="has the columns item and label, not 'ann', 'bob'"):
        miatt.fit(labels, gold=labels)


def test_gold_outside_the_shortlist_stands(monkeypatch):
    monkeypatch.setattr(inference, "_PAIRS", 1)
    labels = miatt.simulate(np.arange(400) % 40, each=3)
    assert miatt.fit(labels, gold={0: 39}).labels[0] == 39


def test_new_labels_are_weighed_by_the_learned_reliability():
    truth = np.random.default_rng(0).integers(3, size=300)
    model = miatt.fit({"ann": truth, "bob": truth, "cy": truth, "dee": (truth + 1) % 3})
    new = {"item": ["p", "q"], "worker": ["dee", "newcomer"], "label": ["1", "2"]}
    assert model.predict(new) == {"p": 0, "q": 2} and model.probabilities(new).shape == (2, 3)
    with pytest.raises(InputError, match="'x' is none of the model's classes"):
        model.predict({"ann": ["x"]})


def test_data_frames_are_matched_by_name():
    features, truth = blobs(90)
    frame = pandas.DataFrame(features, [f"clip{n}" for n in range(90)], list("abc"))
    labels = pandas.DataFrame({"clip": frame.index, "ann": truth, "bob": truth, "take": 1})[::-1]
    model = miatt.fit(labels, frame, item="clip", raters=["ann", "bob"], epochs=40)
    assert np.mean(model.predict(frame[list("cab")]) == truth) > 0.9
    with pytest.raises(InputError, match="lack the columns 'a'"):
        model.predict(frame[list("bc")])
    with pytest.raises(InputError, match="row numbers of the features or names in their index"):
        miatt.fit(np.c_[truth, truth], pandas.DataFrame(features)[::-1])


def test_the_estimator_works_in_a_pipeline_and_under_cross_validation():
    features, truth = blobs(120)
    answers = pandas.DataFrame({"ann": truth, "bob": np.where(np.arange(120) % 2, truth, np.nan)})
    pipeline = make_pipeline(StandardScaler(), miatt.CrowdClassifier(epochs=30))
    for y in (answers, answers.map({0: "x", 1: "y", 2: "z"}.get)):
        assert cross_val_score(pipeline, features, y, cv=2, error_score="raise").min() > 0.85
    fitted = clone(pipeline).fit(features, answers)
    assert fitted.score(features, truth) == np.mean(fitted.predict(features) == truth) > 0.9
    assert fitted.predict_proba(features).shape == (120, 3) and list(fitted[-1].model_.accuracies) == ["ann", "bob"]


def test_gold_for_the_items_that_everyone_got_wrong_turns_no_others():
    truth = np.arange(200) % 2
    given = np.where(np.arange(200) < 20, 1 - truth, truth)
    assert right(miatt.fit(np.c_[given, given, given], gold=truth[:20]), truth) == 1


def test_ctrl_c_raises_with_a_whole_model():
    (features, truth), calls = blobs(100), itertools.count()

    def press_once(trainer):
        if not next(calls):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as stopped:
        miatt.fit(np.c_[truth, truth], features, callbacks=[press_once])
    assert stopped.type is Interrupted
    assert len(stopped.value.result.predict(features)) == 100 and stopped.value.result.doubts


def test_a_sound_fit_has_no_doubts_however_unlikely_each_item_s_labels_are():
    features, truth = blobs(150)
    assert miatt.fit(miatt.simulate(truth, sources=40, each=30), features, epochs=10).doubts == []


def test_values_are_the_log_probabilities_of_the_items_labels():
    features, truth = blobs(40)
    labels = miatt.simulate(truth, sources=5, each=3)
    for model in (miatt.fit(labels, gold={0: 1}), miatt.fit(labels, features, gold={0: 1}, epochs=1)):
        joint = model.probabilities(features) if model.has_predictor else np.tile(shares_of(model), (40, 1))
        matrices = np.array([model.confusion(source) for source in labels.names.sources])
        np.multiply.at(joint, labels.item, matrices[labels.source, :, labels.label])
        assert model.result.values == pytest.approx(np.log([joint[0, 1], *joint[1:].sum(axis=1)]), abs=1e-4)


def shares_of(model):
    return model.result.algebra["crowd"]().confusions.shares


def test_a_shuffled_frame_is_not_matched_with_plain_rows():
    features, truth = blobs(20)
    labels = pandas.DataFrame({"ann": truth, "bob": truth})[::-1]
    for use in (lambda: miatt.fit(labels, features), lambda: miatt.evaluate(truth, labels)):
        with pytest.raises(InputError, match="the rows of the labels' frame or its index"):
            use()


def test_new_tables_are_read_as_the_fit_was():
    features, truth = blobs(20)
    table = pandas.DataFrame({"ann": truth, "bob": truth, "cy": truth[::-1]})
    model = miatt.fit(table, features, raters=["ann", "bob"], epochs=1)
    with pytest.raises(InputError, match="the column 'cy' was no source in the fit"):
        model.predict(table)  # it has as many columns as the features
    assert list(model.predict(table[["ann", "bob"]]).values()) == truth.tolist()
