"""The forms in which bags and instances reach `fit` and `predict`, and what is not guessed about them."""

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from algebra import DoubtWarning, InputError
from instantiations import mipll
from instantiations.mipll.classifiers import are_pictures, as_inputs

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
QUICK = {"classes": 4, "epochs": 10, "noise": 0, "starts": 2}


def test_a_picture_reads_the_same_beside_any_other():
    x = np.random.default_rng(0).random((8, 2, 8, 8))
    model, dim = mipll.fit(mipll.Bags(x, [1] * 8), classes=2, epochs=1), x[:1, 0]
    with pytest.warns(DoubtWarning, match="those of training reached"):
        beside = model.probabilities(np.r_[dim, 255 * dim])
    assert np.allclose(beside[0], model.probabilities(dim)[0], atol=1e-6)


def test_only_pictures_are_augmented():
    rng = np.random.default_rng(0)
    pictures = rng.integers(256, size=(50, 4, 4)).repeat(3, 1).repeat(3, 2).astype(np.uint8)
    one_hot = np.eye(12, dtype=np.uint8)[rng.integers(12, size=(50, 12))]
    assert are_pictures(pictures) and not any(map(are_pictures, (pictures / 255, one_hot, pictures[:, 0])))
    for sample, augment, varies in ((pictures, None, True), (pictures / 1, None, False), (pictures / 1, True, True)):
        network, inputs = mipll.default_classifier((12, 12), 2, sample, augment=augment), as_inputs(sample)
        assert (network(inputs) != network(inputs)).any() == varies
    with pytest.raises(InputError, match="augment is for pictures"):
        mipll.fit(mipll.Bags(np.zeros((4, 2, 3)), [1] * 4), augment=True)


def test_predict_takes_the_files_that_fit_takes(vectors, tmp_path):
    (x, y), lengths = vectors(200, 3), np.arange(200) % 2 + 2
    y[lengths == 2, 2] = -1
    np.savez(tmp_path / "bags.npz", x=x, s=y.clip(0).sum(1), lengths=lengths)
    np.savez(tmp_path / "unlabelled.npz", x=x, lengths=lengths)
    model = mipll.fit(tmp_path / "bags.npz", **QUICK)
    assert (model.predict(tmp_path / "bags.npz") == y).all() and (model.predict(tmp_path / "unlabelled.npz") == y).all()
    assert (model.predict(x[:, :2]) == y[:, :2]).all()
    labels, probabilities = model.bag_probabilities(tmp_path / "bags.npz")
    assert (np.array(labels)[probabilities.argmax(axis=1)] == y.clip(0).sum(1)).all()


def test_a_table_of_images_is_read_with_or_without_its_labels(tmp_path):
    pandas = pytest.importorskip("pandas")
    for shade in (0, 1):
        Image.fromarray(np.full((6, 6), 200 * shade, np.uint8)).save(tmp_path / f"{shade}.png")
    pairs = [(0, 0), (0, 1), (1, 1)]
    frame = pandas.DataFrame({f"image{n}": [str(tmp_path / f"{pair[n]}.png") for pair in pairs] for n in (0, 1)})
    frame.to_csv(tmp_path / "unlabelled.csv", index=False)
    frame["label"] = [0, 1, 2]
    frame.to_csv(tmp_path / "bags.csv", index=False)
    model = mipll.fit(frame, classes=2, epochs=40, starts=1)
    for given in (frame, tmp_path / "bags.csv", tmp_path / "unlabelled.csv"):
        assert model.predict(given).tolist() == list(map(list, pairs))


def test_a_frame_has_an_instance_or_a_bag_in_each_row(vectors):
    pandas, (x, y) = pytest.importorskip("pandas"), vectors(200, 2)
    long = pandas.DataFrame(x.reshape(400, 4)).assign(bag=np.arange(200).repeat(2), total=y.sum(1).repeat(2))
    wide = pandas.DataFrame({"left": list(x[:, 0]), "right": list(x[:, 1]), "label": y.sum(1)})
    model = mipll.fit(long, label="total", **QUICK)
    assert (model.predict(long, label="total") == y).all() and (model.predict(wide) == y).all()
    assert (model.predict(pandas.DataFrame(x[:, 0])) == y[:, 0]).all()
    with pytest.raises(InputError, match="the columns 'name' hold no numbers"):
        mipll.fit(long.assign(name="a"), label="total")
    with pytest.raises(InputError, match="label="):
        mipll.fit(long)
    with pytest.raises(InputError, match="the rows of bag 0 have different labels"):
        mipll.fit(long.assign(label=range(400)))


