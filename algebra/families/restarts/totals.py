"""From the ends of the climbs, which only the stages have ranked, to the point with the best total of the task."""

from __future__ import annotations

import math

import numpy as np

from algebra.engine.grounding.search import Found
from algebra.engine.totals import total
from algebra.errors import LimitError, OperatorError
from algebra.families.restarts.descent import Descent
from algebra.families.restarts.direct import direct_search
from algebra.families.restarts.search import Path, Search
from algebra.fit.problem import Problem

_STEPS, _TOLERANCE = 10, 1e-4


class Totals:
    """The task's total as a loss over the points of a search, whose budget may have ended before the problem's."""

    def __init__(self, problem: Problem, search: Search) -> None:
        self.problem, self.search, self.evaluations = problem, search, 0
        self._best: tuple[float, np.ndarray | None, Found | None] = math.inf, None, None

    def best_path(self, path: Path) -> Path:
        """The answer's `path` or that of another climb, led on to the best total that can be found."""
        landscape, state = self.search.landscape, self.search.state
        least = self(end := np.array(path[-1]))
        if landscape.settled(end, state.reached, least):
            return path
        for _, other in state.ends:
            if other[0] != path[0] and not self._stop(0.5) and (loss := self(np.array(other[-1]))) < least:
                path, least = other, loss
        point = start = np.array(path[-1])
        if landscape.exact is not None and not self._stop():
            lower = Descent(landscape.confine, self._stop)(landscape.exact, start.copy(), _STEPS, _TOLERANCE)[0]
            point = lower if self(lower) < least else start
        if landscape.exact is None or not state.reached:
            rng = np.random.default_rng(self.problem.seed)
            point = np.where(landscape.unscored, point, direct_search(self, point, landscape.confine, self._stop, rng))
        return [*path[:-1], point.tolist()]

    def found(self, point: np.ndarray) -> Found | None:
        """The examples' values at this point, if it is the best that was tried."""
        _, best, found = self._best
        return found if best is not None and np.array_equal(best, point) else None

    def __call__(self, point: np.ndarray) -> float:
        problem = self.problem
        self.evaluations += 1
        try:
            if not self.search.admits(point):
                return math.inf
            found = problem.evaluate(self.search.landscape.filling(point))
        except (LimitError, OperatorError):  # a random step may leave the values that the operators can take
            return math.inf
        loss = float(total(problem.task, found.values)) * (1 if problem.task.goal == "min" else -1)
        if loss < self._best[0]:
            self._best = loss, point.copy(), found
        return loss

    def _stop(self, share: float = 1.0) -> bool:
        return self.problem.budget.spent or self.evaluations >= share * self.search.landscape.direct_effort
