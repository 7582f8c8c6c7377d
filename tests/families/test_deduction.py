"""Terms that are too large to enumerate. Each is checked against the hidden function on arguments that it never saw."""

import operator

import numpy as np
import pytest

from algebra import Algebra, Bool, Examples, Grammar, InputError, Sort, Task, Var, equal
from algebra.families.grammar import search

N, Text = Sort("N"), Sort("Text")
RNG = np.random.default_rng(0)
PAIRS, NEW_PAIRS = RNG.integers(-40, 40, (2, 60, 2)).tolist()
ARITHMETIC = "E -> add[E, E] | sub[E, E] | mul[E, E] | a | b | 2 | 3"


def numbers():
    algebra = Algebra()
    for name in ("add", "sub", "mul", "mod", "floordiv"):
        algebra.define(name, [N, N], N, getattr(operator, name))
    algebra.define("abs", [N], N, abs)
    algebra.define("below", [N, N], Bool, operator.lt)
    algebra.define("pick", [N, Bool, N], N, lambda then, test, otherwise: then if test else otherwise)
    return algebra


def learn(algebra, family, sorts, hidden, rows, compare=equal, goal="max", **options):
    *variables, result = (Var(f"x{number}", sort) for number, sort in enumerate(sorts))
    f = algebra.hole("f", sorts[:-1], sorts[-1], family)
    pin = dict(zip(variables, map(list, zip(*rows, strict=True)), strict=True))
    examples = Examples(compare(f(*variables), result), {**pin, result: [hidden(*row) for row in rows]})
    return Task(algebra, goal=goal).fit(examples, **{"seconds": 300, **options})


