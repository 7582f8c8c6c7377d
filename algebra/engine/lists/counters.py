"""`collections.Counter` and `collections.defaultdict`."""

from __future__ import annotations

import collections

from algebra.engine.lists.calling import Method
from algebra.engine.lists.expressions import Expression, Held, same
from algebra.engine.lists.memory import Entry, Items, MissingKey, Reference, Whole
from algebra.engine.lists.objects import Objects, attempt
from algebra.typing import Value


class Counters:
    """A defaultdict is held as a plain dict, to which reading adds no key. That shows only if it is used as a whole."""

    def __init__(self, objects: Objects) -> None:
        self.objects, self.graph = objects, objects.graph
        self._defaults: dict[Reference, Value] = {}
        self._viewed: dict[Reference, Reference] = {}
        self._counted: dict[Whole, tuple[Entry, ...]] = {}

    def counter(self, values: Held) -> Reference:
        """`Counter(values)`. Its value is worked out only if more is asked of it than some counts."""
        objects = self.objects
        entries = tuple(Entry(present, objects.value(value)) for present, value in objects.entries(values))
        counts: Held = collections.Counter()
        for present, value in entries:
            if isinstance(hashed := attempt(self.graph.step, _check_hashable, value), Expression):
                objects.steps.append(((*objects.path.conditions, present), hashed))
            counts = self.graph.choose(present, self.graph.step(_with_one_more, counts, value), counts)
        self._counted[content := Whole(counts)] = entries
        return objects.new(content)

    def counted(self, container: Held) -> Reference | None:
        """The list of what a counter has counted, if it has not changed since."""
        entries = self._counted.get(self.objects.content(container))
        return None if entries is None else self.objects.new(Items(entries))

    def values(self, counter: Reference) -> Reference:
        """`counter.values()`, of one that has not changed."""
        view = self.objects.view(counter, self.graph.step(Method("values"), self.objects.content(counter).value))
        self._viewed[view] = counter
        return view

    def behind(self, view: Held) -> Reference | None:
        """The list that was counted, if this is a result of `values`."""
        is_view = self.objects.content(view) is not None and view in self._viewed
        return self.counted(self._viewed[view]) if is_view else None

    def default_dict(self, default: Value) -> Reference:
        reference = self.objects.new(Whole({}))
        self._defaults[reference] = default
        return reference

    def has_default(self, container: Held) -> bool:
        return isinstance(container, Reference) and container in self._defaults

    def get(self, container: Reference, key: Held) -> Held:
        objects = self.objects
        before, key = objects.content(container).value, objects.value(key)
        result = objects.native(_get, before, key, self._defaults[container])
        container.missed += (MissingKey(objects.path.conditions, before, key, self.graph.line),)
        return result

    def set(self, container: Reference, key: Held, value: Held) -> None:
        """A key that is read and then set at once, as in `counts[key] += 1`, is added just as Python adds it."""
        objects, conditions = self.objects, self.objects.path.conditions
        before, key = objects.content(container).value, objects.value(key)
        container.missed = tuple(
            read
            for read in container.missed
            if not (read.mapping is before and same(read.key, key) and set(conditions) <= set(read.conditions))
        )
        objects.write(container, Whole(objects.native(_with_item, before, key, value)))


def _check_hashable(value: Value) -> None:
    hash(value)


def _with_one_more(counts: collections.Counter[Value], value: Value) -> collections.Counter[Value]:
    more = counts.copy()
    more[value] += 1
    return more


def _get(mapping: dict[Value, Value], key: Value, default: Value) -> Value:
    return mapping.get(key, default)


def _with_item(mapping: dict[Value, Value], key: Value, value: Value) -> dict[Value, Value]:
    return {**mapping, key: value}
