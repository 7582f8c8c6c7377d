"""What the path that is being followed does with its objects: make, read, change and go through them."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, MappingView, Sequence

from algebra.engine.lists.calling import READERS, OnCopy, in_order
from algebra.engine.lists.expressions import LOGIC, Condition, Expression, Graph, Held, Obstacle, check_plain
from algebra.engine.lists.memory import (
    SYMBOLIC,
    Content,
    Entry,
    Heap,
    Items,
    Iteration,
    Memory,
    Reference,
    Unusable,
    Whole,
    holds,
)
from algebra.engine.lists.paths import Path
from algebra.engine.lists.sweep import Sweeper
from algebra.typing import Function

MAX_ITEMS = 1 << 16  # of one list or iterator
_ENDLESS = (itertools.count, itertools.cycle, itertools.repeat)
_ENDLESS_ITEMS = 1 << 12
_TAKEN = Unusable("uses one iterator in two places")
_PASSED = Unusable("uses a group after `groupby` has gone on")


class Objects:
    """`path` is the path being followed. `steps` has every step that any path took, with that path's conditions."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.memory, self.sweeper = graph, Memory(graph), Sweeper(graph)
        self.path = Path(0, [], {}, {}, ())
        self.steps: list[tuple[tuple[Condition, ...], Expression]] = []
        self.read: Heap = {}  # what was read since the innermost iterator was begun
        self._views: dict[Reference, tuple[Reference, Content]] = {}  # each with its dict, and what that held

    def is_possible(self, conditions: Sequence[Condition]) -> bool:
        return self.sweeper.is_possible(self.graph.all_of(conditions))

    def new(self, content: Content) -> Reference:
        reference = Reference()
        self.path.heap[reference] = content
        return reference

    def content(self, value: Held) -> Held:
        """What a reference holds, or None for any other value."""
        content = self.path.heap[value] if isinstance(value, Reference) else value
        if isinstance(content, Unusable):
            raise Obstacle(content.reason)
        if not isinstance(value, Reference):
            return None
        if value in self._views and self.content(self._views[value][0]) is not self._views[value][1]:
            raise Obstacle("uses the keys, values or items of a dict that has changed since")
        if not isinstance(content, Iteration):
            self.read.setdefault(value, content)
        return content

    def view(self, mapping: Reference, seen: Held) -> Reference:
        """The keys, values or items of a dict. They can be used only while it stays as it is."""
        view = self.new(Whole(seen))
        self._views[view] = mapping, self.content(mapping)
        return view

    def alone(self, iterator: Held) -> Reference:
        """The iterator for a reader that may stop early. Where it stops is not followed, so nothing else may go on."""
        return self.new(self.take(iterator))

    def write(self, reference: Held, content: Content) -> None:
        if not isinstance(reference, Reference):
            raise Obstacle("changes an object that may be shared with other code")
        if reference.frozen:
            raise Obstacle("changes a list, set or dict after handing it on")
        self.path.heap[reference] = content

    def items(self, value: Held) -> Items | None:
        """The items of a list or tuple, if they are followed one by one."""
        if type(value) in (tuple, list):
            return Items.of(value)
        content = self.content(value)
        return content if isinstance(content, Items) else None

    def native(self, function: Function, *args: Held) -> Held:
        """A call that is not looked into. It is made now if the arguments are constants, and is otherwise one step."""
        values = [self.value(arg, freeze=function not in (*READERS, in_order)) for arg in args]
        if not any(isinstance(value, Expression) for value in values):
            return self._constant(function, values)
        step = self.graph.step(function, *values)
        self.steps.append((self.path.conditions, step))
        return step

    def value(self, value: Held, *, freeze: bool = True) -> Held:
        """As a single constant or expression."""
        self.content(value)
        return self.memory.snapshot(value, self.path.heap, freeze=freeze)

    def change(self, container: Held, function: Function, *args: Held, returns: bool = False) -> Held:
        """Let a function change a container, which from now on is followed as one value."""
        before = self.value(container, freeze=False)
        self.write(container, Whole(self.native(OnCopy(function, gives_copy=True), before, *args)))
        return self.native(OnCopy(function, gives_copy=False), before, *args) if returns else None

    def truth(self, value: Held) -> Condition:
        """`bool(value)`, as a condition."""
        if isinstance(value, Expression) and (value.function is bool or value.function in LOGIC[1:]):
            return value
        if items := self.items(value):
            return self.graph.any_of(entry.present for entry in items.entries)
        return self.native(bool, value) if isinstance(value, Expression | Reference | Unusable) else bool(value)

    def is_iterator(self, value: Held) -> bool:
        return isinstance(self.content(value), Iteration)

    def iterator(self, value: Held) -> Reference:
        content = self.content(value)
        if isinstance(content, Iteration):
            return value
        read = {value: content} if content else {}
        return self.new(Iteration(self._entries(value), read, in_step=True))

    def advance(self, iterator: Held) -> Entry | None:
        """The next entry, or None at the end."""
        iteration = self._unchanged(iterator)
        self._end_groups(iteration, max(iteration.position - 1, 0), iteration.position)
        if iteration.position == len(iteration.entries):
            if iteration.endless:
                raise Obstacle("goes through an endless iterator")
            return None
        self.path.heap[iterator] = dataclasses.replace(iteration, position=iteration.position + 1)
        return iteration.entries[iteration.position]

    def take(self, value: Held) -> Iteration:
        """All that is left of an iterator, or all of any other collection."""
        iterator = self.iterator(value)
        iteration = self._unchanged(iterator)
        self.path.heap[iterator] = _TAKEN
        self._end_groups(iteration, 0, len(iteration.entries))
        if not iteration.position:
            return iteration
        return Iteration(iteration.entries[iteration.position :], iteration.read, endless=iteration.endless)

    def entries(self, value: Held) -> tuple[Entry, ...]:
        iteration = self.take(value)
        if iteration.endless:
            raise Obstacle("goes through an endless iterator")
        return iteration.entries

    def lazily(self, make: Callable[[], Iterable[Entry]], *, in_step: bool = False) -> Reference:
        """An iterator over what `make` gives now. It notes what that read, and may not change anything."""
        outer, before, self.read = self.read, dict(self.path.heap), {}
        try:
            entries = tuple(make())
        finally:
            read, self.read = {key: old for key, old in self.read.items() if key in before}, self.read | outer
        for reference, content in before.items():
            if self.path.heap[reference] is not content:
                if not isinstance(content, Iteration):
                    raise Obstacle("changes a variable or a list from within a generator")
                self.path.heap[reference] = _TAKEN
        return self.new(Iteration(entries, read, in_step=in_step))

    def _end_groups(self, iteration: Iteration, start: int, stop: int) -> None:
        if iteration.has_groups:
            self.path.heap.update({group: _PASSED for _, (_, group) in iteration.entries[start:stop]})

    def _unchanged(self, iterator: Held) -> Iteration:
        iteration = self.content(iterator)
        if not isinstance(iteration, Iteration):
            raise Obstacle("uses an iterator that was made elsewhere")
        for reference, then in iteration.read.items():
            now = self.content(reference)
            if now is not then and not (iteration.in_step and _same_from(iteration.position, now, then)):
                raise Obstacle("changes something that an unfinished loop or generator reads")
        return iteration

    def _entries(self, value: Held) -> tuple[Entry, ...]:
        if items := self.items(value):
            return items.entries
        if not holds(value, SYMBOLIC):
            if isinstance(value, Iterator):
                raise Obstacle("uses an iterator that was made elsewhere")
            return Items.of(attempt(bounded, value)).entries
        listed = self.native(list, self.value(value, freeze=False))
        if not isinstance(listed, Expression):
            return Items.of(listed).entries
        lengths = self.sweeper.values(length := self.graph.step(len, listed)) or [0]
        if not self.sweeper.values(listed) and isinstance(value, Expression) and value in self.sweeper.errors:
            raise Obstacle(self.sweeper.errors[value])
        return tuple(
            Entry(
                place < min(lengths) or self.graph.step(operator.gt, length, place),
                self.graph.step(operator.getitem, listed, place),
            )
            for place in range(max(lengths))
        )

    def _constant(self, function: Function, values: list[Held]) -> Held:
        result = attempt(self.sweeper.purity.call, function, values)
        if function in (getattr, operator.getitem) or isinstance(result, MappingView):  # it makes nothing new
            return result
        if not isinstance(result, Iterator):
            check_plain(result)
            return result
        if any(isinstance(value, Iterator) for value in values):
            raise Obstacle("uses an iterator that was made elsewhere")
        if not isinstance(result, _ENDLESS):
            return self.new(Iteration(Items.of(attempt(bounded, result)).entries))
        first = Items.of(itertools.islice(result, _ENDLESS_ITEMS)).entries
        return self.new(Iteration(first, endless=len(first) == _ENDLESS_ITEMS))


def attempt(function: Function, *args: Held) -> Held:
    """A call that the user's code makes on this path, so that an error is an obstacle there."""
    try:
        return function(*args)
    except Obstacle:
        raise
    except Exception as error:
        raise Obstacle(f"raises {type(error).__name__}") from None


def bounded(values: Iterable[Held]) -> list[Held]:
    listed = list(itertools.islice(values, MAX_ITEMS + 1))
    if len(listed) > MAX_ITEMS:
        raise Obstacle(f"goes through more than {MAX_ITEMS:,} items")
    return listed


def _same_from(start: int, now: Content, then: Content) -> bool:
    """Whether a list has changed only before this position."""
    if not (isinstance(now, Items) and isinstance(then, Items) and now.certain):
        return False
    return len(now.entries) == len(then.entries) and all(map(operator.is_, now.entries[start:], then.entries[start:]))
