"""Trying tables one by one, for tasks whose total cannot be bounded or whose circuit would be too large."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from algebra.errors import LimitError, OperatorError
from algebra.families.table.circuit import Open
from algebra.families.table.entries import Entries
from algebra.families.table.grounding import Grounding, Group
from algebra.families.table.optimum import Impossible
from algebra.families.table.outcome import Outcome
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.incumbent import Incumbent, comparable, tied
from algebra.fit.problem import Problem

_GRACE = 256  # tables tried past the deadline, to find a first one
_MAX_LISTED = 1 << 14  # tables; more are climbed through instead
_CLIMBS = 8


def try_assignments(problem: Problem, grounding: Grounding, groups: Sequence[Group]) -> Outcome:
    """Call `combine` for each lawful assignment of the entries that matter."""
    from algebra.families.table.branching import EXHAUSTED, FOUND, PAUSED
    from algebra.families.table.network import Network
    from algebra.families.table.search import Clock

    values: list[Any] = [None] * len(problem.corpus)
    for group in groups:
        own = grounding.examples(problem, group)
        for row, place in zip(group.rows.tolist(), group.alike.tolist(), strict=True):
            values[row] = own[place]
    network, outcome = Network(grounding.circuit, {}, problem.seed), Outcome(grounding.circuit.entries, problem.ties)
    if not network.possible:
        raise Impossible
    clock, part = Clock(network, problem.budgeted().deadline, math.inf), network.whole
    nodes = np.array([value.node if type(value) is Open else 0 for value in values])
    meanings = [value.view.values if type(value) is Open else (value,) for value in values]
    optima: list[np.ndarray] = []
    best, varies, status = None, np.zeros(len(part.entries), bool), PAUSED
    checkpoints = Checkpoints(network.placed_in(problem.within("assignments")))
    network.enter(part)
    if stored := checkpoints.read():
        network.restore(arrays := stored[1])
        (best, status), optima, varies = stored[0], list(arrays["optima"]), arrays["varies"]
    stop = status == EXHAUSTED
    while not stop:
        if (status := clock.slice(part, math.inf)) == FOUND:
            total = problem.task.total(list(map(tuple.__getitem__, meanings, network.read(nodes).tolist())))
            if optima and tied(problem.task, total, best):
                varies |= (codes := network.read(part.entries)) != optima[0]
                optima += [codes] * (len(optima) <= outcome.most_ties)
            elif not optima or problem.task.better(comparable(total), best):
                best, optima, varies[:] = comparable(total), [network.read(part.entries)], False
        stop = status == EXHAUSTED or clock.over
        if stop or checkpoints.due:
            checkpoints.write([best, status], {**network.snapshot(), "optima": np.array(optima), "varies": varies})
    if not optima:
        raise Impossible if status == EXHAUSTED else LimitError("the time ran out before any lawful table was met")
    outcome.settle(network.entry_of[part.entries], optima, varies)
    if status != EXHAUSTED:
        outcome.give_up()
    return outcome


def try_tables(problem: Problem, entries: Entries) -> Outcome:
    """Have the engine evaluate whole tables: all if they are few, or else those met in changing one entry at a time."""
    trial = _Trial(dataclasses.replace(problem.budgeted().within("trials"), ties=True), entries)
    few = np.log2(entries.results[entries.free]).sum() <= math.log2(_MAX_LISTED)
    ended = trial.list_all() if few else trial.climb()
    exhausted = bool(few and ended)
    trial.write()
    if ended and trial.incumbent.exact:  # and so has any search that gave way to this one, unless for lack of time
        (Checkpoints(problem) if problem.seconds_left else trial.checkpoints).finish()
    if not trial.optima:
        raise trial.error or (problem.no_candidate() if exhausted else LimitError(f"{problem.no_candidate()} so far"))
    outcome, optima = Outcome(entries, problem.ties), list(trial.optima.values())
    outcome.settle(np.arange(len(entries.free)), optima, np.ptp(optima, axis=0) > 0)
    if not (exhausted and trial.incumbent.exact):
        outcome.give_up()
        outcome.optimal = trial.incumbent.exact and trial.incumbent.unbeatable
    return outcome


class _Trial:
    def __init__(self, problem: Problem, entries: Entries) -> None:
        self.problem, self.entries, self.incumbent = problem, entries, Incumbent(problem)
        self.optima: dict[bytes, np.ndarray] = {}
        self.error: OperatorError | None = None
        self.checkpoints, self._rng = Checkpoints(problem), np.random.default_rng(problem.seed)
        self._current, self._tried, self._stale = entries.lowest(), 0, 0
        if stored := self.checkpoints.read():
            (self._tried, self._stale, self._rng.bit_generator.state), arrays = stored
            self._current = arrays["current"]
            for positions in arrays["optima"][:1]:
                self.incumbent.enter(entries.filling(positions))
            self.optima = {positions.tobytes(): positions for positions in arrays["optima"]}

    def write(self) -> None:
        if self.checkpoints.path and self.incumbent.exact:  # or else the deadline has cut a judgement short
            state = [self._tried, self._stale, self._rng.bit_generator.state]
            self.checkpoints.write(state, {"current": self._current, "optima": np.array([*self.optima.values()])})

    def list_all(self) -> bool:
        """Whether the time was enough."""
        for positions in itertools.islice(self.entries.tables(), self._tried, None):
            if not self._may_go_on():
                return False
            self._enter(positions)
        return True

    def climb(self) -> bool:
        """Whether it ended before the time did."""
        entries, rng, free = self.entries, self._rng, np.flatnonzero(self.entries.free)
        while self._stale < _CLIMBS * entries.results[free].sum() and not self.incumbent.unbeatable:
            if not self._may_go_on():
                return False
            before, positions = self.incumbent.best, self._current.copy()
            changed = rng.choice(free, rng.geometric(0.6)) if self.optima else free
            positions[changed] = rng.integers(entries.results[changed])
            self._enter(positions)
            self._current = positions if positions.tobytes() in self.optima else self._current
            self._stale = self._stale + 1 if self.incumbent.best == before else 0
        return True

    def _may_go_on(self) -> bool:
        if self.checkpoints.due:
            self.write()
        return bool(self.problem.seconds_left or not (self.optima or self._tried > _GRACE))

    def _enter(self, positions: np.ndarray) -> None:
        self._tried += 1
        try:
            won = self.incumbent.enter(self.entries.filling(positions))
        except OperatorError as error:
            self.error = self.error or error
            return
        if won and len(self.incumbent.winners) == 1:
            self.optima.clear()
        if won and len(self.optima) * len(positions) < _MAX_LISTED << 10:
            self.optima[positions.tobytes()] = positions
        del self.incumbent.winners[1:]
