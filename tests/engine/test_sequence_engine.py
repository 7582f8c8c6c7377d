"""The engine agrees with the reference on sequences, with known operators and with probabilities."""

import itertools
import math
import operator

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from algebra import (
    Algebra,
    Bool,
    Example,
    Examples,
    InputError,
    Neural,
    Objects,
    Seq,
    Sort,
    Task,
    Truth,
    Var,
    all_different,
    all_of,
    among,
    any_of,
    count,
    each,
    equal,
    exactly_one,
    exists,
    fold,
    forall,
    length_of,
    max_of,
    min_of,
    reference,
    sum_of,
)
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator

X, Trit, N = Sort("X"), Sort("Trit", range(3)), Sort("N")
A = Algebra(logic="product")
weigh = A.define(
    "weigh", [Seq(Trit)], N, lambda ts: sum(place * t for place, t in enumerate(ts)) if type(ts) is list else None
)
ordered = A.define("ordered", [Seq(Trit)], Seq(Trit), sorted)
label = A.hole("label", [X], Trit, Neural(nn.Identity()))
flags = A.hole("flags", [X], Seq(Bool, 2), Neural(nn.Identity()))
size = A.hole("size", [X], N, Neural(nn.Identity()))
degree = A.hole("degree", [X], Truth, Neural(nn.Identity()))
near = A.hole("near", [X, X], Bool, Neural(nn.Identity()))
xs, x, z, k = Var("xs", Seq(X)), Var("x", X), Var("z", X), Var("k", N)

INSTANCES = 3
rng = np.random.default_rng(0)
LOGITS = {
    "label": torch.tensor(rng.normal(size=(INSTANCES, 3))),
    "flags": torch.tensor(rng.normal(size=(INSTANCES, 2, 2))),
    "near": torch.tensor(rng.normal(size=(INSTANCES, INSTANCES, 2))),
    "size": torch.tensor([0.5, 1.25, -2.0], dtype=torch.float64, requires_grad=True),
    "degree": torch.tensor([0.25, 0.5, 0.875], dtype=torch.float64, requires_grad=True),
}


class Soft:
    """A network that looks its output up."""

    def __init__(self, name):
        self.name, self.random, self.source, self.calls = name, name in ("label", "flags", "near"), self, 0

    def outputs(self, symbol, columns):
        self.calls += 1
        return {self.name: LOGITS[self.name][tuple(torch.as_tensor(column) for column in columns)]}

    def __call__(self, *args):
        raise AssertionError("only whole columns are expected")


def worlds(names):
    """Each filling of the classifiers among `names`, with its probability."""
    tables = {name: LOGITS[name].softmax(-1).numpy() for name in ("label", "flags", "near") if name in names}
    cells = [(name, cell) for name, table in tables.items() for cell in np.ndindex(table.shape[:-1])]
    for outcome in itertools.product(*(range(tables[name].shape[-1]) for name, _ in cells)):
        world = dict(zip(cells, outcome, strict=True))
        yield filled(world), math.prod(tables[name][cell][value] for (name, cell), value in world.items())


def filled(world):
    return A.fill(
        label=lambda i: world["label", (i,)],
        flags=lambda i: [bool(world["flags", (i, place)]) for place in range(2)],
        near=lambda i, j: bool(world["near", (i, j)]),
        size=lambda i: LOGITS["size"][i].item(),
        degree=lambda i: LOGITS["degree"][i].item(),
    )


def expected_values(examples, names):
    means = np.zeros(len(examples))
    for algebra, probability in worlds(names):
        means += probability * np.array([reference.total(Task(A), example, algebra) for example in examples], float)
    return means


def soft_values(examples):
    soft = A.fill({name: Soft(name) for name in LOGITS})
    values = Evaluator(Task(A), soft, Corpus(Task(A), examples)).run().values
    return (values.exp() if examples.term.sort == Bool else values).detach().numpy(), soft


