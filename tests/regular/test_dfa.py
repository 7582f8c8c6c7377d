import operator
import pickle
import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import InputError, LimitError
from instantiations.regular import DFA
from tests.regular.drawn import all_words, automata, language, walk

WORDS = all_words("ab", 8)
ODD = ["0", 'a"b', "a|b", "<C-v>", "\\", "a\\", "\\n", "x\ny", "&amp;", "é", "$x$", " ", "a/1", "a,b", "-", "ε", ">"]


def odd_chain():
    return DFA({n: {symbol: n + 1} for n, symbol in enumerate(ODD)}, 0, [len(ODD)], ["unused"])


@given(automata("abcde", 6))
def test_many_words_run_as_each_does(dfa):
    words = all_words("abcdez", 3)
    assert set(np.array(words)[dfa.accepts(words)]) == language(dfa, words)
    assert dfa.accepts([list(word) for word in words]).tolist() == dfa.accepts(words).tolist()


@given(automata(most=7))
def test_minimizing_leaves_one_state_for_each_live_class(dfa):
    minimal, table, tails = dfa.minimize(), dfa.transitions, all_words("ab", 6)
    reached = {walk(table, word) for word in tails} - {None}
    final = set(np.flatnonzero(dfa.accepting).tolist())
    futures = {frozenset(tail for tail in tails if walk(table, tail, state) in final) for state in reached}
    assert minimal.states == max(len(futures - {frozenset()}), 1)
    assert language(minimal, WORDS) == language(dfa, WORDS)
    assert dfa.complete("c").is_complete
    assert dfa.complete("c") == dfa and hash(dfa.complete("c")) == hash(dfa)


@settings(max_examples=60)
@given(automata(most=4), automata(most=4))
def test_operators_are_those_of_the_languages(one, other):
    ours, theirs = language(one, WORDS), language(other, WORDS)
    for combine in (operator.and_, operator.or_, operator.sub, operator.xor):
        assert language(combine(one, other), WORDS) == combine(ours, theirs)
    assert language(~one, WORDS) == set(WORDS) - ours
    assert one.differing_word(other) == next((word for word in WORDS if word in ours ^ theirs), None)
    assert (one == other) == (ours == theirs)
    assert (one <= one | other) and (one & other <= other) and not one < one
    assert not (one <= other and ours - theirs)


def test_a_product_outgrows_its_first_room():
    one, other = DFA.from_regex("b*((ab*){70})*"), DFA.from_regex("b*((ab*){71})*")
    both = one & other
    assert both.states == 70 * 71 and both <= one and not one <= both
    assert (both - DFA.from_regex("b*")).differing_word(both - both) == "a" * 70 * 71


def test_alphabets_may_differ():
    assert DFA.from_regex("a*") < DFA.from_regex("[ab]*")
    assert DFA.from_regex("a*").differing_word(DFA.from_regex("(a|<go>)*")) == ("go",)


@given(automata("ab-", 5))
def test_its_expression_means_the_same_to_python(dfa):
    pattern, words = dfa.to_regex(), all_words("ab-", 4)
    assert {word for word in words if re.fullmatch(pattern, word)} == language(dfa, words)
    assert DFA.from_regex(pattern) == dfa


def _compound(inner):
    pairs = st.tuples(inner, inner)
    times = st.sampled_from(["*", "+", "?", "{2}", "{0,2}", "{2,}", "{0}"])
    return pairs.map("".join) | pairs.map("|".join) | st.builds("({}){}".format, inner, times)


@given(
    st.recursive(
        st.sampled_from(
            ["a", "b", ".", "[a-b]", "[^a]", "()", "", "(?!)", "(?:ab)", "(^)", "($)", r"\w", r"[\Da]", r"\S"]
        ),
        _compound,
        max_leaves=6,
    )
)
def test_expressions_are_read_as_python_reads_them(pattern):
    words = all_words("ab", 5)
    assert language(DFA.from_regex(pattern, "ab"), words) == {word for word in words if re.fullmatch(pattern, word)}


