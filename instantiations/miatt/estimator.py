"""The classifier of `fit`, as a scikit-learn estimator."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from algebra import InputError
from algebra.typing import Value
from instantiations.common.arrays import Frame
from instantiations.miatt.columns.entries import entries_of_rows
from instantiations.miatt.features import Features
from instantiations.miatt.fitting import fit
from instantiations.miatt.labels import Labels
from instantiations.miatt.names import is_missing, positions_in

if TYPE_CHECKING:
    import torch
    from sklearn.utils import Tags

    from instantiations.miatt.training.losses import Loss


class CrowdClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that learns from the labels of several sources, and learns how reliable each is.

    For probabilities, `cross_val_predict` renumbers each column of `y` by itself and takes a gap for a class. Give it
    a table with no gaps in which every source uses every class, or call `predict_proba` on the folds yourself.

    Args:
        missing: A value in `y` that means no label, beside None and NaN.
        loss, weights, predictor, epochs, seconds, device: As for `miatt.fit`.
        random_state: The seed.

    Attributes:
        classes_: The classes, in the order of the columns of `predict_proba`.
        model_: The `miatt.Model`, which has each source's accuracy.

    >>> X, y = [[0.0], [0.1], [0.9], [1.0]], [["a", "a"], ["a", None], ["b", "b"], [None, "b"]]
    >>> CrowdClassifier(epochs=50).fit(X, y).predict([[0.0], [1.0]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        *,
        missing: object = None,
        loss: Loss | None = None,
        weights: dict[Value, float] | None = None,
        predictor: torch.nn.Module | None = None,
        epochs: int | None = None,
        seconds: float | None = None,
        device: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.missing, self.loss, self.weights, self.predictor = missing, loss, weights, predictor
        self.epochs, self.seconds, self.device, self.random_state = epochs, seconds, device, random_state

    def fit(self, X: ArrayLike | Frame, y: ArrayLike | Frame, gold: Iterable[Value] | None = None) -> CrowdClassifier:
        """Learn from features `[rows, ...]` and labels `[rows, sources]`. `gold` is `[rows]`, with None where unknown.

        Rows are matched by position, as everywhere in scikit-learn, whatever the index of a frame.
        """
        features, rows = dataclasses.replace(Features.of(X), index=None), len(np.asarray(y, object))
        if rows != len(features):
            raise InputError(f"X has {len(features)} rows, but y has {rows}")
        if gold is not None:
            gold = [None if is_missing(answer) or answer == self.missing else answer for answer in gold]
        options = {
            name: getattr(self, name) for name in ("loss", "weights", "predictor", "epochs", "seconds", "device")
        }
        self.model_ = fit(self._labels(y), features, gold=gold, seed=self.random_state or 0, **options)
        classes = self.model_.names.classes
        self.classes_ = np.array(classes, object if len(set(map(type, classes))) > 1 else None)
        self.n_features_in_ = self.model_.result.notes["shape"][0]
        return self

    def predict_proba(self, X: ArrayLike | Frame) -> np.ndarray:
        """`[rows, classes]`."""
        check_is_fitted(self)
        return self.model_.probabilities(features=X)

    def predict(self, X: ArrayLike | Frame) -> np.ndarray:
        """The likeliest class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike | Frame, y: ArrayLike | Frame, sample_weight: ArrayLike | None = None) -> float:
        """The mean over the rows of the share of their labels that are predicted. For `y` `[rows]`, the accuracy."""
        best, labels = self.predict_proba(X).argmax(axis=1), self._labels(y)
        rows, classes = np.array(labels.names.items), positions_in(self.model_.names.classes, labels.names.classes)
        agreed = np.bincount(labels.item, classes[labels.label] == best[rows[labels.item]]) / np.bincount(labels.item)
        return float(np.average(agreed, weights=None if sample_weight is None else np.asarray(sample_weight)[rows]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # For a classifier, cross-validation inspects `y` to stratify it, and refuses the NaN of a missing label.
        tags.estimator_type = "classifier" if hasattr(self, "model_") else None
        return tags

    def _labels(self, y: ArrayLike | Frame) -> Labels:
        """Every column of `y` is a source, and an item is a row number."""
        table = np.asarray(y, object)
        table = table.reshape(len(table), -1)
        sources = list(getattr(y, "columns", range(table.shape[1])))
        return Labels(*entries_of_rows(np.arange(len(table)), sources, list(table.T), self.missing)[:3])
