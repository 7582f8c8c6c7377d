"""Wrong labels, the verdict on a found operator, and the default networks, for a task as a user writes it."""

import itertools
import operator

import numpy as np
import pytest
import torch

from algebra import (
    Algebra,
    Bool,
    Choice,
    DoubtWarning,
    Example,
    Examples,
    Grammar,
    InputError,
    LogitLoss,
    Neural,
    OpenRelabellings,
    Sort,
    Table,
    Task,
    Unsatisfiable,
    Var,
    equal,
)

Image, Number = Sort("Image"), Sort("Number")
Digit = Sort("Digit", range(4), within=Number)
x, y, s = Var("x", Image), Var("y", Image), Var("s", Number)


def pairs(count, blur=0.1, seed=0):
    rng = np.random.default_rng(seed)
    hidden = rng.integers(4, size=(2, count))
    return np.eye(4)[hidden] + blur * rng.standard_normal((2, count, 4)), hidden


def task_with(sigma, result=Number):
    algebra = Algebra()
    torch.manual_seed(0)
    digit = algebra.hole("digit", [Image], Digit, Neural(torch.nn.Linear(4, 4)))
    op = (algebra.define if callable(sigma) else algebra.hole)("op", [Digit, Digit], result, sigma)
    return Task(algebra), op(digit(x), digit(y))


def examples(term, images, labels):
    return Examples(equal(term, s), {x: images[0], y: images[1], s: labels})


QUICK = {"epochs": 15, "learning_rate": 0.1}


@pytest.mark.parametrize("noise", ["auto", 0.3, 0])
def test_wrong_labels_are_counted_and_listed(noise, tmp_path):
    (images, hidden), (task, term) = pairs(600), task_with(operator.add)
    wrong = np.arange(600) % 10 < 3
    labels = (hidden.sum(0) + wrong * np.random.default_rng(1).integers(1, 7, 600)) % 7
    task.fit(examples(term, images, labels), noise=noise, **QUICK).save(tmp_path / "model")
    result = task.load(tmp_path / "model")
    assert result.noise == pytest.approx(0.3, abs=0.03)
    assert len(set(result.suspects) ^ set(np.flatnonzero(wrong))) < 10


@pytest.mark.parametrize("validated", [False, True])
def test_wrong_labels_that_a_network_learns_by_heart_are_counted(validated):
    rng, algebra = np.random.default_rng(0), Algebra()
    hidden, wrong = rng.integers(4, size=(2, 1000)), np.arange(1000) % 10 < 4
    images = np.eye(4, 60)[hidden] + 0.3 * rng.standard_normal((2, 1000, 60))
    labels = (hidden.sum(0) + wrong * rng.integers(1, 7, 1000)) % 7
    digit = algebra.hole("digit", [Image], Digit, Neural(rescale=False))
    data, held_out = (examples(digit(x) + digit(y), images[:, at], labels[at]) for at in (slice(700), slice(700, None)))
    with pytest.warns(DoubtWarning, match="by heart"):
        result = Task(algebra).fit(data, validation=held_out if validated else None, noise="auto", epochs=15, starts=2)
    assert len(result.suspects) < 0.33 * 700 and result.noise == pytest.approx(0.4, abs=0.06)


def test_labels_that_are_taken_from_other_examples_are_counted():
    (images, hidden), (task, term) = pairs(900, blur=0.35), task_with(max)
    labels = np.where(np.arange(900) % 2, hidden.max(0), np.roll(hidden.max(0), 1))
    result = task.fit(examples(term, images, labels), noise="auto", **QUICK)
    assert result.noise == pytest.approx((labels != hidden.max(0)).mean(), abs=0.04)


def test_hard_instances_are_not_wrong_labels():
    (images, hidden), (task, term) = pairs(600, blur=0.5), task_with(operator.add)
    result = task.fit(examples(term, images, hidden.sum(0)), noise="auto", **QUICK)
    assert result.value < 0.75 and result.noise < 0.05 and len(result.suspects) < 10


def test_an_impossible_label_is_a_suspect_where_labels_may_be_wrong():
    (images, hidden), (task, term) = pairs(200), task_with(operator.add)
    labels = np.where(np.arange(200) == 7, 99, hidden.sum(0))
    assert task.fit(examples(term, images, labels), noise="auto", **QUICK).suspects == [7]
    with pytest.raises(InputError, match="noise is a share"):
        task.fit(examples(term, images, labels), noise=1)


def test_flipped_truth_values_are_found():
    (images, hidden), (task, term) = pairs(800), task_with(operator.lt, Bool)
    wrong, truth = np.arange(800) % 10 == 0, Var("truth", Bool)
    data = Examples(equal(term, truth), {x: images[0], y: images[1], truth: (hidden[0] < hidden[1]) ^ wrong})
    result = task.fit(data, noise="auto", **QUICK)
    assert result.noise == pytest.approx(0.1, abs=0.02) and len(set(result.suspects) ^ set(np.flatnonzero(wrong))) < 10


