"""The experiment of Upreti and Belle: bags drawn from labelled images, whose labels only the metrics see."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import InputError
from instantiations.mipll.bags import Bags
from instantiations.mipll.fitting import fit
from instantiations.mipll.formats import Labelled, read_mnist
from instantiations.mipll.layer import lifted
from instantiations.mipll.model import Model
from instantiations.mipll.operators import Operator, function_of, name_of, with_arity


@dataclass(frozen=True)
class Outcome:
    model: Model
    metrics: dict[str, Any]
    truth: np.ndarray  # the labels of the test images
    predicted: np.ndarray


def digits(folder: str | os.PathLike[str] | None) -> tuple[Labelled, Labelled]:
    """MNIST from a folder; or else scikit-learn's 8x8 digits, with every fourth held out."""
    if folder is not None:
        return read_mnist(folder)
    from sklearn.datasets import load_digits

    loaded = load_digits()
    images, held_out = (loaded.images * 255 / 16).astype(np.uint8), np.arange(len(loaded.images)) % 4 == 0
    return (images[~held_out], loaded.target[~held_out]), (images[held_out], loaded.target[held_out])


def bag_labels(operator: Operator, labels: np.ndarray) -> list[Any]:
    """σ of each row of labels."""
    function = with_arity(operator, labels.shape[1])
    return [function(*row) for row in labels.tolist()]


def draw_bags(
    data: Labelled, operator: Operator, count: int, size: int, candidates: int, classes: int, rng: np.random.Generator
) -> Bags:
    """Each bag's candidates are its label and others that the operator can produce, in random order.

    No image is used twice until all have been used.
    """
    images, labels = data
    rounds = [rng.permutation(len(images)) for _ in range(-(-count * size // len(images)))]
    members = np.concatenate(rounds)[: count * size].reshape(count, size)
    truths = bag_labels(operator, labels[members])
    if candidates == 1:
        return Bags(images[members], truths)
    possible = lifted(function_of(operator), size, classes).distribution(torch.zeros(1, size, classes))[0]
    if candidates >= len(possible):
        raise InputError(f"{candidates} candidates say nothing: {name_of(operator)} has only {len(possible)} results")
    sets = []
    for truth in truths:
        others = [possible[i] for i in rng.choice(len(possible), candidates, replace=False) if possible[i] != truth]
        own = [truth, *others[: candidates - 1]]
        sets.append([own[i] for i in rng.permutation(candidates)])
    return Bags(images[members], sets)


def run(
    data: tuple[Labelled, Labelled],
    operator: Operator = "sum",
    *,
    bags: int = 2000,
    bag_size: int = 2,
    candidates: int = 3,
    anchors: int = 0,
    find_operator: bool = False,
    seed: int = 0,
    **options: Any,
) -> Outcome:
    """Train on `bags` bags, validate on a quarter as many made of other images, and score on the test images."""
    (images, labels), test = data
    if len(images) < 2 or len(test[0]) < bag_size:
        raise InputError(f"there are too few images for bags of {bag_size}")
    rng, classes = np.random.default_rng(seed), int(labels.max()) + 1
    parts = np.split(rng.permutation(len(images)), [len(images) * 4 // 5])
    training, validation = (
        draw_bags((images[rows], labels[rows]), operator, count, bag_size, candidates, classes, rng)
        for rows, count in zip(parts, (bags, max(bags // 4, 1)), strict=True)
    )
    known = parts[0][:anchors]
    training = Bags(training.x, training.s, anchor_x=images[known], anchor_y=labels[known])
    began = time.perf_counter()
    model = fit(
        training, "auto" if find_operator else operator, classes=classes, validation=validation, seed=seed, **options
    )
    seconds = time.perf_counter() - began
    probabilities = model.probabilities(test[0])
    facts = {"operator": model.operator, "bags": bags, "bag_size": bag_size, "candidates": candidates, "seed": seed}
    metrics = {**facts, **score(probabilities, test[1], operator, bag_size, rng), "training_seconds": round(seconds, 1)}
    return Outcome(model, metrics, test[1], probabilities.argmax(axis=1))


def score(
    probabilities: np.ndarray, truth: np.ndarray, operator: Operator, size: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Metrics on test images, and on bags made of them. None of them sees a candidate set."""
    from sklearn.metrics import f1_score

    predicted = probabilities.argmax(axis=1)
    members = rng.permutation(len(truth))[: len(truth) // size * size].reshape(-1, size)
    wanted, explained = bag_labels(operator, truth[members]), bag_labels(operator, predicted[members])
    layer, likeliest = lifted(function_of(operator), size, probabilities.shape[1]), []
    for block in torch.from_numpy(probabilities[members]).log().split(max(1, 2048 // size**2)):
        values, log_probs = layer.distribution(block)
        likeliest += [values[place] for place in log_probs.argmax(dim=1).tolist()]
    return {
        "test_images": len(truth),
        "instance_accuracy": float((predicted == truth).mean()),
        "macro_f1": float(f1_score(truth, predicted, average="macro", zero_division=0)),
        "bag_accuracy": float(np.mean([a == b for a, b in zip(likeliest, wanted, strict=True)])),
        "constraint": float(np.mean([a == b for a, b in zip(explained, wanted, strict=True)])),
    }
