import csv
import functools
import random as randomness
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import InputError, reference
from instantiations.regular import (
    DFA,
    Contradiction,
    String,
    automaton,
    learn,
    random_problem,
    read_examples,
    sufficient_examples,
    task,
)
from instantiations.regular.merging import greedy
from instantiations.regular.merging.family import METHODS
from instantiations.regular.readers.sources import labelled
from tests.regular.drawn import all_words, any_examples, automata, complete_automata, example, satisfies, true_examples

randoms = st.randoms(use_true_random=True)


def naive(words, labels, by_evidence):
    """Red-blue merging on dicts, with a fresh copy for each trial and nothing remembered."""
    table, label = {w[:n]: {} for w in words for n in range(len(w) + 1)}, dict(zip(words, labels, strict=True))
    for word in filter(None, table):
        table[word[:-1]][word[-1]] = word

    def merged(source, symbol, red):
        rows, known, evidence = {state: dict(row) for state, row in table.items()}, dict(label), 0
        pairs, rows[source][symbol] = [(red, rows[source][symbol])], red
        for stays, goes in pairs:
            if goes in known:
                evidence += stays in known
                if known.setdefault(stays, known[goes]) != known[goes]:
                    return None
            pairs += [(rows[stays][a], to) for a, to in rows.pop(goes).items() if rows[stays].setdefault(a, to) != to]
        return evidence, rows, known

    reds = [""]
    while blues := [(red, a) for red in reds for a, to in sorted(table[red].items()) if to not in reds]:
        if not by_evidence:
            blues = [min(blues, key=lambda blue: (len(word := table[blue[0]][blue[1]]), word))]
        fits = {blue: list(filter(None, (merged(*blue, red) for red in reds))) for blue in blues}
        if lonely := [blue for blue in fits if not fits[blue]]:
            reds.append(table[lonely[0][0]][lonely[0][1]])
        else:
            _, table, label = max((fit for row in fits.values() for fit in row), key=lambda fit: fit[0] * by_evidence)
    return DFA({red: table[red] for red in reds}, "", [red for red in reds if label.get(red)])


@pytest.mark.parametrize("method", ["rpni", "edsm"])
@settings(max_examples=40)
@given(st.sampled_from(["a", "ab", "abc", "abcde"]).flatmap(automata), randoms)
def test_greedy_merging_is_the_textbook_algorithm(method, dfa, random):
    words = list({"".join(random.choices(dfa.alphabet, k=random.randint(0, 6))): None for _ in range(35)})
    labels = dfa.accepts(words).tolist() if random.random() < 0.7 else [random.random() < 0.5 for _ in words]
    assert learn(words, labels, method).transitions == naive(words, labels, method == "edsm").transitions


def test_edsm_is_the_same_when_it_runs_out_of_watches(monkeypatch):
    problem = random_problem(32, 600, seed=2)
    labels = problem.target.accepts(problem.train)
    expected = learn(problem.train, labels, "edsm").transitions
    for watches in (1, 3000):
        monkeypatch.setattr(greedy, "_WATCHES", watches)
        monkeypatch.setattr(greedy, "_SLICE", 5000)
        assert learn(problem.train, labels, "edsm").transitions == expected


@pytest.mark.parametrize("method", [None, *METHODS])
@settings(max_examples=40)
@given(st.sampled_from(["ab", "abc"]).flatmap(automata), randoms)
def test_every_method_agrees_with_every_example(method, dfa, random):
    examples = true_examples(dfa, random, 12, longest=4)
    result = task(method).fit(examples, seconds=5)
    assert result.value and reference.total(task(), examples, result.algebra)


@functools.cache
def small_automata(states):
    return list(
        {(str(table), *classes): (table, classes) for table, classes in complete_automata(states, "ab")}.values()
    )


@settings(max_examples=120)
@given(automata(most=3), randoms)
def test_exact_finds_what_brute_force_finds(dfa, random):
    examples = any_examples(random, 5) if random.random() < 0.5 else true_examples(dfa, random, 9)
    if set("".join(word for given in examples for word in given.objects[String])) != set("ab"):
        return
    smallest = next((n for n in (1, 2, 3) if any(satisfies(*found, examples) for found in small_automata(n))), 4)
    try:
        result = task("exact").fit(examples)
    except Contradiction:
        assert smallest == 4
        return
    assert result.notes["minimal"] and automaton(result).is_complete
    assert min(automaton(result).states, 4) == smallest


@pytest.mark.parametrize("method", ["rpni", "edsm", "search", "exact"])
def test_merging_keeps_the_states_of_a_sufficient_set(method):
    target = random_problem(32, 0, test=0).target.complete()
    assert (
        automaton(task(method).fit(sufficient_examples(target), seconds=5)).minimize().states
        == target.minimize().states
    )