LISTED = {"sum": operator.add, "max": max, "product": operator.mul}


@pytest.mark.parametrize("blur", [0.1, 0.45])
def test_a_listed_operator_is_supported_however_hard_the_instances(blur):
    task, term = task_with(Choice(LISTED))
    data, held_out = (examples(term, i, h.max(0)) for i, h in (pairs(600, blur), pairs(300, blur, 1)))
    result = task.fit(data, validation=held_out, **QUICK)
    assert result.chosen["op"] == "max" and result.verdict.supported and not result.doubts
    assert set(result.verdict.rivals) == {"sum", "product"} and result.verdict.held_out


def test_the_best_of_wrong_operators_is_doubted_even_among_single_examples():
    (images, hidden), (task, term) = pairs(400), task_with(Choice(LISTED))
    labels = np.minimum(hidden.sum(0), 4).tolist()
    data = [Example(equal(term, label), pin={x: a, y: b}) for a, b, label in zip(*images, labels, strict=True)]
    with pytest.warns(DoubtWarning, match="a free table explains the examples better"):
        assert not task.fit(data, epochs=8, learning_rate=0.1).verdict.supported


@pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
def test_a_table_for_random_labels_is_doubted():
    task, term = task_with(Table(), Digit)
    data, held_out = (examples(term, pairs(200, seed=n)[0], pairs(200, seed=n + 2)[1][0]) for n in (0, 1))
    assert "operator" in [doubt.kind for doubt in task.fit(data, validation=held_out, epochs=5).doubts]


@pytest.mark.parametrize("shape", [(4,), (8, 8)])
def test_a_hole_without_a_module_gets_a_network_for_its_data(shape, tmp_path):
    rng, algebra = np.random.default_rng(0), Algebra()
    hidden = rng.integers(4, size=(2, 300))
    images = 500 + 100 * (rng.standard_normal((4, *shape))[hidden] + 0.1 * rng.standard_normal((2, 300, *shape)))
    digit = algebra.hole("digit", [Image], Digit, Neural())
    task = Task(algebra)
    task.fit(examples(digit(x) + digit(y), images, hidden.sum(0)), epochs=15).save(tmp_path / "model")
    assert (task.load(tmp_path / "model").algebra["digit"](images[0]) == hidden[0]).mean() > 0.98


def test_the_default_network_regresses_on_several_arguments():
    algebra, a, d = Algebra(), Var("a", Number), Var("d", Digit)
    f = algebra.hole("f", [Number, Digit], Number, Neural())
    numbers, digits = np.linspace(0, 1, 200), np.arange(200) % 4
    data = Examples((f(a, d) - s) ** 2, {a: numbers, d: digits, s: numbers + (digits == 2)})
    assert Task(algebra, goal="min").fit(data, epochs=30).value < 0.02


def anchors(task, images, hidden, labels):
    rows, known = [int(np.argmax(hidden[0] == label)) for label in labels], Var("known", Digit)
    return Examples(equal(task.algebra.symbols["digit"](x), known), {x: images[0, rows], known: hidden[0, rows]})


def task_with_formulas(rules, **options):
    task, term = task_with(Grammar(rules, **options))
    for name in ("add", "sub", "mul", "mod"):
        task.algebra.define(name, [Number, Number], Number, getattr(operator, name))
    return task, term


ARITHMETIC = "E -> add[E, E] | sub[E, E] | mul[E, E] | mod[E, 5] | a | b | 2"


def test_a_formula_is_found_among_more_than_can_be_listed(tmp_path):
    (images, hidden), (task, term) = pairs(400), task_with_formulas(ARITHMETIC)
    data, held_out = (examples(term, i, (h[0] + 2 * h[1]) % 5) for i, h in ((images, hidden), pairs(100, seed=1)))
    task.fit([data, anchors(task, images, hidden, [1])], validation=held_out, **QUICK).save(tmp_path / "model")
    result = task.load(tmp_path / "model")
    assert all(result.algebra["op"](a, b) == (a + 2 * b) % 5 for a in range(4) for b in range(4))
    assert (result.algebra["digit"](images[0]) == hidden[0]).all()
    assert result.verdict.supported and result.verdict.held_out and result.relabellings().count == 1


def test_a_formula_that_is_another_with_its_labels_reversed_is_doubted():
    (images, hidden), (task, term) = pairs(400), task_with_formulas(ARITHMETIC)
    with pytest.warns(DoubtWarning, match="2 readings"):
        result = task.fit(examples(term, images, hidden[1] - hidden[0]), **QUICK)
    assert result.relabellings() == OpenRelabellings(2, [{"digit": {0: 3, 1: 2, 2: 1, 3: 0}}], {"digit": [0]})


