"""Many different terms at once give what each gives alone."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from algebra import (
    Algebra,
    Choice,
    Const,
    Example,
    Examples,
    InputError,
    OperatorError,
    Seq,
    Sort,
    Task,
    Var,
    at_most,
    equal,
    reference,
    vectorized,
)
from algebra.engine.corpus import Corpus
from algebra.engine.evaluator import Evaluator

N = Sort("N")
x, y = Var("x", N), Var("y", N)


def written_out(algebra, count, seed):
    rng, symbols = random.Random(seed), list(algebra.symbols.values())

    def term(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice([x, Const(rng.choice([0, 1, 2, 7, 0.5, 2**70]), N)])
        symbol = rng.choice(symbols)
        return symbol(*(term(depth - 1) for _ in range(symbol.arity)))

    def example():
        own = rng.choice([term(4), equal(term(2), term(2)) | ~at_most(term(3), term(1))])
        return Example(own, pin={x: rng.randrange(9)} if own.variables else {})

    return [example() for _ in range(count)]


def arithmetic():
    algebra = Algebra()
    algebra.define("less", [N, N], N, lambda a, b: a - b)
    algebra.define("pick", [N, N, N], N, lambda a, b, c: b if a > 1 else c)
    algebra.define("double", [N], N, vectorized(lambda a: a + a))
    algebra.define("three", [], N, lambda: 3)
    return algebra


@pytest.mark.parametrize("seed", range(3))
def test_they_equal_the_reference_beside_searched_examples_and_columns(seed):
    algebra = arithmetic()
    less, task = algebra.symbols["less"], Task(algebra)
    examples = [
        Example(less(x, y), {N: [1, 5, 2]}),
        *written_out(algebra, 200, seed),
        Examples(less(y, 1), {y: range(50)}),
    ]
    expected = [reference.total(Task(algebra, combine="sum"), [own]) for own in [*examples[:-1], *examples[-1]]]
    assert task.evaluate(examples).values.tolist() == expected


def test_an_operator_is_called_for_each_depth_and_not_for_each_term():
    algebra, calls = Algebra(), []
    add = algebra.define("add", [N, N], N, vectorized(lambda a, b: calls.append(len(a)) or a + b))
    assert Task(algebra).value([Example(add(add(n + 0.0, 1.0), 2.0)) for n in range(101)]) == 53
    assert calls == [101, 101]


def test_a_fit_judges_its_candidates_on_them():
    algebra = Algebra()
    f = algebra.hole("f", [N, N], N, Choice({"max": max, "mul": lambda a, b: a * b, "add": lambda a, b: a + b}))
    result = Task(algebra).fit([Example(equal(f(f(n, 2), 3), n + 5)) for n in range(300)])
    assert result.chosen == {"f": "add"} and result.value == 1


@pytest.mark.parametrize(
    ("function", "error"), [(lambda a: 1 / a, OperatorError), (lambda a: a or math.nan, InputError)]
)
def test_a_fault_names_its_example(function, error):
    algebra = Algebra()
    f = algebra.define("f", [N], N, function)
    with pytest.raises(error, match="example 40"):
        Task(algebra).value([Example(at_most(f(n - 40), 1)) for n in range(80)])


def test_vectors_on_the_way_are_kept():
    algebra = Algebra()
    wide = algebra.define("wide", [N], N, lambda a: np.full(3, a))
    total = algebra.define("total", [N], N, lambda a: a.sum())
    assert Task(algebra).evaluate([Example(total(wide(n))) for n in range(50)]).values.tolist() == [*range(0, 150, 3)]


def test_a_vectorized_operator_gets_the_types_that_each_term_gives_it():
    algebra = Algebra()
    both = algebra.define("both", [N, N], N, vectorized(lambda a, b: np.nan_to_num(a) + b))
    examples = [Example(both(n or math.inf, 2**60 * (n == 1))) for n in range(50)] + [Example(both(2**60, 1))]
    expected = [reference.total(Task(algebra, combine="sum"), [own]) for own in examples]
    assert Task(algebra, combine="max").evaluate(examples).values.tolist() == expected


def test_a_vectorized_operator_takes_whole_numbers_among_floats():
    algebra = Algebra()
    root = algebra.define("root", [N], N, vectorized(np.sqrt))
    assert Task(algebra).evaluate(Examples(root(x), {x: [4, 2.25]})).values.tolist() == [2, 1.5]


ODD = [0, 1, -2, 3, True, False, 0.5, -0.0, 2.0, 2**53 + 1, 2**70, Fraction(1, 3)]
Word = Sort("Word")


def odd_algebra():
    algebra = arithmetic()
    algebra.define("relu", [N], N, lambda a: max(a / 2, 0))
    algebra.define("times", [N, N], N, lambda a, b: a * b % 7)
    algebra.define("signed", [N, N], N, lambda a, b: -b if a is False else b)
    algebra.define("text", [N], N, lambda a: len(repr(a)))
    algebra.define("cycle", [N], N, lambda a: {int: 0.5, float: True}.get(type(a), 1))
    return algebra


def searched_examples(algebra, rng, count):
    symbols, variables = list(algebra.symbols.values()), [Var(name, N) for name in "uvw"]
    word = Var("word", Word)
    letters = algebra.define("letters", [Word], N, len)

    def term(depth):
        if not depth:
            return rng.choice([*variables, x, letters(word), Const(rng.choice(ODD[:-1]), N)])
        symbol = rng.choice(symbols)
        return symbol(*(term(rng.randrange(depth)) for _ in range(symbol.arity)))

    for _ in range(count):
        drawn = algebra.symbols["less"](term(3), term(3))
        numbers = len(set(variables).intersection(drawn.variables))
        yield drawn, {x: rng.choice(ODD)} if x in drawn.variables else {}, numbers


@pytest.mark.parametrize("opt", ["min", "max"])
@pytest.mark.parametrize("grounding", ["injective", "any", "covering"])
@pytest.mark.parametrize("strategy", ["auto", "dense"])
def test_odd_values_and_searched_variables_give_the_reference(strategy, grounding, opt):
    algebra, rng, examples = odd_algebra(), random.Random(grounding), []
    for term, pin, numbers in searched_examples(algebra, rng, 80):
        objects = rng.randint(1, max(numbers, 1)) if grounding == "covering" else rng.randint(3, 4)
        words = ["ab"] if grounding == "covering" else ["ab", "", "xyz"]
        examples.append(Example(term, {N: rng.choices(ODD, k=objects), Word: words}, pin))
    task = Task(algebra, opt=opt, grounding=grounding, combine=len)
    found = Evaluator(task, algebra, Corpus(task, examples), strategy).run()
    for example, value, positions in zip(examples, found.values.tolist(), found.positions.tolist(), strict=True):
        expected, best = reference.example_value(task, algebra, example)
        assert repr(value) == repr(expected)
        assert positions[: len(best)] == list(best.values())


def test_searched_terms_share_their_calls():
    algebra, calls = Algebra(), []
    add = algebra.define("add", [N, N], N, vectorized(lambda a, b: calls.append(len(a)) or a + b))
    examples = [Example(add(add(x, y), float(n)), objects={N: [1.0, 2.0, 4.0]}) for n in range(101)]
    assert Task(algebra).value(examples) == 56
    assert calls == [606, 606]


def test_operators_over_sequences_get_lists():
    algebra, xs = Algebra(), Var("xs", Seq(N))
    spread = algebra.define("spread", [Seq(N), N], N, lambda values, a: len(values + [a]) * values[-1])  # noqa: RUF005
    examples = [Example(spread(xs, y) + n, {N: [1, 2]}, {xs: [1.5] * (n % 4) + [n]}) for n in range(40)]
    assert Task(algebra).evaluate(examples).values.tolist() == [(n % 4 + 3) * n for n in range(40)]
