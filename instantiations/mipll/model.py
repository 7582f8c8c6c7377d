"""A fitted classifier of instances."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from algebra import InputError, ModelFile, Neural, Result
from instantiations.mipll.bags import as_array, finite_rows
from instantiations.mipll.classifiers import default_classifier, is_image
from instantiations.mipll.operators import NAMED
from instantiations.mipll.template import Template

_BYTES = 32  # a picture with a larger number is taken to be on the scale 0..255


@dataclass(frozen=True)
class Model:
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

    def predict(self, instances: Any) -> np.ndarray:
        """A label for each of `instances [N, ...]`."""
        return self.result.algebra["classify"](self._checked(instances))

    def probabilities(self, instances: Any) -> np.ndarray:
        """`[N, classes]`"""
        return self.result.algebra["classify"].probabilities(self._checked(instances))  # type: ignore[attr-defined]

    def save(self, path: str | os.PathLike[str]) -> None:
        self.result.save(path)

    def _checked(self, instances: Any) -> np.ndarray:
        notes, array = self.result.notes, as_array("the instances", instances)
        if list(array.shape[1:]) != notes["shape"]:
            wanted = ", ".join(map(str, ["N", *notes["shape"]]))
            raise InputError(f"the model reads instances [{wanted}], but these have the shape {list(array.shape)}")
        for row in np.flatnonzero(~finite_rows(array, 1))[:1]:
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
        return array.astype(np.float32) * np.float32(
            scale / 255 if notes["bytes"] else scale
        )  # as a network gets bytes


def load(path: str | os.PathLike[str], classifier: torch.nn.Module | None = None) -> Model:
    """A saved model. If it was fitted with a classifier of your own, give a module like that one."""
    file = ModelFile.read(path)
    notes = file.notes
    if notes.get("instantiation") != "mipll" or not {"operator", "classes", "shape", "range", "bytes"} <= notes.keys():
        raise InputError(f"{path} is not a model that `talg mipll fit` wrote")
    if classifier is None and notes.get("own_classifier"):
        raise InputError(f"{path} was fitted with a classifier of its own; load it with mipll.load(path, classifier)")
    with torch.random.fork_rng(devices=[]):
        module = default_classifier(notes["shape"], notes["classes"]) if classifier is None else classifier

    def unsaved(a: int, b: int) -> None:
        raise InputError(f"the operator {notes['operator']} is a function of your own, which {path} does not hold")

    operators = {notes["operator"]: NAMED.get(notes["operator"], unsaved)}
    return Model(Template(operators, notes["classes"], Neural(module), [2]).task.load(file))
