"""Keeping made-up arguments from stalling an operator. Cost is counted in lines run and bytes, never in time.

A loop in Python can be ended after so many lines. A call into C, such as a factorial, cannot. So before an operator
gets a large number, it gets ever larger ones up to it.
"""

import contextlib
import itertools
import math
import sys
import tracemalloc
import types
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction

from algebra.arrays.operators import Operator, OverdueError
from algebra.errors import LimitError
from algebra.laws.search.code import may_explode, may_run_long, reachable
from algebra.laws.values.copies import leaves, map_leaves, spare
from algebra.laws.values.showing import show
from algebra.runtime.steps import OutOfSteps, Steps
from algebra.typing import Value

MAX_STEPS = 1_000_000  # of a call on small arguments, after which it is reported
_STEPS_WHEN_LARGE = 50_000  # of a call on large ones, after which the case is skipped
_LARGE = 1024
_MAX_OVERRUNS = 16
_SMALL = 8  # always tried
_EXTRA_STEPS = 5000
_EXTRA_BYTES = 1 << 13
_GROWTH = 4  # an operator that is costly on small numbers too is only slow
_HELPERS_DEEP = 3
_SIGNS_READ = 3


class TooCostly(LimitError):
    """A call on large arguments was not made, or not finished."""


def _is_operator_code(code: types.CodeType) -> bool:
    return code.co_filename != _is_operator_code.__code__.co_filename