def test_the_features_of_a_frame_are_matched_by_name(vectors, tmp_path):
    pandas, (x, y) = pytest.importorskip("pandas"), vectors(200, 2)
    frame = pandas.DataFrame(x.reshape(400, 4), columns=[*"abcd"])
    frame = frame.assign(bag=np.arange(200).repeat(2), total=y.sum(1).repeat(2))
    reordered = frame[frame.columns[::-1]]
    mipll.fit(frame, label="total", validation=reordered, **QUICK).save(tmp_path / "model")
    model = mipll.load(tmp_path / "model")
    assert model.result.history[-1]["validation_loss"] < 0.1 and (model.predict(reordered) == y).all()
    assert (model.predict(reordered.drop(columns="bag")) == y.ravel()).all()
    with pytest.raises(InputError, match="lacks the columns 'c'"):
        model.predict(frame.rename(columns={"c": "e"}))


def test_bags_and_their_candidates_may_be_lists_of_any_sizes(vectors):
    x, y = vectors(200, 2)
    sets = [{total, (total + row) % 7} for row, total in enumerate(y.sum(1).tolist())]
    bags = mipll.Bags(x, sets)
    assert list(map(set, bags.s.tolist())) == sets
    assert mipll.fit(bags, **QUICK).predict([x[0], x[1, :1]]).tolist() == [y[0].tolist(), [y[1, 0], -1]]


def test_a_weight_stays_with_its_bag_when_some_are_held_out(vectors):
    (x, y), lengths = vectors(400, 2), np.arange(400) % 3 // 2 + 1
    is_reversed = np.random.default_rng(0).random(400) < 0.6
    labels = (np.where(is_reversed[:, None], 3 - y, y) * (np.arange(2) < lengths[:, None])).sum(1)
    model = mipll.fit(mipll.Bags(x, labels, lengths), weights=~is_reversed, classes=4, epochs=8, noise=0.1, starts=1)
    assert (model.predict(x[:, 0]) == y[:, 0]).all()


def test_a_function_of_ones_own_is_not_loaded_as_its_namesake(vectors, tmp_path):
    x, y = vectors(20, 2)
    mipll.fit(mipll.Bags(x, y.max(1)), {"sum": max}, classes=4, epochs=1, starts=1).save(tmp_path / "model")
    with pytest.raises(InputError, match="is a function of yours"):
        mipll.load(tmp_path / "model").bag_probabilities(x)


def test_the_estimator_takes_frames_and_labels_as_text(vectors):
    pandas, (x, y) = pytest.importorskip("pandas"), vectors(200, 2)
    frame, labels = pandas.DataFrame({"left": list(x[:, 0]), "right": list(x[:, 1])}), y.sum(1).astype(str)
    estimator = mipll.BagClassifier(classes=4, epochs=10, noise=0, random_state=np.random.RandomState(0))
    assert estimator.fit(frame, labels).score(frame, labels) == 1
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(frame[["right", "left"]])


def test_the_estimator_works_in_a_pipeline_and_under_cross_validation(vectors):
    x, y = vectors(300, 2)
    estimator = mipll.BagClassifier("max", classes=4, bag_size=2, epochs=10, noise=0)
    pipeline = make_pipeline(StandardScaler(), estimator)
    assert cross_val_score(pipeline, x.reshape(300, 8), y.max(1), cv=2, scoring="neg_log_loss").min() > -0.2
    bags = [bag[: 1 + row % 2] for row, bag in enumerate(x)]
    labels = [found[: 1 + row % 2].max() for row, found in enumerate(y)]
    ragged = clone(estimator).set_params(bag_size=None).fit(bags, labels)
    assert ragged.score(bags, labels) == 1 and (ragged.predict_instances(x) == y).all()
    with pytest.raises(InputError, match="bag_size must say"):
        ragged.predict(x.reshape(300, 8))


def test_no_time_gives_a_model_with_a_doubt(vectors):
    x, y = vectors(300, 2)
    model = mipll.fit(mipll.Bags(x, y.max(1)), "auto", classes=4, seconds=0)
    assert {"unfinished", "operator"} <= {doubt.kind for doubt in model.doubts} and model.noise is None
