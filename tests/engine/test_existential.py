import functools
import itertools
import operator

import numpy as np
import pytest

from algebra import Algebra, Example, Sort, Task, Truth, Var, equal, exists

Thing = Sort("Thing")


def of_distinct_objects(count, logic):
    """A conjunction of predicates along a chain of a relation: with free variables, and under quantifiers."""
    algebra, rng = Algebra(logic=logic), np.random.default_rng(count)
    variables, links = [Var(f"x{n}", Thing) for n in range(count)], rng.uniform(0.7, 1, (12, 12))
    link = algebra.define("link", [Thing, Thing], Truth, lambda a, b: float(links[a, b]))
    atoms = [link(a, b) for a, b in itertools.pairwise(variables)]
    for n, (variable, table) in enumerate(zip(variables, rng.uniform(0.5, 1, (count, 12)), strict=True)):
        atoms.append(algebra.define(f"p{n}", [Thing], Truth, lambda a, table=table: float(table[a]))(variable))
    free = functools.reduce(operator.and_, atoms)
    closed = functools.reduce(operator.and_, [~equal(a, b) for a, b in itertools.combinations(variables, 2)], free)
    for variable in variables:
        closed = exists(variable, closed)
    return Task(algebra), free, closed


@pytest.mark.parametrize("logic", ["godel", "product", "lukasiewicz"])
def test_a_search_gives_what_trying_all_gives(logic):
    task, free, closed = of_distinct_objects(4, logic)
    examples = [Example(term, {Thing: range(n)}) for term in (closed, ~closed, free) for n in (9, 4)]
    examples.append(Example(~closed, {Thing: range(2)}))
    found, dense = task.evaluate(examples), task.evaluate(examples, strategy="dense")
    assert found.values == pytest.approx(dense.values) and found.values[-1] == 1 and found.groundings[0] == {}


def test_a_denial_with_too_many_tuples_to_try():
    task, free, closed = of_distinct_objects(8, "product")
    best, denied = task.evaluate([Example(term, {Thing: range(12)}) for term in (free, ~closed)]).values
    assert 0 < best == pytest.approx(1 - denied)
