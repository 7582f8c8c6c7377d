"""Trying tables one by one, for tasks whose total cannot be bounded or whose circuit would be too large."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from algebra.errors import LimitError, OperatorError
from algebra.families.table.circuit import Open
from algebra.families.table.entries import Entries
from algebra.families.table.grounding import Grounding, Group
from algebra.families.table.optimum import Impossible
from algebra.families.table.outcome import Outcome
from algebra.fit.checkpoints import Checkpoints, drive
from algebra.fit.incumbent import Incumbent, comparable, tied
from algebra.fit.problem import Problem
from algebra.typing import Stored, Value

_GRACE = 256  # tables tried past the deadline, to find a first one
_MAX_LISTED = 1 << 14  # tables; with more, hill climbing takes over
_MAX_KEPT_ENTRIES = 1 << 24  # of all tied tables together
_PATIENCE = 8  # tries without a gain for each result of each entry, after which hill climbing ends


def try_assignments(problem: Problem, grounding: Grounding, groups: Sequence[Group]) -> Outcome:
    """Call `combine` for each lawful assignment of the entries that matter."""
    outcome = Outcome(grounding.circuit.entries, problem.ties)
    search = _Assignments(problem, grounding, groups, outcome.most_ties)
    ended = drive(search.network.placed_in(problem.budgeted().within("assignments")), search)
    if not search.optima:
        raise Impossible if ended else LimitError("the time ran out before any lawful table was met")
    outcome.settle(search.network.entry_of[search.network.whole.entries], search.optima, search.varies)
    if not ended:
        outcome.give_up()
    return outcome


class _Assignments:
    """Lists the assignments that a circuit allows. A resumed search keeps the best, and lists them from the start."""

    def __init__(self, problem: Problem, grounding: Grounding, groups: Sequence[Group], most_ties: int) -> None:
        from algebra.families.table.network import Network  # it loads numba

        values: list[Value] = [None] * len(problem.corpus)
        for group in groups:
            sampled = grounding.examples(problem, group)
            for row, place in zip(group.rows.tolist(), group.alike.tolist(), strict=True):
                values[row] = sampled[place]
        self.problem, self.most_ties, self.network = problem, most_ties, Network(grounding.circuit, {}, problem.seed)
        if not self.network.possible:
            raise Impossible
        self._nodes = np.array([value.node if type(value) is Open else 0 for value in values])
        self._meanings = [value.view.values if type(value) is Open else (value,) for value in values]
        self.best: Value = None
        self.optima: list[np.ndarray] = []
        self.varies = np.zeros(len(self.network.whole.entries), bool)

    def steps(self) -> Iterator[None]:
        from algebra.families.table.branching import EXHAUSTED, FOUND
        from algebra.families.table.search import Allowance

        allowance, part = Allowance(self.network, self.problem.budget, math.inf), self.network.whole
        with self.network.scope(part):
            while (status := allowance.slice(part, math.inf)) != EXHAUSTED:
                if status == FOUND:
                    self._enter()
                yield

    def state(self) -> Stored:
        return None, {"best": np.array(self.optima[:1])}

    def restore(self, stored: Stored) -> None:
        part = self.network.whole
        for codes in stored[1]["best"]:
            with self.network.scope(part):
                self.network.restrict(part, math.inf, part.entries, codes)
                self._enter()

    def _enter(self) -> None:
        task, codes = self.problem.task, self.network.read(self.network.whole.entries)
        values = list(map(tuple.__getitem__, self._meanings, self.network.read(self._nodes).tolist()))
        total = comparable(task.total(values))
        if self.optima and tied(task, total, self.best):
            differs = codes != self.optima[0]
            self.varies |= differs
            if differs.any() and len(self.optima) <= self.most_ties:
                self.optima.append(codes)
        elif not self.optima or task.better(total, self.best):
            self.best, self.optima, self.varies[:] = total, [codes], False


def try_tables(problem: Problem, entries: Entries) -> Outcome:
    """Have the engine evaluate whole tables: all if they are few, or else those that hill climbing meets."""
    search = _WholeTables(dataclasses.replace(problem.budgeted().within("whole tables"), ties=True), entries)
    ended = drive(search.problem, search, stop=search.out_of_time)
    incumbent, exhausted = search.incumbent, ended and search.few
    if ended and incumbent.exact and not problem.budget.spent:  # and so has any search that gave way to this one
        Checkpoints(problem).finish()
    if not search.optima:
        raise search.error or (problem.no_candidate() if exhausted else LimitError(f"{problem.no_candidate()} so far"))
    outcome, optima = Outcome(entries, problem.ties), list(search.optima.values())
    outcome.settle(np.arange(len(entries.free)), optima, np.ptp(optima, axis=0) > 0)
    if not (exhausted and incumbent.exact):
        outcome.give_up()
        outcome.optimal = incumbent.exact and incumbent.unbeatable
    return outcome


class _WholeTables:
    def __init__(self, problem: Problem, entries: Entries) -> None:
        self.problem, self.entries, self.incumbent = problem, entries, Incumbent(problem)
        self.few = bool(np.log2(entries.results[entries.free]).sum() <= math.log2(_MAX_LISTED))
        self.optima: dict[bytes, np.ndarray] = {}
        self.error: OperatorError | None = None
        self._tried = 0  # tables that were evaluated in full, with none before them cut short
        self._stale = 0

    def out_of_time(self) -> bool:
        return self.problem.budget.spent and bool(self.optima or self._tried > _GRACE or not self.incumbent.exact)

    def steps(self) -> Iterator[None]:
        tables = itertools.islice(self.entries.tables(), self._tried, None) if self.few else self._neighbours()
        for positions in tables:
            yield
            self._enter(positions)
            self._tried += self.incumbent.exact
        if not self.incumbent.exact:
            yield

    def state(self) -> Stored:
        return [self._tried, self._stale], {"optima": np.array([*self.optima.values()])}

    def restore(self, stored: Stored) -> None:
        (self._tried, self._stale), arrays = stored
        for positions in arrays["optima"]:
            self._enter(positions)

    def _neighbours(self) -> Iterator[np.ndarray]:
        """Changes of a few entries of the latest optimum."""
        entries, free = self.entries, np.flatnonzero(self.entries.free)
        rng = np.random.default_rng([self.problem.seed, self._tried])
        while self._stale < _PATIENCE * entries.results[free].sum() and not self.incumbent.unbeatable:
            before, positions = self.incumbent.best, next(reversed(self.optima.values()), entries.lowest()).copy()
            changed = rng.choice(free, rng.geometric(0.6)) if self.optima else free
            positions[changed] = rng.integers(entries.results[changed])
            yield positions
            self._stale = self._stale + 1 if self.incumbent.best == before else 0

    def _enter(self, positions: np.ndarray) -> None:
        try:
            won = self.incumbent.enter(self.entries.filling(positions))
        except OperatorError as error:
            self.error = self.error or error
            return
        if won and len(self.incumbent.winners) == 1:
            self.optima.clear()
        if won and len(self.optima) * len(positions) < _MAX_KEPT_ENTRIES:
            self.optima[positions.tobytes()] = positions
        del self.incumbent.winners[1:]
