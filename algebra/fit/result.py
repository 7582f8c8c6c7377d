"""What evaluating or fitting gives back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from algebra.display.values import summary
from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.fit import saving
from algebra.fit.explain import Explanation, explain, result_html
from algebra.fit.groundings import Groundings
from algebra.fit.open_labels import OpenRelabellings, open_labels
from algebra.fit.verdicts import Verdict
from algebra.runtime.budget import Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example, Examples, ObjectsLike
from algebra.semantics.objective import Objective
from algebra.syntax.sorts import Sort
from algebra.syntax.terms import Term, Var
from algebra.typing import Json, JsonObject, PathLike, Value

if TYPE_CHECKING:
    from algebra.engine.probability.inference import Uncertainty
    from algebra.engine.questions import Questions, Reading

Columns = Mapping[Var, ObjectsLike] | None
Scenes = Mapping[Sort, ObjectsLike] | None


class QuestionOptions(TypedDict, total=False):
    """The keywords of every question on a `Result`."""

    given: Term | None  # a Boolean term that is known to hold; `Unsatisfiable` is raised for a row where it cannot
    method: str  # "auto", "exact", or the name of a method of inference


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An instance, and how it does on the examples.

    Attributes:
        task: The measure of the instance.
        algebra: The instance, with every hole filled.
        value: The total.
        values: The value of each example.
        groundings: For each example, the position among its objects of each searched variable.
        exact: False if a time budget cut a grounding search short, or the loss was estimated.
        optimal: Whether it is proved that no instance has a better total.
        ties: On request, every optimum that was found, this one first.
        history: A record of each epoch, or of each step of a search.
        notes: What the learner has to tell. They are saved with the result, and you may add your own.
        examples: Those of the fit. They are not saved.
        doubts: What the fit could not settle. The list is empty for a sound fit.

    >>> from algebra import Choice, Task, equal
    >>> A, x, y = Algebra(), Var("x", Sort("N")), Var("y", Sort("N"))
    >>> f = A.hole("f", [x.sort], x.sort, Choice({"double": lambda a: 2 * a, "square": lambda a: a * a}))
    >>> result = Task(A).fit(Examples(equal(f(x), y), {x: [2, 3], y: [4, 9]}))
    >>> result.chosen, result.value, result.optimal
    ({'f': 'square'}, 1.0, True)
    >>> result.predict(f(x), {x: [5]}).tolist()
    [25]
    """

    task: Objective
    algebra: Algebra
    value: Value
    values: np.ndarray
    groundings: Groundings
    exact: bool = True
    optimal: bool = False
    ties: Sequence[Algebra] = ()
    history: Sequence[Mapping[str, Json]] = ()
    notes: JsonObject = field(default_factory=dict)
    examples: Corpus | None = None
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def chosen(self) -> dict[str, str]:
        """What fills each hole, in its family's words."""
        described = {}
        for family, holes in self.task.algebra.families():
            text = family.describe({hole.name: self.algebra[hole.name] for hole in holes})
            described.update({hole.name: text for hole in holes})
        return described

    @property
    def noise(self) -> float | None:
        """After a finished fit with the option `noise`: the estimated share of examples whose label is wrong."""
        return self.notes.get("noise")

    @property
    def suspects(self) -> list[int]:
        """After such a fit: the numbers of the examples whose label is more likely wrong than not, the surest first."""
        return self.notes.get("suspects", [])

    @property
    def verdict(self) -> Verdict | None:
        """After a finished fit of an operator beside a classifier: what the `validation` examples say of it."""
        return Verdict(**self.notes["verdict"]) if "verdict" in self.notes else None

    def relabellings(self, seconds: float = 10.0) -> OpenRelabellings | None:
        """The renamings of the classifiers' labels that the examples leave open, and the labels that would settle them.

        A fit works them out for short terms, and a file keeps them. Otherwise this takes up to `seconds`. It gives None
        if that is too little, or if a network gives anything other than single labels of what the examples hold.

        >>> from algebra import Table, Task, equal
        >>> A, x, y = Algebra(), *(Var(name, Sort("Sign", ["+", "-"])) for name in "xy")
        >>> bit = A.hole("bit", [x.sort], Sort("Bit", [0, 1]), Table())
        >>> instance = A.fill(bit=lambda sign: int(sign == "+"))
        >>> Task(A).evaluate(Examples(equal(bit(x), bit(y)), {x: ["+"], y: ["+"]}), instance).relabellings()
        OpenRelabellings(count=2, maps=[{'bit': {0: 1, 1: 0}}], settled_by={'bit': [0]})
        """
        note = self.notes.get("open_labels")
        if note is None and self.examples is not None:
            note = self.notes["open_labels"] = open_labels(self.task, self.algebra, self.examples, Budget.of(seconds))
        return None if note is None else OpenRelabellings.of(self.algebra, note)

    def predict(
        self, term: Term, columns: Columns = None, objects: Scenes = None, *, given: Term | None = None
    ) -> np.ndarray:
        """The value of any term under the learned instance, with a row for each row of the columns.

        Args:
            term: A term of this algebra, of any sort. No example need have had it.
            columns: A list, array or tensor `[N, ...]` for each pinned variable. Without any there is one row.
            objects: For a term with other variables, the objects among which the task grounds them, as in `Examples`.
            given: A constraint. The classifiers then take the most probable labels that satisfy it.

        Raises:
            Unsatisfiable: If no labels satisfy the constraint in some row.
        """
        if given is not None:
            return self.most_probable(term, columns, objects, given=given)
        corpus = Corpus(self.task, _rows(term, columns, objects))
        self.algebra.forget()
        return Evaluator(self.task, self.algebra, corpus).predict()

    def probability(
        self, term: Term, columns: Columns = None, objects: Scenes = None, **options: Unpack[QuestionOptions]
    ) -> np.ndarray:
        """`[N]`: the probability that a Boolean term holds, when each classifier draws its labels.

        This and the following questions take `columns`, `objects` and `given` as `predict` does, and `method` as
        `Lifted` does. All other holes keep their fitted values. A `DoubtWarning` says if an answer is estimated.

        >>> import torch
        >>> from algebra import Bool, Neural, Task
        >>> A, x, points = Algebra(), Var("x", Sort("Point")), np.eye(2)
        >>> red = A.hole("red", [x.sort], Bool, Neural(torch.nn.Linear(2, 1)))
        >>> result = Task(A).fit([Examples(red(x), {x: points[:1]}), Examples(~red(x), {x: points[1:]})], epochs=1)
        >>> result.probability(red(x), {x: points}, given=~red(x))
        array([0., 0.])
        """
        return np.exp(self.log_prob(term, columns, objects, **options))

    def log_prob(
        self, term: Term, columns: Columns = None, objects: Scenes = None, **options: Unpack[QuestionOptions]
    ) -> np.ndarray:
        """`[N]`: the logarithm of `probability`, which stays exact where that would underflow."""
        return self._questions(term, columns, objects, **options).log_prob()

    def uncertainty(
        self, term: Term, columns: Columns = None, objects: Scenes = None, *, method: str = "auto"
    ) -> Uncertainty | None:
        """A bound or a standard error `[N]` for `probability` with nothing given: zeros if exact, None if not known."""
        return self._questions(term, columns, objects, method=method).uncertainty()

    def distribution(
        self, term: Term, columns: Columns = None, objects: Scenes = None, **options: Unpack[QuestionOptions]
    ) -> tuple[list[Value], np.ndarray]:
        """The values that any term can have, and their probabilities `[N, values]`."""
        return self._questions(term, columns, objects, **options).distribution()

    def marginals(
        self, term: Term, columns: Columns = None, objects: Scenes = None, **options: Unpack[QuestionOptions]
    ) -> np.ndarray:
        """`[N, values]` for a term of a finite sort, in that sort's order; `[N, length, values]` for a sequence.

        If the lengths differ, each row is an array `[length, values]` of its own.
        """
        return self._questions(term, columns, objects, **options).marginals()

    def most_probable(
        self,
        term: Term,
        columns: Columns = None,
        objects: Scenes = None,
        *,
        k: int | None = None,
        **options: Unpack[QuestionOptions],
    ) -> np.ndarray:
        """`[N, ...]`: the term's value under the most probable labels; with `k`, under the k best, `[N, k, ...]`.

        If some row has fewer than `k` possible labellings, each row is a list of those that it has.

        These are the best labellings. For the most probable values of the term, see `distribution`.
        """
        return self._questions(term, columns, objects, **options).most_probable(k)

    def readings(
        self,
        term: Term,
        columns: Columns = None,
        objects: Scenes = None,
        *,
        k: int = 1,
        **options: Unpack[QuestionOptions],
    ) -> list[list[Reading]]:
        """For each row its `k` best labellings, each with the term's `value`, its `probability` and `proved`."""
        return self._questions(term, columns, objects, **options).readings(k)

    def sample(
        self,
        term: Term,
        columns: Columns = None,
        objects: Scenes = None,
        *,
        count: int = 1,
        seed: int | None = None,
        **options: Unpack[QuestionOptions],
    ) -> np.ndarray:
        """`[count, N, ...]`: the term's value under independent draws of the labels."""
        return self._questions(term, columns, objects, **options).sample(count, seed)

    def count(
        self, term: Term, columns: Columns = None, objects: Scenes = None, **options: Unpack[QuestionOptions]
    ) -> list[int]:
        """For each row, exactly how many labellings make a Boolean term true.

        Over recursive rules, it counts the labels that the ground rules read.
        """
        return self._questions(term, columns, objects, **options).count()

    def _questions(
        self, term: Term, columns: Columns, objects: Scenes, *, given: Term | None = None, method: str = "auto"
    ) -> Questions:
        from algebra.engine.questions import Questions

        return Questions(self.task, self.algebra, _rows(term, columns, objects), given, method)

    def explain(self, example: int | Example) -> Explanation:
        """The grounding and each subterm's value, for the example with this number or for any other.

        The explanation prints as text, and has the attributes `value`, `grounding` and `values`. Under a quantifier it
        follows the object that decides it. For an example that fails, `reading` has the most probable labels that would
        fit. A loaded result has no examples, so it needs an `Example`.
        """
        return explain(self, example)

    def _repr_html_(self) -> str:
        return result_html(self)

    def save(self, path: PathLike) -> None:
        """Write everything but the examples and the known operators to one file. `Task.load` reads it."""
        saving.save(self, path)

    def __repr__(self) -> str:
        value = summary(self.value) if isinstance(self.value, int) else repr(self.value)
        proved = "proved optimal" if self.optimal else "not proved optimal"
        if methods := dict.fromkeys(entry["method"] for entry in self.notes.get("estimates", ())):
            return f"Result(value={value}, {proved}, trained on estimates by {' and '.join(methods)})"
        return f"Result(value={value}, {proved}{'' if self.exact else ', groundings not proved best'})"


def _rows(term: Term, columns: Columns, objects: Scenes) -> Example | Examples:
    empty = all(part is None or (isinstance(part, Mapping) and not part) for part in (columns, objects))
    return Example(term) if empty else Examples(term, columns, objects)
