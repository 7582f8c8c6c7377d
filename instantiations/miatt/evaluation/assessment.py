"""Generating targets from a set of models, and assessing how far they agree."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from algebra import InputError
from algebra.typing import Value
from instantiations.common.arrays import untensored
from instantiations.miatt.columns.roles import ITEM
from instantiations.miatt.labels import Labels, LabelsLike
from instantiations.miatt.masks import Masks
from instantiations.miatt.names import ByItem, pairs_of


@dataclass(frozen=True)
class Assessment:
    """How far some targets agree. These measure agreement, not truth.

    >>> assess([[1, 0], [1, 1], [1, 1]]).partial_representation
    {0: 0.5, 1: 1.0, 2: 1.0}
    """

    partial_representation: dict[Value, float]  # the share of each target's entries that are near the mean target
    coverage: float  # the mean of those
    redundancy: float  # the number of near pairs over that of near entries; up to (N - 1) / 2
    relative_redundancy: float  # as a share of the most that it can be
    quality: float


def generate(models: Mapping[Value, Value] | Iterable[Value], inputs: Value) -> dict[Value, np.ndarray]:
    """Each model's targets `[rows, ...]` for the inputs.

    Args:
        models: A dict by name or a list. A model is a function or a torch module, or has `predict`.
        inputs: What each of them takes, with a row for each item.

    >>> generate({"low": lambda x: x > 0.2, "high": lambda x: x > 0.8}, np.array([0.5]))
    {'low': array([ True]), 'high': array([False])}
    """
    named = dict(models if isinstance(models, Mapping) else enumerate(models))
    if len(named) < 2:
        raise InputError("targets come from at least two models")
    targets = {}
    for name, model in named.items():
        try:
            output = _run(model, inputs)
        except Exception as error:
            raise InputError(f"the model {name!r} raised {type(error).__name__}: {error}") from error
        if output.shape[:1] != (len(inputs),):
            raise InputError(f"the model {name!r} gave the shape {list(output.shape)} for {len(inputs)} inputs")
        targets[name] = output
    return targets


def assess(
    targets: Labels | Masks | ByItem, *, delta: float = 0.5, alpha: float = 1.0, gamma: float = 0.5
) -> Assessment:
    """The partial representation, redundancy and quality of some targets.

    Floats are compared with their mean, and NaN is missing. Any other values are classes, and the mean is then the
    share of the targets that give the same class; for 0 and 1 that is no different.

    Args:
        targets: `Labels`, `Masks`, or a dict or list of equally shaped arrays, one for each target.
        delta: An entry is near the mean target if it is closer than this.
        alpha, gamma: The quality is alpha times the coverage, less gamma times the redundancy.

    >>> assess([[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]]).redundancy
    0.8
    """
    if (
        not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in (delta, alpha, gamma))
        or delta <= 0
    ):
        raise InputError("delta must be a positive number, and alpha and gamma numbers")
    if not isinstance(targets, Labels | Masks | Iterable):
        raise InputError("targets are Labels, Masks, or a dict or list with an array for each")
    if hasattr(targets, "keys") and ITEM.places(list(map(str, targets.keys()))):
        targets = Labels.of(cast("LabelsLike", targets))  # a table with a column of items
    close: np.ndarray
    if isinstance(targets, Labels):
        names = targets.names.sources
        _, pair, alike = np.unique(targets.item * len(targets.names.classes) + targets.label, False, True, True)
        sizes = np.bincount(targets.item)
        near = (sizes[targets.item] - alike[pair]) / sizes[targets.item] < delta
        close, given = np.bincount(targets.source, near), np.bincount(targets.source)
        sums = _pairs(np.bincount(targets.item, near), sizes)
    else:
        names, blocks = _blocks(targets)
        close, given, sums = np.zeros(len(names)), np.zeros(len(names), int), np.zeros(2)
        for sources, values in blocks:
            near, present = _near(values.reshape(len(values), -1), delta)
            close[sources] += near.sum(axis=1)
            given[sources] += present.sum(axis=1)
            sums += _pairs(near.sum(axis=0), present.sum(axis=0))
    if (given > 0).sum() < 2:
        raise InputError("an assessment needs at least two targets")
    shares = {name: float(part / whole) for name, part, whole in zip(names, close, given, strict=True) if whole}
    coverage, redundancy = sum(shares.values()) / len(shares), float(sums[0] / max(close.sum(), 1))
    return Assessment(
        shares,
        coverage,
        redundancy,
        float(sums[0] / sums[1]) if sums[1] else 0.0,
        alpha * coverage - gamma * redundancy,
    )


def _run(model: Value, inputs: Value) -> np.ndarray:
    if hasattr(model, "named_modules"):
        import torch

        modes = {part: part.training for part in model.modules()}
        like = next(model.parameters(), torch.empty(0))
        batch = torch.as_tensor(inputs, device=like.device)
        try:
            with torch.no_grad():
                output = model.eval()(batch.to(like.dtype) if batch.is_floating_point() else batch)
        finally:
            for part, training in modes.items():
                part.training = training
    else:
        output = (model.predict if hasattr(model, "predict") else model)(inputs)
    return np.asarray(untensored(output))


def _blocks(targets: Masks | ByItem) -> tuple[list[Value], Iterable[tuple[np.ndarray, np.ndarray]]]:
    """The names of the targets, and pieces of them: some of their numbers, with those targets' entries stacked."""
    if isinstance(targets, Masks):
        groups = (np.flatnonzero(targets.item == item) for item in range(len(targets.items)))
        return targets.sources, (
            (targets.source[group], np.stack([targets.masks[n] for n in group])) for group in groups
        )
    named = {name: np.asarray(target) for name, target in pairs_of(targets)}
    shapes = {target.shape: name for name, target in named.items()}
    if len(shapes) > 1:
        raise InputError("the targets differ in shape: " + ", ".join(f"{n!r} is {list(s)}" for s, n in shapes.items()))
    return list(named), [(np.arange(len(named)), np.stack(list(named.values())))] if named else []


def _near(values: np.ndarray, delta: float) -> tuple[np.ndarray, np.ndarray]:
    """For [target, entry]: whether it is within delta of the mean, and whether it is there at all."""
    present = (values == values) & (np.not_equal(values, None) if values.dtype == object else True)  # type: ignore[call-overload]
    sizes = present.sum(axis=0).clip(1)
    if values.dtype.kind == "f":
        return np.abs(values - np.nansum(values, axis=0) / sizes) < delta, present
    return present & np.stack([(sizes - (values == target).sum(axis=0)) / sizes < delta for target in values]), present


def _pairs(near: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The pairs of targets that are both near the mean in an entry, and the bound that their count has."""
    return np.array([(near * (near - 1)).sum(), (near * (present - 1)).sum()]) / 2
