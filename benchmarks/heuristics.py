"""What each heuristic of the trainer is worth: `python -m benchmarks.heuristics [SEEDS [EPOCHS]]`.

Each is turned off in turn, on tasks that it was made for and on others. The data are scikit-learn's digits, and a
figure is the mean accuracy on images that no example holds.
"""

import operator
import sys
import time
import warnings

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from algebra import Algebra, DoubtWarning, Example, Examples, Neural, Sort, Task, Var, equal

PAIRS, TRAINING_IMAGES = 2000, 1300
Image, Number, Digit = Sort("Image"), Sort("Number"), Sort("Digit", range(10))
x, y, s = Var("x", Image), Var("y", Image), Var("s", Number)
VARIANTS = {  # options of the family, and of the fit
    "default": ({}, {}),
    "one start": ({}, {"starts": 1}),
    "no splits": ({"split": False}, {}),
    "no rescaling": ({"rescale": False}, {}),
    "constant rate": ({}, {"one_cycle": False}),
    "best grounding only": ({}, {"smooth": 1e-3}),
}
TASKS = {  # the operator, how the examples differ from plain pairs, and the variants to try
    "product": (operator.mul, {}, ["one start", "no splits", "constant rate"]),
    "maximum": (max, {}, ["one start", "no splits", "constant rate"]),
    "less than": (lambda a, b: int(a < b), {}, ["one start", "no splits"]),
    "sum, pixels up to 255": (operator.add, {"brightest": 255}, ["one start", "no rescaling"]),
    "sum of two among three": (operator.add, {"among": 3}, ["best grounding only"]),
    "sum of two among six": (operator.add, {"among": 6}, ["best grounding only"]),
    "difference modulo 10, 1 anchor": (lambda a, b: (a - b) % 10, {"anchors": 1}, []),
    "difference modulo 10, 6 anchors": (lambda a, b: (a - b) % 10, {"anchors": 6}, []),
}


def accuracy(function, variant, seed, epochs, brightest=1, among=0, anchors=0):
    images, labels = load_digits(return_X_y=True)
    images, (family, options) = (images * brightest / 16).astype(np.float32), VARIANTS[variant]
    torch.manual_seed(seed)
    algebra, network = Algebra(), nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
    digit = algebra.hole("digit", [Image], Digit, Neural(network, **family))
    term = equal(algebra.define("op", [Digit, Digit], Number, function)(digit(x), digit(y)), s)
    rows = np.random.default_rng(seed).integers(TRAINING_IMAGES, size=(PAIRS, max(3, among)))
    results = [function(a, b) for a, b, *_ in labels[rows].tolist()]
    if among:
        examples = [Examples(term, {s: results}, {Image: images[rows]})]
    else:
        examples = [Examples(term, {x: images[rows[:, 0]], y: images[rows[:, 1]], s: results})]
    examples += [Example(equal(digit(x), int(labels[row])), pin={x: images[row]}) for row in rows[:anchors, 2]]
    learned = Task(algebra).fit(examples, seed=seed, epochs=epochs, progress=False, **options).algebra["digit"]
    return np.mean(learned(images[TRAINING_IMAGES:]) == labels[TRAINING_IMAGES:])


def main(seeds=3, epochs=30):
    warnings.simplefilter("ignore", DoubtWarning)
    for name, (function, kind, variants) in TASKS.items():
        for variant in ("default", *variants):
            began = time.process_time()
            found = [accuracy(function, variant, seed, epochs, **kind) for seed in range(seeds)]
            seconds = (time.process_time() - began) / seeds
            print(f"{name}, {variant}: {np.mean(found):.3f}, least {min(found):.3f}, {seconds:.1f} CPU s", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
