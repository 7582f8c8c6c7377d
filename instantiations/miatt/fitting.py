"""Fitting to class labels."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra import Budget, Doubt, InputError, whole_fit
from algebra.typing import PathLike, Value
from instantiations.common.arrays import Frame
from instantiations.common.text import listing
from instantiations.miatt.features import Features, FeaturesLike
from instantiations.miatt.formats import answers_in, labels_from, read_predictions
from instantiations.miatt.labels import Labels, LabelsLike
from instantiations.miatt.model import Model
from instantiations.miatt.names import ByItem, is_missing, pairs_of, positions_in
from instantiations.miatt.reliability.consensus import Consensus

if TYPE_CHECKING:
    import torch

    from instantiations.miatt.training.losses import Loss


@whole_fit
def fit(
    labels: LabelsLike,
    features: FeaturesLike | None = None,
    *,
    gold: ByItem | Frame | PathLike | None = None,
    item: str | int | None = None,
    worker: str | int | None = None,
    label: str | int | None = None,
    raters: Sequence[str | int] | None = None,
    header: bool | None = None,
    missing: object = None,
    loss: Loss | None = None,
    weights: Mapping[Value, float] | None = None,
    predictor: torch.nn.Module | None = None,
    seed: int = 0,
    seconds: float | None = None,
    **options: Any,
) -> Model:
    """Learn each item's class and how reliable each source is. With features, learn a classifier together with them.

    Args:
        labels: A table's path, a data frame or dict of columns, an array `[items, sources]`, or `Labels`.
        features: An array `[rows, ...]` or an .npy file, in which an item is a row number; or a data frame, in which
            it is named by the index or by a column `item`.
        gold: The true class of some items: a dict or Series by item, a list with None for the rest if items are row
            numbers, the name of a column of `labels`, or a data frame or the `Path` of a table with the columns item
            and label.
        item, worker, label, raters, header: How to read a table of `labels`, as for `read_labels`.
        missing: A value that means no label.
        loss: Train the predictor under this loss, and not together with the reliabilities.
        weights: With a loss, the weight of each source by name. The others have 1.
        predictor: A torch module from features to logits `[rows, classes]`, in place of the default perceptron.
        seed: The same seed gives the same model.
        seconds: Stop after so long, with the best model so far.
        options: Those of `Task.fit`, such as `epochs`, `device` and `checkpoint`.

    >>> model = fit({"ann": list("xxyy"), "bob": list("xyyx"), "cy": list("xxyx")}, gold={3: "y"})
    >>> model.labels[3], max(model.accuracies, key=model.accuracies.get)
    ('y', 'ann')
    """
    budget, gold_column = Budget.of(seconds), gold if isinstance(gold, str) else None
    labels = labels_from(
        labels, missing, header, item=item, worker=worker, label=label, raters=raters, gold=gold_column
    )
    if len(labels.names.classes) < 2:
        raise InputError(f"every label is {labels.names.classes[0]!r}, so there is nothing to learn")
    if weights is not None and loss is None:
        raise InputError("weights go with a loss; without one, the reliability of each source is learned")
    if features is None and (loss is not None or predictor is not None):
        raise InputError("a loss or a predictor needs features")
    answers = _gold_classes(labels.gold if gold is None or gold_column else gold, labels)
    known = np.full(len(labels.names.items), -1)
    places = positions_in(labels.names.items, list(answers))
    known[places[places >= 0]] = np.array(list(answers.values()), np.int64)[places >= 0]
    unlabelled = {name: answer for (name, answer), place in zip(answers.items(), places, strict=True) if place < 0}

    def seconds_left() -> float | None:
        return None if seconds is None else budget.seconds_left

    if features is None:
        if unlabelled and len(unlabelled) == len(answers):
            raise InputError(f"none of the gold items ({listing(list(answers))}) has a label")
        model = Model(Consensus(labels, known).fit(seed=seed, seconds=seconds_left(), **options))
        if unlabelled:
            finding = f"the gold items {listing(list(unlabelled))} have no label, so they are left out"
            model.doubts.append(Doubt("gold", finding, "check their names, or remove them"))
    else:
        from instantiations.miatt.training.classifying import Classification

        problem = Classification.of(labels, Features.of(features), known, unlabelled)
        # A resumed fit must begin from the same reliabilities, so one with a checkpoint finds them in full.
        alone = Consensus(labels, known).fit(seconds=None if options.get("checkpoint") else seconds_left())
        if alone.notes.get("interrupted"):
            raise KeyboardInterrupt  # There is no predictor yet to keep.
        model = Model(problem.fit(alone, predictor, loss, weights, seed=seed, seconds=seconds_left(), **options))
    model.result.notes.update(instantiation="miatt", listed_raters=labels.listed_raters)
    model.doubts.extend(labels.doubts())
    if len(set(model.labels.values())) == 1 < len(labels.names.items):
        finding = f"every item gets the class {next(iter(model.labels.values()))!r}"
        model.doubts.append(Doubt("one_class", finding, "give more labels for each item, or `gold` for other classes"))
    return model


def _gold_classes(gold: Value, labels: Labels) -> dict[Value, int]:
    """The position of each gold answer among the classes, by item."""
    if isinstance(gold, os.PathLike):
        gold = read_predictions(gold)
    if isinstance(gold, Frame):
        gold = answers_in(gold)
    if not hasattr(gold, "__len__"):
        raise InputError("gold is a dict or Series by item, a list, the name of a column, or a table")
    pairs = pairs_of(gold.tolist() if hasattr(gold, "tolist") and not hasattr(gold, "items") else gold)
    answers = {name: answer for name, answer in pairs if not is_missing(answer)}
    places = positions_in(labels.names.classes, list(answers.values())).tolist()
    if -1 in places:
        name = list(answers)[places.index(-1)]
        raise InputError(
            f"the gold answer {answers[name]!r} of item {name!r} is none of the classes that the sources give "
            f"({listing(labels.names.classes)})"
        )
    return dict(zip(answers, places, strict=True))
