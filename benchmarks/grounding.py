"""Grounding search beside dense torch and LTNtorch, on scenes too large to enumerate, and on many terms. One thread.

    python -m benchmarks.grounding [peers] [large] [examples] [terms]

All peers compute the same hard maximum over distinct objects, with its gradient, from the same tables; the values are
compared. Ours goes through `scenes.ground`, so reading the text and checking the tables are timed too.
"""

import functools
import itertools
import math
import random
import sys
import time

import numpy as np
import torch

from algebra import Algebra, Example, Examples, Sort, Task, Var
from benchmarks.timing import milliseconds, verdict
from instantiations.scenes import ground

LOGICS = ("godel", "product", "lukasiewicz")


def problem(k, n, scenes, relations=True):
    """The text p0[x0] & r1[x0, x1] & p1[x1] & ..., with a table of random truth values for each predicate."""
    parts, tables = [], {}
    for i in range(k):
        if i and relations:
            parts.append(f"r{i}[x{i - 1}, x{i}]")
            tables[f"r{i}"] = torch.rand(scenes, n, n, requires_grad=True)
        parts.append(f"p{i}[x{i}]")
        tables[f"p{i}"] = torch.rand(scenes, n, requires_grad=True)
    return " & ".join(parts), tables


def with_torch(k, n, tables):
    """The tables broadcast over all tuples, with a ready-made mask for distinctness.

    The search runs without gradients, which then pass through the winning tuple alone. That is several times as fast as
    differentiating the dense maximum.
    """
    grid = torch.meshgrid(*[torch.arange(n)] * k, indexing="ij")
    distinct = functools.reduce(torch.logical_and, [a != b for a, b in itertools.combinations(grid, 2)]).float()
    parts = [(table, range(int(name[1:]) - table.ndim + 2, int(name[1:]) + 1)) for name, table in tables.items()]

    def value():
        with torch.no_grad():
            first, *rest = (table.reshape(-1, *[n if a in axes else 1 for a in range(k)]) for table, axes in parts)
            links = map(torch.minimum, rest[::2], rest[1::2])  # each relation with its predicate, while both are small
            best = functools.reduce(torch.minimum, links, first).mul_(distinct).flatten(1).max(dim=1).indices
        scenes, objects = torch.arange(len(best)), torch.unravel_index(best, (n,) * k)
        return torch.stack([table[scenes, *(objects[a] for a in axes)] for table, axes in parts]).amin(0)

    return value


def with_ltn(k, n, tables):
    """Its `exists` with a hard maximum, and a mask for distinctness. Tables enter as ready-made truth values."""
    import ltn

    class Maximum(ltn.fuzzy_ops.AggregationOperator):
        def __call__(self, xs, dim=None, keepdim=False, mask=None):
            return torch.amax(xs, dim=dim, keepdim=keepdim)

    conjunction, exists = ltn.Connective(ltn.fuzzy_ops.AndMin()), ltn.Quantifier(Maximum(), quantifier="e")
    xs = [ltn.Variable(f"x{i}", torch.arange(n)) for i in range(k)]
    distinct = [ltn.LTNObject(1 - torch.eye(n), [f"x{i}", f"x{j}"]) for i, j in itertools.combinations(range(k), 2)]
    mask = functools.reduce(conjunction, distinct)

    def value():
        parts = []
        for name, table in tables.items():
            i = int(name[1:])
            parts.append(ltn.LTNObject(table, ["scene", *([f"x{i - 1}"] if name[0] == "r" else []), f"x{i}"]))
        return exists(xs, functools.reduce(conjunction, [*parts, mask])).value

    return value


def with_ours(formula, tables):
    return lambda: ground(formula, tables)[0]


def with_gradient(value, tables):
    return lambda: torch.autograd.grad(value().sum(), list(tables.values()))


