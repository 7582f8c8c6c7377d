# mypy: allow-untyped-defs
"""Python's built-in functions over collections, written as loops so that the interpreter can follow them.

Each takes the arguments of the function that it stands for, and gives the same result. A step that should stay one
step, such as `_larger`, is a function of its own: the interpreter calls a function of plain values as it is.
"""

import bisect
import enum
import functools
import heapq
import itertools
import math
import operator
import sys


class _Missing(enum.Enum):
    MISSING = "missing"


_MISSING = _Missing.MISSING
_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)


def _given(value):
    if value is _MISSING:
        raise ValueError("the sequence is empty")
    return value


def _not_float(value):
    if isinstance(value, float | complex):
        raise TypeError("`sum` rounds floats in a way of its own")


def _sum(values, /, start=0):
    for value in values:
        if _SUM_IS_COMPENSATED:
            _not_float(value)
        start = start + value
    return start


def _prod(values, /, *, start=1):
    for value in values:
        start = start * value
    return start


def _any(values, /):
    found = False
    for value in values:
        found = found | bool(value)
    return found


def _all(values, /):
    found = True
    for value in values:
        found = found & bool(value)
    return found


def _larger(best, value):
    return value if best is _MISSING or value > best else best


def _smaller(best, value):
    return value if best is _MISSING or value < best else best


def _extreme(better, args, key, default):
    best = best_key = _MISSING
    for value in args[0] if len(args) == 1 else args:
        if key is None:
            best = better(best, value)
            continue
        rank = key(value)
        if _improves(better, best_key, rank):
            best, best_key = value, rank
    return _given(_or_else(best, default))


def _improves(better, best, rank):
    return best is _MISSING or bool(rank > best if better is _larger else rank < best)


def _or_else(value, default):
    return default if value is _MISSING else value


def _max(*args, key=None, default=_MISSING):
    return _extreme(_larger, args, key, default)


def _min(*args, key=None, default=_MISSING):
    return _extreme(_smaller, args, key, default)


def _set(values=(), /):
    found = set()
    for value in values:
        found.add(value)
    return found


def _frozenset(values=(), /):
    return frozenset(_set(values))


def _map(function, /, *sequences):
    if len(sequences) == 1:
        for value in sequences[0]:
            yield function(value)
    else:
        for args in zip(*sequences):  # noqa: B905  (a keyword beside * cannot be followed)
            yield function(*args)


def _filter(test, values, /):
    for value in values:
        if value if test is None else test(value):
            yield value


def enumerated(values, start=0):
    for value in values:
        yield start, value
        start = start + 1


def _reduce(function, values, /, *initial):
    started, total = bool(initial), initial[0] if initial else None
    for value in values:
        started, total = True, function(total, value) if started else value
    if not started:
        raise TypeError("the sequence is empty")
    return total


def _accumulate(iterable, func=None, *, initial=None):
    started, total = initial is not None, initial
    if started:
        yield total
    for value in iterable:
        started, total = True, (func or operator.add)(total, value) if started else value
        yield total


def _takewhile(test, values, /):
    is_taking = True
    for value in values:
        is_taking = is_taking and bool(test(value))
        if is_taking:
            yield value


def _dropwhile(test, values, /):
    is_dropping = True
    for value in values:
        is_dropping = is_dropping and bool(test(value))
        if not is_dropping:
            yield value


def groupby(iterable, key=None):
    """A group is given when it ends, so that it depends on no later value but the next."""
    current, group = _MISSING, []
    for value in iterable:
        rank = value if key is None else key(value)
        if current is _MISSING:
            current = rank
        elif not _matches(current, rank):
            yield current, iter(group.copy())
            current = rank
            group.clear()
        group.append(value)
    if current is not _MISSING:
        yield current, iter(group)


def _nsmallest(n, iterable, key=None):
    return (sorted(iterable) if key is None else sorted(iterable, key=key))[: max(n, 0)]


def _nlargest(n, iterable, key=None):
    return (sorted(iterable, reverse=True) if key is None else sorted(iterable, key=key, reverse=True))[: max(n, 0)]


def _matches(first, second):
    return first is second or bool(first == second)


def contains(values, wanted):
    found = False
    for value in values:
        found = found | _matches(value, wanted)
    return found


def count(values, wanted, /):
    found = 0
    for value in values:
        found = found + _matches(value, wanted)
    return found


def index(values, wanted, /):
    for position, value in enumerate(values):
        if _matches(value, wanted):
            return position
    raise ValueError("the value is not in the list")


def item_at(values, wanted):
    """`values[wanted]` for an index that is not negative."""
    found = _MISSING
    for position, value in enumerate(values):
        if position == wanted:
            found = value
    return _given(found)


def equal(first, second):
    """For two lists, or two tuples, of one length."""
    found = True
    for a, b in zip(first, second, strict=True):
        found = found & _matches(a, b)
    return found


def join(separator, parts, /):
    text, between = "", ""
    for part in parts:
        text, between = text + between + part, separator
    return text


def keep_smallest(kept, value, count):
    """A step towards `sorted(values)[count - 1]`, which needs only so many of the smallest values."""
    place = bisect.bisect_right(kept, value)
    return (*kept[:place], value, *kept[place:])[:count]


def keep_largest(kept, value, count):
    place = bisect.bisect_right(kept, value)
    return (*kept[:place], value, *kept[place:])[-count:]


def ascending(values):
    """`values == sorted(values)`, for values of one ordered type."""
    return _all(a <= b for a, b in itertools.pairwise(values))


REPLACEMENTS = {
    sum: _sum,
    math.prod: _prod,
    any: _any,
    all: _all,
    max: _max,
    min: _min,
    set: _set,
    frozenset: _frozenset,
    map: _map,
    filter: _filter,
    functools.reduce: _reduce,
    itertools.accumulate: _accumulate,
    itertools.takewhile: _takewhile,
    itertools.dropwhile: _dropwhile,
    heapq.nsmallest: _nsmallest,
    heapq.nlargest: _nlargest,
}