def test_no_formula_is_named_for_a_table_that_none_agrees_with():
    (images, hidden), (task, term) = pairs(400), task_with_formulas(ARITHMETIC, max_size=8)
    with pytest.raises(Unsatisfiable, match=r"a free table explains 100% of the examples, but none of [\d,]+ formulas"):
        task.fit(examples(term, images, TABLE[*hidden]), **QUICK)


def test_a_search_for_a_formula_that_has_no_time_leaves_a_model_and_a_checkpoint(tmp_path):
    (images, hidden), (task, term) = pairs(100), task_with_formulas(ARITHMETIC)
    with pytest.warns(DoubtWarning, match="the search for op"):
        result = task.fit(examples(term, images, hidden.sum(0)), seconds=1e-6, checkpoint=tmp_path / "checkpoint")
    assert not result.algebra.holes and (tmp_path / "checkpoint").exists()


TABLE = np.array([[3, 1, 1, 0], [2, 2, 3, 1], [0, 3, 3, 3], [1, 0, 2, 1]])


@pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
@pytest.mark.parametrize(
    ("labelled", "count", "settled_by"), [([], 24, [0, 1, 2]), ([0, 2], 2, [1]), ([1, 2, 3], 1, [])]
)
def test_the_classes_of_a_free_table_are_named_by_labelled_instances(labelled, count, settled_by):
    (images, hidden), (task, term) = pairs(400), task_with(Table(), Digit)
    result = task.fit([examples(term, images, TABLE[*hidden]), anchors(task, images, hidden, labelled)], **QUICK)
    left_open, named = result.relabellings(), np.isin(hidden[0], labelled)
    assert (left_open.count, left_open.settled_by.get("digit", [])) == (count, settled_by)
    assert [doubt.kind for doubt in result.doubts] == (["relabelling"] if count > 1 else [])
    assert result.value == 1 and (result.algebra["digit"](images[0]) == hidden[0])[named].all()


@pytest.mark.parametrize("sigma", [operator.xor, lambda a, b: (a + b) % 3, operator.gt, max])
@pytest.mark.parametrize("anchored", [False, True])
def test_the_relabellings_of_two_classifiers_are_those_of_brute_force(sigma, anchored):
    algebra, Label = Algebra(), Sort("Label", range(3), within=Number)
    f, g = (algebra.hole(name, [Image], Label, Neural(torch.nn.Identity())) for name in "fg")
    op = algebra.define("op", [Label, Label], Number, lambda a, b: int(sigma(a, b)))
    data = [Example(equal(op(f(x), g(y)), s), pin={x: 0, y: 0, s: 0})]
    data += [Example(equal(g(x), 1), pin={x: 0})] if anchored else []
    found = Task(algebra).evaluate(data, algebra.fill(f=int, g=int)).relabellings()
    maps, tuples = list(itertools.product(range(3), repeat=3)), list(itertools.product(range(3), repeat=2))
    true = {(p, q) for p in maps for q in maps if all(sigma(p[a], q[b]) == sigma(a, b) for a, b in tuples)}
    true = {(p, q) for p, q in true if q[1] == 1 or not anchored} - {((0, 1, 2),) * 2}
    assert {(tuple(h["f"].values()), tuple(h["g"].values())) for h in found.maps} == true and found.count == len(
        true
    ) + 1
    fixed = [("fg".index(name), label) for name, labels in found.settled_by.items() for label in labels]
    assert all(any(both[hole][label] != label for hole, label in fixed) for both in true)


def test_a_loss_on_logits_trains_its_own_parameters_too():
    class Supervised(LogitLoss):
        def __init__(self):
            super().__init__()
            self.level = torch.nn.Parameter(torch.zeros(()))

        def forward(self, logits, rows):
            second = torch.nn.functional.cross_entropy(logits[1], torch.tensor(hidden[1, rows]), reduction="none")
            return second + (self.level - 2) ** 2

    (images, hidden), (task, term), loss = pairs(200), task_with(operator.add), Supervised()
    assert task.fit(examples(term, images, hidden.sum(0)), loss=loss, epochs=30, learning_rate=0.1).value == 1
    assert loss.level.item() == pytest.approx(2, abs=0.1)


def test_a_network_that_is_already_sure_names_the_wrong_labels():
    hidden = np.random.default_rng(0).integers(4, size=(2, 200))
    sums = hidden.sum(axis=0)
    sums[:30] = (sums[:30] + 3) % 7
    sure = torch.nn.Linear(4, 4, bias=False)
    sure.weight.data = 1000 * torch.eye(4)
    algebra, x, y, s = Algebra(), Var("x", Image), Var("y", Image), Var("s", Number)
    digit = algebra.hole("digit", [Image], Digit, Neural(sure, rescale=False))
    examples = Examples(equal(digit(x) + digit(y), s), {x: np.eye(4)[hidden[0]], y: np.eye(4)[hidden[1]], s: sums})
    assert sorted(Task(algebra).fit(examples, noise=0.15, epochs=1, starts=1).suspects) == list(range(30))
