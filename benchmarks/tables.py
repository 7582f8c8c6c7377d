"""How fast tables are learned, and how many examples the group laws save.

python -m benchmarks.tables [speed] [laws]
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sympy.combinatorics import Permutation, PermutationGroup
from sympy.combinatorics.named_groups import AbelianGroup, DihedralGroup, SymmetricGroup

from algebra import Algebra, Example, Examples, Result, Sort, Symbol, Table, Task, Term, Var, equal, laws

Shape = Callable[..., Any]  # of the product and four elements
SHAPES: dict[str, Shape] = {
    "ab": lambda mul, a, b, c, d: mul(a, b),
    "(ab)c": lambda mul, a, b, c, d: mul(mul(a, b), c),
    "(ab)(cd)": lambda mul, a, b, c, d: mul(mul(a, b), mul(c, d)),
}
# One nested shape alone leaves several tables: a * b * z, for a central z of order 2, gives the same (ab)c.
KINDS = {"flat": ["ab"], "nested": ["(ab)c", "(ab)(cd)"]}
QUATERNIONS = PermutationGroup(Permutation(0, 1, 2, 3)(4, 5, 6, 7), Permutation(0, 4, 2, 6)(1, 7, 3, 5))
ORDER_8 = {
    "C8": AbelianGroup(8),
    "C4 x C2": AbelianGroup(4, 2),
    "C2 x C2 x C2": AbelianGroup(2, 2, 2),
    "D4": DihedralGroup(4),
    "Q8": QUATERNIONS,
}
SEEDS = range(5)


class Hidden:
    """A group whose elements have been numbered at random, and a task with a hole for its product."""

    def __init__(self, group: PermutationGroup, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        elements = sorted(group.elements, key=lambda element: element.array_form)
        number = dict(zip(elements, self.rng.permutation(len(elements)).tolist(), strict=True))
        self.table = np.empty((len(elements), len(elements)), int)
        for a, b in itertools.product(elements, repeat=2):
            self.table[number[a], number[b]] = number[a * b]
        self.sort, algebra = Sort("G", range(len(elements))), Algebra()
        self.mul: Symbol = algebra.hole("mul", [self.sort, self.sort], self.sort, Table())
        self.task = Task(algebra)

    def equations(self, kind: str, count: int, noise: float = 0.0) -> list[Examples]:
        return [self._equations(shape, count // len(KINDS[kind]), noise) for shape in KINDS[kind]]

    def _equations(self, shape: str, count: int, noise: float) -> Examples:
        """`shape = e`. The share `noise` of them has a random e."""
        *variables, e = (Var(name, self.sort) for name in "abcde")
        *columns, wrong = self.rng.integers(len(self.table), size=(5, count))
        results = np.where(
            self.rng.random(count) < noise, wrong, SHAPES[shape](lambda a, b: self.table[a, b], *columns)
        )
        pin = {**dict(zip(variables, columns, strict=True)), e: results}
        return Examples(equal(SHAPES[shape](self.mul, *variables), e), pin)

    def written_out(self, count: int) -> list[Example]:
        """Equations that each have a term of their own: a product of 3 or 4 elements is one of 1 or 2."""

        def product(length: int) -> tuple[Term | int, int]:
            if length == 1:
                return (element := int(self.rng.integers(len(self.table)))), element
            split = int(self.rng.integers(1, length))
            (left, a), (right, b) = product(split), product(length - split)
            return self.mul(left, right), self.table[a, b]

        found: list[Example] = []
        while len(found) < count:
            (left, a), (right, b) = product(int(self.rng.integers(3, 5))), product(1 + len(found) % 2)
            found += [Example(equal(left, right))] * int(a == b)
        return found

    def found_in(self, result: Result) -> bool:
        return np.array_equal(result.algebra["mul"].positions, self.table)  # type: ignore[attr-defined]


def speed() -> None:
    d4, d8, s4 = DihedralGroup(4), DihedralGroup(8), SymmetricGroup(4)
    warm = Hidden(d4, 99)
    warm.task.fit(warm.equations("nested", 500), laws=laws.group(warm.mul))
    print("order  equation   examples  noise  laws  median s  worst s  recovered  proved")
    for group, shape, count, noise, known in [
        (d4, "nested", 400, 0, False),
        (d4, "own terms", 1000, 0, False),
        (d8, "nested", 2000, 0, False),
        (s4, "nested", 5000, 0, False),
        (s4, "own terms", 10_000, 0, False),
        (s4, "nested", 1500, 0, True),
        (d4, "nested", 800, 0.1, False),
        (d4, "nested", 800, 0.1, True),
        (s4, "flat", 1_000_000, 0.3, False),
        (s4, "nested", 1_000_000, 0, False),
    ]:
        seconds, recovered, proved = [], 0, 0
        for seed in range(3):
            hidden = Hidden(group, seed)
            examples = hidden.written_out(count) if shape == "own terms" else hidden.equations(shape, count, noise)
            start = time.perf_counter()
            result = hidden.task.fit(examples, laws=laws.group(hidden.mul) if known else (), seconds=2 if noise else 10)
            seconds.append(time.perf_counter() - start)
            recovered, proved = recovered + hidden.found_in(result), proved + result.optimal
        print(
            f"{len(hidden.table):5}  {shape:9} {count:9,}  {noise:5.0%}  {'yes' if known else 'no':4}  "
            f"{statistics.median(seconds):8.2f}  {max(seconds):7.2f}  {recovered:7}/3  {proved:4}/3",
            flush=True,
        )


def examples_needed(hidden: Hidden, examples: list[Examples], known: bool) -> int:
    """The fewest of the first examples from which the hidden table comes back, proved to be the only one that fits."""

    def enough(count: int) -> bool:
        first = [own.select(slice(len(range(turn, count, len(examples))))) for turn, own in enumerate(examples)]
        result = hidden.task.fit(first, laws=laws.group(hidden.mul) if known else ())
        return hidden.found_in(result) and result.notes["open_complete"] and not result.notes["open"]["mul"]

    low, high = 0, 16
    while not enough(high):
        low, high = high, 2 * high
        assert low < sum(map(len, examples)), "even all the examples are too few"
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def savings() -> None:
    print("equation  group         without laws  with laws  worst ratio   (examples needed: median over seeds)")
    for shape, (name, group) in itertools.product(KINDS, ORDER_8.items()):
        needed = []
        for seed in SEEDS:
            hidden = Hidden(group, seed)
            examples = hidden.equations(shape, 2048)
            needed.append([examples_needed(hidden, examples, known) for known in (False, True)])
        without, with_laws = np.transpose(needed)
        print(
            f"{shape:8}  {name:12}  {np.median(without):12.0f}  {np.median(with_laws):9.0f}  "
            f"{(with_laws / without).max():11.2f}",
            flush=True,
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "laws"]:
        {"speed": speed, "laws": savings}[part]()
