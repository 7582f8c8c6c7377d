"""Functions of a list of digits, as people write them."""

import functools
import heapq
import itertools
import math
import operator
import statistics
from collections import Counter, defaultdict

DOUBLED = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9]


def luhn_in_place(ds):
    ds = ds[::-1]
    for i, d in enumerate(ds):
        if i % 2 == 1:
            ds[i] = d * 2
            if ds[i] > 9:
                ds[i] -= 9
    return sum(ds) % 10 == 0


def luhn_by_text(ds):
    def digits_of(number):
        return [int(c) for c in str(number)]

    total = sum(ds[-1::-2])
    for d in ds[-2::-2]:
        total += sum(digits_of(d * 2))
    return total % 10 == 0


def luhn_by_divmod(ds):
    return (sum(ds[-1::-2]) + sum(sum(divmod(2 * d, 10)) for d in ds[-2::-2])) % 10 == 0


def luhn_by_table(ds):
    return sum(DOUBLED[d] if i % 2 else d for i, d in enumerate(reversed(ds))) % 10 == 0


def balanced(ds):
    depth = 0
    for d in ds:
        if d % 3 == 0:
            depth += 1
        elif d % 3 == 1:
            depth -= 1
        else:
            continue
        if depth < 0:
            return False
    return depth == 0


def balanced_by_stack(ds):
    stack = []
    for d in ds:
        if d % 2:
            stack.append("(")
        elif not stack:
            return False
        else:
            stack.pop()
    return not stack


def deepest(ds):
    depth = best = 0
    for d in ds:
        depth += 1 if d < 5 else -1
        best = max(best, depth)
    return best


def longest_run(ds):
    best = run = 1
    for a, b in zip(ds, ds[1:], strict=False):  # noqa: RUF007
        run = run + 1 if a == b else 1
        best = max(best, run)
    return best


def first_repeat(ds):
    seen = set()
    for i, d in enumerate(ds):
        if d in seen:
            return i
        seen.add(d)
    return None


def leading_zeros(ds):
    i = 0
    while i < len(ds) and ds[i] == 0:
        i += 1
    return i


def until_nine(ds):
    total = 0
    for d in ds:
        if d == 9:
            break
        total += d
    else:
        total = -1
    return total


def digital_root(ds):
    total = sum(ds)
    while total > 9:
        total = total // 10 + total % 10
    return total


def recursive_sum(ds):
    return ds[0] + recursive_sum(ds[1:]) if ds else 0


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def checked(ds):
    for d in ds:
        assert 0 <= d < 10, f"{d} is no digit"
        if d > 20:
            raise ValueError(d)
    head, *rest = ds
    return head in rest


def state_machine(ds):
    moves = {("even", 1): "odd", ("odd", 1): "even"}
    state = "even"
    for d in ds:
        state = moves.get((state, d % 2), state)
    return state


def rises(ds):
    for a, b in itertools.pairwise(ds):
        if a < b:
            yield b - a


def commonest_remainder(ds):
    counts = defaultdict(int)
    for d in ds:
        counts[d % 2] += 1
    return max(counts, key=lambda remainder: counts[remainder]), len(counts)


def last_places(ds):
    places = defaultdict(lambda: -1)
    for place, d in enumerate(ds):
        if d < 2:
            places[d] = place % 3
    return sum(places[d] for d in range(3))


def two_largest_by_heap(ds):
    heap = []
    for d in ds:
        heapq.heappush(heap, d)
        if len(heap) > 2:
            heapq.heappop(heap)
    return tuple(heap)


def smallest_after_changes(ds):
    heapq.heapify(ds)
    heapq.heapreplace(ds, 4)
    return heapq.heappushpop(ds, 1) + ds[0]


def collapsed(ds):
    return [d for d, _ in itertools.groupby(ds) if d != 0]


def collapsed_text(ds):
    text, last = "", None
    for d in ds:
        if d and d != last:
            text += "x" * (d % 2) + str(d)
        last = d
    return text


