"""Climbs: each begins at the best of some starts, and takes moves until none helps."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from algebra.families.restarts.descent import Descent
from algebra.families.restarts.landscape import Landscape

_STARTS = 16  # that compete to begin a climb; half of them drop out at each stage
_STEPS, _TOLERANCE = 12, 0.02
_FINAL_STEPS, _FINAL_TOLERANCE = 20, 1e-3
_SLACK = 1.15  # a move goes on to the next stage unless its loss is so many times that of the point it left
_BETTER = 0.99
_SAME_POINT = 0.02
_KEPT_ENDS = 8

Path = list[list[float]]  # of a climb: its start, then each gain


@dataclass
class State:
    """All that a search needs to go on. It holds only what JSON can."""

    rounds: int = 0
    climbs: int = 0
    evaluations: int = 0
    path: Path = field(default_factory=list)  # of the climb under way
    losses: list[float] = field(default_factory=list)  # of the path's end, on each stage
    best_path: Path = field(default_factory=list)
    best_loss: float = math.inf
    ends: list[tuple[float, Path]] = field(default_factory=list)  # the best climbs that ended apart, with their losses
    repeats: int = 0  # climbs from fresh starts that ended at the best loss
    reached: bool = False


class Search:
    """A round is a contest of starts or one sweep of moves. Its random numbers depend on the seed and its number."""

    def __init__(
        self,
        landscape: Landscape,
        seed: int,
        stop: Callable[[], bool],
        admits: Callable[[np.ndarray], bool],
        state: State,
    ) -> None:
        self.landscape, self.seed, self.stop, self.admits, self.state = landscape, seed, stop, admits, state
        self.descend = Descent(landscape.confine, stop)

    def round(self) -> None:
        state, rng = self.state, np.random.default_rng([self.seed, self.state.rounds])
        self.descend.evaluations = state.evaluations
        if not state.path:
            self._begin(rng)
        elif not self._sweep(rng):
            self.finish()
        state.rounds, state.evaluations = state.rounds + 1, self.descend.evaluations

    def finish(self) -> None:
        """End the climb under way on the finest stages, and keep it if it is the best."""
        state, landscape = self.state, self.landscape
        point, loss = self._polished(np.array(state.path[-1]))
        if self.admits(point):
            if loss < _BETTER * state.best_loss:
                state.repeats = 0
            state.repeats += self._is_fresh() and _BETTER * loss <= state.best_loss
            if landscape.direct_effort and not any(_same(point, np.array(path[-1])) for _, path in state.ends):
                ends = [*state.ends, (loss, [*state.path, point.tolist()])]
                state.ends = sorted(ends, key=lambda end: end[0])[:_KEPT_ENDS]
            if loss < state.best_loss or not state.best_path:
                state.best_path, state.best_loss = [*state.path, point.tolist()], loss
                state.reached = bool(landscape.enough(point))
        state.path, state.climbs = [], state.climbs + 1

    def answer(self) -> np.ndarray:
        best = np.array(self.state.best_path[-1])
        plainest = self.landscape.plainest(best.copy())
        if not np.array_equal(plainest, best) and self.admits(plainest := self._polished(plainest)[0]):
            return plainest
        return best

    def _polished(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        for stage in self.landscape.finishing or self.landscape.stages[-1:]:
            point, loss = self.descend(stage, point, _FINAL_STEPS, _FINAL_TOLERANCE)
        return point, loss

    def _is_fresh(self) -> bool:
        """Every other climb begins a few moves away from the best so far, which keeps what is right in it."""
        return self.state.climbs % 2 == 0 or not self.state.best_path

    def _begin(self, rng: np.random.Generator) -> None:
        landscape = self.landscape
        moves = [] if self._is_fresh() else list(landscape.moves(rng))
        entrants: list[tuple[np.ndarray, np.ndarray, list[float]]] = []
        for count in range(self._allowed()):
            start = np.array(self.state.best_path[-1] if moves else landscape.start(rng), float)
            for number in rng.permutation(len(moves))[:3]:
                start = moves[number](start)
            if entrants and np.array_equal(start, entrants[0][0]):
                continue
            point = start
            if landscape.hint is not None and not moves and count % 2:
                point, _ = self.descend(landscape.hint, start, _FINAL_STEPS, _TOLERANCE)
            entrants.append((start, point, []))
        for stage in (*landscape.opening, *landscape.stages):
            ends = [self.descend(stage, point, _STEPS, _TOLERANCE) for _, point, _ in entrants[: self._allowed()]]
            entrants = [
                (start, end, [*losses, loss]) for (start, _, losses), (end, loss) in zip(entrants, ends, strict=False)
            ]
            entrants.sort(key=lambda entrant: entrant[2][-1])
            if moves:  # one that slid back to where it came from would only repeat that climb
                entrants.sort(key=lambda entrant: _same(entrant[1], np.array(self.state.best_path[-1])))
            del entrants[(len(entrants) + 1) // 2 :]
        start, point, losses = entrants[0]
        self.state.path, self.state.losses = [start.tolist(), point.tolist()], losses[len(landscape.opening) :]

    def _allowed(self) -> int:
        return 1 if self.stop() else _STARTS

    def _sweep(self, rng: np.random.Generator) -> bool:
        """Take each move that helps as soon as it is found. Returns whether there was one."""
        state, stages, before = self.state, self.landscape.stages, len(self.state.path)
        current = np.array(state.path[-1])
        for move in self.landscape.moves(rng):
            if self.stop():
                break
            point, losses = move(current.copy()), []
            for number, stage in enumerate(stages):
                needed = state.losses[number] * (_SLACK if number + 1 < len(stages) else _BETTER)
                point, loss = self.descend(stage, point, _STEPS, _TOLERANCE, needed)
                if not loss < needed or (loss > _BETTER * state.losses[number] and _same(point, current)):
                    break
                losses.append(loss)
            else:
                current, state.losses = point, losses
                state.path.append(point.tolist())
        return len(state.path) > before


def _same(point: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.abs(point - other).max() < _SAME_POINT)
