import operator

import numpy as np
import pytest
import torch
from torch import nn

from algebra import (
    Algebra,
    Choice,
    Example,
    Examples,
    InputError,
    Neural,
    Objects,
    OperatorError,
    Sort,
    Table,
    Task,
    Truth,
    Var,
    equal,
    laws,
    reference,
)

Point, Number = Sort("Point"), Sort("Number")
Digit = Sort("Digit", range(4))
x, y, s = Var("x", Point), Var("y", Point), Var("s", Number)


def points(*shape, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 4, shape)
    return np.eye(4)[labels] + 0.1 * rng.standard_normal((*shape, 4)), labels


def mlp(outputs=4):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, outputs))


def sums(module=None, family=None):
    algebra = Algebra()
    digit = algebra.hole("digit", [Point], Digit, Neural(module or mlp()))
    signature = ("op", [Digit, Digit], Number)
    op = algebra.hole(*signature, family) if family else algebra.define(*signature, operator.add)
    return algebra, op(digit(x), digit(y))


def pairs(term, function=np.add, count=256, seed=0):
    inputs, labels = points(count, 2, seed=seed)
    return Examples(term, {x: inputs[:, 0], y: inputs[:, 1], s: function(*labels.T)})


def accuracy(result):
    inputs, labels = points(200, seed=9)
    return (result.algebra["digit"](inputs) == labels).mean()


FAST = {"epochs": 25, "learning_rate": 0.03}


def test_digits_from_sums(capsys):
    module = mlp()
    before = [parameter.clone() for parameter in module.parameters()]
    algebra, total = sums(module)
    task, examples = Task(algebra), pairs(equal(total, s))
    result = task.fit(examples, validation=pairs(equal(total, s), seed=1), **FAST)
    assert accuracy(result) == 1
    assert result.value == task.value(examples, result.algebra) == reference.total(task, examples, result.algebra) == 1
    assert result.history[-1]["validation_loss"] < 0.05
    assert all(map(torch.equal, before, module.parameters()))
    assert capsys.readouterr() == ("", "")


def test_a_seed_reproduces_a_run_and_leaves_torch_alone():
    algebra, total = sums(nn.Sequential(nn.Dropout(0.1), mlp()))
    state = torch.get_rng_state()
    runs = [Task(algebra).fit(pairs(equal(total, s)), seed=seed, epochs=2).history for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]
    assert torch.equal(state, torch.get_rng_state())


def test_the_loss_is_the_log_probability_of_the_reference():
    algebra, total = sums()
    report = algebra.hole("report", [Digit], Digit, Neural(nn.Embedding(4, 4)))
    scale = algebra.define("scale", [Number, Digit, Number], Number, lambda a, b, c: a * b + c)
    k = Var("k", Number)
    term = equal(scale(total, report(total.args[0]), k), s) | equal(k, 2)
    inputs, _ = points(6, 2)
    examples = Examples(term, {x: inputs[:, 0], y: inputs[:, 1], k: [0, 1, 2, 5, 0, 1], s: [4, 1, 99, 11, 0, 7]})
    result = Task(algebra).fit(examples, epochs=1, starts=1, learning_rate=1e-12)
    random = {t: result.algebra[t.symbol].probabilities for t in term.subterms() if algebra.family(t)}
    chances = [reference.distribution(result.algebra, term, example.pin, random)[True] for example in examples]
    assert result.history[0]["loss"] == pytest.approx(-np.log(chances).mean(), rel=1e-5)


def test_a_choice_is_found_with_the_network():
    algebra, value = sums(family=Choice({"add": operator.add, "sub": operator.sub, "max": max, "mul": operator.mul}))
    result = Task(algebra).fit(pairs(equal(value, s), np.maximum), **FAST)
    assert (result.chosen["op"], accuracy(result)) == ("max", 1)


def test_a_numeric_term_trains_on_its_mean():
    algebra, total = sums()
    gap = algebra.define("gap", [Number, Number], Number, lambda a, b: abs(a - b))
    assert Task(algebra, goal="min").fit(pairs(gap(total, s)), **FAST).value == 0


def test_grounding_and_perception_together():
    algebra, total = sums()
    inputs, labels = points(512, 3)
    examples = Examples(equal(total, s), {s: labels[:, 0] + labels[:, 2]}, {Point: inputs})
    assert accuracy(Task(algebra).fit(examples, **FAST)) == 1


class Predicates(nn.Module):
    rows = 0

    def __init__(self):
        super().__init__()
        self.layers = mlp()

    def forward(self, inputs):
        Predicates.rows += len(inputs)
        return dict(zip("abcd", self.layers(inputs).softmax(1).unbind(1), strict=True))


