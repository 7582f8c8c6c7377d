import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import Sort, Var, at_most, laws
from algebra.laws.domains import domains
from algebra.laws.symbolic import prove

N = Sort("N")
COMMON = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "least": min, "most": max, "size": abs,
    "step": lambda a, b: a + 1 if a < b else b, "same": lambda a, b: 1 if a == b else 0, "one": lambda: 1,
}  # fmt: skip
WHOLE = {"mod2": lambda a: a % 2, "mod3": lambda a: a % 3, "mod6": lambda a: a % 6, "half": lambda a: a // 2}


def proved(algebra, law, values):
    return prove(algebra, law, domains(algebra, law.subterms, values))


@pytest.mark.parametrize(
    ("functions", "kind", "points"),
    [({**COMMON, **WHOLE}, int, range(-7, 8)), (COMMON, Fraction, [Fraction(n, 3) for n in range(-7, 8)])],
)
@given(data=st.data())
def test_nothing_false_is_proved(build, functions, kind, points, data):
    algebra = build(N, **functions)[0]
    terms = laws.strategies.terms(algebra, N, [Var("x", N), Var("y", N)])
    premises = data.draw(st.lists(st.builds(at_most, terms, terms), max_size=2))
    law = data.draw(st.sampled_from([laws.equation, laws.inequality]))(
        data.draw(terms), data.draw(terms), given=premises
    )
    if proved(algebra, law, kind):
        assert laws.check(algebra, law, values=points).counterexample is None


@pytest.mark.parametrize(
    ("text", "whole", "fractions"),
    [
        ("least[x, most[y, z]] = most[least[x, y], least[x, z]]", True, True),
        ("size[add[x, y]] <= add[size[x], size[y]]", True, True),
        ("size[mul[x, y]] = mul[size[x], size[y]]", True, True),
        ("0 <= mul[x, x]", True, True),
        ("x <= y & 0 <= z -> mul[x, z] <= mul[y, z]", True, True),
        ("x <= y -> mul[x, z] <= mul[y, z]", False, False),
        ("step[x, y] <= y", True, False),
        ("mod3[mul[mod6[x], mod3[y]]] = mod3[mul[x, y]]", True, False),
        ("mod6[mod3[x]] = mod6[x]", False, False),
        ("add[mul[half[x], 2], mod2[x]] = x", True, False),
        ("mod2[half[mod6[x]]] = mod2[half[x]]", False, False),
    ],
)
def test_what_is_proved(build, text, whole, fractions):
    algebra = build(N, **COMMON, **WHOLE)[0]
    assert [proved(algebra, laws.parse(algebra, text), kind) for kind in (int, Fraction)] == [whole, fractions]


def test_floats_get_a_proof_only_where_nothing_rounds(build):
    algebra, least, add = build(N, least=min, add=operator.add)
    assert proved(algebra, laws.associative(least), float)
    assert not proved(algebra, laws.associative(add), float)
