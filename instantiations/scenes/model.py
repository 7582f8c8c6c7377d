"""Learned predicates."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from algebra import Doubt, DoubtWarning, InputError, LimitError, ModelFile, Neural, Result
from algebra.typing import PathLike
from instantiations.common.arrays import Frame, check_rows, check_white
from instantiations.common.models import Saveable, open_model, seeded
from instantiations.common.text import listing
from instantiations.scenes.data.annotated import Annotated
from instantiations.scenes.descriptions import Descriptions, check_room, checked_positions, checked_rows
from instantiations.scenes.formats import read_objects
from instantiations.scenes.grounding import ground
from instantiations.scenes.network import Predicates
from instantiations.scenes.template import Template
from instantiations.scenes.vocabulary import uses

MAX_TUPLES = 1 << 24  # for one relation in one scene
_OBJECTS_AT_ONCE = 256
_TUPLES_AT_ONCE = 1 << 16
_NOTES = {"logic", "own_encoder", "arities", "groups", "shape", "positions", "irreflexive"}

Tables = dict[str, np.ndarray]  # by the name of a predicate
Inputs = ArrayLike | PathLike | Descriptions | Annotated


class Grounding(NamedTuple):
    """A description, its truth `value`, and the `assignment` of a position in the scene to each free variable.

    >>> Grounding("red[x]", 0.9, {"x": 2}).assignment["x"]
    2
    """

    formula: str
    value: float
    assignment: dict[str, int]


@dataclass(frozen=True)
class Model(Saveable):
    """What `fit` gives. Its `result` has the value and the best assignment of each description that it learned from.

    Those come from one look at each crop. A false description counts there as its negation, `~exists x. ...`.

    The kinds of its `doubts` are "rare words" (in fewer than three descriptions), "unused words", "spelling" (two words
    differ only in case, spaces or underscores), "no positions" (for relations between crops) and those of any fit.

    >>> from instantiations import scenes
    >>> said = [("red[x]", [0]), ("blue[x]", [1]), ("red[x] & blue[y]", [0, 1])]
    >>> model = scenes.fit(Descriptions(np.eye(2), 2 * said), epochs=30)
    >>> model.ground("blue[x]", np.eye(2)).assignment
    {'x': 1}
    """

    result: Result

    @property
    def arities(self) -> dict[str, int]:
        """The number of arguments of each predicate."""
        return self.result.notes["arities"]

    @property
    def shape(self) -> list[int]:
        """The shape of one object."""
        return self.result.notes["shape"]

    @property
    def network(self) -> Predicates:
        """The trained module."""
        return self.result.algebra[next(iter(self.arities))].module  # type: ignore[attr-defined]

    def predict(self, objects: Inputs, images: PathLike | None = None) -> Tables:
        """The truth `[N]` of each unary predicate.

        Args:
            objects: An array `[N, ...]` or its .npy file, or anything that `fit` takes, for all the objects in that.
            images: For a CLEVR file, the folder of its images.
        """
        if isinstance(objects, str | os.PathLike):
            objects = read_objects(objects, images)
        elif images is not None:
            raise InputError("images is for a CLEVR scene file")
        return self.tables(objects.objects if isinstance(objects, Descriptions | Annotated) else objects, None, {1})

    def probabilities(self, objects: Inputs, images: PathLike | None = None) -> Tables:
        """The same as `predict`, whose truths are probabilities. Those of a group add up to 1."""
        return self.predict(objects, images)

    def truth(self, objects: ArrayLike, positions: ArrayLike | None = None) -> Tables:
        """For the n objects of one scene, the truth `[n]` of each predicate and `[n, n]` of each relation."""
        return self.tables(objects, positions, set(self.arities.values()))

    def ground(self, formula: str, objects: ArrayLike, positions: ArrayLike | None = None) -> Grounding:
        """The assignment of one scene's objects that makes the description truest.

        It warns if the answer rests on whether a relation holds of an object and itself, and the fit left that open.
        """
        term = self._template.parse(formula)
        tables = self.tables(objects, positions, {arity for _, arity in uses(formula)})
        check_room(self._template, formula, term, len(next(iter(tables.values()))))
        found = self._best(formula, tables)
        for name in tables.keys() & self.result.notes.get("doubtfully_strict", []) & dict(uses(formula)).keys():
            other = self._best(formula, {**tables, name: np.maximum(tables[name], np.eye(len(tables[name])))})
            if abs(other.value - found.value) > 0.5 or (found.value > 0.5 and other.assignment != found.assignment):
                finding = f"this rests on {name} being false of an object and itself, which no description says"
                warnings.warn(Doubt("reflexive", finding, "declare it under `reflexive`"), DoubtWarning, stacklevel=2)
        return found

    def _best(self, formula: str, tables: Tables) -> Grounding:
        truth = {name: table[None] for name, table in tables.items()}
        values, found = ground(formula, truth, logic=self.result.notes["logic"])
        return Grounding(formula, float(values[0]), {name: int(places[0]) for name, places in found.items()})

    @cached_property
    def _template(self) -> Template:
        return Template(self.arities)

    @torch.no_grad()
    def tables(self, objects: ArrayLike, positions: ArrayLike | None, arities: Collection[int]) -> Tables:
        """As `truth`, but only for the predicates with these numbers of arguments."""
        looks, places = self._checked(objects, positions, max(arities))
        n, network, codes = len(looks), self.network, []
        tables = {name: np.empty([n] * arity, np.float32) for name, arity in self.arities.items() if arity in arities}
        for first in range(0, n, _OBJECTS_AT_ONCE):
            rows = slice(first, first + _OBJECTS_AT_ONCE)
            encoded = network.encode(looks[rows], averaged=True)
            if 1 in arities and 1 in self.arities.values():
                for name, truths in network(slice(None), encoded=(encoded, places[rows])).items():
                    tables[name][rows] = truths.float().cpu()
            if max(arities) > 1:
                codes.append(encoded)
        for arity in set(arities) - {1}:
            for first in range(0, n**arity, _TUPLES_AT_ONCE):
                cells = np.arange(first, min(first + _TUPLES_AT_ONCE, n**arity))
                tuples = np.unravel_index(cells, [n] * arity)
                for name, truths in network(*tuples, encoded=(torch.cat(codes), places)).items():
                    tables[name].flat[cells] = truths.float().cpu().numpy()
        for kind, truth in (("irreflexive", 0), ("reflexive", 1)):
            for name in tables.keys() & self.result.notes.get(kind, []):
                np.fill_diagonal(tables[name], truth)
        return tables

    def _checked(self, objects: ArrayLike, positions: ArrayLike | None, arity: int) -> tuple[np.ndarray, np.ndarray]:
        notes, columns = self.result.notes, self.result.notes.get("columns", {})
        array = checked_rows("objects", _by_name("objects", objects, columns.get("objects")))
        check_rows("objects", array, self.shape)
        if arity > 1 and len(array) ** arity > MAX_TUPLES:
            raise LimitError(f"a scene of {len(array):,} objects is past the limit of {MAX_TUPLES:,} tuples of them")
        places = np.broadcast_to(np.float32(0), (len(array), notes["positions"]))
        if arity > 1 and notes["positions"]:
            places = checked_positions(_by_name("positions", positions, columns.get("positions")), len(array))
            if places.shape[1] != notes["positions"]:
                given = "none are given" if positions is None else f"these are {list(places.shape)}"
                raise InputError(f"the model's relations need positions [N, {notes['positions']}], but {given}")
        if "white" in notes:
            check_white(array, notes["white"], "objects, row {}")
        elif notes.get("pixels") and array.dtype != np.uint8:  # a file of format 1 takes floats on either scale
            is_unit = array.max(initial=0) <= 16 * notes.get("brightest", 1.0)
            array = array * np.float32(255) if is_unit else array
        return array, places


def _by_name(name: str, given: ArrayLike | None, columns: list[str] | None) -> ArrayLike | None:
    """A data frame's columns in the order of the fit's."""
    if columns is None or not isinstance(given, Frame):
        return given
    keys = {str(key): key for key in given.columns}
    if lacking := [column for column in columns if column not in keys]:
        raise InputError(f"the {name} lack the columns {listing(lacking)}, which the model was fitted to")
    return given[[keys[column] for column in columns]]


def load(path: PathLike, encoder: torch.nn.Module | None = None) -> Model:
    """A saved model.

    Args:
        path: The file that `Model.save` wrote.
        encoder: If the model was fitted with an encoder of your own, a module like that one.

    >>> from instantiations import scenes
    >>> scenes.fit(Descriptions(np.eye(2), 3 * [("red[x]", [0]), ("blue[x]", [1])]), epochs=1).save("words.model")
    >>> load("words.model").arities
    {'red': 1, 'blue': 1}
    """
    file = open_model(path, "scenes", _NOTES, encoder=encoder)
    notes = file.notes
    blank = np.zeros([1, *notes["shape"]]), np.zeros([1, notes["positions"]])
    with seeded(0):
        network = Predicates(notes["arities"], notes["groups"], *blank, encoder, notes.get("augment", True))
    network.white = notes.get("white", 255 if notes.get("pixels") else None)
    template = Template(notes["arities"], Neural(network, exclusive=notes["groups"]), notes["logic"])
    return Model(template.task.load(_with_current_scalers(file)))


def _with_current_scalers(file: ModelFile) -> ModelFile:
    """A file of format 1 has a centre and a gain for each scaler, in place of a mean and a spread."""
    arrays = dict(file.arrays)
    for owner in ["0/0/"] if file.notes["own_encoder"] else ["0/0/", "0/0/encoder."]:
        if {f"{owner}whiten.centre", f"{owner}whiten.gain"} <= arrays.keys():
            arrays[f"{owner}standardise.mean"] = arrays.pop(f"{owner}whiten.centre")
            with np.errstate(divide="ignore"):
                arrays[f"{owner}standardise.spread"] = 1 / arrays.pop(f"{owner}whiten.gain")
    return dataclasses.replace(file, arrays=arrays)
