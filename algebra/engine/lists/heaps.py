"""The functions of `heapq`. What they take from a heap of plain values is an order statistic of what was put in."""

from __future__ import annotations

import heapq
import operator
from collections.abc import Sequence
from typing import NamedTuple

from algebra.engine.lists.calling import OnCopy
from algebra.engine.lists.containers import Containers
from algebra.engine.lists.expressions import Held
from algebra.engine.lists.memory import Items, Reference
from algebra.typing import Function

HEAP_FUNCTIONS = (heapq.heapify, heapq.heappush, heapq.heappop, heapq.heappushpop, heapq.heapreplace)
_TAKING = HEAP_FUNCTIONS[2:]


class _Heap(NamedTuple):
    layout: Held  # the list as one value
    ranked: list[Held]  # its items in rising order
    sources: list[Held]  # all that was ever put in


class Heaps:
    """The order of a heap's list depends on all that was ever put in. It is worked out only if the code looks at it."""

    def __init__(self, containers: Containers) -> None:
        self.containers, self.objects, self.graph = containers, containers.objects, containers.graph
        self._heaps: dict[Items, _Heap] = {}

    def call(self, function: Function, reference: Held, *added: Held) -> Held:
        heap = self._heap(function, reference)
        if heap is None or not self._cannot_raise(function, heap, added):
            return self.objects.change(reference, function, *added, returns=function in _TAKING)
        taken, ranked = None, heap.ranked
        if function is heapq.heapreplace:
            taken, *ranked = ranked
        if added:
            ranked = self._inserted(ranked, *added)
        if function in (heapq.heappop, heapq.heappushpop):
            taken, *ranked = ranked
        layout = self.graph.step(OnCopy(function, gives_copy=True), heap.layout, *added)
        items = Items.of([*ranked[:1], *(self.graph.step(operator.getitem, layout, n) for n in range(1, len(ranked)))])
        self._heaps[items] = _Heap(layout, ranked, [*heap.sources, *added])
        self.objects.write(reference, items)
        return taken

    def _heap(self, function: Function, reference: Held) -> _Heap | None:
        """None unless the list is known to be a heap of plain values, or is about to become one."""
        items = self.objects.items(reference) if isinstance(reference, Reference) else None
        if items in self._heaps:
            return self._heaps[items]
        values = items.certain if items else None
        if values is None or (len(values) > 1 and function is not heapq.heapify):
            return None
        if values and not self.containers.are_of_one_ordered_type(values):
            return None
        return _Heap(self.objects.value(reference, freeze=False), self.containers.ranked(values), values)

    def _cannot_raise(self, function: Function, heap: _Heap, added: Sequence[Held]) -> bool:
        if len(added) != (0 if function in (heapq.heapify, heapq.heappop) else 1):
            return False
        if not heap.ranked and function in (heapq.heappop, heapq.heapreplace):
            return False
        return self.containers.are_of_one_ordered_type([*heap.sources, *added])

    def _inserted(self, ranked: Sequence[Held], value: Held) -> list[Held]:
        """Each rank depends on two of the old ones alone, so those that are never taken need not be known."""
        at_most = [*(self.graph.step(min, old, value) for old in ranked), value]
        return [at_most[0], *(self.graph.step(max, *pair) for pair in zip(ranked, at_most[1:], strict=True))]