SMALL_STATE = {
    "map over two lists": lambda ds: sum(map(operator.mul, ds, itertools.cycle([1, 3]))) % 10,
    "runs": lambda ds: len(list(itertools.groupby(ds))),
    "longest odd run": lambda ds: max(sum(odd for _ in run) for odd, run in itertools.groupby(ds, lambda d: d % 2)),
    "collapses to one letter": lambda ds: collapsed(ds) == [3] or collapsed_text(ds) == "x1",
    "counts in order": lambda ds: [(key, n > 3) for key, n in Counter(d % 2 for d in ds).items()],
    "largest count": lambda ds: max(Counter(d % 4 for d in ds).values()),
    "two counts": lambda ds: (counts := Counter(ds))[3] > counts[4],
    "two largest": lambda ds: sum(heapq.nlargest(2, ds)),
    "small ones after the large": lambda ds: len(
        list(itertools.takewhile(lambda d: d < 5, itertools.dropwhile(lambda d: d > 4, ds)))
    ),
    "sum": sum,
    "max": max,
    "sum modulo": lambda ds: sum(ds) % 7,
    "min": lambda ds: min(ds),
    "starred": lambda ds: max(*ds),
    "range": lambda ds: max(ds) - min(ds),
    "mean": lambda ds: sum(ds) / len(ds),
    "evens": lambda ds: sum(d % 2 == 0 for d in ds),
    "filtered length": lambda ds: len([d for d in ds if d > 4]),
    "filtered ones": lambda ds: sum(1 for d in ds if d in (2, 3, 5, 7)),
    "filtered max": lambda ds: max((d for d in ds if d % 2), default=-1),
    "guarded division": lambda ds: sum(10 // d for d in ds if d),
    "guarded recursion": lambda ds: max(collatz_steps(d) if d else 0 for d in ds),
    "count": lambda ds: ds.count(3),
    "any": lambda ds: any(d == 7 for d in ds),
    "all": lambda ds: all(d < 9 for d in ds),
    "any and all": lambda ds: any(d == 7 for d in ds) and all(ds),
    "contains": lambda ds: 3 in ds and 4 not in ds,
    "distinct": lambda ds: len(set(ds)),
    "set comprehension": lambda ds: len({d % 4 for d in ds}),
    "sum of distinct": lambda ds: sum(set(ds)),
    "ascending": lambda ds: all(a <= b for a, b in itertools.pairwise(ds)),
    "is sorted": lambda ds: ds == sorted(ds),
    "is sorted down": lambda ds: sorted(ds, reverse=True) == ds,
    "second largest": lambda ds: sorted(ds)[-2],
    "palindrome": lambda ds: ds == ds[::-1],
    "number": lambda ds: functools.reduce(lambda number, d: 10 * number + d, ds),
    "number by text": lambda ds: int("".join(map(str, ds))),
    "number modulo": lambda ds: sum(d * 10**i for i, d in enumerate(reversed(ds))) % 7,
    "check digit": lambda ds: sum(w * d for w, d in zip(itertools.cycle([1, 3]), ds)) % 10,
    "xor": lambda ds: functools.reduce(operator.xor, ds),
    "product of signs": lambda ds: math.prod(-1 if d % 2 else 1 for d in ds),
    "halves": lambda ds: sum(ds[: len(ds) // 2]) > sum(ds[len(ds) // 2 :]),
    "late test": lambda ds: max(ds) if sum(ds) % 2 else min(ds),
    "position of max": lambda ds: ds.index(max(ds)),
    "count of max": lambda ds: ds.count(max(ds)),
    "max by key": lambda ds: max(ds, key=lambda d: (d * 7) % 5),
    "first odd": lambda ds: next((d for d in ds if d % 2), None),
    "running minimum": lambda ds: min(itertools.accumulate(1 if d < 5 else -1 for d in ds)),
    "parities": lambda ds: Counter(d % 2 for d in ds)[1],
    "item at a digit": lambda ds: ds[ds[0] % 3],
    "generator": lambda ds: max(rises(ds), default=0),
    **{
        function.__name__: function
        for function in (
            *(luhn_in_place, luhn_by_text, luhn_by_divmod, luhn_by_table, balanced, balanced_by_stack, deepest),
            *(longest_run, first_repeat, leading_zeros, until_nine, digital_root, recursive_sum, checked),
            *(state_machine, commonest_remainder, last_places, two_largest_by_heap, smallest_after_changes),
        )
    },
}
SHORT_ONLY = {"middle": lambda ds: sorted(ds)[len(ds) // 2], "median": statistics.median}
