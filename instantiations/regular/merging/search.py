"""The schedule of `search`: ever wider beams, each followed by repairs of what it found."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from algebra import Stopwatch
from algebra.typing import Stored
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.beam import MAX_CELLS, Beam
from instantiations.regular.merging.evidence import convincing
from instantiations.regular.merging.fold import follow
from instantiations.regular.merging.folding import start
from instantiations.regular.merging.greedy import tidied
from instantiations.regular.merging.jobs import SearchWorkers

DEFAULT_SECONDS = 60.0
_FIRST_WIDTH, _WIDENING, _CONFIRMING_WIDTH = 32, 4, 1024
_BATCH = 4  # repairs made at once; fixed, so that the result does not depend on the cores
_PATIENCE, _FINAL_PATIENCE = 3, 10  # batches without a gain
_TARGET_SHARE = (0.4, 0.65)  # the guess at the target's size, as a share of an automaton that fits by chance


@dataclasses.dataclass
class _Schedule:
    by_chance: int  # the states of an automaton that fits by chance
    width: int = _FIRST_WIDTH
    rounds: int = 0
    idle: int = 0  # rounds since the last gain
    settled: bool = False


class Search:
    """A resumable search for a smaller automaton than `best`, in at most so many rounds.

    `accepted` may extend a candidate, or refuse it with None.
    """

    def __init__(
        self,
        workers: SearchWorkers,
        best: Sketch,
        seed: int,
        rounds: float = math.inf,
        accepted: Callable[[Sketch], Sketch | None] = lambda candidate: candidate,
    ) -> None:
        self.workers, self.sketch, self.best, self.accepted = workers, workers.sketch, best, accepted
        self._seed, self._random, self._rounds = seed, np.random.default_rng(seed), rounds
        self._at = _Schedule(by_chance=best.states)
        self._after_round = self._snapshot()

    @property
    def settled(self) -> bool:
        """Whether it stopped of its own accord, because more time is unlikely to give a smaller automaton."""
        return self._at.settled

    def steps(self) -> Iterator[None]:
        with self.workers:
            while self._at.rounds < self._rounds and not self.settled:
                if not self.workers.budget.spent:
                    self._round()
                if not self.settled and self._at.rounds < self._rounds:
                    yield

    def state(self) -> Stored:
        """A round that was cut short is run again, so the result does not depend on where a run was stopped."""
        return self._after_round

    def restore(self, stored: Stored) -> None:
        (schedule, drawn, spawned), arrays = self._after_round = stored
        self.best, self._at = dataclasses.replace(self.best, **arrays), _Schedule(**schedule)  # type: ignore[arg-type]
        self._random = np.random.default_rng(np.random.SeedSequence(self._seed, n_children_spawned=spawned))
        self._random.bit_generator.state = drawn

    def _snapshot(self) -> Stored:
        generator: Any = self._random.bit_generator
        return [dataclasses.asdict(self._at), generator.state, generator.seed_seq.n_children_spawned], self.best.arrays

    def _round(self) -> None:
        at, before, budget = self._at, self.best, self.workers.budget
        beam, stopwatch = Beam(len(self.sketch.alphabet), self.workers.expand), Stopwatch()
        guess = at.by_chance * self._random.uniform(*_TARGET_SHARE)
        fold = start(self.sketch)
        follow(fold, beam.run(at.width, 1.25 * before.states if self._convincing(before) else guess))
        found = tidied(fold, self.sketch, budget)
        took, patience = stopwatch.seconds, _PATIENCE + at.width // 2000
        found = self._repaired(found, patience)
        if found.states > before.states:
            self._repaired(before, patience)
        if budget.spent:  # a round that was cut short settles nothing
            return
        at.rounds, at.idle = at.rounds + 1, at.idle + 1 if self.best.states == before.states else 0
        if self._convincing(self.best):
            # Two routes to one size, or three rounds in vain, settle it.
            at.settled = (at.idle > 0 and found.states == before.states) or at.idle >= 3
            at.width = min(at.width * _WIDENING, _CONFIRMING_WIDTH)
        elif beam.exhaustive and at.idle >= 3:
            at.settled = True
        else:  # the end of the budget goes to one beam that can finish
            affordable = 0.85 * budget.seconds_left / max(took, 1e-6)
            widening = _WIDENING if affordable > 3 * _WIDENING else affordable
            at.width = min(max(round(at.width * widening), 1), MAX_CELLS >> 6)
            self.workers.grow(took)
        self._after_round = self._snapshot()

    def _repaired(self, current: Sketch, patience: int) -> Sketch:
        """Move to any neighbour that is no larger, until none has been smaller for a while."""
        self._enter(current)
        idle = 0
        while idle < (max(patience, _FINAL_PATIENCE) if self._convincing(current) else patience):
            if self.workers.budget.spent:
                break
            batch = self.workers.neighbours(current, self._random.spawn(_BATCH))
            neighbour = min(batch, key=lambda sketch: sketch.states)
            idle = 0 if neighbour.states < current.states else idle + 1
            if neighbour.states <= current.states:
                self._enter(current := neighbour)
        return current

    def _enter(self, candidate: Sketch) -> None:
        if candidate.states < self.best.states and (found := self.accepted(candidate)):
            self.best = min(self.best, found, key=lambda sketch: sketch.states)

    def _convincing(self, candidate: Sketch) -> bool:
        return convincing(candidate, self.sketch)
