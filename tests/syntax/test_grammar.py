import itertools
import math
import operator
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import Algebra, Bool, InputError, LimitError, ParseError, Sort, SortError, TreeGrammar, Var

N = Sort("N")
Digit = Sort("Digit", range(10), within=N)
A = Algebra()
add, neg = A.define("add", [N, N], N, operator.add), A.define("neg", [N], N, operator.neg)
A.define("even", [N], Bool, lambda n: n % 2 == 0)
A.define("next", [Digit], Digit, lambda d: (d + 1) % 10)
A.define("F", [N] * 4, N, max)
A.define("zero", [], N, lambda: 0)
a, b, X, Y, Z = (Var(name, N) for name in "abXYZ")

sides = st.recursive(st.sampled_from([a, b, X, Y, Z]), lambda s: st.builds(neg, s) | st.builds(add, s, s), max_leaves=3)
grammars = st.builds(lambda *s: TreeGrammar(dict(zip([X, Y, Z], s, strict=True))), *[st.lists(sides, max_size=4)] * 3)


def parse(text, *more):
    return TreeGrammar.parse(text, A, *more)


def rewritten(grammar, max_size):
    """The language up to a size, as the least solution of the rules."""
    found = {left: set() for left in grammar.nonterminals}

    def expand(term):
        if term in found:
            return set(found[term])
        made = (term.with_args(args) for args in itertools.product(*map(expand, term.args)))
        return {t for t in made if t.size <= max_size}

    while True:
        before = sum(map(len, found.values()))
        for left, right, _ in grammar.rules:
            found[left] |= expand(right)
        if before == sum(map(len, found.values())):
            return found[grammar.start]


EVERY = rewritten(TreeGrammar({X: [a, b, neg(X), add(X, X)]}), 5)


@given(grammars, st.integers(0, 3))
def test_everything_agrees_with_rewriting(grammar, depth):
    language = rewritten(grammar, 5)
    listed = list(grammar.terms(max_size=5))
    assert Counter(listed) == Counter(language)
    assert [t.size for t in listed] == sorted(t.size for t in listed)
    assert {t for t in EVERY if t in grammar} == language
    assert grammar.count(size=4) == sum(t.size == 4 for t in language)
    shallow = {t for t in language if t.depth <= depth}
    assert grammar.count(max_size=5, max_depth=depth) == len(shallow)
    assert Counter(grammar.terms(max_depth=1)) == Counter(t for t in language if t.depth <= 1)
    assert parse(str(grammar), grammar.variables) == grammar
    assert grammar.empty == (grammar.count() == 0) == (next(iter(grammar), None) is None)
    for weighted in (False, True) if shallow else ():
        assert set(grammar.sample(5, max_size=5, max_depth=depth, weighted=weighted)) <= shallow


def test_published_counts():
    assert parse("E -> add[E, E] | a").count(size=201) == math.comb(200, 100) // 101  # Catalan
    assert [parse("E -> add[E, E] | neg[E] | a").count(size=n) for n in range(1, 8)] == [1, 1, 2, 4, 9, 21, 51]
    assert [parse("E -> add[E, E] | a").count(max_depth=d) for d in range(5)] == [1, 2, 5, 26, 677]
    assert parse("E -> add[E, E] | a").count() == math.inf
    assert parse("E -> add[C, C] | add[1, 2]; C -> 1 | 2 | C").count() == 4


def test_uniform_is_over_terms_however_ambiguous():
    grammar = parse("E -> add[E, E] | add[a, E] | add[a, a] | T | a; T -> E | a | b")
    drawn = Counter(grammar.sample(6000, max_size=3))
    assert len(drawn) == 6
    assert all(880 < times < 1120 for times in drawn.values())
    assert grammar.sample(9, max_depth=4, seed=1) == grammar.sample(9, max_depth=4, seed=1)


@pytest.mark.parametrize("bound", [{"max_size": 2}, {"max_depth": 1}])
def test_weights_are_chances_given_the_bound(bound):
    # E gives a with 1/4, neg with 1/4, and T with 1/2, which returns half of the time: each head has 1/3.
    drawn = Counter(map(str, parse("E -> a | neg[E] | T @ 2; T -> E | b").sample(8000, **bound)))
    for text, expected in {"a": 3000, "b": 3000, "neg[a]": 1000, "neg[b]": 1000}.items():
        assert abs(drawn[text] - expected) < 150


