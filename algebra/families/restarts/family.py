"""The family that learns by descents, restarts and moves."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from algebra.errors import InputError, LimitError
from algebra.families.restarts.descent import expand, products_on
from algebra.families.restarts.landscape import Landscape
from algebra.families.restarts.search import Search, State
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.problem import Problem, Solution
from algebra.runtime.interrupts import interrupted
from algebra.runtime.progress import progress_bar
from algebra.semantics.families import Family

_REPEATS = 4  # so many independent climbs with the same end say that there is no better one


class Restarts(Family):
    """Functions that a few real numbers describe. A subclass defines `landscape`, and `store` and `restore` to save.

    The search ends when the landscape says `enough`, and `notes["reached"]` is then true. Otherwise it ends after
    `starts` climbs or `seconds`; without either, when its `effort` is spent or it keeps finding the same best point.
    """

    fit_options = frozenset({"starts", "device"})

    def landscape(self, problem: Problem) -> Landscape:
        raise InputError(f"{type(self).__name__} defines no `landscape`")

    def solve(self, problem: Problem) -> Solution:
        with products_on(problem.training.device):
            return self._search(problem)

    def _search(self, problem: Problem) -> Solution:
        landscape, checkpoints = self.landscape(problem), Checkpoints(problem)
        if not getattr(landscape, "stages", None):
            raise InputError(f"the landscape of {problem.holes[0].name} has no stages")
        # Examples may be any objects, so the surest sign of the same problem is the same loss at the same point.
        probe = checkpoints.path and expand(landscape.stages[-1], landscape.start(np.random.default_rng(0))).loss
        state = State()
        if stored := checkpoints.read():
            if not np.isclose(stored[0].pop("probe"), probe or 0, rtol=1e-6, atol=0, equal_nan=True):
                raise checkpoints.mismatch("examples")
            state = State(**stored[0])

        def admits(point: np.ndarray) -> bool:
            return not problem.laws or problem.admits(landscape.filling(point))

        search = Search(landscape, problem.seed, lambda: not problem.seconds_left, admits, state)
        whole, cut_short = dataclasses.asdict(state), False  # the state after the last round that ran to its end
        try:
            with progress_bar("climbing", 100, problem.progress) as advance:
                shown = 0
                while not cut_short and (done := _share_done(problem, landscape, state)) < 1:
                    for _ in range(shown, shown := int(100 * done)):
                        advance(f"{state.climbs} climbs, loss {min([state.best_loss, *state.losses[-1:]]):.3g}")
                    search.round()
                    if not (cut_short := not problem.seconds_left) and checkpoints.path:
                        whole = dataclasses.asdict(state)
                        if checkpoints.due:
                            checkpoints.write({**whole, "probe": probe}, {})
            notes = {}
        except KeyboardInterrupt:
            if interrupted() or not (state.path or state.best_path):  # a second Ctrl-C waits for nothing
                raise
            cut_short, notes = True, {"interrupted": True}
            search.descend.stop = lambda: True
        checkpoints.write({**whole, "probe": probe}, {})
        if not cut_short:
            checkpoints.finish()
        if state.path:
            search.finish()
        if not state.best_path:
            raise LimitError(f"the time ran out: {problem.no_candidate()}") if cut_short else problem.no_candidate()
        return _solution(landscape, state, search.answer(), notes)


def _share_done(problem: Problem, landscape: Landscape, state: State) -> float:
    if state.reached:
        return 1
    if problem.training.starts:
        return state.climbs / problem.training.starts
    spent = state.evaluations / landscape.effort
    if problem.deadline < math.inf:
        return spent / (1 + spent)
    return 1 if state.repeats >= _REPEATS else spent


def _solution(landscape: Landscape, state: State, best: np.ndarray, notes: dict[str, bool]) -> Solution:
    path = map(np.array, state.best_path[:-1])
    history = [
        {"loss": expand(landscape.stages[-1], point).loss, **landscape.snapshot(point)} for point in (*path, best)
    ]
    counts = {"reached": state.reached, "climbs": state.climbs, "evaluations": state.evaluations}
    return Solution(landscape.filling(best), notes={**counts, **landscape.notes(best), **notes}, history=history)
