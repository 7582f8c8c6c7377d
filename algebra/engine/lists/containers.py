"""Operators and methods of lists and tuples, item by item where that can be done."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence

from algebra.engine.lists import prelude
from algebra.engine.lists.arithmetic import ADDITIONS
from algebra.engine.lists.calling import Method, WithKeywords, in_order
from algebra.engine.lists.concatenations import Mark, concatenation_of, spells
from algebra.engine.lists.counters import Counters
from algebra.engine.lists.expressions import Expression, Held, Obstacle, same
from algebra.engine.lists.memory import SYMBOLIC, Entry, Items, Reference, holds
from algebra.engine.lists.objects import MAX_ITEMS, Objects, attempt
from algebra.typing import Function

# The methods by which lists, sets, dicts and deques change, and those of them that also return something.
_RETURNING = frozenset({"pop", "popleft", "popitem", "setdefault"})
CHANGING = _RETURNING | {
    *("append", "appendleft", "extend", "extendleft", "insert", "remove", "clear", "sort", "reverse", "rotate"),
    *("add", "discard", "update", "subtract", "__setitem__", "__delitem__", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
}
_BY_POSITION = frozenset({"pop", "insert", "reverse", "__setitem__", "__delitem__"})
_IN_PLACE = (operator.iadd, operator.isub, operator.imul, operator.iand, operator.ior, operator.ixor)


def is_plain_sort(keywords: dict[str, Held]) -> bool:
    return keywords.keys() <= {"reverse"} and not holds(tuple(keywords.values()), SYMBOLIC)


def _may_be_copy(value: Held, original: Held) -> bool:
    """Where two branches join, a container may be replaced by a copy of its contents."""
    is_copied = original.frozen if isinstance(original, Reference) else type(original) is type(value)
    return is_copied and isinstance(value, list | set | dict)


class Containers:
    """`call(function, *args)` calls a function of the prelude."""

    def __init__(self, objects: Objects, call: Function) -> None:
        self.objects, self.graph, self.call = objects, objects.graph, call
        self.counters = Counters(objects)
        self._sorted: dict[tuple[Held, ...], tuple[list[Held], bool]] = {}  # the arguments of each result of `sorted`

    def binary(self, function: Function, left: Held, right: Held) -> Held:
        objects = self.objects
        if function is operator.getitem:
            return self._item(left, right)
        by_constant = isinstance(left, Expression) and type(right) is int and right > 0
        if function in (operator.mod, operator.imod) and by_constant and objects.sweeper.arithmetic.linear_form(left):
            return objects.sweeper.arithmetic.remainder(left, right)
        if function in _IN_PLACE and isinstance(left, Reference):
            if function is operator.iadd and objects.items(left):
                self.method(left, "extend", [right], {})
            else:
                objects.change(left, function, right)
            return left
        if function in _IN_PLACE and type(left) is list:
            raise Obstacle("changes an object that may be shared with other code")
        if holds((left, right), Reference) or (type(left) is tuple and holds((left, right), SYMBOLIC)):
            result = self._on_sequences(function, left, right)
            if result is not NotImplemented:
                return result
        if function in (operator.eq, operator.ne):
            equal = next(
                (e for sides in ((left, right), (right, left)) if (e := self._spelled(*sides)) is not None), None
            )
            if equal is not None:
                return equal if function is operator.eq else objects.native(operator.not_, equal)
        return objects.native(function, left, right)

    def _spelled(self, built: Held, other: Held) -> Held:
        """`built == other`, if the one is joined from pieces and the other has a fixed length; and otherwise None."""
        objects = self.objects
        items = Items.of(other) if type(other) is str else objects.items(other)
        if items is None or items.certain is None or not isinstance(built, Expression | Reference):
            return None
        found = concatenation_of(objects.value(built, freeze=False), objects)
        if found is None or found.kind is not (list if isinstance(other, Reference) else type(other)):
            return None
        wanted = [objects.value(letter, freeze=False) for letter in items.certain]
        return spells(found.letters, [*wanted, Mark.END], objects)

    def contains(self, container: Held, wanted: Held) -> Held:
        if self.objects.is_iterator(container):
            return self.call(prelude.contains, self.objects.alone(container), wanted)
        if self.objects.items(container) and holds(container, SYMBOLIC):
            return self.call(prelude.contains, container, wanted)
        return self.objects.native(operator.contains, container, wanted)

    def identical(self, left: Held, right: Held) -> Held:
        """`left is right`. Equal values share a code, so only a singleton can be looked for in an expression."""
        if left is not right and (_may_be_copy(left, right) or _may_be_copy(right, left)):
            raise Obstacle("asks whether two values are one object")
        if not holds((left, right), Expression):
            return left is right
        if not any(side is None or isinstance(side, bool | enum.Enum | type) for side in (left, right)):
            raise Obstacle("asks whether two values are one object")
        is_tuple = type(left) is tuple or type(right) is tuple
        return False if is_tuple else self.objects.native(operator.is_, left, right)

    def method(self, receiver: Held, name: str, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        objects, items = self.objects, self.objects.items(receiver)
        if items and name in ("count", "index") and len(args) == 1:
            return self.call(prelude.count if name == "count" else prelude.index, receiver, *args)
        if name == "__getitem__" and (items or self.counters.has_default(receiver)):
            return self._item(receiver, *args)
        if name == "__setitem__" and self.counters.has_default(receiver):
            return self.counters.set(receiver, *args)
        if name == "values" and not args and self.counters.counted(receiver):
            return self.counters.values(receiver)
        if items and isinstance(receiver, Reference):
            result = self._list_method(receiver, items, name, args, keywords)
            if result is not NotImplemented:
                return result
        function: Function = WithKeywords(Method(name), tuple(keywords)) if keywords else Method(name)
        if name in CHANGING and not isinstance(receiver, Expression | tuple):
            return objects.change(receiver, function, *args, *keywords.values(), returns=name in _RETURNING)
        result = objects.native(function, objects.value(receiver, freeze=False), *args, *keywords.values())
        is_view = name in ("keys", "values", "items") and isinstance(receiver, Reference)
        return objects.view(receiver, result) if is_view else result

    def sorted(self, values: Held, reverse: bool = False) -> Held:
        """Each item of the result is an order statistic, which needs only the smallest or largest few so far."""
        objects = self.objects
        if not (objects.items(values) or objects.is_iterator(values)):
            return objects.native(WithKeywords(sorted, ("reverse",)), objects.native(in_order, values), reverse)
        items = Items(objects.entries(values))
        listed = items.certain
        if listed is None or not self.are_of_one_ordered_type(listed):
            return objects.native(WithKeywords(sorted, ("reverse",)), objects.new(items), reverse)
        ranked = self.ranked(listed)[:: -1 if reverse else 1]
        self._sorted[tuple(ranked)] = (listed, reverse)
        return objects.new(Items.of(ranked))

    def in_any_order(self, values: Held) -> Held:
        """A collection for a reader to whom its order does not matter.

        A counter lists its counts as the keys first came. Without that order there is far less to remember.
        """
        objects, counted = self.objects, self.counters.behind(values)
        keys = [entry.value for entry in objects.content(counted).entries] if counted else []
        if not keys or not self.are_of_one_ordered_type(keys):
            return values
        possible = {v for key in keys for v in (objects.sweeper.values(key) if isinstance(key, Expression) else [key])}
        counts = [self.call(prelude.count, counted, key) for key in sorted(possible)]
        return objects.new(Items(tuple(Entry(self.graph.step(bool, count), count) for count in counts)))

    def ranked(self, listed: Sequence[Held]) -> list[Held]:
        """Values of one ordered type, in rising order."""
        return [self._order_statistic(listed, rank) for rank in range(len(listed))]

    def are_of_one_ordered_type(self, listed: Sequence[Held]) -> bool:
        """Whether they can all be compared, and those that are equal cannot be told apart."""
        values = self.objects.sweeper.values
        kinds = {type(v) for item in listed for v in (values(item) if isinstance(item, Expression) else [item])}
        return len(kinds) == 1 and kinds <= {int, bool, str}

    def _order_statistic(self, listed: Sequence[Held], rank: int) -> Held:
        from_below = rank < len(listed) / 2
        keep, count = (prelude.keep_smallest, rank + 1) if from_below else (prelude.keep_largest, len(listed) - rank)
        kept: Held = ()
        for value in listed:
            kept = self.graph.step(keep, kept, value, count)
        return self.graph.step(operator.getitem, kept, -1 if from_below else 0)

    def _item(self, container: Held, index: Held) -> Held:
        objects = self.objects
        if self.counters.has_default(container):
            return self.counters.get(container, index)
        if type(index) in (int, bool, str) and (counted := self.counters.counted(container)):
            return self.call(prelude.count, counted, index)
        items = objects.items(container) if holds(container, SYMBOLIC) else None
        is_table = items is None or not any(holds(entry.value, SYMBOLIC) for entry in items.entries)
        if items is None or (is_table and not isinstance(index, slice)):  # a slice is a new list, which may change
            return objects.native(operator.getitem, container, index)
        if not holds(index, SYMBOLIC) and (values := items.certain) is not None:
            found = attempt(operator.getitem, container if type(container) is tuple else values, index)
            return objects.new(Items.of(found)) if isinstance(index, slice) and type(found) is list else found
        if type(index) is int and index < 0:
            return self.call(prelude.item_at, objects.new(Items(items.entries[::-1])), -1 - index)
        if isinstance(index, Expression) and objects.sweeper.arithmetic.is_whole(index):
            places = objects.native(range, objects.memory.length(items))
            return self.call(prelude.item_at, container, objects.native(operator.getitem, places, index))
        if type(index) is int:
            return self.call(prelude.item_at, container, index)
        return objects.native(operator.getitem, container, index)

    def _on_sequences(self, function: Function, left: Held, right: Held) -> Held:
        if function is operator.mul and type(left) is int:
            left, right = right, left
        first, second = self.objects.items(left), self.objects.items(right)
        alike = first and second and (type(left) is tuple) == (type(right) is tuple)
        if first and second and alike and function in ADDITIONS:
            return left + right if type(left) is tuple else self.objects.new(Items(first.entries + second.entries))
        if first and function is operator.mul and type(right) is int and right * len(first.entries) <= MAX_ITEMS:
            return left * right if type(left) is tuple else self.objects.new(Items(first.entries * right))
        sides = [items.certain for items in (first, second) if items and items.certain is not None]
        if alike and len(sides) == 2 and function in (operator.eq, operator.ne):
            equal = self._equal(*sides)
            return equal if function is operator.eq else self.objects.native(operator.not_, equal)
        return NotImplemented

    def _equal(self, first: list[Held], second: list[Held]) -> Held:
        if len(first) != len(second):
            return False
        for ranked, other in ((first, second), (second, first)):
            source = self._sorted.get(tuple(ranked)) if all(isinstance(v, Expression) for v in ranked) else None
            if source and all(map(same, source[0], other)):  # `values == sorted(values)` needs no sorting
                return self.call(prelude.ascending, tuple(other[::-1] if source[1] else other))
        return self.call(prelude.equal, tuple(first), tuple(second))

    def _list_method(
        self, receiver: Held, items: Items, name: str, args: Sequence[Held], keywords: dict[str, Held]
    ) -> Held:
        objects, values = self.objects, items.certain
        if name == "clear" and not args:
            return objects.write(receiver, Items(()))
        if name == "copy":
            return objects.new(items)
        if name in ("append", "extend") and len(args) == 1:
            added = (Entry(True, args[0]),) if name == "append" else objects.entries(args[0])
            return objects.write(receiver, Items(items.entries + added))
        if name == "sort" and is_plain_sort(keywords) and (result := objects.items(self.sorted(receiver, **keywords))):
            return objects.write(receiver, result)
        if name not in _BY_POSITION or values is None or holds(tuple(args[:1]), SYMBOLIC):
            return NotImplemented
        entries = list(items.entries)  # those that stay are the same objects for a loop
        if name in ("insert", "__setitem__") and len(args) == 2:
            args = [args[0], objects.entries(args[1]) if isinstance(args[0], slice) else Entry(True, args[1])]
        removed = attempt(Method(name), entries, *args)
        objects.write(receiver, Items(tuple(entries)))
        return removed.value if removed else None
