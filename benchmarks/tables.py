"""How fast tables are learned, and how many examples the group laws save.

    python -m benchmarks.tables [speed] [race] [laws] [--seconds 10] [--seeds 3] [--workers 1] [--rows 0 1 ...]

`race` runs CP-SAT (`pip install ortools`) on the same examples. Both are timed from the examples to the table.
"""

import argparse
import itertools
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sympy.combinatorics import Permutation, PermutationGroup
from sympy.combinatorics.named_groups import AbelianGroup, DihedralGroup, SymmetricGroup

from algebra import Algebra, Apply, Example, Examples, Result, Sort, Symbol, Table, Task, Term, Var, equal, laws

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
RACES = [  # the order of a dihedral group, the kind of equation, the examples, their noise, and whether laws are known
    (8, "nested", 400, 0, False),
    (16, "nested", 2000, 0, False),
    (8, "nested", 30, 0, True),
    (16, "nested", 120, 0, True),
    (16, "flat", 5000, 0.2, False),
    (8, "flat", 100, 0.1, True),
    (4, "nested", 100, 0.1, False),
    (6, "nested", 300, 0.05, False),
    (8, "nested", 800, 0.1, False),
    (8, "nested", 200, 0.1, True),
    (16, "nested", 2000, 0.05, False),
    (16, "nested", 1000, 0.05, False),
]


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
        """Equations that all have different terms: a product of 3 or 4 elements is one of 1 or 2."""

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
        (d4, "all unlike", 1000, 0, False),
        (d8, "nested", 2000, 0, False),
        (s4, "nested", 5000, 0, False),
        (s4, "all unlike", 10_000, 0, False),
        (s4, "nested", 1500, 0, True),
        (d4, "nested", 800, 0.1, False),
        (d4, "nested", 800, 0.1, True),
        (s4, "flat", 1_000_000, 0.3, False),
        (s4, "nested", 1_000_000, 0, False),
    ]:
        seconds, recovered, proved = [], 0, 0
        for seed in range(3):
            hidden = Hidden(group, seed)
            examples = hidden.written_out(count) if shape == "all unlike" else hidden.equations(shape, count, noise)
            start = time.perf_counter()
            result = hidden.task.fit(examples, laws=laws.group(hidden.mul) if known else (), seconds=2 if noise else 10)
            seconds.append(time.perf_counter() - start)
            recovered, proved = recovered + hidden.found_in(result), proved + result.optimal
        print(
            f"{len(hidden.table):5}  {shape:10} {count:9,}  {noise:5.0%}  {'yes' if known else 'no':4}  "
            f"{statistics.median(seconds):8.2f}  {max(seconds):7.2f}  {recovered:7}/3  {proved:4}/3",
            flush=True,
        )


def examples_needed(hidden: Hidden, examples: list[Examples], known: bool) -> int:
    """The fewest of the first examples from which the hidden table comes back, proved to be the only one that fits."""

    def enough(count: int) -> bool:
        first = [part.select(slice(len(range(n, count, len(examples))))) for n, part in enumerate(examples)]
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


def by_cp_sat(hidden: Hidden, examples: list[Examples], known: bool, noisy: bool, seconds: float, workers: int) -> Any:
    """The table, and whether it is proved optimal. Each product is an element constraint, and equal ones are shared.

    CP-SAT is told whether the examples are clean, so that it can take them as hard constraints. We are not told.
    """
    from ortools.sat.python import cp_model

    model, order = cp_model.CpModel(), len(hidden.table)
    cells = [model.new_int_var(0, order - 1, "") for _ in range(order * order)]
    products: dict[Any, Any] = {}

    def times(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int):
            return cells[a * order + b]
        key = tuple(side if isinstance(side, int) else ("variable", side.index) for side in (a, b))
        if key not in products:
            products[key] = model.new_int_var(0, order - 1, "")
            if isinstance(a, int) or isinstance(b, int):
                line = cells[a * order : (a + 1) * order] if isinstance(a, int) else cells[b::order]
                model.add_element(b if isinstance(a, int) else a, line, products[key])
            else:
                model.add((index := model.new_int_var(0, order * order - 1, "")) == a * order + b)
                model.add_element(index, cells, products[key])
        return products[key]

    def value(term: Term, pin: Any) -> Any:
        return times(*(value(arg, pin) for arg in term.args)) if isinstance(term, Apply) else int(pin[term])

    met: dict[tuple[int, int], Any] = {}
    score = []
    for example in itertools.chain(*examples):
        left, right = (value(side, example.pin) for side in example.term.args)
        if not noisy:
            model.add(left == right)
            continue
        if (left.index, right) not in met:
            met[left.index, right] = holds = model.new_bool_var("")
            model.add(left == right).only_enforce_if(holds)
            model.add(left != right).only_enforce_if(~holds)
        score.append(met[left.index, right])
    if noisy:
        model.maximize(sum(score))
    if known:  # a group is an associative Latin square
        for a in range(order):
            model.add_all_different(cells[a * order : (a + 1) * order])
            model.add_all_different(cells[a::order])
        for a, b, c in itertools.product(range(order), repeat=3):
            model.add(times(times(a, b), c) == times(a, times(b, c)))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, workers
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, False
    return np.reshape([solver.value(cell) for cell in cells], (order, order)), status == cp_model.OPTIMAL


def race(options: argparse.Namespace) -> None:
    """For each solver: the median time, then how often the hidden table came back and how often with a proof."""
    import ortools.sat.python.cp_model  # noqa: F401  (so that loading it is not timed)

    warm = Hidden(DihedralGroup(4), 99)
    warm.task.fit(warm.equations("nested", 500), laws=laws.group(warm.mul))
    print("row order equation examples noise laws | ours: s recovered proved | CP-SAT: s recovered proved")
    for number in options.rows or range(len(RACES)):
        order, kind, count, noise, known = RACES[number]
        ours, theirs = [], []
        for seed in range(options.seeds):
            hidden = Hidden(DihedralGroup(order // 2), seed)
            examples, start = hidden.equations(kind, count, noise), time.perf_counter()
            result = hidden.task.fit(examples, laws=laws.group(hidden.mul) if known else (), seconds=options.seconds)
            ours.append((time.perf_counter() - start, hidden.found_in(result), result.optimal))
            start = time.perf_counter()
            table, proved = by_cp_sat(hidden, examples, known, noise > 0, options.seconds, options.workers)
            theirs.append((time.perf_counter() - start, np.array_equal(table, hidden.table), proved))
        scores = [
            f"{statistics.median(seconds):7.2f} {sum(recovered):7}/{options.seeds} {sum(proved):4}/{options.seeds}"
            for seconds, recovered, proved in (zip(*runs, strict=True) for runs in (ours, theirs))
        ]
        problem = f"{number:3} {order:5} {kind:8} {count:8,} {noise:5.0%} {'yes' if known else 'no':4}"
        print(problem, *scores, sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["speed", "laws"])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1, help="threads for CP-SAT; we use one")
    parser.add_argument("--rows", type=int, nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        {"speed": speed, "race": lambda: race(options), "laws": savings}[part]()


if __name__ == "__main__":
    main()
