from pathlib import Path

import numpy as np
import pytest
from torch import nn

from algebra import DoubtWarning, InputError, Unsatisfiable
from instantiations import mipll
from instantiations.mipll import protocol


def test_unequal_bags_and_an_anchor_settle_xor(vectors):
    x, y = vectors(400, 4)
    lengths = np.tile([2, 4], 200)
    y[lengths == 2, 2:], x[lengths == 2, 2:] = 0, np.nan
    bags = mipll.Bags(x, np.bitwise_xor.reduce(y, axis=1), lengths, x[:1, 0], y[:1, 0])
    instances, labels = vectors(100, seed=1)
    assert (mipll.fit(bags, "xor", classes=4, epochs=10).predict(instances) == labels).all()


def test_a_classifier_of_ones_own_round_trips(vectors, tmp_path):
    x, y = vectors(100, 2)
    model = mipll.fit(mipll.Bags(x, y.sum(1)), classes=4, classifier=nn.Linear(4, 4), epochs=2)
    model.save(tmp_path / "model")
    assert np.array_equal(
        mipll.load(tmp_path / "model", nn.Linear(4, 4)).probabilities(x[:, 0]), model.probabilities(x[:, 0])
    )
    with pytest.raises(InputError, match="a classifier of its own"):
        mipll.load(tmp_path / "model")


@pytest.mark.parametrize("shape", [(9, 8), (50, 44, 3), (1, 12, 12)])
def test_a_picture_reads_the_same_in_any_number_type(shape, tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (8, 2, *shape), dtype=np.uint8)
    mipll.fit(mipll.Bags(x, [1] * 8), classes=2, epochs=1).save(tmp_path / "model")
    model, images = mipll.load(tmp_path / "model"), x[:, 0]
    for other in (images.astype(int), images.astype(float)):
        assert np.allclose(model.probabilities(other), model.probabilities(images), atol=1e-5)


@pytest.mark.parametrize("name", ["vectors", "images"])
def test_a_model_of_format_1_opens(name):
    folder = Path(__file__).parent / "stored"
    with np.load(folder / f"{name}.npz") as expected:
        found = mipll.load(folder / f"{name}.model").probabilities(expected["instances"])
        assert np.allclose(found, expected["probabilities"], atol=1e-4)


def test_candidates_hold_the_label_at_no_fixed_place():
    labels = np.arange(600) % 10
    bags = protocol.draw_bags((labels[:, None], labels), "product", 300, 2, 3, 10, np.random.default_rng(0))
    holds = bags.s == bags.x[:, :, 0].prod(axis=1)[:, None]
    assert (holds.sum(axis=1) == 1).all()
    assert holds.sum(axis=0).min() > 70
    assert set(bags.s.ravel()) <= {a * b for a in range(10) for b in range(10)}


def test_mnist(data):
    outcome = protocol.run(protocol.digits(data / "mnist"), "product", epochs=3)
    assert outcome.metrics["test_images"] == 10_000
    assert outcome.metrics["instance_accuracy"] > 0.9


@pytest.mark.parametrize("name", ["sum", "product", "xor", "max", "min"])
def test_the_operator_is_found_with_the_classifier(vectors, name, tmp_path):
    x, y = vectors(400, 3)
    mipll.fit(mipll.Bags(x, protocol.bag_labels(name, y)), "auto", classes=4, epochs=12).save(tmp_path / "model")
    model = mipll.load(tmp_path / "model")
    assert model.operator == name
    assert (model.predict(x[:, 0]) == y[:, 0]).mean() > 0.99


def test_hard_instances_hide_neither_the_operator_nor_its_absence(vectors, short_teacher):
    x, y = vectors(800, 2)
    x = x + 0.52 * np.random.default_rng(1).standard_normal(x.shape)
    options = {"classes": 4, "epochs": 6, "noise": 0}
    model = mipll.fit(mipll.Bags(x, y.sum(1)), ["sum", "product"], **options)
    assert model.operator == "sum" and model.result.notes["held_out_explained"] < 0.75
    with pytest.raises(Unsatisfiable, match="a free table explains them better"):
        mipll.fit(mipll.Bags(x, y[:, 0] | y[:, 1]), ["sum", "difference"], **options)


def test_the_median_of_three_does_not_pass_for_their_maximum():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, (1000, 3))
    bags = mipll.Bags(np.eye(10)[y] + 0.2 * rng.standard_normal((1000, 3, 10)), np.sort(y)[:, 1])
    with pytest.raises(Unsatisfiable, match="a free table explains them better"):
        mipll.fit(bags, ["max", "min"], epochs=5, noise=0, starts=1)


def test_an_operator_that_is_found_with_unused_labels_is_doubted(vectors):
    x, y = vectors(200, 2)
    with pytest.warns(DoubtWarning) as caught:
        mipll.fit(mipll.Bags(x, y.max(1)), ["max", "sum"], classes=5, epochs=12, noise=0)
    assert any("a wrong operator can imitate" in str(warning.message) for warning in caught)


def test_an_operator_of_all_labels_competes_with_folds(vectors):
    x, y = vectors(400, 3)
    model = mipll.fit(
        mipll.Bags(x, np.sort(y)[:, 1]), {"max": max, "median": lambda *y: sorted(y)[1]}, classes=4, epochs=20
    )
    assert model.operator == "median"


def test_when_no_operator_fits_none_is_named(vectors, short_teacher):
    x, y = vectors(400, 2)
    with pytest.raises(Unsatisfiable, match="no operator fits: the best explains"):
        mipll.fit(mipll.Bags(x, y.sum(1) % 4), "auto", classes=4, epochs=10)
    with pytest.raises(Unsatisfiable, match="no operator fits: row 0: the operator sum cannot"):
        mipll.fit(mipll.Bags(x, y.sum(1) + 100), "auto", classes=4)


def test_the_result_carries_what_the_bags_leave_open():
    def open_relabellings(bags, operator, classes):
        return mipll.fit(bags, operator, classes=classes, epochs=1, starts=1).relabellings

    x, s = np.arange(12.0).reshape(4, 3, 1), [0] * 4
    pairs, anchored = mipll.Bags(x[:, :2], s), mipll.Bags(x[:, :2], s, anchor_x=x[:1, 0], anchor_y=[7])
    swapped = [label ^ 1 for label in range(10)]
    assert mipll.fit(pairs, "xor", epochs=1).relabellings == {"count": 2, "maps": [swapped], "settled_by": [0]}
    assert open_relabellings(pairs, "xor", 8)["count"] == 8
    for bags, name in ((anchored, "xor"), (mipll.Bags(x, s, [2, 3, 2, 2]), "xor"), (pairs, "sum")):
        assert open_relabellings(bags, name, 10) == {"count": 1, "maps": [], "settled_by": []}
    assert open_relabellings(pairs, lambda a, b: a == b, 4)["settled_by"] == [0, 1, 2]
