"""Discrete families together: one of them solves, for each combination of the others' candidates."""

import contextlib
import dataclasses
import functools
import itertools
import operator
import time
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from algebra.engine.grounding.search import Found
from algebra.errors import InputError, LimitError, OperatorError, Unsatisfiable
from algebra.families.table.family import Table
from algebra.families.table.function import TableFunction
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.identity import total_digest
from algebra.fit.incumbent import Families, Incumbent, combinations
from algebra.fit.problem import Problem, Solution
from algebra.fit.protocols import Solver
from algebra.semantics.families import Family, Filling, Listable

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
        problem, solver, listed = problem.within("listed"), None, problem.algebra.families()
    return _Mixture(problem, listed, solver).run()


def _roles(problem: Problem) -> tuple[Family | None, Families]:
    """The family that solves, and those that are listed. Any `Table` solves for all tables together."""
    families = problem.algebra.families()
    tables = [entry for entry in families if isinstance(entry[0], Table)]
    teams = [[entry] for entry in families if isinstance(entry[0], Solver) and not isinstance(entry[0], Table)]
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
    return isinstance(family, Listable)


def _count(problem: Problem, families: Families) -> int:
    """How many combinations there are, counted no further than just past a few."""
    return sum(1 for _ in itertools.islice(combinations(problem.algebra, families), FEW + 1))


def _lists_all(problem: Problem, families: Families) -> bool:
    return all(
        family.lists_all(problem.algebra, holes) if hasattr(family, "lists_all") else not isinstance(family, Solver)
        for family, holes in families
    )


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


@dataclasses.dataclass
class _Combination:
    number: int
    filling: Filling
    earlier: Filling | None = None  # the best that a glance found
    optimal: bool = False  # whether only its ties are wanting


