"""What unlabelled examples of a true constraint add to a few labels: `python -m benchmarks.unlabelled [SEEDS]`.

A perceptron reads scikit-learn's digits. It gets 50 labelled images, and 2,000 tuples of images that meet a constraint.
A figure is the accuracy on images that no example holds, for each seed.
"""

import inspect
import sys
import warnings

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from algebra import Algebra, Bool, DoubtWarning, Examples, Neural, Sort, Task, Var, equal

LABELLED, UNLABELLED, TRAINING_IMAGES = 50, 2000, 1400
Image, Digit = Sort("Image"), Sort("Digit", range(10))
CONSTRAINTS = {
    "none": None,
    "the product is even": lambda a, b: a * b % 2 == 0,
    "both are below 5, or neither": lambda a, b: (a < 5) == (b < 5),
    "the sum is 13": lambda a, b: a + b == 13,
    "the larger is at least 7": lambda a, b: max(a, b) >= 7,
    "a + 1 divides b": lambda a, b: b % (a + 1) == 0,
    "the sum of two is the third": lambda a, b, c: a + b == c,
    "the digit is no multiple of 3": lambda a: a % 3 > 0,
}


def accuracy(holds, seed):
    images, digits = load_digits(return_X_y=True)
    images, rng = (images / 16).astype(np.float32), np.random.default_rng(seed)
    training, test = np.split(np.random.default_rng(0).permutation(len(digits)), [TRAINING_IMAGES])
    torch.manual_seed(seed)
    algebra, network = Algebra(), nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    digit, x, label = algebra.hole("digit", [Image], Digit, Neural(network)), Var("x", Image), Var("label", Digit)
    known = rng.choice(training, LABELLED, replace=False)
    examples = [Examples(equal(digit(x), label), {x: images[known], label: digits[known]})]
    if holds:
        xs = [Var(name, Image) for name in inspect.signature(holds).parameters]
        drawn = rng.choice(training, (30 * UNLABELLED, len(xs)))
        rows = drawn[[holds(*row) for row in digits[drawn].tolist()]][:UNLABELLED]
        constraint = algebra.define("holds", [Digit] * len(xs), Bool, holds)(*map(digit, xs))
        examples.append(Examples(constraint, dict(zip(xs, images[rows.T], strict=True))))
    learned = Task(algebra).fit(examples, seed=seed, progress=False).algebra["digit"]
    return np.mean(learned(images[test]) == digits[test])


def main(seeds=5):
    warnings.simplefilter("ignore", DoubtWarning)
    for name, holds in CONSTRAINTS.items():
        found = [accuracy(holds, seed) for seed in range(seeds)]
        print(f"{name}: {np.mean(found):.3f}, from {np.round(found, 3).tolist()}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