labels = each(label, xs)
sequences = st.recursive(
    st.just(labels),
    lambda inner: st.one_of(
        inner.map(lambda s: s[::-1]),
        inner.map(lambda s: operator.add(s[1:], [label(x)])),
        inner.map(lambda s: operator.add([s[-1], 2], s[:1])),
    ),
    max_leaves=2,
)
numbers = st.one_of(
    *(sequences.map(f) for f in (weigh, sum_of, max_of, min_of, length_of)),
    sequences.map(lambda s: count(s, 1)),
    sequences.map(lambda s: ordered(s)[0] * 2 - s[0]),
    sequences.map(lambda s: fold(lambda state, t: (2 * state + t) % 5, s, 1)),
    sequences.map(lambda s: -sum_of(each(operator.mul, s, s[::-1])) // 2),
    sequences.map(lambda s: s[k % length_of(s)] + 0),
)
formulas = st.one_of(
    numbers.map(lambda number: equal(number + 0, k)),
    st.tuples(numbers, numbers).map(lambda pair: pair[0] < pair[1]),
    sequences.map(all_different),
    sequences.map(lambda s: among(label(x), s)),
    sequences.map(lambda s: equal(s, s[::-1])),
    *(sequences.map(lambda s, f=f: f(each(lambda t: t >= k, s))) for f in (exactly_one, all_of, any_of)),
)
rows = st.lists(
    st.tuples(st.lists(st.integers(0, 2), min_size=1, max_size=3), st.integers(0, 2), st.integers(0, 3)),
    min_size=1,
    max_size=3,
)


def examples_of(term, data):
    return Examples(term, dict(zip((xs, x, k), map(list, zip(*data, strict=True)), strict=True)))


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.one_of(numbers, formulas, sequences), rows)
def test_values_are_those_of_the_reference(term, data):
    algebra, examples = filled({("label", (i,)): (i + 1) % 3 for i in range(3)}), examples_of(term, data * 5)
    expected = [reference.evaluate(algebra, term, example.pin) for example in examples]
    assert Evaluator(Task(A), algebra, Corpus(Task(A), examples)).predict().tolist() == expected


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.one_of(numbers, formulas).filter(lambda term: "length_of" not in str(term).replace("% length_of", "")), rows)
def test_probabilities_are_those_of_all_worlds_also_where_an_instance_repeats(term, data):
    examples = examples_of(term, data)
    assert soft_values(examples)[0] == pytest.approx(expected_values(examples, ["label"]))


@pytest.mark.parametrize(
    ("term", "names"),
    [
        (equal(count(flags(x) + flags(xs[0])), k), ["flags"]),
        (all_of(each(lambda e: any_of(flags(e)), xs)), ["flags"]),
        (abs(sum_of(labels) * size(x) - k), ["label"]),
        (sum_of(each(lambda e: label(e) * size(e), xs)) - size(x), ["label"]),
        (equal(label(x), 1) & degree(xs[0]), ["label"]),
        (label(x) * size(xs[0]) < k, ["label"]),
        (exists(z, equal(label(z), label(x))), ["label"]),
        (forall(z, near(z, x) | ~near(x, z)), ["near"]),
        (exists(z, equal(label(z), 0) & degree(z)), ["label"]),
    ],
    ids=str,
)
def test_many_outputs_regressors_and_quantifiers(term, names):
    pin = {xs: [[0, 1], [2], [1, 1, 0], [0, 2]], x: [2, 2, 0, 1], k: [2, 2, 1, 0]}
    examples = Examples(term, pin, {X: [[0, 1], [2, 0, 1], [], [1, 2]]})
    assert soft_values(examples)[0] == pytest.approx(expected_values(examples, names))


def test_ragged_rows_take_one_pass_of_the_network():
    _, soft = soft_values(Examples(equal(sum_of(labels), k), {xs: [[0], [1, 2], [], [0, 1, 2]], k: [1, 2, 0, 3]}))
    assert soft["label"].calls == 1


