"""`fit` as a scikit-learn estimator, whose samples are bags."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from algebra import Grammar, InputError
from algebra.typing import ColumnLike, Value
from instantiations.common.arrays import as_array
from instantiations.mipll.classifiers import Networks
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.data.frames import instances_by_row, is_frame
from instantiations.mipll.fitting import fit
from instantiations.mipll.operators import Operators


class BagClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of bags that learns to classify their instances.

    `X` is `[N, M, ...]`, a list of bags `[M, ...]` of any sizes, or a data frame with an instance in each cell. With
    `bag_size` it is `[N, M * features]`, with the instances side by side, as the transformers of a `Pipeline` need it.
    `y` is `[N]` labels or `[N, K]` candidates.

    Args:
        operator, classes, classifier, each_position, augment, noise, epochs, seconds, device: As for `mipll.fit`.
        bag_size: The number of instances in a row of a flat `X`.
        random_state: The seed.

    Attributes:
        classes_: The labels of bags in `y`, in the order of the columns of `predict_proba`.
        model_: The `mipll.Model`, which classifies single instances.

    >>> hidden = np.random.default_rng(0).integers(0, 3, (100, 2))
    >>> X, y = np.eye(3)[hidden].reshape(100, 6), hidden.sum(axis=1)
    >>> BagClassifier("sum", classes=3, bag_size=2, epochs=20).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        operator: Operators | Grammar = "sum",
        *,
        classes: int = 10,
        bag_size: int | None = None,
        classifier: Networks | None = None,
        each_position: bool = False,
        augment: bool | None = None,
        noise: float | None = None,
        epochs: int | None = None,
        seconds: float | None = None,
        device: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.operator, self.classes, self.bag_size, self.classifier = operator, classes, bag_size, classifier
        self.each_position, self.augment, self.noise, self.epochs = each_position, augment, noise, epochs
        self.seconds, self.device, self.random_state = seconds, device, random_state

    def fit(self, X: ColumnLike, y: ColumnLike, sample_weight: ArrayLike | None = None) -> BagClassifier:
        """Learn from bags and their labels."""
        if y is None:
            raise InputError("fit needs y, the labels of the bags")
        options = {name: value for name, value in self.get_params(deep=False).items() if name != "bag_size"}
        state, bags = options.pop("random_state"), self._bags(X, y, reset=True)
        seed = state.randint(2**31) if isinstance(state, np.random.RandomState) else state or 0
        self.model_ = fit(bags, weights=sample_weight, seed=seed, **options)
        self.classes_ = np.unique(bags.s)
        if self.bag_size is not None:
            self.n_features_in_ = int(np.prod(bags.x.shape[1:]))
        return self

    def predict_proba(self, X: ColumnLike) -> np.ndarray:
        """`[N, classes_]`: the probability of each label of a bag, given that it is one of those."""
        check_is_fitted(self)
        labels, probabilities = self.model_.bag_probabilities(self._bags(X))
        wanted, columns = self.classes_.tolist(), dict(zip(labels, probabilities.T, strict=True))
        if self.classes_.dtype.kind == "U" and all(isinstance(label, int) for label in labels):
            wanted = list(map(int, wanted))  # `fit` has read the text as numbers
        found = np.stack([columns.get(label, np.zeros(len(probabilities))) for label in wanted], axis=1)
        return (found + 1e-300) / (found + 1e-300).sum(axis=1, keepdims=True)

    def predict(self, X: ColumnLike) -> np.ndarray:
        """The likeliest label of each bag."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_instances(self, X: ColumnLike) -> np.ndarray:
        """`[N, M]`: the label of each instance, and -1 past the end of a shorter bag."""
        check_is_fitted(self)
        return self.model_.predict(self._bags(X))

    def score(self, X: ColumnLike, y: ColumnLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the bags whose predicted label is theirs, or is among their candidates."""
        predicted, bags = self.predict(X), self._bags(X, y).weighted(sample_weight)
        return float(np.average((bags.s == predicted[:, None]).any(axis=1), weights=bags.weights))

    def _bags(self, X: Value, y: ColumnLike | None = None, reset: bool = False) -> Bags:
        if is_frame(X):  # scikit-learn refuses other names, or another order, than those of `fit`
            validate_data(self, X, reset=reset, skip_check_array=True)
            X = instances_by_row(X) if len(X) and np.ndim(X.iloc[0, 0]) else X.to_numpy(float)
        elif getattr(X, "ndim", None) == 1:  # a series or an array of bags
            X = list(X)
        if isinstance(X, list | tuple) and (self.bag_size is None or (X and np.ndim(X[0]) > 1)):
            return Bags.of_lists(X, np.zeros(len(X), int) if y is None else y)
        x = as_array("X", X.toarray() if hasattr(X, "toarray") else X)
        if x.ndim == 2 and (not self.bag_size or x.shape[1] % self.bag_size):
            raise InputError(f"X has {x.shape[1]} columns, so bag_size must say how many instances share them equally")
        x = x.reshape(len(x), self.bag_size or 1, -1) if x.ndim == 2 else x
        return Bags(x, np.zeros(len(x), int) if y is None else y)
