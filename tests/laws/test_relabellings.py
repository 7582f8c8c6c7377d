import functools
import itertools
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algebra import (
    Algebra,
    Bool,
    Choice,
    Example,
    Examples,
    InputError,
    LimitError,
    Neural,
    Sort,
    Task,
    Var,
    among,
    equal,
    exists,
    laws,
    reference,
)
from algebra.laws.relabelling import constraints

Image, Number = Sort("Image"), Sort("Number")
x, y, z, s = *(Var(name, Image) for name in "xyz"), Var("s", Number)


def template(function, size=10, family=None):
    algebra = Algebra()
    digit = algebra.hole("digit", [Image], Sort("Digit", range(size), within=Number), family or Choice({"same": int}))
    return algebra, digit, algebra.define("op", [Number, Number], Number, function)


def bag(function, instances, size=10):
    algebra, digit, op = template(function, size)
    return algebra, equal(functools.reduce(op, [digit(Var(f"x{n}", Image)) for n in range(instances)]), s)


@pytest.mark.parametrize("instances", [2, 3, 4, 9, 30])
@pytest.mark.parametrize("function", [operator.add, operator.mul, max, min, operator.xor])
def test_the_counts_for_bags_of_digits(function, instances):
    open_ended = function is operator.xor and instances % 2 == 0
    expected = [{d: d for d in range(10)}, *[{d: d ^ 1 for d in range(10)}] * open_ended]
    found = laws.relabellings(*bag(function, instances))
    assert (found.count, list(found)) == (len(expected), expected)


@pytest.mark.parametrize(
    ("function", "size", "count"),
    [
        (operator.xor, 8, 8),
        (operator.eq, 26, math.factorial(26)),
        (lambda a, b: (a + b) % 2, 10, 2 * 5**10),
        (lambda a, b: 0, 40, 40**40),
        (lambda a, b: (a - b) % 100, 100, 100),
    ],
)
def test_counts_far_past_enumeration(function, size, count):
    found = laws.relabellings(*bag(function, 2, size))
    assert found.count == count
    for h in itertools.islice(found, 5):
        assert all(function(h[a], h[b]) == function(a, b) for a in range(size) for b in range(size))


def test_an_unordered_pair_leaves_the_mirror_open():
    algebra, digit, sub = template(operator.sub)
    term = equal(sub(digit(x), digit(y)), s)
    both = [{d: d for d in range(10)}, {d: 9 - d for d in range(10)}]
    assert list(laws.relabellings(algebra, term, searched=[x, y])) == both
    assert list(laws.relabellings(Task(algebra), Examples(term, {s: [1]}, {Image: [[4, 3]]}))) == both
    assert list(laws.relabellings(algebra, term)) == both[:1]


def test_variables_may_stand_for_the_labels():
    assert laws.relabellings(Algebra(), Var("a", Bool) & (Var("b", Bool) | Var("c", Bool))).count == 1
    assert laws.relabellings(Algebra(), equal(Var("a", Bool), Var("b", Bool))).count == 2


@st.composite
def problems(draw):
    size = draw(st.integers(1, 4))
    table = draw(st.lists(st.integers(0, 2), min_size=16, max_size=16))
    algebra, digit, op = template(lambda a, b: table[4 * a + b], size)
    pair = op(digit(x), digit(y))
    term = draw(
        st.sampled_from([pair, equal(pair, s), equal(op(pair, digit(x)), s), exists(z, equal(op(pair, digit(z)), s))])
    )
    task = Task(
        algebra, opt=draw(st.sampled_from(["min", "max"])), grounding=draw(st.sampled_from(["injective", "any"]))
    )
    searched = draw(st.booleans())

    def example(a, b, value):
        return Example(term, {Image: [a, b]}, {s: value} if searched else {x: a, y: b, s: value})

    return task, size, [example(*row) for row in itertools.product(range(size), range(size), range(3))]


