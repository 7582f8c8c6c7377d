"""Bags that are mapped, or come from a Dataset."""

import tracemalloc

import numpy as np
import pytest
import torch
from torch.utils.data import Dataset, TensorDataset

from algebra import InputError, Stream
from instantiations import mipll
from instantiations.mipll.data import bags as bags_module
from instantiations.mipll.discovery import embedding, spectral

QUICK = {"classes": 4, "epochs": 2, "starts": 1}


class Listed(Dataset):
    def __init__(self, items):
        self.items, self.reads = items, 0

    def __len__(self):
        return len(self.items)

    def __getitem__(self, row):
        self.reads += 1
        return self.items[row]


def mapped(folder, x):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


def test_every_source_of_unequal_noisy_bags_gives_one_model(vectors, tmp_path, monkeypatch):
    monkeypatch.setattr(spectral, "_STEPS", 4)
    monkeypatch.setattr(bags_module, "_NUMBERS_AT_ONCE", 200)
    (x, y), lengths = vectors(80, 3), np.arange(80) % 2 + 2
    x[lengths == 2, 2], y[lengths == 2, 2] = 0, 0
    s, ragged = y.sum(1), [torch.tensor(bag[:size]) for bag, size in zip(x, lengths, strict=True)]
    sources = [
        mipll.Bags(x, s, lengths),
        mipll.Bags(mapped(tmp_path, x), s, lengths),
        mipll.Bags(Listed(list(zip(ragged, torch.tensor(s), strict=True)))),
    ]
    first, *others = (mipll.fit(bags, noise=0.2, **QUICK) for bags in sources)
    for other in others:
        assert np.array_equal(first.probabilities(x[:, 0]), other.probabilities(x[:, 0]))
        assert first.violated == other.violated == mipll.interpret(sources[2], other, "sum").negative.tolist()


def test_selections_of_mapped_bags_copy_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(bags_module, "_NUMBERS_AT_ONCE", 1 << 16)
    monkeypatch.setattr("algebra.engine.evaluator._CHUNK_INPUTS", 1 << 16)
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (512, 16, 1024))
    bags, module = mipll.Bags(x, [0] * 512, np.arange(512) % 2 + 15), torch.nn.Linear(1024, 2)
    options = {"classes": 2, "classifier": module, "epochs": 1, "starts": 1, "batch_size": 32, "seconds": 0}
    mipll.fit(bags.select(np.arange(40)), ["max", "min"], **options)  # what is loaded at first use must not count
    tracemalloc.start()
    mipll.fit(bags, ["max", "min"], **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    part = bags.select(np.array([7, 3, 9])).select(np.array([2, 0]))
    assert isinstance(part.x, Stream) and part.place(0) == "row 9" and part.x.shape == (2, 16, 1024)


def test_a_bag_is_read_once_an_epoch_and_classified_once_at_the_end(vectors):
    (x, y), rows = vectors(256, 3), []
    dataset, module = Listed(list(x)), torch.nn.Linear(4, 4)
    module.register_forward_hook(lambda layer, inputs, _: None if layer.training else rows.append(len(inputs[0])))
    bags = mipll.Bags(dataset, y.sum(1))
    dataset.reads = 0
    model = mipll.fit(bags, classifier=module, noise=0, **QUICK)
    assert 4 * 256 <= dataset.reads < 6 * 256  # a sample, two epochs, the verdict, and a sample for the doubts
    assert 768 <= sum(rows) < 3 * 768
    assert np.array_equal(model.result.values, model.predict(x.reshape(-1, 4)).reshape(-1, 3).sum(1) == y.sum(1))


def test_items_may_be_wrapped_and_have_any_number_of_candidates():
    x = torch.arange(12.0).view(2, 2, 3)
    assert np.array_equal(mipll.Bags(TensorDataset(x), [1, 2]).x[:], x)
    assert mipll.Bags(Listed([(x[0], {5, 3}), (list(x[1]), 2**70)])).s.tolist() == [[3, 5], [2**70, 2**70]]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([], "there are no bags"),
        ([np.ones((2, 3))], r"item 0 of the dataset must be a pair"),
        ([(np.ones(3), 1)], r"item 0 of the dataset must be \[instances, ...\]"),
        ([(np.ones((2, 3)), 1), (np.ones((2, 3)), [])], "row 1: the bag has no label"),
        ([(np.ones((2, 3), int), 1), (np.ones((2, 4), int), 1)], r"item 1 of the dataset has instances int64 \[4\]"),
        ([(np.ones((2, 3)), 1), (np.full((1, 3), np.nan), 1)], "row 1: instance 0 holds NaN"),
    ],
)
def test_a_faulty_item_is_named(items, message):
    with pytest.raises(InputError, match=message):
        mipll.Bags(Listed(items))


@pytest.mark.parametrize("shape", [(5000,), (64, 80, 3)])
def test_the_embedding_shrinks_large_instances_and_keeps_their_neighbours(shape):
    rng = np.random.default_rng(0)
    instances = (rng.integers(200, size=(3, *shape)).repeat(2, 0) + rng.integers(20, size=(6, *shape))).astype(np.uint8)
    shrunk = torch.tensor(embedding.shrunk(instances, np.split(instances, 2))).flatten(1).float()
    assert shrunk.shape[1] <= 3072
    assert torch.cdist(shrunk, shrunk).argsort(dim=1)[:, 1].tolist() == [1, 0, 3, 2, 5, 4]
