import numpy as np
import pytest


@pytest.fixture
def short_teacher(monkeypatch):
    """Four classes that lie far apart need a quarter of the spectral teacher's steps."""
    monkeypatch.setattr("instantiations.mipll.discovery.spectral._STEPS", 60)


@pytest.fixture
def vectors():
    """Makes noisy one-hot instances of four classes, with their hidden labels."""

    def make(*shape, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.integers(0, 4, shape)
        return (np.eye(4)[labels] + 0.1 * rng.standard_normal((*shape, 4))).astype(np.float32), labels

    return make
