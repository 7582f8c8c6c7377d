"""Discrete families together: one of them solves, for each combination of the others' candidates."""

import contextlib
import dataclasses
import functools
import itertools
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

FEW = 256  # combinations; without a budget, so many are all evaluated however long that takes
_FEW_SOLVED = 16  # the same for those that need a solver
_GLANCE_SECONDS = (0.02, 0.25)  # for a solver on each combination, before any gets more


def solve_discrete(problem: Problem) -> Solution:
    """Fill holes of any families but networks."""
    solver, listed = _roles(problem)
    if solver and not listed:
        solution = solver.solve(problem)  # type: ignore[attr-defined]
        if lawful := _lawful(problem, solution):
            return lawful
        if not _can_list(solver):
            raise Unsatisfiable(f"{problem.no_candidate()}; its solver can test candidates with `problem.admits`")
        solver, listed = None, problem.algebra.families()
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


def _lawful(problem: Problem, solution: Solution) -> Solution | None:
    """A solver need not know about laws. What it returns is held to them, its ties for as long as there is time."""
    kept: list[Filling] = []
    notes, last_moment = solution.notes, max(problem.deadline, time.monotonic() + _GLANCE_SECONDS[1])
    for filling in (solution.filling, *solution.ties):
        if kept and problem.laws and time.monotonic() > last_moment:
            notes = {**notes, "ties_complete": False}
            break
        if problem.admits(filling):
            kept.append(filling)
    if not kept:
        return None
    found = solution.found if kept[0] is solution.filling else None
    return dataclasses.replace(solution, filling=kept[0], ties=kept[1:], notes=notes, found=found)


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
        """The default time starts after a few combinations, so that compiling a solver does not use it up."""
        contest = self.contest
        for tried, filling in enumerate(combinations(self.problem.algebra, self.listed)):
            if tried == (_FEW_SOLVED if self.solver else FEW):
                self.problem = self.problem.budgeted()
            if contest.decided or (not self.problem.seconds_left and (contest.winners or tried > FEW)):
                self.proved = False
                break
            with self._may_be_undefined():
                if self.solver is None:
                    contest.enter(filling)
                elif self.problem.admits(filling):
                    self._solve(filling, _GLANCE_SECONDS[0], glance=True)
        self.problem = self.problem.budgeted()
        self._resume(_GLANCE_SECONDS[1])
        self._resume(None)
        return self._solution()

    def _resume(self, glance: float | None) -> None:
        """Give each unfinished combination a longer glance, or else its share of the time that is left."""
        leader = self.contest.winners[0] if self.contest.winners else None
        due, self.unfinished = sorted(self.unfinished, key=lambda entry: entry[1] is not leader), []
        for number, (filling, earlier) in enumerate(due):
            if self.contest.decided or (not self.problem.seconds_left and self.contest.winners):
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

    def _solve(self, filling: Filling, seconds: float, earlier: Filling | None = None, glance: bool = False) -> None:
        contest, given = self.contest, self.problem.given(filling)
        deadline, shown = min(given.deadline, time.monotonic() + seconds), given.progress and not glance
        rest = dataclasses.replace(given, deadline=deadline, progress=shown, to_match=contest.best)
        try:
            inner = self.solver.solve(rest)
        except Unsatisfiable as error:
            self.refusal = error
            return
        except LimitError as error:
            if glance and not rest.seconds_left:
                self.unfinished.append((filling, earlier))
            else:
                self.proved, self.refusal = False, error
            return
        cut_short = glance and not rest.seconds_left
        if (inner := _lawful(given, inner)) is None:
            self.proved = False
            return
        whole, all_ties = {**filling, **inner.filling}, inner.notes.get("ties_complete", not given.ties)
        if won := contest.enter(whole, inner.found if inner.found and inner.found.exact else None):
            contest.winners = [winner for winner in contest.winners if winner is not earlier]
            self.notes.append((whole, inner.notes))
            earlier = whole
        if cut_short and not (inner.optimal and (all_ties or not contest.wants_ties)):
            self.unfinished.append((filling, earlier))
            return
        self.proved &= inner.optimal
        if won:
            self.all_ties = all_ties and (self.all_ties or len(contest.winners) == 1)
            contest.winners += [{**filling, **tie} for tie in inner.ties if contest.wants_ties]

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
        tables = [name for name, family in self.problem.algebra.holes.items() if isinstance(family, Table)]
        return _opened_across(solution, tables) if tables else solution


def _opened_across(solution: Solution, names: list[str]) -> Solution:
    """An entry that is fixed beside one combination may differ beside another, which only the ties can show."""
    filling, counts, complete = dict(solution.filling), {}, bool(solution.notes.get("ties_complete"))
    for name in names:
        own, *others = (cast(TableFunction, tables[name]) for tables in (filling, *solution.ties))
        open = functools.reduce(operator.or_, (other.positions != own.positions for other in others), own.open)
        filling[name], counts[name] = TableFunction(own.hole, own.positions, open), int(open.sum())
    notes = {**solution.notes, "open": counts, "open_complete": complete}
    return dataclasses.replace(solution, filling=filling, notes=notes)
