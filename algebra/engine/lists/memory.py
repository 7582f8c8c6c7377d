"""The objects that a function makes and changes, as they are on one path through its branches."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import NamedTuple

from algebra.engine.lists.calling import Method, OnCopy
from algebra.engine.lists.expressions import UNDEFINED, Condition, Expression, Graph, Held, Line, Obstacle
from algebra.typing import Value


class MissingKey(NamedTuple):
    """A reading of a defaultdict, which in Python adds the key if it is missing."""

    conditions: tuple[Condition, ...]
    mapping: Held
    key: Held
    line: Line | None


class Reference:
    """The identity of a list, set, dict, iterator or closure cell. What it holds is in the heap of each path."""

    frozen = False  # whether its contents were copied into a value, which would miss a later change
    missed: tuple[MissingKey, ...] = ()  # for a defaultdict, the keys that its contents may lack


class Entry(NamedTuple):
    """An item of a list that is there only if a condition holds, as after `[d for d in ds if d > 4]`."""

    present: Condition
    value: Held


@dataclass(frozen=True, eq=False)
class Items:
    """A list, followed item by item."""

    entries: tuple[Entry, ...]

    @classmethod
    def of(cls, values: Iterable[Held]) -> Items:
        return cls(tuple(Entry(True, value) for value in values))

    @property
    def certain(self) -> list[Held] | None:
        """The values, if every entry is present for every input."""
        return [entry.value for entry in self.entries] if all(e.present is True for e in self.entries) else None


@dataclass(frozen=True, eq=False)
class Whole:
    """A container followed as one value, or what a closure cell holds."""

    value: Held


@dataclass(frozen=True, eq=False)
class Iteration:
    """An iterator. Its entries are worked out when it is made, so they hold only while what it read stays the same."""

    entries: tuple[Entry, ...]
    read: Heap = field(default_factory=dict)
    position: int = 0
    in_step: bool = False  # whether entry i comes from item i of the lists read, so that earlier items may change
    endless: bool = False  # whether the entries are only the first of infinitely many
    has_groups: bool = False  # whether each entry is a key and an iterator that ends when this one goes on


@dataclass(frozen=True, eq=False)
class Closure:
    """A function that the interpreted code has defined."""

    code: CodeType
    namespace: dict[str, Value]
    cells: tuple[Held, ...] = ()
    defaults: tuple[Held, ...] = ()
    keyword_defaults: dict[str, Held] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class BoundMethod:
    receiver: Held
    name: str


@dataclass(frozen=True, eq=False)
class Unusable:
    """Stands for what could not be followed. That does no harm until it is used."""

    reason: str


Content = Items | Whole | Iteration | Unusable
Heap = dict[Reference, Content]
APPENDED = OnCopy(Method("append"), gives_copy=True)
_DIFFERS = Unusable("uses an iterator or a function that depends on a branch")
SYMBOLIC = (Expression, Reference, Closure, BoundMethod, Unusable)


def holds(value: object, kinds: type | tuple[type, ...]) -> bool:
    """Whether the value, or an item of a tuple in it, is of one of these kinds."""
    return any(holds(item, kinds) for item in value) if type(value) is tuple else isinstance(value, kinds)


class Memory:
    """Turns objects into values, and joins the objects of two paths."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.perhaps_unbound: set[Expression] = set()
        self.missed: list[MissingKey] = []  # of the defaultdicts that were then used as a whole

    def snapshot(self, value: Held, heap: Heap, *, freeze: bool = True) -> Held:
        """The value as a single constant or expression, for ordinary Python to work on."""
        if type(value) is tuple and holds(value, SYMBOLIC):
            return self.graph.step(tuple, self.listed(Items.of(value).entries, heap))
        if isinstance(value, Reference):
            content = heap[value]
            value.frozen |= freeze
            self.missed += value.missed
            if isinstance(content, Items):
                return self.listed(content.entries, heap)
            value = content.value if isinstance(content, Whole) else content
        if isinstance(value, Unusable):
            raise Obstacle(value.reason)
        if isinstance(value, Iteration | Closure | BoundMethod):
            raise Obstacle("hands an iterator or a function to code that cannot be followed")
        return value

    def listed(self, entries: Sequence[Entry], heap: Heap) -> Held:
        """The list of the entries that are present, as one constant or expression."""
        result: Held = []
        for present, value in entries:
            value = self.snapshot(value, heap)
            if present is True and isinstance(result, list) and not isinstance(value, Expression):
                result.append(value)
            else:
                result = self.graph.choose(present, self.graph.step(APPENDED, result, value), result)
        return result

    def merged_heap(self, condition: Condition, then: Heap, otherwise: Heap) -> Heap:
        heap = otherwise | then
        for reference, content in otherwise.items():
            if heap[reference] is not content:
                heap[reference] = self._merged_content(condition, reference, then, otherwise)
        return heap

    def merged(self, condition: Condition, first: Held, second: Held, heaps: tuple[Heap, Heap]) -> Held:
        """The value that is `first` if the condition holds, and `second` otherwise."""
        if first is second:
            return first
        if type(first) is type(second) is tuple and len(first) == len(second):
            return tuple(self.merged(condition, a, b, heaps) for a, b in zip(first, second, strict=True))
        try:
            sides = [self.snapshot(side, heap) for side, heap in zip((first, second), heaps, strict=True)]
        except Obstacle:
            return _DIFFERS
        result = self.graph.choose(condition, *sides)
        if any(side is UNDEFINED or (isinstance(side, Expression) and side in self.perhaps_unbound) for side in sides):
            self.perhaps_unbound.add(result)
        return result

    def _merged_content(self, condition: Condition, reference: Reference, then: Heap, otherwise: Heap) -> Held:
        first, second, heaps = then[reference], otherwise[reference], (then, otherwise)
        if isinstance(first, Iteration) and isinstance(second, Iteration):
            return first if first.position == second.position else _DIFFERS
        if isinstance(first, Whole) and isinstance(second, Whole):
            return Whole(self.merged(condition, first.value, second.value, heaps))
        if isinstance(first, Items) and isinstance(second, Items):
            pairs = itertools.zip_longest(first.entries, second.entries)
            return Items(tuple(a if a is b else self._merged_entry(condition, a, b, heaps) for a, b in pairs))
        try:
            sides = [self.snapshot(reference, heap, freeze=False) for heap in heaps]
        except Obstacle:
            return _DIFFERS
        return Whole(self.graph.choose(condition, *sides))

    def _merged_entry(self, condition: Condition, a: Entry | None, b: Entry | None, heaps: tuple[Heap, Heap]) -> Entry:
        if a and b:
            present = self.graph.choose(condition, a.present, b.present)
            return Entry(present, self.merged(condition, a.value, b.value, heaps))
        only = a or b
        assert only
        return Entry(self.graph.all_of([condition if a else self.graph.negation(condition), only.present]), only.value)

    def length(self, items: Items) -> Held:
        length: Held = sum(entry.present is True for entry in items.entries)
        for entry in items.entries:
            if entry.present is not True:
                length = self.graph.step(operator.add, length, entry.present)
        return length
