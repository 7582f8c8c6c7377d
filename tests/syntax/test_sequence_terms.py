"""Each construct over sequences means what the same Python means, before and after unrolling, printing and pickling."""

import operator
import pickle

import pytest

from algebra import (
    Algebra,
    InputError,
    Seq,
    Sort,
    SortError,
    Var,
    all_different,
    all_of,
    among,
    any_of,
    count,
    each,
    equal,
    exactly_one,
    fold,
    length_of,
    max_of,
    min_of,
    reference,
    sum_of,
    unroll,
)
from algebra.syntax.functions import HigherOrder, symbols_of

Digit, N, A = Sort("Digit", range(10)), Sort("N"), Algebra()
succ = A.define("succ", [Digit], Digit, lambda d: (d + 1) % 10)
times = A.define("times", [Digit, N], N, operator.mul)
rank = A.define("rank", [Digit, Seq(Digit)], N, lambda d, others: sorted(others).index(d))
ordered = A.define("ordered", [Seq(Digit)], Seq(Digit), sorted)
ends = A.define("ends", [Seq(Digit)], Seq(Digit, 2), lambda digits: [digits[0], digits[-1]])
ds, es, k, grid = Var("ds", Seq(Digit)), Var("es", Seq(Digit, 4)), Var("k", N), Var("grid", Seq(Seq(Digit, 2), 2))
VALUES = {ds: [3, 1, 4, 1], es: [2, 7, 1, 8], k: 2, grid: [[1, 2], [3, 4]]}

CASES = [
    (sum(es) % 10, 8),
    (-es[0] * (es[1] - k) // 3, -4),
    (2 - es[-1] / 4 + abs(k - 5) ** 2, 9),
    (succ((es[1] + es[3]) % 10), 6),
    ((es[0] < 10) & (es[1] >= k) & ~(es[2] > 1) & (es[2] <= es[0]), True),
    (es[[0, 3]], [2, 8]),
    (ds[::-1][1:] + [es[0], 5], [4, 1, 3, 2, 5]),  # noqa: RUF005
    (ds[-2] + ds[k], 8),
    (grid[:, 1], [2, 4]),
    (grid[1, 0] + grid[0][1], 5),
    (each(succ, ds), [4, 2, 5, 2]),
    (each(times, ds, k), [6, 2, 8, 2]),
    (each(rank, ds, ds), [2, 0, 3, 0]),
    (each(operator.mul, ds, es), [6, 7, 4, 8]),
    (each(lambda d: count(each(lambda e: e < d + k, es)), ds), [2, 2, 2, 2]),
    (each(sum_of, grid), [3, 7]),
    (each(succ, ends(ds)), [4, 2]),
    (ordered(ds)[2], 3),
    (fold(lambda number, d: 10 * number + d, ds, 0), 3141),
    (fold(operator.sub, ds), -3),
    (fold(lambda state, d: succ(state), ds, 8), 2),
    (sum_of(ds[:0]) + max_of(ds) * min_of(es) + length_of(ds), 8),
    (count(ds, 1), 2),
    (all_different(es) & ~all_different(ds) & all_different(ds[0], ds[1], 9), True),
    (exactly_one(each(equal, ds, 4)), True),
    (all_of(each(lambda d: d < 5, ds)) & ~any_of(each(equal, ds, es)) & all_of([]), True),
    (equal(ds, [3, 1, 4, 1]) & ~equal(ds[1:], es), True),
    (among(es[2], ds) & among(es[0], [1, 2]), True),
]


@pytest.mark.parametrize(("term", "expected"), CASES, ids=str)
def test_a_construct_keeps_its_value_through_unrolling_text_and_pickle(term, expected):
    assert reference.evaluate(A, term, VALUES) == expected
    plain = unroll(term, {ds: 4})
    assert not any(isinstance(symbol, HigherOrder) for symbol in symbols_of(plain))

    def value(v):
        return VALUES[v] if v in VALUES else value(v.sequence)[v.position]

    assert reference.evaluate(A, plain, {v: value(v) for v in plain.variables}) == expected
    assert A.parse(str(term), VALUES) is term
    assert pickle.loads(pickle.dumps(plain)) is plain
    assert pickle.loads(pickle.dumps(term)) is term


def test_a_sequence_of_unknown_length_stays_whole():
    assert reference.evaluate(A, unroll(each(succ, ordered(ds))), VALUES) == [2, 2, 4, 5]


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: es[4], "none at position 4"),
        (lambda: each(lambda d: d == 1, ds), "write equal"),
        (lambda: each(operator.add, es, es[1:]), "differ in length"),
        (lambda: ends([es[0], k]), "element 1 must have sort Digit"),
        (lambda: sum(e % 2 == 0 for e in es), "write equal"),
        (lambda: any(es), "no truth value"),
        (lambda: ds * 2, "`each`"),
        (lambda: 1 in es, "among"),
    ],
)
def test_an_ill_typed_term_says_what_is_wrong(slip, advice):
    with pytest.raises(SortError, match=advice):
        slip()


def test_a_number_outside_the_expected_sort_is_an_error():
    with pytest.raises(InputError, match="not a value of sort Digit"):
        reference.evaluate(A, succ(es[1] + es[3]), VALUES)
