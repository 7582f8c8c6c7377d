"""Fitting to class labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from algebra import Examples, InputError, Result
from instantiations.miatt import template
from instantiations.miatt.consensus import Consensus
from instantiations.miatt.labels import Labels
from instantiations.miatt.model import Model

if TYPE_CHECKING:
    import torch

    from instantiations.miatt.losses import Loss


def fit(
    labels: Any,
    features: Any = None,
    *,
    loss: Loss | None = None,
    weights: Mapping[Any, float] | None = None,
    predictor: torch.nn.Module | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Learn how reliable each source is and each item's class, from anything that `Labels.of` takes.

    With `features`, in which an item is a row number, a predictor is learned together with the reliabilities; or, if
    a `loss` is given, under that loss and the sources' `weights`. Other keywords go to `Task.fit`.
    """
    labels = Labels.of(labels)
    if len(labels.names.classes) < 2:
        raise InputError(f"every label is {labels.names.classes[0]!r}, so there is nothing to learn")
    if weights is not None and loss is None:
        raise InputError("weights go with a loss; without one, the reliability of each source is learned")
    if features is None:
        if loss is not None or predictor is not None:
            raise InputError("a loss or a predictor needs features")
        return Model(_consensus(labels, seed=seed, **options))
    from instantiations.miatt.classifying import fit_classifier

    alone = _consensus(labels, seed=seed)
    if alone.notes.get("interrupted"):
        raise KeyboardInterrupt  # there is no predictor yet to keep
    return fit_classifier(labels, features, alone, loss, weights, predictor, seed, options)


def _consensus(labels: Labels, **options: Any) -> Result:
    task, term = template.consensus(Consensus(labels.names))
    pins = {template.item: labels.item, template.source: labels.source, template.given: labels.label}
    result = task.fit(Examples(term, pins), **options)
    result.notes.update(instantiation="miatt")
    return result
