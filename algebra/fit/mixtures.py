"""Discrete families together: one of them solves, for each combination of the others' candidates."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np

from algebra.arrays.operators import OverdueError
from algebra.engine.grounding.search import Found
from algebra.engine.rules.plain_terms import has_holes_behind_rules, without_rules
from algebra.errors import LimitError, OperatorError, Unsatisfiable
from algebra.fit.checkpoints import Checkpoints, drive
from algebra.fit.incumbent import Families, Incumbent, combinations
from algebra.fit.problem import Problem, Solution, unfinished
from algebra.fit.protocols import Solver
from algebra.fit.roles import FEW, ReviewsMixtures, assign_roles, lists_all
from algebra.semantics.families import Listable
from algebra.typing import Filling, Stored

_FEW_SOLVED = 16  # combinations that need a solver, and are all tried before the default time starts
_FIRST_SLICE, _SECOND_SLICE = 0.02, 0.25  # seconds for a solver on each combination, before any gets more


def solve_discrete(problem: Problem) -> Solution:
    """Fill holes whose families all list their candidates or solve."""
    solver, listed = assign_roles(problem)
    if solver and not listed:
        if solution := _lawful(problem, _solved(solver, problem)):
            return _doubted(problem, solution) if problem.budget.spent else solution
        if not isinstance(solver, Listable):
            raise Unsatisfiable(f"{problem.no_candidate()}; its solver can test candidates with `problem.admits`")
        problem, solver, listed = problem.within("listed"), None, problem.algebra.families()
    mixture = _Mixture(problem, listed, solver)
    drive(problem, mixture, stop=mixture.out_of_time)
    return mixture.solution()


def _solved(solver: Solver, problem: Problem) -> Solution:
    """A solver reads terms and knows no rules, so it gets those that lead to its holes written out."""
    if not has_holes_behind_rules(problem.algebra, problem.corpus):
        return solver.solve(problem)
    plain = dataclasses.replace(problem, corpus=without_rules(problem.task, problem.algebra, problem.corpus))
    return dataclasses.replace(solver.solve(plain), found=None)


def _doubted(problem: Problem, solution: Solution, remedy: str = "give it more `seconds`") -> Solution:
    """The solution of a search that did not come to its end."""
    if solution.optimal or any(doubt.kind == "unfinished" for doubt in solution.doubts):
        return solution
    doubt = unfinished(f"the search for {', '.join(problem.algebra.holes)}", remedy)
    return dataclasses.replace(solution, doubts=[*solution.doubts, doubt])


def _lawful(problem: Problem, solution: Solution) -> Solution | None:
    """A solver need not know about laws. What it returns is held to them, its ties for as long as there is time."""
    kept: list[Filling] = []
    notes, budget = solution.notes, problem.budget.at_least(_SECOND_SLICE)
    for filling in (solution.filling, *solution.ties):
        if kept and problem.laws and budget.spent:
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
    earlier: Filling | None = None  # the best that an earlier slice of time found
    optimal: bool = False  # whether only its ties are wanting


class _Mixture:
    """Each combination gets a short slice of time first, so that a hopeless one cannot starve a good one.

    The saved state says which combinations are ruled out. The others are tried again, each from its solver's state.
    """

    def __init__(self, problem: Problem, listed: Families, solver: Solver | None) -> None:
        self.problem, self.listed, self.solver = problem, listed, solver
        self.incumbent = Incumbent(problem)
        self.tried = 0
        self.listed_to_end = False
        self.proved = True  # whether each solver that came to its end had a proof
        self.all_ties = True
        self.unfinished: dict[int, _Combination] = {}
        self.leading: set[int] = set()  # the numbers of the winners
        self.inexact: set[int] = set()  # the deadline has cut their evaluation short
        self.again: set[int] = set()  # tried by an earlier run, and not ruled out
        self.earlier_winner = -1
        self.inner: list[tuple[Filling, Solution]] = []  # what the solver said of each winner
        self.refusal: Exception | None = None

    def state(self) -> Stored:
        live = np.fromiter({*self.again, *self.leading, *self.unfinished, *self.inexact}, np.int64)
        winner = self.earlier_winner if self.earlier_winner in self.again else min(self.leading, default=-1)
        return [self.tried, winner, self.proved], {"live": live}

    def restore(self, stored: Stored) -> None:
        self.tried, self.earlier_winner, self.proved = stored[0]
        self.again = set(stored[1]["live"].tolist())

    def out_of_time(self) -> bool:
        """Whether to stop. Without any winner, or without that of an earlier run, it goes on a little longer."""
        if not self.problem.budget.spent or self.earlier_winner in self.again:
            return False
        return bool(self.incumbent.winners) or self.tried > FEW or self.incumbent.overdue

    def steps(self) -> Iterator[None]:
        try:
            yield from self._try_all()
        except OverdueError as error:  # in listing the candidates, or in checking a law
            self.refusal, self.incumbent.exact, self.incumbent.overdue = error, False, True
            yield

    def _try_all(self) -> Iterator[None]:
        for number, filling in enumerate(combinations(self.problem.algebra, self.listed)):
            if number < self.tried and number not in self.again:
                continue
            if number >= (_FEW_SOLVED if self.solver else FEW):  # only now, lest compiling a solver use it up
                self.problem = self.problem.budgeted()
            yield
            if self.problem.budget.spent and self.earlier_winner in self.again and number != self.earlier_winner:
                continue
            self._try(_Combination(number, filling))
            if self.incumbent.decided:
                return
        self.listed_to_end = not self.again
        self.problem = self.problem.budgeted()
        for seconds in (_SECOND_SLICE, None):
            leader = self.incumbent.winners[0] if self.incumbent.winners else None
            due = sorted(self.unfinished.values(), key=lambda combination: combination.earlier is not leader)
            for place, combination in enumerate(due):
                yield
                with self._passing_over_undefined():
                    share = self.problem.seconds_left / (len(due) - place)
                    self._solve(combination, seconds or share, last=seconds is None)
                if self.incumbent.decided:
                    return
        if self.unfinished or self.inexact or self.again:
            yield  # if the budget is spent, the driver stops here and keeps the state

    def _try(self, combination: _Combination) -> None:
        with self._passing_over_undefined():
            if self.solver is None:
                self._enter(combination, combination.filling)
            elif self.problem.admits(combination.filling):
                self._solve(combination, _FIRST_SLICE, last=False)
        if not self.incumbent.exact:
            self.inexact |= {combination.number, *self.leading}
        self.again.discard(combination.number)
        self.tried = max(self.tried, combination.number + 1)

    @contextlib.contextmanager
    def _passing_over_undefined(self) -> Iterator[None]:
        """Where a family's members may be undefined on the data, one that fails is only passed over."""
        try:
            yield
        except OperatorError as error:
            if isinstance(error, OverdueError):
                self.incumbent.exact, self.incumbent.overdue = False, True
            elif not any(family.partial for family, _ in self.listed):
                raise
            self.refusal = error

    def _enter(self, combination: _Combination, whole: Filling, found: Found | None = None) -> bool:
        incumbent = self.incumbent
        if not incumbent.enter(whole, found):
            return False
        incumbent.winners = [winner for winner in incumbent.winners if winner is not combination.earlier]
        self.leading = {combination.number} | (self.leading if len(incumbent.winners) > 1 else set())
        return True

    def _solve(self, combination: _Combination, seconds: float, last: bool) -> None:
        number = combination.number
        given = self.problem.given(combination.filling, str(number))
        budget, shown = given.budget.at_most(seconds), given.progress and last
        rest = dataclasses.replace(given, budget=budget, progress=shown, to_match=self.incumbent.best)
        self.unfinished.pop(number, None)
        try:
            if not self._settles(combination, rest, last):
                self.unfinished[number] = combination
        except Unsatisfiable as error:
            self.refusal = error
        except LimitError as error:
            if last or not budget.spent:
                self.refusal = error
            if budget.spent:
                self.unfinished[number] = combination
            else:
                self.proved = False
        crowded = len(self.unfinished) > FEW  # each gets little time, and their states could fill the memory
        if number not in self.leading and (crowded or number not in self.unfinished):
            Checkpoints(rest).forget()

    def _settles(self, combination: _Combination, rest: Problem, last: bool) -> bool:
        """Enter the solver's answer. Returns false if more time might give another."""
        assert self.solver
        incumbent, answer = self.incumbent, _solved(self.solver, rest)
        cut_short = rest.budget.spent
        inner = _lawful(dataclasses.replace(rest, budget=self.problem.budget), answer)
        if inner is None:
            self.proved &= cut_short
            return not cut_short
        whole, all_ties = {**combination.filling, **inner.filling}, inner.notes.get("ties_complete", not rest.ties)
        if won := self._enter(combination, whole, inner.found if inner.found and inner.found.exact else None):
            self.inner.append((whole, inner))
            combination.earlier = whole
        settled = not cut_short or (inner.optimal and bool(all_ties or not incumbent.wants_ties))
        combination.optimal |= inner.optimal
        self.proved &= combination.optimal or not settled
        if won and (settled or last):
            self.all_ties = all_ties and (self.all_ties or len(incumbent.winners) == 1)
            incumbent.winners += [{**combination.filling, **tie} for tie in inner.ties if incumbent.wants_ties]
        return settled

    def solution(self) -> Solution:
        incumbent, problem = self.incumbent, self.problem
        if not incumbent.winners and self.refusal:
            raise self.refusal
        if not incumbent.winners and problem.budget.spent:
            raise LimitError(f"the time ran out: {problem.no_candidate()}")
        ended = self.listed_to_end and all(combination.optimal for combination in self.unfinished.values())
        whole_lists = ended and lists_all(problem.algebra, self.listed)
        solution = incumbent.solution(exhausted=whole_lists and self.proved)
        inner = next((inner for whole, inner in self.inner if whole is solution.filling), Solution({}))
        notes = {**inner.notes, **solution.notes}
        if problem.ties:
            notes["ties_complete"] = bool(solution.notes["ties_complete"] and self.all_ties and not self.unfinished)
        doubts = [doubt for doubt in inner.doubts if doubt.kind != "unfinished" or not solution.optimal]
        solution = dataclasses.replace(solution, notes=notes, doubts=doubts, history=inner.history)
        for family, holes in problem.algebra.families():
            if isinstance(family, ReviewsMixtures):
                solution = family.review(solution, holes)
        if not ended or not incumbent.exact:
            return _doubted(problem, solution)
        if not whole_lists:
            return _doubted(problem, solution, "bound the family whose list was cut, as `max_size` bounds a grammar")
        return solution
