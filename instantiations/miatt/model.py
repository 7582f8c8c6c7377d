"""What `fit` gives, and the files that hold it. Without features, nothing here loads torch."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from algebra import InputError, Neural, Result, Task
from instantiations.common.arrays import as_array, check_rows, finite_rows
from instantiations.common.models import Saveable, open_model, seeded
from instantiations.miatt import template
from instantiations.miatt.consensus import Consensus
from instantiations.miatt.labels import Names

if TYPE_CHECKING:
    import torch

    from instantiations.miatt.segmenting import MaskModel

_PIECE = 1 << 22  # numbers


@dataclass(frozen=True)
class Model(Saveable):
    """The class of each labelled item, the reliability of each source and, with features, a classifier of new items."""

    result: Result

    @property
    def names(self) -> Names:
        return self._hole("truth").names

    @property
    def labels(self) -> dict[Any, Any]:
        """The likeliest class of each labelled item."""
        return dict(zip(self.names.items, self._named(self._hole("truth").best), strict=True))

    @property
    def accuracies(self) -> dict[Any, float]:
        """Each source's estimated chance of being right."""
        return dict(zip(self.names.sources, self._hole("gives").accuracies().tolist(), strict=True))

    def confusion(self, source: Any) -> np.ndarray:
        """`[truth, label]`: the chance that this source gives each label, in the order of `names.classes`."""
        if source not in self.names.sources:
            raise InputError(f"there is no source {source!r}")
        return self._hole("gives").matrix(self.names.sources.index(source))

    def predict(self, features: Any) -> list[Any]:
        """A class for each row of `features`."""
        return self._named(self._logits(features).argmax(axis=1))

    def probabilities(self, features: Any = None) -> np.ndarray:
        """A row for each row of `features`, or without them for each of `names.items`; a column for each class."""
        return self._hole("truth").probabilities() if features is None else softmax(self._logits(features))

    def confidences(self, features: Any = None) -> np.ndarray:
        """Likewise, but only the probability of the class that is given."""
        return self._hole("truth").confidences() if features is None else self.probabilities(features).max(axis=1)

    def _hole(self, name: str) -> Any:
        return self.result.algebra[name]

    def _named(self, classes: np.ndarray) -> list[Any]:
        return list(map(self.names.classes.__getitem__, classes.tolist()))

    def _logits(self, features: Any) -> np.ndarray:
        if (shape := self.result.notes.get("shape")) is None:
            raise InputError("the model was fitted without features, so it knows only the labelled items")
        array = as_features(features)
        check_rows("features", array, shape)
        return np.concatenate(list(map(self._hole("predict").batched, feature_pieces(array, np.arange(len(array))))))


def softmax(logits: np.ndarray) -> np.ndarray:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def as_features(features: Any) -> np.ndarray:
    array = as_array("the features", features)
    if not array.ndim or not array.size:
        raise InputError("features are an array of numbers with a row for each item")
    return array[:, None] if array.ndim == 1 else array


def feature_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        chosen = np.asarray(array[rows], np.float32)
    for row in rows[~finite_rows(chosen)][:1]:
        raise InputError(f"row {row} of the features holds NaN or an infinity")
    return chosen


def feature_pieces(array: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """A few of the rows at a time, since the array may be larger than memory."""
    step = max(1, _PIECE // array[0].size)
    return (feature_rows(array, rows[start : start + step]) for start in range(0, len(rows), step))


def stored_task(predictor: torch.nn.Module | None) -> Task:
    """The holes that a model file fills."""
    task, _ = template.consensus(Consensus())
    if predictor is not None:
        task.algebra.hole("predict", [template.Input], template.Prediction, Neural(predictor))
    return task


def load(path: str | os.PathLike[str], predictor: torch.nn.Module | None = None) -> Model | MaskModel:
    """A saved model. If it was fitted with a predictor of your own, give a module like that one."""
    file = open_model(path, "miatt", predictor=predictor)
    notes = file.notes
    if "channels" in notes:
        from instantiations.miatt.segmenting import load_segmenter

        return load_segmenter(file, predictor)
    if "shape" in notes and predictor is None:
        from instantiations.miatt.networks import Classifier

        with seeded(0):
            predictor = Classifier(math.prod(notes["shape"]), notes["classes"])
    return Model(stored_task(predictor if "shape" in notes else None).load(file))
