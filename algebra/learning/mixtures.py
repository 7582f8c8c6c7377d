"""Discrete families together: one of them solves, for each combination of the others' candidates."""

import contextlib
import dataclasses
import functools
import itertools
import math
import operator
import time
from collections.abc import Iterator
from typing import Any, cast

from algebra.errors import InputError, LimitError, OperatorError, Unsatisfiable
from algebra.learning.enumeration import Contest, Families, combinations
from algebra.learning.problem import Problem, Solution
from algebra.learning.tables.family import Table
from algebra.learning.tables.function import TableFunction
from algebra.semantics.families import Family, Filling

FEW = 256  # combinations; without a budget, so many are all tried however long that takes
DEFAULT_SECONDS = 60.0  # without a budget, for more than a few
_GLANCE_SECONDS = (0.02, 0.25)  # for a solver on each combination, before any gets more
_FEW_UNFINISHED = 4  # without a budget, so many run to the solver's own limit


def solve_discrete(problem: Problem) -> Solution:
    """Fill holes of any families but networks."""
    solver, listed = _roles(problem)
    if solver and not listed:
        solution = solver.solve(problem)  # type: ignore[attr-defined]
        return _lawful(problem, solver, solution) if problem.laws else solution
    if problem.deadline == math.inf and _count(problem, listed) > FEW:
        problem = dataclasses.replace(problem, deadline=time.monotonic() + DEFAULT_SECONDS)
    return _Mixture(problem, listed, solver).run()


def _roles(problem: Problem) -> tuple[Family | None, Families]:
    """The family that solves, and those that are listed. Any `Table` solves for all tables together."""
    families = problem.algebra.families()
    tables = [entry for entry in families if isinstance(entry[0], Table)]
    teams = [[entry] for entry in families if hasattr(entry[0], "solve") and not isinstance(entry[0], Table)]
    teams += [tables] if tables else []
    unlisted = [team for team in teams if not _can_list(team[0][0])]
    if len(unlisted) > 1:
        first, second = (team[0][1][0].name for team in unlisted[:2])
        raise InputError(
            f"the families of {first} and {second} both define only `solve`, so neither can be tried against the "
            "other; give one of them `candidates`, or give both holes one family object"
        )
    if not teams:
        return None, families
    teams = unlisted or teams
    # The most candidates gain the most from a solver. Past a few, prefer tables: no list of them ever ends.
    team = teams[0] if len(teams) == 1 else max(reversed(teams), key=lambda team: _count(problem, team))
    return team[0][0], [entry for entry in families if not any(entry is own for own in team)]


def _can_list(family: Family) -> bool:
    return type(family).candidates is not Family.candidates


def _count(problem: Problem, families: Families) -> int:
    """How many combinations there are, counted no further than just past a few."""
    return sum(1 for _ in itertools.islice(combinations(problem.algebra, families), FEW + 1))


def _lists_all(problem: Problem, families: Families) -> bool:
    return all(family.lists_all(problem.algebra, holes) for family, holes in families)


def _lawful(problem: Problem, solver: Family, solution: Solution) -> Solution:
    """A solver need not know about laws. What it returns is held to them."""
    kept = [filling for filling in (solution.filling, *solution.ties) if problem.admits(filling)]
    if kept:
        found = solution.found if kept[0] is solution.filling else None
        return dataclasses.replace(solution, filling=kept[0], ties=kept[1:], found=found)
    if _can_list(solver):
        return _Mixture(problem, problem.algebra.families(), None).run()
    raise Unsatisfiable(f"{problem.no_candidate()}; its solver can test candidates with `problem.admits`")


