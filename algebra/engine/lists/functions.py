"""Calls: which functions are followed into, which stand for a loop of the prelude, and which are one step."""

from __future__ import annotations

import collections
import dataclasses
import functools
import inspect
import itertools
import operator
import types
from collections.abc import Callable, Iterator, Sequence

from algebra.engine.lists import prelude
from algebra.engine.lists.calling import OnlyIf, WithKeywords, in_order
from algebra.engine.lists.containers import CHANGING, Containers, is_plain_sort
from algebra.engine.lists.expressions import Expression, Held, Obstacle, support_of
from algebra.engine.lists.heaps import HEAP_FUNCTIONS, Heaps
from algebra.engine.lists.memory import SYMBOLIC, BoundMethod, Closure, Entry, Items, Iteration, Reference, Whole, holds
from algebra.engine.lists.objects import Objects, attempt, bounded
from algebra.typing import Function

_FEW = 3  # a function of no more random values than this is called on each tuple of them
_FOLLOWED = (Reference, Closure, BoundMethod)
_MUTABLE = (list, set, dict, collections.deque, collections.Counter)
# These pass items on without looking at them. Each with the number of its leading arguments that are collections.
_REARRANGING: dict[Function, int | None] = {
    zip: None,
    enumerate: 1,
    reversed: 1,
    itertools.chain: None,
    itertools.combinations: 1,
    itertools.islice: 1,
    itertools.pairwise: 1,
    itertools.permutations: 1,
    itertools.product: None,
    itertools.zip_longest: None,
}
_ORDER_BLIND = (sum, max, min, sorted, set, len, any, all)
_LAZY = (map, filter, itertools.accumulate, itertools.takewhile, itertools.dropwhile)
_OPERATORS = (operator.add, operator.mul, operator.mod, operator.eq, operator.ne, operator.getitem)

Interpret = Callable[[Closure, Sequence[Held], dict[str, Held]], Held]


