"""The family that finds the classes of items and the confusions of sources together, from labels alone."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algebra import (
    Algebra,
    Doubt,
    Examples,
    Family,
    ModelFile,
    Neural,
    Problem,
    Result,
    Solution,
    Symbol,
    Task,
)
from algebra.typing import Filling, Stored
from instantiations.miatt import template
from instantiations.miatt.labels import Labels
from instantiations.miatt.names import Names
from instantiations.miatt.reliability.confusions import Confusions
from instantiations.miatt.reliability.inference import candidates_of, infer


@dataclass(frozen=True, eq=False)
class Truths:
    """The likeliest class of each item. See `Candidates` for the arrays."""

    names: Names
    candidates: np.ndarray
    chances: np.ndarray

    @cached_property
    def best(self) -> np.ndarray:
        return np.take_along_axis(self.candidates, self._named.argmax(axis=0)[None], axis=0)[0].astype(np.int64)

    def confidences(self) -> np.ndarray:
        return self._named.max(axis=0)

    @cached_property
    def _named(self) -> np.ndarray:
        return np.where(self.candidates < len(self.names.classes), self.chances, -1)

    def probabilities(self) -> np.ndarray:
        """[item, class]. The classes that were no candidates share what is left."""
        classes = len(self.names.classes)
        other = self.candidates == classes
        each = (self.chances * other).sum(axis=0) / (classes - (~other).sum(axis=0)).clip(1)
        table = each[:, None].repeat(classes + 1, axis=1)
        np.put_along_axis(table, self.candidates.T, self.chances.T, axis=1)
        return table[:, :classes]


@dataclass(frozen=True, eq=False)
class Crowd:
    """The value of the template's hole, with the classes of the items that follow from it. Calling it gives itself."""

    confusions: Confusions
    truths: Truths

    def __call__(self) -> Crowd:
        return self


class Crowds(Family):
    """All class shares with a confusion matrix for each source. This much of the family stores and restores."""

    def task(self, predictor: Neural | None = None) -> Task:
        """The holes that a model file fills."""
        algebra = template.crowd_hole(self)
        if predictor is not None:
            algebra.hole("predict", [template.Input], template.Prediction, predictor)
        return Task(algebra)

    def store(self, filling: Filling) -> Stored:
        confusions, truths = filling["crowd"]().confusions, filling["crowd"]().truths
        names = np.frombuffer(json.dumps(truths.names).encode(), np.uint8)  # a file's description has too little room
        arrays = {field.name: getattr(confusions, field.name) for field in dataclasses.fields(Confusions)}
        candidates = truths.candidates.astype(np.int16)
        return None, {**arrays, "names": names, "candidates": candidates, "chances": truths.chances}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        arrays = stored[1]
        names = Names(*json.loads(arrays["names"].tobytes()))
        confusions = Confusions(*(arrays[field.name] for field in dataclasses.fields(Confusions)))
        return {"crowd": Crowd(confusions, Truths(names, arrays["candidates"], arrays["chances"]))}

    def describe(self, filling: Filling) -> str:
        return "the consensus on {:,} items of {:,} sources".format(*map(len, filling["crowd"]().truths.names))


class Consensus(Crowds):
    """The same family with a solver for some labels. `known` has the gold class of each item, or -1.

    Terms hold positions in the labels' names. The class -1 pads a list of classes, and has the share 0.
    """

    def __init__(self, labels: Labels, known: np.ndarray) -> None:
        self.labels, self.known, self.candidates = labels, known, candidates_of(labels, known)
        classes = self.candidates.classes
        self._possible = np.where(
            (classes < len(labels.names.classes)) & ((known < 0) | (classes == known)), classes, -1
        )
        order, self._sizes = np.argsort(labels.item, kind="stable"), np.bincount(labels.item)
        self._ends, self._source, self._label = self._sizes.cumsum(), labels.source[order], labels.label[order]

    def fit(self, **options: Any) -> Result:
        """`Task.fit` on the template's term, with an example for each item."""
        task, term = template.consensus(self, len(self._possible), self._shares, self._evidence)
        return task.fit(Examples(term, {template.item: np.arange(len(self.known))}), **options)

    def solve(self, problem: Problem) -> Solution:
        found = infer(self.labels, self.known, self.candidates, problem.budget)
        crowd = Crowd(found.confusions, Truths(self.labels.names, self.candidates.classes, found.chances))
        stopped = Doubt("unfinished", "the fit stopped before the reliabilities settled", "give it more `seconds`")
        return Solution({"crowd": crowd}, notes={"rounds": found.rounds}, doubts=[] if found.finished else [stopped])

    def _shares(self, crowds: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.append(np.log(crowds[0].confusions.shares), -np.inf)[self._possible[:, items]].T

    def _evidence(self, crowds: np.ndarray, items: np.ndarray) -> np.ndarray:
        sizes = self._sizes[items]
        ends = sizes.cumsum()
        entries = np.arange(ends[-1]) + (self._ends[items] - ends).repeat(sizes)
        classes = self._possible[:, items].clip(0).repeat(sizes, axis=1)
        each = crowds[0].confusions.log(self._source[entries], classes, self._label[entries])
        return np.add.reduceat(each, ends - sizes, axis=1).T


def load_crowd(file: ModelFile, predictor: Neural | None) -> Result:
    """A file of format 1 has the same arrays under two holes, `truth` and `gives`."""
    holes, instance = dict(file.description["holes"]), dict(file.description["instances"][0])
    if holes.keys() >= {"truth", "gives"}:
        del holes["truth"], holes["gives"]
        holes["crowd"], instance["crowd"] = [["Crowd", None]], instance.get("gives")
    description = {**file.description, "holes": holes, "instances": [instance]}
    return Crowds().task(predictor).load(dataclasses.replace(file, description=description))