class Guard:
    """An operator's function. It raises `TooCostly` or `OverdueError` where the function would run on and on."""

    def __init__(self, op: Operator, only_numbers: bool) -> None:
        self.name, self.function = op.symbol.name, op.function
        self.unlisted = [not sort.finite for sort in op.symbol.arguments]
        reached = reachable([op.function])
        self.loops, self.may_explode = may_run_long(reached), may_explode(reached)
        # Arithmetic on numbers is cheap, but a product may be that of a sequence and a number.
        self.is_cheap = (
            only_numbers and not self.loops and op.trace is not None and not {"pow", "lshift"} & op.trace.primitives
        )
        self.cheap_up_to: dict[Hashable, int] = {}  # for each pattern of arguments
        self.ended: set[Hashable] = set()
        self.allowed: dict[Hashable, tuple[int, int]] = {}
        self.overruns: list[float] = []  # the size of the arguments of each call that was ended

    def __call__(self, *args: Value) -> Value:
        if self.is_cheap:
            return self.function(*args)
        large = [n for n, arg in enumerate(args) if self.unlisted[n] and self._size(arg) > _SMALL]
        if large and not self._affords(args, large):
            raise TooCostly("the arguments are too large")
        return self._counted(args) if self.loops else self.function(*args)

    def _size(self, arg: Value) -> float:
        """The magnitude of a number. Those inside other values count only where the code suggests that they matter."""
        if _is_number(arg):
            return abs(arg) if abs(arg) < math.inf else 0
        return max((abs(leaf) for leaf in leaves(arg) if type(leaf) is int), default=0) if self.may_explode else 0

    def _counted(self, args: Sequence[Value]) -> Value:
        size = max((abs(leaf) for leaf in leaves(args) if _is_number(leaf)), default=0)
        if len(self.overruns) >= _MAX_OVERRUNS and size >= min(self.overruns):
            raise TooCostly("the arguments are too large")
        given = spare(list(args))
        try:
            with Steps(MAX_STEPS if size <= _LARGE else _STEPS_WHEN_LARGE, _is_operator_code):
                return self.function(*args)
        except OutOfSteps:
            if size <= _LARGE:
                call = f"{self.name}({', '.join(map(show, given))})"
                raise OverdueError(f"{call} had not returned after {MAX_STEPS:,} steps") from None
            self.overruns.append(size)
            raise TooCostly("the arguments are too large") from None

    def _affords(self, args: Sequence[Value], large: list[int]) -> bool:
        pattern = tuple(_signs(arg) if n in large else _outline(arg) for n, arg in enumerate(args))
        if pattern not in self.cheap_up_to:
            steps, size = min(self._cost(args, large, _SMALL, MAX_STEPS) for _ in range(2))  # a first call loads things
            self.cheap_up_to[pattern] = _SMALL
            self.allowed[pattern] = _GROWTH * steps + _EXTRA_STEPS, _GROWTH * size + _EXTRA_BYTES
        needed, (most_steps, most_bytes) = max(self._size(args[n]) for n in large), self.allowed[pattern]
        while self.cheap_up_to[pattern] < needed and pattern not in self.ended:
            bound = _after(self.cheap_up_to[pattern])
            costs = (self._cost(args, large, bound, most_steps) for _ in range(2))  # a cache may have had to grow
            if any(steps <= most_steps and size <= most_bytes for steps, size in costs):
                self.cheap_up_to[pattern] = bound
            else:
                self.ended.add(pattern)
        return bool(needed <= self.cheap_up_to[pattern])

    def _cost(self, args: Sequence[Value], large: list[int], bound: int, limit: int) -> tuple[int, int]:
        """The most steps and bytes of a call with one large argument at `bound`, and the others lower."""
        most_steps = most_bytes = 0
        for position in large:
            for lower in (bound, bound // 2, _SMALL - 1) if len(large) > 1 else (bound,):
                sizes = {n: bound if n == position else lower for n in large}
                steps = Steps(limit, _is_operator_code)
                function = _counting_ranges(self.function, steps, _HELPERS_DEEP) if self.loops else self.function
                try:
                    resized = [_resized(arg, sizes[n]) if n in sizes else spare(arg) for n, arg in enumerate(args)]
                    with _peak_memory() as peak, steps:
                        function(*resized)
                    most_bytes = max(most_bytes, peak[0])
                except OutOfSteps:
                    pass
                except Exception as error:  # the real call will show any other
                    if bound > _SMALL and out_of_room(error):
                        most_bytes = sys.maxsize
                most_steps = max(most_steps, steps.taken)
        return most_steps, most_bytes


def out_of_room(error: BaseException | None) -> bool:
    """Whether Python's limits are the cause, as for `"" * 2**63`, which says nothing about a law."""
    too_long = isinstance(error, OverflowError) and any(words in str(error) for words in ("index-sized", "ssize_t"))
    return too_long or isinstance(error, RecursionError | MemoryError)


@contextlib.contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """A list that, after the block, holds the most bytes that the block held."""
    was_tracing, peak = tracemalloc.is_tracing(), [0]
    tracemalloc.start()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    try:
        yield peak
        peak[0] = tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()


def _counting_ranges(function: Value, steps: Steps, depth: int) -> Value:
    """A copy in which a `range` costs its length, since `sum(range(n))` runs no line of Python."""
    if not isinstance(function, types.FunctionType) or not depth:
        return function

    def counted_range(*args: int) -> range:
        steps.add(len(range(*args)))
        return range(*args)

    outer, cells = function.__globals__, []
    used = {
        name: _counting_ranges(outer[name], steps, depth - 1) for name in function.__code__.co_names if name in outer
    }
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that is not bound yet
            cell = types.CellType(_counting_ranges(cell.cell_contents, steps, depth - 1))
        cells.append(cell)
    names = {"range": counted_range, **outer, **used}
    copied = types.FunctionType(function.__code__, names, None, function.__defaults__, tuple(cells))
    copied.__kwdefaults__ = function.__kwdefaults__
    return copied


def _after(bound: int) -> int:
    """Small steps where a cost may yet turn out to be exponential, and long ones where it cannot even be linear."""
    return bound + bound // 4 if bound < 1 << 6 else 4 * bound if bound < 1 << 34 else bound * bound


def _is_number(value: Value) -> bool:
    return type(value) in (int, float, Fraction)


def _resized(arg: Value, size: int) -> Value:
    """The number with this magnitude, or the value with this magnitude for each large integer in it."""
    if _is_number(arg):
        return type(arg)(size if arg > 0 else -size)
    return map_leaves(lambda leaf: _resized(leaf, size) if type(leaf) is int and abs(leaf) > _SMALL else leaf, arg)


def _signs(arg: Value) -> tuple[int, ...]:
    """The signs of the first few numbers in a large argument, with 0 for those that are small."""
    numbers = itertools.islice(filter(_is_number, leaves(arg)), _SIGNS_READ)
    return tuple((number > _SMALL) - (number < -_SMALL) for number in numbers)


def _outline(value: Value) -> object:
    """What the cost of a call may depend on, of an argument that is no large number."""
    if _is_number(value) and abs(value) <= _SMALL:
        return math.ceil(value)
    return type(value), len(value).bit_length() if isinstance(value, str | bytes | tuple | list) else 0