class Functions:
    """`interpret(closure, args, keywords)` follows a function's bytecode."""

    def __init__(self, objects: Objects, interpret: Interpret) -> None:
        self.objects, self.interpret = objects, interpret
        self.containers = Containers(objects, lambda function, *args: self.call(function, args, {}))
        self.heaps = Heaps(self.containers)

    def call(self, function: Held, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        function, args, keywords = unwrapped(function, args, keywords)
        if isinstance(function, Closure):
            return self.interpret(function, args, keywords)
        if isinstance(function, BoundMethod):
            return self.containers.method(function.receiver, function.name, args, keywords)
        if isinstance(function, SYMBOLIC):
            return self._one_step(operator.call, [function, *args], keywords)
        if isinstance(function, types.FunctionType):
            function = prelude.REPLACEMENTS.get(function, function)
            if _takes_collections(args, keywords) or inspect.isgeneratorfunction(function):
                return self.interpret(closure_of(function), args, keywords)
            return self._python_step(function, args, keywords)
        result = self._built_in(function, args, keywords) if isinstance(function, _BUILT_IN) else NotImplemented
        return self._one_step(function, args, keywords) if result is NotImplemented else result

    def _built_in(self, function: Held, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        objects, owner = self.objects, getattr(function, "__self__", None)
        if isinstance(owner, _MUTABLE) and function.__name__ in CHANGING:
            raise Obstacle("changes an object that may be shared with other code")
        if function in _ORDER_BLIND and len(args) == 1 and "key" not in keywords:
            args = [self.containers.in_any_order(args[0])]
        if function in _REARRANGING:
            return self._rearranged(function, args, keywords)
        if function in _OPERATORS and len(args) == 2:
            return self.containers.binary(function, *args)
        if function is sorted and len(args) == 1 and is_plain_sort(keywords):
            return self.containers.sorted(args[0], **keywords)
        if function in HEAP_FUNCTIONS and args and not keywords:
            return self.heaps.call(function, *args)
        if function is itertools.groupby:
            groups = self.interpret(closure_of(prelude.groupby), args, keywords)
            objects.write(groups, dataclasses.replace(objects.content(groups), has_groups=True))
            return groups
        if function is collections.defaultdict and len(args) == 1 and args[0] is not None and not keywords:
            return self._default_dict(args[0])
        if function is list and not args:
            return objects.new(Items(()))
        if args and not keywords and (result := self._of_collection(function, *args)) is not NotImplemented:
            return result
        by_item = bool(args) and bool(objects.items(args[0]) or objects.is_iterator(args[0]))
        if type(owner) is str and function.__name__ == "join" and len(args) == 1 and by_item:
            return self.call(prelude.join, [owner, *args], {})
        if function is collections.Counter and len(args) == 1 and by_item and not keywords:
            return self.containers.counters.counter(args[0])
        if function not in prelude.REPLACEMENTS:
            return NotImplemented
        if function in (any, all) and len(args) == 1 and objects.is_iterator(args[0]):
            args = [objects.alone(args[0])]
        if len(args) == 1 and not by_item and not keywords:  # it is one value already, and its order does not matter
            return self._one_step(function, [objects.native(in_order, args[0])], {})
        if _takes_collections(args, keywords) or function in _LAZY:
            return self.interpret(closure_of(prelude.REPLACEMENTS[function]), args, keywords)
        return NotImplemented

    def _of_collection(self, function: Held, first: Held, *others: Held) -> Held:
        """The built-in functions that the memory can answer."""
        objects = self.objects
        items = objects.items(first)
        if function is next:
            return self._next(first, *others)
        if function in (isinstance, type) and items:
            return function(() if type(first) is tuple else [], *others)
        if others:
            return NotImplemented
        if function is bool:
            return objects.truth(first)
        if function is iter:
            return objects.iterator(first)
        if function is len and items:
            return objects.memory.length(items)
        if function is int and isinstance(first, Expression):
            number = objects.sweeper.arithmetic.decimal_number(first)
            return NotImplemented if number is None else number
        if function is list:
            return objects.new(Items(objects.entries(first)))
        if function is tuple and (items or objects.is_iterator(first)):
            items = Items(objects.entries(first))
            return objects.native(tuple, objects.new(items)) if items.certain is None else tuple(items.certain)
        return NotImplemented

    def _default_dict(self, factory: Held) -> Reference:
        """The factory is called once, so it must be one that always gives the same."""
        if factory in (int, float, bool, str, tuple, frozenset):
            return self.containers.counters.default_dict(factory())
        is_literal = isinstance(factory, Closure) and not factory.cells and not factory.defaults
        if not is_literal or holds(default := self.call(factory, [], {}), SYMBOLIC):
            raise Obstacle("makes a defaultdict whose values may change in place")
        return self.containers.counters.default_dict(default)

    def _next(self, iterator: Held, *default: Held) -> Held:
        iteration = self.objects.content(iterator)
        ahead = iteration.entries[iteration.position :][:1] if isinstance(iteration, Iteration) else ()
        if ahead and ahead[0].present is True and (entry := self.objects.advance(iterator)):
            return entry.value
        entries = (*self.objects.entries(iterator), *(Entry(True, value) for value in default))
        return self.call(prelude.item_at, [self.objects.new(Items(entries)), 0], {})

    def _rearranged(self, function: Held, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        objects, count = self.objects, _REARRANGING[function]
        collected, options = args[:count], args[len(args[:count]) :]
        if function is reversed and len(args) == 1 and not objects.is_iterator(args[0]):
            return objects.lazily(lambda: objects.entries(args[0])[::-1])
        sources = [objects.iterator(collection) for collection in collected]
        iterations = [objects.content(source) for source in sources]
        counts_only = holds((*options, *keywords.values()), SYMBOLIC) or Items(iterations[0].entries).certain is None
        if function is enumerate and counts_only:
            return self.interpret(closure_of(prelude.enumerated), [*sources, *options], keywords)
        if holds((*options, *keywords.values()), SYMBOLIC):
            raise Obstacle(f"calls {function.__name__} with a random count")

        def make() -> tuple[Entry, ...]:
            taken = [_values_of(objects.take(source), function) for source in sources]
            return Items.of(attempt(lambda: bounded(function(*taken, *options, **keywords)))).entries

        aligned = function in (zip, enumerate) and all(it.in_step and not it.position for it in iterations)
        return objects.lazily(make, in_step=aligned)

    def _python_step(self, function: types.FunctionType, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        """A Python function of a few plain values, called on each tuple for which its branch is taken."""
        objects = self.objects
        values = [objects.value(arg) for arg in (*args, *keywords.values())]
        support = support_of(values)
        local = [condition for condition in objects.path.conditions if not support_of([condition]) & ~support]
        called: Function = WithKeywords(function, tuple(keywords)) if keywords else function
        if not local or function.__globals__ is vars(prelude):
            return objects.native(called, *values)
        return objects.native(OnlyIf(called), objects.graph.all_of(local), *values)

    def _one_step(self, function: Held, args: Sequence[Held], keywords: dict[str, Held]) -> Held:
        objects = self.objects
        if function in _MUTABLE and args and objects.is_iterator(args[0]):
            args = [objects.new(Items(objects.entries(args[0]))), *args[1:]]
        called = WithKeywords(function, tuple(keywords)) if keywords else function
        result = objects.native(called, *args, *keywords.values())
        return objects.new(Whole(result)) if function in _MUTABLE else result


_BUILT_IN = (type, types.BuiltinFunctionType)


def unwrapped(
    function: Held, args: Sequence[Held], keywords: dict[str, Held]
) -> tuple[Held, Sequence[Held], dict[str, Held]]:
    """The call of a partial function, a method or a callable object, as a call of the plain function behind it."""
    while not isinstance(function, (*SYMBOLIC, *_BUILT_IN, types.FunctionType)):
        if isinstance(function, functools.partial):
            function, args, keywords = function.func, [*function.args, *args], function.keywords | keywords
        elif isinstance(function, types.MethodType):
            function, args = function.__func__, [function.__self__, *args]
        elif isinstance(method := inspect.getattr_static(type(function), "__call__", None), types.FunctionType):
            function, args = method, [function, *args]
        else:
            break
    return function, args, keywords


def closure_of(function: Held) -> Closure:
    cells, defaults = function.__closure__ or (), function.__defaults__ or ()
    return Closure(function.__code__, function.__globals__, cells, defaults, function.__kwdefaults__ or {})


def _takes_collections(args: Sequence[Held], keywords: dict[str, Held]) -> bool:
    given = (*args, *keywords.values())
    return holds(given, _FOLLOWED) or _random_values(given) > _FEW


def _random_values(value: object) -> int:
    return sum(map(_random_values, value)) if type(value) is tuple else isinstance(value, Expression)


def _values_of(iteration: Iteration, function: Held) -> Iterator[Held]:
    for present, value in iteration.entries:
        if present is not True:
            raise Obstacle(f"calls {function.__name__} on a list whose length depends on the inputs")
        yield value
    if iteration.endless:
        raise Obstacle("goes through an endless iterator")
