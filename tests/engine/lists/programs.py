"""Random programs over a list of small numbers, with branches, loops, early exits and shared mutable objects."""

import collections
import heapq
import itertools
import random

NUMBERS = [
    "{n} + {n}", "{n} - {n}", "{n} * {n}", "({n} + {n}) % 3", "6 // {n}", "max({n}, {n})", "({n} if {b} else {n})",
    "len({l})", "sum({l})", "max({l}, default=0)", "min({l})", "{l}[{n}]", "{l}[0]", "{l}[-1]", "{l}.count({n})",
    "sum(x * {n} for x in {l} if x != {n})", "len(set({l}))", "len(seen)", "sorted({l})[0]", "{l}.index({n})",
    "({b} or {n})", "({n} and {n})", "int({b})", "next(iter({l}), 7)", "table.get({n}, 0)", "twice({n})", "{n} / 2",
    "tally[{n}]", "len(tally)", "sum(tally[k] for k in {l})", "Counter({l})[1]",
    "max(Counter({l}).values(), default=0)",
    "sum(len(list(g)) * k for k, g in groupby({l}))", "len(list(groupby({l}, lambda x: x > {n})))", "len(text)",
]  # fmt: skip
TESTS = [
    "{n} < {n}", "{n} == {n}", "{n} in {l}", "{n} in seen", "not {b}", "({b} and {b})", "({b} or {b})", "bool({l})",
    "any(x > {n} for x in {l})", "all({l})", "{l} == {l}", "0 < {n} <= {n}", "({b}) is True", "{l} == sorted({l})",
    "{l} == [1, 3]", "tuple({l}) != ({n},)", "text == '13'", "{n} in tally",
]  # fmt: skip
LISTS = [
    "{l}[1:]", "{l}[::-1]", "({l} + {l})", "[{n}, {n}]", "[x + {n} for x in {l}]", "[x for x in {l} if x > {n}]",
    "sorted({l})", "list(reversed({l}))", "({l} if {b} else {l})", "[x * y for x, y in zip({l}, {l})]",
    "[i + x for i, x in enumerate({l})]", "list(lazy)", "list(seen)", "max({l}, {l})",
    "[k for k, _ in groupby({l})]", "[sum(g) for _, g in list(groupby({l}))]", "list(tally)",
    "heapq.nlargest({n}, {l})", "heapq.nsmallest(2, {l})",
    "[k * n for k, n in Counter({l}).items()]", "list(takewhile(bool, {l}))", "list(dropwhile(bool, {l}))",
]  # fmt: skip
SIMPLE = [
    "a = {n}", "b = {n}", "a += {n}", "c = {n}", "a, b = b, a", "us = {l}", "vs = us", "us = ds", "us.append({n})",
    "vs.append({n})", "us += [{n}]", "seen.add({n})", "table[{n}] = {n}", "us[0] = {n}", "ds[-1] = {n}",
    "a = us.pop()", "us.sort()", "lazy = (x + a for x in {l})", "bump()", "a = c",
    "tally[{n}] += 1", "tally[{n}] = {n}", "text += str({n})", "us.clear()", "heapq.heapify(ds)",
    "a = heapq.heappop(us)",
    "heapq.heappush(us, {n})", "a = heapq.heappushpop(ds, {n})", "b = heapq.heapreplace(us, {n})",
]  # fmt: skip
LEAVES = {
    "n": ["a", "b", "ds[0]", "ds[1]", "ds[2]", "0", "1", "2"],
    "b": ["a", "ds[1]", "b > 0"],
    "l": ["ds", "ds", "us", "vs"],
}
OPENING = """def f(ds):
    a, b, us, vs, seen, table = 0, 1, [1], [], set(), {}
    lazy, tally, text = iter(ds), defaultdict(int), ""
    def bump():
        nonlocal b
        b += 1
"""


def twice(number):
    return 2 * number


def random_program(seed):
    """The text of a function `f(ds)`, and the function."""
    rng = random.Random(seed)

    def filled(form, depth):
        while "{" in form:
            start = form.index("{")
            kind = form[start + 1]
            forms = {"n": NUMBERS, "b": TESTS, "l": LISTS}[kind] if rng.random() < 0.3 * depth else LEAVES[kind]
            form = f"{form[:start]}({filled(rng.choice(forms), depth - 1)}){form[start + 3 :]}"
        return form

    def block(depth, in_loop):
        lines = []
        for _ in range(rng.randint(1, 3)):
            kind = rng.random() if depth else 1
            if kind < 0.25:
                lines += [filled("if {b}:", 2), *indented(block(depth - 1, in_loop))]
                if rng.random() < 0.5:
                    lines.append("    " + rng.choice([filled("return {n}", 1), *["break", "continue"] * in_loop]))
                if rng.random() < 0.5:
                    lines += ["else:", *indented(block(depth - 1, in_loop))]
            elif kind < 0.45:
                heads = ["for a in tuple({l}):", "for b, a in enumerate({l}[:]):", "for a, _ in zip({l}, range(4)):"]
                lines += [filled(rng.choice(heads), 1), *indented(block(depth - 1, True))]
            elif kind < 0.5:
                lines += [f"k{depth} = 0", filled(f"while k{depth} < 3 and {{b}}:", 1), f"    k{depth} += 1"]
                lines += indented(block(depth - 1, True))
            else:
                lines.append(filled(rng.choice(SIMPLE), 2))
        return lines

    ending = filled(rng.choice(["return {n}", "return a, b, {l}", "return {b}, us, vs"]), 2)
    text = OPENING + "\n".join(indented([*block(2, False), ending]))
    namespace = {"twice": twice, "heapq": heapq, **vars(collections), **vars(itertools)}
    exec(compile(text, "<program>", "exec"), namespace)
    return text, namespace["f"]


def indented(lines):
    return ["    " + line for line in lines]
