import warnings
import zlib

import numpy as np
import pytest
import torch

from algebra import (
    Algebra,
    Bool,
    DoubtWarning,
    Examples,
    InputError,
    LimitError,
    Neural,
    Seq,
    Sort,
    Table,
    Task,
    Var,
    all_of,
    each,
    equal,
    fold,
    sum_of,
)

Point, Digit, Number = Sort("Point"), Sort("Digit", range(3)), Sort("Number")
xs, y = Var("xs", Seq(Point)), Var("y", Number)


def setting(length, rows=128):
    torch.manual_seed(0)
    algebra, random = Algebra(), np.random.default_rng(0)
    digit = algebra.hole("digit", [Point], Digit, Neural(torch.nn.Linear(3, 3)))
    truth = random.integers(3, size=(rows, length))
    return algebra, each(digit, xs), truth, np.eye(3)[truth] + random.normal(0, 0.1, (rows, length, 3))


def test_an_opaque_function_trains_with_no_option_and_the_result_says_how():
    algebra, digits, truth, points = setting(16)
    opaque = algebra.define("opaque", [Seq(Digit)], Number, lambda v: zlib.adler32(bytes(v)) % 65536 - 1)
    examples = Examples(equal(opaque(digits), y), {xs: points, y: truth.sum(1)})
    result = Task(algebra).fit(examples, epochs=40, learning_rate=0.1)
    (note,) = result.notes["estimates"]
    assert result.value == 1 and not result.exact and "estimates by sampling" in repr(result)
    assert (note["method"], note["error_kind"], note["never_met"]) == ("sampling", "standard error", 0)
    few = {xs: points[:2], y: truth.sum(1)[:2] + 1}
    with pytest.warns(DoubtWarning, match="estimates by sampling") as warned:
        result.marginals(digits, few, given=examples.term, method="sampling")
    with warnings.catch_warnings(action="error"):  # an answer that is proved leaves no doubt
        corrected = result.most_probable(digits, few, given=examples.term, method="sampling")
    assert (corrected.sum(1) == few[y]).all() and warned[0].filename == __file__
    with pytest.raises(LimitError):
        Task(algebra).fit(examples, method="exact")


@pytest.mark.parametrize("method", ["parts", "sampling"])
def test_a_label_that_is_a_grid_teaches_cell_by_cell(method):
    def sums(v):
        return [[v[i] + v[i + 1] for i in range(first, first + 7)] for first in (0, 8)]

    algebra, digits, truth, points = setting(16, rows=32)
    grid = Var("grid", Seq(Seq(Number)))
    term = equal(algebra.define("sums", [Seq(Digit)], grid.sort, sums)(digits), grid)
    examples = Examples(term, {xs: points, grid: list(map(sums, truth.tolist()))})
    result = Task(algebra).fit(examples, epochs=25, learning_rate=0.3, starts=1, method=method)
    assert (result.predict(digits, {xs: points}) == truth).all()


def test_a_distance_is_minimised_by_sampling():
    algebra, digits, truth, points = setting(4)
    examples = Examples(abs(sum_of(digits) - y), {xs: points, y: truth.sum(1)})
    result = Task(algebra, goal="min").fit(examples, epochs=40, learning_rate=0.1, method="sampling")
    assert result.value == 0 and not result.exact


@pytest.mark.filterwarnings("ignore:the examples are met just as well")
def test_a_fit_that_never_meets_its_examples_ends_with_a_doubt():
    algebra, digits, _, points = setting(12, rows=8)
    secret = algebra.define("secret", [Seq(Digit)], Bool, lambda v: zlib.crc32(bytes(v)) == 0)
    with pytest.warns(DoubtWarning, match="no labels that were tried"):
        result = Task(algebra).fit(Examples(secret(digits), {xs: points}), epochs=2, method="sampling")
    assert "estimate" in [doubt.kind for doubt in result.doubts]


def test_draws_with_random_arguments_are_sampled_in_order():
    algebra, digits, truth, points = setting(3, rows=4)
    step = algebra.hole("step", [Digit, Digit], Digit, Table())
    last = Var("last", Digit)
    examples = Examples(equal(fold(step, digits, 0), last), {xs: points, last: truth[:, 0]})
    with torch.no_grad():
        found, exact = (Task(algebra).loss(examples, method=method)().item() for method in ("sampling", "exact"))
    assert found == pytest.approx(exact, abs=0.4)


def test_a_minibatch_of_many_parts_is_smaller_unless_its_size_is_given():
    algebra, digits, _, points = setting(20, rows=64)
    examples = Examples(all_of(digits[i] <= digits[i + 1] for i in range(16)), {xs: points})
    for options, steps in (({}, 4), ({"batch_size": 64}, 1)):
        taken = []
        with warnings.catch_warnings(action="ignore", category=DoubtWarning):
            Task(algebra).fit(examples, epochs=1, method="parts", callbacks=[taken.append], **options)
        assert len(taken) == steps


def test_an_unknown_method_is_named():
    algebra, digits, truth, points = setting(2)
    with pytest.raises(InputError, match="sampling"):
        Task(algebra).fit(Examples(equal(sum_of(digits), y), {xs: points, y: truth.sum(1)}), method="samples")
