import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import Example, Examples, InputError, reference
from instantiations.regular import (
    DFA,
    Contradiction,
    String,
    accept,
    automaton,
    check_sufficient,
    equiv,
    filling,
    right_completion,
    sufficient_examples,
    task,
    x,
    y,
)
from tests.regular.drawn import TERMS, all_words, any_examples, automata, example, true_examples, walk

randoms = st.randoms(use_true_random=True)
AB_STAR = [example("accept", ""), example("same", "", "ab"), example("apart", "", "a")]


def one_by_one(examples):
    return [single for part in examples for single in ([part] if isinstance(part, Example) else part)]


def same_automaton(one, other):
    return (one.transitions, one.accepting.tolist()) == (other.transitions, other.accepting.tolist())


@given(randoms)
def test_right_completion_is_its_definition(random):
    examples = any_examples(random, 6, "abcde"[: random.randint(2, 5)])
    positive = [e for e in examples if e.term in (TERMS["accept"], TERMS["same"])]
    prefixes = {""} | {w[:n] for e in positive for w in e.objects[String] for n in range(len(w) + 1)}
    block = {word: word for word in prefixes}
    pairs = [e.objects[String] for e in positive if e.term == TERMS["same"]]
    while pairs:
        one, other = (block[word] for word in pairs.pop())
        block = {word: one if own == other else own for word, own in block.items()}
        pairs += [
            (u, v)
            for u, v in itertools.combinations(prefixes - {""}, 2)
            if not pairs and u[-1] == v[-1] and block[u[:-1]] == block[v[:-1]] and block[u] != block[v]
        ]
    dfa = right_completion(examples)
    state = {word: walk(dfa.transitions, word) for word in prefixes}
    assert dfa.states == len(set(block.values())) == len({(block[word], state[word]) for word in prefixes})
    assert set(state.values()) == set(range(dfa.states))
    accepted = {state[e.objects[String][0]] for e in positive if e.term == TERMS["accept"]}
    assert accepted == {s for s in range(dfa.states) if dfa.accepting[s]}
    assert len(dfa.source) == len({(block[word[:-1]], word[-1]) for word in prefixes - {""}})


@given(automata("abc", 8), randoms)
def test_a_sufficient_set_gives_the_canonical_automaton(dfa, random):
    examples = sufficient_examples(dfa)
    assert check_sufficient(examples, dfa)
    assert right_completion(examples).states == dfa.minimize().states
    for more in ([], true_examples(dfa, random, 10, longest=4)):
        assert same_automaton(automaton(task().fit(examples + more)), dfa.minimize())


@settings(max_examples=150)
@given(automata(most=3), randoms)
def test_whatever_passes_the_check_gives_the_language(dfa, random):
    pool = one_by_one(sufficient_examples(dfa)) + true_examples(dfa, random, 3, longest=3)
    examples = [given for given in pool if random.random() < 0.85]
    if check_sufficient(examples, dfa):
        assert right_completion(examples) == dfa
        assert right_completion(examples).states == dfa.minimize().states


@given(automata(most=4), randoms)
def test_the_language_embeds_in_every_other_solution(dfa, random):
    least = dfa.minimize()
    table, examples = least.transitions, sufficient_examples(least)
    states = range(least.states + 2)
    wider = {s: {a: table.get(s, {}).get(a, random.choice(states)) for a in "ab"} for s in states}
    final = [s for s in states if (s < least.states and least.accepting[s]) or random.random() < 0.3]
    for other in (DFA(wider, 0, final).minimize(), automaton(task("edsm").fit(examples)).minimize()):
        if task().value(examples, task().algebra.fill(filling(other))):
            words = [word for word in all_words("ab", least.states) if walk(table, word) is not None]
            image = {(walk(table, word), walk(other.transitions, word)) for word in words}
            assert len(image) == len({theirs for _, theirs in image} - {None}) == least.states
            assert least <= other


def test_the_least_solution_is_not_the_only_one():
    assert automaton(task().fit(AB_STAR)) == DFA.from_regex("(ab)*")
    assert reference.total(task(), AB_STAR, task().algebra.fill(filling(DFA.from_regex("(aa*b)*"))))


