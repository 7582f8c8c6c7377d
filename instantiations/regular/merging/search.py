"""The schedule of `search`: ever wider beams, each followed by repairs of what it found."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra import Checkpoints, out_of_time
from instantiations.regular.completion.sketch import Sketch
from instantiations.regular.merging.beam import MAX_CELLS, Beam, label_bits
from instantiations.regular.merging.jobs import SearchWorkers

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
    """Looks for a smaller automaton than `best`. `accepted` may extend a candidate, or refuse it with None."""

    def __init__(
        self, workers: SearchWorkers, best: Sketch, accepted: Callable[[Sketch], Sketch | None], seed: int
    ) -> None:
        self.workers, self.sketch, self.best, self.accepted = workers, workers.sketch, best, accepted
        self._seed, self._random = seed, np.random.default_rng(seed)

    def run(self, rounds: float, checkpoints: Checkpoints) -> bool:
        """Whether it stopped of its own accord, because more time is unlikely to give a smaller automaton."""
        beam, deadline = Beam(self.sketch, self.workers.expand), self.workers.deadline
        at = self._restore(*stored) if (stored := checkpoints.read()) else _Schedule(by_chance=self.best.states)
        with self.workers:
            while at.rounds < rounds and not at.settled and not out_of_time(deadline):
                before, started = self.best, time.monotonic()
                guess = at.by_chance * self._random.uniform(*_TARGET_SHARE)
                found = beam.run(at.width, 1.25 * before.states if self._convincing(before) else guess, deadline)
                took, patience = time.monotonic() - started, _PATIENCE + at.width // 2000
                found = self._repaired(found, patience)
                if found.states > before.states:
                    self._repaired(before, patience)
                if out_of_time(deadline):  # a round that was cut short settles nothing
                    break
                at.rounds, at.idle = at.rounds + 1, at.idle + 1 if self.best.states == before.states else 0
                if self._convincing(self.best):
                    # Two routes to one size, or three rounds in vain, settle it.
                    at.settled = (at.idle > 0 and found.states == before.states) or at.idle >= 3
                    at.width = min(at.width * _WIDENING, _CONFIRMING_WIDTH)
                elif beam.exhaustive and at.idle >= 3:
                    at.settled = True
                else:  # the end of the budget goes to one beam that can finish
                    affordable = 0.85 * (deadline - time.monotonic()) / max(took, 1e-6)
                    widening = _WIDENING if affordable > 3 * _WIDENING else affordable
                    at.width = min(max(round(at.width * widening), 1), MAX_CELLS >> 6)
                    self.workers.grow(took)
                generator: Any = self._random.bit_generator
                state = [dataclasses.asdict(at), generator.state, generator.seed_seq.n_children_spawned]
                checkpoints.write(state, self.best.arrays)
        return at.settled

    def _restore(self, state: list[Any], arrays: dict[str, Any]) -> _Schedule:
        schedule, drawn, spawned = state
        self.best = dataclasses.replace(self.best, **arrays)
        self._random = np.random.default_rng(np.random.SeedSequence(self._seed, n_children_spawned=spawned))
        self._random.bit_generator.state = drawn
        return _Schedule(**schedule)

    def _repaired(self, current: Sketch, patience: int) -> Sketch:
        """Move to any neighbour that is no larger, until none has been smaller for a while."""
        self._enter(current)
        idle = 0
        while idle < (max(patience, _FINAL_PATIENCE) if self._convincing(current) else patience):
            if out_of_time(self.workers.deadline):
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


def convincing(automaton: Sketch, examples: Sketch) -> bool:
    """Whether it takes under half as many bits to write down as the labels do, so that it is no chance fit."""
    states, symbols = automaton.states, len(automaton.alphabet)
    bits = states * (symbols * math.log2(states) + 1) - math.lgamma(states) / math.log(2)
    return bool(2 * bits < np.dot(*label_bits(examples)))
