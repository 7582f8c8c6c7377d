"""A fitted classifier of instances."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from algebra import Doubt, DoubtWarning, InputError, Neural, Result, Stream, grid_of
from algebra.typing import JsonObject, PathLike, Value
from instantiations.common.arrays import as_array, check_rows, finite_rows
from instantiations.common.models import Saveable, open_model, seeded
from instantiations.mipll.classifiers import Networks, default_classifier
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.data.frames import Column
from instantiations.mipll.formats import BagSource, as_inputs
from instantiations.mipll.layer import lifted
from instantiations.mipll.operators import NAMED, Operator, Tabulated
from instantiations.mipll.template import Template, classifier_name

_OTHER_SCALE = 32  # the factor by which pictures in 0..255 and in 0..1 differ at least


@dataclass(frozen=True)
class Model(Saveable):
    """A classifier of instances, as `fit` and `load` give it. `result.value` is the share of examples that it explains.

    >>> from instantiations import mipll
    >>> hidden = np.random.default_rng(0).integers(0, 3, (100, 2))
    >>> bags = mipll.Bags(np.eye(3)[hidden], hidden.max(axis=1))
    >>> model = mipll.fit(bags, "max", classes=3, epochs=20)
    >>> model.operator, model.doubts, (model.predict(bags) == hidden).all().item()
    ('max', [], True)
    """

    result: Result
    function: Operator | None = field(default=None, repr=False)  # the operator; a file does not hold a user's code

    @property
    def operator(self) -> str:
        """The name of the operator, given or found."""
        return self.result.notes["operator"]

    @property
    def relabellings(self) -> JsonObject:
        """What the bags leave open: the `count` of maps, the `maps`, and in `settled_by` the classes to label."""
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
    def suspects(self) -> list[int]:
        """The rows of the training bags whose label is probably wrong, the surest first."""
        return self.result.notes.get("mislabelled", [])

    mislabelled = suspects

    @property
    def violated(self) -> list[int]:
        """The rows of all training bags that the model does not explain."""
        return self.result.notes.get("violated", [])

    def predict(
        self,
        instances: BagSource | ArrayLike,
        position: int | None = None,
        *,
        label: Column | None = None,
        images: Sequence[Column] | None = None,
    ) -> np.ndarray:
        """`[N]` labels for instances, or `[N, M]` for bags, with -1 past the end of a shorter bag.

        Args:
            instances: An array `[N, ...]` or its .npy file; or bags, as `[N, M, ...]`, as a list, or in any form that
                `fit` takes. The columns of a data frame are matched by name with those of training.
            position: For single instances, whose classifier reads them, if each position has one. It counts from 0.
            label, images: The columns of a table, as for `fit`.
        """
        given = self._inputs(instances, label, images)
        labels = self.probabilities(given, position).argmax(axis=-1)
        return np.where(given.filled, labels, -1) if isinstance(given, Bags) else labels

    def probabilities(
        self,
        instances: BagSource | ArrayLike,
        position: int | None = None,
        *,
        label: Column | None = None,
        images: Sequence[Column] | None = None,
    ) -> np.ndarray:
        """`[N, classes]`, or `[N, M, classes]` with zeros past the end of a bag. The arguments are `predict`'s."""
        given, notes = self._inputs(instances, label, images), self.result.notes
        if not isinstance(given, Bags):
            return self._read(given, position)
        count, width = notes.get("classifiers", 1), given.x.shape[1]
        if position is not None:
            raise InputError("a position applies to single instances; in bags, each instance has its place")
        if 1 < count < given.lengths.max():
            raise InputError(f"the model has classifiers for {count} positions, but a bag has {given.lengths.max()}")
        found = np.zeros((len(given), width, notes["classes"]), np.float32)
        for group in range(count):
            for rows, places, block in given.blocks(given.filled & (np.arange(width) % count == group)):
                is_grey_file = given.places is not None and [*block.shape[1:], 3] == notes["shape"]
                found[rows, places] = self._read(np.stack([block] * 3, axis=-1) if is_grey_file else block, group)
        return found

    def bag_probabilities(self, bags: BagSource | ArrayLike) -> tuple[list[Value], np.ndarray]:
        """The labels that bags can have under the operator, and their probabilities `[N, labels]`."""
        given = self._inputs(bags)
        if not isinstance(given, Bags):
            raise InputError("bag_probabilities takes bags, in any form that `fit` takes")
        if self.function is None:
            raise InputError(f"the operator {self.operator} is a function of yours, which a model file does not hold")
        logits, columns, parts = torch.from_numpy(self.probabilities(given)).double().log(), dict[Value, int](), []
        for size, rows in given.by_size():
            values, log_probs = lifted(self.function, size, logits.shape[2]).distribution(logits[rows, :size])
            parts.append((rows, [columns.setdefault(value, len(columns)) for value in values], log_probs.exp().numpy()))
        found = np.zeros((len(given), len(columns)))
        for rows, places, chances in parts:
            found[np.ix_(rows, np.array(places))] = chances
        return list(columns), found

    def _inputs(
        self, data: BagSource | ArrayLike, label: Column | None = None, images: Sequence[Column] | None = None
    ) -> Bags | np.ndarray:
        """An array or a list with one axis more than instances have holds bags."""
        given, shape = as_inputs(data, label, images, self.result.notes.get("columns")), self.result.notes["shape"]
        if isinstance(given, Bags):
            return given
        if isinstance(given, list) and given and list(as_array("bag 0", given[0]).shape[1:]) == shape:
            return Bags.of_lists(given, np.zeros(len(given), int))
        array = as_array("the instances", given)
        return Bags(array, np.zeros(len(array), int)) if len(array) and list(array.shape[2:]) == shape else array

    def _read(self, array: np.ndarray, position: int | None) -> np.ndarray:
        notes = self.result.notes
        count = notes.get("classifiers", 1)
        if count > 1 and position not in range(count):
            raise InputError(f"the model has a classifier for each position; give a position from 0 to {count - 1}")
        check_rows("instances", array, notes["shape"])
        if len(wrong := np.flatnonzero(~finite_rows(array))):
            raise InputError(f"row {wrong[0]}: the instance holds NaN or an infinity")
        if not len(array):
            return np.zeros((0, notes["classes"]), np.float32)
        network: Any = self.result.algebra[classifier_name(position or 0 if count > 1 else 0)]
        if "bytes" in notes:
            return network.probabilities(Stream(len(array), lambda rows: _as_in_format_1(array[rows], notes)))
        _warn_of_another_scale(array, notes)
        return network.probabilities(array)