def beside_peers():
    print("| variables, 64 scenes of 10 objects | ours ms | dense torch ms | LTNtorch ms | best peer / ours |")
    print("|---|---|---|---|---|")
    for k in (2, 3, 4, 5):
        formula, tables = problem(k, 10, 64)
        values = [with_ours(formula, tables), with_torch(k, 10, tables), with_ltn(k, 10, tables)]
        assert all(torch.equal(value(), values[0]()) for value in values[1:])
        ours, dense, ltn = milliseconds([with_gradient(value, tables) for value in values])
        print(f"| {k} | {ours:.3g} | {dense:.3g} | {ltn:.3g} | {min(dense, ltn) / ours:.1f} |")


def large_scenes():
    print("\n| 8 variables, 100 objects | logic | median ms | slowest of 20 | target |\n|---|---|---|---|---|")
    for relations, logic in itertools.product((False, True), LOGICS):
        times = []
        ground(*problem(8, 100, 1, relations), logic=logic)  # loads the kernel
        for _ in range(20):
            formula, tables = problem(8, 100, 1, relations)
            began = time.perf_counter()
            ground(formula, tables, logic=logic)
            times.append(1000 * (time.perf_counter() - began))
        kind, limit = ("chain of relations", 1000) if relations else ("one-variable parts", 10)
        print(f"| {kind} | {logic} | {np.median(times):.3g} | {max(times):.3g} | {verdict(max(times) <= limit)} |")


def many_examples():
    algebra, rng, N = Algebra(), np.random.default_rng(0), Sort("N")
    algebra.define("gap", [N, N], N, lambda a, b: abs(a - b))
    algebra.define("f", [N, N], N, lambda a, b: a * b if a > b else a + b)
    x, y, s = (Var(name, N) for name in "xys")
    term, numbers = algebra.parse("gap[f[x, y], s]"), rng.random((1_000_000, 6))
    cases = {
        "all pinned": Examples(term, {x: numbers[:, 0], y: numbers[:, 1], s: numbers[:, 2]}),
        "two variables among five objects": Examples(term, {s: numbers[:, 5]}, {N: numbers[:, :5]}),
    }
    print("\n| `Task.value` on a million examples | s |\n|---|---|")
    for title, examples in cases.items():
        began = time.perf_counter()
        Task(algebra, opt="min").value(examples)
        print(f"| {title} | {time.perf_counter() - began:.2f} |")


def many_terms(count=2000):
    """Each example has a random term of its own, with ten operators."""
    algebra, draw, N = Algebra(), random.Random(0), Sort("N")
    functions = {
        "add": lambda a, b: a + b,
        "mul": lambda a, b: a * b,
        "gap": lambda a, b: abs(a - b),
        "hyp": math.hypot,
    }
    symbols = [algebra.define(name, [N, N], N, function) for name, function in functions.items()]

    def term(leaves):
        if len(leaves) == 1:
            return leaves[0]
        cut = draw.randrange(1, len(leaves))
        return draw.choice(symbols)(term(leaves[:cut]), term(leaves[cut:]))

    print("\n| `Task.value` on 2,000 different terms | ms for each example |\n|---|---|")
    for k, n in ((3, 0), (2, 5), (3, 5), (3, 10), (4, 8)):
        variables, examples = [Var(f"x{i}", N) for i in range(k)], []
        for _ in range(count):
            leaves = draw.sample(variables + draw.choices(variables, k=11 - k), 11)
            pin = {} if n else {variable: draw.random() for variable in variables}
            examples.append(Example(term(leaves), {N: [draw.random() for _ in range(n)]} if n else {}, pin))
        began = time.process_time()
        Task(algebra).value(examples)
        title = f"{k} variables among {n} objects" if n else "all pinned"
        print(f"| {title} | {1000 * (time.process_time() - began) / count:.2f} |")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    parts = {"peers": beside_peers, "large": large_scenes, "examples": many_examples, "terms": many_terms}
    for name in sys.argv[1:] or parts:
        parts[name]()
