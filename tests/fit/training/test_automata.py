"""A table under a fold is learned together with the classifier that feeds it."""

import functools
import itertools

import numpy as np
import pytest
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Table, Task, Var, each, equal, fold
from algebra.engine.corpus import Corpus
from algebra.fit.problem import Problem
from algebra.fit.training.automata import soft
from algebra.fit.training.automata.merging import best_machine, merged
from algebra.fit.training.automata.recognition import folded_table
from algebra.fit.training.automata.sample import Sample
from algebra.fit.training.automata.words import Words

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
Point, Letter, State = Sort("Point"), Sort("Letter", "abc"), Sort("State", range(5))
x, xs = Var("x", Point), Var("xs", Seq(Point))
flag, state, letter = Var("flag", Bool), Var("state", State), Var("letter", Letter)
QUICK = {"epochs": 10, "learning_rate": 0.05}


def drawn(count, lengths, symbols=3):
    rng = np.random.default_rng(count)
    words = [rng.integers(symbols, size=rng.choice(lengths)) for _ in range(count)]
    return words, [(np.eye(3)[word] + rng.normal(0, 0.1, (len(word), 3))).astype(np.float32) for word in words]


def template(states=State, module=None):
    torch.manual_seed(0)
    algebra = Algebra()
    read = algebra.hole("read", [Point], Letter, Neural(module or nn.Linear(3, 3)))
    step = algebra.hole("step", [states, Letter], states, Table())
    return algebra, read, step


def problem_of(algebra, examples):
    return Problem(Task(algebra), algebra, Corpus(Task(algebra), examples))


def both_even(count, lengths, read, step, accepts, first=0):
    words, points = drawn(count, lengths)
    labels = [(word == 0).sum() % 2 == (word == 1).sum() % 2 == 0 for word in words]
    return Examples(equal(accepts(fold(step, each(read, xs), first)), flag), {xs: points, flag: labels})


def test_two_parities_are_learned_with_the_fewest_states_and_the_network_keeps_its_names():
    trained = nn.Linear(3, 3)
    trained.weight.data = 3 * torch.eye(3)[[2, 0, 1]]
    algebra, read, step = template(module=trained)
    holes = read, step, algebra.hole("accepts", [State], Bool, Table()), algebra.hole("start", [], State, Table())()
    result = Task(algebra).fit(both_even(300, range(6), *holes), **QUICK)
    assert result.notes["automaton"] == {"rounds": 1, "states": 4, "errors": 0}
    assert Task(algebra).value(both_even(50, [20], *holes), result.algebra) == 1
    assert result.predict(read(x), {x: np.eye(3)}).tolist() == ["b", "c", "a"]


def test_a_fold_without_a_first_state_learns_a_group_in_the_names_of_its_labelled_instances():
    algebra, read, step = template(Letter)
    (words, points), names = drawn(300, [3, 4]), np.array(Letter.carrier)
    totals = Examples(
        equal(fold(step, each(read, xs)), letter), {xs: points, letter: [names[w.sum() % 3] for w in words]}
    )
    result = Task(algebra).fit([totals, Examples(equal(read(x), letter), {x: np.eye(3), letter: names})], **QUICK)
    assert result.algebra["step"].positions.tolist() == [[0, 1, 2], [1, 2, 0], [2, 0, 1]]


def test_a_resumed_fit_goes_on_with_its_lesson(tmp_path, monkeypatch):
    monkeypatch.setattr(soft, "STEPS", 5)
    algebra, read, step = template()
    examples = both_even(100, [0, 0, 0, 2], read, step, algebra.hole("accepts", [State], Bool, Table()))
    fit = functools.partial(Task(algebra).fit, examples, **QUICK)

    def fail(trainer):
        if trainer.step == 3:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fit(checkpoint=tmp_path / "state", checkpoint_seconds=0, callbacks=[fail])
    assert fit(checkpoint=tmp_path / "state", resume=True).history == fit().history


FORMS = {
    "a known test of the state": lambda read, step, back, accepts: fold(step, each(read, xs), 2) > 1,
    "a given first state": lambda read, step, back, accepts: equal(accepts(fold(step, each(read, xs), state)), flag),
    "the state second": lambda read, step, back, accepts: ~accepts(fold(lambda q, p: back(read(p), q), xs, 0)),
}


def with_more_tables():
    algebra, read, step = template()
    back = algebra.hole("back", [Letter, State], State, Table({("a", 0): 3}))
    return algebra, (read, step, back, algebra.hole("accepts", [State], Bool, Table()))


def examples_of(term):
    columns = {xs: drawn(12, range(1, 5))[1], state: np.arange(12) % 5, flag: np.arange(12) % 3 == 0}
    return Examples(term, {variable: columns[variable] for variable in term.variables})


@pytest.mark.parametrize("form", FORMS)
def test_the_words_have_the_likelihood_that_the_engine_gives(form, monkeypatch):
    monkeypatch.setattr(soft, "_WRONG", 0)
    algebra, holes = with_more_tables()
    examples = examples_of(FORMS[form](*holes))
    problem, loss = problem_of(algebra, examples), Task(algebra).loss(examples, starts=1)
    folded, modules = folded_table(problem), {n.holes[0]: n.copies[0] for n in loss.networks}
    sample, (classifier, step, output, _, state_at) = (
        Sample(problem, folded, loss.filling(0)),
        vars(folded.holes).values(),
    )
    steps = modules[step]().softmax(-1).swapaxes(0, state_at)
    outputs = modules[output]().softmax(-1) if output else torch.eye(5)
    logits = modules[classifier](torch.from_numpy(sample.instances(np.arange(sample.size))))
    found = soft.log_likelihoods(soft.Models(steps[None], outputs[None], torch.eye(3)[None]), sample.words, logits)
    assert found.item() == pytest.approx(-12 * loss().item(), rel=1e-4)
    assert ((steps > 0).numpy() == sample.words.allowed_steps).all()


@pytest.mark.parametrize(
    "term",
    [
        lambda read, step, back, accepts: accepts(fold(step, each(read, xs), 0)) & equal(read(xs[0]), "a"),
        lambda read, step, back, accepts: equal(fold(step, each(read, xs), 0), fold(step, each(read, xs), 1)),
        lambda read, step, back, accepts: accepts(back("a", fold(step, each(read, xs), 0))),
        lambda read, step, back, accepts: accepts(step(0, read(xs[0]))),
    ],
)
def test_a_term_that_is_more_or_less_than_a_word_gets_no_search(term):
    algebra, holes = with_more_tables()
    assert folded_table(problem_of(algebra, examples_of(term(*holes)))) is None


def test_states_that_the_words_do_not_need_are_merged():
    spelled = [word for length in range(5) for word in itertools.product([0, 1], repeat=length)]
    letters = np.array([(-1,) * (4 - len(word)) + word for word in spelled])
    wanted = np.eye(2, dtype=bool)[[sum(word) % 2 for word in spelled]]
    nothing, free = (np.zeros(0, int), np.zeros((0, 2), bool)), (np.ones((6, 2, 6), bool), np.ones((6, 2), bool))
    words = Words(letters, np.zeros(31, int), wanted, *nothing, *free).longest_first(np.arange(31))
    counter = np.array([[count, min(count + 1, 5)] for count in range(6)])  # right up to five ones, and no further
    machine = merged(best_machine(counter[None], words, np.arange(2)), words, np.arange(2))
    assert (machine.errors, machine.reached.sum()) == (0, 2)
    assert machine.outputs[functools.reduce(lambda q, _: machine.steps[q, 1], range(8), 0)] == 0
