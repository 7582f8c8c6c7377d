import operator

import numpy as np
import pytest

from algebra import (
    Algebra,
    Choice,
    Example,
    Examples,
    Grammar,
    InputError,
    Sort,
    Table,
    Task,
    Truth,
    Var,
    equal,
    reference,
)
from algebra.display.values import summary

N = Sort("N")
x, y, z, s = (Var(name, N) for name in "xyzs")


def fitted():
    algebra = Algebra()
    gap = algebra.define("gap", [N, N], N, lambda a, b: abs(a - b))
    f = algebra.hole("f", [N, N], N, Choice({"add": operator.add, "<i>sub": operator.sub}))
    examples = Examples(gap(f(x, y), s), {s: [5, 40]}, {N: [[2, 30, 7], [4, 50, 9]]})
    return Task(algebra, "min", "sum", "min").fit(examples), examples


def test_an_example_shows_its_grounding_and_values():
    result, examples = fitted()
    explanation = result.explain(-1)
    assert explanation.grounding == {x: 1, y: 2}
    assert explanation.values[examples.term.args[0]] == 41
    assert explanation.value == result.values[1]
    assert str(explanation).splitlines() == [
        "Example 1: gap[f[x, y], s] has the value 1",
        "",
        "x  50  object 1 of the 3 of sort N",
        "y  9   object 2 of the 3 of sort N",
        "s  40  pinned",
        "",
        "gap      1",
        "├─ f     41  learned: <i>sub",
        "│  ├─ x  50",
        "│  └─ y  9",
        "└─ s     40",
    ]
    for shown in (explanation, result, result.task.algebra):
        assert "&lt;i&gt;sub" in shown._repr_html_()
        assert "<i>" not in shown._repr_html_()


def test_a_loaded_result_explains_a_given_example(tmp_path):
    result, examples = fitted()
    result.save(tmp_path / "model")
    loaded = result.task.load(tmp_path / "model")
    assert loaded.explain(examples[1]).values == result.explain(1).values
    with pytest.raises(InputError, match="pass the Example"):
        loaded.explain(0)
    with pytest.raises(InputError, match="no example 2 among 2"):
        result.explain(2)


def test_a_quantifier_shows_the_object_that_decides_it():
    algebra = Algebra()
    algebra.define("near", [N, N], Truth, lambda a, b: 1 / (1 + abs(a + 3 - b)))
    term = algebra.parse("forall y. exists z. near[y, z]")
    example = Example(term, {N: [1, 9, 4]})
    explanation = Task(algebra).evaluate(example).explain(0)
    assert explanation.value == reference.total(Task(algebra), example) == 0.25
    assert "least at object 1" in str(explanation)
    assert "greatest at object 1" in str(explanation)
    assert "no object of sort N" in str(Task(algebra).evaluate(Example(term, {N: []})).explain(0))


def test_images_are_summarised_and_deep_terms_cut():
    algebra = Algebra()
    ink, same = algebra.define("ink", [N], N, np.sum), algebra.define("same", [N], N, lambda n: n)
    result = Task(algebra).evaluate(Example(ink(x), pin={x: np.arange(3 * 400 * 300).reshape(3, 400, 300)}))
    assert "3×400×300 int64, 0 to 359999" in str(result.explain(0))
    assert "data:image/png" in result.explain(0)._repr_html_()
    term = x
    for _ in range(2000):
        term = same(term)
    explanation = Task(algebra).evaluate(Example(term, pin={x: 1})).explain(0)
    assert len(explanation.values) == 2001
    assert len(str(explanation).splitlines()) < 20
    assert summary(10**5000) == "about 1e5000"


def test_an_algebra_is_a_table_and_a_learned_term_a_formula():
    algebra = Algebra()
    algebra.define("times", [N, N], N, operator.mul)
    algebra.define("add", [N, N], N, max)  # shown by name, as it does not add
    f = algebra.hole("f", [N], N, Grammar("E -> add[times[a, a], 1]"))
    assert repr(algebra).splitlines() == [
        "Algebra: 2 operators, 1 hole",
        "  times  N × N -> N  known  mul",
        "  add    N × N -> N  known  max",
        "  f      N -> N      hole   Grammar(E -> add[times[a, a], 1])",
    ]
    function = Task(algebra).fit(Example(equal(f(3), 9))).algebra["f"]
    assert function._repr_latex_() == r"$f\left(a\right) = \mathrm{add}\left(a \cdot a, 1\right)$"


def test_a_table_is_named_in_an_explanation_and_laid_out_in_a_result():
    algebra, bit = Algebra(), Sort("Bit", range(2))
    t = algebra.hole("t", [bit], bit, Table())
    result = Task(algebra).fit(Example(equal(t(0), 1)))
    assert "learned table\n" in str(result.explain(0))
    assert "learned table, entry left open" in str(result.explain(Example(equal(t(1), 1))))
    assert str(result.algebra["t"]) in result._repr_html_()
