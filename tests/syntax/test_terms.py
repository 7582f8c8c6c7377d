import copy
import functools
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import (
    Algebra,
    Apply,
    Bool,
    Const,
    Example,
    Examples,
    InputError,
    LimitError,
    ParseError,
    Sort,
    SortError,
    Task,
    Truth,
    Var,
    among,
    equal,
    exists,
    forall,
    implies,
    reference,
)

N, Text = Sort("N"), Sort("Text")
Digit = Sort("Digit", range(10), within=N)
A = Algebra()
f = A.define("f", [N, N], N, lambda a, b: a + b)
odd_name = A.define("a `b`[", [N], N, abs)
own_not = A.define("not", [Truth], Truth, abs)
constant = A.define("x", [], N, lambda: 1)
p = A.define("p", [N], Truth, abs)
length = A.define("length", [Text], N, len)
x, y, d = Var("x", N), Var("in", N), Var("índex'", Digit)
variables = [x, y, d]

literals = st.integers() | st.floats(allow_nan=False) | st.booleans()
numbers = st.recursive(
    st.sampled_from([*variables, constant()]) | st.builds(length, st.text(max_size=4)),
    lambda t: st.builds(f, t, t | literals) | st.builds(odd_name, t),
    max_leaves=5,
)
formulas = st.recursive(
    st.builds(p, numbers) | st.builds(equal, numbers, numbers) | st.builds(Apply, st.just(equal), literals, st.just(x)),
    lambda t: st.one_of(
        st.builds(lambda a, b: a & b, t, t),
        st.builds(implies, t, st.builds(Const, st.booleans(), st.just(Bool))),
        st.builds(lambda a, b: a | b, t, t),
        st.builds(implies, t | st.just(0.5), t),
        st.builds(among, t, numbers),
        st.builds(own_not, t),
        t.map(lambda a: ~a),
        st.builds(exists, st.sampled_from(variables), t),
        st.builds(forall, st.sampled_from(variables), t),
    ),
    max_leaves=6,
)


@given(st.deferred(lambda: formulas))
def test_text_round_trips(term):
    used = {getattr(subterm, "variable", subterm) for subterm in term.subterms()}
    assert A.parse(str(term), used.intersection(variables)) is term


def test_equal_terms_are_one_object():
    assert f(x, y) is A.parse("f[x, `in`]", [x, y]) is pickle.loads(pickle.dumps(f(x, y))) is copy.deepcopy(f(x, y))
    assert Const(1, N) is not Const(1.0, N)


def test_signs_bind_as_in_logic():
    a, b = Var("a", N), Var("b", N)
    assert A.parse("~p[a] & p[b] | p[a] -> p[b] -> p[a]") is implies(~p(a) & p(b) | p(a), implies(p(b), p(a)))
    assert A.parse("p[a] ∧ ∃ b. ¬p[b] ∨ a = b") is p(a) & exists(b, ~p(b) | equal(a, b))


def test_a_term_ten_thousand_deep():
    term = x
    for _ in range(10_000):
        term = f(term, 1)
    assert A.parse(str(term), [x]) is term is pickle.loads(pickle.dumps(term))
    assert reference.evaluate(A, term, {x: 5}) == Task(A).value(Example(term, {N: [5, 2]})) == 10_005
    assert Task(A, combine="sum").value(Examples(term, {x: range(20)})) == 200_190


def test_shared_subterms_stay_shared_in_text():
    term = x
    for _ in range(300):
        term = f(term, term)
    assert len(str(term)) < 10_000
    assert A.parse(str(term), [x]) is term
    assert Task(A).value(Example(term, pin={x: 1})) == 2.0**300


def test_an_ill_typed_term_names_symbol_position_and_sorts():
    with pytest.raises(SortError, match=r"argument 2 of f must have sort N, but t has sort Text"):
        f(x, Var("t", Text))
    with pytest.raises(SortError, match="f takes 2 arguments, not 1"):
        f(x)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("f[x, x", ParseError, "ends too early"),
        ("f[x,, x]", ParseError, "unexpected ',' at column 5"),
        ("f[x, lenght[x]]", ParseError, r"unknown symbol 'lenght'; did you mean 'length'\? \(at column 6"),
        ("f[x, z]", ParseError, "unknown variable 'z'"),
        ("p[length[x]]", SortError, r"argument 1 of length must have sort Text.*column 3"),
        ("p[x, x]", SortError, "p takes 1 argument, not 2"),
    ],
)
def test_bad_text_is_named_with_its_column(text, error, message):
    with pytest.raises(error, match=message):
        A.parse(text, [x])


def test_bad_sorts():
    with pytest.raises(InputError, match="a value twice"):
        Sort("S", [1, 1])
    with pytest.raises(SortError, match="lacks its value 10"):
        Sort("S", [10], within=Digit)


def test_sharing_under_a_quantifier_stays_shared_in_text():
    term = y
    for _ in range(100):
        term = f(term, term)
    formula = exists(y, p(f(term, x)))
    assert A.parse(str(formula), [x]) is formula
    with pytest.raises(ParseError, match="unknown variable 'z'"):
        A.parse("$1 := p[z]; $1 & exists z. $1", [x])


def test_a_later_use_shows_a_variables_sort():
    a, b = Var("a", N), Var("b", N)
    assert A.parse("a = b -> p[f[a, b]]") is implies(equal(a, b), p(f(a, b)))


def test_pythons_own_logic_on_terms_is_refused():
    with pytest.raises(SortError, match="write equal"):
        p(x) & (x == y)
    with pytest.raises(SortError, match="no truth value in Python"):
        _ = p(x) and p(y)


def free_by_definition(term):
    inside = [term] if isinstance(term, Var) else [v for arg in term.args for v in free_by_definition(arg)]
    return [v for v in dict.fromkeys(inside) if v is not getattr(term, "variable", None)]


@given(st.deferred(lambda: formulas))
def test_free_variables_come_in_order_of_first_occurrence(body):
    term = exists(x, body) & forall(d, exists(y, body) | p(y)) & body
    assert list(term.variables) == free_by_definition(term)


def test_sharing_under_many_quantifiers_does_not_multiply_the_work():
    names = [Var(f"v{number}", N) for number in range(200)]
    term = p(functools.reduce(f, names))
    for name in names:
        term = exists(name, term) & term
    assert term.variables == tuple(names)


def test_odd_literals():
    assert A.parse("f[007, -01.5]") is f(7, -1.5)
    assert A.parse(str(p(1 - 10**4300))) is p(1 - 10**4300)
    with pytest.raises(ParseError, match=r"a string is written as in JSON.*column 8"):
        A.parse(r'length["C:\data"]')
    with pytest.raises(LimitError, match=r"4,300 digits.*column 3"):
        A.parse(f"p[{'9' * 4301}]")
    with pytest.raises(LimitError, match="pin the number"):
        p(10**4300)


def test_depth_size_and_text_are_limited(monkeypatch):
    with pytest.raises(LimitError, match="1,000,004 characters"):
        A.parse("~" * 10**6 + "p[x]")
    monkeypatch.setattr("algebra.syntax.terms.MAX_DEPTH", 50)
    monkeypatch.setattr("algebra.syntax.terms.MAX_SIZE_BITS", 20)
    leaf = Var("leaf", N)
    for step, most in ((odd_name, 50), (lambda term: f(term, term), 19)):
        term = functools.reduce(lambda term, _, step=step: step(term), range(most), leaf)
        for _ in range(2):  # a refusal leaves no half-made term behind
            with pytest.raises(LimitError):
                step(term)
