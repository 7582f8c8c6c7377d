import math

import numpy as np
import pytest

from algebra import Budget, DoubtWarning, Examples, InputError, reference
from instantiations.regular import DFA, Contradiction, String, accept, automaton, learn, random_problem, task, x
from instantiations.regular.completion.facts import Facts
from instantiations.regular.completion.prefix_tree import Completion
from instantiations.regular.merging import methods, outvoting
from instantiations.regular.merging.evidence import structure_bits, votes
from instantiations.regular.merging.noise import Labels
from instantiations.regular.merging.posterior import Merger
from instantiations.regular.readers.sources import labelled
from tests.regular.drawn import all_words, example

THREES = DFA.from_regex("(0|1(01*0)*1)*")
NUMBERS = [f"{n:b}" for n in range(1, 201)]

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")


@pytest.fixture(autouse=True)
def shorter_proofs(monkeypatch):
    monkeypatch.setattr(methods, "SHORT_ATTEMPT", 1)


def flipped(target, words, wrong):
    return target.accepts(words) ^ np.isin(np.arange(len(words)), wrong)


def test_wrong_labels_are_outvoted_and_listed():
    with pytest.warns(DoubtWarning, match="2 of the 200 labels were outvoted"):
        model = learn(NUMBERS, flipped(THREES, NUMBERS, [35, 120]))
    assert model == THREES and model.suspects == [35, 120] and model.notes["noise"] == 0.01


@pytest.mark.parametrize("options", [{"noise": 0}, {"method": "edsm"}])
def test_strict_fits_keep_every_label(options):
    labels = flipped(THREES, NUMBERS, [35, 120])
    model = learn(NUMBERS, labels, **options)
    assert (model.accepts(NUMBERS) == labels).all() and not model.suspects
    assert task().fit(labelled(NUMBERS, labels)[0]).value


@pytest.mark.parametrize("noise", ["auto", 0.1])
def test_a_tenth_of_the_labels_may_be_wrong(noise):
    target, words, _ = random_problem(16, 2500, test=0, seed=5)
    wrong = np.flatnonzero(np.random.default_rng(0).random(len(words)) < 0.1)
    model = learn(words, flipped(target, words, wrong), noise=noise)
    assert (model.accepts(words) == target.accepts(words)).mean() > 0.997
    assert len(set(model.suspects) ^ set(wrong)) < 8


def test_a_long_exact_fit_is_abandoned(monkeypatch):
    monkeypatch.setattr(outvoting, "_LONG_EDSM", 1)
    monkeypatch.setattr(outvoting, "_PROBE_IN_EDSM", 10)
    monkeypatch.setattr("instantiations.regular.merging.greedy._SLICE", 20_000)
    monkeypatch.setattr(methods.Learner, "_briefly_exact", lambda *_: pytest.fail("EDSM came to its end"))
    words = all_words("01", 10)
    assert learn(words, flipped(THREES, words, np.random.default_rng(0).choice(len(words), 100))) == THREES


@pytest.mark.parametrize(("states", "strings"), [(8, 60), (16, 400), (32, 500), (64, 4456)])
def test_clean_labels_give_the_exact_fit(states, strings):
    target, words, _ = random_problem(states, strings, test=0, seed=1)
    model, strict = learn(words, target.accepts(words)), learn(words, target.accepts(words), noise=0)
    assert model.transitions == strict.transitions and model == strict and not model.suspects


def test_a_rare_class_is_not_taken_for_noise():
    words = all_words("ab", 7)
    labels = [word in ("abba", "bbbbab", "aabaaab") for word in words]
    assert learn(words, labels).accepts(words).tolist() == labels


def test_a_word_with_both_labels_is_outvoted_only_if_the_rest_can_tell():
    model = learn([*NUMBERS, "110"], [*THREES.accepts(NUMBERS), False])
    assert model == THREES and model.suspects == [200]
    with pytest.raises(Contradiction):
        learn(["110", "1", "110"], [1, 0, 0])


def test_the_total_is_the_share_of_true_examples():
    labels = flipped(THREES, NUMBERS, [35])
    groups = [[w] for w, label in zip(NUMBERS, labels, strict=True) if label]
    rejected = [w for w, label in zip(NUMBERS, labels, strict=True) if not label]
    examples = [Examples(accept(x), objects={String: groups}), example("reject", *rejected)]
    result = task(noise="auto").fit(examples)
    assert result.value == pytest.approx(reference.total(result.task, examples, result.algebra)) and not result.optimal
    assert automaton(result) == THREES and result.notes["suspects"] == [len(groups)]


def test_the_fold_sums_up_the_marginal_likelihood():
    target, words, _ = random_problem(8, 200, test=0)
    labels, rate, share = flipped(target, words, range(0, 200, 17)), 0.1, 0.3
    sketch = Labels(Completion.of(Facts.of(labelled(words, labels)[0])), None).sketch
    found, bits = Merger(sketch, votes(sketch, rate, share), Budget()).greedy()
    ends = DFA.from_arrays("01", found.label > 0, found.source, found.symbol, found.target).run(words)

    def likelihood(votes):
        accepted, rejected = votes.sum(), (~votes).sum()
        return math.log2(
            share * (1 - rate) ** accepted * rate**rejected + (1 - share) * rate**accepted * (1 - rate) ** rejected
        )

    gain = sum(likelihood(labels[ends == state]) for state in range(found.states)) - sum(map(likelihood, labels))
    assert bits == pytest.approx(structure_bits(found.states, len(found.source)) - gain, abs=0.5)


@pytest.mark.parametrize(
    "options", [{"noise": 0.5}, {"noise": "some"}, {"noise": -0.1}, {"noise": 0.1, "method": "rpni"}]
)
def test_a_rate_that_cannot_be_used_is_refused(options):
    with pytest.raises(InputError, match="noise"):
        learn(["a", "b"], [1, 0], **options)


@pytest.mark.parametrize("extra", [example("apart", "0", "1"), example("same", "1", "100")])
def test_one_equiv_among_labelled_words_does_not_memorise_them(extra):
    result = task(noise="auto").fit([*labelled(NUMBERS, THREES.accepts(NUMBERS))[0], extra])
    assert automaton(result) == THREES and result.notes["method"] == "edsm+exact"


def test_equiv_examples_that_spell_out_an_automaton_are_completed():
    result = task().fit([example("accept", "", "abab"), example("same", "", "ab")])
    assert automaton(result) == DFA.from_regex("(ab)*") and result.notes["method"] == "completion"


def test_a_chance_fit_and_an_unfinished_search_are_doubted():
    target, words, _ = random_problem(32, 300, test=0)
    kinds = {
        m: [d.kind for d in learn(words, target.accepts(words), m, seconds=s).doubts]
        for m, s in [(None, None), ("search", 0), ("exact", 0)]
    }
    assert kinds == {None: ["chance-fit"], "search": ["unfinished"], "exact": ["unfinished"]}
    assert not learn(NUMBERS, THREES.accepts(NUMBERS)).doubts