class _Mixture:
    """Each combination gets a glance first, so that a hopeless one cannot use up the time of a good one.

    A checkpoint says which combinations are ruled out. The others are entered again, each with its solver's state.
    """

    def __init__(self, problem: Problem, listed: Families, solver: Any) -> None:
        self.problem, self.listed, self.solver = problem, listed, solver
        self.incumbent, self.checkpoints = Incumbent(problem), Checkpoints(problem)
        self.proved = self.all_ties = True
        self.cut_short = False
        self.tried = 0
        self.unfinished: dict[int, _Combination] = {}
        self.leading: set[int] = set()  # the numbers of the winners
        self.doubtful: set[int] = set()  # the deadline has cut their judgement short
        self.again: set[int] = set()  # tried by an earlier run, and not ruled out
        self.urgent: set[int] = set()  # those of them that are entered however late it is, lest its best be lost
        self.notes: list[tuple[Filling, Any]] = []
        self.refusal: Exception | None = None

    def run(self) -> Solution:
        """The default time starts after a few combinations, so that compiling a solver does not use it up."""
        incumbent, best = self.incumbent, self._restore()
        for number, filling in enumerate(combinations(self.problem.algebra, self.listed)):
            if number < self.tried and number not in self.again:
                continue
            if number >= (_FEW_SOLVED if self.solver else FEW):
                self.problem = self.problem.budgeted()
            late = not self.problem.seconds_left and (incumbent.winners or number > FEW)
            if (incumbent.decided or late) and number not in self.urgent:
                self.cut_short = True
                if self.urgent:
                    continue
                break
            if self.solver or self.checkpoints.due:  # a solver may write, and its state is of no use without ours
                self._write()
            with self._may_be_undefined():
                if self.solver is None:
                    self._enter(number, filling)
                elif self.problem.admits(filling):
                    self._solve(_Combination(number, filling), _GLANCE_SECONDS[0], glance=True)
            if self.again == {number} and incumbent.exact and best not in (None, total_digest(incumbent.best)):
                raise self.checkpoints.mismatch("operators")
            self.again.discard(number)
            self.urgent.discard(number)
            self.tried = max(self.tried, number + 1)
        self.problem = self.problem.budgeted()
        for glance in (_GLANCE_SECONDS[1], None):
            self._go_on(glance)
        self._write()
        if self.problem.seconds_left or incumbent.decided or not (self.cut_short or self.unfinished or self.doubtful):
            self.checkpoints.finish()
        return self._solution()

    def _restore(self) -> int | None:
        """Returns the fingerprint of the best total, if entering the combinations again must give that."""
        if not (stored := self.checkpoints.read()):
            return None
        (self.tried, urgent, self.proved, best), self.again = stored[0], set(stored[1]["live"].tolist())
        self.urgent = set(urgent if self.solver else self.again)
        return best

    def _write(self) -> None:
        if self.checkpoints.path:
            live = np.fromiter({*self.again, *self.leading, *self.unfinished, *self.doubtful}, np.int64)
            urgent = sorted({*self.urgent, *sorted(self.leading)[:1]}) if self.solver else []
            best = None if self.solver or self.again or self.doubtful else total_digest(self.incumbent.best)
            self.checkpoints.write([self.tried, urgent, self.proved, best], {"live": live})

    def _enter(self, number: int, whole: Filling, found: Found | None = None, earlier: Filling | None = None) -> bool:
        incumbent = self.incumbent
        won = incumbent.enter(whole, found)
        if not incumbent.exact:
            self.doubtful |= {number, *self.leading}
        if won:
            incumbent.winners = [winner for winner in incumbent.winners if winner is not earlier]
            self.leading = {number} | (self.leading if len(incumbent.winners) > 1 else set())
        return won

    def _go_on(self, glance: float | None) -> None:
        """Give each unfinished combination a longer glance, or else its share of the time that is left."""
        leader = self.incumbent.winners[0] if self.incumbent.winners else None
        due = sorted(self.unfinished.values(), key=lambda own: own.earlier is not leader)
        for place, combination in enumerate(due):
            if self.incumbent.decided or (not self.problem.seconds_left and self.incumbent.winners):
                break
            self._write()
            seconds = glance or self.problem.seconds_left / (len(due) - place)
            with self._may_be_undefined():
                self._solve(combination, seconds, glance is not None)

    @contextlib.contextmanager
    def _may_be_undefined(self) -> Iterator[None]:
        """Where a family's members may be undefined on the data, one that fails is only passed over."""
        try:
            yield
        except OperatorError as error:
            if not any(family.partial for family, _ in self.listed):
                raise
            self.refusal = error

    def _solve(self, combination: _Combination, seconds: float, glance: bool) -> None:
        number = combination.number
        given = self.problem.given(combination.filling, str(number))
        budget, shown = given.budget.at_most(seconds), given.progress and not glance
        rest = dataclasses.replace(given, budget=budget, progress=shown, to_match=self.incumbent.best)
        self.unfinished.pop(number, None)
        try:
            if not self._settles(combination, rest, glance):
                self.unfinished[number] = combination
        except Unsatisfiable as error:
            self.refusal = error
        except LimitError as error:
            self.refusal = self.refusal if glance and not rest.seconds_left else error
            if rest.seconds_left:
                self.proved = False
            else:
                self.unfinished[number] = combination
        crowded = len(self.unfinished) > FEW  # each gets little time, and their states could fill the memory
        if number not in self.leading and (crowded or number not in self.unfinished):
            Checkpoints(rest).forget()

    def _settles(self, combination: _Combination, rest: Problem, glance: bool) -> bool:
        """Enter the solver's answer. False if more time might give another."""
        incumbent, inner = self.incumbent, self.solver.solve(rest)
        cut_short = not rest.seconds_left
        if (inner := _lawful(dataclasses.replace(rest, budget=self.problem.budget), inner)) is None:
            self.proved &= cut_short
            return not cut_short
        whole, all_ties = {**combination.filling, **inner.filling}, inner.notes.get("ties_complete", not rest.ties)
        found = inner.found if inner.found and inner.found.exact else None
        if won := self._enter(combination.number, whole, found, combination.earlier):
            self.notes.append((whole, inner.notes))
            combination.earlier = whole
        settled = not cut_short or (inner.optimal and bool(all_ties or not incumbent.wants_ties))
        combination.optimal |= inner.optimal
        self.proved &= combination.optimal or not settled
        if won and (settled or not glance):
            self.all_ties = all_ties and (self.all_ties or len(incumbent.winners) == 1)
            incumbent.winners += [{**combination.filling, **tie} for tie in inner.ties if incumbent.wants_ties]
        return settled

    def _solution(self) -> Solution:
        incumbent = self.incumbent
        if not incumbent.winners and self.refusal:
            raise self.refusal
        if not incumbent.winners and not self.problem.seconds_left:
            raise LimitError(f"the time ran out: {self.problem.no_candidate()}")
        settled = self.proved and not self.cut_short and all(own.optimal for own in self.unfinished.values())
        solution = incumbent.solution(exhausted=settled and _lists_all(self.problem, self.listed))
        notes = {**next((own for filling, own in self.notes if filling is solution.filling), {}), **solution.notes}
        if self.problem.ties:
            notes["ties_complete"] = bool(solution.notes["ties_complete"] and self.all_ties and not self.unfinished)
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