@pytest.mark.parametrize(
    ("pattern", "examples", "condition"),
    [
        ("(ab)*", [*AB_STAR, example("accept", "a")], "1"),
        ("(ab)*", [*AB_STAR, example("same", "b", "aa")], "1"),
        ("(ab)*", AB_STAR[1:], "2a"),
        ("(ab)*", [AB_STAR[0], AB_STAR[2]], "2b"),
        ("(ab)*", [example("accept", ""), example("same", "", "abab"), AB_STAR[2]], "2b"),
        ("a*", [example("accept", "a")], "2c"),  # this meets the conditions as the paper prints them
        ("(ab)*", [AB_STAR[0], example("accept", "ab"), AB_STAR[2]], "3"),
        ("(ab)*", AB_STAR[:2], "4"),
        ("(ab)*", AB_STAR, None),
    ],
)
def test_the_failing_condition_is_named(pattern, examples, condition):
    verdict = check_sufficient(examples, pattern)
    assert (verdict.condition, bool(verdict)) == (condition, condition is None)


def test_no_language_satisfies_the_figure_of_the_paper():
    figure = [
        example("accept", "ab"),
        example("apart", "ababa", "aba", "b"),
        example("same", "ab", ""),
        example("same", "abab", "ab"),
        example("same", "ababa", "aba"),
        example("reject", "abba"),
    ]
    with pytest.raises(Contradiction, match="'ababa' and 'aba' would be both equivalent and not") as raised:
        task().fit(figure)
    assert len(raised.value.chain) == 2


@settings(max_examples=100)
@given(randoms)
def test_the_chain_alone_is_contradictory(random):
    examples = any_examples(random, 9)
    try:
        result = task().fit(examples)
    except Contradiction as error:
        if "no continuation" not in error.reason:
            with pytest.raises(Contradiction):
                task().fit([examples[number] for number, _ in error.chain])
    else:
        assert reference.total(task(), examples, result.algebra)


def test_a_chain_leaves_out_what_plays_no_part():
    noise = [example("same", "c" * n, "d" * n) for n in range(1, 50)]
    examples = [*noise, example("accept", "ab"), example("same", "a", "b"), example("reject", "a", "bb")]
    with pytest.raises(Contradiction) as raised:
        task().fit(examples)
    assert raised.value.chain == [(49, "accept 'ab'"), (50, "equiv 'a', 'b'"), (51, "not accept 'bb', ...")]


def test_not_equiv_is_read_on_languages():
    twins = [example("accept", "a", "b"), example("apart", "a", "b")]
    assert not task().fit(twins).algebra["equiv"]("a", "b")
    result = task("completion").fit(twins)
    assert result.notes["extended"] and not result.algebra["equiv"]("a", "b")
    closed = [example("same", word, word + "a", word + "b") for word in "ab"]
    with pytest.raises(Contradiction, match="no continuation"):
        task().fit(twins + closed)


def test_pins_columns_and_literals_say_the_same():
    examples = [
        Example(accept("")),
        Examples(equiv(x, y), {x: ["", "a"], y: [["a", "b"], "aba"]}),
        Examples(~equiv(x, y), {x: [""]}, {String: [["a", "b"]]}),
        Example(~~~accept(x), pin={x: "b"}),
    ]
    result = task().fit(examples)
    evaluated = task().evaluate(examples, result.algebra)
    assert automaton(result) == DFA.from_regex("(ab)*")
    assert (result.value, result.values.tolist()) == (evaluated.value, evaluated.values.tolist())
    assert result.groundings == evaluated.groundings
    with pytest.raises(InputError, match="example 1: the term is"):
        task().fit([examples[0], Example(accept(x) & accept(y), {String: ["a", "b"]})])


def test_long_words_fold():
    long = [example("accept", "a" * 100_000), example("same", "a" * 99_999, ""), example("same", "a" * 66_666, "")]
    assert automaton(task().fit(long)).states == 33_333