def test_exact_counts_the_words_of_a_not_equiv():
    target = random_problem(256, 0, test=0).target
    for examples, states in (
        (sufficient_examples(target), target.states),
        ([example("apart", *all_words("ab", 6))], 127),
    ):
        notes = task("exact").fit(examples, seconds=0).notes
        assert (notes["states"], notes["lower_bound"], notes["minimal"]) == (states, states, True)


@pytest.mark.parametrize("method", ["rpni", "edsm", "search"])
def test_witnesses_share_their_states(method):
    assert automaton(task(method).fit(example("apart", *all_words("ab", 4)), seconds=0)).states <= 31


def test_out_of_time_there_is_still_an_automaton_and_a_bound():
    problem = random_problem(32, 400, seed=1)
    labels = problem.target.accepts(problem.train)
    for method in ("search", "exact"):
        result = task(method).fit(labelled(problem.train, labels)[0], seconds=0)
        assert (automaton(result).accepts(problem.train) == labels).all()
    assert not result.notes["minimal"] and automaton(result).is_complete
    assert 1 <= result.notes["lower_bound"] <= problem.target.states + 1


@pytest.mark.parametrize("method", ["rpni", "edsm", "search", "exact"])
def test_merging_that_is_cut_short_still_fits(method, monkeypatch):
    monkeypatch.setattr(greedy, "_SLICE", 3000)
    monkeypatch.setattr(greedy, "_GRACE", 0)
    problem = random_problem(32, 400, seed=1)
    labels = problem.target.accepts(problem.train)
    result = task(method).fit(labelled(problem.train, labels)[0], seconds=0)
    assert result.notes["cut_short"] and (automaton(result).accepts(problem.train) == labels).all()


def test_search_solves_what_edsm_cannot_and_stops_by_itself():
    problem = random_problem(64, 1521, seed=2)
    examples, truth = (
        labelled(problem.train, problem.target.accepts(problem.train))[0],
        problem.target.accepts(problem.test),
    )
    plain, searched = task("edsm").fit(examples), task("search").fit(examples, seconds=600)
    assert (automaton(plain).accepts(problem.test) == truth).mean() < 0.7
    assert (automaton(searched).accepts(problem.test) == truth).mean() > 0.97
    assert searched.notes["converged"]


def test_a_large_alphabet_costs_no_table():
    random, symbols = randomness.Random(0), [f"s{n}" for n in range(1000)]
    words = [random.choices(symbols, k=20) for _ in range(2000)]
    labels = [word[0] < "s5" for word in words]
    learn(words[:5], labels[:5], "rpni")
    tracemalloc.start()
    dfa = learn(words, labels, "rpni")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dfa.accepts(words).tolist() == labels
    assert peak < 2000 * 20 * 1000  # a table of int32 would take four times this


def test_learn_takes_words_as_they_come():
    words = all_words("01", 5)
    labels = [word.count("1") % 3 == 0 for word in words]
    dfa = learn(words, labels)
    assert dfa == DFA.from_regex("(0|10*10*1)*") == learn([list(map(int, word)) for word in words], map(int, labels))
    assert "" in learn([""], [1]) and "" not in learn([""], [0])
    assert learn(["a" * 100_000, "a" * 99_999], [1, 0]).states == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"], [1, 0]), "1 words and 2 labels"),
        ((["a"], ["0"]), "label 0 is '0'"),
        ((["a"], [-1]), "label 0 is -1"),
        (([3], [1]), "a word is"),
        (([[1.5]], [1]), "a symbol is"),
        (([], []), "no examples"),
        ((["a"], [1], "best"), "unknown method"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        learn(*arguments)


def test_a_word_with_both_labels_is_named():
    with pytest.raises(Contradiction, match=r"'ab' is both.*\n.*word 2: accept.*\n.*word 0: not accept"):
        learn(["ab", "b", "ab"], [0, 1, 1])


def test_random_problems_have_the_competition_s_shape():
    problem = random_problem(64, 1521, seed=3)
    words = problem.train + problem.test
    assert (len(problem.train), len(set(words)), max(map(len, words))) == (1521, 1521 + 1800, 15)
    assert 0.45 < sum(len(word) == 15 for word in words) / len(words) < 0.55
    assert len(set(problem.target.run(all_words("01", 10)).tolist()) - {-1}) == problem.target.states
    assert random_problem(64, 1521, seed=3) == problem


def test_published_sizes(data):
    for name, states in (("train.a", 61), ("train.2", 138)):
        assert task("edsm").fit(read_examples(data / "automata/abbadingo" / name)).notes["states"] == states
    for row in csv.DictReader((data / "automata/exact/published.csv").read_text().splitlines()):
        if row["min_states"]:
            notes = task("exact").fit(read_examples(data / "automata/exact" / row["file"])).notes
            assert (notes["states"], notes["minimal"]) == (int(row["min_states"]), True)