def test_a_grammar_that_rarely_ends_is_sampled_without_rejection():
    grammar = parse("S -> F[A,A,A,A]\nA -> F[A,A,A,A] | F[B,B,B,B]\nB -> add[c, S] | c")
    for term in grammar.sample(5, max_size=200, weighted=True) + grammar.sample(5, max_depth=4):
        assert term in grammar


def test_deep_terms():
    grammar = parse("E -> neg[E] | a")
    (term,) = grammar.sample(1, size=10_000)
    assert term.depth == 9_999
    assert term in grammar


def test_text_as_people_write_it():
    clean = parse("E -> add[E, E] | a | 1")
    for text in ["\r\n# sums\r\nE → add[E,E]  # two\r\n  | a\r\nE -> 1;\r\n", "E: N ::=\n | add[E, E]\n | a | 1"]:
        assert parse(text) == clean


def test_sorts_are_inferred_and_text_round_trips():
    grammar = parse("P -> P & P | (P | ~P) @ 0.5 | exists x. P | even[x] | E = C\nE -> next[D] | 12; D -> 1; C -> 3")
    assert [left.sort for left in grammar.nonterminals] == [Bool, N, Digit, N]
    assert len(grammar.rules) == 9
    assert parse(str(grammar)) == grammar
    clash = TreeGrammar({Var("zero", N): [add(Var("zero", N), A.symbols["zero"]), "a | b"]})
    assert parse(str(clash)) == clash


def test_a_literal_is_one_term_in_every_sort():
    grammar = parse("E -> add[D, D] | add[1, 1] | next[D]; D: Digit -> 1")
    assert set(grammar) == {A.parse("add[1, 1]"), A.parse("next[1]")}
    assert grammar.count() == 2


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("E -> a\nT -> ad[E, E]", ParseError, "did you mean 'add'.*line 2, column 6"),
        ("E -> a\n  | add[E]", SortError, "takes 2 arguments.*line 2, column 5"),
        ("E -> a\n  | even[E]", SortError, "E has sort N, but even.* sort Bool.*line 2, column 5"),
        ("E -> a |\n", ParseError, "ends too early"),
        ("E -> a\nT -> a ? b", ParseError, "unexpected '\\?' at line 2, column 8"),
        ("E -> neg[T]", ParseError, "unknown variable 'T'.*column 10"),
        ("E -> 1", SortError, "nothing shows the sort of E"),
        ("E: M -> 1", ParseError, "unknown sort 'M'"),
        ("E -> a @ 0", ParseError, "positive"),
        ("a -> 1", ParseError, "a is a variable"),
        (" ", ParseError, "string of rules"),
    ],
)
def test_errors_name_the_place(text, error, message):
    with pytest.raises(error, match=message):
        parse(text, [a])


def test_bounds_are_checked():
    grammar = parse("E -> add[E, E] | a")
    with pytest.raises(InputError, match="needs size"):
        grammar.sample(1)
    with pytest.raises(InputError, match="no term within"):
        grammar.sample(1, size=4)
    with pytest.raises(InputError, match="max_size must be"):
        grammar.count(max_size=-1)
    for bound in ({"max_depth": 60}, {"max_depth": 10**9}, {"size": 10**9}):
        with pytest.raises(LimitError):
            grammar.count(**bound)


def test_a_bare_variable_takes_the_sort_that_its_nonterminal_ends_with():
    grammar = TreeGrammar.parse("E -> b | c & d", A)
    assert {variable.sort.name for variable in grammar.variables} == {"Truth"}
    assert TreeGrammar.parse(str(grammar), A) == grammar


def test_leading_zeros():
    assert parse("E -> a @ 02 | 01", [a]) == parse("E -> a @ 2 | 1", [a])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("E -> a @ " + "9" * 400, ParseError, "below 1e308"),
        ("E -> a @ 1e308 | 1 @ 1e308", LimitError, "too large"),
        ("E -> a @ 1e308 | 1 @ 1e-300", LimitError, "too far apart"),
        ("E -> E @ 1e20 | a", LimitError, "circle"),
        ("".join(f"E{n} -> E{n + 1};" for n in range(1000)) + "E1000 -> a", LimitError, "1,000 nonterminals"),
        ("".join(f"E{n} -> add[E{n + 1}, E{n + 1}];" for n in range(30)) + "E30 -> a | 1 @ 2", LimitError, "nodes"),
    ],
    ids=range(6),
)
def test_extreme_grammars_are_refused(text, error, message):
    with pytest.raises(error, match=message):
        parse(text, [a]).sample(1, max_depth=30)
