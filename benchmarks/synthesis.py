"""Time the search for an unknown function, and counting and sampling: `python -m benchmarks.synthesis [PART ...]`.

The parts are `pinned`, `unmarked` and `counting`.
"""

import operator
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from algebra import Algebra, Examples, Grammar, Sort, Task, TreeGrammar, Var, equal

TARGET_SECONDS = 5  # for the first function
RULES = """
    E -> add[E, E] | sub[E, E] | mul[E, E] | mod[E, C] | a | b | C
    C -> 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9
"""
COLLAGE = "S -> F[A,A,A,A]; A -> F[A,A,A,A] | F[B,B,B,B]; B -> G[c,S] | c"
# the name, the function, the number of examples, and the share of them with a wrong result
CASES: list[tuple[str, Callable[..., Any], int, float]] = [
    ("(a*a + b) % 7", lambda a, b: (a * a + b) % 7, 300, 0),
    ("(a*b + 3) % 5", lambda a, b: (a * b + 3) % 5, 300, 0),
    ("a*a - b*b", lambda a, b: a * a - b * b, 300, 0),
    ("(a*a + 3*b) % 8", lambda a, b: (a * a + 3 * b) % 8, 300, 0),
    ("a*(b % 4) - 2*b", lambda a, b: a * (b % 4) - 2 * b, 300, 0),
    ("(a - b)*(a + 7) + 5", lambda a, b: (a - b) * (a + 7) + 5, 300, 0),
    ("a*a*b - 3*a + b", lambda a, b: a * a * b - 3 * a + b, 300, 0),
    ("(a*a + b) % 7", lambda a, b: (a * a + b) % 7, 1_000_000, 0),
    ("(a*a + b) % 7", lambda a, b: (a * a + b) % 7, 1000, 0.1),
]
PINNED = [  # Python for functions of 13 nodes, and at the end of 15
    "a*a*b + 3*b*b - a",
    "(a + b)*(a - 2)*b + 7*a",
    "(a*a + 5)*(b*b - 3) + a",
    "a*b*(a - b) - 4*(b + 9)",
    "(a*a + 3*b) % 7 + a*b",
    "(a*a*b + 3*a + b) % 7",
    "a*(b % 4) - b*(a % 3) + 8",
    "((a + 1)*a + b)*(b - 6) - 5",
    "(a*b + 2)*(a + b*b) % 9",
    "(a*a - b)*(a*b + 7) + 3*b",
]
N = Sort("N")
x, y, s = (Var(name, N) for name in "xys")


def arithmetic() -> Algebra:
    algebra = Algebra()
    for name in ("add", "sub", "mul", "mod"):
        algebra.define(name, [N, N], N, getattr(operator, name))
    return algebra


def find(name: str, function: Callable[..., Any], count: int, noise: float) -> float:
    """Each example has five numbers, of which two unmarked ones gave the result."""
    rng, algebra = np.random.default_rng(1), arithmetic()
    numbers = rng.integers(0, 100, (count, 5))
    results = function(*rng.permuted(numbers, axis=1)[:, :2].T)
    results = np.where(rng.random(count) < noise, rng.permutation(results), results)
    f = algebra.hole("f", [N, N], N, Grammar(RULES))
    started = time.perf_counter()
    result = Task(algebra).fit(Examples(equal(f(x, y), s), {s: results}, {N: numbers}))
    seconds, found = time.perf_counter() - started, result.algebra["f"]
    a, b = rng.integers(100, 1000, (2, 200))
    right = any((found(*pair) == function(a, b)).all() for pair in ((a, b), (b, a)))
    verdict = f"{'right' if right else 'WRONG'} on new numbers{', proved' if result.optimal else ''}"
    print(f"{name:20} {count:9,} examples {noise:4.0%} wrong {seconds:6.2f} s  {verdict:29} {found}", flush=True)
    return seconds if right else float("inf")


def deduce(text: str) -> None:
    """Each of 100 examples gives both arguments and the result."""
    import sympy

    function: Any = sympy.lambdify(sympy.symbols("a b"), text)
    rng, algebra = np.random.default_rng(1), arithmetic()
    a, b = rng.integers(0, 100, (2, 100))
    f = algebra.hole("f", [N, N], N, Grammar(RULES))
    started = time.perf_counter()
    result = Task(algebra).fit(Examples(equal(f(x, y), s), {x: a, y: b, s: function(a, b)}), seconds=10)
    seconds, found = time.perf_counter() - started, result.algebra["f"]
    a, b = rng.integers(100, 1000, (2, 200))
    verdict = "right" if np.all(found(a, b) == function(a, b)) else "WRONG"
    print(f"{text:30} {seconds:6.2f} s  {verdict} on new numbers  {found}", flush=True)


def timed(name: str, job: Callable[[], Any]) -> None:
    started = time.perf_counter()
    job()
    print(f"{name:60} {time.perf_counter() - started:6.2f} s", flush=True)


def pinned() -> None:
    for text in PINNED:
        deduce(text)


def unmarked() -> None:
    seconds = [find(*case) for case in CASES]
    if seconds[0] > TARGET_SECONDS:
        raise SystemExit(f"missed: {CASES[0][0]} should be found within {TARGET_SECONDS} s")


def counting() -> None:
    algebra = arithmetic()
    algebra.define("F", [N] * 4, N, max)
    algebra.define("G", [N] * 2, N, max)
    timed("count the terms of size 501", lambda: TreeGrammar.parse(RULES, algebra).count(size=501))
    timed("list the terms up to size 5", lambda: list(TreeGrammar.parse(RULES, algebra).terms(max_size=5)))
    timed("draw 1,000 terms of size 101", lambda: TreeGrammar.parse(RULES, algebra).sample(1000, size=101))
    collage = TreeGrammar.parse(COLLAGE, algebra)
    timed("draw 1,000 collages up to size 500 by weight", lambda: collage.sample(1000, max_size=500, weighted=True))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["pinned", "unmarked", "counting"]:
        {"pinned": pinned, "unmarked": unmarked, "counting": counting}[part]()
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
