"""What `fit` gives, and the files that hold it. Without features, nothing here loads torch."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from algebra import InputError, Neural, Result
from algebra.typing import PathLike, Value
from instantiations.common.arrays import check_rows
from instantiations.common.models import Saveable, open_model, seeded
from instantiations.common.text import listing
from instantiations.miatt.columns.roles import RATERS, WORKER
from instantiations.miatt.features import Features, FeaturesLike, logits_of, rows_of_items
from instantiations.miatt.formats import labels_from
from instantiations.miatt.labels import Labels, LabelsLike
from instantiations.miatt.names import Names, positions_in
from instantiations.miatt.reliability.confusions import Confusions, softmax
from instantiations.miatt.reliability.consensus import Truths, load_crowd

if TYPE_CHECKING:
    import torch

    from instantiations.miatt.training.segmenting import MaskModel


@dataclass(frozen=True)
class Model(Saveable):
    """The class of each labelled item, the reliability of each source and, with features, a classifier of new items.

    The kinds of its `doubts` are "missing" (NA is a class), "spelling", "column" (a source agrees with no other),
    "no_overlap", "one_class", "gold", "reliability" (not every source was trained) and those of any fit.

    Unless it was trained under a `Loss`, `result.values` has the log-probability of each item's labels. The lowest are
    those of the items on which trusted sources disagree.

    >>> from instantiations import miatt
    >>> model = miatt.fit({"ann": list("xxyy"), "bob": list("xxyy"), "cy": list("xxyx")})
    >>> model.labels
    {0: 'x', 1: 'x', 2: 'y', 3: 'y'}
    >>> model.predict({"item": ["new"], "ann": ["y"], "cy": ["x"]})
    {'new': 'y'}
    """

    result: Result

    @property
    def names(self) -> Names:
        """The items, the sources and the classes of the fit."""
        return self._truths.names

    @property
    def has_predictor(self) -> bool:
        """Whether it was fitted with features."""
        return "shape" in self.result.notes

    @property
    def labels(self) -> dict[Value, Value]:
        """The likeliest class of each labelled item."""
        return dict(zip(self.names.items, self._named(self._truths.best), strict=True))

    @property
    def accuracies(self) -> dict[Value, float]:
        """Each source's estimated chance of being right."""
        return dict(zip(self.names.sources, self._confusions.accuracies().tolist(), strict=True))

    def confusion(self, source: object) -> np.ndarray:
        """`[truth, label]`: the chance that this source gives each label, in the order of `names.classes`."""
        if source not in self.names.sources:
            raise InputError(f"there is no source {source!r}")
        return self._confusions.matrix(self.names.sources.index(source))

    def predict(
        self, inputs: LabelsLike | FeaturesLike | None = None, features: FeaturesLike | None = None
    ) -> list[Value] | dict[Value, Value]:
        """The likeliest classes: a list for rows of features, and a dict by item for labels.

        Args:
            inputs: Features `[rows, ...]`, or new labels in any form that `fit` takes, which are weighed by the
                sources' learned reliability. A new source is taken to be like the crowd. By default, the items of the
                fit, which judged each label by the others alone; given again, they may differ on close cases. A model
                that has a predictor takes an array or a frame as features, unless a column names workers or a source.
            features: Beside labels, those of their items. Both then count.
        """
        if inputs is None and features is None:
            return self.labels
        labels, features = self._sorted_out(inputs, features)
        best = self._named(self._scores(labels, features).argmax(axis=1))
        return best if labels is None else dict(zip(labels.names.items, best, strict=True))

    def probabilities(
        self, inputs: LabelsLike | FeaturesLike | None = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """`[rows or items, classes]`, for the arguments of `predict`. Columns follow `names.classes`."""
        if inputs is None and features is None:
            return self._truths.probabilities()
        return softmax(self._scores(*self._sorted_out(inputs, features)))

    def confidences(
        self, inputs: LabelsLike | FeaturesLike | None = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """`[rows or items]`: the probability of the class that `predict` gives."""
        if inputs is None and features is None:
            return self._truths.confidences()
        return self.probabilities(inputs, features).max(axis=1)

    @property
    def _truths(self) -> Truths:
        return self.result.algebra["crowd"]().truths

    @property
    def _confusions(self) -> Confusions:
        return self.result.algebra["crowd"]().confusions

    def _named(self, classes: np.ndarray) -> list[Value]:
        return list(map(self.names.classes.__getitem__, classes.tolist()))

    def _sorted_out(self, inputs: Value, features: FeaturesLike | None) -> tuple[Labels | None, Features | None]:
        if features is None and self._are_features(inputs):
            inputs, features = None, inputs
        if features is not None and not self.has_predictor:
            raise InputError("the model was fitted without features, so it predicts only from labels")
        return (
            None if inputs is None else labels_from(inputs),
            None if features is None else Features.of(features, self.result.notes.get("columns")),
        )

    def _are_features(self, inputs: object) -> bool:
        if isinstance(inputs, str | os.PathLike):
            return Path(inputs).suffix.lower() in (".npy", ".npz")
        if isinstance(inputs, Labels | Mapping) or not self.has_predictor:
            return False
        columns = set(map(str, getattr(inputs, "columns", ()))) - set(self.result.notes.get("columns") or ())
        return not WORKER.places(list(columns)) and columns.isdisjoint(
            name for name in self.names.sources if not str(name).isdecimal()
        )

    def _scores(self, labels: Labels | None, features: Features | None) -> np.ndarray:
        """The log-probability of each class, less a constant for each row."""
        if features is None:
            scores = np.log(self._confusions.shares)
        else:
            check_rows("features", features.array, self.result.notes["shape"])
            rows = np.arange(len(features)) if labels is None else rows_of_items(labels, features)
            scores = logits_of(self.result.algebra["predict"], features, rows)
        if labels is None:
            return scores
        classes = positions_in(self.names.classes, labels.names.classes)
        sources = positions_in(self.names.sources, labels.names.sources)
        if classes.min() < 0:
            stranger = labels.names.classes[classes.argmin()]
            raise InputError(
                f"{labels.place(int((labels.label == classes.argmin()).argmax()))}: {stranger!r} is none of the "
                f"model's classes ({listing(self.names.classes)}); it predicts from labels like those of its fit"
            )
        if sources.max() < 0:
            raise InputError(f"the model knows none of these sources, only {listing(self.names.sources)}")
        if sources.min() < 0 and labels.named_freely and self.result.notes.get("listed_raters"):
            stranger = labels.names.sources[sources.argmin()]
            raise InputError(f"the column {stranger!r} was no source in the fit; list the sources with {RATERS.option}")
        sources[sources < 0] = len(self.names.sources)
        confusions = self._confusions.with_newcomer()
        return scores + confusions.evidence(labels.item, sources[labels.source], classes[labels.label])


def load(path: PathLike, predictor: torch.nn.Module | None = None) -> Model | MaskModel:
    """A saved model of labels or of masks.

    Args:
        path: A file that `save` or `talg miatt fit --out` wrote.
        predictor: If the model was fitted with a module of your own, one that is built like it.

    >>> import tempfile
    >>> from instantiations import miatt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     miatt.fit([[0, 0], [1, 1]]).save(f"{folder}/crowd.model")
    ...     load(f"{folder}/crowd.model").labels
    {0: 0, 1: 1}
    """
    file = open_model(path, "miatt", predictor=predictor)
    notes = file.notes
    if "channels" in notes:
        from instantiations.miatt.training.segmenting import load_segmenter

        return load_segmenter(file, predictor)
    if "shape" not in notes:
        return Model(load_crowd(file, None))
    if predictor is None:
        from instantiations.miatt.training.networks import Classifier

        with seeded(0):
            predictor = Classifier(math.prod(notes["shape"]), notes["classes"])
    return Model(load_crowd(file, Neural(predictor)))
