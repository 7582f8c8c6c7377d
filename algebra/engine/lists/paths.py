"""Paths through the branches of one call. Paths that come to the same instruction go on as one."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from dataclasses import dataclass

from algebra.engine.lists.expressions import UNDEFINED, Condition, Held
from algebra.engine.lists.memory import Heap, Memory


@dataclass
class Path:
    """The state of a call for the inputs that meet all `conditions`."""

    index: int  # of the next instruction
    stack: list[Held]
    names: dict[str, Held]
    heap: Heap
    conditions: tuple[Condition, ...]

    def branch(self, condition: Condition) -> Path:
        """A copy for the inputs that also meet this condition."""
        return Path(self.index, [*self.stack], {**self.names}, {**self.heap}, (*self.conditions, condition))


class Frontier:
    """The paths that wait. The one with the least place goes first, so the others can be caught up with."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._waiting: dict[float, Path] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, place: float, path: Path) -> None:
        earlier = self._waiting.get(place)
        self._waiting[place] = path if earlier is None else self._merged(path, earlier)

    def pop(self) -> tuple[float, Path]:
        place = min(self._waiting)
        return place, self._waiting.pop(place)

    def _merged(self, new: Path, earlier: Path) -> Path:
        graph, pairs = self.memory.graph, zip(new.conditions, earlier.conditions, strict=False)
        shared = tuple(first for first, _ in itertools.takewhile(lambda pair: pair[0] is pair[1], pairs))
        # The test is that of the new path. Then the exits of a loop are folded in as they come, and none is remembered.
        is_new, is_earlier = (graph.all_of(path.conditions[len(shared) :]) for path in (new, earlier))
        opposite = graph.negation(is_new) is is_earlier or graph.negation(is_earlier) is is_new
        is_either = True if opposite else graph.any_of([is_earlier, is_new])
        merged = functools.partial(self.memory.merged, is_new, heaps=(new.heap, earlier.heap))
        return dataclasses.replace(
            new,
            stack=[merged(a, b) for a, b in zip(new.stack, earlier.stack, strict=True)],
            names={
                name: merged(new.names.get(name, UNDEFINED), earlier.names.get(name, UNDEFINED))
                for name in new.names | earlier.names
            },
            heap=self.memory.merged_heap(is_new, new.heap, earlier.heap),
            conditions=shared if is_either is True else (*shared, is_either),
        )
