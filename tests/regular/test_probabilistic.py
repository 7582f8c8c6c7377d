import itertools
import math
from collections import Counter

import numpy as np
import pytest

from algebra import Budget, InputError, LimitError, reference
from instantiations.regular import DFA, ProbabilisticAutomaton, fit, load
from instantiations.regular.automata.words import Words
from instantiations.regular.traces import chains, ensemble, gibbs
from tests.regular.drawn import all_words

DETERMINISTIC = ProbabilisticAutomaton(
    {0: {"a": {1: 0.6}, "b": {0: 0.3}}, 1: {"a": {2: 0.2}, "c": {0: 0.8}}, 2: {"b": {2: 0.5}}}, 0, {0: 0.1, 2: 0.5}
)
# The first symbol picks one of two biased coins, in a way that no later prefix gives away for sure.
HIDDEN = ProbabilisticAutomaton(
    {0: {"c": {1: 0.5, 2: 0.5}}, 1: {"a": {1: 0.6}, "b": {1: 0.3}}, 2: {"a": {2: 0.2}, "b": {2: 0.7}}},
    0,
    {1: 0.1, 2: 0.1},
)


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr(ensemble, "_MERGING_WORK", 500_000)
    monkeypatch.setattr(chains, "_EVENTS", 4_000_000)
    monkeypatch.setattr(ensemble, "_STATES", (8,))
    monkeypatch.setattr(chains, "_MOST_SWEEPS", 150)


def by_matrices(automaton, word):
    """The definition, with dense matrices."""
    size = automaton.states
    escapes = np.eye(size) + np.outer(automaton.escape, np.arange(size) == size - 1)
    mass = automaton.initial
    for symbol in word:
        step, on = np.zeros((size, size)), automaton.symbol == automaton.alphabet.index(symbol)
        np.add.at(step, (automaton.source[on], automaton.target[on]), automaton.probability[on])
        mass = mass @ escapes @ step
    return mass @ escapes @ automaton.stop


def divergence(target, model):
    traces = target.sample(4000, seed=99)
    return np.mean(target.log_probabilities(traces) - model.log_probabilities(traces))


@pytest.fixture
def mixed():
    return fit(HIDDEN.sample(300), kind="probabilistic", method="gibbs", starts=2, alphabet=["d"])


def test_scores_follow_the_definition_and_none_is_impossible(mixed):
    words = all_words("abcd", 3)
    assert mixed.probabilities(words) == pytest.approx([by_matrices(mixed, word) for word in words], rel=1e-9)
    assert np.isfinite(mixed.predict([*words, "dc" * 5000])).all()
    namespace = {}
    exec(mixed.to_python(), namespace)
    assert list(map(namespace["log_probability"], words)) == pytest.approx(mixed.predict(words))
    with pytest.warns(UserWarning, match="lacks the symbols 'e'"):
        assert mixed.predict(["cea", "ca"]).tolist() == [-math.inf, mixed.predict(["ca"])[0]]


def test_samples_follow_the_scores():
    model = fit(["a", "ab", "b"], kind="probabilistic")  # So few traces leave much to the escapes.
    counts, words = Counter(model.sample(20_000, seed=1)), all_words("ab", 2)
    assert [counts[word] / 20_000 for word in words] == pytest.approx(model.probabilities(words), abs=0.01)


def test_a_deterministic_source_gives_its_own_automaton(tmp_path):
    model = fit(DETERMINISTIC.sample(3000), kind="probabilistic")
    assert model.notes["deterministic"] and model.states == 3 + 1 and divergence(DETERMINISTIC, model) < 0.005
    assert model.result.value == pytest.approx(
        reference.total(model.result.task, model.result.examples.parts, model.result.algebra)
    )
    traces = ["bacaab", "baccab", "aa"]
    assert model.rank(traces)[0] == model.rank(traces, by="step")[0] == 1 and model.unlikely_steps(traces)[1] == 3
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict(traces).tolist() == model.predict(traces).tolist()
    with pytest.raises(InputError, match="picture of a probabilistic"):
        DFA.from_dot(model.to_dot())