def test_a_function_of_a_list_of_regressors_has_their_gradient():
    B = Algebra()
    spread, learned = (
        B.define("spread", [Seq(N)], N, lambda v: max(v) - min(v)),
        B.hole("size", [X], N, Neural(nn.Identity())),
    )
    examples = Examples(spread(each(learned, xs)), {xs: [[0, 1, 2], [0, 1]]})
    values = Evaluator(Task(B), B.fill(size=Soft("size")), Corpus(Task(B), examples)).run().values
    assert torch.autograd.grad(values.sum(), LOGITS["size"])[0].tolist() == [-1, 2, -1]


def test_sequences_come_in_any_container():
    ts, grid = Var("ts", Seq(Trit)), Var("grid", Seq(Seq(Trit)))
    columns = [
        [[1, 2], [0, 1]],
        torch.tensor([[1, 2], [0, 1]]),
        [np.array([1, 2]), np.array([0, 1, 0])],
        [torch.tensor([1, 2]), (0, 1, 0)],
        Objects.of([0, 1, 2], [[1, 2], [0, 1, 0]]),
    ]
    for column in columns:
        examples = Examples(weigh(ts), {ts: column})
        assert Task(A).evaluate([examples.select([1]), examples[0], examples]).values.tolist() == [1, 2, 2, 1]
    nested = Examples(sum_of(each(weigh, grid)), {grid: [[[1, 2], [0, 0, 1]], [[2]], [[0, 1], [0, 1, 1]]]})
    assert Task(A).evaluate(nested).values.tolist() == [4, 0, 4]


def test_a_dict_column_gives_an_operator_a_dict():
    B = Algebra()
    masked = B.define("masked", [X], N, lambda text: int((text["ids"] * text["mask"]).sum()))
    examples = Examples(masked(x), {x: {"ids": [[5, 6], [7, 9]], "mask": torch.tensor([[1, 1], [1, 0]]).numpy()}})
    assert Task(B).evaluate([examples, examples.select([1])]).values.tolist() == [11, 7, 7]


@pytest.mark.parametrize(
    ("term", "column", "message"),
    [
        (weigh, [[0, 1], [1, 7]], r"example 1: ts\[1\] is 7, not a value of sort Trit"),
        (weigh, [[0], 2], "example 1: ts has sort Seq"),
        (lambda ts: ts[1] + 0, [[0, 1], [2]], "example 1: ts has 1 elements"),
        (max_of, [[0], []], "example 1: max_of.* is empty"),
    ],
)
def test_a_wrong_row_is_named(term, column, message):
    ts = Var("ts", Seq(Trit))
    with pytest.raises(InputError, match=message):
        Task(A).value(Examples(term(ts), {ts: column}))


def test_a_fixed_length_is_checked():
    ts = Var("ts", Seq(Trit, 2))
    with pytest.raises(InputError, match=r"example 1: .* cannot have 3 elements"):
        Task(A).value([Example(weigh(ts), pin={ts: row}) for row in ([0, 1], [0, 1, 2])])


def test_a_classifier_is_learned_from_ragged_bags():
    B = Algebra()
    torch.manual_seed(0)
    kind = B.hole("kind", [X], Trit, Neural(nn.Linear(3, 3)))
    bags = [rng.integers(0, 3, rng.integers(1, 5)) for _ in range(300)]
    features = [np.eye(3)[bag] + rng.normal(0, 0.1, (len(bag), 3)) for bag in bags]
    examples = Examples(equal(sum_of(each(kind, xs)), k), {xs: features, k: [int(bag.sum()) for bag in bags]})
    result = Task(B).fit(examples, epochs=10, learning_rate=0.1)
    assert result.predict(each(kind, xs), {xs: features[:20]}).tolist() == [bag.tolist() for bag in bags[:20]]
