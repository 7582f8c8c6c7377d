"""Keeping made-up arguments from stalling an operator whose cost grows with them, such as a factorial.

A call that runs away cannot be stopped. So before an operator gets a large number, it gets ever larger ones up to it.
"""

import math
import operator
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from algebra.arrays.operators import Operator
from algebra.errors import LimitError
from algebra.laws.domains import Domain
from algebra.semantics.algebra import Algebra

_SMALL = 8  # always tried
_SECONDS = 0.0005
_BYTES = 1 << 13
_GROWTH = 4  # an operator that is slow on small numbers too is only slow


class TooCostly(LimitError):
    """A call was not made."""


def guarded(algebra: Algebra, over: Iterable[Domain]) -> Algebra:
    """A copy whose operators raise `TooCostly` where they would take long. Listed values are the user's choice."""
    drawn = [domain for domain in over if domain.listed is None]
    if not drawn:
        return algebra
    repeats = any(domain.kind is None for domain in drawn)  # a product may be that of a sequence and a number
    algebra = algebra.fill()
    for name, op in algebra.operators.items():
        if op.symbol.arity and not op.batched and (repeats or not op.trace or "pow" in op.trace.primitives):
            algebra.operators[name] = Operator(op.symbol, _Guard(op))
    return algebra


class _Guard:
    def __init__(self, op: Operator) -> None:
        self.function: Callable[..., Any] = op.function
        self.open = [not sort.finite for sort in op.symbol.arguments]
        self.cheap: dict[Any, int] = {}  # for each pattern of arguments, the bound up to which they are
        self.ended: set[Any] = set()
        self.usual: dict[Any, tuple[float, int]] = {}

    def __call__(self, *args: Any) -> Any:
        large = [n for n, arg in enumerate(args) if self.open[n] and _is_number(arg) and _SMALL < abs(arg) < math.inf]
        if large and not self._affords(args, large):
            raise TooCostly("the arguments are too large")
        return self.function(*args)

    def _affords(self, args: Sequence[Any], large: list[int]) -> bool:
        pattern = tuple(("large", arg > 0) if n in large else _outline(arg) for n, arg in enumerate(args))
        if pattern not in self.cheap:
            seconds, size = min(self._cost(args, large, _SMALL) for _ in range(2))  # a first call may load things
            self.cheap[pattern], self.usual[pattern] = _SMALL, (_GROWTH * seconds + _SECONDS, _GROWTH * size + _BYTES)
        needed, (seconds, size) = max(abs(args[n]) for n in large), self.usual[pattern]
        while self.cheap[pattern] < needed and pattern not in self.ended:
            bound = _after(self.cheap[pattern])
            costs = (self._cost(args, large, bound) for _ in range(3))  # one slow call may be the machine's doing
            if any(cost[0] <= seconds and cost[1] <= size for cost in costs):
                self.cheap[pattern] = bound
            else:
                self.ended.add(pattern)
        return bool(needed <= self.cheap[pattern])

    def _cost(self, args: Sequence[Any], large: list[int], bound: int) -> tuple[float, int]:
        """The most seconds and bytes of a call with one large argument at `bound`, and the others lower."""
        seconds, size = 0.0, 0
        for position in large:
            for lower in (bound, bound // 2, _SMALL - 1) if len(large) > 1 else (bound,):
                sizes = {n: bound if n == position else lower for n in large}
                began = time.perf_counter()
                try:
                    result = self.function(*(_resized(a, sizes[n]) if n in sizes else a for n, a in enumerate(args)))
                    size = max(size, sys.getsizeof(result), operator.length_hint(result))
                except Exception as error:  # the real call will show any other
                    size = sys.maxsize if bound > _SMALL and _out_of_room(error) else size
                seconds = max(seconds, time.perf_counter() - began)
        return seconds, size


def _out_of_room(error: Exception) -> bool:
    """Whether Python's limits are the cause, as for `"" * 2**63`, which says nothing about a law."""
    too_long = isinstance(error, OverflowError) and any(words in str(error) for words in ("index-sized", "ssize_t"))
    return too_long or isinstance(error, RecursionError | MemoryError)


def _after(bound: int) -> int:
    """Small steps where a cost may yet turn out to be exponential, and long ones where it cannot even be linear."""
    return bound + bound // 4 if bound < 1 << 10 else 4 * bound if bound < 1 << 64 else bound * bound


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Fraction)


def _resized(number: Any, size: int) -> Any:
    return type(number)(size if number > 0 else -size)


def _outline(value: Any) -> Any:
    """What the cost of a call may depend on, of an argument that is no large number."""
    if _is_number(value) and abs(value) <= _SMALL:
        return math.ceil(value)
    return type(value), len(value).bit_length() if isinstance(value, str | bytes | tuple | list) else 0
