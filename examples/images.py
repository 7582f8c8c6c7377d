"""What the examples on handwritten digits share: their options, the images, two networks, and the report."""

import argparse
import gzip
import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import load_digits
from torch import nn


class Pool(NamedTuple):
    """Images with their true digits, which only make the examples' labels and score the result."""

    images: np.ndarray
    digits: np.ndarray

    def of(self, digits):
        return Pool(*(column[np.isin(self.digits, digits)] for column in self))

    def show(self, digits, rng):
        """A random image for each digit in an array of any shape."""
        digits, order, counts = np.asarray(digits, int), self.digits.argsort(), np.bincount(self.digits)
        return self.images[order[(counts.cumsum() - counts)[digits] + rng.integers(counts[digits])]]


def parser(description, examples):
    found = argparse.ArgumentParser(description=description)
    found.add_argument("--seed", type=int, default=0)
    found.add_argument("--examples", type=int, default=examples, help="how many to train on")
    found.add_argument("--epochs", type=int, help="for a short trial; by default the fit decides")
    found.add_argument("--validate", action="store_true", help="score on held-out training images, not on the test set")
    return found


def seeded(seed):
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def small_digits(validate, shape=(64,)):
    """scikit-learn's 8 by 8 digits: a pool for training, and one for scoring."""
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    parts = (order[:1100], order[1100:1400]) if validate else (order[:1400], order[1400:])
    return [Pool((data.data[part] / 16).astype(np.float32).reshape(-1, *shape), data.target[part]) for part in parts]


def mnist(folder, validate):
    """The same for MNIST, from a folder with its four gzipped IDX files."""

    def read(name, offset):
        return np.frombuffer(gzip.decompress((Path(folder) / name).read_bytes()), np.uint8, offset=offset)

    def pool(split):
        images = read(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28) / np.float32(255)
        return Pool(images, read(f"{split}-labels-idx1-ubyte.gz", 8))

    training = pool("train")
    if validate:
        return [Pool(*(column[part] for column in training)) for part in (slice(-10_000), slice(-10_000, None))]
    return training, pool("t10k")


def perceptron(classes):
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, classes))


def convolutional(classes):
    def block(inputs, outputs, kernel):
        return nn.Conv2d(inputs, outputs, kernel, 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()

    layers = *block(1, 8, 4), *block(8, 32, 5), nn.Flatten(), nn.Linear(800, 128), nn.ReLU(), nn.Linear(128, classes)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


class Jitter(nn.Module):
    """In training, turns, stretches and shifts each image a little."""

    def forward(self, images):
        if not self.training:
            return images
        maps = torch.eye(2, 3) + 0.15 * (2 * torch.rand(len(images), 2, 3) - 1)
        grid = nn.functional.affine_grid(maps, images.shape, align_corners=False)
        return nn.functional.grid_sample(images, grid, align_corners=False)


def augmented(classes):
    """A deeper network for MNIST, which needs fewer images."""

    def block(inputs, outputs, kernel):
        return nn.Conv2d(inputs, outputs, kernel, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)

    trunk = *block(1, 16, 5), *block(16, 32, 3), *block(32, 64, 3), nn.Flatten()
    head = nn.Linear(1024, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, classes)
    return nn.Sequential(Jitter(), *trunk, *head).to(memory_format=torch.channels_last)


def renaming(predicted, truth):
    """For each label, the true class in the one-to-one renaming that is right most often."""
    counts = np.zeros((max(predicted.max(), truth.max()) + 1,) * 2)
    np.add.at(counts, (predicted, truth), 1)
    return linear_sum_assignment(counts, maximize=True)[1]


def report(result, **figures):
    """One line of JSON. The seconds are the CPU time of the whole program."""
    methods = sorted({entry["method"] for entry in result.notes.get("estimates", ())}) or ["exact"]
    rounded = {name: round(float(figure), 4) for name, figure in figures.items()}
    print(json.dumps({**rounded, "inference": methods, "seconds": round(time.process_time(), 1)}))