def test_one_module_fills_many_holes_and_runs_once_for_each_object():
    algebra, family = Algebra(), Neural(Predicates())
    holes = [algebra.hole(name, [Point], Truth, family) for name in "abcd"]
    inputs, labels = points(100, 3)
    examples = [
        Example(holes[a](x) & holes[b](y), {Point: scene}) for scene, (a, b, _) in zip(inputs, labels, strict=True)
    ]
    result = Task(algebra).fit(examples, epochs=40, learning_rate=0.03)
    assert result.notes["starts"] == 8
    assert ((result.algebra["c"](inputs[:, 0]) > 0.5) == (labels[:, 0] == 2)).all()
    Predicates.rows = 0
    shared = Objects.of(inputs[:, 0], [[0, 1, 2], [2, 3], [0, 3]])
    Task(algebra).value(
        [Examples(holes[i](x) & holes[3](y), objects={Point: shared}) for i in range(3)], result.algebra
    )
    assert Predicates.rows == 4


class Wave(nn.Module):
    def __init__(self):
        super().__init__()
        self.frequency = nn.Parameter(torch.tensor(-2.0))

    def forward(self, t):
        return torch.sin(self.frequency * t)


def test_starts_of_a_module_with_no_linear_layer():
    algebra, t = Algebra(), np.linspace(0, 6, 64)
    wave = algebra.hole("wave", [Point], Number, Neural(Wave()))
    error = algebra.define("error", [Number, Number], Number, lambda a, b: (a - b) ** 2)
    examples, task = Examples(error(wave(x), s), {x: t, s: np.sin(t)}), Task(algebra, goal="min")
    stuck, free = (task.fit(examples, starts=starts, epochs=80, learning_rate=0.05) for starts in (1, 16))
    assert free.value < 1e-3 < 0.1 < stuck.value


def test_a_budget_stops_training():
    algebra, total = sums()
    assert not Task(algebra).fit(pairs(equal(total, s)), seconds=0).notes["finished"]


def test_a_result_that_the_operators_cannot_give_is_named():
    algebra, total = sums()
    examples = pairs(equal(total, s))
    examples.pin[s][17] = 7
    with pytest.raises(InputError, match=r"example 17: .* cannot give .*s = 7"):
        Task(algebra).fit(examples)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (mlp(5), r"must return logits \[3, 4\]"),
        (nn.Linear(3, 4), r"digit failed on a batch \[3, 4\]"),
        (nn.Sequential(mlp(), nn.Softmax(1)), "remove its softmax"),
    ],
)
def test_a_module_that_does_not_fit_is_named(module, message):
    algebra, total = sums(module)
    with pytest.raises(OperatorError, match=message):
        Task(algebra).fit(pairs(equal(total, s)))


def test_a_free_table_is_found_with_the_network():
    algebra, table = Algebra(), np.array([[0, 1, 1, 3], [2, 0, 3, 3], [1, 2, 0, 0], [3, 3, 1, 2]])
    digit = algebra.hole("digit", [Point], Digit, Neural(mlp()))
    op, label = algebra.hole("op", [Digit, Digit], Digit, Table()), Var("label", Digit)
    inputs, labels = points(512, 2)
    weak = Examples(
        equal(op(digit(x), digit(y)), label), {x: inputs[:, 0], y: inputs[:, 1], label: table[tuple(labels.T)]}
    )
    result = Task(algebra).fit([weak, Examples(equal(digit(x), label), {x: np.eye(4), label: range(4)})], **FAST)
    assert [[result.algebra["op"](a, b) for b in range(4)] for a in range(4)] == table.tolist()


class Pairs(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, a, b):
        return self.layers(torch.cat([a, b], dim=1))


@pytest.mark.parametrize("finite", [True, False])
def test_a_law_teaches_a_network_what_the_examples_leave_out(finite):
    algebra = Algebra()
    larger = algebra.hole("larger", [Point, Point], Digit if finite else Number, Neural(Pairs(4 if finite else 1)))
    error, label = (
        algebra.define("error", [Number, Number], Number, lambda a, b: -((a - b) ** 2)),
        Var("label", larger.result),
    )
    term = equal(larger(x, y), label) if finite else error(larger(x, y), label)
    inputs, labels = points(512, 2)
    examples = Examples(term, {x: inputs[:, 0], y: inputs[:, 1], label: labels.max(axis=1)})
    seen, mirrored = examples.select(labels[:, 0] <= labels[:, 1]), labels[:, 0] > labels[:, 1]
    right = []
    for known in ([], [laws.commutative(larger)]):
        learned = Task(algebra).fit(seen, laws=known, epochs=40, learning_rate=0.01).algebra["larger"]
        right.append(np.mean(learned(inputs[:, 0], inputs[:, 1]).round()[mirrored] == labels[mirrored, 0]))
    assert right[0] < 0.7 < 0.95 < right[1]