@pytest.mark.parametrize("pattern", ["(a", "a)", "*a", "a**", "a+?", "[b-a]", "a{3,2}", r"\b", "^*", "<>"])
def test_a_bad_expression_is_refused(pattern):
    with pytest.raises(InputError, match="regular expression"):
        DFA.from_regex(pattern)


def test_depth_is_free_and_size_is_limited():
    assert DFA.from_regex("(" * 2000 + "a" + ")*" * 2000) == DFA.from_regex("a*")
    for pattern in ("a{999999999}", "a" * 10**6, "((a{1000}){1000})?", "[\0-\U0010ffff]{0}", "[一-鿿].{30}"):
        with pytest.raises(LimitError):
            DFA.from_regex(pattern)


def test_symbols_survive_every_round_trip():
    dfa = odd_chain()
    for copy in (DFA.from_dot(dfa.to_dot()), DFA.from_networkx(dfa.to_networkx()), pickle.loads(pickle.dumps(dfa))):
        assert (copy.transitions, copy.alphabet) == (dfa.transitions, dfa.alphabet)
        assert ODD in copy
    assert DFA.from_regex(dfa.to_regex()) == dfa


def test_dot_as_people_write_it():
    text = """digraph { rankdir=LR; node [shape=doublecircle]; "the end"; node [shape=circle];
        __start0 -> q; subgraph s { q -> "the end" [label=0]; r [peripheries=2] } q -> r [label="b"] }"""
    assert DFA.from_dot(text) == DFA.from_regex("0|b")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('__start0 -> s; s -> s [label="a/1"]', "Mealy"),
        ('__start0 -> s; s [label="s|1", shape=record]', "Moore"),
        ("s -> s [label=a]", "0 start states"),
        ("__start0 -> s; s -> s [label=a]; s -> t [label=a]", "not deterministic"),
        ("__start0 -> s; s -> t", "no label"),
        ("s -> [", "not valid DOT"),
    ],
)
def test_other_graphs_are_refused(body, message, capsys):
    with pytest.raises(InputError, match=message):
        DFA.from_dot(f"digraph {{ {body} }}")
    assert not capsys.readouterr().out


def test_samples_are_uniform():
    dfa = DFA.from_regex("a*|b(a|b)b*")
    counts = Counter(dfa.sample(9000, 3, min_length=1, seed=1))
    assert set(counts) == language(dfa, all_words("ab", 3)) - {""}
    assert all(abs(count * len(counts) / 9000 - 1) < 0.12 for count in counts.values())
    assert dfa.accepts(dfa.sample(3, 2000, min_length=1990)).all()
    with pytest.raises(InputError, match="no word"):
        DFA.from_regex("aaa").sample(1, 2)


def test_it_is_immutable_and_validated():
    dfa = DFA.from_regex("ab")
    with pytest.raises(AttributeError):
        dfa.alphabet = ()
    with pytest.raises(ValueError, match="read-only"):
        dfa.accepting[0] = True
    with pytest.raises(InputError, match="'typo'"):
        DFA({"s": {"a": "s"}}, "s", ["typo"])
    with pytest.raises(InputError, match="lacks"):
        DFA.from_arrays("a", [True], [0], [0], [1])
    with pytest.raises(InputError, match="are a list"):
        dfa.accepts("ab")


def test_it_draws_itself(tmp_path):
    dfa = DFA({0: {"$\\x$": 1, "<b>": 0}, 1: {"a--b": 0}, 2: {}}, 0, [1])
    assert ElementTree.fromstring(dfa._repr_svg_()).tag.endswith("svg")
    figure = dfa.draw(tmp_path / "a.png")
    assert {"$\\x$", "<b>", "a--b"} <= {text.get_text() for text in figure.axes[0].texts}
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="must end in"):
        dfa.draw(tmp_path / "a.txt")
    assert DFA.from_regex("a{300}")._repr_svg_() is None