def test_a_hidden_source_needs_and_gets_sampling():
    traces = HIDDEN.sample(2500)
    merged, both = (divergence(HIDDEN, fit(traces, kind="probabilistic", method=m)) for m in ("merging", None))
    assert both < 0.02 < merged


def test_a_chain_keeps_its_counts_true_to_its_paths():
    words = Words.of(["", "ab" * gibbs.BLOCK, "abc", "c" * (3 * gibbs.BLOCK + 1), "a"])
    chain = gibbs.Chain(words, 5, np.random.default_rng(0))
    for seen in (2, 2, 5, 5, 5):
        chain.sweep(seen, 0.3)
    moves, stops = np.zeros((3, 5, 5)), np.zeros(5)
    for first, past in itertools.pairwise(words.offsets):
        path = np.append(0, chain.path[first:past])
        np.add.at(moves, (words.codes[first:past], path[:-1], path[1:]), 1)
        stops[path[-1]] += 1
    assert (chain.moves() == moves).all() and (chain.counts.stops == stops).all()
    assert (chain.counts.used == np.count_nonzero(moves.sum(axis=2), axis=1)).all()


def test_a_block_is_drawn_from_its_posterior():
    words, prior, drawn = Words.of(["aab", "ba", "abb", "ab"]), 0.3, Counter()
    chain = gibbs.Chain(words, 2, np.random.default_rng(0))
    expected = Counter()
    for _ in range(4000):
        chain.sweep(4, prior)
        first, second = chain.path[-2:]
        moves, stops = chain.moves().astype(float), chain.counts.stops.astype(float)
        moves[0, 0, first] -= 1
        moves[1, first, second] -= 1
        stops[second] -= 1
        moves, stops = moves + prior, stops + 2 * prior
        totals = moves.sum(axis=(0, 2)) + stops
        odds = moves[0, 0][:, None] * moves[1] / totals[:, None] * (stops / totals)
        drawn[first, second] += 1
        expected.update(dict(np.ndenumerate(odds / odds.sum())))
    assert all(abs(drawn[path] - count) < 100 for path, count in expected.items())


def test_the_same_seed_gives_the_same_model_and_no_time_still_gives_one():
    traces = HIDDEN.sample(100)
    one, other = (fit(traces, kind="probabilistic", seed=3).predict(traces) for _ in "12")
    assert one.tolist() == other.tolist()
    with pytest.warns(UserWarning, match="give it more `seconds`"):
        assert np.isfinite(fit(traces, kind="probabilistic", seconds=0).predict(traces)).all()


def test_components_are_restored_from_a_checkpoint():
    words = Words.of(HIDDEN.sample(100))
    whole, stopped, resumed = (ensemble.Ensemble(words, None, 1, Budget(), 0) for _ in "123")
    list(whole.steps())
    next(stopped.steps())
    resumed.restore(stopped.state())
    list(resumed.steps())
    assert [c.scores.tolist() for c in resumed.components] == [c.scores.tolist() for c in whole.components]


@pytest.mark.parametrize("traces", [[""], [""] * 30, ["a" * 3000], ["ab"] * 30])
@pytest.mark.parametrize("method", [None, "gibbs"])
def test_odd_samples_are_learned(traces, method):
    assert np.isfinite(fit(traces, kind="probabilistic", method=method).predict([traces[0], ""])).all()


def test_what_is_no_distribution_is_refused(monkeypatch):
    with pytest.raises(InputError, match=r"state 0 add up to 0\.9"):
        ProbabilisticAutomaton({0: {"a": {0: 0.5}}}, 0, {0: 0.4})
    monkeypatch.setattr("instantiations.regular.automata.probabilistic.MAX_SAMPLED_LENGTH", 50)
    with pytest.raises(LimitError):
        ProbabilisticAutomaton({0: {"a": {0: 1}}}, 0, {}).sample(1)
