"""The family that fills `truth` and `gives` together, from labels alone."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algebra import Algebra, Doubt, Examples, Family, InputError, Neural, Problem, Solution, Symbol, Task
from instantiations.miatt import template
from instantiations.miatt.labels import Names
from instantiations.miatt.reliability.confusions import Confusions
from instantiations.miatt.reliability.inference import infer


@dataclass(frozen=True, eq=False)
class Truths:
    """The likeliest class of each item. See `Inferred` for the arrays."""

    names: Names
    candidates: np.ndarray
    chances: np.ndarray

    @cached_property
    def best(self) -> np.ndarray:
        return np.take_along_axis(self.candidates, self._named().argmax(axis=0)[None], axis=0)[0].astype(np.int64)

    def confidences(self) -> np.ndarray:
        return self._named().max(axis=0)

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

    def batched(self, items: np.ndarray) -> np.ndarray:
        return self.best[items]

    def __call__(self, item: int) -> int:
        return int(self.best[item])


class Consensus(Family):
    """Each assignment of classes to items, with a confusion matrix for each source. Terms hold positions in `names`.

    `known` has the gold class of each item, or -1.
    """

    def __init__(self, names: Names | None = None, known: np.ndarray | None = None) -> None:
        self.names, self.known = names, known

    def solve(self, problem: Problem) -> Solution:
        columns, *others = problem.examples
        if others or not isinstance(columns, Examples) or self.names is None:
            raise InputError("a consensus is found from one `Examples` of the template's term, and its names")
        item, source, label = (columns.pin[v] for v in (template.item, template.source, template.given))
        found = infer(item, source, label, len(self.names.classes), self.known, problem.budget)
        filling: dict[str, Any] = {
            "truth": Truths(self.names, found.candidates, found.chances),
            "gives": found.confusions,
        }
        stopped = Doubt("unfinished", "the fit stopped before the reliabilities settled", "give it more `seconds`")
        return Solution(filling, notes={"rounds": found.rounds}, doubts=[] if found.finished else [stopped])

    def store(self, filling: dict[str, Any]) -> tuple[Any, dict[str, np.ndarray]]:
        truths, confusions = filling["truth"], filling["gives"]
        names = np.frombuffer(json.dumps(truths.names).encode(), np.uint8)  # a file's description has too little room
        arrays = {field.name: getattr(confusions, field.name) for field in dataclasses.fields(Confusions)}
        candidates = truths.candidates.astype(np.int16)
        return None, {**arrays, "names": names, "candidates": candidates, "chances": truths.chances}

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: tuple[Any, dict[str, Any]]) -> dict[str, Any]:
        arrays = stored[1]
        names = Names(*json.loads(arrays["names"].tobytes()))
        confusions = Confusions(*(arrays[field.name] for field in dataclasses.fields(Confusions)))
        return {"truth": Truths(names, arrays["candidates"], arrays["chances"]), "gives": confusions}

    def describe(self, filling: dict[str, Any]) -> str:
        return "the consensus on {:,} items of {:,} sources".format(*map(len, filling["truth"].names))


def stored_task(predictor: Neural | None) -> Task:
    """The holes that a model file fills."""
    task, _ = template.consensus(Consensus())
    if predictor is not None:
        task.algebra.hole("predict", [template.Input], template.Prediction, predictor)
    return task
