"""Grounding search beside LTNtorch, and on scenes too large to enumerate. One thread.

It goes through `scenes.ground`, so reading the text and checking the tables are timed too.
"""

import functools
import itertools
import time

import ltn
import numpy as np
import torch

from algebra import Algebra, Examples, Sort, Task, Var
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


def with_ltn(k, tables):
    """Its p-mean `exists` over all tuples, with a mask for distinctness. Tables enter as ready-made truth values."""
    conjunction = ltn.Connective(ltn.fuzzy_ops.AndMin())
    exists = ltn.Quantifier(ltn.fuzzy_ops.AggregPMean(p=8), quantifier="e")
    xs = [ltn.Variable(f"x{i}", torch.arange(10)) for i in range(k)]
    distinct = [ltn.LTNObject(1 - torch.eye(10), [f"x{i}", f"x{j}"]) for i, j in itertools.combinations(range(k), 2)]
    mask = functools.reduce(conjunction, distinct)

    def value():
        parts = []
        for name, table in tables.items():
            i = int(name[1:])
            parts.append(ltn.LTNObject(table, ["scene", *([f"x{i - 1}"] if name[0] == "r" else []), f"x{i}"]))
        return exists(xs, functools.reduce(conjunction, [*parts, mask])).value

    return value


def beside_ltn():
    print("| variables | ours ms | LTNtorch ms | ratio | target |\n|---|---|---|---|---|")
    for k, factor in {2: 3, 3: 3, 4: 20, 5: 100}.items():
        formula, tables = problem(k, 10, 64)
        values = [lambda: ground(formula, tables)[0], with_ltn(k, tables)]  # noqa: B023
        inputs = list(tables.values())
        own, theirs = milliseconds([lambda v=v, inputs=inputs: torch.autograd.grad(v().sum(), inputs) for v in values])
        print(f"| {k} | {own:.3g} | {theirs:.3g} | {theirs / own:.1f} | {factor}: {verdict(theirs >= factor * own)} |")


def large_scenes():
    print("\n| 8 variables, 100 objects | logic | median ms | slowest of 20 | target |\n|---|---|---|---|---|")
    for relations, logic in itertools.product((False, True), LOGICS):
        times = []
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


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    beside_ltn()
    large_scenes()
    many_examples()
