"""The family that learns by descents, restarts and moves."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from algebra.errors import InputError, LimitError
from algebra.families.restarts.descent import expand, products_on
from algebra.families.restarts.landscape import Landscape
from algebra.families.restarts.search import Search, State
from algebra.families.restarts.totals import Totals
from algebra.fit.checkpoints import drive
from algebra.fit.problem import Problem, Solution, unfinished
from algebra.runtime.progress import progress_bar
from algebra.semantics.families import Family
from algebra.typing import Stored

_CLIMBING_SHARE = 0.85  # of the time, if a direct search may follow
_REPEATS = 4  # so many independent climbs with the same end say that there is no better one


class Restarts(Family):
    """Functions that a few real numbers describe. A subclass defines `landscape`, and `store` and `restore` to save.

    The search ends when the landscape says `enough`, and `notes["reached"]` is then true. Otherwise it ends after
    `starts` climbs or `seconds`; without either, when its `effort` is spent or it keeps finding the same best point.

    A climb begins with 16 starts, of which the worse half drops out at each stage. It then takes each move that lowers
    the loss, until none does. Climbs begin alternately at random and near the best point so far, and one whose end
    breaks a law is discarded. `result.history` is the winning climb.

    >>> from algebra import Algebra, Example, Sort, Task
    >>> class Root(Landscape):
    ...     stages = [lambda p: p**2 - 2]
    ...     def start(self, rng): return rng.uniform(1, 3, 1)
    ...     def enough(self, p): return abs(p[0] ** 2 - 2) < 1e-6
    ...     def filling(self, p): return {"root": lambda: float(p[0])}
    >>> class Roots(Restarts):
    ...     def landscape(self, problem): return Root()
    >>> A = Algebra()
    >>> root = A.hole("root", [], Sort("R"), Roots())
    >>> round(Task(A).fit([Example(root())]).value, 3)
    1.414
    """

    fit_options = frozenset({"starts", "device"})

    def landscape(self, problem: Problem) -> Landscape:
        """The loss, the starts and the moves for this problem."""
        raise InputError(f"{type(self).__name__} defines no `landscape`")

    def solve(self, problem: Problem) -> Solution:
        with products_on(problem.training.device):
            landscape = self.landscape(problem)
            if not getattr(landscape, "stages", None):
                raise InputError(f"the landscape of {problem.holes[0].name} has no stages")
            climbing = problem
            if landscape.direct_effort and problem.budget.limited:
                budget = problem.budget.at_most(_CLIMBING_SHARE * problem.seconds_left)
                climbing = dataclasses.replace(problem, budget=budget)
            rounds = _Rounds(climbing, landscape)
            ended = drive(climbing, rounds)
            return rounds.solution(problem, ended)


class _Rounds:
    """The rounds of a search. One that the budget cuts short counts for the answer, but a resumed fit repeats it."""

    def __init__(self, problem: Problem, landscape: Landscape) -> None:
        self.problem, self.landscape = problem, landscape
        self.search = Search(landscape, problem.seed, lambda: problem.budget.spent, self._admits, State())
        self._after_whole_round = dataclasses.asdict(self.search.state)

    def steps(self) -> Iterator[None]:
        state, shown = self.search.state, 0
        with progress_bar("climbing", 100, self.problem.progress) as advance:
            while (done := self._share_done()) < 1:
                while shown < int(100 * done):
                    shown += 1
                    advance(f"{state.climbs} climbs, loss {min([state.best_loss, *state.losses[-1:]]):.3g}")
                self.search.round()
                if not self.problem.budget.spent:
                    self._after_whole_round = dataclasses.asdict(state)
                yield

    def state(self) -> Stored:
        return self._after_whole_round, {}

    def restore(self, stored: Stored) -> None:
        self.search.state = State(**stored[0])
        self._after_whole_round = dataclasses.asdict(self.search.state)

    def solution(self, problem: Problem, ended: bool) -> Solution:
        """The answer to the whole problem, whose budget may have time left."""
        landscape, state = self.landscape, self.search.state
        if state.path:
            self.search.finish()
        if not state.best_path:
            raise problem.no_candidate() if ended else LimitError(f"the time ran out: {problem.no_candidate()}")
        points, totals = [*state.best_path[:-1], self.search.answer().tolist()], Totals(problem, self.search)
        path = list(map(np.array, totals.best_path(points) if landscape.direct_effort else points))
        best = path[-1]
        history = [{"loss": expand(landscape.stages[-1], point).loss, **landscape.snapshot(point)} for point in path]
        notes = {
            "reached": state.reached,
            "enough": state.reached,
            "climbs": state.climbs,
            "evaluations": state.evaluations,
        }
        doubts = []
        if not state.reached and state.repeats < _REPEATS:
            more = "`starts`" if ended and problem.training.starts else "`seconds`"
            doubts.append(unfinished(f"the search for {problem.holes[0].name}", f"give it more {more}"))
        notes |= landscape.notes(best)
        return Solution(landscape.filling(best), notes=notes, history=history, found=totals.found(best), doubts=doubts)

    def _admits(self, point: np.ndarray) -> bool:
        return not self.problem.laws or self.problem.admits(self.landscape.filling(point))

    def _share_done(self) -> float:
        state, starts = self.search.state, self.problem.training.starts
        if state.reached:
            return 1
        if starts:
            return state.climbs / starts
        spent = state.evaluations / self.landscape.effort
        if self.problem.budget.limited:
            return spent / (1 + spent)
        return 1 if state.repeats >= _REPEATS else spent