@pytest.mark.parametrize(
    ("more", "hidden"),
    [
        ("", lambda a, b: a * a * b + 3 * b * b - a),
        ("", lambda a, b: (a * a + 3) * (b * b - 2) + a),
        ("| mod[E, 7]", lambda a, b: (a * a * b + 3 * a + b) % 7),
        ("| floordiv[E, 2]", lambda a, b: (a * a * b + 3 * a - b) // 2),
        ("| abs[E]", lambda a, b: abs(a * a * b - 3 * b * b + a)),
        ("| pick[E, below[E, E], E]", lambda a, b: a * a + 3 if a < b else 2 * b - a if b < 3 else a * b),
    ],
)
def test_arithmetic_of_13_nodes_and_more(more, hidden):
    result = learn(numbers(), Grammar(ARITHMETIC + more), [N, N, N], hidden, PAIRS)
    assert result.optimal and result.value == 1 and not result.doubts
    assert np.mean([result.algebra["f"](*pair) == hidden(*pair) for pair in NEW_PAIRS]) >= (
        0.9 if "pick" in more else 1
    )


def test_a_tree_in_which_no_one_condition_helps():
    rows, new = np.random.default_rng(1).integers(-50, 50, (2, 80, 3)).tolist()
    rules = "E -> add[E, E] | sub[E, E] | mod[E, 3] | pick[E, below[E, E], E] | a | b | c | 2 | 10"
    result = learn(numbers(), Grammar(rules), [N, N, N, N], lambda *row: sorted(row)[1], rows)
    assert result.algebra["f"].term.size <= 26
    assert [result.algebra["f"](*row) for row in new] == [sorted(row)[1] for row in new]


def test_a_factor_that_is_zero_on_some_examples():
    def hidden(a, b):
        return (a * b - 2) * (a * a - b) + 3

    rows = [(1, 2), (2, 4), (3, 5), (-4, 3), (5, -2), (6, 7), (-3, -8), (7, 3), (9, -5), (4, 9), (8, 2), (-6, 5)]
    assert learn(numbers(), Grammar(ARITHMETIC), [N, N, N], hidden, rows).algebra["f"](20, 31) == hidden(20, 31)


def test_a_distance_gives_targets_too():
    algebra = numbers()
    gap = algebra.define("gap", [N, N], N, lambda p, q: abs(p - q))
    rows = (np.array(PAIRS) / 4).tolist()
    result = learn(algebra, Grammar(ARITHMETIC), [N, N, N], lambda a, b: a * a * b + 3 * b * b - a, rows, gap, "min")
    assert result.algebra["f"](10.0, 2.0) == 202


def test_max_size_and_laws_bind_deduction(monkeypatch):
    monkeypatch.setattr(search, "_HEAD_START", 0)
    result = learn(numbers(), Grammar(ARITHMETIC, max_size=5), [N, N, N], lambda a, b: a * a * b + 3, PAIRS)
    assert result.optimal and result.value < 1 and result.algebra["f"].term.size <= 5
    algebra, rows = numbers(), [(n, n) for n in range(1, 9)]
    result = learn(algebra, Grammar(ARITHMETIC), [N, N, N], operator.mul, rows, laws="f[1, 2] = f[2, 1]")
    assert result.value == 1 and result.algebra["f"](1, 2) == result.algebra["f"](2, 1)


def sequences(dash):
    algebra = Algebra()
    algebra.define("join", [Text, Text], Text, lambda left, right: left + right)
    algebra.define("cut", [Text, N, N], Text, lambda text, start, end: text[start:end])
    algebra.define("find", [Text, N], N, lambda text, start: text.index(dash[0], start))
    algebra.define("size", [Text], N, len)
    algebra.define("add", [N, N], N, operator.add)
    algebra.define("dash", [], Text, lambda: dash)
    return algebra, "S -> join[S, S] | cut[S, I, I] | dash | a; I: N -> find[S, I] | size[S] | add[I, I] | 0 | 1"


@pytest.mark.parametrize("kind", [str, list, tuple])
def test_parts_of_a_sequence_change_places(kind):
    def hidden(text):
        at = text.index("-")
        return text[at + 1 :] + kind("--") + text[:at]

    algebra, rules = sequences(kind("-"))
    rows = [(kind(text),) for text in ("ab-cde", "fghi-j", "k-lmnop", "qrstu-vw", "xyz-abcd", "ef-gh")]
    found = learn(algebra, Grammar(rules), [Text, Text], hidden, rows).algebra["f"]
    assert found.term.size > 15 and found(kind("longer-unseen")) == kind("unseen--longer")


def test_a_declared_inverse_reaches_what_no_table_holds():
    def shift(text, by):
        return "".join(chr(ord(letter) + by) for letter in text)

    def hidden(text):
        return shift(text[text.index("-") + 1 :] + "-" + text + text[:1], 1)

    def learned(inverses):
        algebra, rules = sequences("-")
        algebra.define("shift", [Text, N], Text, shift)
        rows = [(text,) for text in ("ab-cde", "fghi-j", "k-lmnop", "qrstu-vw", "xyz-abcd")]
        return learn(algebra, Grammar(f"T -> shift[S, I]; {rules}", inverses=inverses), [Text, Text], hidden, rows)

    found = learned({"shift": [lambda result, by: [shift(result, -by), "wrong"], None]}).algebra["f"]
    assert found("some-words") == hidden("some-words")
    for inverses, message in [
        ({"shfit": []}, "did you mean 'shift'"),
        ({"shift": [None]}, "a list of 2"),
        ({"shift": [lambda result, by: shift(result, -by), None]}, "must return a list"),
    ]:
        with pytest.raises(InputError, match=message):
            learned(inverses)


def test_cases_that_memorise_are_a_doubt(monkeypatch):
    monkeypatch.setattr("algebra.families.grammar.deduction.rounds._FIRST_EFFORT", 1_000_000)
    family = Grammar("E -> pick[E, below[E, E], E] | add[E, E] | a | 1")
    results = dict(enumerate([3, 5, 2, 7, 1, 9]))
    result = learn(numbers(), family, [N, N], results.get, [(n,) for n in results])
    assert result.value == 1 and [doubt.kind for doubt in result.doubts] == ["memorised"]


def test_an_operator_that_never_returns_is_named(monkeypatch):
    def collatz(n):
        steps = 0
        while n != 1:
            n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
        return steps

    monkeypatch.setattr("algebra.runtime.watchdog.PATIENCE", 0.1)
    monkeypatch.setattr("algebra.fit.problem.DEFAULT_SECONDS", 0.5)
    algebra, results = numbers(), {5: 100, 6: 3, 7: 17}
    algebra.define("steps", [N], N, collatz)
    family = Grammar("E -> steps[E] | sub[E, E] | a | 1")
    result = learn(algebra, family, [N, N], results.get, [(n,) for n in results], seconds=None)
    assert not result.optimal and "steps(0) had not returned" in result.doubts[0]


@pytest.mark.parametrize(("big", "other"), [(1e12, 0.0), (1e14, -1e14), (10**20, 0)])
def test_a_proof_holds_beside_huge_values(big, other):
    algebra, x, y = numbers(), Var("x", N), Var("y", N)
    tenth = 0.03125 if isinstance(big, float) else 1
    score = algebra.define("score", [N, N], N, lambda value, base: base if base else tenth * (value % 5))
    f = algebra.hole("f", [N], N, Grammar("E -> add[E, 1] | a", max_size=11))
    result = Task(algebra, combine="sum").fit(Examples(score(f(x), y), {x: [0, 0, 0], y: [big, 0 * big, other or big]}))
    assert result.optimal and result.algebra["f"](0) == 4
