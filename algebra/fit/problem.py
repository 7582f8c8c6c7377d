"""What a learner is asked, and what it answers. A family with a solver of its own gets the same."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from algebra.doubts import Doubt
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator
from algebra.engine.grounding.search import Found
from algebra.engine.totals import total
from algebra.errors import Unsatisfiable
from algebra.fit.checkpoint_file import CheckpointFile, Digests, Place
from algebra.fit.identity import code_digests, data_digests
from algebra.fit.knowledge import Knowledge
from algebra.fit.options import Training
from algebra.laws import Law
from algebra.runtime.budget import UNLIMITED, Budget
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Example, Examples
from algebra.semantics.objective import Objective
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Json, Value

DEFAULT_SECONDS = 20.0  # for a search that may have no end, if the user gives no budget
MAX_TIES = 1000


def unfinished(search: str, remedy: str = "give it more `seconds`") -> Doubt:
    """The doubt of a search that stopped while a better answer was still possible."""
    return Doubt("unfinished", f"{search} stopped before its end, so a better answer may exist", remedy)


@dataclass(frozen=True)
class Problem:
    """What a solver is asked: to fill the holes that `algebra` still has, which are its family's alone.

    Attributes:
        task: The measure of an instance.
        algebra: The template, with the holes of other families filled.
        corpus: The examples as columns. `examples` has them as the user gave them.
        seed: For the solver's random choices.
        budget: The time that is left.
        ties: Whether every optimum is wanted.
        progress: Whether to show a bar.
        knowledge: The laws, which `admits` checks.
        to_match: A total that the caller has already. A solver may raise Unsatisfiable once it cannot reach that.
        training: The options of the fit.
        place: Where the solver's state goes in the checkpoint.

    >>> from algebra import Algebra, Example, Family, Sort, Task, equal
    >>> class Constants(Family):
    ...     def solve(self, problem):
    ...         (hole,) = problem.holes
    ...         return Solution(max(({hole.name: lambda n=n: n} for n in range(9)), key=problem.total))
    >>> A = Algebra()
    >>> c = A.hole("c", [], Sort("N"), Constants())
    >>> Task(A).fit([Example(equal(c(), 7))]).algebra["c"]()
    7
    """

    task: Objective
    algebra: Algebra
    corpus: Corpus
    seed: int = 0
    budget: Budget = UNLIMITED
    ties: bool = False
    progress: bool = False
    knowledge: Knowledge = field(default_factory=Knowledge)
    to_match: Value = None
    training: Training = field(default_factory=Training)
    place: Place = field(default_factory=lambda: Place(CheckpointFile()))

    @property
    def laws(self) -> Sequence[Law]:
        """What every answer must obey, with bundles taken apart."""
        return self.knowledge.laws

    @property
    def holes(self) -> list[Symbol]:
        """The symbols that are to be filled."""
        return [self.algebra.symbols[name] for name in self.algebra.holes]

    @property
    def examples(self) -> Sequence[Example | Examples]:
        """As the user gave them, so that columns are still columns."""
        return self.corpus.parts

    @property
    def deadline(self) -> float:
        """The end of the budget, on the clock of `time.monotonic`."""
        return self.budget.deadline

    @property
    def seconds_left(self) -> float:
        """None are left once the user has pressed Ctrl-C."""
        return self.budget.seconds_left

    def budgeted(self) -> Problem:
        """The same problem, with the default time from now if it has no deadline."""
        return dataclasses.replace(self, budget=self.budget.or_default(DEFAULT_SECONDS))

    def given(self, filling: Filling, name: str | None = None) -> Problem:
        """The same problem with some holes filled. Without a name it has no checkpoint, lest it get another's state."""
        place = Place(CheckpointFile()) if name is None else self.place.within(name)
        return dataclasses.replace(self, algebra=self.algebra.fill(filling), place=place)

    def within(self, name: str) -> Problem:
        """The same problem as one step of a larger search, with a state of its own in the checkpoint."""
        return dataclasses.replace(self, place=self.place.within(name))

    def digests(self) -> Digests:
        """What tells this fit from any other: a digest of each of its parts, by name."""
        return {**data_digests(self.task, self.corpus, self.seed, self.ties), **self.code_digests()}

    def code_digests(self) -> Digests:
        """The digests of those parts that may hold a user's functions."""
        return code_digests(self.task, self.laws, self.training)

    def admits(self, filling: Filling) -> bool:
        """Whether `filling`, of some or all open holes, obeys each law that has no other hole open."""
        return not self.laws or self.knowledge.admits(self.algebra.fill(filling))

    def no_candidate(self, holes: Sequence[Symbol] | None = None) -> Unsatisfiable:
        """The error for a search that found nothing. It names the laws by which `admits` refused candidates."""
        names = ", ".join(hole.name for hole in holes or self.holes)
        if self.knowledge.broken:
            return Unsatisfiable(f"every candidate tried for {names} breaks {' or '.join(self.knowledge.broken)}")
        return Unsatisfiable(f"there is no candidate for {names}")

    def evaluate(self, filling: Filling) -> Found:
        """Each example's value and best grounding under a filling of all open holes."""
        return Evaluator(self.task, self.algebra.fill(filling), self.corpus).run(budget=self.budget)

    def total(self, filling: Filling) -> Value:
        """The task's total under a filling of all open holes."""
        return total(self.task, self.evaluate(filling).values)


@dataclass(frozen=True)
class Solution:
    """What a solver answers.

    Attributes:
        filling: A function for each open hole, by name.
        optimal: Whether it is proved that no candidate has a better total.
        ties: The other fillings with the same total.
        notes: Facts for the user, of the kinds that JSON holds.
        history: A dict for each step of the search.
        found: Each example's value and grounding, if the solver knows them. The engine then need not evaluate it.
        doubts: What the solver could not settle.

    >>> Solution({"f": abs}, optimal=True).filling["f"](-2)
    2
    """

    filling: Filling
    optimal: bool = False
    ties: Sequence[Filling] = ()
    notes: Mapping[str, Json] = field(default_factory=dict)
    history: Sequence[Mapping[str, Json]] = ()
    found: Found | None = None
    doubts: Sequence[Doubt] = ()