def by_enumeration(task, size, examples):
    def values(h):
        return (reference.example_value(task, task.algebra.fill(digit=h.__getitem__), e)[0] for e in examples)

    true = list(values(range(size)))
    return [h for h in itertools.product(range(size), repeat=size) if all(map(operator.eq, values(h), true))]


def assert_same(found, expected):
    assert (found.count, sorted(tuple(h.values()) for h in found)) == (len(expected), expected)


@settings(max_examples=settings().max_examples // 2)
@given(problems(), st.data())
def test_agreement_with_enumeration(problem, data):
    task, size, examples = problem
    assert_same(laws.relabellings(task, examples[:1], values={s: range(3)}), by_enumeration(task, size, examples))
    seen = data.draw(st.lists(st.sampled_from(examples), min_size=1, max_size=6))
    assert_same(laws.relabellings(task, seen, seen=task.algebra.fill(digit=int)), by_enumeration(task, size, seen))


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(st.integers(0, 3), min_size=16, max_size=16))
def test_sampling_and_confirming_is_exact(table):
    problem = bag(lambda a, b: table[4 * a + b], 3, 4)
    expected = sorted(tuple(h.values()) for h in laws.relabellings(*problem))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constraints, "_MAX_CELLS", 10)
        patch.setattr(constraints, "_SAMPLED", 2)
        assert_same(laws.relabellings(*problem), expected)


def test_listed_tuples():
    algebra, term = bag(operator.add, 2)
    assert laws.relabellings(algebra, term, seen=[(2, 3), (1, 4)]).count == 6 * 6 * 10**6
    assert laws.relabellings(algebra, term, seen=np.array([(d, d) for d in range(10)])).count == 1
    every = list(itertools.product(range(10), repeat=2))
    assert laws.relabellings(*bag(operator.eq, 2), seen=every).count == math.factorial(10)


def test_a_trained_network_and_candidate_sets():
    import torch

    algebra, digit, xor = template(operator.xor, 4, Neural(torch.nn.Linear(4, 4)))
    left, right = np.random.default_rng(0).integers(4, size=(2, 400))
    images = np.eye(4, dtype=np.float32)
    examples = Examples(equal(xor(digit(x), digit(y)), s), {x: images[left], y: images[right], s: left ^ right})
    result = Task(algebra).fit(examples, learning_rate=0.3, epochs=20)
    assert result.value == 1
    assert laws.relabellings(algebra, examples, seen=result).count == 4
    assert laws.relabellings(algebra, among(xor(digit(x), digit(y)), s), searched=[x, y]).count == 4


def test_refusals():
    algebra, digit, op = template(operator.add)
    with pytest.raises(InputError, match="list the values of s"):
        laws.relabellings(algebra, op(digit(x), s))
    with pytest.raises(InputError, match="a finite sort"):
        laws.relabellings(algebra, op(s, s))
    with pytest.raises(InputError, match="row 0 of `seen`"):
        laws.relabellings(algebra, op(digit(x), digit(y)), seen=[(1, 2, 3)])
    with pytest.raises(InputError, match="no variable of"):
        laws.relabellings(algebra, digit(x), searched=[y])


@pytest.mark.parametrize("function", [lambda a, b: 1e9 + a + b, lambda a, b: 1e-10 * (a + b)])
def test_floats_that_are_close_are_still_told_apart(function):
    assert laws.relabellings(*bag(function, 2, 4)).count == 1


def test_the_labels_that_settle_the_relabellings():
    algebra, label = Algebra(), Sort("Label", range(4))
    algebra.define("same", [label, label], Sort("Answer"), lambda a, b: a == b)
    algebra.define("add", [label, label], Sort("Answer"), lambda a, b: a + b)
    assert laws.relabellings(algebra, "same[x, y]").settling() == [0, 1, 2]
    assert laws.relabellings(algebra, "add[x, y]").settling() == []
    with pytest.raises(LimitError, match="time ran out"):
        laws.relabellings(algebra, "same[x, y]", seconds=0)
