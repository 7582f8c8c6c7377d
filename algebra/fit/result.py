"""What evaluating or fitting gives back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.fit import saving
from algebra.fit.explain import Explanation, explain, result_html
from algebra.fit.groundings import Groundings
from algebra.runtime.model_files import PathLike
from algebra.semantics.algebra import Algebra
from algebra.semantics.display import summary
from algebra.semantics.examples import Example, Examples
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Term, Var


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An instance, and how it does on the examples."""

    task: Objective
    algebra: Algebra  # with every hole filled
    value: Any  # the total
    values: np.ndarray  # of each example
    groundings: Groundings
    exact: bool = True  # false if a time budget cut a grounding search short
    optimal: bool = False  # whether it is proved that no instance has a better total
    ties: Sequence[Algebra] = ()  # on request: every optimum found, this one first
    history: Sequence[Mapping[str, Any]] = ()
    notes: dict[str, Any] = field(default_factory=dict)  # saved with the result; add your own
    examples: Corpus | None = None  # not saved
    doubts: list[Doubt] = field(default_factory=list)  # what the fit could not settle; empty if it is sound

    @property
    def chosen(self) -> dict[str, str]:
        """What fills each hole, in its family's words."""
        described = {}
        for family, holes in self.task.algebra.families():
            text = family.describe({hole.name: self.algebra[hole.name] for hole in holes})
            described.update({hole.name: text for hole in holes})
        return described

    def predict(
        self, term: Term, columns: Mapping[Var, Any] | None = None, objects: Mapping[Sort, Any] | None = None
    ) -> np.ndarray:
        """The value of any term under the learned instance, with a row for each row of the columns.

        Args:
            term: A term of this algebra, of any sort. No example need have had it.
            columns: A list, array or tensor `[N, ...]` for each pinned variable.
            objects: For a term with other variables, the objects among which the task grounds them, as in `Examples`.
        """
        corpus = Corpus(self.task, Examples(term, columns, objects))
        self.algebra.forget()
        return Evaluator(self.task, self.algebra, corpus).predict()

    def explain(self, example: int | Example) -> Explanation:
        """The grounding and each subterm's value, for the example with this number or for any other."""
        return explain(self, example)

    def _repr_html_(self) -> str:
        return result_html(self)

    def save(self, path: PathLike) -> None:
        """Write everything but the examples and the known operators to one file. `Task.load` reads it."""
        saving.save(self, path)

    def __repr__(self) -> str:
        value = summary(self.value) if isinstance(self.value, int) else repr(self.value)
        proved = "proved optimal" if self.optimal else "not proved optimal"
        return f"Result(value={value}, {proved}{'' if self.exact else ', groundings not proved best'})"
