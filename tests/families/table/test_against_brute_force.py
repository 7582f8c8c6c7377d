"""Random tasks over a few small tables, solved again by trying every table with the reference evaluator."""

import itertools
import math
import operator
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import (
    Algebra,
    Const,
    Example,
    Examples,
    OperatorError,
    Sort,
    Table,
    Task,
    Unsatisfiable,
    Var,
    equal,
    exists,
    forall,
    laws,
    reference,
)
from algebra.families.table import circuit

N = Sort("N")
COMBINES = ["sum", "sum", "mean", "mean", "and", "or", "product", operator.add, lambda v: sorted(v)[len(v) // 2]]


class World:
    """An algebra with at most 243 ways to fill its holes, and random terms over it."""

    def __init__(self, rng):
        self.rng, self.algebra, size = rng, Algebra(), rng.choice([2, 3])
        self.sort = G = Sort("G", range(size), within=N)
        self.variables = [Var(name, G) for name in "xyz"]
        shared, self.holes, self.tables = Table(), [], {}
        for name, arity in zip(
            "fg", rng.choice([[2, 1], [3], [2, 0]] if size == 2 else [[1, 0], [1, 1], [2]]), strict=False
        ):
            cells = list(itertools.product(range(size), repeat=arity))
            fixed = {
                cell: rng.randrange(size) for cell in rng.sample(cells, max(len(cells) - 5, arity == 1 and size - 2))
            }
            self.holes.append(self.algebra.hole(name, [G] * arity, G, Table(fixed) if fixed else shared))
            ways = itertools.product(*([fixed[cell]] if cell in fixed else range(size) for cell in cells))
            self.tables[name] = [dict(zip(cells, way, strict=True)) for way in ways]
        define = self.algebra.define
        self.inner = [
            define("plus", [G, G], G, lambda a, b: (a + b) % size),
            define("pick", [G, G, G], G, lambda a, b, c: b if a else c),
            define("half", [G], G, lambda a: a // 2),
        ]
        self.outer = [
            define("gap", [N, N], N, lambda a, b: abs(a - b)),
            define("mix", [N, N], N, lambda a, b: 0.25 * a - 0.5 * b + 1),
            define("ratio", [N, N], N, lambda a, b: 2 // (2 - a * b) if size > 2 else a // (1 + b)),
            define("wall", [N, N], N, lambda a, b: math.inf if a > b else 1.0 + a),
        ]

    def element(self, depth):
        if depth == 0 or self.rng.random() < 0.25:
            return self.rng.choice([*self.variables, Const(1, self.sort)])
        head = self.rng.choice(self.holes * 4 + self.inner)
        return head(*(self.element(depth - 1) for _ in head.arguments))

    def formula(self):
        atom, kind = equal(self.element(2), self.element(self.rng.randrange(3))), self.rng.randrange(8)
        if kind < 2:
            return (exists, forall)[kind](self.rng.choice(self.variables), atom)
        return ~atom | equal(self.element(2), self.element(0)) if kind == 2 else atom

    def examples(self):
        rng, G, found = self.rng, self.sort, []
        outer = rng.choice([None, None, None, *self.outer])
        many = rng.random() < 0.15 and math.prod(map(len, self.tables.values())) <= 81
        for _ in range(rng.randint(1, 4)):
            term = outer(self.element(2 - many), self.element(1 - many)) if outer else self.formula()
            pinned, rows = rng.sample(self.variables, rng.choice([1, 2, 3, 3, 3])), 33 if many else rng.randint(1, 3)
            pin = {variable: rng.choices(G.carrier, k=rows) for variable in pinned}
            searched = len(set(term.variables) - set(pinned))
            count = rng.randint(searched, 2)
            columns = Examples(term, pin, {G: [rng.choices(G.carrier, k=count) for _ in range(rows)]})
            found += [columns] if many else [Example(e.term, e.objects, e.pin) for e in columns]
            if many and rng.random() < 0.6:
                break
        return found

    def law(self):
        premises = [equal(self.element(2), self.element(1))] * (self.rng.random() < 0.4)
        kind = self.rng.choice([laws.equation, laws.inequality, laws.inequality])
        return kind(self.element(2), self.element(2), given=premises)

    def obeys(self, instance, law):
        for values in itertools.product(self.sort.carrier, repeat=len(law.variables)):
            *premises, lhs, rhs = (
                reference.evaluate(instance, term, dict(zip(law.variables, values, strict=True))) for term in law.terms
            )
            if all(premises) and not (lhs == rhs if law.relation == "=" else lhs <= rhs):
                return False
        return True

    def totals(self, task, examples, known):
        found, examples = {}, [e for part in examples for e in ([part] if isinstance(part, Example) else part)]
        for tables in itertools.product(*self.tables.values()):
            functions = [lambda *args, table=table: table[args] for table in tables]
            instance = self.algebra.fill(dict(zip(self.tables, functions, strict=True)))
            if all(self.obeys(instance, law) for law in known):
                try:
                    total = reference.total(task, examples, instance)
                except OperatorError:
                    continue
                found[tuple(value for table in tables for value in table.values())] = total
        return found

    def key(self, instance):
        return tuple(value for name in self.tables for value in instance[name].table.values())


def agrees_with_brute_force(seed):
    rng = random.Random(seed)
    world = World(rng)
    opt, goal, grounding = rng.choice(["min", "max"]), rng.choice(["min", "max"]), rng.choice(["injective", "any"])
    task = Task(world.algebra, opt, rng.choice(COMBINES), goal, grounding)
    examples, known = world.examples(), [world.law() for _ in range(rng.choice([0, 0, 1, 2]))]
    totals = world.totals(task, examples, known)
    if not totals:
        with pytest.raises((Unsatisfiable, OperatorError)):
            task.fit(examples, laws=known)
        return
    best = (min if goal == "min" else max)(totals.values())
    optima = {key for key, total in totals.items() if math.isclose(total, best, rel_tol=1e-12)}
    for ties in (True, False):
        result = task.fit(examples, laws=known, ties=ties, seed=seed)
        assert result.optimal
        assert result.value == pytest.approx(best)
        assert world.key(result.algebra) in optima
        assert result.notes["open_complete"]
        marked = np.concatenate([result.algebra[name].open.ravel() for name in world.tables])
        assert marked.tolist() == (np.ptp(list(optima), axis=0) > 0).tolist()
        if ties:
            assert result.notes["ties_complete"]
            assert sorted(map(world.key, result.ties)) == sorted(optima)


@given(st.integers(0, 10**9))
def test_optima_ties_and_open_entries_are_those_of_brute_force(seed):
    agrees_with_brute_force(seed)


@settings(max_examples=6)
@given(st.integers(0, 10**9))
def test_so_they_are_when_the_circuit_is_too_large(seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(circuit, "MAX_NODES", 1)
        agrees_with_brute_force(seed)
