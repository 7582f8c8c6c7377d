from pathlib import Path

import numpy as np
import pytest
from torch import nn

from algebra import InputError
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


@pytest.mark.parametrize("shape", [(9, 8), (50, 44, 3), (1, 12, 12), (2, 3)])
def test_a_picture_reads_the_same_in_any_number_type(shape, tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (8, 2, *shape), dtype=np.uint8)
    mipll.fit(mipll.Bags(x, [1] * 8), classes=2, epochs=1).save(tmp_path / "model")
    model, images = mipll.load(tmp_path / "model"), x[:, 0]
    for other in (images.astype(int), images.astype(float), images / 255):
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
    outcome = protocol.run(protocol.digits(data / "mnist"), "product", epochs=5)
    assert outcome.metrics["test_images"] == 10_000
    assert outcome.metrics["instance_accuracy"] > 0.9