class _Mixture:
    """Each combination gets a glance first, so that a hopeless one cannot use up the time of a good one."""

    def __init__(self, problem: Problem, listed: Families, solver: Any) -> None:
        self.problem, self.listed, self.solver = problem, listed, solver
        self.contest = Contest(problem)
        self.proved = self.all_ties = True
        self.unfinished: list[tuple[Filling, Filling | None]] = []  # with the best that the glance found
        self.notes: list[tuple[Filling, Any]] = []
        self.refusal: Exception | None = None

    def run(self) -> Solution:
        problem, contest = self.problem, self.contest
        for tried, filling in enumerate(combinations(problem.algebra, self.listed)):
            if self._settled() or (not problem.seconds_left and (contest.winners or tried > FEW)):
                self.proved = False
                break
            with self._may_be_undefined():
                if self.solver is None:
                    contest.enter(filling)
                elif problem.admits(filling):
                    self._solve(filling, _GLANCE_SECONDS[0], glance=True)
        self._resume(_GLANCE_SECONDS[1])
        if problem.deadline == math.inf and len(self.unfinished) > _FEW_UNFINISHED:
            self.problem = dataclasses.replace(problem, deadline=time.monotonic() + DEFAULT_SECONDS)
        self._resume(None)
        return self._solution()

    def _resume(self, glance: float | None) -> None:
        """Give each unfinished combination a longer glance, or else its share of the time that is left."""
        leader = self.contest.winners[0] if self.contest.winners else None
        due, self.unfinished = sorted(self.unfinished, key=lambda entry: entry[1] is not leader), []
        for number, (filling, earlier) in enumerate(due):
            if self._settled() or (not self.problem.seconds_left and self.contest.winners):
                self.proved = False
                break
            seconds = glance or self.problem.seconds_left / (len(due) - number)
            with self._may_be_undefined():
                self._solve(filling, seconds, earlier, glance is not None)

    @contextlib.contextmanager
    def _may_be_undefined(self) -> Iterator[None]:
        """Where a family's members may be undefined on the data, one that fails is only passed over."""
        try:
            yield
        except OperatorError as error:
            if not any(family.partial for family, _ in self.listed):
                raise
            self.refusal = error

    def _settled(self) -> bool:
        return self.contest.unbeatable and not self.problem.ties

    def _solve(self, filling: Filling, seconds: float, earlier: Filling | None = None, glance: bool = False) -> None:
        contest, deadline = self.contest, min(self.problem.deadline, time.monotonic() + seconds)
        rest = dataclasses.replace(self.problem.given(filling), deadline=deadline, to_match=contest.best)
        try:
            inner = self.solver.solve(dataclasses.replace(rest, progress=rest.progress and not glance))
            if not any(map(rest.admits, (inner.filling, *inner.ties))):
                self.proved = False
                return
        except (Unsatisfiable, LimitError) as error:
            if getattr(error, "proved", isinstance(error, Unsatisfiable)):
                self.refusal = error
            elif glance and not rest.seconds_left:
                self.unfinished.append((filling, earlier))
            else:
                self.proved, self.refusal = False, error
            return
        whole, all_ties = {**filling, **inner.filling}, inner.notes.get("ties_complete", inner.optimal)
        if contest.enter(whole, inner.found if inner.found and inner.found.exact else None):
            contest.winners = [winner for winner in contest.winners if winner is not earlier]
            self.notes.append((whole, inner.notes))
            earlier = whole
        if glance and not (inner.optimal and all_ties) and not rest.seconds_left:
            self.unfinished.append((filling, earlier))
            return
        self.proved &= inner.optimal
        self.all_ties &= all_ties
        for tie in inner.ties:
            contest.enter({**filling, **tie})

    def _solution(self) -> Solution:
        contest = self.contest
        if not contest.winners and self.refusal:
            raise self.refusal
        if not contest.winners and not self.problem.seconds_left:
            raise LimitError(f"the time ran out: {self.problem.no_candidate()}")
        solution = contest.solution(exhausted=self.proved and _lists_all(self.problem, self.listed))
        notes = {**next((own for filling, own in self.notes if filling is solution.filling), {}), **solution.notes}
        if self.problem.ties:
            notes["ties_complete"] = bool(solution.notes["ties_complete"] and self.all_ties)
        solution = dataclasses.replace(solution, notes=notes)
        return _opened_across(solution) if "open" in notes and isinstance(self.solver, Table) else solution


def _opened_across(solution: Solution) -> Solution:
    """An entry that is fixed beside one combination may differ beside another, which only the ties can show."""
    filling, counts, complete = dict(solution.filling), {}, bool(solution.notes.get("ties_complete"))
    for name in solution.notes["open"]:
        own, *others = (cast(TableFunction, tables[name]) for tables in (filling, *solution.ties))
        open = functools.reduce(operator.or_, (other.positions != own.positions for other in others), own.open)
        filling[name], counts[name] = TableFunction(own.hole, own.positions, open), int(open.sum())
    notes = {**solution.notes, "open": counts, "open_complete": complete}
    return dataclasses.replace(solution, filling=filling, notes=notes)
