"""The experiment of Upreti and Belle: bags drawn from labelled images, whose labels only the metrics see."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import InputError, Stopwatch, grid_of
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.fitting import fit
from instantiations.mipll.formats import Labelled, read_mnist
from instantiations.mipll.layer import lifted
from instantiations.mipll.model import Model
from instantiations.mipll.operators import Operator, addition, function_of, name_of, with_arity

_LONGEST_LISTED_ADDITION = 4  # digits in a bag


@dataclass(frozen=True)
class Outcome:
    model: Model
    bags: Bags  # those of training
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


def corrupt(labels: list[Any], possible: list[Any], rate: float, rng: np.random.Generator) -> list[Any]:
    """Each label, or with probability `rate` another of the `possible` ones, uniformly."""
    steps = rng.integers(1, len(possible), len(labels)) * (rng.random(len(labels)) < rate)
    return [possible[(possible.index(label) + step) % len(possible)] for label, step in zip(labels, steps, strict=True)]


def draw_bags(
    data: Labelled,
    operator: Operator,
    count: int,
    size: int,
    candidates: int,
    classes: int,
    rng: np.random.Generator,
    noise: float = 0.0,
) -> Bags:
    """Each bag's candidates are its label and others that the operator can produce, in random order.

    No image is used twice until all have been used. A share `noise` of the labels is corrupted first.
    """
    images, labels = data
    rounds = [rng.permutation(len(images)) for _ in range(-(-count * size // len(images)))]
    members = np.concatenate(rounds)[: count * size].reshape(count, size)
    truths = bag_labels(operator, labels[members])
    if candidates == 1 and not noise:
        return Bags(images[members], truths)
    possible = lifted(function_of(operator), size, classes).distribution(torch.zeros(1, size, classes))[0]
    truths = corrupt(truths, possible, noise, rng) if noise else truths
    if candidates >= len(possible):
        raise InputError(f"{candidates} candidates say nothing: {name_of(operator)} has only {len(possible)} results")
    return Bags(images[members], candidate_sets(truths, possible, candidates, rng))


def candidate_sets(labels: list[Any], possible: list[Any], count: int, rng: np.random.Generator) -> list[list[Any]]:
    """Each label with others of the `possible` ones, `count` in all, in random order."""
    sets = []
    for label in labels:
        others = [possible[i] for i in rng.choice(len(possible), count, replace=False) if possible[i] != label]
        members = [label, *others[: count - 1]]
        sets.append([members[i] for i in rng.permutation(count)])
    return sets


def run(
    data: tuple[Labelled, Labelled],
    operator: Operator = "sum",
    *,
    bags: int = 2000,
    bag_size: int = 2,
    candidates: int = 3,
    anchors: int = 0,
    noise: float = 0.0,
    find_operator: Any = False,
    seed: int = 0,
    **options: Any,
) -> Outcome:
    """Train on `bags` bags, validate on a quarter as many made of other images, and score on the test images.

    `noise` corrupts that share of the labels of both, and `fit` is not told. `find_operator` is True for "auto", or
    what else `fit` gets in place of the operator. The anchors are of different classes, as far as they go.
    """
    (images, labels), test = data
    if len(images) < 2 or len(test[0]) < bag_size:
        raise InputError(f"there are too few images for bags of {bag_size}")
    rng, classes = np.random.default_rng(seed), int(labels.max()) + 1
    parts = np.split(rng.permutation(len(images)), [len(images) * 4 // 5])
    training, validation = (
        draw_bags((images[rows], labels[rows]), operator, count, bag_size, candidates, classes, rng, noise)
        for rows, count in zip(parts, (bags, max(bags // 4, 1)), strict=True)
    )
    firsts = np.sort(np.unique(labels[parts[0]], return_index=True)[1])
    known = parts[0][np.concatenate([firsts, np.delete(np.arange(len(parts[0])), firsts)])[:anchors]]
    training = Bags(training.x, training.s, anchor_x=images[known], anchor_y=labels[known])
    stopwatch = Stopwatch()
    offered = "auto" if find_operator is True else find_operator or operator
    if options.get("classifier") is None and grid_of(images.shape[1:]):
        options.setdefault("augment", True)
    model = fit(training, offered, classes=classes, validation=validation, seed=seed, **options)
    seconds = stopwatch.seconds
    probabilities = model.probabilities(test[0])
    facts = {"operator": model.operator, "bags": bags, "bag_size": bag_size, "candidates": candidates, "seed": seed}
    metrics = {**facts, **score(probabilities, test[1], operator, bag_size, rng)}
    metrics.update(estimated_noise=model.noise, training_seconds=round(seconds, 1))
    return Outcome(model, training, metrics, test[1], probabilities.argmax(axis=1))


def score(
    probabilities: np.ndarray, truth: np.ndarray, operator: Operator, size: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Metrics on test images, and on bags made of them. None of them sees a candidate set."""
    from sklearn.metrics import f1_score

    predicted = probabilities.argmax(axis=1)
    members = rng.permutation(len(truth))[: len(truth) // size * size].reshape(-1, size)
    wanted, explained = bag_labels(operator, truth[members]), bag_labels(operator, predicted[members])
    likeliest = explained  # the results of a long addition cannot be listed
    if function_of(operator) is not addition or size <= _LONGEST_LISTED_ADDITION:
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