def _warn_of_another_scale(array: np.ndarray, notes: JsonObject) -> None:
    """The numbers are read as they are, but pictures in 0..1 and in 0..255 are easily mixed up."""
    (least, most), largest = notes["range"], float(array.max())
    is_picture = grid_of(notes["shape"]) and least >= 0 and min(most, largest) > 0
    if is_picture and max(most / largest, largest / most) > _OTHER_SCALE:
        finding = f"these instances reach {largest:g}, but those of training reached {most:g}"
        warnings.warn(Doubt("scale", finding, "give them in the units of training"), DoubtWarning, stacklevel=4)


def _as_in_format_1(block: np.ndarray, notes: JsonObject) -> np.ndarray:
    """Those models read bytes as fractions of 255, and a picture in 0..1 as the same picture in 0..255."""
    (least, most), values = notes["range"], block.astype(np.float32)
    if grid_of(notes["shape"]) and least >= 0 and most <= 255:
        largest = values.max(axis=tuple(range(1, values.ndim)), keepdims=True)
        if most <= 1:
            values = np.where(largest > _OTHER_SCALE, values / 255, values)
        elif most > _OTHER_SCALE and block.dtype.kind in "fb":
            values = np.where(largest <= 1, values * 255, values)
    return values / 255 if notes["bytes"] else values


def load(path: str | PathLike, classifier: Networks | None = None) -> Model:
    """A saved model.

    Args:
        path: A file that `Model.save` or `talg mipll fit --out` wrote.
        classifier: If `fit` was given classifiers, modules like those.

    >>> from instantiations import mipll
    >>> hidden = np.random.default_rng(0).integers(0, 3, (100, 2))
    >>> mipll.fit(mipll.Bags(np.eye(3)[hidden], hidden.sum(axis=1)), classes=3, epochs=20).save("sum.model")
    >>> load("sum.model").operator
    'sum'
    """
    file = open_model(path, "mipll", ("operator", "classes", "shape", "range"), classifier=classifier)
    notes = file.notes
    with seeded(0):
        module = default_classifier(notes["shape"], notes["classes"]) if classifier is None else classifier
    modules = module if isinstance(module, list) else [module] * notes.get("classifiers", 1)

    def unsaved(a: int, b: int) -> None:
        raise InputError(f"the operator {notes['operator']} is a function of yours, which {path} does not hold")

    function = None if notes.get("own_operator") else NAMED.get(notes["operator"])
    template = Template({notes["operator"]: function or unsaved}, notes["classes"], list(map(Neural, modules)), [2])
    if "table" in notes:
        function = Tabulated(notes["operator"], notes["table"], notes["classes"], notes["table_axes"])
    return Model(template.task.load(file), function)
