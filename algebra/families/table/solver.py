"""Choosing how to search for the best tables."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from algebra.arrays.columns import to_numpy
from algebra.errors import LimitError, OperatorError, Unsatisfiable
from algebra.families.table.black_box import try_assignments, try_tables
from algebra.families.table.circuit import Circuit, OutOfTime, TooLarge
from algebra.families.table.costs import Costs, Cutoffs, NoSum, Sum, combiner, extreme, only_use
from algebra.families.table.entries import Entries
from algebra.families.table.grounding import Grounding, Group, groups_of
from algebra.families.table.optimum import Impossible, cheapest
from algebra.families.table.outcome import Outcome
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.incumbent import Incumbent
from algebra.fit.knowledge import holes_of
from algebra.fit.problem import Problem, Solution
from algebra.laws import Law, check
from algebra.runtime.budget import Budget
from algebra.syntax.terms import Var
from algebra.typing import Filling, Value

MAX_INSTANCES = 1 << 19  # of a law that is grounded in full
_MAX_REFINEMENTS = 200
_GRACE_SECONDS = 0.2  # a small circuit is built even if the budget is spent
_BLAME_SECONDS = 1.0
_SWAMPING = 16  # times the largest value of the best table
_FEW_ENTRIES = 12
_SAMPLE = 24  # examples for each entry; many more than this are first solved from a sample
_LEAST_SAMPLE = 4096


def solve(problem: Problem, entries: Entries) -> Solution:
    """The checkpoint stays until there is a proof, so that the search can be given more time."""
    try:
        solution = _solve(problem, entries)
    except Unsatisfiable:
        Checkpoints(problem).finish()
        raise
    if solution.optimal and (problem.seconds_left or solution.notes["open_complete"]):
        Checkpoints(problem).finish()
    return solution


def _solve(problem: Problem, entries: Entries) -> Solution:
    if not any(operator.random for operator in problem.algebra.operators.values()):
        with contextlib.suppress(TooLarge, OutOfTime):
            return _Solver(problem, entries).solve()
    return try_tables(problem, entries).solution()


def _instances(law: Law) -> float:
    return math.prod(len(v.sort.carrier) if v.sort.finite else math.inf for v in law.variables)


class _Solver:
    """A law with too many instances to ground joins the circuit one counterexample at a time."""

    def __init__(self, problem: Problem, entries: Entries) -> None:
        self.problem, self.entries, self.groups = problem, entries, groups_of(problem)
        self._is_small = self._sample() is self.groups  # or else a sample is solved first, with half the work
        self._costs = Costs()  # of the latest sum
        self.laws = [law for law in problem.laws if holes_of(problem.algebra, law)]
        self.cases: dict[Law, list[dict[Var, Value]]] = {
            law: [] for law in self.laws if _instances(law) > MAX_INSTANCES
        }

    def solve(self) -> Solution:
        for _ in range(_MAX_REFINEMENTS):
            outcome = self._best()
            solution = outcome.solution()
            if not self.cases:
                return solution
            if all(map(self._obeys, (solution.filling, *solution.ties))):
                if outcome.open.any() and not solution.notes.get("ties_complete"):
                    # The tables that differ at an open entry have not been held to these laws.
                    outcome.open[:], outcome.open_complete = False, False
                return outcome.solution()
            if not self.problem.seconds_left:
                break
        raise TooLarge

    def _obeys(self, filling: Filling) -> bool:
        instance = self.problem.algebra.fill(filling)
        verdicts = [check(instance, law, values=self.problem.knowledge.values) for law in self.cases]
        broken = {verdict.law: verdict.counterexample for verdict in verdicts if verdict.counterexample}
        for law, counterexample in broken.items():
            if counterexample.assignment in self.cases[law]:
                raise TooLarge
            self.cases[law].append(counterexample.assignment)
        return not broken

    def _best(self) -> Outcome:
        problem, kind = self.problem, combiner(self.problem)
        if kind in ("sum", "mean", "min" if problem.task.goal == "max" else "max") and (only := self._from_sample()):
            return only
        if kind in ("min", "max"):
            return self._run(
                lambda grounding: cheapest(problem, grounding.circuit, extreme(problem, grounding, self.groups))
            )
        sample = self._sample()
        guess = (
            self._guess(sample)
            if sample is not self.groups or (not kind and self.entries.free.sum() > _FEW_ENTRIES)
            else None
        )
        try:
            outcome = self._on_all(kind)
        except (TooLarge, OutOfTime, LimitError):
            if guess is None:
                raise
            return guess
        if guess and not outcome.optimal:
            totals = [problem.total(self.entries.filling(found.positions)) for found in (guess, outcome)]
            return guess if problem.task.better(*totals) else outcome
        return outcome

    def _on_all(self, kind: str | None) -> Outcome:
        with contextlib.suppress(NoSum):
            if kind:
                return self._least_sum_at_any_scale(kind)
        return self._run(lambda grounding: try_assignments(self.problem, grounding, self.groups))

    def _least_sum_at_any_scale(self, kind: str) -> Outcome:
        """Costs count from each example's best value. If that is huge and out of reach, it rounds off all that matters.

        Such values are then given a bonus that outweighs the rounding. If the optimum still has none of them, they
        are ruled out, and the search is repeated at the scale of the values that are left.
        """

        def solved(cutoffs: Cutoffs | None) -> Outcome:
            return self._run(functools.partial(self._least_sum, self.problem, kind, self.groups, cutoffs=cutoffs))

        def values(outcome: Outcome) -> np.ndarray:
            outcome.found = self.problem.evaluate(self.entries.filling(outcome.positions))
            return np.abs(to_numpy(outcome.found.values).astype(float))

        outcome, ruled_out = solved(None), -math.inf
        while outcome.optimal and not self._costs.whole and kind != "product":
            sizes, costs = values(outcome), self._costs
            cutoff = _SWAMPING * float(sizes.max())
            if costs.lowest >= -cutoff:
                break
            tempted = solved(Cutoffs(ruled_out, -cutoff, bonus=4 * costs.margin(costs.scale + float(sizes.sum()))))
            if not tempted.optimal or values(tempted).max() > cutoff:
                outcome.give_up()
                break
            finer = solved(Cutoffs(ruled_out := -cutoff))
            if not finer.optimal:
                outcome.give_up()
                break
            outcome = finer
        return outcome

    def _from_sample(self) -> Outcome | None:
        """If only one table is perfect on a sample, and it is perfect on all the examples, it is the only optimum."""

        def perfect(grounding: Grounding) -> Outcome:
            costs = Sum(problem, grounding, "sum").of(sample)
            return cheapest(problem, grounding.circuit, dataclasses.replace(costs, ceiling=costs.offset), share=0.25)

        if (sample := self._sample()) is self.groups:
            return None
        problem = dataclasses.replace(self._halved("perfect"), ties=False)
        with contextlib.suppress(NoSum, LimitError, Unsatisfiable, OperatorError):
            outcome, incumbent = self._run(perfect), Incumbent(self.problem)
            if not outcome.open.any():
                incumbent.enter(self.entries.filling(outcome.positions))
            if incumbent.unbeatable and incumbent.exact:
                outcome.optimal, outcome.found = True, incumbent.found
                outcome.most_ties, outcome.ties_complete = 1 + self.problem.ties, outcome.open_complete
                return outcome
        return None

    def _sample(self) -> list[Group]:
        """All the groups themselves, unless they hold far more examples than the tables should need."""
        nested = [group for group in self.groups if only_use(self.problem, group) is None]
        wanted = max(_SAMPLE * self.entries.free.sum(), _LEAST_SAMPLE)
        if sum(len(group.sample) for group in nested) < 4 * wanted:
            return self.groups
        rng, share = np.random.default_rng(self.problem.seed), wanted / sum(len(group.rows) for group in nested)
        drawn = [group.select(chosen) for group in nested if (chosen := rng.random(len(group.rows)) < share).any()]
        return drawn + [group for group in self.groups if only_use(self.problem, group) is not None]

    def _halved(self, name: str) -> Problem:
        half = self.problem.budget.at_most(self.problem.seconds_left / 2)
        return dataclasses.replace(self.problem.within(name), budget=half, to_match=None)

    def _guess(self, sample: list[Group]) -> Outcome | None:
        """The tables with the best sum on a sample, in case the search proper gets nowhere."""
        try:
            positions = self._run(functools.partial(self._least_sum, self._halved("guess"), "sum", sample)).positions
        except (NoSum, LimitError):
            return None
        guess = Outcome(self.entries, self.problem.ties)
        guess.settle(self.entries.free, [positions[self.entries.free]], False)
        guess.give_up()
        return guess

    def _least_sum(
        self, problem: Problem, kind: str, groups: list[Group], grounding: Grounding, cutoffs: Cutoffs | None = None
    ) -> Outcome:
        costs = self._costs = Sum(problem, grounding, kind, cutoffs).of(groups)
        try:
            return cheapest(problem, grounding.circuit, costs, share=1 if self._is_small else 0.5)
        except (Impossible, Unsatisfiable):
            if costs.finite_only and costs.ceiling == math.inf:
                raise NoSum from None
            raise

    def _run(self, method: Callable[[Grounding], Outcome]) -> Outcome:
        grounding = self._grounded(self.laws, self.problem.budget.at_least(_GRACE_SECONDS))
        undefined = grounding.circuit.undefined
        try:
            outcome = method(grounding)
        except Impossible:
            raise (self._lawless() if self.laws else undefined[0]) from None
        if undefined:
            outcome.notes["undefined"] = str(undefined[0])
        return outcome

    def _grounded(self, laws: list[Law], budget: Budget) -> Grounding:
        circuit = Circuit(self.entries, budget)
        for law in laws:
            Grounding(circuit, law.extend(self.problem.algebra)).law(law, self.cases.get(law))
        return Grounding(circuit, self.problem.algebra)

    def _lawless(self) -> Unsatisfiable:
        """Names as few laws as can quickly be shown to leave no table."""
        budget, laws = self.problem.budget.at_most(_BLAME_SECONDS), self.laws
        quick = dataclasses.replace(self.problem.within("blame"), budget=budget, ties=False, progress=False)
        if len(laws) > 1:
            for law in self.laws:
                others = [other for other in laws if other is not law]
                try:
                    cheapest(quick, self._grounded(others, budget).circuit, Costs())
                except Impossible:
                    laws = others
                except (OutOfTime, LimitError):
                    break
        holes = ", ".join(hole.name for hole in self.entries.holes)
        given = " with the given entries" if (self.entries.given >= 0).any() else ""
        return Unsatisfiable(f"no table for {holes}{given} obeys {' and '.join(f'the law {law.name}' for law in laws)}")
