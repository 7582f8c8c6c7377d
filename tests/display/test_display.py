import itertools
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from algebra import Sort, Symbol, Var, equal, exists

N = Sort("N")
x, y = Var("x", N), Var("y2", N)
pair, minus, one = Symbol("pair", (N, N), N), Symbol("-", (N, N), N), Symbol("one", (N,), N)
terms = st.recursive(st.sampled_from([x, y]), lambda s: st.builds(pair, s, s) | st.builds(one, s), max_leaves=12)


def elements(term, tag):
    return ElementTree.fromstring(term.tree().svg()).findall("{*}" + tag)


def test_formulas_bracket_where_needed():
    assert minus(minus(x, y), minus(x, -1))._repr_latex_() == r"$x - y_{2} - \left(x - \left(-1\right)\right)$"
    formula = ~exists(x, equal(one(x), y))
    assert formula._repr_latex_() == r"$\neg \left(\exists x.\, \mathrm{one}\left(x\right) = y_{2}\right)$"


def test_the_outline():
    assert str(pair(one(x), 3).tree()) == "pair\n├─ one\n│  └─ x\n└─ 3"


@given(terms)
def test_no_two_boxes_overlap(term):
    boxes = sorted(tuple(float(box.get(key)) for key in ("y", "x", "width")) for box in elements(term, "rect"))
    assert len(boxes) == term.size or term.depth > 12
    assert all(left >= 0 for _, left, _ in boxes)
    assert all(a[0] < b[0] or a[1] + a[2] < b[1] for a, b in itertools.pairwise(boxes))


def test_names_stay_text():
    term = Var("<b>&$\\x{\0", N)
    assert [text.text for text in elements(term, "text")] == ["<b>&$\\x{\\x00"]
    assert term._repr_latex_() == r"$\mathrm{{<}b{>}\&\${\backslash}x\{{\backslash}x00}$"


def test_huge_terms_are_cut_short():
    deep, shared = x, x
    for _ in range(10_000):
        deep, shared = one(deep), pair(shared, shared)
    for term in (deep, shared, Symbol("wide", (N,) * 500, N)(*[x] * 500)):
        assert len(elements(term, "rect")) <= 63
        assert "…" in str(term.tree())
        assert r"\ldots" in term._repr_latex_()
        assert len(term._repr_latex_()) < 5000
