"""The schedule of `search`: ever wider beams, each followed by repairs of what it found."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra import Checkpoints, out_of_time
from instantiations.regular.merging.beam import MAX_CELLS, Beam, label_bits
from instantiations.regular.merging.crew import Crew
from instantiations.regular.sketch import Sketch

_FIRST_WIDTH, _WIDENING, _CONFIRMING_WIDTH = 32, 4, 1024
_BATCH = 4  # repairs made at once; fixed, so that the result does not depend on the cores
_PATIENCE, _FINAL_PATIENCE = 3, 10  # batches without a gain
_TARGET_SHARE = (0.4, 0.65)  # the guess at the target's size, as a share of an automaton that fits by chance
_ARRAYS = ("label", "weight", "source", "symbol", "target", "apart", "group")


class Search:
    """Looks for a smaller automaton than `best`. `accepted` may extend a candidate, or refuse it with None."""

    def __init__(self, crew: Crew, best: Sketch, accepted: Callable[[Sketch], Sketch | None], seed: int) -> None:
        self.crew, self.sketch, self.best, self.accepted = crew, crew.sketch, best, accepted
        self._seed, self._random = seed, np.random.default_rng(seed)

    def run(self, rounds: float = math.inf, checkpoints: Checkpoints | None = None) -> bool:
        """Whether it stopped of its own accord, because more time is unlikely to give a smaller automaton.

        A checkpoint is written between rounds.
        """
        beam, width, by_chance, idle = Beam(self.sketch, self.crew.expand), _FIRST_WIDTH, self.best.states, 0
        deadline = self.crew.deadline
        if stored := checkpoints and checkpoints.read():
            width, by_chance, idle = self._restore(*stored)
        with self.crew:
            while rounds > 0 and not out_of_time(deadline):
                before, guess, started = self.best, by_chance * self._random.uniform(*_TARGET_SHARE), time.monotonic()
                found = beam.run(width, 1.25 * before.states if self._convincing(before) else guess, deadline)
                took, patience = time.monotonic() - started, _PATIENCE + width // 2000
                found = self._repaired(found, patience)
                if found.states > before.states:
                    self._repaired(before, patience)
                if out_of_time(deadline):  # a round that was cut short settles nothing
                    break
                idle = idle + 1 if self.best.states == before.states else 0
                if self._convincing(self.best):
                    # Two routes to one size, or three rounds in vain, settle it.
                    if (idle and found.states == before.states) or idle >= 3:
                        return True
                    width = min(width * _WIDENING, _CONFIRMING_WIDTH)
                elif beam.exhaustive and idle >= 3:
                    return True
                else:  # the end of the budget goes to one beam that can finish
                    affordable = 0.85 * (deadline - time.monotonic()) / max(took, 1e-6)
                    widening = _WIDENING if affordable > 3 * _WIDENING else affordable
                    width = min(max(round(width * widening), 1), MAX_CELLS >> 6)
                    self.crew.grow(took)
                rounds -= 1
                if checkpoints and checkpoints.due:
                    arrays = {name: getattr(self.best, name) for name in _ARRAYS}
                    generator: Any = self._random.bit_generator
                    drawn = {"random": generator.state, "spawned": generator.seed_seq.n_children_spawned}
                    checkpoints.write({"schedule": [width, by_chance, idle], **drawn}, arrays)
        return False

    def _restore(self, state: dict[str, Any], arrays: dict[str, Any]) -> list[int]:
        self.best = dataclasses.replace(self.best, **{name: np.array(arrays[name]) for name in _ARRAYS})  # type: ignore[arg-type]
        self._random = np.random.default_rng(np.random.SeedSequence(self._seed, n_children_spawned=state["spawned"]))
        self._random.bit_generator.state = state["random"]
        return state["schedule"]

    def _repaired(self, current: Sketch, patience: int) -> Sketch:
        """Move to any neighbour that is no larger, until none has been smaller for a while."""
        self._enter(current)
        idle = 0
        while idle < (max(patience, _FINAL_PATIENCE) if self._convincing(current) else patience):
            if out_of_time(self.crew.deadline):
                break
            batch = self.crew.neighbours(current, self._random.spawn(_BATCH))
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
