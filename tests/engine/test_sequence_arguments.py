"""A sequence is a list to a plain operator and an array to a vectorized one, whoever made it and whoever evaluates."""

import numpy as np
import pytest
import torch

from algebra import (
    Algebra,
    Example,
    Examples,
    Grammar,
    Lifted,
    Seq,
    Sort,
    Task,
    Var,
    each,
    equal,
    laws,
    length_of,
    reference,
    sum_of,
    vectorized,
)

N = Sort("N")
xs, ys = Var("xs", Seq(N)), Var("ys", Seq(N))


def values_in_every_way(algebra, term, pins):
    """By the reference, by the engine on the columns, and by the engine on each row alone."""
    rows = [dict(zip(pins, row, strict=True)) for row in zip(*pins.values(), strict=True)]
    task = Task(algebra)
    yield [reference.evaluate(algebra, term, row) for row in rows]
    yield list(task.evaluate(Examples(term, pins)).values)
    yield [task.evaluate(Example(term, pin=row)).values[0] for row in rows]


@pytest.mark.parametrize(
    "column",
    [
        [[1, 2], [3, 4]],
        [[1, 2], [], [3, 4, 5], [6, 7]],
        [[1, 2.5], [1, 2], [0.5, 0.25]],
        [(True, True), (True, False)],
        [[2**62, 1], [1, 2]],
        np.array([[200, 100], [1, 2]], np.uint8),
    ],
)
@pytest.mark.parametrize("through_python", [False, True])
def test_sequences_are_added_and_not_joined(column, through_python):
    algebra = Algebra()
    add = algebra.define("add", [Seq(N), Seq(N)], Seq(N), vectorized(np.add))
    turn = algebra.define("turn", [Seq(N)], Seq(N), lambda a: a[1:] + a[:1])
    weigh = algebra.define("weigh", [Seq(N)], N, lambda a: sum(n * value for n, value in enumerate(a + a, start=1)))
    rows = column.tolist() if isinstance(column, np.ndarray) else column
    others = [algebra["turn"](list(row)) if through_python else row for row in rows]
    sums = [[a + b for a, b in zip(row, other, strict=True)] for row, other in zip(rows, others, strict=True)]
    assert list(map(algebra["add"], rows, others)) == sums
    term = weigh(add(xs, turn(ys) if through_python else ys))
    for values in values_in_every_way(algebra, term, {xs: column, ys: column}):
        assert values == list(map(algebra["weigh"], sums))


@pytest.mark.parametrize("tensors", [False, True])
def test_nested_sequences_are_one_array(tensors):
    algebra, grid = Algebra(), Var("grid", Seq(Seq(N)))
    corner = algebra.define("corner", [grid.sort], N, vectorized(lambda a: a[:, -1, -1], tensors=tensors))
    for values in values_in_every_way(algebra, corner(grid), {grid: [[[1, 2], [3, 4]], [[5]], [[6, 7], [8, 9]]]}):
        assert values == [4, 5, 9]


def test_a_list_of_any_other_sort_stays_a_list():
    algebra, a = Algebra(), Var("a", N)
    join, size = algebra.define("join", [N, N], N, vectorized(np.add)), algebra.define("size", [N], N, len)
    for values in values_in_every_way(algebra, size(join(a, a)), {a: [[1, 2], [3, 4]]}):
        assert values == [4, 4]


def test_the_distribution_of_a_vectorized_function_of_labels():
    algebra, digits = Algebra(), Var("digits", Seq(Sort("Digit", range(3), within=N), 2))
    add = algebra.define("add", [Seq(N), Seq(N)], Seq(N), vectorized(np.add))
    top = algebra.define("top", [Seq(N)], N, vectorized(lambda a: a.max(axis=1)))
    layer = Lifted(algebra, top(add(digits, [1, 0])))
    assert layer.log_prob(torch.zeros(1, 2, 3), torch.tensor([2])).exp().item() == pytest.approx(4 / 9)


@pytest.mark.parametrize("convert", [np.array, tuple, vectorized(np.positive)])
def test_a_plain_operator_gets_a_list_whatever_the_one_before_it_returned(convert):
    algebra, grid = Algebra(), Var("grid", Seq(Seq(N)))
    same = algebra.define("same", [Seq(N)], Seq(N), convert)
    twice = algebra.define("twice", [Seq(N)], Seq(N), lambda a: a * 2 + [0])
    unknown_length = algebra.define("rows", [grid.sort], grid.sort, list)
    in_a_loop = sum_of(each(lambda row: length_of(twice(same(row))), unknown_length(grid)))
    for values in values_in_every_way(algebra, in_a_loop, {grid: [[[1, 2], [3]]]}):
        assert values == [8]
    for how in ("exhaustive", "sampled"):
        law = laws.equation(twice(same(xs)), twice(xs))
        assert laws.check(algebra, law, values={Seq(N): [[1, 2], [3, 5]]}, how=how, examples=5)
    f = algebra.hole("f", [Seq(N)], Seq(N), Grammar("E -> twice[same[a]]"))
    result = Task(algebra).fit(Examples(equal(f(xs), ys), {xs: [[1], [2]], ys: [[1, 1, 0], [2, 2, 0]]}))
    assert result.value == 1 and result.algebra["f"]([7]) == [7, 7, 0]
