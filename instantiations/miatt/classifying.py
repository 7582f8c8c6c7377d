"""Learning a classifier of features from class labels, with the sources' reliability or under a loss."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from algebra import Examples, InputError, Neural, Result, Stream, Training, vectorized
from instantiations.common.models import seeded
from instantiations.miatt import template
from instantiations.miatt.confusions import Confusions
from instantiations.miatt.consensus import Truths
from instantiations.miatt.labels import Labels, source_weights
from instantiations.miatt.losses import Loss
from instantiations.miatt.model import Model, as_features, feature_pieces, feature_rows, softmax, stored_task
from instantiations.miatt.networks import Classifier, Reliability

_STEPS = 1500
_TARGETS = 64  # of one item, in training; more would tell little, and every item is padded to the most
_CONFUSIONS = 1 << 21  # entries in all; past this they stay as the labels alone give them
_COPIED = 1 << 27  # numbers of the features; more are read as minibatches need them


def fit_classifier(
    labels: Labels,
    features: Any,
    alone: Result,
    loss: Loss | None,
    weights: Mapping[Any, float] | None,
    predictor: torch.nn.Module | None,
    seed: int,
    options: dict[str, Any],
) -> Model:
    """`alone` is the consensus of the labels, where the reliabilities begin."""
    array, classes = as_features(features), len(labels.names.classes)
    rows = row_numbers(labels, len(array))
    stream = Stream(len(rows), lambda own: feature_rows(array, rows[own]))
    inputs = stream[:] if len(rows) * array[0].size <= _COPIED else stream
    notes = {"shape": list(array.shape[1:]), "classes": classes, "own_predictor": predictor is not None}
    if predictor is None:
        with seeded(seed):
            predictor = Classifier(array[0].size, classes)
        predictor.measure(array, rows, classes)
    if options.get("epochs") is None:
        steps = Training(batch_size=options.get("batch_size", Training.batch_size)).schedule(len(rows))[1]
        options["epochs"] = max(5, math.ceil(_STEPS / steps))
    options = {"starts": 1, **options, "seed": seed}
    entries = labels.by_item(_TARGETS, seed)
    source, label = (np.where(entries < 0, -1, column[entries]) for column in (labels.source, labels.label))
    filling: dict[str, Any] = {name: alone.algebra[name] for name in ("truth", "gives")}
    if loss is None:
        result, filling["gives"] = _jointly(predictor, filling["gives"], inputs, np.stack([source, label], 2), options)
        logits = map(result.algebra["predict"].batched, feature_pieces(array, rows))  # type: ignore[attr-defined]
        filling["truth"] = _posterior(labels, np.concatenate(list(logits)), filling["gives"])
    else:
        if not isinstance(loss, Loss):
            raise InputError(f'a loss is a miatt.Loss, such as Loss("dice", "A"), not {loss!r}')
        own = dataclasses.replace(loss, categorical=True)
        result = own.fit(
            Neural(predictor, rescale=False),
            inputs,
            label,
            source_weights(labels.names.sources, weights)[source],
            **options,
        )
    task = stored_task(predictor)
    algebra = task.algebra.fill(filling, predict=result.algebra["predict"])
    return Model(
        dataclasses.replace(result, task=task, algebra=algebra, notes={**alone.notes, **result.notes, **notes})
    )


def row_numbers(labels: Labels, rows: int) -> np.ndarray:
    """The row of the features for each item."""
    first: dict[int, int] = {}
    for item, name in enumerate(labels.names.items):
        digits = str(name).removesuffix(".0")
        if not (digits.isdecimal() and len(digits) < 19 and int(digits) < rows):
            raise InputError(
                f"{labels.place_of_item(item)}: an item is a row of the features, from 0 to {rows - 1}, not {name!r}"
            )
        if (earlier := first.setdefault(int(digits), item)) != item:
            other = f"{labels.names.items[earlier]!r} in {labels.place_of_item(earlier)}"
            raise InputError(
                f"{labels.place_of_item(item)}: item {name!r} is the same row as {other}; spell them alike"
            )
    return np.array(list(first))


def _jointly(
    predictor: torch.nn.Module, start: Confusions, inputs: Any, targets: np.ndarray, options: dict[str, Any]
) -> tuple[Result, Confusions]:
    sources, classes = start.habit.shape

    def fixed(targets: np.ndarray) -> np.ndarray:
        chances = start.batched(targets[..., :1].clip(0), np.arange(classes), targets[..., 1:].clip(0))
        return (np.log(chances) * (targets[..., :1] >= 0)).sum(axis=1)

    def surprise(logits: torch.Tensor, evidence: torch.Tensor) -> torch.Tensor:
        if logits.shape != evidence.shape:
            raise InputError(f"the predictor must return logits [rows, {classes}], not {list(logits.shape)}")
        return -(logits.log_softmax(dim=1) + evidence).logsumexp(dim=1)

    learned = sources * classes**2 <= _CONFUSIONS
    reliability: Any = vectorized(fixed)
    if learned:
        matrices = start.batched(*np.ogrid[:sources, :classes, :classes])
        reliability = Neural(Reliability(matrices, start.strength.item(), len(inputs)))
    task, term = template.joint(Neural(predictor, rescale=False), reliability, vectorized(surprise, tensors=True))
    result = task.fit(Examples(term, {template.x: inputs, template.t: targets}), **options)
    if not learned:
        return result, start
    matrices = result.algebra["evidence"].module.log_confusions().exp().numpy(force=True)  # type: ignore[attr-defined]
    return result, dataclasses.replace(
        start, strength=np.array([1e-9]), cells=np.arange(matrices.size), counts=matrices.ravel()
    )


def _posterior(labels: Labels, logits: np.ndarray, confusions: Confusions) -> Truths:
    """Each item's class, by the predictor and all its labels together."""
    scores, classes = logits.astype(float), np.arange(logits.shape[1])
    for part in np.array_split(np.arange(len(labels)), math.ceil(len(labels) * len(classes) / 2**22)):
        chances = confusions.batched(labels.source[part, None], classes, labels.label[part, None])
        np.add.at(scores, labels.item[part], np.log(chances))
    return Truths(labels.names, np.broadcast_to(classes[:, None], scores.T.shape), softmax(scores).T.astype(np.float32))
