"""A fitted classifier of instances."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import InputError, Neural, Result, Stream
from instantiations.common.arrays import as_array, check_rows, finite_rows
from instantiations.common.models import Saveable, open_model, seeded
from instantiations.mipll.classifiers import default_classifier, is_image
from instantiations.mipll.operators import NAMED
from instantiations.mipll.template import Template, classifier_name

_BYTES = 32  # a picture with a larger number is taken to be on the scale 0..255


@dataclass(frozen=True)
class Model(Saveable):
    """A classifier of instances. `result.value` is the share of training examples that it explains."""

    result: Result

    @property
    def operator(self) -> str:
        """The name of the operator, given or found."""
        return self.result.notes["operator"]

    @property
    def relabellings(self) -> dict[str, Any]:
        """What the bags left open about the meaning of the labels; see `open_relabellings`."""
        return self.result.notes["relabellings"]

    @property
    def table(self) -> np.ndarray | None:
        """A found table or formula, with an axis for each position. An entry that no bag showed is None."""
        notes = self.result.notes
        return np.array(notes["table"]).reshape([notes["classes"]] * notes["table_axes"]) if "table" in notes else None

    @property
    def noise(self) -> float | None:
        """The estimated share of training bags whose label is wrong, or None if they cannot tell, or it stopped."""
        return self.result.notes.get("noise")

    @property
    def mislabelled(self) -> list[int]:
        """The rows of the training bags whose label is probably wrong, the surest first."""
        return self.result.notes.get("mislabelled", [])

    @property
    def violated(self) -> list[int]:
        """The rows of all training bags that the model does not explain."""
        return self.result.notes.get("violated", [])

    def predict(self, instances: Any, position: int | None = None) -> np.ndarray:
        """A label for each of `instances [N, ...]`. With a classifier for each position, say which, from 0."""
        return self._classifier(position)(self._checked(instances))

    def probabilities(self, instances: Any, position: int | None = None) -> np.ndarray:
        """`[N, classes]`"""
        return self._classifier(position).probabilities(self._checked(instances))

    def _classifier(self, position: int | None) -> Any:
        count = self.result.notes.get("classifiers", 1)
        if count > 1 and position not in range(count):
            raise InputError(f"the model has a classifier for each position; give a position from 0 to {count - 1}")
        return self.result.algebra[classifier_name(position or 0 if count > 1 else 0)]

    def _checked(self, instances: Any) -> Any:
        notes, array = self.result.notes, as_array("the instances", instances)
        check_rows("instances", array, notes["shape"])
        for row in np.flatnonzero(~finite_rows(array))[:1]:
            raise InputError(f"row {row}: the instance holds NaN or an infinity")
        # Pictures come as 0..255 or as 0..1, and must read the same either way.
        scale, largest = 1.0, array.max(initial=0)
        if is_image(notes["shape"]) and notes["range"][0] >= 0 and notes["range"][1] <= 255:
            if notes["range"][1] <= 1 and largest > _BYTES:
                scale = 1 / 255
            elif notes["range"][1] > _BYTES and largest <= 1 and array.dtype.kind in "fb":
                scale = 255
        if scale == 1 and notes["bytes"] == (array.dtype == np.uint8):
            return array
        factor = np.float32(scale / 255 if notes["bytes"] else scale)  # as a network gets bytes
        return Stream(len(array), lambda rows: array[rows].astype(np.float32) * factor) if len(array) else array


def load(path: str | os.PathLike[str], classifier: torch.nn.Module | list[torch.nn.Module] | None = None) -> Model:
    """A saved model. If it was fitted with classifiers of your own, give modules like those."""
    file = open_model(path, "mipll", ("operator", "classes", "shape", "range", "bytes"), classifier=classifier)
    notes = file.notes
    with seeded(0):
        module = default_classifier(notes["shape"], notes["classes"]) if classifier is None else classifier
    modules = module if isinstance(module, list) else [module] * notes.get("classifiers", 1)

    def unsaved(a: int, b: int) -> None:
        raise InputError(f"the operator {notes['operator']} is a function of your own, which {path} does not hold")

    operators = {notes["operator"]: NAMED.get(notes["operator"], unsaved)}
    return Model(Template(operators, notes["classes"], [Neural(own) for own in modules], [2]).task.load(file))
