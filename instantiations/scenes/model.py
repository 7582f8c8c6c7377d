"""Learned predicates."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from algebra import InputError, LimitError, Neural, Result
from instantiations.common.arrays import check_rows
from instantiations.common.models import Saveable, open_model, seeded
from instantiations.scenes.descriptions import checked_positions, checked_rows
from instantiations.scenes.encoders import is_crop
from instantiations.scenes.grounding import ground
from instantiations.scenes.network import Predicates
from instantiations.scenes.template import Template
from instantiations.scenes.vocabulary import uses

MAX_TUPLES = 1 << 24  # for one relation in one scene
_OBJECTS_AT_ONCE = 256
_TUPLES_AT_ONCE = 1 << 16
_BETWEEN_SCALES = 16  # as many times more than 1 as less than 255
_NOTES = {"logic", "own_encoder", "arities", "groups", "shape", "pixels", "positions", "irreflexive"}


class Grounding(NamedTuple):
    formula: str
    value: float
    assignment: dict[str, int]  # for each free variable, the position of its object in the scene


@dataclass(frozen=True)
class Model(Saveable):
    """`result` has the truth and the best assignment of each description that the model learned from."""

    result: Result

    @property
    def arities(self) -> dict[str, int]:
        return self.result.notes["arities"]

    @property
    def shape(self) -> list[int]:
        """Of one object."""
        return self.result.notes["shape"]

    @property
    def network(self) -> Predicates:
        return self.result.algebra[next(iter(self.arities))].module  # type: ignore[attr-defined]

    def predict(self, objects: Any) -> dict[str, np.ndarray]:
        """The truth `[N]` of each unary predicate."""
        return self._tables(objects, None, {1})

    def truth(self, objects: Any, positions: Any = None) -> dict[str, np.ndarray]:
        """For the n objects of one scene, the truth `[n]` of each predicate and `[n, n]` of each relation."""
        return self._tables(objects, positions, set(self.arities.values()))

    def ground(self, formula: str, objects: Any, positions: Any = None) -> Grounding:
        """The assignment of one scene's objects that makes the description truest."""
        term = self._template.parse(formula)
        tables = self._tables(objects, positions, {arity for _, arity in uses(formula)})
        self._template.check_room(formula, term, len(objects))
        truth = {name: table[None] for name, table in tables.items()}
        values, found = ground(formula, truth, logic=self.result.notes["logic"])
        return Grounding(formula, float(values[0]), {name: int(own[0]) for name, own in found.items()})

    @cached_property
    def _template(self) -> Template:
        return Template(self.arities)

    @torch.no_grad()
    def _tables(self, objects: Any, positions: Any, arities: Collection[int]) -> dict[str, np.ndarray]:
        objects, positions = self._checked(objects, positions, max(arities))
        n, network = len(objects), self.network
        tables = {name: np.empty([n] * own, np.float32) for name, own in self.arities.items() if own in arities}
        kept = []
        for first in range(0, n, _OBJECTS_AT_ONCE):
            rows = slice(first, first + _OBJECTS_AT_ONCE)
            codes = network.encode(objects[rows], careful=True)
            if 1 in arities and 1 in self.arities.values():
                for name, truths in network.truths(codes, positions[rows], [slice(None)]).items():
                    tables[name][rows] = truths.float().cpu()
            kept += [codes] * (max(arities) > 1)
        for arity in set(arities) - {1}:
            for first in range(0, n**arity, _TUPLES_AT_ONCE):
                cells = np.arange(first, min(first + _TUPLES_AT_ONCE, n**arity))
                tuples = np.unravel_index(cells, [n] * arity)
                for name, truths in network.truths(torch.cat(kept), positions, tuples).items():
                    tables[name].flat[cells] = truths.float().cpu().numpy()
        for name in tables.keys() & self.result.notes["irreflexive"]:  # there the network has learned nothing
            np.fill_diagonal(tables[name], 0)
        return tables

    def _checked(self, objects: Any, positions: Any, arity: int) -> tuple[np.ndarray, np.ndarray]:
        notes, array = self.result.notes, checked_rows("objects", objects)
        check_rows("objects", array, self.shape)
        if arity > 1 and len(array) ** arity > MAX_TUPLES:
            raise LimitError(f"a scene of {len(array):,} objects is past the limit of {MAX_TUPLES:,} tuples of them")
        places = np.broadcast_to(np.float32(0), (len(array), notes["positions"]))
        if arity > 1 and notes["positions"]:
            places = checked_positions(positions, len(array))
            if places.shape[1] != notes["positions"]:
                given = "none are given" if positions is None else f"these are {list(places.shape)}"
                raise InputError(f"the model's relations need positions [N, {notes['positions']}], but {given}")
        return as_seen(array, notes["pixels"], notes.get("brightest", 1.0)), places


def looks_like_pixels(objects: np.ndarray) -> bool:
    """Whether these are crops on the scale 0..255 or 0..1."""
    if not is_crop(objects.shape[1:]):
        return False
    if objects.dtype == np.uint8:
        return True
    brightest = objects.max(initial=0)
    return bool(objects.min(initial=0) >= 0 and (brightest <= 1 or _BETWEEN_SCALES < brightest <= 255))


def as_seen(objects: np.ndarray, pixels: bool, brightest: float = 1.0) -> np.ndarray:
    """Pixels as bytes or on the scale 0..1, so that a picture reads the same however it is stored.

    Floats are taken on the scale that brings them nearer to `brightest`, the greatest value that training saw.
    """
    if pixels and objects.dtype != np.uint8 and objects.max(initial=0) > _BETWEEN_SCALES * brightest:
        return objects.astype(np.float32) / 255
    return objects


def load(path: str | os.PathLike[str], encoder: torch.nn.Module | None = None) -> Model:
    """A saved model. If it was fitted with an encoder of your own, give a module like that one."""
    file = open_model(path, "scenes", _NOTES, encoder=encoder)
    notes = file.notes
    blank = np.zeros([1, *notes["shape"]]), np.zeros([1, notes["positions"]])
    with seeded(0):
        network = Predicates(notes["arities"], notes["groups"], *blank, notes["pixels"], encoder)
    return Model(Template(notes["arities"], Neural(network), notes["logic"]).task.load(file))
