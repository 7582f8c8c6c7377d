"""Looking for a counterexample: at the edge values first, and then with Hypothesis."""

import contextlib
import itertools
import math
import numbers
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from algebra.laws.domains import Domain, constants_in
from algebra.laws.verdict import Counterexample, Judge

_GRID = 600  # cases made of the simplest edge values, in every combination
_MODEST = 1000
_MIXED = 200  # and of any edge values, at random


def try_edges(judge: Judge, seed: int) -> Counterexample | None:
    constants = constants_in(judge.algebra, judge.law.subterms)
    edges = [judge.over[variable].edges(constants) for variable in judge.variables]
    # A branch may wait for several constants at once.
    marked = [judge.over[v].marked(constants) + values[:2] for v, values in zip(judge.variables, edges, strict=True)]
    cases = itertools.chain(_combinations(edges, random.Random(seed)), _some(marked, random.Random(seed)))
    for case in cases if all(edges) else ():
        if found := judge(case):
            return _shrunk(judge, found, edges)
    return None


def try_case(judge: Judge, case: Sequence[Any] | None) -> Counterexample | None:
    """A case that a failed proof suggests, which may lie outside the domains."""
    over = [judge.over[variable] for variable in judge.variables]
    if case is None or not all(value in domain for value, domain in zip(case, over, strict=True)):
        return None
    return (found := judge(case)) and _shrunk(judge, found, [domain.edges() for domain in over])


def try_hypothesis(judge: Judge, examples: int, seed: int) -> Counterexample | None:
    from hypothesis import strategies as st

    over = [judge.over[variable] for variable in judge.variables]
    drawn = st.tuples(*(domain.strategy() for domain in over))
    if judge.law.premises:  # premises mostly ask for values that are related, and equal values often are
        peers = [[n, *(m for m in range(n) if over[m] is domain)] for n, domain in enumerate(over)]
        copied = st.tuples(drawn, st.tuples(*map(st.sampled_from, peers)))
        drawn = drawn | copied.map(lambda pair: tuple(pair[0][n] for n in pair[1]))
    found: list[Counterexample] = []

    def breaks(case: Sequence[Any]) -> bool:
        if counterexample := judge(case):
            found[:] = [counterexample]  # the last one is the smallest
        return counterexample is not None

    _search(drawn, breaks, examples, seed)
    return found[0] if found else None


def draw(domain: Domain, seed: int) -> list[Any]:
    """A few dozen values of a domain, mostly of modest size."""
    values = [v for v in domain.edges() if not domain.kind or abs(v) <= _MODEST or v in (domain.low, domain.high)]
    if len(values) < 8:
        _search(domain.strategy(), values.append, 40, seed)
    return values


def _search(strategy: Any, wanted: Callable[[Any], Any], examples: int, seed: int) -> None:
    """Call `wanted` on what the strategy gives, and once it is true, on ever simpler values."""
    import hypothesis
    from hypothesis.errors import Flaky, NoSuchExample, Unsatisfiable

    settings = hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    with contextlib.suppress(NoSuchExample, Unsatisfiable, Flaky):  # an impure operator has still broken a law once
        hypothesis.find(strategy, wanted, settings=settings, random=random.Random(seed))


def _combinations(edges: Sequence[Sequence[Any]], rng: random.Random) -> Iterator[Sequence[Any]]:
    width = int(_GRID ** (1 / len(edges))) if edges else 1
    yield from itertools.product(*(values[:width] for values in edges))
    for position, values in enumerate(edges):
        for number, value in enumerate(values[width:], width):
            for others in (0, 1, number):
                yield [value if n == position else pool[others % len(pool)] for n, pool in enumerate(edges)]
    for first, second in itertools.islice(itertools.combinations(range(len(edges)), 2), 6):
        for value in edges[first][width:]:  # values that cancel, beside a small one
            opposite = [other for other in edges[second] if isinstance(other, numbers.Real) and -other == value]
            for other in opposite[:1] if isinstance(value, numbers.Real) else ():
                yield [{first: value, second: other}.get(n, pool[1 % len(pool)]) for n, pool in enumerate(edges)]
    for _ in range(_MIXED if edges else 0):
        yield [rng.choice(values) for values in edges]


def _some(pools: Sequence[Sequence[Any]], rng: random.Random) -> Iterable[Sequence[Any]]:
    """Every combination, or some at random if they are many."""
    if math.prod(map(len, pools)) <= _GRID:
        return itertools.product(*pools)
    return ([rng.choice(pool) for pool in pools] for _ in range(_GRID))


def _shrunk(judge: Judge, found: Counterexample, edges: Sequence[Sequence[Any]]) -> Counterexample:
    """Move each value to the simplest edge that still breaks the law, and each integer towards the first edge."""
    case = list(found.values())

    def accepts(position: int, value: Any) -> bool:
        nonlocal found
        smaller = judge([*case[:position], value, *case[position + 1 :]])
        if smaller:
            found, case[position] = smaller, value
        return bool(smaller)

    for position, values in enumerate(edges):
        next((value for value in values if accepts(position, value)), None)
        if judge.over[judge.variables[position]].kind is int:
            passing = values[0]
            while abs(case[position] - passing) > 1:
                middle = (case[position] + passing) // 2
                passing = passing if accepts(position, middle) else middle
    return found
