"""What newcomers write out of habit is answered with what to write instead."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from algebra import Algebra, Example, Examples, InputError, Seq, Sort, Task, Var, all_of, count, equal, implies

N, A = Sort("N"), Algebra()
f, x = A.define("f", [N], N, abs), Var("x", N)
A.rule(A.predicate("positive", [], given=[x])(), x > 0)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: Example(f(x) == x), "write equal(a, b)"),
        (lambda: Examples(f(x), {"x": [1]}), "keys are variables, not 'x'"),
        (lambda: Example(f(x), {x: 1}), "give `pin=` and `objects=` by name"),
        (lambda: Examples(f(x), {N: [[1]]}), "give `pin=` and `objects=` by name"),
        (lambda: max(f(x), x), "max_of"),
        (lambda: sum(Var("xs", Seq(N))), "sum_of"),
        (lambda: A["positive"](), "read x; give a value"),
        (lambda: A["positive"](1, 2), "takes 1 argument, not 2"),
        (lambda: all_of(f(a) != f(b) for a, b in [(x, -x)]), "write equal(a, b) or ~equal(a, b)"),
        (lambda: count([x == f(x), x < 0], True), "write equal(a, b)"),
        (lambda: implies(f(x) == x, x < 0), "write equal(a, b)"),
        (lambda: (x < 0) | (f(x) == x), "write equal(a, b)"),
        (lambda: equal(f(x) == x, x < 0), "write equal(a, b)"),
        (lambda: (f(x) == x) * f(x), "write equal(a, b)"),
        (lambda: x[0], "Seq(N)"),
        (lambda: A.define("g", [int], int, abs), "made by Sort(name)"),
        (lambda: Examples(f(x), SimpleNamespace(columns=["x"])), 'as in {x: frame["x"]}'),
        (lambda: Task(A).value(Examples(f(x), {x: np.ones((2, 1))})), "not [N, 1]"),
        (lambda: A.parse("f['a']"), "double quotes"),
        (lambda: A.parse("f(x)"), "square brackets"),
        (lambda: A.parse("f[x] == x"), "write a = b"),
        (lambda: A.parse("f[x] != x"), "write ~(a = b)"),
        (lambda: A.parse("f[x] ** 2"), "power[a, b]"),
    ],
)
def test_the_error_says_what_to_write(slip, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        slip()
