"""Programs whose parts share a state. Each must agree with Python on every input, or meet an obstacle."""

import collections
import functools
import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from algebra import Algebra, Bool, Lifted, Seq, Sort, Var
from algebra.engine.lists import decomposition
from algebra.engine.lists.expressions import Graph, Obstacle
from algebra.errors import InputError


class Matcher:
    state = 0

    def reset(self):
        self.state = 0

    def read(self, digit):
        self.state = self.state + 1 if digit == self.state else 0


@dataclass(eq=False)
class Tally:
    total: int = 0

    def add(self, digit):
        self.total += digit


MATCHER = Matcher()


def running_sum():
    total = 0

    def add(digit):
        nonlocal total
        total += digit
        return total

    return add


def subsequence(ds):
    rest = iter(ds)
    return all(digit in rest for digit in (1, 2))


def two_large(ds):
    large = (d > 1 for d in ds)
    return any(large) and any(large)


def chosen_list_grows(ds):
    first, second = [], []
    chosen = first if ds[0] > 1 else second
    chosen += [ds[1]]
    return len(first)


def chosen_list_is(ds):
    first, second = [], []
    return (first if ds[0] else second) is first


def shared_object(ds):
    MATCHER.reset()
    for d in ds:
        MATCHER.read(d)
    return MATCHER.state


def new_object(ds):
    tally = Tally()
    for d in ds:
        tally.add(d)
    return tally.total


def closure_with_state(ds):
    add = running_sum()
    return max(add(d) for d in ds)


def filled_array(ds):
    cells = np.zeros(1, int)
    cells.fill(ds[0])
    return int(cells[0])


def live_view(ds):
    seen = {}
    ones = seen.values()
    for d in ds:
        seen[d] = 1
    return sum(ones)


def copied_row(ds):
    last = [0, 0]
    for d in ds:
        row = last[:]
        row[1] = (last[1] + d) % 3
        last = row
    return last[1]


def two_windows(ds):
    short, long, best = collections.deque(maxlen=2), collections.deque(maxlen=3), 0
    for d in ds:
        short.append(d)
        long.append(d)
        best = max(best, sum(long) - sum(short))
    return best


def most_so_far(ds):
    counts = collections.Counter()
    for place, d in enumerate(ds):
        counts[d] += 1
        if max(counts.values()) > 1:
            return place
    return -1


def inner_import(ds):
    from math import prod

    return prod(ds)


@functools.cache
def square(digit):
    return digit * digit


def cached_helper(ds):
    return sum(square(d) for d in ds)


FOLLOWED = [copied_row, two_windows, most_so_far, inner_import, cached_helper]
SHARING = [subsequence, two_large, chosen_list_grows, chosen_list_is, shared_object, new_object, closure_with_state]


@pytest.mark.parametrize("function", [*FOLLOWED, *SHARING, filled_array, live_view])
def test_no_result_is_wrong(function, monkeypatch):
    monkeypatch.setattr(decomposition, "_TRIALS", 0)  # on long lists, samples miss a rare input
    graph = Graph()
    try:
        found = decomposition.decompose(function, graph, [[graph.variable([0, 1, 2]) for _ in range(4)]])
    except Obstacle:
        assert function not in FOLLOWED
    else:
        assert all(found(ds) == function(list(ds)) for ds in itertools.product(range(3), repeat=4))


def checks_beside_a_state(ds):
    return shared_object(ds) < 2 and all(a != b for a, b in itertools.pairwise(ds))


def checks_that_raise(ds):
    try:
        for a, b in itertools.pairwise(ds):
            if 6 // (a + b) < 2:
                return False
    except ZeroDivisionError:
        return False
    return True


def guarded_checks(ds):
    for a, b in itertools.pairwise(ds):  # noqa: SIM110 - the early return is what is tested
        if b and a % b:
            return False
    return True


def test_a_function_is_taken_apart_only_if_its_checks_are_all_that_it_does():
    def in_parts(function):
        A, Digit = Algebra(), Sort("Digit", range(3))
        return Lifted(A, A.define("valid", [Seq(Digit)], Bool, function)(Var("ds", Seq(Digit, 5))), method="parts")

    assert in_parts(guarded_checks).method == "parts"
    for function in (checks_beside_a_state, checks_that_raise):
        with pytest.raises(InputError, match="does not apply"):
            in_parts(function).method  # noqa: B018
